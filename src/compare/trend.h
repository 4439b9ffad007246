/* Noticing, early in the first read, that nearly every row differs. Fingerprints would then narrow
 * nothing, and the table is better joined at once. It watches a sample of the keys, and decides
 * only how the rows are read. */
#pragma once

#include "compare/reader.h"

enum trend_sign {
    TREND_UNKNOWN,
    TREND_MOST_DIFFER,
    TREND_FEW_DIFFER,
};

/* NULL if the tables are small, of unknown size, or must be read to their end. */
struct trend *trend_new(const struct layout *layout);
void trend_free(struct trend *trend); /* accepts NULL */
/* On any thread. TREND_MOST_DIFFER may give way to TREND_FEW_DIFFER, which is final. In the second
 * half of the expected rows it is too late to start again, so there is no new answer. */
enum trend_sign trend_add_rows(struct trend *trend, const struct rows *rows);
/* Forgets the rows, for a read that starts again. */
void trend_restart(struct trend *trend);
