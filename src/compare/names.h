/* Names that a migration respelled: InvoiceLine, invoice_line and "Invoice Line" are alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Pairs the names that differ only in case, underscores or spaces, where each list has exactly one
 * of them; then those where one has an underscore for another sign. A NULL name takes no part. Sets
 * partners[i] to the index plus 1 in `to` of from[i]'s partner, and leaves it alone if there is
 * none. */
void names_pair_alike(const char *const *from, size_t from_count, const char *const *to,
                      size_t to_count, size_t *partners);
