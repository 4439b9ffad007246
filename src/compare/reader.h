/* Reads both sides at once, on all their workers, and hashes each row's canonical bytes. */
#pragma once

#include "base/hash.h"
#include "compare/layout.h"

struct digest {
    uint128 row_hash;
    uint64_t key_hash; /* of the whole row, where there is no key */
    struct slice key;  /* canonical; empty where there is none */
};

/* One batch. Both `batch->cells` and `canonicals` have `batch->columns` to a row. */
struct rows {
    enum side side;
    unsigned
        worker; /* from 0 to reader_workers(), across both sides; one thread at a time has it */
    const struct batch *batch;
    const struct value *canonicals;
    const struct digest *digests;
    const bool *is_common; /* for each pair: what rule_read_column said */
};

struct totals {
    uint64_t rows;
    uint128 hash; /* the sum of the rows' hashes */
};

static inline bool totals_equal(struct totals a, struct totals b)
{
    return a.rows == b.rows && a.hash == b.hash;
}

struct reading {
    const struct layout *layout;
    const char *stage; /* for the progress line */
    bool (*consume)(void *context, const struct rows *rows, struct error *err); /* on any thread */
    void *context;
    const uint64_t *locators[2]; /* both or neither: only these rows are read */
    size_t locator_counts[2];
    bool skips[2]; /* the side is not read */

    /* Results. */
    struct totals totals[2];
    uint64_t skipped_blanks[2];
    bool needed_blanks; /* some blank rows of a file stood for the other side's rows of NULLs */
};

static inline unsigned reader_workers(const struct layout *layout)
{
    return 2 * compare_workers(layout->plan->settings);
}

static inline enum side worker_side(unsigned worker)
{
    return worker % 2 ? TARGET : SOURCE;
}

bool reader_run(struct reading *reading, struct error *err);
