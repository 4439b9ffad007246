/* The one list of engines, and how an endpoint finds its engine. */
#include "base/arena_text.h"
#include "base/secret.h"
#include "base/text.h"
#include "engine/engine.h"
#include "engine/mysql/profile.h"
#include "engine/oracle/profile.h"
#include "engine/postgres/profile.h"
#include "net/bucket.h"

extern const struct engine sqlite_engine, postgres_engine, mysql_engine, oracle_engine,
    bigquery_engine, odbc_engine, csv_engine;

const struct engine *const engines[] = {
    &postgres_engine, &mysql_engine, &sqlite_engine, &oracle_engine,
    &bigquery_engine, &odbc_engine,  &csv_engine,    NULL,
};

/* In the order in which they try a record. Oracle's txId, too, may be all digits. */
const struct cdc_profile *const cdc_profiles[] = {&oracle_profile, &mysql_profile,
                                                  &postgres_profile, NULL};

const struct engine *engine_named(const char *name)
{
    const struct engine *const *engine = engines;
    while (*engine && !text_equal((*engine)->name, name))
        engine++;
    return *engine;
}

/* `*rest` is what follows the scheme. */
static const struct engine *find_by_scheme(const char *endpoint, const char **rest)
{
    for (const struct engine *const *engine = engines; *engine; engine++) {
        for (const char *const *scheme = (*engine)->schemes; scheme && *scheme; scheme++) {
            if (slice_starts_with(slice_of(endpoint), *scheme)) {
                *rest = endpoint + strlen(*scheme);
                return *engine;
            }
        }
    }
    return NULL;
}

static const struct engine *find_by_format(const char *path)
{
    const struct engine *fallback = NULL;
    for (const struct engine *const *engine = engines; *engine; engine++) {
        if ((*engine)->schemes || (*engine)->odbc)
            continue;
        if (!(*engine)->probe)
            fallback = *engine;
        else if ((*engine)->probe(path))
            return *engine;
    }
    return fallback;
}

const struct engine *engine_for_endpoint(const char *endpoint)
{
    const char *rest;
    const struct engine *engine = find_by_scheme(endpoint, &rest);
    if (engine || (strstr(endpoint, "://") && !bucket_is_url(endpoint)))
        return engine;
    return find_by_format(endpoint);
}

bool engine_check_built(const struct engine *engine, struct error *err)
{
    return engine->source ||
           error_set(err, ERROR_SETUP,
                     "this build has no %s driver; install %s and build with -D%s=ON", engine->name,
                     engine->package, engine->build_option);
}

static enum endpoint_form endpoint_form(const char *endpoint)
{
    const char *rest;
    const struct engine *engine = find_by_scheme(endpoint, &rest);
    if ((engine && engine->is_local) || bucket_is_bare_url(endpoint))
        return ENDPOINT_PATH;
    return engine && engine->has_connection_string ? ENDPOINT_SETTINGS : ENDPOINT_OTHER;
}

void engine_register_schemes(void)
{
    secret_set_endpoint_forms(endpoint_form);
}

bool source_has_scheme(const char *endpoint)
{
    const char *rest;
    return find_by_scheme(endpoint, &rest) != NULL;
}

const char *source_file(const char *endpoint)
{
    const char *path;
    const struct engine *engine = find_by_scheme(endpoint, &path);
    if (!engine)
        return endpoint;
    if (!engine->is_local)
        return NULL;
    return slice_starts_with(slice_of(path), "//") ? path + 2 : path;
}

static void report_unknown_scheme(const char *endpoint, struct error *err)
{
    struct strings schemes = {0};
    struct buffer usual = {0}, typed = {0};
    const char *last = NULL;
    strings_split(&schemes, "gs://,s3://", ',');
    for (const struct engine *const *engine = engines; *engine; engine++) {
        if (!(*engine)->schemes)
            continue;
        if (last)
            buffer_addf(&usual, "%s%s", usual.length ? ", " : "", last);
        last = (*engine)->schemes[0];
        for (const char *const *scheme = (*engine)->schemes; *scheme; scheme++)
            strings_add(&schemes, *scheme);
    }
    buffer_add(&typed, endpoint, strcspn(endpoint, ":"));
    error_fill(err, ERROR_USAGE,
               "no engine is called '%s'; an endpoint is a file, or starts with gs://, "
               "s3://, %s or %s",
               buffer_text(&typed), buffer_text(&usual), last);
    buffer_add_text(&typed, "://");
    text_suggest(err, buffer_text(&typed), &schemes);
    buffer_free(&typed);
    buffer_free(&usual);
    strings_free(&schemes);
}

struct source *source_open(const struct source_settings *settings, struct error *err)
{
    const struct engine *engine = engine_for_endpoint(settings->endpoint);
    if (!engine) {
        report_unknown_scheme(settings->endpoint, err);
        return NULL;
    }
    return engine_check_built(engine, err) ? source_open_with(engine, settings, err) : NULL;
}
