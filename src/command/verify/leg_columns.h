/* How the replayed table's columns meet the target's. */
#pragma once

#include "compare/plan.h"
#include "engine/topic/materializer.h"

/* Starts zeroed. */
struct leg_columns {
    struct strings unsent; /* that the target lacks, and that the sink has had no value for */
    struct record_field *fields[2];
    struct field_traits *target_traits;
    struct table *projected[2]; /* either may be NULL */
};

/* The plan's source is the table of the view with that summary. Both tables are replaced by their
 * projections, if they need any. Free the columns even on failure. */
bool leg_columns_prepare(struct leg_columns *columns, struct plan *plan,
                         const struct materializer_summary *summary, struct error *err);
void leg_columns_free(struct leg_columns *columns);
