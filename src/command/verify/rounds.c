/* One round, or one after another. Each opens and closes every connection, so nothing is held
 * between two, and a server that has restarted needs no care. */
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "base/threads.h"
#include "command/verify/verify.h"
#include "service/checkpoint.h"
#include "service/service.h"
#include "value/calendar.h"
#include "value/spelling.h"

enum { STATE_FORMAT = 1 };
static const double LONGEST_RETRY_PAUSE = 30, STOP_SECONDS = 2;

struct rounds {
    const struct verify_settings *settings;
    double period;
    struct checkpoint *checkpoint;
    struct monitor *monitor;
    struct watchlist tables;
    int64_t count;
    bool has_written; /* the outputs, which are then known to be none of the inputs */
};

static bool read_period(struct rounds *rounds, struct error *err)
{
    const char *every = rounds->settings->every;
    struct interval interval;
    if (!interval_parse(slice_of(every), &interval) || interval.months || interval.nanos <= 0)
        return error_set(err, ERROR_USAGE, "--every takes a duration such as 30s or 5m, not '%s'",
                         every);
    rounds->period = (double)interval.nanos / NANOS_PER_SECOND;
    return true;
}

static bool save_passes(const struct rounds *rounds, struct error *err)
{
    if (!rounds->checkpoint)
        return true;
    struct arena arena = {0};
    bool ok = checkpoint_save(rounds->checkpoint, watchlist_save(&rounds->tables, &arena), err);
    arena_free(&arena);
    return ok;
}

static int run_round(struct rounds *rounds, struct error *err)
{
    watchlist_begin_round(&rounds->tables);
    int code = verify_round(rounds->settings, &rounds->tables, ++rounds->count, err);
    if (code != EXIT_NOT_RUN && !save_passes(rounds, err))
        code = EXIT_NOT_RUN;
    if (code == EXIT_NOT_RUN)
        watchlist_abandon_round(&rounds->tables);
    return code;
}

static void serve_figures(const struct rounds *rounds, double seconds)
{
    struct monitor *monitor = rounds->monitor;
    monitor_set_metric(monitor, "cutover_verify_every_seconds", "The value of --every.",
                       rounds->period);
    monitor_set_metric(monitor, "cutover_verify_round_seconds", "How long the last round took.",
                       seconds);
    monitor_set_metric(monitor, "cutover_verify_rounds_total", "Rounds that have ended.",
                       (double)rounds->count);
}

static void report_round(const struct rounds *rounds, const struct error *failure, double seconds)
{
    size_t counts[VERDICT_FAIL + 1] = {0};
    for (size_t i = 0; i < rounds->tables.count; i++)
        counts[rounds->tables.items[i]->verdict]++;
    watchlist_serve(&rounds->tables, rounds->monitor);
    monitor_set_failure(rounds->monitor, failure);
    serve_figures(rounds, seconds);
    struct count_text number = text_count((uint64_t)rounds->count);
    if (failure)
        log_line(LOG_WARNING, "round %s did not complete: %s", number.text, failure->text);
    else
        log_line(LOG_INFO, "round %s took %.2f s: %zu passed, %zu failed, %zu inconclusive",
                 number.text, seconds, counts[VERDICT_PASS], counts[VERDICT_FAIL],
                 counts[VERDICT_INCONCLUSIVE]);
}

/* An earlier PASS must not stand for this round, even if the disk is full. */
static void replace_outputs(const struct rounds *rounds, const struct error *failure)
{
    const struct report_settings *report = &rounds->settings->report;
    struct error err;
    if (verify_report_failure(rounds->settings, &rounds->tables, failure, &err))
        return;
    log_line(LOG_WARNING, "%s", err.text);
    if (rounds->has_written && report->output)
        unlink(report->output);
    for (size_t i = 0; rounds->has_written && i < report->reports.count; i++)
        unlink(report->reports.items[i]);
}

/* With --rounds, the exit code is a verdict, and a run that was cut short has none. */
static int code_after_stop(const struct verify_settings *settings)
{
    return settings->rounds ? EXIT_NOT_RUN : EXIT_PASSED;
}

/* A round may take hours, and nothing is lost with it. */
static void *quit_after_stop(void *code)
{
    while (service_sleep(3600))
        continue;
    clock_sleep(STOP_SECONDS);
    log_line(LOG_INFO, "stopped in the middle of a round, which has no verdict");
    process_quit(*(const int *)code);
}

static void watch_for_stop(const struct verify_settings *settings)
{
    static int code;
    code = code_after_stop(settings);
    pthread_t thread;
    if (pthread_create(&thread, NULL, quit_after_stop, &code) == 0)
        pthread_detach(thread);
}

static int repeat(struct rounds *rounds, struct error *err)
{
    const struct verify_settings *settings = rounds->settings;
    log_set_layout(LOG_SERVICE, NULL);
    service_begin();
    if (!monitor_open(&rounds->monitor, settings->listen, "verify", NULL, err))
        return EXIT_NOT_RUN;
    watch_for_stop(settings);
    serve_figures(rounds, 0);
    watchlist_serve(&rounds->tables, rounds->monitor);
    int worst = EXIT_PASSED;
    for (double pause = 0; service_sleep(pause);) {
        double began = clock_seconds();
        int code = run_round(rounds, err);
        bool is_complete = code != EXIT_NOT_RUN;
        if (!is_complete && service_is_stopping())
            break;
        /* What fails at once is a mistake in the command. */
        if (!is_complete && rounds->count == 1 && !err->retryable)
            return code;
        rounds->has_written |= is_complete;
        if (!is_complete)
            replace_outputs(rounds, err);
        malloc_trim(0);
        double seconds = clock_seconds() - began;
        report_round(rounds, is_complete ? NULL : err, seconds);
        worst = code == EXIT_PASSED ? worst : EXIT_NOT_PASSED;
        if (rounds->count == settings->rounds)
            return worst;
        pause = is_complete ? rounds->period - seconds
                            : fmin(fmax(rounds->period, 1), LONGEST_RETRY_PAUSE);
    }
    error_fill(err, ERROR_SETUP, "stopped before the last of --rounds, so there is no verdict");
    return code_after_stop(settings);
}

int verify_run(const struct verify_settings *settings, struct error *err)
{
    struct rounds rounds = {.settings = settings};
    if (settings->every && !read_period(&rounds, err))
        return EXIT_NOT_RUN;
    if (settings->state) {
        if (!(rounds.checkpoint = checkpoint_open(settings->state, "verify", STATE_FORMAT, err)))
            return EXIT_NOT_RUN;
        watchlist_load(&rounds.tables, checkpoint_found(rounds.checkpoint));
    }
    int code = settings->every ? repeat(&rounds, err) : run_round(&rounds, err);
    monitor_close(rounds.monitor);
    checkpoint_close(rounds.checkpoint);
    watchlist_free(&rounds.tables);
    return code;
}
