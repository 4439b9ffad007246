/* What the files of the PostgreSQL target share. */
#pragma once

#include "engine/postgres/postgres.h"
#include "engine/target_sql.h"

struct postgres_target {
    struct relational base;
    PGconn *connection;
    bool may_switch_triggers; /* false until it has been tried */
};

/* target_copy.c */

/* Sends the stage's rows to a COPY that has begun. */
bool postgres_target_copy_stage(PGconn *connection, struct stage *stage, struct error *err);
/* Copies rows that all seem to be new straight into their table. If they are not, or the table
 * refuses one, `*is_loaded` is false and nothing has changed. */
bool postgres_target_load(PGconn *connection, const struct target_changes *changes, bool *is_loaded,
                          struct error *err);

/* target_schema.c; the first three are for target_ops. */

bool postgres_target_probe(struct target *target, const char *schema, const char *name,
                           bool *is_found, struct error *err);
bool postgres_target_follow_root(struct target *target, const char *schema, const char *name,
                                 const char *root_schema, const char *root, struct error *err);
bool postgres_target_inspect(struct target *target, const char *schema, const struct table *table,
                             struct target_traits *traits, struct error *err);
/* Gives an emptied table the columns and key of `shape`. It is altered in place, so that its
 * grants, indexes and views stay. */
bool postgres_target_reshape(struct target *target, const struct table *table,
                             const struct table *shape, struct error *err);
