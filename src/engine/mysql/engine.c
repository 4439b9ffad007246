/* MySQL and MariaDB, through MariaDB Connector/C. */
#include "engine/engine.h"
#include "engine/connection_type.h"
#include "engine/mysql/profile.h"

extern const struct odbc_dialect mysql_odbc_dialect;
extern const struct pushdown_sql my_pushdown;
extern const struct source_ops mysql_ops;
extern const struct object_ops mysql_objects;
extern const struct sql_dialect my_dialect;

static bool add_endpoint(struct buffer *url, const struct json *fields, struct error *err)
{
    (void)err;
    connection_add_server(url, "mysql", fields);
    return true;
}

static const struct connection_type connection = {
    .name = "MySQL",
    .fields = CONNECTION_SERVER_FIELDS,
    .add_endpoint = add_endpoint,
};

const struct engine mysql_engine = {
    .name = "mysql",
    .schemes = (const char *const[]){"mysql://", "mariadb://", NULL},
    .build_option = "CUTOVER_WITH_MYSQL",
    .package = "libmariadb-dev",
    .cdc = &mysql_profile,
    .connection = &connection,
    .odbc = &mysql_odbc_dialect,
#ifdef CUTOVER_WITH_MYSQL
    .source = &mysql_ops,
    .objects = &mysql_objects,
    .pushdown = &my_pushdown,
    .sql = &my_dialect,
#endif
};
