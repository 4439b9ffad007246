/* The changes that a topic's partitions have had, within a range of positions. It moves forward as
 * it fills. To judge a change outside the range, the caller starts it again there and rereads the
 * partitions, so nothing of it is saved and no answer is a guess. */
#pragma once

#include "cdc/order.h"
#include "command/apply/lookup.h"

struct seen_change {
    uint128 id;
    struct change_order order;
    uint64_t bits;  /* which of 64 consecutive changes of `capture`'s have come */
    uint32_t count; /* copies */
    int32_t partition;
    bool has_placeholder;
};

/* Zeroed but for `limit`, it covers every position. */
struct change_window {
    size_t limit;                /* of entries */
    struct change_order floor;   /* the first position that it covers */
    struct change_order ceiling; /* the first beyond it; zero if there is none */
    bool is_filling;             /* when full, it gives up the latest changes and not the oldest */
    bool has_unplaced;           /* it has every change with no key and no position */
    struct lookup by_id;
    struct seen_change **entries;
    size_t count;
    struct arena arena;
};

enum { CHANGE_WINDOW_MEMORY_PER_ENTRY = 2048 }; /* of --memory, as each topic may have a window */

/* Empties it, to cover all from that position on. */
void change_window_start(struct change_window *window, struct change_order floor);
bool change_window_covers(const struct change_window *window, struct change_order order);
/* Narrows the range if it is full, which moves the entries. */
bool change_window_make_room(struct change_window *window, struct error *err);
/* Adds a zeroed entry if there is none. */
NEVER_NULL struct seen_change *change_window_entry(struct change_window *window, uint128 id,
                                                   struct change_order order);
