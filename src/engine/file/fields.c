#include "engine/file/fields.h"

#include "engine/file/escapes.h"

/* With no quote in this many bytes, going from quote to quote is quicker than counting them. */
enum { QUOTE_SAMPLE = 1024 };

size_t undouble_quotes(char *text, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length; i += 1 + (text[kept++] == '"'))
        text[kept] = text[i];
    return kept;
}

/* The next quote that opens a field, or `end`. */
static const char *find_opening(struct syntax syntax, const char *start, const char *at,
                                const char *end)
{
    for (; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        if (at == start || at[-1] == syntax.delimiter || at[-1] == syntax.newline)
            return at;
    }
    return end;
}

/* What follows the field that opens at `at`, or `end`. */
static const char *skip_quoted(const char *at, const char *end)
{
    while (at < end && *at == '"') {
        at = memchr(at + 1, '"', (size_t)(end - at - 1));
        at = at ? at + 1 : end;
    }
    return at;
}

static size_t rows_length(struct syntax syntax, struct slice text, bool first_only)
{
    if (syntax_has_escapes(syntax))
        return escaped_rows_length(syntax, text, first_only);
    const char *end = text.data + text.length;
    size_t length = 0;
    for (const char *at = text.data; at < end && !(first_only && length);) {
        const char *opening =
            syntax.format == FORMAT_JSON_LINES ? end : find_opening(syntax, text.data, at, end);
        const char *newline = first_only ? memchr(at, syntax.newline, (size_t)(opening - at))
                                         : memrchr(at, syntax.newline, (size_t)(opening - at));
        length = newline ? (size_t)(newline + 1 - text.data) : length;
        at = skip_quoted(opening, end);
    }
    return length;
}

size_t first_row_length(struct syntax syntax, struct slice text)
{
    return rows_length(syntax, text, true);
}

/* Whether every second quote, from the first on, starts a field or follows a quote. Counting the
 * quotes then tells what is inside them, as `ends_inside` does for the end of the text. */
static bool quotes_alternate(struct syntax syntax, struct slice text, bool *ends_inside)
{
    const struct syntax only_quotes = {.delimiter = '"', .newline = '"'};
    uint64_t inside = 0, follows_mark = 1, strays = 0;
    for (size_t at = 0; at < text.length; at += FIELD_BLOCK) {
        char last[FIELD_BLOCK];
        const char *block = text.data + at;
        if (text.length - at < FIELD_BLOCK)
            block = memcpy(memset(last, 0, sizeof last), block, text.length - at);
        uint64_t marks = find_marks(syntax, block), quotes = find_marks(only_quotes, block);
        uint64_t is_odd = quotes;
        for (int shift = 1; shift < FIELD_BLOCK; shift *= 2)
            is_odd ^= is_odd << shift;
        inside = is_odd ^ -(inside >> 63);
        strays |= quotes & inside & ~(marks << 1 | follows_mark);
        follows_mark = marks >> 63;
    }
    *ends_inside = inside >> 63;
    return !strays;
}

size_t whole_rows_length(struct syntax syntax, struct slice text)
{
    bool is_inside;
    if (syntax.format > FORMAT_CSV ||
        !memchr(text.data, '"', size_min(text.length, QUOTE_SAMPLE)) ||
        !quotes_alternate(syntax, text, &is_inside))
        return rows_length(syntax, text, false);
    size_t length = text.length;
    for (; length && (is_inside || text.data[length - 1] != syntax.newline); length--)
        is_inside ^= text.data[length - 1] == '"';
    return length;
}
