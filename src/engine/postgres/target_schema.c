/* What the catalog says of a target's table, and altering one. */
#include <stdlib.h>

#include "base/log.h"
#include "engine/postgres/target.h"

/* Of `c` or its partitions. A foreign key has triggers at both ends. A view needs its own. */
#define HAS_TRIGGERS                                                                               \
    "c.relkind IN ('r', 'p') AND EXISTS (SELECT FROM (SELECT c.oid UNION SELECT relid::oid FROM "  \
    "pg_catalog.pg_partition_tree(c.oid)) p (oid) WHERE EXISTS (SELECT FROM "                      \
    "pg_catalog.pg_trigger "                                                                       \
    "WHERE tgrelid = p.oid AND tgenabled = 'O' AND tgname <> 'ts_insert_blocker' AND tgfoid <> "   \
    "'pg_catalog.unique_key_recheck'::regproc) OR EXISTS (SELECT FROM pg_catalog.pg_rewrite "      \
    "WHERE ev_class = p.oid AND ev_enabled = 'O'))"

static PGresult *ask(struct target *target, const char *sql, const char *table, struct error *err)
{
    return postgres_query(((struct postgres_target *)target)->connection, sql,
                          (const char *[]){table, NULL}, err);
}

static bool check_may_switch_triggers(struct target *target, const char *table, struct error *err)
{
    enum { FIRST_WITH_PARAMETER_GRANTS = 150000 };
    struct postgres_target *own = (struct postgres_target *)target;
    if (!own->may_switch_triggers)
        own->may_switch_triggers = postgres_done(
            postgres_command(own->connection, err,
                             "SELECT set_config('session_replication_role', 'replica', true)"));
    if (own->may_switch_triggers || !error_has_sqlstate(err, "42501"))
        return own->may_switch_triggers;
    bool has_grants = PQserverVersion(own->connection) >= FIRST_WITH_PARAMETER_GRANTS;
    PGresult *row = postgres_command(own->connection, err, "SELECT quote_ident(current_user)");
    if (!row)
        return false;
    const char *role = PQgetvalue(row, 0, 0);
    error_fill(err, ERROR_SETUP,
               "%s has triggers, rules or foreign keys, and the role may not switch them off for "
               "its own writes; drop them, or have a superuser run: %s %s%s",
               table,
               has_grants ? "GRANT SET ON PARAMETER session_replication_role TO" : "ALTER ROLE",
               role, has_grants ? "" : " SUPERUSER");
    PQclear(row);
    return false;
}

bool postgres_target_probe(struct target *target, const char *schema, const char *name,
                           bool *is_found, struct error *err)
{
    char *table = target_sql_name(target->ops, schema, name);
    PGresult *row = ask(target,
                        "SELECT c.relhastriggers OR c.relhasrules OR c.relkind = 'p' FROM "
                        "pg_catalog.pg_class c WHERE c.oid = to_regclass($1)",
                        table, err);
    *is_found = PQntuples(row) > 0;
    if (*is_found && postgres_bool(row, 0, 0) &&
        !((struct postgres_target *)target)->may_switch_triggers) {
        PQclear(row);
        row =
            ask(target,
                "SELECT " HAS_TRIGGERS " FROM pg_catalog.pg_class c WHERE c.oid = to_regclass($1)",
                table, err);
    }
    bool ok = row && (!PQntuples(row) || !postgres_bool(row, 0, 0) ||
                      check_may_switch_triggers(target, table, err));
    PQclear(row);
    free(table);
    return ok;
}

static bool detach(struct target *target, const char *table, struct error *err)
{
    PGresult *row = ask(target,
                        "SELECT inhparent::regclass FROM pg_catalog.pg_inherits JOIN "
                        "pg_catalog.pg_class c ON c.oid = inhrelid WHERE relispartition AND "
                        "c.oid = to_regclass($1)",
                        table, err);
    if (!PQntuples(row))
        return postgres_done(row);
    char *sql = mem_format("ALTER TABLE %s DETACH PARTITION %s", PQgetvalue(row, 0, 0), table);
    PQclear(row);
    bool ok = target_run(target, mem_string(sql), err) ||
              error_advise(err, "the source no longer has this partition, so run: %s", sql);
    if (ok)
        log_line(LOG_INFO, "%s, as the source no longer has this partition", sql);
    free(sql);
    return ok;
}

static bool check_is_attached(struct target *target, const char *table, const char *root,
                              struct error *err)
{
    PGresult *row = postgres_query(
        ((struct postgres_target *)target)->connection,
        "SELECT to_regclass($1) IS NOT NULL FROM pg_catalog.pg_class c WHERE c.oid = "
        "to_regclass($2) AND relkind = 'p' AND NOT EXISTS (SELECT FROM "
        "pg_catalog.pg_partition_ancestors(to_regclass($1)) WHERE relid = c.oid)",
        (const char *[]){table, root, NULL}, err);
    if (!PQntuples(row))
        return postgres_done(row);
    bool exists = postgres_bool(row, 0, 0);
    PQclear(row);
    return error_set(err, ERROR_SETUP,
                     "%s is a partition of %s in the source but not in the target, which would "
                     "lack its rows; %s, with the source's bounds",
                     table, root,
                     exists ? "add it with ALTER TABLE ... ATTACH PARTITION"
                            : "add it with CREATE TABLE ... PARTITION OF");
}

bool postgres_target_follow_root(struct target *target, const char *schema, const char *name,
                                 const char *root_schema, const char *root, struct error *err)
{
    char *table = target_sql_name(target->ops, schema, name);
    char *root_table = root ? target_sql_name(target->ops, root_schema, root) : NULL;
    bool ok = root ? check_is_attached(target, table, root_table, err) : detach(target, table, err);
    free(root_table);
    free(table);
    return ok;
}

/* A trigger that is enabled ALWAYS or for a REPLICA cannot be switched off. */
#define IS_PLAIN                                                                                   \
    "(c.relkind = 'p' OR c.relkind = 'r' AND NOT c.relhassubclass) AND NOT c.relhasrules AND "     \
    "NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgenabled IN ('A', 'R') AND (tgrelid = "  \
    "c.oid OR tgrelid IN (SELECT relid FROM pg_catalog.pg_partition_tree(c.oid))))"

#define ENFORCES_KEY                                                                               \
    "EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisprimary AND "         \
    "indisvalid AND indimmediate)"

#define COLUMNS_OWNER                                                                              \
    "(SELECT coalesce(pg_catalog.pg_partition_root(c.oid), c.oid::regclass)::text FROM "           \
    "pg_catalog.pg_inherits WHERE inhrelid = c.oid LIMIT 1)"

static const char TRAITS[] =
    "SELECT obj_description(c.oid, 'pg_class') LIKE '" TARGET_OWN_TABLE_MARK "%', " HAS_TRIGGERS
    ", "
    "(SELECT '(' || string_agg(pg_catalog.format('EXISTS (SELECT FROM %s%s o_ WHERE (o_.tableoid, "
    "o_.ctid) <> "
    "(t_.tableoid, t_.ctid) AND %s)', CASE c.relkind WHEN 'r' THEN 'ONLY ' END, $1::text, "
    "(SELECT string_agg(pg_catalog.format('o_.%1$I = t_.%1$I', attname), ' AND ') FROM "
    "pg_catalog.pg_attribute "
    "WHERE attrelid = c.oid AND attnum = ANY (conkey))), ' OR ') || ')' FROM "
    "pg_catalog.pg_constraint "
    "WHERE conrelid = c.oid AND condeferrable AND contype IN ('p', 'u')), a.attname, " IS_PLAIN
    ", " ENFORCES_KEY ", " COLUMNS_OWNER " "
    "FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_attribute a ON attrelid = c.oid AND "
    "attidentity = 'a' AND NOT attisdropped WHERE c.oid = $1::text::regclass";

bool postgres_target_inspect(struct target *target, const char *schema, const struct table *table,
                             struct target_traits *traits, struct error *err)
{
    (void)schema;
    PGresult *rows = ask(target, TRAITS, table->sql, err);
    if (PQntuples(rows)) {
        traits->is_own = postgres_bool(rows, 0, 0);
        traits->has_triggers = postgres_bool(rows, 0, 1);
        traits->is_plain = postgres_bool(rows, 0, 4);
        traits->enforces_key = postgres_bool(rows, 0, 5);
        if (!PQgetisnull(rows, 0, 6))
            traits->columns_owner = mem_string(PQgetvalue(rows, 0, 6));
        if (traits->has_triggers && !PQgetisnull(rows, 0, 2))
            traits->is_duplicate = mem_string(PQgetvalue(rows, 0, 2));
    }
    for (int i = 0; i < PQntuples(rows) && !PQgetisnull(rows, i, 3); i++)
        strings_add(&traits->identities, PQgetvalue(rows, i, 3));
    return postgres_done(rows) &&
           (!traits->has_triggers || check_may_switch_triggers(target, table->sql, err));
}

static bool has_column(const struct table *table, const char *name)
{
    size_t column = table_find_column(table, name);
    return column < table->column_count && strcmp(table->columns[column].name, name) == 0;
}

static void add_alter(struct buffer *sql, const struct table *table, const char *verb,
                      const char *name)
{
    buffer_addf(sql, "; ALTER TABLE %s %s ", table->sql, verb);
    sql_add_name(sql, name);
}

/* A column can only be added at the end, so one that is out of order is dropped and added again. */
static void add_column_changes(struct buffer *sql, const struct table *table,
                               const struct table *shape)
{
    size_t next = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *old = &table->columns[i];
        if (next == shape->column_count) {
            add_alter(sql, table, "DROP COLUMN", old->name);
            continue;
        }
        const struct column *new = &shape->columns[next];
        bool is_renamed = !has_column(shape, old->name) && !has_column(table, new->name);
        if (!is_renamed && strcmp(old->name, new->name) != 0) {
            add_alter(sql, table, "DROP COLUMN", old->name);
            continue;
        }
        if (is_renamed) {
            add_alter(sql, table, "RENAME COLUMN", old->name);
            buffer_add_text(sql, " TO ");
            sql_add_name(sql, new->name);
        }
        if (old->not_null && !new->not_null) {
            add_alter(sql, table, "ALTER COLUMN", new->name);
            buffer_add_text(sql, " DROP NOT NULL");
        }
        if (strcmp(old->type_name, new->type_name) != 0) {
            add_alter(sql, table, "ALTER COLUMN", new->name);
            buffer_addf(sql, " TYPE %s USING NULL", new->type_name);
        }
        next++;
    }
    for (; next < shape->column_count; next++) {
        add_alter(sql, table, "ADD COLUMN", shape->columns[next].name);
        buffer_addf(sql, " %s", shape->columns[next].type_name);
    }
}

static PGresult *find_primary_key(struct target *target, const struct table *table,
                                  struct error *err)
{
    return ask(target,
               "SELECT conname FROM pg_catalog.pg_constraint WHERE conrelid = $1::regclass AND "
               "contype = 'p'",
               table->sql, err);
}

bool postgres_target_reshape(struct target *target, const struct table *table,
                             const struct table *shape, struct error *err)
{
    PGresult *key = find_primary_key(target, table, err);
    if (!key)
        return false;
    struct buffer sql = {0};
    buffer_addf(&sql, "LOCK TABLE %s", table->sql);
    if (PQntuples(key) && !target_have_same_key(table, shape))
        add_alter(&sql, table, "DROP CONSTRAINT", PQgetvalue(key, 0, 0));
    PQclear(key);
    add_column_changes(&sql, table, shape);
    if (!target_run(target, buffer_take(&sql), err))
        return error_advise(
            err, "%s must take its source's new columns, so drop the views that depend on it",
            table->name);
    /* The key is gone too if one of its columns was dropped and added again. */
    key = find_primary_key(target, table, err);
    bool lacks_key = !PQntuples(key) && shape->key_count;
    if (!postgres_done(key))
        return false;
    if (!lacks_key)
        return true;
    buffer_addf(&sql, "ALTER TABLE %s ADD PRIMARY KEY (", table->sql);
    target_add_key(&sql, target->ops, shape);
    buffer_add_char(&sql, ')');
    return target_run(target, buffer_take(&sql), err);
}
