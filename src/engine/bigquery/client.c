#include "engine/bigquery/client.h"

#include <stdlib.h>

#include "base/text.h"

#define ENDPOINT_FORM "bigquery://PROJECT[/DATASET][?NAME=VALUE&...]"
#define REST_HOST "bigquery.googleapis.com"
#define STORAGE_HOST "bigquerystorage.googleapis.com"

static const char SCHEME[] = "bigquery://";

static const struct parameter {
    const char *name;
    size_t offset;
    bool is_switch;
} parameters[] = {
    {"dataset", offsetof(struct bigquery_client, dataset), false},
    {"billing_project", offsetof(struct bigquery_client, billing_project), false},
    {"location", offsetof(struct bigquery_client, location), false},
    {"api_endpoint", offsetof(struct bigquery_client, api_endpoint), false},
    {"storage_api_endpoint", offsetof(struct bigquery_client, storage_api_endpoint), false},
    {"storage_api", offsetof(struct bigquery_client, uses_storage_api), true},
    {"key_file", offsetof(struct bigquery_client, key_file), false},
    {"scratch_dataset", offsetof(struct bigquery_client, scratch_dataset), false},
    {"max_bytes_billed", offsetof(struct bigquery_client, max_bytes_billed), false},
    {"time_travel", offsetof(struct bigquery_client, uses_time_travel), true},
    {"trust_policies", offsetof(struct bigquery_client, trusts_policies), true},
};

static bool set_parameter(struct bigquery_client *client, const struct parameter *parameter,
                          const char *value, struct error *err)
{
    char *member = (char *)client + parameter->offset;
    if (parameter->is_switch) {
        *(bool *)member = slice_is_word(slice_of(value), "true");
        return *(bool *)member || slice_is_word(slice_of(value), "false") ||
               error_set(err, ERROR_USAGE, "%s must be true or false", parameter->name);
    }
    char **text = (char **)member;
    if (*text || !*value)
        return error_set(err, ERROR_USAGE, "%s is %s; give it one value", parameter->name,
                         *text ? "given twice" : "empty");
    *text = http_unescape(slice_of(value));
    return true;
}

static bool read_parameter(struct bigquery_client *client, char *setting, struct error *err)
{
    char *value = setting + strcspn(setting, "=");
    if (*value)
        *value++ = '\0';
    struct strings names = {0};
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        if (strcmp(setting, parameters[i].name) == 0) {
            strings_free(&names);
            return set_parameter(client, &parameters[i], value, err);
        }
        strings_add(&names, parameters[i].name);
    }
    error_fill(err, ERROR_USAGE,
               "no parameter is called '%s'; there are dataset, billing_project, location, "
               "api_endpoint, storage_api_endpoint, storage_api, key_file, scratch_dataset, "
               "max_bytes_billed, "
               "time_travel and trust_policies",
               setting);
    text_suggest(err, setting, &names);
    strings_free(&names);
    return false;
}

static bool read_endpoint(struct bigquery_client *client, const char *endpoint, struct error *err)
{
    if (!slice_starts_with(slice_of(endpoint), SCHEME))
        return error_set(err, ERROR_USAGE, "write " ENDPOINT_FORM);
    const char *at = endpoint + strlen(SCHEME);
    size_t length = strcspn(at, "/?");
    client->project = http_unescape((struct slice){at, length});
    at += length + (at[length] == '/');
    length = strcspn(at, "/?");
    if (length)
        client->dataset = http_unescape((struct slice){at, length});
    at += length + (at[length] == '/');
    /* Only a project of a domain, example.com:name, has a dot. */
    const char *colon = strrchr(client->project, ':');
    if (!*client->project || strchr(colon ? colon : client->project, '.') ||
        strchr(client->project, '@') || (client->dataset && strchr(client->dataset, '.')) ||
        (*at && *at != '?'))
        return error_set(err, ERROR_USAGE, "write " ENDPOINT_FORM ", and name tables with --table");

    struct strings settings = {0};
    strings_split(&settings, *at ? at + 1 : at, '&');
    bool ok = true;
    for (size_t i = 0; ok && i < settings.count; i++)
        ok = read_parameter(client, settings.items[i], err);
    strings_free(&settings);
    const char *cap = client->max_bytes_billed;
    if (ok && cap && (cap[strspn(cap, "0123456789")] || strtoll(cap, NULL, 10) < 1))
        return error_set(err, ERROR_USAGE, "max_bytes_billed takes a number of bytes, in digits");
    return ok;
}

static char *service_url(const char *given, const char *default_scheme)
{
    char *url = mem_format("%s%s", strstr(given, "://") ? "" : default_scheme, given);
    size_t length = strlen(url);
    while (length && url[length - 1] == '/')
        url[--length] = '\0';
    return url;
}

/* One who moved the REST API may have meant that nothing goes to Google's public hosts. */
static void choose_storage_service(struct bigquery_client *client, const char *default_scheme)
{
    const char *host = client->storage_api_endpoint;
    if (!host && strcmp(client->api_endpoint, "https://" REST_HOST) == 0)
        host = "https://" STORAGE_HOST;
    if (!host || !client->uses_storage_api)
        return;
    char *url = service_url(host, default_scheme);
    client->storage_url = mem_format("%s/google.cloud.bigquery.storage.v1.BigQueryRead", url);
    free(url);
}

static bool choose_service(struct bigquery_client *client, struct error *err)
{
    char *given = client->api_endpoint;
    const char *emulator = given ? NULL : getenv("BIGQUERY_EMULATOR_HOST");
    bool is_emulated = emulator && *emulator;
    client->api_endpoint = is_emulated ? service_url(emulator, "http://")
                                       : service_url(given ? given : REST_HOST, "https://");
    free(given);
    choose_storage_service(client, is_emulated ? "http://" : "https://");
    client->auth = is_emulated && !client->key_file
                       ? google_auth_anonymous()
                       : google_auth_new(client->key_file, client->api_endpoint, err);
    return client->auth != NULL;
}

struct bigquery_client *bigquery_client_open(const char *endpoint, struct error *err)
{
    struct bigquery_client *client = mem_alloc(1, sizeof *client);
    client->uses_time_travel = client->uses_storage_api = true;
    if (!read_endpoint(client, endpoint, err) || !choose_service(client, err)) {
        bigquery_client_close(client);
        return NULL;
    }
    if (!client->billing_project)
        client->billing_project = mem_string(client->project);
    client->http = http_new();
    return client;
}

void bigquery_client_close(struct bigquery_client *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        if (!parameters[i].is_switch)
            free(*(char **)((char *)client + parameters[i].offset));
    }
    free(client->project);
    free(client->storage_url);
    google_auth_free(client->auth);
    http_free(client->http);
    google_reply_free(&client->reply);
    free(client);
}

char *bigquery_url(const struct bigquery_client *client, const char *pattern, ...)
{
    struct buffer url = {0};
    buffer_addf(&url, "%s/bigquery/v2/", client->api_endpoint);
    va_list arguments;
    va_start(arguments, pattern);
    for (const char *gap; (gap = strstr(pattern, "%s")); pattern = gap + 2) {
        buffer_add(&url, pattern, (size_t)(gap - pattern));
        http_add_escaped(&url, va_arg(arguments, const char *));
    }
    va_end(arguments);
    buffer_addf(&url, "%s%c", pattern,
                strchr(buffer_text(&url), '?') || strchr(pattern, '?') ? '&' : '?');
    buffer_add_text(&url, "prettyPrint=false");
    return buffer_take(&url);
}

const struct json *bigquery_call(struct bigquery_client *client, const char *method, char *url,
                                 const struct json *body, struct error *err)
{
    struct buffer text = {0};
    struct http_request request = {
        .method = method, .url = url, .stall_seconds = client->stall_seconds};
    if (body) {
        json_write(&text, body, JSON_COMPACT);
        request.content_type = "application/json";
        request.body = buffer_slice(&text);
    }
    bool ok = google_send_json(client->auth, client->http, &request, &client->reply, err);
    client->is_unreachable = !ok && !client->reply.http.status;
    buffer_free(&text);
    free(url);
    return ok ? client->reply.json : NULL;
}

/* The first that a message holds decides. The words are from the source of ZetaSQL, which is
 * BigQuery's SQL, from Google's manual, and from messages that users have published. */
static const struct phrase {
    const char *words;
    enum bigquery_cause cause;
    bool quotes_cell;
} phrases[] = {
    {BIGQUERY_TOPIC_TAKEN, BIGQUERY_CAUSE_TOPIC_TAKEN, false},
    {"Bad int64 value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Bad double value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Bad bool value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid NUMERIC value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid BIGNUMERIC value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid input to PARSE_", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid timestamp", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid datetime", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid date", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid time string", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid time value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid time zone", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Invalid cast of bytes", BIGQUERY_CAUSE_BAD_VALUE, false},
    {"Invalid INTERVAL value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Failed to parse input string", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"invalid base64", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"cannot round-trip", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"error in PARSE_JSON", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"while parsing value", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"numeric overflow", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"int64 overflow", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"out of range", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"a value that is not in range", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"has maximum length", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"JSON parsing error", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Error while reading data", BIGQUERY_CAUSE_BAD_VALUE, true},
    {"Required field", BIGQUERY_CAUSE_BAD_VALUE, false},
    {"rows larger than", BIGQUERY_CAUSE_BAD_VALUE, false},
    {"concurrent update", BIGQUERY_CAUSE_CONCURRENT_DML, false},
    {"Too many DML", BIGQUERY_CAUSE_CONCURRENT_DML, false},
    {"partition elimination", BIGQUERY_CAUSE_PARTITION_FILTER, false},
    {"streaming buffer", BIGQUERY_CAUSE_STREAMING_BUFFER, false},
    {"time travel", BIGQUERY_CAUSE_TIME_TRAVEL, false},
    {"overrideTimeTravelRestrictions", BIGQUERY_CAUSE_TIME_TRAVEL, false},
    {"snapshot time", BIGQUERY_CAUSE_TIME_TRAVEL, false},
    {"location", BIGQUERY_CAUSE_LOCATION, false},
    {"", BIGQUERY_CAUSE_OTHER, false},
};

static const struct phrase *find_phrase(const char *message)
{
    const struct phrase *phrase = phrases;
    while (!strcasestr(message, phrase->words))
        phrase++;
    return phrase;
}

enum bigquery_cause bigquery_parse_cause(const char *message)
{
    return find_phrase(message)->cause;
}

const char *bigquery_words_without_cell(const char *message)
{
    const struct phrase *phrase = find_phrase(message);
    return phrase->quotes_cell ? phrase->words : NULL;
}
