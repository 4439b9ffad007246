/* The interface that every engine implements. A source is one endpoint, read in one snapshot for as
 * long as it is open, so reading a table twice gives the same rows. It never writes.
 *
 * One thread at a time uses a source, and it has one scan open at a time; the workers of that scan
 * run on threads of their own. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "engine/batch.h"
#include "value/table.h"

enum { COLUMN_LIMIT = 4096 };
#define LOCATOR_LIMIT (UINT64_C(1) << 48)

struct table_request {
    const char *name;  /* as the user typed it, or the `sql` of a listed table */
    const char *query; /* instead of a name */
    const char *where;
};

/* How an endpoint comes by the schemas in which a bare name is looked for. */
enum own_schemas {
    OWN_NONE,        /* there are no schemas, or the endpoint has none of its own */
    OWN_SEARCH_PATH, /* a setting of the session */
    OWN_USER,        /* the user's */
    OWN_NAMED,       /* the endpoint names it, and stands for it alone */
};

struct schema_list {
    enum own_schemas kind;
    struct strings own;         /* in the order in which they are searched */
    struct strings all;         /* what the endpoint stands for, less the system's */
    struct left_outs left_outs; /* what holds rows outside any schema */
};

/* It and all that it points to outlive the scan. */
struct scan_request {
    const size_t *columns; /* indexes of the table's columns, in the order of a batch's cells */
    size_t column_count;
    unsigned workers; /* the most that may be used */
    size_t row_limit; /* bytes; refuse a larger row with source_row_too_large */
    /* SQL, or NULL. It spares a database from sending rows that the caller would drop, so a source
     * may give more rows than it selects. The table's `where` applies too. */
    const char *filter;
    /* If not NULL, only the rows that earlier scans gave these locators; they ascend. */
    const uint64_t *locators;
    size_t locator_count;
};

struct table_read {
    struct table *table;
    struct scan_request request; /* with no filter and no locators */
};

/* A driver's scan begins with this. */
struct scan {
    struct table *table;
    unsigned workers; /* at least 1; together they give every row once, in any order */
    /* Rows of empty fields that were left out: a file's padding, or rows of NULLs. */
    _Atomic uint64_t blank_rows;
};

struct file_settings {
    const char *delimiter, *encoding; /* NULL: found from the header; UTF-8 */
    const struct strings *null_markers;
    int64_t header_line; /* from 1; 0 finds it */
    bool has_no_header;
};

/* Borrowed for as long as the source is open. */
struct source_settings {
    const char *endpoint; /* may hold a password */
    const char *password; /* overrides the endpoint's; NULL if none was given */
    const char *side;     /* "source" or "target", to name flags in advice */
    const char *work_dir;
    unsigned max_connections; /* at least 1 */
    unsigned stall_seconds;   /* see engine/stall.h; 0 for the default */
    size_t memory;            /* for all of this source's buffers */
    struct file_settings file;
    /* The point to read at, in the engine's own notation; NULL for now. */
    const char *snapshot;
    /* Limits that any engine may honour, or 0. What only one engine needs goes in its endpoint. */
    int64_t batch_rows;       /* in one statement, if a table is read in several */
    int64_t max_bytes_billed; /* for one query */
};

/* A driver's source begins with this. source_open and source_close look after all but `snapshot`,
 * which the driver sets. A driver that serves several databases also chooses the `dialect`. */
struct source {
    const struct engine *engine; /* see engine/engine.h */
    const struct source_ops *ops;
    const struct sql_dialect *dialect; /* NULL for a file */
    char *name;                        /* the endpoint without its secrets */
    char *snapshot;                    /* the point that is read, for the evidence; may be NULL */
    char *later_snapshot;   /* NULL unless `recover` took a new one; "" if that has no name */
    char *recovery_failure; /* why `recover` failed, or NULL */
};

/* Errors: ERROR_SETUP if nothing can be read, ERROR_USAGE for a bad name, filter or query,
 * ERROR_NO_TABLE for an absent table, and ERROR_READ for all that makes one table INCONCLUSIVE.
 * After any but the first, the source must still serve other tables, in the same snapshot, or go
 * on failing. */
struct source_ops {
    bool is_single_table; /* describe ignores the request's name, and there is no list_tables */
    bool is_untyped_text; /* cells are text, in any of the usual formats */
    bool takes_snapshot;  /* the settings' `snapshot` comes from --source-snapshot and the like */
    bool takes_scn;       /* it comes from --check-scn */

    struct source *(*open)(const struct source_settings *settings, struct error *err);
    void (*close)(struct source *source);
    /* Optional, for engine/recovery.h: whether a connection is lost, and going on without it. */
    bool (*is_broken)(const struct source *source);
    bool (*recover)(struct source *source, struct error *err);

    /* Optional: without it there is one schema, which has no name. Free the list even on failure.
     */
    bool (*list_schemas)(struct source *source, struct schema_list *list, struct error *err);
    /* Optional: a text that the caller frees, equal for two sources only if a quoted name means the
     * same stored table in both; NULL if it is unknown. A server that cannot say who it is may be
     * left with `mark`, a unique word, and be searched for the `other_mark` of an earlier call. */
    char *(*identify)(struct source *source, const char *mark, const char *other_mark);
    /* Base tables, but not views or the partitions of a listed table. A NULL schema means the
     * connection's own. */
    bool (*list_tables)(struct source *source, const char *schema, struct table_list *list,
                        struct error *err);
    /* Fills a table that has only `source`, `where` and `is_query` set. Reads no rows. A name is
     * found in any letter case, unless it is quoted or two tables would match. */
    bool (*describe)(struct source *source, const struct table_request *request,
                     struct table *table, struct error *err);
    /* Optional: `describe` for the first of these named tables, in a few round trips; gives their
     * number, at least 1. It waits for no lock. It leaves `name` NULL in a table that failed or
     * needs more work, which is then for `describe`. */
    size_t (*describe_many)(struct source *source, const struct table_request *requests,
                            size_t count, struct table *const *tables);
    void (*forget_table)(struct table *table); /* optional: frees `state` */

    struct scan *(*scan_open)(struct table *table, const struct scan_request *request,
                              struct error *err);
    /* Fills an empty batch. Its cells may borrow memory until the worker's next call. No rows means
     * that the worker has ended, and that the engine confirmed it. */
    bool (*scan_next)(struct scan *scan, unsigned worker, struct batch *batch, struct error *err);
    /* May come before the end, and then must not read the rest. */
    void (*scan_close)(struct scan *scan);
    /* Optional: reads small tables in one round trip, and serves their scans of those columns from
     * at most `memory` bytes. A table that fails, is locked or does not fit is scanned as usual. */
    void (*read_ahead)(struct source *source, const struct table_read *reads, size_t count,
                       size_t memory);
    /* Optional: appends the statement that a scan with one worker would send. */
    void (*scan_sql)(const struct table *table, const struct scan_request *request,
                     struct buffer *out);
    /* Optional: fills `parts` with up to `wanted` sources in the same snapshot, each with one of
     * this one's connections, and gives their number. A described table may be moved to a part. The
     * source is left alone until the parts are released with free(). */
    unsigned (*split)(struct source *source, unsigned wanted, struct source **parts);
};

/* Chooses the driver by the endpoint's form. NULL on failure. */
struct source *source_open(const struct source_settings *settings, struct error *err);
/* The same with a given engine, which need not be in the registry. */
struct source *source_open_with(const struct engine *engine, const struct source_settings *settings,
                                struct error *err);
void source_close(struct source *source); /* accepts NULL; free its tables first */
/* The local file that an endpoint names, borrowed from it; NULL for a server. */
const char *source_file(const char *endpoint);
/* Whether the endpoint has a driver's prefix, built in or not. */
bool source_has_scheme(const char *endpoint);

/* NULL on failure. */
struct table *source_describe(struct source *source, const struct table_request *request,
                              struct error *err);

/* Needs the engine's describe_many, and gives its number. A table that it left is NULL. */
size_t source_describe_many(struct source *source, const struct table_request *requests,
                            size_t count, struct table **tables);

/* What goes before `sql` in SELECT, UPDATE and DELETE. INSERT takes nothing. */
static inline const char *table_only(const struct table *table)
{
    return table->excludes_children ? "ONLY " : "";
}

void schema_list_free(struct schema_list *list);
/* The same text for every path to a file, where "-" is standard input; NULL if there is no such
 * file. The caller frees it. */
char *source_file_identity(const char *path);

/* Reports a row past scan_request.row_limit. Always false. */
bool source_row_too_large(size_t limit, struct error *err);
/* Reports a table whose rows the snapshot no longer holds. Always false. */
bool source_table_rewritten(const char *name, struct error *err);

/* Reads a table in one worker, for small results and first looks. `visit` gets each row's cells,
 * and returns false to stop early, which is not a failure. */
typedef bool row_visitor(void *context, const struct value *cells);
bool table_visit(struct table *table, const struct scan_request *request, row_visitor *visit,
                 void *context, struct error *err);
/* The same for every column. It fails if one cannot be read. */
bool table_visit_all(struct table *table, size_t row_limit, row_visitor *visit, void *context,
                     struct error *err);

/* A `row_limit` for catalog queries, aggregates and the like. */
enum { QUERY_ROW_LIMIT = 16 << 20 };

/* Runs a query with a small result, in the source's snapshot. */
bool source_query(struct source *source, const char *query, row_visitor *visit, void *context,
                  struct error *err);
/* The same, adding each cell as text, row after row. Free the cells even on failure. */
bool source_query_texts(struct source *source, const char *query, struct strings *cells,
                        struct error *err);
/* Adds every schema that is not the system's, even if the endpoint names one. It adds none if the
 * engine has no schemas. Free the names even on failure. */
bool source_list_all_schemas(struct source *source, struct strings *names, struct error *err);
