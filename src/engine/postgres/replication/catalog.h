/* The database's tables, its publication and its slot, as they are now. */
#pragma once

#include "engine/postgres/client.h"
#include "engine/postgres/replication/pgoutput.h"
#include "engine/postgres/replication/settings.h"

struct catalog_table {
    struct wal_relation relation;         /* with no columns until wal_catalog_read_columns */
    const char *sql, *schema_sql;         /* quoted where need be */
    const char *row_filter, *column_list; /* the publication's; each may be "" */
    bool is_captured, is_published;
    bool is_publishable; /* its changes would come under its own name */
    bool is_partitioned, is_logged, has_identity;
    bool has_generated_identity; /* from version 18, such a column must be published too */
    bool is_owned, may_use_schema, hides_rows; /* for this user */
};

/* Starts zeroed. All lives in its arena. */
struct wal_catalog {
    struct arena arena;
    struct catalog_table *tables; /* by name */
    size_t table_count;
    const char *publication_sql;
    bool has_publication, publishes_all_tables, publishes_roots, owns_publication;
    bool publishes_truncates;
    const char *unpublished_operations; /* of "cud" */
};

bool wal_catalog_read(struct wal_catalog *catalog, PGconn *connection,
                      const struct capture *capture, const struct postgres_settings *settings,
                      struct error *err);
/* Fills in the columns that pgoutput would send. */
bool wal_catalog_read_columns(struct wal_catalog *catalog, struct catalog_table *table,
                              PGconn *connection, struct error *err);
/* Whether the table is not in the publication, and cutover is to put it there. */
bool wal_catalog_would_publish(const struct wal_catalog *catalog, const struct catalog_table *table,
                               const struct postgres_settings *settings);
/* Appends the statement that makes the publication or adds tables to it, if one is needed. */
void wal_catalog_add_publishing(struct buffer *out, const struct wal_catalog *catalog,
                                const struct postgres_settings *settings);

struct replication_slot {
    bool exists, is_active, is_lost;
    bool is_foreign; /* of another database or plugin */
    uint64_t confirmed_lsn;
};

bool wal_catalog_read_slot(struct replication_slot *slot, PGconn *connection, const char *name,
                           struct error *err);
/* An operation that the publication leaves out and the configuration does not skip; else 0. */
char wal_catalog_lost_operation(const struct wal_catalog *catalog,
                                const struct connector *connector);
