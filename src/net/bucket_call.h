/* What each cloud does for bucket.c and store.c. */
#pragma once

#include "net/bucket.h"
#include "net/google_auth.h"

/* Requests about one path. Its strings live in its arena. */
struct bucket_call {
    const struct bucket_cloud *cloud;
    const char *bucket, *key;
    unsigned stall_seconds;
    struct http *http;
    struct google_reply reply; /* S3's XML is read into the same form */
    struct arena arena;
};

struct bucket_cloud {
    const char *scheme;
    bool (*stat)(struct bucket_call *call, struct bucket_object *object, struct error *err);
    /* Visits one page. `*token` is NULL for the first, and is set to the next one's, or NULL. */
    bool (*list_page)(struct bucket_call *call, const struct bucket_listing *listing,
                      const char **token, struct error *err);
    /* Gives the request its URL and headers, and sends it. `range` is a header, or NULL. The status
     * is 412 if the object has another version. */
    bool (*get)(struct bucket_call *call, const struct bucket_object *object, const char *range,
                struct http_request request, struct error *err);
    const char *version_header; /* of a reply to `get` */
};

extern const struct bucket_cloud gcs_cloud, s3_cloud;

/* End the call even on failure. */
bool bucket_call_begin(struct bucket_call *call, const char *path, unsigned stall_seconds,
                       struct error *err);
/* Returns `ok`, having made a 404 an ERROR_NO_TABLE. */
bool bucket_call_end(struct bucket_call *call, bool ok, struct error *err);

/* Fills an object from a reply's texts. The version may be in quotes. */
bool bucket_object_set(struct bucket_object *object, const char *size, const char *version,
                       const char *encoding, struct error *err);
bool bucket_call_visit(const struct bucket_call *call, const struct bucket_listing *listing,
                       const char *key, const struct bucket_object *object, struct error *err);

/* Sends to Cloud Storage's JSON API. The request's `url` is only what follows the object's own, or
 * with a `collection`, that of its bucket's objects: "" for them, or "/upload" to add one. */
bool gcs_send(struct bucket_call *call, const char *collection, struct http_request request,
              bool wants_json, struct error *err);

/* The bucket's URL, with no "/" at the end. `endpoint` is NULL for AWS's own. */
NEVER_NULL const char *s3_bucket_url(struct arena *arena, const char *endpoint, const char *region,
                                     const char *bucket);
