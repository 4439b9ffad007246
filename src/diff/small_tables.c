#include "diff/small_tables.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/threads.h"
#include "engine/recovery.h"

enum { MOST_WORKERS = 16, LEAST_WORKER_MEMORY = 48 << 20 };

struct work {
    struct table_pairs *pairs;
    struct source *parts[2][MOST_WORKERS];
    unsigned workers;
    atomic_size_t next;
    pthread_mutex_t lock; /* over the arena */
    struct arena *arena;
};

static bool is_waiting(const struct table_pair *pair)
{
    if (pair->result || pair->reason)
        return false;
    const struct table *source = pair->tables[SOURCE], *target = pair->tables[TARGET];
    return source->is_small && target->is_small &&
           !(source->is_read_ahead && target->is_read_ahead);
}

static bool compare_some(struct parallel *parallel, unsigned worker, struct error *err)
{
    struct work *work = parallel->context;
    bool ok = true;
    for (size_t i; ok && !parallel->stopping && (i = work->next++) < work->pairs->count;) {
        struct table_pair *pair = &work->pairs->items[i];
        if (!is_waiting(pair))
            continue;
        /* The pair is left for its turn, when the source can recover. */
        if (source_is_broken(work->parts[SOURCE][worker]) ||
            source_is_broken(work->parts[TARGET][worker]))
            break;
        struct compare_settings share = pair->settings->compare;
        share.whole_memory = share.memory;
        share.memory /= work->workers;
        share.jobs = 1;
        EACH_SIDE (side)
            pair->tables[side]->source = work->parts[side][worker];
        struct plan plan = {.name = pair->name,
                            .tables = {pair->tables[SOURCE], pair->tables[TARGET]},
                            .settings = &share,
                            .has_sibling_tables = true};
        struct arena arena = {0};
        const struct table_result *result = compare_tables(&plan, &arena, err);
        table_pair_release(pair);
        ok = result;
        pthread_mutex_lock(&work->lock);
        pair->result = ok ? table_result_copy(work->arena, result) : NULL;
        pthread_mutex_unlock(&work->lock);
        arena_free(&arena);
    }
    return ok;
}

bool small_tables_compare(struct table_pairs *pairs, struct source *const sources[2],
                          const struct compare_settings *limits, struct arena *arena,
                          struct error *err)
{
    size_t waiting = 0;
    for (size_t i = 0; i < pairs->count; i++)
        waiting += is_waiting(&pairs->items[i]);
    size_t wanted =
        size_min(size_min(waiting / 4, MOST_WORKERS), (size_t)limits->memory / LEAST_WORKER_MEMORY);
    wanted = limits->jobs ? size_min(wanted, (size_t)limits->jobs) : wanted;
    if (wanted < 2 || !sources[SOURCE]->ops->split || !sources[TARGET]->ops->split)
        return true;
    /* After a lost connection, each table must go through table_recover. */
    EACH_SIDE (side) {
        if (source_is_broken(sources[side]) || sources[side]->later_snapshot)
            return true;
    }
    struct work work = {.pairs = pairs,
                        .workers = (unsigned)wanted,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .arena = arena};
    EACH_SIDE (side)
        work.workers = sources[side]->ops->split(sources[side], work.workers, work.parts[side]);
    bool ok =
        parallel_run(&(struct parallel){.work = compare_some, .context = &work}, work.workers, err);
    EACH_SIDE (side) {
        for (size_t i = 0; i < MOST_WORKERS; i++)
            free(work.parts[side][i]);
    }
    return ok;
}
