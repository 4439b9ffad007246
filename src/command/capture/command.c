#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/secret.h"
#include "cdc/connector/providers.h"
#include "command/capture/capture.h"
#include "command/capture/pipeline.h"
#include "command/capture/requests.h"
#include "engine/engine.h"
#include "report/run.h"
#include "service/checkpoint.h"
#include "service/monitor.h"
#include "service/service.h"

struct capture_settings {
    const char *bootstrap_servers, *kafka_config, *records, *registry_url;
    const char *password_variable, *password_file;
    const char *state, *listen, *work_dir;
    struct strings resnapshot;
    int64_t memory, retry_seconds, stall_seconds;
    bool until_caught_up, only_checks, is_verbose;
};

#define AT(field) .offset = offsetof(struct capture_settings, field)

static const struct option destination_options[] = {
    {"--bootstrap-servers", .kind = OPTION_TEXT, .argument = "HOSTS", AT(bootstrap_servers),
     .help = "Kafka's brokers, as host:port,..."},
    {"--kafka-config", .kind = OPTION_TEXT, .argument = "FILE", AT(kafka_config),
     .help = "client properties for SASL, TLS and compression: Java's or librdkafka's"},
    {"--records", .kind = OPTION_TEXT, .argument = "FILE", AT(records),
     .help = "instead of a broker, a file to append the records to, as kcat -J prints them"},
    {"--schema-registry-url", .kind = OPTION_TEXT, .argument = "URL", AT(registry_url),
     .help = "for Avro; by default the connector's, or the one in --kafka-config"},
    {0},
};

static const struct option database_options[] = {
    {"--db-password-env", .kind = OPTION_TEXT, .argument = "VARIABLE", AT(password_variable),
     .help = "the variable that holds the password, instead of the connector's"},
    {"--db-password-file", .kind = OPTION_TEXT, .argument = "FILE", AT(password_file),
     .help = "the file whose first line is the password"},
    {"--check", .kind = OPTION_SWITCH, AT(only_checks),
     .help = "change nothing; print what the database lacks, with the SQL that mends it"},
    {0},
};

static const struct option running_options[] = {
    {"--state", .kind = OPTION_TEXT, .argument = "DIR", AT(state), .fallback = "cutover-state",
     .help = "where the position is kept"},
    {"--until-caught-up", .kind = OPTION_SWITCH, AT(until_caught_up),
     .help = "exit once all that was committed before the start is delivered"},
    {"--resnapshot", .kind = OPTION_LIST, .argument = "OWNER.TABLE", AT(resnapshot),
     .help =
         "snapshot the table again; a capture that is running on this --state takes the request"},
    MONITOR_OPTION(struct capture_settings, listen),
    {"--retry-seconds", .kind = OPTION_INTEGER, .argument = "N", AT(retry_seconds), .fallback = "0",
     .max = INT32_MAX, .help = "give up after failing for this long; 0 never does"},
    STALL_OPTION(struct capture_settings, stall_seconds),
    {"--memory", .kind = OPTION_SIZE, .argument = "SIZE", AT(memory), .fallback = "64M",
     .min = 1 << 16, .max = INT64_C(1) << 40,
     .help = "Oracle: for open transactions, which spill to disk beyond it"},
    {"--work-dir", .kind = OPTION_TEXT, .argument = "DIR", AT(work_dir),
     .help = "for spill files; by default $TMPDIR"},
    {"--verbose", "-v", .kind = OPTION_SWITCH, AT(is_verbose),
     .help = "show Kafka's own log on stderr"},
    {0},
};

static bool read_connector(const char *path, struct connector *connector, struct error *err)
{
    struct properties *properties = &connector->properties;
    if (!properties_read(properties, path, err))
        return false;
    if (!*properties_get(properties, "connector.class", ""))
        return error_set(
            err, ERROR_USAGE,
            "%s has no connector.class; give a Kafka Connect connector's configuration", path);
    if (!properties_provide(properties, err) ||
        !connector_identify(connector, cdc_profiles, NULL, err) ||
        !connector_resolve(connector, err))
        return error_wrap(err, "%s", path);
    connector_assume_own_records(connector);
    return true;
}

static const struct capture_reader_ops *find_reader(const struct connector *connector,
                                                    struct error *err)
{
    const struct engine *engine = engine_named(connector->profile->name);
    if (engine && engine->capture && connector->kind != CONNECTOR_OSO)
        return engine->capture;
    error_fill(err, ERROR_USAGE,
               "this build cannot capture for connector.class '%s'; give the configuration of "
               "Debezium's PostgreSQL or Oracle connector, or of Confluent's Oracle CDC Source",
               properties_get(&connector->properties, "connector.class", ""));
    return NULL;
}

static bool audit(const struct capture *capture, const struct capture_reader_ops *reader,
                  struct error *err)
{
    struct strings ignored = {0};
    struct buffer list = {0};
    bool ok =
        audit_properties(capture->connector, reader->rules(capture->connector), &ignored, err);
    for (size_t i = 0; i < ignored.count; i++)
        buffer_addf(&list, "%s%s", i ? ", " : "", ignored.items[i]);
    if (ok && ignored.count)
        log_line(LOG_INFO, "ignoring %s", buffer_text(&list));
    buffer_free(&list);
    strings_free(&ignored);
    return ok;
}

static int check(struct capture *capture, const struct capture_reader_ops *reader,
                 struct error *err)
{
    struct prerequisites found = {0};
    struct buffer script = {0};
    capture->only_checks = true;
    bool ok = reader->check(capture, &found, err), is_ready = !found.problems.count;
    prerequisites_format(&script, &found);
    buffer_add_text(&script, is_ready ? "-- Nothing is missing.\n" : "");
    ok = ok && print_result(buffer_slice(&script), err);
    buffer_free(&script);
    prerequisites_free(&found);
    return !ok ? EXIT_NOT_RUN : is_ready ? EXIT_PASSED : EXIT_NOT_PASSED;
}

static bool read_client(const struct capture_settings *settings, const struct connector *connector,
                        struct properties *client, struct error *err)
{
    static const char OVERRIDE[] = "producer.override.";
    if (settings->records && settings->bootstrap_servers)
        return error_set(err, ERROR_USAGE, "give --bootstrap-servers or --records, not both");
    if (settings->kafka_config && !properties_read_client(client, settings->kafka_config, err))
        return false;
    JSON_EACH (member, connector->properties.members) {
        if (slice_starts_with(json_name(member), OVERRIDE))
            properties_set(client, member->name + strlen(OVERRIDE), member->text);
    }
    return settings->records || settings->bootstrap_servers ||
           connector_add_brokers(connector, client) ||
           error_set(err, ERROR_USAGE, "give --bootstrap-servers, or --records");
}

static int deliver(const struct capture *capture, const struct capture_reader_ops *reader,
                   const struct capture_settings *settings, struct error *err)
{
    struct properties client = {0};
    struct pipeline_settings pipeline = {.reader = reader,
                                         .log = {.records_file = settings->records,
                                                 .bootstrap_servers = settings->bootstrap_servers,
                                                 .client = &client,
                                                 .timeout = capture->stall_seconds,
                                                 .stall_seconds = capture->stall_seconds,
                                                 .is_verbose = settings->is_verbose},
                                         .registry_url = settings->registry_url,
                                         .state_directory = settings->state,
                                         .listen = settings->listen,
                                         .resnapshot = &settings->resnapshot,
                                         .retry_seconds = (double)settings->retry_seconds};
    bool ok = read_client(settings, capture->connector, &client, err) &&
              pipeline_run(capture, &pipeline, err);
    properties_free(&client);
    return ok ? EXIT_PASSED : EXIT_NOT_RUN;
}

static int hand_over(const struct capture_settings *settings, struct error *err)
{
    service_begin();
    return request_send(settings->state, &settings->resnapshot, settings->until_caught_up, err)
               ? EXIT_PASSED
               : EXIT_NOT_RUN;
}

static int run(void *context, const struct strings *operands, struct error *err)
{
    const struct capture_settings *settings = context;
    if (settings->resnapshot.count && !settings->only_checks &&
        checkpoint_is_locked(settings->state, "capture"))
        return hand_over(settings, err);
    struct connector connector = {0};
    const struct capture_reader_ops *reader = NULL;
    char *password = NULL;
    if (read_connector(operands->items[0], &connector, err) &&
        secret_read(settings->password_variable, settings->password_file, &password, err))
        reader = find_reader(&connector, err);
    const char *prefix = connector_setting(&connector, SETTING_TOPIC_PREFIX, "cutover");
    struct capture capture = {.connector = &connector,
                              .name = properties_get(&connector.properties, "name", prefix),
                              .password = password,
                              .work_dir = settings->work_dir,
                              .memory = (size_t)settings->memory,
                              .stall_seconds = (unsigned)settings->stall_seconds,
                              .until_caught_up = settings->until_caught_up};
    log_set_layout(LOG_SERVICE, capture.name);
    int code = EXIT_NOT_RUN;
    if (reader && audit(&capture, reader, err))
        code = settings->only_checks ? check(&capture, reader, err)
                                     : deliver(&capture, reader, settings, err);
    free(password);
    connector_free(&connector);
    return code;
}

static const struct option_group groups[] = {
    {"Where the records go", destination_options, 0},
    {"The database", database_options, 0},
    {"Running", running_options, 0},
    {0},
};

const struct command capture_command = {
    .name = "capture",
    .operands = "CONNECTOR.json",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "snapshot a database and stream its changes to Kafka",
    .description =
        "Takes the place of a Kafka Connect connector, from that connector's own configuration: "
        "Debezium's for PostgreSQL or Oracle, or Confluent's Oracle CDC Source. Delivery is at "
        "least once.\n"
        "It runs until SIGTERM, which saves the position and exits 0. With --check, exit 1 means "
        "that a prerequisite is missing.\n",
    .examples = "cutover capture connector.json --check\n"
                "cutover capture connector.json --bootstrap-servers kafka:9092 --state "
                "/var/lib/cutover --listen 8083\n"
                "cutover capture connector.json --records changes.jsonl --until-caught-up\n",
    .groups = groups,
    .settings_size = sizeof(struct capture_settings),
    .run = run,
};
