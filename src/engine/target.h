/* A database that is kept equal to topics. How far each topic has come is kept in it too, in the
 * table cutover_state, and changes in one transaction with the rows. One thread at a time.
 *
 * A `topic` has only the characters that Kafka allows, and "%", so it needs no escapes in SQL.
 * An error is ERROR_READ if a row's values may be the cause, and `retryable` if waiting may help.
 */
#pragma once

#include "engine/dialect.h"
#include "engine/target_changes.h"

#define STATE_TABLE "cutover_state"
/* Kept with each table that `apply` makes, as its comment or description. */
#define TARGET_OWN_TABLE_MARK "made by cutover apply"

typedef void pair_visitor(void *context, int64_t first, int64_t second);

/* What writing to a table must know beyond its columns. */
struct target_traits {
    bool is_own;               /* it has TARGET_OWN_TABLE_MARK */
    bool has_triggers;         /* or rules or foreign keys, which must be switched off */
    bool is_plain;             /* no rule or trigger changes what a statement does */
    bool has_refused_load;     /* of rows that seemed to be new */
    bool enforces_key;         /* at once, so that it refuses a row whose key it has */
    struct strings identities; /* columns that an UPDATE cannot set */
    /* SQL: the row `t_` breaks a unique constraint that is not checked with triggers off. */
    char *is_duplicate;
    /* NULL unless it inherits columns, and so may have gained some since it was described. Then the
     * table to add one to, as SQL: a partition's root, or else itself. */
    char *columns_owner;
};

/* Of a table from target_describe. */
static inline const struct target_traits *target_traits_of(const struct table *table)
{
    return table->state;
}

/* Borrowed for as long as the target is open. */
struct target_settings {
    struct source_settings connection;
    const char *schema; /* for every table; may be NULL */
    bool is_returning;  /* a lock may still be held by this run's own lost connection */
};

/* An engine's target begins with this. */
struct target {
    const struct target_ops *ops;
    const struct target_settings *settings;
    struct source_settings reading; /* how target_describe and target_select connect */
    char *state_table;              /* as SQL */
    struct source *catalog;         /* open from one target_describe to the next; may be NULL */
};

struct target_ops {
    const struct sql_dialect *dialect;
    bool has_schemas, prefers_lower_case;
    bool takes_source_schemas; /* a PostgreSQL table goes to a schema of the same name */
    bool has_costly_queries;   /* each takes seconds, or is billed */
    bool keeps_catalog_open;   /* a connection is costly, and an open one blocks no write */
    int64_t batch_seconds;

    /* Makes the table of states if need be. NULL on failure. */
    struct target *(*open)(const struct target_settings *settings, struct error *err);
    void (*close)(struct target *target);
    /* Keeps other processes from writing the topic's state for as long as the target is open. */
    bool (*claim)(struct target *target, const char *topic, struct error *err);

    /* Optional: reads a state without the cost of another connection. */
    bool (*read_state)(struct target *target, const char *topic, char **state, struct error *err);
    /* Outside a transaction. `visit`, if it is not NULL, gets each row of two integers. */
    bool (*run)(struct target *target, const char *sql, pair_visitor *visit, void *context,
                struct error *err);

    /* In these, `schema` may be NULL. */

    /* Optional, and cheaper than describing it: fails if the table needs a right that the role
     * lacks. `*is_found` is false if it may not exist. */
    bool (*probe)(struct target *target, const char *schema, const char *name, bool *is_found,
                  struct error *err);
    /* Optional. With no `root`, detaches the table if it is a partition. Otherwise fails if the
     * root is partitioned here too, but without the table. */
    bool (*follow_root)(struct target *target, const char *schema, const char *name,
                        const char *root_schema, const char *root, struct error *err);
    bool (*inspect)(struct target *target, const char *schema, const struct table *table,
                    struct target_traits *traits, struct error *err);
    /* Each column's `type_name` is the engine's. The table gets TARGET_OWN_TABLE_MARK. */
    bool (*create_table)(struct target *target, const char *schema, const struct table *table,
                         struct error *err);
    /* Optional: what stands between "ALTER COLUMN name" and a new type. */
    const char *retype_words;
    /* Optional: why the column would not hold this canonical value exactly, or NULL if it would. */
    const char *(*range_error)(const struct column *column, const struct value *canonical);
    /* Optional: in place of the dialect's, which may need the table to be open. */
    void (*add_match)(struct buffer *out, const struct column *column, const struct value *value);
    /* Optional: makes a failure to read `retryable` if waiting may help. */
    void (*note_outage)(struct error *err);

    /* One transaction: begin, a write or replace for each table, and commit or else abandon. */
    bool (*begin)(struct target *target, struct error *err);
    bool (*write)(struct target *target, const struct target_changes *changes, struct error *err);
    /* Gives the table the staging table's rows and no others, and drops the staging table. If it
     * `reshapes`, the table takes its columns and key too; otherwise it has every column already.
     */
    bool (*replace)(struct target *target, const struct table *table, const struct table *stage,
                    bool reshapes, struct error *err);
    bool (*commit)(struct target *target, const char *topic, const char *state, struct error *err);
    void (*abandon)(struct target *target);
};

/* NULL, with the reason, if no target has this endpoint's form. */
const struct target_ops *target_find(const char *endpoint, struct error *err);
void target_close(struct target *target); /* accepts NULL */

/* The table of that name, in any letter case; the caller frees it. `schema` may be NULL. NULL on
 * failure, which is ERROR_NO_TABLE if there is none. */
struct table *target_describe(struct target *target, const char *schema, const char *name,
                              struct error *err);
/* The same, in only this letter case. */
struct table *target_describe_exactly(struct target *target, const char *schema, const char *name,
                                      struct error *err);
/* Call it between turns of work: tables are described in one snapshot until then. */
void target_close_catalog(struct target *target);
/* Visits the committed rows that meet a condition, with a cell for each column. */
bool target_select(struct target *target, const char *table, const char *condition,
                   row_visitor *visit, void *context, struct error *err);
/* Claims the topic. `*state`, which the caller frees, is NULL if none has been saved. */
bool target_take_topic(struct target *target, const char *topic, char **state, struct error *err);

/* Runs the statement outside a transaction, and frees it. */
bool target_run(struct target *target, char *sql, struct error *err);
/* `condition` may be NULL. */
bool target_has_row(struct target *target, const struct table *table, const char *condition,
                    bool *has_row, struct error *err);
/* Whether a unique constraint refused a row. */
bool target_is_conflict(const struct error *err);
/* The engine's name for the type of a field's column. The caller frees this and the next two. */
NEVER_NULL char *target_type_name(const struct target_ops *ops, const struct column *column);
NEVER_NULL char *target_add_column_sql(const struct target_ops *ops, const struct table *table,
                                       const struct column *column);
/* Needs `retype_words`. */
NEVER_NULL char *target_retype_sql(const struct target_ops *ops, const struct table *table,
                                   const char *column, const char *type_name);
bool target_have_same_key(const struct table *a, const struct table *b);
/* Whether the staging table has a key, whose columns the table has too, with the same types. */
bool target_can_match(const struct table *table, const struct table *stage);
/* Whether the table has columns that the staging table lacks, whose values can be kept by key. */
bool target_keeps_columns(const struct table *table, const struct table *stage);
/* Appends a condition: `s_` and `t_` have the same values in the staging table's key. */
void target_add_key_match(struct buffer *out, const struct target_ops *ops,
                          const struct table *stage);

/* For the engines. */

void target_init(struct target *target, const struct target_ops *ops,
                 const struct target_settings *settings);
/* The caller frees it. */
NEVER_NULL char *target_sql_name(const struct target_ops *ops, const char *schema,
                                 const char *name);
/* The statement has TARGET_OWN_TABLE_MARK in a comment. The caller frees it. */
NEVER_NULL char *target_create_sql(const struct target_ops *ops, const struct table *table);
/* Appends "a, b" for the table's key. */
void target_add_key(struct buffer *out, const struct target_ops *ops, const struct table *table);
/* Appends an INSERT of the rows of `from`, which has the columns of `shape`. Generated columns of
 * `table` are left out. */
void target_add_copy(struct buffer *out, const struct target_ops *ops, const struct table *table,
                     const struct table *shape, const char *from);
/* What follows INSERT and UPDATE. */
const char *target_verb_option(const struct target_ops *ops);
/* Each is always false. */
bool target_is_taken(const char *topic, struct error *err);
bool target_lacks_origin(struct error *err);
