#include "net/http.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/secret.h"
#include "base/text.h"
#include "net/http_curl.h"

enum { CONNECT_SECONDS = 20, QUOTED_BYTES = 500, KEPT_HEADERS = 500 };

struct http {
    CURL *curl;
    char problem[CURL_ERROR_SIZE];
    const struct http_request *request;
    struct http_reply *reply;
    struct strings headers; /* the reply's lines */
    struct error *err;
    bool has_spill_failed;
};

static void start_library(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        mem_exhausted();
}

CURL *http_curl_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    CURL *curl = curl_easy_init();
    if (!curl)
        mem_exhausted();
    return curl;
}

struct http *http_new(void)
{
    struct http *http = mem_alloc(1, sizeof *http);
    http->curl = http_curl_new();
    return http;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    strings_free(&http->headers);
    free(http);
}

static size_t reply_limit(const struct http_request *request)
{
    return request->reply_limit ? request->reply_limit : HTTP_REPLY_LIMIT;
}

static const char *method_of(const struct http_request *request)
{
    return request->method ? request->method : request->body.data ? "POST" : "GET";
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct http *http = context;
    size_t length = size * count;
    long status = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    if (http->request->spill && status / 100 == 2) {
        http->has_spill_failed = !spill_write(http->request->spill, http->reply->spilled,
                                              (struct slice){data, length}, http->err);
        http->reply->spilled += length;
        return http->has_spill_failed ? 0 : length;
    }
    if (length > reply_limit(http->request) - http->reply->body.length) {
        http->reply->is_too_large = true;
        return 0;
    }
    buffer_add(&http->reply->body, data, length);
    return length;
}

static size_t receive_header(char *data, size_t size, size_t count, void *context)
{
    struct http *http = context;
    struct slice line = {data, size * count};
    /* A proxy's reply may come first. */
    if (slice_starts_with(line, "HTTP/"))
        strings_free(&http->headers);
    while (line.length && strchr(" \t\r\n", line.data[line.length - 1]))
        line.length--;
    if (http->headers.count < KEPT_HEADERS)
        strings_addf(&http->headers, "%.*s", (int)line.length, line.data);
    return size * count;
}

const char *http_header(const struct http *http, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < http->headers.count; i++) {
        const char *line = http->headers.items[i];
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return "";
}

unsigned http_silence_seconds(const struct http_request *request)
{
    if (request->stall_seconds)
        return (unsigned)size_min(request->stall_seconds, HTTP_SILENCE_SECONDS);
    return request->silence_seconds ? request->silence_seconds : HTTP_SILENCE_SECONDS;
}

bool http_is_private(const char *url)
{
    static const char *const starts[] = {"http://localhost", "http://127.0.0.1", "http://[::1]"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (!slice_starts_with(slice_of(url), starts[i]))
            continue;
        const char *rest = url + strlen(starts[i]);
        if (*rest == ':')
            rest += 1 + strspn(rest + 1, "0123456789");
        return !*rest || *rest == '/';
    }
    return slice_starts_with(slice_of(url), "https://");
}

const char *http_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int should_stop(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct http *http = context;
    return http->request->stopping && *http->request->stopping;
}

/* Frees `header`. False if it holds a line break, which would start another header. */
static bool add_header(struct curl_slist **list, char *header)
{
    bool is_one_line = !strpbrk(header, "\r\n");
    *list = curl_slist_append(*list, header);
    if (!*list)
        mem_exhausted();
    free(header);
    return is_one_line;
}

bool http_curl_list_headers(const struct http_request *request, struct curl_slist **list)
{
    bool ok = add_header(list, mem_string("Expect:"));
    if (request->content_type)
        ok &= add_header(list, mem_format("Content-Type: %s", request->content_type));
    if (request->bearer_token)
        ok &= add_header(list, mem_format("Authorization: Bearer %s", request->bearer_token));
    for (const char *const *header = request->headers; header && *header; header++)
        ok &= add_header(list, mem_string(*header));
    return ok;
}

void http_curl_set_connection(CURL *curl, const struct http_request *request)
{
    long silence = http_silence_seconds(request);
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
#if LIBCURL_VERSION_NUM >= 0x075500
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT,
                     silence < CONNECT_SECONDS ? silence : (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, silence);
    if (request->avoids_proxy)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (request->user) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password ? request->password : "");
    }
    /* libcurl knows only where the system that built it keeps its authorities. */
    if (http_variable("SSL_CERT_FILE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, http_variable("SSL_CERT_FILE"));
    if (request->tls.ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, request->tls.ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, (char *)NULL);
    }
    if (request->tls.ca_pem) {
        struct curl_blob pem = {(void *)request->tls.ca_pem, strlen(request->tls.ca_pem),
                                CURL_BLOB_COPY};
        curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &pem);
        curl_easy_setopt(curl, CURLOPT_CAPATH, (char *)NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERTTYPE, request->tls.is_pkcs12 ? "P12" : "PEM");
    curl_easy_setopt(curl, CURLOPT_SSLCERT, request->tls.certificate_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, request->tls.key_file);
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, request->tls.key_password);
}

static void set_exchange(struct http *http, struct curl_slist *headers)
{
    CURL *curl = http->curl;
    const struct http_request *request = http->request;
    if (request->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method_of(request));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    /* Google compresses replies only for agents that say "gzip". */
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "cutover/" CUTOVER_VERSION " (gzip)");
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, request->is_verbatim ? "identity" : "gzip");
    curl_easy_setopt(curl, CURLOPT_HTTP_CONTENT_DECODING, (long)!request->is_verbatim);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, (long)request->is_verbatim);
    if (strcmp(method_of(request), "HEAD") == 0)
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, http->problem);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, http);
}

/* "GET https://host/path: CAUSE", without the password or the query, which may hold a token. */
static bool report(const struct http_request *request, const char *cause, bool retryable,
                   struct error *err)
{
    char *url = secret_strip_endpoint(request->url);
    url[strcspn(url, "?")] = '\0';
    error_fill(err, ERROR_SETUP, "%s %s: %s", method_of(request), url, cause);
    err->retryable = retryable;
    free(url);
    return false;
}

bool http_curl_is_transient(CURLcode code)
{
    switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_BAD_CONTENT_ENCODING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    default:
        return false;
    }
}

static bool perform(struct http *http, struct error *err)
{
    const struct http_request *request = http->request;
    http->problem[0] = '\0';
    http->err = err;
    http->has_spill_failed = false;
    strings_free(&http->headers);
    CURLcode code = curl_easy_perform(http->curl);
    if (http->has_spill_failed)
        return false;
    if (http->reply->is_too_large) {
        char *cause = mem_format("the reply is larger than %s bytes, the limit",
                                 text_count(reply_limit(request)).text);
        report(request, cause, false, err);
        free(cause);
        return false;
    }
    http->reply->has_timed_out = code == CURLE_OPERATION_TIMEDOUT;
    if (code != CURLE_OK)
        return report(request, *http->problem ? http->problem : curl_easy_strerror(code),
                      http_curl_is_transient(code), err);
    long status = 0;
    curl_off_t wait = 0;
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &wait);
    http->reply->status = (int)status;
    http->reply->retry_after = wait > 0 ? (unsigned)size_min((size_t)wait, UINT16_MAX) : 0;
    return true;
}

bool http_send(struct http *http, const struct http_request *request, struct http_reply *reply,
               struct error *err)
{
    secret_register(request->password);
    secret_register(request->bearer_token);
    secret_register(request->tls.key_password);
    *reply = (struct http_reply){.body = {reply->body.data, 0, reply->body.capacity}};

    struct http *own = http ? NULL : http_new();
    http = http ? http : own;
    http->request = request;
    http->reply = reply;
    struct curl_slist *headers = NULL;
    bool ok = http_curl_list_headers(request, &headers) ||
              report(request, "a header or token holds a line break; remove it", false, err);
    if (ok) {
        http_curl_set_connection(http->curl, request);
        set_exchange(http, headers);
        ok = perform(http, err);
    }
    curl_easy_reset(http->curl);
    curl_slist_free_all(headers);
    http_free(own);
    return ok;
}

bool http_refused(const struct http_request *request, const struct http_reply *reply,
                  const char *detail, struct error *err)
{
    /* Masked before it is cut, so that the cut cannot leave part of a secret. */
    struct slice said = detail && *detail ? slice_of(detail) : buffer_slice(&reply->body);
    char *whole = mem_substring(said.data, said.length), *masked = secret_mask(whole);
    struct buffer cause = {0};
    buffer_addf(&cause, "HTTP %d%s", reply->status, *masked ? ": " : "");
    text_add_printable(&cause, text_prefix_bytes(slice_of(masked), QUOTED_BYTES));
    int status = reply->status;
    report(request, buffer_text(&cause),
           status == 408 || status == 429 || (status >= 500 && status != 501), err);
    buffer_free(&cause);
    free(masked);
    free(whole);
    return false;
}

void http_add_escaped(struct buffer *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    if (!escaped)
        mem_exhausted();
    buffer_add_text(out, escaped);
    curl_free(escaped);
}

char *http_unescape(struct slice text)
{
    char *plain = curl_easy_unescape(NULL, text.length ? text.data : "", (int)text.length, NULL);
    if (!plain)
        mem_exhausted();
    char *copy = mem_format("%s", plain);
    curl_free(plain);
    return copy;
}

void http_add_field(struct buffer *out, const char *name, const char *value)
{
    if (out->length && out->data[out->length - 1] != '?')
        buffer_add_char(out, '&');
    buffer_addf(out, "%s=", name);
    http_add_escaped(out, value);
}
