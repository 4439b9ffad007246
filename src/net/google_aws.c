/* Workload identity on AWS: the proof is a GetCallerIdentity request, signed with AWS Signature
 * Version 4, which Google sends on to AWS. */
#include "base/arena_text.h"
#include "base/secret.h"
#include "net/aws_credentials.h"
#include "net/google_token.h"

#define QUERY "Action=GetCallerIdentity&Version=2011-06-15"

struct identity {
    const char *region;
    struct aws_keys keys;
    const char *metadata_header; /* may be NULL */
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

static bool find_identity(struct identity *identity, const struct json *source, struct error *err)
{
    identity->region = http_variable("AWS_REGION");
    identity->region = identity->region ? identity->region : http_variable("AWS_DEFAULT_REGION");
    identity->keys = (struct aws_keys){http_variable("AWS_ACCESS_KEY_ID"),
                                       http_variable("AWS_SECRET_ACCESS_KEY"),
                                       http_variable("AWS_SESSION_TOKEN")};
    bool has_keys = identity->keys.key_id && identity->keys.secret;
    const char *session_url = json_text(source, "imdsv2_session_token_url");
    if (*session_url && !(has_keys && identity->region)) {
        const char *session = query_metadata(identity, "PUT", session_url,
                                             "X-aws-ec2-metadata-token-ttl-seconds: 300", err);
        if (!session)
            return false;
        identity->metadata_header =
            arena_format(&identity->arena, "X-aws-ec2-metadata-token: %s", session);
    }
    if (!identity->region) {
        char *zone = query_metadata(identity, "GET", json_text(source, "region_url"),
                                    identity->metadata_header, err);
        if (!zone)
            return false;
        zone[*zone ? strlen(zone) - 1 : 0] = '\0'; /* us-east-1d is in us-east-1 */
        identity->region = zone;
    }
    if (!has_keys && !aws_instance_keys(&identity->arena, json_text(source, "url"),
                                        identity->metadata_header, &identity->keys, err))
        return false;
    return identity->keys.key_id ||
           error_set(err, ERROR_SETUP, "AWS gave no keys for this machine");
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
    struct aws_signing signing = {.method = "POST",
                                  .url = url,
                                  .region = identity->region,
                                  .service = "sts",
                                  .extra_name = "x-goog-cloud-target-resource",
                                  .extra_value = audience};
    const struct json *headers = aws_sign(arena, &identity->keys, &signing);

    struct json *request = json_add(arena, NULL, NULL, JSON_OBJECT);
    json_add_text(arena, request, "url", url);
    json_add_text(arena, request, "method", "POST");
    struct json *list = json_add(arena, request, "headers", JSON_ARRAY);
    JSON_EACH (header, headers) {
        struct json *entry = json_add(arena, list, NULL, JSON_OBJECT);
        json_add_text(arena, entry, "key", header->name);
        json_add_text(arena, entry, "value", header->text);
    }
    struct buffer text = {0}, escaped = {0};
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
        secret_register(identity.keys.session_token);
        subject = signed_request(&identity, url, json_text(credentials, "audience"));
    }
    arena_free(&identity.arena);
    return subject;
}
