#include "base/sorter.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/spill.h"

/* A run on disk is a sequence of [prefix: 8 bytes][length: 4 bytes][bytes]. */
enum {
    HEADER_SIZE = 12,
    TRANSFER_SIZE = 1 << 16,
    WIDEST_MERGE = 1024,
    MOST_BUCKET_BITS = 16,
    INSERTION_SORT_LIMIT = 48,
    PREFETCH_DISTANCE = 8,
    PREFETCH_BYTES = 256,
    CACHE_LINE = 64,
};
static const size_t LARGEST_SHARE = (size_t)1 << 31; /* offsets have 32 bits */

struct sorter_entry {
    uint64_t prefix;
    uint32_t offset, length;
};

struct sorter_writer {
    _Alignas(64) struct buffer bytes;
    struct buffer entries;
    size_t largest;
};

struct sorter_run {
    uint64_t offset, end;
};

/* Walks a run on disk or, if `writer` is set, that writer's sorted entries. */
struct sorter_cursor {
    struct sorted_record record;
    const struct sorter_writer *writer;
    struct sorter_run unread;
    struct buffer window;
    size_t position;
};

/* A cursor, with a copy of its record's prefix: the largest there is, once it has ended. */
struct sorter_player {
    uint64_t prefix, cursor;
};

/* A tree of losers. Node 0 has the winner, and cursor i is a leaf at count + i. */
struct sorter_merge {
    struct sorter_cursor *cursors;
    struct sorter_player *tree;
    size_t count;
    bool started;
};

struct sorter {
    size_t memory, share;
    unsigned writer_count;
    struct sorter_writer *writers;
    struct spill *spill;
    pthread_mutex_t runs_lock;
    struct sorter_run *runs;
    size_t run_count;
    bool reading;
    struct sorter_merge merge;
};

struct sorter *sorter_new(size_t memory, unsigned writers, const char *work_dir)
{
    struct sorter *sorter = mem_alloc(1, sizeof *sorter);
    sorter->memory = memory;
    sorter->share = size_min(memory / writers, LARGEST_SHARE);
    sorter->writer_count = writers;
    sorter->writers =
        aligned_alloc(_Alignof(struct sorter_writer), writers * sizeof *sorter->writers);
    if (!sorter->writers)
        mem_exhausted();
    memset(sorter->writers, 0, writers * sizeof *sorter->writers);
    sorter->spill = spill_new(work_dir);
    pthread_mutex_init(&sorter->runs_lock, NULL);
    return sorter;
}

static size_t entry_count(const struct sorter_writer *writer)
{
    return writer->entries.length / sizeof(struct sorter_entry);
}

static struct sorted_record entry_record(const struct sorter_writer *writer,
                                         const struct sorter_entry *entry)
{
    return (struct sorted_record){entry->prefix,
                                  {writer->bytes.data + entry->offset, entry->length}};
}

static int compare_records(struct sorted_record a, struct sorted_record b)
{
    if (a.prefix != b.prefix)
        return a.prefix < b.prefix ? -1 : 1;
    return slice_compare(a.bytes, b.bytes);
}

static int compare_entries(const void *a, const void *b, void *writer)
{
    return compare_records(entry_record(writer, a), entry_record(writer, b));
}

static void sort_bucket(struct sorter_writer *writer, struct sorter_entry *entries, size_t count)
{
    if (count > INSERTION_SORT_LIMIT) {
        qsort_r(entries, count, sizeof *entries, compare_entries, writer);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct sorter_entry moving = entries[i];
        size_t slot = i;
        for (; slot && compare_entries(&moving, &entries[slot - 1], writer) < 0; slot--)
            entries[slot] = entries[slot - 1];
        entries[slot] = moving;
    }
}

/* One distribution pass on the prefix's top bits leaves buckets of a few entries each. */
static void sort_writer(struct sorter_writer *writer)
{
    size_t count = entry_count(writer);
    if (count < 2)
        return;
    struct sorter_entry *entries = (void *)writer->entries.data;
    unsigned bits = (unsigned)size_min(63 - (size_t)__builtin_clzll(count), MOST_BUCKET_BITS);
    size_t buckets = (size_t)1 << bits;
    uint32_t *starts = mem_alloc(buckets + 1, sizeof *starts);
    struct sorter_entry *sorted = mem_resize(NULL, writer->entries.length);
    for (size_t i = 0; i < count; i++)
        starts[(entries[i].prefix >> (64 - bits)) + 1]++;
    for (size_t i = 0; i < buckets; i++)
        starts[i + 1] += starts[i];
    for (size_t i = 0; i < count; i++)
        sorted[starts[entries[i].prefix >> (64 - bits)]++] = entries[i];
    for (size_t i = 0, start = 0; i < buckets; start = starts[i++])
        sort_bucket(writer, sorted + start, starts[i] - start);
    free(starts);
    free(entries);
    writer->entries.data = (char *)sorted;
    writer->entries.capacity = writer->entries.length;
}

/* Makes the window hold at least `wanted` bytes from the cursor's position on. */
static bool fill_window(struct sorter *sorter, struct sorter_cursor *cursor, size_t wanted,
                        struct error *err)
{
    struct buffer *window = &cursor->window;
    size_t held = window->length - cursor->position;
    if (held >= wanted)
        return true;
    if (held)
        memmove(window->data, window->data + cursor->position, held);
    window->length = held;
    cursor->position = 0;
    size_t length = size_min(size_max(wanted, TRANSFER_SIZE) - held,
                             cursor->unread.end - cursor->unread.offset);
    if (!spill_read(sorter->spill, cursor->unread.offset, buffer_reserve(window, length), length,
                    err))
        return false;
    cursor->unread.offset += length;
    window->length += length;
    return window->length >= wanted ||
           error_set(err, ERROR_READ, "a spill file is damaged; check the disk under --work-dir");
}

static inline void prefetch(const char *bytes, size_t length)
{
    length = size_min(length, PREFETCH_BYTES);
    for (size_t at = 0; at < length; at += CACHE_LINE)
        __builtin_prefetch(bytes + at);
    __builtin_prefetch(bytes + length);
}

static void advance_in_memory(struct sorter_cursor *cursor)
{
    const struct sorter_writer *writer = cursor->writer;
    const struct sorter_entry *entries = (const void *)writer->entries.data;
    size_t count = entry_count(writer);
    if (cursor->position + PREFETCH_DISTANCE < count) {
        const struct sorter_entry *later = &entries[cursor->position + PREFETCH_DISTANCE];
        prefetch(writer->bytes.data + later->offset, later->length);
    }
    if (cursor->position < count)
        cursor->record = entry_record(writer, &entries[cursor->position++]);
}

static bool advance(struct sorter *sorter, struct sorter_cursor *cursor, struct error *err)
{
    cursor->record.bytes.data = NULL;
    if (cursor->writer) {
        advance_in_memory(cursor);
        return true;
    }
    if (cursor->position == cursor->window.length && cursor->unread.offset == cursor->unread.end)
        return true;
    uint32_t length;
    if (!fill_window(sorter, cursor, HEADER_SIZE, err))
        return false;
    memcpy(&cursor->record.prefix, cursor->window.data + cursor->position, 8);
    memcpy(&length, cursor->window.data + cursor->position + 8, 4);
    cursor->position += HEADER_SIZE;
    if (!fill_window(sorter, cursor, length, err))
        return false;
    cursor->record.bytes = (struct slice){cursor->window.data + cursor->position, length};
    cursor->position += length;
    /* Other runs will have had their turns before this one's next record is needed. */
    prefetch(cursor->window.data + cursor->position, cursor->window.length - cursor->position);
    return true;
}

static struct sorter_player player_of(const struct sorter_merge *merge, size_t cursor)
{
    const struct sorted_record *record = &merge->cursors[cursor].record;
    return (struct sorter_player){record->bytes.data ? record->prefix : UINT64_MAX, cursor};
}

static bool wins_tie(const struct sorter_merge *merge, size_t cursor, size_t other)
{
    struct slice own = merge->cursors[cursor].record.bytes;
    struct slice others = merge->cursors[other].record.bytes;
    return own.data && (!others.data || slice_compare(own, others) < 0);
}

/* Leaves the loser at the node. Who wins cannot be predicted, so they swap with no branch. */
static inline struct sorter_player play(struct sorter_merge *merge, size_t node,
                                        struct sorter_player player)
{
    struct sorter_player held = merge->tree[node];
    uint64_t swaps = held.prefix < player.prefix;
    if (held.prefix == player.prefix)
        swaps = wins_tie(merge, held.cursor, player.cursor);
    uint64_t prefixes = (held.prefix ^ player.prefix) & -swaps;
    uint64_t cursors = (held.cursor ^ player.cursor) & -swaps;
    merge->tree[node] = (struct sorter_player){held.prefix ^ prefixes, held.cursor ^ cursors};
    return (struct sorter_player){player.prefix ^ prefixes, player.cursor ^ cursors};
}

static void play_all(struct sorter_merge *merge)
{
    struct sorter_player *winners = mem_alloc(2 * merge->count, sizeof *winners);
    for (size_t i = 0; i < merge->count; i++)
        winners[merge->count + i] = player_of(merge, i);
    for (size_t node = merge->count; --node;) {
        merge->tree[node] = winners[2 * node];
        winners[node] = play(merge, node, winners[2 * node + 1]);
    }
    merge->tree[0] = winners[1];
    free(winners);
}

static struct sorter_merge merge_new(size_t count)
{
    return (struct sorter_merge){.cursors = mem_alloc(count, sizeof(struct sorter_cursor)),
                                 .tree = mem_alloc(count, sizeof(struct sorter_player)),
                                 .count = count};
}

static void merge_free(struct sorter_merge *merge)
{
    for (size_t i = 0; i < merge->count; i++)
        buffer_free(&merge->cursors[i].window);
    free(merge->cursors);
    free(merge->tree);
}

static bool merge_next(struct sorter *sorter, struct sorter_merge *merge,
                       struct sorted_record *record, struct error *err)
{
    if (!merge->started) {
        merge->started = true;
        for (size_t i = 0; i < merge->count; i++) {
            if (!advance(sorter, &merge->cursors[i], err))
                return false;
        }
        play_all(merge);
    } else {
        size_t cursor = merge->tree[0].cursor;
        if (!advance(sorter, &merge->cursors[cursor], err))
            return false;
        struct sorter_player winner = player_of(merge, cursor);
        for (size_t node = (merge->count + cursor) / 2; node; node /= 2)
            winner = play(merge, node, winner);
        merge->tree[0] = winner;
    }
    const struct sorted_record *least = &merge->cursors[merge->tree[0].cursor].record;
    *record = least->bytes.data ? *least : (struct sorted_record){0};
    return true;
}

/* Drains and frees a merge of `size` bytes, headers included, into a new run. */
static bool write_run(struct sorter *sorter, struct sorter_merge *merge, uint64_t size,
                      struct error *err)
{
    uint64_t start = spill_claim(sorter->spill, size), offset = start;
    struct buffer pending = {0};
    struct sorted_record record;
    bool ok;
    while ((ok = merge_next(sorter, merge, &record, err))) {
        if (pending.length >= TRANSFER_SIZE || !record.bytes.data) {
            ok = spill_write(sorter->spill, offset, buffer_slice(&pending), err);
            offset += pending.length;
            pending.length = 0;
        }
        if (!ok || !record.bytes.data)
            break;
        uint32_t length = (uint32_t)record.bytes.length;
        buffer_add(&pending, &record.prefix, 8);
        buffer_add(&pending, &length, 4);
        buffer_add_slice(&pending, record.bytes);
    }
    buffer_free(&pending);
    merge_free(merge);
    pthread_mutex_lock(&sorter->runs_lock);
    *ARRAY_PUSH(sorter->runs, sorter->run_count) = (struct sorter_run){start, offset};
    pthread_mutex_unlock(&sorter->runs_lock);
    return ok;
}

static bool flush_writer(struct sorter *sorter, struct sorter_writer *writer, struct error *err)
{
    if (!entry_count(writer))
        return true;
    sort_writer(writer);
    struct sorter_merge merge = merge_new(1);
    merge.cursors[0].writer = writer;
    bool ok =
        write_run(sorter, &merge, writer->bytes.length + entry_count(writer) * HEADER_SIZE, err);
    writer->bytes.length = writer->entries.length = 0;
    return ok;
}

bool sorter_add(struct sorter *sorter, unsigned writer_index, uint64_t prefix, struct slice bytes,
                struct error *err)
{
    struct sorter_writer *writer = &sorter->writers[writer_index];
    /* Sorting copies the entries, so they count twice. */
    if (writer->bytes.length + bytes.length + writer->entries.length * 2 > sorter->share &&
        !flush_writer(sorter, writer, err))
        return false;
    struct sorter_entry entry = {prefix, (uint32_t)writer->bytes.length, (uint32_t)bytes.length};
    buffer_add(&writer->entries, &entry, sizeof entry);
    buffer_add_slice(&writer->bytes, bytes);
    writer->largest = size_max(writer->largest, bytes.length);
    return true;
}

static void free_writer(struct sorter_writer *writer)
{
    buffer_free(&writer->bytes);
    buffer_free(&writer->entries);
}

static struct sorter_merge merge_runs(const struct sorter_run *runs, size_t count, uint64_t *size)
{
    struct sorter_merge merge = merge_new(count);
    *size = 0;
    for (size_t i = 0; i < count; i++) {
        merge.cursors[i].unread = runs[i];
        *size += runs[i].end - runs[i].offset;
    }
    return merge;
}

bool sorter_spill(struct sorter *sorter, struct error *err)
{
    for (unsigned i = 0; i < sorter->writer_count; i++) {
        if (!flush_writer(sorter, &sorter->writers[i], err))
            return false;
        free_writer(&sorter->writers[i]);
    }
    return true;
}

static bool start_reading_runs(struct sorter *sorter, struct error *err)
{
    if (!sorter_spill(sorter, err))
        return false;
    size_t largest = TRANSFER_SIZE;
    for (unsigned i = 0; i < sorter->writer_count; i++)
        largest = size_max(largest, sorter->writers[i].largest);
    size_t width = size_clamp(sorter->memory / largest / 2, 2, WIDEST_MERGE), first = 0;
    uint64_t size;
    while (sorter->run_count - first > width) {
        size_t count = size_min(width, sorter->run_count - first - width + 1);
        struct sorter_merge merge = merge_runs(sorter->runs + first, count, &size);
        if (!write_run(sorter, &merge, size, err))
            return false;
        first += count;
    }
    sorter->merge = merge_runs(sorter->runs + first, sorter->run_count - first, &size);
    return true;
}

static void start_reading_memory(struct sorter *sorter)
{
    sorter->merge = merge_new(sorter->writer_count);
    for (unsigned i = 0; i < sorter->writer_count; i++) {
        sort_writer(&sorter->writers[i]);
        sorter->merge.cursors[i].writer = &sorter->writers[i];
    }
}

bool sorter_next(struct sorter *sorter, struct sorted_record *record, struct error *err)
{
    if (!sorter->reading) {
        sorter->reading = true;
        if (!sorter->run_count)
            start_reading_memory(sorter);
        else if (!start_reading_runs(sorter, err))
            return false;
    }
    return merge_next(sorter, &sorter->merge, record, err);
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    for (unsigned i = 0; i < sorter->writer_count; i++)
        free_writer(&sorter->writers[i]);
    merge_free(&sorter->merge);
    spill_free(sorter->spill);
    pthread_mutex_destroy(&sorter->runs_lock);
    free(sorter->writers);
    free(sorter->runs);
    free(sorter);
}
