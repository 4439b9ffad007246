/* Counts what the join settles, and turns that into the result's figures. */
#pragma once

#include "compare/cause/causes.h"
#include "compare/file_cells.h"
#include "compare/finance/finance.h"
#include "compare/key_patterns.h"
#include "compare/samples.h"

struct tally {
    const struct layout *layout;
    uint64_t counts[DIFFERENCE_NONE];
    uint64_t doubtful_keys[2]; /* by side; each may be the partner of a key that seems unmatched */
    uint64_t tolerated;
    uint64_t *accepted_cells; /* for each acceptance */
    uint64_t *changed_cells;  /* for each pair */
    bool *unexplained;        /* the cells of the group in hand that need a cause */
    struct buffer doubt;      /* the first, with its way out */
    struct samples samples;
    struct odd_rows odd_rows;
    struct causes *causes;
    struct key_patterns *patterns;
    struct parity *parity;
    struct money *money;
    struct days *days;
};

void tally_init(struct tally *tally, const struct layout *layout, size_t memory);
void tally_free(struct tally *tally);
/* Takes every row once, on its worker's thread. */
bool tally_add_rows(struct tally *tally, const struct rows *rows, struct error *err);
/* A group_counter, with the tally as its context. */
bool tally_add_group(void *context, const struct settled *settled, struct error *err);
/* Gives the layout's result its differences, doubts, causes, findings and samples. */
bool tally_report(struct tally *tally, struct error *err);
