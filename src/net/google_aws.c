/* Workload identity on AWS: the proof is a GetCallerIdentity request, signed with AWS Signature
 * Version 4, which Google sends on to AWS. */
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <time.h>

#include "base/codec.h"
#include "base/secret.h"
#include "net/google_token.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define QUERY "Action=GetCallerIdentity&Version=2011-06-15"

struct identity {
    const char *region, *key_id, *secret, *session_token; /* the last may be NULL */
    const char *metadata_header;                          /* may be NULL */
    struct arena arena;
};

/* Asks the instance metadata service, at a URL of the credentials file. NULL on failure. */
static char *query_metadata(struct identity *identity, const char *method, const char *url,
                            const char *header, struct error *err)
{
    struct http_request request = {.method = method,
                                   .url = url,
                                   .headers = (const char *[]){header, NULL},
                                   .silence_seconds = GOOGLE_METADATA_SECONDS,
                                   .avoids_proxy = true};
    struct http_reply reply = {0};
    char *text = NULL;
    if (google_token_request(request, &reply, err))
        text = (char *)arena_copy(&identity->arena, buffer_slice(&reply.body)).data;
    buffer_free(&reply.body);
    return text;
}

static const char *joined(struct identity *identity, const char *start, const char *middle,
                          const char *end)
{
    return json_addf(&identity->arena, NULL, NULL, "%s%s%s", start, middle, end)->text;
}

static bool fetch_keys(struct identity *identity, const char *url, struct error *err)
{
    const char *role = query_metadata(identity, "GET", url, identity->metadata_header, err);
    const char *text = role ? query_metadata(identity, "GET", joined(identity, url, "/", role),
                                             identity->metadata_header, err)
                            : NULL;
    if (!text)
        return false;
    const struct json *keys = json_parse_once(slice_of(text), &identity->arena);
    identity->key_id = json_text(keys, "AccessKeyId");
    identity->secret = json_text(keys, "SecretAccessKey");
    identity->session_token = *json_text(keys, "Token") ? json_text(keys, "Token") : NULL;
    return *identity->secret || error_set(err, ERROR_SETUP, "AWS gave no keys for this machine");
}

static bool find_identity(struct identity *identity, const struct json *source, struct error *err)
{
    identity->region = http_variable("AWS_REGION");
    identity->region = identity->region ? identity->region : http_variable("AWS_DEFAULT_REGION");
    identity->key_id = http_variable("AWS_ACCESS_KEY_ID");
    identity->secret = http_variable("AWS_SECRET_ACCESS_KEY");
    identity->session_token = http_variable("AWS_SESSION_TOKEN");
    bool has_keys = identity->key_id && identity->secret;
    const char *session_url = json_text(source, "imdsv2_session_token_url");
    if (*session_url && !(has_keys && identity->region)) {
        const char *session = query_metadata(identity, "PUT", session_url,
                                             "X-aws-ec2-metadata-token-ttl-seconds: 300", err);
        if (!session)
            return false;
        identity->metadata_header = joined(identity, "X-aws-ec2-metadata-token", ": ", session);
    }
    if (!identity->region) {
        char *zone = query_metadata(identity, "GET", json_text(source, "region_url"),
                                    identity->metadata_header, err);
        if (!zone)
            return false;
        zone[*zone ? strlen(zone) - 1 : 0] = '\0'; /* us-east-1d is in us-east-1 */
        identity->region = zone;
    }
    return has_keys || fetch_keys(identity, json_text(source, "url"), err);
}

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

/* `headers` is an object whose names are in order, and in lower case. */
static void add_authorization(struct buffer *out, const struct identity *identity,
                              const struct json *headers)
{
    const char *moment = json_text(headers, "x-amz-date");
    struct buffer request = {0}, names = {0}, text = {0}, key = {0};
    buffer_add_text(&request, "POST\n/\n" QUERY "\n");
    JSON_EACH (header, headers) {
        buffer_addf(&request, "%s:%s\n", header->name, header->text);
        buffer_addf(&names, "%s%s", header->name, header->next ? ";" : "");
    }
    buffer_addf(&request, "\n%s\n", buffer_text(&names));
    sha256_hex(&request, slice_of(""));
    char *scope = mem_format("%.8s/%s/sts/aws4_request", moment, identity->region);
    buffer_addf(&text, ALGORITHM "\n%s\n%s\n", moment, scope);
    sha256_hex(&text, buffer_slice(&request));

    const struct slice steps[] = {{moment, 8},
                                  slice_of(identity->region),
                                  slice_of("sts"),
                                  slice_of("aws4_request"),
                                  buffer_slice(&text)};
    buffer_addf(&key, "AWS4%s", identity->secret);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        sign(&key, steps[i]);
    buffer_addf(out, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=", identity->key_id,
                scope, buffer_text(&names));
    hex_encode(out, buffer_slice(&key));
    free(scope);
    buffer_free(&request);
    buffer_free(&names);
    buffer_free(&text);
    buffer_free(&key);
}

static char *signed_request(struct identity *identity, const char *url_pattern,
                            const char *audience)
{
    struct arena *arena = &identity->arena;
    const char *gap = strstr(url_pattern, "{region}");
    const char *url = gap ? json_addf(arena, NULL, NULL, "%.*s%s%s", (int)(gap - url_pattern),
                                      url_pattern, identity->region, gap + strlen("{region}"))
                                ->text
                          : url_pattern;
    const char *host = url + strlen("https://");
    char moment[20];
    time_t now = time(NULL);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));

    struct json *headers = json_add(arena, NULL, NULL, JSON_OBJECT);
    json_add_slice(arena, headers, "host", (struct slice){host, strcspn(host, "/?")});
    json_add_text(arena, headers, "x-amz-date", moment);
    if (identity->session_token)
        json_add_text(arena, headers, "x-amz-security-token", identity->session_token);
    json_add_text(arena, headers, "x-goog-cloud-target-resource", audience);
    struct buffer text = {0}, escaped = {0};
    add_authorization(&text, identity, headers);
    json_add_slice(arena, headers, "Authorization", buffer_slice(&text));

    struct json *request = json_add(arena, NULL, NULL, JSON_OBJECT);
    json_add_text(arena, request, "url", url);
    json_add_text(arena, request, "method", "POST");
    struct json *list = json_add(arena, request, "headers", JSON_ARRAY);
    JSON_EACH (header, headers) {
        struct json *entry = json_add(arena, list, NULL, JSON_OBJECT);
        json_add_text(arena, entry, "key", header->name);
        json_add_text(arena, entry, "value", header->text);
    }
    text.length = 0;
    json_write(&text, request, JSON_COMPACT);
    http_add_escaped(&escaped, buffer_text(&text));
    buffer_free(&text);
    return buffer_take(&escaped);
}

char *google_aws_subject(const struct json *credentials, struct error *err)
{
    const struct json *source = json_get(credentials, "credential_source");
    const char *url = json_text(source, "regional_cred_verification_url");
    const char *query = strchr(url, '?');
    if (strcmp(json_text(source, "environment_id"), "aws1") != 0 ||
        !slice_starts_with(slice_of(url), "https://") || !query || strcmp(query + 1, QUERY) != 0) {
        error_fill(err, ERROR_SETUP,
                   "its credential_source is not one that gcloud writes for aws1");
        return NULL;
    }
    struct identity identity = {0};
    char *subject = NULL;
    if (find_identity(&identity, source, err)) {
        secret_register(identity.session_token);
        subject = signed_request(&identity, url, json_text(credentials, "audience"));
    }
    arena_free(&identity.arena);
    return subject;
}
