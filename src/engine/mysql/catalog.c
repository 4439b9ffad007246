/* Finding tables, and describing tables, views and queries. */
#include <mysqld_error.h>
#include <stdlib.h>

#include "base/text.h"
#include "engine/listing.h"
#include "engine/mysql/internal.h"
#include "engine/mysql/queries.h"
#include "engine/mysql/views.h"

static char *quoted_table(const char *schema, const char *name)
{
    struct buffer sql = {0};
    my_add_name(&sql, schema);
    buffer_add_char(&sql, '.');
    my_add_name(&sql, name);
    return buffer_take(&sql);
}

static bool no_database(struct error *err)
{
    return error_set(err, ERROR_USAGE,
                     "the endpoint names no database; end it with /DATABASE, or write "
                     "--table DATABASE.TABLE");
}

/* Rows of the schema, the name and `more`. Whether the server matches names case-sensitively
 * depends on its file system, so callers look at the names again. */
static bool select_tables(struct my_session *session, const char *more, const char *schema,
                          const char *name, MYSQL_RES **rows, struct error *err)
{
    struct buffer sql = {0};
    buffer_addf(&sql,
                "SELECT table_schema, table_name%s FROM information_schema.tables "
                "WHERE table_schema = ",
                more);
    my_add_text(&sql, slice_of(schema));
    if (name) {
        buffer_add_text(&sql, " AND table_name = ");
        my_add_text(&sql, slice_of(name));
    }
    buffer_add_text(&sql, " ORDER BY 2");
    bool ok = my_run(session, buffer_text(&sql), rows, err);
    buffer_free(&sql);
    return ok;
}

/* The stored name that the user meant: the same, or the only one in another letter case. */
static char *pick_name(MYSQL_RES *rows, unsigned field, const char *wanted, bool is_quoted)
{
    const char *found = NULL;
    size_t matches = 0;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        if (strcmp(row[field], wanted) == 0)
            return mem_string(wanted);
        if (!is_quoted && text_equal_folded(row[field], wanted)) {
            found = row[field];
            matches++;
        }
    }
    return matches == 1 ? mem_string(found) : NULL;
}

/* `*schema` is NULL if there is none; else the caller frees it. */
static bool find_schema(struct my_session *session, const char *wanted, bool is_quoted,
                        char **schema, struct error *err)
{
    *schema = NULL;
    if (!wanted && !session->database)
        return no_database(err);
    if (!wanted || (session->database && strcmp(wanted, session->database) == 0)) {
        *schema = mem_string(session->database);
        return true;
    }
    MYSQL_RES *rows;
    if (!my_run(session, "SELECT schema_name FROM information_schema.schemata", &rows, err))
        return false;
    *schema = pick_name(rows, 0, wanted, is_quoted);
    mysql_free_result(rows);
    return true;
}

/* NULL if the server refuses, or gives nothing. */
static char *ask_for_text(struct my_session *session, const char *sql)
{
    struct error ignored;
    MYSQL_RES *rows;
    if (!my_run(session, sql, &rows, &ignored))
        return NULL;
    MYSQL_ROW row = mysql_fetch_row(rows);
    char *text = row && row[0] && *row[0] ? mem_string(row[0]) : NULL;
    mysql_free_result(rows);
    return text;
}

char *my_identify(struct source *source, const char *mark, const char *other_mark)
{
    char *sql = my_identity_sql(mark, other_mark);
    char *identity = ask_for_text(my_session_of(source), sql);
    free(sql);
    return identity ? identity : ask_for_text(my_session_of(source), MY_IDENTITY_BY_SETTINGS);
}

bool my_list_schemas(struct source *source, struct schema_list *list, struct error *err)
{
    MYSQL_RES *rows;
    if (!my_run(my_session_of(source), MY_SCHEMAS, &rows, err))
        return false;
    list->kind = OWN_NAMED;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));)
        schema_list_add_row(list, row[0], row[1], row[2]);
    mysql_free_result(rows);
    return true;
}

/* The catalogue hides the tables on which a user has no privilege. Only one who may read the whole
 * database is told that a table does not exist. */
static void note_hidden_tables(struct my_session *session, const char *schema,
                               struct table_list *list)
{
    char *absent = quoted_table(schema, "cutover: no such table");
    char *sql = mem_format("SELECT 1 FROM %s LIMIT 0", absent);
    char *denied = mem_format("(error %d)", ER_TABLEACCESS_DENIED_ERROR);
    struct error refusal;
    MYSQL_RES *rows;
    if (my_run(session, sql, &rows, &refusal))
        mysql_free_result(rows);
    else if (strstr(refusal.text, denied))
        left_outs_add(&list->left_outs, schema, "*",
                      "any tables that this user may not see; GRANT SELECT on the whole database");
    free(denied);
    free(sql);
    free(absent);
}

bool my_list_tables(struct source *source, const char *wanted, struct table_list *list,
                    struct error *err)
{
    struct my_session *session = my_session_of(source);
    char *schema;
    MYSQL_RES *rows = NULL;
    bool ok = find_schema(session, wanted, false, &schema, err) &&
              (!schema || select_tables(session, ", table_type", schema, NULL, &rows, err));
    for (MYSQL_ROW row; rows && (row = mysql_fetch_row(rows));) {
        if (strstr(row[2], "VIEW") || strcmp(row[2], "SEQUENCE") == 0)
            continue;
        char *sql = quoted_table(row[0], row[1]);
        table_list_add(list, row[0], row[1], sql);
        free(sql);
        if (strcmp(row[2], "SYSTEM VERSIONED") != 0)
            continue;
        char *history = mem_format("%s (history)", row[1]);
        left_outs_add(&list->left_outs, row[0], history,
                      "earlier versions of rows; compare them by a query FOR SYSTEM_TIME ALL");
        free(history);
    }
    mysql_free_result(rows);
    if (ok && schema)
        note_hidden_tables(session, schema, list);
    free(schema);
    return ok;
}

/* Leaves table->sql NULL if there is no table of exactly that name. */
static bool look_up(struct my_session *session, const char *schema, const char *name,
                    struct table *table, struct error *err)
{
    MYSQL_RES *rows;
    if (!select_tables(session, ", table_type, engine, table_rows", schema, name, &rows, err))
        return false;
    MYSQL_ROW row;
    while ((row = mysql_fetch_row(rows)) && strcmp(row[1], name) != 0)
        continue;
    if (row) {
        table->name = mem_format("%s.%s", schema, name);
        table->sql = quoted_table(schema, name);
        table->declares_constraints = !strstr(row[2], "VIEW");
        table->estimated_rows = row[4] ? strtoull(row[4], NULL, 10) : 0;
        if (row[3])
            my_note_engine(table, table->name, row[3]);
    }
    bool is_view = row && strstr(row[2], "VIEW");
    mysql_free_result(rows);
    return !is_view || my_note_view(table, schema, name, err);
}

static bool look_up_in_any_case(struct my_session *session, const char *schema, const char *name,
                                bool is_quoted, struct table *table, struct error *err)
{
    MYSQL_RES *rows;
    if (!select_tables(session, "", schema, NULL, &rows, err))
        return false;
    char *stored = pick_name(rows, 1, name, is_quoted);
    mysql_free_result(rows);
    bool ok = !stored || look_up(session, schema, stored, table, err);
    if (ok && !table->sql)
        ok = error_set(err, ERROR_NO_TABLE, "%s has no table %s that this user may see", schema,
                       name);
    free(stored);
    return ok;
}

static bool find_table(struct my_session *session, const char *typed, struct table *table,
                       struct error *err)
{
    struct sql_name name;
    char *schema = NULL;
    bool ok = sql_name_parse(&name, typed, err);
    if (ok && name.count > 2)
        ok = error_set(err, ERROR_USAGE, "'%s' has too many parts; write DATABASE.TABLE", typed);
    ok = ok &&
         find_schema(session, name.count == 2 ? name.parts[0] : NULL, name.quoted[0], &schema, err);
    if (ok && !schema)
        ok = error_set(err, ERROR_NO_TABLE,
                       "there is no database %s that this user may see; to pair tables of "
                       "different names, write --table NAME=TARGET_NAME",
                       name.parts[0]);
    if (ok) {
        size_t last = name.count - 1;
        ok = look_up(session, schema, name.parts[last], table, err) &&
             (table->sql || look_up_in_any_case(session, schema, name.parts[last],
                                                name.quoted[last], table, err));
    }
    free(schema);
    sql_name_free(&name);
    return ok;
}

typedef void field_visitor(struct table *table, size_t index, const MYSQL_FIELD *field);

/* Has the server describe a SELECT without running it. `visit` may be NULL. */
static bool visit_fields(struct table *table, const char *select_list, const char *filter,
                         field_visitor *visit, struct error *err)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "SELECT %s FROM %s", select_list, table->sql);
    sql_add_where(&sql, filter, NULL);
    MYSQL_STMT *statement = my_prepare(my_session_of(table->source), buffer_text(&sql),
                                       filter || table->is_query ? ERROR_USAGE : ERROR_READ, err);
    buffer_free(&sql);
    if (!statement)
        return false;
    for (unsigned i = 0; visit && i < mysql_stmt_field_count(statement); i++)
        visit(table, i, &mariadb_stmt_fetch_fields(statement)[i]);
    mysql_stmt_close(statement);
    return true;
}

static void add_column(struct table *table, size_t index, const MYSQL_FIELD *field)
{
    (void)index;
    struct buffer type_name = {0};
    struct column *column = table_add_column(table, field->name, NULL);
    my_classify(column, field, &type_name);
    column->type_name = buffer_take(&type_name);
}

static void note_charset(struct table *table, size_t index, const MYSQL_FIELD *field)
{
    MARIADB_CHARSET_INFO *charset = mariadb_get_charset_by_nr(field->charsetnr);
    if (index < table->column_count)
        my_classify_charset(&table->columns[index], charset ? charset->csname : "unknown");
}

static bool describe_query(const char *query, struct table *table, struct error *err)
{
    struct my_session *session = my_session_of(table->source);
    struct buffer sql = {0};
    sql_add_subquery(&sql, query);
    table->sql = buffer_take(&sql);
    table->name = mem_string("query");
    /* Fields show their own character sets only while conversion is off. */
    if (!visit_fields(table, "*", table->where, add_column, err) ||
        !my_run(session, "SET character_set_results = NULL", NULL, err))
        return false;
    struct error failure;
    bool ok = visit_fields(table, "*", NULL, note_charset, &failure);
    if (!my_run(session, "SET character_set_results = utf8mb4", NULL, err)) {
        session->has_lost_snapshot = true; /* nothing more may be read unconverted */
        return false;
    }
    if (!ok)
        *err = failure;
    return ok;
}

static bool show(struct table *table, const char *what, MYSQL_RES **rows, struct error *err)
{
    char *sql = mem_format("SHOW %s FROM %s", what, table->sql);
    bool ok = my_run(my_session_of(table->source), sql, rows, err);
    free(sql);
    return ok;
}

/* "*" leaves out invisible columns, and SHOW those that the user may not read; it takes both to
 * be sure of all. */
static bool describe_columns(struct table *table, struct error *err)
{
    enum { NAME, TYPE, COLLATION, NULLABLE, EXTRA = 6 };
    MYSQL_RES *rows;
    if (!visit_fields(table, "*", NULL, NULL, err) || !show(table, "FULL COLUMNS", &rows, err))
        return false;
    struct buffer names = {0};
    MYSQL_ROW row;
    while ((row = mysql_fetch_row(rows))) {
        buffer_add_text(&names, names.length ? ", " : "");
        my_add_name(&names, row[NAME]);
    }
    bool ok = visit_fields(table, buffer_text(&names), table->where, add_column, err);
    mysql_data_seek(rows, 0);
    for (size_t i = 0; i < table->column_count && (row = mysql_fetch_row(rows)); i++) {
        struct column *column = &table->columns[i];
        const char *extra = row[EXTRA] ? row[EXTRA] : "";
        if (column->type.family != FAMILY_JSON) {
            free(column->type_name);
            column->type_name = mem_string(row[TYPE]);
        }
        column->not_null = strcmp(row[NULLABLE], "NO") == 0;
        column->is_generated = strstr(extra, " GENERATED"); /* not DEFAULT_GENERATED */
        column->updates_itself = strcasestr(extra, "on update");
        if (row[COLLATION])
            my_classify_charset(column, row[COLLATION]);
    }
    buffer_free(&names);
    mysql_free_result(rows);
    return ok;
}

/* The server lists the primary key first, and each index's columns in order. */
static bool describe_key(struct table *table, struct error *err)
{
    enum { NOT_UNIQUE = 1, PLACE = 3, COLUMN };
    MYSQL_RES *rows;
    if (!show(table, "KEYS", &rows, err))
        return false;
    bool is_usable = false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        if (strcmp(row[PLACE], "1") == 0) {
            if (is_usable && table->key_count)
                break;
            is_usable = strcmp(row[NOT_UNIQUE], "0") == 0;
            table->key_count = 0;
        }
        size_t index = row[COLUMN] ? table_find_column(table, row[COLUMN]) : table->column_count;
        /* A system-versioned table adds this hidden column, which all current rows share. */
        if (index == table->column_count && row[COLUMN] && strcmp(row[COLUMN], "row_end") == 0)
            continue;
        is_usable = is_usable && index < table->column_count && table->columns[index].not_null;
        *ARRAY_PUSH(table->key, table->key_count) = index;
    }
    table->key_count = is_usable ? table->key_count : 0;
    mysql_free_result(rows);
    return true;
}

bool my_describe(struct source *source, const struct table_request *request, struct table *table,
                 struct error *err)
{
    if (request->query)
        return describe_query(request->query, table, err);
    return find_table(my_session_of(source), request->name, table, err) &&
           describe_columns(table, err) &&
           (!table->declares_constraints || describe_key(table, err));
}
