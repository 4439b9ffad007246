#include "compare/trend.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    LEAST_ROWS = 100000,
    SLOTS = 1 << 16,
    SAMPLED_KEYS = 2 * SLOTS, /* at least; two loads have their rows in different orders */
    LEAST_PAIRS = 48,
    FIRST_PERCENT = 3,
};

struct trend {
    uint64_t expected_rows, unsampled_bits;
    /* The latest row of each slot's keys: 32 bits of the key's hash, 31 of its own, its side. */
    _Atomic uint64_t *slots;
    _Atomic uint64_t rows[2], pairs, differing_pairs;
    atomic_bool few_differ;
};

/* A stored table that is made to be read again. A query or a filter may give other rows each time,
 * which only a second whole read shows; and stopping a read may cost MySQL its snapshot. */
static bool can_start_again(const struct table *table)
{
    return table->has_locators && !table->where;
}

struct trend *trend_new(const struct layout *layout)
{
    struct table *const *tables = layout->plan->tables;
    uint64_t rows = size_max(tables[SOURCE]->estimated_rows, tables[TARGET]->estimated_rows);
    if (rows < LEAST_ROWS || !layout->key_count || !can_start_again(tables[SOURCE]) ||
        !can_start_again(tables[TARGET]))
        return NULL;
    struct trend *trend = mem_alloc(1, sizeof *trend);
    trend->expected_rows = rows;
    trend->slots = mem_alloc(SLOTS, sizeof *trend->slots);
    for (; rows / 2 >= SAMPLED_KEYS; rows /= 2)
        trend->unsampled_bits = trend->unsampled_bits << 1 | 1;
    return trend;
}

void trend_free(struct trend *trend)
{
    if (trend)
        free((void *)trend->slots);
    free(trend);
}

void trend_restart(struct trend *trend)
{
    memset((void *)trend->slots, 0, SLOTS * sizeof *trend->slots);
    trend->rows[SOURCE] = trend->rows[TARGET] = trend->pairs = trend->differing_pairs = 0;
}

static void pair_rows(struct trend *trend, const struct rows *rows)
{
    uint64_t pairs = 0, differing_pairs = 0;
    for (size_t row = 0; row < rows->batch->rows; row++) {
        const struct digest *digest = &rows->digests[row];
        if (digest->key_hash >> 16 & trend->unsampled_bits)
            continue;
        uint64_t own =
            digest->key_hash >> 32 << 32 | ((uint32_t)digest->row_hash & ~1U) | rows->side;
        uint64_t other = atomic_exchange_explicit(&trend->slots[digest->key_hash % SLOTS], own,
                                                  memory_order_relaxed);
        bool is_pair = (own ^ other) >> 32 == 0 && (own ^ other) & 1;
        pairs += is_pair;
        differing_pairs += is_pair && (own ^ other) != 1;
    }
    trend->differing_pairs += differing_pairs;
    trend->pairs += pairs;
}

enum trend_sign trend_add_rows(struct trend *trend, const struct rows *rows)
{
    if (trend->few_differ)
        return TREND_FEW_DIFFER;
    trend->rows[rows->side] += rows->batch->rows;
    uint64_t seen = size_min(trend->rows[SOURCE], trend->rows[TARGET]);
    bool is_late = seen > trend->expected_rows / 2 && seen <= trend->expected_rows * 2;
    pair_rows(trend, rows);
    uint64_t pairs = trend->pairs;
    if (is_late || seen < trend->expected_rows * FIRST_PERCENT / 100 || pairs < LEAST_PAIRS)
        return TREND_UNKNOWN;
    if (trend->differing_pairs * 5 >= pairs * 4)
        return TREND_MOST_DIFFER;
    trend->few_differ = true;
    return TREND_FEW_DIFFER;
}
