#include "engine/postgres/replication/shared_keys.h"

#include "base/hash.h"

void taken_key_filter_reset(struct taken_key_filter *filter)
{
    if (filter->is_used)
        memset(filter->bits, 0, sizeof filter->bits);
    filter->is_used = filter->is_incomplete = false;
}

static size_t bit_of(const struct table *table, const struct value *image)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct value *value = &image[table->key[i]];
        hash = hash * 31 + (value->kind == VALUE_TEXT ? hash_64(value_slice(value)) : 0);
    }
    return hash % TAKEN_KEY_BITS;
}

bool taken_key_filter_add(struct taken_key_filter *filter, const struct row_change *change)
{
    const struct table *table = change->version->table;
    if (change->operation == OPERATION_UPDATE && !row_change_moves_key(change))
        return false;
    bool was_taken = false;
    if (change->before) {
        size_t bit = bit_of(table, change->before);
        was_taken = filter->is_incomplete || filter->bits[bit / 8] >> bit % 8 & 1;
    }
    if (change->after) {
        size_t bit = bit_of(table, change->after);
        filter->bits[bit / 8] |= (uint8_t)(1U << bit % 8);
        filter->is_used = true;
    }
    return was_taken;
}
