#include "engine/file/json_outline.h"

#include "value/cursor.h"

/* Of the string at the front, or of all the text if it is never closed. */
static size_t string_length(struct slice text)
{
    size_t at = 1;
    while (at < text.length && text.data[at] != '"')
        at += 1 + (text.data[at] == '\\');
    return size_min(at + 1, text.length);
}

static size_t nested_length(struct slice text)
{
    size_t at = 0, depth = 0;
    do {
        char c = text.data[at];
        depth += c == '[' || c == '{';
        depth -= c == ']' || c == '}';
        at += c == '"' ? string_length(slice_from(text, at)) : 1;
    } while (depth && at < text.length);
    return at;
}

/* The text follows a colon. */
static void take_special_value(struct json_outline *outline, struct slice *text)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    canonical_json_skip_space(text);
    char first = peek(text);
    if (first == '[' || first == '{') {
        struct slice value = take_length(text, nested_length(*text));
        buffer_add(&outline->nested, &value, sizeof value);
        buffer_add_text(&outline->text, "[]");
    }
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (first == *words[i] && take_text(text, words[i]))
            json_write_string(&outline->text, slice_of(words[i]));
    }
}

void json_outline_make(struct json_outline *outline, struct slice line)
{
    buffer_reset(&outline->text);
    buffer_reset(&outline->nested);
    outline->commas = 0;
    for (size_t at = 0; at < line.length;) {
        char c = line.data[at];
        at += c == '"' ? string_length(slice_from(line, at)) : 1;
        outline->commas += c == ',';
        if (c != ':')
            continue;
        buffer_add_slice(&outline->text, take_length(&line, at));
        take_special_value(outline, &line);
        at = 0;
    }
    buffer_add_slice(&outline->text, line);
}

struct slice json_outline_nested(const struct json_outline *outline, size_t index)
{
    struct slice value;
    memcpy(&value, outline->nested.data + index * sizeof value, sizeof value);
    return value;
}

enum json_status json_outline_check_nested(struct json_outline *outline)
{
    struct canonical_json json = {
        .out = &outline->canonical, .members = &outline->members, .numbers = &outline->numbers};
    enum json_status status = JSON_OK;
    outline->canonical.length = 0;
    for (size_t i = 0; status == JSON_OK && i < outline->nested.length / sizeof(struct slice);
         i++) {
        status = canonical_json_add(&json, json_outline_nested(outline, i));
        buffer_reset(&outline->canonical);
    }
    return status;
}

void json_outline_free(struct json_outline *outline)
{
    buffer_free(&outline->text);
    buffer_free(&outline->nested);
    buffer_free(&outline->canonical);
    buffer_free(&outline->members);
    arena_free(&outline->numbers);
    *outline = (struct json_outline){0};
}
