#include "cdc/log/file/line.h"

#include "base/text.h"

enum { PARTITION_LIMIT = 1 << 16 };

/* kcat copies a binary record's bytes into its JSON as they are. Read as Latin-1 they parse, and
 * `narrowed` then gives them back. */
static struct slice widen(struct line_reader *reader, struct slice line)
{
    reader->widened.length = 0;
    for (size_t i = 0; i < line.length; i++)
        text_add_character(&reader->widened, (uint8_t)line.data[i]);
    return buffer_slice(&reader->widened);
}

static struct slice narrowed(struct line_reader *reader, struct slice text)
{
    char *bytes = arena_alloc(&reader->arena, text.length + 1), *at = bytes;
    while (text.length)
        *at++ = (char)text_take_character(&text);
    return (struct slice){bytes, (size_t)(at - bytes)};
}

/* A string's bytes, or the text of any other value. */
static struct slice bytes_of(struct line_reader *reader, const struct json *node)
{
    if (!node || node->kind == JSON_NULL)
        return (struct slice){0};
    struct slice bytes = json_slice(node);
    if (!node->text) {
        struct buffer text = {0};
        json_write(&text, node, JSON_COMPACT);
        bytes = arena_copy(&reader->arena, buffer_slice(&text));
        buffer_free(&text);
    }
    return reader->is_widened ? narrowed(reader, bytes) : bytes;
}

/* An array of alternating names and values or, from older versions of kcat, an object. */
static void read_headers(struct line_reader *reader, const struct json *list,
                         struct log_record *record)
{
    struct log_header *headers = arena_alloc(&reader->arena, json_count(list) * sizeof *headers);
    record->headers = headers;
    for (const struct json *item = json_first(list); item; item = item ? item->next : NULL) {
        struct slice name = item->name ? json_name(item) : json_slice(item);
        item = item->name ? item : item->next;
        headers[record->header_count++] = (struct log_header){name, bytes_of(reader, item)};
    }
}

bool line_open(struct line_reader *reader, struct slice line, const char *path, uint64_t start,
               const char **topic, struct error *err)
{
    *topic = NULL;
    if (!start && slice_starts_with(line, "\xef\xbb\xbf"))
        line = slice_from(line, 3);
    line.length -= line.length && line.data[line.length - 1] == '\r';
    if (!slice_trim(line).length)
        return true;
    if (!reader->templates)
        reader->templates = json_templates_new();
    arena_reset(&reader->arena);
    reader->root = json_templates_parse(reader->templates, line);
    reader->is_widened = !reader->root && !text_is_utf8(line);
    if (reader->is_widened)
        reader->root = json_templates_parse(reader->templates, widen(reader, line));
    const struct json *root = reader->root;
    int64_t partition = json_integer(root, "partition"), offset = json_integer(root, "offset");
    if (!json_is(json_get(root, "topic"), JSON_STRING) || !json_get(root, "payload") ||
        !json_is(json_get(root, "offset"), JSON_NUMBER) || offset < 0 || offset == INT64_MAX ||
        partition < 0 || partition >= PARTITION_LIMIT)
        return error_set(err, ERROR_READ,
                         "the line at byte %s of %s is not a record with a topic, partition, "
                         "offset and payload; write the file with kcat -C -e -J, in UTF-8",
                         text_count(start).text, path);
    *topic = json_text(root, "topic");
    reader->partition = (int32_t)partition;
    reader->offset = offset;
    return true;
}

struct log_record line_record(struct line_reader *reader)
{
    const struct json *root = reader->root;
    int64_t time = json_integer(root, "ts");
    struct log_record record = {.partition = reader->partition,
                                .offset = reader->offset,
                                .time = time > 0 ? time : 0,
                                .key = bytes_of(reader, json_get(root, "key")),
                                .value = bytes_of(reader, json_get(root, "payload"))};
    read_headers(reader, json_get(root, "headers"), &record);
    return record;
}

void line_reader_free(struct line_reader *reader)
{
    json_templates_free(reader->templates);
    arena_free(&reader->arena);
    buffer_free(&reader->widened);
}
