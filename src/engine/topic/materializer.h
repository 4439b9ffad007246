/* The materialiser: the rows that a table's topics add up to at a cutoff, in bounded memory.
 *
 * Records are decoded on several threads and sorted by key, partition and offset; each key's
 * records are then replayed in that order, and the rows that remain are kept in a spill file. The
 * same pass can give the rows that a sink should hold, and can start from rows that were stored. */
#pragma once

#include "cdc/row.h"

enum { STREAM_LIMIT = 255 };

/* One topic. A later stream's records follow an earlier one's. */
struct topic_stream {
    const char *topic;
    const struct connector *connector;
    size_t lob_column; /* whose values the topic holds; NO_COLUMN for a topic of rows */
    bool is_settled;   /* every record is known to have committed by the point */
};

/* One of `capture`'s snapshots of the table, with the changes that follow it; see cdc/generation.h.
 */
struct topic_generation {
    uint64_t number, rows;
    struct log_partition *ends; /* of the snapshot's rows */
    size_t end_count;
};

/* By which a topic is told from another of its name. */
struct known_record {
    int64_t offset;
    uint64_t hash; /* by log_record_hash; 0 if there is none */
};

/* How far a consumer of the topics had come when its table was read. */
struct sink_position {
    struct sink_partition {
        size_t stream;
        int32_t id;
        int64_t next; /* it has applied every record before this offset */
        struct known_record last;
    } *partitions; /* any other is at 0 */
    size_t partition_count;
    /* It has applied no later record. Otherwise those are a window, any part of which it may have.
     */
    bool is_exact;
    struct change_order truncate; /* the last that it says it has applied; zero if none */
};

/* It and all that it points to outlive the materializer. */
struct materializer_request {
    const struct table *table;  /* columns that are left out are not read */
    struct captured_table name; /* a record that names another table is skipped */
    const size_t *key;          /* for records that have no key of their own */
    size_t key_count;
    const struct topic_stream *streams; /* LOB topics last */
    size_t stream_count;
    struct log *log;
    struct registry *registry; /* may be NULL */
    const struct cutoff *point;
    struct topic_generation generation; /* records of any other are passed over */
    bool absent_is_null;                /* columns have been added, with no default */
    bool widens_keys;                   /* rows whose key lacks a column of `key` get that key */
    const struct sink_position *sink;   /* optional; taken before the topics are read */
    const char *state_dir;              /* optional, and locked by the caller; see store.h */
    bool doubts_store;                  /* if it `may_lack_deletes`, do not rely on it */
    bool measures_lag;
    unsigned workers;
    size_t memory;
    const char *work_dir;
    _Atomic uint64_t *records_read; /* optional; grows as they are */
};

enum topic_counter {
    COUNT_READ,
    COUNT_APPLIED,
    COUNT_AFTER_POINT,
    COUNT_SNAPSHOT_ROWS,
    COUNT_TOMBSTONES,
    COUNT_TRUNCATES,
    COUNT_REPLAYED,
    COUNT_OUT_OF_ORDER,
    COUNT_PLACEHOLDERS,
    COUNT_OTHER_TABLES,
    COUNT_UNREADABLE,
    COUNT_NO_POSITION,
    COUNT_NO_COMMIT_POSITION, /* applied, though they may have committed after the point */
    COUNT_KEYS_IN_SEVERAL_PARTITIONS,
    COUNT_OTHER_GENERATIONS,
    COUNTERS,
};

const char *counter_name(enum topic_counter counter);

/* Why a key's row may not be what the topic held at the point. */
enum doubt {
    DOUBT_NONE,
    DOUBT_COMPACTED,
    DOUBT_NO_COMMIT_POSITION,
    DOUBT_BARE_TOMBSTONE,
    DOUBT_INCREMENTAL_SNAPSHOT,
    DOUBT_ORDER,
    DOUBT_COPIES,
    DOUBT_REPLAY,
    DOUBT_WINDOW,
    DOUBT_LOB_UNAPPLIED,
    DOUBT_COUNT,
};

/* What holds for the table as a whole. Stores have these numbers. */
enum condition {
    CONDITION_NOT_QUIET = 1 << 0,     /* records with no commit position straddle the point */
    CONDITION_LATE_SNAPSHOT = 1 << 1, /* a snapshot was read after the point */
    CONDITION_UNFINISHED_SNAPSHOT = 1 << 2,
    CONDITION_DELETED_PREFIX = 1 << 3, /* and no whole snapshot follows it */
    CONDITION_KEYED = 1 << 4,          /* some records were matched by key, and not as whole rows */
    CONDITION_CAUGHT_UP = 1 << 5,      /* every partition goes on past the point, to its end */
    CONDITION_OTHER_HISTORY = 1 << 6,  /* an early record is ahead of the database itself */
    CONDITION_HAS_IDS = 1 << 7,        /* `capture` wrote records */
    CONDITION_WHOLE_KEYS = 1 << 8,     /* some records' keys have as many columns as `key` */
    CONDITION_NARROW_KEYS = 1 << 9,    /* and some have fewer */
    CONDITION_NARROW_DELETES = 1 << 10,
    CONDITION_LOST_RECORDS = 1 << 11, /* some that follow the stored rows were deleted unread */
    /* Only the sink's view has these. */
    CONDITION_TRUNCATED = 1 << 12,
    CONDITION_TRUNCATE_IN_WINDOW = 1 << 13,
    CONDITION_COMPACTED = 1 << 14,
};

/* Why there is no sink's view. */
enum sink_problem {
    SINK_IN_ORDER,
    SINK_OF_OTHER_TOPIC, /* its offsets are of an earlier topic of this name */
    SINK_BEHIND_STORE,   /* and the topic no longer has its start */
};

/* Times are in milliseconds, and 0 if unknown. */
struct topic_lag {
    uint64_t unapplied;       /* records past the sink's offsets */
    int64_t oldest_unapplied; /* when the first of them was sent */
    size_t stream;            /* where that one is */
    int32_t partition;
    int64_t last_sent, last_changed; /* of the last change: in Kafka, and in the database */
};

struct materializer_summary {
    uint64_t counters[COUNTERS];
    uint64_t doubts[DOUBT_COUNT]; /* keys */
    unsigned conditions;
    uint64_t rows;
    uint64_t highest_generation;
    bool is_resumed;        /* from stored rows */
    bool is_store_verified; /* the sink had those rows when they were stored */
    bool may_lack_deletes;  /* compaction may have removed some that follow those rows */
    int64_t stored_at;      /* in seconds */
    enum sink_problem sink_problem;
    struct topic_lag lag;
    char *first_unreadable; /* where it is, and why; NULL if there is none */
    char *no_topic;         /* what the log said of a topic that is absent; or NULL */
    /* Fields of applied records that the table has no column for: the first names, in order. */
    struct strings unknown_fields;
    /* Each has an item for each of the table's columns. */
    struct record_field *fields;
    struct field_traits *traits;
    uint64_t *absent_rows; /* whose last record has no such field */
};

struct materializer;

/* NULL on failure. An absent topic of rows is empty; see `no_topic`. */
struct materializer *materializer_build(const struct materializer_request *request,
                                        struct error *err);
void materializer_free(struct materializer *materializer); /* accepts NULL */
const struct materializer_summary *materializer_summary(const struct materializer *materializer);

/* The rows at the sink's offsets or, if those are not exact, at the topics' end. It belongs to the
 * materializer, and is used as one. NULL if the request has no sink, or for a `sink_problem`. */
struct materializer *materializer_sink_view(struct materializer *materializer);
/* Stores the rows as far as both the cutoff and the sink have come, if the request has a directory.
 * Call it only if every change up to the cutoff was in the topic. */
bool materializer_save(struct materializer *materializer, bool is_verified, struct error *err);
/* Whether a row whose last record is there came from the store. */
bool materializer_is_stored(const struct materializer *materializer, int32_t partition,
                            int64_t offset);

/* After the table's own columns, the materialized table has these annotations of each row's last
 * record. */
enum annotation { ANNOTATION_PARTITION, ANNOTATION_OFFSET, ANNOTATION_OPERATION, ANNOTATION_COUNT };

/* The rows as a table of a source of its own; both belong to the materializer. A field that a row's
 * last record lacks is VALUE_ABSENT. */
NEVER_NULL struct table *materializer_table(struct materializer *materializer);

/* What a key had before its last version, in the sink's view. */
struct key_versions {
    uint64_t start, allowed, end; /* for materializer_visit_versions */
    unsigned shard;
    bool was_absent;    /* it had no row at some time since the stored one */
    bool may_be_absent; /* so that the sink may have none */
    /* With no key. */
    bool lost_copies;
    uint64_t fewer_copies, more_copies; /* that the sink may have */
};

/* Facts about a key that explain a difference, if the comparison finds one. */
struct key_note {
    enum doubt doubt;
    bool is_stale; /* its last record is older than one before it */
    bool is_deleted;
    int32_t partition;
    int64_t offset;
    struct key_versions versions;
};

/* Whether the sink may rightly hold something else than the key's last version. */
static inline bool note_allows_others(const struct key_note *note)
{
    const struct key_versions *versions = &note->versions;
    return versions->allowed < versions->end || versions->may_be_absent || versions->fewer_copies ||
           versions->more_copies;
}

/* `is_allowed` if the sink may rightly hold this one. Returns false to stop. */
typedef bool version_visitor(void *context, const struct value *cells, bool is_allowed);
/* The oldest first. */
bool materializer_visit_versions(const struct materializer *view, const struct key_note *note,
                                 version_visitor *visit, void *context, struct error *err);

/* `cells` has a value for each of the table's columns, but perhaps only the key's are known. */
typedef bool key_note_visitor(void *context, const struct key_note *note, const struct value *cells,
                              struct error *err);
uint64_t materializer_note_count(const struct materializer *materializer);
bool materializer_visit_notes(struct materializer *materializer, key_note_visitor *visit,
                              void *context, struct error *err);
