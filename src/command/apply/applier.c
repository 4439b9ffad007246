/* Merging a topic's partitions, and committing what they gave. */
#include "command/apply/applier.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "service/service.h"

enum {
    RECORDS_PER_TURN = 256,
    BYTES_PER_TURN = 1 << 18,

    /* How long a change waits for one in another partition, with nothing else to read. */
    FOLLOWING_TIMEOUT = 300,
    CATCHING_UP_TIMEOUT = 3,
    /* How long a row waits for its unique value to be freed, with nothing else to read. */
    CONFLICT_TIMEOUT = 15,
};

static const double CONFLICT_RETRY_SECONDS = 0.25;

static bool report_bad_record(const struct apply_partition *partition, int64_t offset,
                              struct error *err)
{
    error_prefix(err, "the record at partition %d, offset %" PRId64 " of %s cannot be applied",
                 partition->id, offset, partition->topic);
    return error_advise(err, "to leave it out, give --skip %s:%d:%" PRId64, partition->topic,
                        partition->id, offset);
}

/* Rereads the LOBs whose rows have now come. */
static bool prepare_lobs(struct topic_applier *applier, struct apply_partition *partition,
                         struct error *err)
{
    struct early_lobs *lobs = &partition->early_lobs;
    struct target_table *table = applier->table_count ? *applier->tables : NULL;
    if (table && !early_lobs_prepare(lobs, &table->columns, &table->pending, err))
        return false;
    if (!lobs->must_rewind)
        return true;
    lobs->must_rewind = false;
    if (lobs->rewind_offset < partition->next)
        partition->next = lobs->rewind_offset;
    partition->deleted_key = 0;
    return applier_seek(applier, partition, err);
}

static bool write_batch(struct topic_applier *applier, char **state, struct error *err)
{
    struct target *target = applier->session->context.target;
    bool ok = true;
    for (size_t i = 0; ok && i < applier->table_count; i++)
        ok = target_table_prepare(applier->tables[i], applier->last_time, err);
    for (size_t i = 0; ok && i < applier->partition_count; i++)
        ok = prepare_lobs(applier, applier->partitions[i], err);
    if (!ok || !target->ops->begin(target, err))
        return false;
    /* A file shows a partition only once it has a record. */
    bool may_come_late =
        applier->row_partitions > 1 || (applier->partition_count && applier->partitions[0]->id > 0);
    for (size_t i = 0; ok && i < applier->table_count; i++)
        ok = target_table_write(applier->tables[i], may_come_late, err);
    if (ok && target->ops->commit(target, applier->key, *state = applier_state(applier), err))
        return true;
    target->ops->abandon(target);
    return false;
}

static bool has_staged_table(const struct topic_applier *applier)
{
    for (size_t i = 0; i < applier->table_count; i++) {
        if (applier->tables[i]->columns.is_staged)
            return true;
    }
    return false;
}

static void note_commit(struct topic_applier *applier, char *state)
{
    struct apply_counts *all = applier->session->committed, batch = applier->batch_counts;
    free(applier->saved);
    applier->saved = state;
    for (size_t i = 0; i < applier->table_count; i++)
        target_table_forget_batch(applier->tables[i]);
    for (size_t i = 0; i < applier->partition_count; i++) {
        struct apply_partition *partition = applier->partitions[i];
        partition->committed = partition->next;
        if (!partition->is_behind)
            key_history_clear(&partition->history);
    }
    all->records += batch.records;
    all->replays += batch.replays;
    all->batches++;
    applier->batch_counts = (struct apply_counts){0};
    applier->is_dirty = false;
    applier->may_hold_again = batch.records > 0;
    applier->conflict_since = has_staged_table(applier) ? applier->conflict_since : 0;
    applier->bisect_records -= size_min(applier->bisect_records, batch.records);
    applier->record_limit = (applier->bisect_records + 1) / 2;
    if (applier->session->context.settings->is_verbose)
        log_line(LOG_INFO, "%s: committed %s record%s", applier->topic,
                 text_count(batch.records).text, text_plural(batch.records));
}

bool applier_holds_conflict(struct topic_applier *applier, const struct error *err)
{
    const struct apply_session *session = applier->session;
    const struct apply_settings *settings = session->context.settings;
    if (!target_is_conflict(err) || applier_bytes(applier) > (size_t)settings->memory / 3)
        return false;
    bool has_more = false;
    for (size_t i = 0; i < applier->partition_count; i++) {
        const struct apply_partition *partition = applier->partitions[i];
        has_more |= partition->cursor->position <
                    (applier->conflict_since ? partition->initial_end : partition->cursor->end);
    }
    double now = clock_seconds(), timeout = CONFLICT_TIMEOUT;
    if (settings->is_until_caught_up)
        timeout = session->log->ops->knows_start_offsets ? CATCHING_UP_TIMEOUT : 0;
    if (!applier->conflict_since && settings->is_verbose)
        log_line(LOG_INFO, "%s: waiting for the change that frees a unique value", applier->topic);
    if (has_more || !applier->conflict_since)
        applier->conflict_since = now;
    applier->retry_at = now + CONFLICT_RETRY_SECONDS;
    return has_more || now - applier->conflict_since < timeout;
}

static bool commit(struct topic_applier *applier, bool may_hold, struct error *err)
{
    if (!applier->is_dirty)
        return true;
    char *state = NULL;
    if (write_batch(applier, &state, err)) {
        note_commit(applier, state);
        return true;
    }
    free(state);
    if (err->kind != ERROR_READ || err->retryable || !applier->batch_counts.records)
        return error_wrap(err, "%s", applier->topic);
    if (may_hold && !applier->record_limit && applier_holds_conflict(applier, err))
        return true;
    if (applier->batch_counts.records == 1 && applier->record_limit && applier->may_hold_again &&
        target_is_conflict(err)) {
        applier->may_hold_again = false;
        applier->record_limit = applier->bisect_records = 0;
        return applier_reload(applier, err);
    }
    if (applier->batch_counts.records == 1)
        return report_bad_record(applier->last_partition, applier->last_offset, err);
    applier->may_hold_again &= applier->record_limit > 0;
    applier->bisect_records = applier->batch_counts.records;
    applier->record_limit = applier->bisect_records / 2;
    return applier_reload(applier, err);
}

bool applier_commit(struct topic_applier *applier, struct error *err)
{
    return commit(applier, false, err);
}

bool applier_try_commit(struct topic_applier *applier, struct error *err)
{
    bool is_too_large =
        applier_bytes(applier) > (size_t)applier->session->context.settings->memory / 3;
    if (applier->conflict_since && clock_seconds() < applier->retry_at && !is_too_large)
        return true;
    return commit(applier, true, err);
}

static bool is_waiting(const struct topic_applier *applier, struct apply_partition *partition)
{
    for (size_t i = 0; partition->awaited && i < applier->table_count; i++) {
        if (key_changes_has(&applier->tables[i]->key_changes, partition->awaited))
            partition->awaited = 0;
    }
    return partition->awaited != 0;
}

/* A record that cannot be read is reported when it is taken. */
static bool fetch(struct topic_applier *applier, struct apply_partition *partition,
                  struct error *err)
{
    struct log_cursor *cursor = partition->cursor;
    if (!applier->session->log->ops->next(cursor, 0, err))
        return false;
    struct error unread;
    if (cursor->status == CURSOR_AT_RECORD && applier->partition_count > 1)
        record_id_read(&cursor->record, &partition->id_at_cursor, &partition->has_id_at_cursor,
                       &unread);
    return true;
}

/* Records that are read again must come first. Otherwise the order only saves work. */
static bool comes_before(const struct apply_partition *a, const struct apply_partition *b)
{
    const struct log_record *first = &a->cursor->record, *second = &b->cursor->record;
    if ((first->offset < a->next) != (second->offset < b->next))
        return first->offset < a->next;
    if (a->has_id_at_cursor != b->has_id_at_cursor)
        return b->has_id_at_cursor;
    if (a->has_id_at_cursor)
        return record_id_compare(&a->id_at_cursor, &b->id_at_cursor) < 0;
    if (first->time != second->time)
        return first->time < second->time;
    if (!a->lob_column != !b->lob_column)
        return !a->lob_column;
    if (a->cursor->file_position != b->cursor->file_position)
        return a->cursor->file_position < b->cursor->file_position;
    return first->offset - a->committed < second->offset - b->committed;
}

static double seconds_to_wait(const struct apply_session *session)
{
    if (!session->context.settings->is_until_caught_up)
        return FOLLOWING_TIMEOUT;
    return session->log->ops->knows_start_offsets ? CATCHING_UP_TIMEOUT : 0;
}

static bool has_waited_enough(struct topic_applier *applier)
{
    double now = clock_seconds();
    applier->stuck_since = applier->stuck_since ? applier->stuck_since : now;
    return now - applier->stuck_since >= seconds_to_wait(applier->session);
}

/* The partition whose record is next; NULL while any partition has yet to answer. */
static bool choose(struct topic_applier *applier, struct apply_partition **chosen,
                   struct error *err)
{
    struct apply_partition *waiting = NULL;
    bool is_known = true;
    *chosen = NULL;
    for (size_t i = 0; i < applier->partition_count; i++) {
        struct apply_partition *partition = applier->partitions[i];
        struct log_cursor *cursor = partition->cursor;
        if (cursor->status != CURSOR_AT_RECORD && !fetch(applier, partition, err))
            return error_wrap(err, "partition %d of %s", partition->id, partition->topic);
        cursor->end = cursor->position > cursor->end ? cursor->position : cursor->end;
        is_known &= cursor->status != CURSOR_PENDING;
        struct apply_partition **best = is_waiting(applier, partition) ? &waiting : chosen;
        if (cursor->status == CURSOR_AT_RECORD && (!*best || comes_before(partition, *best)))
            *best = partition;
    }
    if (!is_known || (*chosen && (*chosen)->lob_column && waiting))
        *chosen = NULL;
    if (is_known && !*chosen && waiting && has_waited_enough(applier))
        *chosen = waiting;
    if (!waiting)
        applier->stuck_since = 0;
    return true;
}

void applier_mark_dirty(struct topic_applier *applier)
{
    if (!applier->is_dirty)
        applier->begun = clock_seconds();
    applier->is_dirty = true;
}

static void pass(struct topic_applier *applier, struct apply_partition *partition)
{
    const struct log_record *record = &partition->cursor->record;
    if (record->offset >= partition->next) {
        applier_mark_dirty(applier);
        applier->batch_counts.records++;
        applier->last_partition = partition;
        applier->last_offset = record->offset;
        applier->last_time = record->time;
        partition->next = record->offset + 1;
        partition->known_offset = record->offset;
        partition->known_hash = log_record_hash(record);
        if (record->time > partition->latest_sent)
            partition->latest_sent = record->time;
    }
    log_cursor_advance(partition->cursor);
}

/* The record may have been half taken, so those before it are taken again and committed alone. */
static bool handle_bad_record(struct topic_applier *applier, struct apply_partition *partition,
                              struct error *err)
{
    if (err->kind != ERROR_READ || err->retryable)
        return error_wrap(err, "%s", applier->topic);
    if (!applier->batch_counts.records)
        return report_bad_record(partition, partition->cursor->record.offset, err);
    applier->record_limit = applier->batch_counts.records;
    applier->bisect_records = 0;
    return applier_reload(applier, err);
}

bool applier_advance(struct topic_applier *applier, bool *has_moved, struct error *err)
{
    for (size_t taken = 0, bytes = 0; taken < RECORDS_PER_TURN && bytes < BYTES_PER_TURN; taken++) {
        struct apply_partition *partition;
        if (!choose(applier, &partition, err))
            return false;
        if (!partition)
            break;
        *has_moved = true;
        bytes += partition->cursor->record.value.length;
        bool may_wait = !partition->awaited;
        partition->awaited = 0;
        enum apply_step step = applier_take(applier, partition, may_wait, err);
        if (step == STEP_FAILED)
            return handle_bad_record(applier, partition, err);
        if (step == STEP_DONE)
            pass(applier, partition);
        else
            applier_mark_dirty(applier);
        if (step == STEP_NEEDS_COMMIT ||
            (applier->record_limit && applier->batch_counts.records >= applier->record_limit))
            return applier_commit(applier, err);
    }
    return true;
}

size_t applier_bytes(const struct topic_applier *applier)
{
    size_t bytes = 0;
    for (size_t i = 0; i < applier->table_count; i++)
        bytes += target_table_bytes(applier->tables[i]);
    return bytes;
}

bool applier_is_caught_up(const struct topic_applier *applier)
{
    for (size_t i = 0; i < applier->partition_count; i++) {
        if (applier->partitions[i]->cursor->position < applier->partitions[i]->initial_end)
            return false;
    }
    return true;
}

bool applier_awaits_rows(const struct topic_applier *applier)
{
    for (size_t i = 0; i < applier->table_count; i++) {
        if (target_table_unmatched_since(applier->tables[i]))
            return true;
    }
    return false;
}

static bool is_at_end(const struct topic_applier *applier)
{
    for (size_t i = 0; i < applier->partition_count; i++) {
        const struct log_cursor *cursor = applier->partitions[i]->cursor;
        if (cursor->status != CURSOR_AT_END && cursor->position < cursor->end)
            return false;
    }
    return true;
}

bool applier_check_awaited_rows(struct topic_applier *applier, struct error *err)
{
    for (size_t i = 0; !applier->is_dirty && i < applier->table_count; i++) {
        struct target_table *table = applier->tables[i];
        double since = target_table_unmatched_since(table);
        if (!since || clock_seconds() - since < seconds_to_wait(applier->session) ||
            !is_at_end(applier))
            continue;
        if (!applier->session->context.settings->allows_gaps)
            return error_set(err, ERROR_SETUP,
                             "%s has no key, and its records change rows that the target does not "
                             "have; if the connector has more to send, run this again, and "
                             "otherwise snapshot the table again, or give --allow-gaps",
                             table->name);
        target_table_forget_early_deletes(table);
        applier_mark_dirty(applier);
    }
    return true;
}
