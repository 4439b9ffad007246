/* Where change records are kept: Kafka, or a file of what `kcat -J` prints. Every reader uses a
 * cursor: directly, to follow one partition in order, or through `log_scan_topic`. Records are
 * written through writer.h. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct log_header {
    struct slice name, value;
};

struct log_record {
    int32_t partition;
    int64_t offset;
    int64_t time;            /* when it was sent, in milliseconds; 0 if unknown */
    bool is_early;           /* in a scan: it was in the log when the topic was marked */
    struct slice key, value; /* data is NULL for a null */
    const struct log_header *headers;
    size_t header_count;
};

/* The last header of that name; data is NULL if there is none. */
struct slice log_header(const struct log_record *record, const char *name);

/* Tells a record from the one at its offset in another topic of that name. Never 0. It is stored.
 */
uint64_t log_record_hash(const struct log_record *record);

struct log_settings {
    const char *records_file; /* or else Kafka's: */
    const char *bootstrap_servers;
    const struct properties *client; /* librdkafka's or Java's; see kafka/client.h */
    size_t memory;                   /* no record may be larger */
    double timeout;         /* seconds to wait when nothing arrives; 0 if the caller retries */
    unsigned stall_seconds; /* a silent connection is given up after this long; 0 for never */
    bool follows;           /* a file may be absent, or still growing; otherwise it is complete */
    bool is_verbose;
};

struct log_topic {
    char *name;
    int32_t *partitions;
    size_t partition_count;
};

/* One thread at a time. */
struct log {
    const struct log_ops *ops;
    const struct log_settings *settings;
    struct log_topic *topics; /* as of the last `refresh_metadata` */
    size_t topic_count;
    double silent_since;  /* by clock_seconds, when a broker stopped answering; else 0 */
    size_t cursor_memory; /* bytes for each cursor; set it before the first is opened */
};

/* The settings are borrowed. NULL on failure. */
struct log *log_open(const struct log_settings *settings, struct error *err);
void log_close(struct log *log); /* after its cursors; accepts NULL */

enum log_cursor_status {
    CURSOR_PENDING, /* neither a record nor the partition's end has arrived yet */
    CURSOR_AT_RECORD,
    CURSOR_AT_END,
};

/* Reads the committed records of one partition. Each implementation's cursor begins with this. */
struct log_cursor {
    struct log *log;
    enum log_cursor_status status;
    struct log_record record; /* valid until the next `next` or `seek` */
    uint64_t file_position;   /* of the record, in bytes; 0 in Kafka */
    int64_t start, end;       /* the partition's offsets; `end` grows */
    int64_t position;         /* every committed record below this offset has been consumed */
};

/* Consumes the record that the cursor is at. */
static inline void log_cursor_advance(struct log_cursor *cursor)
{
    cursor->position = cursor->record.offset + 1;
    cursor->status = CURSOR_PENDING;
}

/* Each worker calls it from its own thread. Records come in no particular order, and live until it
 * returns. */
typedef bool log_visitor(void *context, unsigned worker, const struct log_record *record,
                         struct error *err);

struct log_scan {
    const char *topic;
    unsigned workers;
    size_t record_limit; /* bytes */
    log_visitor *visit;
    void *context;
    const int64_t *from; /* by partition: the first offset that is wanted */
    size_t from_count;   /* other partitions are wanted from their start */
};

static inline int64_t log_scan_from(const struct log_scan *scan, int32_t partition)
{
    return (size_t)partition < scan->from_count ? scan->from[partition] : 0;
}

struct log_partition {
    int32_t id;
    int64_t start, end; /* offsets; a start above 0 means that older records are gone */
    uint64_t records;
};

/* Starts zeroed. The caller frees `partitions`. */
struct log_extent {
    struct log_partition *partitions;
    size_t partition_count;
    bool may_be_compacted; /* offsets are missing, and nothing rules compaction out */
};

/* Visits every committed record, from the topic's start to at least its present end. No other
 * cursor may be open. A topic that does not exist is ERROR_NO_TABLE; a failed read is ERROR_READ.
 */
bool log_scan_topic(struct log *log, const struct log_scan *scan, struct log_extent *extent,
                    struct error *err);

/* A scan is divided into splits that can be read in parallel: Kafka's partitions, or ranges of a
 * file's bytes. */
struct log_scan_plan {
    size_t split_count;
    /* Compaction may drop a record in favour of one written during the scan. So each split is read
     * until no more is there, and not only to the end offset that it had at first. */
    bool may_compact;
};

struct log_writer;

/* A lost connection is `retryable`. Whatever returns a pointer gives NULL on failure. */
struct log_ops {
    bool knows_start_offsets; /* a start above 0 proves that records were deleted */
    double metadata_seconds;  /* how often to refresh the metadata */
    struct log *(*open)(const struct log_settings *settings, struct error *err);
    struct log_writer *(*open_writer)(const struct log_settings *settings,
                                      const struct properties *connector, struct error *err);
    void (*close)(struct log *log);

    /* Adds new topics and partitions to `log->topics`. */
    bool (*refresh_metadata)(struct log *log, struct error *err);
    /* Finds `start` and `end`; the cursor reads nothing until it seeks. */
    struct log_cursor *(*open_cursor)(struct log *log, const char *topic, int32_t partition,
                                      struct error *err);
    bool (*seek)(struct log_cursor *cursor, int64_t offset, struct error *err);
    /* Updates the status, unless the cursor is at a record. It waits at most that long. */
    bool (*next)(struct log_cursor *cursor, int milliseconds, struct error *err);
    /* Returns when some cursor may have a record, or after that long. */
    void (*wait)(struct log *log, double seconds);
    /* Says why the cursor has not reached its end in time. Always false. */
    bool (*timed_out)(struct log_cursor *cursor, struct error *err);
    void (*close_cursor)(struct log_cursor *cursor);

    /* Notes where the topic ends now, for `is_early`. An absent topic ends at its start. */
    bool (*mark)(struct log *log, const char *topic, struct error *err);
    /* Adds to the extent those partitions whose offsets are known before they are read. */
    bool (*plan_scan)(struct log *log, const struct log_scan *scan, struct log_extent *extent,
                      struct log_scan_plan *plan, struct error *err);
    /* A cursor at the split's start. Any thread may open, read and close one. */
    struct log_cursor *(*open_split)(struct log *log, const struct log_scan *scan,
                                     const struct log_extent *extent, size_t split,
                                     struct error *err);
    /* Optional. Adds each partition for which a consumer group has committed an offset, which is
     * then its `end`. It does not join the group. Every call names the same one. */
    bool (*group_offsets)(struct log *log, const char *group, const char *topic,
                          struct log_extent *committed, struct error *err);
};

/* For the implementations. */

extern const struct log_ops file_log_ops, kafka_log_ops;
/* Each adds the topic or partition if it is new. The first gives its index. */
size_t log_add_topic(struct log *log, const char *name);
void log_topic_add_partition(struct log_topic *topic, int32_t partition);
NEVER_NULL struct log_partition *log_extent_partition(struct log_extent *extent, int32_t id);
/* Always false. */
bool log_record_too_large(size_t limit, struct error *err);
