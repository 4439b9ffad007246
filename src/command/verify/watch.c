#include "command/verify/watch.h"

#include <stdlib.h>

#include "base/log.h"

/* Rounds ask for tables in the same order. */
struct table_watch *watchlist_find(struct watchlist *list, const char *name)
{
    for (size_t step = 0; step < list->count; step++) {
        size_t i = (list->last_found + step) % list->count;
        if (strcmp(list->items[i]->name, name) == 0)
            return list->items[list->last_found = i];
    }
    struct table_watch *added = *ARRAY_PUSH(list->items, list->count) = mem_alloc(1, sizeof *added);
    *added = (struct table_watch){.name = mem_string(name), .verdict = VERDICT_INCONCLUSIVE};
    return added;
}

void watchlist_begin_round(struct watchlist *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct table_watch *table = list->items[i];
        table->is_current = table->has_capture_lag = table->has_target_lag = false;
    }
}

static void free_table(struct table_watch *table)
{
    free(table->name);
    free(table);
}

/* A round that did not complete may have met a removed table again. */
static bool is_removed_name(const struct watchlist *list, const char *name)
{
    for (size_t i = 0; i < list->removed.count; i++) {
        if (strcmp(list->removed.items[i], name) == 0)
            return true;
    }
    return false;
}

static bool has_table(const struct watchlist *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i]->name, name) == 0)
            return true;
    }
    return false;
}

void watchlist_end_round(struct watchlist *list, const struct table_results *results, int64_t began)
{
    for (size_t i = 0; i < results->count; i++) {
        struct table_watch *table = watchlist_find(list, results->items[i]->name);
        enum verdict verdict = table_result_verdict(results->items[i], NULL);
        /* A table that was named for two topics has the worse verdict. */
        table->verdict = table->is_current && table->verdict > verdict ? table->verdict : verdict;
        table->is_current = true;
    }
    struct watchlist kept = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct table_watch *table = list->items[i];
        if (table->verdict == VERDICT_PASS)
            table->last_pass = began;
        if (table->is_current) {
            *ARRAY_PUSH(kept.items, kept.count) = table;
            continue;
        }
        log_line(LOG_WARNING, "%s is no longer verified: it is gone, or is not selected",
                 table->name);
        if (!is_removed_name(list, table->name))
            strings_add(&list->removed, table->name);
        free_table(table);
    }
    for (size_t i = 0; i < list->removed.count; i++) {
        if (!has_table(&kept, list->removed.items[i]))
            strings_add(&kept.removed, list->removed.items[i]);
    }
    strings_free(&list->removed);
    free(list->items);
    *list = kept;
}

void watchlist_abandon_round(struct watchlist *list)
{
    watchlist_begin_round(list);
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->verdict == VERDICT_PASS)
            list->items[i]->verdict = VERDICT_INCONCLUSIVE;
    }
}

static void add_lags(const struct watchlist *list, struct metric_list *metrics)
{
    static const char SECONDS[] = "cutover_verify_lag_seconds";
    static const char HELP[] = "How far the topic is behind the database (capture), and the target "
                               "behind the topic (target).";
    for (size_t i = 0; i < list->count; i++) {
        const struct table_watch *table = list->items[i];
        if (table->has_capture_lag)
            metric_list_add(metrics, SECONDS, HELP,
                            (const char *[]){"table", table->name, "leg", "capture", NULL},
                            table->capture_lag);
        if (table->has_target_lag)
            metric_list_add(metrics, SECONDS, HELP,
                            (const char *[]){"table", table->name, "leg", "target", NULL},
                            table->target_lag);
    }
    for (size_t i = 0; i < list->count; i++) {
        const struct table_watch *table = list->items[i];
        if (table->has_target_lag)
            metric_list_add(metrics, "cutover_verify_lag_records",
                            "Records past the sink's offsets.",
                            (const char *[]){"table", table->name, "leg", "target", NULL},
                            (double)table->unapplied);
    }
}

static void add_removed(const struct watchlist *list, struct metric_list *metrics)
{
    for (size_t i = 0; i < list->count + list->removed.count; i++) {
        bool is_removed = i >= list->count;
        const char *name = is_removed ? list->removed.items[i - list->count] : list->items[i]->name;
        if (is_removed || !is_removed_name(list, name))
            metric_list_add(metrics, "cutover_verify_removed",
                            "1 if the table is no longer verified: it is gone, or is not selected.",
                            (const char *[]){"table", name, NULL}, is_removed);
    }
}

void watchlist_serve(const struct watchlist *list, struct monitor *monitor)
{
    static const char *const gauges[][2] = {
        {"cutover_verify_failed", "1 unless the table passed in the last round."},
        {"cutover_verify_inconclusive", "1 if the last round could not judge the table."},
        {"cutover_verify_last_pass_timestamp_seconds",
         "When the last round that the table passed began; 0 if there is none."}};
    struct metric_list metrics = {0};
    for (size_t gauge = 0; gauge < COUNT_OF(gauges); gauge++) {
        for (size_t i = 0; i < list->count; i++) {
            const struct table_watch *table = list->items[i];
            const double values[] = {table->verdict != VERDICT_PASS,
                                     table->verdict == VERDICT_INCONCLUSIVE,
                                     (double)table->last_pass};
            metric_list_add(&metrics, gauges[gauge][0], gauges[gauge][1],
                            (const char *[]){"table", table->name, NULL}, values[gauge]);
        }
    }
    add_removed(list, &metrics);
    add_lags(list, &metrics);
    monitor_set_list(monitor, &metrics);
}

void watchlist_load(struct watchlist *list, const struct json *state)
{
    JSON_EACH (item, json_get(state, "tables"))
        watchlist_find(list, json_text(item, "table"))->last_pass = json_integer(item, "last_pass");
}

struct json *watchlist_save(const struct watchlist *list, struct arena *arena)
{
    struct json *state = json_add(arena, NULL, NULL, JSON_OBJECT);
    struct json *tables = json_add(arena, state, "tables", JSON_ARRAY);
    for (size_t i = 0; i < list->count; i++) {
        struct json *item = json_add(arena, tables, NULL, JSON_OBJECT);
        json_add_text(arena, item, "table", list->items[i]->name);
        json_add_integer(arena, item, "last_pass", list->items[i]->last_pass);
    }
    return state;
}

void watchlist_free(struct watchlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_table(list->items[i]);
    strings_free(&list->removed);
    free(list->items);
}
