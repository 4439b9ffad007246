#include "net/grpc.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/secret.h"
#include "base/text.h"
#include "base/threads.h"
#include "net/http_curl.h"
#include "net/retry.h"

enum { STATUS_NONE = -1, STATUS_OK = 0, STATUS_UNKNOWN = 2, STATUS_UNAUTHENTICATED = 16 };
enum { POLL_MILLISECONDS = 100, QUOTED_BYTES = 600 };

static const struct {
    const char *name;
    bool is_transient;
} statuses[] = {
    {"OK", false},
    {"CANCELLED", true},
    {"UNKNOWN", true},
    {"INVALID_ARGUMENT", false},
    {"DEADLINE_EXCEEDED", true},
    {"NOT_FOUND", false},
    {"ALREADY_EXISTS", false},
    {"PERMISSION_DENIED", false},
    {"RESOURCE_EXHAUSTED", true},
    {"FAILED_PRECONDITION", false},
    {"ABORTED", true},
    {"OUT_OF_RANGE", false},
    {"UNIMPLEMENTED", false},
    {"INTERNAL", true},
    {"UNAVAILABLE", true},
    {"DATA_LOSS", false},
    {"UNAUTHENTICATED", false},
};

struct grpc {
    struct grpc_settings settings;
    CURLM *multi;
    char *token;
    struct http_backoff backoff;
    double silent_seconds; /* of the latest calls in a row */
    bool was_token_refused;

    struct call {
        CURL *curl; /* NULL if it could not start, for `failure` */
        struct error failure;
        const char *method;
        struct curl_slist *headers;
        struct buffer body, *replies;
        bool is_grpc, is_done;
        CURLcode code;
        int status;
        char *message;
        char problem[CURL_ERROR_SIZE];
    } call;
};

struct grpc *grpc_new(const struct grpc_settings *settings)
{
    struct grpc *grpc = mem_alloc(1, sizeof *grpc);
    grpc->settings = *settings;
    grpc_forget_failures(grpc);
    return grpc;
}

static void end_call(struct grpc *grpc)
{
    struct call *call = &grpc->call;
    if (call->curl) {
        curl_multi_remove_handle(grpc->multi, call->curl);
        curl_easy_cleanup(call->curl);
    }
    curl_slist_free_all(call->headers);
    buffer_free(&call->body);
    free(call->message);
    *call = (struct call){.status = STATUS_NONE};
}

void grpc_free(struct grpc *grpc)
{
    if (!grpc)
        return;
    end_call(grpc);
    curl_multi_cleanup(grpc->multi);
    free(grpc->token);
    free(grpc);
}

/* A proxy's page of error is no reply. */
static size_t receive_data(char *data, size_t size, size_t count, void *context)
{
    struct call *call = context;
    if (call->is_grpc)
        buffer_add(call->replies, data, size * count);
    return size * count;
}

static bool take_header(struct slice line, const char *name, struct slice *value)
{
    size_t length = strlen(name);
    if (line.length < length || strncasecmp(line.data, name, length) != 0)
        return false;
    *value = slice_trim(slice_from(line, length));
    return true;
}

static int status_of(struct slice text)
{
    for (int status = 0; status < (int)COUNT_OF(statuses); status++) {
        char digits[12];
        snprintf(digits, sizeof digits, "%d", status);
        if (slice_equal(text, slice_of(digits)))
            return status;
    }
    return STATUS_UNKNOWN;
}

/* Trailers come here too. */
static size_t receive_header(char *data, size_t size, size_t count, void *context)
{
    struct call *call = context;
    struct slice line = {data, size * count}, value;
    while (line.length && (data[line.length - 1] == '\n' || data[line.length - 1] == '\r'))
        line.length--;
    if (take_header(line, "content-type:", &value)) {
        call->is_grpc = slice_starts_with(value, "application/grpc");
    } else if (take_header(line, "grpc-status:", &value)) {
        call->status = status_of(value);
    } else if (take_header(line, "grpc-message:", &value)) {
        free(call->message);
        call->message = http_unescape(value);
    }
    return size * count;
}

static void add_message(struct buffer *out, struct slice message)
{
    buffer_add_char(out, 0);
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_add_char(out, (char)(message.length >> shift));
    buffer_add_slice(out, message);
}

bool grpc_read_prefix(const char *prefix, uint64_t *length)
{
    *length = 0;
    for (size_t i = 1; i < GRPC_PREFIX_BYTES; i++)
        *length = *length << 8 | (unsigned char)prefix[i];
    return !prefix[0];
}

static unsigned silence_seconds(const struct grpc *grpc)
{
    unsigned stall = grpc->settings.stall_seconds;
    return stall && stall < HTTP_SILENCE_SECONDS ? stall : HTTP_SILENCE_SECONDS;
}

static void start_transfer(struct grpc *grpc, const struct http_request *request)
{
    struct call *call = &grpc->call;
    CURL *curl = call->curl = http_curl_new();
    http_curl_set_connection(curl, request);
    /* libcurl would count the time between our reads as the server's silence. */
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 0L);
    bool has_tls = slice_starts_with(slice_of(request->url), "https://");
    curl_easy_setopt(
        curl, CURLOPT_HTTP_VERSION,
        (long)(has_tls ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
    /* Calls are few, and libcurl 7.88 may fail a connection's second one: its issue 10634. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.length);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.data);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "cutover/" CUTOVER_VERSION);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, call->problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, call);
    if (!grpc->multi)
        grpc->multi = curl_multi_init();
    if (!grpc->multi || curl_multi_add_handle(grpc->multi, curl) != CURLM_OK)
        mem_exhausted();
}

void grpc_start(struct grpc *grpc, const char *method, const char *route_name,
                const char *route_value, struct slice message)
{
    struct call *call = &grpc->call;
    bool needs_new_token = call->status == STATUS_UNAUTHENTICATED;
    end_call(grpc);
    call->method = method;
    const char *service = grpc->settings.service_url, *quota_header;
    if (!google_authorize(grpc->settings.auth, service, needs_new_token, &grpc->token,
                          &quota_header, &call->failure))
        return;
    struct buffer route = {0};
    buffer_addf(&route, "x-goog-request-params: %s=", route_name);
    http_add_escaped(&route, route_value);
    char *url = mem_format("%s/%s", service, method);
    struct http_request request = {
        .url = url,
        .headers = (const char *[]){"te: trailers", buffer_text(&route), quota_header, NULL},
        .content_type = "application/grpc",
        .bearer_token = grpc->token,
        .silence_seconds = silence_seconds(grpc),
        .avoids_proxy = slice_starts_with(slice_of(url), "http://")};
    add_message(&call->body, message);
    if (http_curl_list_headers(&request, &call->headers))
        start_transfer(grpc, &request);
    else
        error_fill(&call->failure, ERROR_SETUP, "a header or token holds a line break; remove it");
    free(url);
    buffer_free(&route);
}

static enum grpc_progress fail(const struct call *call, const char *cause, bool retryable,
                               struct error *err)
{
    error_fill(err, ERROR_SETUP, "%s: %s", call->method, cause);
    err->retryable = retryable;
    return GRPC_FAILED;
}

static enum grpc_progress report_status(const struct call *call, struct error *err)
{
    struct buffer cause = {0};
    buffer_addf(&cause, "%s: ", statuses[call->status].name);
    /* Masked before it is cut, so that the cut cannot leave part of a secret. */
    char *masked = secret_mask(call->message ? call->message : "");
    text_add_printable(&cause, text_prefix_bytes(slice_of(masked), QUOTED_BYTES));
    fail(call, buffer_text(&cause), statuses[call->status].is_transient, err);
    snprintf(err->reason, sizeof err->reason, "%s", statuses[call->status].name);
    free(masked);
    buffer_free(&cause);
    return GRPC_FAILED;
}

static enum grpc_progress report_end(const struct call *call, struct error *err)
{
    if (call->status > STATUS_OK)
        return report_status(call, err);
    if (call->code != CURLE_OK)
        return fail(call, *call->problem ? call->problem : curl_easy_strerror(call->code),
                    call->is_grpc || http_curl_is_transient(call->code), err);
    if (call->is_grpc && call->status == STATUS_OK)
        return GRPC_ENDED;
    if (call->is_grpc)
        return fail(call, "the reply ended without a status", true, err);
    long status = 0;
    char cause[64];
    curl_easy_getinfo(call->curl, CURLINFO_RESPONSE_CODE, &status);
    snprintf(cause, sizeof cause, "HTTP %ld, and not a gRPC reply", status);
    return fail(call, cause, status == 429 || status >= 502, err);
}

static void transfer(struct grpc *grpc)
{
    int running, queued;
    if (curl_multi_perform(grpc->multi, &running) != CURLM_OK)
        mem_exhausted();
    const CURLMsg *done = curl_multi_info_read(grpc->multi, &queued);
    if (done) {
        grpc->call.is_done = true;
        grpc->call.code = done->data.result;
    }
}

enum grpc_progress grpc_receive(struct grpc *grpc, struct buffer *replies, struct error *err)
{
    struct call *call = &grpc->call;
    if (!call->curl) {
        *err = call->failure;
        return GRPC_FAILED;
    }
    size_t before = replies->length;
    double started = clock_seconds();
    call->replies = replies;
    while (!call->is_done) {
        transfer(grpc);
        if (replies->length > before) {
            grpc->silent_seconds = 0;
            return GRPC_RECEIVED;
        }
        if (call->is_done)
            break;
        if (grpc->settings.stopping && *grpc->settings.stopping)
            return fail(call, "abandoned", false, err);
        if (clock_seconds() - started >= silence_seconds(grpc)) {
            grpc->silent_seconds += silence_seconds(grpc);
            return fail(call, "the server sends nothing", true, err);
        }
        curl_multi_poll(grpc->multi, NULL, 0, POLL_MILLISECONDS, NULL);
    }
    return report_end(call, err);
}

bool grpc_pause_to_retry(struct grpc *grpc, struct error *err)
{
    unsigned stall = grpc->settings.stall_seconds;
    if (stall && grpc->silent_seconds >= stall) {
        err->retryable = false;
        return error_advise(err,
                            "the read stalled, so check the network, or raise --stall-seconds");
    }
    /* A token may be revoked, or lapse while the machine sleeps. */
    bool needs_new_token =
        grpc->call.status == STATUS_UNAUTHENTICATED && grpc->token && !grpc->was_token_refused;
    grpc->was_token_refused = needs_new_token;
    return needs_new_token || http_backoff_pause(&grpc->backoff, 0, err);
}

void grpc_forget_failures(struct grpc *grpc)
{
    grpc->backoff = (struct http_backoff){.stopping = grpc->settings.stopping};
    grpc->was_token_refused = false;
}
