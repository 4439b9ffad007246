#include "value/calendar.h"

struct date date_of_days(int64_t days)
{
    int64_t era = floor_divide(days + 719468, 146097);
    int32_t day_of_era = (int32_t)(days + 719468 - era * 146097);
    int32_t year =
        (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
    int32_t day_of_year = day_of_era - (365 * year + year / 4 - year / 100);
    int32_t from_march = (5 * day_of_year + 2) / 153;
    return (struct date){.year = era * 400 + year + (from_march >= 10),
                         .month = from_march < 10 ? from_march + 3 : from_march - 9,
                         .day = day_of_year - (153 * from_march + 2) / 5 + 1};
}

bool date_is_valid(struct date date)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > lengths[date.month - 1])
        return false;
    return date.month != 2 || date.day != 29 ||
           (date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0));
}

/* With leading zeros. Not printf, as `apply` writes a timestamp for each row. */
static void add_padded(struct buffer *out, char before, uint64_t number, size_t width)
{
    char text[24], *end = text + sizeof text, *at = end;
    for (; number || at > end - width; number /= 10)
        *--at = (char)('0' + number % 10);
    if (before)
        *--at = before;
    buffer_add(out, at, (size_t)(end - at));
}

/* Returns the era's suffix, which goes after any time and zone. */
static const char *add_date(struct buffer *out, int64_t days)
{
    struct date date = date_of_days(days);
    add_padded(out, 0, (uint64_t)(date.year > 0 ? date.year : 1 - date.year), 4);
    add_padded(out, '-', (uint64_t)date.month, 2);
    add_padded(out, '-', (uint64_t)date.day, 2);
    return date.year > 0 ? "" : " BC";
}

void date_format(struct buffer *out, int64_t days)
{
    buffer_add_text(out, add_date(out, days));
}

void fraction_format(struct buffer *out, int64_t nanos)
{
    if (!nanos)
        return;
    add_padded(out, '.', (uint64_t)nanos, 9);
    while (out->data[out->length - 1] == '0')
        out->length--;
}

void time_format(struct buffer *out, int64_t nanos)
{
    uint64_t size = nanos < 0 ? -(uint64_t)nanos : (uint64_t)nanos;
    uint64_t seconds = size / NANOS_PER_SECOND;
    add_padded(out, nanos < 0 ? '-' : 0, seconds / 3600, 2);
    add_padded(out, ':', seconds / 60 % 60, 2);
    add_padded(out, ':', seconds % 60, 2);
    fraction_format(out, (int64_t)(size % NANOS_PER_SECOND));
}

void timestamp_format(struct buffer *out, const struct value *timestamp)
{
    if (!timestamp_is_finite(timestamp)) {
        buffer_add_text(out, timestamp->integer < 0 ? "-infinity" : "infinity");
        return;
    }
    int64_t days = floor_divide(timestamp->integer, SECONDS_PER_DAY);
    const char *era = add_date(out, days);
    buffer_add_char(out, ' ');
    time_format(out, (timestamp->integer - days * SECONDS_PER_DAY) * NANOS_PER_SECOND +
                         timestamp->nanos);
    buffer_add_text(out, timestamp->kind == VALUE_INSTANT ? "+00" : "");
    buffer_add_text(out, era);
}
