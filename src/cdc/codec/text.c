/* Booleans, text, bytes and bit strings. */
#include <stdlib.h>

#include "base/codec.h"
#include "cdc/codec/internal.h"
#include "value/cursor.h"

enum { BIT_STRING_LIMIT = 1 << 24 };

bool encode_boolean(const struct field_encoder *encoder, const struct value *value,
                    struct record_writer *writer, struct error *err)
{
    (void)encoder;
    struct slice text = text_of(value, writer);
    bool is_true = take_one_of(&text, "tT1");
    if (!is_true && !take_one_of(&text, "fF0"))
        return encode_mismatch("a boolean", err);
    write_boolean(writer, is_true);
    return true;
}

bool encode_text(const struct field_encoder *encoder, const struct value *value,
                 struct record_writer *writer, struct error *err)
{
    (void)encoder;
    (void)err;
    write_string(writer, text_of(value, writer));
    return true;
}

static void write_binary(const struct field_encoder *encoder, struct slice bytes,
                         struct record_writer *writer)
{
    if (encoder->schema->kind == SCHEMA_BYTES) {
        write_bytes(writer, bytes);
        return;
    }
    struct buffer *text = emptied(&writer->text);
    (encoder->binary == BINARY_HEX ? hex_encode : base64_encode)(text, bytes);
    for (size_t i = 0; encoder->is_url_safe && i < text->length; i++) {
        if (text->data[i] == '+' || text->data[i] == '/')
            text->data[i] = text->data[i] == '+' ? '-' : '_';
    }
    write_string(writer, buffer_slice(text));
}

bool encode_bytes(const struct field_encoder *encoder, const struct value *value,
                  struct record_writer *writer, struct error *err)
{
    if (!value_has_bytes(value))
        return encode_mismatch("bytes", err);
    struct slice bytes = value_slice(value);
    if (value->kind == VALUE_TEXT && encoder->logical == LOGICAL_BYTES) {
        if (!take_text(&bytes, "\\x") || !hex_decode(emptied(&writer->bytes), bytes))
            return encode_mismatch("bytes", err);
        bytes = buffer_slice(&writer->bytes);
    }
    write_binary(encoder, bytes, writer);
    return true;
}

bool bytes_of(struct field_reader *reader, struct document cell, struct slice *bytes)
{
    *bytes = json_slice(cell.root);
    if (cell.schema && cell.schema->is_avro &&
        (cell.schema->kind == SCHEMA_BYTES || cell.schema->kind == SCHEMA_FIXED))
        return true;
    bool ok = json_is(cell.root, JSON_STRING) && base64_decode(emptied(&reader->text), *bytes);
    *bytes = buffer_slice(&reader->text);
    return ok;
}

struct value decode_binary(struct field_reader *reader, struct document cell)
{
    enum binary_mode mode = reader->encoding->binary;
    bool is_text = cell.schema ? cell.schema->kind == SCHEMA_STRING : mode != BINARY_BYTES;
    struct slice bytes;
    if (is_text && mode == BINARY_HEX && hex_decode(emptied(&reader->text), json_slice(cell.root)))
        return reader_keep(reader, VALUE_BYTES, &reader->text);
    if ((is_text && mode != BINARY_BASE64) || !bytes_of(reader, cell, &bytes))
        return field_unknown("bytes are not encoded as binary.handling.mode says; give --input");
    return value_bytes(arena_copy(&reader->scratch.arena, bytes));
}

/* Little-endian, without high-order zero bytes. */
bool encode_bits(const struct field_encoder *encoder, const struct value *value,
                 struct record_writer *writer, struct error *err)
{
    struct slice digits = text_of(value, writer);
    /* A reader cannot tell varbit(n) from bit(n), so it may strip zeros, or add them up to n. */
    bool is_short = encoder->scale && digits.length != (size_t)encoder->scale;
    if (encoder->refuses_loss && (is_short || peek(&digits) == '0'))
        return encode_loss("a bit string's length", "varbit", err);
    while (take_char(&digits, '0'))
        continue;
    struct buffer *bytes = emptied(&writer->bytes);
    buffer_add_repeated(bytes, 0, (digits.length + 7) / 8);
    for (size_t i = 0; i < digits.length; i++)
        bytes->data[i / 8] =
            (char)(bytes->data[i / 8] | (digits.data[digits.length - 1 - i] & 1) << i % 8);
    write_bytes(writer, buffer_slice(bytes));
    return true;
}

/* Little-endian, and perhaps without high-order zero bytes. */
struct value decode_bits(struct field_reader *reader, const struct record_field *field,
                         struct document cell, struct field_traits *traits)
{
    traits->seen |= FIELD_PACKED_BITS;
    struct slice bytes;
    if (!bytes_of(reader, cell, &bytes))
        return field_unknown("a bit string is not base64");
    bool is_text = field->column->type.family == FAMILY_TEXT;
    size_t length = is_text ? bytes.length * 8 : bytes.length + 1;
    char *reversed = arena_alloc(&reader->scratch.arena, length + 1);
    for (size_t i = 0; i < length; i++) {
        if (is_text)
            reversed[length - 1 - i] = (char)('0' + (bytes.data[i / 8] >> i % 8 & 1));
        else
            reversed[length - 1 - i] = i < bytes.length ? bytes.data[i] : '\0';
    }
    struct slice result = {reversed, length};
    return is_text ? value_text(result) : wide_decimal(reader, result, 0);
}

/* A connector sends whole bytes and omits leading zeros, so the length must be restored. */
struct value bits_as_printed(struct field_reader *reader, const struct record_field *field,
                             const struct schema *schema, struct slice digits)
{
    int64_t length = schema ? schema->type.length : 0;
    const char *bracket = strchr(field->column->type_name, '(');
    if (field->form == FORM_BITS)
        length = bracket ? (int64_t)strtol(bracket + 1, NULL, 10) : 1;
    if (field->form == FORM_VARYING_BITS || length == INT32_MAX)
        length = 0;
    while (digits.length && *digits.data == '0')
        digits = slice_from(digits, 1);
    reader->text.length = 0;
    if (length > (int64_t)digits.length && length < BIT_STRING_LIMIT)
        buffer_add_repeated(&reader->text, '0', (size_t)length - digits.length);
    buffer_add_slice(&reader->text, digits);
    return reader_keep(reader, VALUE_TEXT, &reader->text);
}
