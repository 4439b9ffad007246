#include "command/verify/selection.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "compare/flags.h"
#include "engine/dialect.h"

struct table_search {
    struct verify_selection *selection;
    const struct verify_settings *settings;
    const struct connectors *connectors;
    const struct database *database;
    struct table **tables; /* the description of each selected table */
    size_t table_count;
};

struct captured_table selected_table_name(const struct selected_table *selected,
                                          const struct connectors *connectors)
{
    const char *database = connectors->current.database;
    return (struct captured_table){database ? database : connectors->container, selected->schema,
                                   selected->table};
}

/* The length of NAME in "NAME=TOPIC" or "NAME". */
static size_t name_length(const char *item)
{
    const char *equals = strrchr(item, '=');
    return equals && !strchr(equals, '"') ? (size_t)(equals - item) : strlen(item);
}

static char *fold_name(const struct table_search *search, const struct sql_name *name, size_t part)
{
    char *text = mem_string(name->parts[part]);
    bool is_folded =
        !name->quoted[part] && search->connectors->current.profile->folds_names_to_upper;
    for (char *at = text; is_folded && *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return text;
}

/* In the captured database, use the catalogue's spelling. In a copy, use the name as typed. */
static bool set_names(const struct table_search *search, struct selected_table *selected,
                      const struct table *table, const char *typed, struct error *err)
{
    bool is_capturable = database_is_capturable(search->database);
    bool is_original =
        is_capturable && search->database->profile == search->connectors->current.profile;
    struct sql_name name;
    bool ok = sql_name_parse(&name, is_original ? table->sql : typed, err);
    if (ok) {
        selected->table = fold_name(search, &name, name.count - 1);
        selected->schema = name.count > 1 ? fold_name(search, &name, name.count - 2) : NULL;
        selected->name = mem_string(is_capturable ? table->name : typed);
    }
    sql_name_free(&name);
    return ok;
}

/* A copy may have no schemas, so retry with the bare name. */
static struct table *describe(const struct table_search *search, struct selected_table *selected,
                              const char *typed, struct error *err)
{
    struct source *source = search->database->source;
    selected->request = mem_string(typed);
    struct table *table = source_describe(source, &(struct table_request){.name = typed}, err);
    const char *dot = strrchr(typed, '.');
    if (table || !dot || database_is_capturable(search->database))
        return table;
    free(selected->request);
    selected->request = mem_string(dot + 1);
    return source_describe(source, &(struct table_request){.name = selected->request}, err);
}

static void add_stream(struct selected_table *selected, char *topic,
                       const struct connector *connector, size_t lob_column)
{
    *ARRAY_PUSH(selected->streams, selected->stream_count) =
        (struct topic_stream){topic, connector, lob_column, false};
}

static bool names_table(const struct selected_table *selected, const char *item, size_t length)
{
    char *text = mem_substring(item, length);
    struct sql_name name;
    struct error ignored;
    bool matches = sql_name_parse(&name, text, &ignored) &&
                   text_equal_folded(name.parts[name.count - 1], selected->table) &&
                   (name.count < 2 || !selected->schema ||
                    text_equal_folded(name.parts[name.count - 2], selected->schema));
    sql_name_free(&name);
    free(text);
    return matches;
}

const char *selected_table_setting(const struct selected_table *selected, const char *item)
{
    const char *equals = strchr(item, '=');
    size_t length = equals ? (size_t)(equals - item) : strlen(item);
    return !item[length] ? item : names_table(selected, item, length) ? item + length + 1 : NULL;
}

static bool add_streams(const struct table_search *search, struct selected_table *selected,
                        const struct table *table, const char *given_topic, struct error *err)
{
    const struct connector *connector = &search->connectors->current;
    struct captured_table name = selected_table_name(selected, search->connectors);
    char *topic = given_topic ? mem_string(given_topic) : connector_topic(connector, &name, err);
    if (!topic)
        return false;
    const struct strings *former = &search->settings->confluent_topics;
    for (size_t i = 0; i < former->count; i++) {
        const char *earlier = selected_table_setting(selected, former->items[i]);
        if (earlier && strcmp(earlier, topic) != 0)
            add_stream(selected, mem_string(earlier), &search->connectors->former, NO_COLUMN);
    }
    add_stream(selected, topic, connector, NO_COLUMN);
    selected->topic = topic;
    /* Only OSO's and Confluent's connectors write LOB topics. */
    const struct cdc_profile *lob_profile = search->connectors->former.profile;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        char *own = lob_profile->is_lob(column) && !connector_omits(connector, &name, column)
                        ? connector_lob_topic(connector, &name, column->name)
                        : NULL;
        if (own) {
            add_stream(selected, own, connector, i);
            strings_add(&selected->lob_columns, column->name);
        }
    }
    return selected->stream_count <= STREAM_LIMIT ||
           error_set(err, ERROR_USAGE,
                     "%s has more than %d topics, the limit; give --lob-columns skip",
                     selected->name, STREAM_LIMIT);
}

/* The database's catalog says what the connector does only if it is of the connector's engine. */
static const struct cdc_database *captured_catalog(const struct table_search *search)
{
    const struct cdc_profile *profile = search->database->profile;
    return cdc_database_of(profile == search->connectors->current.profile ? profile : NULL);
}

static void find_children(const struct table_search *search, const char *sql, struct strings *cells)
{
    const struct cdc_database *catalog = captured_catalog(search);
    if (catalog->child_tables)
        catalog->child_tables(search->database->source, &search->connectors->current, sql, cells);
}

static bool is_captured(const struct table_search *search, char *schema, char *table)
{
    struct captured_table name = selected_table_name(
        &(struct selected_table){.schema = schema, .table = table}, search->connectors);
    return connector_captures(&search->connectors->current, &name);
}

static bool add_table(struct table_search *search, const char *typed, const char *topic,
                      struct error *err)
{
    struct selected_table *selected =
        ARRAY_PUSH(search->selection->items, search->selection->count);
    struct table *table = describe(search, selected, typed, err);
    if (!table)
        return err->kind == ERROR_NO_TABLE
                   ? error_advise(err, "check --table, and the user's grants")
                   : false;
    *ARRAY_PUSH(search->tables, search->table_count) = table;
    struct strings children = {0};
    find_children(search, table->sql, &children);
    selected->has_children = children.count > 0;
    strings_free(&children);
    const struct cdc_database *catalog = captured_catalog(search);
    if (catalog->custom_columns)
        catalog->custom_columns(search->database->source, table->sql, &selected->custom_columns);
    return set_names(search, selected, table, typed, err) &&
           add_streams(search, selected, table, topic, err);
}

/* Adds the table's partitions that have topics of their own: all, or those that are captured. */
static bool add_partitions(struct table_search *search, const char *sql, bool takes_all,
                           struct error *err)
{
    struct strings cells = {0};
    find_children(search, sql, &cells);
    bool ok = true;
    for (size_t i = 0; ok && i < cells.count; i += CHILD_CELLS) {
        char **child = &cells.items[i];
        if (*child[CHILD_IS_PARTITION] == 't' &&
            (takes_all || is_captured(search, child[CHILD_SCHEMA], child[CHILD_NAME])))
            ok = add_table(search, child[CHILD_SQL], NULL, err);
    }
    strings_free(&cells);
    return ok;
}

static bool add_table_or_partitions(struct table_search *search, const char *typed,
                                    struct error *err)
{
    size_t before = search->selection->count;
    struct table *table =
        search->database->ops->child_tables
            ? source_describe(search->database->source, &(struct table_request){.name = typed}, err)
            : NULL;
    bool ok = !table || add_partitions(search, table->sql, true, err);
    table_free(table);
    return ok && (search->selection->count > before || add_table(search, typed, NULL, err));
}

static bool add_named(struct table_search *search, struct error *err)
{
    const struct strings *items = &search->settings->tables;
    bool ok = true;
    for (size_t i = 0; ok && i < items->count; i++) {
        const char *item = items->items[i];
        size_t length = name_length(item);
        char *typed = mem_substring(item, length);
        ok = !item[length] || item[length + 1] ||
             error_set(err, ERROR_USAGE, "--table %s names no topic after its =", item);
        ok = ok && (item[length] ? add_table(search, typed, item + length + 1, err)
                                 : add_table_or_partitions(search, typed, err));
        free(typed);
    }
    return ok;
}

/* A pattern that matches nothing may stand for tables that are hidden from this user. */
static void note_unmatched(const struct table_search *search, const struct table_list *list)
{
    if (!search->database->ops->hides_unreadable_tables)
        return;
    struct captured_table *tables = mem_alloc(list->count + 1, sizeof *tables);
    for (size_t i = 0; i < list->count; i++)
        tables[i] = selected_table_name(
            &(struct selected_table){.schema = list->items[i].schema, .table = list->items[i].name},
            search->connectors);
    connector_unmatched(&search->connectors->current, tables, list->count,
                        &search->selection->unmatched);
    free(tables);
}

static bool add_captured(struct table_search *search, struct error *err)
{
    struct table_list list = {0};
    bool ok = database_list_tables(search->database, &list, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        const struct listed_table *listed = &list.items[i];
        size_t before = search->selection->count;
        ok = add_partitions(search, listed->sql, false, err);
        if (ok && search->selection->count == before &&
            is_captured(search, listed->schema, listed->name))
            ok = add_table(search, listed->sql, NULL, err);
    }
    note_unmatched(search, &list);
    table_list_free(&list);
    return ok &&
           (search->selection->count || error_set(err, ERROR_USAGE,
                                                  "the connector captures none of the tables that "
                                                  "this user can see; name them with --table"));
}

static bool check_former_topics(const struct table_search *search, struct error *err)
{
    const struct strings *items = &search->settings->confluent_topics;
    for (size_t i = 0; i < items->count; i++) {
        size_t users = 0;
        for (size_t j = 0; j < search->selection->count; j++)
            users += selected_table_setting(&search->selection->items[j], items->items[i]) != NULL;
        if (users != 1)
            return error_set(
                err, ERROR_USAGE,
                "--confluent-topic %s must name one of the tables, as in OWNER.TABLE=TOPIC",
                items->items[i]);
    }
    return true;
}

static void note_shared_topics(const struct verify_selection *selection)
{
    const struct selected_table *end = selection->items + selection->count;
    for (struct selected_table *selected = selection->items; selected < end; selected++) {
        for (const struct selected_table *other = selection->items; other < end; other++)
            selected->shares_topic |= strcmp(selected->topic, other->topic) == 0 &&
                                      strcmp(selected->name, other->name) != 0;
    }
}

/* The target's own columns are known only when each table is read. */
static bool check_column_names(const struct table_search *search, struct error *err)
{
    struct compare_settings of_source = search->settings->compare;
    const struct strings *mapped = &search->settings->compare.mapped_columns;
    of_source.mapped_columns = of_source.expressions[TARGET] = (struct strings){0};
    for (size_t i = 0; i < mapped->count; i++) {
        bool is_known = false;
        for (size_t j = 0; strchr(mapped->items[i], '=') && j < search->table_count; j++)
            is_known |= flag_column(search->tables[j], flag_name(mapped->items[i])) <
                        search->tables[j]->column_count;
        if (!is_known)
            return error_set(err, ERROR_USAGE,
                             "--map-column %s must name a source column and then a target column",
                             mapped->items[i]);
    }
    return compare_check_names(&of_source, search->tables, search->table_count, err);
}

bool verify_selection_find(struct verify_selection *selection,
                           const struct verify_settings *settings,
                           const struct connectors *connectors, const struct database *database,
                           struct error *err)
{
    struct table_search search = {selection, settings, connectors, database, NULL, 0};
    bool ok = (settings->tables.count ? add_named : add_captured)(&search, err) &&
              check_former_topics(&search, err);
    if (ok)
        note_shared_topics(selection);
    /* The columns' flags may name a table by its owner, whatever this database calls it. */
    for (size_t i = 0; ok && i < search.table_count; i++) {
        free(search.tables[i]->name);
        search.tables[i]->name = mem_string(selection->items[i].name);
    }
    ok = ok && check_column_names(&search, err);
    for (size_t i = 0; i < search.table_count; i++)
        table_free(search.tables[i]);
    free(search.tables);
    return ok;
}

void verify_selection_free(struct verify_selection *selection)
{
    for (struct selected_table *selected = selection->items; selection->count--; selected++) {
        for (size_t i = 0; i < selected->stream_count; i++)
            free((char *)selected->streams[i].topic);
        free(selected->streams);
        strings_free(&selected->lob_columns);
        strings_free(&selected->custom_columns);
        free(selected->name);
        free(selected->request);
        free(selected->schema);
        free(selected->table);
    }
    free(selection->items);
    strings_free(&selection->unmatched);
    *selection = (struct verify_selection){0};
}
