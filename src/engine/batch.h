/* Rows on their way from a source: reused, bounded, with no allocation for each row. */
#pragma once

#include "base/arena.h"
#include "value/value.h"

enum { BATCH_BYTES = 1 << 17 };

struct batch {
    size_t columns, rows, capacity;
    struct value *cells; /* row after row */
    uint64_t *locators;  /* one for each row, if the table has them */
    struct arena arena;  /* for cells' bytes, if the driver has nowhere else to keep them */
    size_t borrowed;     /* optional: the bytes of the driver's own buffer that cells point into */
    struct slice padded; /* optional: bytes of that buffer that PACK_PADDING readable ones follow */
    double progress;     /* optional: the share of the whole scan that this batch is */
};

/* The largest row that all of a scan's workers may hold at once. A driver with several workers
 * reads larger rows in its first worker alone. */
static inline size_t batch_worker_limit(size_t row_limit, size_t workers)
{
    return size_max(row_limit / 4 / size_max(workers, 1), 2 * (size_t)BATCH_BYTES);
}

static inline bool batch_is_full(const struct batch *batch)
{
    return batch->rows == batch->capacity || batch->arena.used >= BATCH_BYTES;
}

/* The batch must not be full. The caller sets every cell. */
static inline struct value *batch_add_row(struct batch *batch, uint64_t locator)
{
    batch->locators[batch->rows] = locator;
    return &batch->cells[batch->rows++ * batch->columns];
}

/* A text or bytes value that the batch keeps a copy of. */
static inline struct value batch_copy(struct batch *batch, enum value_kind kind, struct slice bytes)
{
    return value_of_slice(kind, arena_copy(&batch->arena, bytes));
}

void batch_init(struct batch *batch, size_t columns);
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);
