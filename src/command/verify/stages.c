/* One result from the two legs, and the evidence's account of the three stages. */
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "command/verify/target_leg.h"

static struct json *add_stage(struct table_result *result, struct json *stages, const char *stage,
                              const char *name, const struct table_result *leg, enum side side)
{
    struct json *item = json_add(result->arena, stages, NULL, JSON_OBJECT);
    json_add_text(result->arena, item, "stage", stage);
    json_add_text(result->arena, item, "name", name);
    if (leg && leg->was_read)
        json_add_integer(result->arena, item, "rows", (int64_t)leg->sides[side].rows);
    if (side == TARGET)
        json_add_text(result->arena, item, "result",
                      verdict_name(leg ? table_result_verdict(leg, NULL) : VERDICT_INCONCLUSIVE));
    return item;
}

static void add_blame(struct table_result *result, struct json *blames, enum blame blame,
                      uint64_t rows)
{
    static const char *const sentences[BLAMES] = {
        [BLAME_NEVER_CAPTURED] = "never captured: the topic differs from the source",
        [BLAME_NEVER_APPLIED] = "never applied: the sink is past the record, and the target is as "
                                "it was before it",
        [BLAME_ALTERED] = "altered in the target: no record explains what it holds",
        [BLAME_TARGET] = "never applied, or altered in the target: the earlier records that would "
                         "tell are gone"};
    json_add_integer(result->arena, blames, blame_name(blame), (int64_t)rows);
    if (!rows)
        return;
    char *detail =
        mem_format("%s row%s %s", text_count(rows).text, text_plural(rows), sentences[blame]);
    struct json *finding =
        entry_add_finding(result->arena, result->detail, blame_name(blame), detail);
    json_add_integer(result->arena, finding, "rows", (int64_t)rows);
    free(detail);
}

static void add_lag(struct arena *arena, struct json *stage, double seconds)
{
    json_add_integer(arena, stage, "lag_milliseconds", llround(seconds * 1000));
}

static void describe_sink(struct arena *arena, struct json *stage, const struct target_leg *leg)
{
    static const char *const sinks[] = {"unknown", "apply", "consumer_group"};
    const struct target_reading *reading = leg->reading;
    json_add_text(arena, stage, "sink", sinks[reading->sink]);
    json_add_text(arena, stage, "snapshot", reading->snapshot);
    struct json *offsets = json_add(arena, stage, "offsets", JSON_ARRAY);
    for (size_t i = 0; reading->sink && i < reading->position.partition_count; i++) {
        const struct sink_partition *partition = &reading->position.partitions[i];
        struct json *item = json_add(arena, offsets, NULL, JSON_OBJECT);
        json_add_text(arena, item, "topic",
                      leg->request->selected->streams[partition->stream].topic);
        json_add_integer(arena, item, "partition", partition->id);
        json_add_integer(arena, item, "offset", partition->next);
    }
}

static void add_stages(struct table_result *first, const struct selected_table *selected,
                       const struct target_leg *leg, const struct table_watch *watch)
{
    struct arena *arena = first->arena;
    struct json *stages = json_add(arena, first->detail, "stages", JSON_ARRAY);
    add_stage(first, stages, "source", selected->name, first, SOURCE);
    struct json *topic = add_stage(first, stages, "topic", selected->topic, first, TARGET);
    if (watch->has_capture_lag)
        add_lag(arena, topic, watch->capture_lag);
    uint64_t differences = 0;
    for (enum difference kind = DIFFERENCE_MISSING; kind <= DIFFERENCE_CHANGED; kind++)
        differences += first->counts[kind];
    add_blame(first, json_add(arena, topic, "blame", JSON_OBJECT), BLAME_NEVER_CAPTURED,
              differences);
    struct json *target = add_stage(first, stages, "target", leg ? leg->reading->name : NULL,
                                    leg ? leg->result : NULL, TARGET);
    if (!leg)
        return;
    if (watch->has_target_lag) {
        add_lag(arena, target, watch->target_lag);
        json_add_integer(arena, target, "lag_records", (int64_t)watch->unapplied);
    }
    struct json *blames = json_add(arena, target, "blame", JSON_OBJECT);
    for (enum blame blame = BLAME_NEVER_APPLIED; blame < BLAMES; blame++)
        add_blame(first, blames, blame, leg->blames[blame]);
    describe_sink(arena, target, leg);
}

static void join_notes(struct table_result *first, const struct table_result *second)
{
    for (const struct table_note *note = second->faults; note; note = note->next)
        table_result_add_fault(first, note->kind, "%s", note->text);
    /* What is wrong with one leg leaves the other's differences certain. */
    for (const struct table_note *note = second->doubts; note; note = note->next)
        table_result_add_doubt(first,
                               note->kind == TABLE_DOUBT_INVALID ? TABLE_DOUBT_UNREAD : note->kind,
                               "in the target, %s", note->text);
    for (const struct table_note *note = second->caveats; note; note = note->next)
        table_result_add_caveat(first, note->kind, "%s", note->text);
    if (!second->was_read && !second->doubts && !second->faults)
        table_result_add_doubt(first, TABLE_DOUBT_UNREAD, "the target was not read");
}

static void replace_member(struct arena *arena, struct json *object, const struct json *member)
{
    if (member && json_get(object, member->name))
        json_replace(object, json_add_copy(arena, NULL, member->name, member));
    else if (member)
        json_add_copy(arena, object, member->name, member);
}

static void join_columns(struct table_result *first, const struct json *second)
{
    struct arena *arena = first->arena;
    for (struct json *column = json_first(json_get(first->detail, "columns")); column;
         column = column->next) {
        JSON_EACH (own, json_get(second, "columns")) {
            if (strcmp(json_text(own, "name"), json_text(column, "name")) != 0)
                continue;
            int64_t changed = json_integer(column, "changed") + json_integer(own, "changed");
            JSON_EACH (member, own)
                replace_member(arena, column, member);
            replace_member(arena, column, json_add_integer(arena, NULL, "changed", changed));
        }
    }
}

static void join_detail(struct table_result *first, const struct json *second)
{
    static const char *const lists[] = {"causes", "findings", "samples", "accepted"};
    static const char *const of_target[] = {"target_table", "schema_drift", "absent_columns",
                                            "target_only_columns"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct json *list = json_get(first->detail, lists[i]);
        if (!list)
            replace_member(first->arena, first->detail, json_get(second, lists[i]));
        JSON_EACH (item, list ? json_get(second, lists[i]) : NULL) {
            struct json *copy = json_add_copy(first->arena, list, NULL, item);
            if (json_get(item, "detail"))
                json_replace(copy, json_addf(first->arena, NULL, "detail", "in the target, %s",
                                             json_text(item, "detail")));
        }
    }
    for (size_t i = 0; i < COUNT_OF(of_target); i++)
        replace_member(first->arena, first->detail, json_get(second, of_target[i]));
    join_columns(first, second);
}

void stages_join(struct table_result *first, const struct selected_table *selected,
                 const struct target_leg *leg, const struct table_watch *watch)
{
    add_stages(first, selected, leg, watch);
    if (!leg)
        return;
    const struct table_result *second = leg->result;
    first->was_read &= second->was_read;
    first->sides[TARGET] = second->sides[TARGET];
    for (enum difference kind = DIFFERENCE_MISSING; kind < DIFFERENCE_NONE; kind++)
        first->counts[kind] += second->counts[kind];
    first->tolerated_rows += second->tolerated_rows;
    join_notes(first, second);
    join_detail(first, second->detail);
}
