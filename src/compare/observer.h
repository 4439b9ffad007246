/* Seeing each key that differs, as it is settled: on one thread, and in the same order on every
 * run. What a call is given lives until it returns. */
#pragma once

#include "compare/layout.h"

/* Both arrays have a value for each pair; `raw` goes on with the side's annotations. */
struct compared_row {
    struct value *raw, *canonical;
};

/* All the rows with one key or, where there is no key, all the copies of one row. */
struct group {
    enum difference difference;
    uint64_t counts[2];
    struct compared_row rows[2]; /* the first on each side whose count is not 0 */
    const bool *differs;         /* for each pair, if the group is changed */
};

/* What a front end knows of a difference that the rows do not show. Starts zeroed. */
struct review {
    const char *doubt;        /* why it is not certain; the group then becomes doubtful */
    const bool *is_explained; /* for each pair: the front end reports this cell's cause itself */
    const struct value *annotations; /* for a key that the side with annotations has no row for */
    const char *blame;               /* where the difference arose, for its sample's origin */
    bool is_allowed;                 /* the key is right as it is, so the group becomes equal */
};

struct reviewer {
    /* Before each difference that seems certain is counted or observed. */
    bool (*review)(struct reviewer *reviewer, const struct layout *layout,
                   const struct group *group, struct review *review, struct error *err);
};

struct observer {
    /* Optional. */
    bool (*begin)(struct observer *observer, const struct layout *layout, struct error *err);
    /* Optional. Before `group`, if the target has several rows in it: once for each run of
     * identical ones. The group has only its source side, and in counts[TARGET] the rows of earlier
     * runs. */
    bool (*target_copies)(struct observer *observer, const struct layout *layout,
                          const struct group *group, const struct compared_row *row,
                          uint64_t copies, struct error *err);
    bool (*group)(struct observer *observer, const struct layout *layout, const struct group *group,
                  struct error *err);
    /* Optional. Follows every `begin`; `complete` is false if the comparison broke off, or left
     * keys in doubt. */
    bool (*end)(struct observer *observer, const struct layout *layout, bool complete,
                struct error *err);
    bool writes_rows; /* the source's values, for the target to take */
    struct observer *next;
};
