#include "base/json.h"

#include <stdlib.h>

#include "base/sink.h"

void json_write_string(struct buffer *out, struct slice text)
{
    static const char letters[] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                   ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};
    buffer_add_char(out, '"');
    size_t plain = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= 0x20 && byte != '"' && byte != '\\')
            continue;
        buffer_add(out, text.data + plain, i - plain);
        plain = i + 1;
        if (letters[byte])
            buffer_add(out, (char[]){'\\', letters[byte]}, 2);
        else
            buffer_addf(out, "\\u%04x", byte);
    }
    if (plain < text.length)
        buffer_add_slice(out, slice_from(text, plain));
    buffer_add_char(out, '"');
}

/* Stable, unlike qsort. `spare` has room for half the members. */
static void merge_sort(const struct json **members, const struct json **spare, size_t count)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(members, spare, half);
    merge_sort(members + half, spare, count - half);
    for (size_t i = 0; i < half; i++)
        spare[i] = members[i];
    for (size_t left = 0, right = half, out = 0; left < half; out++) {
        bool take_right =
            right < count && slice_compare(json_name(members[right]), json_name(spare[left])) < 0;
        members[out] = take_right ? members[right++] : spare[left++];
    }
}

void json_sort_members(const struct json *object, const struct json **members)
{
    size_t count = 0;
    JSON_EACH (member, object)
        members[count++] = member;
    const struct json *few[64];
    const struct json **spare =
        count / 2 <= COUNT_OF(few) ? few : mem_alloc(count / 2, sizeof(struct json *));
    merge_sort(members, spare, count);
    if (spare != few)
        free(spare);
}

/* `sink` is NULL, or holds `out`. */
static void write_node(struct buffer *out, struct sink *sink, const struct json *node,
                       enum json_style style, size_t depth);

static void break_line(struct buffer *out, enum json_style style, size_t depth)
{
    if (style != JSON_INDENTED)
        return;
    buffer_add_char(out, '\n');
    buffer_add_repeated(out, ' ', depth * 2);
}

static void write_container(struct buffer *out, struct sink *sink, const struct json *node,
                            enum json_style style, size_t depth)
{
    bool is_object = node->kind == JSON_OBJECT;
    size_t count = json_count(node);
    const struct json **sorted = NULL;
    if (is_object && style == JSON_SORTED) {
        sorted = mem_alloc(count, sizeof(struct json *));
        json_sort_members(node, sorted);
    }
    buffer_add_char(out, is_object ? '{' : '[');
    size_t index = 0;
    JSON_EACH (listed, node) {
        const struct json *item = sorted ? sorted[index] : listed;
        if (index++)
            buffer_add_char(out, ',');
        break_line(out, style, depth + 1);
        if (is_object) {
            json_write_string(out, json_name(item));
            buffer_add_text(out, style == JSON_INDENTED ? ": " : ":");
        }
        write_node(out, sink, item, style, depth + 1);
        if (sink)
            sink_flush_some(sink);
    }
    if (count)
        break_line(out, style, depth);
    buffer_add_char(out, is_object ? '}' : ']');
    free(sorted);
}

static void write_node(struct buffer *out, struct sink *sink, const struct json *node,
                       enum json_style style, size_t depth)
{
    switch (node ? node->kind : JSON_NULL) {
    case JSON_NULL:
        buffer_add_text(out, "null");
        break;
    case JSON_FALSE:
        buffer_add_text(out, "false");
        break;
    case JSON_TRUE:
        buffer_add_text(out, "true");
        break;
    case JSON_NUMBER:
        buffer_add_slice(out, json_slice(node));
        break;
    case JSON_STRING:
        json_write_string(out, json_slice(node));
        break;
    case JSON_ARRAY:
    case JSON_OBJECT:
        write_container(out, sink, node, style, depth);
        break;
    }
}

void json_write(struct buffer *out, const struct json *node, enum json_style style)
{
    write_node(out, NULL, node, style, 0);
}

void json_write_to_sink(struct sink *sink, const struct json *node, enum json_style style)
{
    write_node(&sink->text, sink, node, style, 0);
}
