/* How the replayed table's columns meet the target's. */
#pragma once

#include "command/verify/target.h"
#include "compare/plan.h"
#include "engine/topic/materializer.h"

/* The caller sets the first two, and zeroes the rest. */
struct leg_columns {
    const struct sink_position *window; /* the sink's offsets, if the view goes on past them */
    size_t stream;                      /* of the table's rows */
    struct strings unsent; /* that the target lacks, and that the sink has had no value for */
    struct record_field *fields[2];
    struct field_traits *target_traits;
    struct table *projected[2]; /* either may be NULL */
};

/* The plan's source is the table of the view with that summary. Both tables are replaced by their
 * projections, if they need any. Free the columns even on failure. */
bool leg_columns_prepare(struct leg_columns *columns, struct plan *plan,
                         const struct materializer_summary *summary, struct error *err);
/* Whether any of a replayed table's rows has a value in that column. */
bool leg_column_has_value(struct table *replayed, size_t column, bool *has_value,
                          struct error *err);
void leg_columns_free(struct leg_columns *columns);
