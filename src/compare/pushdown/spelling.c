#include "compare/pushdown/spelling.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/codec.h"
#include "value/calendar.h"

/* Whether one text means one value on both sides. Only JSON reads the same in a file. */
static bool read_alike(const struct pair *pair)
{
    const struct rule *source = &pair->rules[SOURCE], *target = &pair->rules[TARGET];
    if (source->notation != target->notation || source->zone || target->zone ||
        source->reads_bits || target->reads_bits)
        return false;
    if (source->family == FAMILY_JSON && !source->is_array)
        return true;
    return !source->spelling.as_typed && !target->spelling.as_typed &&
           source->spelling.refuses_codes == target->spelling.refuses_codes;
}

static enum spelling_form form_of(const struct pair *pair)
{
    const struct rule *rule = &pair->rules[SOURCE];
    if (rule->is_array)
        return FORM_AS_READ;
    switch (rule->family) {
    case FAMILY_TEXT:
        return rule->notation && rule->notation == pair->rules[TARGET].notation ? FORM_AS_READ
                                                                                : FORM_OF_TEXT;
    case FAMILY_NUMBER:
    case FAMILY_BOOLEAN:
        return rule->float_bits ? FORM_OF_FLOAT : FORM_OF_NUMBER;
    case FAMILY_TIMESTAMP:
        return FORM_OF_TIMESTAMP;
    case FAMILY_TIME:
        return pair->columns[SOURCE]->type.is_zoned || pair->columns[TARGET]->type.is_zoned
                   ? FORM_AS_READ
                   : FORM_OF_TIME;
    case FAMILY_BYTES:
        return FORM_OF_BYTES;
    case FAMILY_UUID:
        return FORM_OF_UUID;
    default:
        return FORM_AS_READ;
    }
}

bool spelling_choose_form(const struct layout *layout, size_t pair, enum spelling_form *form)
{
    *form = form_of(&layout->pairs[pair]);
    if (*form != FORM_AS_READ)
        return true;
    /* Equal values may be read as different texts, so these cannot choose a row's bucket. */
    return layout->key_count && pair >= layout->key_count && read_alike(&layout->pairs[pair]);
}

bool spelling_draw_salt(struct row_spelling *spelling, struct error *err)
{
    char bytes[SALT_LENGTH / 4 * 3];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_set(err, ERROR_SETUP, "cannot draw a salt: %s", strerror(errno));
    struct buffer salt = {0};
    base64_encode(&salt, (struct slice){bytes, sizeof bytes});
    memcpy(spelling->salt, buffer_text(&salt), sizeof spelling->salt);
    buffer_free(&salt);
    snprintf(spelling->separator, sizeof spelling->separator, "|%s", spelling->salt);
    snprintf(spelling->null_mark, sizeof spelling->null_mark, "~%s", spelling->salt);
    EACH_SIDE (side)
        snprintf(spelling->unspelled[side], sizeof spelling->unspelled[side], "!%c%s",
                 *side_name(side), spelling->salt);
    return true;
}

static bool add_number(struct buffer *out, const struct value *value)
{
    struct numeral numeral;
    if (value->kind == VALUE_BOOLEAN) {
        buffer_add_char(out, value->integer ? '1' : '0');
    } else if (value->kind == VALUE_WIDE_DECIMAL && numeral_parse(value_slice(value), &numeral)) {
        buffer_add_text(out, numeral.is_negative ? "-" : "");
        digits_add_plain(out, numeral.whole, numeral.exponent);
    } else if (value->kind == VALUE_DECIMAL) {
        char digits[20];
        size_t start = sizeof digits;
        uint64_t rest = value->integer < 0 ? -(uint64_t)value->integer : (uint64_t)value->integer;
        do
            digits[--start] = (char)('0' + rest % 10);
        while (rest /= 10);
        buffer_add_text(out, value->integer < 0 ? "-" : "");
        digits_add_plain(out, (struct slice){digits + start, sizeof digits - start}, -value->scale);
    } else if (value_is_float(value) && !isfinite(value->real)) {
        number_format(out, value);
    } else {
        return false;
    }
    return true;
}

/* False, with nothing added, if the value is not of the form's kind. */
static bool add_value(struct buffer *out, enum spelling_form form, const struct value *value)
{
    if (form == FORM_OF_NUMBER)
        return add_number(out, value);
    if ((form == FORM_OF_TEXT || form == FORM_AS_READ) && value->kind == VALUE_TEXT) {
        buffer_add_slice(out, value_slice(value));
    } else if ((form == FORM_OF_BYTES || form == FORM_OF_UUID) && value->kind == VALUE_BYTES) {
        hex_encode(out, value_slice(value));
    } else if (form == FORM_OF_FLOAT && value_is_float(value)) {
        buffer_addf(out, "%016" PRIx64, (uint64_t)value->integer);
    } else if (form == FORM_OF_TIMESTAMP && value->kind == VALUE_INSTANT) {
        struct value in_utc = value_timestamp(value->integer, value->nanos, false);
        timestamp_format(out, &in_utc);
    } else if (form == FORM_OF_TIME && value->kind == VALUE_TIME) {
        time_format(out, value->integer);
    } else {
        return false;
    }
    return true;
}

static void take_words(struct slice text, uint64_t words[2])
{
    unsigned char digest[SHA256_BYTES];
    sha256_digest(digest, text);
    uint64_t halves[2];
    memcpy(halves, digest, sizeof halves);
    uint128 first_bits = (uint128)be64toh(halves[0]) << 64 | be64toh(halves[1]);
    words[0] = (uint64_t)(first_bits >> (128 - WORD_BITS));
    words[1] = (uint64_t)(first_bits << WORD_BITS >> (128 - WORD_BITS));
}

/* Of a whole number's size. Anything else counts as 0, as NULL does in SQL. */
static uint64_t remainder_of(const struct value *key, uint64_t divisor)
{
    if (key->kind == VALUE_DECIMAL && !key->scale)
        return (uint64_t)llabs(key->integer) % divisor;
    struct numeral numeral;
    if (key->kind != VALUE_WIDE_DECIMAL || !numeral_parse(value_slice(key), &numeral) ||
        numeral.exponent < 0)
        return 0;
    uint64_t remainder = 0;
    for (size_t i = 0; i < numeral.whole.length + (size_t)numeral.exponent; i++) {
        uint64_t digit = i < numeral.whole.length ? (uint64_t)(numeral.whole.data[i] - '0') : 0;
        remainder = (remainder * 10 + digit) % divisor;
    }
    return remainder;
}

struct row_hash spelling_hash_row(const struct row_spelling *spelling, const struct rows *rows,
                                  size_t row, struct buffer *text)
{
    const struct layout *layout = spelling->layout;
    const struct value *cells = &rows->batch->cells[row * rows->batch->columns];
    const struct value *canonicals = &rows->canonicals[row * rows->batch->columns];
    size_t key_length = 0;
    buffer_reset(text);
    for (size_t i = 0; i < layout->pair_count; i++) {
        /* Only a file takes blank text for NULL, so its text would not stand for its value. */
        bool is_file_null = canonicals[i].kind == VALUE_NULL &&
                            layout->pairs[i].rules[rows->side].spelling.as_typed;
        const struct value *value =
            spelling->forms[i] == FORM_AS_READ && !is_file_null ? &cells[i] : &canonicals[i];
        buffer_add(text, spelling->separator, SALT_LENGTH + 1);
        if (value->kind == VALUE_NULL)
            buffer_add(text, spelling->null_mark, SALT_LENGTH + 1);
        else if (!add_value(text, spelling->forms[i], value))
            buffer_add_text(text, spelling->unspelled[rows->side]);
        key_length = i < layout->key_count ? text->length : key_length;
    }
    struct row_hash hash;
    take_words(buffer_slice(text), hash.words);

    const uint64_t period = (uint64_t)spelling->bucket_count * KEYS_IN_RUN;
    uint64_t key[2] = {spelling->basis == BUCKET_BY_ROW ? hash.words[0] : 0};
    if (spelling->basis == BUCKET_BY_KEY)
        take_words((struct slice){text->data, key_length}, key);
    for (size_t i = 0; spelling->basis == BUCKET_BY_INTEGERS && i < layout->key_count; i++)
        key[0] = (key[0] * KEY_MULTIPLIER + remainder_of(&canonicals[i], period)) % period;
    hash.bucket = (uint32_t)(key[0] % period / KEYS_IN_RUN);
    return hash;
}
