#include "compare/pushdown/slow_link.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/threads.h"
#include "compare/pushdown/choice.h"

/* One core of a server hashes rows somewhat faster than SLOW_RATE. */
static const double WATCHED_SECONDS = 1.5, SLOW_RATE = 30e6, LEAST_BYTES = 2e5, MOST_BUSY = 0.35;

/* The time that this thread has run or waited for a core; the clock's, if that is unknown. */
static double thread_busy_seconds(void)
{
    char line[96], *rest;
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    bool is_known = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    if (!is_known)
        return clock_seconds();
    double running = strtod(line, &rest);
    return (running + strtod(rest, NULL)) / 1e9;
}

void link_watch_add(struct link_watch *watch, const struct rows *rows)
{
    size_t first_row = 0;
    for (size_t i = 0; rows->batch->rows && i < rows->batch->columns; i++) {
        const struct value *cell = &rows->batch->cells[i];
        first_row += 4 + (value_has_bytes(cell) ? cell->length : 4);
    }
    watch->bytes += first_row * rows->batch->rows;
    if (rows->worker / 2 || watch->is_judged) /* the side's first worker keeps the time */
        return;
    if (watch->batches++ == 0) /* a table of one batch then costs no look at /proc */
        return;
    double seconds = clock_seconds() - watch->started;
    if (watch->started == 0) {
        watch->started = seconds;
        watch->busy_at_start = thread_busy_seconds();
        watch->bytes = 0;
    } else if (seconds >= WATCHED_SECONDS && (double)watch->bytes >= LEAST_BYTES) {
        watch->is_judged = true;
        watch->is_slow = (double)watch->bytes / seconds < SLOW_RATE &&
                         thread_busy_seconds() - watch->busy_at_start < MOST_BUSY * seconds;
    }
}

void link_watch_advise(const struct link_watch watches[2], const struct layout *layout)
{
    static atomic_bool has_advised;
    bool helps[2];
    /* A view or a filter may be slow by itself. */
    EACH_SIDE (side) {
        const struct table *table = layout->plan->tables[side];
        helps[side] = watches[side].is_slow && table->declares_constraints && !table->where &&
                      pushdown_is_possible(layout, side);
    }
    if (layout->plan->settings->pushdown || !(helps[SOURCE] || helps[TARGET]) ||
        atomic_exchange(&has_advised, true))
        return;
    log_line(LOG_WARNING,
             "%s: the read mostly waited for rows to arrive; over a slow link, --pushdown %s would "
             "be faster, for more of the server's CPU",
             layout->name, helps[SOURCE] && helps[TARGET] ? "both" : side_name(helps[TARGET]));
}
