/* What `capture` adds to a connector's records: a header on each, and a topic of table events.
 *
 * Each snapshot of a table starts a generation. The table is exactly that generation's snapshot
 * rows, followed by its changes. Generation 0 has no snapshot and no events of its own: it goes on
 * from records that have no header, such as Debezium's. */
#pragma once

#include "cdc/connector/connector.h"
#include "cdc/log/log.h"

/* Its value is "1:GENERATION:COMMIT:INDEX:PART", where 1 is the format, and then ":s" if the record
 * is superseded. */
#define RECORD_ID_HEADER "__cutover.id"

/* A record that is sent again has the same id. No other record of its table has. */
struct record_id {
    uint64_t generation;
    uint64_t commit; /* the commit's position in the database's log; 0 for a snapshot's row */
    uint64_t index;  /* of the change in its commit, or of the row in its snapshot */
    uint64_t part;   /* among the records of one change: halves of a key change, tombstone, LOBs */
    /* It belongs to no generation, and a copy is built without it. It is a change that a coming
     * snapshot includes, or a delete or truncate that clears stale rows for other consumers. */
    bool is_superseded;
};

/* By generation, commit, index and part: the order in which a table's records were made. */
int record_id_compare(const struct record_id *a, const struct record_id *b);
/* Appends the header's value. */
void record_id_write(struct buffer *out, const struct record_id *id);
/* Without the header, `*is_present` is false and the id is zeroed. Refuses a later format. */
bool record_id_read(const struct log_record *record, struct record_id *id, bool *is_present,
                    struct error *err);

/* Events may be repeated, and their generations order them. Of one generation, an END is later
 * than a BEGIN. */
enum table_event_kind {
    /* The table's records are incomplete until an END of this generation or a higher one. */
    TABLE_SNAPSHOT_BEGIN,
    /* The generation's snapshot is whole, and lies below `ends`. */
    TABLE_SNAPSHOT_END,
    /* The generation has gained columns, which are NULL in the rows so far. */
    TABLE_COLUMNS_ADDED,
    /* No table has this name now. After a rename, the new name gets a snapshot if it is captured.
     */
    TABLE_DROPPED,
    TABLE_RENAMED,
    /* Its rows are now among those of the partitioned table `new_name`; of none, if that is NULL.
     */
    TABLE_PARTITION_OF,
};

struct table_event {
    enum table_event_kind kind;
    struct captured_table table;
    const char *topic;
    uint64_t generation;
    struct captured_table new_name; /* RENAMED and PARTITION_OF */
    /* END and COLUMNS_ADDED: the records' schemas, for schema_read_connect. The key's is NULL for a
     * table without one. */
    const struct json *key_schema, *value_schema;
    /* With those: an object of each column's type, as its database names it. */
    const struct json *types;
    /* END: only `id` and `end` are set. A partition that is not listed holds none of its rows. */
    struct log_partition *ends;
    size_t end_count;
    uint64_t rows; /* END */
};

/* "__cutover." and the connector's topic prefix, or else its name. The caller frees it. */
NEVER_NULL char *table_events_topic(const struct connector *connector);
bool is_table_events_topic(const char *topic);
/* Both are JSON, whatever the converters. Compaction keeps a table's last event of each kind. */
void table_event_write(struct buffer *key, struct buffer *value, const struct table_event *event);
/* The event lives in the arena. Refuses a later format. */
bool table_event_read(const struct log_record *record, struct arena *arena,
                      struct table_event *event, struct error *err);
