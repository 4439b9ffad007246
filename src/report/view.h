/* What the reports share. They trust nothing in the evidence: any field may be absent, and any text
 * hostile. */
#pragma once

#include "base/sink.h"
#include "base/text.h"
#include "compare/plan.h"

struct terminal_style {
    bool has_color;
    const char *advice; /* optional: what to do next */
};

/* Each appends a whole report. */
void terminal_draw(struct sink *sink, const struct json *evidence, struct terminal_style style);
void markdown_draw(struct sink *sink, const struct json *evidence);
void junit_draw(struct sink *sink, const struct json *evidence);
void html_draw(struct sink *sink, const struct json *evidence);

/* How many tables have each verdict. */
struct verdict_counts {
    size_t of[VERDICT_FAIL + 1], all, narrowed;
};

struct verdict_counts view_verdicts(const struct json *evidence);
/* Appends "2 of 5 tables differ". */
void view_headline(struct buffer *out, const struct json *evidence);

/* "NAME: REASON" for the first `most` things that were not compared, then a line that counts the
 * rest. The text is safe to print. */
enum { VIEW_NOT_COMPARED_IN_FILE = 1000 };
struct strings view_not_compared(const struct json *evidence, size_t most);

/* The figures in a table's row: both sides' rows, then the differences. */
enum { VIEW_FIGURES = 6 };
extern const char *const view_figure_titles[VIEW_FIGURES];
uint64_t view_figure_value(const struct json *entry, size_t index);
/* With commas, or "-" if the rows were not compared. */
struct count_text view_figure(const struct json *entry, size_t index);

enum line_kind {
    LINE_REASON,
    LINE_STAGE,
    LINE_CAUSE,
    LINE_FINDING,
    LINE_PARITY,
    LINE_WARNING,
    LINE_NARROWING
};

struct view_line {
    enum line_kind kind;
    char *text;
    const char *accept; /* the flag that accepts a cause, or "" */
};

struct view_lines {
    struct view_line *items;
    size_t count;
};

/* All that there is to say about a table in sentences, by kind. The text is safe to print. */
struct view_lines view_lines(const struct json *entry);
void view_lines_free(struct view_lines *lines);
/* "Warning: " and the like, or "". */
const char *view_line_prefix(enum line_kind kind);

/* Appends a value as it is shown: NULL, '' or the text. */
void view_value(struct buffer *out, const struct json *value);
/* Appends "id=57, day=2025-01-01", or what stands for a row that has no key. */
void view_sample_key(struct buffer *out, const struct json *sample);
/* Appends the changed columns, with their values if they are shown; the copies; the origin. */
void view_sample_detail(struct buffer *out, const struct json *sample);

/* The inputs as pairs of strings: "source endpoint", its value, and so on. */
struct strings view_inputs(const struct json *evidence);

/* Appends text for XML or HTML, in an element or an attribute. */
void markup_add(struct buffer *out, const char *text);
