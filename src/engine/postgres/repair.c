/* PostgreSQL's constraints and triggers as a repair sees them, and its batches. */
#include "engine/postgres/repair.h"

#include <stdlib.h>

#include "engine/facts.h"

/* clang-format off */
#define OF_TABLE(expression, oid) \
    "(SELECT " expression " FROM pg_catalog.pg_class x JOIN pg_catalog.pg_namespace y " \
    "ON y.oid = x.relnamespace WHERE x.oid = " oid ")"
#define NAME(oid) OF_TABLE("nspname || '.' || relname", oid)
#define FROM(oid) \
    OF_TABLE("CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || " \
             "pg_catalog.format('%I.%I', nspname, relname)", oid)
#define ROOT(oid) "coalesce(pg_partition_root(" oid ")::oid, " oid ")"
#define COLUMN(oid, number) \
    "(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = " oid \
    " AND attnum = " number ")"
/* What holds for a partition also bears on a write through a table above it. */
#define AND_ABOVE(oid) \
    "LATERAL (SELECT " oid " UNION SELECT relid::oid FROM pg_partition_ancestors(" oid ")) up (id)"
#define FOREIGN_KEYS \
    "FROM pg_catalog.pg_constraint k " \
    "LEFT JOIN pg_catalog.pg_constraint origin ON origin.oid = k.conparentid, " \
    "unnest(k.conkey, k.confkey) pair (child, parent), "
#define SWITCH(table, what, name, state, verbs) \
    SQL_FACT("'switch'", NAME("up.id"), name "::text", "'-'", \
             "pg_catalog.format('ALTER TABLE %s DISABLE " what " %I', " FROM(table) ", " \
             name ")", \
             "pg_catalog.format('ALTER TABLE %s ENABLE %s" what " %I', " FROM(table) ", " \
             "CASE " state " WHEN 'A' THEN 'ALWAYS ' END, " name ")", "'-'", verbs)

static const char *const fact_queries[] = {
    SQL_REFUSAL("'all'", NAME("c.oid"), "'it is a view or a foreign table'")
    "FROM pg_catalog.pg_class c WHERE relkind IN ('v', 'm', 'f')",

    /* Each partition has its own copy of a row trigger. */
    SWITCH("tgrelid", "TRIGGER", "tgname", "tgenabled",
           "pg_catalog.concat(CASE WHEN tgtype & 4 > 0 THEN 'insert ' END, "
           "CASE WHEN tgtype & 8 > 0 THEN 'delete ' END, "
           /* An update that moves a row to another partition deletes and inserts it. */
           "CASE WHEN tgtype & 16 > 0 OR up.id <> tgrelid THEN 'update' END)")
    "FROM pg_catalog.pg_trigger JOIN pg_catalog.pg_class c ON c.oid = tgrelid, "
    AND_ABOVE("tgrelid") " WHERE NOT tgisinternal AND tgenabled IN ('O', 'A') "
    "AND (relkind <> 'p' OR tgtype & 1 = 0)",

    SWITCH("ev_class", "RULE", "rulename", "ev_enabled",
           "CASE ev_type WHEN '2' THEN 'update' WHEN '3' THEN 'insert' ELSE 'delete' END")
    "FROM pg_catalog.pg_rewrite, LATERAL (SELECT ev_class) up (id) "
    "WHERE ev_type <> '1' AND ev_enabled IN ('O', 'A')",

    SQL_COLUMN_FACT("'unique'", NAME("indrelid"), "indexrelid::text", COLUMN("indrelid", "number"))
    "FROM pg_catalog.pg_index, unnest((indkey::int2[])[0:indnkeyatts - 1]) number "
    "WHERE indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL "
    "AND indrelid >= 16384",

    SQL_FACT("'unique'", NAME("indrelid"), "indexrelid::text", COLUMN("indrelid", "number"),
             "(SELECT string_agg(pg_get_indexdef(indexrelid, place, false), ', ' ORDER BY place) "
             "FROM generate_series(1, indnkeyatts) place)",
             "coalesce(pg_get_expr(indpred, indrelid), 'true')", "'-'",
             "CASE WHEN indpred IS NULL THEN 'expression' ELSE 'partial' END")
    "FROM pg_catalog.pg_index, LATERAL (SELECT DISTINCT refobjsubid FROM pg_catalog.pg_depend "
    "WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = indexrelid "
    "AND refclassid = classid AND refobjid = indrelid AND refobjsubid > 0) used (number) "
    "WHERE indisunique AND (indpred IS NOT NULL OR indexprs IS NOT NULL) AND indrelid >= 16384",

    /* A key of one partition orders the tables, but says nothing of a row that may go elsewhere. */
    SQL_FACT("'parent'", NAME("up.id"), "k.oid::text",
             "CASE up.id WHEN k.conrelid THEN " COLUMN("k.conrelid", "child") " END",
             NAME(ROOT("k.confrelid")), FROM("k.confrelid"), COLUMN("k.confrelid", "parent"),
             "CASE WHEN k.condeferrable THEN 'deferred' END")
    FOREIGN_KEYS AND_ABOVE("k.conrelid") " WHERE k.contype = 'f' AND "
    "(origin.oid IS NULL OR up.id = k.conrelid AND origin.confrelid = k.confrelid)",

    SQL_FACT("'child'", NAME("up.id"), "k.oid::text", COLUMN("k.confrelid", "parent"),
             NAME(ROOT("k.conrelid")), FROM("k.conrelid"), COLUMN("k.conrelid", "child"),
             "CASE WHEN k.condeferrable AND k.confdeltype = 'a' AND (SELECT bool_and(attnotnull) "
             "FROM pg_catalog.pg_attribute WHERE attrelid = k.conrelid "
             "AND attnum = ANY (k.conkey)) THEN 'deferred' END")
    FOREIGN_KEYS AND_ABOVE("k.confrelid") " WHERE k.contype = 'f' AND "
    "(origin.oid IS NULL OR up.id = k.confrelid AND origin.conrelid = k.conrelid)",

    SQL_COLUMN_FACT("'fixed'", NAME("attrelid"), "'-'", "attname::text")
    "FROM pg_catalog.pg_attribute WHERE attidentity = 'a' AND NOT attisdropped",
    NULL,
};

static const char required_query[] =
    SQL_COLUMN_FACT("'required'", "nspname || '.' || relname", "'-'", "attname::text")
    "FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid "
    "JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace "
    "WHERE attnotnull AND NOT atthasdef AND attidentity = ''";
/* clang-format on */

/* An expression that is the same for the copies of one row, whatever = its types have. A scan does
 * not give a numeric's trailing zeros. */
static char *row_identity(const struct sql_batch *batch)
{
    struct buffer out = {0}, quoted = {0};
    buffer_add_text(&out, "pg_catalog.encode(pg_catalog.sha256(pg_catalog.convert_to(ROW(");
    for (size_t i = 0; i < batch->column_count; i++) {
        const struct column *column = batch->columns[i];
        quoted.length = 0;
        sql_add_name(&quoted, column->name);
        const char *name = buffer_text(&quoted);
        buffer_add_text(&out, i ? ", " : "");
        if (!slice_starts_with(slice_of(column->type_name), "numeric"))
            buffer_add_text(&out, name);
        else if (column->type.is_array)
            buffer_addf(&out,
                        "%s IS NULL, pg_catalog.array_dims(%s), array(SELECT "
                        "pg_catalog.trim_scale(pg_catalog.unnest(%s)))",
                        name, name, name);
        else
            buffer_addf(&out, "pg_catalog.trim_scale(%s)", name);
    }
    buffer_add_text(&out, ")::text, 'UTF8')), 'hex') COLLATE \"C\"");
    buffer_free(&quoted);
    return buffer_take(&out);
}

static void add_batch_end(struct buffer *out, const struct sql_batch *batch, bool deletes)
{
    char *identity = row_identity(batch);
    /* Stale statistics could otherwise make a join quadratic. */
    buffer_addf(out,
                "ANALYZE cutover_rows;\nSET LOCAL enable_nestloop = off;\nSET LOCAL jit = off;\n"
                "CREATE TEMPORARY TABLE cutover_found AS SELECT *, row_number() OVER (PARTITION BY "
                "id) AS copy FROM (SELECT tableoid AS part, ctid AS place, %s AS id FROM %s) r "
                "WHERE id IN (SELECT %s FROM cutover_rows);\nANALYZE cutover_found;\n",
                identity, batch->from, identity);
    if (deletes)
        buffer_addf(out,
                    "DELETE FROM %s WHERE (tableoid, ctid) IN (SELECT part, place FROM "
                    "cutover_found WHERE (id, copy) IN (SELECT %s, cutover_copy FROM "
                    "cutover_rows));\n",
                    batch->from, identity);
    else
        buffer_addf(out,
                    "DELETE FROM cutover_rows WHERE (%s, cutover_copy) IN (SELECT id, copy FROM "
                    "cutover_found);\n"
                    "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM cutover_rows;\n",
                    identity, batch->table->sql, batch->names, batch->names);
    buffer_add_text(out, "DROP TABLE pg_temp.cutover_rows, pg_temp.cutover_found;\n"
                         "SET LOCAL enable_nestloop = on;\n");
    free(identity);
}

const struct sql_repair postgres_repair = {
    .fact_queries = fact_queries,
    .required_query = required_query,
    .switch_needs = "the table's owner",
    /* ALTER TABLE refuses a table that has checks pending. */
    .before_switching_on = "SET CONSTRAINTS ALL IMMEDIATE;",
    .refuses_nul = true,
    .add_batch_end = add_batch_end,
};
