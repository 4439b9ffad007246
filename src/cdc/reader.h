/* The interface between the pipeline and a database's log. All of it runs on one thread.
 *
 * The pipeline opens a reader at the saved position and calls `step` until it is told to stop. A
 * reader gives committed changes, in commit order, to an encoder of its own (record/encoder.h).
 * About once a second the pipeline makes a checkpoint: it asks for the position, waits until the
 * log has acknowledged every record so far, saves the position, and tells the reader. After an
 * error that is `retryable`, it closes the reader and opens another at the saved position. */
#pragma once

#include "cdc/connector/audit.h"
#include "cdc/publisher.h"

/* What the pipeline lends to a reader. */
struct capture {
    const struct connector *connector;
    const char *name;            /* the connector's */
    const char *password;        /* overrides the configuration's; NULL if none was given */
    struct publisher *publisher; /* NULL during `check` */
    const char *work_dir;        /* for spill files */
    size_t memory;               /* bytes, for open transactions */
    unsigned stall_seconds;      /* see engine/stall.h */
    bool only_checks;            /* --check */
    bool until_caught_up;
    bool is_reopening; /* an earlier reader of this process has saved a position, or failed */
};

/* A reader's own struct begins with this, and keeps it up to date. */
struct capture_reader {
    /* Everything that was committed before the reader was opened has been published. */
    bool is_caught_up;
    bool is_in_snapshot;            /* one is due, or under way */
    uint64_t changes, transactions; /* published by this reader; snapshot rows are changes */
    /* The database's clock, in milliseconds since 1970, at the last commit that was published; 0
     * whenever the reader has found nothing more to read. The lag is measured from it. */
    int64_t behind_since;
    /* By clock_seconds, when the database fell silent. 0 while it answers, and for a reader whose
     * every step is an answer. */
    double silent_since;
    bool has_retained_bytes;
    uint64_t retained_bytes; /* of its log, which the database keeps for this reader */
};

/* Starts zeroed. The two lists run in step. */
struct prerequisites {
    struct strings problems, remedies;
    struct strings warnings; /* what does not stop a run */
};

/* `remedy` is SQL, each statement ending with ";", or else a comment that starts with "--". */
void prerequisite_missing(struct prerequisites *found, const char *problem, const char *remedy);

struct capture_reader_ops {
    const char *engine; /* is saved with the position, and must match at the next start */
    /* The properties that this reader and its encoders look at, beyond the pipeline's own. */
    const struct property_rule *(*rules)(const struct connector *connector);

    /* Lists all that is missing, and changes nothing. Runs for --check, and before each start. */
    bool (*check)(const struct capture *capture, struct prerequisites *found, struct error *err);

    /* `saved` is what `position` last gave as `state`, or NULL; it lives only during the call. The
     * first checkpoint follows at once, before any step. NULL on failure. */
    struct capture_reader *(*open)(struct capture *capture, const struct json *saved,
                                   struct error *err);
    /* Publishes what has arrived. With nothing to read, it waits for about a quarter of a second.
     */
    bool (*step)(struct capture_reader *reader, struct error *err);
    /* Describes the point up to which everything has been published. Adds members to the object
     * `state`, and {"partition": ..., "offset": ...} items, as Kafka Connect would show them, to
     * the array `offsets`. */
    void (*position)(struct capture_reader *reader, struct arena *arena, struct json *state,
                     struct json *offsets);
    /* Optional: the last position is now safe, so the database may forget what precedes it. */
    bool (*acknowledge)(struct capture_reader *reader, struct error *err);
    /* Marks the table that a user named as due for a snapshot, and sets `is_in_snapshot`. A
     * checkpoint follows. ERROR_NO_TABLE if no captured table has that name. */
    bool (*resnapshot)(struct capture_reader *reader, const char *table, struct error *err);
    void (*close)(struct capture_reader *reader);
};

/* For use inside a long step, wherever `position` would be right: the first makes a checkpoint
 * now; the second only if one is due, and is cheap enough to call for every row. */
bool capture_checkpoint(struct capture *capture, struct error *err);
bool capture_tick(struct capture *capture, struct error *err);
/* After SIGTERM, a long step returns true early. A checkpoint follows. */
bool capture_is_stopping(const struct capture *capture);

/* How well a typed OWNER.TABLE, in which either part may be "quoted", names the table. */
enum table_name_match { NAME_DIFFERS, NAME_DIFFERS_IN_CASE, NAME_IS_EXACT };
enum table_name_match capture_name_match(const char *typed, const struct captured_table *table);
