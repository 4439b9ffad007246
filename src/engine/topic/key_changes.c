/* Values that outlive a key change. The new key's record has only a placeholder for an unchanged
 * large value, and the old key is replayed elsewhere; both are found by the change's identity. */
#include <stdlib.h>

#include "engine/topic/internal.h"

static uint128 key_change_key(uint64_t identity, bool is_ambiguous)
{
    uint64_t words[] = {identity, is_ambiguous};
    return hash_128((struct slice){(char *)words, sizeof words});
}

bool key_change_save_old_row(struct materializer *materializer, const struct topic_entry *deletion,
                             struct slice cells, struct error *err)
{
    uint64_t length = cells.length,
             offset = spill_claim(materializer->old_rows, sizeof length + length);
    struct disk_hash_value own = {offset, (uint64_t)deletion->key_hash}, kept = own;
    if (!disk_hash_add(materializer->key_changes, key_change_key(deletion->identity, false), &kept,
                       err))
        return false;
    /* The same key again is a replay. Another key means that the identity names several changes. */
    if (kept.second != own.second)
        return disk_hash_add(materializer->key_changes, key_change_key(deletion->identity, true),
                             &own, err);
    return kept.first != own.first ||
           (spill_write(materializer->old_rows, offset,
                        (struct slice){(char *)&length, sizeof length}, err) &&
            spill_write(materializer->old_rows, offset + sizeof length, cells, err));
}

/* Replaces MARK_OLD_ROW with the old row's cell, which may be marked so too, or a placeholder. */
static bool follow_reference(const struct materializer *materializer, size_t column,
                             struct value *cell, struct buffer *row, struct error *err)
{
    uint64_t identity, length;
    memcpy(&identity, cell->data + 1, sizeof identity);
    *cell = mark_value(MARK_PLACEHOLDER);
    if (!materializer->key_changes)
        return true;
    struct disk_hash_value place;
    bool is_ambiguous, is_found;
    if (!disk_hash_find(materializer->key_changes, key_change_key(identity, true), &place,
                        &is_ambiguous, err) ||
        !disk_hash_find(materializer->key_changes, key_change_key(identity, false), &place,
                        &is_found, err))
        return false;
    if (is_ambiguous || !is_found)
        return true;
    if (!spill_read(materializer->old_rows, place.first, &length, sizeof length, err) ||
        !spill_read(materializer->old_rows, place.first + sizeof length,
                    buffer_reserve(row, length), length, err))
        return false;
    const char *at = row->data;
    for (size_t i = 0; i <= column; i++)
        at = cells_unpack(at, cell, 1);
    if (mark_of(cell) == MARK_ABSENT)
        *cell = mark_value(MARK_PLACEHOLDER);
    return true;
}

bool key_change_follow(const struct materializer *materializer, struct value *cells,
                       struct arena *arena, struct error *err)
{
    struct buffer row = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < materializer->column_count; i++) {
        struct value *cell = &cells[i];
        uint64_t steps = 0;
        while (ok && mark_of(cell) == MARK_OLD_ROW && steps++ <= materializer->old_halves)
            ok = follow_reference(materializer, i, cell, &row, err);
        if (steps && value_has_bytes(cell))
            cell->data = arena_copy(arena, value_slice(cell)).data;
    }
    buffer_free(&row);
    return ok;
}

bool materializer_resolve_marks(const struct materializer *materializer, struct value *cells,
                                struct arena *arena, struct error *err)
{
    if (!key_change_follow(materializer, cells, arena, err))
        return false;
    for (struct value *cell = cells; cell < cells + materializer->column_count; cell++) {
        if (mark_of(cell) == MARK_ABSENT)
            *cell = value_of_slice(VALUE_ABSENT, slice_of("(not in the record)"));
        else if (mark_of(cell))
            *cell =
                field_unknown("the record has a placeholder, and no earlier record has the value");
    }
    return true;
}
