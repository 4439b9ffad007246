/* Amazon S3, and the servers that copy its API. */
#include <pthread.h>
#include <stdlib.h>

#include "base/arena_text.h"
#include "net/aws_credentials.h"
#include "net/aws_profile.h"
#include "net/bucket_call.h"
#include "net/xml.h"

#define HOW_TO_SIGN_IN                                                                             \
    "no AWS credentials were found, so set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "                 \
    "AWS_SECRET_ACCESS_KEY"

enum { REDIRECT_LIMIT = 2 };

static struct {
    pthread_mutex_t lock;
    struct arena arena;
    struct aws_profiles profiles; /* constant once `regions` is set */
    struct json *regions;         /* by bucket, where a server has named one */
    atomic_bool has_had_answer;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* NULL on failure. */
static const char *region_of(const char *bucket, struct error *err)
{
    pthread_mutex_lock(&shared.lock);
    if (!shared.regions && aws_profiles_load(&shared.arena, &shared.profiles, err))
        shared.regions = json_add(&shared.arena, NULL, NULL, JSON_OBJECT);
    const char *region = json_text_or_null(shared.regions, bucket);
    if (!region && shared.regions)
        region = shared.profiles.region;
    pthread_mutex_unlock(&shared.lock);
    return region;
}

/* True if the refusal names another region, which is then the bucket's. */
static bool follow_redirect(struct bucket_call *call, const char *region)
{
    const char *named = http_header(call->http, "x-amz-bucket-region");
    if (!*named) {
        const struct json *document = xml_parse(buffer_slice(&call->reply.http.body), &call->arena);
        named = json_text(json_get(document, "Error"), "Region");
    }
    if (!aws_is_region(named) || strcmp(named, region) == 0)
        return false;
    pthread_mutex_lock(&shared.lock);
    json_remove(shared.regions, call->bucket);
    json_add_text(&shared.arena, shared.regions, call->bucket, named);
    pthread_mutex_unlock(&shared.lock);
    return true;
}

/* AWS's certificates cover no bucket with a dot, and the oldest names are no host's. */
const char *s3_bucket_url(struct arena *arena, const char *endpoint, const char *region,
                          const char *bucket)
{
    if (endpoint)
        return arena_format(arena, "%s/%s", endpoint, bucket);
    const char *host = aws_host(arena, "s3", region);
    return bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")]
               ? arena_format(arena, "https://%s/%s", host, bucket)
               : arena_format(arena, "https://%s.%s", bucket, host);
}

static bool read_listing(const struct http_request *request, struct google_reply *reply,
                         struct error *err)
{
    struct slice body = buffer_slice(&reply->http.body);
    const struct json *document = xml_parse(body, &reply->arena);
    reply->json = json_get(document, "ListBucketResult");
    if (json_get(reply->json, "IsTruncated"))
        return true;
    http_refused(request, &reply->http, "the reply is cut short, or is not a listing", err);
    err->retryable = !document && (!body.length || slice_starts_with(body, "<?xml"));
    return false;
}

static bool send_once(struct bucket_call *call, struct http_request request, const char *region,
                      const struct aws_keys *keys, bool wants_listing, struct error *err)
{
    struct google_reply *reply = &call->reply;
    const char *bucket =
        s3_bucket_url(&reply->arena, shared.profiles.s3_endpoint, region, call->bucket);
    request.url = arena_format(&reply->arena, "%s%s", bucket, request.url);
    struct aws_signing signing = {
        .method = request.method, .url = request.url, .region = region, .service = "s3"};
    request.headers = aws_headers(&reply->arena, keys, &signing, request.headers);
    request.tls.ca_file = shared.profiles.ca_file;
    if (!http_send(call->http, &request, &reply->http, err))
        return false;
    shared.has_had_answer = true;
    if (!http_succeeded(&reply->http))
        return aws_refused(&request, &reply->http, err);
    return !wants_listing || read_listing(&request, reply, err);
}

/* The request's `url` is what follows the bucket's. */
static bool s3_send(struct bucket_call *call, struct http_request request, bool wants_listing,
                    struct error *err)
{
    struct http_reply *reply = &call->reply.http;
    struct http_backoff backoff = {0};
    struct aws_keys expired = {0};
    bool has_renewed = false;
    request.is_verbatim = true;
    request.stall_seconds = call->stall_seconds;
    for (unsigned redirects = 0;;) {
        struct aws_keys keys = expired;
        expired = (struct aws_keys){0};
        *reply = (struct http_reply){.body = reply->body};
        const char *region = region_of(call->bucket, err);
        bool has_keys = region && aws_credentials_take(&call->reply.arena, &keys, err);
        if (has_keys && send_once(call, request, region, &keys, wants_listing, err))
            return true;
        if (reply->status && redirects < REDIRECT_LIMIT && follow_redirect(call, region)) {
            redirects++;
        } else if (!has_renewed && strcmp(err->reason, "ExpiredToken") == 0) {
            expired = keys;
            has_renewed = true;
        } else if (http_backoff_has_stalled(&backoff, &request, reply, err) ||
                   (!shared.has_had_answer && backoff.pauses == HTTP_RETRIES_FOR_NEW_HOST) ||
                   !http_backoff_pause(&backoff, reply->retry_after, err)) {
            if (reply->status == 403 && !keys.key_id)
                error_suffix(err, HOW_TO_SIGN_IN);
            err->retryable = false;
            return false;
        }
    }
}

static const char *object_path(struct bucket_call *call)
{
    struct buffer path = {0};
    char *key = mem_string(call->key);
    for (char *rest = key; rest;) {
        buffer_add_char(&path, '/');
        http_add_escaped(&path, strsep(&rest, "/"));
    }
    free(key);
    return arena_take_text(&call->arena, &path);
}

static bool s3_stat(struct bucket_call *call, struct bucket_object *object, struct error *err)
{
    struct http_request head = {.method = "HEAD", .url = object_path(call)};
    struct http_request get = {
        .method = "GET", .url = head.url, .headers = (const char *[]){"Range: bytes=0-0", NULL}};
    const struct http_reply *reply = &call->reply.http;
    if (!s3_send(call, head, false, err)) {
        /* Only the reply to a GET says why, or that the region or the keys must be others. */
        if (reply->status != 400 && reply->status != 403)
            return false;
        if (!s3_send(call, get, false, err) && reply->status != 416)
            return false;
        if (!s3_send(call, head, false, err))
            return false;
    }
    return bucket_object_set(object, http_header(call->http, "Content-Length"),
                             http_header(call->http, "ETag"),
                             http_header(call->http, "Content-Encoding"), err);
}

static bool visit_item(const struct bucket_call *call, const struct bucket_listing *listing,
                       const struct json *item, struct error *err)
{
    char *key = mem_string(json_text(item, "Key"));
    if (strcmp(json_text(call->reply.json, "EncodingType"), "url") == 0) {
        char *escaped = key;
        for (char *plus = escaped; (plus = strchr(plus, '+'));)
            *plus = ' ';
        key = http_unescape(slice_of(escaped));
        free(escaped);
    }
    struct bucket_object object;
    bool ok = bucket_object_set(&object, json_text(item, "Size"), json_text(item, "ETag"), "", err);
    ok = ok && bucket_call_visit(call, listing, key, &object, err);
    free(key);
    return ok;
}

static bool s3_list_page(struct bucket_call *call, const struct bucket_listing *listing,
                         const char **token, struct error *err)
{
    struct buffer query = {0};
    buffer_add_char(&query, '?');
    if (*token)
        http_add_field(&query, "continuation-token", *token);
    if (listing->is_shallow)
        http_add_field(&query, "delimiter", "/");
    /* XML cannot hold every character that a key can. */
    http_add_field(&query, "encoding-type", "url");
    http_add_field(&query, "list-type", "2");
    http_add_field(&query, "prefix", call->key);
    arena_reset(&call->reply.arena);
    bool ok = s3_send(call, (struct http_request){.method = "GET", .url = buffer_text(&query)},
                      true, err);
    buffer_free(&query);
    if (!ok)
        return false;
    const struct json *page = call->reply.json;
    JSON_EACH (item, page) {
        if (strcmp(item->name, "Contents") == 0 && !visit_item(call, listing, item, err))
            return false;
    }
    bool is_last = strcmp(json_text(page, "IsTruncated"), "false") == 0;
    *token = is_last ? NULL : json_text_or_null(page, "NextContinuationToken");
    return is_last || *token ||
           error_set(err, ERROR_SETUP,
                     "the server cut the listing short, and does not say how to go on; it must "
                     "support ListObjectsV2");
}

/* Naming the version's id would need a permission that few readers have. */
static bool s3_get(struct bucket_call *call, const struct bucket_object *object, const char *range,
                   struct http_request request, struct error *err)
{
    request.method = "GET";
    request.url = object_path(call);
    request.headers = (const char *[]){
        arena_format(&call->arena, "If-Match: \"%s\"", object->version), range, NULL};
    return s3_send(call, request, false, err);
}

const struct bucket_cloud s3_cloud = {
    .scheme = "s3://",
    .stat = s3_stat,
    .list_page = s3_list_page,
    .get = s3_get,
    .version_header = "ETag",
};
