#include "cdc/log/kafka/creation.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/threads.h"
#include "cdc/connector/pattern.h"
#include "cdc/generation.h"
#include "service/service.h"

enum { REQUEST_MILLISECONDS = 30000, POLL_MILLISECONDS = 200, TOPICS_PER_REQUEST = 100 };
static const double AWAIT_SECONDS = 5, AWAIT_PAUSE = 0.02, PAUSE_PER_TOPIC = 0.002,
                    LONGEST_PAUSE = 0.5;
static const char DEFAULT_GROUP[] = "topic.creation.default.";

static bool is_listed(const struct properties *connector, const char *group, const char *list,
                      const char *topic)
{
    struct strings patterns = {0};
    pattern_split(&patterns, properties_get_under(connector, group, list, ""));
    bool matches = false;
    for (size_t i = 0; i < patterns.count; i++)
        matches |= pattern_matches(patterns.items[i], topic, false);
    strings_free(&patterns);
    return matches;
}

/* The prefix of the first group that takes the topic. The caller frees it. */
static char *group_of(const struct properties *connector, const char *topic)
{
    struct strings names = {0};
    strings_split(&names, properties_get(connector, "topic.creation.groups", ""), ',');
    char *group = NULL;
    for (size_t i = 0; !group && i < names.count; i++) {
        group = mem_format("topic.creation.%s.", names.items[i]);
        if (!is_listed(connector, group, "include", topic) ||
            is_listed(connector, group, "exclude", topic)) {
            free(group);
            group = NULL;
        }
    }
    strings_free(&names);
    return group ? group : mem_string(DEFAULT_GROUP);
}

/* -1 leaves it to the broker; 0, which librdkafka or the broker refuses, stands for a mistake. */
static int count_of(const struct properties *connector, const char *group, const char *name)
{
    const char *fallback = properties_get_under(connector, DEFAULT_GROUP, name, "-1");
    char *end;
    long count = strtol(properties_get_under(connector, group, name, fallback), &end, 10);
    return *end || count != (int)count ? 0 : (int)count;
}

static rd_kafka_NewTopic_t *new_topic(const struct properties *connector, const char *group,
                                      const char *name, struct error *err)
{
    char problem[200];
    bool holds_events = is_table_events_topic(name);
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(
        name, holds_events ? 1 : count_of(connector, group, "partitions"),
        count_of(connector, group, "replication.factor"), problem, sizeof problem);
    if (!topic) {
        error_fill(err, ERROR_USAGE, "%s; check %s*", problem, group);
        return NULL;
    }
    JSON_EACH (member, connector->members) {
        if (holds_events || !slice_starts_with(json_name(member), group))
            continue;
        const char *setting = member->name + strlen(group);
        if (strcmp(setting, "partitions") != 0 && strcmp(setting, "replication.factor") != 0 &&
            strcmp(setting, "include") != 0 && strcmp(setting, "exclude") != 0)
            rd_kafka_NewTopic_set_config(topic, setting, member->text);
    }
    /* A table's last events must last as long as any of its records. */
    if (holds_events)
        rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "compact");
    return topic;
}

static bool creation_failed(struct kafka_client *client, rd_kafka_resp_err_t code,
                            struct error *err)
{
    kafka_client_failed(client, ERROR_SETUP, "a topic could not be created", code, err);
    err->retryable = true;
    return false;
}

/* A user without Create permission may still write to an existing topic. */
static bool may_go_on(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ||
           code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE ||
           code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
           code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

static bool check_result(struct kafka_client *client, const struct properties *connector,
                         const rd_kafka_topic_result_t *result, struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    const char *name = rd_kafka_topic_result_name(result);
    if (!code)
        log_line(LOG_INFO, "created the topic %s", name);
    if (!code || may_go_on(code))
        return true;
    if (code == RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT || code == RD_KAFKA_RESP_ERR_NOT_CONTROLLER)
        return creation_failed(client, code, err);
    char *group = group_of(connector, name);
    error_fill(err, ERROR_USAGE, "Kafka would not create the topic %s: %s; check %s*", name,
               rd_kafka_topic_result_error_string(result), group);
    free(group);
    return false;
}

static bool request_topics(struct kafka_client *client, const struct properties *connector,
                           rd_kafka_NewTopic_t **topics, size_t count, struct error *err)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
    rd_kafka_CreateTopics(client->handle, topics, count, NULL, queue);
    rd_kafka_event_t *event = NULL;
    for (int waited = 0; !event && waited < REQUEST_MILLISECONDS; waited += POLL_MILLISECONDS) {
        event = rd_kafka_queue_poll(queue, POLL_MILLISECONDS);
        if (service_is_stopping())
            break;
    }
    rd_kafka_resp_err_t code = event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    bool ok = !code || may_go_on(code) || creation_failed(client, code, err);
    size_t result_count = 0;
    const rd_kafka_topic_result_t **results =
        code ? NULL
             : rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event),
                                                   &result_count);
    for (size_t i = 0; ok && i < result_count; i++)
        ok = check_result(client, connector, results[i], err);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return ok;
}

static bool is_wanted(const struct properties *connector, const char *group, const char *name)
{
    bool is_configured = strcmp(group, DEFAULT_GROUP) != 0 || is_table_events_topic(name);
    JSON_EACH (member, connector->members)
        is_configured |= slice_starts_with(json_name(member), DEFAULT_GROUP);
    return is_configured && properties_truth(connector, "topic.creation.enable", true);
}

bool kafka_create_topics(struct kafka_client *client, const struct properties *connector,
                         const struct strings *names, struct error *err)
{
    rd_kafka_NewTopic_t *topics[TOPICS_PER_REQUEST];
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < names->count; i++) {
        char *group = group_of(connector, names->items[i]);
        if (is_wanted(connector, group, names->items[i])) {
            topics[count] = new_topic(connector, group, names->items[i], err);
            ok = topics[count] != NULL;
            count += ok;
        }
        free(group);
        if (ok && count < TOPICS_PER_REQUEST && i + 1 < names->count)
            continue;
        ok = ok && (!count || request_topics(client, connector, topics, count, err));
        rd_kafka_NewTopic_destroy_array(topics, count);
        count = 0;
    }
    return ok;
}

/* A topic that will never exist looks the same, so the wait ends when none has come for a while. */
void kafka_await_topics(struct kafka_client *client)
{
    int fewest = INT32_MAX;
    for (double end = INFINITY; clock_seconds() < end;) {
        const struct rd_kafka_metadata *metadata;
        if (service_is_stopping() ||
            rd_kafka_metadata(client->handle, false, NULL, &metadata, (int)AWAIT_SECONDS * 1000))
            return;
        int missing = 0;
        for (int i = 0; i < metadata->topic_cnt; i++)
            missing += metadata->topics[i].err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                       metadata->topics[i].err == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        rd_kafka_metadata_destroy(metadata);
        if (!missing)
            return;
        if (missing < fewest) {
            fewest = missing;
            end = clock_seconds() + AWAIT_SECONDS;
        }
        /* Asking about many topics takes the time that the broker needs to create them. */
        service_sleep(fmin(AWAIT_PAUSE + missing * PAUSE_PER_TOPIC, LONGEST_PAUSE));
    }
}
