/* The pgoutput reader's internals.
 *
 * The log holds every change that was committed before `lsn`, of each tracked table that needs no
 * snapshot. Those that do are read together, in the snapshot that a new slot exports, while the
 * stream goes on: see cdc/table_snapshot.h. Their facts are from just before that slot, so DDL
 * that comes between is noticed too. */
#pragma once

#include "engine/postgres/replication/catalog.h"
#include "engine/postgres/replication/relation.h"
#include "engine/postgres/replication/shared_keys.h"
#include "engine/postgres/replication/tracked.h"

/* The saved position. */
struct wal_progress {
    uint64_t system; /* the server's identifier */
    uint64_t timeline;
    uint64_t lsn, last_commit;
    /* The first `partial_count` changes of the transaction that commits here are sent too. */
    uint64_t partial_commit, partial_count;
};

/* What "source" says of a transaction or a snapshot. */
struct wal_metadata {
    int64_t micros;
    uint64_t transaction; /* 0 if unknown */
    const char *origin;
    uint64_t origin_lsn;
};

struct snapshot_table {
    struct tracked_table *tracked;
    struct known_table relation;
    char *copy; /* the statement */
    bool is_empty, is_large;
};

/* The table that is being read. */
struct snapshot_copy {
    bool is_begun, is_reading;
    struct value *values;
    char *line; /* held back until it is known whether another follows */
    size_t length;
    uint64_t rows;
};

struct wal_snapshot {
    struct snapshot_table *tables; /* none unless a snapshot is under way */
    size_t table_count, next_table;
    PGconn *slot_connection; /* while the temporary slot is being created */
    PGconn *connection;      /* from then on */
    uint64_t lsn;            /* 0 until then */
    struct wal_metadata metadata;
    struct snapshot_copy copy;
    bool has_sent_rows;
    bool pauses_stream; /* it is of every table, at the start of the slot */
};

struct wal_watch {
    uint64_t version; /* the catalog's, at the last close look */
    double next_look;
    bool is_outdated;                    /* a close look is owed, whatever the version */
    bool has_doubts;                     /* some table has a `doubt_lsn` */
    bool has_news;                       /* for wal_announce */
    const struct tracked_table *blocked; /* one that has an obstacle; valid unless there is news */
};

struct wal_stream {
    PGconn *connection;
    bool is_started;
    struct known_table *relations; /* by oid */
    size_t relation_count;
    uint32_t last_described; /* since the last change: a partition is described after its root */
    uint64_t commit_lsn, change_count; /* of the open transaction; 0 if there is none */
    struct taken_key_filter taken_keys;
    struct wal_metadata metadata;
    struct buffer origin;
    struct arena arena; /* for one message */
};

struct postgres_reader {
    struct capture_reader base;
    struct capture *capture;
    struct postgres_settings settings;
    PGconn *connection; /* for catalog queries */
    struct wal_progress progress;
    uint64_t goal_lsn, offered_lsn;
    double next_slot_query;
    struct tracked_tables tables;
    struct wal_watch watch;
    struct snapshot_context snapshots;
    struct wal_snapshot snapshot;
    struct wal_stream stream;
    struct encoder *encoder;
    struct arena arena;
    struct buffer text;
};

/* source.c */
NEVER_NULL const struct schema *wal_source_schema(struct arena *arena);
/* Adds "source" to the change, and publishes it. `mark` is what its "snapshot" says. */
bool wal_source_publish(struct postgres_reader *reader, const struct row_change *change,
                        const struct wal_metadata *metadata, uint64_t lsn, const char *mark,
                        struct error *err);

/* start.c: makes the publication and the slot, and sets up any snapshot. */
bool start_reading(struct postgres_reader *reader, const struct json *saved, struct error *err);
/* Waits a little for the slot's last user to release it. */
bool start_claim_slot(struct postgres_reader *reader, struct replication_slot *slot,
                      struct error *err);

/* Raises `goal_lsn` to the end of the WAL. */
bool wal_read_goal(struct postgres_reader *reader, struct error *err);

/* watch.c */
enum look_purpose {
    LOOK_FOR_CHANGES,
    LOOK_AT_NEW_SLOT,       /* the stream lacks what came before, even of a new table */
    LOOK_WITHOUT_SNAPSHOTS, /* the tables are taken as they are */
};
/* Brings the tracked tables up to date with the catalog. The second does so if it is time. */
bool wal_watch_look(struct postgres_reader *reader, enum look_purpose purpose, struct error *err);
bool wal_watch_step(struct postgres_reader *reader, struct error *err);
/* These check what the stream describes, which shows DDL that was undone before any look. */
bool wal_watch_relation(struct postgres_reader *reader, const struct wal_relation *sent,
                        struct error *err);
bool wal_watch_partition(struct postgres_reader *reader, uint32_t root, uint32_t partition,
                         struct error *err);
/* `reason` follows the table's name in the log. It is NULL if the snapshot was asked for. */
void wal_mark_due(struct postgres_reader *reader, struct tracked_table *table, const char *reason);

/* announce.c: sends the events that are owed. Fails if a table cannot be captured. */
bool wal_announce(struct postgres_reader *reader, struct error *err);

/* snapshot.c */
/* NULL unless the catalog has the table published, with that oid and name. */
struct catalog_table *wal_find_listed(const struct wal_catalog *catalog,
                                      const struct tracked_table *table);
/* Gives the tables that are due a generation, and starts to hold their changes. */
void wal_snapshot_enrol(struct postgres_reader *reader);
/* Joins the snapshot in the answer to CREATE_REPLICATION_SLOT, and locks the tables. */
bool wal_snapshot_join(struct postgres_reader *reader, const PGresult *slot, struct error *err);
/* For struct snapshot_context. */
bool wal_snapshot_send_removal(void *reader, const struct row_change *change, struct error *err);
bool wal_snapshot_step(struct postgres_reader *reader, struct error *err);
void wal_snapshot_close(struct wal_snapshot *snapshot);

/* health.c: the first is postgres_copy_read on the stream, and fails if the link has stalled. The
 * second does nothing unless it is due. */
int wal_health_read(struct postgres_reader *reader, char **bytes, int milliseconds,
                    struct error *err);
bool wal_health_query_slot(struct postgres_reader *reader, struct error *err);

/* stream.c */
bool wal_stream_step(struct postgres_reader *reader, struct error *err);
/* It is past `goal_lsn`, between transactions, and no snapshot is due. */
bool wal_stream_has_reached_goal(const struct postgres_reader *reader);
bool wal_stream_acknowledge(struct postgres_reader *reader, struct error *err);
void wal_stream_close(struct wal_stream *stream);
