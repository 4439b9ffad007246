#include "engine/postgres/replication/facts.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"

#define XMIN_SUM "SELECT sum(hashtext(xmin::text)) FROM "
#define PERMANENT "pg_class WHERE oid >= 16384 AND relpersistence <> 't'"

/* A publication's tables and schemas are found in pg_depend, which every version has. */
static const char VERSION[] =
    "SELECT txid_snapshot_xmin(txid_current_snapshot()) % 4294967296, concat_ws(' ', "
    "(" XMIN_SUM PERMANENT "), (" XMIN_SUM "pg_attribute WHERE attnum > 0 AND attrelid IN (SELECT "
    "oid FROM " PERMANENT " AND relkind IN ('r', 'p', 'c'))), (" XMIN_SUM "pg_index WHERE indrelid "
    "IN (SELECT oid FROM " PERMANENT ")), (" XMIN_SUM "pg_inherits), (" XMIN_SUM "pg_enum), "
    "(" XMIN_SUM "pg_namespace), (" XMIN_SUM "pg_publication), (" XMIN_SUM "pg_depend WHERE "
    "refclassid = 'pg_publication'::regclass))";

/* The next three queries take the tables' oids, and each row starts with its table's place among
 * them. */
#define TABLES                                                                                     \
    "WITH RECURSIVE tables AS (SELECT oid, place - 1 AS place FROM unnest($1::oid[]) WITH "        \
    "ORDINALITY u (oid, place))"
#define TREE                                                                                       \
    ", tree AS (SELECT place, oid, '' AS link FROM tables UNION ALL SELECT place, inhrelid, "      \
    "i.xmin::text FROM tree JOIN pg_inherits i ON inhparent = tree.oid JOIN pg_class c ON "        \
    "c.oid = inhrelid AND relispartition)"

/* ADD COLUMN ... DEFAULT sets atthasmissing in place of a rewrite, and DROP DEFAULT leaves it. */
static const char COLUMNS[] = TABLES TREE
    ", filled AS (SELECT DISTINCT place, attname FROM tree JOIN pg_attribute ON attrelid = "
    "tree.oid "
    "WHERE atthasmissing) "
    "SELECT t.place, attnum, a.attname, atttypid, atttypmod, a.xmin, attisdropped, "
    "f.place IS NOT NULL, coalesce(nullif(list, '')::jsonb ? a.attname, true) AND (attgenerated = "
    "'' "
    "OR list <> '' AND current_setting('server_version_num')::int >= 180000), "
    "attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) "
    "FROM tables t JOIN json_array_elements_text($2::json) WITH ORDINALITY l (list, n) ON "
    "n = t.place + 1 JOIN pg_attribute a ON attrelid = t.oid AND attnum > 0 LEFT JOIN filled f ON "
    "f.place = t.place AND f.attname = a.attname LEFT JOIN pg_index ON indrelid = t.oid AND "
    "indisprimary AND indimmediate ORDER BY 1, 2";

enum { NUMBER = 1, NAME, TYPE, MODIFIER, WRITTEN_BY, IS_DROPPED, IS_FILLED, IS_SENT, IS_IN_KEY };

/* A system column's row is written once, with the table. ATTACH PARTITION updates the rows of all
 * other columns, so one that is as old shows that the partition was created in its place. Before a
 * key was added, its values may have repeated. */
static const char FILES[] = TABLES TREE
    " SELECT place, c.oid, link, relfilenode, reltoastrelid, c.xmin, CASE WHEN "
    "has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') AND NOT "
    "row_security_active(c.oid) THEN c.oid::regclass END, CASE WHEN link <> '' AND "
    "(relpersistence <> 'p' OR relkind = 'f') THEN c.oid::regclass END, is_unaltered AND NOT "
    "EXISTS (SELECT FROM pg_constraint k, pg_attribute s WHERE conrelid = c.oid AND contype = 'p' "
    "AND s.attrelid = c.oid AND s.attnum = -1 AND NOT k.xmin = s.xmin), is_unattached, root.* "
    "FROM tree JOIN pg_class c USING (oid) LEFT JOIN LATERAL (SELECT nspname, r.relname FROM "
    "pg_class r JOIN pg_namespace n ON n.oid = r.relnamespace WHERE link = '' AND c.relispartition "
    "AND r.oid = pg_partition_root(c.oid)) root ON true, LATERAL (SELECT bool_and(a.xmin = s.xmin "
    "AND NOT "
    "a.attisdropped AND NOT a.atthasmissing) AS is_unaltered, bool_or(a.xmin = s.xmin AND "
    "a.cmin = s.cmin) AS is_unattached FROM pg_attribute a, pg_attribute s WHERE a.attrelid = "
    "c.oid "
    "AND a.attnum > 0 AND s.attrelid = c.oid AND s.attnum = -1) a ORDER BY 1, 2";

enum {
    OID = 1,
    LINK,
    FILENODE,
    TOAST,
    ALTERED_BY,
    SQL,
    UNLOGGED,
    IS_UNALTERED,
    IS_UNATTACHED,
    ROOT_SCHEMA,
    ROOT_NAME
};

/* Each way into a publication has a row of its own, which is another after a gap, and so has a
 * primary key. A label or field is harmless only if no row can have been sent before it was as it
 * is. */
static const char OTHERS[] = TABLES
    ", types AS (SELECT place, atttypid AS type FROM tables JOIN pg_attribute ON attrelid = oid "
    "WHERE attnum > 0 AND atttypid >= 16384 UNION SELECT place, part FROM types JOIN pg_type t ON "
    "t.oid = type, LATERAL (SELECT typbasetype UNION ALL SELECT typelem UNION ALL SELECT atttypid "
    "FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 UNION ALL SELECT rngsubtype FROM "
    "pg_range WHERE rngtypid = t.oid) p (part) WHERE part >= 16384), "
    "publication AS (SELECT oid, xmin, puballtables FROM pg_publication WHERE pubname = $2), "
    "members AS MATERIALIZED (SELECT d.objid, d.refclassid, d.refobjid FROM publication p JOIN "
    "pg_depend m ON m.refclassid = 'pg_publication'::regclass AND m.refobjid = p.oid JOIN "
    "pg_depend "
    "d ON d.classid = m.classid AND d.objid = m.objid AND d.refobjsubid = 0), "
    "lineage AS (SELECT place, oid FROM tables, (SELECT FROM publication WHERE NOT puballtables) p "
    "UNION SELECT place, inhparent FROM lineage JOIN pg_inherits ON inhrelid = lineage.oid JOIN "
    "pg_class c ON c.oid = inhrelid AND relispartition) "
    "SELECT place, 't', concat(type, ' ', part, ' ', p.xmin), p.xmin = t.xmin AND p.cmin = t.cmin "
    "OR age(p.xmin) > "
    "age($3::xid) FROM types JOIN pg_type t ON t.oid = type, LATERAL (SELECT oid::bigint AS part, "
    "xmin, cmin FROM pg_enum WHERE enumtypid = t.oid UNION ALL SELECT attnum, xmin, cmin FROM "
    "pg_attribute "
    "WHERE attrelid = typrelid AND attnum > 0) p "
    "UNION ALL SELECT place, 'k', (SELECT concat((indkey::int2[])[0:indnkeyatts - 1], k.oid) FROM "
    "pg_index "
    "LEFT JOIN pg_constraint k ON conrelid = indrelid AND contype = 'p' "
    "WHERE indrelid = tables.oid AND (indisprimary OR indisreplident) ORDER BY indisprimary DESC "
    "LIMIT 1), false FROM tables "
    "UNION ALL SELECT place, 'u', concat(p.oid, ' ', p.xmin), false FROM tables, publication p "
    "UNION ALL SELECT place, 'u', objid::text, false FROM lineage JOIN members ON "
    "refclassid = 'pg_class'::regclass AND refobjid = oid "
    "UNION ALL SELECT place, 'u', concat(m.objid, ' ', d.xmin), false FROM lineage JOIN pg_depend "
    "d "
    "ON d.classid = 'pg_class'::regclass AND d.objid = oid AND d.refclassid = "
    "'pg_namespace'::regclass JOIN members m ON m.refclassid = d.refclassid AND "
    "m.refobjid = d.refobjid "
    "UNION ALL SELECT place, 'u', concat(inhparent, ' ', i.xmin), false FROM lineage JOIN "
    "pg_inherits i ON inhrelid = lineage.oid JOIN pg_class c ON c.oid = inhrelid AND "
    "relispartition";

static const char PUBLICATION[] = "SELECT concat(p.oid, ' ', p.xmin) FROM (SELECT) one LEFT JOIN "
                                  "pg_publication p ON pubname = $1";

enum { NUMERIC_OID = 1700, NUMERIC_ARRAY_OID = 1231 };

void table_facts_free(struct table_facts *facts)
{
    free(facts->items);
    free(facts->files);
    free(facts->columns);
    *facts = (struct table_facts){0};
}

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

int table_fact_compare(const void *a, const void *b)
{
    const struct table_fact *left = a, *right = b;
    return left->kind != right->kind ? left->kind - right->kind
                                     : compare_numbers(left->hash, right->hash);
}

static int compare_file(const void *oid, const void *file)
{
    return compare_numbers(*(const uint32_t *)oid, ((const struct table_file *)file)->oid);
}

struct table_file *table_facts_find_file(const struct table_facts *facts, uint32_t oid)
{
    if (!facts->file_count)
        return NULL;
    return bsearch(&oid, facts->files, facts->file_count, sizeof *facts->files, compare_file);
}

uint64_t wal_facts_column_hash(const struct wal_column *column)
{
    return XXH3_64bits_withSeed(column->name, strlen(column->name),
                                (uint64_t)column->type << 32 | (uint32_t)column->modifier);
}

static uint32_t number_at(const PGresult *found, int row, int column)
{
    return (uint32_t)postgres_number(found, row, column);
}

static uint32_t hash_at(const PGresult *found, int row, int column, uint64_t seed)
{
    return (uint32_t)XXH3_64bits_withSeed(PQgetvalue(found, row, column),
                                          (size_t)PQgetlength(found, row, column), seed);
}

bool wal_facts_read_version(PGconn *connection, struct catalog_version *version, struct error *err)
{
    PGresult *found = postgres_query(connection, VERSION, NULL, err);
    if (found)
        *version = (struct catalog_version){hash_64(slice_of(PQgetvalue(found, 0, 1))),
                                            number_at(found, 0, 0)};
    return postgres_done(found);
}

struct facts_reading {
    struct wal_catalog *catalog;
    const struct connector *connector;
    struct table_facts *tables;
    size_t *indexes, count; /* of the captured tables, in the catalog */
};

static void add_fact(struct table_facts *facts, struct table_fact fact)
{
    *ARRAY_PUSH(facts->items, facts->count) = fact;
}

static bool is_in_key_override(const struct connector *connector,
                               const struct captured_table *table, char *name)
{
    struct strings key = {0};
    struct column column = {.name = name};
    connector_key(connector, table, &(struct table){.columns = &column, .column_count = 1}, &key);
    bool is_in_key = key.count > 0;
    strings_free(&key);
    return is_in_key;
}

static void take_column(struct facts_reading *reading, size_t index, const PGresult *found, int row)
{
    struct table_facts *facts = &reading->tables[index];
    const struct wal_relation *relation = &reading->catalog->tables[index].relation;
    struct captured_table name = {reading->connector->database, relation->schema, relation->name};
    struct wal_column column = {.name = PQgetvalue(found, row, NAME),
                                .type = number_at(found, row, TYPE),
                                .modifier = (int32_t)number_at(found, row, MODIFIER)};
    uint32_t number = facts->last_column_number = number_at(found, row, NUMBER);
    facts->column_versions = hash_at(found, row, WRITTEN_BY, facts->column_versions);
    /* A column that came and went may have had the name of one that is there now. */
    if (postgres_bool(found, row, IS_DROPPED)) {
        add_fact(facts, (struct table_fact){.kind = FACT_COLUMN, .hash = number});
        return;
    }
    if (is_in_key_override(reading->connector, &name, PQgetvalue(found, row, NAME)))
        add_fact(facts, (struct table_fact){.kind = FACT_KEY, .hash = number});
    if (!postgres_bool(found, row, IS_SENT) ||
        !connector_selects(reading->connector, &name, column.name))
        return;
    uint64_t hash = *ARRAY_PUSH(facts->columns, facts->column_count) =
        wal_facts_column_hash(&column);
    facts->has_unscaled_number |=
        column.modifier < 0 && (column.type == NUMERIC_OID || column.type == NUMERIC_ARRAY_OID);
    facts->primary_key += postgres_bool(found, row, IS_IN_KEY) ? hash : 0;
    add_fact(facts, (struct table_fact){FACT_COLUMN, (uint32_t)hash + number,
                                        !postgres_bool(found, row, IS_FILLED), number});
}

static const char *keep(struct facts_reading *reading, const PGresult *found, int row, int column)
{
    if (PQgetisnull(found, row, column))
        return NULL;
    return arena_copy(&reading->catalog->arena, slice_of(PQgetvalue(found, row, column))).data;
}

static void take_file(struct facts_reading *reading, size_t index, const PGresult *found, int row)
{
    struct table_facts *facts = &reading->tables[index];
    struct table_file file = {number_at(found, row, OID), number_at(found, row, FILENODE),
                              number_at(found, row, TOAST), number_at(found, row, ALTERED_BY),
                              keep(reading, found, row, SQL)};
    *ARRAY_PUSH(facts->files, facts->file_count) = file;
    bool has_first_file = !file.filenode || file.filenode == file.oid;
    if (!PQgetisnull(found, row, UNLOGGED))
        facts->unlogged_partition = keep(reading, found, row, UNLOGGED);
    if (!PQgetisnull(found, row, ROOT_NAME)) {
        facts->root_schema = keep(reading, found, row, ROOT_SCHEMA);
        facts->root_name = keep(reading, found, row, ROOT_NAME);
    }
    if (!PQgetlength(found, row, LINK))
        facts->is_as_created = has_first_file && postgres_bool(found, row, IS_UNALTERED);
    else
        add_fact(facts,
                 (struct table_fact){.kind = FACT_PARTITION,
                                     .hash = hash_at(found, row, LINK, file.oid),
                                     .is_harmless = has_first_file &&
                                                    postgres_bool(found, row, IS_UNATTACHED)});
}

static void take_other(struct facts_reading *reading, size_t index, const PGresult *found, int row)
{
    add_fact(&reading->tables[index],
             (struct table_fact){.kind = *PQgetvalue(found, row, 1),
                                 .hash = hash_at(found, row, 2, 0),
                                 .is_harmless = postgres_bool(found, row, 3)});
}

static bool take_rows(struct facts_reading *reading, PGresult *found,
                      void (*take)(struct facts_reading *, size_t, const PGresult *, int))
{
    for (int row = 0; row < PQntuples(found); row++)
        take(reading, reading->indexes[postgres_number(found, row, 0)], found, row);
    return postgres_done(found);
}

static bool read_publication(struct catalog_facts *facts, PGconn *connection, const char *name,
                             struct error *err)
{
    PGresult *found = postgres_query(connection, PUBLICATION, (const char *[]){name, NULL}, err);
    if (found)
        facts->publication = hash_at(found, 0, 0, 0);
    return postgres_done(found);
}

bool wal_facts_read(struct catalog_facts *facts, struct wal_catalog *catalog, PGconn *connection,
                    const struct connector *connector, const struct postgres_settings *settings,
                    uint32_t horizon, struct error *err)
{
    size_t count = catalog->table_count;
    facts->tables = arena_alloc(&catalog->arena, count * sizeof *facts->tables);
    struct facts_reading reading = {catalog, connector, facts->tables,
                                    arena_alloc(&catalog->arena, count * sizeof(size_t)), 0};
    struct buffer oids = {0}, lists = {0};
    buffer_add_char(&oids, '{');
    buffer_add_char(&lists, '[');
    for (size_t i = 0; i < count; i++) {
        const struct catalog_table *table = &catalog->tables[i];
        facts->tables[i] = (struct table_facts){0};
        if (!table->is_captured || !table->is_published)
            continue;
        buffer_addf(&oids, "%s%u", reading.count ? "," : "", table->relation.oid);
        buffer_add_text(&lists, reading.count ? "," : "");
        json_write_string(&lists, slice_of(table->column_list));
        reading.indexes[reading.count++] = i;
    }
    buffer_add_char(&oids, '}');
    buffer_add_char(&lists, ']');
    char xid[12];
    snprintf(xid, sizeof xid, "%u", horizon);
    const char *for_files[] = {buffer_text(&oids), NULL},
               *for_columns[] = {buffer_text(&oids), buffer_text(&lists), NULL},
               *for_others[] = {buffer_text(&oids), settings->publication, xid, NULL};
    bool ok =
        read_publication(facts, connection, settings->publication, err) &&
        take_rows(&reading, postgres_query(connection, COLUMNS, for_columns, err), take_column) &&
        take_rows(&reading, postgres_query(connection, FILES, for_files, err), take_file) &&
        take_rows(&reading, postgres_query(connection, OTHERS, for_others, err), take_other);
    for (size_t i = 0; i < count; i++) {
        struct table_facts *table = &facts->tables[i];
        if (table->count)
            qsort(table->items, table->count, sizeof *table->items, table_fact_compare);
    }
    buffer_free(&oids);
    buffer_free(&lists);
    return ok;
}

bool wal_facts_find_older_row(PGconn *connection, const struct table_file *file, uint32_t horizon,
                              bool *is_found, struct error *err)
{
    *is_found = false;
    if (!file->sql)
        return true;
    PGresult *found = postgres_command(connection, err,
                                       "SELECT FROM (SELECT xmin FROM ONLY %s LIMIT 100000) r "
                                       "WHERE age(xmin) > age('%u'::xid) LIMIT 1",
                                       file->sql, horizon);
    *is_found = PQntuples(found) > 0;
    return postgres_done(found);
}

bool wal_facts_find_rewritten_row(PGconn *connection, const struct table_file *file, bool *is_found,
                                  struct error *err)
{
    *is_found = false;
    if (!file->sql)
        return true;
    PGresult *found = postgres_command(
        connection, err,
        "SELECT FROM (SELECT xmin, cmin FROM ONLY %s LIMIT 1000) r, pg_class c WHERE c.oid = %u "
        "AND r.xmin = c.xmin AND r.cmin::text::bigint <= c.cmin::text::bigint LIMIT 1",
        file->sql, file->oid);
    *is_found = PQntuples(found) > 0;
    return postgres_done(found);
}

/* `rows` is a catalog and a condition, which ends where the table's oid goes. */
static bool is_written_since(PGconn *connection, const char *rows, uint32_t table,
                             uint32_t transaction, bool *is_so, struct error *err)
{
    PGresult *found = postgres_command(
        connection, err, "SELECT FROM %s %u AND age(xmin) BETWEEN 0 AND age('%u'::xid)", rows,
        table, transaction);
    *is_so = PQntuples(found) > 0;
    return postgres_done(found);
}

bool wal_facts_is_created_since(PGconn *connection, uint32_t table, uint32_t transaction,
                                bool *is_so, struct error *err)
{
    return is_written_since(connection, "pg_attribute WHERE attnum = -1 AND attrelid =", table,
                            transaction, is_so, err);
}

bool wal_facts_is_keyed_since(PGconn *connection, uint32_t table, uint32_t transaction, bool *is_so,
                              struct error *err)
{
    return is_written_since(connection, "pg_constraint WHERE contype = 'p' AND conrelid =", table,
                            transaction, is_so, err);
}

bool wal_facts_is_altered_lately(PGconn *connection, uint32_t table, const char *slot, bool *is_so,
                                 struct error *err)
{
    char *oid = mem_format("%u", table);
    PGresult *found = postgres_query(
        connection,
        "SELECT FROM pg_attribute a JOIN pg_attribute made USING (attrelid), pg_replication_slots "
        "WHERE attrelid = $1::oid AND slot_name = $2 AND a.attnum > 0 AND made.attnum = -1 AND "
        "NOT a.xmin = made.xmin AND age(a.xmin) BETWEEN 0 AND age(catalog_xmin)",
        (const char *[]){oid, slot, NULL}, err);
    free(oid);
    *is_so = PQntuples(found) > 0;
    return postgres_done(found);
}
