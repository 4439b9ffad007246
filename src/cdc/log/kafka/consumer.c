/* Each partition is fetched into its own queue, so one can wait while another is read. librdkafka
 * stops fetching a partition whose queue is full, but does not bound what a fetch decompresses to.
 * So a cursor starts with small fetches, and changes their size by what they turn out to cost. */
#include "cdc/log/kafka/consumer.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/threads.h"

enum {
    LEAST_CURSOR_MEMORY = 64 << 10,
    MOST_CURSOR_MEMORY = 8 << 20,
    SMALL_FETCH_BYTES = 16 << 10,
    /* A larger response is mapped afresh each time, which costs more than a round trip. */
    LARGEST_FETCH_BYTES = 1000000,
    MESSAGE_OVERHEAD = 512, /* librdkafka's memory for each message */
    MESSAGES_PER_REVIEW = 64,
    REFILLS_BEFORE_GROWING = 8,
    WAKEUP_MILLISECONDS = 100,
    CHECK_MILLISECONDS = 2000,
};
static const double WAKEUP_SECONDS = 0.01;

/* What a cursor has seen since its fetches last started. Costs are bytes of memory. */
struct kafka_fetch_stats {
    size_t messages, cost;
    size_t refills, largest_refill; /* a refill is what arrives in an empty queue */
    bool is_empty;
    bool was_full; /* since the broker's thread was last woken */
};

struct kafka_cursor {
    struct log_cursor cursor;
    char *topic_name;
    int32_t partition;
    int64_t marked_end;
    enum kafka_fetch_size size, wanted_size, size_limit;
    rd_kafka_topic_t *topic; /* NULL while it is not fetching, as is the queue */
    rd_kafka_queue_t *queue;
    rd_kafka_message_t *message;
    struct buffer headers;
    struct kafka_fetch_stats stats;
};

static struct kafka_log *log_of(const struct kafka_cursor *cursor)
{
    return (struct kafka_log *)cursor->cursor.log;
}

static struct kafka_client *consumer_of(const struct kafka_cursor *cursor)
{
    return &log_of(cursor)->consumers[cursor->size];
}

bool kafka_read_failed(struct kafka_client *client, enum error_kind kind, const char *what,
                       rd_kafka_resp_err_t code, struct error *err)
{
    kafka_client_failed(client, kind, what, code, err);
    err->retryable =
        !kafka_client_is_refused(client) && code != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
        code != RD_KAFKA_RESP_ERR__BAD_COMPRESSION && code != RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
    return false;
}

static bool fetch_failed(struct kafka_cursor *cursor, rd_kafka_resp_err_t code, struct error *err)
{
    char *what = mem_format("reading from Kafka failed (%s)", rd_kafka_err2name(code));
    kafka_read_failed(consumer_of(cursor), ERROR_SETUP, what, code, err);
    free(what);
    return false;
}

/* For one partition. A medium fetch leaves room for records that each carry their schema, which
 * compress to about a 64th. */
static size_t fetch_bytes(const struct kafka_log *kafka, enum kafka_fetch_size size)
{
    if (size == FETCH_LARGE)
        return size_min(kafka->cursor_memory / 8, LARGEST_FETCH_BYTES);
    size_t medium = kafka->cursor_memory / 64;
    return size == FETCH_MEDIUM ? medium : size_min(medium, SMALL_FETCH_BYTES);
}

static bool open_consumer(struct kafka_log *kafka, enum kafka_fetch_size size, struct error *err)
{
    const struct log_settings *settings = kafka->log.settings;
    char *fetch = mem_format("%zu", fetch_bytes(kafka, size));
    char *queued_kilobytes = mem_format("%zu", kafka->cursor_memory / 2 / 1024);
    char *queued_messages = mem_format("%zu", kafka->cursor_memory / 2 / MESSAGE_OVERHEAD);
    /* The property has two names, and the user's value must win under either. */
    const char *fetch_name = "fetch.message.max.bytes";
    if (!properties_get(settings->client, fetch_name, NULL))
        fetch_name = "max.partition.fetch.bytes";
    const struct kafka_property own[] = {
        {"isolation.level", "read_committed", true},
        {"enable.partition.eof", "true", true},
        {"enable.auto.commit", "false", true},
        {"enable.auto.offset.store", "false", true},
        {"auto.offset.reset", "error", true},
        {"allow.auto.create.topics", "false", true},
        {"message.max.bytes", "1000", true}, /* a producer's limit, but a floor for the next */
        {"fetch.max.bytes", "1000000", false},
        {fetch_name, fetch, false},
        {"receive.message.max.bytes", "1000000000", false},
#if RD_KAFKA_VERSION >= 0x02020000
        {"fetch.queue.backoff.ms", "10", false},
#endif
        {"queued.max.messages.kbytes", queued_kilobytes, false},
        {"queued.min.messages", queued_messages, false},
        {"check.crcs", "true", false},
        {"fetch.wait.max.ms", "20", false},
        {"fetch.error.backoff.ms", "100", false},
        {"reconnect.backoff.max.ms", "1000", false},
        {0},
    };
    /* Else malloc gives a queue's pages back each time it drains, and they fault in afresh. */
    mallopt(M_TRIM_THRESHOLD, (int)kafka->cursor_memory * 2);
    bool ok = kafka_client_open(&kafka->consumers[size], RD_KAFKA_CONSUMER, settings, own, err);
    free(fetch);
    free(queued_kilobytes);
    free(queued_messages);
    return ok;
}

void kafka_close_consumers(struct kafka_log *kafka)
{
    for (size_t i = 0; i < FETCH_SIZE_COUNT; i++) {
        kafka_client_close(&kafka->consumers[i]);
        if (kafka->fetched[i])
            rd_kafka_topic_partition_list_destroy(kafka->fetched[i]);
        kafka->fetched[i] = NULL;
    }
    kafka->cursor_memory = 0;
}

/* A refusal is an answer too. */
static bool is_silent(struct kafka_log *kafka, enum kafka_fetch_size size)
{
    if (!kafka->fetched[size] || !kafka->fetched[size]->cnt)
        return false;
    rd_kafka_topic_partition_list_t *list =
        rd_kafka_topic_partition_list_copy(kafka->fetched[size]);
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = RD_KAFKA_OFFSET_END;
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(kafka->consumers[size].handle, list, CHECK_MILLISECONDS);
    rd_kafka_topic_partition_list_destroy(list);
    return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
           code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
}

bool kafka_check_consumers(struct kafka_log *kafka, struct error *err)
{
    struct log *log = &kafka->log;
    double stall = log->settings->stall_seconds, now = clock_seconds();
    if (!stall || (!log->silent_since && now - kafka->last_check < stall / 4))
        return true;
    kafka->last_check = now;
    enum kafka_fetch_size size = 0;
    while (size < FETCH_SIZE_COUNT && !is_silent(kafka, size))
        size++;
    if (size == FETCH_SIZE_COUNT)
        log->silent_since = 0;
    else if (!log->silent_since)
        log->silent_since = now;
    return !log->silent_since || clock_seconds() - log->silent_since < stall * 3 / 4 ||
           kafka_read_failed(&kafka->consumers[size], ERROR_SETUP,
                             "a partition's leader has not answered for --stall-seconds",
                             RD_KAFKA_RESP_ERR__TIMED_OUT, err);
}

static void note_fetching(const struct kafka_cursor *cursor, bool is_fetching)
{
    struct kafka_log *kafka = log_of(cursor);
    rd_kafka_topic_partition_list_t **list = &kafka->fetched[cursor->size];
    pthread_mutex_lock(&kafka->lock);
    if (!*list)
        *list = rd_kafka_topic_partition_list_new(0);
    if (is_fetching)
        rd_kafka_topic_partition_list_add(*list, cursor->topic_name, cursor->partition);
    else
        rd_kafka_topic_partition_list_del(*list, cursor->topic_name, cursor->partition);
    pthread_mutex_unlock(&kafka->lock);
}

struct log_cursor *kafka_cursor_new(struct kafka_log *kafka, const char *topic,
                                    const struct log_partition *partition, int64_t marked_end)
{
    pthread_mutex_lock(&kafka->lock);
    if (!kafka->cursor_memory)
        kafka->cursor_memory =
            size_clamp(kafka->log.cursor_memory, LEAST_CURSOR_MEMORY, MOST_CURSOR_MEMORY);
    pthread_mutex_unlock(&kafka->lock);
    struct kafka_cursor *cursor = mem_alloc(1, sizeof *cursor);
    *cursor = (struct kafka_cursor){
        .cursor = {.log = &kafka->log, .start = partition->start, .end = partition->end},
        .topic_name = mem_string(topic),
        .partition = partition->id,
        .marked_end = marked_end,
        .size_limit = FETCH_LARGE};
    return &cursor->cursor;
}

static void drop_message(struct kafka_cursor *cursor)
{
    if (cursor->message)
        rd_kafka_message_destroy(cursor->message);
    cursor->message = NULL;
}

static void stop_fetching(struct kafka_cursor *cursor)
{
    drop_message(cursor);
    if (cursor->queue) {
        note_fetching(cursor, false);
        rd_kafka_consume_stop(cursor->topic, cursor->partition);
        rd_kafka_queue_io_event_enable(cursor->queue, -1, NULL, 0);
        rd_kafka_queue_destroy(cursor->queue);
    }
    if (cursor->topic)
        rd_kafka_topic_destroy(cursor->topic);
    cursor->queue = NULL;
    cursor->topic = NULL;
}

bool kafka_cursor_seek(struct log_cursor *base, int64_t offset, struct error *err)
{
    struct kafka_cursor *cursor = (struct kafka_cursor *)base;
    struct kafka_log *kafka = log_of(cursor);
    stop_fetching(cursor);
    base->status = CURSOR_PENDING;
    base->position = offset;
    cursor->size = cursor->wanted_size;
    cursor->stats = (struct kafka_fetch_stats){.is_empty = true};
    struct kafka_client *consumer = consumer_of(cursor);
    pthread_mutex_lock(&kafka->lock);
    bool ok = consumer->handle || open_consumer(kafka, cursor->size, err);
    pthread_mutex_unlock(&kafka->lock);
    if (!ok)
        return false;
    cursor->topic = rd_kafka_topic_new(consumer->handle, cursor->topic_name, NULL);
    if (!cursor->topic)
        return fetch_failed(cursor, rd_kafka_last_error(), err);
    cursor->queue =
        rd_kafka_queue_get_partition(consumer->handle, cursor->topic_name, cursor->partition);
    note_fetching(cursor, true);
    rd_kafka_queue_io_event_enable(cursor->queue, kafka->events[1], "", 1);
    return rd_kafka_consume_start(cursor->topic, cursor->partition, offset) == 0 ||
           fetch_failed(cursor, rd_kafka_last_error(), err);
}

/* Whether larger fetches would save round trips, and their responses would still fit. */
static bool should_grow(const struct kafka_cursor *cursor)
{
    const struct kafka_log *kafka = log_of(cursor);
    const struct kafka_fetch_stats *stats = &cursor->stats;
    if (cursor->size == cursor->size_limit)
        return false;
    bool has_probed = cursor->size == FETCH_SMALL && stats->cost >= kafka->cursor_memory / 8;
    if (!has_probed && stats->refills < REFILLS_BEFORE_GROWING)
        return false;
    int64_t backlog = cursor->cursor.end - cursor->cursor.position;
    size_t growth = fetch_bytes(kafka, cursor->size + 1) / fetch_bytes(kafka, cursor->size);
    return backlog > (int64_t)stats->messages &&
           stats->largest_refill * growth <= kafka->cursor_memory / 2;
}

static void review_fetch_size(struct kafka_cursor *cursor)
{
    struct kafka_fetch_stats *stats = &cursor->stats;
    size_t memory = log_of(cursor)->cursor_memory;
    size_t queued = (rd_kafka_queue_length(cursor->queue) + 1) * (stats->cost / stats->messages);
    stats->was_full |= queued >= memory / 2;
    if (stats->is_empty) {
        stats->is_empty = false;
        stats->refills++;
        stats->largest_refill = size_max(stats->largest_refill, queued);
    }
    if (queued > memory * 2 && cursor->size > FETCH_SMALL)
        cursor->wanted_size = cursor->size_limit = cursor->size - 1;
    else if (should_grow(cursor))
        cursor->wanted_size = cursor->size + 1;
}

static void update_end(struct kafka_cursor *cursor)
{
    int64_t start, end = 0;
    rd_kafka_get_watermark_offsets(consumer_of(cursor)->handle, cursor->topic_name,
                                   cursor->partition, &start, &end);
    if (end > cursor->cursor.end)
        cursor->cursor.end = end;
}

/* The record borrows from the message, and from the buffer, which is overwritten. */
static struct log_record record_of(const rd_kafka_message_t *message, struct buffer *headers)
{
    rd_kafka_headers_t *list;
    headers->length = 0;
    if (!rd_kafka_message_headers(message, &list)) {
        const char *name;
        const void *value;
        size_t size;
        for (size_t i = 0; !rd_kafka_header_get_all(list, i, &name, &value, &size); i++) {
            struct log_header header = {slice_of(name), {value, size}};
            buffer_add(headers, &header, sizeof header);
        }
    }
    int64_t time = rd_kafka_message_timestamp(message, NULL);
    return (struct log_record){.partition = message->partition,
                               .offset = message->offset,
                               .time = time > 0 ? time : 0,
                               .key = {message->key, message->key_len},
                               .value = {message->payload, message->len},
                               .headers = (const void *)headers->data,
                               .header_count = headers->length / sizeof(struct log_header)};
}

static bool take_message(struct kafka_cursor *cursor, struct error *err)
{
    struct log_cursor *base = &cursor->cursor;
    const rd_kafka_message_t *message = cursor->message;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        base->status = CURSOR_AT_END;
        base->position = message->offset > base->position ? message->offset : base->position;
        return true;
    }
    if (message->err)
        return fetch_failed(cursor, message->err, err);
    size_t length = message->len + message->key_len;
    if (length > base->log->settings->memory)
        return log_record_too_large(base->log->settings->memory, err);
    base->record = record_of(message, &cursor->headers);
    base->record.is_early = message->offset < cursor->marked_end;
    base->status = CURSOR_AT_RECORD;
    cursor->stats.cost += length + MESSAGE_OVERHEAD;
    if (++cursor->stats.messages % MESSAGES_PER_REVIEW == 0 || cursor->stats.is_empty) {
        update_end(cursor);
        review_fetch_size(cursor);
    }
    return true;
}

/* librdkafka's thread for a broker sleeps for a second once every queue is full. Any request wakes
 * it. */
static void wake_broker_thread(struct kafka_cursor *cursor)
{
    struct kafka_log *kafka = log_of(cursor);
    const struct log_cursor *base = &cursor->cursor;
    if (base->status != CURSOR_PENDING || base->position >= base->end)
        return;
    if (!cursor->stats.was_full && clock_seconds() - kafka->last_wakeup < WAKEUP_SECONDS)
        return;
    /* Not rd_kafka_query_watermark_offsets, which outlasts its timeout if the broker is down. */
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, cursor->topic_name, cursor->partition)->offset =
        RD_KAFKA_OFFSET_END;
    rd_kafka_offsets_for_times(consumer_of(cursor)->handle, list, WAKEUP_MILLISECONDS);
    rd_kafka_topic_partition_list_destroy(list);
    cursor->stats.was_full = false;
    kafka->last_wakeup = clock_seconds();
}

bool kafka_cursor_next(struct log_cursor *base, int milliseconds, struct error *err)
{
    struct kafka_cursor *cursor = (struct kafka_cursor *)base;
    if (base->status == CURSOR_AT_RECORD)
        return true;
    if (cursor->wanted_size != cursor->size && !kafka_cursor_seek(base, base->position, err))
        return false;
    while (base->status != CURSOR_AT_RECORD) {
        drop_message(cursor);
        cursor->message = rd_kafka_consume_queue(cursor->queue, 0);
        if (!cursor->message) {
            cursor->stats.is_empty = true;
            wake_broker_thread(cursor);
            if (milliseconds)
                cursor->message = rd_kafka_consume_queue(cursor->queue, milliseconds);
        }
        if (!cursor->message)
            return true;
        if (!take_message(cursor, err))
            return false;
        milliseconds = 0;
    }
    return true;
}

bool kafka_cursor_timed_out(struct log_cursor *base, struct error *err)
{
    struct kafka_cursor *cursor = (struct kafka_cursor *)base;
    if (base->status == CURSOR_AT_END)
        return error_set(err, ERROR_READ,
                         "a producer's open transaction hides the end of partition %d; let it "
                         "finish, or raise --wait-seconds",
                         cursor->partition);
    return kafka_client_failed(consumer_of(cursor), ERROR_READ,
                               "Kafka stopped sending before the topic's end",
                               RD_KAFKA_RESP_ERR__TIMED_OUT, err);
}

void kafka_cursor_close(struct log_cursor *base)
{
    struct kafka_cursor *cursor = (struct kafka_cursor *)base;
    stop_fetching(cursor);
    buffer_free(&cursor->headers);
    free(cursor->topic_name);
    free(cursor);
}
