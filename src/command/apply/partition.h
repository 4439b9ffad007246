/* One partition: its offset, its position in the source's log, and offsets to rewind to. */
#pragma once

#include "cdc/log/log.h"
#include "command/apply/early_lobs.h"
#include "command/apply/key_history.h"

/* No record before `offset` has a position past `highest`. */
struct rewind_point {
    int64_t offset;
    struct change_order highest;
};

enum { REWIND_POINT_LIMIT = 16 };

/* Which record the cursor is to give next, to tell the topic from another of its name. */
enum identity_check { IDENTITY_CHECKED, IDENTITY_BY_KNOWN_RECORD, IDENTITY_BY_FIRST_RECORD };

struct apply_partition {
    char *topic, *lob_column; /* `lob_column` is NULL in a topic of rows */
    int32_t id;
    struct log_cursor *cursor;
    int64_t initial_end; /* where it ended at the start of the run */
    int64_t committed;   /* `next` as the target has it */

    /* These are saved. */
    int64_t next;
    struct order_progress progress;
    uint64_t last_halves[2]; /* of its last two changes: a hash if it was half of a key change */
    uint64_t deleted_key;    /* a hash, if the last record was a delete */
    struct rewind_point rewind_points[REWIND_POINT_LIMIT];
    size_t rewind_point_count;
    int64_t rewound_from; /* the highest `next` before a truncate moved it back */
    /* The last record that was taken, by which the topic is told from another of its name. */
    int64_t known_offset;
    uint64_t known_hash; /* 0 if there is none */
    int64_t latest_sent; /* of all records that were taken; 0 if unknown */
    struct early_lobs early_lobs;

    enum identity_check identity_check;

    /* The id of the record that its cursor is at, for merging. */
    struct record_id id_at_cursor;
    bool has_id_at_cursor;

    /* While it `fills_window`, records below `next` are read again. */
    bool fills_window, starts_midway;
    int64_t stretch_start; /* of consecutive changes with no key that share a position */
    uint64_t stretch_identity;

    /* For a table with a key. While it `fills_history`, records below `next` are read again. */
    struct key_history history;
    bool fills_history, is_behind;

    uint64_t awaited; /* the key change whose delete must come before its next record; or 0 */
};

/* The halves of a key change share a position, so this knows their duplicates by `half`: a hash of
 * the key and operation, or 0 if the change is no such half. */
bool partition_repeats_half(const struct apply_partition *partition,
                            const struct position *position, uint64_t half);
/* After a change that is applied. */
void partition_note(struct apply_partition *partition, const struct change *change, uint64_t half);
/* Before each commit. */
void partition_add_rewind_point(struct apply_partition *partition);
/* An offset before which no record is at or past that position. */
int64_t partition_offset_before(const struct apply_partition *partition, struct change_order order);
/* Moves `next` back until nothing at or past that position is behind it. False if it need not. */
bool partition_rewind(struct apply_partition *partition, struct change_order order);

void partition_save(const struct apply_partition *partition, struct arena *arena,
                    struct json *array);
/* Sets what is saved, from an item of that array or else from NULL. */
void partition_load(struct apply_partition *partition, const struct json *item);

void order_save(struct change_order order, struct arena *arena, struct json *object,
                const char *name);
struct change_order order_load(const struct json *object, const char *name);
