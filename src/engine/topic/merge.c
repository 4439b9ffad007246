/* The second phase, for each shard: merges the new entries with the store's keys, and gives each
 * key to the replay of every view. A stored row that no entry concerns is left where it lies. */
#include <stdlib.h>

#include "base/threads.h"
#include "engine/topic/replay.h"
#include "engine/topic/store.h"

struct key_merge {
    _Alignas(64) struct replay replays[VIEW_KINDS];
    size_t view_count;
    struct materializer *leader;
    struct sorter *sorter;
    struct topic_entry entry; /* the next, if there `is_entry` */
    bool is_entry;
    struct key_cursor cursors[STORE_LEVELS];

    bool loads_every_key;
    struct key_range kept_place; /* the base's block that `kept` is of */
    uint8_t kept[KEY_BLOCK_ITEMS / 8];
    uint64_t kept_rows;
};

static bool next_entry(struct key_merge *merge, struct error *err)
{
    struct sorted_record record;
    if (!sorter_next(merge->sorter, &record, err))
        return false;
    merge->is_entry = record.bytes.data != NULL;
    if (merge->is_entry)
        entry_unpack(record, &merge->entry);
    return true;
}

static bool next_stored(struct key_merge *merge, struct key_cursor *cursor, struct error *err)
{
    if (key_cursor_next(cursor, err))
        return true;
    merge->leader->store->is_damaged = true;
    return false;
}

static bool flush_kept(struct key_merge *merge, struct error *err)
{
    if (!merge->kept_rows)
        return true;
    struct kept_rows *kept = merge->leader->kept;
    struct kept_block block = {merge->kept_place, spill_claim(kept->bitmaps, sizeof merge->kept)};
    pthread_mutex_lock(&kept->lock);
    *ARRAY_PUSH(kept->blocks, kept->block_count) = block;
    pthread_mutex_unlock(&kept->lock);
    kept->rows += merge->kept_rows;
    bool ok = spill_write(kept->bitmaps, block.bitmap,
                          (struct slice){(char *)merge->kept, sizeof merge->kept}, err);
    memset(merge->kept, 0, sizeof merge->kept);
    merge->kept_rows = 0;
    return ok;
}

/* Passes the base's rows that come before any other key that is waiting. */
static bool keep_rows(struct key_merge *merge, struct error *err)
{
    struct key_cursor *base = &merge->cursors[STORE_BASE], *recent = &merge->cursors[STORE_RECENT];
    uint128 limit = merge->is_entry ? merge->entry.key_hash : ~(uint128)0;
    if (recent->item.data && recent->hash < limit)
        limit = recent->hash;
    while (base->item.data && base->hash < limit && key_item_kind(base->item) == KEY_ROW) {
        if (base->block_place.start != merge->kept_place.start && !flush_kept(merge, err))
            return false;
        struct row_head head;
        stored_key_row(base->item, &head);
        merge->kept_place = base->block_place;
        merge->kept[base->index / 8] |= (uint8_t)(1 << base->index % 8);
        merge->kept_rows += head.copies;
        if (!next_stored(merge, base, err))
            return false;
    }
    return true;
}

/* False if there is none. */
static bool find_next_key(const struct key_merge *merge, uint128 *hash)
{
    bool is_found = merge->is_entry;
    *hash = merge->entry.key_hash;
    for (const struct key_cursor *cursor = merge->cursors; cursor < merge->cursors + STORE_LEVELS;
         cursor++) {
        if (cursor->item.data && (!is_found || cursor->hash < *hash)) {
            *hash = cursor->hash;
            is_found = true;
        }
    }
    return is_found;
}

/* A recent key stands in place of the base's. */
static bool load_key(struct key_merge *merge, uint128 hash, struct error *err)
{
    bool is_loaded = false;
    for (size_t level = STORE_LEVELS; level--;) {
        struct key_cursor *cursor = &merge->cursors[level];
        if (!cursor->item.data || cursor->hash != hash)
            continue;
        for (size_t i = 0; !is_loaded && i < merge->view_count; i++)
            replay_load_key(&merge->replays[i], cursor->item);
        is_loaded = true;
        if (!next_stored(merge, cursor, err))
            return false;
    }
    return true;
}

static bool merge_key(struct key_merge *merge, uint128 hash, struct error *err)
{
    bool ok = load_key(merge, hash, err);
    while (ok && merge->is_entry && merge->entry.key_hash == hash) {
        ok = replay_entry(&merge->replays[0], &merge->entry, err);
        for (size_t i = 1; ok && i < merge->view_count; i++) {
            struct topic_entry entry = merge->entry;
            ok = !view_place(&merge->replays[i], &entry) ||
                 replay_entry(&merge->replays[i], &entry, err);
        }
        ok = ok && next_entry(merge, err);
    }
    for (size_t i = 0; ok && i < merge->view_count; i++)
        ok = replay_finish_key(&merge->replays[i], hash, err);
    return ok;
}

static bool merge_shard(struct parallel *parallel, unsigned shard, struct error *err)
{
    struct key_merge *merge = &((struct key_merge *)parallel->context)[shard];
    bool ok = next_entry(merge, err);
    for (size_t level = 0; ok && merge->leader->summary.is_resumed && level < STORE_LEVELS;
         level++) {
        merge->cursors[level].unread = merge->leader->store->levels[level].shards[shard];
        ok = next_stored(merge, &merge->cursors[level], err);
    }
    for (uint128 hash; ok && !parallel->stopping;) {
        ok = merge->loads_every_key || keep_rows(merge, err);
        if (!ok || !find_next_key(merge, &hash))
            break;
        ok = merge_key(merge, hash, err);
    }
    for (size_t i = 0; ok && i < merge->view_count; i++)
        ok = replay_flush(&merge->replays[i], err);
    return ok && flush_kept(merge, err);
}

static void merge_init(struct key_merge *merge, struct materializer *leader, unsigned shard)
{
    *merge = (struct key_merge){.leader = leader,
                                .sorter = leader->shards[shard],
                                .loads_every_key = leader->store && leader->store->columns};
    for (size_t kind = 0; kind < VIEW_KINDS; kind++) {
        struct materializer *view = leader->views[kind];
        if (!view)
            continue;
        replay_init(&merge->replays[merge->view_count++], view, shard);
        merge->loads_every_key |= order_compare(view->last_truncate, view->stored_truncate) != 0;
    }
}

bool materializer_replay(struct materializer *leader, struct error *err)
{
    for (size_t kind = 0; kind < VIEW_KINDS; kind++) {
        struct materializer *view = leader->views[kind];
        if (view && view->new_halves)
            view->key_changes = disk_hash_new(view->old_halves * 2, view->request->work_dir);
    }
    struct key_merge *merges =
        aligned_alloc(_Alignof(struct key_merge), leader->shard_count * sizeof *merges);
    if (!merges)
        mem_exhausted();
    for (unsigned i = 0; i < leader->shard_count; i++)
        merge_init(&merges[i], leader, i);
    bool ok = parallel_run(&(struct parallel){.work = merge_shard, .context = merges},
                           leader->shard_count, err);
    for (struct key_merge *merge = merges; merge < merges + leader->shard_count; merge++) {
        for (size_t i = 0; i < merge->view_count; i++)
            replay_close(&merge->replays[i]);
        for (size_t level = 0; level < STORE_LEVELS; level++)
            buffer_free(&merge->cursors[level].block);
    }
    for (size_t kind = 0; kind < VIEW_KINDS; kind++) {
        if (leader->views[kind])
            leader->views[kind]->summary.rows += leader->kept->rows;
    }
    free(merges);
    return ok;
}
