/* Reads a whole topic with several workers. At most one cursor for each worker is open at a time,
 * so memory does not grow with the number of partitions. A worker copies a batch of records from a
 * cursor and decodes it outside the lock, so several can share the cursor of one partition. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/threads.h"
#include "cdc/log/log.h"

enum { BATCH_RECORDS = 256, BATCH_BYTES = 1 << 17, POLL_MILLISECONDS = 10, MEMORY_SHARE = 8 };

/* Reads one split after another. */
struct scan_reader {
    pthread_mutex_t lock;
    struct log_cursor *cursor; /* NULL between splits */
    int64_t end;               /* of the split, when the scan began */
    struct log_extent seen;
    bool is_finished;
};

struct scan_job {
    struct log *log;
    const struct log_scan *scan;
    const struct log_extent *extent;
    struct log_scan_plan plan;
    struct scan_reader *readers;
    size_t reader_count;
    atomic_size_t next_split;
    _Atomic double last_progress;
};

struct scan_batch {
    struct log_record records[BATCH_RECORDS];
    size_t count, bytes;
    struct arena arena;
};

static struct slice copy_nullable(struct scan_batch *batch, struct slice bytes)
{
    batch->bytes += bytes.length;
    return bytes.data ? arena_copy(&batch->arena, bytes) : bytes;
}

static void add_to_batch(struct scan_batch *batch, const struct log_record *record)
{
    struct log_record *copy = &batch->records[batch->count++];
    struct log_header *headers = arena_alloc(&batch->arena, record->header_count * sizeof *headers);
    for (size_t i = 0; i < record->header_count; i++) {
        headers[i].name = copy_nullable(batch, record->headers[i].name);
        headers[i].value = copy_nullable(batch, record->headers[i].value);
    }
    *copy = *record;
    copy->headers = headers;
    copy->key = copy_nullable(batch, record->key);
    copy->value = copy_nullable(batch, record->value);
}

static void add_to_extent(struct log_extent *extent, struct log_partition part)
{
    struct log_partition *whole = log_extent_partition(extent, part.id);
    whole->start = part.start < whole->start ? part.start : whole->start;
    whole->end = part.end > whole->end ? part.end : whole->end;
    whole->records += part.records;
}

/* Transaction markers, aborts and compaction leave gaps, so the last offset may never come. Only a
 * record or the end of the partition can finish a split; silence never does. */
static bool is_split_finished(const struct scan_job *job, const struct scan_reader *reader)
{
    const struct log_cursor *cursor = reader->cursor;
    return cursor->position >= reader->end &&
           (cursor->status == CURSOR_AT_END || !job->plan.may_compact);
}

static bool fill_batch(struct scan_job *job, struct scan_reader *reader, struct scan_batch *batch,
                       struct error *err)
{
    struct log_cursor *cursor = reader->cursor;
    const struct log_record *record = &cursor->record;
    while (batch->count < BATCH_RECORDS && batch->bytes < BATCH_BYTES &&
           !is_split_finished(job, reader)) {
        if (!job->log->ops->next(cursor, batch->count ? 0 : POLL_MILLISECONDS, err))
            return false;
        if (cursor->status != CURSOR_AT_RECORD)
            break;
        if (record->key.length + record->value.length > job->scan->record_limit)
            return log_record_too_large(job->scan->record_limit, err);
        if (record->offset >= log_scan_from(job->scan, record->partition))
            add_to_batch(batch, record);
        add_to_extent(&reader->seen, (struct log_partition){record->partition, record->offset,
                                                            record->offset + 1, 1});
        log_cursor_advance(cursor);
    }
    return true;
}

/* Under the reader's lock. The batch may stay empty. */
static bool read_batch(struct scan_job *job, struct scan_reader *reader, struct scan_batch *batch,
                       struct error *err)
{
    const struct log_ops *ops = job->log->ops;
    if (!reader->cursor) {
        size_t split = job->next_split++;
        reader->is_finished = split >= job->plan.split_count;
        if (reader->is_finished)
            return true;
        reader->cursor = ops->open_split(job->log, job->scan, job->extent, split, err);
        if (!reader->cursor)
            return false;
        reader->end = reader->cursor->end;
        job->last_progress = clock_seconds();
    }
    if (!fill_batch(job, reader, batch, err))
        return false;
    if (batch->count)
        job->last_progress = clock_seconds();
    if (is_split_finished(job, reader)) {
        ops->close_cursor(reader->cursor);
        reader->cursor = NULL;
    } else if (!batch->count &&
               clock_seconds() - job->last_progress >= job->log->settings->timeout) {
        return ops->timed_out(reader->cursor, err);
    }
    return true;
}

/* A worker starts with its own reader, and then helps with each of the others. */
static bool run_worker(struct parallel *parallel, unsigned worker, struct error *err)
{
    struct scan_job *job = parallel->context;
    struct scan_batch *batch = mem_alloc(1, sizeof *batch);
    bool ok = true;
    for (size_t finished = 0; ok && finished < job->reader_count && !parallel->stopping;) {
        struct scan_reader *reader = &job->readers[(worker + finished) % job->reader_count];
        arena_reset(&batch->arena);
        batch->count = batch->bytes = 0;
        pthread_mutex_lock(&reader->lock);
        ok = reader->is_finished || read_batch(job, reader, batch, err);
        reader->is_finished |= !ok;
        finished += reader->is_finished;
        pthread_mutex_unlock(&reader->lock);
        if (!ok) {
            err->kind = ERROR_READ;
            err->retryable = false;
        }
        for (size_t i = 0; ok && i < batch->count; i++)
            ok = job->scan->visit(job->scan->context, worker, &batch->records[i], err);
    }
    arena_free(&batch->arena);
    free(batch);
    return ok;
}

static bool lacks_offsets(const struct log *log, const struct log_scan *scan,
                          const struct log_extent *extent)
{
    for (size_t i = 0; i < extent->partition_count; i++) {
        const struct log_partition *partition = &extent->partitions[i];
        int64_t start = 0, from = log_scan_from(scan, partition->id);
        if (log->ops->knows_start_offsets)
            start = partition->start > from ? partition->start : from;
        if ((int64_t)partition->records < partition->end - start)
            return true;
    }
    return false;
}

bool log_scan_topic(struct log *log, const struct log_scan *scan, struct log_extent *extent,
                    struct error *err)
{
    struct scan_job job = {.log = log, .scan = scan, .extent = extent};
    if (!log->ops->plan_scan(log, scan, extent, &job.plan, err))
        return false;
    job.reader_count = size_clamp(job.plan.split_count, 1, scan->workers);
    job.readers = mem_alloc(job.reader_count, sizeof *job.readers);
    for (size_t i = 0; i < job.reader_count; i++)
        pthread_mutex_init(&job.readers[i].lock, NULL);
    log->cursor_memory = log->settings->memory / MEMORY_SHARE / job.reader_count;
    bool ok =
        parallel_run(&(struct parallel){.work = run_worker, .context = &job}, scan->workers, err);
    for (size_t i = 0; i < job.reader_count; i++) {
        struct scan_reader *reader = &job.readers[i];
        if (reader->cursor)
            log->ops->close_cursor(reader->cursor);
        for (size_t j = 0; j < reader->seen.partition_count; j++)
            add_to_extent(extent, reader->seen.partitions[j]);
        free(reader->seen.partitions);
        pthread_mutex_destroy(&reader->lock);
    }
    free(job.readers);
    malloc_trim(0); /* the next stage needs the memory that the queues held */
    extent->may_be_compacted = job.plan.may_compact && lacks_offsets(log, scan, extent);
    if (ok && !extent->partition_count)
        return error_set(err, ERROR_NO_TABLE, "%s has no record of the topic %s",
                         log->settings->records_file ? log->settings->records_file : "Kafka",
                         scan->topic);
    return ok;
}
