/* STANDARD_HASH takes text in the database's character set, and no LOB. A row whose spelling is too
 * long for a VARCHAR2 is an error, and its table is then streamed. */
#include "engine/pushdown.h"

#include "engine/oracle/driver.h"

#define DIGITS(number) "TO_CHAR(" number ", 'TM9')"
/* TM9 leaves out the 0 before a point, and writes an exponent past 64 characters. */
#define NUMBER                                                                                     \
    "CASE WHEN ABS(@) >= 1E62 OR INSTR(" DIGITS(                                                   \
        "@") ", 'E') > 0 THEN NULL "                                                               \
             "WHEN @ > 0 AND @ < 1 THEN '0' || " DIGITS(                                           \
                 "@") " "                                                                          \
                      "WHEN @ < 0 AND @ > -1 THEN '-0' || " DIGITS("ABS(@)") " ELSE " DIGITS(      \
                          "@") " END"

/* The years before 1 and the Julian calendar's extra leap days have no spelling. */
#define IF_GREGORIAN(moment, text)                                                                 \
    "CASE WHEN " moment " >= DATE '1583-01-01' OR " moment " >= DATE '0001-01-01' AND "            \
    "SUBSTR(TO_CHAR(" moment ", 'YYYY-MM-DD'), 3) <> '00-02-29' THEN " text " END"
#define TIMESTAMP(moment)                                                                          \
    IF_GREGORIAN(moment, "RTRIM(RTRIM(TO_CHAR(" moment ", 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), "    \
                         "'.')")

#define HEX(bytes) "LOWER(RAWTOHEX(" bytes "))"
#define WORD(start) "TO_NUMBER(SUBSTR(@, " start ", 15), 'XXXXXXXXXXXXXXX')"

static const struct {
    enum spelling_form form;
    const char *type_names, *pattern;
} spellings[] = {
    {FORM_OF_TEXT, "?(VAR)CHAR*", "@"},
    {FORM_OF_NUMBER, "BOOLEAN", "CASE WHEN @ THEN '1' ELSE '0' END"},
    {FORM_OF_NUMBER, "*", NUMBER},
    {FORM_OF_FLOAT, "*",
     "CASE WHEN @ = 0 THEN '0000000000000000' ELSE " HEX(
         "UTL_RAW.CAST_FROM_BINARY_DOUBLE(TO_BINARY_DOUBLE(@))") " END"},
    {FORM_OF_TIMESTAMP, "DATE", IF_GREGORIAN("@", "TO_CHAR(@, 'YYYY-MM-DD HH24:MI:SS')")},
    {FORM_OF_TIMESTAMP, "TIMESTAMP([0-9])", TIMESTAMP("@")},
    {FORM_OF_TIMESTAMP, "TIMESTAMP* WITH TIME ZONE", TIMESTAMP("SYS_EXTRACT_UTC(@)")},
    {FORM_OF_TIMESTAMP, "TIMESTAMP* WITH LOCAL TIME ZONE",
     TIMESTAMP("SYS_EXTRACT_UTC(CAST(@ AS TIMESTAMP(9) WITH TIME ZONE))")},
    {FORM_OF_BYTES, "RAW*", HEX("@")},
    {FORM_OF_UUID, "RAW*", "CASE WHEN LENGTH(RAWTOHEX(@)) = 32 THEN " HEX("@") " END"},
};

static const char *spelling(const struct table *table, const struct column *column,
                            enum spelling_form form)
{
    enum { FIRST_WITH_STANDARD_HASH = 12 };
    const struct oracle_source *source = (const struct oracle_source *)table->source;
    if (source->version < FIRST_WITH_STANDARD_HASH ||
        (form == FORM_OF_TEXT && !source->stores_utf8))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (spellings[i].form == form && odbc_matches(spellings[i].type_names, column->type_name))
            return spellings[i].pattern;
    }
    return NULL;
}

/* A key may be enabled and yet not validated. */
const struct pushdown_sql oracle_pushdown = {
    .spelling = spelling,
    .is_null = "@ IS NULL",
    .is_empty = "@ IS NULL",
    .trimmed = "RTRIM(@, ' ')",
    .join_start = "",
    .join_between = " || @ || ",
    .join_end = "",
    .digest = "RAWTOHEX(STANDARD_HASH(@, 'SHA256'))",
    .words = {WORD("1"), WORD("16")},
    .sum = "MOD(SUM(@), " PUSHDOWN_WORD_END ")",
    .run = "FLOOR(@ / " PUSHDOWN_RUN ")",
    .longest_list = 1000,
};
