/* value_pack for many values, in the loops that run for every row. */
#pragma once

#include "value/value.h"

enum { PACK_PADDING = 64 };

/* PACK_PADDING readable bytes follow `padded`, which may be empty. The processor cannot predict a
 * text's length, or whether a NULL comes in its place, so short texts within `padded` and NULLs are
 * all copied at one fixed size. */
static inline void value_pack_row(struct buffer *out, const struct value *values, size_t count,
                                  struct slice padded)
{
    enum { USUAL_MOST = 5 + PACK_PADDING };
    static const char zeros[PACK_PADDING];
    char *at = buffer_reserve(out, count * USUAL_MOST);
    for (size_t i = 0; i < count; i++) {
        const struct value *value = &values[i];
        const uint32_t kind = value->kind, length = value->length;
        at[0] = (char)kind;
        memcpy(at + 1, &length, 4);
        if (kind - VALUE_BOOLEAN < VALUE_UNKNOWN - VALUE_BOOLEAN) {
            memcpy(at + 5, &value->integer, 8);
            at += 13;
            continue;
        }
        const size_t is_null = kind == VALUE_NULL;
        const bool is_padded = (uintptr_t)value->data - (uintptr_t)padded.data < padded.length;
        if (is_null | (is_padded & (length <= PACK_PADDING))) {
            const char *const sources[] = {value->data, zeros};
            memcpy(at + 5, sources[is_null], PACK_PADDING);
            at += 1 + ((4 + length) & (is_null - 1));
        } else {
            out->length = (size_t)(at - out->data);
            value_pack(out, value);
            at = buffer_reserve(out, (count - i) * USUAL_MOST);
        }
    }
    out->length = (size_t)(at - out->data);
}
