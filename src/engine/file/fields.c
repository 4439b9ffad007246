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

/* Gives the mark that ends the field, or NULL if text follows its closing quote. */
static inline char *take_plain_field(struct splitter *splitter, bool is_last, struct value *cell)
{
    char *start = splitter->at, *end = splitter_next_mark(splitter);
    if (*end == '"') {
        if (end != start)
            return NULL;
        while (*(end = splitter_next_mark(splitter)) != '"')
            continue;
        *cell = value_text((struct slice){start + 1, (size_t)(end - start) - 1});
        char *after = end + 1 + (is_last && end[1] == '\r' && end[2] == '\n');
        return splitter_next_mark(splitter) == after ? after : NULL;
    }
    size_t length = (size_t)(end - start);
    if (is_last) /* an empty field follows a delimiter */
        length -= (*end == '\n') & (end[-1] == '\r');
    /* With no branch: which cells are empty cannot be predicted. */
    struct value value = value_text((struct slice){start, length});
    value.integer &= -(int64_t)(length != 0);
    value.kind = length != 0 ? VALUE_TEXT : VALUE_NULL;
    *cell = value;
    return end;
}

void splitter_take_plain_rows(struct splitter *splitter, const struct plain_rows *rows,
                              struct batch *batch)
{
    const size_t width = batch->columns;
    const int *const last = rows->cell_of_field + width - 1;
    struct splitter own = *splitter;
    char *row = own.at;
    for (; row < rows->end && batch->rows < batch->capacity; row = own.at) {
        struct value *cells = &batch->cells[batch->rows * width];
        const int *field = rows->cell_of_field;
        char *end;
        for (; field < last; field++) {
            end = take_plain_field(&own, false, &cells[*field]);
            if (!end || *end != own.syntax.delimiter)
                break;
            own.at = end + 1;
        }
        end = field == last ? take_plain_field(&own, true, &cells[*last]) : NULL;
        if (!end || *end != own.syntax.newline || (size_t)(end - row) <= width)
            break;
        own.at = end + 1;
        batch_add_row(batch, rows->offset + (size_t)(row - rows->start));
    }
    *splitter = splitter_at(own.syntax, row);
}
