#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/codec.h"
#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "engine/bigquery/client.h"

/* A job that failed may have been billed, so it is seldom retried. */
enum { JOB_TRIES = 4, LONGEST_POLL_SECONDS = 2 };

char *bigquery_unique_name(void)
{
    unsigned char bytes[16];
    random_bytes(bytes, sizeof bytes);
    struct buffer name = {0};
    buffer_add_text(&name, "cutover_");
    hex_encode(&name, (struct slice){(const char *)bytes, sizeof bytes});
    return buffer_take(&name);
}

struct json *bigquery_query_configuration(const struct bigquery_client *client, struct arena *arena,
                                          const char *sql)
{
    struct json *configuration = json_add(arena, NULL, NULL, JSON_OBJECT);
    json_add_text(arena, json_add(arena, configuration, "labels", JSON_OBJECT), "tool", "cutover");
    struct json *query = json_add(arena, configuration, "query", JSON_OBJECT);
    json_add_text(arena, query, "query", sql);
    json_add_bool(arena, query, "useLegacySql", false);
    json_add_bool(arena, query, "useQueryCache", false);
    if (client->dataset) {
        struct json *dataset = json_add(arena, query, "defaultDataset", JSON_OBJECT);
        json_add_text(arena, dataset, "projectId", client->project);
        json_add_text(arena, dataset, "datasetId", client->dataset);
    } else if (strstr(sql, "INFORMATION_SCHEMA")) {
        /* Left alone, it would describe the billing project. */
        struct json *property = json_add(
            arena, json_add(arena, query, "connectionProperties", JSON_ARRAY), NULL, JSON_OBJECT);
        json_add_text(arena, property, "key", "dataset_project_id");
        json_add_text(arena, property, "value", client->project);
    }
    return configuration;
}

/* `collection` is "jobs" or "queries". */
static struct buffer job_url(const struct bigquery_client *client, const struct bigquery_job *job,
                             const char *collection)
{
    char *base =
        bigquery_url(client, "projects/%s/%s/%s", client->billing_project, collection, job->id);
    struct buffer url = {0};
    buffer_add_text(&url, base);
    free(base);
    if (job->location)
        http_add_field(&url, "location", job->location);
    return url;
}

/* A job that exists may be unknown for a moment. */
static const struct json *fetch_job(struct bigquery_client *client, const struct bigquery_job *job,
                                    struct error *err)
{
    struct http_backoff backoff = {0};
    for (;;) {
        struct buffer url = job_url(client, job, "jobs");
        const struct json *resource = bigquery_call(client, "GET", buffer_take(&url), NULL, err);
        if (resource)
            return resource;
        err->retryable = client->reply.http.status == 404 && backoff.pauses < 5;
        if (!http_backoff_pause(&backoff, 0, err))
            return NULL;
    }
}

/* "Already Exists: Job project:EU.id" is the only way to learn the location of a job whose reply
 * was lost. */
static void locate_duplicate(const struct bigquery_client *client, struct bigquery_job *job)
{
    struct slice said = buffer_slice(&client->reply.http.body);
    const char *id = memmem(said.data, said.length, job->id, strlen(job->id));
    if (job->location || !id || id == said.data || id[-1] != '.')
        return;
    const char *colon = memrchr(said.data, ':', (size_t)(id - said.data));
    if (colon)
        job->location = mem_substring(colon + 1, (size_t)(id - colon - 2));
}

/* The job's random id is the boundary between the parts. */
static const struct json *upload(struct bigquery_client *client, const struct json *resource,
                                 struct slice data, const char *boundary, struct error *err)
{
    struct buffer url = {0}, body = {0};
    buffer_addf(&url, "%s/upload/bigquery/v2/projects/", client->api_endpoint);
    http_add_escaped(&url, client->billing_project);
    buffer_add_text(&url, "/jobs?uploadType=multipart");
    buffer_addf(&body, "--%s\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n", boundary);
    json_write(&body, resource, JSON_COMPACT);
    buffer_addf(&body, "\r\n--%s\r\nContent-Type: application/octet-stream\r\n\r\n", boundary);
    buffer_add_slice(&body, data);
    buffer_addf(&body, "\r\n--%s--\r\n", boundary);
    char *type = mem_format("multipart/related; boundary=%s", boundary);
    struct http_request request = {
        .url = buffer_text(&url), .content_type = type, .body = buffer_slice(&body)};
    bool ok = google_send_json(client->auth, client->http, &request, &client->reply, err);
    free(type);
    buffer_free(&url);
    buffer_free(&body);
    return ok ? client->reply.json : NULL;
}

static const struct json *insert_job(struct bigquery_client *client,
                                     const struct json *configuration, struct slice data,
                                     struct bigquery_job *job, struct error *err)
{
    job->id = bigquery_unique_name();
    job->location = mem_string(client->location);
    struct arena arena = {0};
    struct json *body = json_add(&arena, NULL, NULL, JSON_OBJECT);
    struct json *reference = json_add(&arena, body, "jobReference", JSON_OBJECT);
    json_add_text(&arena, reference, "projectId", client->billing_project);
    json_add_text(&arena, reference, "jobId", job->id);
    if (job->location)
        json_add_text(&arena, reference, "location", job->location);
    json_add_copy(&arena, body, "configuration", configuration);
    const struct json *resource =
        data.data ? upload(client, body, data, job->id, err)
                  : bigquery_call(client, "POST",
                                  bigquery_url(client, "projects/%s/jobs", client->billing_project),
                                  body, err);
    arena_free(&arena);
    if (!resource && client->reply.http.status == 409) {
        locate_duplicate(client, job);
        resource = fetch_job(client, job, err);
    }
    const char *location = json_text(json_get(resource, "jobReference"), "location");
    if (*location) {
        free(job->location);
        job->location = mem_string(location);
    }
    return resource;
}

static bool deserves_new_job(const char *reason)
{
    static const char *const passing[] = {"jobBackendError",      "jobInternalError",
                                          "jobRateLimitExceeded", "backendError",
                                          "internalError",        "rateLimitExceeded"};
    for (size_t i = 0; i < COUNT_OF(passing); i++) {
        if (strcmp(reason, passing[i]) == 0)
            return true;
    }
    return false;
}

static const struct json *run_once(struct bigquery_client *client, const struct json *configuration,
                                   struct slice data, struct bigquery_job *job, struct error *err)
{
    const struct json *resource = insert_job(client, configuration, data, job, err);
    double pause = 0.05;
    while (resource && strcmp(json_text(json_get(resource, "status"), "state"), "DONE") != 0) {
        if (!json_get(resource, "status")) {
            error_fill(err, ERROR_SETUP, "%s does not answer as BigQuery does; check api_endpoint",
                       client->api_endpoint);
            return NULL;
        }
        clock_sleep(pause);
        pause = fmin(pause * 1.5, LONGEST_POLL_SECONDS);
        resource = fetch_job(client, job, err);
    }
    const struct json *failure = json_get(json_get(resource, "status"), "errorResult");
    snprintf(job->reason, sizeof job->reason, "%s",
             resource ? json_text(failure, "reason") : client->reply.reason);
    if (!failure)
        return resource;
    struct buffer message = {0};
    const char *words = bigquery_words_without_cell(json_text(failure, "message"));
    if (words)
        buffer_addf(&message, "%s (the rest may hold a value: see the job %s)", words, job->id);
    else
        text_add_printable(&message, json_slice(json_get(failure, "message")));
    error_fill(err, ERROR_SETUP, "%s: %.600s", job->reason, buffer_text(&message));
    snprintf(err->reason, sizeof err->reason, "%s", job->reason);
    err->retryable = deserves_new_job(job->reason);
    buffer_free(&message);
    return NULL;
}

const struct json *bigquery_job_run(struct bigquery_client *client,
                                    const struct json *configuration, struct bigquery_job *job,
                                    struct error *err)
{
    return bigquery_job_upload(client, configuration, (struct slice){0}, job, err);
}

const struct json *bigquery_job_upload(struct bigquery_client *client,
                                       const struct json *configuration, struct slice data,
                                       struct bigquery_job *job, struct error *err)
{
    struct http_backoff backoff = {0};
    for (;;) {
        bigquery_job_free(job);
        const struct json *resource = run_once(client, configuration, data, job, err);
        if (resource)
            return resource;
        if (err->retryable && backoff.pauses + 1 >= JOB_TRIES) {
            err->retryable = false;
            err->has_given_up = true;
        }
        if (!http_backoff_pause(&backoff, 0, err))
            return NULL;
    }
}

char *bigquery_results_url(const struct bigquery_client *client, const struct bigquery_job *job,
                           uint64_t start, uint64_t count)
{
    struct buffer url = job_url(client, job, "queries");
    buffer_addf(&url,
                "&formatOptions.useInt64Timestamp=true&startIndex=%" PRIu64 "&maxResults=%" PRIu64,
                start, count);
    return buffer_take(&url);
}

const struct json *bigquery_results(struct bigquery_client *client, const struct bigquery_job *job,
                                    uint64_t start, uint64_t count, struct error *err)
{
    struct http_backoff backoff = {0};
    for (;;) {
        const struct json *results = bigquery_call(
            client, "GET", bigquery_results_url(client, job, start, count), NULL, err);
        if (!results || (json_is(json_get(results, "jobComplete"), JSON_TRUE) &&
                         *json_text(results, "totalRows")))
            return results;
        error_fill(err, ERROR_SETUP, "job %s is done, but its results are not ready", job->id);
        err->retryable = true;
        if (!http_backoff_pause(&backoff, 0, err))
            return NULL;
    }
}

void bigquery_job_free(struct bigquery_job *job)
{
    free(job->id);
    free(job->location);
    *job = (struct bigquery_job){0};
}
