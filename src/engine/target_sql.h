/* How PostgreSQL and SQLite apply changes: through a temporary table, in a few statements that need
 * no constraint on the target. */
#pragma once

#include "engine/target_stage.h"

/* The engine's target begins with this. Its `run` works inside a transaction too. */
struct relational {
    struct target target;
    const struct relational_ops *ops;
    size_t changed_rows; /* by the last statement that `run` ran; it may be left at 0 */
};

struct relational_ops {

    /* Leaves the stage's rows, and no others, in a temporary table, whose name it appends. */
    bool (*fill)(struct relational *database, struct stage *stage, struct buffer *name,
                 struct error *err);
    /* What tells one row of the table from its copies, as columns of `t_`. */
    const char *(*row_address)(const struct table *table);
    /* Appends the condition that `t_` has all the values of `s`. */
    void (*add_same_row)(struct buffer *out, const struct stage *stage);
};

/* Deletes the table's own rows. */
bool relational_empty(struct target *target, const struct table *table, struct error *err);
/* Copies the staging table's rows into the table, and drops it. */
bool relational_take_rows(struct target *target, const struct table *table,
                          const struct table *stage, struct error *err);
/* Both of those. A column that the staging table lacks keeps its value for each key. */
bool relational_replace_rows(struct target *target, const struct table *table,
                             const struct table *stage, struct error *err);
/* Whether the table refuses a row if it has one with the same key as the changes have. */
bool relational_enforces_key(const struct target_changes *changes);
bool relational_make_state_table(struct target *target, struct error *err);

/* For target_ops. */

bool relational_write(struct target *target, const struct target_changes *changes,
                      struct error *err);
bool relational_commit(struct target *target, const char *topic, const char *state,
                       struct error *err);
void relational_abandon(struct target *target);
