/* The proof depends on this order: mark the topics' end offsets, take the cutoff, wait for
 * delivery, and only then find where the topics end. */
#include "command/verify/verify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/secret.h"
#include "command/verify/table.h"
#include "report/evidence.h"
#include "report/ssh_signature.h"
#include "service/service.h"

static const double LEAST_TIMEOUT = 3;

static bool open_registry(struct verification *verification, struct error *err)
{
    const struct verify_settings *settings = verification->settings;
    char *user_info;
    if (!secret_read(settings->registry_auth_variable, NULL, &user_info, err))
        return false;
    const struct properties *connector = &verification->connectors.current.properties;
    bool is_for_clients =
        properties_get(&verification->client, "schema.registry.url", NULL) != NULL;
    verification->registry =
        registry_new(is_for_clients ? &verification->client : connector,
                     is_for_clients ? "" : "value.converter.", settings->registry_url, user_info);
    free(user_info);
    return true;
}

static bool open_log(struct verification *verification, struct error *err)
{
    const struct verify_settings *settings = verification->settings;
    if (settings->kafka_config &&
        !properties_read_client(&verification->client, settings->kafka_config, err))
        return false;
    if (!settings->records && !settings->bootstrap_servers &&
        !connector_add_brokers(&verification->connectors.current, &verification->client))
        return error_set(err, ERROR_USAGE, "give --bootstrap-servers, or --records");
    double timeout = (double)settings->wait_seconds;
    verification->log_settings =
        (struct log_settings){.records_file = settings->records,
                              .bootstrap_servers = settings->bootstrap_servers,
                              .client = &verification->client,
                              .memory = compare_data_memory(&settings->compare),
                              .timeout = timeout > LEAST_TIMEOUT ? timeout : LEAST_TIMEOUT,
                              .is_verbose = settings->is_verbose};
    return (verification->log = log_open(&verification->log_settings, err)) != NULL;
}

static bool begin_run(struct verification *verification, struct error *err)
{
    const struct verify_settings *settings = verification->settings;
    const char *endpoint = verification->database.endpoint;
    const char *paths[] = {settings->input,
                           settings->records,
                           settings->kafka_config,
                           settings->password_file,
                           settings->confluent_input,
                           source_file(endpoint ? endpoint : settings->dsn),
                           settings->target ? source_file(settings->target) : NULL,
                           settings->target_password_file};
    struct strings files = {0};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (paths[i])
            strings_add(&files, paths[i]);
    }
    bool ok = run_begin(&verification->run, "verify", &verification->report, &settings->compare,
                        &files, err);
    strings_free(&files);
    return ok;
}

/* A topic that cannot be marked will not be read either, and its table will say why. */
static void mark_topics(const struct verification *verification)
{
    for (size_t i = 0; i < verification->selection.count; i++) {
        const struct selected_table *selected = &verification->selection.items[i];
        struct error ignored;
        for (size_t j = 0; j < selected->stream_count; j++)
            verification->log->ops->mark(verification->log, selected->streams[j].topic, &ignored);
    }
}

/* Each table of it has a snapshot of its own. */
static void note_target(struct verification *verification)
{
    struct run *run = &verification->run;
    struct json *target = json_add(&run->arena, run->inputs, "target", JSON_OBJECT);
    json_add_text(&run->arena, target, "endpoint", verification->target.name);
    json_add_text(&run->arena, target, "engine", verification->target.engine);
    json_add_text(&run->arena, target, "consumer_group", verification->settings->consumer_group);
}

static void note_inputs(struct verification *verification)
{
    static const char *const kinds[] = {"debezium", "oso", "confluent"};
    const struct verify_settings *settings = verification->settings;
    struct run *run = &verification->run;
    run_note_source(run, SOURCE, verification->database.source);
    if (settings->target)
        note_target(verification);
    struct json *target =
        json_add(&run->arena, run->inputs, settings->target ? "log" : "target", JSON_OBJECT);
    json_add_text(&run->arena, target, "endpoint",
                  settings->records ? settings->records
                  : settings->bootstrap_servers
                      ? settings->bootstrap_servers
                      : properties_get(&verification->client, "bootstrap.servers", ""));
    json_add_text(&run->arena, target, "engine", settings->records ? "records" : "kafka");
    /* Shards that differ in these two are of different plans, and will not merge. */
    struct json *topics = json_add(&run->arena, target, "topics", JSON_ARRAY);
    for (size_t i = 0; i < verification->selection.count; i++) {
        const struct selected_table *selected = &verification->selection.items[i];
        for (size_t j = 0; j < selected->stream_count; j++)
            json_add_text(&run->arena, topics, NULL, selected->streams[j].topic);
    }
    if (settings->skips_position_check)
        json_add_bool(&run->arena, json_get(run->inputs, "options"), "no-position-check", true);
    json_add_text(&run->arena, run->inputs, "connector_configuration", settings->input);
    json_add_text(&run->arena, run->inputs, "connector_kind",
                  kinds[verification->connectors.current.kind]);
    database_note_cutoff(&verification->database, &run->arena, run->inputs);
    delivery_note(&verification->delivery, &run->arena, run->inputs);
}

/* The baseline connector stopped before the cutoff, so its records precede it even if they have no
 * commit SCN. */
static void trust_baseline_records(struct verification *verification)
{
    for (size_t i = 0; i < verification->selection.count; i++) {
        struct selected_table *selected = &verification->selection.items[i];
        bool has_former = selected->streams[0].connector == &verification->connectors.former;
        for (struct topic_stream *stream = selected->streams;
             stream < selected->streams + selected->stream_count; stream++)
            stream->is_settled =
                !has_former || stream->connector == &verification->connectors.former;
    }
}

static bool verify_tables(struct verification *verification, struct error *err)
{
    struct run *run = &verification->run;
    const struct cutoff *cutoff = &verification->database.cutoff;
    bool has_baseline = verification->settings->baseline_connector != NULL;
    bool is_baseline_valid =
        !has_baseline || delivery_check_baseline(&verification->delivery, cutoff, err);
    if (!is_baseline_valid && err->kind != ERROR_READ)
        return false;
    if (has_baseline)
        trust_baseline_records(verification);
    if (is_baseline_valid)
        delivery_await(&verification->delivery, &verification->database, true);
    for (size_t i = 0; i < verification->selection.count; i++) {
        const struct selected_table *selected = &verification->selection.items[i];
        if (service_is_stopping())
            break;
        if (!is_baseline_valid)
            run_add_unread(run, selected->name, err->text);
        else if (!verify_table(verification, selected, err))
            return false;
    }
    for (size_t i = 0; i < verification->selection.unmatched.count; i++)
        run_add_unread(
            run, verification->selection.unmatched.items[i],
            "the connector includes this, but the user can see no such table; grant SELECT "
            "on it, or name the tables with --table");
    if (is_baseline_valid && has_baseline &&
        !delivery_check_baseline(&verification->delivery, cutoff, err)) {
        for (size_t i = 0; i < run->results.count; i++)
            table_result_add_doubt(run->results.items[i], TABLE_DOUBT_INVALID, "%s", err->text);
    }
    /* A signal to stop cuts waits short, so the results mean nothing. */
    return !service_is_stopping() || error_set(err, ERROR_SETUP, "stopped");
}

static bool make_evidence_dir(const char *folder, struct error *err)
{
    return ((mkdir(folder, 0777) == 0 || errno == EEXIST) && access(folder, W_OK | X_OK) == 0) ||
           error_set(err, ERROR_SETUP, "cannot write to %s: %s; choose another --evidence-dir",
                     folder, strerror(errno));
}

static bool keep_evidence(const struct verification *verification, time_t began, int64_t number,
                          struct error *err)
{
    const struct verify_settings *settings = verification->settings;
    const struct json *evidence = verification->run.evidence;
    char stamp[32];
    struct tm parts;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&began, &parts));
    char *path = mem_format("%s/%s-%06" PRId64 "-%s.json", settings->evidence_dir, stamp, number,
                            json_text(evidence, "result"));
    const char *key = settings->report.signing_key;
    bool ok = evidence_write(path, evidence, err) && (!key || ssh_signature_write(path, key, err));
    free(path);
    return ok;
}

static bool prepare(struct verification *verification, struct error *err)
{
    const struct verify_settings *settings = verification->settings;
    struct database *database = &verification->database;
    struct connectors *connectors = &verification->connectors;
    if (!database_open(database, settings, err) || !begin_run(verification, err) ||
        !connectors_load(connectors, settings, database, err) ||
        !verify_selection_find(&verification->selection, settings, connectors, database, err) ||
        !open_log(verification, err) || !open_registry(verification, err) ||
        !delivery_open(&verification->delivery, settings, &connectors->current, err))
        return false;
    if (settings->evidence_dir && !make_evidence_dir(settings->evidence_dir, err))
        return false;
    if (settings->target && !target_endpoint_open(&verification->target, settings, database,
                                                  &verification->selection, err))
        return false;
    mark_topics(verification);
    return database_take_cutoff(database, settings, !connectors->current.has_commit_positions, err);
}

int verify_round(const struct verify_settings *settings, struct watchlist *tables, int64_t number,
                 struct error *err)
{
    struct verification verification = {
        .settings = settings, .report = settings->report, .tables = tables};
    time_t began = time(NULL);
    struct result_publisher publisher = {0};
    int code = EXIT_NOT_RUN;
    if (publisher_open(&publisher, &settings->handler, err) && prepare(&verification, err) &&
        verify_tables(&verification, err)) {
        note_inputs(&verification);
        /* The log has a line for each round, which is enough of one that passes. */
        verification.report.quiet =
            settings->every && !settings->report.json &&
            table_results_verdict(&verification.run.results) == VERDICT_PASS;
        code = run_finish(&verification.run, err);
    }
    if (code != EXIT_NOT_RUN && settings->evidence_dir &&
        !keep_evidence(&verification, began, number, err))
        code = EXIT_NOT_RUN;
    if (code != EXIT_NOT_RUN && !publisher_write(&publisher, verification.run.tables, err))
        code = EXIT_NOT_RUN;
    if (code != EXIT_NOT_RUN)
        watchlist_end_round(tables, &verification.run.results, began);
    publisher_free(&publisher);
    target_endpoint_free(&verification.target);
    delivery_close(&verification.delivery);
    registry_free(verification.registry);
    log_close(verification.log);
    properties_free(&verification.client);
    generations_free(verification.generations, verification.selection.count);
    verify_selection_free(&verification.selection);
    connectors_free(&verification.connectors);
    database_close(&verification.database);
    run_free(&verification.run);
    return code;
}

bool verify_report_failure(const struct verify_settings *settings, const struct watchlist *tables,
                           const struct error *failure, struct error *err)
{
    struct verification verification = {.settings = settings, .report = settings->report};
    verification.report.quiet = true;
    char *reason = mem_format("the round did not complete: %s", failure->text);
    bool ok = begin_run(&verification, err);
    for (size_t i = 0; ok && i < size_max(tables->count, 1); i++)
        run_add_unread(&verification.run, tables->count ? tables->items[i]->name : "*", reason);
    ok = ok && run_finish(&verification.run, err) != EXIT_NOT_RUN;
    free(reason);
    run_free(&verification.run);
    return ok;
}
