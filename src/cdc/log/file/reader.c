/* A file of what `kcat -J` prints, in which partitions may be interleaved in any way. An index
 * lists the segments of the file in which each partition has lines, and a partition's cursor reads
 * only those. A scan needs no index: each split reads the lines that start in its range of bytes.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/threads.h"
#include "cdc/log/file/line.h"
#include "cdc/log/writer.h"
#include "service/service.h"

enum { READ_SIZE = 1 << 15, SCAN_READ_SIZE = 1 << 18, FIRST_SPAN = 1 << 15, SEGMENT_LIMIT = 512 };
enum { RANGE_SIZE = 4 << 20, RANGE_LINE_LIMIT = 1 << 18, MOST_RANGES = 4 };

struct file_segment {
    uint64_t start, end;
    int64_t last_offset; /* the highest so far */
};

struct file_partition {
    size_t topic;
    int32_t partition;
    int64_t first_offset;
    struct file_segment *segments;
    size_t count;
    uint64_t span; /* of a segment; it doubles to keep their number down */
};

struct file_window {
    struct buffer bytes;
    uint64_t start;
    size_t read_size, line_limit;
};

struct file_log {
    struct log log;
    bool is_indexed;
    int descriptor;
    uint64_t indexed_size, marked_size, scanned_size;
    struct file_partition *indexes;
    size_t index_count, last_index;
};

/* What the index needs of a line. */
struct file_line {
    const char *topic; /* NULL if the line is blank */
    int32_t partition;
    int64_t offset;
    uint64_t end;
};

/* The lines that start in a range of bytes, which one thread parses for the index. */
struct file_range {
    _Alignas(64) const struct file_log *file;
    uint64_t start, end, file_size;
    struct file_window window;
    struct line_reader reader;
    struct buffer lines; /* of struct file_line */
    struct arena topics;
    bool is_whole;
};

struct file_cursor {
    struct log_cursor cursor;
    const struct log_scan *scan; /* NULL for the cursor of one partition */
    uint64_t split_end;          /* in a scan: the first byte of the next split */
    size_t index;                /* otherwise: of its partition */
    char *quoted_topic;
    uint64_t next; /* byte */
    struct file_window window;
    struct line_reader lines;
};

static bool was_replaced(const struct file_log *file, struct error *err)
{
    error_fill(err, ERROR_SETUP, "%s became shorter, or was replaced",
               file->log.settings->records_file);
    err->retryable = true;
    return false;
}

/* The line that starts at byte `at`, with its line feed unless it runs to `size`. */
static bool read_line(const struct file_log *file, struct file_window *window, uint64_t at,
                      uint64_t size, struct slice *line, struct error *err)
{
    struct buffer *bytes = &window->bytes;
    if (at < window->start || at > window->start + bytes->length) {
        window->start = at;
        bytes->length = 0;
    }
    for (size_t searched = 0;;) {
        *line = slice_from(buffer_slice(bytes), at - window->start);
        const char *end = memchr(line->data + searched, '\n', line->length - searched);
        line->length = end ? (size_t)(end + 1 - line->data) : line->length;
        if (line->length > window->line_limit)
            return log_record_too_large(window->line_limit, err);
        if (end || at + line->length >= size)
            return true;
        if (at > window->start)
            memmove(bytes->data, line->data, line->length);
        window->start = at;
        searched = bytes->length = line->length;
        ssize_t count =
            pread(file->descriptor, buffer_reserve(bytes, window->read_size),
                  size_min(window->read_size, size - at - searched), (off_t)(at + searched));
        if (count <= 0)
            return count ? error_set(err, ERROR_SETUP, "%s could not be read: %s",
                                     file->log.settings->records_file, strerror(errno))
                         : was_replaced(file, err);
        bytes->length += (size_t)count;
    }
}

static bool open_line(const struct file_log *file, struct line_reader *lines, struct slice line,
                      uint64_t at, const char **topic, struct error *err)
{
    line.length -= line.data[line.length - 1] == '\n';
    return line_open(lines, line, file->log.settings->records_file, at, topic, err);
}

static size_t find_index(struct file_log *file, const char *topic, int32_t partition)
{
    for (size_t step = 0; step < file->index_count; step++) {
        size_t i = (file->last_index + step) % file->index_count;
        if (file->indexes[i].partition == partition &&
            strcmp(file->log.topics[file->indexes[i].topic].name, topic) == 0)
            return file->last_index = i;
    }
    size_t number = log_add_topic(&file->log, topic);
    log_topic_add_partition(&file->log.topics[number], partition);
    *ARRAY_PUSH(file->indexes, file->index_count) =
        (struct file_partition){.topic = number, .partition = partition, .span = FIRST_SPAN};
    return file->index_count - 1;
}

static void merge_segments(struct file_partition *index)
{
    index->span *= 2;
    index->count /= 2;
    for (size_t i = 0; i < index->count; i++) {
        uint64_t start = index->segments[2 * i].start;
        index->segments[i] = index->segments[2 * i + 1];
        index->segments[i].start = start;
    }
}

static void index_line(struct file_log *file, struct file_line line)
{
    uint64_t start = file->indexed_size, end = file->indexed_size = line.end;
    if (!line.topic)
        return;
    size_t number = find_index(file, line.topic, line.partition);
    struct file_partition *index = &file->indexes[number];
    int64_t offset = line.offset, highest = offset;
    if (!index->count)
        index->first_offset = offset;
    else if (index->segments[index->count - 1].last_offset > offset)
        highest = index->segments[index->count - 1].last_offset;
    if (!index->count || end - index->segments[index->count - 1].start > index->span) {
        if (index->count == SEGMENT_LIMIT)
            merge_segments(index);
        ARRAY_PUSH(index->segments, index->count)->start = start;
    }
    index->segments[index->count - 1].end = end;
    index->segments[index->count - 1].last_offset = highest;
}

static bool parse_range(struct parallel *parallel, unsigned worker, struct error *err)
{
    struct file_range *range = (struct file_range *)parallel->context + worker;
    const struct file_log *file = range->file;
    struct slice line = {0};
    const char *topic, *kept = "";
    range->lines.length = 0;
    range->is_whole = false;
    arena_reset(&range->topics);
    if (worker && !read_line(file, &range->window, range->start - 1, range->file_size, &line, err))
        return true;
    for (uint64_t at = range->start + line.length - (worker > 0); at < range->end;) {
        if (!read_line(file, &range->window, at, range->file_size, &line, err) ||
            line.data[line.length - 1] != '\n' ||
            !open_line(file, &range->reader, line, at, &topic, err))
            return true;
        at += line.length;
        if (!topic && at < range->end)
            continue;
        if (topic && strcmp(topic, kept) != 0)
            kept = arena_copy(&range->topics, slice_of(topic)).data;
        struct file_line parsed = {topic ? kept : NULL, range->reader.partition,
                                   range->reader.offset, at};
        buffer_add(&range->lines, &parsed, sizeof parsed);
    }
    range->is_whole = true;
    return true;
}

/* Indexes a large backlog on several threads. It stops before any line that is long, damaged or
 * unfinished, and leaves that to index_lines. */
static void index_ranges(struct file_log *file, uint64_t size)
{
    unsigned count = (unsigned)size_min(threads_available(), MOST_RANGES);
    struct file_range ranges[MOST_RANGES] = {0};
    struct error ignored;
    for (bool is_whole = count > 1; is_whole && !service_is_stopping() &&
                                    size - file->indexed_size >= (uint64_t)count * RANGE_SIZE;) {
        for (unsigned i = 0; i < count; i++) {
            ranges[i].file = file;
            ranges[i].file_size = size;
            ranges[i].start = file->indexed_size + (uint64_t)i * RANGE_SIZE;
            ranges[i].end = ranges[i].start + RANGE_SIZE;
            ranges[i].window.read_size = SCAN_READ_SIZE;
            ranges[i].window.line_limit = size_min(file->log.settings->memory, RANGE_LINE_LIMIT);
        }
        is_whole = parallel_run(&(struct parallel){.work = parse_range, .context = ranges}, count,
                                &ignored);
        for (unsigned i = 0; is_whole && i < count; i++) {
            const struct file_line *lines = (const void *)ranges[i].lines.data;
            for (size_t j = 0; j < ranges[i].lines.length / sizeof *lines; j++)
                index_line(file, lines[j]);
            is_whole = ranges[i].is_whole;
        }
    }
    for (unsigned i = 0; i < count; i++) {
        buffer_free(&ranges[i].window.bytes);
        line_reader_free(&ranges[i].reader);
        buffer_free(&ranges[i].lines);
        arena_free(&ranges[i].topics);
    }
}

/* A last line with no line feed may still be being written. */
static bool index_lines(struct file_log *file, uint64_t size, struct error *err)
{
    struct file_window window = {.read_size = READ_SIZE, .line_limit = file->log.settings->memory};
    struct line_reader lines = {0};
    bool ok = true;
    while (ok && file->indexed_size < size && !service_is_stopping()) {
        struct slice line;
        const char *topic;
        if (!(ok = read_line(file, &window, file->indexed_size, size, &line, err)))
            break;
        bool is_unfinished = line.data[line.length - 1] != '\n';
        if (is_unfinished && file->log.settings->follows)
            break;
        ok = open_line(file, &lines, line, file->indexed_size, &topic, err);
        if (!ok && is_unfinished && file->indexed_size && *line.data == '{') {
            log_line(LOG_INFO, "the last line of %s is unfinished, and is left for the next run",
                     file->log.settings->records_file);
            ok = true;
            break;
        }
        if (ok)
            index_line(file, (struct file_line){topic, lines.partition, lines.offset,
                                                file->indexed_size + line.length});
    }
    line_reader_free(&lines);
    buffer_free(&window.bytes);
    return ok;
}

static bool get_status(const struct file_log *file, struct stat *status, struct error *err)
{
    return (fstat(file->descriptor, status) == 0 && S_ISREG(status->st_mode)) ||
           error_set(
               err, ERROR_SETUP,
               "%s is not a regular file; save the records to one, as it is read more than once",
               file->log.settings->records_file);
}

static bool get_size(const struct file_log *file, uint64_t *size, struct error *err)
{
    struct stat status;
    if (!get_status(file, &status, err))
        return false;
    *size = (uint64_t)status.st_size;
    return true;
}

static bool file_refresh_metadata(struct log *log, struct error *err)
{
    struct file_log *file = (struct file_log *)log;
    const char *path = file->log.settings->records_file;
    if (file->is_indexed && !file->log.settings->follows)
        return true;
    file->is_indexed = true;
    struct stat opened, named;
    if (!get_status(file, &opened, err))
        return false;
    if ((uint64_t)opened.st_size < file->indexed_size || stat(path, &named) != 0 ||
        named.st_ino != opened.st_ino)
        return was_replaced(file, err);
    index_ranges(file, (uint64_t)opened.st_size);
    return index_lines(file, (uint64_t)opened.st_size, err);
}

static int64_t end_of(const struct file_partition *index)
{
    return index->count ? index->segments[index->count - 1].last_offset + 1 : 0;
}

static struct log_cursor *file_open_cursor(struct log *log, const char *topic, int32_t partition,
                                           struct error *err)
{
    (void)err;
    struct file_log *file = (struct file_log *)log;
    struct file_cursor *cursor = mem_alloc(1, sizeof *cursor);
    cursor->index = find_index(file, topic, partition);
    cursor->window =
        (struct file_window){.read_size = READ_SIZE, .line_limit = log->settings->memory};
    cursor->quoted_topic = mem_format("\"%s\"", topic);
    const struct file_partition *index = &file->indexes[cursor->index];
    cursor->cursor =
        (struct log_cursor){.log = log, .start = index->first_offset, .end = end_of(index)};
    return &cursor->cursor;
}

static bool file_seek(struct log_cursor *cursor, int64_t offset, struct error *err)
{
    (void)err;
    cursor->status = CURSOR_PENDING;
    cursor->position = offset;
    ((struct file_cursor *)cursor)->next = 0;
    return true;
}

/* The first segment with lines that the cursor has yet to read; NULL if there is none. */
static const struct file_segment *next_segment(const struct file_partition *index,
                                               const struct file_cursor *cursor)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (index->segments[middle].end <= cursor->next ||
            index->segments[middle].last_offset < cursor->cursor.position)
            low = middle + 1;
        else
            high = middle;
    }
    return low < index->count ? &index->segments[low] : NULL;
}

/* Moves to the next line that may be the cursor's. False if there is none. */
static bool find_line(const struct file_log *file, struct file_cursor *cursor)
{
    if (cursor->scan)
        return cursor->next < cursor->split_end;
    const struct file_partition *index = &file->indexes[cursor->index];
    const struct file_segment *segment = next_segment(index, cursor);
    cursor->cursor.end = end_of(index);
    if (segment && segment->start > cursor->next)
        cursor->next = segment->start;
    return segment != NULL;
}

/* Whether the line that was just parsed is the cursor's. */
static bool is_wanted(const struct file_log *file, const struct file_cursor *cursor,
                      const char *topic)
{
    if (cursor->scan)
        return strcmp(topic, cursor->scan->topic) == 0;
    const struct file_partition *index = &file->indexes[cursor->index];
    return cursor->lines.partition == index->partition &&
           cursor->lines.offset >= cursor->cursor.position &&
           strcmp(topic, file->log.topics[index->topic].name) == 0;
}

/* A scan parses every line, so a damaged or unfinished one fails it: it may be a missing change. */
static bool file_next(struct log_cursor *base, int milliseconds, struct error *err)
{
    (void)milliseconds;
    struct file_cursor *cursor = (struct file_cursor *)base;
    const struct file_log *file = (struct file_log *)base->log;
    uint64_t size = cursor->scan ? file->scanned_size : file->indexed_size;
    while (base->status != CURSOR_AT_RECORD) {
        if (!find_line(file, cursor)) {
            base->status = CURSOR_AT_END;
            /* There may be thousands of cursors, most of them idle. */
            line_reader_free(&cursor->lines);
            buffer_free(&cursor->window.bytes);
            cursor->lines = (struct line_reader){0};
            return true;
        }
        uint64_t at = cursor->next;
        struct slice line;
        const char *topic;
        if (!read_line(file, &cursor->window, at, size, &line, err))
            return false;
        cursor->next += line.length;
        if (!cursor->scan && file->log.topic_count > 1 &&
            !memmem(line.data, line.length, cursor->quoted_topic, strlen(cursor->quoted_topic)))
            continue;
        if (!open_line(file, &cursor->lines, line, at, &topic, err))
            return false;
        if (topic && is_wanted(file, cursor, topic)) {
            base->record = line_record(&cursor->lines);
            base->record.is_early = at < file->marked_size;
            base->file_position = at;
            base->status = CURSOR_AT_RECORD;
        }
    }
    return true;
}

static void file_wait(struct log *log, double seconds)
{
    (void)log;
    service_sleep(seconds);
}

static bool file_timed_out(struct log_cursor *cursor, struct error *err)
{
    return error_set(err, ERROR_READ, "%s ends before offset %" PRId64,
                     cursor->log->settings->records_file, cursor->end);
}

static void file_close_cursor(struct log_cursor *base)
{
    struct file_cursor *cursor = (struct file_cursor *)base;
    line_reader_free(&cursor->lines);
    buffer_free(&cursor->window.bytes);
    free(cursor->quoted_topic);
    free(cursor);
}

static bool file_mark(struct log *log, const char *topic, struct error *err)
{
    (void)topic;
    struct file_log *file = (struct file_log *)log;
    return get_size(file, &file->marked_size, err);
}

/* A writer's lines may show before its write has ended. */
static bool get_size_of_whole_lines(const struct file_log *file, uint64_t *size, struct error *err)
{
    enum { ATTEMPTS = 20 };
    for (int attempt = 1; get_size(file, size, err); attempt++) {
        char last;
        if (!*size || pread(file->descriptor, &last, 1, (off_t)*size - 1) != 1 || last == '\n' ||
            attempt == ATTEMPTS)
            return true;
        service_sleep(0.01);
    }
    return false;
}

static bool file_plan_scan(struct log *log, const struct log_scan *scan, struct log_extent *extent,
                           struct log_scan_plan *plan, struct error *err)
{
    (void)extent;
    struct file_log *file = (struct file_log *)log;
    *plan = (struct log_scan_plan){.split_count = scan->workers, .may_compact = true};
    return get_size_of_whole_lines(file, &file->scanned_size, err);
}

static struct log_cursor *file_open_split(struct log *log, const struct log_scan *scan,
                                          const struct log_extent *extent, size_t split,
                                          struct error *err)
{
    (void)extent;
    const struct file_log *file = (struct file_log *)log;
    uint64_t size = file->scanned_size, length = size / scan->workers + 1, start = length * split;
    struct file_cursor *cursor = mem_alloc(1, sizeof *cursor);
    *cursor = (struct file_cursor){
        .cursor.log = log,
        .scan = scan,
        .next = start,
        .split_end = size_min(start + length, size),
        .window = {.read_size = SCAN_READ_SIZE, .line_limit = scan->record_limit}};
    if (!start || start >= size)
        return &cursor->cursor;
    /* Skip the rest of the line that began in the split before. */
    struct slice rest;
    if (!read_line(file, &cursor->window, start - 1, size, &rest, err)) {
        file_close_cursor(&cursor->cursor);
        return NULL;
    }
    cursor->next += rest.length - 1;
    return &cursor->cursor;
}

static void file_close(struct log *log)
{
    struct file_log *file = (struct file_log *)log;
    for (size_t i = 0; i < file->index_count; i++)
        free(file->indexes[i].segments);
    free(file->indexes);
    close(file->descriptor);
    free(file);
}

static struct log *file_open(const struct log_settings *settings, struct error *err)
{
    int descriptor = open(settings->records_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        bool may_appear = settings->follows && errno == ENOENT;
        error_fill(err, ERROR_SETUP, "%s cannot be opened: %s", settings->records_file,
                   strerror(errno));
        err->retryable = may_appear;
        return NULL;
    }
    struct file_log *file = mem_alloc(1, sizeof *file);
    *file = (struct file_log){.log = {.ops = &file_log_ops, .settings = settings},
                              .descriptor = descriptor};
    struct stat status;
    if (get_status(file, &status, err))
        return &file->log;
    file_close(&file->log);
    return NULL;
}

const struct log_ops file_log_ops = {
    .metadata_seconds = 0.1,
    .open = file_open,
    .open_writer = file_writer_open,
    .close = file_close,
    .refresh_metadata = file_refresh_metadata,
    .open_cursor = file_open_cursor,
    .seek = file_seek,
    .next = file_next,
    .wait = file_wait,
    .timed_out = file_timed_out,
    .close_cursor = file_close_cursor,
    .mark = file_mark,
    .plan_scan = file_plan_scan,
    .open_split = file_open_split,
};
