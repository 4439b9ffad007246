#include "compare/settle.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/threads.h"
#include "compare/observer.h"

static const double FIRST_PAUSE = 0.01, LONGEST_PAUSE = 0.5;
enum { MOST_NAMED_KEYS = 1000 };

/* A key that has differed in every round so far. */
struct unsettled_key {
    uint64_t source_state; /* a hash of its source rows */
    double changed_at;     /* when that was last seen to change; 0 if never */
    bool differs;          /* in this round */
};

struct watch {
    struct observer observer;
    struct reviewer reviewer;
    struct key_filter filter;
    struct unsettled_key *pending; /* beside the filter's keys */
    size_t memory;
    uint64_t differed; /* in the first round; the filter has as many as there was room for */
    bool is_first_round, has_tried_names;
    double still_since; /* a source row that has not changed since then counts as stable */
    struct arena keys;
    struct buffer packed;
};

static struct watch *watch_of_reviewer(struct reviewer *reviewer)
{
    return (struct watch *)((char *)reviewer - offsetof(struct watch, reviewer));
}

static struct slice pack(struct watch *watch, const struct value *canonicals, size_t count)
{
    watch->packed.length = 0;
    for (size_t i = 0; i < count; i++)
        value_pack(&watch->packed, &canonicals[i]);
    return buffer_slice(&watch->packed);
}

static uint64_t source_state(struct watch *watch, const struct layout *layout,
                             const struct group *group)
{
    size_t count = group->counts[SOURCE] ? layout->pair_count : 0;
    return hash_64(pack(watch, group->rows[SOURCE].canonical, count)) + group->counts[SOURCE];
}

/* Leaves the key in `watch->packed`. */
static uint64_t key_hash(struct watch *watch, const struct layout *layout,
                         const struct group *group)
{
    const struct value *canonicals = group->rows[group->counts[SOURCE] ? SOURCE : TARGET].canonical;
    uint64_t row = layout->key_count
                       ? 0
                       : (uint64_t)(hash_128(pack(watch, canonicals, layout->pair_count)) >> 64);
    struct slice key = pack(watch, canonicals, layout->key_count);
    return layout->key_count ? hash_64(key) : row;
}

/* NULL if the key is not one of the filter's. */
static struct unsettled_key *note_again(struct watch *watch, const struct layout *layout,
                                        const struct group *group)
{
    size_t index = key_filter_find(&watch->filter, key_hash(watch, layout, group));
    if (index == watch->filter.count)
        return NULL;
    struct unsettled_key *pending = &watch->pending[index];
    uint64_t state = source_state(watch, layout, group);
    *pending = (struct unsettled_key){
        state, state == pending->source_state ? pending->changed_at : clock_seconds(), true};
    return pending;
}

/* Groups come in the order of their hashes, which is the filter's. */
static bool note_group(struct observer *observer, const struct layout *layout,
                       const struct group *group, struct error *err)
{
    (void)err;
    struct watch *watch = (struct watch *)observer;
    struct key_filter *filter = &watch->filter;
    if (!watch->is_first_round) {
        note_again(watch, layout, group);
        return true;
    }
    watch->differed++;
    if (watch->keys.used + filter->count * 2 * (sizeof *filter->keys + sizeof *watch->pending) >
        watch->memory)
        return true;
    size_t count = filter->count;
    *ARRAY_PUSH(watch->pending, count) =
        (struct unsettled_key){source_state(watch, layout, group), 0, true};
    struct filtered_key *key = ARRAY_PUSH(filter->keys, filter->count);
    key->hash = key_hash(watch, layout, group);
    key->packed = arena_copy(&watch->keys, buffer_slice(&watch->packed));
    return true;
}

static bool doubt_moving_key(struct reviewer *reviewer, const struct layout *layout,
                             const struct group *group, struct review *review, struct error *err)
{
    (void)err;
    struct watch *watch = watch_of_reviewer(reviewer);
    const struct unsettled_key *pending = note_again(watch, layout, group);
    if (!pending || pending->changed_at > watch->still_since)
        review->doubt = "keys still differ, but their source rows never stood still; give --settle "
                        "longer, or pause the writes to them";
    return true;
}

static void drop_settled(struct watch *watch)
{
    size_t kept = 0;
    for (size_t i = 0; i < watch->filter.count; i++) {
        if (!watch->pending[i].differs)
            continue;
        watch->filter.keys[kept] = watch->filter.keys[i];
        watch->pending[kept] = watch->pending[i];
        watch->pending[kept++].differs = false;
    }
    watch->filter.count = kept;
}

struct group_counter {
    struct observer observer;
    size_t groups;
};

static bool count_group(struct observer *observer, const struct layout *layout,
                        const struct group *group, struct error *err)
{
    (void)layout, (void)group, (void)err;
    ((struct group_counter *)observer)->groups++;
    return true;
}

static bool was_read(const struct table_result *result)
{
    return result && result->was_read;
}

/* A row that SQL fails to find by its key would look deleted, and so settled. Keys are named only
 * if that finds every one of them in the first snapshots. */
static void try_names(struct watch *watch, struct plan plan)
{
    struct key_filter *filter = &watch->filter;
    if (watch->has_tried_names || filter->count > MOST_NAMED_KEYS)
        return;
    struct group_counter counter = {.observer.group = count_group};
    struct arena arena = {0};
    struct error ignored;
    plan.observers = &counter.observer;
    watch->has_tried_names = filter->may_be_named = true;
    bool is_whole = was_read(compare_tables(&plan, &arena, &ignored));
    filter->may_be_named = is_whole && counter.groups == filter->count;
    arena_free(&arena);
}

/* With no key left nothing is read, so no new snapshot is needed. */
static struct table_result *compare_again(struct plan plan, const struct plan *original,
                                          struct arena *arena, struct error *err)
{
    const struct settling *settling = original->settling;
    if (!plan.only_keys->count)
        return compare_tables(&plan, arena, err);
    plan.tables[SOURCE] = plan.tables[TARGET] = NULL;
    struct table_result *result;
    if (settling->open(settling->context, plan.tables, err)) {
        result = compare_tables(&plan, arena, err);
    } else {
        result = table_result_new(arena, plan.name);
        table_result_add_doubt(result, TABLE_DOUBT_UNREAD, "%s", err->text);
    }
    settling->close(settling->context, plan.tables);
    return result;
}

/* A round that breaks off settles nothing. */
static int64_t run_rounds(struct watch *watch, const struct plan *quiet,
                          const struct plan *original)
{
    double deadline = clock_seconds() + original->settling->seconds, pause = FIRST_PAUSE;
    watch->still_since = deadline - original->settling->seconds / 2;
    int64_t rounds = 0;
    for (drop_settled(watch); watch->filter.count && clock_seconds() < deadline; rounds++) {
        try_names(watch, *quiet);
        clock_sleep(pause);
        pause = fmin(pause * 1.2, LONGEST_PAUSE);
        struct arena arena = {0};
        struct error ignored;
        if (was_read(compare_again(*quiet, original, &arena, &ignored)))
            drop_settled(watch);
        arena_free(&arena);
    }
    return rounds;
}

/* The last round read only some keys, so what holds for the whole table comes from the first. */
static void report(const struct watch *watch, const struct table_result *first, int64_t rounds,
                   struct table_result *result, uint64_t watched)
{
    struct arena *arena = result->arena;
    EACH_SIDE (side)
        result->sides[side] = first->sides[side];
    if (json_get(first->detail, "accepted"))
        json_replace(result->detail,
                     json_add_copy(arena, NULL, "accepted", json_get(first->detail, "accepted")));
    if (json_get(first->detail, "pushdown"))
        json_add_copy(arena, result->detail, "pushdown", json_get(first->detail, "pushdown"));
    result->caveats = NULL;
    for (const struct table_note *note = first->caveats; note; note = note->next)
        table_result_add_caveat(result, note->kind, "%s", note->text);
    for (const struct table_note *note = first->doubts; note; note = note->next) {
        if (note->kind != TABLE_DOUBT_ROWS)
            table_result_add_doubt(result, note->kind, "%s", note->text);
    }
    uint64_t settled = watched;
    for (size_t i = 0; i < watch->filter.count; i++)
        settled -= watch->pending[i].differs;
    struct json *figures = json_add(arena, result->detail, "settle", JSON_OBJECT);
    json_add_integer(arena, figures, "differed", (int64_t)watch->differed);
    json_add_integer(arena, figures, "settled", (int64_t)settled);
    json_add_integer(arena, figures, "rounds", rounds);
    json_add_bool(arena, figures, "one_instant", !watch->differed);
    if (watch->differed)
        table_result_add_caveat(
            result, CAVEAT_TIME,
            "this is not of one instant: %s of %s keys that differed agreed when read again",
            text_count(settled).text, text_count(watch->differed).text);
    if (watched < watch->differed)
        table_result_add_doubt(result, TABLE_DOUBT_ROWS,
                               "more keys differed than --memory can follow, and the rest were not "
                               "read again; let the target catch up, or raise --memory");
}

struct table_result *compare_until_settled(const struct plan *plan, struct arena *arena,
                                           struct error *err)
{
    struct watch watch = {.observer.group = note_group,
                          .reviewer.review = doubt_moving_key,
                          .memory = compare_data_memory(plan->settings) / 8,
                          .is_first_round = true};
    struct plan last = *plan;
    last.settling = NULL;
    struct plan quiet = last;
    quiet.observers = &watch.observer;
    struct arena first_arena = {0};
    struct table_result *first = compare_tables(&quiet, &first_arena, err), *result = NULL;
    if (first && !first->was_read) {
        result = table_result_copy(arena, first);
    } else if (first) {
        uint64_t watched = watch.filter.count;
        watch.is_first_round = false;
        quiet.name = last.name = first->name;
        quiet.only_keys = last.only_keys = &watch.filter;
        int64_t rounds = run_rounds(&watch, &quiet, plan);
        for (size_t i = 0; i < watch.filter.count; i++)
            watch.pending[i].differs = false;
        last.reviewer = &watch.reviewer;
        result = compare_again(last, plan, arena, err);
        if (was_read(result))
            report(&watch, first, rounds + (watch.filter.count > 0), result, watched);
    }
    arena_free(&first_arena);
    arena_free(&watch.keys);
    buffer_free(&watch.packed);
    free(watch.filter.keys);
    free(watch.pending);
    return result;
}
