#include "engine/sqlite/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "engine/target_sql.h"
#include "value/calendar.h"
#include "value/number.h"

enum { BUSY_MILLISECONDS = 5000 };

struct sqlite_target {
    struct relational base;
    sqlite3 *database;
    int lock; /* a file beside the database, in which each topic has a byte */
};

extern const struct target_ops sqlite_target;

static sqlite3 *database_of(void *target)
{
    return ((struct sqlite_target *)target)->database;
}

static bool failed(sqlite3 *database, struct error *err)
{
    int code = sqlite3_errcode(database) & 0xff;
    bool is_of_values =
        code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG;
    error_fill(err, is_of_values ? ERROR_READ : ERROR_SETUP, "SQLite: %s%s",
               sqlite3_errmsg(database),
               is_of_values ? "; alter the table so that it takes the row" : "");
    int detail = sqlite3_extended_errcode(database);
    if (detail == SQLITE_CONSTRAINT_UNIQUE || detail == SQLITE_CONSTRAINT_PRIMARYKEY)
        error_set_codes(err, "23505", 0);
    err->retryable = code == SQLITE_BUSY || code == SQLITE_FULL;
    return false;
}

static bool execute(struct target *target, const char *sql, pair_visitor *visit, void *context,
                    struct error *err)
{
    sqlite3 *database = database_of(target);
    while (*sql) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(database, sql, -1, &statement, &sql) != SQLITE_OK)
            return failed(database, err);
        while (statement && sqlite3_step(statement) == SQLITE_ROW) {
            if (visit)
                visit(context, sqlite3_column_int64(statement, 0),
                      sqlite3_column_int64(statement, 1));
        }
        if (sqlite3_finalize(statement) != SQLITE_OK)
            return failed(database, err);
    }
    return true;
}

static bool has_text_affinity(const struct column *column)
{
    const char *name = column->type_name;
    return !strcasestr(name, "INT") &&
           (strcasestr(name, "CHAR") || strcasestr(name, "CLOB") || strcasestr(name, "TEXT"));
}

/* SQLite would make a NULL of NaN, and round a float on its way to text. */
static int bind_cell(sqlite3_stmt *statement, int place, const struct column *column,
                     const struct value *cell, struct buffer *text)
{
    if (cell->kind == VALUE_NULL)
        return sqlite3_bind_null(statement, place);
    if (cell->kind == VALUE_BYTES)
        return sqlite3_bind_blob64(statement, place, cell->length ? cell->data : "", cell->length,
                                   SQLITE_STATIC);
    if (value_has_bytes(cell))
        return sqlite3_bind_text64(statement, place, cell->length ? cell->data : "", cell->length,
                                   SQLITE_STATIC, SQLITE_UTF8);
    if (cell->kind == VALUE_BOOLEAN || (cell->kind == VALUE_DECIMAL && !cell->scale))
        return sqlite3_bind_int64(statement, place, cell->integer);
    if (cell->kind == VALUE_FLOAT64 && !isnan(cell->real) && !has_text_affinity(column))
        return sqlite3_bind_double(statement, place, cell->real);
    text->length = 0;
    value_format(text, cell);
    return sqlite3_bind_text64(statement, place, buffer_text(text), text->length, SQLITE_TRANSIENT,
                               SQLITE_UTF8);
}

static bool insert_rows(sqlite3 *database, struct stage *stage, struct error *err)
{
    struct buffer text = {0};
    buffer_add_text(&text, "INSERT INTO temp.cutover_stage VALUES (?");
    for (size_t i = 1; i < stage->width; i++)
        buffer_add_text(&text, ", ?");
    buffer_add_char(&text, ')');
    sqlite3_stmt *statement;
    bool ok = sqlite3_prepare_v2(database, buffer_text(&text), -1, &statement, NULL) == SQLITE_OK;
    for (size_t row = 0; ok && row < stage->changes->row_count; row++) {
        const struct value *cells = stage_row(stage, row);
        for (size_t i = 0; ok && i < stage->width; i++)
            ok = bind_cell(statement, (int)i + 1, stage_column(stage, i), &cells[i], &text) ==
                 SQLITE_OK;
        ok = ok && sqlite3_step(statement) == SQLITE_DONE && sqlite3_reset(statement) == SQLITE_OK;
    }
    if (!ok)
        failed(database, err);
    sqlite3_finalize(statement);
    buffer_free(&text);
    return ok;
}

/* The staged columns have the target's affinities, so that the two compare as equals. */
static bool fill(struct relational *target, struct stage *stage, struct buffer *name,
                 struct error *err)
{
    struct buffer sql = {0};
    buffer_add_text(name, "temp.cutover_stage");
    buffer_add_text(&sql, "DROP TABLE IF EXISTS temp.cutover_stage; CREATE TABLE "
                          "temp.cutover_stage AS SELECT 0 AS id, '' AS op, 0 AS n, '' AS kept");
    for (size_t i = STAGE_VALUES; i < stage->width; i++) {
        buffer_add_text(&sql, ", t_.");
        sql_add_name(&sql, stage_column(stage, i)->name);
        buffer_add_text(&sql, " AS ");
        stage_add_name(&sql, stage, i);
    }
    buffer_addf(&sql, " FROM %s AS t_ LIMIT 0", stage->changes->table->sql);
    return target_run(&target->target, buffer_take(&sql), err) &&
           insert_rows(database_of(target), stage, err);
}

static const char *row_address(const struct table *table)
{
    return table_find_column(table, "_rowid_") == table->column_count ? "t_._rowid_" : "t_.rowid";
}

static void add_same_row(struct buffer *out, const struct stage *stage)
{
    stage_add_each(out, stage, STAGE_ALL_VALUES, "s.$c IS t_.$t", " AND ");
}

static const char *range_error(const struct column *column, const struct value *canonical)
{
    enum { EXACT_DIGITS = 15 };
    bool is_long = canonical->kind == VALUE_DECIMAL && canonical->scale &&
                   llabs(canonical->integer) >= powers_of_ten[EXACT_DIGITS];
    if (canonical->kind == VALUE_WIDE_DECIMAL) {
        struct buffer text = {0};
        value_format(&text, canonical);
        char *end;
        errno = 0;
        (void)strtoll(buffer_text(&text), &end, 10);
        is_long = errno || *end;
        buffer_free(&text);
    }
    return is_long && !has_text_affinity(column)
               ? "SQLite would round it to a float, unless the type is DECIMAL TEXT"
               : NULL;
}

static bool create_table(struct target *target, const char *schema, const struct table *table,
                         struct error *err)
{
    (void)schema;
    return target_run(target, target_create_sql(target->ops, table), err);
}

/* The statements that made the table, if `is_table`, or else its indexes and triggers. */
static bool read_definitions(struct target *target, const struct table *table, bool is_table,
                             struct strings *definitions, struct error *err)
{
    sqlite3 *database = database_of(target);
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(database,
                           "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND "
                           "(type = 'table') = ? AND sql IS NOT NULL",
                           -1, &statement, NULL) != SQLITE_OK)
        return failed(database, err);
    sqlite3_bind_text(statement, 1, table->name, -1, SQLITE_STATIC);
    sqlite3_bind_int(statement, 2, is_table);
    while (sqlite3_step(statement) == SQLITE_ROW)
        strings_add(definitions, (const char *)sqlite3_column_text(statement, 0));
    return sqlite3_finalize(statement) == SQLITE_OK || failed(database, err);
}

static bool inspect(struct target *target, const char *schema, const struct table *table,
                    struct target_traits *traits, struct error *err)
{
    (void)schema;
    struct strings definitions = {0};
    bool ok = read_definitions(target, table, true, &definitions, err);
    traits->is_own = definitions.count && strstr(definitions.items[0], TARGET_OWN_TABLE_MARK);
    strings_free(&definitions);
    return ok;
}

/* SQLite cannot alter a type or a key, so the staging table takes the table's place. */
static bool rename_into_place(struct target *target, const struct table *table,
                              const struct table *stage, struct error *err)
{
    struct strings definitions = {0};
    char *name = target_sql_name(target->ops, NULL, table->name);
    bool ok = read_definitions(target, table, false, &definitions, err) &&
              target_run(target,
                         mem_format("DROP TABLE %s; ALTER TABLE %s RENAME TO %s", table->sql,
                                    stage->sql, name),
                         err);
    for (size_t i = 0; ok && i < definitions.count; i++) {
        ok = execute(target, definitions.items[i], NULL, NULL, err);
        if (!ok && sqlite3_errcode(database_of(target)) == SQLITE_ERROR) {
            log_line(LOG_INFO, "dropped what no longer fits the columns of %s: %s", table->name,
                     definitions.items[i]);
            ok = true;
        }
    }
    strings_free(&definitions);
    free(name);
    return ok;
}

static bool replace(struct target *target, const struct table *table, const struct table *stage,
                    bool reshapes, struct error *err)
{
    if (reshapes)
        return rename_into_place(target, table, stage, err);
    return relational_replace_rows(target, table, stage, err);
}

static bool claim(struct target *target, const char *topic, struct error *err)
{
    struct flock byte = {
        .l_type = F_WRLCK, .l_start = (off_t)(hash_64(slice_of(topic)) >> 2), .l_len = 1};
    if (fcntl(((struct sqlite_target *)target)->lock, F_OFD_SETLK, &byte) == 0)
        return true;
    return errno == EAGAIN || errno == EACCES
               ? target_is_taken(topic, err)
               : error_set(err, ERROR_SETUP, "the database cannot be locked: %s", strerror(errno));
}

static bool begin(struct target *target, struct error *err)
{
    return target_run(target, mem_string("BEGIN IMMEDIATE"), err);
}

static void close_target(struct target *target)
{
    struct sqlite_target *own = (struct sqlite_target *)target;
    sqlite3_close(own->database);
    if (own->lock >= 0)
        close(own->lock);
    free(own);
}

static void keep_first(void *context, int64_t first, int64_t second)
{
    (void)second;
    *(int64_t *)context = first;
}

/* With a write-ahead log, others can read while changes are applied. A database that exists keeps
 * its own journal. */
static bool open_file(struct sqlite_target *own, const char *path, struct error *err)
{
    if (sqlite3_open_v2(path, &own->database,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return failed(own->database, err);
    sqlite3_busy_timeout(own->database, BUSY_MILLISECONDS);
    /* What the source's triggers and foreign keys did is in the records already. */
    sqlite3_db_config(own->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(own->database, SQLITE_DBCONFIG_ENABLE_FKEY, 0, NULL);
    /* So that a table can be renamed into the place of one that views refer to. */
    sqlite3_db_config(own->database, SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, 1, NULL);
    int64_t pages = 0;
    if (!execute(&own->base.target, "PRAGMA page_count", keep_first, &pages, err) ||
        (!pages && !execute(&own->base.target, "PRAGMA journal_mode = WAL", NULL, NULL, err)))
        return false;
    char *lock = mem_format("%s-cutover.lock", sqlite3_db_filename(own->database, "main"));
    own->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (own->lock < 0)
        error_fill(err, ERROR_SETUP, "cannot create %s: %s", lock, strerror(errno));
    free(lock);
    return own->lock >= 0;
}

static struct target *open_target(const struct target_settings *settings, struct error *err)
{
    static const struct relational_ops ops = {fill, row_address, add_same_row};
    struct sqlite_target *own = mem_alloc(1, sizeof *own);
    *own = (struct sqlite_target){.base.ops = &ops, .lock = -1};
    struct target *target = &own->base.target;
    target_init(target, &sqlite_target, settings);
    const char *given = source_file(settings->connection.endpoint);
    /* "" and ":memory:" would otherwise open as databases that vanish. */
    char *path = mem_format("%s%s", given[0] == '/' ? "" : "./", given);
    bool ok = (open_file(own, path, err) && relational_make_state_table(target, err)) ||
              error_wrap(err, "%s", given);
    free(path);
    if (!ok)
        target_close(target);
    return ok ? target : NULL;
}

const struct target_ops sqlite_target = {
    .dialect = &sqlite_dialect,
    .batch_seconds = 1,
    .open = open_target,
    .close = close_target,
    .claim = claim,
    .create_table = create_table,
    .run = execute,
    .inspect = inspect,
    .range_error = range_error,
    .begin = begin,
    .write = relational_write,
    .replace = replace,
    .commit = relational_commit,
    .abandon = relational_abandon,
};
