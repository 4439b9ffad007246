/* One reading of the topic serves up to three views: the table at the cutoff, what the sink should
 * hold, and what is stored for the next run. Either of the first two may be ahead of the other, so
 * the third ends, in each partition, at the earlier of them. */
#include "engine/topic/replay.h"

static struct materializer *view_new(const struct materializer *leader, enum view_kind kind)
{
    struct materializer *view = materializer_new(leader->request, kind);
    struct materializer_summary *summary = &view->summary;
    view->streams = leader->streams;
    view->store = leader->store;
    view->kept = leader->kept;
    view->last_truncate = view->stored_truncate = leader->stored_truncate;
    view->forgotten = leader->forgotten;
    view->last_change = leader->last_change;
    view->last_snapshot = leader->last_snapshot;
    summary->conditions = leader->summary.conditions & LASTING_CONDITIONS;
    summary->is_resumed = leader->summary.is_resumed;
    summary->is_store_verified = leader->summary.is_store_verified;
    memcpy(summary->traits, leader->summary.traits, view->column_count * sizeof *summary->traits);
    return view;
}

static void add_truncate_to_sink(struct materializer *view, const struct stream_facts *facts,
                                 const struct seen_truncate *truncate)
{
    const struct sink_position *sink = view->request->sink;
    bool is_applied = sink_has_applied(facts, truncate->partition, truncate->offset);
    /* `apply` may commit an emptied table before it moves past the record. */
    if (is_applied || !sink->is_exact || !order_compare(truncate->order, sink->truncate))
        order_keep_later(&view->last_truncate, truncate->order);
    if (!is_applied && !sink->is_exact)
        view->summary.conditions |= CONDITION_TRUNCATE_IN_WINDOW;
}

static void add_truncate_to_store(struct materializer *view, const struct stream_facts *facts,
                                  const struct seen_truncate *truncate)
{
    if (truncate->offset < offsets_of(facts, truncate->partition)->to_store)
        order_keep_later(&view->last_truncate, truncate->order);
    else /* other partitions may have gone past it */
        view->splits_changes |= truncate->is_before_cutoff;
}

void materializer_add_views(struct materializer *leader)
{
    const struct materializer_request *request = leader->request;
    struct materializer *sink = NULL, *store = NULL;
    if (request->sink && !leader->summary.sink_problem) {
        sink = leader->views[VIEW_SINK] = view_new(leader, VIEW_SINK);
        sink->new_halves = leader->new_halves;
        sink->old_halves = leader->old_halves;
    }
    if (leader->store)
        store = leader->views[VIEW_STORE] = view_new(leader, VIEW_STORE);
    for (const struct stream_facts *facts = leader->streams;
         facts < leader->streams + request->stream_count; facts++) {
        for (size_t i = 0; sink && i < facts->truncate_count; i++)
            add_truncate_to_sink(sink, facts, &facts->truncates[i]);
        for (size_t i = 0; store && i < facts->truncate_count; i++)
            add_truncate_to_store(store, facts, &facts->truncates[i]);
        if (sink && facts->extent.may_be_compacted)
            sink->summary.conditions |= CONDITION_COMPACTED;
    }
    if (sink && leader->sink_lost_records)
        sink->summary.conditions |= CONDITION_LOST_RECORDS;
    if (sink && sink->last_truncate.major)
        sink->summary.conditions |= CONDITION_TRUNCATED;
    /* A truncate that the sink has not reached does not make up for deleted records. */
    if (sink && leader->has_deleted_start && !leader->summary.is_resumed &&
        order_compare(sink->last_truncate, leader->last_truncate) < 0)
        sink->summary.conditions |= CONDITION_DELETED_PREFIX;
}

/* The two halves of a key change must be stored together if the new one needs the old one's row.
 * The changes of a row with no key must be stored in the order of their positions. */
static bool place_in_store(struct replay *replay, const struct stream_facts *facts,
                           const struct topic_entry *entry)
{
    bool is_stored = entry->offset < offsets_of(facts, entry->partition)->to_store;
    bool is_half = entry->flags & ENTRY_MAY_CHANGE_KEY;
    if (is_half && is_stored && operation_removes_row(entry->operation))
        order_keep_later(&replay->last_old_half, entry->order);
    if (!is_stored && entry->placement != PLACED_BEFORE)
        return false;
    if (is_half && !is_stored && entry->flags & ENTRY_HAS_PLACEHOLDERS)
        order_keep_earlier(&replay->first_new_half, entry->order);
    struct change_order *first_unstored = &replay->key.first_unstored;
    if (entry->flags & ENTRY_IS_KEYLESS && !is_stored)
        order_keep_earlier(first_unstored, entry->order);
    else if (first_unstored->major && order_compare(entry->order, *first_unstored) > 0)
        replay->splits_changes = true;
    return is_stored;
}

bool view_place(struct replay *replay, struct topic_entry *entry)
{
    const struct materializer *view = replay->materializer;
    const struct stream_facts *facts = &view->streams[entry->stream];
    if (view->kind == VIEW_STORE)
        return place_in_store(replay, facts, entry);
    bool is_applied = sink_has_applied(facts, entry->partition, entry->offset);
    /* Even `apply` may hold such a LOB: its offset goes back for one that came before its row. */
    if (!is_applied && view->request->streams[entry->stream].lob_column != NO_COLUMN)
        replay->key.doubt = DOUBT_LOB_UNAPPLIED;
    if (entry->placement != PLACED_ELSEWHERE)
        entry->placement =
            is_applied || !view->request->sink->is_exact ? PLACED_BEFORE : PLACED_AFTER;
    entry->flags &= (uint8_t)~ENTRY_IS_UNFENCED_INCREMENT;
    return true;
}
