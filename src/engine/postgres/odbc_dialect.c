/* PostgreSQL, as an odbc: endpoint reads it. */
#include "engine/odbc/dialect.h"
#include "engine/postgres/queries.h"

#ifdef CUTOVER_WITH_POSTGRES
#include "engine/postgres/postgres.h"
#endif

#define AS_TEXT "CAST(@ AS text)"
/* A cast to text is not always what a type prints, and IS NULL looks inside a composite. */
#define AS_PRINTED "CASE WHEN pg_catalog.num_nulls(@) = 0 THEN pg_catalog.concat(@) END"

static const struct odbc_type postgres_types[] = {
    {"int2", {FAMILY_NUMBER, .integer_bits = 16}, AS_TEXT, .width = WIDTH_SHORT},
    {"int4", {FAMILY_NUMBER, .integer_bits = 32}, AS_TEXT, .width = WIDTH_SHORT},
    {"int8", {FAMILY_NUMBER, .integer_bits = 64}, AS_TEXT, .width = WIDTH_SHORT},
    {"oid",
     {FAMILY_NUMBER, .is_unsigned = true, .integer_bits = 32, .may_name_large_object = true},
     AS_TEXT,
     .width = WIDTH_SHORT,
     .no_pushdown = true},
    {"numeric", {FAMILY_NUMBER, .has_scale = true}, AS_TEXT, .width = WIDTH_OF_PRECISION},
    {"money",
     {FAMILY_NUMBER, .is_money = true},
     "CAST(CAST(@ AS numeric) AS text)",
     .width = WIDTH_SHORT},
    {"float4",
     {FAMILY_NUMBER, .float_bits = 32},
     AS_TEXT,
     WIDTH_SHORT,
     .decode = odbc_decode_float},
    {"float8",
     {FAMILY_NUMBER, .float_bits = 64},
     AS_TEXT,
     WIDTH_SHORT,
     .decode = odbc_decode_float},
    {"bool", {.family = FAMILY_BOOLEAN}, AS_TEXT, .width = WIDTH_SHORT},
    {"date", {FAMILY_TIMESTAMP, .is_date = true}, AS_TEXT, .width = WIDTH_SHORT},
    {"timestamp?( without time zone)",
     {FAMILY_TIMESTAMP, .has_scale = true},
     AS_TEXT,
     .width = WIDTH_SHORT},
    {"timestamp@(tz| with time zone)",
     {FAMILY_TIMESTAMP, .is_zoned = true, .has_scale = true},
     AS_TEXT,
     .width = WIDTH_SHORT},
    {"time", {FAMILY_TIME, .has_scale = true}, AS_TEXT, .width = WIDTH_SHORT},
    {"timetz", {FAMILY_TIME, .is_zoned = true, .has_scale = true}, AS_TEXT, .width = WIDTH_SHORT},
    {"interval", {FAMILY_INTERVAL, .has_scale = true}, AS_TEXT, .width = 2 * WIDTH_SHORT},
    {"uuid", {.family = FAMILY_UUID}, AS_TEXT, .width = WIDTH_SHORT},
    {"json?(b)", {.family = FAMILY_JSON}, AS_TEXT, .width = WIDTH_UNKNOWN},
    {"?(var)bit", {FAMILY_TEXT, .is_bits = true}, AS_TEXT, .width = WIDTH_OF_LENGTH},
    {"bytea", {FAMILY_BYTES, .notation = NOTATION_ESCAPED_BYTES}, .form = FORM_BYTES},
    {"@(bpchar|char)", {FAMILY_TEXT, .is_padded = true}, .width = WIDTH_OF_LENGTH},
    {"varchar", {.family = FAMILY_TEXT}, .width = WIDTH_OF_LENGTH},
    {"text", {.family = FAMILY_TEXT}, AS_TEXT, .width = WIDTH_UNKNOWN},
    {"xml", {FAMILY_TEXT, .notation = NOTATION_XML}, AS_TEXT, .no_pushdown = true},
    {"point", {FAMILY_TEXT, .notation = NOTATION_POINT}, .select = AS_PRINTED},
    {"path", {FAMILY_TEXT, .notation = NOTATION_PATH}, .select = AS_PRINTED},
    {"date?(multi)range", {FAMILY_TEXT, .notation = NOTATION_DATE_RANGE}, .select = AS_PRINTED},
    {"ts?(multi)range", {FAMILY_TEXT, .notation = NOTATION_TIMESTAMP_RANGE}, .select = AS_PRINTED},
    {"tstz?(multi)range", {FAMILY_TEXT, .notation = NOTATION_INSTANT_RANGE}, .select = AS_PRINTED},
    {"*", {.family = FAMILY_TEXT}, .select = AS_PRINTED},
};

static const char *const postgres_session[] = {
    "SET client_encoding = 'UTF8'",
    "SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET TimeZone = 'UTC'; "
    "SET extra_float_digits = 3; SET bytea_output = hex; SET cursor_tuple_fraction = 1; "
    "SET row_security = off", /* so that a policy is an error, and hides no row */
    "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    NULL,
};

#define POSTGRES_TABLE                                                                             \
    "(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "                 \
    "WHERE n.nspname = CAST(? AS text) AND c.relname = CAST(? AS text))"

static const char postgres_tables[] =
    "SELECT n.nspname, c.relname, " POSTGRES_KIND ", "
    "CAST(greatest(c.reltuples, 0) AS bigint), '' "
    "FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
    "WHERE lower(n.nspname) = lower(CAST(? AS text)) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') "
    "ORDER BY 1, 2";

/* A domain is read as the type under it. */
static const char postgres_columns[] =
    "WITH RECURSIVE c AS (SELECT a.attnum, a.attname, " POSTGRES_NOT_NULL
    " AS attnotnull, a.attgenerated, "
    "format_type(a.atttypid, a.atttypmod) AS printed, a.atttypid AS base, a.atttypmod AS modifier "
    "FROM pg_attribute a WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid = " POSTGRES_TABLE
    " UNION ALL SELECT attnum, attname, attnotnull, attgenerated, printed, t.typbasetype, "
    "t.typtypmod FROM c JOIN pg_type t ON t.oid = base AND t.typtype = 'd') "
    "SELECT attname, t.typname, printed, information_schema._pg_char_max_length(base, modifier), "
    "information_schema._pg_numeric_precision(base, modifier), "
    "coalesce((information_schema._pg_numeric_scale(base, modifier) # 1024) - 1024, "
    "information_schema._pg_datetime_precision(base, modifier)), "
    "CASE WHEN attnotnull THEN 'N' END, CASE WHEN attgenerated <> '' THEN 'Y' END, '' "
    "FROM c JOIN pg_type t ON t.oid = base AND t.typtype <> 'd' ORDER BY attnum";

static const char postgres_keys[] =
    "SELECT i.indexrelid, a.attname, CASE WHEN i.indisprimary THEN 'PRIMARY' ELSE 'UNIQUE' END "
    "FROM pg_index i CROSS JOIN unnest(i.indkey) WITH ORDINALITY k (attnum, place) "
    "LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum "
    "WHERE i.indisunique AND i.indisvalid AND i.indpred IS NULL AND k.place <= i.indnkeyatts "
    "AND i.indrelid = " POSTGRES_TABLE " ORDER BY i.indisprimary DESC, 1, k.place";

/* A name is looked up as it is now, and pg_class as it was in the snapshot. */
static const char postgres_rewritten[] =
    "SELECT relname " POSTGRES_FROM_REWRITTEN " UNION ALL SELECT c.relname FROM pg_class c "
    "JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = " POSTGRES_TABLE
    " AND c.oid IS DISTINCT FROM (SELECT pg_catalog.to_regclass(" POSTGRES_QUOTED_NAME "))";

#ifdef CUTOVER_WITH_POSTGRES
/* The code tells the SQL dialect which kind of = the column has. */
static int64_t column_code(const struct column *column, const struct odbc_type *type)
{
    bool has_notation = column->type.family == FAMILY_TEXT && column->type.notation;
    if (strcmp(type->pattern, "*") == 0 || column->type.is_array || column->type.is_bits ||
        has_notation)
        return WIRE_PRINTED;
    return column->type.family == FAMILY_TEXT ? WIRE_TEXT : WIRE_NUMERIC;
}
#endif

const struct odbc_dialect postgres_odbc_dialect = {
    .name = "PostgreSQL",
    .pattern = "PostgreSQL",
    .driver_settings = "UseDeclareFetch=1;Fetch=1000;LFConversion=0;BoolsAsChar=0;"
                       "ByteaAsLongVarBinary=1;Protocol=7.4-2;KeepaliveTime=30;"
                       "KeepaliveInterval=30;",
    /* psqlODBC 13 crashes if the connection ends within a later page of a cursor of its own. */
    .pages_with_cursor = true,
    .session = postgres_session,
    .timeouts = "SELECT set_config(name, CASE name WHEN 'lock_timeout' THEN '%us' ELSE '0' END, "
                "false) FROM pg_settings WHERE name = 'transaction_timeout' OR "
                "name = 'lock_timeout' AND setting = '0'",
    .session_id = "SELECT pg_backend_pid()",
    .is_working = "SELECT 1 FROM pg_stat_activity WHERE pid::text = ? AND "
                  "wait_event_type IS DISTINCT FROM 'Client'",
    .snapshot = "SELECT 1",
    .unicode_check = "SELECT convert_from(decode('c3a9f09f9880', 'hex'), 'UTF8') "
                     "WHERE current_setting('server_encoding') = 'UTF8'",
    .quote = '"',
    .array_prefix = '_',
    .own_schema = "SELECT current_schema()",
    .schemas = POSTGRES_SCHEMAS,
    .own_schemas = OWN_SEARCH_PATH,
    .children = POSTGRES_CHILDREN(POSTGRES_TABLE),
    .probe_notes = POSTGRES_FOREIGN_NOTES,
    .rewritten = postgres_rewritten,
    .identity = POSTGRES_IDENTITY,
    .tables = postgres_tables,
    .columns = postgres_columns,
    .keys = postgres_keys,
    .types = postgres_types,
#ifdef CUTOVER_WITH_POSTGRES
    .sql = &postgres_dialect,
    .column_code = column_code,
#endif
};
