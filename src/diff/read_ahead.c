#include "diff/read_ahead.h"

#include <stdlib.h>

#include "base/threads.h"
#include "compare/layout.h"
#include "engine/recovery.h"

/* A larger table takes longer than its round trips, and gains from a connection of its own. */
enum { MOST_TABLES = 500, MOST_TABLE_BYTES = 1 << 20 };

struct side_reads {
    struct source *source;
    struct table_read *items; /* their columns are owned */
    size_t count, stored_bytes, memory;
};

static bool can_read_ahead(const struct source *source)
{
    return source->ops->read_ahead && !source_is_broken(source) && !source->later_snapshot;
}

/* A sample or a shard leaves most rows in the database, and a pace holds for each read. */
static bool reads_all_rows(const struct table_pair *pair)
{
    const struct compare_settings *settings = &pair->settings->compare;
    return !pair->result && !pair->reason && !settings->sample && !settings->shard &&
           !settings->max_rows_per_second;
}

static bool takes(const struct side_reads *reads, const struct table *table)
{
    return can_read_ahead(reads->source) && table->is_small && !table->is_query &&
           table->stored_bytes <= size_min(MOST_TABLE_BYTES, reads->memory / 4);
}

static void add_pair(struct side_reads sides[2], const struct table_pair *pair)
{
    if (!takes(&sides[SOURCE], pair->tables[SOURCE]) &&
        !takes(&sides[TARGET], pair->tables[TARGET]))
        return;
    struct plan plan = {.name = pair->name,
                        .tables = {pair->tables[SOURCE], pair->tables[TARGET]},
                        .settings = &pair->settings->compare,
                        .has_sibling_tables = true};
    struct layout layout;
    struct arena arena = {0};
    struct error ignored; /* the comparison will meet it again */
    bool has_columns =
        layout_resolve(&layout, &plan, &arena, LOOK_NO_ROWS, &ignored) && layout.pair_count;
    EACH_SIDE (side) {
        if (!has_columns || !takes(&sides[side], pair->tables[side]))
            continue;
        *ARRAY_PUSH(sides[side].items, sides[side].count) =
            (struct table_read){pair->tables[side], layout_scan(&layout, side)};
        layout.scanned[side] = NULL;
        sides[side].stored_bytes += pair->tables[side]->stored_bytes;
    }
    layout_free(&layout);
    arena_free(&arena);
}

/* Rows may take more room here than in the database. */
static bool is_full(const struct side_reads *reads)
{
    return reads->count == MOST_TABLES || reads->stored_bytes > reads->memory / 4;
}

static bool read_side(struct parallel *parallel, unsigned side, struct error *err)
{
    (void)err;
    struct side_reads *reads = &((struct side_reads *)parallel->context)[side];
    if (reads->count)
        reads->source->ops->read_ahead(reads->source, reads->items, reads->count, reads->memory);
    return true;
}

size_t read_ahead(const struct pairing *pairing, const struct table_pairs *pairs, size_t memory)
{
    if (pairing->pairs.count < LEAST_BATCHED_TABLES)
        return pairs->count;
    struct side_reads sides[2];
    EACH_SIDE (side)
        sides[side] = (struct side_reads){.source = pairing->sources[side], .memory = memory};
    size_t count = 0;
    for (; count < pairs->count && !is_full(&sides[SOURCE]) && !is_full(&sides[TARGET]); count++) {
        if (reads_all_rows(&pairs->items[count]))
            add_pair(sides, &pairs->items[count]);
    }
    struct error ignored; /* a table that is not read now is read in its turn */
    parallel_run(&(struct parallel){.work = read_side, .context = sides}, 2, &ignored);
    EACH_SIDE (side) {
        for (size_t i = 0; i < sides[side].count; i++)
            free((void *)sides[side].items[i].request.columns);
        free(sides[side].items);
    }
    return count;
}
