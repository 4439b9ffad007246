/* MySQL and MariaDB, as an odbc: endpoint reads it. */
#include "engine/mysql/expressions.h"
#include "engine/mysql/queries.h"
#include "engine/mysql/views.h"
#include "engine/odbc/dialect.h"
#include "value/calendar.h"
#include "value/cursor.h"
#include "value/spelling.h"

#ifdef CUTOVER_WITH_MYSQL
#include "engine/mysql/internal.h"
#endif

#define AS_CHAR "CAST(@ AS CHAR)"
#define MYSQL_INTEGERS(name, bits)                                                                 \
    {name "* unsigned*",                                                                           \
     {FAMILY_NUMBER, .is_unsigned = true, .integer_bits = bits},                                   \
     AS_NUMBER,                                                                                    \
     .width = WIDTH_SHORT},                                                                        \
    {                                                                                              \
        name "*", {FAMILY_NUMBER, .integer_bits = bits}, AS_NUMBER, .width = WIDTH_SHORT           \
    }
#define AS_NUMBER "CAST(@ + 0 AS CHAR)"   /* without ZEROFILL's zeros, and BIT as a number */
#define AS_DOUBLE "CAST(@ + 0e0 AS CHAR)" /* a FLOAT prints only six digits */

static struct value decode_checked(struct slice cell, const struct column *column,
                                   struct batch *batch)
{
    (void)column;
    bool is_text = !take_char(&cell, MY_NOT_UNICODE);
    return batch_copy(batch, is_text ? VALUE_TEXT : VALUE_BYTES, cell);
}

/* The session is in UTC. A zero timestamp stays text. */
static struct value decode_instant(struct slice cell, const struct column *column,
                                   struct batch *batch)
{
    (void)column;
    struct value moment = read_timestamp(cell, &(struct spelling){0});
    return timestamp_is_finite(&moment) ? value_timestamp(moment.integer, moment.nanos, true)
                                        : batch_copy(batch, VALUE_TEXT, cell);
}

#define CHECKED(width) MY_CHECKED_TEXT("@"), width, FORM_BYTES, decode_checked, .no_pushdown = true

/* MariaDB's JSON is text, but its JSON functions embed it without quotes: [1], not ["1"].
 * Not every character set has brackets. */
#define IS_JSON "CHAR_LENGTH(JSON_ARRAY(COALESCE(MAX(@), JSON_EXTRACT('1', '$')))) = 3"
#define LOSSLESS "'^(utf|latin1|binary)'"
#define TEXT_OR(lossy)                                                                             \
    .refine =                                                                                      \
        "IF(CHARSET(MAX(@)) NOT REGEXP " LOSSLESS ", '" lossy "', IF(" IS_JSON ", 'json', ''))"

/* "lossy" is added for a character set that has codes with no Unicode character. */
static const struct odbc_type mysql_types[] = {
    {"char* lossy", {FAMILY_TEXT, .is_padded = true}, CHECKED(WIDTH_OF_LENGTH)},
    {"varchar* lossy", {.family = FAMILY_TEXT}, CHECKED(WIDTH_OF_LENGTH)},
    {"* lossy", {.family = FAMILY_TEXT}, CHECKED(WIDTH_UNKNOWN)},
    {"@(tinyint|bit)(1)", {.family = FAMILY_BOOLEAN}, AS_NUMBER, .width = WIDTH_SHORT},
    MYSQL_INTEGERS("tinyint", 8),
    MYSQL_INTEGERS("smallint", 16),
    MYSQL_INTEGERS("mediumint", 24),
    MYSQL_INTEGERS("int", 32),
    MYSQL_INTEGERS("bigint", 64),
    {"bit*", {.family = FAMILY_NUMBER}, AS_NUMBER, .width = WIDTH_SHORT},
    {"year*", {.family = FAMILY_NUMBER}, AS_NUMBER, .width = WIDTH_SHORT, .no_pushdown = true},
    {"decimal*", {FAMILY_NUMBER, .has_scale = true}, AS_NUMBER, .width = 2 * WIDTH_SHORT},
    {"float*",
     {FAMILY_NUMBER, .float_bits = 32},
     AS_DOUBLE,
     WIDTH_SHORT,
     .decode = odbc_decode_float},
    {"double(*",
     {FAMILY_NUMBER, .float_bits = 64, .has_scale = true},
     AS_CHAR,
     5 * WIDTH_SHORT,
     .decode = odbc_decode_float},
    {"double*",
     {FAMILY_NUMBER, .float_bits = 64},
     AS_DOUBLE,
     WIDTH_SHORT,
     .decode = odbc_decode_float,
     .refine = "IF(LOCATE('.', COALESCE(MAX(@), 0)), 'double(M,D)', '')"},
    {"date", {FAMILY_TIMESTAMP, .is_date = true}, AS_CHAR, .width = WIDTH_SHORT},
    {"datetime*", {FAMILY_TIMESTAMP, .has_scale = true}, AS_CHAR, .width = WIDTH_SHORT},
    {"timestamp*",
     {FAMILY_TIMESTAMP, .is_zoned = true, .has_scale = true},
     AS_CHAR,
     WIDTH_SHORT,
     .decode = decode_instant},
    {"time*", {FAMILY_TIME, .has_scale = true}, AS_CHAR, .width = WIDTH_SHORT},
    {"uuid", {.family = FAMILY_UUID}, AS_CHAR, .width = WIDTH_SHORT},
    {"json", {.family = FAMILY_JSON}, AS_CHAR, .width = WIDTH_UNKNOWN},
    {"char*", {FAMILY_TEXT, .is_padded = true}, .width = WIDTH_OF_LENGTH, TEXT_OR("char lossy")},
    {"varchar*", {.family = FAMILY_TEXT}, .width = WIDTH_OF_LENGTH, TEXT_OR("varchar lossy")},
    {"@(*text|enum|set)", {.family = FAMILY_TEXT}, TEXT_OR("text lossy")},
    {"?(var)binary*", {.family = FAMILY_BYTES}, .width = WIDTH_OF_LENGTH, .form = FORM_BYTES},
    {"@(*blob|vector*)", {.family = FAMILY_BYTES}, .form = FORM_BYTES},
    {"@(geom*|?(multi)@(point|linestring|polygon))",
     {FAMILY_BYTES, .notation = NOTATION_WKB},
     .form = FORM_BYTES},
    {"set(*", {FAMILY_TEXT, .notation = NOTATION_SET}, .width = WIDTH_UNKNOWN},
    {"*", {.family = FAMILY_TEXT}, .width = WIDTH_UNKNOWN},
};

static const char *const mysql_session[] = {
    "SET time_zone = '+00:00', sql_select_limit = 18446744073709551615, " MY_READING_MODE,
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    NULL,
};

/* Names in information_schema compare in any letter case; tables' own may not. */
#define MYSQL_TABLE                                                                                \
    "(SELECT ? AS s, ? AS t) w WHERE table_schema = w.s AND table_name = w.t "                     \
    "AND CAST(table_schema AS BINARY) = w.s AND CAST(table_name AS BINARY) = w.t"

static const char mysql_tables[] =
    "SELECT table_schema, table_name, CASE WHEN table_type LIKE '%VIEW' THEN 'VIEW' "
    "WHEN table_type = 'SEQUENCE' THEN 'UNLISTED' ELSE 'TABLE' END, table_rows, "
    "IF(e.transactions = 'NO', CONCAT(t.engine, ' tables are read as they stand, in no snapshot'), "
    "'') FROM information_schema.tables t LEFT JOIN information_schema.engines e USING (engine) "
    "WHERE LOWER(table_schema) = LOWER(?) ORDER BY 1, 2";

static const char mysql_columns[] =
    "SELECT column_name, CONCAT(column_type, IF(character_set_name NOT REGEXP " LOSSLESS
    ", ' lossy', '')), column_type, character_maximum_length, "
    "numeric_precision, "
    "COALESCE(numeric_scale, datetime_precision), is_nullable, "
    "IF(generation_expression <> '', 'Y', IF(extra LIKE '%on update%', 'U', '')), '' FROM "
    "information_schema.columns, " MYSQL_TABLE " ORDER BY ordinal_position";

static const char mysql_keys[] =
    "SELECT index_name, column_name, IF(index_name = 'PRIMARY', 'PRIMARY', 'UNIQUE') "
    "FROM information_schema.statistics, " MYSQL_TABLE
    " AND non_unique = 0 ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index";

#ifdef CUTOVER_WITH_MYSQL
static int64_t column_code(const struct column *column, const struct odbc_type *type)
{
    if (column->type.float_bits && column->type.has_scale)
        return MY_FIXED_DOUBLE;
    return strstr(type->pattern, "lossy") ? MY_MAY_BE_LOSSY : 0;
}
#endif

const struct odbc_dialect mysql_odbc_dialect = {
    .name = "MySQL",
    .pattern = "@(MySQL|MariaDB)",
    .driver_settings = "CHARSET=utf8mb4;NO_CACHE=1;FORWARDONLY=1;",
    .session = mysql_session,
    .timeouts = "SET lock_wait_timeout = CAST(LEAST(@@lock_wait_timeout, %u) AS UNSIGNED)",
    .session_id = "SELECT CONNECTION_ID()",
    .is_working = "SELECT 1 FROM information_schema.processlist WHERE id = ? AND "
                  "command <> 'Sleep' AND IFNULL(state, '') NOT REGEXP ' net| client'",
    .snapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT",
    .unicode_check = "SELECT _utf8mb4 X'c3a9f09f9880'",
    .quote = '`',
    .hides_columns = true,
    .own_schema = "SELECT DATABASE()",
    .schemas = MY_SCHEMAS,
    .own_schemas = OWN_NAMED,
    .marked_identity = my_identity_sql,
    .identity = MY_IDENTITY_BY_SETTINGS,
    .note_view = my_note_view,
    .tables = mysql_tables,
    .columns = mysql_columns,
    .keys = mysql_keys,
    .types = mysql_types,
#ifdef CUTOVER_WITH_MYSQL
    .sql = &my_dialect,
    .column_code = column_code,
#endif
};
