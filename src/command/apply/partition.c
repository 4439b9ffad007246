#include "command/apply/partition.h"

#include <inttypes.h>
#include <stdlib.h>

bool partition_repeats_half(const struct apply_partition *partition,
                            const struct position *position, uint64_t half)
{
    const struct order_progress *progress = &partition->progress;
    if (!half || (half != partition->last_halves[0] && half != partition->last_halves[1]))
        return false;
    if (!position->order.major || position->kind != progress->last.kind ||
        position->binlog != progress->last.binlog)
        return false;
    return position->time <= progress->latest_time &&
           order_compare(position->order, progress->last.order) == 0;
}

void partition_note(struct apply_partition *partition, const struct change *change, uint64_t half)
{
    const struct position *position = &change->position;
    if (change->operation != OPERATION_READ && order_is_behind(&partition->progress, position)) {
        order_keep_later(&partition->progress.highest, position->order);
        return;
    }
    order_advance(&partition->progress, position, change->operation);
    partition->last_halves[1] = partition->last_halves[0];
    partition->last_halves[0] = half;
}

/* Keeps recent rewind points dense and old ones sparse, so a rewind rereads little. */
void partition_add_rewind_point(struct apply_partition *partition)
{
    struct rewind_point *all = partition->rewind_points;
    if (partition->rewind_point_count &&
        all[partition->rewind_point_count - 1].offset >= partition->next)
        return;
    if (partition->rewind_point_count == REWIND_POINT_LIMIT) {
        size_t cheapest = 1;
        double least = -1;
        for (size_t i = 1; i + 1 < REWIND_POINT_LIMIT; i++) {
            double cost = (double)(all[i + 1].offset - all[i - 1].offset) /
                          (double)(partition->next - all[i + 1].offset);
            if (least < 0 || cost < least) {
                least = cost;
                cheapest = i;
            }
        }
        memmove(&all[cheapest], &all[cheapest + 1],
                (--partition->rewind_point_count - cheapest) * sizeof *all);
    }
    all[partition->rewind_point_count++] =
        (struct rewind_point){partition->next, partition->progress.highest};
}

/* The last rewind point before that position, or else the first. */
static size_t rewind_point_before(const struct apply_partition *partition,
                                  struct change_order order)
{
    size_t index = partition->rewind_point_count - 1;
    while (index && order_compare(partition->rewind_points[index].highest, order) >= 0)
        index--;
    return index;
}

int64_t partition_offset_before(const struct apply_partition *partition, struct change_order order)
{
    if (!partition->rewind_point_count)
        return 0;
    return partition->rewind_points[rewind_point_before(partition, order)].offset;
}

bool partition_rewind(struct apply_partition *partition, struct change_order order)
{
    if (order_compare(partition->progress.highest, order) < 0 || !partition->rewind_point_count)
        return false;
    size_t index = rewind_point_before(partition, order);
    partition->rewind_point_count = index + 1;
    if (partition->next > partition->rewound_from)
        partition->rewound_from = partition->next;
    partition->next = partition->rewind_points[index].offset;
    partition->progress.highest = partition->rewind_points[index].highest;
    partition->progress.last = (struct position){0};
    key_history_clear(&partition->history);
    partition->fills_history = false;
    partition->deleted_key = partition->awaited = partition->stretch_identity = 0;
    return true;
}

void order_save(struct change_order order, struct arena *arena, struct json *object,
                const char *name)
{
    json_addf(arena, object, name, "%" PRIu64 ".%" PRIu64, order.major, order.minor);
}

struct change_order order_load(const struct json *object, const char *name)
{
    char *rest;
    uint64_t major = strtoull(json_text(object, name), &rest, 10);
    return (struct change_order){major, strtoull(rest + (*rest == '.'), NULL, 10)};
}

void partition_save(const struct apply_partition *partition, struct arena *arena,
                    struct json *array)
{
    struct json *item = json_add(arena, array, NULL, JSON_OBJECT);
    json_add_text(arena, item, "topic", partition->topic);
    json_add_integer(arena, item, "partition", partition->id);
    json_add_integer(arena, item, "next", partition->next);
    json_add_integer(arena, item, "rewound_from", partition->rewound_from);
    json_add_integer(arena, item, "known_offset", partition->known_offset);
    json_add_integer(arena, item, "known_hash", (int64_t)partition->known_hash);
    json_add_integer(arena, item, "latest_sent", partition->latest_sent);
    if (partition->lob_column)
        early_lobs_save(&partition->early_lobs, arena,
                        json_add(arena, item, "early_lobs", JSON_ARRAY));
    json_add_integer(arena, item, "kind", partition->progress.last.kind);
    order_save(partition->progress.last.order, arena, item, "last");
    json_add_integer(arena, item, "transaction", partition->progress.last.transaction);
    json_add_integer(arena, item, "previous_commit",
                     (int64_t)partition->progress.last.previous_commit);
    json_add_integer(arena, item, "binlog", (int64_t)partition->progress.last.binlog);
    json_add_integer(arena, item, "time", (int64_t)partition->progress.latest_time);
    order_save((struct change_order){partition->last_halves[0], partition->last_halves[1]}, arena,
               item, "halves");
    json_add_integer(arena, item, "deleted_key", (int64_t)partition->deleted_key);
    order_save(partition->progress.highest, arena, item, "highest");
    struct json *rewind_points = json_add(arena, item, "milestones", JSON_ARRAY);
    for (size_t i = 0; i < partition->rewind_point_count; i++) {
        struct json *rewind_point = json_add(arena, rewind_points, NULL, JSON_OBJECT);
        json_add_integer(arena, rewind_point, "offset", partition->rewind_points[i].offset);
        order_save(partition->rewind_points[i].highest, arena, rewind_point, "highest");
    }
}

void partition_load(struct apply_partition *partition, const struct json *item)
{
    key_history_clear(&partition->history);
    early_lobs_clear(&partition->early_lobs);
    struct change_order halves = order_load(item, "halves");
    *partition = (struct apply_partition){
        .topic = partition->topic,
        .lob_column = partition->lob_column,
        .id = partition->id,
        .cursor = partition->cursor,
        .initial_end = partition->initial_end,
        .committed = json_integer(item, "next"),
        .next = json_integer(item, "next"),
        .rewound_from = json_integer(item, "rewound_from"),
        .known_offset = json_integer(item, "known_offset"),
        .known_hash = (uint64_t)json_integer(item, "known_hash"),
        .latest_sent = json_integer(item, "latest_sent"),
        .progress.last = {.kind = (enum position_kind)json_integer(item, "kind"),
                          .order = order_load(item, "last"),
                          .transaction = (uint32_t)json_integer(item, "transaction"),
                          .previous_commit = (uint64_t)json_integer(item, "previous_commit"),
                          .binlog = (uint64_t)json_integer(item, "binlog")},
        .progress.latest_time = (uint64_t)json_integer(item, "time"),
        .last_halves = {halves.major, halves.minor},
        .deleted_key = (uint64_t)json_integer(item, "deleted_key"),
        .progress.highest = order_load(item, "highest")};
    early_lobs_load(&partition->early_lobs, json_get(item, "early_lobs"));
    JSON_EACH (rewind_point, json_get(item, "milestones")) {
        if (partition->rewind_point_count < REWIND_POINT_LIMIT)
            partition->rewind_points[partition->rewind_point_count++] = (struct rewind_point){
                json_integer(rewind_point, "offset"), order_load(rewind_point, "highest")};
    }
}
