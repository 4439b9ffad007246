#include "net/aws_credentials.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/arena_text.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/subprocess.h"
#include "net/aws_profile.h"
#include "net/store.h"
#include "net/xml.h"

enum {
    TOKEN_LIMIT = 1 << 20,
    METADATA_SECONDS = 3,
    EARLY_REFRESH_SECONDS = 300,
    ROLE_CHAIN_LIMIT = 8,
};

/* One search for keys. It ends well with none if there are no credentials. */
struct key_search {
    struct arena *arena;
    struct aws_profiles profiles;
    struct aws_keys keys;
    time_t expiry;     /* 0 for never */
    bool has_had_keys; /* so a silent instance endpoint is down, not absent */
};

static void set_keys(struct key_search *search, const char *key_id, const char *secret,
                     const char *session_token)
{
    secret_register(secret);
    secret_register(session_token);
    search->keys = (struct aws_keys){key_id, secret, session_token};
    search->expiry = 0;
}

static time_t read_time(const char *text)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return 0;
    long offset = strptime(rest + strspn(rest, ".0123456789"), "%z", &parts) ? parts.tm_gmtoff : 0;
    return timegm(&parts) - offset;
}

/* The error quotes nothing of what was given, which may hold a secret. */
static bool read_keys(struct key_search *search, const struct json *given, const char *giver,
                      struct error *err)
{
    const char *token = json_text_or_null(given, "SessionToken");
    set_keys(search, json_text_or_null(given, "AccessKeyId"),
             json_text_or_null(given, "SecretAccessKey"),
             token ? token : json_text_or_null(given, "Token"));
    search->expiry = read_time(json_text(given, "Expiration"));
    return (search->keys.key_id && search->keys.secret) ||
           error_set(err, ERROR_SETUP, "%s gave no AWS keys", giver);
}

/* The body of a 2xx reply, or NULL. The status is 0 if there was no reply. */
static const char *fetch(struct key_search *search, struct http_request request, int *status,
                         struct error *err)
{
    struct http_reply reply = {0};
    request.reply_limit = TOKEN_LIMIT;
    bool ok = http_send(NULL, &request, &reply, err) &&
              (http_succeeded(&reply) || aws_refused(&request, &reply, err));
    const char *body = arena_take_text(search->arena, &reply.body);
    if (status)
        *status = reply.status;
    return ok ? body : NULL;
}

static const char *read_token_file(struct key_search *search, const char *path, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, TOKEN_LIMIT, &text, err);
    text.length = strcspn(buffer_text(&text), "\r\n");
    const char *token = arena_take_text(search->arena, &text);
    secret_register(token);
    return ok ? token : NULL;
}

/* Signs in with the token's file or, if that is NULL, with the keys found so far. */
static bool assume_role(struct key_search *search, const char *role, const char *session_name,
                        const char *external_id, const char *token_file, struct error *err)
{
    struct arena *arena = search->arena;
    const struct aws_profiles *profiles = &search->profiles;
    const char *token = token_file ? read_token_file(search, token_file, err) : NULL;
    if (token_file && !token)
        return error_wrap(err, "the AWS web identity token");
    struct buffer form = {0};
    http_add_field(&form, "Action", token ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    http_add_field(&form, "Version", "2011-06-15");
    http_add_field(&form, "RoleArn", role);
    http_add_field(&form, "RoleSessionName", session_name ? session_name : "cutover");
    if (token)
        http_add_field(&form, "WebIdentityToken", token);
    else if (external_id)
        http_add_field(&form, "ExternalId", external_id);
    struct aws_signing signing = {
        .method = "POST",
        .url = profiles->sts_endpoint
                   ? arena_format(arena, "%s/", profiles->sts_endpoint)
                   : arena_format(arena, "https://%s/", aws_host(arena, "sts", profiles->region)),
        .region = profiles->region,
        .service = "sts",
        .body = arena_take_text(arena, &form)};
    struct http_request request = {.url = signing.url,
                                   .headers = aws_headers(arena, &search->keys, &signing, NULL),
                                   .content_type = "application/x-www-form-urlencoded",
                                   .body = slice_of(signing.body),
                                   .tls.ca_file = profiles->ca_file};
    const char *body = fetch(search, request, NULL, err);
    if (!body)
        return error_wrap(err, "cannot assume the AWS role %s", role);
    const struct json *response = json_first(xml_parse(slice_of(body), arena));
    const struct json *result =
        json_get(response, token ? "AssumeRoleWithWebIdentityResult" : "AssumeRoleResult");
    return read_keys(search, json_get(result, "Credentials"), "STS", err);
}

static bool from_environment(struct key_search *search, struct error *err)
{
    const char *key_id = http_variable("AWS_ACCESS_KEY_ID");
    const char *secret = http_variable("AWS_SECRET_ACCESS_KEY");
    set_keys(search, key_id, secret, http_variable("AWS_SESSION_TOKEN"));
    return !key_id == !secret ||
           error_set(err, ERROR_SETUP,
                     "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both");
}

static bool from_web_identity(struct key_search *search, struct error *err)
{
    const char *path = http_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!path)
        return true;
    if (!http_variable("AWS_ROLE_ARN"))
        return error_set(err, ERROR_SETUP,
                         "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN; set it");
    return assume_role(search, http_variable("AWS_ROLE_ARN"),
                       http_variable("AWS_ROLE_SESSION_NAME"), NULL, path, err);
}

#define ECS_AGENT "http://169.254.170.2"

static bool is_container_agent(const char *url)
{
    static const char *const agents[] = {ECS_AGENT "/", "http://169.254.170.23/",
                                         "http://[fd00:ec2::23]/"};
    for (size_t i = 0; i < COUNT_OF(agents); i++) {
        if (slice_starts_with(slice_of(url), agents[i]))
            return true;
    }
    return http_is_private(url);
}

static bool from_container(struct key_search *search, struct error *err)
{
    const char *path = http_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = path ? arena_format(search->arena, ECS_AGENT "%s", path)
                           : http_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!url)
        return true;
    if (!is_container_agent(url))
        return error_set(err, ERROR_SETUP,
                         "the AWS container credentials are at a plain http:// address that is "
                         "not this machine's; use https://");
    const char *token_file = http_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token = token_file ? read_token_file(search, token_file, err)
                                   : http_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (token_file && !token)
        return error_wrap(err, "the AWS container token");
    secret_register(token);
    const char *header = token ? arena_format(search->arena, "Authorization: %s", token) : NULL;
    struct http_request request = {.url = url,
                                   .headers = (const char *[]){header, NULL},
                                   .silence_seconds = METADATA_SECONDS,
                                   .avoids_proxy = true};
    const char *body = fetch(search, request, NULL, err);
    if (!body)
        return error_wrap(err, "the AWS container credentials");
    return read_keys(search, json_parse_once(slice_of(body), search->arena),
                     "the container's agent", err);
}

static const char *ask_instance(struct key_search *search, const char *method, const char *url,
                                const char *header, int *status, struct error *err)
{
    struct http_request request = {.method = method,
                                   .url = url,
                                   .headers = (const char *[]){header, NULL},
                                   .silence_seconds = METADATA_SECONDS,
                                   .avoids_proxy = true};
    return fetch(search, request, status, err);
}

static bool from_instance_role(struct key_search *search, const char *url, const char *header,
                               struct error *err)
{
    int status;
    const char *role = ask_instance(search, "GET", url, header, &status, err);
    if (!role)
        return status && !err->retryable;
    const char *body =
        ask_instance(search, "GET", store_join(search->arena, url, role), header, NULL, err);
    return body &&
           read_keys(search, json_parse_once(slice_of(body), search->arena), "the instance", err);
}

bool aws_instance_keys(struct arena *arena, const char *url, const char *header,
                       struct aws_keys *keys, struct error *err)
{
    struct key_search search = {.arena = arena};
    bool ok = from_instance_role(&search, url, header, err);
    *keys = search.keys;
    return ok;
}

static bool from_instance(struct key_search *search, struct error *err)
{
    struct arena *arena = search->arena;
    const char *disabled = http_variable("AWS_EC2_METADATA_DISABLED");
    if (disabled && slice_is_word(slice_of(disabled), "true"))
        return true;
    const char *service =
        store_service_url(arena, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254");
    int status;
    const char *token =
        ask_instance(search, "PUT", arena_format(arena, "%s/latest/api/token", service),
                     "X-aws-ec2-metadata-token-ttl-seconds: 300", &status, err);
    if (!status)
        return !search->has_had_keys;
    if (!token && err->retryable)
        return false;
    /* The first version of the service has no tokens. */
    secret_register(token);
    return from_instance_role(
        search, arena_format(arena, "%s/latest/meta-data/iam/security-credentials/", service),
        token ? arena_format(arena, "X-aws-ec2-metadata-token: %s", token) : NULL, err);
}

/* Its output is not shown, as that may hold a secret. */
static bool from_process(struct key_search *search, const char *command, struct error *err)
{
    struct subprocess_result result = {0};
    bool ok =
        subprocess_run((const char *[]){"/bin/sh", "-c", command, NULL}, "/dev/null", &result, err);
    if (ok && !result.has_succeeded)
        ok = error_set(err, ERROR_SETUP,
                       "the AWS profile's credential_process failed; run it to see why");
    ok = ok && read_keys(search, json_parse_once(buffer_slice(&result.out), search->arena),
                         "the credential_process", err);
    subprocess_result_free(&result);
    return ok;
}

static bool from_profile(struct key_search *search, const struct json *profile, unsigned depth,
                         struct error *err);

static bool from_own_settings(struct key_search *search, const struct json *profile,
                              struct error *err)
{
    const char *key_id = json_text_or_null(profile, "aws_access_key_id");
    const char *secret = json_text_or_null(profile, "aws_secret_access_key");
    if (!key_id != !secret)
        return error_set(err, ERROR_SETUP,
                         "the AWS %s has only one of aws_access_key_id and aws_secret_access_key; "
                         "give both",
                         profile->name);
    set_keys(search, key_id, secret, json_text_or_null(profile, "aws_session_token"));
    const char *command = json_text_or_null(profile, "credential_process");
    return key_id || !command || from_process(search, command, err);
}

/* The keys with which a profile assumes its role. */
static bool from_source_of(struct key_search *search, const struct json *profile, unsigned depth,
                           struct error *err)
{
    const char *kind = json_text(profile, "credential_source");
    const char *name = json_text_or_null(profile, "source_profile");
    if (strcmp(kind, "Environment") == 0)
        return from_environment(search, err);
    if (strcmp(kind, "EcsContainer") == 0)
        return from_container(search, err);
    if (strcmp(kind, "Ec2InstanceMetadata") == 0)
        return from_instance(search, err);
    if (!name)
        return true;
    const struct json *source = aws_profile_named(&search->profiles, name, err);
    if (!source)
        return false;
    if (json_get(source, "aws_access_key_id"))
        return from_own_settings(search, source, err);
    if (depth == ROLE_CHAIN_LIMIT)
        return error_set(err, ERROR_SETUP,
                         "the AWS %s is its own source_profile; give one of the chain keys",
                         profile->name);
    return from_profile(search, source, depth + 1, err);
}

static bool from_profile(struct key_search *search, const struct json *profile, unsigned depth,
                         struct error *err)
{
    if (json_get(profile, "sso_account_id") || json_get(profile, "login_session") ||
        (json_get(profile, "mfa_serial") && json_get(profile, "role_arn")))
        return error_set(err, ERROR_SETUP,
                         "the AWS %s signs in by a browser or a code; first run "
                         "eval \"$(aws configure export-credentials --format env)\"",
                         profile->name);
    const char *role = json_text_or_null(profile, "role_arn");
    if (!role)
        return from_own_settings(search, profile, err);
    const char *token_file = json_text_or_null(profile, "web_identity_token_file");
    if (!token_file && !from_source_of(search, profile, depth, err))
        return false;
    if (!token_file && !search->keys.key_id)
        return error_set(err, ERROR_SETUP,
                         "the AWS %s has no keys to assume its role with; check its source_profile "
                         "or credential_source",
                         profile->name);
    return assume_role(search, role, json_text_or_null(profile, "role_session_name"),
                       json_text_or_null(profile, "external_id"), token_file, err);
}

static bool from_chosen_profile(struct key_search *search, struct error *err)
{
    return !search->profiles.chosen || from_profile(search, search->profiles.chosen, 0, err);
}

static bool find_keys(struct key_search *search, struct error *err)
{
    static bool (*const places[])(struct key_search *, struct error *) = {
        from_environment, from_web_identity, from_chosen_profile, from_container, from_instance};
    bool ok = aws_profiles_load(search->arena, &search->profiles, err);
    for (size_t i = 0; ok && !search->keys.key_id && i < COUNT_OF(places); i++)
        ok = places[i](search, err);
    return ok;
}

static const char *copy_of(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, slice_of(text)).data : NULL;
}

static struct aws_keys copy_keys(struct arena *arena, const struct aws_keys *keys)
{
    return (struct aws_keys){copy_of(arena, keys->key_id), copy_of(arena, keys->secret),
                             copy_of(arena, keys->session_token)};
}

static struct {
    pthread_mutex_t lock; /* held during a search, so only one thread asks */
    struct arena arena;
    struct aws_keys keys;
    double refresh_at; /* by the wall clock, which goes on while the machine sleeps */
} current = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool refresh(struct error *err)
{
    struct arena arena = {0};
    struct key_search search = {.arena = &arena, .has_had_keys = current.keys.key_id != NULL};
    bool ok = find_keys(&search, err);
    if (ok) {
        arena_reset(&current.arena);
        current.keys = copy_keys(&current.arena, &search.keys);
        double lifetime = difftime(search.expiry, time(NULL));
        current.refresh_at = search.expiry
                                 ? (double)search.expiry - fmin(EARLY_REFRESH_SECONDS, lifetime / 2)
                                 : INFINITY;
    }
    arena_free(&arena);
    return ok;
}

bool aws_credentials_take(struct arena *arena, struct aws_keys *keys, struct error *err)
{
    pthread_mutex_lock(&current.lock);
    bool has_expired = keys->key_id && text_equal(current.keys.key_id, keys->key_id);
    bool ok = (!has_expired && (double)time(NULL) < current.refresh_at) || refresh(err);
    *keys = ok ? copy_keys(arena, &current.keys) : (struct aws_keys){0};
    pthread_mutex_unlock(&current.lock);
    return ok;
}
