/* The rows of small tables, read many tables to a round trip and held until each table's turn.
 * They are kept as COPY would send them, and a row's locator is its number. */
#include <endian.h>
#include <stdlib.h>

#include "engine/postgres/attempts.h"
#include "engine/postgres/binary.h"

struct held_rows {
    struct buffer bytes;
    size_t *columns;
    enum wire *wires;
    size_t column_count;
};

struct held_scan {
    const struct held_rows *rows;
    const struct scan_request *request;
    size_t *places; /* of the request's columns among those held */
    struct slice unread;
    struct batch decoded;
    uint64_t next_row;
    size_t next_locator;
};

struct row_collector {
    struct buffer *bytes;
    size_t room, row_limit;
    bool is_too_large;
};

static void collect_rows(void *context, const PGresult *rows)
{
    struct row_collector *collector = context;
    struct buffer *bytes = collector->bytes;
    for (int row = 0; !collector->is_too_large && row < PQntuples(rows); row++) {
        size_t start = bytes->length;
        uint16_t count = htobe16((uint16_t)PQnfields(rows));
        buffer_add(bytes, &count, sizeof count);
        for (int i = 0; i < PQnfields(rows); i++) {
            uint32_t length = (uint32_t)PQgetlength(rows, row, i);
            uint32_t header = PQgetisnull(rows, row, i) ? UINT32_MAX : htobe32(length);
            buffer_add(bytes, &header, sizeof header);
            buffer_add(bytes, PQgetvalue(rows, row, i), length);
        }
        collector->is_too_large =
            bytes->length > collector->room || bytes->length - start > collector->row_limit;
    }
}

static void add_attempt(PGconn *connection, const struct table_read *read)
{
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT ");
    for (size_t i = 0; i < read->request.column_count; i++) {
        buffer_add_text(&sql, i ? ", " : "");
        postgres_add_selected(&sql, &read->table->columns[read->request.columns[i]]);
    }
    buffer_addf(&sql, " FROM %s%s", table_only(read->table), read->table->sql);
    sql_add_where(&sql, read->table->where, NULL);
    postgres_attempt_add(connection, buffer_text(&sql), NULL);
    struct postgres_statement check = postgres_rewrite_check(read->table);
    postgres_attempt_add(connection, check.sql, check.parameters);
    postgres_attempt_close(connection);
    buffer_free(&sql);
}

static void hold(const struct table_read *read, struct slice bytes)
{
    struct held_rows *held = mem_alloc(1, sizeof *held);
    held->bytes = (struct buffer){mem_alloc(bytes.length + 1, 1), bytes.length, bytes.length + 1};
    memcpy(held->bytes.data, bytes.data, bytes.length);
    held->column_count = read->request.column_count;
    held->columns = mem_alloc(held->column_count, sizeof *held->columns);
    held->wires = mem_alloc(held->column_count, sizeof *held->wires);
    for (size_t i = 0; i < held->column_count; i++) {
        held->columns[i] = read->request.columns[i];
        held->wires[i] = (enum wire)read->table->columns[held->columns[i]].code;
    }
    ((struct postgres_table *)read->table->state)->held = held;
    read->table->is_read_ahead = true;
}

void postgres_read_ahead(struct source *source, const struct table_read *reads, size_t count,
                         size_t memory)
{
    PGconn *connection = ((struct postgres_source *)source)->connections[0];
    postgres_attempts_begin(connection);
    for (size_t i = 0; i < count; i++)
        add_attempt(connection, &reads[i]);
    postgres_attempts_send(connection);
    struct buffer bytes = {0};
    for (size_t i = 0; i < count; i++) {
        /* Compressed values may grow far past the table's size. It must leave room for others. */
        struct row_collector collector = {&bytes, memory / 2, reads[i].request.row_limit, false};
        bytes.length = 0;
        bool is_read = postgres_attempt_rows(connection, collect_rows, &collector);
        PGresult *rewritten = postgres_attempt_result(connection);
        if (is_read && !collector.is_too_large && rewritten && !PQntuples(rewritten)) {
            hold(&reads[i], buffer_slice(&bytes));
            memory -= bytes.length;
        }
        PQclear(rewritten);
        postgres_attempt_finish(connection);
    }
    buffer_free(&bytes);
    postgres_attempts_end(connection);
}

void postgres_held_rows_free(struct held_rows *held)
{
    if (!held)
        return;
    buffer_free(&held->bytes);
    free(held->columns);
    free(held->wires);
    free(held);
}

struct held_scan *postgres_held_scan_open(const struct table *table,
                                          const struct scan_request *request)
{
    const struct held_rows *held = ((const struct postgres_table *)table->state)->held;
    /* The evidence names a later snapshot for every table that is compared after it was taken. */
    if (!held || table->source->later_snapshot)
        return NULL;
    size_t *places = mem_alloc(request->column_count + 1, sizeof *places);
    for (size_t i = 0; i < request->column_count; i++) {
        while (places[i] < held->column_count && held->columns[places[i]] != request->columns[i])
            places[i]++;
        if (places[i] == held->column_count) {
            free(places);
            return NULL;
        }
    }
    struct held_scan *scan = mem_alloc(1, sizeof *scan);
    *scan = (struct held_scan){held, request, places, .unread = buffer_slice(&held->bytes)};
    batch_init(&scan->decoded, held->column_count);
    return scan;
}

static bool is_wanted(struct held_scan *scan, uint64_t row)
{
    const struct scan_request *request = scan->request;
    if (!request->locators)
        return true;
    bool is_next =
        scan->next_locator < request->locator_count && request->locators[scan->next_locator] == row;
    scan->next_locator += is_next;
    return is_next;
}

bool postgres_held_scan_next(struct held_scan *scan, struct batch *batch)
{
    struct row_shape shape = {
        .wires = scan->rows->wires, .count = scan->rows->column_count, .locator_cell = SIZE_MAX};
    struct batch *decoded = &scan->decoded;
    decoded->capacity = size_min(decoded->capacity, batch->capacity);
    while (!batch->rows && scan->unread.length) {
        batch_clear(decoded);
        size_t before = scan->unread.length;
        if (postgres_decode_rows(&shape, &scan->unread, decoded) != DECODED_SO_FAR ||
            !decoded->rows)
            return false;
        batch->borrowed = before - scan->unread.length;
        for (size_t row = 0; row < decoded->rows; row++, scan->next_row++) {
            if (!is_wanted(scan, scan->next_row))
                continue;
            struct value *cells = batch_add_row(batch, scan->next_row);
            for (size_t i = 0; i < batch->columns; i++)
                cells[i] = decoded->cells[row * decoded->columns + scan->places[i]];
        }
    }
    return true;
}

void postgres_held_scan_close(struct held_scan *scan)
{
    batch_free(&scan->decoded);
    free(scan->places);
    free(scan);
}
