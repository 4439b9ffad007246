/* PostgreSQL. The first connection takes a snapshot, and the others import it. */
#pragma once

#include "engine/dialect.h"
#include "engine/postgres/client.h"
#include "engine/source.h"

struct postgres_source {
    struct source base;
    const struct source_settings *settings;
    PGconn **connections; /* each is at the savepoint between statements */
    size_t connection_count;
    char *exported_snapshot; /* NULL when no more connections can join */
};

struct postgres_table {
    char *oid;           /* NULL for a query */
    uint64_t pages;      /* of the largest part, if it can be read in ranges of pages */
    bool is_single_heap; /* COPY can name it */
    size_t integer_key;  /* a unique integer column, or column_count */
    bool has_toast;      /* some values are stored outside the pages, so a row may be large */
    uint64_t measured;   /* the hash of the statement that found `largest_row` */
    uint64_t largest_row;
    bool holds_locks;       /* on its source's first connection */
    struct held_rows *held; /* NULL unless it was read ahead */
};

/* A column's `code`: how its values arrive. */
enum wire {
    WIRE_PRINTED,         /* as the type prints itself */
    WIRE_PRINTED_INDEXED, /* the same, for a type whose = can use an index */
    WIRE_TEXT,
    WIRE_JSONB,
    WIRE_BYTES,
    WIRE_BOOLEAN,
    WIRE_INTEGER,
    WIRE_NUMERIC,
    WIRE_FLOAT,
    WIRE_DATE,
    WIRE_TIMESTAMP,
    WIRE_INSTANT,
    WIRE_TIME,
};

extern const struct sql_dialect postgres_dialect;

struct source *postgres_open(const struct source_settings *settings, struct error *err);
void postgres_close(struct source *source);
/* Opens connections until there are `wanted` or the server refuses; gives how many may be used. */
unsigned postgres_connect_more(struct postgres_source *source, unsigned wanted);
unsigned postgres_split(struct source *source, unsigned wanted, struct source **parts);
bool postgres_is_broken(const struct source *source);
bool postgres_recover(struct source *source, struct error *err);
/* postgres_query, which goes back to the savepoint after a failure. */
PGresult *postgres_source_query(PGconn *connection, const char *sql, const char *const *parameters,
                                struct error *err);
/* Goes back to the savepoint, which clears an error and releases the locks. */
void postgres_reset(PGconn *connection);

char *postgres_identify(struct source *source, const char *mark, const char *other_mark);
bool postgres_list_schemas(struct source *source, struct schema_list *list, struct error *err);
bool postgres_list_tables(struct source *source, const char *schema, struct table_list *list,
                          struct error *err);
bool postgres_describe(struct source *source, const struct table_request *request,
                       struct table *table, struct error *err);
size_t postgres_describe_many(struct source *source, const struct table_request *requests,
                              size_t count, struct table *const *tables);
void postgres_forget_table(struct table *table);
/* Locks what the table reads, and makes sure that the snapshot still sees its rows. */
bool postgres_lock_table(const struct table *table, struct error *err);

/* The second half of that: it names each locked table whose rows the snapshot no longer sees. */
struct postgres_statement {
    const char *sql, *parameters[3];
};
struct postgres_statement postgres_rewrite_check(const struct table *table);

void postgres_read_ahead(struct source *source, const struct table_read *reads, size_t count,
                         size_t memory);
void postgres_held_rows_free(struct held_rows *held); /* accepts NULL */
/* NULL unless the table's held rows answer the request. */
struct held_scan *postgres_held_scan_open(const struct table *table,
                                          const struct scan_request *request);
/* False if a row does not have the table's columns. */
bool postgres_held_scan_next(struct held_scan *scan, struct batch *batch);
void postgres_held_scan_close(struct held_scan *scan);

/* About how many bytes the largest row of a scan takes; 0 if that is small, or cannot be known. */
bool postgres_largest_row(struct table *table, const struct scan_request *request, uint64_t *bytes,
                          struct error *err);

/* Sets the column's type and code. */
void postgres_classify(struct column *column, Oid type, int modifier, bool is_array,
                       bool is_indexed);
/* Appends the expression that gives the column in its wire form. */
void postgres_add_selected(struct buffer *out, const struct column *column);
