/* Reviews each key in which the target differs from the topic: whether the sink may rightly hold
 * that version, and if not, how the difference arose. */
#pragma once

#include "command/verify/note_index.h"
#include "compare/cause/signature.h"

enum blame {
    BLAME_NEVER_CAPTURED,
    BLAME_NEVER_APPLIED,
    BLAME_ALTERED,
    BLAME_TARGET, /* one of the last two */
    BLAMES,
};

const char *blame_name(enum blame blame);

/* Starts zeroed. */
struct blamer {
    struct reviewer reviewer;
    struct note_index notes;
    const char *table_reason;
    uint64_t counts[BLAMES];
    struct scratch scratch;
    struct workspace work;
    struct value annotations[ANNOTATION_COUNT];
};

/* The view is the comparison's source. `table_reason`, if not NULL, is why no difference is
 * certain. All is borrowed. */
void blamer_init(struct blamer *blamer, struct materializer *view,
                 const struct record_field *fields, const char *table_reason, const char *work_dir);
void blamer_free(struct blamer *blamer);
