#include "engine/topic/offsets.h"

#include <stdlib.h>

static int64_t lower(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static struct partition_offsets *partition_at(struct partition_offsets **partitions, size_t *count,
                                              int32_t partition)
{
    while (*count <= (size_t)partition)
        ARRAY_PUSH(*partitions, *count)->to_store = INT64_MAX;
    return &(*partitions)[partition];
}

struct partition_offsets *offsets_add(struct stream_facts *facts, int32_t partition)
{
    return partition_at(&facts->offsets, &facts->offset_count, partition);
}

void offsets_prepare(struct materializer *materializer)
{
    const struct materializer_request *request = materializer->request;
    const struct sink_position *sink = request->sink;
    const struct connector *current = request->streams[request->stream_count - 1].connector;
    /* A sink had an earlier connector's topic before it began with this one's. */
    for (size_t i = 0; i < request->stream_count; i++)
        materializer->streams[i].has_sink = sink && request->streams[i].connector == current;
    for (size_t i = 0; sink && i < sink->partition_count; i++) {
        const struct sink_partition *given = &sink->partitions[i];
        struct partition_offsets *offsets =
            offsets_add(&materializer->streams[given->stream], given->id);
        offsets->applied = given->next;
        offsets->of_sink = given->last;
    }
}

int64_t *offsets_to_read_from(const struct stream_facts *facts)
{
    int64_t *from = mem_alloc(facts->offset_count + 1, sizeof *from);
    for (size_t i = 0; i < facts->offset_count; i++) {
        const struct partition_offsets *offsets = &facts->offsets[i];
        from[i] = offsets->stored;
        if (offsets->of_store.hash)
            from[i] = lower(from[i], offsets->of_store.offset);
        if (offsets->of_sink.hash)
            from[i] = lower(from[i], offsets->of_sink.offset);
    }
    return from;
}

static bool contradicts(struct known_record known, struct known_record found)
{
    return known.hash && known.offset == found.offset && known.hash != found.hash;
}

static void keep_later(struct known_record *last, struct known_record record)
{
    if (record.hash && (!last->hash || record.offset >= last->offset))
        *last = record;
}

bool tracker_admit(struct offset_tracker *tracker, const struct stream_facts *facts,
                   const struct log_record *record)
{
    const struct partition_offsets *known = offsets_of(facts, record->partition);
    struct known_record found = {record->offset, log_record_hash(record)};
    tracker->differs_from_store |= contradicts(known->of_store, found);
    tracker->differs_from_sink |= contradicts(known->of_sink, found);
    keep_later(
        &partition_at(&tracker->partitions, &tracker->partition_count, record->partition)->last,
        found);
    return record->offset >= known->stored;
}

static void add_lag(struct topic_lag *whole, const struct topic_lag *part)
{
    bool is_older = part->oldest_unapplied != whole->oldest_unapplied
                        ? part->oldest_unapplied < whole->oldest_unapplied
                        : part->partition < whole->partition;
    if (part->unapplied && (!whole->unapplied || is_older)) {
        whole->oldest_unapplied = part->oldest_unapplied;
        whole->stream = part->stream;
        whole->partition = part->partition;
    }
    whole->unapplied += part->unapplied;
    if (part->last_sent > whole->last_sent) {
        whole->last_sent = part->last_sent;
        whole->last_changed = part->last_changed;
    }
}

void tracker_note_change(struct offset_tracker *tracker, const struct stream_facts *facts,
                         const struct log_record *record, const struct change *change)
{
    int64_t changed = (int64_t)change->position.time;
    bool shows_delay = changed && change->operation != OPERATION_READ;
    add_lag(&tracker->lag,
            &(struct topic_lag){.unapplied =
                                    !sink_has_applied(facts, record->partition, record->offset),
                                .oldest_unapplied = record->time ? record->time : changed,
                                .partition = record->partition,
                                .last_sent = shows_delay ? record->time : 0,
                                .last_changed = changed});
}

void tracker_hold_back(struct offset_tracker *tracker, int32_t partition, int64_t offset)
{
    struct partition_offsets *offsets =
        partition_at(&tracker->partitions, &tracker->partition_count, partition);
    offsets->to_store = lower(offsets->to_store, offset);
}

void tracker_note_entry(struct offset_tracker *tracker, const struct topic_entry *entry)
{
    /* A tombstone that has no position goes with its delete. */
    bool is_settled =
        entry->placement == PLACED_BEFORE ||
        (entry->placement == PLACED_NOWHERE && entry->operation == OPERATION_TOMBSTONE);
    bool is_truncate = entry->operation == OPERATION_TRUNCATE;
    if (!is_settled || (is_truncate && !entry->order.major))
        tracker_hold_back(tracker, entry->partition, entry->offset);
    if (is_truncate)
        *ARRAY_PUSH(tracker->truncates, tracker->truncate_count) = (struct seen_truncate){
            entry->order, entry->partition, entry->offset, entry->placement == PLACED_BEFORE};
}

void tracker_close(struct offset_tracker *tracker, struct materializer *materializer,
                   struct stream_facts *facts)
{
    for (size_t i = 0; i < tracker->partition_count; i++) {
        struct partition_offsets *offsets = offsets_add(facts, (int32_t)i);
        offsets->to_store = lower(offsets->to_store, tracker->partitions[i].to_store);
        keep_later(&offsets->last, tracker->partitions[i].last);
    }
    for (size_t i = 0; i < tracker->truncate_count; i++)
        *ARRAY_PUSH(facts->truncates, facts->truncate_count) = tracker->truncates[i];
    tracker->lag.stream = (size_t)(facts - materializer->streams);
    add_lag(&materializer->summary.lag, &tracker->lag);
    materializer->is_other_topic |= tracker->differs_from_store;
    if (tracker->differs_from_sink)
        materializer->summary.sink_problem = SINK_OF_OTHER_TOPIC;
    free(tracker->partitions);
    free(tracker->truncates);
}

static const struct log_partition *find_partition(const struct log_extent *extent, size_t id)
{
    for (size_t i = 0; i < extent->partition_count; i++) {
        if ((size_t)extent->partitions[i].id == id)
            return &extent->partitions[i];
    }
    return NULL;
}

static void conclude_partition(struct materializer *materializer, struct stream_facts *facts,
                               size_t id)
{
    struct materializer_summary *summary = &materializer->summary;
    struct partition_offsets *offsets = &facts->offsets[id];
    const struct log_partition *found = find_partition(&facts->extent, id);
    struct log_partition range = found ? *found : (struct log_partition){0};
    /* A file has no trace of a partition once all its records are gone. */
    if (!found && !materializer->request->log->ops->knows_start_offsets)
        range.start = range.end = offsets->stored;
    materializer->is_other_topic |=
        range.end < offsets->stored ||
        (found && offsets->of_store.hash && range.end <= offsets->of_store.offset);
    materializer->has_deleted_start |= range.start > 0;
    if (summary->is_resumed && range.start > offsets->stored)
        summary->conditions |= CONDITION_LOST_RECORDS;
    offsets->to_store = lower(offsets->to_store, range.end);
    keep_later(&offsets->last, offsets->of_store);
    if (!facts->has_sink)
        return;
    if (offsets->applied < range.start) {
        materializer->sink_lost_records = true;
        offsets->applied = range.start;
    }
    if (offsets->applied > range.end)
        summary->sink_problem = SINK_OF_OTHER_TOPIC;
    else if (offsets->applied < offsets->stored && !summary->sink_problem)
        summary->sink_problem = SINK_BEHIND_STORE;
    offsets->to_store = lower(offsets->to_store, offsets->applied);
}

/* Compaction removes a delete in time. A stored row would outlive it. */
static void note_unread_gaps(struct materializer *materializer)
{
    struct materializer_summary *summary = &materializer->summary;
    int64_t span = 0;
    bool may_be_compacted = false;
    for (size_t i = 0; i < materializer->request->stream_count; i++) {
        const struct stream_facts *facts = &materializer->streams[i];
        may_be_compacted |= facts->extent.may_be_compacted;
        for (size_t j = 0; j < facts->extent.partition_count; j++) {
            const struct log_partition *range = &facts->extent.partitions[j];
            span += range->end - lower(range->end, offsets_of(facts, range->id)->stored);
        }
    }
    summary->may_lack_deletes =
        summary->is_resumed && may_be_compacted && (int64_t)summary->counters[COUNT_READ] < span;
    if (summary->may_lack_deletes && materializer->request->doubts_store)
        summary->conditions |= CONDITION_LOST_RECORDS;
}

void offsets_conclude(struct materializer *materializer)
{
    note_unread_gaps(materializer);
    for (size_t i = 0; i < materializer->request->stream_count; i++) {
        struct stream_facts *facts = &materializer->streams[i];
        facts->extent.may_be_compacted |= facts->was_compacted;
        for (size_t j = 0; j < facts->extent.partition_count; j++)
            offsets_add(facts, facts->extent.partitions[j].id);
        for (size_t id = 0; id < facts->offset_count; id++)
            conclude_partition(materializer, facts, id);
    }
}
