/* The wire format of Protocol Buffers: https://protobuf.dev/programming-guides/encoding */
#pragma once

#include "base/buffer.h"

struct protobuf_field {
    uint64_t number;
    uint64_t integer;   /* of a varint, else 0 */
    uint64_t length;    /* of what follows the head: a string, a message or a fixed number */
    struct slice bytes; /* that, from protobuf_take */
};

/* Each takes from the front of `input`, which is of no use after a failure. */
static inline bool protobuf_take_varint(struct slice *input, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < input->length && i < 10; i++) {
        uint64_t byte = (unsigned char)input->data[i];
        *number |= (byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            *input = slice_from(*input, i + 1);
            return i < 9 || byte < 2;
        }
    }
    return false;
}

enum { PROTOBUF_LONGEST_HEAD = 20 };

/* A field's tag, and its varint or length. */
bool protobuf_take_head(struct slice *input, struct protobuf_field *field);
/* A whole field. */
bool protobuf_take(struct slice *input, struct protobuf_field *field);

void protobuf_add_integer(struct buffer *out, unsigned number, int64_t integer);
/* A string or a message. */
void protobuf_add_bytes(struct buffer *out, unsigned number, struct slice bytes);
