#include "engine/batch.h"

#include <stdlib.h>

/* Few enough cells to stay in the processor's nearest caches. */
enum { BATCH_CELLS = 2048 };

void batch_init(struct batch *batch, size_t columns)
{
    size_t capacity = size_max(BATCH_CELLS / size_max(columns, 1), 4);
    *batch = (struct batch){.columns = columns,
                            .capacity = capacity,
                            .cells = mem_alloc(capacity * columns + 1, sizeof(struct value)),
                            .locators = mem_alloc(capacity, sizeof(uint64_t))};
}

void batch_clear(struct batch *batch)
{
    batch->rows = batch->borrowed = 0;
    batch->padded = (struct slice){0};
    batch->progress = 0;
    arena_reset(&batch->arena);
}

void batch_free(struct batch *batch)
{
    free(batch->cells);
    free(batch->locators);
    arena_free(&batch->arena);
}
