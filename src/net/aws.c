#include "net/aws.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <time.h>

#include "base/arena_text.h"
#include "base/codec.h"
#include "net/xml.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

/* Replaces the key with the HMAC of the text under it. */
static void sign(struct buffer *key, struct slice text)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!HMAC(EVP_sha256(), key->data, (int)key->length, (const unsigned char *)text.data,
              text.length, digest, NULL))
        mem_exhausted();
    key->length = 0;
    buffer_add(key, digest, sizeof digest);
}

static const char *hash_of(struct arena *arena, const char *text)
{
    struct buffer hash = {0};
    sha256_hex(&hash, slice_of(text));
    return arena_take_text(arena, &hash);
}

static const char *signature_of(struct arena *arena, const struct aws_keys *keys,
                                const struct aws_signing *signing, const char *moment,
                                const char *text)
{
    const struct slice steps[] = {{moment, 8},
                                  slice_of(signing->region),
                                  slice_of(signing->service),
                                  slice_of("aws4_request"),
                                  slice_of(text)};
    struct buffer key = {0}, signature = {0};
    buffer_addf(&key, "AWS4%s", keys->secret);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        sign(&key, steps[i]);
    hex_encode(&signature, buffer_slice(&key));
    buffer_free(&key);
    return arena_take_text(arena, &signature);
}

const struct json *aws_sign(struct arena *arena, const struct aws_keys *keys,
                            const struct aws_signing *signing)
{
    const char *host = strstr(signing->url, "://") + strlen("://");
    const char *path = host + strcspn(host, "/?"), *query = strchrnul(path, '?');
    const char *body_hash = hash_of(arena, signing->body ? signing->body : "");
    char moment[20];
    time_t now = time(NULL);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));

    /* In the order of their names. */
    struct json *headers = json_add(arena, NULL, NULL, JSON_OBJECT);
    json_add_slice(arena, headers, "host", (struct slice){host, (size_t)(path - host)});
    if (strcmp(signing->service, "s3") == 0)
        json_add_text(arena, headers, "x-amz-content-sha256", body_hash);
    json_add_text(arena, headers, "x-amz-date", moment);
    if (keys->session_token)
        json_add_text(arena, headers, "x-amz-security-token", keys->session_token);
    if (signing->extra_name)
        json_add_text(arena, headers, signing->extra_name, signing->extra_value);

    const char *names = "", *lines = "";
    JSON_EACH (header, headers) {
        lines = arena_format(arena, "%s%s:%s\n", lines, header->name, header->text);
        names = arena_format(arena, "%s%s%s", names, header->name, header->next ? ";" : "");
    }
    const char *request =
        arena_format(arena, "%s\n%s%.*s\n%s\n%s\n%s\n%s", signing->method, path == query ? "/" : "",
                     (int)(query - path), path, *query ? query + 1 : "", lines, names, body_hash);
    const char *scope =
        arena_format(arena, "%.8s/%s/%s/aws4_request", moment, signing->region, signing->service);
    const char *text =
        arena_format(arena, ALGORITHM "\n%s\n%s\n%s", moment, scope, hash_of(arena, request));
    json_addf(arena, headers, "Authorization",
              ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s", keys->key_id, scope,
              names, signature_of(arena, keys, signing, moment, text));
    return headers;
}

const char **aws_headers(struct arena *arena, const struct aws_keys *keys,
                         const struct aws_signing *signing, const char *const *others)
{
    const struct json *headers = keys->key_id ? aws_sign(arena, keys, signing) : NULL;
    size_t count = 0;
    while (others && others[count])
        count++;
    const char **lines = arena_array(arena, count + json_count(headers) + 1, sizeof *lines);
    for (size_t i = 0; i < count; i++)
        lines[i] = others[i];
    JSON_EACH (header, headers)
        lines[count++] = arena_format(arena, "%s: %s", header->name, header->text);
    return lines;
}

bool aws_is_region(const char *name)
{
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                       "0123456789-_")];
}

const char *aws_host(struct arena *arena, const char *service, const char *region)
{
    return arena_format(arena, "%s.%s.amazonaws.com%s", service, region,
                        slice_starts_with(slice_of(region), "cn-") ? ".cn" : "");
}

/* The rest of the reply may repeat the request, with its token. */
bool aws_refused(const struct http_request *request, const struct http_reply *reply,
                 struct error *err)
{
    struct arena arena = {0};
    const struct json *root = json_first(xml_parse(buffer_slice(&reply->body), &arena));
    const struct json *error = json_get(root, "Error") ? json_get(root, "Error") : root;
    const char *code = json_text(error, "Code");
    http_refused(request, reply,
                 *code ? arena_format(&arena, "%s: %s", code, json_text(error, "Message")) : NULL,
                 err);
    snprintf(err->reason, sizeof err->reason, "%s", code);
    err->retryable |= text_is_one_of(code, "RequestTimeout Throttling IDPCommunicationError");
    arena_free(&arena);
    return false;
}
