/* Authorised requests to Google's APIs, with Application Default Credentials. */
#pragma once

#include "base/json.h"
#include "net/retry.h"

struct google_auth; /* holds the current token; any thread */

/* Reads `key_file` or, if that is NULL, the file in $GOOGLE_APPLICATION_CREDENTIALS, else gcloud's.
 * Only with none of them does it choose the metadata server, at $GCE_METADATA_HOST if that is set,
 * and never if $NO_GCE_CHECK is true. Nothing is sent yet. NULL on failure.
 *
 * `service_url` is where requests will go. Plain http:// means an emulator: it needs no
 * credentials, and is given those that are configured only if it is on this machine. */
struct google_auth *google_auth_new(const char *key_file, const char *service_url,
                                    struct error *err);
/* The same for what may be public: where there are no credentials, it sends none. */
struct google_auth *google_auth_if_any(const char *service_url, struct error *err);
/* Sends no credentials. */
NEVER_NULL struct google_auth *google_auth_anonymous(void);
void google_auth_free(struct google_auth *auth); /* accepts NULL */

/* Starts zeroed and may be reused; release it with google_reply_free. */
struct google_reply {
    struct http_reply http;  /* its status is 0 unless the service itself answered */
    char reason[64];         /* of a refusal: "notFound"; may be empty */
    const struct json *json; /* after google_send_json; valid until the next request */
    struct arena arena;
};

void google_reply_free(struct google_reply *reply);

/* Sends the request with a current token, and again after each failure that may pass, so it must be
 * safe to repeat. True for a 2xx status. Otherwise the error is ERROR_SETUP, in Google's words.
 * `http` may be NULL, as for http_send. */
bool google_send(struct google_auth *auth, struct http *http, const struct http_request *request,
                 struct google_reply *reply, struct error *err);
/* The same where the reply is a JSON object; one that is not counts as cut short. */
bool google_send_json(struct google_auth *auth, struct http *http,
                      const struct http_request *request, struct google_reply *reply,
                      struct error *err);

/* For a request that google_send cannot make. Replaces `*token`, which the caller frees, with a
 * current one, and a new one if it `was_refused`. It stays NULL where `url` is not to get one.
 * The header is borrowed, and may be NULL. */
bool google_authorize(struct google_auth *auth, const char *url, bool was_refused, char **token,
                      const char **quota_header, struct error *err);
