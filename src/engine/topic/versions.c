/* The versions that a key had before its last, in the sink's view. One that the sink may still hold
 * is allowed: a record that it may not have applied replaced it, or one that is sent again did. */
#include <stdlib.h>

#include "engine/topic/replay.h"

/* Comes before each version's cells. */
struct version_head {
    uint32_t length;
    uint32_t has_marks;
};

static struct spill *spill_of(const struct replay *replay)
{
    return replay->materializer->versions[replay->shard];
}

static uint64_t versions_end(const struct replay *replay)
{
    return spill_size(spill_of(replay)) + replay->versions.length;
}

bool versions_flush(struct replay *replay, struct error *err)
{
    struct slice pending = buffer_slice(&replay->versions);
    replay->versions.length = 0;
    return !pending.length || spill_append(spill_of(replay), pending, err);
}

static bool is_in_window(const struct replay *replay, const struct topic_entry *entry)
{
    return !sink_has_applied(&replay->materializer->streams[entry->stream], entry->partition,
                             entry->offset);
}

bool versions_add(struct replay *replay, const struct history *history,
                  const struct topic_entry *entry, struct error *err)
{
    struct key_versions *versions = &replay->key.versions;
    if (versions->start == versions->end)
        versions->start = versions->allowed = versions->end = versions_end(replay);
    if (history->has_row) {
        struct version_head head = {(uint32_t)history->cells.length,
                                    history->last.flags & ENTRY_HAS_MARKS};
        buffer_add(&replay->versions, &head, sizeof head);
        buffer_add_slice(&replay->versions, buffer_slice(&history->cells));
        versions->end = versions_end(replay);
    } else {
        versions->was_absent = versions->may_be_absent = true;
    }
    if (is_in_window(replay, entry)) {
        replay->key.is_in_window = true;
    } else if (!history->behind) {
        versions->allowed = versions->end;
        versions->may_be_absent = false;
    }
    return replay->versions.length < FILE_BLOCK_BYTES || versions_flush(replay, err);
}

void versions_add_copy(struct replay *replay, const struct topic_entry *entry)
{
    struct key_versions *versions = &replay->key.versions;
    bool is_delete = entry->operation == OPERATION_DELETE;
    versions->lost_copies |= is_delete;
    if (is_in_window(replay, entry))
        ++*(is_delete ? &versions->more_copies : &versions->fewer_copies);
}

static enum doubt doubt_about_sink(const struct replay *replay, const struct history *history)
{
    const struct replay_key *key = &replay->key;
    const struct materializer *view = replay->materializer;
    if (history->shared_in || (history->was_shared && key->is_in_window))
        return DOUBT_ORDER;
    if (replay->history_count > 1 && key->is_in_window)
        return DOUBT_ORDER;
    if (key->is_stale_in_store && history->behind)
        return DOUBT_REPLAY;
    if (!key->is_stored && replay_is_before(view, &history->last, view->forgotten))
        return DOUBT_REPLAY;
    bool may_be_compacted = view->streams[history->last.stream].extent.may_be_compacted;
    return key->is_in_window && may_be_compacted ? DOUBT_COMPACTED : DOUBT_NONE;
}

bool versions_finish(struct replay *replay, const struct history *history, struct key_note *note)
{
    struct key_versions *versions = &note->versions;
    *versions = replay->key.versions;
    versions->shard = replay->shard;
    if (history && !note->doubt)
        note->doubt = doubt_about_sink(replay, history);
    /* The versions of several partitions are not in the order of time. */
    if (replay->history_count > 1) {
        versions->allowed = versions->end;
        versions->may_be_absent = false;
    }
    return versions->start < versions->end || versions->may_be_absent || versions->lost_copies ||
           versions->fewer_copies;
}

bool materializer_visit_versions(const struct materializer *view, const struct key_note *note,
                                 version_visitor *visit, void *context, struct error *err)
{
    const struct key_versions *versions = &note->versions;
    struct spill *spill = view->versions[versions->shard];
    struct value *cells = mem_alloc(view->column_count, sizeof *cells);
    struct buffer window = {0};
    struct arena arena = {0};
    bool ok = true, wants_more = true;
    size_t wanted = FILE_BLOCK_BYTES;
    for (uint64_t start = versions->start; ok && wants_more && start < versions->end;) {
        size_t length = size_min(wanted, versions->end - start), at = 0;
        ok = spill_read(spill, start, buffer_reserve(&window, length), length, err);
        for (struct version_head head; ok && wants_more && at + sizeof head <= length;) {
            memcpy(&head, window.data + at, sizeof head);
            wanted = size_max(FILE_BLOCK_BYTES, sizeof head + head.length);
            if (at + sizeof head + head.length > length)
                break;
            arena_reset(&arena);
            cells_unpack(window.data + at + sizeof head, cells, view->column_count);
            ok = !head.has_marks || materializer_resolve_marks(view, cells, &arena, err);
            wants_more = ok && visit(context, cells, start + at >= versions->allowed);
            at += sizeof head + head.length;
        }
        start += at;
    }
    arena_free(&arena);
    buffer_free(&window);
    free(cells);
    return ok;
}
