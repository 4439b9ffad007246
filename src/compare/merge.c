#include "compare/merge.h"
#include "base/arena_text.h"

#include <stdlib.h>

#include "compare/cause/acceptance.h"
#include "compare/cause/causes.h"

struct shard_merge {
    const struct json *const *entries;
    size_t count;
    struct arena *arena;
    struct json *merged; /* the result's detail */
};

bool entries_are_alike(const struct json *a, const struct json *b)
{
    static const char *const fields[] = {"target_table", "key_columns", "compared_columns",
                                         "ignored_columns", "shard_by"};
    bool are_alike = json_equal(json_get(a, "table"), json_get(b, "table"));
    if (!entry_was_read(a) || !entry_was_read(b))
        return are_alike;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        are_alike &= json_equal(json_get(a, fields[i]), json_get(b, fields[i]));
    const struct json *other = json_first(json_get(b, "columns"));
    JSON_EACH (column, json_get(a, "columns")) {
        JSON_EACH (field, column)
            are_alike &= !field->name || strcmp(field->name, "changed") == 0 ||
                         json_equal(field, json_get(other, field->name));
        other = other ? other->next : NULL;
    }
    return are_alike;
}

static struct json *set(const struct shard_merge *merge, struct json *object,
                        const struct json *member)
{
    if (!json_get(object, member->name))
        return json_add_copy(merge->arena, object, member->name, member);
    json_replace(object, member);
    return json_get(object, member->name);
}

static struct json *reset(const struct shard_merge *merge, const char *name, enum json_kind kind)
{
    return set(merge, merge->merged, json_add(merge->arena, NULL, name, kind));
}

static void add_settle_sum(const struct shard_merge *merge, struct json *figures, const char *name)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < merge->count; i++)
        sum += (uint64_t)json_integer(json_get(merge->entries[i], "settle"), name);
    json_add_integer(merge->arena, figures, name, (int64_t)sum);
}

static void merge_columns(const struct shard_merge *merge)
{
    for (size_t i = 0; i < merge->count; i++) {
        const struct json *own = json_first(json_get(merge->entries[i], "columns"));
        for (struct json *column = json_first(json_get(merge->merged, "columns")); column;
             column = column->next, own = own ? own->next : NULL) {
            uint64_t earlier = i ? (uint64_t)json_integer(column, "changed") : 0;
            if (column->kind == JSON_OBJECT)
                set(merge, column,
                    json_add_integer(merge->arena, NULL, "changed",
                                     (int64_t)(earlier + (uint64_t)json_integer(own, "changed"))));
        }
    }
}

static bool holds(const struct json *list, const struct json *wanted)
{
    JSON_EACH (item, list) {
        if (json_equal(item, wanted))
            return true;
    }
    return false;
}

static void merge_findings(const struct shard_merge *merge)
{
    struct json *list = reset(merge, "findings", JSON_ARRAY);
    for (size_t i = 0; i < merge->count; i++) {
        JSON_EACH (item, json_get(merge->entries[i], "findings")) {
            if (holds(list, item) || strcmp(json_text(item, "kind"), "doubt") == 0)
                continue;
            /* A finding that counts rows covers only its own shard. */
            struct json *copy = json_add_copy(merge->arena, list, NULL, item);
            if (json_get(item, "rows") || strpbrk(json_text(item, "detail"), "0123456789"))
                set(merge, copy,
                    json_addf(merge->arena, NULL, "detail", "in shard %zu, %s", i,
                              json_text(item, "detail")));
        }
    }
}

/* The engine's causes have a parameter. A front end's own have none, and their rows add up. */
static void merge_causes(const struct shard_merge *merge)
{
    struct json *list = reset(merge, "causes", JSON_ARRAY);
    causes_merge(merge->entries, merge->count, merge->arena, list);
    for (size_t i = 0; i < merge->count; i++) {
        JSON_EACH (cause, json_get(merge->entries[i], "causes")) {
            if (json_get(cause, "parameter") || !json_get(cause, "rows"))
                continue;
            struct json *same = list->first;
            while (same && !(json_equal(json_get(same, "column"), json_get(cause, "column")) &&
                             json_equal(json_get(same, "cause"), json_get(cause, "cause"))))
                same = same->next;
            uint64_t rows =
                (uint64_t)json_integer(same, "rows") + (uint64_t)json_integer(cause, "rows");
            if (same)
                json_replace(same, json_add_integer(merge->arena, NULL, "rows", (int64_t)rows));
            else
                json_add_copy(merge->arena, list, NULL, cause);
        }
    }
}

/* Each kind of difference gets an equal share of the samples, as far as it has any. */
static void merge_samples(const struct shard_merge *merge, size_t most)
{
    struct json *list = reset(merge, "samples", JSON_ARRAY);
    size_t available[DIFFERENCE_NONE] = {0}, shares[DIFFERENCE_NONE] = {0};
    for (int copies = 0; copies < 2; copies++) {
        for (enum difference kind = DIFFERENCE_MISSING; kind < DIFFERENCE_NONE; kind++) {
            for (size_t i = 0; i < merge->count; i++) {
                JSON_EACH (sample, json_get(merge->entries[i], "samples")) {
                    if (strcmp(json_text(sample, "difference"), difference_name(kind)) != 0)
                        continue;
                    available[kind]++;
                    if (shares[kind] && shares[kind]--)
                        json_add_copy(merge->arena, list, NULL, sample);
                }
            }
        }
        for (size_t turn = 0, left = most; !copies && left && turn < most * DIFFERENCE_NONE;
             turn++) {
            size_t kind = turn % DIFFERENCE_NONE, is_given = shares[kind] < available[kind];
            shares[kind] += is_given;
            left -= is_given;
        }
    }
}

static void merge_accepted(const struct shard_merge *merge, struct table_result *whole)
{
    for (struct json *item = json_first(json_get(merge->merged, "accepted")); item;
         item = item->next) {
        uint64_t cells = 0;
        for (size_t i = 0; i < merge->count; i++) {
            JSON_EACH (own, json_get(merge->entries[i], "accepted")) {
                if (json_equal(json_get(own, "column"), json_get(item, "column")) &&
                    json_equal(json_get(own, "cause"), json_get(item, "cause")))
                    cells += (uint64_t)json_integer(own, "cells");
            }
        }
        if (item->kind == JSON_OBJECT)
            set(merge, item, json_add_integer(merge->arena, NULL, "cells", (int64_t)cells));
        char *caveat = acceptance_caveat(item);
        table_result_add_caveat(whole, CAVEAT_RULE, "%s", caveat);
        free(caveat);
    }
}

/* Such a caveat has only its own shard's count. */
static bool counts_accepted_cells(const struct table_result *shard, const struct table_note *note)
{
    bool does = false;
    JSON_EACH (item, json_get(shard->detail, "accepted")) {
        char *caveat = acceptance_caveat(item);
        does |= strcmp(caveat, note->text) == 0;
        free(caveat);
    }
    return does;
}

static void add_shard(struct table_result *whole, const struct table_result *shard, size_t index)
{
    whole->was_read &= shard->was_read;
    EACH_SIDE (side) {
        whole->sides[side].rows += shard->sides[side].rows;
        whole->sides[side].hash += shard->sides[side].hash;
    }
    /* A sum that overflows must not become 0. */
    for (enum difference kind = DIFFERENCE_MISSING; kind < DIFFERENCE_NONE; kind++)
        whole->counts[kind] =
            size_max(whole->counts[kind] + shard->counts[kind], whole->counts[kind]);
    whole->tolerated_rows += shard->tolerated_rows;
    for (const struct table_note *note = shard->faults; note; note = note->next)
        table_result_add_fault(whole, note->kind, "%s", note->text);
    for (const struct table_note *note = shard->doubts; note; note = note->next) {
        /* What is wrong with one shard leaves another's differences certain. */
        table_result_add_doubt(whole,
                               note->kind == TABLE_DOUBT_INVALID ? TABLE_DOUBT_UNREAD : note->kind,
                               "in shard %zu, %s", index, note->text);
    }
    for (const struct table_note *note = shard->caveats; note; note = note->next) {
        if (note->kind != CAVEAT_SHARD && !counts_accepted_cells(shard, note))
            table_result_add_caveat(whole, note->kind, "%s", note->text);
    }
}

/* Each shard had its own salt and buckets. A side is named if its server hashed any of them. */
static void merge_pushdown(const struct shard_merge *merge)
{
    struct json *sides = json_add(merge->arena, reset(merge, "pushdown", JSON_OBJECT),
                                  "hashed_by_server", JSON_ARRAY);
    EACH_SIDE (side) {
        bool was_hashed = false;
        for (size_t i = 0; i < merge->count; i++)
            was_hashed |=
                json_list_has(json_get(json_get(merge->entries[i], "pushdown"), "hashed_by_server"),
                              side_name(side));
        if (was_hashed)
            json_add_text(merge->arena, sides, NULL, side_name(side));
    }
}

/* A shard whose result is invalid has no certain differences to add. */
static void forget_differences(struct table_result *shard)
{
    memset(shard->counts, 0, sizeof shard->counts);
    shard->faults = NULL;
}

struct table_result *entries_merge(const struct json *const *entries, size_t count,
                                   size_t most_samples, struct arena *arena)
{
    const struct json *model = entries[0];
    for (size_t i = 0; i < count && !entry_was_read(model); i++)
        model = entries[i];
    struct table_result *whole = table_result_new(arena, json_text(model, "table"));
    whole->detail = entry_read(arena, model)->detail;
    json_remove(whole->detail, "cause_state");
    json_remove(whole->detail, "shard_by");
    whole->was_read = true;
    for (size_t i = 0; i < count; i++) {
        struct arena scratch = {0};
        struct table_result *shard = entry_read(&scratch, entries[i]);
        if (table_note_find(shard->doubts, TABLE_DOUBT_INVALID))
            forget_differences(shard);
        add_shard(whole, shard, i);
        arena_free(&scratch);
        if (!json_equal(json_get(model, "fingerprint"), json_get(entries[i], "fingerprint")))
            json_remove(whole->detail, "fingerprint");
    }
    struct shard_merge merge = {entries, count, arena, whole->detail};
    if (json_get(model, "settle")) {
        struct json *figures = reset(&merge, "settle", JSON_OBJECT);
        add_settle_sum(&merge, figures, "differed");
        add_settle_sum(&merge, figures, "settled");
        add_settle_sum(&merge, figures, "rounds");
        json_add_bool(arena, figures, "one_instant", !json_integer(figures, "differed"));
    }
    if (json_get(model, "pushdown"))
        merge_pushdown(&merge);
    merge_columns(&merge);
    merge_accepted(&merge, whole);
    merge_findings(&merge);
    merge_causes(&merge);
    merge_samples(&merge, most_samples);
    return whole;
}
