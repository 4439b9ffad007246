/* Google Cloud Storage, through its JSON API. $STORAGE_EMULATOR_HOST moves it. */
#include <pthread.h>

#include "base/arena_text.h"
#include "net/bucket_call.h"
#include "net/store.h"

#define OBJECT_FIELDS "name,size,generation,contentEncoding"

/* The credentials come from the environment, so the process has one set, and ten thousand
 * partitions need one token. Any thread. */
static struct google_auth *shared_auth(const char *service, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct google_auth *cached;
    pthread_mutex_lock(&lock);
    if (!cached)
        cached = google_auth_if_any(service, err);
    struct google_auth *auth = cached;
    pthread_mutex_unlock(&lock);
    return auth;
}

bool gcs_send(struct bucket_call *call, const char *collection, struct http_request request,
              bool wants_json, struct error *err)
{
    const char *service =
        store_service_url(&call->arena, "STORAGE_EMULATOR_HOST", "https://storage.googleapis.com");
    struct buffer url = {0};
    buffer_addf(&url, "%s%s/storage/v1/b/%s/o%s", service, collection ? collection : "",
                call->bucket, collection ? "" : "/");
    http_add_escaped(&url, collection ? "" : call->key);
    buffer_add_text(&url, request.url);
    request.url = buffer_text(&url);
    request.stall_seconds = call->stall_seconds;
    struct google_auth *auth = shared_auth(service, err);
    bool ok = auth && (wants_json ? google_send_json : google_send)(auth, call->http, &request,
                                                                    &call->reply, err);
    buffer_free(&url);
    return ok;
}

static bool read_object(const struct json *resource, struct bucket_object *object,
                        struct error *err)
{
    return bucket_object_set(object, json_text(resource, "size"), json_text(resource, "generation"),
                             json_text(resource, "contentEncoding"), err);
}

static bool gcs_stat(struct bucket_call *call, struct bucket_object *object, struct error *err)
{
    struct http_request request = {.url = "?fields=" OBJECT_FIELDS};
    return gcs_send(call, NULL, request, true, err) && read_object(call->reply.json, object, err);
}

static bool gcs_list_page(struct bucket_call *call, const struct bucket_listing *listing,
                          const char **token, struct error *err)
{
    struct buffer query = {0};
    buffer_add_char(&query, '?');
    http_add_field(&query, "prefix", call->key);
    http_add_field(&query, "fields", "nextPageToken,items(" OBJECT_FIELDS ")");
    if (listing->is_shallow)
        http_add_field(&query, "delimiter", "/");
    if (*token)
        http_add_field(&query, "pageToken", *token);
    bool ok = gcs_send(call, "", (struct http_request){.url = buffer_text(&query)}, true, err);
    buffer_free(&query);
    if (!ok)
        return false;
    JSON_EACH (item, json_get(call->reply.json, "items")) {
        struct bucket_object object;
        if (!read_object(item, &object, err) ||
            !bucket_call_visit(call, listing, json_text(item, "name"), &object, err))
            return false;
    }
    *token = json_text_or_null(call->reply.json, "nextPageToken");
    return true;
}

/* Unless gzip is accepted, an object that is stored so is unpacked and sent whole. */
static bool gcs_get(struct bucket_call *call, const struct bucket_object *object, const char *range,
                    struct http_request request, struct error *err)
{
    struct buffer query = {0};
    buffer_add_text(&query, "?alt=media");
    http_add_field(&query, "ifGenerationMatch", object->version);
    request.url = arena_take_text(&call->arena, &query);
    request.headers = (const char *[]){
        object->is_gzip ? "Accept-Encoding: gzip" : "Accept-Encoding: identity", range, NULL};
    return gcs_send(call, NULL, request, false, err);
}

const struct bucket_cloud gcs_cloud = {
    .scheme = "gs://",
    .stat = gcs_stat,
    .list_page = gcs_list_page,
    .get = gcs_get,
    .version_header = "x-goog-generation",
};
