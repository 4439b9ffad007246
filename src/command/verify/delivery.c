#include "command/verify/delivery.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/threads.h"
#include "service/service.h"

static const double IDLE_SECONDS = 1, FIRST_PAUSE = 0.1, LONGEST_PAUSE = 2, NOTICE_SECONDS = 10;

bool delivery_open(struct delivery *delivery, const struct verify_settings *settings,
                   const struct connector *connector, struct error *err)
{
    delivery->settings = settings;
    delivery->connector = connector;
    delivery->name = settings->connector ? settings->connector
                                         : properties_get(&connector->properties, "name", NULL);
    delivery->status = settings->skips_position_check ? DELIVERY_SKIPPED
                       : settings->connect_url        ? DELIVERY_UNPROVED
                       : settings->records            ? DELIVERY_OF_FILE
                                                      : DELIVERY_NOT_ASKED;
    delivery->is_over = delivery->status != DELIVERY_UNPROVED;
    if (settings->connect_url && !connect_open(&delivery->client, settings->connect_url,
                                               settings->connect_auth_variable, err))
        return false;
    if (delivery->is_over)
        return true;
    if (!delivery->name)
        return error_set(err, ERROR_USAGE,
                         "--connect-url needs the connector's name; give --connector, or --input "
                         "with a name in it");
    delivery->unchanged_since = clock_seconds();
    return connect_ask(&delivery->client, delivery->name, &delivery->report, err) || err->retryable;
}

void delivery_close(struct delivery *delivery)
{
    connect_close(&delivery->client);
    connector_report_free(&delivery->report);
    connector_report_free(&delivery->baseline);
}

static bool is_in_state(const struct connector_report *report, const char *state)
{
    return report->state && strcmp(report->state, state) == 0;
}

static void poll(struct delivery *delivery, const struct database *database)
{
    char *before = mem_string(buffer_text(&delivery->report.offsets_text));
    bool ok = connect_ask(&delivery->client, delivery->name, &delivery->report, &delivery->problem);
    if (ok)
        delivery->problem.kind = 0;
    if (!ok || strcmp(before, buffer_text(&delivery->report.offsets_text)) != 0) {
        delivery->unchanged_since = clock_seconds();
        delivery->has_tried_idle = false;
    }
    free(before);
    delivery->progress =
        offsets_progress(delivery->report.offsets, delivery->connector, &database->cutoff);
}

static bool is_idle(const struct delivery *delivery, const struct database *database)
{
    bool is_unchanged =
        clock_seconds() - delivery->unchanged_since >= IDLE_SECONDS || delivery->is_over;
    bool is_running = !delivery->problem.kind && is_in_state(&delivery->report, "RUNNING");
    if (!is_unchanged || !is_running || delivery->progress != OFFSET_BEHIND)
        return false;
    const struct cdc_database *ops = cdc_database_of(database->cutoff.profile);
    return !ops->may_be_idle ||
           ops->may_be_idle(database->source, delivery->connector, &database->cutoff);
}

void delivery_await(struct delivery *delivery, const struct database *database, bool accepts_idle)
{
    double began = clock_seconds(), pause = FIRST_PAUSE;
    bool has_logged = false;
    delivery->started = delivery->started ? delivery->started : began;
    while (!delivery->is_over) {
        poll(delivery, database);
        double left =
            delivery->started + (double)delivery->settings->wait_seconds - clock_seconds();
        bool is_proved = delivery->progress == OFFSET_PAST_CUTOFF;
        /* With no position to reach, waiting on an idle connector is of no use. */
        bool is_pointless = database->cutoff.kind == POSITION_NONE && delivery->has_tried_idle;
        delivery->is_over =
            is_proved || left <= 0 || is_pointless || is_in_state(&delivery->report, "FAILED");
        delivery->status = is_proved                     ? DELIVERY_PROVED
                           : is_idle(delivery, database) ? DELIVERY_IDLE
                                                         : DELIVERY_UNPROVED;
        if (delivery->is_over ||
            (delivery->status == DELIVERY_IDLE && accepts_idle && !delivery->has_tried_idle)) {
            delivery->has_tried_idle = true;
            return;
        }
        if (!has_logged &&
            (delivery->settings->is_verbose || clock_seconds() - began > NOTICE_SECONDS)) {
            char *reason = delivery_unproved_reason(delivery, database);
            log_line(LOG_INFO, "Waiting up to %.0f more seconds: %s.", left, reason);
            free(reason);
            has_logged = true;
        }
        delivery->is_over = !service_sleep(pause < left ? pause : left);
        pause = pause * 1.3 < LONGEST_PAUSE ? pause * 1.3 : LONGEST_PAUSE;
    }
}

static const char *idle_advice(const struct delivery *delivery, const struct database *database)
{
    if (database->cutoff.kind == POSITION_NONE)
        return "the database gives no position to hold the connector's offset against; if the "
               "connector has caught up, give --no-position-check";
    if (delivery->connector->kind != CONNECTOR_DEBEZIUM)
        return "if it is behind, raise --wait-seconds; if the database is idle, turn its "
               "heartbeats on";
    const char *advice = cdc_database_of(database->cutoff.profile)->idle_advice;
    if (advice)
        return advice;
    return "if it is behind, raise --wait-seconds; if the database is idle, commit a change to a "
           "captured table, or set heartbeat.interval.ms=10000 and a heartbeat.action.query that "
           "does";
}

char *delivery_unproved_reason(const struct delivery *delivery, const struct database *database)
{
    if (delivery->status == DELIVERY_NOT_ASKED)
        return mem_string(
            "nothing shows that the connector has caught up with the check point; give "
            "--connect-url or, if you know that it has, --no-position-check");
    if (delivery->problem.kind)
        return mem_string(delivery->problem.text);
    if (!is_in_state(&delivery->report, "RUNNING"))
        return mem_format(
            "the connector %s is %.20s and has not reached the check point; get it running",
            delivery->name, delivery->report.state);
    if (delivery->progress == OFFSET_NONE || delivery->progress == OFFSET_IN_SNAPSHOT)
        return mem_format("the connector %s has %s; run again once it streams", delivery->name,
                          delivery->progress == OFFSET_NONE ? "stored no offset yet"
                                                            : "not finished its snapshot");
    return mem_format("the offset of the connector %s has not passed the check point; %s",
                      delivery->name, idle_advice(delivery, database));
}

const char *delivery_status_name(enum delivery_status status)
{
    static const char *const names[] = {"proved",  "idle",         "unproved",
                                        "skipped", "records_file", "not_asked"};
    return names[status];
}

void delivery_note(const struct delivery *delivery, struct arena *arena, struct json *inputs)
{
    struct json *check = json_add(arena, inputs, "position_check", JSON_OBJECT);
    json_add_text(arena, check, "status", delivery_status_name(delivery->status));
    if (delivery->report.state) {
        json_add_text(arena, check, "connector", delivery->name);
        json_add_text(arena, check, "connector_state", delivery->report.state);
    }
    /* The rest of an offset may hold keys of rows. */
    static const char *const positions[] = {"lsn",  "lsn_commit", "scn",  "commit_scn",
                                            "cscn", "resume_scn", "file", "pos"};
    struct json *offsets = json_add(arena, check, "offsets", JSON_ARRAY);
    JSON_EACH (item, delivery->report.offsets) {
        struct json *noted = json_add(arena, offsets, NULL, JSON_OBJECT);
        for (size_t i = 0; i < COUNT_OF(positions); i++) {
            const char *text = json_text(json_get(item, "offset"), positions[i]);
            if (*text)
                json_add_text(arena, noted, positions[i], text);
        }
    }
    if (delivery->settings->baseline_connector)
        json_add_text(arena, check, "baseline_connector", delivery->settings->baseline_connector);
}

bool delivery_check_baseline(struct delivery *delivery, const struct cutoff *cutoff,
                             struct error *err)
{
    const char *name = delivery->settings->baseline_connector;
    struct connector_report *report = &delivery->baseline;
    char *before = report->state ? mem_string(buffer_text(&report->offsets_text)) : NULL;
    uint64_t last;
    bool ok = connect_ask(&delivery->client, name, report, err);
    if (ok && !is_in_state(report, "STOPPED"))
        ok = error_set(err, ERROR_READ,
                       "the baseline connector %s is %.20s; stop it, and leave it stopped", name,
                       report->state);
    else if (ok && before && strcmp(before, buffer_text(&report->offsets_text)) != 0)
        ok = error_set(
            err, ERROR_READ,
            "the offsets of the baseline connector %s moved during the check; leave it stopped",
            name);
    else if (ok && !offsets_last_confluent_commit(report->offsets, &last))
        ok = error_set(err, ERROR_READ,
                       "the offsets of the baseline connector %s name no commit; check "
                       "--confluent-baseline-connector",
                       name);
    else if (ok && cutoff->kind == POSITION_SCN && last > cutoff->place)
        ok = error_set(err, ERROR_READ,
                       "the baseline connector %s delivered a commit at SCN %" PRIu64
                       ", after the check point; choose a later point",
                       name, last);
    free(before);
    return ok;
}
