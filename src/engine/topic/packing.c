/* The materialiser's forms on disk. A store has them too; see stored_key.c. */
#include <endian.h>

#include "engine/topic/internal.h"

enum { CELL_OVERHEAD = 16, ENTRY_WORDS = 6 };

void cells_pack(struct buffer *out, const struct value *cells, size_t count)
{
    for (const struct value *cell = cells; cell < cells + count; cell++) {
        bool has_bytes = value_has_bytes(cell);
        char *at = buffer_reserve(out, CELL_OVERHEAD + (has_bytes ? (size_t)cell->length : 0));
        *at++ = (char)cell->kind;
        if (cell->kind != VALUE_NULL)
            at = put_varying(at, cell->length);
        if (has_bytes && cell->length)
            at = mempcpy(at, cell->data, cell->length);
        else if (!has_bytes && cell->kind != VALUE_NULL)
            at = put_varying(at, (uint64_t)cell->integer);
        out->length = (size_t)(at - out->data);
    }
}

const char *cells_unpack(const char *at, struct value *cells, size_t count)
{
    for (struct value *cell = cells; cell < cells + count; cell++) {
        *cell = (struct value){.kind = (uint8_t)*at++};
        if (cell->kind == VALUE_NULL)
            continue;
        uint64_t number;
        at = get_varying(at, &number);
        cell->length = (uint32_t)number;
        if (value_has_bytes(cell)) {
            cell->data = at;
            at += number;
        } else {
            at = get_varying(at, &number);
            cell->integer = (int64_t)number;
        }
    }
    return at;
}

/* Six big-endian words three bytes and four numbers, after which the caller packs the cells. The
 * sorter's prefix is the rest of the key hash. */
void entry_pack(struct buffer *out, const struct topic_entry *entry)
{
    uint64_t place[] = {(uint64_t)entry->stream << 32 | (uint32_t)entry->partition,
                        (uint64_t)entry->offset};
    uint64_t order[] = {entry->order.major, entry->order.minor};
    bool is_keyless = entry->flags & ENTRY_IS_KEYLESS;
    const uint64_t *first = is_keyless ? order : place, *second = is_keyless ? place : order;
    uint64_t words[ENTRY_WORDS] = {(uint64_t)entry->key_hash, first[0],  first[1],
                                   entry->identity,           second[0], second[1]};
    for (size_t i = 0; i < ENTRY_WORDS; i++)
        words[i] = htobe64(words[i]);
    buffer_add(out, words, sizeof words);
    buffer_add(out, (uint8_t[]){entry->operation, entry->placement, entry->flags}, 3);
    const uint64_t numbers[] = {entry->previous_commit, entry->run, entry->transaction,
                                entry->image};
    char *at = buffer_reserve(out, COUNT_OF(numbers) * CELL_OVERHEAD);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        at = put_varying(at, numbers[i]);
    out->length = (size_t)(at - out->data);
}

void entry_unpack(struct sorted_record record, struct topic_entry *entry)
{
    uint64_t words[ENTRY_WORDS];
    memcpy(words, record.bytes.data, sizeof words);
    for (size_t i = 0; i < ENTRY_WORDS; i++)
        words[i] = be64toh(words[i]);
    const uint8_t *small = (const uint8_t *)record.bytes.data + sizeof words;
    bool is_keyless = small[2] & ENTRY_IS_KEYLESS;
    const uint64_t *place = &words[is_keyless ? 4 : 1], *order = &words[is_keyless ? 1 : 4];
    *entry = (struct topic_entry){.key_hash = (uint128)record.prefix << 64 | words[0],
                                  .stream = (uint8_t)(place[0] >> 32),
                                  .operation = small[0],
                                  .placement = small[1],
                                  .flags = small[2],
                                  .partition = (int32_t)place[0],
                                  .offset = (int64_t)place[1],
                                  .order = {order[0], order[1]},
                                  .identity = words[3]};
    uint64_t *const numbers[] = {&entry->previous_commit, &entry->run, &entry->transaction,
                                 &entry->image};
    const char *at = (const char *)small + 3;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        at = get_varying(at, numbers[i]);
    entry->cells = slice_from(record.bytes, (size_t)(at - record.bytes.data));
}

bool block_file_add(struct block_file *file, struct buffer *block, struct error *err)
{
    if (!block->length)
        return true;
    struct block_file_block added = {spill_claim(file->spill, block->length), block->length};
    pthread_mutex_lock(&file->lock);
    *ARRAY_PUSH(file->blocks, file->block_count) = added;
    pthread_mutex_unlock(&file->lock);
    block->length = 0;
    return spill_write(file->spill, added.offset, (struct slice){block->data, added.length}, err);
}

bool block_file_read(const struct block_file *file, size_t index, struct buffer *block,
                     struct error *err)
{
    struct block_file_block place = file->blocks[index];
    block->length = 0;
    if (!spill_read(file->spill, place.offset, buffer_reserve(block, place.length), place.length,
                    err))
        return false;
    block->length = place.length;
    return true;
}
