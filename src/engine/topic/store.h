/* A replayed table on disk, so that the next run reads only the records that follow it.
 *
 * A table has three files, named for a hash of its name and topics. STEM.json says what the rows
 * were made from and where they end in each partition. STEM.base-N has every key as of some run,
 * and STEM.recent-N those that have changed since. N is 0 or 1: a new file takes the other number,
 * and counts only once STEM.json has been replaced, so a crash leaves the old store or the new one.
 */
#pragma once

#include <stdatomic.h>

#include "engine/topic/key_file.h"

enum { STORE_FORMAT = 1 };
enum store_level { STORE_BASE, STORE_RECENT, STORE_LEVELS };

struct store_file {
    int descriptor; /* or -1 */
    int64_t number, keys;
    struct key_range shards[SHARD_LIMIT];
};

struct topic_store {
    char *stem;
    struct arena arena;
    const struct json *manifest; /* NULL if there is none, or it was discarded */
    struct store_file levels[STORE_LEVELS];
    /* For each of the table's columns, its place among the `column_count` stored ones, or
     * NO_COLUMN. NULL if they are the same. */
    size_t *columns, column_count;
    atomic_bool is_damaged;
    struct key_range changed[SHARD_LIMIT]; /* what the store's view wrote, in nameless files */
};

/* NULL on failure. */
struct topic_store *store_open(const struct materializer_request *request, struct error *err);
void store_close(struct topic_store *store); /* accepts NULL */
/* Starts the materializer from the stored rows, if they are of use to its request. */
void store_resume(struct topic_store *store, struct materializer *leader);
/* The stored rows are wrong, and anything may replace them. */
void store_discard(struct topic_store *store, const char *table, const char *why);

/* Between the store's own files. */

/* The caller frees it. */
NEVER_NULL char *store_path(const struct topic_store *store, enum store_level level,
                            int64_t number);
/* What must not change between the runs that share a store. The caller frees it. */
NEVER_NULL char *store_fingerprint(const struct materializer_request *request);
int64_t store_column_kind(const struct column *column);
