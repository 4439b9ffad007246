/* A table's rows, read once to a spill file, so that every later scan gives those of that time. */
#pragma once

#include "engine/source.h"

struct spool_settings {
    const char *work_dir;
    size_t row_limit;
    int64_t max_rows_per_second; /* 0 for no limit */
};

/* Reads every column that can be read. The table must outlive the result. NULL on failure. */
struct table *spooled_table_new(struct table *table, const struct spool_settings *settings,
                                struct error *err);
void spooled_table_free(struct table *spooled); /* accepts NULL */
