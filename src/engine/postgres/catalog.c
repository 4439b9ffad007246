#include <stdlib.h>

#include "engine/listing.h"
#include "engine/postgres/attempts.h"
#include "engine/postgres/postgres.h"
#include "engine/postgres/queries.h"

#define RELATIONS "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"

static PGconn *first_connection(const struct source *source)
{
    return ((const struct postgres_source *)source)->connections[0];
}

char *postgres_identify(struct source *source, const char *mark, const char *other_mark)
{
    (void)mark, (void)other_mark;
    struct error ignored;
    PGresult *row =
        postgres_source_query(first_connection(source), POSTGRES_IDENTITY, NULL, &ignored);
    char *identity = PQntuples(row) ? mem_string(PQgetvalue(row, 0, 0)) : NULL;
    PQclear(row);
    return identity;
}

bool postgres_list_schemas(struct source *source, struct schema_list *list, struct error *err)
{
    PGresult *rows = postgres_source_query(first_connection(source), POSTGRES_SCHEMAS, NULL, err);
    list->kind = OWN_SEARCH_PATH;
    for (int i = 0; i < PQntuples(rows); i++)
        schema_list_add_row(list, PQgetvalue(rows, i, 0), PQgetvalue(rows, i, 1),
                            PQgetvalue(rows, i, 2));
    PQclear(rows);
    return rows;
}

bool postgres_list_tables(struct source *source, const char *schema, struct table_list *list,
                          struct error *err)
{
    PGresult *tables = postgres_source_query(
        first_connection(source),
        "SELECT n.nspname, c.relname, " POSTGRES_KIND ", " POSTGRES_QUOTED_NAME " FROM " RELATIONS
        " WHERE c.relkind IN ('r', 'p', 'm', 'f') AND n.nspname = CASE $1::text WHEN '' "
        "THEN current_schema() ELSE (SELECT nspname FROM pg_catalog.pg_namespace WHERE "
        "lower(nspname) = lower($1::text) ORDER BY nspname = $1::text DESC LIMIT 1) END "
        "ORDER BY c.relname COLLATE \"C\"",
        (const char *[]){schema ? schema : "", NULL}, err);
    for (int i = 0; i < PQntuples(tables); i++)
        table_list_add_kind(list, PQgetvalue(tables, i, 0), PQgetvalue(tables, i, 1),
                            PQgetvalue(tables, i, 2), PQgetvalue(tables, i, 3));
    PQclear(tables);
    return tables;
}

#define RELATION_FIELDS                                                                            \
    "c.oid, n.nspname || '.' || c.relname, " POSTGRES_QUOTED_NAME ", c.relkind IN ('r', 'p')"

static void set_relation(struct table *table, const PGresult *found, int row)
{
    ((struct postgres_table *)table->state)->oid = mem_string(PQgetvalue(found, row, 0));
    table->name = mem_string(PQgetvalue(found, row, 1));
    table->sql = mem_string(PQgetvalue(found, row, 2));
    table->declares_constraints = postgres_bool(found, row, 3);
}

/* Of several matches in any letter case, only the exact one is taken. */
static bool find_relation(struct table *table, const char *typed, struct error *err)
{
    struct sql_name name;
    if (!sql_name_parse(&name, typed, err)) {
        sql_name_free(&name);
        return false;
    }
    size_t last = name.count - 1;
    PGresult *found = postgres_source_query(
        first_connection(table->source),
        "SELECT " RELATION_FIELDS
        ", c.relname = $1::text AND $3::text IN ('', n.nspname) FROM " RELATIONS
        " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') "
        "AND (c.relname = $1::text OR NOT $2 AND lower(c.relname) = lower($1::text)) "
        "AND CASE $3::text WHEN '' THEN pg_table_is_visible(c.oid) "
        "ELSE n.nspname = $3::text OR NOT $4 AND lower(n.nspname) = lower($3::text) END "
        "AND $5::text IN ('', current_database()) ORDER BY 5 DESC",
        (const char *[]){
            name.parts[last], name.quoted[last] ? "t" : "f", last ? name.parts[last - 1] : "",
            last && name.quoted[last - 1] ? "t" : "f", last == 2 ? name.parts[0] : "", NULL},
        err);
    sql_name_free(&name);
    if (!found)
        return false;
    if (!PQntuples(found)) {
        error_fill(err, ERROR_NO_TABLE, "there is no table %s", typed);
    } else if (PQntuples(found) > 1 && !postgres_bool(found, 0, 4)) {
        error_fill(err, ERROR_USAGE, "%s could be %s or %s; write it so, with the quotes", typed,
                   PQgetvalue(found, 0, 2), PQgetvalue(found, 1, 2));
    } else {
        set_relation(table, found, 0);
    }
    PQclear(found);
    return table->name;
}

/* The caller frees it. */
static char *sql_for_no_rows(const struct table *table)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "SELECT * FROM %s%s", table_only(table), table->sql);
    sql_add_where(&sql, table->where, NULL);
    buffer_add_text(&sql, " LIMIT 0");
    return buffer_take(&sql);
}

static PGresult *select_nothing(const struct table *table, struct error *err)
{
    char *sql = sql_for_no_rows(table);
    PGresult *result = postgres_source_query(first_connection(table->source), sql, NULL, err);
    free(sql);
    return result;
}

/* The text of an array starts zeroed, and array_end gives it. */
static void array_add(struct buffer *array, const char *item)
{
    buffer_add_text(array, array->length ? ",\"" : "{\"");
    for (; *item; item++) {
        if (*item == '"' || *item == '\\')
            buffer_add_char(array, '\\');
        buffer_add_char(array, *item);
    }
    buffer_add_char(array, '"');
}

static void array_add_number(struct buffer *array, long long number)
{
    buffer_addf(array, "%c%lld", array->length ? ',' : '{', number);
}

static const char *array_end(struct buffer *array)
{
    buffer_add_text(array, array->length ? "}" : "{}");
    return buffer_text(array);
}

/* Tables of one source, each with the result of its select_nothing. */
struct described {
    struct table **tables;
    PGresult **descriptions;
    size_t count;
};

/* An array whose elements are not separated by commas, as box[], is read as one value. */
static const char TYPES[] =
    "SELECT format_type(t.oid, u.modifier), CASE WHEN t.typdelim = ',' THEN b.type ELSE t.oid END, "
    "b.is_array AND t.typdelim = ',', "
    "t.typtype IN ('e', 'r') OR t.oid IN (SELECT opcintype FROM pg_catalog.pg_opclass WHERE "
    "opcdefault AND opcmethod = 403) "
    "FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY u (type, modifier, place) "
    "LEFT JOIN pg_catalog.pg_type t ON t.oid = u.type CROSS JOIN " POSTGRES_BASE_TYPE " b "
    "ORDER BY u.place";

static bool read_columns(const struct described *all, struct error *err)
{
    struct buffer oids = {0}, modifiers = {0};
    for (size_t i = 0; i < all->count; i++) {
        for (int field = 0; field < PQnfields(all->descriptions[i]); field++) {
            array_add_number(&oids, PQftype(all->descriptions[i], field));
            array_add_number(&modifiers, PQfmod(all->descriptions[i], field));
        }
    }
    PGresult *types =
        postgres_source_query(first_connection(all->tables[0]->source), TYPES,
                              (const char *[]){array_end(&oids), array_end(&modifiers), NULL}, err);
    int row = 0;
    for (size_t i = 0; types && i < all->count; i++) {
        const PGresult *description = all->descriptions[i];
        for (int field = 0; field < PQnfields(description); field++, row++) {
            struct column *column = table_add_column(all->tables[i], PQfname(description, field),
                                                     PQgetvalue(types, row, 0));
            postgres_classify(column, (Oid)postgres_number(types, row, 1),
                              PQfmod(description, field), postgres_bool(types, row, 2),
                              postgres_bool(types, row, 3));
        }
    }
    buffer_free(&oids);
    buffer_free(&modifiers);
    return postgres_done(types);
}

#define EACH_RELATION "unnest($1::oid[]) WITH ORDINALITY u (relation, place)"

static const char CONSTRAINTS[] =
    "SELECT attname, " POSTGRES_NOT_NULL ", to_jsonb(a) ->> 'attgenerated' <> '', "
    "array_position(k.numbers, attnum), u.place - 1 FROM " EACH_RELATION " LEFT JOIN LATERAL "
    "(SELECT (indkey::int2[])[0:indnkeyatts - 1] AS numbers FROM pg_catalog.pg_index WHERE "
    "indrelid = u.relation AND indisunique AND indisvalid AND indpred IS NULL AND "
    "(indkey::int2[])[0:indnkeyatts - 1] <@ array(SELECT attnum FROM pg_catalog.pg_attribute a "
    "WHERE attrelid = u.relation AND " POSTGRES_NOT_NULL ") "
    "ORDER BY indisprimary DESC, indexrelid LIMIT 1) k ON true "
    "CROSS JOIN LATERAL (SELECT * FROM pg_catalog.pg_attribute WHERE attrelid = u.relation AND "
    "attnum > 0 AND NOT attisdropped OFFSET 0) a ORDER BY 4";

/* A chunk of a TimescaleDB hypertable looks like a heap, but has no ctid once it is compressed. */
#define IS_HEAP                                                                                    \
    "relam IN (0, 2) AND NOT (EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname = "        \
    "'timescaledb') AND NOT relispartition AND EXISTS (SELECT FROM pg_catalog.pg_inherits "        \
    "WHERE inhrelid = c.oid))"

static const char STORAGE[] =
    "SELECT s.*, current_setting('block_size') FROM " EACH_RELATION ", LATERAL ("
    "WITH RECURSIVE parts (oid) AS (SELECT u.relation UNION SELECT inhrelid FROM "
    "pg_catalog.pg_inherits JOIN parts ON inhparent = parts.oid) "
    "SELECT CASE WHEN bool_and(relkind = 'p' OR relkind IN ('r', 'm') AND " IS_HEAP ") THEN "
    "max(pg_relation_size(c.oid)) / current_setting('block_size')::int END, "
    "coalesce(sum(reltuples::bigint) FILTER (WHERE relkind <> 'p' AND reltuples > 0), 0), "
    "count(*) = 1 AND bool_and(relkind = 'r' AND " IS_HEAP "), "
    "bool_or(pg_relation_size(nullif(reltoastrelid, 0)) > 0) "
    "FROM pg_catalog.pg_class c WHERE c.oid = ANY (array(TABLE parts))) s ORDER BY u.place";

static void set_constraints(struct table *table, const PGresult *columns, int row)
{
    size_t index = table_find_column(table, PQgetvalue(columns, row, 0));
    if (index == table->column_count)
        return;
    table->columns[index].not_null = postgres_bool(columns, row, 1);
    table->columns[index].is_generated = postgres_bool(columns, row, 2);
    if (!PQgetisnull(columns, row, 3))
        *ARRAY_PUSH(table->key, table->key_count) = index;
}

static void set_storage(struct table *table, const PGresult *storage, int row)
{
    enum { FIRST_WITH_TID_RANGES = 140000, SMALL_PAGES = 512 };
    struct postgres_table *state = table->state;
    uint64_t pages = postgres_number(storage, row, 0);
    if (PQserverVersion(first_connection(table->source)) >= FIRST_WITH_TID_RANGES)
        state->pages = pages;
    table->estimated_rows = postgres_number(storage, row, 1);
    table->has_locators = state->is_single_heap = postgres_bool(storage, row, 2);
    state->has_toast = postgres_bool(storage, row, 3);
    table->is_small = state->is_single_heap && !state->has_toast && pages < SMALL_PAGES;
    table->stored_bytes = pages * postgres_number(storage, row, 4);
    bool has_integer_key =
        table->key_count == 1 && table->columns[table->key[0]].code == WIRE_INTEGER;
    state->integer_key = has_integer_key ? table->key[0] : table->column_count;
}

static bool read_storage(const struct described *all, struct error *err)
{
    PGconn *connection = first_connection(all->tables[0]->source);
    struct buffer oids = {0};
    for (size_t i = 0; i < all->count; i++)
        array_add(&oids, ((const struct postgres_table *)all->tables[i]->state)->oid);
    const char *parameters[] = {array_end(&oids), NULL};
    PGresult *columns = postgres_source_query(connection, CONSTRAINTS, parameters, err);
    for (int row = 0; row < PQntuples(columns); row++)
        set_constraints(all->tables[postgres_number(columns, row, 4)], columns, row);
    PGresult *storage =
        postgres_done(columns) ? postgres_source_query(connection, STORAGE, parameters, err) : NULL;
    for (int row = 0; row < PQntuples(storage); row++)
        set_storage(all->tables[row], storage, row);
    buffer_free(&oids);
    return postgres_done(storage);
}

static bool read_children(struct table *table, struct error *err)
{
    const struct postgres_table *state = table->state;
    PGresult *rows =
        postgres_source_query(first_connection(table->source), POSTGRES_CHILDREN("$1::oid"),
                              (const char *[]){state->oid, NULL}, err);
    for (int i = 0; i < PQntuples(rows); i++)
        table_add_child(table, PQgetvalue(rows, i, 0), PQgetvalue(rows, i, 1),
                        PQgetvalue(rows, i, 2), PQgetvalue(rows, i, 3));
    PQclear(rows);
    return rows;
}

/* While select_nothing's locks are held. */
static bool note_foreign_servers(struct table *table, struct error *err)
{
    PGresult *rows =
        postgres_source_query(first_connection(table->source), POSTGRES_FOREIGN_NOTES, NULL, err);
    for (int i = 0; i < PQntuples(rows); i++)
        strings_add(&table->notes, PQgetvalue(rows, i, 0));
    PQclear(rows);
    return rows;
}

bool postgres_describe(struct source *source, const struct table_request *request,
                       struct table *table, struct error *err)
{
    table->state = mem_alloc(1, sizeof(struct postgres_table));
    if (request->query) {
        struct buffer sql = {0};
        sql_add_subquery(&sql, request->query);
        table->sql = buffer_take(&sql);
        table->name = mem_string("query");
    }
    bool is_found = request->query || find_relation(table, request->name, err);
    PGresult *description = is_found ? select_nothing(table, err) : NULL;
    struct described one = {&table, &description, 1};
    bool ok = description && read_columns(&one, err) && (request->query || read_storage(&one, err));
    PQclear(description);
    if (ok && !((struct postgres_table *)table->state)->is_single_heap)
        ok = note_foreign_servers(table, err) && (request->query || read_children(table, err));
    postgres_reset(first_connection(source));
    return ok;
}

/* Plain tables whose names are exact. */
static const char PLAIN_TABLES[] =
    "SELECT " RELATION_FIELDS ", u.place - 1, c.relnatts FROM unnest($1::text[], $2::text[]) WITH "
    "ORDINALITY u (schema, name, place), " RELATIONS " WHERE c.relname = u.name::name AND "
    "c.relname::text = u.name AND c.relkind = 'r' AND NOT c.relhassubclass AND CASE u.schema WHEN "
    "'' THEN pg_table_is_visible(c.oid) ELSE n.nspname::text = u.schema END ORDER BY u.place";

/* Adds to `found` as many as have a limited number of columns, and lowers `*count` to match. */
static void find_plain_tables(const struct table_request *requests, struct table *const *tables,
                              size_t *count, struct described *found)
{
    enum { MOST_COLUMNS = 5000 };
    struct buffer schemas = {0}, names = {0};
    struct error ignored;
    for (size_t i = 0; i < *count; i++) {
        struct sql_name name;
        bool is_usable = sql_name_parse(&name, requests[i].name, &ignored) && name.count <= 2;
        array_add(&schemas, is_usable && name.count == 2 ? name.parts[0] : "");
        array_add(&names, is_usable ? name.parts[name.count - 1] : "");
        sql_name_free(&name);
    }
    const char *parameters[] = {array_end(&schemas), array_end(&names), NULL};
    PGresult *rows = postgres_source_query(first_connection(tables[0]->source), PLAIN_TABLES,
                                           parameters, &ignored);
    uint64_t columns = 0;
    for (int row = 0; row < PQntuples(rows); row++) {
        size_t index = postgres_number(rows, row, 4);
        if (columns > MOST_COLUMNS) {
            *count = index;
            break;
        }
        columns += postgres_number(rows, row, 5);
        tables[index]->state = mem_alloc(1, sizeof(struct postgres_table));
        set_relation(tables[index], rows, row);
        found->tables[found->count++] = tables[index];
    }
    PQclear(rows);
    buffer_free(&schemas);
    buffer_free(&names);
}

static void leave_undescribed(struct table *table)
{
    free(table->name);
    table->name = NULL;
}

/* Keeps the tables that can be read at once. */
static void select_nothing_of_each(PGconn *connection, struct described *found)
{
    postgres_attempts_begin(connection);
    for (size_t i = 0; i < found->count; i++) {
        char *sql = sql_for_no_rows(found->tables[i]);
        postgres_attempt_add(connection, sql, NULL);
        postgres_attempt_close(connection);
        free(sql);
    }
    postgres_attempts_send(connection);
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        found->descriptions[kept] = postgres_attempt_result(connection);
        postgres_attempt_finish(connection);
        if (found->descriptions[kept])
            found->tables[kept++] = found->tables[i];
        else
            leave_undescribed(found->tables[i]);
    }
    found->count = kept;
    postgres_attempts_end(connection);
}

size_t postgres_describe_many(struct source *source, const struct table_request *requests,
                              size_t count, struct table *const *tables)
{
    PGconn *connection = first_connection(source);
    struct described found = {.tables = mem_alloc(count, sizeof(struct table *)),
                              .descriptions = mem_alloc(count, sizeof(PGresult *))};
    find_plain_tables(requests, tables, &count, &found);
    if (found.count)
        select_nothing_of_each(connection, &found);
    struct error ignored;
    /* A table's size needs its lock, which another session may have taken since. */
    bool ok = found.count && read_columns(&found, &ignored) &&
              postgres_done(postgres_command(connection, &ignored, POSTGRES_NO_LOCK_WAIT)) &&
              read_storage(&found, &ignored);
    if (found.count)
        postgres_reset(connection);
    for (size_t i = 0; i < found.count; i++) {
        if (!ok || !((const struct postgres_table *)found.tables[i]->state)->is_single_heap)
            leave_undescribed(found.tables[i]);
        PQclear(found.descriptions[i]);
    }
    free(found.tables);
    free(found.descriptions);
    return count;
}

void postgres_forget_table(struct table *table)
{
    struct postgres_table *state = table->state;
    if (!state)
        return;
    if (state->holds_locks)
        postgres_reset(first_connection(table->source));
    postgres_held_rows_free(state->held);
    free(state->oid);
    free(state);
}

struct postgres_statement postgres_rewrite_check(const struct table *table)
{
    const char *oid = ((const struct postgres_table *)table->state)->oid;
    return (struct postgres_statement){
        "SELECT relname " POSTGRES_FROM_REWRITTEN
        " UNION ALL SELECT relname FROM pg_catalog.pg_class WHERE oid = $1 AND "
        "oid IS DISTINCT FROM to_regclass($2)",
        {oid ? oid : "0", oid ? table->sql : "pg_class", NULL}};
}

bool postgres_lock_table(const struct table *table, struct error *err)
{
    ((struct postgres_table *)table->state)->holds_locks = true;
    if (!postgres_done(select_nothing(table, err)))
        return false;
    struct postgres_statement check = postgres_rewrite_check(table);
    PGresult *rewritten =
        postgres_source_query(first_connection(table->source), check.sql, check.parameters, err);
    bool ok = rewritten &&
              (!PQntuples(rewritten) || source_table_rewritten(PQgetvalue(rewritten, 0, 0), err));
    PQclear(rewritten);
    return ok;
}
