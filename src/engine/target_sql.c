#include "engine/target_sql.h"

#include <stdlib.h>

/* One table's changes on their way. */
struct writing {
    struct relational *database;
    struct stage stage;
    const char *table, *staged; /* as SQL; `table` leaves out tables that inherit from it */
    const char *verb_option;
    struct buffer sql;
    bool has_found_row;
    size_t updated_rows; /* in place */
};

#define MOVED_TABLE "cutover_moved"

/* TRUNCATE would show older snapshots an empty table. */
bool relational_empty(struct target *target, const struct table *table, struct error *err)
{
    return target_run(target, mem_format("DELETE FROM %s%s", table_only(table), table->sql), err);
}

static bool report_duplicate(const struct table *table, struct error *err)
{
    error_fill(err, ERROR_READ,
               "two rows of %s would break a deferrable unique constraint; alter the table so that "
               "it takes the row",
               table->name);
    error_set_codes(err, "23505", 0);
    return false;
}

static bool check_all_unique(struct target *target, const struct table *table, struct error *err)
{
    const char *condition = target_traits_of(table)->is_duplicate;
    bool has_duplicate = false;
    if (condition && !target_has_row(target, table, condition, &has_duplicate, err))
        return false;
    return !has_duplicate || report_duplicate(table, err);
}

bool relational_take_rows(struct target *target, const struct table *table,
                          const struct table *stage, struct error *err)
{
    struct buffer sql = {0};
    target_add_copy(&sql, target->ops, table, stage, stage->sql);
    buffer_addf(&sql, "; DROP TABLE %s", stage->sql);
    return target_run(target, buffer_take(&sql), err) && check_all_unique(target, table, err);
}

/* Appends each column that an INSERT may set, after `staged` if the staging table has it, and
 * otherwise after `own`. */
static void add_settable(struct buffer *sql, const struct target *target, const struct table *table,
                         const struct table *stage, const char *staged, const char *own)
{
    const char *separator = "";
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (column->is_generated)
            continue;
        bool is_staged = table_find_column(stage, column->name) < stage->column_count;
        buffer_addf(sql, "%s%s", separator, is_staged ? staged : own);
        target->ops->dialect->add_name(sql, column->name);
        separator = ", ";
    }
}

bool relational_replace_rows(struct target *target, const struct table *table,
                             const struct table *stage, struct error *err)
{
    if (!target_keeps_columns(table, stage))
        return relational_empty(target, table, err) &&
               relational_take_rows(target, table, stage, err);
    const struct target_ops *ops = target->ops;
    const char *option = ops->dialect->insert_option;
    struct buffer sql = {0};
    buffer_add_text(&sql, "CREATE TEMPORARY TABLE cutover_kept AS SELECT ");
    add_settable(&sql, target, table, stage, "s_.", "t_.");
    buffer_addf(&sql, " FROM %s AS s_ JOIN %s%s AS t_ ON ", stage->sql, table_only(table),
                table->sql);
    target_add_key_match(&sql, ops, stage);
    buffer_addf(&sql, "; DELETE FROM %s AS s_ WHERE EXISTS (SELECT 1 FROM %s%s AS t_ WHERE ",
                stage->sql, table_only(table), table->sql);
    target_add_key_match(&sql, ops, stage);
    buffer_addf(&sql, "); DELETE FROM %s%s; INSERT%s INTO %s (", table_only(table), table->sql,
                target_verb_option(ops), table->sql);
    add_settable(&sql, target, table, stage, "", "");
    buffer_addf(&sql, ") %s SELECT * FROM cutover_kept; DROP TABLE cutover_kept",
                option ? option : "");
    return target_run(target, buffer_take(&sql), err) &&
           relational_take_rows(target, table, stage, err);
}

bool relational_make_state_table(struct target *target, struct error *err)
{
    return target_run(
        target,
        mem_format("CREATE TABLE IF NOT EXISTS %s (topic text PRIMARY KEY, state text)",
                   target->state_table),
        err);
}

static bool run(struct writing *job, pair_visitor *visit, struct error *err)
{
    struct target *target = &job->database->target;
    bool ok = target->ops->run(target, buffer_text(&job->sql), visit, job, err);
    job->sql.length = 0;
    return ok;
}

static void note_row(void *context, int64_t first, int64_t second)
{
    (void)first, (void)second;
    ((struct writing *)context)->has_found_row = true;
}

static bool check_origins(struct writing *job, struct error *err)
{
    buffer_addf(&job->sql,
                "SELECT s.id, s.n FROM %s AS s WHERE s.kept LIKE '%%2%%' AND NOT EXISTS (SELECT 1 "
                "FROM %s AS t_ WHERE ",
                job->staged, job->table);
    stage_add_join(&job->sql, &job->stage, true);
    buffer_add_char(&job->sql, ')');
    return run(job, note_row, err) && (!job->has_found_row || target_lacks_origin(err));
}

/* Before any row is touched, so that two rows may trade their keys. */
static bool carry_values(struct writing *job, struct error *err)
{
    buffer_addf(&job->sql, "UPDATE %s AS s SET ", job->staged);
    stage_add_each(&job->sql, &job->stage, STAGE_KEPT_VALUES,
                   "$c = CASE WHEN substr(s.kept, $p, 1) <> '0' THEN t_.$t ELSE s.$c END, ", "");
    buffer_addf(&job->sql, "kept = NULL FROM %s AS t_ WHERE s.op = 'r' AND s.kept IS NOT NULL AND ",
                job->table);
    stage_add_join(&job->sql, &job->stage, true);
    return run(job, NULL, err);
}

static bool delete_rows(struct writing *job, struct error *err)
{
    if (job->stage.has_null_keys) {
        buffer_addf(&job->sql,
                    "DELETE FROM %s AS t_ WHERE EXISTS (SELECT 1 FROM %s AS s WHERE s.op IN ('d', "
                    "'r') AND ",
                    job->table, job->staged);
        stage_add_join(&job->sql, &job->stage, false);
        buffer_add_char(&job->sql, ')');
    } else {
        buffer_addf(&job->sql, "DELETE FROM %s WHERE (", job->table);
        stage_add_each(&job->sql, &job->stage, STAGE_KEY, "$t", ", ");
        buffer_add_text(&job->sql, ") IN (SELECT ");
        stage_add_each(&job->sql, &job->stage, STAGE_KEY, "s.$c", ", ");
        buffer_addf(&job->sql, " FROM %s AS s WHERE s.op IN ('d', 'r'))", job->staged);
    }
    return run(job, NULL, err);
}

/* `has_updated` is false, with nothing changed, if rows took each other's unique values. */
static bool update_in_place(struct writing *job, bool *has_updated, struct error *err)
{
    const struct target_traits *traits = target_traits_of(job->stage.changes->table);
    *has_updated = true;
    buffer_addf(&job->sql, "SAVEPOINT cutover_update; UPDATE%s %s AS t_ SET ", job->verb_option,
                job->table);
    if (!stage_add_assignments(&job->sql, &job->stage, &traits->identities)) {
        job->sql.length = 0;
        return true;
    }
    buffer_addf(&job->sql, " FROM %s AS s WHERE s.op IN ('u', 'p') AND ", job->staged);
    stage_add_join(&job->sql, &job->stage, false);
    *has_updated = run(job, NULL, err);
    if (*has_updated)
        job->updated_rows = job->database->changed_rows;
    else if (target_is_conflict(err))
        buffer_add_text(&job->sql, "ROLLBACK TO cutover_update; ");
    else
        return false;
    buffer_add_text(&job->sql, "RELEASE cutover_update");
    return run(job, NULL, err);
}

/* The rows to update: all, or those whose `changed` columns differ. */
static void add_updated_rows(struct writing *job, const struct strings *changed)
{
    buffer_addf(&job->sql, " FROM %s AS t_ JOIN %s AS s ON ", job->table, job->staged);
    stage_add_join(&job->sql, &job->stage, false);
    buffer_add_text(&job->sql, " WHERE s.op IN ('u', 'p')");
    if (!changed)
        return;
    buffer_add_text(&job->sql, " AND ");
    stage_add_differences(&job->sql, &job->stage, changed);
}

/* Takes rows out, updates them and puts them back. Columns that no record has keep their values. */
static bool update_by_moving(struct writing *job, const struct strings *changed, struct error *err)
{
    const struct table *table = job->stage.changes->table;
    buffer_add_text(&job->sql, "CREATE TEMPORARY TABLE " MOVED_TABLE " AS SELECT t_.*");
    add_updated_rows(job, changed);
    buffer_addf(&job->sql, "; DELETE FROM %s AS t_ WHERE (", job->table);
    for (int side = 0; side < 2; side++) {
        buffer_add_text(&job->sql, side ? ") IN (SELECT " : "");
        if (job->stage.has_null_keys)
            buffer_add_text(&job->sql, job->database->ops->row_address(table));
        else
            stage_add_each(&job->sql, &job->stage, STAGE_KEY, "t_.$t", ", ");
    }
    add_updated_rows(job, changed);
    buffer_add_text(&job->sql, "); UPDATE " MOVED_TABLE " AS t_ SET ");
    stage_add_assignments(&job->sql, &job->stage, NULL);
    buffer_addf(&job->sql, " FROM %s AS s WHERE ", job->staged);
    stage_add_join(&job->sql, &job->stage, false);
    buffer_add_text(&job->sql, "; ");
    target_add_copy(&job->sql, job->database->target.ops, table, table, MOVED_TABLE);
    buffer_add_text(&job->sql, "; DROP TABLE " MOVED_TABLE);
    return run(job, NULL, err);
}

static bool update_rows(struct writing *job, struct error *err)
{
    const struct strings *identities = &target_traits_of(job->stage.changes->table)->identities;
    bool has_updated;
    if (!update_in_place(job, &has_updated, err))
        return false;
    if (!has_updated)
        return update_by_moving(job, NULL, err);
    if (!identities->count)
        return true;
    buffer_add_text(&job->sql, "SELECT s.id, s.n");
    add_updated_rows(job, identities);
    buffer_add_text(&job->sql, " LIMIT 1");
    job->has_found_row = false;
    return run(job, note_row, err) &&
           (!job->has_found_row || update_by_moving(job, identities, err));
}

static bool check_unique(struct writing *job, struct error *err)
{
    const struct table *table = job->stage.changes->table;
    const char *is_duplicate = target_traits_of(table)->is_duplicate;
    if (!is_duplicate)
        return true;
    if (!job->stage.changes->key_count)
        return check_all_unique(&job->database->target, table, err);
    buffer_addf(&job->sql, "SELECT s.id, s.n FROM %s AS t_ JOIN %s AS s ON ", job->table,
                job->staged);
    stage_add_join(&job->sql, &job->stage, false);
    buffer_addf(&job->sql, " WHERE %s LIMIT 1", is_duplicate);
    job->has_found_row = false;
    return run(job, note_row, err) && (!job->has_found_row || report_duplicate(table, err));
}

static void add_insert(struct writing *job)
{
    const char *option = job->stage.dialect->insert_option;
    buffer_addf(&job->sql, "INSERT%s INTO %s (", job->verb_option, job->stage.changes->table->sql);
    stage_add_each(&job->sql, &job->stage, STAGE_ALL_VALUES, "$t", ", ");
    buffer_addf(&job->sql, ") %s SELECT ", option ? option : "");
    stage_add_each(&job->sql, &job->stage, STAGE_ALL_VALUES, "s.$c", ", ");
    buffer_addf(&job->sql, " FROM %s AS s", job->staged);
}

static bool insert_rows(struct writing *job, struct error *err)
{
    add_insert(job);
    buffer_addf(&job->sql,
                " WHERE s.op IN ('u', 'r') AND NOT EXISTS (SELECT 1 FROM %s AS t_ WHERE ",
                job->table);
    stage_add_join(&job->sql, &job->stage, false);
    buffer_add_char(&job->sql, ')');
    return run(job, NULL, err);
}

bool relational_enforces_key(const struct target_changes *changes)
{
    const struct table *table = changes->table;
    size_t shared = 0;
    for (size_t i = 0; i < table->key_count; i++) {
        for (size_t j = 0; j < changes->key_count; j++)
            shared += table->key[i] == changes->key[j];
    }
    return target_traits_of(table)->enforces_key && shared == table->key_count &&
           shared == changes->key_count;
}

/* With a unique key, no staged row updates more than one. */
static bool has_updated_all(const struct writing *job)
{
    const struct target_changes *changes = job->stage.changes;
    return job->updated_rows == changes->row_count && target_traits_of(changes->table)->is_plain &&
           relational_enforces_key(changes);
}

static bool write_keyed(struct writing *job, struct error *err)
{
    const struct stage *stage = &job->stage;
    bool has_values = stage->changes->column_count > stage->changes->key_count;
    return (!stage->needs_origins || check_origins(job, err)) &&
           (!stage->has_moves || carry_values(job, err)) &&
           (!stage->has_deletes || delete_rows(job, err)) &&
           (!stage->has_updates || !has_values || update_rows(job, err)) &&
           (!stage->has_inserts || has_updated_all(job) || insert_rows(job, err));
}

static void add_doomed_join(struct writing *job)
{
    buffer_addf(&job->sql, " FROM %s AS s JOIN %s AS t_ ON ", job->staged, job->table);
    job->database->ops->add_same_row(&job->sql, &job->stage);
    buffer_add_text(&job->sql, " WHERE s.n < 0");
}

static void note_found(void *context, int64_t index, int64_t found)
{
    struct target_row *row = ((struct writing *)context)->stage.changes->rows[index];
    row->shortfall = found < row->shortfall ? row->shortfall - found : 0;
}

static bool delete_copies(struct writing *job, struct error *err)
{
    buffer_add_text(&job->sql, "SELECT s.id, count(*)");
    add_doomed_join(job);
    buffer_add_text(&job->sql, " GROUP BY s.id");
    if (!run(job, note_found, err))
        return false;
    const char *address = job->database->ops->row_address(job->stage.changes->table);
    buffer_addf(&job->sql,
                "DELETE FROM %s AS t_ WHERE (%s) IN (SELECT %s FROM (SELECT %s, s.n AS n, "
                "row_number() OVER (PARTITION BY s.id) AS place",
                job->table, address, address, address);
    add_doomed_join(job);
    buffer_add_text(&job->sql, ") AS t_ WHERE t_.place <= -t_.n)");
    return run(job, NULL, err);
}

static bool insert_copies(struct writing *job, struct error *err)
{
    buffer_addf(&job->sql,
                "WITH RECURSIVE cutover_copies (id, n) AS (SELECT id, n FROM %s WHERE n > 0 UNION "
                "ALL SELECT id, n - 1 FROM cutover_copies WHERE n > 1) ",
                job->staged);
    add_insert(job);
    buffer_add_text(&job->sql, " JOIN cutover_copies AS c ON c.id = s.id");
    return run(job, NULL, err);
}

static bool write_keyless(struct writing *job, struct error *err)
{
    return (!job->stage.has_deletes || delete_copies(job, err)) &&
           (!job->stage.has_inserts || insert_copies(job, err));
}

bool relational_write(struct target *target, const struct target_changes *changes,
                      struct error *err)
{
    if (changes->empties && !relational_empty(target, changes->table, err))
        return false;
    if (!changes->row_count)
        return true;
    char *table = mem_format("%s%s", table_only(changes->table), changes->table->sql);
    struct writing job = {.database = (struct relational *)target,
                          .table = table,
                          .verb_option = target_verb_option(target->ops)};
    struct buffer staged = {0};
    stage_init(&job.stage, changes, target->ops->dialect);
    bool ok = job.database->ops->fill(job.database, &job.stage, &staged, err);
    job.staged = buffer_text(&staged);
    ok = ok && (changes->key_count ? write_keyed : write_keyless)(&job, err) &&
         check_unique(&job, err);
    free(table);
    stage_free(&job.stage);
    buffer_free(&job.sql);
    buffer_free(&staged);
    return ok;
}

bool relational_commit(struct target *target, const char *topic, const char *state,
                       struct error *err)
{
    struct buffer sql = {0};
    struct value text = value_text(slice_of(state));
    buffer_addf(&sql, "INSERT INTO %s VALUES ('%s', ", target->state_table, topic);
    target->ops->dialect->add_literal(&sql, &(struct column){0}, &text);
    buffer_add_text(&sql, ") ON CONFLICT (topic) DO UPDATE SET state = excluded.state; COMMIT");
    return target_run(target, buffer_take(&sql), err);
}

void relational_abandon(struct target *target)
{
    struct error ignored;
    target_run(target, mem_string("ROLLBACK"), &ignored);
}
