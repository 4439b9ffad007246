/* What `verify` asks of PostgreSQL: the cutoff, the replication slot, and the publication. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/cdc_database.h"
#include "engine/postgres/profile.h"

/* age() is the one way to learn the next transaction's number without taking it. The subquery has
 * the WAL position read first. */
static const char CUTOFF_QUERY[] =
    "SELECT lsn, age('%" PRIu64
    "'::xid) AS age FROM (SELECT CASE WHEN NOT pg_is_in_recovery() THEN "
    "pg_current_wal_insert_lsn() - '0/0' END AS lsn OFFSET 0) wal";

static bool read_cutoff(struct source *source, struct cutoff *cutoff, struct error *err)
{
    char *at = strchr(source->snapshot ? source->snapshot : "", ':');
    if (!at)
        return error_set(err, ERROR_SETUP,
                         "PostgreSQL did not name its snapshot; verify needs version 10 or later");
    cutoff->xmax = strtoull(at + 1, &at, 10);
    while (at[0] && at[1])
        *ARRAY_PUSH(cutoff->running, cutoff->running_count) = strtoull(at + 1, &at, 10);
    if (cutoff->running_count)
        qsort(cutoff->running, cutoff->running_count, sizeof *cutoff->running,
              postgres_compare_transactions);
    char *query = mem_format(CUTOFF_QUERY, cutoff->xmax & UINT32_MAX);
    struct strings cells = {0};
    bool ok = source_query_texts(source, query, &cells, err);
    if (ok && (cells.count != 2 || !position_number(slice_of(cells.items[0]), &cutoff->place)))
        ok = error_set(
            err, ERROR_USAGE,
            "the database is a standby, whose snapshots do not list the transactions under "
            "way; give the primary as --db-dsn");
    cutoff->kind = POSITION_WAL;
    cutoff->profile = &postgres_profile;
    cutoff->next_transaction = ok ? cutoff->xmax + strtoull(cells.items[1], NULL, 10) : 0;
    strings_free(&cells);
    free(query);
    return ok;
}

static bool offset_is_past(const struct json *offset, const struct connector *connector,
                           const struct cutoff *cutoff)
{
    (void)connector;
    return cdc_offset_reaches(offset, "lsn_commit", cutoff->place) ||
           cdc_offset_reaches(offset, "lsn", cutoff->place);
}

/* Only a user with pg_read_all_stats is shown how much has been sent. */
static bool is_slot_caught_up(struct source *source, const struct connector *connector,
                              const struct cutoff *cutoff)
{
    char *place = mem_format("%" PRIu64, cutoff->place);
    struct strings slots = {0};
    cdc_try_query(
        source, &slots,
        "SELECT slot_name::text FROM pg_catalog.pg_replication_slots JOIN "
        "pg_catalog.pg_stat_get_wal_senders() ON pid = active_pid WHERE database = "
        "current_database() AND %s IN ('', slot_name::text) AND coalesce(sent_lsn - '0/0' >= "
        "least(%s::numeric, pg_current_wal_flush_lsn() - '0/0'), true)",
        properties_get(&connector->properties, "slot.name", ""), place);
    bool is_caught_up = slots.count > 0;
    strings_free(&slots);
    free(place);
    return is_caught_up;
}

/* Whether PostgreSQL sends a partition's changes as its parent's. */
static bool publishes_by_root(struct source *source, const struct connector *connector)
{
    const struct properties *properties = &connector->properties;
    struct strings cells = {0};
    cdc_try_query(source, &cells,
                  "SELECT pubviaroot::text FROM pg_catalog.pg_publication ORDER BY pubname = %s "
                  "DESC, pubviaroot DESC LIMIT 1",
                  properties_get(properties, "publication.name", "dbz_publication"), NULL);
    bool is_by_root = cells.count
                          ? *cells.items[0] == 't'
                          : properties_truth(properties, "publish.via.partition.root", false);
    strings_free(&cells);
    return is_by_root;
}

static void child_tables(struct source *source, const struct connector *connector, const char *sql,
                         struct strings *cells)
{
    cdc_try_query(
        source, cells,
        "WITH RECURSIVE below (oid) AS (SELECT inhrelid FROM pg_catalog.pg_inherits WHERE "
        "inhparent = to_regclass(%s) UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN below "
        "ON inhparent = below.oid) SELECT nspname::text, relname::text, '\"' || replace(nspname, "
        "'\"', '\"\"') || '\".\"' || replace(relname, '\"', '\"\"') || '\"' AS sql, "
        "relispartition::text FROM below JOIN pg_catalog.pg_class c USING (oid) JOIN "
        "pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE relkind <> 'p' ORDER BY 1, 2",
        sql, NULL);
    if (cells->count && *cells->items[CHILD_IS_PARTITION] == 't' &&
        publishes_by_root(source, connector))
        strings_free(cells);
}

/* Composites, ranges, most extensions' types, and arrays of those or of domains. */
static void custom_columns(struct source *source, const char *sql, struct strings *names)
{
    cdc_try_query(
        source, names,
        "WITH RECURSIVE part (name, type, is_element) AS (SELECT attname, atttypid, false FROM "
        "pg_catalog.pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0 UNION SELECT "
        "name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, typtype <> 'd' FROM part "
        "JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd' OR typcategory = 'A') "
        "SELECT name::text FROM part JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'c' "
        "OR typtype = 'd' AND is_element OR t.oid >= 16384 AND typtype IN ('b', 'r') AND "
        "typcategory <> 'A' AND typname NOT IN ('citext', 'hstore', 'ltree', 'isbn', 'vector', "
        "'halfvec')",
        sql, NULL);
}

static char *publication_problem(struct source *source, const struct connector *connector,
                                 const char *table)
{
    const char *name =
        properties_get(&connector->properties, "publication.name", "dbz_publication");
    struct strings cells = {0};
    cdc_try_query(
        source, &cells,
        "SELECT CASE WHEN t.pubname IS NULL THEN 'leaves the table out' WHEN to_jsonb(t) "
        "->> 'rowfilter' <> '' THEN 'filters its rows' WHEN NOT (pubinsert AND pubupdate "
        "AND pubdelete) THEN 'leaves out some kinds of change' END AS fault FROM "
        "pg_catalog.pg_publication p LEFT JOIN pg_catalog.pg_publication_tables t ON "
        "t.pubname = p.pubname AND schemaname || '.' || tablename = %s WHERE p.pubname = %s",
        table, name);
    char *problem = NULL;
    if (cells.count && *cells.items[0])
        problem = mem_format("the publication %s %s; alter it, and snapshot the table again", name,
                             cells.items[0]);
    strings_free(&cells);
    return problem;
}

const struct cdc_database postgres_cdc_database = {
    .takes_exported_snapshot = true,
    .cutoff_name = "snapshot",
    .place_name = "lsn",
    .read_cutoff = read_cutoff,
    .offset_is_past = offset_is_past,
    .may_be_idle = is_slot_caught_up,
    .child_tables = child_tables,
    .custom_columns = custom_columns,
    .defaults_query = STANDARD_DEFAULTS_QUERY,
    .root_query = "SELECT nspname::text, r.relname::text FROM pg_catalog.pg_class c JOIN "
                  "pg_catalog.pg_class r ON r.oid = pg_partition_root(c.oid) JOIN "
                  "pg_catalog.pg_namespace n ON n.oid = r.relnamespace WHERE c.relispartition AND "
                  "c.oid = to_regclass(%s)",
    .publication_problem = publication_problem,
};
