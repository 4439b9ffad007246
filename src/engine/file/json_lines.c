#include "engine/file/json_lines.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/threads.h"
#include "engine/file/header.h"
#include "engine/file/json_flat.h"
#include "value/canonical_json.h"

enum { CHUNK_BYTES = 1 << 17, FIRST_CHUNKS = 16, SEARCH_WORKERS = 4 };
enum { READ_BYTES = 1 << 16, NESTED_KINDS = 1 << JSON_ARRAY | 1 << JSON_OBJECT };

static struct slice skip_blanks(struct slice text)
{
    text = slice_from(text, slice_starts_with(text, "\ufeff") ? 3 : 0);
    canonical_json_skip_space(&text);
    return text;
}

static bool has_json_name(const char *path)
{
    static const char *const extensions[] = {".jsonl", ".ndjson", ".json"};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') : path;
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const char *found = strcasestr(name, extensions[i]);
        const char *rest = found ? found + strlen(extensions[i]) : NULL;
        if (rest && (!*rest || strcasecmp(rest, ".gz") == 0 || strcasecmp(rest, ".zst") == 0))
            return true;
    }
    return false;
}

bool json_lines_detect(struct file_input *input, const char *path, bool *is_json, struct error *err)
{
    struct buffer head = {0};
    bool ok = input_rewind(input, err) && input_read(input, &head, READ_BYTES, err);
    struct slice text = skip_blanks(buffer_slice(&head));
    if (slice_starts_with(text, "["))
        text = skip_blanks(slice_from(text, 1));
    bool opens = slice_starts_with(text, "{");
    text = skip_blanks(slice_from(text, opens));
    *is_json = has_json_name(path) ||
               (opens && (slice_starts_with(text, "\"") || slice_starts_with(text, "}")));
    buffer_free(&head);
    return ok;
}

static bool too_many_members(struct error *err)
{
    return error_set(err, ERROR_READ, "the rows have more than %d members, the limit",
                     COLUMN_LIMIT);
}

static bool check_status(enum json_status status, struct error *err)
{
    if (status == JSON_TOO_DEEP)
        return error_set(err, ERROR_READ, "a value is nested deeper than %d levels, the limit",
                         JSON_DEPTH_LIMIT);
    return status == JSON_OK ||
           error_set(err, ERROR_READ,
                     "the line is not one whole JSON object in UTF-8; mend it, or convert other "
                     "JSON to JSON Lines, as jq -c '.[]' does for an array");
}

/* A blank line gives no object. Nested values are left unchecked in the outline. */
static bool parse_line(struct json_lines *lines, struct slice line, struct arena *arena,
                       struct json **object, struct error *err)
{
    *object = NULL;
    line = skip_blanks(line);
    if (!line.length)
        return true;
    if (*line.data != '{')
        return check_status(JSON_INVALID, err);
    json_outline_make(&lines->outline, line);
    if (lines->outline.commas >= COLUMN_LIMIT)
        return too_many_members(err);
    if (!lines->parser)
        lines->parser = json_parser_new();
    return check_status(
        json_parse(lines->parser, buffer_slice(&lines->outline.text), arena, object), err);
}

static struct slice take_line(struct slice *rows)
{
    const char *end = memchr(rows->data, '\n', rows->length);
    struct slice line = {rows->data, (size_t)(end - rows->data)};
    *rows = slice_from(*rows, line.length + 1);
    return line;
}

/* Rows mostly keep one order, so the search starts at `next`. Gives member_count for a new name. */
static size_t find_member(const struct json_lines *lines, struct slice name, size_t next)
{
    for (size_t tried = 0; tried < lines->member_count; tried++, next++) {
        next = next < lines->member_count ? next : 0;
        if (slice_equal(lines->members[next].name, name))
            return next;
    }
    return lines->member_count;
}

static void add_member(struct json_lines *lines, const char *name)
{
    *ARRAY_PUSH(lines->members, lines->member_count) = json_member_named(name);
}

/* `offset` is the line's. */
static bool note_members(struct json_lines *lines, const struct json *object, uint64_t offset,
                         struct error *err)
{
    size_t next = 0;
    JSON_EACH (member, object) {
        size_t index = find_member(lines, json_name(member), next);
        if (index == COLUMN_LIMIT)
            return too_many_members(err);
        if (index == lines->member_count && strlen(member->name) != member->name_length)
            return error_set(err, ERROR_READ, "a member's name holds a NUL; rename it");
        if (index == lines->member_count) {
            add_member(lines, member->name);
            lines->members[index].first_offset = offset;
        }
        lines->members[index].kinds |= 1U << member->kind;
        next = index + 1;
    }
    return true;
}

static void choose_types(struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        column->type.family = column->code & NESTED_KINDS        ? FAMILY_JSON
                              : column->code == 1 << JSON_NUMBER ? FAMILY_NUMBER
                                                                 : FAMILY_UNTYPED;
        free(column->type_name);
        column->type_name =
            mem_string(column->type.family ? family_name(column->type.family) : "text");
    }
}

/* The search of a whole file for its members. Workers take turns to read a chunk of whole lines. */
struct member_search {
    struct file_input *input;
    size_t line_limit;
    struct member_searcher {
        struct json_lines lines;
        struct buffer chunk;
        uint64_t offset; /* of the chunk */
        uint64_t rows;
        struct arena arena;
        char apart[64]; /* from the next worker's cache line */
    } workers[SEARCH_WORKERS];

    pthread_mutex_t lock; /* over the input and all that follows */
    struct buffer rest;   /* the start of a line that the last chunk cut */
    uint64_t offset;      /* of `rest` */
    bool has_ended;
    uint64_t failure_offset; /* of the first line that failed, or UINT64_MAX */
    struct error failure;
};

/* The chunk stays empty at the end of the file. */
static bool read_lines(struct member_search *search, struct member_searcher *worker,
                       struct error *err)
{
    struct buffer *chunk = &worker->chunk;
    buffer_add_slice(chunk, buffer_slice(&search->rest));
    buffer_reset(&search->rest);
    worker->offset = search->offset;
    const char *last = NULL;
    while (!last && !search->has_ended) {
        size_t before = chunk->length;
        if (before > search->line_limit)
            return error_set(err, ERROR_READ, "the line is longer than %s bytes; raise --memory",
                             text_count(search->line_limit).text);
        if (!input_read(search->input, chunk, CHUNK_BYTES, err))
            return false;
        search->has_ended = chunk->length == before;
        if (before && search->has_ended)
            buffer_add_char(chunk, '\n');
        last = memrchr(buffer_slice(chunk).data + before, '\n', chunk->length - before);
    }
    size_t whole = last ? (size_t)(last + 1 - chunk->data) : 0;
    buffer_add_slice(&search->rest, slice_from(buffer_slice(chunk), whole));
    chunk->length = whole;
    search->offset += whole;
    memset(buffer_reserve(chunk, FIELD_BLOCK), 0, FIELD_BLOCK);
    return true;
}

/* On failure, the worker's offset is the line's. */
static bool search_lines(struct member_searcher *worker, struct error *err)
{
    struct json_lines *lines = &worker->lines;
    if (json_flat_skim(lines->members, lines->member_count, buffer_slice(&worker->chunk),
                       &worker->rows))
        return true;
    for (struct slice rows = buffer_slice(&worker->chunk); rows.length; worker->rows++) {
        if (json_flat_note_kinds(lines->members, lines->member_count, &rows))
            continue;
        uint64_t offset = worker->offset + (uint64_t)(rows.data - worker->chunk.data);
        struct json *object;
        arena_reset(&worker->arena);
        if (!parse_line(lines, take_line(&rows), &worker->arena, &object, err) ||
            !note_members(lines, object, offset, err)) {
            worker->offset = offset;
            return false;
        }
    }
    return true;
}

static void free_working_space(struct member_searcher *worker)
{
    json_parser_free(worker->lines.parser);
    worker->lines.parser = NULL;
    json_outline_free(&worker->lines.outline);
    arena_free(&worker->arena);
    buffer_free(&worker->chunk);
}

/* False once there is no more to do. Long lines take much memory, so they go one at a time. */
static bool search_chunk(struct member_search *search, struct member_searcher *worker)
{
    struct error err;
    worker->chunk.length = 0;
    pthread_mutex_lock(&search->lock);
    bool ok = search->has_ended || read_lines(search, worker, &err);
    bool has_lines = worker->chunk.length, is_large = worker->chunk.length > 2 * CHUNK_BYTES;
    if (ok && is_large) {
        ok = search_lines(worker, &err);
        free_working_space(worker);
    }
    search->has_ended |= !ok;
    pthread_mutex_unlock(&search->lock);
    if (ok && search_lines(worker, &err))
        return has_lines;
    pthread_mutex_lock(&search->lock);
    search->has_ended = true;
    if (worker->offset < search->failure_offset) {
        search->failure_offset = worker->offset;
        search->failure = err;
    }
    pthread_mutex_unlock(&search->lock);
    return false;
}

static bool search_rest(struct parallel *parallel, unsigned index, struct error *err)
{
    (void)err;
    struct member_search *search = parallel->context;
    while (search_chunk(search, &search->workers[index]))
        continue;
    return true;
}

/* In the order of their first lines, whichever worker met them. */
static bool add_found_columns(const struct member_search *search, struct table *table,
                              struct error *err)
{
    size_t taken[SEARCH_WORKERS] = {0};
    for (;;) {
        const struct json_member *first = NULL;
        size_t from = 0, index = 0;
        for (size_t i = 0; i < SEARCH_WORKERS; i++) {
            const struct json_lines *lines = &search->workers[i].lines;
            if (taken[i] < lines->member_count &&
                (!first || lines->members[taken[i]].first_offset < first->first_offset)) {
                first = &lines->members[taken[i]];
                from = i;
            }
        }
        if (!first)
            return true;
        taken[from]++;
        while (index < table->column_count &&
               strcmp(table->columns[index].name, first->name.data) != 0)
            index++;
        if (index == COLUMN_LIMIT)
            return too_many_members(err);
        if (index == table->column_count)
            table_add_column(table, first->name.data, "text");
        table->columns[index].code |= first->kinds & ~(1U << JSON_NULL);
    }
}

bool json_lines_add_columns(struct file_input *input, const struct source_settings *settings,
                            const char *name, struct table *table, struct error *err)
{
    struct member_search search = {.input = input,
                                   .line_limit = settings->memory,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .failure_offset = UINT64_MAX};
    bool ok = input_rewind(input, err), has_more = ok;
    /* A small file is not worth starting threads for. */
    for (int i = 0; has_more && i < FIRST_CHUNKS; i++)
        has_more = search_chunk(&search, search.workers);
    if (has_more)
        ok = parallel_run(&(struct parallel){.work = search_rest, .context = &search},
                          (unsigned)size_min(threads_available(), SEARCH_WORKERS), err);
    if (search.failure_offset != UINT64_MAX) {
        *err = search.failure;
        ok = error_wrap(err, "%s, line %llu", name,
                        (unsigned long long)input_line_at(input, search.failure_offset, '\n'));
    } else if (!ok || !add_found_columns(&search, table, err)) {
        ok = error_wrap(err, "%s", name);
    }
    choose_types(table);
    for (size_t i = 0; i < SEARCH_WORKERS; i++) {
        table->estimated_rows += search.workers[i].rows;
        free_working_space(&search.workers[i]);
        json_lines_free(&search.workers[i].lines);
    }
    buffer_free(&search.rest);
    return ok;
}

bool json_lines_look_like_document(const struct table *table, const char *path)
{
    bool is_nested = table->estimated_rows == 1 && table->column_count;
    for (size_t i = 0; i < table->column_count; i++)
        is_nested &= table->columns[i].type.family == FAMILY_JSON;
    return is_nested && !strcasestr(path, ".jsonl") && !strcasestr(path, ".ndjson");
}

static struct value scalar_cell(const struct column *column, const struct json *member,
                                struct buffer *spelled, struct batch *batch)
{
    if (member->kind == JSON_NULL)
        return value_null();
    if (column->code & NESTED_KINDS) {
        buffer_reset(spelled);
        json_write(spelled, member, JSON_COMPACT);
        return batch_copy(batch, VALUE_TEXT, buffer_slice(spelled));
    }
    if (member->kind == JSON_TRUE || member->kind == JSON_FALSE)
        return value_text(slice_of(member->kind == JSON_TRUE ? "true" : "false"));
    return value_text(json_slice(member));
}

static struct value *add_null_row(struct json_lines *lines, struct batch *batch, uint64_t locator)
{
    lines->row++;
    return memset(batch_add_row(batch, locator), 0, batch->columns * sizeof(struct value));
}

static bool add_parsed_row(struct json_lines *lines, const struct table *table, struct slice line,
                           uint64_t locator, struct batch *batch, struct error *err)
{
    struct json *object;
    if (!parse_line(lines, line, &batch->arena, &object, err))
        return false;
    if (!object)
        return true;
    struct json_outline *outline = &lines->outline;
    if (!check_status(json_outline_check_nested(outline), err))
        return false;
    struct value *cells = add_null_row(lines, batch, locator);
    size_t next = 0, nested = 0;
    JSON_EACH (item, object) {
        size_t index = find_member(lines, json_name(item), next);
        if (index == lines->member_count)
            return error_set(err, ERROR_READ,
                             "the file changed while it was read; wait until it is whole");
        struct json_member *member = &lines->members[index];
        if (member->last_row == lines->row)
            return error_set(err, ERROR_READ, "the row has two members called '%s'; remove one",
                             item->name);
        member->last_row = lines->row;
        if (member->cell >= 0)
            cells[member->cell] =
                item->kind == JSON_ARRAY
                    ? value_text(json_outline_nested(outline, nested))
                    : scalar_cell(&table->columns[index], item, &outline->canonical, batch);
        nested += item->kind == JSON_ARRAY;
        next = index + 1;
    }
    return true;
}

bool json_lines_take_row(struct json_lines *lines, const struct table *table,
                         const int *cell_of_column, struct slice *rows, uint64_t locator,
                         struct batch *batch, struct error *err)
{
    for (size_t i = lines->member_count; i < table->column_count; i++) {
        add_member(lines, table->columns[i].name);
        lines->members[i].cell = cell_of_column[i];
        lines->members[i].is_document = table->columns[i].code & NESTED_KINDS;
    }
    struct value *cells = add_null_row(lines, batch, locator);
    if (json_flat_fill_row(lines->members, lines->member_count, rows, lines->row, cells))
        return true;
    batch->rows--;
    return add_parsed_row(lines, table, take_line(rows), locator, batch, err);
}

void json_lines_free(struct json_lines *lines)
{
    json_parser_free(lines->parser);
    json_outline_free(&lines->outline);
    for (size_t i = 0; i < lines->member_count; i++)
        json_member_free(&lines->members[i]);
    free(lines->members);
}
