/* Rows that `apply` did not write: those that a table had before its first record, and another
 * topic's. A snapshot or truncate deletes them only if --other-rows says so. */
#pragma once

#include "command/apply/applier.h"

/* Whether snapshots are merged into the tables, as for any consumer that knows no generations. */
static inline bool other_rows_are_kept(const struct topic_applier *applier)
{
    const char *choice = applier->session->context.settings->other_rows;
    return choice && strcmp(choice, "keep") == 0;
}

/* After columns_seek, and before anything is written to the table. */
bool other_rows_examine(struct target_table *table, struct error *err);
/* Before the table is emptied, or given the rows of `stage` if that is not NULL. */
bool other_rows_check(struct topic_applier *applier, struct target_table *table,
                      const struct table *stage, struct error *err);
