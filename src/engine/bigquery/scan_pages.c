/* Each worker claims a run of the result's rows, and asks for them by their index until it has them
 * all. So every row is read once, however BigQuery cuts its pages and whatever is asked again. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/bigquery/internal.h"
#include "engine/bigquery/page.h"

enum {
    FIRST_PAGE_ROWS = 1000,
    SMALLEST_PAGE_BYTES = 1 << 16,
    LARGEST_PAGE_BYTES = 8 << 20, /* BigQuery cuts a page not far above this */
    BYTES_PER_FIELD = 512,        /* the schema comes with every page */
};

struct page_worker {
    struct http *http;
    struct google_reply reply;
    struct page page;
    size_t next_row;     /* of the page */
    uint64_t start, end; /* the rows that it has claimed and not yet fetched */
    uint64_t page_rows;  /* how many are likely to fill a page */
    struct json_parser *parser;
    const struct json **cells; /* of one row of the result */
    struct buffer scratch;
};

struct page_scan {
    struct bigquery_scan base;
    const struct bigquery_client *client;
    const struct bigquery_result *result;
    size_t *positions; /* in the result, of a batch's cells */
    size_t page_bytes, row_limit;
    struct page_worker *workers;
    _Atomic uint64_t unclaimed;
};

static size_t count_fields(const struct bigquery_field *field)
{
    size_t count = 1;
    for (size_t i = 0; i < field->member_count; i++)
        count += count_fields(&field->members[i]);
    return count;
}

static bool request_page(struct page_scan *scan, struct page_worker *worker, uint64_t rows,
                         struct error *err)
{
    /* A lone row may be as large as the limit allows, and then larger still as JSON. */
    size_t room = 2 * (rows == 1 ? size_max(scan->page_bytes, scan->row_limit) : scan->page_bytes);
    char *url = bigquery_results_url(scan->client, &scan->result->job, worker->start, rows);
    struct http_request request = {.url = url,
                                   .reply_limit =
                                       room + BYTES_PER_FIELD * count_fields(&scan->result->row),
                                   .stall_seconds = scan->client->stall_seconds,
                                   .stopping = &scan->base.has_failed};
    bool ok = google_send(scan->client->auth, worker->http, &request, &worker->reply, err);
    free(url);
    return ok;
}

static bool check_page(const struct page_scan *scan, struct page_worker *worker, uint64_t asked_for,
                       struct error *err)
{
    struct page *page = &worker->page;
    bool is_whole = page_split(page, buffer_slice(&worker->reply.http.body));
    if (!is_whole || !page->row_count) {
        error_fill(err, ERROR_READ, "a page of results %s",
                   is_whole ? "has no rows" : "is cut short");
        err->retryable = true;
        return false;
    }
    uint64_t total = (uint64_t)json_integer(page->rest, "totalRows");
    if (total != scan->result->rows)
        return error_set(err, ERROR_READ,
                         "the result had %" PRIu64 " rows and now has %" PRIu64 "; run again",
                         scan->result->rows, total);
    return page->row_count <= asked_for ||
           error_set(err, ERROR_READ,
                     "%s sent more rows than were asked for, so its pages cannot be trusted",
                     scan->client->api_endpoint);
}

static bool fetch_page(struct page_scan *scan, struct page_worker *worker, struct error *err)
{
    struct http_backoff backoff = {.stopping = &scan->base.has_failed};
    for (;;) {
        uint64_t rows = size_min(worker->page_rows, worker->end - worker->start);
        if (request_page(scan, worker, rows, err)) {
            if (check_page(scan, worker, rows, err))
                break;
            if (!http_backoff_pause(&backoff, 0, err))
                return false;
        } else if (!worker->reply.http.is_too_large) {
            return worker->reply.http.status == 404 &&
                   error_advise(err, "a query's result lasts about a day; run again, with "
                                     "scratch_dataset=DATASET in the endpoint if it takes longer");
        } else if (rows == 1) {
            return source_row_too_large(scan->row_limit, err);
        } else {
            worker->page_rows = size_max(rows / 8, 1);
        }
    }
    size_t row_bytes = worker->reply.http.body.length / worker->page.row_count;
    worker->page_rows = size_max(scan->page_bytes / size_max(row_bytes, 1), 1);
    worker->start += worker->page.row_count;
    worker->next_row = 0;
    return true;
}

/* False when no rows are left. */
static bool claim_rows(struct page_scan *scan, struct page_worker *worker)
{
    uint64_t total = scan->result->rows;
    uint64_t share =
        size_min(worker->page_rows, size_max(total / scan->base.scan.workers, FIRST_PAGE_ROWS));
    worker->start = size_min(atomic_fetch_add(&scan->unclaimed, share), total);
    worker->end = size_min(worker->start + share, total);
    return worker->start < worker->end;
}

static bool add_row(const struct page_scan *scan, struct page_worker *worker, struct slice text,
                    struct batch *batch, struct error *err)
{
    const struct bigquery_field *shape = &scan->result->row;
    struct json *row;
    json_parse(worker->parser, text, &batch->arena, &row);
    size_t count = 0;
    JSON_EACH (cell, json_get(row, "f"))
        worker->cells[size_min(count++, shape->member_count)] = json_get(cell, "v");
    if (count != shape->member_count || !row)
        return error_set(err, ERROR_READ,
                         "a row does not match the schema of its result; run again");

    struct value *values = batch_add_row(batch, 0);
    size_t bytes = 0;
    for (size_t i = 0; i < batch->columns; i++) {
        const struct bigquery_field *field = &shape->members[scan->positions[i]];
        if (!field_decode(field, worker->cells[scan->positions[i]], &values[i], &batch->arena,
                          &worker->scratch))
            return error_set(
                err, ERROR_READ,
                "a value of %s is not in BigQuery's exact form for %s; cast the column "
                "to STRING in a query",
                field->name, field->type_word);
        bytes += value_has_bytes(&values[i]) ? values[i].length : 0;
    }
    return bytes <= scan->row_limit || source_row_too_large(scan->row_limit, err);
}

static bool fill_batch(struct bigquery_scan *base, unsigned index, struct batch *batch,
                       struct error *err)
{
    struct page_scan *scan = (struct page_scan *)base;
    struct page_worker *worker = &scan->workers[index];
    if (worker->next_row == worker->page.row_count) {
        if (worker->start == worker->end && !claim_rows(scan, worker))
            return true;
        if (!fetch_page(scan, worker, err))
            return false;
    }
    while (worker->next_row < worker->page.row_count && !batch_is_full(batch)) {
        if (!add_row(scan, worker, worker->page.rows[worker->next_row++], batch, err))
            return false;
    }
    batch->progress = (double)batch->rows / (double)scan->result->rows;
    return true;
}

static void free_scan(struct bigquery_scan *base)
{
    struct page_scan *scan = (struct page_scan *)base;
    for (struct page_worker *worker = scan->workers; worker < scan->workers + base->scan.workers;
         worker++) {
        http_free(worker->http);
        google_reply_free(&worker->reply);
        page_free(&worker->page);
        json_parser_free(worker->parser);
        free(worker->cells);
        buffer_free(&worker->scratch);
    }
    free(scan->workers);
    free(scan->positions);
}

struct bigquery_scan *bigquery_pages_open(struct table *table, const struct scan_request *request)
{
    const struct bigquery_source *source = bigquery_source_of(table);
    const struct bigquery_result *result = &((struct bigquery_table *)table->state)->result;
    size_t workers = size_clamp(size_min(request->workers, source->max_connections), 1,
                                result->rows / FIRST_PAGE_ROWS + 1);
    struct page_scan *scan = mem_alloc(1, sizeof *scan);
    bigquery_scan_init(&scan->base, table, fill_batch, free_scan);
    scan->base.scan.workers = (unsigned)workers;
    scan->client = source->client;
    scan->result = result;
    scan->row_limit = request->row_limit;
    /* A reply may be twice the size that was aimed for. */
    scan->page_bytes =
        size_clamp(source->memory / workers / 3, SMALLEST_PAGE_BYTES, LARGEST_PAGE_BYTES);
    scan->positions = mem_alloc(request->column_count + 1, sizeof *scan->positions);
    for (size_t i = 0; i < request->column_count; i++)
        scan->positions[i] =
            bigquery_column_position(&result->row, &table->columns[request->columns[i]]);
    scan->workers = mem_alloc(workers, sizeof *scan->workers);
    for (size_t i = 0; i < workers; i++)
        scan->workers[i] = (struct page_worker){
            .http = http_new(),
            .page_rows = FIRST_PAGE_ROWS,
            .parser = json_parser_new(),
            .cells = mem_alloc(result->row.member_count + 1, sizeof(const struct json *))};
    return &scan->base;
}
