/* PostgreSQL, through libpq. */
#include "engine/engine.h"
#include "base/arena_text.h"
#include "engine/connection_type.h"
#include "engine/postgres/profile.h"
#include "net/http.h"

extern const struct odbc_dialect postgres_odbc_dialect;
extern const struct source_ops postgres_ops;
extern const struct object_ops postgres_objects;
extern const struct sql_dialect postgres_dialect;
extern const struct pushdown_sql postgres_pushdown;
extern const struct target_ops postgres_target;
extern const struct result_table_ops postgres_result_table;
extern const struct capture_reader_ops pgoutput_reader;

static bool add_endpoint(struct buffer *url, const struct json *fields, struct error *err)
{
    (void)err;
    connection_add_server(url, "postgresql", fields);
    if (json_text_or_null(fields, "schema")) {
        connection_add_setting(url, "options", "-csearch_path=");
        http_add_escaped(url, json_text(fields, "schema"));
    }
    return true;
}

static const struct connection_type connection = {
    .name = "Postgres",
    .fields = CONNECTION_SERVER_FIELDS " schema",
    .add_endpoint = add_endpoint,
};

const struct engine postgres_engine = {
    .name = "postgresql",
    .schemes = (const char *const[]){"postgresql://", "postgres://", NULL},
    .build_option = "CUTOVER_WITH_POSTGRES",
    .package = "libpq-dev",
    .cdc = &postgres_profile,
    .connection = &connection,
    .odbc = &postgres_odbc_dialect,
#ifdef CUTOVER_WITH_POSTGRES
    .source = &postgres_ops,
    .objects = &postgres_objects,
    .sql = &postgres_dialect,
    .pushdown = &postgres_pushdown,
    .target = &postgres_target,
    .results = &postgres_result_table,
    .capture = &pgoutput_reader,
#endif
};
