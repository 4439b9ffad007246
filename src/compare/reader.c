#include "compare/reader.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/threads.h"
#include "value/pack_row.h"

struct reader_worker {
    unsigned number;
    struct batch batch;
    struct value *canonicals;
    struct digest *digests;
    bool *is_common;
    struct scratch scratch;
    struct buffer packed;
    struct totals totals;
    uint64_t null_rows;
    char apart[64]; /* from the next worker's cache line */
};

struct side_reader {
    struct reading *reading;
    struct scan_request requests[2];
    struct scan *scans[2];
    struct reader_worker *workers;
    size_t worker_count;
    double started;
    _Atomic uint64_t source_rows;
    pthread_mutex_t large_batch_lock;
};

static void worker_init(struct reader_worker *worker, const struct layout *layout, unsigned number)
{
    worker->number = number;
    batch_init(&worker->batch, layout->scanned_count[worker_side(number)]);
    worker->canonicals =
        mem_alloc(worker->batch.capacity * worker->batch.columns, sizeof(struct value));
    worker->digests = mem_alloc(worker->batch.capacity, sizeof(struct digest));
    worker->is_common = mem_alloc(layout->pair_count + 1, sizeof(bool));
}

static void worker_free(struct reader_worker *worker)
{
    batch_free(&worker->batch);
    free(worker->canonicals);
    free(worker->digests);
    free(worker->is_common);
    scratch_free(&worker->scratch);
    buffer_free(&worker->packed);
}

/* Rows are hashed only after all are packed: reading bytes just written would stall. */
static void digest_batch(struct reader_worker *worker, const struct layout *layout)
{
    const struct batch *batch = &worker->batch;
    const size_t pairs = layout->pair_count, keys = layout->key_count;
    arena_reset(&worker->scratch.arena);
    for (size_t i = 0; i < pairs; i++)
        worker->is_common[i] =
            rule_read_column(&layout->pairs[i].rules[worker_side(worker->number)], batch->cells + i,
                             worker->canonicals + i, batch->rows, batch->columns, &worker->scratch);
    struct buffer *packed = &worker->packed;
    packed->length = 0;
    for (size_t row = 0; row < batch->rows; row++) {
        const struct value *canonicals = &worker->canonicals[row * batch->columns];
        size_t start = packed->length;
        value_pack_row(packed, canonicals, keys, batch->padded);
        worker->digests[row].key.length = packed->length - start;
        value_pack_row(packed, canonicals + keys, pairs - keys, batch->padded);
        worker->digests[row].key_hash = packed->length - start; /* until it is hashed */
    }
    const char *at = packed->data;
    for (size_t row = 0; row < batch->rows; row++) {
        struct digest *digest = &worker->digests[row];
        size_t length = digest->key_hash;
        digest->key.data = at;
        digest->row_hash = hash_128((struct slice){at, length});
        digest->key_hash = keys ? hash_64(digest->key) : (uint64_t)(digest->row_hash >> 64);
        worker->null_rows += length == pairs; /* a NULL packs to one byte, and all else to more */
        at += length;
    }
}

static bool keep_selected(struct reader_worker *worker, const struct layout *layout,
                          struct error *err)
{
    struct batch *batch = &worker->batch;
    size_t kept = 0, width = batch->columns, row_bytes = width * sizeof(struct value);
    for (size_t row = 0; row < batch->rows; row++) {
        const struct value *canonicals = &worker->canonicals[row * width];
        if (!selection_check_key(layout, worker_side(worker->number), canonicals, err))
            return false;
        if (!selection_includes(layout, canonicals, worker->digests[row].key_hash,
                                &worker->scratch))
            continue;
        memmove(&batch->cells[kept * width], &batch->cells[row * width], row_bytes);
        memmove(&worker->canonicals[kept * width], &worker->canonicals[row * width], row_bytes);
        batch->locators[kept] = batch->locators[row];
        worker->digests[kept++] = worker->digests[row];
    }
    batch->rows = kept;
    return true;
}

static bool pass_on(struct reading *reading, struct reader_worker *worker, struct error *err)
{
    const struct layout *layout = reading->layout;
    digest_batch(worker, layout);
    if (selection_is_partial(layout) && !keep_selected(worker, layout, err))
        return false;
    worker->totals.rows += worker->batch.rows;
    for (size_t row = 0; row < worker->batch.rows; row++)
        worker->totals.hash += worker->digests[row].row_hash;
    struct rows rows = {worker_side(worker->number), worker->number,  &worker->batch,
                        worker->canonicals,          worker->digests, worker->is_common};
    return reading->consume(reading->context, &rows, err);
}

/* Hashing and keeping a row takes a few copies of it, so large batches go one at a time, and their
 * copies are freed. */
static bool pass_on_within_memory(struct side_reader *reader, struct reader_worker *worker,
                                  struct error *err)
{
    const struct scan_request *request = &reader->requests[worker_side(worker->number)];
    size_t bytes = worker->batch.arena.used + worker->batch.borrowed;
    if (bytes <= batch_worker_limit(request->row_limit, reader->worker_count / 2))
        return pass_on(reader->reading, worker, err);
    pthread_mutex_lock(&reader->large_batch_lock);
    bool ok = pass_on(reader->reading, worker, err);
    scratch_free(&worker->scratch);
    buffer_free(&worker->packed);
    pthread_mutex_unlock(&reader->large_batch_lock);
    return ok;
}

static void show_progress(struct progress *progress, const struct table *table, enum side side,
                          const struct batch *batch, double *unshown)
{
    if (!progress)
        return;
    if (table->file.delimiter || batch->progress > 0)
        *unshown += batch->progress * 1e6;
    else if (table->estimated_rows)
        *unshown += (double)batch->rows * 1e6 / (double)table->estimated_rows;
    progress->rows += batch->rows;
    progress->millionths[side] += (uint64_t)*unshown;
    *unshown -= (double)(uint64_t)*unshown;
}

/* Pausing here also slows the server, which waits for its rows to be read. */
static void keep_pace(struct side_reader *reader, size_t rows)
{
    int64_t rate = reader->reading->layout->plan->settings->max_rows_per_second;
    if (!rate)
        return;
    uint64_t total = atomic_fetch_add(&reader->source_rows, rows) + rows;
    double due = reader->started + (double)total / (double)rate;
    if (due > clock_seconds())
        clock_sleep(fmax(due - clock_seconds(), 0));
}

static bool read_worker(struct parallel *parallel, unsigned index, struct error *err)
{
    struct side_reader *reader = parallel->context;
    struct reader_worker *worker = &reader->workers[index];
    enum side side = worker_side(worker->number);
    struct scan *scan = reader->scans[side];
    double unshown = 0;
    while (!parallel->stopping) {
        batch_clear(&worker->batch);
        if (!scan->table->source->ops->scan_next(scan, worker->number / 2, &worker->batch, err))
            return error_wrap(err, "%s", side_name(side));
        if (!worker->batch.rows)
            break;
        show_progress(reader->reading->layout->plan->progress, scan->table, side, &worker->batch,
                      &unshown);
        if (side == reader->reading->layout->plan->paced_side)
            keep_pace(reader, worker->batch.rows);
        if (!pass_on_within_memory(reader, worker, err))
            return false;
    }
    return true;
}

/* A file's blank row is a row of NULLs if the other side has one for it, and padding otherwise. */
static bool restore_null_rows(struct side_reader *reader, struct error *err)
{
    struct reading *reading = reader->reading;
    uint64_t null_rows[2] = {0};
    for (size_t i = 0; i < reader->worker_count; i++)
        null_rows[worker_side(reader->workers[i].number)] += reader->workers[i].null_rows;
    for (size_t i = 0; i < reader->worker_count; i++) {
        struct reader_worker *worker = &reader->workers[i];
        enum side side = worker_side(worker->number);
        if (worker->number / 2)
            continue;
        uint64_t blanks = reader->scans[side]->blank_rows;
        uint64_t lacking = null_rows[!side] - size_min(null_rows[side], null_rows[!side]);
        uint64_t left = size_min(blanks, lacking);
        reading->skipped_blanks[side] = blanks - left;
        reading->needed_blanks |= left > 0;
        for (struct batch *batch = &worker->batch; left; left -= size_min(left, batch->capacity)) {
            batch->rows = size_min(left, batch->capacity);
            memset(batch->cells, 0, batch->rows * batch->columns * sizeof(struct value));
            if (!pass_on(reading, worker, err))
                return false;
        }
    }
    return true;
}

/* Opening may wait for a query, so the sides do it at once. */
static bool open_side(struct parallel *parallel, unsigned side, struct error *err)
{
    struct side_reader *reader = parallel->context;
    if (reader->reading->skips[side])
        return true;
    struct table *table = reader->reading->layout->plan->tables[side];
    struct scan_request *request = &reader->requests[side];
    *request = layout_scan(reader->reading->layout, side);
    request->locators = reader->reading->locators[side];
    request->locator_count = reader->reading->locator_counts[side];
    reader->scans[side] = table->source->ops->scan_open(table, request, err);
    return reader->scans[side] || error_wrap(err, "%s", side_name(side));
}

bool reader_run(struct reading *reading, struct error *err)
{
    const struct layout *layout = reading->layout;
    struct progress *progress = layout->plan->progress;
    if (progress) {
        progress->rows = progress->millionths[SOURCE] = progress->millionths[TARGET] = 0;
        progress->stage = reading->stage;
    }
    if (layout->plan->only_keys && !layout->plan->only_keys->count)
        return true;
    struct side_reader reader = {.reading = reading,
                                 .started = clock_seconds(),
                                 .large_batch_lock = PTHREAD_MUTEX_INITIALIZER};
    bool ok = parallel_run(&(struct parallel){.work = open_side, .context = &reader}, 2, err);
    reader.workers = mem_alloc(reader_workers(layout), sizeof *reader.workers);
    for (unsigned number = 0; ok && number < reader_workers(layout); number++) {
        const struct scan *scan = reader.scans[worker_side(number)];
        if (scan && number / 2 < scan->workers)
            worker_init(&reader.workers[reader.worker_count++], layout, number);
    }
    ok = ok &&
         parallel_run(&(struct parallel){.work = read_worker, .context = &reader},
                      (unsigned)reader.worker_count, err) &&
         restore_null_rows(&reader, err);
    for (size_t i = 0; i < reader.worker_count; i++) {
        struct totals *totals = &reading->totals[worker_side(reader.workers[i].number)];
        totals->rows += reader.workers[i].totals.rows;
        totals->hash += reader.workers[i].totals.hash;
        worker_free(&reader.workers[i]);
    }
    free(reader.workers);
    EACH_SIDE (side) {
        if (reader.scans[side])
            layout->plan->tables[side]->source->ops->scan_close(reader.scans[side]);
    }
    return ok;
}
