/* Requests, by the numbers in Google's storage.proto and stream.proto. */
#include "engine/bigquery/storage.h"

#include <stdlib.h>

#include "net/protobuf.h"

enum { CREATE_PARENT = 1, CREATE_SESSION = 2, CREATE_MAX_STREAMS = 3 };
enum { SESSION_FORMAT = 3, SESSION_TABLE = 6, SESSION_MODIFIERS = 7, SESSION_OPTIONS = 8 };
enum { MODIFIERS_SNAPSHOT = 1, TIMESTAMP_SECONDS = 1, TIMESTAMP_NANOS = 2 };
enum { OPTIONS_FIELDS = 1, OPTIONS_AVRO = 4, AVRO_DISPLAY_NAMES = 1, FORMAT_AVRO = 1 };
enum { READ_STREAM = 1, READ_OFFSET = 2 };

/* Where gRPC has never got through, a firewall or a proxy is more likely than an outage. */
enum { TRIES_FOR_NEW_HOST = 2 };

struct grpc *bigquery_storage_connect(const struct bigquery_client *client,
                                      const atomic_bool *stopping)
{
    return grpc_new(&(struct grpc_settings){.auth = client->auth,
                                            .service_url = client->storage_url,
                                            .stall_seconds = client->stall_seconds,
                                            .stopping = stopping});
}

/* Frees `message`. */
static void add_message(struct buffer *out, unsigned number, struct buffer *message)
{
    protobuf_add_bytes(out, number, buffer_slice(message));
    buffer_free(message);
}

static void add_modifiers(struct buffer *out, const struct value *snapshot)
{
    struct buffer time = {0}, modifiers = {0};
    protobuf_add_integer(&time, TIMESTAMP_SECONDS, snapshot->integer);
    protobuf_add_integer(&time, TIMESTAMP_NANOS, snapshot->nanos);
    add_message(&modifiers, MODIFIERS_SNAPSHOT, &time);
    add_message(out, SESSION_MODIFIERS, &modifiers);
}

static void add_options(struct buffer *out, const struct bigquery_field *const *wanted,
                        size_t count)
{
    struct buffer options = {0}, avro = {0};
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (wanted[first] != wanted[i])
            first++;
        if (first == i)
            protobuf_add_bytes(&options, OPTIONS_FIELDS, slice_of(wanted[i]->name));
    }
    /* Without it, a column name that Avro does not allow fails the call. */
    protobuf_add_integer(&avro, AVRO_DISPLAY_NAMES, true);
    add_message(&options, OPTIONS_AVRO, &avro);
    add_message(out, SESSION_OPTIONS, &options);
}

static bool call_once(struct grpc *grpc, const char *path, struct slice message,
                      struct buffer *reply, struct error *err)
{
    grpc_start(grpc, "CreateReadSession", "read_session.table", path, message);
    reply->length = 0;
    enum grpc_progress progress;
    while ((progress = grpc_receive(grpc, reply, err)) == GRPC_RECEIVED) {
        if (reply->length > HTTP_REPLY_LIMIT)
            return error_set(err, ERROR_SETUP, "CreateReadSession: the reply is too large");
    }
    return progress == GRPC_ENDED;
}

static bool call(struct bigquery_client *client, struct grpc *grpc, const char *path,
                 struct slice message, struct buffer *reply, struct error *err)
{
    for (unsigned tries = 1;; tries++) {
        bool ok = call_once(grpc, path, message, reply, err);
        client->has_storage_answered |= ok || *err->reason;
        if (ok)
            return true;
        if (!client->has_storage_answered && tries == TRIES_FOR_NEW_HOST)
            return false;
        if (!grpc_pause_to_retry(grpc, err))
            return false;
    }
}

bool bigquery_session_create(struct bigquery_client *client, struct grpc *grpc,
                             const struct stored_rows *stored, const struct table *table,
                             const struct scan_request *request, unsigned most_streams,
                             struct read_session *session, struct error *err)
{
    size_t count = request->column_count;
    const struct bigquery_field **wanted = mem_alloc(count, sizeof(const struct bigquery_field *));
    for (size_t i = 0; i < count; i++)
        wanted[i] = &stored->row->members[bigquery_column_position(
            stored->row, &table->columns[request->columns[i]])];

    struct buffer inner = {0}, message = {0}, reply = {0};
    buffer_addf(&inner, "projects/%s", client->billing_project);
    add_message(&message, CREATE_PARENT, &inner);
    protobuf_add_integer(&inner, SESSION_FORMAT, FORMAT_AVRO);
    protobuf_add_bytes(&inner, SESSION_TABLE, slice_of(stored->path));
    if (stored->snapshot)
        add_modifiers(&inner, stored->snapshot);
    add_options(&inner, wanted, count);
    add_message(&message, CREATE_SESSION, &inner);
    protobuf_add_integer(&message, CREATE_MAX_STREAMS, most_streams);

    bool ok = call(client, grpc, stored->path, buffer_slice(&message), &reply, err);
    if (ok && !read_session_parse(session, buffer_slice(&reply), stored->row, wanted, count))
        ok = error_set(err, ERROR_READ, "its session does not give the columns in a known form");
    if (ok && stored->max_bytes && session->estimated_bytes > stored->max_bytes)
        ok = error_set(err, ERROR_READ, "it may bill more bytes than the cap allows");
    buffer_free(&message);
    buffer_free(&reply);
    free(wanted);
    return ok;
}

void bigquery_stream_start(struct grpc *grpc, const char *stream, uint64_t offset)
{
    struct buffer message = {0};
    protobuf_add_bytes(&message, READ_STREAM, slice_of(stream));
    protobuf_add_integer(&message, READ_OFFSET, (int64_t)offset);
    grpc_start(grpc, "ReadRows", "read_stream", stream, buffer_slice(&message));
    buffer_free(&message);
}
