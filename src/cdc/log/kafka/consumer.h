/* The cursors of a Kafka log, and the librdkafka consumers behind them. No group is joined, so no
 * offset is committed and no permission on a group is needed. */
#pragma once

#include <stdatomic.h>

#include "cdc/log/kafka/client.h"

enum kafka_fetch_size { FETCH_SMALL, FETCH_MEDIUM, FETCH_LARGE, FETCH_SIZE_COUNT };

struct kafka_marked_topic {
    char *name;
    struct log_extent extent;
};

struct kafka_log {
    struct log log;
    /* For metadata and offsets. It reads uncommitted, since a read-committed client is told the
     * last stable offset in place of the partition's end. */
    struct kafka_client admin;
    struct kafka_client group; /* asks for a consumer group's offsets; opened when first needed */
    struct kafka_marked_topic *marks;
    size_t mark_count;

    /* A consumer's fetch size is fixed, so there is one for each, opened when it is first needed.
     */
    pthread_mutex_t lock; /* over opening them */
    struct kafka_client consumers[FETCH_SIZE_COUNT];
    rd_kafka_topic_partition_list_t *fetched[FETCH_SIZE_COUNT]; /* by each; under `lock` */
    double last_check;
    size_t cursor_memory; /* that they were configured for; 0 while none is open */
    _Atomic double last_wakeup;
    int events[2]; /* a pipe, written to when a partition's queue stops being empty */
};

/* A record is early if its offset is below `marked_end`. */
NEVER_NULL struct log_cursor *kafka_cursor_new(struct kafka_log *kafka, const char *topic,
                                               const struct log_partition *partition,
                                               int64_t marked_end);
/* See `log_ops`. */
bool kafka_cursor_seek(struct log_cursor *base, int64_t offset, struct error *err);
bool kafka_cursor_next(struct log_cursor *base, int milliseconds, struct error *err);
bool kafka_cursor_timed_out(struct log_cursor *base, struct error *err);
void kafka_cursor_close(struct log_cursor *base);

/* Now and then asks each partition's leader for an offset, on the connection that fetches from it.
 * Fails once one has been silent for the stall limit. */
bool kafka_check_consumers(struct kafka_log *kafka, struct error *err);
/* No cursor may be open. */
void kafka_close_consumers(struct kafka_log *kafka);
/* As `kafka_client_failed`; the error is retryable unless its cause is permanent. */
bool kafka_read_failed(struct kafka_client *client, enum error_kind kind, const char *what,
                       rd_kafka_resp_err_t code, struct error *err);
