/* A scan is cut into pieces, each one binary COPY: ranges of pages, or lists of locators. A row's
 * locator is its integer key if that is read anyway, else its ctid. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "engine/postgres/binary.h"
#include "value/pack_row.h"

enum { LEAST_PIECE_PAGES = 256, PIECE_LOCATORS = 5000, FILL_BYTES = 1 << 16, COPY_HEADER = 19 };

struct postgres_worker {
    PGconn *connection;
    struct buffer bytes;
    size_t decoded;   /* of the bytes */
    uint64_t rows;    /* in this piece */
    uint64_t claimed; /* by the server, once it has ended the piece */
    bool is_copying, is_in_piece, needs_header;
    char apart[64]; /* from the next worker's cache line */
};

struct postgres_scan {
    struct scan base;
    const struct scan_request *request;
    struct row_shape shape;
    struct postgres_worker *workers;
    size_t pieces;
    atomic_size_t next_piece;
    struct held_scan *held; /* if not NULL, it gives the rows and the rest is unused */
};

static struct row_shape shape_of(const struct table *table, const struct scan_request *request)
{
    const struct postgres_table *state = table->state;
    struct row_shape shape = {.count = request->column_count, .locator_cell = SIZE_MAX};
    for (size_t i = 0; table->has_locators && i < shape.count; i++) {
        if (request->columns[i] == state->integer_key)
            shape.locator_cell = i;
    }
    shape.ends_with_ctid = table->has_locators && shape.locator_cell == SIZE_MAX;
    return shape;
}

static void add_copy(struct buffer *out, const struct table *table,
                     const struct scan_request *request, const char *condition)
{
    buffer_add_text(out, "COPY (SELECT ");
    for (size_t i = 0; i < request->column_count; i++) {
        buffer_add_text(out, i ? ", " : "");
        postgres_add_selected(out, &table->columns[request->columns[i]]);
    }
    if (shape_of(table, request).ends_with_ctid)
        buffer_add_text(out, request->column_count ? ", ctid" : "ctid");
    buffer_addf(out, " FROM %s%s", table_only(table), table->sql);
    if (request->locators)
        sql_add_where(out, NULL, condition);
    else
        sql_add_scan_where(out, table, request, condition);
    buffer_add_text(out, ") TO STDOUT (FORMAT binary)");
}

static void postgres_scan_sql(const struct table *table, const struct scan_request *request,
                              struct buffer *out)
{
    add_copy(out, table, request, NULL);
}

static void add_locators(struct buffer *out, const struct postgres_scan *scan, size_t piece)
{
    const struct table *table = scan->base.table;
    const struct scan_request *request = scan->request;
    bool by_ctid = scan->shape.ends_with_ctid;
    sql_add_name(out, by_ctid ? "ctid"
                              : table->columns[request->columns[scan->shape.locator_cell]].name);
    buffer_add_text(out, " = ANY ('{");
    size_t first = piece * PIECE_LOCATORS;
    for (size_t i = first; i < size_min(first + PIECE_LOCATORS, request->locator_count); i++) {
        uint64_t locator = request->locators[i];
        buffer_add_text(out, i > first ? "," : "");
        if (by_ctid)
            buffer_addf(out, "\"(%" PRIu64 ",%" PRIu64 ")\"", locator >> 16, locator & 0xffff);
        else
            buffer_addf(out, "%" PRIu64, locator);
    }
    buffer_add_text(out, "}')");
}

/* The first and last ranges are open, so that together they hold every row. */
static void add_page_range(struct buffer *out, const struct postgres_scan *scan, size_t piece)
{
    uint64_t pages = ((const struct postgres_table *)scan->base.table->state)->pages;
    if (piece)
        buffer_addf(out, "ctid >= '(%" PRIu64 ",0)'", pages * piece / scan->pieces);
    if (piece + 1 < scan->pieces)
        buffer_addf(out, "%sctid < '(%" PRIu64 ",0)'", piece ? " AND " : "",
                    pages * (piece + 1) / scan->pieces);
}

static struct scan *postgres_scan_open(struct table *table, const struct scan_request *request,
                                       struct error *err)
{
    struct postgres_source *source = (struct postgres_source *)table->source;
    const struct postgres_table *state = table->state;
    struct held_scan *held = postgres_held_scan_open(table, request);
    if (held) {
        struct postgres_scan *scan = mem_alloc(1, sizeof *scan);
        *scan = (struct postgres_scan){.base = {.table = table, .workers = 1}, .held = held};
        return &scan->base;
    }
    uint64_t largest_row;
    if (!postgres_lock_table(table, err) ||
        !postgres_largest_row(table, request, &largest_row, err))
        return NULL;
    if (request->row_limit && largest_row > request->row_limit) {
        source_row_too_large(request->row_limit, err);
        return NULL;
    }
    struct postgres_scan *scan = mem_alloc(1, sizeof *scan);
    scan->base.table = table;
    scan->request = request;
    scan->pieces = request->locators
                       ? (request->locator_count + PIECE_LOCATORS - 1) / PIECE_LOCATORS
                       : state->pages / LEAST_PIECE_PAGES;
    size_t workers =
        size_min(size_clamp(scan->pieces, 1, request->workers), source->settings->max_connections);
    /* libpq keeps, for each connection, a buffer as large as the largest row that it has seen. */
    while (workers > 1 && largest_row > batch_worker_limit(request->row_limit, workers))
        workers--;
    scan->base.workers = postgres_connect_more(source, (unsigned)workers);
    if (!request->locators)
        scan->pieces = scan->base.workers;
    scan->workers = mem_alloc(scan->base.workers, sizeof *scan->workers);
    for (unsigned i = 0; i < scan->base.workers; i++)
        scan->workers[i].connection = source->connections[i];
    enum wire *wires = mem_alloc(request->column_count + 1, sizeof *wires);
    for (size_t i = 0; i < request->column_count; i++)
        wires[i] = (enum wire)table->columns[request->columns[i]].code;
    scan->shape = shape_of(table, request);
    scan->shape.wires = wires;
    return &scan->base;
}

static bool begin_piece(struct postgres_scan *scan, struct postgres_worker *worker, size_t piece,
                        struct error *err)
{
    struct buffer condition = {0}, sql = {0};
    (scan->request->locators ? add_locators : add_page_range)(&condition, scan, piece);
    add_copy(&sql, scan->base.table, scan->request,
             condition.length ? buffer_text(&condition) : NULL);
    PGresult *result = postgres_source_query(worker->connection, buffer_text(&sql), NULL, err);
    buffer_free(&condition);
    buffer_free(&sql);
    PQclear(result);
    worker->bytes.length = worker->decoded = 0;
    worker->rows = 0;
    return worker->is_copying = worker->is_in_piece = worker->needs_header = result;
}

static bool end_copy(struct postgres_worker *worker, struct error *err)
{
    worker->is_copying = false;
    PGresult *result = postgres_result(worker->connection, err);
    bool ok = result;
    if (ok)
        worker->claimed = strtoull(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    if (!ok)
        postgres_reset(worker->connection);
    return ok;
}

/* PQgetlineAsync, unlike PQgetCopyData, copies a row without allocating. */
static bool fill(struct postgres_worker *worker, struct error *err)
{
    struct buffer *bytes = &worker->bytes;
    bytes->length -= worker->decoded;
    if (worker->decoded)
        memmove(bytes->data, bytes->data + worker->decoded, bytes->length);
    worker->decoded = 0;
    size_t wanted = bytes->length + size_max(FILL_BYTES, bytes->length / 8);
    buffer_reserve(bytes, wanted - bytes->length + PACK_PADDING);
    while (bytes->length < wanted) {
        int length = PQgetlineAsync(worker->connection, bytes->data + bytes->length,
                                    (int)(wanted - bytes->length));
        if (length < 0)
            return end_copy(worker, err);
        bytes->length += (size_t)length;
        if (length)
            continue;
        if (!postgres_receive(worker->connection, err)) {
            worker->is_copying = false;
            return false;
        }
    }
    return true;
}

static bool report_other_columns(struct error *err)
{
    return error_set(err, ERROR_READ,
                     "the server's rows do not have the columns that it described; run again");
}

static bool read_piece(struct postgres_scan *scan, struct postgres_worker *worker,
                       struct batch *batch, struct error *err)
{
    if (worker->needs_header) {
        if (!fill(worker, err))
            return false;
        worker->decoded = size_min(COPY_HEADER, worker->bytes.length);
        worker->needs_header = false;
    }
    struct slice bytes = slice_from(buffer_slice(&worker->bytes), worker->decoded);
    enum decoded decoded = postgres_decode_rows(&scan->shape, &bytes, batch);
    worker->decoded = worker->bytes.length - bytes.length;
    worker->rows += batch->rows;
    batch->borrowed = worker->bytes.length;
    batch->padded = buffer_slice(&worker->bytes);
    if (batch->rows && decoded != DECODED_INVALID)
        return true;
    if (bytes.length > scan->request->row_limit)
        return source_row_too_large(scan->request->row_limit, err);
    if (worker->is_copying && decoded != DECODED_INVALID)
        return fill(worker, err);
    worker->is_in_piece = false;
    return (decoded == DECODED_TRAILER && worker->rows == worker->claimed) ||
           report_other_columns(err);
}

static bool postgres_scan_next(struct scan *base, unsigned index, struct batch *batch,
                               struct error *err)
{
    struct postgres_scan *scan = (struct postgres_scan *)base;
    if (scan->held)
        return postgres_held_scan_next(scan->held, batch) || report_other_columns(err);
    struct postgres_worker *worker = &scan->workers[index];
    while (!batch->rows) {
        if (!worker->is_in_piece) {
            size_t piece = scan->next_piece++;
            if (piece >= scan->pieces)
                break;
            if (!begin_piece(scan, worker, piece, err))
                return false;
        }
        if (!read_piece(scan, worker, batch, err))
            return false;
    }
    return true;
}

static void abandon_copy(struct postgres_worker *worker)
{
    postgres_cancel(worker->connection);
    struct error ignored;
    while (worker->is_copying) {
        worker->decoded = worker->bytes.length;
        fill(worker, &ignored);
    }
}

static void postgres_scan_close(struct scan *base)
{
    struct postgres_scan *scan = (struct postgres_scan *)base;
    if (scan->held)
        postgres_held_scan_close(scan->held);
    for (unsigned i = 0; scan->workers && i < base->workers; i++) {
        if (scan->workers[i].is_copying)
            abandon_copy(&scan->workers[i]);
        if (i) /* the first connection keeps its locks for the table's next scan */
            postgres_reset(scan->workers[i].connection);
        buffer_free(&scan->workers[i].bytes);
    }
    free((void *)scan->shape.wires);
    free(scan->workers);
    free(scan);
}

const struct source_ops postgres_ops = {
    .takes_snapshot = true,
    .open = postgres_open,
    .close = postgres_close,
    .is_broken = postgres_is_broken,
    .recover = postgres_recover,
    .identify = postgres_identify,
    .list_schemas = postgres_list_schemas,
    .list_tables = postgres_list_tables,
    .describe = postgres_describe,
    .describe_many = postgres_describe_many,
    .forget_table = postgres_forget_table,
    .scan_open = postgres_scan_open,
    .scan_next = postgres_scan_next,
    .scan_close = postgres_scan_close,
    .read_ahead = postgres_read_ahead,
    .scan_sql = postgres_scan_sql,
    .split = postgres_split,
};
