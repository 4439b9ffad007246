/* The pipeline's target: its tables, and how far the sink that fills them has come. */
#pragma once

#include "command/verify/selection.h"

/* Starts zeroed, and must not move. */
struct target_endpoint {
    const struct verify_settings *settings;
    const struct verify_selection *selection;
    struct arena arena;
    char *password;
    struct source_settings opened_with;
    const char *name, *engine; /* for the evidence */
    bool is_database;          /* the one that the connector reads */
};

/* Checks that it can be reached, and keeps no connection. Free it even on failure. */
bool target_endpoint_open(struct target_endpoint *target, const struct verify_settings *settings,
                          const struct database *database, const struct verify_selection *selection,
                          struct error *err);
void target_endpoint_free(struct target_endpoint *target);

enum sink_kind { SINK_UNKNOWN, SINK_APPLY, SINK_GROUP };

/* One table of the target at one instant. Starts zeroed. */
struct target_reading {
    struct source *source;
    struct table *table;   /* NULL if there is a `problem`, or the target lacks it */
    struct table *spooled; /* its rows, if the snapshot may not cover them; else NULL */
    char *name, *snapshot; /* theirs, which outlast them; either may be NULL */
    char *problem;         /* why it cannot be compared now, or NULL */
    bool is_read;          /* the sink's position was, if there is one */

    enum sink_kind sink;
    struct sink_position position; /* unless the sink is unknown */
    int64_t read_at;               /* in milliseconds */
    uint64_t generation;           /* `apply`'s */
};

struct target_request {
    const struct target_endpoint *target;
    const struct selected_table *selected;
    const struct table *original; /* in the database */
    const struct connector *connector;
    struct log *log;
};

/* Opens a snapshot, which is held until the reading is released. False only if the run cannot go
 * on.
 */
bool target_read(struct target_reading *reading, const struct target_request *request,
                 struct error *err);
/* Closes the table and its snapshot. */
void target_reading_release(struct target_reading *reading);
void target_reading_free(struct target_reading *reading);
/* The sink's offset in one partition: in a reading, and now. */
int64_t sink_offset(const struct sink_position *position, size_t stream, int32_t partition);
bool target_read_offset(const struct target_request *request, size_t stream, int32_t partition,
                        int64_t *offset, struct error *err);
