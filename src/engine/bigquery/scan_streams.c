/* Workers take a session's streams one at a time, and after a break ask for the rest by its offset.
 *
 * Only one worker at a time reads large rows. Another that meets one puts its stream aside for that
 * worker, so none waits for another. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/bigquery/storage.h"

/* Streams differ in size, so with several each the workers end closer together. */
enum { STREAMS_PER_WORKER = 4, MOST_STREAMS = 1000 };

struct stream_place {
    const char *name; /* NULL for no stream */
    uint64_t offset;  /* the rows already given */
};

struct stream_worker {
    struct grpc *grpc;
    struct stream_place stream;
    struct buffer received;
    size_t parsed; /* of what was received */
    struct rows_parser parser;
};

struct stream_scan {
    struct bigquery_scan base;
    struct read_session session;
    size_t row_limit;
    uint64_t fewest_rows, most_rows;
    struct stream_worker *workers;

    /* Under the base's lock. */
    size_t claimed_streams, ended_streams;
    uint64_t rows; /* of the ended streams */
    const struct stream_worker *large_row_reader;
    struct stream_place *put_aside;
    size_t put_aside_count;
};

static void start_stream(struct stream_worker *worker)
{
    worker->received.length = worker->parsed = 0;
    worker->parser.place = (struct rows_place){0};
    bigquery_stream_start(worker->grpc, worker->stream.name, worker->stream.offset);
}

/* False when nothing is left for this worker. */
static bool claim_stream(struct stream_scan *scan, struct stream_worker *worker)
{
    bool reads_large_rows = worker->parser.avro.row_limit == scan->row_limit;
    pthread_mutex_lock(&scan->base.lock);
    if (reads_large_rows && scan->put_aside_count)
        worker->stream = scan->put_aside[--scan->put_aside_count];
    else if (scan->claimed_streams < scan->session.streams.count)
        worker->stream =
            (struct stream_place){.name = scan->session.streams.items[scan->claimed_streams++]};
    else if (scan->large_row_reader == worker)
        scan->large_row_reader = NULL;
    pthread_mutex_unlock(&scan->base.lock);
    if (!worker->stream.name) {
        buffer_free(&worker->received);
        rows_parser_free(&worker->parser);
        return false;
    }
    grpc_forget_failures(worker->grpc);
    start_stream(worker);
    return true;
}

static bool meet_large_row(struct stream_scan *scan, struct stream_worker *worker,
                           struct error *err)
{
    if (worker->parser.avro.row_limit == scan->row_limit)
        return source_row_too_large(scan->row_limit, err);
    pthread_mutex_lock(&scan->base.lock);
    if (scan->large_row_reader) {
        scan->put_aside[scan->put_aside_count++] = worker->stream;
        worker->stream.name = NULL;
    } else {
        scan->large_row_reader = worker;
        worker->parser.avro.row_limit = scan->row_limit;
    }
    pthread_mutex_unlock(&scan->base.lock);
    return true;
}

static bool check_total(const struct stream_scan *scan, struct error *err)
{
    if (scan->rows >= scan->fewest_rows && scan->rows <= scan->most_rows)
        return true;
    return error_set(err, ERROR_READ,
                     "the Storage Read API gave %" PRIu64 " rows where BigQuery counts %" PRIu64
                     "%s; add storage_api=false to the endpoint or the saved connection, to read "
                     "by a query",
                     scan->rows, scan->fewest_rows,
                     scan->most_rows > scan->fewest_rows ? ", so row-level security may hide rows"
                                                         : "");
}

static bool end_stream(struct stream_scan *scan, struct stream_worker *worker, struct error *err)
{
    pthread_mutex_lock(&scan->base.lock);
    scan->rows += worker->stream.offset;
    bool is_last = ++scan->ended_streams == scan->session.streams.count;
    pthread_mutex_unlock(&scan->base.lock);
    worker->stream.name = NULL;
    return !is_last || check_total(scan, err);
}

/* Gets more bytes, or the stream's end, or starts it again. No batch borrows what was received. */
static bool receive(struct stream_scan *scan, struct stream_worker *worker, struct error *err)
{
    struct buffer *received = &worker->received;
    if (worker->parsed) {
        received->length -= worker->parsed;
        memmove(received->data, received->data + worker->parsed, received->length);
        worker->parsed = 0;
    }
    enum grpc_progress progress = grpc_receive(worker->grpc, received, err);
    if (progress == GRPC_RECEIVED)
        return true;
    if (progress == GRPC_ENDED) {
        if (!received->length && !worker->parser.place.is_in_message)
            return end_stream(scan, worker, err);
        error_fill(err, ERROR_READ, "ReadRows: the last reply is cut short");
        err->retryable = true;
    }
    if (grpc_pause_to_retry(worker->grpc, err)) {
        start_stream(worker);
        return true;
    }
    if (strcmp(err->reason, "FAILED_PRECONDITION") == 0)
        error_suffix(err, "a read session lasts 6 hours, so use more --jobs, or --shard");
    return false;
}

static bool parse(struct stream_scan *scan, struct stream_worker *worker, struct batch *batch,
                  bool *needs_bytes, struct error *err)
{
    struct slice input = slice_from(buffer_slice(&worker->received), worker->parsed);
    enum rows_outcome outcome = rows_parse(&worker->parser, &scan->session, &input, batch);
    worker->parsed = worker->received.length - input.length;
    worker->stream.offset += batch->rows;
    *needs_bytes = outcome == ROWS_SO_FAR && !batch->rows;
    if (outcome == ROWS_TOO_LARGE)
        return batch->rows || meet_large_row(scan, worker, err);
    return outcome == ROWS_SO_FAR ||
           error_set(err, ERROR_READ,
                     "a reply of the Storage Read API %s; run again, or add storage_api=false to "
                     "the endpoint or the saved connection",
                     outcome == ROWS_MISCOUNTED ? "does not have the number of rows that it claims"
                                                : "does not match its schema");
}

static bool fill_batch(struct bigquery_scan *base, unsigned index, struct batch *batch,
                       struct error *err)
{
    struct stream_scan *scan = (struct stream_scan *)base;
    struct stream_worker *worker = &scan->workers[index];
    if (!scan->session.streams.count)
        return check_total(scan, err);
    while (!batch->rows) {
        bool needs_bytes;
        if (!worker->stream.name && !claim_stream(scan, worker))
            return true;
        if (!parse(scan, worker, batch, &needs_bytes, err))
            return false;
        if (needs_bytes && !receive(scan, worker, err))
            return false;
    }
    grpc_forget_failures(worker->grpc);
    batch->progress = scan->fewest_rows ? (double)batch->rows / (double)scan->fewest_rows : 0;
    return true;
}

static void free_scan(struct bigquery_scan *base)
{
    struct stream_scan *scan = (struct stream_scan *)base;
    for (unsigned i = 0; i < base->scan.workers; i++) {
        grpc_free(scan->workers[i].grpc);
        buffer_free(&scan->workers[i].received);
        rows_parser_free(&scan->workers[i].parser);
    }
    read_session_free(&scan->session);
    free(scan->workers);
    free(scan->put_aside);
}

/* An account may be allowed to make a session and not to read it. The end of a stream is left for
 * fill_batch, to which it comes again. */
static bool await_first_bytes(struct stream_scan *scan, struct error *err)
{
    struct stream_worker *worker = scan->workers;
    if (!claim_stream(scan, worker))
        return true;
    while (grpc_receive(worker->grpc, &worker->received, err) == GRPC_FAILED) {
        if (!grpc_pause_to_retry(worker->grpc, err))
            return false;
        start_stream(worker);
    }
    return true;
}

struct bigquery_scan *bigquery_streams_open(struct table *table, const struct scan_request *request,
                                            const struct stored_rows *stored, struct error *err)
{
    struct bigquery_source *source = bigquery_source_of(table);
    size_t most = size_max(size_min(request->workers, source->max_connections), 1);
    size_t streams = most > 1 ? size_min(most * STREAMS_PER_WORKER, MOST_STREAMS) : 1;
    struct stream_scan *scan = mem_alloc(1, sizeof *scan);
    bigquery_scan_init(&scan->base, table, fill_batch, free_scan);
    scan->row_limit = request->row_limit;
    scan->fewest_rows = stored->fewest;
    scan->most_rows = stored->most;
    scan->workers = mem_alloc(most, sizeof *scan->workers);
    scan->workers[0].grpc = bigquery_storage_connect(source->client, &scan->base.has_failed);
    bool ok = bigquery_session_create(source->client, scan->workers[0].grpc, stored, table, request,
                                      (unsigned)streams, &scan->session, err);

    size_t workers = size_clamp(scan->session.streams.count, 1, most);
    size_t limit = workers > 1 ? batch_worker_limit(request->row_limit, workers) : SIZE_MAX;
    scan->base.scan.workers = (unsigned)workers;
    scan->put_aside = mem_alloc(scan->session.streams.count + 1, sizeof *scan->put_aside);
    for (size_t i = 0; i < workers; i++) {
        if (i)
            scan->workers[i].grpc =
                bigquery_storage_connect(source->client, &scan->base.has_failed);
        scan->workers[i].parser.avro.row_limit = size_min(limit, request->row_limit);
    }
    if (ok && await_first_bytes(scan, err))
        return &scan->base;
    bigquery_scan_close(&scan->base.scan);
    return NULL;
}
