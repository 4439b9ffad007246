#include "engine/postgres/target.h"

#include <inttypes.h>
#include <stdlib.h>

#include "service/service.h"

enum { CLAIM_TRIES = 50 };

extern const struct target_ops postgres_target;

static PGconn *connection_of(void *target)
{
    return ((struct postgres_target *)target)->connection;
}

static bool execute(struct target *target, const char *sql, pair_visitor *visit, void *context,
                    struct error *err)
{
    PGresult *result = postgres_command(connection_of(target), err, "%s", sql);
    ((struct relational *)target)->changed_rows =
        result ? strtoull(PQcmdTuples(result), NULL, 10) : 0;
    for (int i = 0; visit && i < PQntuples(result); i++)
        visit(context, strtoll(PQgetvalue(result, i, 0), NULL, 10),
              strtoll(PQgetvalue(result, i, 1), NULL, 10));
    return postgres_done(result);
}

/* Runs a query of one boolean, with `text` as $1. */
static bool query_bool(struct target *target, const char *sql, const char *text, bool *is_true,
                       struct error *err)
{
    PGresult *result =
        postgres_query(connection_of(target), sql, (const char *[]){text, NULL}, err);
    *is_true = result && postgres_bool(result, 0, 0);
    return postgres_done(result);
}

/* A staging table is named after its columns and reused, so that the catalog does not bloat. */
static bool fill(struct relational *database, struct stage *stage, struct buffer *name,
                 struct error *err)
{
    struct buffer columns = {0}, sql = {0};
    buffer_add_text(&columns, "id int, op text, n bigint, kept text");
    for (size_t i = STAGE_VALUES; i < stage->width; i++) {
        buffer_add_text(&columns, ", ");
        stage_add_name(&columns, stage, i);
        buffer_addf(&columns, " %s", stage_column(stage, i)->type_name);
    }
    buffer_addf(name, "pg_temp.cutover_stage_%016" PRIx64, hash_64(buffer_slice(&columns)));
    const char *staged = buffer_text(name);
    /* A small sample is enough to choose a join. */
    buffer_addf(&sql, "SET LOCAL default_statistics_target = 10; ANALYZE %s (", staged);
    stage_add_each(&sql, stage, STAGE_KEY, "$c, $f, ", "");
    buffer_add_text(&sql, "id, op, n, kept)");
    bool ok =
        target_run(&database->target,
                   mem_format("CREATE TABLE IF NOT EXISTS %s (%s); TRUNCATE %s; COPY %s FROM STDIN",
                              staged, buffer_text(&columns), staged, staged),
                   err) &&
        postgres_target_copy_stage(connection_of(database), stage, err) &&
        execute(&database->target, buffer_text(&sql), NULL, NULL, err);
    buffer_free(&columns);
    buffer_free(&sql);
    return ok;
}

static const char *row_address(const struct table *table)
{
    (void)table;
    return "t_.tableoid, t_.ctid";
}

/* Many types have no "=", and rows of text can be hashed. */
static void add_same_row(struct buffer *out, const struct stage *stage)
{
    buffer_add_text(out, "ROW(");
    stage_add_each(out, stage, STAGE_ALL_VALUES, "t_.$t", ", ");
    buffer_add_text(out, ")::text COLLATE \"C\" = ROW(");
    stage_add_each(out, stage, STAGE_ALL_VALUES, "s.$c", ", ");
    buffer_add_text(out, ")::text");
}

static const char *range_error(const struct column *column, const struct value *canonical)
{
    bool has_nul = canonical->kind == VALUE_TEXT && canonical->length &&
                   memchr(canonical->data, '\0', canonical->length);
    (void)column;
    return has_nul ? "it has a NUL character" : NULL;
}

/* IF NOT EXISTS would need the right to create even what exists. */
static bool make_schema(struct target *target, const char *schema, struct error *err)
{
    if (!schema)
        return true;
    char *name = target_sql_name(target->ops, NULL, schema);
    bool exists;
    bool ok = query_bool(target, "SELECT to_regnamespace($1) IS NOT NULL", name, &exists, err) &&
              (exists || target_run(target, mem_format("CREATE SCHEMA %s", name), err));
    free(name);
    return ok;
}

static bool create_table(struct target *target, const char *schema, const struct table *table,
                         struct error *err)
{
    char *create = target_create_sql(target->ops, table);
    bool ok = make_schema(target, schema, err) &&
              target_run(target,
                         mem_format("%s; COMMENT ON TABLE %s IS '" TARGET_OWN_TABLE_MARK "'",
                                    create, table->sql),
                         err);
    free(create);
    return ok;
}

static bool read_state(struct target *target, const char *topic, char **state, struct error *err)
{
    PGresult *rows = postgres_command(
        connection_of(target), err, "SELECT state FROM %s WHERE topic = '%s' AND state IS NOT NULL",
        target->state_table, topic);
    *state = PQntuples(rows) ? mem_string(PQgetvalue(rows, 0, 0)) : NULL;
    return postgres_done(rows);
}

/* Only where it is needed, as it takes a right, and stops the checks of deferrable constraints. */
static bool switch_triggers(struct target *target, const struct table *table, bool are_on,
                            struct error *err)
{
    return !target_traits_of(table)->has_triggers ||
           execute(target,
                   are_on ? "SET LOCAL session_replication_role = DEFAULT"
                          : "SET LOCAL session_replication_role = replica",
                   NULL, NULL, err);
}

static bool write_rows(struct target *target, const struct target_changes *changes,
                       struct error *err)
{
    if (changes->empties && !relational_empty(target, changes->table, err))
        return false;
    struct target_changes rows = *changes;
    rows.empties = false;
    bool is_loaded;
    return postgres_target_load(connection_of(target), &rows, &is_loaded, err) &&
           (is_loaded || relational_write(target, &rows, err));
}

static bool write_changes(struct target *target, const struct target_changes *changes,
                          struct error *err)
{
    return switch_triggers(target, changes->table, false, err) &&
           write_rows(target, changes, err) && switch_triggers(target, changes->table, true, err);
}

static bool replace(struct target *target, const struct table *table, const struct table *stage,
                    bool reshapes, struct error *err)
{
    if (!switch_triggers(target, table, false, err))
        return false;
    bool ok = reshapes ? relational_empty(target, table, err) &&
                             postgres_target_reshape(target, table, stage, err) &&
                             relational_take_rows(target, table, stage, err)
                       : relational_replace_rows(target, table, stage, err);
    return ok && switch_triggers(target, table, true, err);
}

/* The session of a process that was killed takes a moment to end. */
static bool claim(struct target *target, const char *topic, struct error *err)
{
    char *number = mem_format(
        "%" PRId64, (int64_t)(hash_64(slice_of(topic)) ^ hash_64(slice_of(target->state_table))));
    bool ok = true, is_locked = false;
    for (int i = 0; ok && !is_locked && i < CLAIM_TRIES && (!i || service_sleep(0.1)); i++)
        ok = query_bool(target, "SELECT pg_try_advisory_lock($1::bigint)", number, &is_locked, err);
    free(number);
    if (ok && !is_locked) {
        target_is_taken(topic, err);
        err->retryable = target->settings->is_returning || service_is_stopping();
    }
    return ok && is_locked;
}

static bool begin(struct target *target, struct error *err)
{
    return target_run(target, mem_string("BEGIN; SET CONSTRAINTS ALL DEFERRED"), err);
}

static void close_target(struct target *target)
{
    PQfinish(connection_of(target));
    free(target);
}

static bool ensure_state_table(struct target *target, struct error *err)
{
    bool exists;
    return query_bool(target, "SELECT to_regclass($1) IS NOT NULL", target->state_table, &exists,
                      err) &&
           (exists || (make_schema(target, target->settings->schema, err) &&
                       relational_make_state_table(target, err)));
}

static struct target *open_target(const struct target_settings *settings, struct error *err)
{
    static const struct relational_ops ops = {fill, row_address, add_same_row};
    struct postgres_login login = {.use = POSTGRES_TARGET,
                                   .url = settings->connection.endpoint,
                                   .password = settings->connection.password,
                                   .side = settings->connection.side,
                                   .stall_seconds = settings->connection.stall_seconds};
    PGconn *connection = postgres_connect(&login, err);
    if (!connection)
        return NULL;
    struct postgres_target *own = mem_alloc(1, sizeof *own);
    *own = (struct postgres_target){.base.ops = &ops, .connection = connection};
    struct target *target = &own->base.target;
    target_init(target, &postgres_target, settings);
    if (ensure_state_table(target, err))
        return target;
    target_close(target);
    return NULL;
}

const struct target_ops postgres_target = {
    .dialect = &postgres_dialect,
    .has_schemas = true,
    .prefers_lower_case = true,
    .takes_source_schemas = true,
    .keeps_catalog_open = true,
    .batch_seconds = 1,
    .open = open_target,
    .close = close_target,
    .claim = claim,
    .create_table = create_table,
    .read_state = read_state,
    .run = execute,
    .probe = postgres_target_probe,
    .follow_root = postgres_target_follow_root,
    .inspect = postgres_target_inspect,
    .retype_words = "TYPE",
    .range_error = range_error,
    .begin = begin,
    .write = write_changes,
    .replace = replace,
    .commit = relational_commit,
    .abandon = relational_abandon,
};
