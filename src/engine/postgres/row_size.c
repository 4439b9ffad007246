/* libpq holds each row whole before it gives any of it, so the server is asked for the largest one
 * first. That reads only the table's own pages: text and bytea have their length beside the row. */
#include <stdlib.h>

#include "base/hash.h"
#include "engine/postgres/postgres.h"

/* The most that compression and printing are taken to enlarge a stored value. */
enum { LARGEST_EXPANSION = 512 };

static void add_size(struct buffer *out, const struct column *column, size_t row_limit)
{
    struct buffer quoted = {0};
    sql_add_name(&quoted, column->name);
    const char *name = buffer_text(&quoted);
    enum family family = column->type.family;
    if (column->code <= WIRE_PRINTED_INDEXED || family == FAMILY_JSON) {
        /* Printing is slow, so it is only for values that may be large. */
        buffer_addf(out,
                    " + CASE WHEN pg_catalog.pg_column_size(%s) > %zu THEN "
                    "pg_catalog.octet_length(pg_catalog.format('%%s', %s)) "
                    "ELSE coalesce(pg_catalog.pg_column_size(%s), 0) END",
                    name, row_limit / LARGEST_EXPANSION, name, name);
    } else if (family == FAMILY_TEXT || family == FAMILY_BYTES) {
        buffer_addf(out, " + coalesce(pg_catalog.octet_length(%s), 0)", name);
    }
    buffer_free(&quoted);
}

bool postgres_largest_row(struct table *table, const struct scan_request *request, uint64_t *bytes,
                          struct error *err)
{
    struct postgres_table *state = table->state;
    *bytes = 0;
    if (!state->has_toast || !request->row_limit)
        return true;
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT max(0::bigint");
    size_t start = sql.length;
    for (size_t i = 0; i < request->column_count; i++)
        add_size(&sql, &table->columns[request->columns[i]], request->row_limit);
    bool may_be_large = sql.length > start, ok = true;
    buffer_addf(&sql, ") FROM %s%s", table_only(table), table->sql);
    sql_add_scan_where(&sql, table, request, NULL);
    uint64_t hash = hash_64(buffer_slice(&sql));
    if (may_be_large && hash != state->measured) {
        PGconn *connection = ((struct postgres_source *)table->source)->connections[0];
        PGresult *result = postgres_source_query(connection, buffer_text(&sql), NULL, err);
        ok = result;
        state->measured = ok ? hash : 0;
        state->largest_row = ok ? strtoull(PQgetvalue(result, 0, 0), NULL, 10) : 0;
        PQclear(result);
    }
    buffer_free(&sql);
    *bytes = may_be_large ? state->largest_row : 0;
    return ok;
}
