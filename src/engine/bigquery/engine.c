/* BigQuery, through its REST API and its Storage Read API. */
#include "engine/engine.h"
#include "base/arena_text.h"
#include "engine/connection_type.h"
#include "engine/objects.h"
#include "net/http.h"

extern const struct pushdown_sql bigquery_pushdown;
extern const struct source_ops bigquery_ops;
extern const struct sql_dialect bigquery_dialect;
extern const struct target_ops bigquery_target;
extern const struct result_table_ops bigquery_result_table;

static bool add_endpoint(struct buffer *url, const struct json *fields, struct error *err)
{
    const char *billing = json_text_or_null(fields, "client_project_id");
    billing = billing ? billing : json_text_or_null(fields, "billing_project_id");
    const char *project = json_text_or_null(fields, "project_id");
    if (!project && !billing)
        return error_set(err, ERROR_USAGE, "a BigQuery connection needs --project-id");
    buffer_add_text(url, "bigquery://");
    http_add_escaped(url, project ? project : billing);
    connection_add_setting(url, "billing_project", billing);
    connection_add_setting(url, "api_endpoint", json_text_or_null(fields, "api_endpoint"));
    connection_add_setting(url, "key_file",
                           json_text_or_null(fields, "google_service_account_key_path"));
    static const char *const own[] = {"location",    "scratch_dataset", "max_bytes_billed",
                                      "time_travel", "trust_policies",  "storage_api_endpoint",
                                      "storage_api"};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        const struct json *field = json_get(fields, own[i]);
        connection_add_setting(url, own[i],
                               json_is(field, JSON_TRUE)    ? "true"
                               : json_is(field, JSON_FALSE) ? "false"
                                                            : json_text_or_null(fields, own[i]));
    }
    return true;
}

static const struct connection_type connection = {
    .name = "BigQuery",
    .fields = "project_id billing_project_id client_project_id google_service_account_key_path "
              "api_endpoint storage_api_endpoint location scratch_dataset max_bytes_billed "
              "time_travel trust_policies storage_api",
    .add_endpoint = add_endpoint,
    .is_cloud_project = true,
};

const struct engine bigquery_engine = {
    .name = "bigquery",
    .schemes = (const char *const[]){"bigquery://", NULL},
    .build_option = "CUTOVER_WITH_BIGQUERY",
    .package = "libcurl4-openssl-dev",
    .connection = &connection,
#ifdef CUTOVER_WITH_BIGQUERY
    .objects = &(const struct object_ops){0}, /* a warehouse */
    .source = &bigquery_ops,
    .pushdown = &bigquery_pushdown,
    .sql = &bigquery_dialect,
    .target = &bigquery_target,
    .results = &bigquery_result_table,
#endif
};
