/* sorter_next on a thread of its own, so that merging overlaps the caller's work. */
#pragma once

#include "base/sorter.h"

/* Takes the place of sorter_next, once every writer is done. Records must be small: it holds a few
 * blocks of them. Without `uses_thread`, or if none can be started, it only calls sorter_next. */
NEVER_NULL struct sorter_feed *sorter_feed_new(struct sorter *sorter, bool uses_thread);
bool sorter_feed_next(struct sorter_feed *feed, struct sorted_record *record, struct error *err);
/* May come before the last record. */
void sorter_feed_free(struct sorter_feed *feed);
