/* From the fields of a saved connection to a source's endpoint. */
#include "base/arena_text.h"
#include "base/codec.h"
#include "base/log.h"
#include "base/secret.h"
#include "base/text.h"
#include "config/connection.h"
#include "engine/connection_type.h"
#include "engine/engine.h"
#include "net/google_auth.h"
#include "net/store.h"

static const struct engine *find_engine(const char *type, struct error *err)
{
    for (const struct engine *const *engine = engines; *engine; engine++) {
        if ((*engine)->connection && text_equal(type, (*engine)->connection->name))
            return *engine;
    }
    struct buffer known = {0};
    for (const struct engine *const *engine = engines; *engine; engine++) {
        if ((*engine)->connection)
            buffer_addf(&known, "%s%s", known.length ? ", " : "", (*engine)->connection->name);
    }
    error_fill(err, ERROR_USAGE,
               "the type '%s' is not one of %s; install the engine's ODBC driver and run: "
               "connections add -c NAME ODBC --connection-string 'DSN=...'",
               type, buffer_text(&known));
    buffer_free(&known);
    return NULL;
}

bool connection_type_has_field(const char *type, const char *field)
{
    struct error ignored;
    const struct engine *engine = find_engine(type, &ignored);
    return engine && text_is_one_of(field, engine->connection->fields);
}

struct secret_manager {
    const char *url, *project;
    struct google_auth *auth;
};

/* DVT tries every value as a secret's name, and uses the value as written if it can read no such
 * secret. */
static bool fetch_secret(struct arena *arena, const struct secret_manager *manager,
                         struct json *field, struct error *err)
{
    static const char name_characters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    if (field->kind != JSON_STRING || !*field->text ||
        field->text[strspn(field->text, name_characters)])
        return true;
    struct buffer url = {0}, value = {0};
    buffer_addf(&url, "%s/v1/projects/", manager->url);
    http_add_escaped(&url, manager->project);
    buffer_addf(&url, "/secrets/%s/versions/latest:access", field->text);
    struct google_reply reply = {0};
    bool ok = google_send_json(manager->auth, NULL,
                               &(struct http_request){.url = buffer_text(&url)}, &reply, err);
    const struct json *data = ok ? json_get(json_get(reply.json, "payload"), "data") : NULL;
    if (ok && (!data || !base64_decode(&value, json_slice(data))))
        ok = error_set(err, ERROR_SETUP, "the reply holds no secret");
    if (ok) {
        field->text = arena_copy(arena, buffer_slice(&value)).data;
        field->text_length = (uint32_t)value.length;
    }
    int status = reply.http.status;
    if (status == 403)
        log_line(LOG_WARNING, "Secret Manager refused to look up %s, so it is used as written",
                 field->name);
    google_reply_free(&reply);
    buffer_free(&url);
    buffer_free(&value);
    return ok || status == 400 || status == 403 || status == 404 ||
           error_wrap(err, "cannot look up %s in Secret Manager", field->name);
}

static bool fetch_secrets(struct arena *arena, const struct json *saved, struct json *fields,
                          struct error *err)
{
    const char *kind = json_text_or_null(saved, "secret_manager_type");
    struct secret_manager manager = {
        .url = store_service_url(arena, "CUTOVER_SECRET_MANAGER_URL",
                                 "https://secretmanager.googleapis.com"),
        .project = json_text_or_null(saved, "secret_manager_project_id")};
    if (!kind)
        return true;
    if (!slice_is_word(slice_of(kind), "gcp") || !manager.project)
        return error_set(err, ERROR_USAGE,
                         "a secret manager needs --secret-manager-type GCP and "
                         "--secret-manager-project-id");
    manager.auth = google_auth_new(NULL, manager.url, err);
    bool ok = manager.auth != NULL;
    for (struct json *field = fields->first; ok && field; field = field->next)
        ok = fetch_secret(arena, &manager, field, err);
    google_auth_free(manager.auth);
    return ok;
}

bool connection_resolve(struct arena *arena, const struct json *saved,
                        struct connection *connection, struct error *err)
{
    const struct engine *engine = find_engine(json_text(saved, "source_type"), err);
    if (!engine)
        return false;
    const struct connection_type *type = engine->connection;
    struct json *fields = json_add(arena, NULL, NULL, JSON_OBJECT);
    JSON_EACH (field, saved) {
        if (field->kind == JSON_NULL ||
            text_is_one_of(field->name,
                           "source_type secret_manager_type secret_manager_project_id"))
            continue;
        if (!text_is_one_of(field->name, type->fields))
            return error_set(err, ERROR_USAGE, "a %s connection has no field %s; it has: %s",
                             type->name, field->name, type->fields);
        json_add_copy(arena, fields, field->name, field);
    }
    secret_register(json_text_or_null(fields, "password"));
    if (!fetch_secrets(arena, saved, fields, err))
        return false;
    const char *url = json_text_or_null(fields, "url");
    if (url && !strstr(url, "://"))
        return error_set(err, ERROR_USAGE,
                         "its url is not of the form ENGINE://USER@HOST/DATABASE");
    struct buffer endpoint = {0};
    bool ok = type->add_endpoint(&endpoint, fields, err);
    *connection = (struct connection){type->name, arena_take_text(arena, &endpoint),
                                      json_text_or_null(fields, "password"),
                                      json_text_or_null(fields, "file_format")};
    secret_register(connection->password);
    return ok;
}
