/* Each key's entries, in the order of the log, leave a row or none. */
#include "engine/topic/replay.h"

#include <stdlib.h>

#include "engine/topic/store.h"

static struct order_id id_of(const struct topic_entry *entry)
{
    return (struct order_id){.order = entry->order,
                             .identity = entry->identity,
                             .is_unique = entry->flags & (ENTRY_IS_UNIQUE | ENTRY_IS_EXACT)};
}

static enum order_verdict against_order(const struct materializer *materializer,
                                        const struct topic_entry *entry, struct change_order order)
{
    const struct stream_facts *facts = &materializer->streams[entry->stream];
    const struct connector *connector = materializer->request->streams[entry->stream].connector;
    struct truncate_position truncate = {.order = order};
    struct position position = {.kind = connector->profile->position_kind,
                                .order = entry->order,
                                .previous_commit = entry->previous_commit,
                                .is_exact = entry->flags & ENTRY_IS_EXACT};
    struct order_progress partition = {0};
    if (order_announces_snapshot(truncate.order, materializer->last_snapshot)) {
        int64_t start = (size_t)entry->partition < facts->partition_count
                            ? facts->snapshot_starts[entry->partition]
                            : -1;
        truncate.is_snapshot = entry->offset >= start;
        if (start >= 0 && entry->offset >= start)
            partition.highest = materializer->last_snapshot;
    }
    return order_against_truncate(&truncate, &partition, &position, entry->operation);
}

static enum order_verdict against_truncate(const struct materializer *materializer,
                                           const struct topic_entry *entry)
{
    return against_order(materializer, entry, materializer->last_truncate);
}

bool replay_is_before(const struct materializer *view, const struct topic_entry *entry,
                      struct change_order order)
{
    return order.major && order_may_skip(against_order(view, entry, order));
}

static void keep_cells(struct buffer *kept, struct slice cells)
{
    kept->length = 0;
    buffer_add_slice(kept, cells);
}

/* Counts the entry, and says whether it is to be applied. */
static bool admit(struct replay *replay, const struct topic_entry *entry)
{
    uint64_t *counters = replay->counters;
    bool counts = !(entry->flags & ENTRY_IS_FIRST_HALF);
    if (placement_is_applied(entry->placement)) {
        counters[COUNT_APPLIED] += counts;
        counters[COUNT_SNAPSHOT_ROWS] += entry->operation == OPERATION_READ;
        counters[COUNT_NO_COMMIT_POSITION] += counts && entry->placement == PLACED_UNSURE;
        return !replay_is_before(replay->materializer, entry, replay->materializer->last_truncate);
    }
    bool is_lob = replay->materializer->request->streams[entry->stream].lob_column != NO_COLUMN;
    if (entry->placement == PLACED_AFTER) {
        counters[COUNT_AFTER_POINT] += counts;
        if (!replay->materializer->streams[entry->stream].extent.may_be_compacted)
            return false;
        replay->key.doubt = DOUBT_COMPACTED;
    } else if (entry->placement == PLACED_MEANWHILE) {
        counters[COUNT_NO_COMMIT_POSITION] += counts;
        replay->conditions |= CONDITION_NOT_QUIET;
        replay->key.doubt = DOUBT_NO_COMMIT_POSITION;
    } else {
        counters[COUNT_NO_POSITION] += counts;
    }
    if (!replay->named.length && !is_lob)
        keep_cells(&replay->named, entry->cells);
    return false;
}

static enum doubt doubt_of(const struct materializer *materializer, const struct topic_entry *entry)
{
    if (entry->placement == PLACED_UNSURE)
        return DOUBT_NO_COMMIT_POSITION;
    if (entry->flags & ENTRY_IS_UNFENCED_INCREMENT &&
        entry->order.major >= materializer->last_change.major)
        return DOUBT_INCREMENTAL_SNAPSHOT;
    if (entry->order.major)
        return against_truncate(materializer, entry) == ORDER_AMBIGUOUS ? DOUBT_ORDER : DOUBT_NONE;
    if (entry->operation == OPERATION_TOMBSTONE &&
        materializer->streams[entry->stream].has_envelopes)
        return DOUBT_BARE_TOMBSTONE;
    bool is_unordered = against_truncate(materializer, entry) == ORDER_UNDECIDED;
    return is_unordered && operation_has_new_row(entry->operation) ? DOUBT_ORDER : DOUBT_NONE;
}

/* Older records are a replay if they lead back to the newest, and otherwise out of order. */
static void track_order(struct replay *replay, struct history *history,
                        const struct topic_entry *entry)
{
    if (!entry->order.major || !operation_has_image(entry->operation))
        return;
    enum order_verdict verdict = order_of_key(history->highest, id_of(entry));
    if (entry->operation == OPERATION_READ) {
        replay->counters[COUNT_REPLAYED] += history->is_applied &&
                                            history->last.operation == OPERATION_READ &&
                                            !order_compare(history->last.order, entry->order);
        if (verdict == ORDER_SUPERSEDED)
            history->behind++;
        else
            history->behind = 0;
        return;
    }
    if (verdict == ORDER_SUPERSEDED) {
        history->behind++;
        return;
    }
    bool is_again = verdict == ORDER_DUPLICATE;
    replay->counters[is_again ? COUNT_REPLAYED : COUNT_OUT_OF_ORDER] += history->behind + is_again;
    history->behind = 0;
    history->highest = id_of(entry);
}

/* Whether the stored row has had the change already. */
static bool repeats_stored(const struct replay *replay, const struct topic_entry *entry)
{
    return entry->order.major && order_compare(entry->order, replay->key.stored_order) <= 0;
}

/* Puts a row in `history`, with its placeholders replaced from `older` or, for the new half of a
 * key change, by a reference to the old half's row. That row is gone once both halves are stored,
 * so a half that is sent again keeps the values that it got then. */
static void fill_placeholders(struct replay *replay, struct history *history,
                              const struct topic_entry *entry, const struct history *older)
{
    size_t count = replay->materializer->column_count;
    char reference[1 + sizeof entry->identity] = {MARK_OLD_ROW};
    memcpy(reference + 1, &entry->identity, sizeof entry->identity);
    bool is_create =
        entry->operation == OPERATION_CREATE && !(older->has_row && repeats_stored(replay, entry));
    bool has_older = !is_create && older->has_row;
    cells_unpack(entry->cells.data, replay->cells, count);
    if (has_older)
        cells_unpack(older->cells.data, replay->old_cells, count);
    for (size_t i = 0; i < count; i++) {
        if (mark_of(&replay->cells[i]) != MARK_PLACEHOLDER)
            continue;
        if (is_create && entry->flags & ENTRY_MAY_CHANGE_KEY)
            replay->cells[i] =
                value_of_slice(VALUE_UNKNOWN, (struct slice){reference, sizeof reference});
        else if (has_older && mark_of(&replay->old_cells[i]) != MARK_ABSENT)
            replay->cells[i] = replay->old_cells[i];
    }
    replay->spare.length = 0;
    cells_pack(&replay->spare, replay->cells, count);
    struct buffer filled = replay->spare;
    replay->spare = history->cells;
    history->cells = filled;
    history->has_filled = true;
}

struct history *replay_add_history(struct replay *replay, const struct topic_entry *entry)
{
    if (replay->history_count == replay->history_capacity)
        ARRAY_PUSH(replay->histories, replay->history_capacity)->is_applied = false;
    struct history *history = &replay->histories[replay->history_count++];
    *history = (struct history){
        .last = *entry, .cells = history->cells, .other_cells = history->other_cells};
    history->cells.length = 0;
    return history;
}

/* The first may be a stored one, of any partition. */
static struct history *history_for(struct replay *replay, const struct topic_entry *entry)
{
    for (size_t i = replay->history_count; i--;) {
        const struct topic_entry *last = &replay->histories[i].last;
        if (entry->flags & ENTRY_IS_KEYLESS ||
            (last->stream == entry->stream && last->partition == entry->partition))
            return &replay->histories[i];
    }
    return replay_add_history(replay, entry);
}

/* Whether to skip the entry: a tombstone after its delete, or another table's delete. */
static bool is_redundant(struct replay *replay, struct history *history,
                         const struct topic_entry *entry)
{
    if (entry->operation == OPERATION_TOMBSTONE) {
        replay->counters[history->follows_foreign_delete ? COUNT_OTHER_TABLES : COUNT_TOMBSTONES]++;
        return history->follows_delete;
    }
    history->follows_delete = entry->operation == OPERATION_DELETE;
    return history->follows_foreign_delete = entry->placement == PLACED_ELSEWHERE;
}

/* Where a key is checked only at the end of a statement or transaction, a row may be created with
 * it before the row that had it is deleted. True if the entry is such a delete, and is dealt with.
 */
static bool track_shared_key(struct replay *replay, struct history *history,
                             const struct topic_entry *entry, bool is_new)
{
    bool is_shared = entry->transaction && entry->transaction == history->shared_in;
    if (entry->operation == OPERATION_DELETE && is_shared) {
        history->shared_in = 0;
        if (entry->image == history->created_image) {
            keep_cells(&history->cells, buffer_slice(&history->other_cells));
            history->last = history->other_last;
        }
        return true;
    }
    if (entry->operation == OPERATION_UPDATE && !entry->transaction && history->shared_in)
        history->created_image = 0;
    if (!entry->transaction || entry->operation == OPERATION_DELETE || !history->has_row || !is_new)
        return false;
    if (is_shared)
        replay->key.doubt = DOUBT_ORDER;
    keep_cells(&history->other_cells, buffer_slice(&history->cells));
    history->other_last = history->last;
    history->shared_in = entry->transaction;
    history->created_image = entry->image;
    history->was_shared = true;
    return false;
}

static bool apply_keyed(struct replay *replay, const struct topic_entry *entry, struct error *err)
{
    struct materializer *materializer = replay->materializer;
    struct history *history = history_for(replay, entry);
    if (is_redundant(replay, history, entry) || !admit(replay, entry))
        return true;
    bool is_new = !order_may_skip(order_of_key(history->highest, id_of(entry)));
    track_order(replay, history, entry);
    /* Replaying such a key's records would not end the same. */
    if (history->was_shared && !is_new && entry->operation != OPERATION_READ)
        return true;
    if (track_shared_key(replay, history, entry, is_new))
        return true;
    if (materializer->kind == VIEW_SINK && !versions_add(replay, history, entry, err))
        return false;
    bool is_removal = operation_removes_row(entry->operation);
    bool is_stored_again = !is_new && repeats_stored(replay, entry);
    if (is_removal && history->has_row && materializer->key_changes &&
        entry->flags & ENTRY_MAY_CHANGE_KEY && !is_stored_again &&
        !key_change_save_old_row(materializer, entry, buffer_slice(&history->cells), err))
        return false;
    replay->counters[COUNT_PLACEHOLDERS] += !is_removal && entry->flags & ENTRY_HAS_PLACEHOLDERS;
    if (!is_removal && entry->flags & ENTRY_HAS_PLACEHOLDERS)
        fill_placeholders(replay, history, entry, history);
    else if (!is_removal || !history->cells.length)
        keep_cells(&history->cells, entry->cells);
    history->first = history->is_applied ? history->first : entry->order;
    history->is_applied = true;
    history->has_row = !is_removal;
    history->doubt = doubt_of(materializer, entry);
    history->last = *entry;
    return true;
}

/* A run sends each copy at most once, so there are as many as the run that sent the most. */
static enum order_verdict count_in_run(struct run_counts *counts, uint64_t run)
{
    size_t i = 0;
    while (i < counts->count && counts->runs[i] != run)
        i++;
    if (i == RUN_LIMIT)
        return ORDER_UNDECIDED;
    if (i == counts->count) {
        counts->runs[counts->count++] = run;
        counts->sent[i] = 0;
    }
    if (++counts->sent[i] <= counts->applied)
        return ORDER_DUPLICATE;
    counts->applied++;
    return ORDER_NEW;
}

/* The store has no more than a row's last change, so an earlier one is known by its position. */
static bool repeats_stored_change(struct replay *replay, const struct topic_entry *entry)
{
    const struct materializer *view = replay->materializer;
    struct replay_key *key = &replay->key;
    struct change_order forgotten = {view->forgotten.major, view->forgotten.minor + 1};
    if (!replay_is_before(view, entry, key->is_stored ? key->stored_order : forgotten))
        return false;
    key->doubt = DOUBT_COPIES;
    if (!replay->named.length)
        keep_cells(&replay->named, entry->cells);
    replay->counters[COUNT_REPLAYED] += !(entry->flags & ENTRY_IS_FIRST_HALF);
    return true;
}

/* Entries come in the order of their positions, so a replayed one follows its original. */
static void apply_keyless(struct replay *replay, const struct topic_entry *entry)
{
    const struct materializer *materializer = replay->materializer;
    struct history *history = history_for(replay, entry);
    if (!admit(replay, entry) || repeats_stored_change(replay, entry))
        return;
    const struct topic_entry *last = &history->last;
    bool is_read = entry->operation == OPERATION_READ;
    enum order_verdict verdict = ORDER_NEW;
    if (history->is_applied && !is_read && last->operation == entry->operation)
        verdict = order_of_equal_rows(id_of(last), id_of(entry));
    if (verdict == ORDER_NEW) {
        replay->run_counts.count = replay->run_counts.applied = 0;
        count_in_run(&replay->run_counts, entry->run);
    } else if (verdict == ORDER_UNDECIDED && entry->run && last->run) {
        verdict = count_in_run(&replay->run_counts, entry->run);
    }
    if (verdict == ORDER_DUPLICATE) {
        replay->counters[COUNT_REPLAYED] += !(entry->flags & ENTRY_IS_FIRST_HALF);
        return;
    }
    bool overlaps_snapshot =
        is_read ? history->is_applied && order_compare(last->order, entry->order) != 0
                : order_compare(entry->order, materializer->last_snapshot) <= 0;
    /* After an upgrade, a change may have been sent both with an id and without. */
    bool gains_id = history->is_applied && last->operation == entry->operation &&
                    (entry->flags & ~last->flags & ENTRY_IS_EXACT);
    if (verdict == ORDER_UNDECIDED ||
        ((overlaps_snapshot || gains_id) && !materializer->request->generation.number))
        replay->key.doubt = DOUBT_COPIES;
    else if (!replay->key.doubt)
        replay->key.doubt = doubt_of(materializer, entry);
    if (materializer->kind == VIEW_SINK)
        versions_add_copy(replay, entry);
    replay->key.copies += entry->operation == OPERATION_DELETE ? -1 : 1;
    keep_cells(&history->cells, entry->cells);
    history->is_applied = true;
    history->has_row = replay->key.copies > 0;
    history->last = *entry;
}

static void apply_lob(struct replay *replay, const struct topic_entry *entry)
{
    replay->counters[COUNT_TOMBSTONES] += entry->operation == OPERATION_TOMBSTONE;
    if (!admit(replay, entry))
        return;
    if (entry->placement == PLACED_UNSURE)
        replay->key.doubt = DOUBT_NO_COMMIT_POSITION;
    keep_cells(&replay->lobs[entry->stream], entry->cells);
    replay->key.has_lobs = true;
}

static int compare_histories(const void *a, const void *b)
{
    const struct history *left = a, *right = b;
    if (left->is_applied != right->is_applied)
        return left->is_applied - right->is_applied;
    if (left->last.stream != right->last.stream)
        return left->last.stream - right->last.stream;
    int comparison = order_compare(left->last.order, right->last.order);
    return comparison ? comparison : left->last.partition - right->last.partition;
}

/* A key that is in several partitions ends as the one with the latest position says. */
static struct history *fold_histories(struct replay *replay)
{
    struct history *histories = replay->histories;
    size_t count = replay->history_count;
    if (count > 1)
        qsort(histories, count, sizeof *histories, compare_histories);
    bool is_split = false;
    for (size_t i = 1; i < count; i++) {
        struct history *older = &histories[i - 1], *newer = &histories[i];
        if (!older->is_applied)
            continue;
        if (older->last.stream == newer->last.stream) {
            is_split = true;
            bool is_interleaved = order_compare(newer->first, older->last.order) < 0;
            if (order_of_key(id_of(&older->last), id_of(&newer->last)) == ORDER_UNDECIDED ||
                (is_interleaved && newer->has_filled))
                replay->key.doubt = DOUBT_ORDER;
        }
        if (newer->has_row && newer->last.flags & ENTRY_HAS_PLACEHOLDERS) {
            newer->last.cells = buffer_slice(&newer->cells);
            fill_placeholders(replay, newer, &newer->last, older);
            newer->doubt = newer->doubt ? newer->doubt : older->doubt;
        }
    }
    for (size_t i = 0; i < count; i++)
        replay->counters[COUNT_OUT_OF_ORDER] += histories[i].behind;
    replay->counters[COUNT_KEYS_IN_SEVERAL_PARTITIONS] += is_split;
    return count && histories[count - 1].is_applied ? &histories[count - 1] : NULL;
}

static void add_row_with_marks(struct replay *replay, const struct history *history)
{
    const struct materializer_request *request = replay->materializer->request;
    cells_unpack(history->cells.data, replay->cells, replay->materializer->column_count);
    for (size_t i = 0; i < request->stream_count; i++) {
        size_t column = request->streams[i].lob_column;
        if (column != NO_COLUMN && replay->lobs[i].length)
            cells_unpack(replay->lobs[i].data, &replay->cells[column], 1);
        else if (column != NO_COLUMN)
            replay->cells[column] = value_null();
    }
    for (size_t i = 0; i < replay->materializer->column_count; i++)
        replay->absent_rows[i] += mark_of(&replay->cells[i]) == MARK_ABSENT;
    cells_pack(&replay->row_block, replay->cells, replay->materializer->column_count);
}

static bool add_row(struct replay *replay, const struct history *history, struct error *err)
{
    const struct topic_entry *last = &history->last;
    struct row_head head;
    memset(&head, 0, sizeof head);
    head.offset = last->offset;
    head.copies = last->flags & ENTRY_IS_KEYLESS ? (uint64_t)replay->key.copies : 1;
    head.partition = last->partition;
    head.operation = last->operation;
    head.has_marks = last->flags & ENTRY_HAS_MARKS;
    buffer_add(&replay->row_block, &head, sizeof head);
    if (head.has_marks || replay->key.has_lobs)
        add_row_with_marks(replay, history);
    else
        buffer_add_slice(&replay->row_block, buffer_slice(&history->cells));
    replay->rows += head.copies;
    return replay->row_block.length < FILE_BLOCK_BYTES ||
           block_file_add(&replay->materializer->rows, &replay->row_block, err);
}

static bool add_note(struct replay *replay, const struct history *history, struct error *err)
{
    struct key_note note;
    memset(&note, 0, sizeof note);
    note.doubt = replay->key.doubt || !history ? replay->key.doubt : history->doubt;
    if (history) {
        note.is_stale = history->behind > 0;
        note.is_deleted = !history->has_row && !(history->last.flags & ENTRY_IS_KEYLESS);
        note.partition = history->last.partition;
        note.offset = history->last.offset;
    }
    struct slice cells = buffer_slice(history ? &history->cells : &replay->named);
    bool has_versions =
        replay->materializer->kind == VIEW_SINK && versions_finish(replay, history, &note);
    if (!cells.length || (!has_versions && !note.doubt && !note.is_stale && !note.is_deleted))
        return true;
    replay->doubts[note.doubt]++;
    replay->materializer->note_count++;
    buffer_add(&replay->note_block, &note, sizeof note);
    buffer_add_slice(&replay->note_block, cells);
    return replay->note_block.length < FILE_BLOCK_BYTES ||
           block_file_add(&replay->materializer->notes, &replay->note_block, err);
}

bool replay_finish_key(struct replay *replay, uint128 key_hash, struct error *err)
{
    const struct history *history = fold_histories(replay);
    bool ok = replay->materializer->kind == VIEW_STORE
                  ? replay_store_key(replay, history, key_hash, err)
                  : (!history || !history->has_row || add_row(replay, history, err)) &&
                        add_note(replay, history, err);
    for (size_t i = 0; replay->key.has_lobs && i < replay->materializer->request->stream_count; i++)
        replay->lobs[i].length = 0;
    replay->history_count = replay->named.length = 0;
    replay->key = (struct replay_key){0};
    return ok;
}

bool replay_entry(struct replay *replay, const struct topic_entry *entry, struct error *err)
{
    if (replay->materializer->request->streams[entry->stream].lob_column != NO_COLUMN)
        apply_lob(replay, entry);
    else if (entry->flags & ENTRY_IS_KEYLESS)
        apply_keyless(replay, entry);
    else
        return apply_keyed(replay, entry, err);
    return true;
}

bool replay_flush(struct replay *replay, struct error *err)
{
    struct materializer *view = replay->materializer;
    return block_file_add(&view->rows, &replay->row_block, err) &&
           block_file_add(&view->notes, &replay->note_block, err) && versions_flush(replay, err) &&
           key_writer_flush(&replay->writer, err);
}

void replay_close(struct replay *replay)
{
    struct materializer *view = replay->materializer;
    if (view->kind == VIEW_STORE) {
        view->store->changed[replay->shard] = replay->writer.written;
        view->stored_keys += replay->writer.items;
        view->splits_changes |= replay->splits_changes;
        order_keep_later(&view->last_old_half, replay->last_old_half);
        order_keep_earlier(&view->first_new_half, replay->first_new_half);
    }
    struct materializer_summary *summary = &replay->materializer->summary;
    for (size_t i = 0; i < COUNTERS; i++)
        summary->counters[i] += replay->counters[i];
    for (size_t i = DOUBT_NONE + 1; i < DOUBT_COUNT; i++)
        summary->doubts[i] += replay->doubts[i];
    for (size_t i = 0; i < replay->materializer->column_count; i++)
        summary->absent_rows[i] += replay->absent_rows[i];
    summary->conditions |= replay->conditions;
    summary->rows += replay->rows;
    for (size_t i = 0; i < replay->history_capacity; i++) {
        buffer_free(&replay->histories[i].cells);
        buffer_free(&replay->histories[i].other_cells);
    }
    for (size_t i = 0; i < replay->materializer->request->stream_count; i++)
        buffer_free(&replay->lobs[i]);
    buffer_free(&replay->row_block);
    buffer_free(&replay->note_block);
    buffer_free(&replay->spare);
    buffer_free(&replay->versions);
    buffer_free(&replay->writer.block);
    buffer_free(&replay->named);
    free(replay->histories);
    free(replay->lobs);
    free(replay->cells);
    free(replay->old_cells);
    free(replay->absent_rows);
}

void replay_init(struct replay *replay, struct materializer *view, unsigned shard)
{
    *replay =
        (struct replay){.materializer = view,
                        .shard = shard,
                        .absent_rows = mem_alloc(view->column_count, sizeof(uint64_t)),
                        .cells = mem_alloc(view->column_count, sizeof(struct value)),
                        .old_cells = mem_alloc(view->column_count, sizeof(struct value)),
                        .lobs = mem_alloc(view->request->stream_count, sizeof(struct buffer))};
    if (view->kind == VIEW_STORE)
        replay->writer.written.descriptor = view->store->changed[shard].descriptor;
}
