#include "engine/file/escapes.h"

#include "value/cursor.h"

/* The closing quote of the field whose text starts at `at`, or `end`. */
static const char *find_closing(const char *at, const char *end)
{
    for (; end - at > 1; at++) {
        if (*at == '\\' || (*at == '"' && at[1] == '"'))
            at++;
        else if (*at == '"')
            return at;
    }
    return end;
}

size_t escaped_rows_length(struct syntax syntax, struct slice text, bool first_only)
{
    size_t length = 0;
    bool starts_field = true;
    for (size_t i = 0; i < text.length && !(first_only && length); i++) {
        char c = text.data[i];
        if (c == '\\')
            i++;
        else if (c == '"' && starts_field && syntax.is_enclosed)
            i = (size_t)(find_closing(text.data + i + 1, text.data + text.length) - text.data);
        else if (c == '\n')
            length = i + 1;
        starts_field = c == syntax.delimiter || c == '\n';
    }
    return length;
}

static int digit_value(char c)
{
    int lower = c | 0x20;
    return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

static char take_code(char **at, int base, int most_digits)
{
    int code = 0;
    for (; most_digits && digit_value(**at) < base; most_digits--)
        code = code * base + digit_value(*(*at)++);
    return (char)code;
}

/* `*at` follows a backslash. */
static char take_escape(struct syntax syntax, char **at)
{
    bool is_copy = syntax.format == FORMAT_COPY_TEXT;
    if (is_copy && digit_value(**at) < 8)
        return take_code(at, 8, 3);
    char c = *(*at)++;
    if (is_copy && c == 'x' && digit_value(**at) < 16)
        return take_code(at, 16, 2);
    const char *letters = is_copy ? "bnrtfv" : "bnrtZ0";
    const char *meanings = is_copy ? "\b\n\r\t\f\v" : "\b\n\r\t\x1a";
    const char *letter = c ? strchr(letters, c) : NULL;
    return letter ? meanings[letter - letters] : c;
}

static bool ends_field(struct syntax syntax, const char *at)
{
    return *at == syntax.delimiter || *at == '\n' ||
           (*at == '\r' && at[1] == '\n' && syntax.has_returns);
}

enum field_end escaped_take(struct splitter *splitter, struct csv_field *field)
{
    const struct syntax syntax = splitter->syntax;
    char *start = splitter->at, *at = start, *out = start;
    bool is_null = at[0] == '\\' && at[1] == 'N' && ends_field(syntax, at + 2);
    field->is_quoted = syntax.is_enclosed && *at == '"';
    at += field->is_quoted;
    while (field->is_quoted ? *at != '"' || at[1] == '"' : !ends_field(syntax, at)) {
        char c = *at++;
        if (c == '\\')
            c = take_escape(syntax, &at);
        else if (c == '"' && field->is_quoted)
            at++;
        *out++ = c;
    }
    at += field->is_quoted;
    field->text = (struct slice){start, (size_t)(out - start)};
    if (is_null || (syntax.has_null_word && slice_equal(field->text, slice_of("NULL"))))
        field->text = (struct slice){0};
    if (!ends_field(syntax, at))
        return FIELD_BROKEN;
    splitter->at = at + 1 + (*at == '\r');
    return *at == syntax.delimiter ? FIELD_NEXT : FIELD_LAST;
}

/* ENCLOSED BY escapes each quote within a field, and leaves only numbers and NULL bare. Other
 * writers of commas quote only where they must. */
static bool is_enclosed(struct syntax syntax, struct slice text, bool has_header)
{
    const char *end = text.data + text.length;
    bool has_quotes = false, has_bare_words = false, starts_field = true;
    for (const char *at = text.data; end - at > 1; at++) {
        char c = *at;
        if (c == '"' && !starts_field)
            return false;
        if (c == '"') {
            at = find_closing(at + 1, end);
            if (at == end)
                break;
            if (at[1] != syntax.delimiter && at[1] != '\n' && at[1] != '\r')
                return false;
            has_quotes = true;
        }
        at += c == '\\';
        has_bare_words |= !has_header && is_letter(c) && c != 'e';
        has_header &= c != '\n';
        starts_field = c == syntax.delimiter || c == '\n';
    }
    return syntax.delimiter != '\t' || (has_quotes && !has_bare_words);
}

static bool has_null_marker(struct slice text)
{
    for (size_t i = 0; i + 1 < text.length; i++) {
        if (text.data[i] == '\\' && text.data[++i] == 'N')
            return true;
    }
    return false;
}

void escaped_find_form(struct syntax *syntax, struct slice text, bool has_header)
{
    syntax->has_returns = true;
    if (syntax->format != FORMAT_OUTFILE)
        return;
    syntax->is_enclosed = is_enclosed(*syntax, text, has_header);
    syntax->has_null_word =
        has_header && syntax->delimiter == '\t' && !syntax->is_enclosed && !has_null_marker(text);
    /* MySQL leaves a value's carriage return as it is. */
    for (size_t length; (length = escaped_rows_length(*syntax, text, true));) {
        syntax->has_returns &= length > 1 && text.data[length - 2] == '\r';
        text = slice_from(text, length);
    }
}

unsigned escapes_detect(struct slice rows, char delimiter, bool skips_null)
{
    unsigned marks = 0;
    const char *end = rows.data + rows.length;
    if (delimiter == '\t' && memchr(rows.data, '"', rows.length) &&
        (*rows.data == '"' || memmem(rows.data, rows.length, "\t\"", 2) ||
         memmem(rows.data, rows.length, "\n\"", 2)))
        marks = TEXT_HAS_QUOTED_FIELD;
    for (const char *at = rows.data; (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
        if (end - at < 2 || !at[1] || (at[1] != delimiter && !strchr("\\Nbfnrtv0Z\"\r\n", at[1])))
            return TEXT_HAS_PLAIN_BACKSLASH;
        /* CSV's own closing or doubled quote. Were it escaped, the row would not split. */
        if (at[1] == '"' && end - at > 2 && (at[2] == delimiter || strchr("\"\r\n", at[2])))
            return TEXT_HAS_PLAIN_BACKSLASH;
        marks |= at[1] == 'N' && skips_null ? 0 : TEXT_HAS_ESCAPE;
    }
    return marks;
}
