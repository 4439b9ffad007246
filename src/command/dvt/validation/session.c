#include "command/dvt/validation/session.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/arena_text.h"
#include "base/log.h"
#include "base/text.h"
#include "command/dvt/connect.h"
#include "command/dvt/validation/validation.h"
#include "engine/file_source.h"

bool dvt_endpoints_open(struct dvt_endpoints *endpoints, const char *const names[2],
                        const struct compare_settings *settings, struct error *err)
{
    struct connection connections[2];
    EACH_SIDE (side) {
        endpoints->names[side] = names[side];
        if (!names[side])
            return error_set(err, ERROR_USAGE, "the %s's connection is not named; give --%s-conn",
                             side_name(side), side_name(side));
        if (!connection_load(&endpoints->arena, names[side], &connections[side], err))
            return false;
    }
    EACH_SIDE (side) {
        endpoints->sources[side] =
            connection_open(&endpoints->arena, &connections[side], settings, side, err);
        if (!endpoints->sources[side])
            return error_wrap(err, "connection '%s'", names[side]);
    }
    return true;
}

void dvt_endpoints_close(struct dvt_endpoints *endpoints)
{
    EACH_SIDE (side)
        source_close(endpoints->sources[side]);
    arena_free(&endpoints->arena);
}

static bool explain(const struct dvt_session *session, struct validation *validation,
                    struct error *err)
{
    const char *queries[2] = {NULL};
    JSON_EACH (absence, validation->absences)
        log_line(LOG_WARNING, "%s would fail: %s", validation->title, absence->text);
    if (validation->is_runnable &&
        !validation->kind->explain(validation, session->settings, queries, err))
        return false;
    struct buffer out = {0};
    EACH_SIDE (side) {
        buffer_addf(&out, "%s\n    \"%s_query\": ", side == SOURCE ? "{" : ",", side_name(side));
        if (queries[side])
            json_write_string(&out, slice_of(queries[side]));
        else
            buffer_add_text(&out, "null");
    }
    buffer_add_text(&out, "\n}\n");
    bool ok = print_text(&out, err);
    buffer_free(&out);
    return ok;
}

/* Adds a failed result row for a validation that produced none, so that no dashboard shows it as
 * passed. */
static bool add_failure(struct validation *validation, const char *name, const char *kind,
                        const char *reason, struct error *err)
{
    log_line(LOG_ERROR, "%s: %s", validation->title, reason);
    struct result result = validation_result(validation, name);
    result_set(&result, RESULT_NOTE_NAME, kind);
    result_set(&result, RESULT_NOTE, reason);
    return results_add(&validation->results, &result, false, err);
}

static struct table_result *table_result_of(struct dvt_session *session,
                                            struct validation *validation)
{
    if (!validation->table_result) {
        validation->table_result = table_result_new(&session->run.arena, validation->title);
        run_add_result(&session->run, validation->table_result);
    }
    return validation->table_result;
}

/* Adds a failed row if the table did not pass, and no result says so. */
static bool add_unexplained(struct dvt_session *session, struct validation *validation,
                            struct error *err)
{
    struct buffer reason = {0};
    enum verdict verdict = table_result_verdict(validation->table_result, &reason);
    bool ok = true;
    session->is_incomplete |= verdict == VERDICT_INCONCLUSIVE;
    if (verdict == VERDICT_INCONCLUSIVE ||
        (verdict == VERDICT_FAIL && !validation->results.failures))
        ok = add_failure(validation, "table", verdict == VERDICT_FAIL ? "reason" : "inconclusive",
                         buffer_text(&reason), err);
    buffer_free(&reason);
    return ok;
}

/* Makes the evidence and the result rows agree. */
static bool settle(struct dvt_session *session, struct validation *validation, struct error *err)
{
    struct arena *arena = &session->run.arena;
    const struct results *results = &validation->results;
    struct table_result *table = table_result_of(session, validation);
    struct json *entry = table->detail;
    table->checks.passed = results->passes;
    table->checks.failed = results->failures;
    if (validation->is_runnable && !add_unexplained(session, validation, err))
        return false;
    JSON_EACH (absence, validation->absences) {
        table_result_add_fault(table, TABLE_FAULT_SCHEMA, "%s", absence->text);
        entry_add_finding(arena, entry, "validation", absence->text);
        if (!add_failure(validation, absence->name, "reason", absence->text, err))
            return false;
    }
    struct json *summary = json_add(arena, entry, "validation", JSON_OBJECT);
    json_add_text(arena, summary, "type", validation->kind->name);
    json_add_text(arena, summary, "run_id", results->run_id);
    json_add_integer(arena, summary, "successes", (int64_t)results->passes);
    json_add_integer(arena, summary, "failures", (int64_t)results->failures);
    return true;
}

static void add_total(struct buffer *line, const char *name, int64_t count)
{
    buffer_addf(line, ", \"%s\": %" PRId64, name, count);
}

static void add_time(struct buffer *line, const char *name, const struct value *time)
{
    buffer_addf(line, ", \"%s\": \"", name);
    size_t start = line->length;
    result_add_time(line, time);
    line->data[start + strlen("2025-01-01")] = 'T';
    buffer_add_char(line, '"');
}

/* The line that DVT logs, and that log-based alerts read. */
static void log_totals(const struct validation *validation)
{
    const struct results *results = &validation->results;
    int64_t passes = (int64_t)results->passes, failures = (int64_t)results->failures;
    struct buffer line = {0};
    buffer_add_text(&line, "{\"run_id\": ");
    json_write_string(&line, slice_of(results->run_id));
    add_time(&line, "start_time", &results->start);
    add_time(&line, "end_time", &results->end);
    if (validation->kind == &row_validation) {
        const struct table_result *table = validation->table_result;
        int64_t fields = (int64_t)validation->values.count;
        int64_t missing = (int64_t)table->counts[DIFFERENCE_MISSING] * fields;
        int64_t extra = (int64_t)table->counts[DIFFERENCE_EXTRA] * fields;
        add_total(&line, "total_source_rows", (int64_t)table->sides[SOURCE].rows);
        add_total(&line, "total_target_rows", (int64_t)table->sides[TARGET].rows);
        add_total(&line, "total_rows_validated", passes + failures);
        add_total(&line, "total_rows_success_validation_status", passes);
        add_total(&line, "total_rows_fail_validation_status", failures);
        add_total(&line, "failed_rows_present_in_source_not_in_target", missing);
        add_total(&line, "failed_rows_present_in_target_not_in_source", extra);
        add_total(&line, "failed_rows_present_in_both_source_and_target",
                  failures - missing - extra);
    } else {
        add_total(&line, "total_validations", passes + failures);
        add_total(&line, "total_success_validation_status", passes);
        add_total(&line, "total_fail_validation_status", failures);
    }
    log_line(LOG_INFO, "%s}", buffer_text(&line));
    buffer_free(&line);
}

/* Results are reported as they come, so it is too late to judge them cell by cell. */
static void doubt_unnamed_exports(const struct validation *validation)
{
    if (!validation->results.failures || validation->kind == &schema_validation)
        return;
    EACH_SIDE (side) {
        const struct table *table = validation->tables[side];
        struct file_hints hints = file_source_hints(table->source);
        if (hints.has_escapes || hints.is_bare_tsv)
            table_result_add_doubt(validation->table_result, TABLE_DOUBT_INVALID,
                                   "%s differs when it is read as CSV, but may be a database's "
                                   "export with escapes; save its connection with --file-format "
                                   "pg-text, mysql or csv",
                                   table->name);
        if (hints.may_be_copied_json)
            table_result_add_doubt(
                validation->table_result, TABLE_DOUBT_INVALID,
                "%s may have been written by COPY, which doubles the backslashes "
                "of JSON; export it with psql -At, or else save its connection "
                "with --file-format jsonl",
                table->name);
    }
}

static bool execute(struct dvt_session *session, struct validation *validation,
                    const struct handler *handler, struct error *err)
{
    struct results *results = &validation->results;
    results_begin(results, session->settings->work_dir);
    if (validation->is_runnable &&
        !validation->kind->run(validation, session->settings, &session->run, err)) {
        table_result_add_doubt(table_result_of(session, validation), TABLE_DOUBT_UNREAD, "%s",
                               err->text);
        if (err->kind != ERROR_READ) /* the error of a row validation has the title already */
            return validation->kind != &row_validation && error_wrap(err, "%s", validation->title);
    } else if (validation->is_runnable) {
        validation->table_result->checks.are_complete = validation->kind != &row_validation;
        doubt_unnamed_exports(validation);
    }
    if (!settle(session, validation, err))
        return false;
    if (!results->passes && !results->failures)
        log_line(LOG_WARNING, "%s: no row of either side was selected, so there is no result",
                 validation->title);
    results_end(results);
    log_totals(validation);
    return handler->ops ? handler_write(handler, results, err)
                        : results_print(results, validation->format,
                                        validation->kind == &schema_validation, err);
}

struct validations {
    struct validation *items;
    size_t count;
};

static bool prepare_all(struct validations *all, struct dvt_endpoints *endpoints,
                        const struct json *config, struct error *err)
{
    const struct json *list = json_get(config, "validations");
    all->items = mem_alloc(json_count(list) + 1, sizeof *all->items);
    if (!json_is(list, JSON_ARRAY) || !list->first)
        return error_set(err, ERROR_USAGE, "it has no validations");
    JSON_EACH (item, list) {
        if (!validation_prepare(&all->items[all->count++], &endpoints->arena, item,
                                endpoints->sources, err))
            return false;
    }
    return true;
}

static void free_all(struct validations *all)
{
    for (size_t i = 0; i < all->count; i++)
        validation_free(&all->items[i]);
    free(all->items);
}

bool session_check(struct dvt_endpoints *endpoints, const struct json *config, struct error *err)
{
    struct validations all = {0};
    bool ok = prepare_all(&all, endpoints, config, err);
    free_all(&all);
    return ok;
}

bool session_run(struct dvt_session *session, struct dvt_endpoints *endpoints,
                 const struct json *config, struct error *err)
{
    struct validations all = {0};
    struct handler handler = {0};
    bool ok = prepare_all(&all, endpoints, config, err) &&
              (session->is_dry ||
               handler_open(&handler, &endpoints->arena, json_get(config, "result_handler"), err));
    EACH_SIDE (side) {
        if (ok && !session->is_dry && !json_get(session->run.inputs, side_name(side)))
            run_note_source(&session->run, side, endpoints->sources[side]);
    }
    for (size_t i = 0; ok && i < all.count; i++) {
        struct validation *validation = &all.items[i];
        if (validation->limit)
            log_line(LOG_WARNING, "A limit aligns no keys: one missing row, or another collation, "
                                  "makes the two sides stop at different keys. --sample does not");
        ok = session->is_dry ? explain(session, validation, err)
                             : execute(session, validation, &handler, err);
        validation_free(validation);
    }
    free_all(&all);
    return ok;
}
