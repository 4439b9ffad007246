#include "engine/postgres/replication/check.h"

#include <stdlib.h>

#include "engine/postgres/replication/catalog.h"
#include "engine/postgres/replication/relation.h"

enum { OLDEST_SERVER = 120000, OLDEST_WITH_FAILOVER = 170000 };

static const char SERVER[] =
    "SELECT quote_ident(current_user), rolsuper OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname "
    "IN ('rds_superuser', 'cloudsqlsuperuser', 'azure_pg_admin') AND pg_has_role(r.oid, 'USAGE')), "
    "rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = "
    "'rds_replication' AND pg_has_role(r.oid, 'USAGE')), "
    "has_database_privilege(current_database(), "
    "'CREATE'), current_setting('wal_level'), current_setting('max_replication_slots'), (SELECT "
    "count(*) FROM pg_replication_slots), current_setting('max_wal_senders'), (SELECT count(*) "
    "FROM "
    "pg_stat_replication), current_setting('synchronized_standby_slots', true) FROM pg_roles WHERE "
    "rolname = current_user";

enum {
    USER,
    IS_SUPERUSER,
    MAY_REPLICATE,
    MAY_CREATE,
    WAL_LEVEL,
    MOST_SLOTS,
    SLOTS,
    MOST_SENDERS,
    SENDERS,
    STANDBY_SLOTS
};

struct wal_check {
    const struct capture *capture;
    struct prerequisites *found;
    struct postgres_settings settings;
    PGconn *connection;
    PGresult *server;
    const char *user;
    struct wal_catalog catalog;
    const char *granted_schema; /* the last schema that was checked for USAGE */
};

/* Frees both texts. */
static void missing(const struct wal_check *check, char *problem, char *remedy)
{
    prerequisite_missing(check->found, problem, remedy);
    free(problem);
    free(remedy);
}

static void check_room(const struct wal_check *check, const char *setting, int most, int used)
{
    uint64_t count = postgres_number(check->server, 0, used);
    if (count >= postgres_number(check->server, 0, most))
        missing(check, mem_format("%s leaves no room for one more", setting),
                mem_format("ALTER SYSTEM SET %s = %d; -- then restart the server", setting,
                           (int)count + 4));
}

static void check_failover(const struct wal_check *check)
{
    if (PQserverVersion(check->connection) < OLDEST_WITH_FAILOVER)
        missing(check, mem_string("slot.failover=true needs PostgreSQL 17 or later"),
                mem_string("-- Remove slot.failover."));
    else if (!*PQgetvalue(check->server, 0, STANDBY_SLOTS))
        strings_add(&check->found->warnings,
                    "synchronized_standby_slots is empty, so capture may get ahead of the standby, "
                    "and would then need a new snapshot after a failover");
}

static bool check_server(const struct wal_check *check, struct error *err)
{
    const char *name = check->settings.slot, *level = PQgetvalue(check->server, 0, WAL_LEVEL);
    struct replication_slot slot;
    if (!wal_catalog_read_slot(&slot, check->connection, name, err))
        return false;
    if (strcmp(level, "logical") != 0)
        missing(check, mem_format("wal_level is %s, not logical", level),
                mem_string("ALTER SYSTEM SET wal_level = logical; -- then restart the server"));
    if (!postgres_bool(check->server, 0, MAY_REPLICATE))
        missing(check, mem_format("%s may not replicate", check->user),
                mem_format("ALTER ROLE %s REPLICATION;", check->user));
    if (check->settings.has_failover)
        check_failover(check);
    if (!slot.exists)
        check_room(check, "max_replication_slots", MOST_SLOTS, SLOTS);
    if (!slot.is_active)
        check_room(check, "max_wal_senders", MOST_SENDERS, SENDERS);
    if (slot.is_foreign)
        missing(check, mem_format("the slot %s belongs to another database or plugin", name),
                mem_string("-- Set another slot.name."));
    else if (slot.is_lost && check->settings.snapshot != SNAPSHOT_WHEN_NEEDED)
        missing(
            check,
            mem_format("the server has removed WAL that the slot %s needed, so changes are lost",
                       name),
            mem_string("-- Set snapshot.mode=when_needed, to snapshot every table again."));
    return true;
}

static bool may_publish(const struct wal_check *check)
{
    const struct wal_catalog *catalog = &check->catalog;
    if (check->settings.publishing == PUBLISH_AS_IT_IS)
        return false;
    if (catalog->publishes_all_tables)
        return postgres_bool(check->server, 0, IS_SUPERUSER);
    bool may = catalog->has_publication ? catalog->owns_publication
                                        : postgres_bool(check->server, 0, MAY_CREATE);
    for (size_t i = 0; i < catalog->table_count; i++)
        may &= catalog->tables[i].is_owned ||
               !wal_catalog_would_publish(catalog, &catalog->tables[i], &check->settings);
    return may;
}

static void check_publication(const struct wal_check *check, bool captures_any)
{
    const struct wal_catalog *catalog = &check->catalog;
    const char *name = catalog->publication_sql;
    struct buffer statement = {0};
    wal_catalog_add_publishing(&statement, catalog, &check->settings);
    if (statement.length && !may_publish(check))
        missing(check,
                mem_format("the publication %s %s, and this connector may not change that", name,
                           catalog->has_publication ? "lacks captured tables" : "does not exist"),
                buffer_take(&statement));
    buffer_free(&statement);
    const struct connector *connector = check->capture->connector;
    bool lacks_truncates = !catalog->publishes_truncates && connector->sends_truncates;
    char *remedy = mem_format(
        "ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate');", name);
    char lost = wal_catalog_lost_operation(catalog, connector);
    if (lost && captures_any)
        missing(check,
                mem_format("the publication leaves out inserts, updates or deletes; publish "
                           "them, or add %c to skipped.operations",
                           lost),
                mem_string(remedy));
    if (lacks_truncates)
        prerequisite_missing(check->found,
                             "the publication leaves out truncates, and the configuration does "
                             "not skip them with skipped.operations=t",
                             remedy);
    free(remedy);
}

static char *log_whole_rows(const struct catalog_table *table)
{
    return mem_format("ALTER TABLE %s REPLICA IDENTITY FULL;", table->sql);
}

/* Publishing such a table would break the application. */
static void check_identity(const struct wal_check *check, const struct catalog_table *table,
                           bool will_be_published)
{
    if (table->has_generated_identity && will_be_published)
        missing(check,
                mem_format("the replica identity of %s has a generated column, so once it is "
                           "published PostgreSQL would refuse to update it",
                           table->sql),
                mem_string("-- Create the publication WITH (publish_generated_columns = stored)."));
    if (table->has_identity || (!table->is_captured && table->is_published))
        return;
    if (will_be_published)
        missing(check,
                mem_format("%s has no replica identity, so once it is published PostgreSQL would "
                           "refuse to update it or delete from it%s",
                           table->sql,
                           table->is_captured
                               ? ""
                               : " (publication.autocreate.mode=filtered leaves it alone)"),
                log_whole_rows(table));
    else
        strings_addf(
            &check->found->warnings,
            "%s has no replica identity, so PostgreSQL refuses to update it or delete from "
            "it; to allow that, ALTER TABLE %s REPLICA IDENTITY FULL;",
            table->sql, table->sql);
}

static void check_reading(struct wal_check *check, const struct catalog_table *table,
                          const struct known_table *relation)
{
    const char *user = check->user, *schema = table->schema_sql;
    bool may_select = true;
    for (size_t i = 0; i < table->relation.column_count; i++)
        may_select &= relation->columns[i].may_be_selected || !relation->columns[i].is_needed;
    if (!table->may_use_schema && strcmp(check->granted_schema, schema) != 0)
        missing(check, mem_format("%s may not use the schema %s", user, schema),
                mem_format("GRANT USAGE ON SCHEMA %s TO %s;", schema, user));
    check->granted_schema = schema;
    if (!may_select)
        missing(check, mem_format("%s may not read %s for a snapshot", user, table->sql),
                mem_format("GRANT SELECT ON %s TO %s;", table->sql, user));
    if (table->hides_rows)
        missing(check,
                mem_format("row-level security may hide rows of %s from a snapshot", table->sql),
                mem_format("ALTER ROLE %s BYPASSRLS;", user));
}

static void check_columns(const struct wal_check *check, const struct catalog_table *table,
                          const struct known_table *relation)
{
    const struct table *described = relation->version->table;
    struct buffer inexact = {0};
    for (size_t i = 0; i < described->column_count; i++) {
        const struct column *column = &described->columns[i];
        if (relation->columns[i].is_unsupported || relation->columns[i].is_unknown)
            missing(
                check,
                mem_format("no record of Debezium's that cutover writes can hold %s.%s, of type "
                           "%s%s, unless cutover.string.types lists unknown",
                           table->sql, column->name, column->type_name,
                           column->type.is_array ? "[]" : ""),
                mem_string("-- Set cutover.string.types=unknown to send its text, or leave "
                           "the column out with column.exclude.list."));
        if (relation->columns[i].may_stop)
            buffer_addf(&inexact, "%s%s (%s)", inexact.length ? ", " : "", column->name,
                        column->type.is_array ? "array" : column->type_name);
    }
    if (inexact.length)
        strings_addf(&check->found->warnings,
                     "a value that Debezium's form cannot hold will stop capture, in %s: %s; "
                     "cutover.string.types sends such types whole",
                     table->sql, buffer_text(&inexact));
    buffer_free(&inexact);
    if (table->has_identity && !relation_logs_key(relation))
        missing(
            check,
            mem_format("the replica identity of %s does not cover the records' key", table->sql),
            log_whole_rows(table));
}

static void explain_unpublished(const struct wal_check *check, const struct catalog_table *table)
{
    struct strings *warnings = &check->found->warnings;
    bool is_listed =
        *properties_get(&check->capture->connector->properties, "table.include.list", "");
    if (!table->is_logged)
        strings_addf(warnings, "%s is unlogged, so it is not captured", table->sql);
    else if (table->is_publishable)
        strings_addf(
            warnings,
            "%s is not in the publication, so it is not captured; ALTER PUBLICATION %s ADD "
            "TABLE %s;",
            table->sql, check->catalog.publication_sql, table->sql);
    else if (table->is_partitioned && is_listed)
        strings_addf(
            warnings,
            "the changes of %s come under its partitions' names; include those, or publish "
            "with publish.via.partition.root=true",
            table->sql);
}

static bool check_table(struct wal_check *check, struct catalog_table *table, struct error *err)
{
    bool will_be_published = wal_catalog_would_publish(&check->catalog, table, &check->settings);
    if (!table->is_published && !will_be_published) {
        if (table->is_captured)
            explain_unpublished(check, table);
        return true;
    }
    check_identity(check, table, will_be_published);
    if (!table->is_captured)
        return true;
    struct known_table relation = {0};
    bool ok = wal_catalog_read_columns(&check->catalog, table, check->connection, err) &&
              relation_describe(&relation, &table->relation, check->connection,
                                check->capture->connector, err);
    enum snapshot_mode mode = check->settings.snapshot;
    if (ok && mode != SNAPSHOT_NEVER && mode != SNAPSHOT_NO_DATA)
        check_reading(check, table, &relation);
    if (ok)
        check_columns(check, table, &relation);
    table_version_free(relation.version);
    return ok;
}

static bool inspect(struct wal_check *check, struct error *err)
{
    struct wal_catalog *catalog = &check->catalog;
    if (PQserverVersion(check->connection) < OLDEST_SERVER)
        return error_set(err, ERROR_SETUP, "capture needs PostgreSQL 12 or later");
    if (!(check->server = postgres_query(check->connection, SERVER, NULL, err)))
        return false;
    check->user = PQgetvalue(check->server, 0, USER);
    if (!check_server(check, err) ||
        !wal_catalog_read(catalog, check->connection, check->capture, &check->settings, err))
        return false;
    bool captures_any = false;
    for (size_t i = 0; i < catalog->table_count; i++) {
        captures_any |= catalog->tables[i].is_captured;
        if (!check_table(check, &catalog->tables[i], err))
            return false;
    }
    if (!captures_any)
        strings_add(&check->found->warnings,
                    "no table is captured; table.include.list takes patterns of SCHEMA.TABLE");
    check_publication(check, captures_any);
    return true;
}

bool postgres_check(const struct capture *capture, struct prerequisites *found, struct error *err)
{
    struct wal_check check = {.capture = capture, .found = found, .granted_schema = ""};
    if (postgres_settings_read(&check.settings, capture->connector, err))
        check.connection = wal_connect(capture, POSTGRES_CAPTURE, err);
    bool ok = check.connection && inspect(&check, err);
    PQclear(check.server);
    PQfinish(check.connection);
    arena_free(&check.catalog.arena);
    return ok;
}
