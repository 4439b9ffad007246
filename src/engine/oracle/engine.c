/* Oracle, through its ODBC driver. */
#include <stdlib.h>

#include "base/arena_text.h"
#include "base/text.h"
#include "engine/connection_type.h"
#include "engine/engine.h"
#include "engine/oracle/profile.h"

extern const struct pushdown_sql oracle_pushdown;
extern const struct source_ops oracle_ops;
extern const struct object_ops oracle_objects;
extern const struct sql_dialect oracle_dialect;
extern const struct capture_reader_ops logminer_reader;

static bool add_endpoint(struct buffer *url, const struct json *fields, struct error *err)
{
    const char *protocol = json_text_or_null(fields, "protocol");
    const struct json *extra = json_get(fields, "connect_args");
    if (json_first(extra) || (*json_slice(extra).data && !text_equal(extra->text, "{}")) ||
        (protocol && !slice_is_word(slice_of(protocol), "tcp")))
        return error_set(err, ERROR_USAGE,
                         "connect_args and protocols other than TCP are not supported; describe "
                         "the connection in tnsnames.ora, and give --url oracle://USER@ALIAS");
    connection_add_server(url, "oracle", fields);
    return true;
}

static const struct connection_type connection = {
    .name = "Oracle",
    .fields = CONNECTION_SERVER_FIELDS " protocol thick_mode connect_args",
    .add_endpoint = add_endpoint,
};

/* Oracle's client takes its character set only from the environment, as it loads. Without this,
 * text that is not ASCII arrives as "?". */
static void set_client_charset(void)
{
    setenv("NLS_LANG", "AMERICAN_AMERICA.AL32UTF8", 1);
}

const struct engine oracle_engine = {
    .name = "oracle",
    .schemes = (const char *const[]){"oracle://", NULL},
    .build_option = "CUTOVER_WITH_ODBC",
    .package = "unixodbc-dev",
    .init = set_client_charset,
    .cdc = &oracle_profile,
    .connection = &connection,
#ifdef CUTOVER_WITH_ODBC
    .source = &oracle_ops,
    .objects = &oracle_objects,
    .pushdown = &oracle_pushdown,
    .sql = &oracle_dialect,
    .capture = &logminer_reader,
#endif
};
