/* The one query that reads a table. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/bigquery/internal.h"

void bigquery_add_snapshot(struct buffer *out, const struct table *table)
{
    if (((const struct bigquery_table *)table->state)->is_pinned)
        buffer_addf(out, " FOR SYSTEM_TIME AS OF TIMESTAMP '%s:00'", table->source->snapshot);
}

static void add_from(struct buffer *out, const struct table *table, const char *filter,
                     bool in_snapshot)
{
    buffer_addf(out, " FROM %s", table->sql);
    if (in_snapshot)
        bigquery_add_snapshot(out, table);
    sql_add_where(out, table->where, filter);
}

/* WITH RECURSIVE is allowed only at the top, so such a query is sent as it was written, from
 * between the brackets of sql_add_subquery. A scan's own filter is optional. */
static bool add_recursive_query(struct buffer *out, const struct table *table)
{
    if (!table->is_query || table->where || !strcasestr(table->sql, "RECURSIVE"))
        return false;
    buffer_add(out, table->sql + 1, (size_t)(strrchr(table->sql, ')') - table->sql - 1));
    return true;
}

/* BigQuery bills by the column, so a table gives only those that are wanted. A query gives all: a
 * column that it does not name cannot be selected. */
void bigquery_scan_sql(const struct table *table, const struct scan_request *request,
                       struct buffer *out)
{
    if (add_recursive_query(out, table))
        return;
    buffer_add_text(out, table->is_query         ? "SELECT *"
                         : request->column_count ? "SELECT"
                                                 : "SELECT 1");
    for (size_t i = 0; !table->is_query && i < request->column_count; i++) {
        size_t first = 0;
        while (request->columns[first] != request->columns[i])
            first++;
        if (first < i)
            continue;
        buffer_add_text(out, i ? ", " : " ");
        bigquery_add_column(out, &table->columns[request->columns[i]]);
    }
    add_from(out, table, request->filter, true);
}

const struct json *bigquery_dry_run(const struct table *table, struct error *err)
{
    struct bigquery_client *client = bigquery_source_of(table)->client;
    struct buffer sql = {0};
    struct arena arena = {0};
    struct bigquery_job job = {0};
    if (!add_recursive_query(&sql, table)) {
        buffer_add_text(&sql, table->is_query ? "SELECT *" : "SELECT 1");
        add_from(&sql, table, NULL, false);
    }
    struct json *configuration = bigquery_query_configuration(client, &arena, buffer_text(&sql));
    json_add_bool(&arena, configuration, "dryRun", true);
    const struct json *resource = bigquery_job_run(client, configuration, &job, err);
    const struct json *statistics = json_get(json_get(resource, "statistics"), "query");
    const struct json *schema = json_get(statistics, "schema");
    if (!resource) {
        bool is_mistyped = slice_starts_with(slice_of(job.reason), "invalid") ||
                           strcmp(job.reason, "notFound") == 0;
        err->kind = is_mistyped ? ERROR_USAGE : ERROR_READ;
        error_prefix(err, "BigQuery refuses the %s", table->is_query ? "query" : "filter");
    } else if (strcmp(json_text(statistics, "statementType"), "SELECT") != 0 || !schema) {
        /* A job may be a script, whose later statements could write. */
        error_fill(err, ERROR_USAGE, "the %s does not make a single SELECT; remove the rest",
                   table->is_query ? "query" : "filter");
        schema = NULL;
    }
    bigquery_job_free(&job);
    arena_free(&arena);
    buffer_free(&sql);
    return schema;
}

static struct json *configure(struct table *table, const char *sql, struct arena *arena)
{
    const struct bigquery_source *source = bigquery_source_of(table);
    const struct bigquery_client *client = source->client;
    struct bigquery_result *result = &((struct bigquery_table *)table->state)->result;
    struct json *configuration = bigquery_query_configuration(client, arena, sql);
    struct json *query = json_get(configuration, "query");
    if (source->max_bytes_billed)
        json_addf(arena, query, "maximumBytesBilled", "%" PRId64, source->max_bytes_billed);
    if (client->scratch_dataset) {
        result->scratch_table = bigquery_unique_name();
        struct json *destination = json_add(arena, query, "destinationTable", JSON_OBJECT);
        json_add_text(arena, destination, "projectId", client->billing_project);
        json_add_text(arena, destination, "datasetId", client->scratch_dataset);
        json_add_text(arena, destination, "tableId", result->scratch_table);
    }
    return configuration;
}

static bool advise(const struct table *table, struct error *err)
{
    const struct bigquery_table *state = table->state;
    const char *reason = state->result.job.reason;
    if (strcmp(reason, "bytesBilledLimitExceeded") == 0)
        return error_advise(err, "raise --max-bytes-billed or the connection's max_bytes_billed, "
                                 "or compare fewer columns or partitions");
    if (strcmp(reason, "responseTooLarge") == 0)
        return error_advise(err, "add scratch_dataset=DATASET to the endpoint or the saved "
                                 "connection, to hold the result");
    if (state->needs_partition_filter && strcmp(reason, "invalidQuery") == 0)
        return error_advise(err, "the table requires a filter on its partitioning column; give "
                                 "one with --where");
    if (state->is_pinned && bigquery_parse_cause(err->text) == BIGQUERY_CAUSE_TIME_TRAVEL)
        return error_advise(err, "%s",
                            bigquery_source_of(table)->is_snapshot_given
                                ? "give a snapshot time within the table's time travel window"
                                : "add time_travel=false to the endpoint or the saved connection, "
                                  "to read the table as it is");
    if (strcmp(reason, "accessDenied") == 0)
        return error_advise(err, "grant roles/bigquery.dataViewer on its dataset, and "
                                 "roles/bigquery.jobUser on the billing project");
    return false;
}

static bool check_policies(const struct json *statistics, struct error *err)
{
    bool hides_rows = json_is(
        json_get(json_get(statistics, "rowLevelSecurityStatistics"), "rowLevelSecurityApplied"),
        JSON_TRUE);
    bool hides_values = json_is(
        json_get(json_get(statistics, "dataMaskingStatistics"), "dataMaskingApplied"), JSON_TRUE);
    return !(hides_rows || hides_values) ||
           error_set(err, ERROR_READ,
                     "%s; if this account is allowed to see everything, add trust_policies=true to "
                     "the endpoint or the saved connection",
                     hides_rows ? "row-level security may hide rows"
                                : "data masking may hide values");
}

static bool run_query(struct table *table, const struct scan_request *request, struct error *err)
{
    struct bigquery_client *client = bigquery_source_of(table)->client;
    struct bigquery_table *state = table->state;
    struct bigquery_result *result = &state->result;
    struct buffer sql = {0};
    struct arena arena = {0};
    bigquery_scan_sql(table, request, &sql);
    const struct json *resource =
        bigquery_job_run(client, configure(table, buffer_text(&sql), &arena), &result->job, err);
    arena_free(&arena);
    buffer_free(&sql);
    if (!resource)
        return advise(table, err);
    if (!client->trusts_policies && !check_policies(json_get(resource, "statistics"), err))
        return false;
    const struct json *destination =
        json_get(json_get(json_get(resource, "configuration"), "query"), "destinationTable");
    if (destination)
        result->path =
            mem_format(BIGQUERY_TABLE_PATH, json_text(destination, "projectId"),
                       json_text(destination, "datasetId"), json_text(destination, "tableId"));
    const struct json *summary = bigquery_results(client, &result->job, 0, 0, err);
    if (!summary)
        return false;
    result->row = field_of_schema(json_get(summary, "schema"), &state->arena);
    result->rows = (uint64_t)json_integer(summary, "totalRows");
    return true;
}

/* Values are compared by the described type, so a result must have a compatible one. */
static bool reads_alike(const struct bigquery_field *a, const struct bigquery_field *b)
{
    bool both_decimal = (a->type == FIELD_NUMERIC || a->type == FIELD_BIGNUMERIC) &&
                        (b->type == FIELD_NUMERIC || b->type == FIELD_BIGNUMERIC);
    return (a->type == b->type || both_decimal) && a->is_repeated == b->is_repeated;
}

size_t bigquery_column_position(const struct bigquery_field *row, const struct column *column)
{
    size_t position = 0;
    while (position < row->member_count &&
           !(strcmp(row->members[position].name, column->name) == 0 &&
             reads_alike(&row->members[position], field_of_column(column))))
        position++;
    return position;
}

/* NULL if the result has them all. */
static const struct column *first_absent(const struct table *table,
                                         const struct scan_request *request)
{
    const struct bigquery_result *result = &((struct bigquery_table *)table->state)->result;
    for (size_t i = 0; i < request->column_count; i++) {
        const struct column *column = &table->columns[request->columns[i]];
        if (bigquery_column_position(&result->row, column) == result->row.member_count)
            return column;
    }
    return NULL;
}

bool bigquery_result_prepare(struct table *table, const struct scan_request *request,
                             struct error *err)
{
    struct bigquery_result *result = &((struct bigquery_table *)table->state)->result;
    const char *where = request->filter ? request->filter : "";
    if (result->job.id && strcmp(result->filter, where) == 0 && !first_absent(table, request))
        return true;
    bigquery_result_forget(table);
    result->filter = mem_string(where);
    if (run_query(table, request, err)) {
        const struct column *absent = first_absent(table, request);
        if (!absent)
            return true;
        error_fill(err, ERROR_READ, "the column %s changed its type during the run; run again",
                   absent->name);
    }
    err->kind = ERROR_READ;
    bigquery_result_forget(table);
    return false;
}

void bigquery_result_forget(struct table *table)
{
    struct bigquery_client *client = bigquery_source_of(table)->client;
    struct bigquery_result *result = &((struct bigquery_table *)table->state)->result;
    if (result->scratch_table) {
        char *url =
            bigquery_url(client, "projects/%s/datasets/%s/tables/%s", client->billing_project,
                         client->scratch_dataset, result->scratch_table);
        /* The verdict stands if this fails; the dataset's default expiration then removes the
         * table. */
        struct error ignored;
        google_send(client->auth, client->http,
                    &(struct http_request){.method = "DELETE", .url = url}, &client->reply,
                    &ignored);
        free(url);
        free(result->scratch_table);
    }
    bigquery_job_free(&result->job);
    free(result->filter);
    free(result->path);
    *result = (struct bigquery_result){0};
}
