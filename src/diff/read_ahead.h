/* Reading the rows of many small tables in one round trip, before they are compared. */
#pragma once

#include "diff/settings.h"

/* Reads the small tables among the first of the described pairs, as far as the sources' memory
 * goes, and gives the number of those pairs, at least 1. Release them before the next call. */
size_t read_ahead(const struct pairing *pairing, const struct table_pairs *pairs, size_t memory);
