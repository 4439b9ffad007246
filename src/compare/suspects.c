/* A fingerprint is 48 bits of the key's hash, 32 of the row's, and a 48-bit locator. A slot of the
 * table is those 48 bits, each side's count of them up to 2, and the source's checks less the
 * target's. */
#include "compare/suspects.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/threads.h"

#define NO_LOCATOR (LOCATOR_LIMIT - 1)
enum { ONCE_ON_EACH_SIDE = 0x0101, FETCH_ONE_IN = 50, FEW_LOCATORS = 64, FILTER_BITS = 1 << 15 };

bool fingerprints_add(struct partitions *fingerprints, const struct rows *rows, struct error *err)
{
    for (size_t row = 0; row < rows->batch->rows; row++) {
        const struct digest *digest = &rows->digests[row];
        uint64_t check = (uint32_t)digest->row_hash;
        struct hash_entry hash_entry = {digest->key_hash << 16 | check >> 16,
                                        check << 48 |
                                            size_min(rows->batch->locators[row], NO_LOCATOR)};
        if (!partitions_add(fingerprints, rows->worker, digest->key_hash, hash_entry, err))
            return false;
    }
    return true;
}

struct suspect_search {
    struct suspects *suspects;
    const struct partitions *fingerprints;
    bool has_key;
    size_t table_memory, locator_limit;
    atomic_size_t next_part;
    _Atomic uint64_t keys;
    atomic_bool can_fetch, has_overflowed;
    pthread_mutex_t lock; /* over the suspects' locators */
};

struct part_search {
    struct suspect_search *search;
    struct hash_table table;
    uint64_t filter[FILTER_BITS / 64]; /* of this pass's suspects; quicker to ask than the table */
};

static inline struct hash_entry *find_slot(const struct hash_table *table, uint64_t key)
{
    size_t index = key & table->mask;
    while (table->slots[index].high && table->slots[index].high >> 16 != key)
        index = (index + 1) & table->mask;
    return &table->slots[index];
}

static void tally_hash_entries(void *context, unsigned worker,
                               const struct hash_entry *hash_entries, size_t count)
{
    struct part_search *part_search = context;
    struct hash_table table = part_search->table;
    const bool is_source = worker_side(worker) == SOURCE;
    const uint64_t once = is_source ? 0x100 : 1;
    for (size_t i = 0; i < count && table.used < table.mask; i++) {
        if (i + 8 < count)
            __builtin_prefetch(&table.slots[hash_entries[i + 8].high >> 16 & table.mask]);
        uint64_t key = hash_entries[i].high >> 16;
        if (!hash_table_takes(&table, key))
            continue;
        struct hash_entry *slot = find_slot(&table, key);
        uint64_t check =
            UINT64_C(1) << 32 | (hash_entries[i].high & 0xffff) << 16 | hash_entries[i].low >> 48;
        table.used += !slot->high;
        slot->high = (slot->high | key << 16) + (slot->high & once * 2 ? 0 : once);
        slot->low += is_source ? check : -check;
    }
    part_search->table.used = table.used;
}

static inline bool is_suspect(const struct suspect_search *search, const struct hash_entry *slot)
{
    uint64_t counts = slot->high & 0xffff;
    return (slot->low != 0) | (search->has_key & (counts != 0) & (counts != ONCE_ON_EACH_SIDE));
}

static void collect_locators(void *context, unsigned worker, const struct hash_entry *hash_entries,
                             size_t count)
{
    struct part_search *part_search = context;
    struct suspect_search *search = part_search->search;
    struct suspects *suspects = search->suspects;
    enum side side = worker_side(worker);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = hash_entries[i].high >> 16, locator = hash_entries[i].low & NO_LOCATOR;
        if (!(part_search->filter[key % FILTER_BITS / 64] >> key % 64 & 1) ||
            !hash_table_takes(&part_search->table, key) ||
            !is_suspect(search, find_slot(&part_search->table, key)) || !search->can_fetch)
            continue;
        pthread_mutex_lock(&search->lock);
        if (locator == NO_LOCATOR || suspects->locator_counts[side] == search->locator_limit)
            search->can_fetch = false;
        else
            suspects->locators[side][suspects->locator_counts[side]++] = locator;
        pthread_mutex_unlock(&search->lock);
    }
}

static bool search_pass(struct part_search *part_search, size_t part, struct error *err)
{
    struct suspect_search *search = part_search->search;
    const struct hash_table *table = &part_search->table;
    if (!partition_visit(search->fingerprints, part, tally_hash_entries, part_search, err))
        return false;
    if (table->used == table->mask)
        search->has_overflowed = true;
    uint64_t keys = 0;
    for (size_t i = 0; i <= table->mask; i++) {
        if (!is_suspect(search, &table->slots[i]))
            continue;
        uint64_t key = table->slots[i].high >> 16;
        if (!keys)
            memset(part_search->filter, 0, sizeof part_search->filter);
        part_search->filter[key % FILTER_BITS / 64] |= UINT64_C(1) << key % 64;
        uint64_t bit = key & search->suspects->bitmap_mask;
        atomic_fetch_or_explicit(&search->suspects->bitmap[bit / 64], UINT64_C(1) << bit % 64,
                                 memory_order_relaxed);
        keys++;
    }
    search->keys += keys;
    return !keys || !search->can_fetch ||
           partition_visit(search->fingerprints, part, collect_locators, part_search, err);
}

static bool search_parts(struct parallel *parallel, unsigned index, struct error *err)
{
    (void)index;
    struct part_search part_search = {.search = parallel->context};
    struct suspect_search *search = part_search.search;
    bool ok = true;
    for (size_t part;
         ok && (part = search->next_part++) < partitions_count(search->fingerprints);) {
        hash_table_begin(&part_search.table, partition_size(search->fingerprints, part),
                         search->table_memory);
        do
            ok = search_pass(&part_search, part, err);
        while (ok && hash_table_next_pass(&part_search.table));
    }
    free(part_search.table.slots);
    return ok;
}

static int compare_locators(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

bool suspects_find(struct suspects *suspects, const struct partitions *fingerprints,
                   const struct reading *first, size_t memory, struct error *err)
{
    const struct plan *plan = first->layout->plan;
    uint64_t rows = size_max(first->totals[SOURCE].rows, first->totals[TARGET].rows);
    unsigned workers = compare_workers(plan->settings);
    struct suspect_search search = {
        .suspects = suspects,
        .fingerprints = fingerprints,
        .has_key = first->layout->key_count,
        .table_memory = memory / 2 / workers,
        .locator_limit = size_max(size_min(rows / FETCH_ONE_IN, memory / 64), FEW_LOCATORS),
        .can_fetch = plan->tables[SOURCE]->has_locators && plan->tables[TARGET]->has_locators &&
                     !first->needed_blanks,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    uint64_t bits = 64;
    while (bits < rows * 4 && bits / 4 <= memory / 4)
        bits *= 2;
    *suspects = (struct suspects){.bitmap = mem_alloc(bits / 64, 8), .bitmap_mask = bits - 1};
    EACH_SIDE (side)
        suspects->locators[side] = mem_alloc(search.locator_limit, sizeof(uint64_t));
    bool ok =
        parallel_run(&(struct parallel){.work = search_parts, .context = &search}, workers, err);
    suspects->is_everything = search.has_overflowed || search.keys > rows / 2 + FEW_LOCATORS;
    suspects->keys = search.keys + search.has_overflowed;
    EACH_SIDE (side) {
        qsort(suspects->locators[side], suspects->locator_counts[side], sizeof(uint64_t),
              compare_locators);
        if (!search.can_fetch || suspects->is_everything) {
            free(suspects->locators[side]);
            suspects->locators[side] = NULL;
        }
    }
    return ok;
}

void suspects_free(struct suspects *suspects)
{
    free((void *)suspects->bitmap);
    free(suspects->locators[SOURCE]);
    free(suspects->locators[TARGET]);
    *suspects = (struct suspects){0};
}
