/* A table's name, columns and key. engine/source.h describes and reads one. */
#pragma once

#include "value/type.h"

/* Every string is owned, and table_free releases it. */
struct column {
    char *name;      /* as the engine stores it, unquoted */
    char *type_name; /* as the engine prints it */
    struct type type;
    bool not_null;
    bool is_generated;   /* repair SQL never sets it */
    bool updates_itself; /* an UPDATE that does not set it changes it */
    bool no_pushdown;    /* SQL compares its values otherwise than a scan gives them */
    bool is_annotation;  /* no data: says where the row came from, and is shown in samples */
    char *skip_reason;   /* why it cannot be compared, or NULL. It is never scanned */
    char *expression;    /* the user's SQL that is read in its place, or NULL */
    int64_t code;        /* the driver's own */
};

/* How sure a file's first lines are to be what they were taken for. */
struct file_header {
    char delimiter;
    bool has_no_names; /* the columns are only numbered */
    bool header_is_guessed;
    bool names_look_like_data;
    uint64_t padded_names; /* the sum of the hashes of names that have spaces around them */
    uint64_t title;        /* the hash of the lines above the header, or 0 if there are none */
    enum { TITLE_CERTAIN, TITLE_MAY_BE_ROWS, TITLE_MAY_BE_TABLE } title_doubt;
};

struct listed_table {
    char *schema; /* NULL if the engine has none */
    char *name;
    char *sql;               /* quoted, so that describe finds exactly this table */
    const char *skip_reason; /* static: why it is not the user's own data, or NULL */
    bool has_children;       /* other tables may inherit from it */
};

/* Things that hold rows, and are no base tables. Starts zeroed. */
struct left_outs {
    struct left_out {
        char *schema; /* may be NULL */
        char *name, *reason;
    } *items;
    size_t count;
};

struct table_list {
    struct listed_table *items;
    size_t count;
    struct left_outs left_outs;
};

struct table {
    struct source *source;
    char *name;  /* for people: public.orders */
    char *sql;   /* what follows FROM: the quoted name, or a query in brackets with an alias */
    char *where; /* the user's filter, or NULL; every scan applies it */
    bool is_query;
    struct column *columns;
    size_t column_count;
    size_t *key; /* the primary key, else the first unique index on NOT NULL columns */
    size_t key_count;
    bool declares_constraints; /* not_null and key are known, so their absence means something */
    bool has_locators;         /* scans fill in locators, and can fetch rows by them */
    bool is_small;             /* known to be read in a moment, on one connection */
    bool is_read_ahead;        /* its source holds its rows in memory */
    uint64_t stored_bytes;     /* if it is small and its source can read ahead */
    struct file_header file;
    uint64_t estimated_rows;    /* 0 if unknown */
    struct strings notes;       /* what narrows a PASS, such as a lossy encoding */
    struct strings parents;     /* the tables that its foreign keys refer to, if they are known */
    struct table_list children; /* all that inherit from it, at any depth; no partitions */
    bool excludes_children;     /* the caller sets it to read only its own rows; see table_only */
    char *identity;             /* optional: equal for one stored table, however it is reached */
    /* Owned, or NULL. This table is then a query that gives the base's rows and columns, some of
     * them transformed, and has taken over its notes and children. */
    struct table *base;
    void *state;                             /* the driver's own */
    void (*free_state)(struct table *table); /* optional; table_free calls it */
};

/* The table that has the key, the constraints and the user's filter. */
static inline const struct table *table_stored(const struct table *table)
{
    return table->base ? table->base : table;
}

void table_free(struct table *table); /* accepts NULL */
/* The new column is zeroed but for its names, and stays put until the next call. */
struct column *table_add_column(struct table *table, const char *name, const char *type_name);
/* The index of the column with exactly that name, else the only one with it in another letter
 * case, else column_count. */
size_t table_find_column(const struct table *table, const char *name);

/* The new item stays put until the next call. */
struct listed_table *table_list_add(struct table_list *list, const char *schema, const char *name,
                                    const char *sql);
void table_list_free(struct table_list *list);
void left_outs_add(struct left_outs *list, const char *schema, const char *name,
                   const char *reason);
void left_outs_free(struct left_outs *list);
