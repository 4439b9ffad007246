/* A key's history as the store keeps it. After the item's head come:
 *
 *   its last record's partition, offset and operation, and its copies, as varying numbers
 *   the length of the next part (1 byte)
 *   a bit for each of `enum stored_number` that is not zero, and then those numbers
 *   its cells, as cells_pack writes them
 *   the row that shares its key, if any: an entry as entry_pack writes it, and its cells
 *   for each stream, if it has LOBs: a length and a packed cell
 *
 * A change to any of this, or to the numbers of these enums, needs a new STORE_FORMAT. */
#include <stdlib.h>

#include "engine/topic/replay.h"
#include "engine/topic/store.h"

_Static_assert(VALUE_UNKNOWN == 10 && OPERATION_TOMBSTONE == 4 && DOUBT_COPIES == 6 &&
                   ENTRY_IS_EXACT == 128,
               "stores have these numbers");

enum stored_number {
    STORED_TRUTHS,
    STORED_FLAGS,
    STORED_MAJOR,
    STORED_MINOR,
    STORED_IDENTITY, /* less the major part */
    STORED_PREVIOUS_COMMIT,
    STORED_RUN,
    STORED_RUN_COPIES,
    STORED_STREAM,
    /* These three are exclusive-ored with the last record's, which they mostly equal. */
    STORED_HIGHEST_MAJOR,
    STORED_HIGHEST_MINOR,
    STORED_HIGHEST_IDENTITY,
    STORED_BEHIND,
    STORED_DOUBT,
    STORED_KEY_DOUBT,
    STORED_SHARED_IN,
    STORED_CREATED_IMAGE,
    STORED_OTHER_LENGTH,
    STORED_LOBS_LENGTH,
    STORED_NUMBERS,
};

enum stored_truth {
    IS_APPLIED = 1 << 0,
    HAS_ROW = 1 << 1,
    HAS_HIGHEST = 1 << 2,
    IS_HIGHEST_UNIQUE = 1 << 3,
    FOLLOWS_DELETE = 1 << 4,
    HAS_FILLED = 1 << 5,
    FOLLOWS_FOREIGN_DELETE = 1 << 6,
    WAS_SHARED = 1 << 7,
};

struct stored_key {
    struct row_head head;
    uint64_t numbers[STORED_NUMBERS];
    struct slice cells, other, lobs;
};

/* Returns where the numbers' length is. */
static const char *read_head(struct slice item, struct row_head *head)
{
    uint64_t numbers[4];
    const char *at = item.data + KEY_ITEM_HEAD;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        at = get_varying(at, &numbers[i]);
    *head = (struct row_head){.partition = (int32_t)numbers[0],
                              .offset = (int64_t)numbers[1],
                              .operation = (uint8_t)numbers[2],
                              .copies = numbers[3]};
    return at;
}

const char *stored_key_row(struct slice item, struct row_head *head)
{
    const char *at = read_head(item, head);
    return at + 1 + (uint8_t)*at;
}

static void read_key(struct slice item, struct stored_key *key)
{
    uint64_t present, *numbers = key->numbers;
    const char *at = get_varying(read_head(item, &key->head) + 1, &present);
    for (size_t i = 0; i < STORED_NUMBERS; i++) {
        numbers[i] = 0;
        if (present >> i & 1)
            at = get_varying(at, &numbers[i]);
    }
    const char *lobs = item.data + item.length - numbers[STORED_LOBS_LENGTH];
    key->lobs = (struct slice){lobs, numbers[STORED_LOBS_LENGTH]};
    key->other = (struct slice){lobs - numbers[STORED_OTHER_LENGTH], numbers[STORED_OTHER_LENGTH]};
    key->cells = (struct slice){at, (size_t)(key->other.data - at)};
}

struct change_order stored_key_order(struct slice item, size_t *stream)
{
    struct stored_key key;
    read_key(item, &key);
    *stream = key.numbers[STORED_STREAM];
    return (struct change_order){key.numbers[STORED_MAJOR], key.numbers[STORED_MINOR]};
}

/* Gives stored cells the table's present columns. Returns ENTRY_HAS_MARKS if they need it. */
static unsigned load_cells(struct replay *replay, struct slice stored, unsigned flags,
                           struct buffer *out)
{
    const struct materializer *view = replay->materializer;
    const struct topic_store *store = view->store;
    out->length = 0;
    if (!stored.length || (!store->columns && !(flags & ENTRY_HAS_MARKS))) {
        buffer_add_slice(out, stored);
        return 0;
    }
    size_t count = store->columns ? store->column_count : view->column_count;
    replay->spare.length = 0;
    struct value *cells = (void *)buffer_reserve(&replay->spare, count * sizeof *cells);
    cells_unpack(stored.data, cells, count);
    bool has_marks = false;
    for (size_t i = 0; i < view->column_count; i++) {
        size_t from = store->columns ? store->columns[i] : i;
        struct value cell = from == NO_COLUMN ? mark_value(MARK_ABSENT) : cells[from];
        if (mark_of(&cell) == MARK_ABSENT &&
            (view->request->absent_is_null || view->request->table->columns[i].skip_reason))
            cell = value_null();
        has_marks |= mark_of(&cell) != MARK_NONE;
        cells_pack(out, &cell, 1);
    }
    return has_marks ? ENTRY_HAS_MARKS : 0;
}

static void load_entry_cells(struct replay *replay, struct topic_entry *entry, struct buffer *out)
{
    if (load_cells(replay, entry->cells, entry->flags, out))
        entry->flags |= ENTRY_HAS_MARKS;
    else
        entry->flags &= (uint8_t) ~(ENTRY_HAS_MARKS | ENTRY_HAS_PLACEHOLDERS);
}

static void load_lobs(struct replay *replay, struct slice lobs)
{
    const char *at = lobs.data;
    for (size_t i = 0; at < lobs.data + lobs.length; i++) {
        uint64_t length;
        at = get_varying(at, &length);
        buffer_add(&replay->lobs[i], at, length);
        at += length;
        replay->key.has_lobs = true;
    }
}

static void load_history(struct replay *replay, const struct stored_key *key,
                         const struct topic_entry *last)
{
    const uint64_t *numbers = key->numbers;
    uint64_t truths = numbers[STORED_TRUTHS];
    struct history *history = replay_add_history(replay, last);
    load_entry_cells(replay, &history->last, &history->cells);
    history->is_applied = true;
    history->has_row = truths & HAS_ROW;
    history->has_filled = truths & HAS_FILLED;
    history->follows_delete = truths & FOLLOWS_DELETE;
    history->follows_foreign_delete = truths & FOLLOWS_FOREIGN_DELETE;
    history->was_shared = truths & WAS_SHARED;
    history->doubt = (enum doubt)numbers[STORED_DOUBT];
    if (history->doubt == DOUBT_INCREMENTAL_SNAPSHOT &&
        last->order.major < replay->materializer->last_change.major)
        history->doubt = DOUBT_NONE;
    history->behind = numbers[STORED_BEHIND];
    history->shared_in = numbers[STORED_SHARED_IN];
    history->created_image = numbers[STORED_CREATED_IMAGE];
    if (truths & HAS_HIGHEST)
        history->highest =
            (struct order_id){.order = {numbers[STORED_HIGHEST_MAJOR] ^ last->order.major,
                                        numbers[STORED_HIGHEST_MINOR] ^ last->order.minor},
                              .identity = numbers[STORED_HIGHEST_IDENTITY] ^ last->identity,
                              .is_unique = truths & IS_HIGHEST_UNIQUE};
    if (key->other.length) {
        entry_unpack((struct sorted_record){0, key->other}, &history->other_last);
        load_entry_cells(replay, &history->other_last, &history->other_cells);
    }
}

void replay_load_key(struct replay *replay, struct slice item)
{
    const struct materializer *view = replay->materializer;
    replay->key.is_stored = true;
    if (key_item_kind(item) == KEY_VOID)
        return;
    struct stored_key key;
    read_key(item, &key);
    const uint64_t *numbers = key.numbers;
    struct topic_entry last = {.stream = (uint8_t)numbers[STORED_STREAM],
                               .operation = key.head.operation,
                               .placement = PLACED_BEFORE,
                               .flags = (uint8_t)numbers[STORED_FLAGS],
                               .partition = key.head.partition,
                               .offset = key.head.offset,
                               .order = {numbers[STORED_MAJOR], numbers[STORED_MINOR]},
                               .identity = numbers[STORED_IDENTITY] + numbers[STORED_MAJOR],
                               .previous_commit = numbers[STORED_PREVIOUS_COMMIT],
                               .run = numbers[STORED_RUN],
                               .cells = key.cells};
    if (order_compare(view->last_truncate, view->stored_truncate) != 0 &&
        replay_is_before(view, &last, view->last_truncate))
        return;
    load_lobs(replay, key.lobs);
    if (!(numbers[STORED_TRUTHS] & IS_APPLIED))
        return;
    load_history(replay, &key, &last);
    replay->key.doubt = (enum doubt)numbers[STORED_KEY_DOUBT];
    replay->key.is_stale_in_store = numbers[STORED_BEHIND] > 0;
    replay->key.stored_order = last.order;
    if (last.flags & ENTRY_IS_KEYLESS) {
        struct run_counts *counts = &replay->run_counts;
        replay->key.copies = (int64_t)key.head.copies;
        counts->count = 1;
        counts->runs[0] = last.run;
        counts->sent[0] = counts->applied = numbers[STORED_RUN_COPIES];
    }
}

static void describe_history(const struct replay *replay, const struct history *history,
                             uint64_t *numbers)
{
    const struct topic_entry *last = &history->last;
    const struct order_id *highest = &history->highest;
    numbers[STORED_TRUTHS] =
        IS_APPLIED | (history->has_row ? HAS_ROW : 0) | (highest->order.major ? HAS_HIGHEST : 0) |
        (highest->is_unique ? IS_HIGHEST_UNIQUE : 0) |
        (history->follows_delete ? FOLLOWS_DELETE : 0) | (history->has_filled ? HAS_FILLED : 0) |
        (history->follows_foreign_delete ? FOLLOWS_FOREIGN_DELETE : 0) |
        (history->was_shared ? WAS_SHARED : 0);
    numbers[STORED_FLAGS] = last->flags;
    numbers[STORED_MAJOR] = last->order.major;
    numbers[STORED_MINOR] = last->order.minor;
    numbers[STORED_IDENTITY] = last->identity - last->order.major;
    numbers[STORED_PREVIOUS_COMMIT] = last->previous_commit;
    numbers[STORED_RUN] = last->run;
    numbers[STORED_RUN_COPIES] = last->flags & ENTRY_IS_KEYLESS ? replay->run_counts.applied : 0;
    numbers[STORED_STREAM] = last->stream;
    if (highest->order.major) {
        numbers[STORED_HIGHEST_MAJOR] = highest->order.major ^ last->order.major;
        numbers[STORED_HIGHEST_MINOR] = highest->order.minor ^ last->order.minor;
        numbers[STORED_HIGHEST_IDENTITY] = highest->identity ^ last->identity;
    }
    numbers[STORED_BEHIND] = history->behind;
    numbers[STORED_DOUBT] = history->doubt;
    numbers[STORED_KEY_DOUBT] = replay->key.doubt;
    numbers[STORED_SHARED_IN] = history->shared_in;
    numbers[STORED_CREATED_IMAGE] = history->created_image;
}

static bool has_marks(struct replay *replay, const struct history *history)
{
    if (!(history->last.flags & ENTRY_HAS_MARKS))
        return false;
    cells_unpack(history->cells.data, replay->cells, replay->materializer->column_count);
    for (size_t i = 0; i < replay->materializer->column_count; i++) {
        if (mark_of(&replay->cells[i]))
            return true;
    }
    return false;
}

static enum key_kind kind_of(struct replay *replay, const struct history *history)
{
    if (!history)
        return replay->key.has_lobs ? KEY_OTHER : KEY_VOID;
    if (!history->has_row)
        return replay->key.copies ? KEY_OTHER : KEY_DELETED;
    bool has_more = replay->key.has_lobs || replay->key.doubt || history->doubt ||
                    history->behind || history->shared_in;
    return has_more || has_marks(replay, history) ? KEY_OTHER : KEY_ROW;
}

static void add_varying(struct buffer *out, uint64_t number)
{
    char *end = put_varying(buffer_reserve(out, VARYING_LIMIT), number);
    out->length = (size_t)(end - out->data);
}

static void add_numbers(struct buffer *item, const uint64_t *numbers)
{
    uint64_t present = 0;
    for (size_t i = 0; i < STORED_NUMBERS; i++)
        present |= (uint64_t)(numbers[i] != 0) << i;
    size_t start = item->length;
    buffer_add_char(item, 0);
    add_varying(item, present);
    for (size_t i = 0; i < STORED_NUMBERS; i++) {
        if (numbers[i])
            add_varying(item, numbers[i]);
    }
    item->data[start] = (char)(item->length - start - 1);
}

static void pack_extras(const struct replay *replay, const struct history *history,
                        uint64_t *numbers, struct buffer *extras)
{
    if (history && history->shared_in) {
        entry_pack(extras, &history->other_last);
        buffer_add_slice(extras, buffer_slice(&history->other_cells));
    }
    numbers[STORED_OTHER_LENGTH] = extras->length;
    for (size_t i = 0; replay->key.has_lobs && i < replay->materializer->request->stream_count;
         i++) {
        add_varying(extras, replay->lobs[i].length);
        buffer_add_slice(extras, buffer_slice(&replay->lobs[i]));
    }
    numbers[STORED_LOBS_LENGTH] = extras->length - numbers[STORED_OTHER_LENGTH];
}

bool replay_store_key(struct replay *replay, const struct history *history, uint128 key_hash,
                      struct error *err)
{
    enum key_kind kind = kind_of(replay, history);
    if (kind == KEY_VOID && !replay->key.is_stored)
        return true;
    uint64_t numbers[STORED_NUMBERS] = {0};
    struct buffer *item = &replay->spare, extras = {0};
    const struct topic_entry *last = history ? &history->last : &(struct topic_entry){0};
    if (history)
        describe_history(replay, history, numbers);
    pack_extras(replay, history, numbers, &extras);
    key_item_begin(item, key_hash, kind);
    add_varying(item, (uint64_t)last->partition);
    add_varying(item, (uint64_t)last->offset);
    add_varying(item, last->operation);
    add_varying(item, last->flags & ENTRY_IS_KEYLESS ? (uint64_t)replay->key.copies : 1);
    add_numbers(item, numbers);
    if (history)
        buffer_add_slice(item, buffer_slice(&history->cells));
    buffer_add_slice(item, buffer_slice(&extras));
    buffer_free(&extras);
    return key_writer_add(&replay->writer, key_item_end(item), err);
}

bool stored_key_resolve(const struct materializer *leader, struct slice *item, struct buffer *spare,
                        struct error *err)
{
    if (!leader->key_changes || key_item_kind(*item) != KEY_OTHER)
        return true;
    struct stored_key key;
    read_key(*item, &key);
    if (!key.cells.length)
        return true;
    struct arena arena = {0};
    struct value *cells = mem_alloc(leader->column_count, sizeof *cells);
    cells_unpack(key.cells.data, cells, leader->column_count);
    bool ok = key_change_follow(leader, cells, &arena, err);
    spare->length = 0;
    buffer_add(spare, item->data, (size_t)(key.cells.data - item->data));
    cells_pack(spare, cells, leader->column_count);
    buffer_add(spare, key.other.data, key.other.length + key.lobs.length);
    *item = key_item_end(spare);
    free(cells);
    arena_free(&arena);
    return ok;
}
