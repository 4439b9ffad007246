#include "engine/mysql/views.h"

#include <stdlib.h>

#include "base/codec.h"

/* The cells of a row of the catalogue. */
enum { SCHEMA, NAME, ENGINE, CELLS };

static bool has_snapshots(const char *engine)
{
    static const char *const versioned[] = {"InnoDB", "RocksDB", "TokuDB"};
    for (size_t i = 0; i < COUNT_OF(versioned); i++) {
        if (slice_is_word(slice_of(engine), versioned[i]))
            return true;
    }
    return false;
}

void my_note_engine(struct table *table, const char *name, const char *engine)
{
    if (!has_snapshots(engine))
        strings_addf(&table->notes,
                     "%s is stored by %s, which has no snapshots: it was read as it stood at the "
                     "time",
                     name, engine);
}

/* `name` may be NULL. */
static bool ask(const struct table *view, const char *select, const char *schema, const char *name,
                struct strings *cells, struct error *err)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "%s WHERE table_schema = _utf8mb4 X'", select);
    hex_encode(&sql, slice_of(schema));
    if (name) {
        buffer_add_text(&sql, "' AND table_name = _utf8mb4 X'");
        hex_encode(&sql, slice_of(name));
    }
    buffer_add_char(&sql, '\'');
    bool ok = source_query_texts(view->source, buffer_text(&sql), cells, err);
    buffer_free(&sql);
    return ok;
}

/* A view has no engine. */
static bool list_tables(const struct table *view, const char *schema, struct strings *cells,
                        struct error *err)
{
    return ask(view,
               "SELECT table_schema, table_name, IFNULL(engine, '') AS engine "
               "FROM information_schema.tables",
               schema, NULL, cells, err);
}

/* The server writes each table of a definition as `schema`.`name`. `name` may be NULL. */
static bool mentions(const struct strings *definitions, const char *schema, const char *name)
{
    struct buffer quoted = {0};
    buffer_add_quoted(&quoted, slice_of(schema), '`');
    buffer_add_char(&quoted, '.');
    if (name)
        buffer_add_quoted(&quoted, slice_of(name), '`');
    bool is_found = false;
    for (size_t i = 0; i < definitions->count; i++)
        is_found |= strstr(definitions->items[i], buffer_text(&quoted)) != NULL;
    buffer_free(&quoted);
    return is_found;
}

struct view_search {
    struct table *view;
    struct strings schemas;
    struct strings found; /* the schema and name of the view, then of all that it reads */
};

static bool add_if_new(struct view_search *search, const char *schema, const char *name)
{
    struct strings *found = &search->found;
    for (size_t i = 0; i < found->count; i += 2) {
        if (strcmp(found->items[i], schema) == 0 && strcmp(found->items[i + 1], name) == 0)
            return false;
    }
    strings_add(found, schema);
    strings_add(found, name);
    return true;
}

static bool note_hidden_definition(struct table *view, const char *schema, const char *name,
                                   struct error *err)
{
    struct strings tables = {0};
    bool ok = list_tables(view, schema, &tables, err);
    for (size_t i = 0; ok && i < tables.count; i += CELLS) {
        char **row = &tables.items[i];
        if (!*row[ENGINE] || has_snapshots(row[ENGINE]))
            continue;
        strings_addf(&view->notes,
                     "%s.%s may read a table that has no snapshots, such as %s (%s); GRANT SHOW "
                     "VIEW to be sure",
                     schema, name, row[NAME], row[ENGINE]);
        break;
    }
    strings_free(&tables);
    return ok;
}

static bool follow_view(struct view_search *search, const char *schema, const char *name,
                        struct error *err)
{
    struct table *view = search->view;
    struct strings definitions = {0}, tables = {0};
    bool ok = ask(view, "SELECT IFNULL(view_definition, '') AS d FROM information_schema.views",
                  schema, name, &definitions, err);
    if (ok && !(definitions.count && *definitions.items[0]))
        ok = note_hidden_definition(view, schema, name, err);
    for (size_t i = 0; ok && i < search->schemas.count; i++) {
        if (mentions(&definitions, search->schemas.items[i], NULL))
            ok = list_tables(view, search->schemas.items[i], &tables, err);
    }
    for (size_t i = 0; ok && i < tables.count; i += CELLS) {
        char **row = &tables.items[i];
        if (!mentions(&definitions, row[SCHEMA], row[NAME]) ||
            !add_if_new(search, row[SCHEMA], row[NAME]))
            continue;
        char *whole = mem_format("%s.%s", row[SCHEMA], row[NAME]);
        if (*row[ENGINE])
            my_note_engine(view, whole, row[ENGINE]);
        else
            ok = follow_view(search, row[SCHEMA], row[NAME], err);
        free(whole);
    }
    strings_free(&definitions);
    strings_free(&tables);
    return ok;
}

bool my_note_view(struct table *view, const char *schema, const char *name, struct error *err)
{
    struct view_search search = {.view = view};
    add_if_new(&search, schema, name);
    bool ok =
        source_query_texts(view->source, "SELECT schema_name FROM information_schema.schemata",
                           &search.schemas, err) &&
        follow_view(&search, schema, name, err);
    strings_free(&search.schemas);
    strings_free(&search.found);
    return ok;
}
