/* What the materialiser's phases share. */
#pragma once

#include <pthread.h>

#include "base/sorter.h"
#include "base/spill.h"
#include "cdc/order.h"
#include "engine/topic/disk_hash.h"
#include "engine/topic/materializer.h"

enum { SHARD_LIMIT = 4, VARYING_LIMIT = 10 };

enum placement {
    PLACED_BEFORE,
    PLACED_AFTER,
    PLACED_UNSURE,    /* applied: only its commit may be after the point */
    PLACED_MEANWHILE, /* it came while the point was being taken, and does not say which side */
    PLACED_NOWHERE,
    PLACED_ELSEWHERE, /* another table's delete, kept so that its tombstone is ignored */
};

static inline bool placement_is_applied(enum placement placement)
{
    return placement == PLACED_BEFORE || placement == PLACED_UNSURE;
}

enum entry_flag {
    ENTRY_HAS_MARKS = 1 << 0,
    ENTRY_HAS_PLACEHOLDERS = 1 << 1,
    ENTRY_MAY_CHANGE_KEY = 1 << 2, /* order_key_change_half is not HALF_NONE */
    ENTRY_IS_UNIQUE = 1 << 3,
    ENTRY_IS_KEYLESS = 1 << 4,
    ENTRY_IS_UNFENCED_INCREMENT = 1
                                  << 5, /* an incremental snapshot's row, placed by its position */
    ENTRY_IS_FIRST_HALF = 1 << 6,       /* of an update, which the second half counts */
    ENTRY_IS_EXACT = 1 << 7,
};

/* One record's effect on one key or, with no key, on the copies of one row. */
struct topic_entry {
    uint128 key_hash; /* the hash of the key or row */
    uint8_t stream, operation, placement, flags;
    int32_t partition;
    int64_t offset;
    struct change_order order;
    uint64_t identity;
    uint64_t previous_commit;    /* as in struct position */
    uint64_t run;                /* only with no key */
    uint64_t transaction, image; /* of a create or delete that may share its key with another row */
    struct slice cells;          /* one for each column, as cell_pack writes them */
};

/* Entries sort by key hash and then, if keyed, by place in the log, else by position. */
void entry_pack(struct buffer *out, const struct topic_entry *entry);
void entry_unpack(struct sorted_record record, struct topic_entry *entry);

static inline char *put_varying(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static inline const char *get_varying(const char *at, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0;; shift += 7) {
        *number |= (uint64_t)(*at & 0x7f) << shift;
        if (!(*at++ & 0x80))
            return at;
    }
}

/* As value_pack, but in about half the bytes, for rows pass through the disk twice. */
void cells_pack(struct buffer *out, const struct value *cells, size_t count);
/* The cells borrow their bytes. Returns where they end. */
const char *cells_unpack(const char *at, struct value *cells, size_t count);

/* Rows or key notes on disk, in blocks that any thread may add or read. */
struct block_file {
    pthread_mutex_t lock;
    struct spill *spill;
    struct block_file_block {
        uint64_t offset, length;
    } *blocks;
    size_t block_count;
};

enum { FILE_BLOCK_BYTES = 1 << 17 };
/* Writes the buffer as a block, unless it is empty, and empties it. */
bool block_file_add(struct block_file *file, struct buffer *block, struct error *err);
bool block_file_read(const struct block_file *file, size_t index, struct buffer *block,
                     struct error *err);

/* Comes before each row's cells in a block file. */
struct row_head {
    int64_t offset;
    uint64_t copies;
    int32_t partition;
    uint8_t operation;
    bool has_marks;
};

struct partition_offsets {
    int64_t stored, to_store; /* the store has the records before these, and is to have */
    int64_t applied;          /* the sink has those before this */
    struct known_record of_store, of_sink, last;
};

struct seen_truncate {
    struct change_order order;
    int32_t partition;
    int64_t offset;
    bool is_before_cutoff;
};

/* What reading one stream has shown. */
struct stream_facts {
    struct log_extent extent;
    bool has_envelopes;
    /* By partition: where its rows of the last snapshot begin, or -1. */
    int64_t *snapshot_starts;
    size_t partition_count;

    /* See offsets.h. */
    bool has_sink, was_compacted;
    struct partition_offsets *offsets; /* by partition */
    size_t offset_count;
    struct seen_truncate *truncates;
    size_t truncate_count;
};

static inline const struct partition_offsets *offsets_of(const struct stream_facts *facts,
                                                         int32_t partition)
{
    static const struct partition_offsets unknown = {0};
    return (size_t)partition < facts->offset_count ? &facts->offsets[partition] : &unknown;
}

static inline bool sink_has_applied(const struct stream_facts *facts, int32_t partition,
                                    int64_t offset)
{
    return !facts->has_sink || offset < offsets_of(facts, partition)->applied;
}

/* Zero is no order. */
static inline void order_keep_earlier(struct change_order *earliest, struct change_order order)
{
    if (order.major && (!earliest->major || order_compare(order, *earliest) < 0))
        *earliest = order;
}

/* What is still so once the records that showed it are no longer read. */
enum {
    LASTING_CONDITIONS = CONDITION_DELETED_PREFIX | CONDITION_LOST_RECORDS | CONDITION_KEYED |
                         CONDITION_HAS_IDS | CONDITION_WHOLE_KEYS | CONDITION_NARROW_KEYS
};

/* See views.c. */
enum view_kind { VIEW_CUTOFF, VIEW_SINK, VIEW_STORE, VIEW_KINDS };

/* One view. That of the cutoff is the leader: it reads the topics, and owns the other views and
 * their `streams`, `store` and `kept`. */
struct materializer {
    enum view_kind kind;
    struct materializer
        *views[VIEW_KINDS];    /* the leader's, itself first; NULL for those it lacks */
    struct topic_store *store; /* may be NULL */
    struct kept_rows *kept;
    struct change_order stored_truncate;
    struct change_order forgotten; /* the last delete whose key the store has dropped */
    uint64_t *name_hashes;         /* of the columns */
    const struct materializer_request *request;
    size_t column_count;
    struct materializer_summary summary;
    struct stream_facts *streams;

    /* Set by collecting. Each shard has a share of the key hashes, and is replayed by a thread.
     */
    struct sorter **shards;
    unsigned shard_count;
    struct change_order last_truncate, last_change, last_snapshot; /* up to the point */
    uint64_t new_halves,
        old_halves; /* creates with placeholders, and deletes, that may change a key */

    bool is_other_topic; /* than that which the store was made from */
    bool has_deleted_start, sink_lost_records;

    /* Set by replaying. */
    struct block_file rows, notes;
    _Atomic uint64_t note_count;
    struct disk_hash *key_changes; /* the identity of a key change, and where its old row is */
    struct spill *old_rows;
    struct spill *versions[SHARD_LIMIT]; /* in the sink's view */
    /* In the store's view, which must not be saved if it has only a part of what belongs together.
     */
    uint64_t stored_keys;
    struct change_order last_old_half, first_new_half;
    bool splits_changes;

    struct source *source;
    struct table *table;
};

NEVER_NULL struct materializer *materializer_new(const struct materializer_request *request,
                                                 enum view_kind kind);
void materializer_add_views(struct materializer *leader);
bool materializer_collect(struct materializer *materializer, struct error *err);
bool materializer_replay(struct materializer *materializer, struct error *err);
/* Replaces the marks among a row's cells with what they stand for. New bytes go in the arena. */
bool materializer_resolve_marks(const struct materializer *materializer, struct value *cells,
                                struct arena *arena, struct error *err);
/* The same for MARK_OLD_ROW alone, which may become another mark. */
bool key_change_follow(const struct materializer *materializer, struct value *cells,
                       struct arena *arena, struct error *err);
/* Keeps a deleted row for the create that may follow under another key. */
bool key_change_save_old_row(struct materializer *materializer, const struct topic_entry *deletion,
                             struct slice cells, struct error *err);
