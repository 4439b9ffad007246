/* --pushdown. Each side gives a count and sums of row hashes for each bucket of keys: from its
 * server, or else from its rows. Only the buckets that disagree are then streamed, with a few more,
 * and the sums of all that are streamed must be the ones that were given. */
#pragma once

#include "compare/reader.h"

/* Gives the reading's `consume` every row that may differ, and fills in its results for the whole
 * table. If it leaves `is_done` false, the caller must drop those rows and stream the table. It
 * says which in the layout's result. */
bool pushdown_read(struct layout *layout, struct reading *reading, bool *is_done,
                   struct error *err);
