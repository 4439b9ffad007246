/* Under a deferrable key, a transaction may give a row a key before the row that had it gives it
 * up. Compaction keeps only a key's last record, which is then the older row's delete. */
#pragma once

#include "cdc/encoder.h"

enum { TAKEN_KEY_BITS = 1 << 16 };

/* A bit for each key that a row has taken in the open transaction. Starts zeroed. */
struct taken_key_filter {
    uint8_t bits[TAKEN_KEY_BITS / 8];
    bool is_used;
    bool is_incomplete; /* an earlier run published some of the transaction's changes */
};

void taken_key_filter_reset(struct taken_key_filter *filter);
/* Notes the key that the change takes, and says whether the key that it gives up may have been
 * taken earlier. It errs towards yes. */
bool taken_key_filter_add(struct taken_key_filter *filter, const struct row_change *change);
