#include "cdc/codec/writer.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>

#include "base/codec.h"

void writer_start(struct record_writer *writer, const struct schema *root)
{
    writer->out.length = 0;
    writer->root = root;
    writer->depth = 0;
    writer->misplaced_null = NULL;
    if (writer->arena.used)
        arena_reset(&writer->arena);
}

void writer_free(struct record_writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->text);
    buffer_free(&writer->bytes);
    arena_free(&writer->arena);
}

static void add_avro_long(struct buffer *out, int64_t number)
{
    uint64_t rest = ((uint64_t)number << 1) ^ (number < 0 ? UINT64_MAX : 0);
    char *start = buffer_reserve(out, 10), *at = start;
    for (; rest > 0x7f; rest >>= 7)
        *at++ = (char)(rest | 0x80);
    *at++ = (char)rest;
    out->length += (size_t)(at - start);
}

/* Moves to the next value, writes what goes before it, and gives its schema. */
static inline const struct schema *advance(struct record_writer *writer, bool is_null)
{
    struct writer_level *level = writer->depth ? &writer->levels[writer->depth - 1] : NULL;
    const struct schema_field *field = level ? level->field : NULL;
    const struct schema *schema = field   ? field->schema
                                  : level ? level->schema->items
                                          : writer->root;
    if (field)
        level->field = field + 1 < level->end ? field + 1 : NULL;
    if (is_null && !schema->is_optional)
        writer->misplaced_null = field ? field->name.data : "the value";
    if (writer->format == WIRE_FORMAT_AVRO) {
        if (schema->is_optional)
            buffer_add_char(&writer->out, is_null == (schema->default_text != NULL) ? 2 : 0);
        return schema;
    }
    if (!level || (is_null && field && writer->format == WIRE_FORMAT_STRING))
        return schema;
    if (!field)
        buffer_add(&writer->out, ", ",
                   level->has_members << (writer->format == WIRE_FORMAT_STRING));
    else if (writer->format == WIRE_FORMAT_JSON)
        buffer_add_slice(&writer->out, slice_from(field->json_name, !level->has_members));
    else
        buffer_addf(&writer->out, "%s%s=", level->has_members ? "," : "", field->name.data);
    level->has_members = true;
    return schema;
}

void write_null(struct record_writer *writer)
{
    bool is_field = writer->depth && writer->levels[writer->depth - 1].field;
    advance(writer, true);
    if (writer->format == WIRE_FORMAT_JSON || (writer->format == WIRE_FORMAT_STRING && !is_field))
        buffer_add_text(&writer->out, "null");
}

void write_boolean(struct record_writer *writer, bool truth)
{
    advance(writer, false);
    if (writer->format == WIRE_FORMAT_AVRO)
        buffer_add_char(&writer->out, (char)truth);
    else
        buffer_add_text(&writer->out, truth ? "true" : "false");
}

void add_integer_text(struct buffer *out, int64_t number)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    /* Four digits at a time, as each division has to wait for the one before. */
    for (; rest >= 10000; rest /= 10000) {
        unsigned low = (unsigned)(rest % 10000);
        *--at = (char)('0' + low % 10);
        *--at = (char)('0' + low / 10 % 10);
        *--at = (char)('0' + low / 100 % 10);
        *--at = (char)('0' + low / 1000);
    }
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    buffer_add(out, at, (size_t)(end - at));
}

void write_integer(struct record_writer *writer, int64_t number)
{
    advance(writer, false);
    (writer->format == WIRE_FORMAT_AVRO ? add_avro_long : add_integer_text)(&writer->out, number);
}

/* As Java prints it: always with a point, and plain from 0.001 to ten million. */
static void add_float_text(struct buffer *out, double number, unsigned bits)
{
    char text[BRIDGE_FLOAT_TEXT_SIZE + 1] = {0};
    bridge_shortest_float(fabs(number), bits, text);
    char *mark = strchr(text, 'e');
    long exponent = strtol(mark + 1, NULL, 10);
    bool has_point = text[1] == '.';
    text[has_point] = text[0];
    struct slice digits = {text + has_point, (size_t)(mark - text) - has_point};
    bool is_plain = exponent >= -3 && exponent < 7;
    size_t whole = !is_plain ? 1 : exponent < 0 ? 0 : (size_t)exponent + 1;
    size_t given = size_min(whole, digits.length);
    buffer_add(out, "-", signbit(number) != 0);
    buffer_add(out, digits.data, given);
    buffer_add_repeated(out, '0', whole ? whole - given : 1);
    buffer_add_char(out, '.');
    buffer_add_repeated(out, '0', whole ? given == digits.length : (size_t)(-exponent - 1));
    buffer_add_slice(out, slice_from(digits, given));
    if (!is_plain)
        buffer_addf(out, "E%ld", exponent);
}

void write_float(struct record_writer *writer, double number)
{
    bool is_narrow = advance(writer, false)->kind == SCHEMA_FLOAT32;
    union {
        float narrow;
        double wide;
        uint32_t narrow_bits;
        uint64_t wide_bits;
    } cast = {.wide = number};
    if (writer->format == WIRE_FORMAT_AVRO) {
        if (is_narrow)
            cast.narrow = (float)number;
        uint64_t bits = htole64(is_narrow ? cast.narrow_bits : cast.wide_bits);
        buffer_add(&writer->out, &bits, is_narrow ? 4 : 8);
    } else if (isfinite(number)) {
        add_float_text(&writer->out, number, is_narrow ? 32 : 64);
    } else {
        const char *quote = writer->format == WIRE_FORMAT_JSON ? "\"" : "";
        const char *word = isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
        buffer_addf(&writer->out, "%s%s%s", quote, word, quote);
    }
}

void write_string(struct record_writer *writer, struct slice text)
{
    advance(writer, false);
    if (writer->format == WIRE_FORMAT_JSON) {
        json_write_string(&writer->out, text);
        return;
    }
    if (writer->format == WIRE_FORMAT_AVRO)
        add_avro_long(&writer->out, (int64_t)text.length);
    buffer_add_slice(&writer->out, text);
}

void write_bytes(struct record_writer *writer, struct slice bytes)
{
    const struct schema *schema = advance(writer, false);
    if (writer->format == WIRE_FORMAT_AVRO) {
        if (writer->depth || schema->is_optional)
            add_avro_long(&writer->out, (int64_t)bytes.length);
        buffer_add_slice(&writer->out, bytes);
        return;
    }
    buffer_add(&writer->out, "\"", writer->format == WIRE_FORMAT_JSON);
    base64_encode(&writer->out, bytes);
    buffer_add(&writer->out, "\"", writer->format == WIRE_FORMAT_JSON);
}

void write_plain(struct record_writer *writer, const struct value *value)
{
    switch (value->kind) {
    case VALUE_TEXT:
        write_string(writer, value_slice(value));
        break;
    case VALUE_BYTES:
        write_bytes(writer, value_slice(value));
        break;
    case VALUE_BOOLEAN:
        write_boolean(writer, value->integer);
        break;
    case VALUE_DECIMAL:
        write_integer(writer, value->integer);
        break;
    case VALUE_FLOAT32:
    case VALUE_FLOAT64:
        write_float(writer, value->real);
        break;
    default:
        write_null(writer);
    }
}

static void descend(struct record_writer *writer)
{
    const struct schema *schema = advance(writer, false);
    writer->levels[writer->depth++] =
        (struct writer_level){schema, schema->fields,
                              schema->fields ? schema->fields + schema->field_count : NULL, false};
}

void write_struct(struct record_writer *writer)
{
    descend(writer);
    if (writer->format == WIRE_FORMAT_JSON)
        buffer_add_char(&writer->out, '{');
    else if (writer->format == WIRE_FORMAT_STRING)
        buffer_add_text(&writer->out, "Struct{");
}

void write_array(struct record_writer *writer, size_t count)
{
    descend(writer);
    if (writer->format != WIRE_FORMAT_AVRO)
        buffer_add_char(&writer->out, '[');
    else if (count)
        add_avro_long(&writer->out, (int64_t)count);
}

void write_end(struct record_writer *writer)
{
    bool is_array = writer->levels[--writer->depth].schema->kind == SCHEMA_ARRAY;
    if (writer->format != WIRE_FORMAT_AVRO)
        buffer_add_char(&writer->out, is_array ? ']' : '}');
    else if (is_array)
        buffer_add_char(&writer->out, 0);
}

void write_json(struct record_writer *writer, struct slice text)
{
    advance(writer, false);
    buffer_add_slice(&writer->out, text);
}
