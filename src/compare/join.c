/* A record is [the key's length: 4 bytes][key][side: 1 byte][row hash][raw values], so that sorting
 * puts a key's source rows before its target rows, and identical rows together. Where there is no
 * key, the row hash stands for it, and a long key is replaced by its own hash. Large values are
 * put in a spill file, and a `struct spilled_values` stands for them, so that they are not sorted.
 */
#include "compare/join.h"

#include <stdlib.h>

#include "base/sorter_feed.h"
#include "base/spill.h"
#include "compare/cause/acceptance.h"
#include "value/pack_row.h"

enum { LONGEST_SORTED_KEY = 1 << 12, LARGEST_SORTED_VALUES = 1 << 16 };
enum { SPILLED_MARK = 0x7f }; /* no value is of this kind */

struct __attribute__((packed)) spilled_values {
    char mark;
    uint128 hash; /* of the packed values, which makes identical rows sort together */
    uint64_t length, offset;
};

struct join_writer {
    struct buffer record;
    struct totals totals;
    char apart[64]; /* from the next worker's cache line */
};

/* A record, kept while the sorter moves on. */
struct held {
    struct buffer bytes;
    struct buffer values; /* read back from the spill file */
    struct compared_row row;
};

struct join {
    const struct layout *layout;
    const struct suspects *suspects;
    struct sorter *sorter;
    struct spill *spill;
    struct join_writer *writers;

    struct held first[2], run;
    uint64_t run_copies;
    size_t key_end; /* in the current group's records */
    struct scratch scratch;
    struct decimal source_money;
    bool *differs;
    size_t *accepted;
    struct workspace work;
    bool watches_copies;
};

struct join *join_new(const struct layout *layout, const struct suspects *suspects, size_t memory)
{
    struct join *join = mem_alloc(1, sizeof *join);
    join->layout = layout;
    join->suspects = suspects;
    join->sorter = sorter_new(memory, reader_workers(layout), layout->plan->settings->work_dir);
    join->spill = spill_new(layout->plan->settings->work_dir);
    join->writers = mem_alloc(reader_workers(layout), sizeof *join->writers);
    join->differs = mem_alloc(layout->pair_count, sizeof(bool));
    join->accepted = mem_alloc(layout->pair_count, sizeof(size_t));
    size_t width = size_max(layout->scanned_count[SOURCE], layout->scanned_count[TARGET]);
    struct held *held[] = {&join->first[SOURCE], &join->first[TARGET], &join->run};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        held[i]->row = (struct compared_row){mem_alloc(width, sizeof(struct value)),
                                             mem_alloc(width, sizeof(struct value))};
    for (struct observer *each = layout->plan->observers; each; each = each->next)
        join->watches_copies |= each->target_copies != NULL;
    return join;
}

void join_free(struct join *join)
{
    if (!join)
        return;
    struct held *held[] = {&join->first[SOURCE], &join->first[TARGET], &join->run};
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        buffer_free(&held[i]->bytes);
        buffer_free(&held[i]->values);
        free(held[i]->row.raw);
        free(held[i]->row.canonical);
    }
    for (unsigned i = 0; i < reader_workers(join->layout); i++)
        buffer_free(&join->writers[i].record);
    sorter_free(join->sorter);
    spill_free(join->spill);
    scratch_free(&join->scratch);
    decimal_free(&join->source_money);
    free(join->writers);
    free(join->differs);
    free(join->accepted);
    workspace_free(&join->work);
    free(join);
}

/* Moves the record's values, from `start` on, to the spill file. */
static bool spill_values(struct join *join, struct buffer *record, size_t start, struct error *err)
{
    struct slice values = slice_from(buffer_slice(record), start);
    struct spilled_values spilled = {SPILLED_MARK, hash_128(values), values.length,
                                     spill_claim(join->spill, values.length)};
    bool ok = spill_write(join->spill, spilled.offset, values, err);
    struct buffer shorter = {0};
    buffer_add(&shorter, record->data, start);
    buffer_add(&shorter, &spilled, sizeof spilled);
    buffer_free(record);
    *record = shorter;
    return ok;
}

bool join_add(void *context, const struct rows *rows, struct error *err)
{
    struct join *join = context;
    struct join_writer *writer = &join->writers[rows->worker];
    struct buffer *record = &writer->record;
    const struct batch *batch = rows->batch;
    for (size_t row = 0; row < batch->rows; row++) {
        const struct digest *digest = &rows->digests[row];
        if (!suspects_include(join->suspects, digest->key_hash))
            continue;
        struct slice hash = {(const char *)&digest->row_hash, sizeof digest->row_hash};
        struct slice key = join->layout->key_count ? digest->key : hash;
        uint128 key_hash;
        if (key.length > LONGEST_SORTED_KEY) {
            key_hash = hash_128(key);
            key = (struct slice){(const char *)&key_hash, sizeof key_hash};
        }
        uint32_t key_length = (uint32_t)key.length;
        record->length = 0;
        buffer_add(record, &key_length, sizeof key_length);
        buffer_add_slice(record, key);
        buffer_add_char(record, (char)rows->side);
        buffer_add_slice(record, hash);
        size_t start = record->length;
        value_pack_row(record, &batch->cells[row * batch->columns], batch->columns, batch->padded);
        if (record->length - start > LARGEST_SORTED_VALUES &&
            !spill_values(join, record, start, err))
            return false;
        writer->totals.rows++;
        writer->totals.hash += digest->row_hash;
        if (!sorter_add(join->sorter, rows->worker, digest->key_hash, buffer_slice(record), err))
            return false;
    }
    return true;
}

struct totals join_totals(const struct join *join, enum side side)
{
    struct totals totals = {0};
    for (unsigned worker = side; worker < reader_workers(join->layout); worker += 2) {
        totals.rows += join->writers[worker].totals.rows;
        totals.hash += join->writers[worker].totals.hash;
    }
    return totals;
}

static void hold(struct held *held, struct slice record)
{
    held->bytes.length = 0;
    buffer_add_slice(&held->bytes, record);
}

static struct slice values_of(const struct join *join, struct slice record)
{
    return slice_from(record, join->key_end + 1 + sizeof(uint128));
}

static bool is_spilled(const struct join *join, struct slice record)
{
    struct slice values = values_of(join, record);
    return values.length && values.data[0] == SPILLED_MARK;
}

static bool are_copies(const struct join *join, struct slice a, struct slice b)
{
    if (is_spilled(join, a) && is_spilled(join, b)) { /* only their offsets differ */
        a.length -= sizeof(uint64_t);
        b.length -= sizeof(uint64_t);
    }
    return slice_equal(a, b);
}

/* Where the record's packed values start, in it or in `storage`. NULL on failure. */
static const char *load_values(const struct join *join, struct slice record, struct buffer *storage,
                               struct error *err)
{
    if (!is_spilled(join, record))
        return values_of(join, record).data;
    struct spilled_values spilled;
    memcpy(&spilled, values_of(join, record).data, sizeof spilled);
    char *values = buffer_reserve(storage, spilled.length);
    return spill_read(join->spill, spilled.offset, values, spilled.length, err) ? values : NULL;
}

static bool unpack(struct join *join, struct held *held, enum side side, struct error *err)
{
    const struct layout *layout = join->layout;
    const char *at = load_values(join, buffer_slice(&held->bytes), &held->values, err);
    if (!at)
        return false;
    for (size_t i = 0; i < layout->scanned_count[side]; i++)
        at = value_unpack(at, &held->row.raw[i]);
    for (size_t i = 0; i < layout->pair_count; i++)
        held->row.canonical[i] =
            rule_read(&layout->pairs[i].rules[side], &held->row.raw[i], &join->scratch);
    return true;
}

static bool add_source_money(struct join *join, struct slice record, struct error *err)
{
    const struct layout *layout = join->layout;
    const char *at = load_values(join, record, &join->run.values, err);
    if (!at)
        return false;
    struct value raw;
    for (size_t i = 0; i <= layout->money; i++)
        at = value_unpack(at, &raw);
    struct arena_mark before = arena_mark(&join->scratch.arena);
    struct value canonical =
        rule_read(&layout->pairs[layout->money].rules[SOURCE], &raw, &join->scratch);
    struct decimal amount = {0};
    if (decimal_set(&amount, &canonical))
        decimal_add(&join->source_money, &amount);
    decimal_free(&amount);
    arena_release(&join->scratch.arena, before);
    buffer_reset(&join->run.values);
    return true;
}

static bool end_run(struct join *join, const struct group *group, struct error *err)
{
    struct group so_far = *group;
    so_far.counts[TARGET] -= join->run_copies;
    struct arena_mark before = arena_mark(&join->scratch.arena);
    bool ok = unpack(join, &join->run, TARGET, err);
    for (struct observer *each = join->layout->plan->observers; ok && each; each = each->next)
        ok = !each->target_copies || each->target_copies(each, join->layout, &so_far,
                                                         &join->run.row, join->run_copies, err);
    arena_release(&join->scratch.arena, before);
    buffer_reset(&join->run.values);
    join->run_copies = 0;
    return ok;
}

static bool add_to_group(struct join *join, struct group *group, struct slice record,
                         struct error *err)
{
    enum side side = record.data[join->key_end] ? TARGET : SOURCE;
    if (!group->counts[side]) {
        hold(&join->first[side], record);
        if (!unpack(join, &join->first[side], side, err))
            return false;
    }
    if (side == SOURCE && join->layout->money != NO_PAIR && !add_source_money(join, record, err))
        return false;
    if (side == TARGET && join->watches_copies) {
        if (join->run_copies && !are_copies(join, record, buffer_slice(&join->run.bytes)) &&
            !end_run(join, group, err))
            return false;
        if (!join->run_copies++)
            hold(&join->run, record);
    }
    group->counts[side]++;
    return true;
}

static bool accept_cell(struct join *join, size_t pair, const struct value canonical[2],
                        struct settled *settled)
{
    size_t index = acceptances_find(join->layout, pair, canonical, &join->work);
    if (index == join->layout->acceptance_count)
        return false;
    settled->accepted = join->accepted;
    join->accepted[settled->accepted_count++] = index;
    return true;
}

static enum difference compare_cells(struct join *join, const struct group *group,
                                     struct settled *settled)
{
    const struct layout *layout = join->layout;
    bool is_changed = false;
    for (size_t i = layout->key_count; i < layout->pair_count; i++) {
        const struct value canonical[] = {group->rows[SOURCE].canonical[i],
                                          group->rows[TARGET].canonical[i]};
        join->differs[i] = false;
        if (value_identical(&canonical[SOURCE], &canonical[TARGET]))
            continue;
        const struct pair *pair = &layout->pairs[i];
        const struct value raw[] = {group->rows[SOURCE].raw[i], group->rows[TARGET].raw[i]};
        bool source_is_uncertain =
            rule_is_in_doubt(&pair->rules[SOURCE], &canonical[SOURCE], &canonical[TARGET]);
        if (source_is_uncertain ||
            rule_is_in_doubt(&pair->rules[TARGET], &canonical[TARGET], &canonical[SOURCE])) {
            settled->doubtful_pair = i;
            settled->doubtful_side = source_is_uncertain ? SOURCE : TARGET;
        } else if (rule_second_reading(pair->rules, raw, canonical, &join->scratch)) {
            continue;
        } else if (tolerance_allows(&pair->tolerance, &canonical[SOURCE], &canonical[TARGET])) {
            settled->is_tolerated = true;
        } else if (!accept_cell(join, i, canonical, settled)) {
            is_changed = join->differs[i] = true;
        }
    }
    return is_changed                          ? DIFFERENCE_CHANGED
           : settled->doubtful_pair != NO_PAIR ? DIFFERENCE_DOUBTFUL
                                               : DIFFERENCE_NONE;
}

static enum difference judge(struct join *join, const struct group *group, struct settled *settled)
{
    const struct layout *layout = join->layout;
    const uint64_t *counts = group->counts;
    if (layout->key_count ? counts[SOURCE] == 1 && counts[TARGET] == 1
                          : counts[SOURCE] == counts[TARGET])
        return layout->key_count ? compare_cells(join, group, settled) : DIFFERENCE_NONE;
    enum side side = counts[SOURCE] > counts[TARGET] ? SOURCE : TARGET;
    bool is_duplicated = layout->key_count && counts[side] > 1;
    for (size_t i = 0; i < (layout->key_count ? layout->key_count : layout->pair_count); i++) {
        const struct value *value = &group->rows[side].canonical[i];
        if (value->kind == VALUE_UNKNOWN ||
            (!is_duplicated && rule_is_in_doubt(&layout->pairs[i].rules[side], value, NULL))) {
            settled->doubtful_pair = i;
            settled->doubtful_side = side;
            return DIFFERENCE_DOUBTFUL;
        }
    }
    return is_duplicated    ? DIFFERENCE_DUPLICATED
           : side == SOURCE ? DIFFERENCE_MISSING
                            : DIFFERENCE_EXTRA;
}

static bool end_group(struct join *join, struct group *group, group_counter *count, void *context,
                      struct error *err)
{
    const struct plan *plan = join->layout->plan;
    if (group->counts[TARGET] > 1 && join->run_copies && !end_run(join, group, err))
        return false;
    join->run_copies = 0;
    struct settled settled = {
        .group = group, .doubtful_pair = NO_PAIR, .source_money = &join->source_money};
    const struct held *any = &join->first[group->counts[SOURCE] ? SOURCE : TARGET];
    memcpy(&settled.row_hash, any->bytes.data + join->key_end + 1, sizeof settled.row_hash);
    group->difference = judge(join, group, &settled);
    group->differs = group->difference == DIFFERENCE_CHANGED ? join->differs : NULL;
    if (plan->reviewer && group->difference <= DIFFERENCE_CHANGED &&
        !plan->reviewer->review(plan->reviewer, join->layout, group, &settled.review, err))
        return false;
    if (settled.review.is_allowed) {
        group->difference = DIFFERENCE_NONE;
        group->differs = NULL;
        settled.doubtful_pair = NO_PAIR;
    } else if (settled.review.doubt) {
        group->difference = DIFFERENCE_DOUBTFUL;
    }
    bool ok = count(context, &settled, err);
    if (group->difference == DIFFERENCE_NONE && !plan->observes_equal_keys)
        return ok;
    for (struct observer *each = plan->observers; ok && each; each = each->next)
        ok = each->group(each, join->layout, group, err);
    return ok;
}

static bool settle_groups(struct join *join, struct sorter_feed *feed, group_counter *count,
                          void *context, struct error *err)
{
    struct sorted_record record;
    if (!sorter_feed_next(feed, &record, err))
        return false;
    while (record.bytes.data) {
        struct group group = {.rows = {join->first[SOURCE].row, join->first[TARGET].row}};
        uint32_t key_length;
        memcpy(&key_length, record.bytes.data, sizeof key_length);
        join->key_end = sizeof key_length + key_length;
        arena_reset(&join->scratch.arena);
        decimal_free(&join->source_money);
        const struct buffer *first = &join->first[record.bytes.data[join->key_end] != 0].bytes;
        do {
            if (!add_to_group(join, &group, record.bytes, err) ||
                !sorter_feed_next(feed, &record, err))
                return false;
        } while (record.bytes.data && record.bytes.length > join->key_end &&
                 memcmp(record.bytes.data, first->data, join->key_end) == 0);
        if (!end_group(join, &group, count, context, err))
            return false;
        EACH_SIDE (side)
            buffer_reset(&join->first[side].values);
    }
    return true;
}

bool join_settle(struct join *join, group_counter *count, void *context, struct error *err)
{
    enum { ROWS_WORTH_A_THREAD = 20000 };
    const struct plan *plan = join->layout->plan;
    if (plan->progress)
        plan->progress->stage = "explaining";
    /* Large rows need the memory that the sorter holds. */
    if (spill_size(join->spill) && !sorter_spill(join->sorter, err))
        return false;
    uint64_t rows = join_totals(join, SOURCE).rows + join_totals(join, TARGET).rows;
    struct sorter_feed *feed = sorter_feed_new(
        join->sorter, rows >= ROWS_WORTH_A_THREAD && compare_workers(plan->settings) > 1);
    bool ok = settle_groups(join, feed, count, context, err);
    sorter_feed_free(feed);
    return ok;
}
