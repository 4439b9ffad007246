#include "command/apply/routes.h"

#include <stdlib.h>

#include "base/text.h"

/* Names that pass unchanged through a connector's templates, and through most routers. */
static const char *const marks[] = {"zqDATABASEzq", "zqSCHEMAzq", "zqTABLEzq", "zqCOLUMNzq"};
enum { MARK_DATABASE, MARK_SCHEMA, MARK_TABLE, MARK_COLUMN, MARK_COUNT };

static size_t mark_at(const char *pattern)
{
    size_t mark = 0;
    while (mark < MARK_COUNT && !slice_starts_with(slice_of(pattern), marks[mark]))
        mark++;
    return mark;
}

/* A mark stands for a name without `separator`: the shortest that fits. */
static bool match(const char *pattern, const char *name, char separator, struct slice *found)
{
    size_t mark;
    while ((mark = mark_at(pattern)) == MARK_COUNT) {
        if (*pattern != *name || !*pattern)
            return *pattern == *name;
        pattern++, name++;
    }
    for (size_t length = 1; name[length - 1] && name[length - 1] != separator; length++) {
        if (match(pattern + strlen(marks[mark]), name + length, separator, found)) {
            found[mark] = (struct slice){name, length};
            return true;
        }
    }
    return false;
}

static char *owned(struct slice text)
{
    return text.data ? mem_substring(text.data, text.length) : NULL;
}

static const char *part_from_end(const struct sql_name *name, size_t place)
{
    return name->count > place ? name->parts[name->count - 1 - place] : NULL;
}

static bool names(const struct sql_name *name, const struct captured_table *table)
{
    const char *schema = part_from_end(name, 1);
    if (table->name && name->quoted[name->count - 1] &&
        strcmp(part_from_end(name, 0), table->name) != 0)
        return false;
    return table->name && text_equal_folded(part_from_end(name, 0), table->name) &&
           (!schema || !table->schema || text_equal_folded(schema, table->schema));
}

static bool add_mapping(struct routes *routes, const char *item, struct error *err)
{
    struct table_mapping *mapping = ARRAY_PUSH(routes->mappings, routes->mapping_count);
    size_t length = 0;
    for (bool is_quoted = false; item[length] && (is_quoted || item[length] != '='); length++)
        is_quoted ^= item[length] == '"';
    char *source = mem_substring(item, length);
    bool ok = sql_name_parse(&mapping->source, source, err) &&
              (!item[length] || sql_name_parse(&mapping->target, item + length + 1, err));
    free(source);
    if (!ok)
        return error_wrap(err, "--table %s", item);
    struct captured_table table = {routes->connector->database, part_from_end(&mapping->source, 1),
                                   part_from_end(&mapping->source, 0)};
    struct error unnamed;
    mapping->topic = table.schema ? connector_topic(routes->connector, &table, &unnamed) : NULL;
    return true;
}

char *routes_describe(const struct routes *routes)
{
    struct buffer out = {0};
    for (size_t i = 0; i < routes->settings->topics.count; i++)
        buffer_addf(&out, "%s%s", i ? " or " : "", routes->settings->topics.items[i]);
    for (const char *at = out.length ? "" : routes->pattern; *at;) {
        size_t mark = mark_at(at);
        buffer_add(&out, mark < MARK_COUNT ? "*" : at, 1);
        at += mark < MARK_COUNT ? strlen(marks[mark]) : 1;
    }
    return buffer_take(&out);
}

static bool check_column_lists(const char *flag, const struct strings *items, struct error *err)
{
    for (size_t i = 0; i < items->count; i++) {
        if (!strchr(items->items[i], '='))
            return error_set(err, ERROR_USAGE, "%s takes TABLE=A,B, not '%s'", flag,
                             items->items[i]);
    }
    return true;
}

bool routes_init(struct routes *routes, const struct apply_settings *settings,
                 const struct connector *connector, struct error *err)
{
    *routes = (struct routes){.settings = settings, .connector = connector};
    for (size_t i = 0; i < settings->tables.count; i++) {
        if (!add_mapping(routes, settings->tables.items[i], err))
            return false;
    }
    if (!check_column_lists("--key", &settings->keys, err) ||
        !check_column_lists("--nclob", &settings->nclobs, err))
        return false;
    struct captured_table any = {connector->database ? connector->database : marks[MARK_DATABASE],
                                 marks[MARK_SCHEMA], marks[MARK_TABLE]};
    routes->pattern = connector_topic(connector, &any, err);
    if (settings->topics.count)
        return true;
    if (!routes->pattern)
        return error_set(err, ERROR_USAGE,
                         "%s does not say how its topics are named; give it topic.prefix, or name "
                         "them with --topic",
                         settings->input);
    char *described = routes_describe(routes);
    bool matches_any = strcmp(described, "*") == 0;
    free(described);
    return !matches_any || routes->mapping_count ||
           error_set(err, ERROR_USAGE,
                     "the connector's topics have only their tables' names, so any topic could be "
                     "one; name the tables with --table");
}

void routes_free(struct routes *routes)
{
    for (size_t i = 0; i < routes->mapping_count; i++) {
        sql_name_free(&routes->mappings[i].source);
        sql_name_free(&routes->mappings[i].target);
        free(routes->mappings[i].topic);
    }
    for (size_t i = 0; i < routes->learned_count; i++) {
        free(routes->learned[i].topic);
        route_free(&routes->learned[i].route);
    }
    free(routes->learned);
    free(routes->mappings);
    free(routes->pattern);
}

static bool is_named(const struct strings *topics, const char *topic)
{
    for (size_t i = 0; i < topics->count; i++) {
        if (strcmp(topics->items[i], topic) == 0)
            return true;
    }
    return false;
}

static bool is_for_the_connector_itself(const struct routes *routes, const char *topic)
{
    static const char *const settings[] = {
        "redo.log.topic.name", "heartbeat.topic.name", "redo.log.corruption.topic",
        "schema.history.internal.kafka.topic", "signal.kafka.topic"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (strcmp(properties_get(&routes->connector->properties, settings[i], ""), topic) == 0)
            return true;
    }
    return slice_starts_with(slice_of(topic), "__");
}

static const struct table_mapping *mapping_for_topic(const struct routes *routes, const char *topic)
{
    for (size_t i = 0; i < routes->mapping_count; i++) {
        if (routes->mappings[i].topic && strcmp(routes->mappings[i].topic, topic) == 0)
            return &routes->mappings[i];
    }
    return NULL;
}

static struct topic_route route_of(const char *database, const char *schema, const char *table)
{
    return (struct topic_route){mem_string(database), mem_string(schema), mem_string(table)};
}

bool routes_may_have_dots(const struct routes *routes, const char *topic)
{
    struct slice found[MARK_COUNT];
    if (!routes->pattern || routes->settings->topics.count ||
        is_for_the_connector_itself(routes, topic))
        return false;
    return !match(routes->pattern, topic, '.', found) && match(routes->pattern, topic, '\0', found);
}

void routes_learn(struct routes *routes, const char *topic, const struct captured_table *table)
{
    struct error unnamed;
    char *own = connector_topic(routes->connector, table, &unnamed);
    if (own && strcmp(own, topic) == 0 && !routes->settings->topics.count &&
        routes_want(routes, table))
        *ARRAY_PUSH(routes->learned, routes->learned_count) = (struct learned_route){
            mem_string(topic), route_of(table->database, table->schema, table->name)};
    free(own);
}

bool routes_find(const struct routes *routes, const char *topic, struct topic_route *route)
{
    for (size_t i = 0; i < routes->learned_count; i++) {
        const struct topic_route *known = &routes->learned[i].route;
        if (strcmp(routes->learned[i].topic, topic) == 0) {
            *route = route_of(known->database, known->schema, known->table);
            return true;
        }
    }
    const struct strings *topics = &routes->settings->topics;
    const struct table_mapping *mapping = mapping_for_topic(routes, topic);
    struct slice found[MARK_COUNT] = {0};
    bool is_taken = routes->pattern && match(routes->pattern, topic, '.', found) &&
                    !is_for_the_connector_itself(routes, topic);
    bool names_table = found[MARK_TABLE].data != NULL;
    const char *dot = strrchr(topic, '.');
    if (!names_table)
        found[MARK_TABLE] = slice_of(dot ? dot + 1 : topic);
    /* A topic's name has lost the characters that Kafka does not allow. */
    if (mapping && (!is_taken || names_table)) {
        found[MARK_SCHEMA] = slice_of(mapping->source.parts[mapping->source.count - 2]);
        found[MARK_TABLE] = slice_of(mapping->source.parts[mapping->source.count - 1]);
        is_taken = true;
    }
    *route = (struct topic_route){owned(found[MARK_DATABASE]), owned(found[MARK_SCHEMA]),
                                  owned(found[MARK_TABLE])};
    if (routes->mapping_count && names_table)
        is_taken &=
            routes_want(routes, &(struct captured_table){NULL, route->schema, route->table});
    is_taken = topics->count ? is_named(topics, topic) : is_taken;
    if (!is_taken)
        route_free(route);
    return is_taken;
}

char *routes_find_lob(const struct routes *routes, const struct topic_route *route,
                      const char *topic)
{
    const struct connector *connector = routes->connector;
    struct captured_table table = {connector->database ? connector->database : route->database,
                                   route->schema, route->table};
    char *pattern = connector_lob_topic(connector, &table, marks[MARK_COLUMN]);
    struct slice found[MARK_COUNT] = {0};
    char *column = pattern && match(pattern, topic, '.', found) ? owned(found[MARK_COLUMN]) : NULL;
    free(pattern);
    return column;
}

void route_free(struct topic_route *route)
{
    free(route->database);
    free(route->schema);
    free(route->table);
    *route = (struct topic_route){0};
}

bool table_mapping_matches(const struct table_mapping *mapping, const struct topic_route *route)
{
    return names(&mapping->source, &(struct captured_table){NULL, route->schema, route->table});
}

static const struct table_mapping *find_mapping(const struct routes *routes,
                                                const struct captured_table *table)
{
    const struct table_mapping *found = NULL;
    for (size_t i = 0; i < routes->mapping_count; i++) {
        const struct table_mapping *mapping = &routes->mappings[i];
        if (!names(&mapping->source, table))
            continue;
        if (strcmp(part_from_end(&mapping->source, 0), table->name) == 0)
            return mapping;
        found = found ? found : mapping;
    }
    return found;
}

bool routes_want(const struct routes *routes, const struct captured_table *table)
{
    if (routes->mapping_count)
        return find_mapping(routes, table) != NULL;
    return routes->settings->topics.count || !table->schema ||
           connector_captures(routes->connector, table);
}

const struct sql_name *routes_target(const struct routes *routes,
                                     const struct captured_table *table)
{
    const struct table_mapping *mapping = find_mapping(routes, table);
    return mapping && mapping->target.count ? &mapping->target : NULL;
}

void routes_columns(const struct strings *items, const struct captured_table *table,
                    struct strings *columns)
{
    for (size_t i = 0; !columns->count && i < items->count; i++) {
        const char *item = items->items[i], *equals = strrchr(item, '=');
        char *typed = mem_substring(item, (size_t)(equals - item));
        struct sql_name name;
        struct error ignored;
        if (sql_name_parse(&name, typed, &ignored) && names(&name, table))
            strings_split(columns, equals + 1, ',');
        sql_name_free(&name);
        free(typed);
    }
}
