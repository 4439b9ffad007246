/* DVT's saved connections: NAME.connection.json in $PSO_DV_CONN_HOME. All that these functions
 * return lives in the arena. */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct connection {
    const char *type;        /* as DVT spells it: "Postgres" */
    const char *endpoint;    /* of a source */
    const char *password;    /* may be NULL */
    const char *file_format; /* likewise */
};

/* NULL if the name could not be a file's. */
const char *connection_path(struct arena *arena, const char *name, struct error *err);
bool connection_names(struct strings *names, struct error *err);
/* The file's object; NULL on failure, with ERROR_NO_TABLE if no connection has that name. */
struct json *connection_read(struct arena *arena, const char *name, struct error *err);

/* Masks the passwords in a file's object, which may be NULL. */
void connection_hide_secrets(struct arena *arena, struct json *saved);

bool connection_type_has_field(const char *type, const char *field);

/* Fetches any secrets that the fields name. */
bool connection_resolve(struct arena *arena, const struct json *saved,
                        struct connection *connection, struct error *err);
/* connection_read, then connection_resolve. */
bool connection_load(struct arena *arena, const char *name, struct connection *connection,
                     struct error *err);

/* For commands that take endpoints. If the operand is no file and no URL but a saved connection's
 * name, this fills in the connection; otherwise it leaves the operand as its endpoint, with no
 * type. */
bool connection_of_operand(struct arena *arena, const char *operand, struct connection *connection,
                           struct error *err);
