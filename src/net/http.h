/* HTTP and HTTPS through libcurl. Redirects are not followed, so credentials go nowhere else. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/spill.h"

enum { HTTP_REPLY_LIMIT = 16 << 20, HTTP_SILENCE_SECONDS = 60 };

/* Paths of PEM files, each optional. Without ca_file, the system's authorities are trusted. */
struct http_tls {
    const char *ca_file, *certificate_file, *key_file, *key_password;
    const char *ca_pem; /* the certificates themselves, in place of ca_file */
    bool is_pkcs12;     /* certificate_file is, and holds the key too */
};

/* Everything is borrowed, and all but `url` is optional. */
struct http_request {
    const char *method; /* GET, or POST if there is a body */
    const char *url;
    const char *const *headers; /* "Name: value"; ends with NULL */
    const char *content_type;
    struct slice body;           /* none if data is NULL */
    const char *user, *password; /* basic authentication, which may also be in the URL */
    const char *bearer_token;
    struct http_tls tls;
    size_t reply_limit;       /* bytes, once decompressed; 0 for HTTP_REPLY_LIMIT */
    unsigned silence_seconds; /* the longest wait for a byte; 0 for HTTP_SILENCE_SECONDS */
    unsigned stall_seconds;   /* retries stop after this long with no answer; 0: no limit */
    bool avoids_proxy;        /* whatever https_proxy and the like say */
    /* For stored objects: "/../" in the URL stays, and the body is neither asked for as gzip nor
     * unpacked. */
    bool is_verbatim;
    struct spill *spill;         /* takes a 2xx body of any size, from its offset 0 */
    const atomic_bool *stopping; /* another thread sets it to abandon the request */
};

/* Starts zeroed and may be reused. The caller frees the body. */
struct http_reply {
    int status;
    struct buffer body;
    uint64_t spilled;     /* bytes that went to the request's spill */
    bool is_too_large;    /* the request failed on reply_limit */
    bool has_timed_out;   /* or on silence_seconds */
    unsigned retry_after; /* seconds; 0 unless the server said */
};

struct http; /* keeps its connections open between requests; one thread at a time */

NEVER_NULL struct http *http_new(void);
void http_free(struct http *http); /* accepts NULL */

/* True once a whole reply has come, whatever its status. Otherwise the error is ERROR_SETUP, and
 * is `retryable` if the connection failed, stalled or broke. A NULL `http` makes a connection for
 * this request alone. */
bool http_send(struct http *http, const struct http_request *request, struct http_reply *reply,
               struct error *err);

/* A header of the latest reply, or "". It is valid until the next request. */
NEVER_NULL const char *http_header(const struct http *http, const char *name);
/* The longest that one try waits for a byte. */
unsigned http_silence_seconds(const struct http_request *request);
/* Whether a secret may be sent there: by https://, or to this machine. */
bool http_is_private(const char *url);
/* NULL if the environment variable is unset or empty. */
const char *http_variable(const char *name);

static inline bool http_succeeded(const struct http_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

/* Reports a reply's status, with `detail` or, if that is NULL or empty, the start of its body. The
 * error is ERROR_SETUP, and `retryable` for 408, 429 and 5xx but 501. Always false. */
bool http_refused(const struct http_request *request, const struct http_reply *reply,
                  const char *detail, struct error *err);

/* Appends text as one segment of a path, or one value of a query or form. */
void http_add_escaped(struct buffer *out, const char *text);
/* Undoes %XX. The caller frees the result. */
NEVER_NULL char *http_unescape(struct slice text);
/* Appends NAME=VALUE to a form, or to a URL that has its "?", with "&" where one is needed. */
void http_add_field(struct buffer *out, const char *name, const char *value);
