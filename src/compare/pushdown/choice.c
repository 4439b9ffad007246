#include "compare/pushdown/choice.h"

#include <stdlib.h>

#include "compare/pushdown/query.h"
#include "engine/engine.h"

enum {
    ROWS_IN_BUCKET = 160, /* its sums take about as many bytes as half a row */
    BUCKETS_IF_UNKNOWN = 2039,
    MOST_BUCKETS = 65521,
    BUCKET_BYTES = 100, /* of memory, for both sides */
};

static bool is_named(const struct compare_settings *settings, enum side side)
{
    const char *flag = settings->pushdown;
    return flag && (strcmp(flag, "both") == 0 || strcmp(flag, side_name(side)) == 0);
}

bool pushdown_check_flag(const struct compare_settings *settings, struct error *err)
{
    return !settings->pushdown || is_named(settings, SOURCE) || is_named(settings, TARGET) ||
           error_set(err, ERROR_USAGE, "--pushdown takes source, target or both, not '%s'",
                     settings->pushdown);
}

void pushdown_add_reason(struct pushdown_choice *choice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *reason = mem_vformat(format, arguments);
    va_end(arguments);
    buffer_addf(&choice->reasons, "%s%s", choice->reasons.length ? "; " : "", reason);
    free(reason);
}

/* The flag whose figures need every row, or NULL. */
static const char *flag_that_streams(const struct compare_settings *settings)
{
    if (settings->parity)
        return "--parity";
    if (settings->money)
        return "--money";
    return settings->by_day ? "--by-day" : NULL;
}

static bool choose_forms(struct pushdown_choice *choice)
{
    const struct layout *layout = choice->spelling.layout;
    const char *flag = flag_that_streams(layout->plan->settings);
    if (flag)
        pushdown_add_reason(choice, "%s needs every row", flag);
    else if (layout->plan->only_keys || layout->plan->observes_equal_keys)
        pushdown_add_reason(choice, "each key is reported");
    for (size_t i = 0; !choice->reasons.length && i < layout->pair_count; i++) {
        const struct pair *pair = &layout->pairs[i];
        if (!pair->declared_family || pair->has_number_as_text)
            pushdown_add_reason(choice, "the type of %s is guessed from its values", pair->name);
        else if (!spelling_choose_form(layout, i, &choice->spelling.forms[i]))
            pushdown_add_reason(choice, "equal values of %s may be spelled in several ways",
                                pair->name);
    }
    return !choice->reasons.length;
}

static bool can_hash(struct pushdown_choice *choice, enum side side)
{
    const struct layout *layout = choice->spelling.layout;
    if (!layout->plan->tables[side]->source->engine->pushdown) {
        pushdown_add_reason(choice, "the %s has no server that can hash rows", side_name(side));
        return false;
    }
    if (layout->plan->tables[side]->is_read_ahead) {
        pushdown_add_reason(choice, "the %s is small, and was read with others in one round trip",
                            side_name(side));
        return false;
    }
    /* A source that wraps another takes no query. */
    if (!layout->plan->tables[side]->source->ops->describe) {
        pushdown_add_reason(choice, "the %s's values are reduced to what records keep",
                            side_name(side));
        return false;
    }
    if (side == layout->plan->paced_side && layout->plan->settings->max_rows_per_second) {
        pushdown_add_reason(choice, "--max-rows-per-second cannot slow a server that hashes");
        return false;
    }
    for (size_t i = 0; i < layout->pair_count; i++) {
        const struct column *column = layout->pairs[i].columns[side];
        if (pushdown_pattern(&choice->spelling, side, i))
            continue;
        pushdown_add_reason(choice, "the %s's server cannot spell %s (%s) as it is compared",
                            side_name(side), column->name, column->type_name);
        return false;
    }
    if (pushdown_can_select(&choice->spelling, side))
        return true;
    pushdown_add_reason(choice, "the %s's server cannot tell which keys are in the shard or sample",
                        side_name(side));
    return false;
}

/* Whether the side's server keeps the comparison's key from repeating. Text does not count: an
 * index on it lets duplicates in once its collation has changed, and rules may make texts equal. */
static bool has_unique_key(const struct row_spelling *spelling, enum side side)
{
    const struct layout *layout = spelling->layout;
    const struct table *table = layout->plan->tables[side];
    const struct pushdown_sql *sql = table->source->engine->pushdown;
    bool has_children = table->children.count && !table->excludes_children;
    if (!sql || !sql->enforces_keys || !table->declares_constraints || has_children ||
        table->notes.count)
        return false;
    size_t found = 0;
    for (size_t i = 0; i < layout->key_count; i++) {
        const struct column *column = layout->pairs[i].columns[side];
        if (column->type.family == FAMILY_TEXT || !pushdown_pattern(spelling, side, i))
            continue;
        for (size_t part = 0; part < table->key_count; part++)
            found += column == &table->columns[table->key[part]];
    }
    return found && found == table->key_count;
}

static uint32_t bucket_count(const struct layout *layout)
{
    const struct plan *plan = layout->plan;
    uint64_t rows =
        size_max(plan->tables[SOURCE]->estimated_rows, plan->tables[TARGET]->estimated_rows);
    rows /= size_max((size_t)layout->selection.shard.count, 1);
    rows /= layout->sampling.ceiling ? (uint64_t)(SAMPLE_BUCKETS / layout->sampling.ceiling) : 1;
    size_t affordable = compare_data_memory(plan->settings) / 8 / BUCKET_BYTES;
    size_t most = size_clamp(affordable, FEWEST_BUCKETS, MOST_BUCKETS);
    uint32_t count = (uint32_t)size_clamp(rows ? rows / ROWS_IN_BUCKET : BUCKETS_IF_UNKNOWN,
                                          FEWEST_BUCKETS, most);
    for (uint32_t divisor = 2; divisor * divisor <= count; divisor++) {
        if (count % divisor == 0) {
            count--;
            divisor = 1;
        }
    }
    return count;
}

static void choose_basis(struct pushdown_choice *choice)
{
    struct row_spelling *spelling = &choice->spelling;
    const struct layout *layout = spelling->layout;
    bool may_repeat =
        layout->key_count && !has_unique_key(spelling, SOURCE) && !has_unique_key(spelling, TARGET);
    bool by_integers = !may_repeat || layout->key_count == 1;
    EACH_SIDE (side)
        by_integers &= !choice->is_hashed[side] || pushdown_has_integer_key(spelling, side);
    spelling->basis = !layout->key_count ? BUCKET_BY_ROW
                      : by_integers      ? BUCKET_BY_INTEGERS
                                         : BUCKET_BY_KEY;
    spelling->bucket_count = bucket_count(layout);
    /* Buckets that agree hold the same rows, so one side's count will do. */
    choice->counts_keys[choice->is_hashed[TARGET] ? TARGET : SOURCE] = may_repeat;
}

static struct pushdown_choice choice_of(const struct layout *layout)
{
    return (struct pushdown_choice){
        .spelling = {.layout = layout,
                     .forms = mem_alloc(layout->pair_count + 1, sizeof(enum spelling_form))}};
}

bool pushdown_choose(struct pushdown_choice *choice, const struct layout *layout)
{
    *choice = choice_of(layout);
    if (!choose_forms(choice))
        return false;
    EACH_SIDE (side)
        choice->is_hashed[side] = is_named(layout->plan->settings, side) && can_hash(choice, side);
    choose_basis(choice);
    return choice->is_hashed[SOURCE] || choice->is_hashed[TARGET];
}

void pushdown_choice_free(struct pushdown_choice *choice)
{
    free(choice->spelling.forms);
    buffer_free(&choice->reasons);
}

char *pushdown_explain(const struct layout *layout, enum side side)
{
    struct pushdown_choice choice;
    struct error ignored;
    char *query = NULL;
    if (pushdown_choose(&choice, layout) && choice.is_hashed[side] &&
        spelling_draw_salt(&choice.spelling, &ignored))
        query = pushdown_sums_query(&choice.spelling, side, choice.counts_keys[side]);
    pushdown_choice_free(&choice);
    return query;
}

bool pushdown_is_possible(const struct layout *layout, enum side side)
{
    struct pushdown_choice choice = choice_of(layout);
    bool is_possible = choose_forms(&choice) && can_hash(&choice, side);
    pushdown_choice_free(&choice);
    return is_possible;
}
