/* The session prints dates in ISO form and in UTC, and its client encoding is UTF-8.
 *
 * A database may have its own casts to text, and functions or operators that match better than the
 * built-in ones. A fault in those may touch only rare values, so a spelling uses none of them. What
 * follows the digest treats all rows alike, and the check of a few buckets covers it. */
#include "engine/pushdown.h"

#include "engine/postgres/postgres.h"

#define PRINTED(type, value) "pg_catalog.textin(pg_catalog." type "_out(" value "))"
#define PRINTED_OF_ANY_TYPE(value) "pg_catalog.concat(" value ")"
#define HEX(bytes) "pg_catalog.encode(" bytes ", 'hex')"
#define DECIMAL PRINTED("numeric", "@::numeric")

static PGconn *connection_of(const struct table *table)
{
    return ((const struct postgres_source *)table->source)->connections[0];
}

static const char *number_spelling(const struct table *table, const struct column *column)
{
    enum { FIRST_WITH_TRIM_SCALE = 130000 };
    if (column->code != WIRE_NUMERIC)
        return column->code == WIRE_BOOLEAN ? "CASE WHEN @ THEN '1' ELSE '0' END"
                                            : "pg_catalog.textin(pg_catalog.int8out(@::bigint))";
    if (PQserverVersion(connection_of(table)) >= FIRST_WITH_TRIM_SCALE)
        return PRINTED("numeric", "pg_catalog.trim_scale(@::numeric)");
    return "CASE WHEN pg_catalog.scale(@::numeric) > 0 THEN "
           "pg_catalog.rtrim(pg_catalog.rtrim(" DECIMAL ", '0'), '.') ELSE " DECIMAL " END";
}

static const char *text_spelling(const struct column *column)
{
    if (column->type.notation == NOTATION_XML && !column->type.is_array)
        return "@::text";
    if (column->code <= WIRE_PRINTED_INDEXED || column->type.family == FAMILY_JSON)
        return column->type.is_money ? PRINTED_OF_ANY_TYPE("@::numeric[]")
                                     : PRINTED_OF_ANY_TYPE("@");
    return column->code == WIRE_TEXT ? "@::text" : NULL;
}

static const char *uuid_spelling(const struct column *column)
{
    if (column->type.family == FAMILY_UUID)
        return HEX("pg_catalog.uuid_send(@)");
    if (column->code == WIRE_BYTES)
        return "CASE WHEN pg_catalog.length(@) = 16 THEN " HEX("@") " END";
    if (column->code != WIRE_TEXT || column->type.family != FAMILY_TEXT)
        return NULL;
    return "CASE WHEN @::text COLLATE \"C\" OPERATOR(pg_catalog.~) '" PUSHDOWN_UUID_PATTERN "' "
           "THEN pg_catalog.translate(@::text, 'ABCDEF-', 'abcdef') END";
}

static const char *spelling(const struct table *table, const struct column *column,
                            enum spelling_form form)
{
    switch (form) {
    case FORM_OF_NUMBER:
        return number_spelling(table, column);
    case FORM_OF_FLOAT: /* adding 0 drops the sign of a zero */
        return "CASE WHEN @ OPERATOR(pg_catalog.=) 'NaN' THEN '7ff8000000000000' ELSE " HEX(
            "pg_catalog.float8send(@::float8 OPERATOR(pg_catalog.+) 0)") " END";
    case FORM_OF_TIMESTAMP:
        return PRINTED("timestamp", "@::timestamp");
    case FORM_OF_TIME:
        return PRINTED("time", "@");
    case FORM_OF_BYTES:
        return HEX("@");
    case FORM_OF_UUID:
        return uuid_spelling(column);
    case FORM_AS_READ: /* the cast drops padding that a scan gives */
        return column->type.is_padded && !column->type.is_array ? NULL : text_spelling(column);
    default:
        return text_spelling(column);
    }
}

/* textsend is the quicker, but a parallel worker takes the database's encoding for the client's. */
static const char *utf8(const struct table *table)
{
    const char *encoding = PQparameterStatus(connection_of(table), "server_encoding");
    return encoding && strcmp(encoding, "UTF8") == 0 ? "pg_catalog.textsend(@)"
                                                     : "pg_catalog.convert_to(@, 'UTF8')";
}

const struct pushdown_sql postgres_pushdown = {
    .spelling = spelling,
    .is_null = "@ IS NOT DISTINCT FROM NULL", /* IS NULL is true of a row of NULLs */
    .is_empty = "pg_catalog.octet_length(@) = 0",
    .trimmed = "pg_catalog.rtrim(@, ' ')",
    .join_start = "pg_catalog.concat_ws(@, ",
    .join_between = ", ",
    .join_end = ")",
    .digest = "('x' || encode(substr(sha256(@), 1, 15), 'hex'))::varbit",
    .words = {"@::bit(60)::int8", "substring(@, 61)::int8"},
    .sum = "mod(sum(@), " PUSHDOWN_WORD_END ")::int8",
    .run = "(@::int / " PUSHDOWN_RUN ")",
    .utf8 = utf8,
    .unmerged = "OFFSET '0'", /* a bare 0 is cast, which rules out parallel workers */
    .longest_join = 99,
    .enforces_keys = true,
};
