/* The replay of one shard's keys for one view. One thread at a time. */
#pragma once

#include "engine/topic/key_file.h"

/* One key's records in one partition. */
struct history {
    struct topic_entry last; /* the last that was applied; its cells are in `cells` */
    struct buffer cells;
    bool is_applied, has_row, has_filled;
    enum doubt doubt; /* a later record of the key clears it */
    struct change_order first;
    struct order_id highest;
    uint64_t behind; /* records since `highest` that are older than it */
    bool follows_delete, follows_foreign_delete;

    /* The row that had the key when another was created with it, in a transaction. */
    struct buffer other_cells;
    struct topic_entry other_last;
    uint64_t shared_in, created_image; /* `shared_in` is that transaction, or 0 */
    bool was_shared;
};

enum { RUN_LIMIT = 16 };

/* Equal changes of a row with no key, at one position. */
struct run_counts {
    uint64_t runs[RUN_LIMIT], sent[RUN_LIMIT], applied;
    size_t count;
};

/* What a replay knows of its current key besides the histories. It is zeroed for each. */
struct replay_key {
    enum doubt doubt; /* no later record clears it */
    int64_t copies;   /* of a row with no key */
    bool has_lobs;
    bool is_stored, is_stale_in_store;
    struct change_order stored_order;   /* of the stored history's last record */
    struct change_order first_unstored; /* in the store's view, with no key */
    /* In the sink's view. */
    struct key_versions versions;
    bool is_in_window;
};

struct replay {
    _Alignas(64) struct materializer *materializer;
    unsigned shard;
    uint64_t counters[COUNTERS], doubts[DOUBT_COUNT], rows, *absent_rows;
    unsigned conditions;
    struct buffer row_block, note_block, spare;
    struct value *cells, *old_cells;

    /* The current key. Histories keep their buffers from one key to the next. */
    struct history *histories;
    size_t history_count, history_capacity;
    struct buffer named; /* cells that give its key, from a record that was not applied */
    struct run_counts run_counts;
    struct buffer *lobs; /* for each stream, a packed cell or nothing */
    struct replay_key key;

    /* In the sink's view: the earlier versions that are not yet written. */
    struct buffer versions;

    /* In the store's view. */
    struct key_writer writer;
    struct change_order last_old_half, first_new_half; /* that is stored, and that is not */
    bool splits_changes;
};

/* replay.c */

void replay_init(struct replay *replay, struct materializer *view, unsigned shard);
/* Adds its figures to the view's summary, and frees it. */
void replay_close(struct replay *replay);
/* A key's entries come in the sorter's order. */
bool replay_entry(struct replay *replay, const struct topic_entry *entry, struct error *err);
bool replay_finish_key(struct replay *replay, uint128 key_hash, struct error *err);
/* After the last key. */
bool replay_flush(struct replay *replay, struct error *err);
/* A new history, with no record applied. */
NEVER_NULL struct history *replay_add_history(struct replay *replay,
                                              const struct topic_entry *entry);
/* Whether a truncate at `order` supersedes the entry. */
bool replay_is_before(const struct materializer *view, const struct topic_entry *entry,
                      struct change_order order);

/* views.c */

/* Gives the entry the view's placement. False if the view takes no notice of it. */
bool view_place(struct replay *replay, struct topic_entry *entry);

/* versions.c */

/* Before the entry changes the history, in the sink's view. */
bool versions_add(struct replay *replay, const struct history *history,
                  const struct topic_entry *entry, struct error *err);
void versions_add_copy(struct replay *replay, const struct topic_entry *entry);
/* Completes the key's note. `history` may be NULL. True if the versions make the note needed. */
bool versions_finish(struct replay *replay, const struct history *history, struct key_note *note);
bool versions_flush(struct replay *replay, struct error *err);

/* stored_key.c */

/* Before the key's entries. */
void replay_load_key(struct replay *replay, struct slice item);
/* `history` may be NULL. */
bool replay_store_key(struct replay *replay, const struct history *history, uint128 key_hash,
                      struct error *err);
