/* The SQL that has a server do what spelling.c does, put together from its engine's patterns. */
#pragma once

#include "compare/pushdown/spelling.h"

/* The cells of the query's rows. The optional ones are the distinct keys, if they are counted, and
 * then, for a shard or a sample, the rows that may not belong to it. */
enum { SUMS_BUCKET, SUMS_ROWS, SUMS_WORDS, SUMS_OPTIONAL = SUMS_WORDS + 2 };

/* The engine's pattern for the side's column; NULL if its server cannot spell the values. */
const char *pushdown_pattern(const struct row_spelling *spelling, enum side side, size_t pair);
/* Whether the side's server can compute BUCKET_BY_INTEGERS. */
bool pushdown_has_integer_key(const struct row_spelling *spelling, enum side side);
/* Whether it can tell which rows are in the layout's shard and sample. */
bool pushdown_can_select(const struct row_spelling *spelling, enum side side);

/* One row for each bucket that is not empty. The caller frees it. */
char *pushdown_sums_query(const struct row_spelling *spelling, enum side side, bool counts_keys);
/* The condition that a selected row is in a chosen bucket, of which there is at least one. */
char *pushdown_filter(const struct row_spelling *spelling, enum side side, const bool *is_chosen);
