/* Cells that are written to disk one column after another, and read back row by row. One thread at
 * a time. */
#pragma once

#include "engine/source.h"

struct column_spill;

NEVER_NULL struct column_spill *column_spill_new(const char *folder, size_t columns);
void column_spill_free(struct column_spill *spill); /* accepts NULL */

bool column_spill_add(struct column_spill *spill, const struct value *cells, size_t count,
                      struct error *err);
bool column_spill_end_column(struct column_spill *spill, struct error *err);
/* The next row. Its bytes are copied to the arena; with no arena, it is only skipped. */
bool column_spill_take(struct column_spill *spill, struct value *cells, struct arena *arena,
                       size_t row_limit, struct error *err);
