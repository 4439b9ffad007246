#include "compare/samples.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "value/number.h"

enum { VALUE_BYTES_SHOWN = 400, UNCHANGED_COLUMNS_SHOWN = 24, SAMPLE_MEMORY = 8 << 20 };

struct sample {
    enum difference difference;
    struct kept_key key;
    struct json *item;
    size_t arrival;
};

void key_keep(struct kept_key *kept, const struct layout *layout, const struct value *canonicals)
{
    kept->packed.length = 0;
    for (size_t i = 0; i < layout->key_count; i++)
        value_pack(&kept->packed, &canonicals[i]);
}

int key_order(const struct kept_key *kept, const struct layout *layout,
              const struct value *canonicals)
{
    const char *at = kept->packed.data;
    int order = 0;
    for (size_t i = 0; i < layout->key_count && !order; i++) {
        struct value value;
        at = value_unpack(at, &value);
        order = value_order(&value, &canonicals[i]);
    }
    return order;
}

static void add_shortened(struct buffer *out, const struct rule *rule,
                          const struct value *canonical)
{
    size_t start = out->length;
    struct value shown = *canonical;
    if (value_has_bytes(canonical) && !value_is_number(canonical))
        shown.length = (uint32_t)size_min(shown.length, 2 * (size_t)VALUE_BYTES_SHOWN);
    rule_format(out, rule, &shown);
    if (out->length - start <= VALUE_BYTES_SHOWN)
        return;
    out->length =
        start + text_prefix_bytes(slice_from(buffer_slice(out), start), VALUE_BYTES_SHOWN).length;
    buffer_add_text(out, "…");
}

void key_describe(struct buffer *out, const struct kept_key *kept, const struct layout *layout)
{
    const char *at = kept->packed.data;
    for (size_t i = 0; i < layout->key_count; i++) {
        struct value value;
        at = value_unpack(at, &value);
        buffer_add_text(out, i ? ", " : layout->key_count > 1 ? "(" : "");
        add_shortened(out, &layout->pairs[i].rules[SOURCE], &value);
        buffer_add_text(out, value.kind == VALUE_NULL ? "NULL" : "");
    }
    buffer_add_text(out, layout->key_count > 1 ? ")" : "");
}

void json_add_canonical(struct arena *arena, struct json *parent, const char *name,
                        const struct rule *rule, const struct value *canonical)
{
    struct buffer text = {0};
    add_shortened(&text, rule, canonical);
    if (canonical->kind == VALUE_NULL)
        json_add(arena, parent, name, JSON_NULL);
    else
        json_add_slice(arena, parent, name, buffer_slice(&text));
    buffer_free(&text);
}

void json_add_key(struct arena *arena, struct json *parent, const char *name,
                  const struct kept_key *kept, const struct layout *layout)
{
    struct json *key = json_add(arena, parent, name, JSON_OBJECT);
    const char *at = kept->packed.data;
    for (size_t i = 0; i < layout->key_count; i++) {
        struct value value;
        at = value_unpack(at, &value);
        json_add_canonical(arena, key, layout->pairs[i].name, &layout->pairs[i].rules[SOURCE],
                           &value);
    }
}

static void add_values(struct samples *samples, struct json *item, const struct settled *settled,
                       enum side side)
{
    const struct layout *layout = samples->layout;
    const struct group *group = settled->group;
    struct json *values = json_add(&samples->arena, item, side_name(side), JSON_OBJECT);
    for (size_t i = layout->key_count; i < layout->pair_count; i++) {
        if (i < UNCHANGED_COLUMNS_SHOWN || (group->differs && group->differs[i]) ||
            i == settled->doubtful_pair)
            json_add_canonical(&samples->arena, values, layout->pairs[i].name,
                               &layout->pairs[i].rules[side], &group->rows[side].canonical[i]);
    }
}

static struct json *origin_of(struct samples *samples, struct json *item)
{
    struct json *origin = json_get(item, "origin");
    return origin ? origin : json_add(&samples->arena, item, "origin", JSON_OBJECT);
}

static void add_annotations(struct samples *samples, struct json *item, const struct value *values,
                            enum side side)
{
    const struct layout *layout = samples->layout;
    for (size_t i = layout->pair_count; i < layout->scanned_count[side]; i++) {
        json_add_canonical(&samples->arena, origin_of(samples, item),
                           layout->plan->tables[side]->columns[layout->scanned[side][i]].name,
                           &(struct rule){0}, &values[i - layout->pair_count]);
    }
}

void samples_add(struct samples *samples, const struct settled *settled)
{
    const struct layout *layout = samples->layout;
    const struct group *group = settled->group;
    const struct compare_settings *settings = layout->plan->settings;
    size_t *count = &samples->counts[group->difference];
    if (*count == (size_t)settings->samples || (*count && samples->arena.used > SAMPLE_MEMORY))
        return;
    struct arena *arena = &samples->arena;
    struct sample *sample = ARRAY_PUSH(samples->kept[group->difference], *count);
    struct json *item = json_add(arena, NULL, NULL, JSON_OBJECT);
    *sample = (struct sample){.difference = group->difference, .item = item, .arrival = *count};
    key_keep(&sample->key, layout, group->rows[group->counts[SOURCE] ? SOURCE : TARGET].canonical);
    arena->used += sample->key.packed.length;
    json_add_text(arena, item, "difference", difference_name(group->difference));
    json_add_key(arena, item, "key", &sample->key, layout);
    struct json *columns = json_add(arena, item, "columns", JSON_ARRAY);
    for (size_t i = 0; i < layout->pair_count; i++) {
        if (group->differs ? group->differs[i] : i == settled->doubtful_pair)
            json_add_text(arena, columns, NULL, layout->pairs[i].name);
    }
    if (!layout->key_count)
        json_addf(arena, item, "row_hash", "%016" PRIx64, (uint64_t)(settled->row_hash >> 64));
    struct json *copies = !layout->key_count || group->difference == DIFFERENCE_DUPLICATED
                              ? json_add(arena, item, "copies", JSON_OBJECT)
                              : NULL;
    EACH_SIDE (side) {
        if (copies)
            json_add_integer(arena, copies, side_name(side), (int64_t)group->counts[side]);
        if (group->counts[side] && settings->show_values)
            add_values(samples, item, settled, side);
        if (group->counts[side])
            add_annotations(samples, item, group->rows[side].raw + layout->pair_count, side);
        else if (settled->review.annotations)
            add_annotations(samples, item, settled->review.annotations, side);
    }
    if (settled->review.blame)
        json_add_text(arena, origin_of(samples, item), "blame", settled->review.blame);
}

static int compare_samples(const void *a, const void *b)
{
    const struct sample *first = a, *second = b;
    const char *at[] = {first->key.packed.data, second->key.packed.data};
    int order = (int)first->difference - (int)second->difference;
    while (!order && at[0] && at[0] < first->key.packed.data + first->key.packed.length) {
        struct value values[2];
        for (int i = 0; i < 2; i++)
            at[i] = value_unpack(at[i], &values[i]);
        order = value_order(&values[0], &values[1]);
    }
    return order ? order : (first->arrival > second->arrival) - (first->arrival < second->arrival);
}

void samples_report(struct samples *samples, const bool *wanted, struct arena *arena,
                    struct json *list)
{
    size_t limit = (size_t)samples->layout->plan->settings->samples, count = 0;
    struct sample *chosen = mem_alloc(limit + 1, sizeof *chosen);
    for (size_t round = 0; round < limit; round++) {
        for (int kind = 0; kind < DIFFERENCE_NONE && count < limit; kind++) {
            if (wanted[kind] && round < samples->counts[kind])
                chosen[count++] = samples->kept[kind][round];
        }
    }
    qsort(chosen, count, sizeof *chosen, compare_samples);
    for (size_t i = 0; i < count; i++)
        json_add_copy(arena, list, NULL, chosen[i].item);
    free(chosen);
}

void samples_free(struct samples *samples)
{
    for (int kind = 0; kind < DIFFERENCE_NONE; kind++) {
        for (size_t i = 0; i < samples->counts[kind]; i++)
            buffer_free(&samples->kept[kind][i].key.packed);
        free(samples->kept[kind]);
    }
    arena_free(&samples->arena);
}
