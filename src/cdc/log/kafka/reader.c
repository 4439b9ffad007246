/* Kafka as a log: what topics there are, and where their partitions start and end. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/threads.h"
#include "cdc/log/kafka/consumer.h"
#include "cdc/log/kafka/requests.h"
#include "cdc/log/writer.h"
#include "service/service.h"

enum { REQUEST_SECONDS = 15, OFFSETS_MILLISECONDS = 4000, SECONDS_IF_CALLER_RETRIES = 3 };

static bool should_give_up(struct kafka_log *kafka, double since)
{
    double timeout = kafka->log.settings->timeout;
    if (!timeout)
        timeout = SECONDS_IF_CALLER_RETRIES;
    return kafka_client_is_refused(&kafka->admin) ||
           clock_seconds() - since > (timeout < REQUEST_SECONDS ? timeout : REQUEST_SECONDS);
}

/* Short requests, repeated, so that a refusal is reported at once. */
static rd_kafka_resp_err_t get_metadata(struct kafka_log *kafka, bool all_topics,
                                        rd_kafka_topic_t *topic,
                                        const struct rd_kafka_metadata **metadata)
{
    double start = clock_seconds();
    for (int milliseconds = 500;; milliseconds = (int)size_min((size_t)milliseconds * 2, 8000)) {
        rd_kafka_resp_err_t code =
            rd_kafka_metadata(kafka->admin.handle, all_topics, topic, metadata, milliseconds);
        if (!code || should_give_up(kafka, start))
            return code;
        clock_sleep(0.01);
    }
}

static bool load_metadata(struct kafka_log *kafka, bool all_topics, struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = get_metadata(kafka, all_topics, NULL, &metadata);
    if (code)
        return kafka_read_failed(&kafka->admin, ERROR_SETUP, "Kafka cannot be reached", code, err);
    for (int i = 0; all_topics && i < metadata->topic_cnt; i++) {
        size_t index = log_add_topic(&kafka->log, metadata->topics[i].topic);
        struct log_topic *topic = &kafka->log.topics[index];
        while (topic->partition_count < (size_t)metadata->topics[i].partition_cnt)
            log_topic_add_partition(topic, (int32_t)topic->partition_count);
    }
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static bool kafka_refresh_metadata(struct log *log, struct error *err)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    /* Errors that were logged already pile up in each client's main queue unless it is polled. */
    rd_kafka_poll(kafka->admin.handle, 0);
    for (size_t i = 0; i < FETCH_SIZE_COUNT; i++) {
        if (kafka->consumers[i].handle)
            rd_kafka_poll(kafka->consumers[i].handle, 0);
    }
    return load_metadata(kafka, true, err) && kafka_check_consumers(kafka, err);
}

static bool count_partitions(struct kafka_log *kafka, const char *name, int *count,
                             struct error *err)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(kafka->admin.handle, name, NULL);
    if (!topic)
        return error_set(err, ERROR_USAGE, "'%s' cannot be the name of a topic", name);
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code = get_metadata(kafka, false, topic, &metadata);
    rd_kafka_topic_destroy(topic);
    if (code)
        return kafka_client_failed(&kafka->admin, ERROR_READ, "Kafka did not answer", code, err);
    code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *count = code ? 0 : metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return error_set(err, ERROR_NO_TABLE, "Kafka has no topic called %s", name);
    return !code ||
           error_set(err, ERROR_READ,
                     "Kafka will not describe %s: %s; the user needs Describe and Read on it", name,
                     rd_kafka_err2str(code));
}

/* Fills in the partition's start and end. */
static bool get_offsets(struct kafka_log *kafka, const char *topic, struct log_partition *partition,
                        enum error_kind kind, struct error *err)
{
    for (double start = clock_seconds();; clock_sleep(0.1)) {
        rd_kafka_resp_err_t code =
            kafka_query_offsets(kafka->admin.handle, topic, partition, 1, OFFSETS_MILLISECONDS);
        if (!code)
            return true;
        if (should_give_up(kafka, start))
            return kafka_read_failed(&kafka->admin, kind,
                                     "Kafka did not give the topic's end offsets", code, err);
    }
}

static bool get_extent(struct kafka_log *kafka, const char *topic, struct log_extent *extent,
                       struct error *err)
{
    int count = 0;
    bool ok = count_partitions(kafka, topic, &count, err);
    for (int id = 0; ok && id < count; id++)
        ok = get_offsets(kafka, topic, log_extent_partition(extent, id), ERROR_READ, err);
    return ok;
}

static struct log_cursor *kafka_open_cursor(struct log *log, const char *topic, int32_t id,
                                            struct error *err)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    struct log_partition partition = {.id = id};
    if (!get_offsets(kafka, topic, &partition, ERROR_SETUP, err))
        return NULL;
    return kafka_cursor_new(kafka, topic, &partition, 0);
}

static void kafka_wait(struct log *log, double seconds)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    struct pollfd waits[] = {{.fd = kafka->events[0], .events = POLLIN},
                             {.fd = service_stop_descriptor(), .events = POLLIN}};
    poll(waits, COUNT_OF(waits), (int)(seconds * 1000));
    char events[256];
    while (read(kafka->events[0], events, sizeof events) > 0)
        continue;
}

static bool kafka_mark(struct log *log, const char *topic, struct error *err)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    struct kafka_marked_topic *mark = ARRAY_PUSH(kafka->marks, kafka->mark_count);
    mark->name = mem_string(topic);
    if (get_extent(kafka, topic, &mark->extent, err))
        return true;
    mark->extent.partition_count = 0;
    return err->kind == ERROR_NO_TABLE;
}

static bool kafka_plan_scan(struct log *log, const struct log_scan *scan, struct log_extent *extent,
                            struct log_scan_plan *plan, struct error *err)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    kafka_close_consumers(kafka); /* they were sized for the last scan */
    if (!get_extent(kafka, scan->topic, extent, err))
        return false;
    *plan = (struct log_scan_plan){extent->partition_count,
                                   kafka_is_compacted(kafka->admin.handle, scan->topic, true)};
    return true;
}

static int64_t marked_end(const struct kafka_log *kafka, const char *topic, size_t partition)
{
    for (size_t i = kafka->mark_count; i--;) {
        const struct log_extent *extent = &kafka->marks[i].extent;
        if (strcmp(kafka->marks[i].name, topic) == 0)
            return partition < extent->partition_count ? extent->partitions[partition].end : 0;
    }
    return 0;
}

static struct log_cursor *kafka_open_split(struct log *log, const struct log_scan *scan,
                                           const struct log_extent *extent, size_t split,
                                           struct error *err)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    struct log_cursor *cursor = kafka_cursor_new(kafka, scan->topic, &extent->partitions[split],
                                                 marked_end(kafka, scan->topic, split));
    int64_t from = log_scan_from(scan, extent->partitions[split].id);
    from = from > cursor->start ? from : cursor->start;
    if (from >= cursor->end) { /* there is nothing to fetch */
        cursor->position = cursor->end;
        cursor->status = CURSOR_AT_END;
    } else if (!kafka_cursor_seek(cursor, from, err)) {
        kafka_cursor_close(cursor);
        return NULL;
    }
    return cursor;
}

static bool kafka_group_offsets(struct log *log, const char *group, const char *topic,
                                struct log_extent *committed, struct error *err)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    /* Read uncommitted, it is not kept waiting by a transaction that has yet to commit offsets. */
    const struct kafka_property own[] = {{"group.id", group, true},
                                         {"enable.auto.commit", "false", true},
                                         {"isolation.level", "read_uncommitted", true},
                                         {"allow.auto.create.topics", "false", true},
                                         {0}};
    int count = 0;
    if (!count_partitions(kafka, topic, &count, err))
        return err->kind == ERROR_NO_TABLE;
    if (!kafka->group.handle &&
        !kafka_client_open(&kafka->group, RD_KAFKA_CONSUMER, log->settings, own, err))
        return false;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(count);
    rd_kafka_topic_partition_list_add_range(list, topic, 0, count - 1);
    rd_kafka_resp_err_t code =
        rd_kafka_committed(kafka->group.handle, list, REQUEST_SECONDS * 1000);
    for (int i = 0; !code && i < list->cnt; i++) {
        code = list->elems[i].err;
        if (list->elems[i].offset >= 0)
            log_extent_partition(committed, list->elems[i].partition)->end = list->elems[i].offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return !code || error_set(err, ERROR_READ,
                              "Kafka did not give the offsets of the consumer group %s: %s; the "
                              "user needs Describe on the group",
                              group, rd_kafka_err2str(code));
}

static void kafka_close(struct log *log)
{
    struct kafka_log *kafka = (struct kafka_log *)log;
    kafka_close_consumers(kafka);
    kafka_client_close(&kafka->group);
    kafka_client_close(&kafka->admin);
    close(kafka->events[0]);
    close(kafka->events[1]);
    for (size_t i = 0; i < kafka->mark_count; i++) {
        free(kafka->marks[i].name);
        free(kafka->marks[i].extent.partitions);
    }
    free(kafka->marks);
    free(kafka);
}

static struct log *kafka_open(const struct log_settings *settings, struct error *err)
{
    static const struct kafka_property own[] = {{"isolation.level", "read_uncommitted", true},
                                                {"allow.auto.create.topics", "false", true},
                                                {"reconnect.backoff.max.ms", "1000", false},
                                                {0}};
    struct kafka_log *kafka = mem_alloc(1, sizeof *kafka);
    *kafka = (struct kafka_log){.log = {.ops = &kafka_log_ops, .settings = settings},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .events = {-1, -1}};
    if (pipe2(kafka->events, O_NONBLOCK | O_CLOEXEC) != 0)
        error_fill(err, ERROR_SETUP, "no more files can be opened; raise ulimit -n");
    else if (kafka_client_open(&kafka->admin, RD_KAFKA_CONSUMER, settings, own, err) &&
             load_metadata(kafka, false, err))
        return &kafka->log;
    kafka_close(&kafka->log);
    return NULL;
}

const struct log_ops kafka_log_ops = {
    .knows_start_offsets = true,
    .metadata_seconds = 2,
    .open = kafka_open,
    .open_writer = kafka_producer_open,
    .close = kafka_close,
    .refresh_metadata = kafka_refresh_metadata,
    .open_cursor = kafka_open_cursor,
    .seek = kafka_cursor_seek,
    .next = kafka_cursor_next,
    .wait = kafka_wait,
    .timed_out = kafka_cursor_timed_out,
    .close_cursor = kafka_cursor_close,
    .mark = kafka_mark,
    .plan_scan = kafka_plan_scan,
    .open_split = kafka_open_split,
    .group_offsets = kafka_group_offsets,
};
