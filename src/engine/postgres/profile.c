#include "engine/postgres/profile.h"

#include "cdc/connector/connector.h"

static const char *captured_database(const struct connector *connector)
{
    return properties_get(&connector->properties, "database.dbname", NULL);
}

static const char *omits(const struct connector *connector, const struct column *column)
{
    if (column->is_generated)
        return "PostgreSQL does not stream generated columns";
    if (connector->encoding.string_types & INEXACT_UNKNOWN)
        return NULL;
    if (column_type_is_among(column,
                             "|geometry|geography|circle|line|lseg|box|path|polygon|sparsevec|"))
        return "cutover cannot compare this type with the connector's form of it";
    bool is_odd_array =
        column->type.is_array &&
        column_type_is_among(column, "|interval|money|bit|bit varying|hstore|point|xml|tsvector|");
    if (is_odd_array ||
        column_type_is_among(column, "|tsquery|pg_lsn|txid_snapshot|pg_snapshot|xid|xid8|"
                                     "tid|cid|jsonpath|aclitem|refcursor|int2vector|oidvector|") ||
        column_type_is_among(column,
                             "|regclass|regtype|regproc|regprocedure|regoper|regoperator|"
                             "regconfig|regdictionary|regnamespace|regrole|regcollation|") ||
        strstr(column->type_name, "multirange"))
        return UNSUPPORTED_TYPE;
    return NULL;
}

const struct cdc_profile postgres_profile = {
    .name = "postgresql",
    .position_kind = POSITION_WAL,
    .types = &postgres_type_map,
    .read_position = postgres_read_position,
    .relate = postgres_relate,
    .precedes = postgres_precedes,
    .has_schemas = true,
    .captured_database = captured_database,
    .omits = omits,
    .captures_omitted_types = true,
    .database = &postgres_cdc_database,
};
