/* What the driver's files share.
 *
 * A table is read as of the time at which the source was opened: a plain one from its storage, any
 * other by one query job. The job's result does not change, so later scans need no other. */
#pragma once

#include <pthread.h>

#include "engine/bigquery/client.h"
#include "engine/bigquery/types.h"

#define BIGQUERY_TABLE_PATH "projects/%s/datasets/%s/tables/%s"

struct bigquery_source {
    struct source source;
    struct bigquery_client *client;
    int64_t max_bytes_billed;
    unsigned max_connections;
    size_t memory;
    bool is_snapshot_given; /* by the user, so nothing may be read as of another time */
    struct strings reported_fallbacks;
};

/* A finished query. */
struct bigquery_result {
    struct bigquery_job job; /* its id is NULL until there is one */
    struct bigquery_field row;
    uint64_t rows;
    char *filter; /* the table's filter when the query ran */
    char *path;   /* of the table that holds the rows, for the Storage Read API; may be NULL */
    char *scratch_table; /* holds the rows, and is ours to delete; may be NULL */
};

struct bigquery_table {
    struct arena arena;
    struct bigquery_field row;
    bool is_pinned; /* read as of the source's snapshot */
    bool needs_partition_filter;
    /* These are in the arena, and the path is NULL if it must be read by a job. */
    const char *path, *policies_url;
    bool has_exact_count; /* it had `estimated_rows` at the snapshot */
    struct bigquery_result result;
};

static inline struct bigquery_source *bigquery_source_of(const struct table *table)
{
    return (struct bigquery_source *)table->source;
}

/* catalog.c */
char *bigquery_identify(struct source *source, const char *mark, const char *other_mark);
bool bigquery_list_schemas(struct source *source, struct schema_list *list, struct error *err);
bool bigquery_list_tables(struct source *source, const char *schema, struct table_list *list,
                          struct error *err);
bool bigquery_describe(struct source *source, const struct table_request *request,
                       struct table *table, struct error *err);

/* query.c */
/* Appends the clause that reads the table at the source's time, if it can be read so. */
void bigquery_add_snapshot(struct buffer *out, const struct table *table);
void bigquery_scan_sql(const struct table *table, const struct scan_request *request,
                       struct buffer *out);
/* Has BigQuery check the table's query or filter, at no cost, and returns the schema, as from
 * bigquery_call. */
const struct json *bigquery_dry_run(const struct table *table, struct error *err);
/* Leaves the table with a result that has the request's columns. */
bool bigquery_result_prepare(struct table *table, const struct scan_request *request,
                             struct error *err);
/* Where the row has the column; its member count if it does not. */
size_t bigquery_column_position(const struct bigquery_field *row, const struct column *column);
void bigquery_result_forget(struct table *table);

/* scan.c */
struct bigquery_scan;
typedef bool bigquery_scan_fill(struct bigquery_scan *scan, unsigned worker, struct batch *batch,
                                struct error *err);

/* Both kinds of scan begin with this. */
struct bigquery_scan {
    struct scan scan;
    bigquery_scan_fill *fill;
    void (*release)(struct bigquery_scan *scan); /* frees all but the scan itself */
    atomic_bool has_failed; /* ends the other workers' requests, which then report `failure` */
    pthread_mutex_t lock;
    struct error failure;
};

void bigquery_scan_init(struct bigquery_scan *scan, struct table *table, bigquery_scan_fill *fill,
                        void (*release)(struct bigquery_scan *scan));
/* False if the table's own storage will be tried first. */
bool bigquery_needs_job(const struct table *table, const struct scan_request *request);
struct scan *bigquery_scan_open(struct table *table, const struct scan_request *request,
                                struct error *err);
bool bigquery_scan_next(struct scan *scan, unsigned worker, struct batch *batch, struct error *err);
void bigquery_scan_close(struct scan *scan);

/* scan_pages.c: reads the table's result. */
NEVER_NULL struct bigquery_scan *bigquery_pages_open(struct table *table,
                                                     const struct scan_request *request);
