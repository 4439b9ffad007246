#include "net/google_token.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/codec.h"
#include "base/file.h"
#include "base/secret.h"

#define SCOPE "https://www.googleapis.com/auth/cloud-platform"
#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define FORM_TYPE "application/x-www-form-urlencoded"

enum { LIFETIME_SECONDS = 3600, TOKEN_LIMIT = 1 << 20 };

static bool is_transient(const char *reason)
{
    static const char *const transient[] = {"rateLimitExceeded", "userRateLimitExceeded",
                                            "backendError",      "internalError",
                                            "badGateway",        "serviceUnavailable"};
    for (size_t i = 0; i < COUNT_OF(transient); i++) {
        if (strcmp(reason, transient[i]) == 0)
            return true;
    }
    return false;
}

bool google_refused(const struct http_request *request, const struct http_reply *reply,
                    char reason[64], struct error *err)
{
    struct arena arena = {0};
    const struct json *root = json_parse_once(buffer_slice(&reply->body), &arena);
    const struct json *error = json_get(root, "error");
    snprintf(reason, 64, "%s", json_text(json_first(json_get(error, "errors")), "reason"));
    /* Token endpoints have OAuth's form: a code and a description. */
    bool is_oauth = json_is(error, JSON_STRING);
    const char *code = is_oauth ? error->text : reason;
    const char *message =
        is_oauth ? json_text(root, "error_description") : json_text(error, "message");
    char *detail = mem_format("%s%s%s", code, *code && *message ? ": " : "", message);
    http_refused(request, reply, detail, err);
    snprintf(err->reason, sizeof err->reason, "%s", reason);
    /* Reads draw on quotas by the minute; those on jobs are by the day. */
    bool is_read = request->method ? strcmp(request->method, "GET") == 0 : !request->body.length;
    if (*reason)
        err->retryable = is_transient(reason) || (is_read && strcmp(reason, "quotaExceeded") == 0);
    free(detail);
    arena_free(&arena);
    return false;
}

static const char *text_or(const struct json *object, const char *name, const char *fallback)
{
    const char *text = json_text(object, name);
    return *text ? text : fallback;
}

bool google_token_request(struct http_request request, struct http_reply *reply, struct error *err)
{
    char reason[64];
    request.reply_limit = TOKEN_LIMIT;
    return http_send(NULL, &request, reply, err) &&
           (http_succeeded(reply) || google_refused(&request, reply, reason, err));
}

/* The token is the reply's member `name`. It lasts `lifetime` seconds unless the reply says. */
static bool request_token(const struct http_request *request, const char *name, int64_t lifetime,
                          struct google_token *token, struct error *err)
{
    struct http_reply reply = {0};
    struct arena arena = {0};
    bool ok = google_token_request(*request, &reply, err);
    const struct json *root = ok ? json_parse_once(buffer_slice(&reply.body), &arena) : NULL;
    if (ok && !*json_text(root, name)) {
        ok = http_refused(request, &reply, "the reply holds no access token", err);
        err->retryable = !root;
    }
    if (ok) {
        token->text = mem_string(json_text(root, name));
        token->lifetime =
            json_get(root, "expires_in") ? json_integer(root, "expires_in") : lifetime;
        secret_register(token->text);
    }
    buffer_free(&reply.body);
    arena_free(&arena);
    return ok;
}

/* Frees the form. The credentials' client, if they name one, signs in by basic authentication. */
static bool post_form(const char *url, struct buffer *form, const struct json *client,
                      struct google_token *token, struct error *err)
{
    struct http_request request = {.url = url,
                                   .content_type = FORM_TYPE,
                                   .body = buffer_slice(form),
                                   .user = text_or(client, "client_id", NULL),
                                   .password = text_or(client, "client_secret", NULL)};
    bool ok = request_token(&request, "access_token", LIFETIME_SECONDS, token, err);
    buffer_free(form);
    return ok;
}

static void add_secret_field(struct buffer *form, const char *name, const char *secret)
{
    secret_register(secret);
    http_add_field(form, name, secret);
}

static void add_base64url(struct buffer *out, struct slice bytes)
{
    size_t start = out->length;
    base64_encode(out, bytes);
    while (out->length > start && out->data[out->length - 1] == '=')
        out->length--;
    for (char *at = out->data + start; at < out->data + out->length; at++)
        *at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
}

static void add_jwt_part(struct buffer *jwt, const struct json *part)
{
    struct buffer text = {0};
    json_write(&text, part, JSON_COMPACT);
    add_base64url(jwt, buffer_slice(&text));
    buffer_free(&text);
}

/* Appends "." and the RS256 signature of what `jwt` holds. */
static bool sign_jwt(struct buffer *jwt, const char *pem)
{
    unsigned char signature[2048];
    size_t length = sizeof signature;
    BIO *text = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool ok = key && signer && EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
              EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
              EVP_DigestSign(signer, signature, &length, (const unsigned char *)jwt->data,
                             jwt->length) == 1;
    if (ok) {
        buffer_add_char(jwt, '.');
        add_base64url(jwt, (struct slice){(const char *)signature, length});
    }
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    BIO_free(text);
    ERR_clear_error();
    return ok;
}

static bool from_service_account(const struct json *credentials, struct google_token *token,
                                 struct error *err)
{
    struct arena arena = {0};
    struct json *header = json_add(&arena, NULL, NULL, JSON_OBJECT);
    json_add_text(&arena, header, "alg", "RS256");
    json_add_text(&arena, header, "typ", "JWT");
    if (*json_text(credentials, "private_key_id"))
        json_add_text(&arena, header, "kid", json_text(credentials, "private_key_id"));
    struct json *claims = json_add(&arena, NULL, NULL, JSON_OBJECT);
    int64_t now = time(NULL);
    json_add_text(&arena, claims, "iss", json_text(credentials, "client_email"));
    json_add_text(&arena, claims, "scope", SCOPE);
    json_add_text(&arena, claims, "aud", TOKEN_URL);
    json_add_integer(&arena, claims, "iat", now);
    json_add_integer(&arena, claims, "exp", now + LIFETIME_SECONDS);

    struct buffer jwt = {0}, form = {0};
    add_jwt_part(&jwt, header);
    buffer_add_char(&jwt, '.');
    add_jwt_part(&jwt, claims);
    bool ok = sign_jwt(&jwt, json_text(credentials, "private_key")) ||
              error_set(err, ERROR_SETUP, "its private_key is not an RSA key in PEM form");
    if (ok) {
        http_add_field(&form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
        add_secret_field(&form, "assertion", buffer_text(&jwt));
        ok = post_form(text_or(credentials, "token_uri", TOKEN_URL), &form, NULL, token, err);
    }
    buffer_free(&jwt);
    arena_free(&arena);
    return ok;
}

static struct buffer refresh_form(const struct json *credentials)
{
    struct buffer form = {0};
    http_add_field(&form, "grant_type", "refresh_token");
    add_secret_field(&form, "refresh_token", json_text(credentials, "refresh_token"));
    return form;
}

static bool from_user(const struct json *credentials, struct google_token *token, struct error *err)
{
    struct buffer form = refresh_form(credentials);
    http_add_field(&form, "client_id", json_text(credentials, "client_id"));
    add_secret_field(&form, "client_secret", json_text(credentials, "client_secret"));
    return post_form(text_or(credentials, "token_uri", TOKEN_URL), &form, NULL, token, err);
}

static bool from_workforce_user(const struct json *credentials, struct google_token *token,
                                struct error *err)
{
    struct buffer form = refresh_form(credentials);
    return post_form(json_text(credentials, "token_url"), &form, credentials, token, err);
}

/* Trades the token for a service account's, if the credentials name one. */
static bool impersonate(const struct json *credentials, struct google_token *token,
                        struct error *err)
{
    const char *url = json_text(credentials, "service_account_impersonation_url");
    if (!*url)
        return true;
    int64_t lifetime = json_integer(json_get(credentials, "service_account_impersonation"),
                                    "token_lifetime_seconds");
    lifetime = lifetime > 0 ? lifetime : LIFETIME_SECONDS;
    struct arena arena = {0};
    struct json *token_request = json_add(&arena, NULL, NULL, JSON_OBJECT);
    json_add_text(&arena, json_add(&arena, token_request, "scope", JSON_ARRAY), NULL, SCOPE);
    json_addf(&arena, token_request, "lifetime", "%llds", (long long)lifetime);
    if (json_count(json_get(credentials, "delegates")))
        json_add_copy(&arena, token_request, "delegates", json_get(credentials, "delegates"));
    struct buffer body = {0};
    json_write(&body, token_request, JSON_COMPACT);

    char *own = token->text;
    token->text = NULL;
    struct http_request request = {.url = url,
                                   .content_type = "application/json",
                                   .body = buffer_slice(&body),
                                   .bearer_token = own};
    bool ok = request_token(&request, "accessToken", lifetime, token, err);
    free(own);
    buffer_free(&body);
    arena_free(&arena);
    return ok;
}

static bool from_impersonation(const struct json *credentials, struct google_token *token,
                               struct error *err)
{
    return google_token_fetch(json_get(credentials, "source_credentials"), token, err) &&
           impersonate(credentials, token, err);
}

static bool download_subject(const struct json *source, struct buffer *out, struct error *err)
{
    struct strings headers = {0};
    JSON_EACH (header, json_get(source, "headers"))
        strings_addf(&headers, "%s: %s", header->name ? header->name : "", json_slice(header).data);
    *ARRAY_PUSH(headers.items, headers.count) = NULL;
    struct http_request request = {.url = json_text(source, "url"),
                                   .headers = (const char *const *)headers.items};
    struct http_reply reply = {0};
    bool ok = google_token_request(request, &reply, err);
    *out = reply.body;
    strings_free(&headers);
    return ok;
}

/* The proof of identity that another provider issued. It is read anew each time: it rotates. */
static char *read_subject(const struct json *source, struct error *err)
{
    struct buffer text = {0};
    struct arena arena = {0};
    char *subject = NULL;
    const char *path = json_text(source, "file");
    if (*path ? file_read(path, TOKEN_LIMIT, &text, err) : download_subject(source, &text, err)) {
        const struct json *format = json_get(source, "format");
        struct slice found = buffer_slice(&text);
        if (strcmp(json_text(format, "type"), "json") == 0)
            found = json_slice(json_get(json_parse_once(found, &arena),
                                        json_text(format, "subject_token_field_name")));
        while (found.length && strchr(" \r\n", found.data[found.length - 1]))
            found.length--;
        if (found.length)
            subject = mem_substring(found.data, found.length);
        else
            error_fill(err, ERROR_SETUP, "its credential_source gave no token");
    }
    buffer_free(&text);
    arena_free(&arena);
    return subject;
}

static bool from_federation(const struct json *credentials, struct google_token *token,
                            struct error *err)
{
    const struct json *source = json_get(credentials, "credential_source");
    bool is_aws = json_get(source, "environment_id");
    if (!is_aws && !json_get(source, "file") && !json_get(source, "url"))
        return error_set(err, ERROR_SETUP,
                         "its credential_source must be a file, a URL or AWS; have a program "
                         "write its token to a file");
    char *subject = is_aws ? google_aws_subject(credentials, err) : read_subject(source, err);
    if (!subject)
        return false;
    struct buffer form = {0};
    http_add_field(&form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    http_add_field(&form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    http_add_field(&form, "audience", json_text(credentials, "audience"));
    http_add_field(&form, "scope", SCOPE);
    http_add_field(&form, "subject_token_type", json_text(credentials, "subject_token_type"));
    add_secret_field(&form, "subject_token", subject);
    free(subject);
    const char *payer = json_text(credentials, "workforce_pool_user_project");
    if (*payer && !*json_text(credentials, "client_id")) {
        struct buffer options = {0};
        buffer_add_text(&options, "{\"userProject\":");
        json_write_string(&options, slice_of(payer));
        buffer_add_char(&options, '}');
        http_add_field(&form, "options", buffer_text(&options));
        buffer_free(&options);
    }
    return post_form(json_text(credentials, "token_url"), &form, credentials, token, err) &&
           impersonate(credentials, token, err);
}

static bool from_metadata_server(struct google_token *token, struct error *err)
{
    const char *host = http_variable("GCE_METADATA_HOST");
    char *url = mem_format("http://%s/computeMetadata/v1/instance/service-accounts/default/token",
                           host ? host : "metadata.google.internal");
    struct http_request request = {.url = url,
                                   .headers = (const char *[]){"Metadata-Flavor: Google", NULL},
                                   .silence_seconds = GOOGLE_METADATA_SECONDS,
                                   .avoids_proxy = true};
    bool ok = request_token(&request, "access_token", LIFETIME_SECONDS, token, err);
    free(url);
    return ok;
}

static const struct credentials_type {
    const char *name;
    bool (*fetch)(const struct json *credentials, struct google_token *token, struct error *err);
    const char *needs[5];
} types[] = {
    {"service_account", from_service_account, {"client_email", "private_key"}},
    {"authorized_user", from_user, {"client_id", "client_secret", "refresh_token"}},
    {"impersonated_service_account",
     from_impersonation,
     {"service_account_impersonation_url", "source_credentials"}},
    {"external_account",
     from_federation,
     {"audience", "subject_token_type", "token_url", "credential_source"}},
    {"external_account_authorized_user", from_workforce_user, {"refresh_token", "token_url"}},
};

static const struct credentials_type *find_type(const struct json *credentials)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(json_text(credentials, "type"), types[i].name) == 0)
            return &types[i];
    }
    return NULL;
}

bool google_credentials_check(const struct json *credentials, struct error *err)
{
    if (!json_is(credentials, JSON_OBJECT))
        return error_set(err, ERROR_SETUP, "it is not a JSON object");
    const struct credentials_type *type = find_type(credentials);
    if (!type)
        return error_set(err, ERROR_SETUP, "its type, '%s', is not one that cutover can use",
                         json_text(credentials, "type"));
    for (const char *const *need = type->needs; *need; need++) {
        if (!*json_text(credentials, *need) && !json_first(json_get(credentials, *need)))
            return error_set(err, ERROR_SETUP, "it has no %s", *need);
    }
    const struct json *inner = json_get(credentials, "source_credentials");
    return !inner || google_credentials_check(inner, err) || error_wrap(err, "source_credentials");
}

bool google_token_fetch(const struct json *credentials, struct google_token *token,
                        struct error *err)
{
    if (!credentials)
        return from_metadata_server(token, err);
    const struct credentials_type *type = find_type(credentials);
    return type ? type->fetch(credentials, token, err) : google_credentials_check(credentials, err);
}
