/* Where a key is checked only at the end of a statement or transaction, two rows may hold it for a
 * moment: `UPDATE t SET id = id + 1` creates key 2 before it deletes the row that had it. Such a
 * delete must leave the other row. So each create is remembered while its transaction lasts. */
#pragma once

#include "command/apply/columns.h"
#include "command/apply/pending.h"

/* Starts zeroed. */
struct shared_keys {
    struct created_row **rows;
    size_t count;
    struct lookup by_key;
    struct arena arena;
    uint64_t *transactions; /* by partition: that of its last change */
    size_t partition_count;
};

/* Before pending_put. `may_be_new` is false if it is no create, or if it
 * may be a duplicate. */
bool shared_keys_put(struct shared_keys *keys, struct target_columns *columns,
                     const struct pending_rows *pending, const struct change *change,
                     const struct row_update *update, bool may_be_new, struct error *err);
/* After it, for a create that has a placeholder. */
void shared_keys_note_placeholder(struct shared_keys *keys, uint128 key, bool has_old_row);
/* As pending_delete, but if the key had two rows it leaves the right one. */
bool shared_keys_delete(struct shared_keys *keys, struct target_columns *columns,
                        struct pending_rows *pending, const struct change *change,
                        const struct row_update *update, const struct target_row **old_row,
                        struct error *err);

/* Before the batch is written: keeps the keys that still have two rows. */
bool shared_keys_prepare(struct shared_keys *keys, struct target_columns *columns,
                         const struct pending_rows *pending, struct error *err);
void shared_keys_save(const struct shared_keys *keys, struct arena *arena, struct json *array);
void shared_keys_load(struct shared_keys *keys, const struct json *array);
size_t shared_keys_bytes(const struct shared_keys *keys);
/* Leaves it zeroed. */
void shared_keys_clear(struct shared_keys *keys);
