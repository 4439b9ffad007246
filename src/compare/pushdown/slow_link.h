/* Noticing that a read mostly waits for a thin stream of rows, so that --pushdown would help. */
#pragma once

#include "compare/reader.h"

/* One side's. Starts zeroed. */
struct link_watch {
    _Atomic uint64_t bytes; /* roughly, since `started` */
    uint64_t batches;
    double started, busy_at_start;
    bool is_judged, is_slow;
};

/* Takes the side's rows, on their workers' threads. */
void link_watch_add(struct link_watch *watch, const struct rows *rows);
/* After the read. It advises once in a run. */
void link_watch_advise(const struct link_watch watches[2], const struct layout *layout);
