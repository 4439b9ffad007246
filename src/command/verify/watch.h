/* What is remembered of each table from one round to the next, and served as metrics. */
#pragma once

#include "compare/result.h"
#include "service/monitor.h"

struct table_watch {
    char *name;
    enum verdict verdict;
    bool is_current;   /* this round has met it */
    int64_t last_pass; /* when that round began, in seconds; 0 for never */

    bool has_capture_lag, has_target_lag;
    double capture_lag, target_lag; /* in seconds */
    uint64_t unapplied;

    /* Where the sink was when it was first seen to be too far behind, and when, by clock_seconds.
     */
    size_t stream;
    int32_t partition;
    int64_t offset;
    double behind_since; /* 0 if it is not */
};

/* Starts zeroed. */
struct watchlist {
    struct table_watch **items;
    size_t count, last_found;
    struct strings removed; /* tables that an earlier round verified, and the last did not */
};

/* Adds the table if it is new. */
NEVER_NULL struct table_watch *watchlist_find(struct watchlist *list, const char *name);
void watchlist_begin_round(struct watchlist *list);
/* Takes the verdicts of a round that began at that time, and moves others to `removed`. */
void watchlist_end_round(struct watchlist *list, const struct table_results *results,
                         int64_t began);
/* After a round that did not complete, no table has passed. */
void watchlist_abandon_round(struct watchlist *list);
void watchlist_serve(const struct watchlist *list, struct monitor *monitor);
/* Only the times of the last passes. */
void watchlist_load(struct watchlist *list, const struct json *state);
NEVER_NULL struct json *watchlist_save(const struct watchlist *list, struct arena *arena);
void watchlist_free(struct watchlist *list);
