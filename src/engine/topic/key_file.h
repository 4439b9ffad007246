/* The store's files: replayed keys in the order of their hashes, in blocks with checksums.
 *
 *   block   length of the items (4 bytes), their XXH3 seeded with the file's id (8), items
 *   item    its length (4), the key's hash (16), its kind (1), the rest; see stored_key.c
 *
 * Numbers are little-endian. A file has one run of blocks for each shard. */
#pragma once

#include <endian.h>

#include "engine/topic/internal.h"

enum { KEY_BLOCK_ITEMS = 8192, KEY_ITEM_HEAD = 21 };

enum key_kind {
    KEY_ROW,     /* there is nothing to know but its row, so it is scanned where it lies */
    KEY_DELETED, /* kept for a while, in case its records are sent again */
    KEY_OTHER,   /* it is replayed in every run */
    KEY_VOID,    /* nothing is left of it */
};

struct key_range {
    int descriptor;
    uint64_t id, start, end;
};

/* The caller sets `unread`, and zeroes the rest. */
struct key_cursor {
    struct key_range unread;
    struct key_range block_place; /* of the items in `block` */
    struct buffer block;
    struct slice item; /* data is NULL after the last */
    size_t index;      /* of the item in its block */
    uint128 hash;
};

/* A damaged file is ERROR_READ. */
bool key_cursor_next(struct key_cursor *cursor, struct error *err);
/* Replaces the buffer's contents. */
bool key_range_read(struct key_range range, struct buffer *out, struct error *err);

/* The caller sets `written`, and zeroes the rest. */
struct key_writer {
    struct key_range written;
    struct buffer block;
    size_t block_items;
    uint64_t items;
};

bool key_writer_add(struct key_writer *writer, struct slice item, struct error *err);
bool key_writer_flush(struct key_writer *writer, struct error *err);

static inline struct slice key_item_at(const char *at)
{
    uint32_t length;
    memcpy(&length, at, sizeof length);
    return (struct slice){at, le32toh(length)};
}

static inline enum key_kind key_item_kind(struct slice item)
{
    return (enum key_kind)item.data[KEY_ITEM_HEAD - 1];
}

/* Empties the buffer, and begins an item in it. */
void key_item_begin(struct buffer *item, uint128 hash, enum key_kind kind);
struct slice key_item_end(struct buffer *item);

/* The rows of the store's base that no new record concerns. Any thread may add or read. */
struct kept_rows {
    pthread_mutex_t lock;
    struct kept_block {
        struct key_range place;
        uint64_t bitmap; /* where its bitmap is in `bitmaps` */
    } *blocks;
    size_t block_count;
    struct spill *bitmaps; /* of KEY_BLOCK_ITEMS bits each, set for an item that is kept */
    _Atomic uint64_t rows;
};

/* stored_key.c */

/* Of a KEY_ROW or KEY_DELETED. Returns where its cells start. */
const char *stored_key_row(struct slice item, struct row_head *head);
/* The position of its last record. */
struct change_order stored_key_order(struct slice item, size_t *stream);
/* Replaces references to the old rows of key changes, which only this run can follow. The item may
 * then be in `spare`. */
bool stored_key_resolve(const struct materializer *leader, struct slice *item, struct buffer *spare,
                        struct error *err);
