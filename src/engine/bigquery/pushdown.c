#include "engine/pushdown.h"

#include "engine/bigquery/internal.h"

#define TEXT(value) "CAST(" value " AS STRING)"
#define WITHOUT_SPARE_ZEROS(value)                                                                 \
    "IF(STRPOS(" TEXT(value) ", '.') > 0, RTRIM(RTRIM(" TEXT(value) ", '0'), '.'), " TEXT(value) ")"

/* No function gives a double's bits. Dividing by a power of two is exact, so they follow from the
 * nearest such power, which LN need only come close to. */
#define EXPONENT "GREATEST(LEAST(CAST(ROUND(LN(ABS(@)) / LN(2)) AS INT64), 1023), -1022)"
#define QUOTIENT "(ABS(@) / POW(2, " EXPONENT "))"
#define IS_BELOW "IF(" QUOTIENT " < 1 AND " EXPONENT " > -1022, 1, 0)"
#define FRACTION "CAST(" QUOTIENT " * POW(2, 52 + " IS_BELOW ") AS INT64)"
#define TWO_TO_52 "4503599627370496"
#define FLOAT_BITS                                                                                 \
    "CASE WHEN IS_NAN(@) THEN '7ff8000000000000' WHEN @ = 0 THEN '0000000000000000' "              \
    "WHEN IS_INF(@) THEN IF(@ > 0, '7ff0000000000000', 'fff0000000000000') "                       \
    "ELSE FORMAT('%03x%013x', " EXPONENT " + 1022 - " IS_BELOW " + DIV(" FRACTION ", " TWO_TO_52   \
    ") + IF(@ < 0, 2048, 0), MOD(" FRACTION ", " TWO_TO_52 ")) END"

#define WORD(start) "CAST(CONCAT('0x', SUBSTR(@, " start ", 15)) AS INT64)"

static const struct {
    enum spelling_form form;
    enum field_type type;
    const char *pattern;
} spellings[] = {
    {FORM_OF_TEXT, FIELD_STRING, "@"},
    {FORM_AS_READ, FIELD_STRING, "@"},
    {FORM_OF_NUMBER, FIELD_BOOL, "IF(@, '1', '0')"},
    {FORM_OF_NUMBER, FIELD_INT64, TEXT("@")},
    {FORM_OF_NUMBER, FIELD_NUMERIC, WITHOUT_SPARE_ZEROS("@")},
    {FORM_OF_NUMBER, FIELD_BIGNUMERIC, WITHOUT_SPARE_ZEROS("@")},
    {FORM_OF_FLOAT, FIELD_FLOAT64, FLOAT_BITS},
    {FORM_OF_TIMESTAMP, FIELD_DATE, "CONCAT(" TEXT("@") ", ' 00:00:00')"},
    {FORM_OF_TIMESTAMP, FIELD_DATETIME, WITHOUT_SPARE_ZEROS("@")},
    /* A project may have another default zone. */
    {FORM_OF_TIMESTAMP, FIELD_TIMESTAMP, WITHOUT_SPARE_ZEROS("DATETIME(@, 'UTC')")},
    {FORM_OF_TIME, FIELD_TIME, WITHOUT_SPARE_ZEROS("@")},
    {FORM_OF_BYTES, FIELD_BYTES, "TO_HEX(@)"},
    {FORM_OF_UUID, FIELD_BYTES, "IF(BYTE_LENGTH(@) = 16, TO_HEX(@), NULL)"},
    {FORM_OF_UUID, FIELD_STRING,
     "IF(REGEXP_CONTAINS(@, '" PUSHDOWN_UUID_PATTERN "'), LOWER(REPLACE(@, '-', '')), NULL)"},
};

static const char *spelling(const struct table *table, const struct column *column,
                            enum spelling_form form)
{
    (void)table;
    const struct bigquery_field *field = field_of_column(column);
    if (field->is_repeated || field->is_shadowed)
        return NULL;
    if (field->is_collated)
        return form == FORM_OF_TEXT ? "COLLATE(@, '')" : NULL;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (spellings[i].form == form && spellings[i].type == field->type)
            return spellings[i].pattern;
    }
    return NULL;
}

const struct pushdown_sql bigquery_pushdown = {
    .spelling = spelling,
    .is_null = "@ IS NULL",
    .is_empty = "LENGTH(@) = 0",
    .trimmed = "RTRIM(@, ' ')",
    .join_start = "ARRAY_TO_STRING([",
    .join_between = ", ",
    .join_end = "], @)",
    .digest = "TO_HEX(SHA256(@))",
    .words = {WORD("1"), WORD("16")},
    .sum = "CAST(MOD(SUM(CAST(@ AS BIGNUMERIC)), " PUSHDOWN_WORD_END ") AS INT64)",
    .run = "DIV(@, " PUSHDOWN_RUN ")",
    .add_snapshot = bigquery_add_snapshot,
};
