#include "cdc/log/log.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "cdc/log/writer.h"

struct slice log_header(const struct log_record *record, const char *name)
{
    struct slice wanted = slice_of(name);
    for (size_t i = record->header_count; i--;) {
        if (slice_equal(record->headers[i].name, wanted))
            return record->headers[i].value;
    }
    return (struct slice){0};
}

/* A tombstone has only its time to tell it from another of its key. */
uint64_t log_record_hash(const struct log_record *record)
{
    uint64_t key = record->key.data ? hash_64(record->key) : 0;
    return (key * 31 + (record->value.data ? hash_64(record->value) : (uint64_t)record->time * 2)) |
           1;
}

static const struct log_ops *ops_for(const struct log_settings *settings, struct error *err)
{
    if (settings->records_file)
        return &file_log_ops;
#ifdef CUTOVER_WITH_KAFKA
    (void)err;
    return &kafka_log_ops;
#else
    error_fill(err, ERROR_SETUP,
               "this build has no Kafka client; install librdkafka-dev and build with "
               "-DCUTOVER_WITH_KAFKA=ON, or give --records");
    return NULL;
#endif
}

struct log *log_open(const struct log_settings *settings, struct error *err)
{
    const struct log_ops *ops = ops_for(settings, err);
    return ops ? ops->open(settings, err) : NULL;
}

struct log_writer *log_writer_open(const struct log_settings *settings,
                                   const struct properties *connector, struct error *err)
{
    const struct log_ops *ops = ops_for(settings, err);
    return ops ? ops->open_writer(settings, connector, err) : NULL;
}

void log_close(struct log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->topic_count; i++) {
        free(log->topics[i].name);
        free(log->topics[i].partitions);
    }
    free(log->topics);
    log->ops->close(log);
}

size_t log_add_topic(struct log *log, const char *name)
{
    size_t i = 0;
    while (i < log->topic_count && strcmp(log->topics[i].name, name) != 0)
        i++;
    if (i == log->topic_count)
        ARRAY_PUSH(log->topics, log->topic_count)->name = mem_string(name);
    return i;
}

void log_topic_add_partition(struct log_topic *topic, int32_t partition)
{
    for (size_t i = 0; i < topic->partition_count; i++) {
        if (topic->partitions[i] == partition)
            return;
    }
    *ARRAY_PUSH(topic->partitions, topic->partition_count) = partition;
}

struct log_partition *log_extent_partition(struct log_extent *extent, int32_t id)
{
    if ((size_t)id < extent->partition_count && extent->partitions[id].id == id)
        return &extent->partitions[id];
    for (size_t i = 0; i < extent->partition_count; i++) {
        if (extent->partitions[i].id == id)
            return &extent->partitions[i];
    }
    struct log_partition *added = ARRAY_PUSH(extent->partitions, extent->partition_count);
    *added = (struct log_partition){.id = id, .start = INT64_MAX};
    return added;
}

bool log_record_too_large(size_t limit, struct error *err)
{
    return error_set(err, ERROR_READ,
                     "a record is larger than the %s bytes that --memory leaves for one; raise "
                     "--memory",
                     text_count(limit).text);
}
