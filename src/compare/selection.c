#include <inttypes.h>
#include <stdlib.h>

#include "compare/inference.h"
#include "engine/dialect.h"

size_t key_filter_find(const struct key_filter *filter, uint64_t hash)
{
    size_t low = 0, high = filter->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (filter->keys[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low < filter->count && filter->keys[low].hash == hash ? low : filter->count;
}

/* Whether = on the column finds every row whose value has a given canonical form. */
static bool has_one_spelling(const struct pair *pair, enum side side)
{
    const struct rule *rule = &pair->rules[side];
    const struct type *type = &pair->columns[side]->type, *other = &pair->columns[!side]->type;
    bool is_plain = rule->family == FAMILY_NUMBER || rule->family == FAMILY_TEXT ||
                    rule->family == FAMILY_UUID || rule->family == FAMILY_TIMESTAMP;
    return is_plain && !pair->columns[side]->no_pushdown && type->family == rule->family &&
           other->family == rule->family && !type_narrowing(other, type) && !rule->is_array &&
           !rule->float_bits && !rule->trims_padding && !rule->empty_is_null && !rule->zone &&
           !rule->other_zone && !rule->sorts_members;
}

/* Whether every engine has a literal for it. */
static bool is_nameable(const struct value *canonical)
{
    static const int64_t year_1 = -62135596800, year_10000 = 253402300800;
    if (canonical->kind == VALUE_TIMESTAMP || canonical->kind == VALUE_INSTANT)
        return canonical->integer >= year_1 && canonical->integer < year_10000;
    return canonical->kind <= VALUE_TIME || canonical->kind == VALUE_WIDE_DECIMAL;
}

static char *keys_condition(const struct layout *layout, enum side side)
{
    const struct key_filter *filter = layout->plan->only_keys;
    const struct sql_dialect *dialect = layout->plan->tables[side]->source->dialect;
    bool can_name = dialect && dialect->has_exact_modulo && layout->key_count && filter->count &&
                    filter->may_be_named;
    for (size_t i = 0; i < layout->key_count; i++)
        can_name &= has_one_spelling(&layout->pairs[i], side);
    struct buffer sql = {0};
    struct scratch scratch = {0};
    for (size_t key = 0; can_name && key < filter->count; key++) {
        const char *at = filter->keys[key].packed.data;
        for (size_t i = 0; can_name && i < layout->key_count; i++) {
            const struct pair *pair = &layout->pairs[i];
            struct value canonical;
            at = value_unpack(at, &canonical);
            can_name = is_nameable(&canonical);
            struct value value =
                rule_write(&pair->rules[side], &pair->columns[side]->type, &canonical, &scratch);
            buffer_add_text(&sql, i ? " AND " : key ? " OR " : "(");
            if (can_name)
                dialect->add_match(&sql, pair->columns[side], &value);
        }
    }
    buffer_add_char(&sql, ')');
    char *condition = can_name ? mem_string(buffer_text(&sql)) : NULL;
    scratch_free(&scratch);
    buffer_free(&sql);
    return condition;
}

static char *filter_of(const struct layout *layout, enum side side)
{
    const struct shard *shard = &layout->selection.shard;
    char *sample = sampling_condition(layout, &layout->sampling, side);
    char *part = layout->plan->only_keys ? keys_condition(layout, side) : NULL;
    if (!part && shard->count > 1)
        part = shard_condition(shard, layout, side);
    if (!sample || !part)
        return sample ? sample : part;
    char *both = mem_format("%s AND %s", sample, part);
    free(sample);
    free(part);
    return both;
}

bool selection_choose(struct layout *layout, struct error *err)
{
    struct selection *selection = &layout->selection;
    const struct shard *shard = &selection->shard;
    if (!shard_choose(&selection->shard, layout, err))
        return false;
    if (shard->count > 1)
        table_result_add_caveat(layout->result, CAVEAT_SHARD,
                                "only shard %" PRId64 "/%" PRId64 " was compared", shard->index,
                                shard->count);
    EACH_SIDE (side)
        selection->filters[side] = filter_of(layout, side);
    return true;
}

void selection_free(struct layout *layout)
{
    EACH_SIDE (side)
        free(layout->selection.filters[side]);
}

bool selection_is_partial(const struct layout *layout)
{
    return layout->sampling.ceiling || layout->selection.shard.count || layout->plan->only_keys;
}

bool selection_check_key(const struct layout *layout, enum side side,
                         const struct value *canonicals, struct error *err)
{
    bool is_divided = layout->sampling.ceiling || layout->selection.shard.count;
    size_t count = layout->key_count ? layout->key_count : layout->pair_count;
    for (size_t i = 0; is_divided && i < count; i++) {
        /* If both sides have the same texts, each key finds its partner under either reading. */
        if ((canonicals[i].kind == VALUE_AMBIGUOUS && !inference_show_same_texts(layout, i)) ||
            canonicals[i].kind == VALUE_UNKNOWN)
            return error_set(err, ERROR_READ,
                             "the %s's %s has values in doubt, so its rows cannot be divided; run "
                             "without --shard and --sample to see why",
                             side_name(side), layout->pairs[i].name);
    }
    return true;
}

bool selection_includes(const struct layout *layout, const struct value *canonicals,
                        uint64_t key_hash, struct scratch *scratch)
{
    const struct sampling *sampling = &layout->sampling;
    const struct shard *shard = &layout->selection.shard;
    const struct key_filter *filter = layout->plan->only_keys;
    return (!filter || key_filter_find(filter, key_hash) < filter->count) &&
           (!shard->count || shard_includes(shard, layout, canonicals, key_hash, scratch)) &&
           (!sampling->ceiling ||
            sampling_bucket(layout, sampling, canonicals, key_hash + (uint64_t)sampling->start,
                            scratch) < sampling->ceiling);
}
