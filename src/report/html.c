/* One page with no script, which fetches nothing. */
#include <stdlib.h>

#include "report/html_parts.h"
#include "report/objects.h"
#include "report/scope.h"

enum { OPEN_SAMPLES_OF_A_KIND = 4, FEW_TABLES = 10 };

void html_element(struct buffer *out, const char *opening, const char *text)
{
    buffer_addf(out, "<%s>", opening);
    markup_add(out, text);
    buffer_addf(out, "</%.*s>", (int)strcspn(opening, " "), opening);
}

typedef void view_part(struct buffer *out, const struct json *node);

static void add_viewed(struct buffer *out, const char *opening, view_part *view,
                       const struct json *node)
{
    struct buffer text = {0};
    view(&text, node);
    html_element(out, opening, buffer_text(&text));
    buffer_free(&text);
}

static void add_badge(struct buffer *out, const struct json *entry)
{
    const char *name = verdict_name(verdict_of(entry));
    buffer_addf(out, "<span class=\"badge %s\">%s</span>", name, name);
}

/* Among many tables, one that has only limits to show gets them in its row of the overview. */
static bool has_section(const struct json *entry, size_t tables)
{
    struct view_lines lines = view_lines(entry);
    bool has = tables <= FEW_TABLES || json_get(entry, "calendar");
    for (size_t i = 0; i < lines.count; i++)
        has |= lines.items[i].kind != LINE_NARROWING;
    view_lines_free(&lines);
    return has;
}

/* The worst tables come first. */
static void add_overview(struct buffer *out, const struct json *tables)
{
    buffer_add_text(out, "<section class=scroll><table id=tables><thead><tr><th>table<th>result");
    for (size_t i = 0; i < VIEW_FIGURES; i++)
        html_element(out, "th class=n", view_figure_titles[i]);
    buffer_add_text(out, "<tbody>\n");
    size_t count = json_count(tables);
    for (int verdict = VERDICT_FAIL; verdict >= VERDICT_PASS; verdict--) {
        size_t number = 0;
        JSON_EACH (entry, tables) {
            number++;
            if ((int)verdict_of(entry) != verdict)
                continue;
            bool is_linked = has_section(entry, count);
            buffer_addf(out, is_linked ? "<tr><td><a href=#t%zu>" : "<tr><td><a>", number);
            markup_add(out, json_text(entry, "table"));
            buffer_add_text(out, "</a>");
            JSON_EACH (limit, is_linked ? NULL : json_get(entry, "narrowed_by"))
                add_viewed(out, "div class=soft", view_value, limit);
            buffer_add_text(out, "<td>");
            add_badge(out, entry);
            for (size_t i = 0; i < VIEW_FIGURES; i++) {
                struct count_text figure = view_figure(entry, i);
                html_element(out,
                             i <= TARGET            ? "td class=n"
                             : figure.text[0] > '0' ? "td class=\"n bad\""
                                                    : "td class=\"n zero\"",
                             figure.text);
            }
            buffer_add_char(out, '\n');
        }
    }
    buffer_add_text(out, "</table></section>\n");
}

/* A sentence may end in advice that names a flag. That part is not printed. */
static void add_sentence(struct buffer *out, const char *text)
{
    const char *advice = strstr(text, "; ");
    if (!advice || !strstr(advice, " --")) {
        markup_add(out, text);
        return;
    }
    char *statement = mem_substring(text, (size_t)(advice - text));
    markup_add(out, statement);
    html_element(out, "span class=hint", advice);
    free(statement);
}

static void add_lines(struct buffer *out, const struct json *entry)
{
    struct view_lines lines = view_lines(entry);
    buffer_add_text(out, "<div class=soft>");
    add_sentence(out, json_text(entry, "reason"));
    buffer_add_text(out, "</div><ul>");
    for (size_t i = 0; i < lines.count; i++) {
        const struct view_line *line = &lines.items[i];
        if (line->kind == LINE_REASON || line->kind == LINE_PARITY)
            continue;
        buffer_addf(out, "<li class=%s>%s",
                    line->kind == LINE_CAUSE     ? "cause"
                    : line->kind == LINE_STAGE   ? "stage"
                    : line->kind == LINE_FINDING ? "finding"
                                                 : "warning",
                    view_line_prefix(line->kind));
        if (line->kind == LINE_NARROWING) /* it may quote the user's SQL */
            markup_add(out, line->text);
        else
            add_sentence(out, line->text);
        if (*line->accept) {
            buffer_add_text(out, " <small class=hint>if intended: ");
            html_element(out, "code", line->accept);
            buffer_add_text(out, "</small>");
        }
    }
    buffer_add_text(out, "</ul>");
    view_lines_free(&lines);
}

static void add_parity_rows(struct buffer *out, const struct json *parity, bool agreeing)
{
    buffer_add_text(out, "<table><thead><tr><th>column<th>aggregate<th class=n>source"
                         "<th class=n>target<tbody>");
    JSON_EACH (item, parity) {
        if (json_is(json_get(item, "agrees"), JSON_TRUE) != agreeing)
            continue;
        buffer_add_text(out, "<tr>");
        html_element(out, "td", json_text(item, "column"));
        html_element(out, "td", json_text(item, "aggregate"));
        EACH_SIDE (side) {
            if (json_get(item, "withheld"))
                html_element(out, "td class=\"n soft\"", "not shown");
            else
                add_viewed(out, "td class=n", view_value, json_get(item, side_name(side)));
        }
    }
    buffer_add_text(out, "</table>");
}

static void add_parity(struct buffer *out, const struct json *parity)
{
    size_t count = json_count(parity), differing = 0;
    JSON_EACH (item, parity)
        differing += !json_is(json_get(item, "agrees"), JSON_TRUE);
    if (!count)
        return;
    buffer_addf(out, "<h3>Parity: %zu of %zu aggregates differ</h3><div class=scroll>", differing,
                count);
    if (differing)
        add_parity_rows(out, parity, false);
    buffer_add_text(out, "<details><summary>Those that agree</summary>");
    add_parity_rows(out, parity, true);
    buffer_add_text(out, "</details></div>");
}

static bool lists(const struct json *names, const char *name)
{
    JSON_EACH (item, names) {
        if (slice_equal(json_slice(item), slice_of(name)))
            return true;
    }
    return false;
}

/* The columns that some sample shows a value of, or marks as changed. */
static struct strings sampled_columns(const struct json *entry)
{
    struct strings names = {0};
    JSON_EACH (column, json_get(entry, "compared_columns")) {
        const char *name = json_slice(column).data;
        JSON_EACH (sample, json_get(entry, "samples")) {
            if (lists(json_get(sample, "columns"), name) ||
                json_get(json_get(sample, "source"), name) ||
                json_get(json_get(sample, "target"), name)) {
                strings_add(&names, name);
                break;
            }
        }
    }
    return names;
}

static void add_sample_cell(struct buffer *out, const struct json *sample, const char *name)
{
    const struct json *source = json_get(json_get(sample, "source"), name);
    const struct json *target = json_get(json_get(sample, "target"), name);
    bool is_changed = lists(json_get(sample, "columns"), name);
    buffer_add_text(out, "<td>");
    if (is_changed && source && target) {
        add_viewed(out, "del title=source", view_value, source);
        add_viewed(out, "ins title=target", view_value, target);
    } else if (is_changed) {
        html_element(out, "mark", "differs");
    } else if (source || target) {
        add_viewed(out, "span", view_value, source ? source : target);
    }
}

static void add_sample_note(struct buffer *out, const struct json *sample)
{
    const struct json *copies = json_get(sample, "copies");
    if (copies)
        buffer_addf(out, " <span class=\"n soft\">%s → %s</span>",
                    text_count((uint64_t)json_integer(copies, "source")).text,
                    text_count((uint64_t)json_integer(copies, "target")).text);
    JSON_EACH (place, json_get(sample, "origin")) {
        buffer_add_text(out, "<br>");
        html_element(out, "span class=soft", place->name ? place->name : "");
        buffer_add_char(out, ' ');
        add_viewed(out, "span class=soft", view_value, place);
    }
}

/* Returns how many samples belong to the other part. */
static size_t add_sample_table(struct buffer *out, const struct json *entry,
                               const struct strings *columns, bool first_part)
{
    bool has_key = json_first(json_get(entry, "key_columns"));
    buffer_add_text(out, "<table class=samples><thead><tr><th>difference");
    buffer_add_text(out, has_key || !columns->count ? "<th>key" : "");
    for (size_t i = 0; i < columns->count; i++)
        html_element(out, "th", columns->items[i]);
    buffer_add_text(out, "<tbody>\n");
    const char *kind = "";
    size_t of_kind = 0, others = 0;
    JSON_EACH (sample, json_get(entry, "samples")) {
        of_kind = strcmp(kind, json_text(sample, "difference")) ? 1 : of_kind + 1;
        kind = json_text(sample, "difference");
        if ((of_kind <= OPEN_SAMPLES_OF_A_KIND) != first_part) {
            others++;
            continue;
        }
        buffer_add_text(out, "<tr><td>");
        markup_add(out, kind);
        add_sample_note(out, sample);
        if (has_key || !columns->count)
            add_viewed(out, "td", view_sample_key, sample);
        for (size_t i = 0; i < columns->count; i++)
            add_sample_cell(out, sample, columns->items[i]);
        buffer_add_char(out, '\n');
    }
    buffer_add_text(out, "</table>");
    return others;
}

static void add_samples(struct buffer *out, const struct json *entry)
{
    if (!json_first(json_get(entry, "samples")))
        return;
    struct strings columns = sampled_columns(entry);
    buffer_add_text(out, "<h3>Samples</h3><div class=scroll>");
    size_t more = add_sample_table(out, entry, &columns, true);
    if (more) {
        buffer_addf(out, "<details><summary>%zu more</summary>", more);
        add_sample_table(out, entry, &columns, false);
        buffer_add_text(out, "</details>");
    }
    buffer_add_text(out, "</div>");
    strings_free(&columns);
}

static void add_section(struct buffer *out, const struct json *entry, size_t number)
{
    buffer_addf(out, "<section id=t%zu><h2>", number);
    markup_add(out, json_text(entry, "table"));
    add_badge(out, entry);
    buffer_add_text(out, "</h2>");
    add_lines(out, entry);
    html_column_bars(out, entry);
    html_daily_chart(out, json_get(entry, "calendar"));
    add_samples(out, entry);
    add_parity(out, json_get(entry, "parity"));
    buffer_add_text(out, "</section>\n");
}

static void add_objects(struct buffer *out, const struct json *evidence)
{
    struct strings lines = view_objects(evidence, VIEW_OBJECTS_IN_FILE);
    buffer_add_text(out, lines.count ? "<section id=objects><h2>Objects</h2><ul>" : "");
    for (size_t i = 0; i < lines.count; i++) {
        bool has_failed = slice_starts_with(slice_of(lines.items[i]), verdict_name(VERDICT_FAIL));
        html_element(out, has_failed ? "li class=cause" : "li class=finding", lines.items[i]);
    }
    buffer_add_text(out, lines.count ? "</ul></section>\n" : "");
    strings_free(&lines);
}

static void add_not_compared(struct buffer *out, const struct json *evidence)
{
    struct strings lines = view_not_compared(evidence, VIEW_NOT_COMPARED_IN_FILE);
    buffer_add_text(out, lines.count ? "<section id=not-compared><h2>Not compared</h2><ul>" : "");
    for (size_t i = 0; i < lines.count; i++)
        html_element(out, "li class=warning", lines.items[i]);
    buffer_add_text(out, lines.count ? "</ul></section>\n" : "");
    strings_free(&lines);
}

static void add_fact(struct buffer *out, const char *name, const char *value)
{
    html_element(out, "dt", name);
    html_element(out, "dd", value);
}

static void add_fact_list(struct buffer *out, const char *name, const struct strings *values)
{
    html_element(out, "dt", name);
    buffer_add_text(out, "<dd>");
    for (size_t i = 0; i < values->count; i++)
        html_element(out, "div", values->items[i]);
}

/* With the header, this is the first page, which can be filed by itself. */
static void add_scope(struct buffer *out, const struct json *evidence)
{
    struct report_scope scope = report_scope_of(evidence);
    const char *reference = json_text(evidence, "change_reference");
    buffer_add_text(out, "<section id=scope><h2>Scope</h2><dl><dt>Change reference");
    html_element(out, *reference ? "dd" : "dd class=blank", reference);
    for (size_t i = 0; i + 1 < scope.facts.count; i += 2)
        add_fact(out, scope.facts.items[i], scope.facts.items[i + 1]);
    add_fact_list(out, "Accepted", &scope.accepted);
    add_fact_list(out, "Not checked", &scope.not_checked);
    buffer_add_text(out, "</dl><div class=sign><span>Approved by</span><span>Signature</span>"
                         "<span>Date</span></div></section>\n");
    report_scope_free(&scope);
}

static void add_seal(struct buffer *out, const struct json *evidence)
{
    struct strings inputs = view_inputs(evidence);
    buffer_add_text(out, "<section id=seal><h2>Evidence</h2><dl>");
    for (size_t i = 0; i + 1 < inputs.count; i += 2)
        add_fact(out, inputs.items[i], inputs.items[i + 1]);
    strings_free(&inputs);
    add_fact(out, "cutover version", json_text(evidence, "tool_version"));
    buffer_add_text(out, "<dt>SHA-256 seal<dd>");
    html_element(out, "code", json_text(evidence, "sha256"));
    buffer_add_text(
        out, "</dl><p class=soft>This page is drawn from the evidence file with that "
             "seal.<span class=hint> Check the file with <code>cutover evidence check</code>."
             "</span></p></section>\n");
}

void html_draw(struct sink *sink, const struct json *evidence)
{
    struct buffer *out = &sink->text;
    const struct json *tables = json_get(evidence, "tables");
    const char *verdict = verdict_name(verdict_of(evidence));
    buffer_addf(out,
                "<!doctype html>\n<html lang=en><meta charset=utf-8>"
                "<meta name=viewport content=\"width=device-width,initial-scale=1\">"
                "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                "style-src 'unsafe-inline'\"><title>%s: ",
                verdict);
    markup_add(out, report_title(evidence));
    buffer_addf(out, "</title>\n<style>%s</style>\n<main><header class=%s>", html_style, verdict);
    html_element(out, "p", report_title(evidence));
    buffer_addf(out, "<h1><b>%s</b> ", verdict);
    view_headline(out, evidence);
    buffer_add_text(out, "</h1></header>\n");
    add_scope(out, evidence);
    add_objects(out, evidence);
    if (json_first(tables))
        add_overview(out, tables);
    add_not_compared(out, evidence);
    size_t count = json_count(tables);
    for (int wanted = VERDICT_FAIL; wanted >= VERDICT_PASS; wanted--) {
        size_t number = 0;
        JSON_EACH (entry, tables) {
            if (++number && (int)verdict_of(entry) == wanted && has_section(entry, count))
                add_section(out, entry, number);
            sink_flush_some(sink);
        }
    }
    add_seal(out, evidence);
    buffer_add_text(out, "</main></html>\n");
}
