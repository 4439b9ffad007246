/* An engine is a database or a file format. Its folder defines one `struct engine`, in engine.c,
 * and registry.c lists it. An engine whose driver is left out of the build is still listed, with a
 * NULL `source`, so that its endpoints, saved connections and change records are still understood.
 */
#pragma once

#include "engine/source.h"

struct engine {
    const char *name;           /* as the evidence has it: "postgresql" */
    const char *const *schemes; /* endpoint prefixes, the usual one first; NULL for a file format */
    bool is_local;              /* a path follows the scheme */
    bool has_connection_string; /* NAME=VALUE settings follow the scheme */
    /* File formats: whether the file is of this format. It must not consume a pipe. The one format
     * that has no probe reads every other file. */
    bool (*probe)(const char *path);
    const char *build_option, *package; /* what it takes to build the driver in */

    /* Optional: sets process-wide state, once, before any thread starts. */
    void (*init)(void);

    /* Each is NULL if the engine lacks it, or if its driver is not built in. */
    const struct source_ops *source;
    const struct sql_dialect *sql;            /* engine/dialect.h */
    const struct target_ops *target;          /* engine/target.h, for `apply` */
    const struct result_table_ops *results;   /* engine/result_table.h */
    const struct object_ops *objects;         /* engine/objects.h, for `ready` */
    const struct pushdown_sql *pushdown;      /* engine/pushdown.h */
    const struct capture_reader_ops *capture; /* cdc/reader.h */

    /* Each is NULL if the engine lacks it. They need no driver. */
    const struct cdc_profile *cdc;
    const struct connection_type *connection; /* engine/connection_type.h */
    const struct odbc_dialect *odbc;          /* engine/odbc/dialect.h */
};

/* Ends with NULL. */
extern const struct engine *const engines[];
/* Their CDC profiles, for connector_identify. Ends with NULL. */
extern const struct cdc_profile *const cdc_profiles[];

/* NULL if there is none. */
const struct engine *engine_named(const char *name);
/* By the endpoint's scheme or, if it has none, by the format of the file. NULL for an unknown
 * scheme. */
const struct engine *engine_for_endpoint(const char *endpoint);
/* Fails, with advice, if the engine's driver is not built in. */
bool engine_check_built(const struct engine *engine, struct error *err);
/* Tells base/secret.h which endpoints are not URLs. Call it once, before any thread starts. */
void engine_register_schemes(void);
