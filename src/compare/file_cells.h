/* Differences that may come from how a file was written, and not from its data. */
#pragma once

#include "compare/observer.h"

/* Fails, with the cause and the way out, if the group's difference may be one of those. The table
 * is then INCONCLUSIVE, and is not repaired. */
bool file_cells_check(const struct layout *layout, const struct group *group, struct error *err);

enum odd_row { ODD_ROW_TOTALS, ODD_ROW_UNITS, ODD_ROW_NONE };

/* A file's rows that the other side lacks, and that a spreadsheet's author may have added. They
 * still count as differences. Starts zeroed. */
struct odd_rows {
    uint64_t counts[2][ODD_ROW_NONE + 1];
};

void odd_rows_add(struct odd_rows *rows, const struct layout *layout, const struct group *group);
/* Adds findings to the entry. */
void odd_rows_report(const struct odd_rows *rows, struct arena *arena, struct json *entry);
