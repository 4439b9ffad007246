/* A table as pgoutput describes it, completed from the catalog. */
#pragma once

#include "cdc/encoder.h"
#include "engine/postgres/client.h"
#include "engine/postgres/replication/pgoutput.h"

struct relation_column {
    bool is_identity;
    bool is_needed;          /* by the key or the value */
    bool is_unknown;         /* it is selected, and no setting says what to do with its type */
    bool may_stop;           /* its type has values that would stop the run */
    bool is_unsupported;     /* it is needed, and cutover cannot write its type as Debezium does */
    bool has_no_placeholder; /* it is needed, and nothing can stand for an unchanged value */
    bool may_be_selected;    /* by this user */
};

struct known_table {
    uint32_t oid;
    struct table_version *version;   /* NULL if it is not captured */
    struct relation_column *columns; /* in the version's arena */
    uint64_t shared_key_commit; /* the last transaction in which two rows may have had one key */
};

/* Fills in the relation. Free the version even on failure. */
bool relation_describe(struct known_table *relation, const struct wal_relation *sent,
                       PGconn *connection, const struct connector *connector, struct error *err);
/* Refuses a relation that has a column of an unsupported type. */
bool relation_check_types(const struct known_table *relation, struct error *err);
/* Replaces the unknown values that have no placeholder with what the row holds now, which lives in
 * the arena. If the row has gone they become NULL: the change that removed it is still to come.
 * If the table or column no longer has its name, the value is NULL and `*is_gone` is set. */
bool relation_fetch_unknown(const struct known_table *relation, struct value *row,
                            PGconn *connection, struct arena *arena, bool *is_gone,
                            struct error *err);
/* The schema, table, column, type or function does not exist. */
bool postgres_is_undefined_object(const struct error *err);
/* False if the replica identity lacks a column of the key, so that an old row's key is not known.
 */
bool relation_logs_key(const struct known_table *relation);
