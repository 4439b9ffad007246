/* From --table and the queries to pairs of tables. */
#pragma once

#include "diff/table_pairs.h"

/* Says which tables the settings name, before their pairs are added. */
void table_choice_expect(struct pairing *pairing, const struct diff_settings *settings);
/* Appends the pairs that the settings choose. Reads no rows. */
bool table_choice_add_pairs(struct pairing *pairing, const struct diff_settings *settings,
                            struct error *err);
/* Refuses a flag that names a column which none of the pairs from `first` on has. */
bool table_choice_check_columns(struct pairing *pairing, const struct diff_settings *settings,
                                size_t first, struct error *err);
