/* The first phase: each record becomes an entry, placed against the cutoff, in a sorter. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/topic/offsets.h"
#include "engine/topic/record_row.h"

/* A record's tree may take many times its bytes. */
enum { RECORD_SHARE = 8, PROGRESS_STEP = 4096 };

struct partition_facts {
    int64_t first_offset;
    struct change_order first_order;
    uint64_t snapshot; /* the position of its latest snapshot row */
    int64_t snapshot_start;
    int64_t end_before, end_past; /* after its last record on each side of the point */
};

/* What one worker has seen of one stream. */
struct collect_counts {
    uint64_t counters[COUNTERS];
    unsigned conditions;
    struct change_order last_truncate, last_change, last_snapshot, snapshot_start, snapshot_end;
    uint64_t new_halves, old_halves, unsure, after, highest_generation;
    bool has_envelopes;
    struct partition_facts *partitions; /* by number */
    size_t partition_count;
    char *unreadable; /* the first, by partition and offset */
    int32_t unreadable_partition;
    int64_t unreadable_offset;
};

struct collect_worker {
    _Alignas(64) struct change_reader changes;
    struct topic_row reader;
    struct strings unknown_fields;
    struct buffer packed;
    struct collect_counts counts;
    struct offset_tracker tracker;
    bool has_sorter_failed;
};

struct collection {
    struct materializer *materializer;
    const struct topic_stream *stream;
    struct collect_worker *workers;
    const struct connector *current_connector; /* that of the last stream */
    const struct stream_facts *tracked;        /* NULL if nothing needs its offsets */
};

/* One record on its way. */
struct collect_job {
    const struct collection *collection;
    struct collect_worker *worker;
    struct change change;
    struct topic_entry entry;
};

static void keep_larger(int64_t *largest, int64_t number)
{
    *largest = number > *largest ? number : *largest;
}

static bool names_another(struct slice named, const char *own)
{
    return named.length && own && !slice_equal(named, slice_of(own)) && !slice_is_word(named, own);
}

static enum placement place(const struct collect_job *job, const struct log_record *record)
{
    const struct change *change = &job->change;
    const struct topic_stream *stream = job->collection->stream;
    const struct cutoff *point = job->collection->materializer->request->point;
    enum cutoff_side relation =
        cutoff_relate(point, &change->position, change->operation == OPERATION_READ);
    if (relation == RELATION_AFTER)
        return PLACED_AFTER;
    if (relation == RELATION_BEFORE || stream->is_settled)
        return PLACED_BEFORE;
    bool lacks_position = change->position.kind == POSITION_NONE ||
                          (point->kind == POSITION_WAL && relation == RELATION_BEGUN_BEFORE);
    if (lacks_position && point->kind != POSITION_NONE && change->format == FORMAT_ENVELOPE &&
        change->operation != OPERATION_TOMBSTONE && !change->is_incremental)
        return PLACED_NOWHERE;
    if (point->follows_mark)
        return record->is_early ? PLACED_BEFORE : PLACED_MEANWHILE;
    return relation == RELATION_BEGUN_BEFORE || change->format == FORMAT_CONFLUENT ? PLACED_UNSURE
                                                                                   : PLACED_NOWHERE;
}

static struct partition_facts *partition_facts(struct collect_counts *counts, int32_t partition)
{
    while (counts->partition_count <= (size_t)partition)
        ARRAY_PUSH(counts->partitions, counts->partition_count)->first_offset = INT64_MAX;
    return &counts->partitions[partition];
}

static void note_snapshot_row(struct partition_facts *partition, uint64_t snapshot, int64_t offset)
{
    if (snapshot > partition->snapshot ||
        (snapshot == partition->snapshot && offset < partition->snapshot_start)) {
        partition->snapshot = snapshot;
        partition->snapshot_start = offset;
    }
}

static void note_position(struct collect_job *job, bool is_early)
{
    const struct change *change = &job->change;
    const struct topic_entry *entry = &job->entry;
    const struct cutoff *point = job->collection->materializer->request->point;
    struct collect_counts *counts = &job->worker->counts;
    struct partition_facts *partition = partition_facts(counts, entry->partition);
    if (entry->offset < partition->first_offset && change->operation != OPERATION_TOMBSTONE) {
        partition->first_offset = entry->offset;
        partition->first_order = entry->order;
    }
    bool is_late = entry->placement == PLACED_AFTER || entry->placement == PLACED_MEANWHILE;
    if (entry->placement == PLACED_AFTER && entry->order.major > point->place)
        keep_larger(&partition->end_past, entry->offset + 1);
    else if (entry->placement != PLACED_AFTER && change->operation != OPERATION_TOMBSTONE)
        keep_larger(&partition->end_before, entry->offset + 1);
    if (is_early && entry->placement == PLACED_AFTER && cutoff_precedes(point, &change->position))
        counts->conditions |= CONDITION_OTHER_HISTORY;
    counts->after += entry->placement == PLACED_AFTER;
    counts->unsure += entry->placement == PLACED_UNSURE;
    if (change->operation == OPERATION_READ && is_late)
        counts->conditions |= CONDITION_LATE_SNAPSHOT;
    else if (change->operation == OPERATION_READ)
        order_keep_later(&counts->last_snapshot, entry->order);
    else if (entry->placement == PLACED_BEFORE)
        order_keep_later(&counts->last_change, entry->order);
    if (change->operation == OPERATION_READ)
        note_snapshot_row(partition, entry->order.major, entry->offset);
    if (change->starts_snapshot)
        order_keep_later(&counts->snapshot_start, entry->order);
    if (change->ends_snapshot)
        order_keep_later(&counts->snapshot_end, entry->order);
}

static void note_truncate(struct collect_job *job)
{
    struct collect_counts *counts = &job->worker->counts;
    enum placement placement = job->entry.placement;
    if (placement == PLACED_AFTER) {
        counts->counters[COUNT_AFTER_POINT]++;
    } else if (!placement_is_applied(placement) || !job->entry.order.major) {
        counts->counters[COUNT_NO_POSITION]++;
    } else {
        counts->counters[COUNT_TRUNCATES]++;
        counts->counters[COUNT_APPLIED]++;
        order_keep_later(&counts->last_truncate, job->entry.order);
    }
}

static bool add_entry(struct collect_job *job, const struct value *cells, struct error *err)
{
    const struct materializer *materializer = job->collection->materializer;
    struct collect_worker *worker = job->worker;
    worker->packed.length = 0;
    entry_pack(&worker->packed, &job->entry);
    cells_pack(&worker->packed, cells,
               job->collection->stream->lob_column == NO_COLUMN ? materializer->column_count : 1);
    if (job->entry.flags & ENTRY_MAY_CHANGE_KEY) {
        worker->counts.old_halves += operation_removes_row(job->entry.operation);
        worker->counts.new_halves +=
            job->entry.operation == OPERATION_CREATE && job->entry.flags & ENTRY_HAS_PLACEHOLDERS;
    }
    struct sorter *shard =
        materializer->shards[(uint32_t)job->entry.key_hash % materializer->shard_count];
    worker->has_sorter_failed =
        !sorter_add(shard, (unsigned)(worker - job->collection->workers),
                    (uint64_t)(job->entry.key_hash >> 64), buffer_slice(&worker->packed), err);
    return !worker->has_sorter_failed;
}

/* Returns entry flags. */
static unsigned complete_new_row(struct collect_job *job)
{
    struct collect_worker *worker = job->worker;
    if (job->entry.placement != PLACED_AFTER)
        cdc_row_note_unknown_fields(&worker->reader.row, &worker->unknown_fields);
    return topic_row_complete(&worker->reader, worker->reader.row.after);
}

/* See apply_keyed in replay.c. */
static void note_image(struct collect_job *job, struct document image)
{
    job->entry.transaction = order_transaction(&job->change.position);
    if (job->entry.transaction)
        job->entry.image =
            change_image_hash(job->collection->stream->connector, &job->change, image);
}

/* The record has no key, so its images say which rows it concerns. */
static bool add_by_images(struct collect_job *job, struct error *err)
{
    struct collect_worker *worker = job->worker;
    struct topic_row *reader = &worker->reader;
    const struct cdc_row *row = &reader->row;
    struct topic_entry *entry = &job->entry;
    if (!topic_row_read(reader, &job->change, NO_COLUMN, err))
        return false;
    bool is_keyless = !row->key_count;
    uint128 (*hash_of)(struct topic_row *, const struct value *) =
        is_keyless ? topic_row_hash : topic_row_key_hash;
    enum operation operation = job->change.operation;
    worker->counts.conditions |= is_keyless ? 0 : CONDITION_KEYED;
    unsigned own = entry->flags | (is_keyless ? ENTRY_IS_KEYLESS : 0);
    unsigned old_flags = row->has_before ? topic_row_complete(reader, row->before) : 0;
    unsigned flags = operation == OPERATION_DELETE ? 0 : complete_new_row(job);
    if (is_keyless && (flags | old_flags) & ENTRY_HAS_PLACEHOLDERS)
        return error_set(err, ERROR_READ,
                         "it has no key, and a placeholder for a value; give the table a key, or "
                         "leave the column out with --ignore-column");
    uint128 key_hash = operation == OPERATION_DELETE ? 0 : hash_of(reader, row->after);
    entry->key_hash = row->has_before ? hash_of(reader, row->before) : key_hash;
    entry->run = is_keyless ? job->change.position.run : 0;
    bool moves = entry->key_hash != key_hash;
    if (moves) {
        if (!is_keyless)
            note_image(job, job->change.before);
        entry->operation = OPERATION_DELETE;
        entry->flags = own | old_flags | (operation == OPERATION_UPDATE ? ENTRY_IS_FIRST_HALF : 0);
        if (!add_entry(job, row->before, err))
            return false;
    } else if (row->has_before && is_keyless) {
        worker->counts
            .counters[entry->placement == PLACED_AFTER ? COUNT_AFTER_POINT : COUNT_APPLIED]++;
        return true;
    }
    entry->key_hash = key_hash;
    entry->operation = operation;
    entry->flags = own | flags;
    if (!is_keyless && (moves || operation == OPERATION_CREATE))
        note_image(job, job->change.after);
    return operation == OPERATION_DELETE || add_entry(job, row->after, err);
}

/* After the table's key has gained columns, an older record's row is known by the new key. */
static const struct value *choose_key(struct collect_job *job)
{
    const struct materializer_request *request = job->collection->materializer->request;
    struct cdc_row *row = &job->worker->reader.row;
    unsigned *conditions = &job->worker->counts.conditions;
    if (row->opaque_key || job->entry.placement == PLACED_ELSEWHERE)
        return row->key_cells;
    bool is_narrow = row->key_count < request->key_count;
    *conditions |= is_narrow ? CONDITION_NARROW_KEYS : CONDITION_WHOLE_KEYS;
    if (!is_narrow || !request->widens_keys)
        return row->key_cells;
    if (!operation_has_new_row(job->change.operation)) {
        *conditions |= CONDITION_NARROW_DELETES;
        return row->key_cells;
    }
    for (size_t i = 0; i < request->key_count; i++)
        cdc_row_add_key_column(row, request->key[i]);
    return row->after;
}

static bool add_by_key(struct collect_job *job, struct error *err)
{
    struct collect_worker *worker = job->worker;
    const struct cdc_row *row = &worker->reader.row;
    size_t lob_column = job->collection->stream->lob_column;
    if (!topic_row_read(&worker->reader, &job->change, lob_column, err))
        return job->entry.placement == PLACED_ELSEWHERE;
    job->entry.key_hash = topic_row_key_hash(
        &worker->reader, lob_column == NO_COLUMN ? choose_key(job) : row->key_cells);
    if (job->change.operation == OPERATION_CREATE)
        note_image(job, job->change.after);
    else if (job->change.operation == OPERATION_DELETE)
        note_image(job, job->change.before);
    worker->counts.conditions |= CONDITION_KEYED;
    if (lob_column != NO_COLUMN)
        return add_entry(job, &row->after[lob_column], err);
    if (operation_removes_row(job->change.operation))
        return add_entry(job, row->key_cells, err);
    job->entry.flags |= complete_new_row(job);
    return add_entry(job, row->after, err);
}

/* Another connector may take over from `capture`. Its records have no generation, and follow the
 * snapshot's rows. */
static bool is_of_generation(const struct collect_job *job)
{
    const struct topic_generation *wanted = &job->collection->materializer->request->generation;
    const struct record_id *id = &job->change.id;
    if (id->is_superseded || id->generation || !wanted->number)
        return !id->is_superseded && id->generation == wanted->number;
    bool is_own_topic = job->collection->stream->lob_column == NO_COLUMN &&
                        job->collection->stream->connector == job->collection->current_connector;
    for (size_t i = 0; is_own_topic && i < wanted->end_count; i++) {
        if (wanted->ends[i].id == job->entry.partition)
            return job->entry.offset >= wanted->ends[i].end;
    }
    return job->entry.order.major > wanted->number;
}

static bool collect_change(struct collect_job *job, const struct log_record *record,
                           struct error *err)
{
    const struct change *change = &job->change;
    const struct collection *collection = job->collection;
    const struct captured_table *name = &collection->materializer->request->name;
    struct collect_counts *counts = &job->worker->counts;
    bool has_key = change_key_form(change) != KEY_FORM_NONE;
    bool is_foreign = change->operation == OPERATION_MESSAGE ||
                      names_another(change->table, name->name) ||
                      names_another(change->schema, name->schema) ||
                      names_another(change->database, name->database);
    job->entry = (struct topic_entry){
        .stream = (uint8_t)(collection->stream - collection->materializer->request->streams),
        .operation = change->operation,
        .placement = is_foreign ? PLACED_ELSEWHERE : place(job, record),
        .flags =
            (order_key_change_half(change) != HALF_NONE ? ENTRY_MAY_CHANGE_KEY : 0) |
            (change->position.is_unique ? ENTRY_IS_UNIQUE : 0) |
            (change->position.is_exact ? ENTRY_IS_EXACT : 0) |
            (change->is_incremental &&
                     !(record->is_early && collection->materializer->request->point->follows_mark)
                 ? ENTRY_IS_UNFENCED_INCREMENT
                 : 0),
        .partition = record->partition,
        .offset = record->offset,
        .order = change->position.order,
        .identity = change->position.identity,
        .previous_commit = change->position.is_exact ? 0 : change->position.previous_commit};
    if (is_foreign) {
        counts->counters[COUNT_OTHER_TABLES]++;
        bool has_nameless_tombstone =
            change->operation == OPERATION_DELETE && has_key && !change->key_names_table;
        return !has_nameless_tombstone || add_by_key(job, err);
    }
    counts->conditions |= change->has_id ? CONDITION_HAS_IDS : 0;
    if (!change->id.is_superseded && change->id.generation > counts->highest_generation)
        counts->highest_generation = change->id.generation;
    if (!is_of_generation(job)) {
        counts->counters[COUNT_OTHER_GENERATIONS]++;
        return true;
    }
    counts->has_envelopes |=
        change->format == FORMAT_ENVELOPE && change->operation != OPERATION_TOMBSTONE;
    note_position(job, record->is_early);
    if (collection->tracked)
        tracker_note_entry(&job->worker->tracker, &job->entry);
    if (change->operation == OPERATION_TRUNCATE)
        note_truncate(job);
    else if (has_key)
        return add_by_key(job, err);
    else if (change->operation != OPERATION_TOMBSTONE)
        return add_by_images(job, err);
    else
        counts->counters[COUNT_TOMBSTONES]++;
    return true;
}

static void keep_first_unreadable(struct collect_counts *counts, int32_t partition, int64_t offset,
                                  const char *why)
{
    if (counts->unreadable &&
        (counts->unreadable_partition != partition ? counts->unreadable_partition < partition
                                                   : counts->unreadable_offset <= offset))
        return;
    free(counts->unreadable);
    counts->unreadable = mem_string(why);
    counts->unreadable_partition = partition;
    counts->unreadable_offset = offset;
}

static bool collect_record(void *context, unsigned index, const struct log_record *record,
                           struct error *err)
{
    const struct collection *collection = context;
    struct collect_worker *worker = &collection->workers[index];
    if (collection->tracked && !tracker_admit(&worker->tracker, collection->tracked, record))
        return true;
    struct collect_job job;
    job.collection = collection;
    job.worker = worker;
    _Atomic uint64_t *progress = collection->materializer->request->records_read;
    if (++worker->counts.counters[COUNT_READ] % PROGRESS_STEP == 0 && progress)
        *progress += PROGRESS_STEP;
    bool is_lob = collection->stream->lob_column != NO_COLUMN;
    if ((is_lob ? change_read_lob : change_read)(&worker->changes, record, &job.change, err) &&
        collect_change(&job, record, err)) {
        if (collection->tracked)
            tracker_note_change(&worker->tracker, collection->tracked, record, &job.change);
        return true;
    }
    if (err->kind != ERROR_READ || worker->has_sorter_failed)
        return false;
    tracker_hold_back(&worker->tracker, record->partition, record->offset);
    worker->counts.counters[COUNT_UNREADABLE]++;
    keep_first_unreadable(&worker->counts, record->partition, record->offset, err->text);
    return true;
}

/* Frees the part. */
static void merge_counts(struct collect_counts *whole, struct collect_counts *part)
{
    for (size_t i = 0; i < COUNTERS; i++)
        whole->counters[i] += part->counters[i];
    whole->conditions |= part->conditions;
    order_keep_later(&whole->last_truncate, part->last_truncate);
    order_keep_later(&whole->last_change, part->last_change);
    order_keep_later(&whole->last_snapshot, part->last_snapshot);
    order_keep_later(&whole->snapshot_start, part->snapshot_start);
    order_keep_later(&whole->snapshot_end, part->snapshot_end);
    whole->new_halves += part->new_halves;
    whole->old_halves += part->old_halves;
    whole->unsure += part->unsure;
    whole->after += part->after;
    if (part->highest_generation > whole->highest_generation)
        whole->highest_generation = part->highest_generation;
    whole->has_envelopes |= part->has_envelopes;
    for (size_t i = 0; i < part->partition_count; i++) {
        struct partition_facts *all = partition_facts(whole, (int32_t)i),
                               some = part->partitions[i];
        keep_larger(&all->end_before, some.end_before);
        keep_larger(&all->end_past, some.end_past);
        note_snapshot_row(all, some.snapshot, some.snapshot_start);
        if (some.first_offset < all->first_offset) {
            all->first_offset = some.first_offset;
            all->first_order = some.first_order;
        }
    }
    if (part->unreadable)
        keep_first_unreadable(whole, part->unreadable_partition, part->unreadable_offset,
                              part->unreadable);
    free(part->unreadable);
    free(part->partitions);
}

/* What a deleted prefix held does not matter if all of it came before a truncate or a whole
 * snapshot. */
static bool has_harmful_prefix(const struct log_extent *extent, struct collect_counts *counts)
{
    struct change_order fresh_start = counts->snapshot_end;
    order_keep_later(&fresh_start, counts->last_truncate);
    for (size_t i = 0; i < extent->partition_count; i++) {
        const struct log_partition *partition = &extent->partitions[i];
        struct change_order first = partition_facts(counts, partition->id)->first_order;
        if (partition->start > 0 && (!first.major || first.major >= fresh_start.major))
            return true;
    }
    return false;
}

static void conclude_stream(struct materializer *materializer, size_t index,
                            struct collect_counts *counts)
{
    struct materializer_summary *summary = &materializer->summary;
    struct stream_facts *facts = &materializer->streams[index];
    facts->has_envelopes |= counts->has_envelopes;
    for (size_t i = 0; i < COUNTERS; i++)
        summary->counters[i] += counts->counters[i];
    summary->conditions |= counts->conditions;
    if (counts->unsure && counts->after)
        summary->conditions |= CONDITION_NOT_QUIET;
    if (order_compare(counts->snapshot_start, counts->snapshot_end) > 0 &&
        order_compare(counts->snapshot_start, counts->last_change) > 0)
        summary->conditions |= CONDITION_UNFINISHED_SNAPSHOT;
    if (counts->highest_generation > summary->highest_generation)
        summary->highest_generation = counts->highest_generation;
    for (size_t i = 0; i < counts->partition_count; i++) {
        const struct partition_facts *seen = &counts->partitions[i];
        *ARRAY_PUSH(facts->snapshot_starts, facts->partition_count) =
            seen->snapshot == counts->last_snapshot.major ? seen->snapshot_start : -1;
    }
    if (!summary->is_resumed && has_harmful_prefix(&facts->extent, counts))
        summary->conditions |= CONDITION_DELETED_PREFIX;
    for (size_t i = 0; i < facts->extent.partition_count; i++) {
        const struct partition_facts *seen =
            partition_facts(counts, facts->extent.partitions[i].id);
        /* A partition that ends before the point may be in the middle of a replay. */
        if (seen->end_past <= seen->end_before)
            summary->conditions &= ~(unsigned)CONDITION_CAUGHT_UP;
    }
    order_keep_later(&materializer->last_truncate, counts->last_truncate);
    order_keep_later(&materializer->last_change, counts->last_change);
    order_keep_later(&materializer->last_snapshot, counts->last_snapshot);
    materializer->new_halves += counts->new_halves;
    materializer->old_halves += counts->old_halves;
    if (counts->unreadable && !summary->first_unreadable)
        summary->first_unreadable =
            mem_format("the record at partition %d, offset %" PRId64 " of %s cannot be read: %s",
                       counts->unreadable_partition, counts->unreadable_offset,
                       materializer->request->streams[index].topic, counts->unreadable);
}

static void close_worker(struct materializer *materializer, struct collect_worker *worker,
                         struct collect_counts *whole)
{
    merge_counts(whole, &worker->counts);
    for (size_t i = 0; i < materializer->column_count; i++) {
        struct field_traits *all = &materializer->summary.traits[i],
                            some = worker->reader.traits[i];
        if (some.seen & LOSES_TO_SCALE &&
            (!(all->seen & LOSES_TO_SCALE) || some.rounded_scale < all->rounded_scale))
            all->rounded_scale = some.rounded_scale;
        all->seen |= some.seen;
    }
    for (size_t i = 0; i < worker->unknown_fields.count; i++)
        unknown_fields_add(&materializer->summary.unknown_fields, worker->unknown_fields.items[i]);
    change_reader_free(&worker->changes);
    topic_row_free(&worker->reader);
    strings_free(&worker->unknown_fields);
    buffer_free(&worker->packed);
}

static bool collect_stream(struct materializer *materializer, size_t index, struct error *err)
{
    const struct materializer_request *request = materializer->request;
    const struct topic_stream *stream = &request->streams[index];
    struct collect_worker *workers =
        aligned_alloc(_Alignof(struct collect_worker), request->workers * sizeof *workers);
    if (!workers)
        mem_exhausted();
    for (struct collect_worker *worker = workers; worker < workers + request->workers; worker++) {
        *worker = (struct collect_worker){0};
        change_reader_init(&worker->changes, stream->connector, request->registry);
        topic_row_init(&worker->reader, materializer, stream->connector);
    }
    struct stream_facts *facts = &materializer->streams[index];
    struct collection collection = {
        materializer, stream, workers, request->streams[request->stream_count - 1].connector,
        request->measures_lag || request->sink || materializer->store ? facts : NULL};
    int64_t *from = offsets_to_read_from(facts);
    struct log_scan reading = {.topic = stream->topic,
                               .workers = request->workers,
                               .record_limit = request->memory / RECORD_SHARE,
                               .visit = collect_record,
                               .context = &collection,
                               .from = from,
                               .from_count = facts->offset_count};
    /* A topic is made with its first record. */
    bool ok = log_scan_topic(request->log, &reading, &facts->extent, err);
    free(from);
    if (!ok && err->kind == ERROR_NO_TABLE) {
        ok = true;
        if (stream->lob_column == NO_COLUMN && !materializer->summary.no_topic &&
            !materializer->summary.is_resumed)
            materializer->summary.no_topic = mem_string(err->text);
    }
    struct collect_counts whole = {0};
    for (unsigned i = 0; i < request->workers; i++) {
        tracker_close(&workers[i].tracker, materializer, facts);
        close_worker(materializer, &workers[i], &whole);
    }
    free(workers);
    if (ok)
        conclude_stream(materializer, index, &whole);
    free(whole.partitions);
    free(whole.unreadable);
    return ok;
}

bool materializer_collect(struct materializer *materializer, struct error *err)
{
    materializer->summary.conditions |= CONDITION_CAUGHT_UP;
    offsets_prepare(materializer);
    for (size_t i = 0; i < materializer->request->stream_count; i++) {
        if (!collect_stream(materializer, i, err))
            return false;
    }
    offsets_conclude(materializer);
    return true;
}
