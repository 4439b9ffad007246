/* What to compare, and how. Front ends build a plan; compare_tables turns it into a result. */
#pragma once

#include "base/options.h"
#include "compare/entry.h"
#include "engine/source.h"

enum side { SOURCE, TARGET };
#define EACH_SIDE(side) for (enum side side = SOURCE; side <= TARGET; side++)

static inline const char *side_name(enum side side)
{
    return side == SOURCE ? "source" : "target";
}

/* A setting that each side may have for itself. */
struct sided_text {
    const char *both, *side[2];
};

static inline const char *sided(const struct sided_text *text, enum side side)
{
    return text->side[side] ? text->side[side] : text->both;
}

/* The flags, as users gave them. A zeroed field is a flag that was not given. */
struct compare_settings {
    const char *key;                /* "a,b" */
    bool no_key;                    /* compare as multisets even if there is a key */
    struct strings only_columns;    /* besides the key; all columns if empty */
    struct strings ignored_columns; /* each of these lists has one column to an item, */
    struct strings mapped_columns;  /* as NAME or NAME=SETTING */
    struct strings types;
    struct strings tolerances;
    struct strings accepted;       /* NAME=CAUSE[:PARAMETER] */
    struct strings expressions[2]; /* NAME=SQL; the front end applies them, see expressions.h */
    const char *zones[2];
    struct sided_text date_order, decimal_mark;
    int64_t century_start;
    bool empty_is_null;
    bool strict_schema;
    const char *sample, *seed;
    int64_t sample_keys; /* instead of `sample`: a sample with this many of the source's keys */

    const char *shard, *shard_by;
    const char *pushdown; /* "source", "target" or "both" */

    int64_t samples;
    bool show_values;
    bool parity;
    const char *money, *by_day;

    int64_t jobs; /* threads for each side; 0 chooses by the cores */
    int64_t max_connections;
    int64_t stall_seconds;
    int64_t memory;       /* must be set */
    int64_t whole_memory; /* --memory, if `memory` is one of several tables' share of it */
    const char *work_dir;
    int64_t max_rows_per_second; /* of the source */
};

/* Option tables over a struct compare_settings. */
extern const struct option column_options[], diagnosis_options[], shard_options[],
    resource_options[];

/* Readers add to these from their threads; a front end may show them. */
struct progress {
    _Atomic uint64_t rows;
    _Atomic uint64_t millionths[2]; /* of each side's scan */
    _Atomic(const char *) stage;    /* a string constant */
};

struct plan {
    const char *name;        /* in the evidence; NULL for the source table's */
    struct table *tables[2]; /* described, and of two different sources */
    const struct compare_settings *settings;
    bool has_sibling_tables;            /* a flag may name a column that only another table has */
    struct observer *observers;         /* a chain; see observer.h */
    bool observes_equal_keys;           /* observers also see the keys that agree */
    enum side paced_side;               /* the one that --max-rows-per-second slows */
    struct progress *progress;          /* optional */
    struct reviewer *reviewer;          /* optional; see observer.h */
    const struct settling *settling;    /* optional; see settle.h */
    const struct key_filter *only_keys; /* optional; see selection.h */
};

/* The bytes of --memory that are left for rows, once the program itself is counted. A source that
 * holds rows of its own should be given a share, and the comparison a smaller `memory`. */
size_t compare_data_memory(const struct compare_settings *settings);
/* The most threads that read one side. */
unsigned compare_workers(const struct compare_settings *settings);
/* The largest row, in bytes. */
size_t compare_row_limit(const struct compare_settings *settings);
/* What the settings say about how a side is read. */
struct source_settings compare_source_settings(const struct compare_settings *settings,
                                               enum side side, const char *endpoint);

/* Refuses a flag that names a column which none of the tables has. */
bool compare_check_names(const struct compare_settings *settings, struct table *const *tables,
                         size_t count, struct error *err);

/* The table's result, in the arena, whatever its verdict. NULL if the run cannot be made. */
struct table_result *compare_tables(const struct plan *plan, struct arena *arena,
                                    struct error *err);
/* Appends what each side would be asked, and reads no rows. */
bool compare_explain(const struct plan *plan, struct buffer *out, struct error *err);
