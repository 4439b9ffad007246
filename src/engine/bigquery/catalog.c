/* Finding and describing tables. These calls run no query and cost nothing. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "engine/bigquery/internal.h"
#include "engine/listing.h"
#include "value/spelling.h"

#define NAME_A_DATASET "name one in the endpoint, as bigquery://PROJECT/DATASET"

/* Every string is owned. */
struct table_reference {
    char *project, *dataset, *table;
    bool dataset_is_exact, table_is_exact;
};

static void place_free(struct table_reference *place)
{
    free(place->project);
    free(place->dataset);
    free(place->table);
}

/* Cuts off what follows the last of the separators, or takes all that is left. A name has no dots,
 * so quotes may be around each part or around them all. */
static char *take_last_part(struct buffer *name, const char *separators, const bool *quoted,
                            bool *is_exact)
{
    size_t start = name->length;
    while (start && !strchr(separators, name->data[start - 1]))
        start--;
    char *part = mem_substring(buffer_text(name) + start, name->length - start);
    *is_exact = quoted[start];
    name->length = start ? start - 1 : 0;
    return part;
}

static bool place_parse(struct table_reference *place, const struct bigquery_client *client,
                        const char *text, struct error *err)
{
    struct buffer name = {0};
    bool *quoted = mem_alloc(strlen(text) + 1, sizeof *quoted), in_quotes = false;
    for (const char *at = text; *at; at++) {
        if (*at == '`' || *at == '"') {
            in_quotes = !in_quotes;
        } else {
            quoted[name.length] = in_quotes;
            buffer_add_char(&name, *at);
        }
    }
    place->table = take_last_part(&name, ".", quoted, &place->table_is_exact);
    place->dataset = name.length ? take_last_part(&name, ".:", quoted, &place->dataset_is_exact)
                                 : mem_string(client->dataset);
    place->project = mem_string(name.length ? buffer_text(&name) : client->project);
    buffer_free(&name);
    free(quoted);
    if (in_quotes || !*place->table || (place->dataset && !*place->dataset))
        return error_set(err, ERROR_USAGE,
                         "'%s' is not a table's name; write [[PROJECT.]DATASET.]TABLE", text);
    return place->dataset ||
           error_set(err, ERROR_USAGE,
                     "'%s' names no dataset; write DATASET.TABLE, or " NAME_A_DATASET, text);
}

/* The caller frees it. */
static char *quoted_name(const char *project, const char *dataset, const char *table)
{
    const char *parts[] = {project, dataset, table};
    struct buffer sql = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_add_text(&sql, i ? "." : "");
        bigquery_add_quoted(&sql, slice_of(parts[i]), '`');
    }
    return buffer_take(&sql);
}

static bool is_not_found(const struct bigquery_client *client)
{
    return client->reply.http.status == 404;
}

/* The names of a dataset's tables or, if `dataset` is NULL, of the project's datasets. `types`,
 * which may be NULL, gets each table's type. */
static bool list_names(struct bigquery_client *client, const char *project, const char *dataset,
                       struct strings *names, struct strings *types, struct error *err)
{
    char *token = NULL;
    const struct json *page;
    do {
        char *first = dataset
                          ? bigquery_url(client, "projects/%s/datasets/%s/tables", project, dataset)
                          : bigquery_url(client, "projects/%s/datasets", project);
        struct buffer url = {0};
        buffer_addf(&url, "%s&maxResults=1000", first);
        if (token)
            http_add_field(&url, "pageToken", token);
        free(first);
        free(token);
        page = bigquery_call(client, "GET", buffer_take(&url), NULL, err);
        JSON_EACH (item, json_get(page, dataset ? "tables" : "datasets")) {
            if (!dataset)
                strings_add(names, json_text(json_get(item, "datasetReference"), "datasetId"));
            else
                strings_add(names, json_text(json_get(item, "tableReference"), "tableId"));
            if (types)
                strings_add(types, json_text(item, "type"));
        }
        token =
            *json_text(page, "nextPageToken") ? mem_string(json_text(page, "nextPageToken")) : NULL;
    } while (token);
    return page != NULL;
}

/* Gives `*name`, of a table in `dataset` or else of a dataset, the letter case that it really has.
 */
static bool respell(struct bigquery_client *client, const char *project, const char *dataset,
                    char **name, bool is_exact, struct error *err)
{
    struct strings names = {0};
    bool ok = list_names(client, project, dataset, &names, NULL, err);
    size_t matches = 0, found = 0;
    for (size_t i = 0; ok && i < names.count; i++) {
        bool is_same = strcmp(names.items[i], *name) == 0;
        if (is_same || (!is_exact && text_equal_folded(names.items[i], *name))) {
            found = i;
            matches = is_same ? 1 : matches + 1;
        }
        if (is_same)
            break;
    }
    if (ok && matches == 1) {
        free(*name);
        *name = mem_string(names.items[found]);
    } else if (ok && matches) {
        ok = error_set(err, ERROR_USAGE,
                       "several names differ from '%s' only in letter case; write it exactly",
                       *name);
    } else if (ok) {
        error_fill(err, ERROR_NO_TABLE, "%s has no %s '%s'", dataset ? dataset : project,
                   dataset ? "table" : "dataset", *name);
        ok = !dataset && text_suggest(err, *name, &names); /* commands suggest tables */
    }
    strings_free(&names);
    return ok;
}

/* A table's own identity says more; this serves for queries. */
char *bigquery_identify(struct source *source, const char *mark, const char *other_mark)
{
    (void)mark, (void)other_mark;
    const struct bigquery_client *client = ((struct bigquery_source *)source)->client;
    return mem_format("bigquery %s %s", client->api_endpoint, client->project);
}

bool bigquery_list_schemas(struct source *source, struct schema_list *list, struct error *err)
{
    struct bigquery_client *client = ((struct bigquery_source *)source)->client;
    list->kind = OWN_NAMED;
    if (client->dataset) {
        strings_add(&list->own, client->dataset);
        return true;
    }
    /* Tables can be read by name without the right to list datasets. */
    return list_names(client, client->project, NULL, &list->all, NULL, err) ||
           strcmp(client->reply.reason, "accessDenied") == 0;
}

bool bigquery_list_tables(struct source *source, const char *schema, struct table_list *list,
                          struct error *err)
{
    struct bigquery_client *client = ((struct bigquery_source *)source)->client;
    if (!schema && !client->dataset)
        return error_set(
            err, ERROR_USAGE,
            "there is no dataset to list; give --table DATASET.TABLE, or " NAME_A_DATASET);
    char *dataset = mem_string(schema ? schema : client->dataset);
    struct strings names = {0}, types = {0};
    bool ok = list_names(client, client->project, dataset, &names, &types, err) && names.count;
    /* An emulator may list no tables for a dataset that does not exist. */
    if (!ok && (is_not_found(client) || client->reply.json))
        ok = respell(client, client->project, NULL, &dataset, false, err) &&
             list_names(client, client->project, dataset, &names, &types, err);
    if (!ok && err->kind == ERROR_NO_TABLE)
        err->kind = ERROR_USAGE;
    for (size_t i = 0; ok && i < names.count; i++) {
        char *sql = quoted_name(client->project, dataset, names.items[i]);
        const char *type = types.items[i];
        table_list_add_kind(list, dataset, names.items[i],
                            strcmp(type, "MATERIALIZED_VIEW") == 0 ? "MATERIALIZED VIEW"
                            : strstr(type, "VIEW")                 ? "VIEW"
                                                                   : "TABLE",
                            sql);
        free(sql);
    }
    strings_free(&types);
    strings_free(&names);
    free(dataset);
    return ok;
}

static const struct json *get_table(struct bigquery_client *client,
                                    const struct table_reference *place, struct error *err)
{
    char *url = bigquery_url(client, "projects/%s/datasets/%s/tables/%s", place->project,
                             place->dataset, place->table);
    return bigquery_call(client, "GET", url, NULL, err);
}

static const struct json *find_table(struct bigquery_client *client, struct table_reference *place,
                                     struct error *err)
{
    const struct json *resource = get_table(client, place, err);
    if (!resource && is_not_found(client)) {
        struct error absent = *err;
        absent.kind = ERROR_NO_TABLE;
        if (respell(client, place->project, NULL, &place->dataset, place->dataset_is_exact, err) &&
            respell(client, place->project, place->dataset, &place->table, place->table_is_exact,
                    err))
            resource = get_table(client, place, err);
        else if (is_not_found(client) || strcmp(client->reply.reason, "accessDenied") == 0)
            *err = absent; /* nothing can be listed, so keep the first error */
        /* Falling back on the default dataset could compare a table with itself, after a typo. */
        if (!resource && err->kind == ERROR_NO_TABLE && client->dataset &&
            !text_equal_folded(client->dataset, place->dataset))
            error_suffix(err,
                         "for the table in %s, pair the names as --table SOURCE_NAME=TARGET_NAME",
                         client->dataset);
    }
    if (!resource && err->kind == ERROR_SETUP) {
        err->kind = ERROR_READ;
        if (strcmp(client->reply.reason, "accessDenied") == 0)
            error_suffix(err, "grant roles/bigquery.dataViewer on the dataset %s", place->dataset);
    }
    return resource;
}

/* `range_name` is what a query calls the table. */
static void add_columns(struct table *table, const struct json *schema, const char *range_name)
{
    struct bigquery_table *state = table->state;
    state->row = field_of_schema(schema, &state->arena);
    for (size_t i = 0; i < state->row.member_count; i++) {
        struct bigquery_field *field = &state->row.members[i];
        field->is_shadowed = strcasecmp(field->name, range_name) == 0;
        field_add_column(table, field);
    }
}

/* BigQuery does not enforce it, so the comparison may well find duplicates. */
static void add_key(struct table *table, const struct json *resource)
{
    const struct json *key = json_get(json_get(resource, "tableConstraints"), "primaryKey");
    JSON_EACH (name, json_get(key, "columns")) {
        size_t index = table_find_column(table, json_slice(name).data);
        if (index == table->column_count) {
            table->key_count = 0;
            return;
        }
        *ARRAY_PUSH(table->key, table->key_count) = index;
    }
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strcasestr(at, word)); at++) {
        if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[strlen(word)]))
            return true;
    }
    return false;
}

static void choose_moment(struct table *table, const char *name, const struct json *resource)
{
    struct bigquery_table *state = table->state;
    const char *type = json_text(resource, "type");
    if (*json_text(resource, "maxStaleness"))
        strings_addf(&table->notes, "%s may be as stale as its max_staleness allows", table->name);
    if (!table->source->snapshot || strcmp(type, "SNAPSHOT") == 0)
        return;
    /* A plain query is sure to see rows that were streamed a moment ago. */
    bool is_streamed = json_get(resource, "streamingBuffer");
    /* One statement cannot read a table at two moments. */
    const char *subquery = table->where ? strcasestr(table->where, "select") : NULL;
    bool is_in_filter = subquery && has_word(subquery, name);
    state->is_pinned = strcmp(type, "TABLE") == 0 && !is_streamed && !is_in_filter;
    if (!state->is_pinned)
        strings_addf(&table->notes, "%s %s, so it was read as of its own job and not the snapshot",
                     table->name,
                     is_streamed    ? "is being streamed to"
                     : is_in_filter ? "is named in its own filter"
                                    : "has no time travel");
}

/* Takes `text`. */
static const char *keep(struct bigquery_table *state, char *text)
{
    const char *copy = arena_copy(&state->arena, slice_of(text)).data;
    free(text);
    return copy;
}

/* A session can stand for a job only if every scan would give the same rows. */
static void allow_storage_read(struct table *table, const struct table_reference *place,
                               const struct json *resource)
{
    struct bigquery_table *state = table->state;
    bool is_frozen = strcmp(json_text(resource, "type"), "SNAPSHOT") == 0;
    /* Without a query, changes that BigQuery's CDC has not yet merged would be left out. */
    if (!(state->is_pinned || is_frozen) || table->where || state->needs_partition_filter ||
        *json_text(resource, "maxStaleness"))
        return;
    state->path =
        keep(state, mem_format(BIGQUERY_TABLE_PATH, place->project, place->dataset, place->table));
    state->policies_url = keep(state, bigquery_url(bigquery_source_of(table)->client,
                                                   BIGQUERY_TABLE_PATH "/rowAccessPolicies",
                                                   place->project, place->dataset, place->table));
    int64_t modified = json_integer(resource, "lastModifiedTime"); /* in milliseconds */
    bool is_unchanged = is_frozen;
    if (state->is_pinned && modified) {
        struct value snapshot =
            read_timestamp(slice_of(table->source->snapshot), &(struct spelling){0});
        is_unchanged = modified < snapshot.integer * 1000 + snapshot.nanos / 1000000;
    }
    bool do_rows_expire = json_get(json_get(resource, "timePartitioning"), "expirationMs");
    state->has_exact_count = is_unchanged && !do_rows_expire && *json_text(resource, "numRows");
}

static bool describe_table(struct table *table, const char *name, struct error *err)
{
    struct bigquery_client *client = bigquery_source_of(table)->client;
    struct bigquery_table *state = table->state;
    struct table_reference place = {0};
    const struct json *resource =
        place_parse(&place, client, name, err) ? find_table(client, &place, err) : NULL;
    if (resource) {
        bool is_ours = strcmp(place.project, client->project) == 0;
        table->name = mem_format("%s%s%s.%s", is_ours ? "" : place.project, is_ours ? "" : ".",
                                 place.dataset, place.table);
        table->sql = quoted_name(place.project, place.dataset, place.table);
        if (*json_text(resource, "id") && *json_text(resource, "creationTime"))
            table->identity = mem_format("bigquery %s %s", json_text(resource, "id"),
                                         json_text(resource, "creationTime"));
        table->declares_constraints = strcmp(json_text(resource, "type"), "TABLE") == 0;
        table->estimated_rows = table->where ? 0 : (uint64_t)json_integer(resource, "numRows");
        state->needs_partition_filter =
            json_is(json_get(resource, "requirePartitionFilter"), JSON_TRUE);
        add_columns(table, json_get(resource, "schema"), place.table);
        add_key(table, resource);
        choose_moment(table, place.table, resource);
        allow_storage_read(table, &place, resource);
    }
    place_free(&place);
    return resource && (!table->where || bigquery_dry_run(table, err));
}

static bool describe_query(struct table *table, const char *query, struct error *err)
{
    struct buffer sql = {0};
    sql_add_subquery(&sql, query);
    table->sql = buffer_take(&sql);
    table->name = mem_string("query");
    const struct json *schema = bigquery_dry_run(table, err);
    if (schema)
        add_columns(table, schema, "q");
    return schema != NULL;
}

bool bigquery_describe(struct source *source, const struct table_request *request,
                       struct table *table, struct error *err)
{
    table->state = mem_alloc(1, sizeof(struct bigquery_table));
    if (((struct bigquery_source *)source)->client->trusts_policies)
        strings_add(&table->notes,
                    "BigQuery's row access and masking policies were trusted to hide nothing");
    if (!(request->query ? describe_query(table, request->query, err)
                         : describe_table(table, request->name, err)))
        return false;
    return !((struct bigquery_source *)source)->is_snapshot_given ||
           ((struct bigquery_table *)table->state)->is_pinned ||
           error_set(err, ERROR_READ,
                     "only a plain table that is not being streamed to, or named in its own "
                     "filter, can be read as of a given "
                     "time; leave the snapshot flag out");
}
