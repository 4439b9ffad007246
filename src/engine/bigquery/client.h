/* BigQuery's REST API: endpoints, calls and jobs. Nothing here reads or writes by itself.
 * One thread at a time uses a client; other threads may share its `auth` and read its settings. */
#pragma once

#include "net/google_auth.h"

/* From bigquery://PROJECT[/DATASET][?NAME=VALUE&...]; docs/bigquery.md lists the names. */
struct bigquery_client {
    char *project;
    char *billing_project; /* where jobs run; `project` unless one was given */
    char *api_endpoint;    /* with its scheme, and no "/" at the end */
    char *dataset, *location, *key_file, *scratch_dataset; /* each may be NULL */
    char *max_bytes_billed;                                /* digits, or NULL */
    char *storage_api_endpoint;                            /* as it was given, or NULL */
    char *storage_url; /* of the Storage Read API's service; NULL if it is not to be used */
    bool has_storage_answered;
    bool uses_time_travel, uses_storage_api, trusts_policies;
    unsigned stall_seconds; /* as in http_request */
    bool is_unreachable;    /* the latest call got no answer, for all its tries */

    struct google_auth *auth;
    struct http *http;
    struct google_reply reply; /* of the latest call: its status and reason tell failures apart */
};

/* Reads the endpoint and the credentials, and sends nothing. NULL on failure. */
struct bigquery_client *bigquery_client_open(const char *endpoint, struct error *err);
void bigquery_client_close(struct bigquery_client *client); /* accepts NULL */

/* The URL of a resource. Each "%s" in `pattern` takes a string, which is escaped:
 * bigquery_url(client, "projects/%s/datasets/%s", project, dataset). The caller frees it. */
NEVER_NULL PRINTF_LIKE(2) char *bigquery_url(const struct bigquery_client *client,
                                             const char *pattern, ...);
/* Frees `url`. `body` may be NULL. The result is NULL on failure, with ERROR_SETUP, and otherwise
 * lasts until the next call. The request may be sent more than once. */
const struct json *bigquery_call(struct bigquery_client *client, const char *method, char *url,
                                 const struct json *body, struct error *err);

/* Starts zeroed; release it with bigquery_job_free. */
struct bigquery_job {
    char *id, *location;
    char reason[64]; /* why it failed or was refused: "invalidQuery"; may be empty */
};

/* The configuration of a GoogleSQL query, in the client's default dataset. The caller may add to
 * it, and to its member "query". */
NEVER_NULL struct json *bigquery_query_configuration(const struct bigquery_client *client,
                                                     struct arena *arena, const char *sql);
/* Runs a job of any kind and waits for it. It takes effect at most once, however often requests are
 * repeated. The result is the finished Job resource, as from bigquery_call. */
const struct json *bigquery_job_run(struct bigquery_client *client,
                                    const struct json *configuration, struct bigquery_job *job,
                                    struct error *err);
/* The same for a load job, with its data. */
const struct json *bigquery_job_upload(struct bigquery_client *client,
                                       const struct json *configuration, struct slice data,
                                       struct bigquery_job *job, struct error *err);
/* The URL of up to `count` rows of a finished query, with exact timestamps. Any thread. */
NEVER_NULL char *bigquery_results_url(const struct bigquery_client *client,
                                      const struct bigquery_job *job, uint64_t start,
                                      uint64_t count);
/* Those rows, with "schema" and "totalRows", as from bigquery_call. */
const struct json *bigquery_results(struct bigquery_client *client, const struct bigquery_job *job,
                                    uint64_t start, uint64_t count, struct error *err);
void bigquery_job_free(struct bigquery_job *job);

/* "cutover_" and 32 random hex digits: fit for a job or a table. The caller frees it. */
NEVER_NULL char *bigquery_unique_name(void);

/* A script raises this, with ERROR(), when another process has claimed its topic. */
#define BIGQUERY_TOPIC_TAKEN "cutover: the topic has another owner"

enum bigquery_cause {
    BIGQUERY_CAUSE_OTHER,
    BIGQUERY_CAUSE_BAD_VALUE,
    BIGQUERY_CAUSE_CONCURRENT_DML,
    BIGQUERY_CAUSE_LOCATION,
    BIGQUERY_CAUSE_PARTITION_FILTER,
    BIGQUERY_CAUSE_STREAMING_BUFFER,
    BIGQUERY_CAUSE_TIME_TRAVEL,
    BIGQUERY_CAUSE_TOPIC_TAKEN,
};

/* BigQuery gives these failures no `reason` of their own, so only the message tells them apart. */
enum bigquery_cause bigquery_parse_cause(const char *message);
/* If the message may quote a cell, the words of it that say what is wrong; otherwise NULL. */
const char *bigquery_words_without_cell(const char *message);
