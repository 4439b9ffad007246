#include "report/view.h"

#include <stdlib.h>

#include "report/objects.h"

const char *const view_figure_titles[] = {"source rows", "target rows", "missing",
                                          "extra",       "duplicated",  "changed"};

struct verdict_counts view_verdicts(const struct json *evidence)
{
    struct verdict_counts counts = {0};
    JSON_EACH (entry, json_get(evidence, "tables")) {
        counts.of[verdict_of(entry)]++;
        counts.all++;
        counts.narrowed += json_first(json_get(entry, "narrowed_by")) != NULL;
    }
    return counts;
}

static void add_tables_headline(struct buffer *out, const struct json *evidence)
{
    struct verdict_counts counts = view_verdicts(evidence);
    size_t failed = counts.of[VERDICT_FAIL], open = counts.of[VERDICT_INCONCLUSIVE];
    size_t left_out = json_count(json_get(evidence, "not_compared"));
    if (!counts.all)
        buffer_add_text(out, "there was nothing to compare");
    else if (left_out && !failed && !open && counts.all == 1)
        buffer_add_text(out, "the 1 compared table is equal");
    else if (left_out && !failed && !open)
        buffer_addf(out, "the %zu compared tables are equal", counts.all);
    else if (counts.all == 1)
        buffer_add_text(out, failed ? "the two copies differ"
                             : open ? "the two copies could not be proved equal"
                                    : "the two copies are equal");
    else if (failed)
        buffer_addf(out, "%zu of %zu tables differ%s", failed, counts.all, failed == 1 ? "s" : "");
    else if (open)
        buffer_addf(out, "%zu of %zu tables could not be proved equal", open, counts.all);
    else
        buffer_addf(out, "all %zu tables are equal", counts.all);
    if (failed && open)
        buffer_addf(out, ", and %zu could not be proved equal", open);
    if (!failed && !open && counts.narrowed)
        buffer_add_text(out, ", within the limits below");
    if (left_out)
        buffer_addf(out, "; %s other object%s not compared", text_count(left_out).text,
                    left_out == 1 ? " was" : "s were");
}

void view_headline(struct buffer *out, const struct json *evidence)
{
    if (!json_get(evidence, "objects")) {
        add_tables_headline(out, evidence);
        return;
    }
    view_objects_headline(out, evidence);
    buffer_add_text(out, "; ");
    if (json_first(json_get(evidence, "tables")))
        add_tables_headline(out, evidence);
    else
        buffer_add_text(out, "no rows were compared");
}

struct strings view_not_compared(const struct json *evidence, size_t most)
{
    const struct json *list = json_get(evidence, "not_compared");
    struct strings lines = {0};
    struct buffer line = {0};
    for (const struct json *item = json_first(list); item && lines.count < most;
         item = item->next) {
        line.length = 0;
        text_add_printable(&line, slice_of(json_text(item, "name")));
        buffer_add_text(&line, ": ");
        text_add_printable(&line, slice_of(json_text(item, "reason")));
        strings_add(&lines, buffer_text(&line));
    }
    buffer_free(&line);
    if (json_count(list) > most)
        strings_addf(&lines, "and %s more, in the evidence",
                     text_count(json_count(list) - most).text);
    return lines;
}

uint64_t view_figure_value(const struct json *entry, size_t index)
{
    return (
        uint64_t)(index <= TARGET
                      ? json_integer(json_get(entry, side_name((enum side)index)), "rows")
                      : json_integer(json_get(entry, "differences"), view_figure_titles[index]));
}

struct count_text view_figure(const struct json *entry, size_t index)
{
    if (!*json_text(json_get(entry, "source"), "hash"))
        return (struct count_text){"-"};
    return text_count(view_figure_value(entry, index));
}

static void add_line(struct view_lines *lines, enum line_kind kind, struct slice text,
                     const char *accept)
{
    struct buffer printable = {0};
    text_add_printable(&printable, text);
    *ARRAY_PUSH(lines->items, lines->count) =
        (struct view_line){kind, buffer_take(&printable), accept};
}

static struct slice detail_of(const struct json *item)
{
    return json_slice(json_get(item, "detail"));
}

static void add_duration(struct buffer *out, int64_t milliseconds)
{
    if (milliseconds < 120000)
        buffer_addf(out, "%.1f s", (double)milliseconds / 1000);
    else
        buffer_addf(out, "%s min", text_count((uint64_t)milliseconds / 60000).text);
}

/* "Target shop.items: PASS, 120 rows; 0.4 s and 3 records behind the topic" */
static void add_stage(struct view_lines *lines, const struct json *stage)
{
    const char *kind = json_text(stage, "stage"), *name = json_text(stage, "name");
    bool is_target = strcmp(kind, "target") == 0;
    uint64_t rows = (uint64_t)json_integer(stage, "rows");
    uint64_t records = (uint64_t)json_integer(stage, "lag_records");
    struct buffer text = {0};
    buffer_addf(&text, "%s%s%s: %s%s",
                is_target                    ? "Target"
                : strcmp(kind, "topic") == 0 ? "Topic"
                                             : "Source",
                *name ? " " : "", name, json_text(stage, "result"),
                *json_text(stage, "result") ? ", " : "");
    if (json_get(stage, "rows"))
        buffer_addf(&text, "%s row%s", text_count(rows).text, text_plural(rows));
    else
        buffer_add_text(&text, "not read");
    if (json_get(stage, "lag_records") && !records) {
        buffer_add_text(&text, "; caught up with the topic");
    } else if (json_get(stage, "lag_milliseconds")) {
        buffer_add_text(&text, "; ");
        if (records)
            buffer_addf(&text, "%s record%s and ", text_count(records).text, text_plural(records));
        add_duration(&text, json_integer(stage, "lag_milliseconds"));
        buffer_add_text(&text, is_target ? " behind the topic" : " behind the source");
    }
    add_line(lines, LINE_STAGE, buffer_slice(&text), "");
    buffer_free(&text);
}

struct view_lines view_lines(const struct json *entry)
{
    struct view_lines lines = {0};
    if (verdict_of(entry) != VERDICT_PASS)
        add_line(&lines, LINE_REASON, json_slice(json_get(entry, "reason")), "");
    JSON_EACH (stage, json_get(entry, "stages"))
        add_stage(&lines, stage);
    JSON_EACH (cause, json_get(entry, "causes"))
        add_line(&lines, LINE_CAUSE, detail_of(cause), json_text(cause, "accept"));
    for (enum line_kind kind = LINE_FINDING; kind <= LINE_PARITY; kind++) {
        JSON_EACH (finding, json_get(entry, "findings")) {
            if ((strcmp(json_text(finding, "kind"), "parity") == 0) == (kind == LINE_PARITY))
                add_line(&lines, kind, detail_of(finding), "");
        }
    }
    JSON_EACH (drift, json_get(entry, "schema_drift"))
        add_line(&lines, LINE_WARNING, detail_of(drift), "");
    /* Release 0.1.0 left these out of "narrowed_by". */
    struct buffer spare = {0};
    JSON_EACH (name, json_get(entry, "caveats") ? NULL : json_get(entry, "target_only_columns")) {
        buffer_add_text(&spare, spare.length ? ", " : "only the target has ");
        buffer_add_slice(&spare, json_slice(name));
    }
    if (spare.length)
        add_line(&lines, LINE_WARNING, buffer_slice(&spare), "");
    buffer_free(&spare);
    JSON_EACH (narrowing, json_get(entry, "narrowed_by"))
        add_line(&lines, LINE_NARROWING, json_slice(narrowing), "");
    return lines;
}

void view_lines_free(struct view_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        free(lines->items[i].text);
    free(lines->items);
}

const char *view_line_prefix(enum line_kind kind)
{
    return kind == LINE_WARNING     ? "Warning: "
           : kind == LINE_NARROWING ? "Limit: "
           : kind == LINE_PARITY    ? "Parity: "
                                    : "";
}

void view_value(struct buffer *out, const struct json *value)
{
    struct slice text = json_slice(value);
    if (json_is(value, JSON_TRUE) || json_is(value, JSON_FALSE) || json_is(value, JSON_NULL)) {
        buffer_add_text(out, value->kind == JSON_NULL   ? "NULL"
                             : value->kind == JSON_TRUE ? "yes"
                                                        : "no");
        return;
    }
    bool needs_quotes = slice_trim(text).length != text.length || !text.length ||
                        slice_equal(text, slice_of("NULL"));
    buffer_add_text(out, needs_quotes ? "'" : "");
    text_add_printable(out, text);
    buffer_add_text(out, needs_quotes ? "'" : "");
}

static void add_members(struct buffer *out, const struct json *object)
{
    JSON_EACH (member, object) {
        text_add_printable(out, json_name(member));
        buffer_add_char(out, '=');
        view_value(out, member);
        buffer_add_text(out, member->next ? ", " : "");
    }
}

void view_sample_key(struct buffer *out, const struct json *sample)
{
    const struct json *values = json_get(sample, json_get(sample, "source") ? "source" : "target");
    if (json_first(json_get(sample, "key"))) {
        add_members(out, json_get(sample, "key"));
    } else if (values) {
        add_members(out, values);
    } else {
        buffer_add_text(out, "row ");
        text_add_printable(out, json_slice(json_get(sample, "row_hash")));
    }
}

void view_sample_detail(struct buffer *out, const struct json *sample)
{
    size_t start = out->length;
    JSON_EACH (column, json_get(sample, "columns")) {
        text_add_printable(out, json_slice(column));
        EACH_SIDE (side) {
            const struct json *value =
                json_get(json_get(sample, side_name(side)), json_slice(column).data);
            if (!value)
                continue;
            buffer_add_text(out, side == SOURCE ? " " : " → ");
            view_value(out, value);
        }
        buffer_add_text(out, column->next ? ", " : "");
    }
    const struct json *copies = json_get(sample, "copies");
    if (copies)
        buffer_addf(out, "%s%s in the source, %s in the target", out->length > start ? "; " : "",
                    text_count((uint64_t)json_integer(copies, "source")).text,
                    text_count((uint64_t)json_integer(copies, "target")).text);
    if (json_get(sample, "origin"))
        buffer_add_text(out, out->length > start ? "; " : "");
    add_members(out, json_get(sample, "origin"));
}

static void add_inputs(struct strings *pairs, struct buffer *label, const struct json *object)
{
    size_t start = label->length;
    JSON_EACH (member, object) {
        label->length = start;
        buffer_add_text(label, start ? " " : "");
        text_add_printable(label, member->name ? json_name(member) : slice_of(""));
        for (size_t i = start; i < label->length; i++)
            label->data[i] = label->data[i] == '_' ? ' ' : label->data[i];
        if (member->kind == JSON_OBJECT || member->kind == JSON_ARRAY) {
            add_inputs(pairs, label, member);
        } else if (member->kind != JSON_NULL) {
            struct buffer value = {0};
            view_value(&value, member);
            strings_add(pairs, buffer_text(label));
            strings_add(pairs, buffer_text(&value));
            buffer_free(&value);
        }
    }
}

struct strings view_inputs(const struct json *evidence)
{
    struct strings pairs = {0};
    struct buffer label = {0};
    add_inputs(&pairs, &label, json_get(evidence, "inputs"));
    buffer_free(&label);
    return pairs;
}

void markup_add(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_add_printable(&printable, slice_of(text));
    for (struct slice rest = buffer_slice(&printable); rest.length;) {
        int32_t character = text_take_character(&rest);
        if (character < 0x80 && strchr("<>&\"'", character))
            buffer_addf(out, "&#%d;", character);
        else /* XML forbids these two */
            text_add_character(out,
                               character == 0xfffe || character == 0xffff ? 0xfffd : character);
    }
    buffer_free(&printable);
}
