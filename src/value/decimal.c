#include "value/decimal.h"

#include <math.h>
#include <stdlib.h>

#include <openssl/bn.h>

#include "value/number.h"

static void must(int succeeded)
{
    if (!succeeded)
        mem_exhausted();
}

static BIGNUM *big_of(const struct decimal *number)
{
    __extension__ unsigned __int128 size = number->small;
    size = number->small < 0 ? -size : size;
    unsigned char bytes[16];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(size >> 8 * i);
    BIGNUM *big = number->big ? BN_dup(number->big) : BN_lebin2bn(bytes, sizeof bytes, NULL);
    must(big != NULL);
    if (!number->big)
        BN_set_negative(big, number->small < 0);
    return big;
}

static void widen(struct decimal *number)
{
    if (!number->big)
        number->big = big_of(number);
}

/* Multiplies the coefficient by 10^count. */
static void add_zeros(struct decimal *number, int64_t count)
{
    while (count > 0) {
        int step = count < SMALL_DECIMAL_DIGITS ? (int)count : SMALL_DECIMAL_DIGITS;
        int128 product;
        if (number->big || __builtin_mul_overflow(number->small, powers_of_ten[step], &product)) {
            widen(number);
            must(BN_mul_word(number->big, (BN_ULONG)powers_of_ten[step]));
        } else {
            number->small = product;
        }
        count -= step;
    }
}

static void raise_scale(struct decimal *number, int32_t scale)
{
    if (scale <= number->scale)
        return;
    add_zeros(number, scale - number->scale);
    number->scale = scale;
}

void decimal_free(struct decimal *number)
{
    if (number->big)
        BN_free(number->big);
    *number = (struct decimal){0};
}

void decimal_set_scaled(struct decimal *number, int128 coefficient, int32_t scale)
{
    decimal_free(number);
    *number = (struct decimal){.small = coefficient, .scale = scale};
}

void decimal_copy(struct decimal *number, const struct decimal *other)
{
    decimal_set_scaled(number, other->small, other->scale);
    number->big = other->big ? big_of(other) : NULL;
}

bool decimal_parse(struct decimal *number, struct slice text)
{
    struct numeral numeral;
    if (!numeral_parse(text, &numeral))
        return false;
    decimal_set_scaled(number, 0, (int32_t)numeral.fraction.length - numeral.exponent);
    if (numeral.whole.length + numeral.fraction.length <= 38) {
        for (size_t i = 0; i < numeral.whole.length + numeral.fraction.length; i++)
            number->small = number->small * 10 + (numeral_digit(&numeral, i) - '0');
        number->small = numeral.is_negative ? -number->small : number->small;
        return true;
    }
    struct buffer digits = {0};
    buffer_add_slice(&digits, numeral.whole);
    buffer_add_slice(&digits, numeral.fraction);
    must(BN_dec2bn(&number->big, buffer_text(&digits)));
    BN_set_negative(number->big, numeral.is_negative);
    buffer_free(&digits);
    return true;
}

bool decimal_set(struct decimal *number, const struct value *value)
{
    char text[BRIDGE_FLOAT_TEXT_SIZE];
    switch (value->kind) {
    case VALUE_DECIMAL:
    case VALUE_BOOLEAN:
        decimal_set_scaled(number, value->integer, value->scale);
        return true;
    case VALUE_WIDE_DECIMAL:
        return decimal_parse(number, value_slice(value));
    case VALUE_FLOAT32:
    case VALUE_FLOAT64:
        return isfinite(value->real) && decimal_parse(number, float_shortest(value, text));
    default:
        return false;
    }
}

static void add_or_subtract(struct decimal *number, const struct decimal *other, bool subtracts)
{
    int128 sum;
    if (!number->big && !other->big && number->scale == other->scale &&
        !(subtracts ? __builtin_sub_overflow(number->small, other->small, &sum)
                    : __builtin_add_overflow(number->small, other->small, &sum))) {
        number->small = sum;
        return;
    }
    struct decimal addend = {0};
    decimal_copy(&addend, other);
    raise_scale(number, addend.scale);
    raise_scale(&addend, number->scale);
    if (number->big || addend.big ||
        (subtracts ? __builtin_sub_overflow(number->small, addend.small, &sum)
                   : __builtin_add_overflow(number->small, addend.small, &sum))) {
        widen(number);
        widen(&addend);
        must((subtracts ? BN_sub : BN_add)(number->big, number->big, addend.big));
    } else {
        number->small = sum;
    }
    decimal_free(&addend);
}

void decimal_add(struct decimal *number, const struct decimal *other)
{
    add_or_subtract(number, other, false);
}

void decimal_subtract(struct decimal *number, const struct decimal *other)
{
    add_or_subtract(number, other, true);
}

void decimal_multiply(struct decimal *number, const struct decimal *other)
{
    int128 product;
    number->scale += other->scale;
    if (!number->big && !other->big &&
        !__builtin_mul_overflow(number->small, other->small, &product)) {
        number->small = product;
        return;
    }
    BIGNUM *factor = big_of(other);
    BN_CTX *context = BN_CTX_new();
    widen(number);
    must(context && BN_mul(number->big, number->big, factor, context));
    BN_CTX_free(context);
    BN_free(factor);
}

/* `against_half` compares the size of a remainder that is not zero with half the divisor. */
static bool rounds_away(enum rounding rounding, bool is_negative, int against_half, bool is_odd)
{
    switch (rounding) {
    case ROUND_FLOOR:
        return is_negative;
    case ROUND_CEILING:
        return !is_negative;
    case ROUND_HALF_UP:
        return against_half >= 0;
    case ROUND_HALF_EVEN:
        return against_half > 0 || (against_half == 0 && is_odd);
    default:
        return false;
    }
}

static bool is_narrow(const struct decimal *number)
{
    return !number->big && number->small >> 120 == -(number->small < 0);
}

/* Divides one coefficient by the other, which is not zero. */
static void divide_whole(struct decimal *number, struct decimal *divisor, enum rounding rounding)
{
    bool is_negative = decimal_sign(number) * decimal_sign(divisor) < 0;
    if (is_narrow(number) && is_narrow(divisor)) {
        int128 rest = number->small % divisor->small;
        int128 excess = (rest < 0 ? -rest : rest) * 2 - divisor->small * decimal_sign(divisor);
        number->small /= divisor->small;
        if (rest &&
            rounds_away(rounding, is_negative, (excess > 0) - (excess < 0), number->small & 1))
            number->small += is_negative ? -1 : 1;
        return;
    }
    widen(number);
    widen(divisor);
    BIGNUM *rest = BN_new();
    BN_CTX *context = BN_CTX_new();
    must(rest && context && BN_div(number->big, rest, number->big, divisor->big, context) &&
         BN_lshift1(rest, rest));
    if (!BN_is_zero(rest) &&
        rounds_away(rounding, is_negative, BN_ucmp(rest, divisor->big), BN_is_odd(number->big)))
        must((is_negative ? BN_sub_word : BN_add_word)(number->big, 1));
    BN_CTX_free(context);
    BN_free(rest);
}

bool decimal_divide(struct decimal *number, const struct decimal *divisor, int32_t places)
{
    if (!decimal_sign(divisor))
        return false;
    struct decimal whole = {0};
    decimal_copy(&whole, divisor);
    int64_t shift = (int64_t)places + divisor->scale - number->scale;
    add_zeros(shift > 0 ? number : &whole, llabs(shift));
    divide_whole(number, &whole, ROUND_HALF_UP);
    number->scale = places;
    decimal_free(&whole);
    return true;
}

void decimal_round(struct decimal *number, int32_t places, enum rounding rounding)
{
    if (number->scale <= places)
        return;
    struct decimal unit = {.small = 1};
    add_zeros(&unit, number->scale - places);
    divide_whole(number, &unit, rounding);
    number->scale = places;
    decimal_free(&unit);
}

void decimal_make_positive(struct decimal *number)
{
    if (decimal_sign(number) < 0)
        decimal_multiply(number, &(struct decimal){.small = -1});
}

void decimal_reduce(struct decimal *number)
{
    if (!decimal_sign(number)) {
        decimal_free(number);
    } else if (number->big) {
        for (; BN_mod_word(number->big, 10) == 0; number->scale--)
            BN_div_word(number->big, 10);
    } else if (number->small == (int64_t)number->small) { /* dividing 128 bits is slow */
        int64_t narrow = (int64_t)number->small;
        for (; narrow % 10 == 0; number->scale--)
            narrow /= 10;
        number->small = narrow;
    } else {
        for (; number->small % 10 == 0; number->scale--)
            number->small /= 10;
    }
}

int decimal_sign(const struct decimal *number)
{
    if (number->big)
        return BN_is_zero(number->big) ? 0 : BN_is_negative(number->big) ? -1 : 1;
    return (number->small > 0) - (number->small < 0);
}

int decimal_compare(const struct decimal *a, const struct decimal *b)
{
    struct decimal difference = {0};
    decimal_copy(&difference, a);
    decimal_subtract(&difference, b);
    int sign = decimal_sign(&difference);
    decimal_free(&difference);
    return sign;
}

void decimal_format(struct buffer *out, const struct decimal *number)
{
    char small[40], *big = NULL, *digits = small + sizeof small - 1;
    int sign = decimal_sign(number);
    if (is_narrow(number)) {
        *digits = '\0';
        for (int128 rest = number->small * sign; rest || !*digits; rest /= 10)
            *--digits = (char)('0' + rest % 10);
    } else {
        BIGNUM *copy = big_of(number);
        must((big = BN_bn2dec(copy)) != NULL);
        digits = big + (sign < 0);
        BN_free(copy);
    }
    if (sign < 0)
        buffer_add_char(out, '-');
    digits_add_plain(out, slice_of(digits), sign || number->scale > 0 ? -number->scale : 0);
    OPENSSL_free(big);
}
