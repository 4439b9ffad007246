#include "engine/postgres/replication/catalog.h"

#include <stdio.h>

/* to_jsonb reaches the columns that older servers lack. */
static const char PUBLICATION[] =
    "SELECT quote_ident($1), p.oid IS NOT NULL, puballtables, to_jsonb(p) ->> 'pubviaroot', "
    "pg_has_role(pubowner, 'USAGE'), concat(CASE WHEN NOT pubinsert THEN 'c' END, "
    "CASE WHEN NOT pubupdate THEN 'u' END, CASE WHEN NOT pubdelete THEN 'd' END), "
    "to_jsonb(p) ->> 'pubtruncate' FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = $1";

static const char TABLES[] =
    "SELECT c.oid, nspname, relname, relreplident, format('%I.%I', nspname, relname), "
    "quote_ident(nspname), p.shown ->> 'rowfilter', p.shown ->> 'attnames', p.shown IS NOT NULL, "
    "relkind = 'p', relispartition, relpersistence = 'p', relreplident = 'f' OR EXISTS (SELECT "
    "FROM pg_index WHERE indrelid = c.oid AND indimmediate AND CASE relreplident WHEN 'd' THEN "
    "indisprimary WHEN 'i' THEN indisreplident END), pg_has_role(relowner, 'USAGE'), "
    "has_schema_privilege(n.oid, 'USAGE'), row_security_active(c.oid), "
    "current_setting('server_version_num')::int >= 180000 AND NOT EXISTS (SELECT FROM "
    "pg_publication b WHERE pubname = $1 AND to_jsonb(b) ->> 'pubgencols' = 's') AND EXISTS "
    "(SELECT "
    "FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND (relreplident = 'f' OR "
    "attnum IN (SELECT unnest(indkey) FROM pg_index WHERE indrelid = c.oid AND CASE relreplident "
    "WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END))) "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN (SELECT schemaname, "
    "tablename, to_jsonb(t) AS shown FROM pg_publication_tables t WHERE pubname = $1 OFFSET 0) p "
    "ON schemaname = nspname AND tablename = relname "
    "WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= 16384 "
    "ORDER BY nspname, relname";

static const char COLUMNS[] =
    "SELECT attname, atttypid, atttypmod, relreplident = 'f' OR EXISTS (SELECT FROM pg_index i "
    "WHERE indrelid = attrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) AND CASE "
    "relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) "
    "FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid WHERE attrelid = $1::oid AND "
    "attnum > 0 AND NOT attisdropped AND coalesce(nullif($2, '')::jsonb ? attname, true) "
    "AND (attgenerated = '' OR $2 <> '' AND current_setting('server_version_num')::int >= 180000) "
    "ORDER BY attnum";

static const char SLOT[] =
    "SELECT active, to_jsonb(s) ->> 'wal_status' = 'lost', (plugin, database) IS DISTINCT FROM "
    "('pgoutput', current_database()), confirmed_flush_lsn FROM pg_replication_slots s "
    "WHERE slot_name = $1";

static const char *keep(struct wal_catalog *catalog, const PGresult *result, int row, int column)
{
    return arena_copy(&catalog->arena, slice_of(PQgetvalue(result, row, column))).data;
}

static bool read_publication(struct wal_catalog *catalog, PGconn *connection,
                             const struct postgres_settings *settings, struct error *err)
{
    PGresult *found =
        postgres_query(connection, PUBLICATION, (const char *[]){settings->publication, NULL}, err);
    if (!found)
        return false;
    catalog->publication_sql = keep(catalog, found, 0, 0);
    bool exists = catalog->has_publication = postgres_bool(found, 0, 1);
    catalog->publishes_all_tables =
        exists ? postgres_bool(found, 0, 2) : settings->publishing == PUBLISH_ALL_TABLES;
    catalog->publishes_roots = exists ? postgres_bool(found, 0, 3) : settings->publishes_roots;
    catalog->owns_publication = !exists || postgres_bool(found, 0, 4);
    catalog->unpublished_operations =
        arena_copy(&catalog->arena, slice_of(exists ? PQgetvalue(found, 0, 5) : "")).data;
    catalog->publishes_truncates = !exists || postgres_bool(found, 0, 6);
    return postgres_done(found);
}

static struct catalog_table table_of(struct wal_catalog *catalog, const PGresult *found, int row)
{
    bool is_partitioned = postgres_bool(found, row, 9), is_logged = postgres_bool(found, row, 11);
    return (struct catalog_table){
        .relation = {.oid = (uint32_t)postgres_number(found, row, 0),
                     .schema = keep(catalog, found, row, 1),
                     .name = keep(catalog, found, row, 2),
                     .identity = *PQgetvalue(found, row, 3)},
        .sql = keep(catalog, found, row, 4),
        .schema_sql = keep(catalog, found, row, 5),
        .row_filter = keep(catalog, found, row, 6),
        .column_list = keep(catalog, found, row, 7),
        .is_published = postgres_bool(found, row, 8),
        .is_publishable = is_logged && !(catalog->publishes_roots ? postgres_bool(found, row, 10)
                                                                  : is_partitioned),
        .is_partitioned = is_partitioned,
        .is_logged = is_logged,
        .has_identity = postgres_bool(found, row, 12),
        .is_owned = postgres_bool(found, row, 13),
        .may_use_schema = postgres_bool(found, row, 14),
        .hides_rows = postgres_bool(found, row, 15),
        .has_generated_identity = postgres_bool(found, row, 16)};
}

bool wal_catalog_read(struct wal_catalog *catalog, PGconn *connection,
                      const struct capture *capture, const struct postgres_settings *settings,
                      struct error *err)
{
    arena_reset(&catalog->arena);
    PGresult *found =
        read_publication(catalog, connection, settings, err)
            ? postgres_query(connection, TABLES, (const char *[]){settings->publication, NULL}, err)
            : NULL;
    catalog->table_count = (size_t)PQntuples(found);
    catalog->tables = arena_alloc(&catalog->arena, catalog->table_count * sizeof *catalog->tables);
    for (int i = 0; i < PQntuples(found); i++) {
        struct catalog_table *table = &catalog->tables[i];
        *table = table_of(catalog, found, i);
        struct captured_table name = {settings->database, table->relation.schema,
                                      table->relation.name};
        table->is_captured = connector_captures(capture->connector, &name);
    }
    return postgres_done(found);
}

bool wal_catalog_read_columns(struct wal_catalog *catalog, struct catalog_table *table,
                              PGconn *connection, struct error *err)
{
    struct wal_relation *relation = &table->relation;
    char oid[12];
    snprintf(oid, sizeof oid, "%u", relation->oid);
    PGresult *found =
        postgres_query(connection, COLUMNS, (const char *[]){oid, table->column_list, NULL}, err);
    relation->column_count = (size_t)PQntuples(found);
    relation->columns =
        arena_alloc(&catalog->arena, relation->column_count * sizeof *relation->columns);
    for (int i = 0; i < PQntuples(found); i++)
        relation->columns[i] =
            (struct wal_column){keep(catalog, found, i, 0), (uint32_t)postgres_number(found, i, 1),
                                (int32_t)postgres_number(found, i, 2), postgres_bool(found, i, 3)};
    return postgres_done(found);
}

bool wal_catalog_would_publish(const struct wal_catalog *catalog, const struct catalog_table *table,
                               const struct postgres_settings *settings)
{
    if (table->is_published || !table->is_publishable)
        return false;
    if (catalog->publishes_all_tables)
        return !catalog->has_publication;
    return table->is_captured &&
           (settings->publishing == PUBLISH_FILTERED || !catalog->has_publication);
}

void wal_catalog_add_publishing(struct buffer *out, const struct wal_catalog *catalog,
                                const struct postgres_settings *settings)
{
    struct buffer names = {0};
    for (size_t i = 0; i < catalog->table_count && !catalog->publishes_all_tables; i++) {
        const struct catalog_table *table = &catalog->tables[i];
        if (wal_catalog_would_publish(catalog, table, settings))
            buffer_addf(&names, "%s%s%s", names.length ? ", " : "",
                        table->is_partitioned ? "" : "ONLY ", table->sql);
    }
    if (!catalog->has_publication)
        buffer_addf(out, "CREATE PUBLICATION %s%s%s%s;", catalog->publication_sql,
                    catalog->publishes_all_tables ? " FOR ALL TABLES"
                    : names.length                ? " FOR TABLE "
                                                  : "",
                    buffer_text(&names),
                    catalog->publishes_roots ? " WITH (publish_via_partition_root)" : "");
    else if (names.length)
        buffer_addf(out, "ALTER PUBLICATION %s ADD TABLE %s;", catalog->publication_sql,
                    buffer_text(&names));
    buffer_free(&names);
}

bool wal_catalog_read_slot(struct replication_slot *slot, PGconn *connection, const char *name,
                           struct error *err)
{
    PGresult *found = postgres_query(connection, SLOT, (const char *[]){name, NULL}, err);
    *slot = (struct replication_slot){0};
    if (PQntuples(found))
        *slot =
            (struct replication_slot){true, postgres_bool(found, 0, 0), postgres_bool(found, 0, 1),
                                      postgres_bool(found, 0, 2), postgres_number(found, 0, 3)};
    return postgres_done(found);
}

static bool is_skipped(const struct connector *connector, char operation)
{
    struct strings skipped = {0};
    strings_split(&skipped, properties_get(&connector->properties, "skipped.operations", ""), ',');
    bool is_found = false;
    for (size_t i = 0; i < skipped.count; i++)
        is_found |= slice_is_word(slice_of(skipped.items[i]), (const char[]){operation, '\0'});
    strings_free(&skipped);
    return is_found;
}

char wal_catalog_lost_operation(const struct wal_catalog *catalog,
                                const struct connector *connector)
{
    const char *at = catalog->unpublished_operations;
    while (*at && is_skipped(connector, *at))
        at++;
    return *at;
}
