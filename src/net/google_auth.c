#include "net/google_auth.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"
#include "net/google_token.h"

#define HOW_TO_SIGN_IN                                                                             \
    "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key " \
    "file"

enum { KEY_FILE_LIMIT = 1 << 20, EARLY_REFRESH_SECONDS = 240 };

struct google_auth {
    atomic_bool is_anonymous;
    bool is_optional;               /* it turns anonymous if the metadata server gives no token */
    char *path;                     /* NULL for the metadata server */
    const struct json *credentials; /* likewise */
    char *quota_header;             /* may be NULL */
    struct arena arena;
    atomic_bool has_had_token, has_had_answer;

    pthread_mutex_t lock; /* of the rest; held while a token is fetched, so only one thread asks */
    char *token;
    double refresh_at;
};

/* NULL if there is none. The caller frees it. */
static char *find_credentials(const char *key_file)
{
    const char *named = key_file ? key_file : http_variable("GOOGLE_APPLICATION_CREDENTIALS");
    if (named)
        return mem_string(named);
    const char *config = http_variable("CLOUDSDK_CONFIG"), *home = http_variable("HOME");
    if (!config && !home)
        return NULL;
    char *path = mem_format("%s%s/application_default_credentials.json", config ? config : home,
                            config ? "" : "/.config/gcloud");
    if (access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static bool load_credentials(struct google_auth *auth, struct error *err)
{
    /* Users often give the file's contents in place of its path. Those must not be printed. */
    if (strchr(auth->path, '{'))
        return error_set(err, ERROR_SETUP,
                         "Google credentials are given as JSON; give the path of the file instead");
    struct buffer text = {0};
    bool ok =
        file_read(auth->path, KEY_FILE_LIMIT, &text, err) || error_wrap(err, "Google credentials");
    if (ok) {
        auth->credentials = json_parse_once(buffer_slice(&text), &auth->arena);
        ok = google_credentials_check(auth->credentials, err) ||
             error_wrap(err, "the Google credentials in %s", auth->path);
    }
    buffer_free(&text);
    return ok || error_advise(err, HOW_TO_SIGN_IN);
}

struct google_auth *google_auth_anonymous(void)
{
    struct google_auth *auth = mem_alloc(1, sizeof *auth);
    pthread_mutex_init(&auth->lock, NULL);
    auth->is_anonymous = true;
    return auth;
}

static struct google_auth *new_auth(const char *key_file, const char *service_url, bool is_optional,
                                    struct error *err)
{
    struct google_auth *auth = google_auth_anonymous();
    bool is_emulator = !slice_starts_with(slice_of(service_url), "https://");
    if (is_emulator && !http_is_private(service_url))
        return auth;

    auth->path = find_credentials(key_file);
    const char *no_check = http_variable("NO_GCE_CHECK");
    bool may_ask_metadata = !(no_check && slice_is_word(slice_of(no_check), "true")) &&
                            (!is_emulator || http_variable("GCE_METADATA_HOST"));
    if (!auth->path && !may_ask_metadata && (is_emulator || is_optional))
        return auth;
    bool ok = auth->path ? load_credentials(auth, err)
                         : may_ask_metadata ||
                               error_set(err, ERROR_SETUP,
                                         "there are no Google credentials; " HOW_TO_SIGN_IN);
    if (!ok) {
        google_auth_free(auth);
        return NULL;
    }
    auth->is_anonymous = false;
    auth->is_optional = is_optional && !auth->path;
    const char *payer = http_variable("GOOGLE_CLOUD_QUOTA_PROJECT");
    payer = payer ? payer : json_text(auth->credentials, "quota_project_id");
    if (*payer)
        auth->quota_header = mem_format("x-goog-user-project: %s", payer);
    return auth;
}

struct google_auth *google_auth_new(const char *key_file, const char *service_url,
                                    struct error *err)
{
    return new_auth(key_file, service_url, false, err);
}

struct google_auth *google_auth_if_any(const char *service_url, struct error *err)
{
    return new_auth(NULL, service_url, true, err);
}

void google_auth_free(struct google_auth *auth)
{
    if (!auth)
        return;
    pthread_mutex_destroy(&auth->lock);
    arena_free(&auth->arena);
    free(auth->path);
    free(auth->quota_header);
    free(auth->token);
    free(auth);
}

static bool refresh_token(struct google_auth *auth, struct error *err)
{
    struct google_token token = {0};
    double asked_at = clock_seconds();
    if (!google_token_fetch(auth->credentials, &token, err)) {
        if (auth->path)
            return error_wrap(err, "cannot sign in to Google with %s", auth->path);
        return error_wrap(err,
                          "no file of Google credentials, and no token from the metadata server");
    }
    free(auth->token);
    auth->token = token.text;
    auth->refresh_at = asked_at + token.lifetime - fmin(EARLY_REFRESH_SECONDS, token.lifetime / 2);
    auth->has_had_token = true;
    return true;
}

/* Replaces `*token`, which the caller frees, with a current one. */
static bool take_token(struct google_auth *auth, char **token, bool was_refused, struct error *err)
{
    if (auth->is_anonymous)
        return true;
    pthread_mutex_lock(&auth->lock);
    bool is_current = auth->token && clock_seconds() < auth->refresh_at &&
                      !(was_refused && *token && strcmp(*token, auth->token) == 0);
    bool ok = is_current || refresh_token(auth, err);
    if (ok) {
        free(*token);
        *token = mem_string(auth->token);
    }
    pthread_mutex_unlock(&auth->lock);
    return ok;
}

bool google_authorize(struct google_auth *auth, const char *url, bool was_refused, char **token,
                      const char **quota_header, struct error *err)
{
    bool is_private = http_is_private(url);
    *quota_header = is_private ? auth->quota_header : NULL;
    return !is_private || take_token(auth, token, was_refused, err);
}

static bool send_once(struct google_auth *auth, struct http *http,
                      const struct http_request *request, bool wants_json,
                      struct google_reply *reply, struct error *err)
{
    if (!http_send(http, request, &reply->http, err))
        return false;
    auth->has_had_answer = true;
    if (!http_succeeded(&reply->http))
        return google_refused(request, &reply->http, reply->reason, err);
    if (!wants_json)
        return true;
    arena_reset(&reply->arena);
    reply->json = json_parse_once(buffer_slice(&reply->http.body), &reply->arena);
    if (json_is(reply->json, JSON_OBJECT))
        return true;
    http_refused(request, &reply->http, "the reply is cut short, or is not JSON", err);
    err->retryable =
        slice_starts_with(buffer_slice(&reply->http.body), "{") || !reply->http.body.length;
    return false;
}

static bool send_with_retries(struct google_auth *auth, struct http *http,
                              struct http_request request, bool wants_json,
                              struct google_reply *reply, struct error *err)
{
    const char **headers = NULL;
    size_t header_count = 0;
    for (const char *const *header = request.headers; header && *header; header++)
        *ARRAY_PUSH(headers, header_count) = *header;
    *ARRAY_PUSH(headers, header_count) = auth->is_anonymous ? NULL : auth->quota_header;
    *ARRAY_PUSH(headers, header_count) = NULL;
    request.headers = headers;
    /* Only an emulator on this machine gets a token in the clear, and a proxy is not one. */
    request.avoids_proxy |=
        !auth->is_anonymous && slice_starts_with(slice_of(request.url), "http://");

    struct http_backoff backoff = {.stopping = request.stopping};
    char *token = NULL;
    bool ok, has_token, was_refused = false;
    for (;;) {
        reply->http = (struct http_reply){.body = reply->http.body};
        reply->reason[0] = '\0';
        reply->json = NULL;
        has_token = take_token(auth, &token, was_refused, err);
        request.bearer_token = token;
        ok = has_token && send_once(auth, http, &request, wants_json, reply, err);
        if (http_backoff_has_stalled(&backoff, &request, &reply->http, err))
            break;
        /* A token may be revoked, or lapse while the machine sleeps. */
        bool needs_new_token = !ok && reply->http.status == 401 && token && !was_refused;
        was_refused = needs_new_token;
        if (needs_new_token)
            continue;
        bool is_known = has_token ? auth->has_had_answer : auth->has_had_token;
        if (ok)
            break;
        if ((is_known || backoff.pauses < HTTP_RETRIES_FOR_NEW_HOST) &&
            http_backoff_pause(&backoff, reply->http.retry_after, err))
            continue;
        if (has_token || !auth->is_optional || auth->has_had_token)
            break;
        auth->is_anonymous = true;
        headers[header_count - 2] = NULL;
        backoff.pauses = 0;
    }
    if (!has_token || reply->http.status == 401)
        error_suffix(err, HOW_TO_SIGN_IN);
    if (!ok)
        err->retryable = false;
    free(token);
    free(headers);
    return ok;
}

bool google_send(struct google_auth *auth, struct http *http, const struct http_request *request,
                 struct google_reply *reply, struct error *err)
{
    return send_with_retries(auth, http, *request, false, reply, err);
}

bool google_send_json(struct google_auth *auth, struct http *http,
                      const struct http_request *request, struct google_reply *reply,
                      struct error *err)
{
    return send_with_retries(auth, http, *request, true, reply, err);
}

void google_reply_free(struct google_reply *reply)
{
    buffer_free(&reply->http.body);
    arena_free(&reply->arena);
}
