/* The spellings that nearly every cell has, inlined. False leaves the text to the full readers. */
#pragma once

#include <endian.h>

#include "value/calendar.h"
#include "value/cursor.h"
#include "value/number.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Text is read eight characters at a time, with the first in the lowest byte. */
static inline uint64_t load_8(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static inline uint64_t load_4(const char *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return le32toh(word);
}

/* The top bit of each byte that is more than 9, and perhaps of the bytes after such a one. */
static inline uint64_t bytes_over_9(uint64_t word)
{
    return ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
}

/* Each byte becomes the number that its digit and the next one spell. */
static inline uint64_t digit_pairs(uint64_t digits)
{
    return digits * 10 + (digits >> 8);
}

/* Digits with at most one point among them, 4 to 8 characters. A loop over them would end where the
 * processor cannot predict. */
static inline bool read_short_number(struct slice text, bool allows_point, struct value *number)
{
    size_t rest = text.length - 4;
    uint64_t digits = (load_4(text.data) | load_4(text.data + rest) << 8 * rest) ^ EACH_BYTE('0');
    digits <<= 8 * (8 - text.length);
    uint64_t point = bytes_over_9(digits) >> 7;
    int scale = 0;
    if (point) {
        if (point & (point - 1) || (digits & point * 0xff) != point * ('.' ^ '0') ||
            !allows_point || text.data[0] == '.')
            return false;
        digits = (digits & ~(point * 0x100 - 1)) | (digits & (point - 1)) << 8;
        int shown = __builtin_clzll(point) / 8, zeros = __builtin_clzll(digits | point) / 8;
        digits <<= 8 * zeros;
        scale = shown - zeros;
    }
    digits = digit_pairs(digits) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = value_decimal((uint32_t)(digits * 10000 + (digits >> 32)), scale);
    return text.data[0] != '0' || text.data[1] == '.';
}

/* A short number such as -12.50. */
static inline bool read_common_number(struct slice text, bool allows_point, struct value *number)
{
    const char *at = text.data, *end = at + text.length;
    if (text.length - 1 >= SMALL_DECIMAL_DIGITS)
        return false;
    bool is_negative = *at == '-';
    const char *first = at += is_negative;
    if (end - at >= 4 && end - at <= 8) {
        if (!read_short_number(slice_from(text, is_negative), allows_point, number))
            return false;
        number->integer *= 1 - 2 * is_negative;
        return true;
    }
    int64_t coefficient = 0;
    for (; at < end && is_digit(*at); at++)
        coefficient = coefficient * 10 + (*at - '0');
    if (at == first || (*first == '0' && at - first > 1))
        return false;
    int32_t scale = 0;
    if (at < end) {
        if (*at++ != '.' || !allows_point)
            return false;
        while (end[-1] == '0')
            end--;
        for (scale = (int32_t)(end - at); at < end; at++) {
            if (!is_digit(*at))
                return false;
            coefficient = coefficient * 10 + (*at - '0');
        }
    }
    *number = value_decimal(is_negative ? -coefficient : coefficient, scale);
    return true;
}

/* The two digits at `at`, or a number far too large for any field. */
static inline int two_digits(const char *at)
{
    return is_digit(at[0]) && is_digit(at[1]) ? (at[0] - '0') * 10 + (at[1] - '0') : 100000;
}

/* 2025-04-07, or 2025-04-07 10:00:00.5 with or without +00. */
static inline bool read_common_timestamp(struct slice text, struct value *timestamp)
{
    const char *at = text.data;
    if (text.length < 10)
        return false;
    uint64_t digits = load_8(at) ^ load_8("0000-00-"), pairs = digit_pairs(digits);
    if (bytes_over_9(digits) | (digits & load_8("\0\0\0\0\xff\0\0\xff")))
        return false;
    struct date date = {(uint8_t)pairs * 100 + (uint8_t)(pairs >> 16), (uint8_t)(pairs >> 40),
                        two_digits(at + 8)};
    static const uint8_t usual_days[100] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if ((unsigned)date.day - 1 >= usual_days[date.month] && !date_is_valid(date))
        return false;
    *timestamp = value_timestamp(date_to_days(date) * SECONDS_PER_DAY, 0, false);
    if (text.length < 19 || (at[10] != ' ' && at[10] != 'T'))
        return text.length == 10;
    digits = load_8(at + 11) ^ load_8("00:00:00");
    if (bytes_over_9(digits) | (digits & load_8("\0\0\xff\0\0\xff\0\0")))
        return false;
    pairs = digit_pairs(digits);
    int hour = (uint8_t)pairs, minute = (uint8_t)(pairs >> 24), second = (uint8_t)(pairs >> 48);
    if (hour > 23 || minute > 59 || second > 59)
        return false;
    timestamp->integer += hour * 3600 + minute * 60 + second;
    text = slice_from(text, 19);
    if (take_char(&text, '.')) {
        size_t before = text.length;
        int64_t fraction;
        if (!take_integer(&text, 1, 9, &fraction))
            return false;
        timestamp->nanos = (uint32_t)(fraction * powers_of_ten[9 - (before - text.length)]);
    }
    if (text.length && (take_char(&text, 'Z') || take_text(&text, "+00")))
        timestamp->kind = VALUE_INSTANT;
    return !text.length;
}
