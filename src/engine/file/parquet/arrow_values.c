#include "engine/file/parquet/arrow_values.h"

#include <endian.h>
#include <inttypes.h>
#include <math.h>

#include "base/codec.h"
#include "base/text.h"
#include "value/calendar.h"
#include "value/canonical_json.h"
#include "value/decimal.h"
#include "value/number.h"

enum { JULIAN_DAY_OF_1970 = 2440588, DECIMAL_BYTE_LIMIT = 512 };

struct conversion {
    struct arena *arena;
    struct buffer text; /* of one scalar */
    const char *fault;  /* what was wrong with a value, or NULL */
};

/* From here on, an index counts the array's offset in. */

ALWAYS_INLINE bool bit_at(const void *bits, size_t index)
{
    return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

ALWAYS_INLINE const void *validity(const struct ArrowArray *array)
{
    return array->null_count && array->n_buffers ? array->buffers[0] : NULL;
}

ALWAYS_INLINE int64_t signed_at(const void *values, size_t width, size_t index)
{
    return width == 8   ? ((const int64_t *)values)[index]
           : width == 4 ? ((const int32_t *)values)[index]
           : width == 2 ? ((const int16_t *)values)[index]
                        : ((const int8_t *)values)[index];
}

ALWAYS_INLINE size_t offset_at(const struct ArrowArray *array, size_t index)
{
    return (size_t)((const int32_t *)array->buffers[1])[index];
}

/* The bytes of `count` values. */
ALWAYS_INLINE struct slice bytes_at(const struct ArrowArray *array, size_t width, size_t index,
                                    size_t count)
{
    if (width)
        return (struct slice){(const char *)array->buffers[1] + index * width, count * width};
    size_t start = offset_at(array, index);
    const char *data = array->buffers[2] ? array->buffers[2] : "";
    return (struct slice){data + start, offset_at(array, index + count) - start};
}

static struct value keep_text(struct conversion *conversion)
{
    struct value text = value_text(arena_copy(conversion->arena, buffer_slice(&conversion->text)));
    conversion->text.length = 0;
    return text;
}

static struct value refuse(struct conversion *conversion, const char *fault)
{
    conversion->fault = fault;
    return value_null();
}

static struct value long_decimal(struct slice bytes, int32_t scale, struct conversion *conversion)
{
    if (!bytes.length || bytes.length > DECIMAL_BYTE_LIMIT)
        return refuse(conversion, "a decimal of an impossible length");
    struct decimal number = {0}, part = {0}, base = {.small = (int128)1 << 64};
    size_t at = 1;
    number.small = signed_at(bytes.data, 1, 0);
    for (; (bytes.length - at) % 8; at++)
        number.small = number.small * 256 + (uint8_t)bytes.data[at];
    for (uint64_t word; at < bytes.length; at += 8) {
        memcpy(&word, bytes.data + at, 8);
        part.small = be64toh(word);
        decimal_multiply(&number, &base);
        decimal_add(&number, &part);
    }
    number.scale = scale;
    decimal_format(&conversion->text, &number);
    decimal_free(&number);
    return keep_text(conversion);
}

ALWAYS_INLINE struct value decimal_of(struct slice bytes, int32_t scale,
                                      struct conversion *conversion)
{
    if (!bytes.length || bytes.length > 32)
        return long_decimal(bytes, scale, conversion);
    const uint8_t *at = (const uint8_t *)bytes.data, *end = at + bytes.length;
    uint64_t number = *at & 0x80 ? UINT64_MAX : 0;
    const uint8_t sign = (uint8_t)number;
    while (end - at > 8 && *at == sign)
        at++;
    if (end - at > 8 || (*at ^ sign) & 0x80)
        return long_decimal(bytes, scale, conversion);
    for (; at < end; at++)
        number = number << 8 | *at;
    return value_decimal((int64_t)number, scale);
}

static struct value unsigned_of(const void *values, size_t width, size_t index,
                                struct conversion *conversion)
{
    uint64_t number = (uint64_t)signed_at(values, width, index) & UINT64_MAX >> (64 - 8 * width);
    if (number <= INT64_MAX)
        return value_integer((int64_t)number);
    buffer_addf(&conversion->text, "%" PRIu64, number);
    return keep_text(conversion);
}

static double half_float(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static struct value int96_of(struct slice bytes)
{
    int64_t nanos;
    int32_t day;
    memcpy(&nanos, bytes.data, sizeof nanos);
    memcpy(&day, bytes.data + sizeof nanos, sizeof day);
    struct value time = timestamp_of_units((int64_t)le64toh(nanos), NANOS_PER_SECOND, false);
    time.integer += ((int32_t)le32toh(day) - (int64_t)JULIAN_DAY_OF_1970) * SECONDS_PER_DAY;
    return time;
}

/* DuckDB writes infinity as the largest number, and its opposite. */
static struct value infinity_of(int64_t sign, bool is_zoned)
{
    return value_timestamp(sign > 0 ? TIMESTAMP_INFINITY : TIMESTAMP_MINUS_INFINITY, 0, is_zoned);
}

static void add_seconds(struct buffer *out, int64_t units, int64_t per_second)
{
    buffer_addf(out, "T%s%" PRIu64, units < 0 ? "-" : "",
                (units < 0 ? -(uint64_t)units : (uint64_t)units) / (uint64_t)per_second);
    fraction_format(out, imaxabs(units % per_second) * (NANOS_PER_SECOND / per_second));
    buffer_add_char(out, 'S');
}

static struct value interval_of(struct slice bytes, struct conversion *conversion)
{
    uint32_t parts[3];
    memcpy(parts, bytes.data, sizeof parts);
    buffer_addf(&conversion->text, "P%" PRIu32 "M%" PRIu32 "D", le32toh(parts[0]),
                le32toh(parts[1]));
    add_seconds(&conversion->text, le32toh(parts[2]), 1000);
    return keep_text(conversion);
}

/* The value is not NULL. Text is not checked. */
ALWAYS_INLINE struct value scalar_at(const struct arrow_field *field, enum arrow_kind kind,
                                     const struct ArrowArray *array, size_t index,
                                     struct conversion *conversion)
{
    const void *values = array->buffers[1];
    const size_t width = field->width;
    int64_t units;
    switch (kind) {
    case ARROW_BOOLEAN:
        return value_boolean(bit_at(values, index));
    case ARROW_SIGNED:
        return value_decimal(signed_at(values, width, index), field->type.scale);
    case ARROW_UNSIGNED:
        return unsigned_of(values, width, index, conversion);
    case ARROW_FLOAT:
        return value_float(width == 8   ? ((const double *)values)[index]
                           : width == 4 ? ((const float *)values)[index]
                                        : half_float(((const uint16_t *)values)[index]),
                           field->type.float_bits);
    case ARROW_DECIMAL:
        return decimal_of(bytes_at(array, width, index, 1), field->type.scale, conversion);
    case ARROW_TEXT:
    case ARROW_JSON:
        return value_text(bytes_at(array, 0, index, 1));
    case ARROW_UUID:
        value_format_uuid(&conversion->text, bytes_at(array, width, index, 1));
        return keep_text(conversion);
    case ARROW_DATE:
        units = signed_at(values, 4, index);
        return imaxabs(units) == INT32_MAX ? infinity_of(units, false)
                                           : value_timestamp(units * SECONDS_PER_DAY, 0, false);
    case ARROW_TIME:
        units = signed_at(values, width, index);
        if (units < 0 || units > SECONDS_PER_DAY * field->per_second)
            return refuse(conversion, "a time that is outside the day");
        return value_time(units * (NANOS_PER_SECOND / field->per_second));
    case ARROW_TIMESTAMP:
        units = signed_at(values, 8, index);
        /* In nanoseconds, those are the first and last times of pandas. */
        if ((units == INT64_MAX || units == -INT64_MAX) && field->per_second != NANOS_PER_SECOND)
            return infinity_of(units, field->type.is_zoned);
        /* Dividing by a constant is much quicker. */
        return field->per_second == 1000000
                   ? timestamp_of_units(units, 1000000, field->type.is_zoned)
                   : timestamp_of_units(units, field->per_second, field->type.is_zoned);
    case ARROW_INT96:
        return int96_of(bytes_at(array, width, index, 1));
    case ARROW_DURATION:
        buffer_add_char(&conversion->text, 'P');
        add_seconds(&conversion->text, signed_at(values, 8, index), field->per_second);
        return keep_text(conversion);
    case ARROW_INTERVAL:
        return interval_of(bytes_at(array, width, index, 1), conversion);
    default:
        return value_bytes(bytes_at(array, width, index, 1));
    }
}

static struct value any_scalar_at(const struct arrow_field *field, const struct ArrowArray *array,
                                  size_t index, struct conversion *conversion)
{
    return scalar_at(field, field->kind, array, index, conversion);
}

/* Times and bytes are spelled as BigQuery's and PostgreSQL's JSON functions spell them. A list's
 * own elements are read again in its family, which takes bytes in hex. */
static void add_spelled(struct buffer *out, const struct arrow_field *field,
                        const struct value *value, bool is_in_object)
{
    if (value->kind == VALUE_BYTES && is_in_object) {
        base64_encode(out, value_slice(value));
    } else if (field->kind == ARROW_DATE && timestamp_is_finite(value)) {
        date_format(out, value->integer / SECONDS_PER_DAY);
    } else if (timestamp_is_finite(value) && is_in_object) {
        int64_t days = floor_divide(value->integer, SECONDS_PER_DAY);
        date_format(out, days);
        buffer_add_char(out, 'T');
        time_format(out,
                    (value->integer - days * SECONDS_PER_DAY) * NANOS_PER_SECOND + value->nanos);
        buffer_add_text(out, value->kind == VALUE_INSTANT ? "Z" : "");
    } else {
        value_format(out, value);
    }
}

/* Text that is not one document could pass for other members of the one around it. */
static void add_document(struct buffer *out, struct slice text, struct conversion *conversion)
{
    struct arena numbers = {0};
    struct buffer members = {0};
    struct canonical_json json = {
        .out = &conversion->text, .members = &members, .numbers = &numbers};
    if (canonical_json_add(&json, text) != JSON_OK)
        refuse(conversion, "JSON that is not valid");
    buffer_add_slice(out, text);
    conversion->text.length = 0;
    buffer_free(&members);
    arena_free(&numbers);
}

static void add_json_scalar(struct buffer *out, const struct arrow_field *field,
                            const struct value *value, bool is_in_object,
                            struct conversion *conversion)
{
    bool is_number = field->type.family == FAMILY_NUMBER;
    if (value->kind == VALUE_TEXT && !text_is_utf8(value_slice(value))) {
        refuse(conversion, "nested text that is not UTF-8");
    } else if (field->kind == ARROW_JSON) {
        add_document(out, value_slice(value), conversion);
    } else if (value_is_float(value) ? isfinite(value->real)
                                     : is_number || value->kind == VALUE_BOOLEAN) {
        value_format(out, value);
    } else if (value->kind == VALUE_TEXT) {
        json_write_string(out, value_slice(value));
    } else {
        buffer_add_char(out, '"');
        buffer_add_text(out, value->kind == VALUE_BYTES && !is_in_object ? "\\" : "");
        add_spelled(out, field, value, is_in_object);
        buffer_add_char(out, '"');
    }
}

static void add_json(struct buffer *out, const struct arrow_field *field,
                     const struct ArrowArray *array, size_t row, bool is_in_object,
                     struct conversion *conversion);

/* A key that is not a string is named by its JSON. */
static void add_map_entry(struct buffer *out, const struct arrow_field *entry,
                          const struct ArrowArray *entries, size_t row,
                          struct conversion *conversion)
{
    size_t index = row + (size_t)entries->offset, start = out->length;
    add_json(out, &entry->children[0], entries->children[0], index, true, conversion);
    if (out->length > start && out->data[start] != '"') {
        struct slice key = arena_copy(conversion->arena, slice_from(buffer_slice(out), start));
        out->length = start;
        json_write_string(out, key);
    }
    buffer_add_char(out, ':');
    add_json(out, &entry->children[1], entries->children[1], index, true, conversion);
}

static void add_json(struct buffer *out, const struct arrow_field *field,
                     const struct ArrowArray *array, size_t row, bool is_in_object,
                     struct conversion *conversion)
{
    size_t index = row + (size_t)array->offset;
    if (field->kind == ARROW_NULL || (validity(array) && !bit_at(validity(array), index))) {
        buffer_add_text(out, "null");
        return;
    }
    if (field->kind < ARROW_LIST) {
        struct value value = any_scalar_at(field, array, index, conversion);
        add_json_scalar(out, field, &value, is_in_object, conversion);
        return;
    }
    bool is_struct = field->kind == ARROW_STRUCT;
    size_t first = is_struct ? 0 : offset_at(array, index);
    size_t end = is_struct ? field->child_count : offset_at(array, index + 1);
    buffer_add_char(out, field->kind == ARROW_LIST ? '[' : '{');
    for (size_t i = first; i < end; i++) {
        if (i > first)
            buffer_add_char(out, ',');
        if (is_struct) {
            json_write_string(out, slice_of(field->children[i].name));
            buffer_add_char(out, ':');
            add_json(out, &field->children[i], array->children[i], index, true, conversion);
        } else if (field->kind == ARROW_MAP) {
            add_map_entry(out, field->children, array->children[0], i, conversion);
        } else {
            add_json(out, field->children, array->children[0], i, is_in_object, conversion);
        }
    }
    buffer_add_char(out, field->kind == ARROW_LIST ? ']' : '}');
}

static void read_nested(struct arrow_rows rows, struct value *cells, size_t stride,
                        struct conversion *conversion)
{
    struct buffer json = {0};
    for (size_t i = 0; i < rows.count; i++) {
        json.length = 0;
        add_json(&json, rows.field, rows.array, rows.first + i, false, conversion);
        cells[i * stride] = slice_starts_with(buffer_slice(&json), "null")
                                ? value_null()
                                : value_text(arena_copy(conversion->arena, buffer_slice(&json)));
    }
    buffer_free(&json);
}

/* Inlined with a constant kind, so that the loop has no switch. A NULL is all zeros. */
ALWAYS_INLINE void read_scalars(struct arrow_rows rows, enum arrow_kind kind, struct value *cells,
                                size_t stride, struct conversion *conversion)
{
    const struct arrow_field field = *rows.field;
    const struct ArrowArray array = *rows.array;
    const void *valid = validity(&array);
    const size_t first = rows.first + (size_t)array.offset, end = first + rows.count;
    for (size_t i = first; i < end; i++)
        cells[(i - first) * stride] = scalar_at(&field, kind, &array, i, conversion);
    for (size_t i = first; valid && i < end; i++) {
        struct value *cell = &cells[(i - first) * stride];
        int64_t mask = -(int64_t)bit_at(valid, i); /* a branch would often be mispredicted */
        cell->integer &= mask;
        cell->length &= (uint32_t)mask;
        cell->kind &= (uint32_t)mask;
    }
}

static void read_rare_scalars(struct arrow_rows rows, struct value *cells, size_t stride,
                              struct conversion *conversion)
{
    const void *valid = validity(rows.array);
    for (size_t i = 0, index = rows.first + (size_t)rows.array->offset; i < rows.count;
         i++, index++)
        cells[i * stride] = valid && !bit_at(valid, index)
                                ? value_null()
                                : any_scalar_at(rows.field, rows.array, index, conversion);
}

static bool is_ascii(struct slice text)
{
    uint64_t all = 0, word;
    size_t at = 0;
    for (; at + 8 <= text.length; at += 8, all |= word)
        memcpy(&word, text.data + at, 8);
    for (; at < text.length; at++)
        all |= (uint8_t)text.data[at];
    return !(all & UINT64_C(0x8080808080808080));
}

/* Nothing has checked that strings are UTF-8. One that is not is compared as its bytes. */
static void check_texts(struct arrow_rows rows, struct value *cells, size_t stride)
{
    if (is_ascii(bytes_at(rows.array, 0, rows.first + (size_t)rows.array->offset, rows.count)))
        return;
    for (size_t i = 0; i < rows.count * stride; i += stride) {
        if (cells[i].kind == VALUE_TEXT && !text_is_utf8(value_slice(&cells[i])))
            cells[i].kind = VALUE_BYTES;
    }
}

bool arrow_rows_read(struct arrow_rows rows, struct value *cells, size_t stride,
                     struct arena *arena, struct error *err)
{
    struct conversion conversion = {.arena = arena};
    enum arrow_kind kind = rows.field->kind;
    if (kind == ARROW_SIGNED) {
        read_scalars(rows, ARROW_SIGNED, cells, stride, &conversion);
    } else if (kind == ARROW_TIMESTAMP) {
        read_scalars(rows, ARROW_TIMESTAMP, cells, stride, &conversion);
    } else if (kind == ARROW_DECIMAL && !validity(rows.array)) {
        read_scalars(rows, ARROW_DECIMAL, cells, stride, &conversion);
    } else if (kind == ARROW_TEXT || kind == ARROW_JSON) {
        read_scalars(rows, ARROW_TEXT, cells, stride, &conversion);
        check_texts(rows, cells, stride);
    } else if (kind == ARROW_NULL || kind >= ARROW_LIST) {
        read_nested(rows, cells, stride, &conversion);
    } else {
        read_rare_scalars(rows, cells, stride, &conversion);
    }
    buffer_free(&conversion.text);
    return !conversion.fault ||
           error_set(err, ERROR_READ, "%s holds %s; export it again, or give --ignore-column",
                     rows.field->name, conversion.fault);
}

size_t arrow_rows_size(struct arrow_rows rows)
{
    const struct arrow_field *field = rows.field;
    size_t first = rows.first + (size_t)rows.array->offset, count = rows.count, size = count;
    if (!count || field->kind <= ARROW_BOOLEAN)
        return size;
    if (field->kind < ARROW_LIST)
        return size + bytes_at(rows.array, field->width, first, count).length;
    if (field->kind != ARROW_STRUCT) {
        count = offset_at(rows.array, first + count) - offset_at(rows.array, first);
        first = offset_at(rows.array, first);
    }
    for (size_t i = 0; i < field->child_count; i++) {
        const struct arrow_field *child = &field->children[i];
        size += arrow_rows_size((struct arrow_rows){child, rows.array->children[i], first, count});
        size += field->kind == ARROW_STRUCT ? count * strlen(child->name) : 0;
    }
    return size;
}
