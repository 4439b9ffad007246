#include "net/bucket.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arena_text.h"
#include "base/secret.h"
#include "net/bucket_call.h"

enum { IDLE_LIMIT = 16, REFUSAL_BYTES = 1 << 16 };

/* Connections between calls, so that each part of a folder needs no handshake of its own. */
static struct {
    pthread_mutex_t lock;
    struct http *items[IDLE_LIMIT];
    size_t count;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const struct bucket_cloud *cloud_of(const char *path)
{
    static const struct bucket_cloud *const clouds[] = {&gcs_cloud, &s3_cloud};
    for (size_t i = 0; i < COUNT_OF(clouds); i++) {
        if (slice_starts_with(slice_of(path), clouds[i]->scheme))
            return clouds[i];
    }
    return NULL;
}

bool bucket_is_url(const char *path)
{
    return cloud_of(path) != NULL;
}

bool bucket_is_bare_url(const char *path)
{
    if (!bucket_is_url(path))
        return false;
    const char *bucket = path + strlen(cloud_of(path)->scheme);
    return strcspn(bucket, ":@") >= strcspn(bucket, "/") && !strchr(strchrnul(bucket, '?'), '=');
}

bool bucket_call_begin(struct bucket_call *call, const char *path, unsigned stall_seconds,
                       struct error *err)
{
    *call = (struct bucket_call){.cloud = cloud_of(path), .stall_seconds = stall_seconds};
    if (!call->cloud)
        return error_set(err, ERROR_USAGE, "an object's name starts with gs:// or s3://");
    if (secret_is_in_endpoint(strchrnul(path, '?')))
        return error_set(err, ERROR_USAGE,
                         "an object's name takes no credentials; put them in the environment");
    const char *bucket = path + strlen(call->cloud->scheme);
    size_t length =
        strspn(bucket, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    /* The text is not repeated: it may hold a key. */
    if (!length || *bucket == '.' || (bucket[length] && bucket[length] != '/'))
        return error_set(err, ERROR_USAGE,
                         "the bucket's name is malformed; write %sBUCKET/KEY, with any credentials "
                         "in the environment",
                         call->cloud->scheme);
    call->bucket = arena_copy(&call->arena, (struct slice){bucket, length}).data;
    call->key = bucket + length + (bucket[length] != '\0');
    pthread_mutex_lock(&idle.lock);
    call->http = idle.count ? idle.items[--idle.count] : http_new();
    pthread_mutex_unlock(&idle.lock);
    return true;
}

bool bucket_call_end(struct bucket_call *call, bool ok, struct error *err)
{
    if (!ok && call->reply.http.status == 404)
        err->kind = ERROR_NO_TABLE;
    pthread_mutex_lock(&idle.lock);
    if (call->http && idle.count < IDLE_LIMIT)
        idle.items[idle.count++] = call->http;
    else
        http_free(call->http);
    pthread_mutex_unlock(&idle.lock);
    google_reply_free(&call->reply);
    arena_free(&call->arena);
    return ok;
}

static struct slice unquoted(const char *text)
{
    struct slice all = slice_of(text);
    return all.length > 1 && *text == '"' ? (struct slice){text + 1, all.length - 2} : all;
}

/* Takes the digits, and then `end`. */
static bool take_number(const char **text, char end, uint64_t *number)
{
    size_t digits = strspn(*text, "0123456789");
    if (!digits || digits > 18 || (*text)[digits] != end)
        return false;
    *number = strtoull(*text, NULL, 10);
    *text += digits + (end != '\0');
    return true;
}

bool bucket_object_set(struct bucket_object *object, const char *size, const char *version,
                       const char *encoding, struct error *err)
{
    *object = (struct bucket_object){.is_gzip = slice_is_word(slice_of(encoding), "gzip")};
    struct slice bare = unquoted(version);
    bool has_size = take_number(&size, '\0', &object->size);
    if (!has_size || (object->size && !bare.length) || bare.length >= sizeof object->version)
        return error_set(err, ERROR_SETUP,
                         "the server does not give an object's size and version; download it");
    memcpy(object->version, bare.data, bare.length);
    return true;
}

char *bucket_object_write(const struct bucket_object *object)
{
    return mem_format("%llu %d %s", (unsigned long long)object->size, object->is_gzip,
                      object->version);
}

bool bucket_object_read(const char *text, struct bucket_object *object)
{
    uint64_t is_gzip;
    if (!take_number(&text, ' ', &object->size) || !take_number(&text, ' ', &is_gzip))
        return false;
    object->is_gzip = is_gzip;
    snprintf(object->version, sizeof object->version, "%s", text);
    return true;
}

bool bucket_stat(const char *path, unsigned stall_seconds, struct bucket_object *object,
                 struct error *err)
{
    struct bucket_call call;
    bool ok = bucket_call_begin(&call, path, stall_seconds, err);
    if (ok && !*call.key)
        ok = error_set(err, ERROR_NO_TABLE, "a bucket is not an object");
    return bucket_call_end(&call, ok && call.cloud->stat(&call, object, err), err);
}

bool bucket_call_visit(const struct bucket_call *call, const struct bucket_listing *listing,
                       const char *key, const struct bucket_object *object, struct error *err)
{
    if (!*key || !slice_starts_with(slice_of(key), call->key))
        return error_set(err, ERROR_SETUP, "the server listed an object that was not asked for");
    char *path = mem_format("%s%s/%s", call->cloud->scheme, call->bucket, key);
    bool ok = listing->visit(listing->context, path, object, err);
    free(path);
    return ok;
}

bool bucket_list(const struct bucket_listing *listing, struct error *err)
{
    struct bucket_call call;
    bool ok = bucket_call_begin(&call, listing->prefix, listing->stall_seconds, err);
    /* Tokens that go round are caught by one that is kept for twice as long each time. */
    char *token = NULL, *kept = NULL;
    for (uint64_t page = 1; ok; page++) {
        const char *next = token;
        ok = call.cloud->list_page(&call, listing, &next, err);
        if (!ok || !next)
            break;
        if (text_equal(kept, next))
            ok = error_set(err, ERROR_SETUP, "the server repeats a page of the listing");
        free(token);
        token = mem_string(next);
        if (!(page & (page - 1))) {
            free(kept);
            kept = mem_string(token);
        }
    }
    free(token);
    free(kept);
    return bucket_call_end(&call, ok, err);
}

static bool has_changed(struct error *err)
{
    return error_set(err, ERROR_READ,
                     "the object changed or was removed during the run; wait until it is whole");
}

static bool get(struct bucket_call *call, const struct bucket_object *object, const char *range,
                struct http_request request, struct error *err)
{
    request.is_verbatim = true;
    if (!call->cloud->get(call, object, range, request, err)) {
        int status = call->reply.http.status;
        return status == 404 || status == 412 || status == 416 ? has_changed(err) : false;
    }
    /* Not every server honours the condition. */
    const char *version = http_header(call->http, call->cloud->version_header);
    return !*version || slice_equal(unquoted(version), slice_of(object->version)) ||
           has_changed(err);
}

static bool copy_whole(struct bucket_call *call, struct bucket_reader *reader, struct error *err)
{
    struct spill *copy = spill_new(reader->work_dir);
    struct http_backoff backoff = {0};
    while (get(call, &reader->object, NULL, (struct http_request){.spill = copy}, err)) {
        uint64_t size = call->reply.http.spilled;
        if (size == reader->object.size) {
            reader->copy = copy;
            return true;
        }
        error_fill(err, ERROR_READ,
                   "the server sent %llu bytes of an object that had %llu; wait until it is whole, "
                   "or download it",
                   (unsigned long long)size, (unsigned long long)reader->object.size);
        err->retryable = size < reader->object.size && !*http_header(call->http, "Content-Length");
        if (!http_backoff_pause(&backoff, 0, err))
            break;
    }
    spill_free(copy);
    return false;
}

/* A reply may hold only the start of the range. */
static bool check_range(const struct bucket_call *call, const struct bucket_object *object,
                        uint64_t offset, size_t length, struct error *err)
{
    const char *range = http_header(call->http, "Content-Range");
    size_t received = call->reply.http.body.length;
    uint64_t first, last, size;
    range += slice_starts_with(slice_of(range), "bytes ") ? strlen("bytes ") : 0;
    bool is_valid = take_number(&range, '-', &first) && take_number(&range, '/', &last) &&
                    take_number(&range, '\0', &size);
    if (is_valid && size != object->size)
        return has_changed(err);
    if (!is_valid || first != offset || received > length || first + received > last + 1)
        return error_set(err, ERROR_READ,
                         "the server sent another range than was asked for; download the object");
    if (received)
        return true;
    error_fill(err, ERROR_READ, "the server's reply is cut short");
    err->retryable = true;
    return false;
}

static bool get_range(struct bucket_call *call, struct bucket_reader *reader, uint64_t offset,
                      size_t length, struct error *err)
{
    const struct http_reply *reply = &call->reply.http;
    const char *range =
        arena_format(&call->arena, "Range: bytes=%llu-%llu", (unsigned long long)offset,
                     (unsigned long long)offset + length - 1);
    struct http_request request = {.reply_limit = size_max(length, REFUSAL_BYTES)};
    struct http_backoff backoff = {0};
    do {
        if (!get(call, &reader->object, range, request, err))
            return reply->is_too_large && copy_whole(call, reader, err);
        if (reply->status != 206)
            return (length == reader->object.size && reply->body.length == length) ||
                   copy_whole(call, reader, err);
        if (check_range(call, &reader->object, offset, length, err))
            return true;
    } while (http_backoff_pause(&backoff, 0, err));
    return false;
}

static bool read_failed(struct error *err)
{
    err->kind = ERROR_READ;
    return false;
}

bool bucket_read(struct bucket_reader *reader, uint64_t offset, size_t length, struct buffer *out,
                 struct error *err)
{
    bool ok = true;
    if (!reader->copy) {
        struct bucket_call call;
        ok = bucket_call_begin(&call, reader->path, reader->stall_seconds, err);
        call.reply.http.body = *out;
        ok = ok && get_range(&call, reader, offset, length, err);
        *out = call.reply.http.body;
        call.reply.http.body = (struct buffer){0};
        bucket_call_end(&call, ok, err);
    }
    if (ok && reader->copy) {
        out->length = 0;
        ok = spill_read(reader->copy, offset, buffer_reserve(out, length), length, err);
        out->length = length;
    }
    return ok || read_failed(err);
}

bool bucket_check_unchanged(const struct bucket_reader *reader, struct error *err)
{
    struct bucket_object now;
    if (!bucket_stat(reader->path, reader->stall_seconds, &now, err))
        return err->kind == ERROR_NO_TABLE ? has_changed(err) : read_failed(err);
    return (now.size == reader->object.size && strcmp(now.version, reader->object.version) == 0) ||
           has_changed(err);
}

void bucket_reader_free(struct bucket_reader *reader)
{
    spill_free(reader->copy);
}
