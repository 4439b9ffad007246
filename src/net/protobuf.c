#include "net/protobuf.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_COUNTED = 2, WIRE_FIXED32 = 5 };

bool protobuf_take_head(struct slice *input, struct protobuf_field *field)
{
    uint64_t tag;
    if (!protobuf_take_varint(input, &tag))
        return false;
    *field = (struct protobuf_field){.number = tag >> 3};
    switch (tag & 7) {
    case WIRE_VARINT:
        return protobuf_take_varint(input, &field->integer);
    case WIRE_COUNTED:
        return protobuf_take_varint(input, &field->length);
    case WIRE_FIXED64:
        field->length = 8;
        return true;
    case WIRE_FIXED32:
        field->length = 4;
        return true;
    default:
        return false;
    }
}

bool protobuf_take(struct slice *input, struct protobuf_field *field)
{
    if (!protobuf_take_head(input, field) || field->length > input->length)
        return false;
    field->bytes = (struct slice){input->data, field->length};
    *input = slice_from(*input, field->length);
    return true;
}

static void add_varint(struct buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_add_char(out, (char)(number | 0x80));
    buffer_add_char(out, (char)number);
}

void protobuf_add_integer(struct buffer *out, unsigned number, int64_t integer)
{
    add_varint(out, number << 3 | WIRE_VARINT);
    add_varint(out, (uint64_t)integer);
}

void protobuf_add_bytes(struct buffer *out, unsigned number, struct slice bytes)
{
    add_varint(out, number << 3 | WIRE_COUNTED);
    add_varint(out, bytes.length);
    buffer_add_slice(out, bytes);
}
