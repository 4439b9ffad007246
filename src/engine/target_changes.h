/* What a batch of records does to one table: at most one row for each key. */
#pragma once

#include "base/hash.h"
#include "cdc/cell_mark.h"
#include "cdc/position.h"
#include "engine/source.h"

/* Each is spelled so in a staging table. */
enum row_action {
    ROW_PUT = 'u',     /* update the row, or else insert it */
    ROW_PATCH = 'p',   /* update it if it exists */
    ROW_REPLACE = 'r', /* delete it, and insert this one */
    ROW_DELETE = 'd',
    ROW_COPIES = 'n', /* of a table with no key */
};

struct target_row {
    enum row_action action;
    uint32_t cell_count; /* columns that the table got later are MARK_ABSENT */
    struct value *cells; /* by column; a marked cell keeps the value that the row had */
    /* Cells with the key that the row had before the batch, if that was another; else NULL. */
    const struct value *origin;
    int64_t copies;    /* to insert, or if negative to delete */
    int64_t shortfall; /* the target sets it: copies that were not there to delete */
    uint64_t id[2];
    struct change_order order; /* of its last record */
    int32_t partition;
};

static inline struct value row_cell(const struct target_row *row, size_t column)
{
    return column < row->cell_count ? row->cells[column] : mark_value(MARK_ABSENT);
}

struct target_changes {
    const struct table *table;
    bool empties;     /* the table is emptied first */
    bool has_updates; /* a record was an update, so the table is likely to have its row */
    size_t *key, key_count;
    size_t *columns, column_count; /* those that the rows may set, the key among them */
    struct target_row **rows;
    size_t row_count;
    bool allows_gaps; /* a placeholder with no earlier value becomes NULL */
};
