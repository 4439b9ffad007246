/* What the catalog says of the captured tables, reduced to what shows that their rows have changed
 * in a way that the log does not carry. */
#pragma once

#include "engine/postgres/replication/catalog.h"

enum table_fact_kind {
    FACT_COLUMN = 'c',
    FACT_KEY = 'k',
    FACT_PARTITION = 'p',
    FACT_TYPE = 't', /* an enum's label, or a field of a composite type */
    FACT_PUBLICATION = 'u',
};

/* A fact that disappears always calls for a snapshot. One that appears may be harmless. */
struct table_fact {
    char kind;
    uint32_t hash;
    bool is_harmless;
    uint32_t column_number; /* of FACT_COLUMN */
};

/* The table's own storage, or a partition's. */
struct table_file {
    uint32_t oid, filenode, toast;
    /* These are not saved. */
    uint32_t altered_by; /* the last transaction to change its row of pg_class */
    const char *sql;     /* NULL if this user may not read it */
};

/* The arrays are on the heap. Facts ascend by kind and hash, and files by oid. */
struct table_facts {
    struct table_fact *items;
    size_t count;
    struct table_file *files;
    size_t file_count;
    uint32_t last_column_number;
    uint32_t column_versions; /* a hash that any ALTER of a column changes */
    /* These are not saved. */
    uint64_t *columns; /* wal_facts_column_hash of each that is captured, in order */
    size_t column_count;
    uint64_t primary_key;           /* the sum of its captured columns' hashes */
    bool is_as_created;             /* it was never rewritten, nor any column altered */
    bool has_unscaled_number;       /* a captured `numeric` with no scale, or an array of them */
    const char *unlogged_partition; /* NULL if there is none */
    const char *root_schema, *root_name; /* NULL unless the table is a partition */
};

void table_facts_free(struct table_facts *facts);
int table_fact_compare(const void *a, const void *b);
struct table_file *table_facts_find_file(const struct table_facts *facts, uint32_t oid);
uint64_t wal_facts_column_hash(const struct wal_column *column);

struct catalog_version {
    uint64_t hash;    /* any DDL on a permanent table, its types or a publication changes it */
    uint32_t horizon; /* every transaction below it had ended */
};

/* One scan of the catalog, which takes no lock on a table. */
bool wal_facts_read_version(PGconn *connection, struct catalog_version *version, struct error *err);

struct catalog_facts {
    struct table_facts *tables; /* one for each of the catalog's; zeroed unless it is captured */
    uint32_t publication;       /* changes with the publication's options */
};

/* `horizon` is that of the facts that these will be compared with. Strings live in the catalog's
 * arena, and so does the array. Free each table's facts even on failure. */
bool wal_facts_read(struct catalog_facts *facts, struct wal_catalog *catalog, PGconn *connection,
                    const struct connector *connector, const struct postgres_settings *settings,
                    uint32_t horizon, struct error *err);
/* VACUUM FULL and CLUSTER keep each row's transaction id; TRUNCATE and ALTER TABLE leave none. */
bool wal_facts_find_older_row(PGconn *connection, const struct table_file *file, uint32_t horizon,
                              bool *is_found, struct error *err);
/* A rewrite fills the new file before the table gets it. Rows that follow a TRUNCATE come after. */
bool wal_facts_find_rewritten_row(PGconn *connection, const struct table_file *file, bool *is_found,
                                  struct error *err);
/* Whether the table was created, or else given its primary key, by that transaction, one of its
 * subtransactions or a later one. */
bool wal_facts_is_created_since(PGconn *connection, uint32_t table, uint32_t transaction,
                                bool *is_so, struct error *err);
bool wal_facts_is_keyed_since(PGconn *connection, uint32_t table, uint32_t transaction, bool *is_so,
                              struct error *err);
/* For a table that has no earlier facts: whether a column was added or altered by a transaction
 * that the slot may still need. */
bool wal_facts_is_altered_lately(PGconn *connection, uint32_t table, const char *slot, bool *is_so,
                                 struct error *err);
