/* What reading shows about offsets: how far the sink is behind, and how far the store may go. */
#pragma once

#include "engine/topic/internal.h"

/* What one worker has seen of one stream. Starts zeroed. */
struct offset_tracker {
    struct partition_offsets *partitions; /* by number; only `last` and `to_store` are set */
    size_t partition_count;
    struct seen_truncate *truncates;
    size_t truncate_count;
    struct topic_lag lag;
    bool differs_from_store, differs_from_sink;
};

/* Adds the partition if it is new. Not while the stream is being read. */
NEVER_NULL struct partition_offsets *offsets_add(struct stream_facts *facts, int32_t partition);
/* Takes the sink's offsets from the request. */
void offsets_prepare(struct materializer *materializer);
/* For a log_scan; the caller frees it. */
NEVER_NULL int64_t *offsets_to_read_from(const struct stream_facts *facts);

/* For each record. False if the store has it already. */
bool tracker_admit(struct offset_tracker *tracker, const struct stream_facts *facts,
                   const struct log_record *record);
/* Then for one that was read. */
void tracker_note_change(struct offset_tracker *tracker, const struct stream_facts *facts,
                         const struct log_record *record, const struct change *change);
/* And for one of the table's generation. */
void tracker_note_entry(struct offset_tracker *tracker, const struct topic_entry *entry);
/* Neither the record nor a later one of its partition may be stored. */
void tracker_hold_back(struct offset_tracker *tracker, int32_t partition, int64_t offset);
/* Adds what it has seen to the materializer, and frees it. */
void tracker_close(struct offset_tracker *tracker, struct materializer *materializer,
                   struct stream_facts *facts);

/* Once every stream has been read. */
void offsets_conclude(struct materializer *materializer);
