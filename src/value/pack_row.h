/* value_pack for many values, in the loops that run for every row. */
#pragma once

#include "value/value.h"

/* A NULL goes the way of a text, as the processor cannot predict which a column has next. */
static inline void value_pack_row(struct buffer *out, const struct value *values, size_t count)
{
    char *at = buffer_reserve(out, count * 13);
    size_t spare = out->capacity - out->length - count * 13; /* for the bytes of texts */
    for (size_t i = 0; i < count; i++) {
        const struct value value = values[i];
        at[0] = (char)value.kind;
        memcpy(at + 1, &value.length, 4);
        if (value.kind - VALUE_BOOLEAN < VALUE_UNKNOWN - VALUE_BOOLEAN) {
            memcpy(at + 5, &value.integer, 8);
            at += 13;
            continue;
        }
        const char *const sources[] = {"", value.data};
        size_t is_present = value.kind != VALUE_NULL, length = value.length * is_present;
        if (length >= spare) {
            out->length = (size_t)(at - out->data) + 5;
            at = buffer_reserve(out, length + (count - i) * 13) - 5;
            spare = out->capacity - out->length - (count - i) * 13;
        }
        spare -= length;
        memcpy(at + 5, sources[length != 0], length);
        at += 1 + 4 * is_present + length;
    }
    out->length = (size_t)(at - out->data);
}
