/* The smallest hashes of the rows in a table's snapshot. Those of a partitioned table are all among
 * its partitions'. */
#pragma once

#include "cdc/record.h"

enum { SNAPSHOT_SAMPLE_SIZE = 8 };

/* Starts zeroed. */
struct snapshot_sample {
    uint64_t position, rows;
    uint64_t columns;                      /* a hash of their names, in any order */
    uint64_t hashes[SNAPSHOT_SAMPLE_SIZE]; /* ascending */
    size_t count;
};

/* Takes a snapshot's row. Of any other change it notes only the columns, if they are not known. */
void snapshot_sample_add(struct snapshot_sample *sample, const struct connector *connector,
                         const struct change *change);
/* Whether `part` may be of rows that `whole` has too. If so, `*shared` has a bit for each of the
 * whole's hashes that they both have. */
bool snapshot_sample_is_part(const struct snapshot_sample *part,
                             const struct snapshot_sample *whole, unsigned *shared);
void snapshot_sample_save(const struct snapshot_sample *sample, struct arena *arena,
                          struct json *table);
void snapshot_sample_load(struct snapshot_sample *sample, const struct json *table);
