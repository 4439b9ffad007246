/* Sessions of the Storage Read API. */
#pragma once

#include "engine/bigquery/internal.h"
#include "engine/bigquery/storage_replies.h"
#include "net/grpc.h"

/* What a session reads: a table itself, or a job's result. Everything is borrowed. */
struct stored_rows {
    const char *path; /* projects/P/datasets/D/tables/T */
    const struct bigquery_field *row;
    const struct value *snapshot; /* an instant; NULL if the rows never change */
    uint64_t fewest, most;        /* how many rows it is known to have */
    uint64_t max_bytes;           /* to be billed for, or 0 */
};

/* `stopping` may be NULL. The client must have a `storage_url`. */
NEVER_NULL struct grpc *bigquery_storage_connect(const struct bigquery_client *client,
                                                 const atomic_bool *stopping);
/* Free the session even on failure. With one stream, a query's order is kept. */
bool bigquery_session_create(struct bigquery_client *client, struct grpc *grpc,
                             const struct stored_rows *stored, const struct table *table,
                             const struct scan_request *request, unsigned most_streams,
                             struct read_session *session, struct error *err);
void bigquery_stream_start(struct grpc *grpc, const char *stream, uint64_t offset);

/* scan_streams.c. NULL, having read no row, if the API does not serve them. */
struct bigquery_scan *bigquery_streams_open(struct table *table, const struct scan_request *request,
                                            const struct stored_rows *stored, struct error *err);
