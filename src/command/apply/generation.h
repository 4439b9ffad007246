/* Following a table from one snapshot to the next; see cdc/generation.h. A new generation of a
 * table that has rows goes into a staging table, which replaces those rows once it is complete. */
#pragma once

#include "cdc/generation.h"
#include "command/apply/applier.h"

/* What `capture`'s events have said of a table. It is not saved: each session reads them again. */
struct table_events {
    char *schema, *name; /* the source's; `schema` may be NULL */
    bool awaits_end, is_gone;
    char *gone_message;              /* until it has been logged */
    uint64_t begun, ended, extended; /* the highest generation of BEGIN, END and COLUMNS_ADDED */
    char *root_schema, *root_name;   /* NULL unless it is a partition */
    bool has_new_root;               /* that the target has not been checked against */
    uint64_t rows;
    struct log_partition *ends;
    size_t end_count;
    char *ended_schemas, *extended_schemas; /* for plan_sample_change; NULL once they are used */
};

void generation_note_event(struct topic_applier *applier, const struct table_event *event);
void generation_free_events(struct topic_applier *applier);
/* Does what the events call for, once the topic has been read far enough. */
bool generation_follow_events(struct topic_applier *applier, struct error *err);
/* Before any partition is added. If a snapshot was staged and is now to be merged, the topic starts
 * again. */
bool generation_unstage(struct topic_applier *applier, struct error *err);
/* Whether generation_follow_events would do something now. */
bool generation_has_work(const struct topic_applier *applier);
/* The name of a table whose snapshot is not complete; else NULL. */
const char *generation_awaited(const struct topic_applier *applier);

/* Before a record is applied. `*counts` says whether it is of the table's generation; if not, the
 * step is all that there is to do, and the table may have been freed. */
enum apply_step generation_admit(struct topic_applier *applier, struct target_table *table,
                                 const struct apply_partition *partition, bool *counts,
                                 struct error *err);
