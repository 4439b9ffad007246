/* The session prints dates in ISO form and in UTC, and its client encoding is UTF-8. */
#include "engine/pushdown.h"

#include "engine/postgres/postgres.h"

static const char *number_spelling(const struct table *table, const struct column *column)
{
    enum { FIRST_WITH_TRIM_SCALE = 130000 };
    const struct postgres_source *source = (const struct postgres_source *)table->source;
    if (column->code == WIRE_BOOLEAN)
        return "@::int::text";
    if (column->code != WIRE_NUMERIC)
        return "@::text";
    if (PQserverVersion(source->connections[0]) >= FIRST_WITH_TRIM_SCALE)
        return "trim_scale(@::numeric)::text";
    return "CASE WHEN scale(@::numeric) > 0 THEN rtrim(rtrim(@::numeric::text, '0'), '.') "
           "ELSE @::numeric::text END";
}

static const char *text_spelling(const struct column *column)
{
    if (column->type.notation == NOTATION_XML && !column->type.is_array)
        return "@::text";
    if (column->code <= WIRE_PRINTED_INDEXED)
        return column->type.is_money ? "format('%s', @::numeric[])" : "format('%s', @)";
    return column->code == WIRE_TEXT || column->code == WIRE_JSONB ? "@::text" : NULL;
}

static const char *spelling(const struct table *table, const struct column *column,
                            enum spelling_form form)
{
    switch (form) {
    case FORM_OF_NUMBER:
        return number_spelling(table, column);
    case FORM_OF_FLOAT: /* adding 0 drops the sign of a zero */
        return "CASE WHEN @ = 'NaN' THEN '7ff8000000000000' "
               "ELSE encode(float8send(@::float8 + 0), 'hex') END";
    case FORM_OF_TIMESTAMP:
        return "@::timestamp::text";
    case FORM_OF_TIME:
        return "@::text";
    case FORM_OF_BYTES:
        return "encode(@, 'hex')";
    case FORM_OF_UUID:
        if (column->type.family == FAMILY_UUID)
            return "encode(uuid_send(@), 'hex')";
        if (column->code == WIRE_BYTES)
            return "CASE WHEN length(@) = 16 THEN encode(@, 'hex') END";
        return column->code == WIRE_TEXT
                   ? "CASE WHEN @::text COLLATE \"C\" ~ '" PUSHDOWN_UUID_PATTERN
                     "' THEN encode(uuid_send(@::text::uuid), 'hex') END"
                   : NULL;
    case FORM_AS_READ: /* the cast drops padding that a scan gives */
        return column->type.is_padded && !column->type.is_array ? NULL : text_spelling(column);
    default:
        return text_spelling(column);
    }
}

const struct pushdown_sql postgres_pushdown = {
    .spelling = spelling,
    .is_null = "@ IS NOT DISTINCT FROM NULL", /* IS NULL is true of a row of NULLs */
    .is_empty = "octet_length(@) = 0",
    .trimmed = "rtrim(@, ' ')",
    .join_start = "concat_ws(@, ",
    .join_between = ", ",
    .join_end = ")",
    .digest = "('x' || encode(substr(sha256(textsend(@)), 1, 15), 'hex'))::varbit",
    .words = {"@::bit(60)::int8", "substring(@, 61)::int8"},
    .sum = "mod(sum(@), " PUSHDOWN_WORD_END ")::int8",
    .run = "(@::int / " PUSHDOWN_RUN ")",
    .unmerged = "OFFSET '0'", /* a bare 0 is cast, which rules out parallel workers */
    .longest_join = 99,
    .enforces_keys = true,
};
