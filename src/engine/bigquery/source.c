#include "engine/bigquery/internal.h"

#include <stdlib.h>

#include "engine/stall.h"
#include "value/spelling.h"

/* A job that names no table runs in the US, which an organisation may forbid. */
static bool run_clock_job(struct bigquery_client *client, const struct json *configuration,
                          struct bigquery_job *job, struct error *err)
{
    if (bigquery_job_run(client, configuration, job, err))
        return true;
    if (client->location || bigquery_parse_cause(err->text) != BIGQUERY_CAUSE_LOCATION)
        return false;
    struct error ignored;
    const struct json *dataset = client->dataset
                                     ? bigquery_call(client, "GET",
                                                     bigquery_url(client, "projects/%s/datasets/%s",
                                                                  client->project, client->dataset),
                                                     NULL, &ignored)
                                     : NULL;
    if (!*json_text(dataset, "location"))
        return error_advise(err, "add location=LOCATION to the endpoint or the saved connection");
    client->location = mem_string(json_text(dataset, "location"));
    return bigquery_job_run(client, configuration, job, err) != NULL;
}

/* The time comes from BigQuery: ours may be ahead, which it refuses, or behind its last write. */
static bool choose_snapshot(struct bigquery_source *source, struct error *err)
{
    struct bigquery_client *client = source->client;
    struct arena arena = {0};
    struct buffer text = {0};
    struct bigquery_job job = {0};
    struct json *configuration =
        bigquery_query_configuration(client, &arena, "SELECT CURRENT_TIMESTAMP()");
    json_remove(json_get(configuration, "query"), "defaultDataset");
    const struct json *results = run_clock_job(client, configuration, &job, err)
                                     ? bigquery_results(client, &job, 0, 1, err)
                                     : NULL;
    if (strcmp(job.reason, "accessDenied") == 0)
        error_suffix(err, "grant roles/bigquery.jobUser on %s, or name another billing_project",
                     client->billing_project);
    if (results) {
        const struct json *row = json_first(json_get(results, "rows"));
        struct value now;
        if (field_decode(&(struct bigquery_field){.type = FIELD_TIMESTAMP},
                         json_get(json_first(json_get(row, "f")), "v"), &now, &arena, &text) &&
            now.kind == VALUE_INSTANT) {
            value_format(&text, &now);
            source->source.snapshot = buffer_take(&text);
        } else {
            error_fill(err, ERROR_SETUP,
                       "%s does not send timestamps in microseconds, as BigQuery does; use another "
                       "emulator",
                       client->api_endpoint);
        }
    }
    bigquery_job_free(&job);
    buffer_free(&text);
    arena_free(&arena);
    return source->source.snapshot != NULL;
}

static bool take_given_snapshot(struct bigquery_source *source,
                                const struct source_settings *settings, struct error *err)
{
    struct value moment = read_timestamp(slice_of(settings->snapshot), &(struct spelling){0});
    if (moment.kind != VALUE_INSTANT || !source->client->uses_time_travel)
        return error_set(err, ERROR_USAGE,
                         "--%s-snapshot takes a time with its offset, such as "
                         "2025-03-04T22:00:00Z, and needs time travel",
                         settings->side);
    struct buffer text = {0};
    value_format(&text, &moment);
    source->source.snapshot = buffer_take(&text);
    source->is_snapshot_given = true;
    return true;
}

static void close_source(struct source *source)
{
    strings_free(&((struct bigquery_source *)source)->reported_fallbacks);
    bigquery_client_close(((struct bigquery_source *)source)->client);
    free(source);
}

static struct source *open_source(const struct source_settings *settings, struct error *err)
{
    struct bigquery_source *source = mem_alloc(1, sizeof *source);
    *source = (struct bigquery_source){.source.dialect = &bigquery_dialect,
                                       .client = bigquery_client_open(settings->endpoint, err),
                                       .max_bytes_billed = settings->max_bytes_billed,
                                       .max_connections = settings->max_connections,
                                       .memory = settings->memory};
    if (source->client && source->client->max_bytes_billed && !source->max_bytes_billed)
        source->max_bytes_billed = strtoll(source->client->max_bytes_billed, NULL, 10);
    if (source->client)
        source->client->stall_seconds = stall_seconds(settings->stall_seconds);
    if (source->client &&
        (settings->snapshot ? take_given_snapshot(source, settings, err)
                            : !source->client->uses_time_travel || choose_snapshot(source, err)))
        return &source->source;
    close_source(&source->source);
    return NULL;
}

static void forget_table(struct table *table)
{
    struct bigquery_table *state = table->state;
    if (!state)
        return;
    bigquery_result_forget(table);
    arena_free(&state->arena);
    free(state);
}

static void explain_scan(const struct table *table, const struct scan_request *request,
                         struct buffer *out)
{
    if (!bigquery_needs_job(table, request))
        buffer_add_text(out, "/* only if the Storage Read API cannot read the table */ ");
    bigquery_scan_sql(table, request, out);
}

static bool is_unreachable(const struct source *source)
{
    return ((const struct bigquery_source *)source)->client->is_unreachable;
}

/* Any answer will do, even a refusal. The snapshot is a time, so it cannot be lost. */
static bool reach_again(struct source *source, struct error *err)
{
    struct bigquery_client *client = ((struct bigquery_source *)source)->client;
    bigquery_call(client, "GET",
                  bigquery_url(client, "projects/%s/datasets?maxResults=1", client->project), NULL,
                  err);
    return !client->is_unreachable;
}

const struct source_ops bigquery_ops = {
    .takes_snapshot = true,
    .open = open_source,
    .close = close_source,
    .is_broken = is_unreachable,
    .recover = reach_again,
    .identify = bigquery_identify,
    .list_schemas = bigquery_list_schemas,
    .list_tables = bigquery_list_tables,
    .describe = bigquery_describe,
    .forget_table = forget_table,
    .scan_open = bigquery_scan_open,
    .scan_next = bigquery_scan_next,
    .scan_close = bigquery_scan_close,
    .scan_sql = explain_scan,
};
