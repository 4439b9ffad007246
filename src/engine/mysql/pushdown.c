/* Every spelling is binary, so that no collation or character set has a say. Past
 * max_allowed_packet a function gives NULL, and never a part of its result. */
#include "engine/pushdown.h"

#include "engine/mysql/internal.h"

#define BINARY(text) "CAST(" text " AS BINARY)"
#define UTF8(text) "CONVERT(" text " USING utf8mb4)"
#define WITHOUT_SPARE_ZEROS(text) "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM " text "))"

/* Adding 0 drops the padding of ZEROFILL. */
#define DECIMAL BINARY("@ + 0")

/* No function gives a double's bits. Dividing by a power of two is exact, so they follow from the
 * nearest such power, which LOG2 need only come close to. */
#define SIZE "ABS(@ + 0E0)"
#define EXPONENT "GREATEST(LEAST(ROUND(LOG2(" SIZE ")), 1023), -1022)"
#define QUOTIENT "(" SIZE " / POW(2, " EXPONENT "))"
#define IS_BELOW "(" QUOTIENT " < 1 AND " EXPONENT " > -1022)"
#define FLOAT_BITS                                                                                 \
    "((CAST(" EXPONENT " + 1022 - " IS_BELOW " AS UNSIGNED) << 52) + "                             \
    "CAST(" QUOTIENT " * POW(2, 52 + " IS_BELOW ") AS UNSIGNED)) | ((@ < 0) << 63)"
/* HEX rounds all but an integer, and IF would make a decimal of this one. */
#define FLOAT_HEX "IF(@ = 0, REPEAT('0', 16), LOWER(LPAD(HEX(" FLOAT_BITS "), 16, '0')))"

/* A zero date or a 30th of February is no point in time. */
#define IS_VALID_DATE "YEAR(@) > 0 AND DAY(@) BETWEEN 1 AND DAY(LAST_DAY(@))"

/* The server turns a code that has no Unicode character into "?". */
#define IS_UNICODE "CHAR_LENGTH(REPLACE(@, '?', '')) = CHAR_LENGTH(REPLACE(" UTF8("@") ", '?', ''))"

static const char *text_spelling(const struct column *column)
{
    enum family family = column->type.family;
    if (family == FAMILY_JSON || (family == FAMILY_TEXT && column->code & MY_MAY_BE_LOSSY))
        return "IF(" IS_UNICODE ", " BINARY(UTF8("@")) ", NULL)";
    return family == FAMILY_TEXT && !column->no_pushdown ? BINARY(UTF8("@")) : NULL;
}

static const char *number_spelling(const struct column *column)
{
    if (column->code & MY_BITS)
        return BINARY("CAST(@ AS UNSIGNED)");
    if (column->type.integer_bits)
        return DECIMAL;
    return "IF(LOCATE('.', " DECIMAL "), " WITHOUT_SPARE_ZEROS(DECIMAL) ", " DECIMAL ")";
}

static const char *uuid_spelling(const struct column *column)
{
    if (column->type.family == FAMILY_BYTES && !(column->code & MY_OPAQUE))
        return "IF(LENGTH(@) = 16, " BINARY("LOWER(HEX(@))") ", NULL)";
    if (column->type.family != FAMILY_TEXT && column->type.family != FAMILY_UUID)
        return NULL;
    /* $ also matches before a last line feed. */
    return "IF(LENGTH(" UTF8("@") ") = 36 AND " UTF8(
        "@") " REGEXP '" PUSHDOWN_UUID_PATTERN
             "', " BINARY("LOWER(REPLACE(" UTF8("@") ", '-', ''))") ", NULL)";
}

static const char *spelling(const struct table *table, const struct column *column,
                            enum spelling_form form)
{
    (void)table;
    switch (form) {
    case FORM_OF_NUMBER:
        return number_spelling(column);
    case FORM_OF_FLOAT:
        return column->code & MY_FIXED_DOUBLE ? NULL : BINARY(FLOAT_HEX);
    case FORM_OF_TIMESTAMP:
        return "IF(" IS_VALID_DATE
               ", " WITHOUT_SPARE_ZEROS(BINARY("DATE_FORMAT(@, '%Y-%m-%d %H:%i:%s.%f')")) ", NULL)";
    case FORM_OF_TIME:
        return WITHOUT_SPARE_ZEROS(BINARY("CAST(@ AS TIME(6))"));
    case FORM_OF_BYTES:
        return BINARY("LOWER(HEX(" BINARY("@") "))");
    case FORM_OF_UUID:
        return uuid_spelling(column);
    default:
        return text_spelling(column);
    }
}

/* The subquery is left to be merged, which hashes a row twice: otherwise the server would copy
 * every digest to a temporary table. */
const struct pushdown_sql my_pushdown = {
    .spelling = spelling,
    .is_null = "@ <=> NULL", /* IS NULL may be true of a zero date */
    .is_empty = "LENGTH(@) = 0",
    .trimmed = "TRIM(TRAILING ' ' FROM @)",
    .join_start = "CONCAT_WS(@, ",
    .join_between = ", ",
    .join_end = ")",
    .digest = "SHA2(@, 256)",
    .words = {"CAST(CONV(LEFT(@, 15), 16, 10) AS SIGNED)",
              "CAST(CONV(SUBSTRING(@, 16, 15), 16, 10) AS SIGNED)"},
    .sum = "CAST(MOD(SUM(@), " PUSHDOWN_WORD_END ") AS SIGNED)",
    .run = "(@ DIV " PUSHDOWN_RUN ")",
    .enforces_keys = true,
};
