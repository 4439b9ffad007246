/* connections add, list, describe and delete */
#include "base/arena_text.h"
#include "base/log.h"
#include "base/text.h"
#include "command/dvt/commands.h"
#include "command/dvt/connect.h"
#include "config/connection.h"
#include "config/yaml.h"
#include "net/store.h"
#include "report/run.h"

enum { FIELD_LIMIT = 40 };

struct connections_settings {
    struct logging_settings log;
    const char *name, *format;
    const char *secret_manager, *secret_project, *json;
    bool is_thick;
    const char *fields[FIELD_LIMIT];
};

#define SETTING(member) offsetof(struct connections_settings, member)
#define FIELD(index, name, sentence)                                                               \
    {name, NULL, OPTION_TEXT, "TEXT", SETTING(fields[index]), .help = sentence}

/* Each is saved under its own name, with underscores. */
static const struct option field_options[] = {
    FIELD(0, "--host", "Postgres, MySQL, Oracle"),
    FIELD(1, "--port", "Postgres, MySQL, Oracle"),
    FIELD(2, "--user", "Postgres, MySQL, Oracle"),
    FIELD(3, "--password", "Postgres, MySQL, Oracle, ODBC"),
    FIELD(4, "--database", "Postgres, MySQL; Oracle's service name"),
    FIELD(5, "--url", "Postgres, MySQL, Oracle: a URL instead of those"),
    FIELD(6, "--protocol", "Oracle: TCP"),
    FIELD(7, "--connect-args", "Oracle: refused; use tnsnames.ora"),
    FIELD(8, "--project-id", "BigQuery: the project that holds the data"),
    FIELD(9, "--billing-project-id", "BigQuery: the project that runs the queries"),
    FIELD(10, "--client-project-id", "BigQuery: the older name of that"),
    FIELD(11, "--google-service-account-key-path", "BigQuery: a key file"),
    FIELD(12, "--api-endpoint", "BigQuery: another address for its API"),
    FIELD(13, "--storage-api-endpoint", "BigQuery: the address of the Storage Read API"),
    FIELD(14, "--table-name", "FileSystem: the name of the file's table"),
    FIELD(15, "--file-path", "FileSystem: here, at gs:// or at s3://"),
    FIELD(16, "--file-type", "FileSystem: csv, json or parquet"),
    FIELD(17, "--connection-string", "ODBC, a type that DVT does not have"),
    FIELD(18, "--location", "BigQuery, not in DVT: where jobs run"),
    FIELD(19, "--scratch-dataset", "BigQuery, not in DVT: holds very large results"),
    FIELD(20, "--max-bytes-billed", "BigQuery, not in DVT: the most bytes that a query may bill"),
    FIELD(21, "--time-travel", "BigQuery, not in DVT: false reads each table as it is"),
    FIELD(22, "--trust-policies", "BigQuery, not in DVT: true if no policy hides data from it"),
    FIELD(23, "--storage-api", "BigQuery, not in DVT: false uses only the REST API"),
    FIELD(24, "--file-format", "FileSystem, not in DVT: as for diff, such as pg-text or mysql"),
    {0},
};

static const struct option name_options[] = {
    {"--connection-name", "-c", OPTION_TEXT, "NAME", SETTING(name),
     .help = "the connection's name"},
    {0},
};

static const struct option add_options[] = {
    {"--secret-manager-type", "-sm", OPTION_TEXT, "GCP", SETTING(secret_manager),
     .help = "try each field as the name of a secret in Google's Secret Manager"},
    {"--secret-manager-project-id", "-sm-prj-id", OPTION_TEXT, "PROJECT", SETTING(secret_project),
     .help = "the project that holds those secrets"},
    {"--json", "-j", OPTION_TEXT, "JSON", SETTING(json), .help = "Raw: the whole file"},
    {"--thick-mode", NULL, OPTION_SWITCH, NULL, SETTING(is_thick),
     .help = "Oracle: saved for DVT, and not used"},
    {0},
};

static const struct option describe_options[] = {
    {"--format", "-f", OPTION_TEXT, "yaml|json", SETTING(format), "yaml",
     .help = "how it is printed"},
    {0},
};

static struct json *saved_form(struct arena *arena, const struct connections_settings *settings,
                               const char *type, struct error *err)
{
    if (text_equal(type, "Raw")) {
        struct json *saved = json_parse_once(slice_of(settings->json ? settings->json : ""), arena);
        if (!json_text_or_null(saved, "source_type"))
            error_fill(err, ERROR_USAGE, "Raw needs --json, with an object that has a source_type");
        return json_text_or_null(saved, "source_type") ? saved : NULL;
    }
    struct json *saved = json_add(arena, NULL, NULL, JSON_OBJECT);
    json_add_text(arena, saved, "source_type", type);
    json_add_text(arena, saved, "secret_manager_type", settings->secret_manager);
    json_add_text(arena, saved, "secret_manager_project_id", settings->secret_project);
    for (size_t i = 0; field_options[i].name; i++) {
        struct buffer name = {0};
        for (const char *at = field_options[i].name + 2; *at; at++)
            buffer_add_char(&name, *at == '-' ? '_' : *at);
        if (settings->fields[i])
            json_add_text(arena, saved, buffer_text(&name), settings->fields[i]);
        buffer_free(&name);
    }
    if (connection_type_has_field(type, "thick_mode") || settings->is_thick)
        json_add_bool(arena, saved, "thick_mode", settings->is_thick);
    return saved;
}

static bool can_connect(struct arena *arena, const struct json *saved, struct error *err)
{
    struct connection connection;
    const struct compare_settings settings = {.memory = 64 << 20};
    struct source *source = connection_resolve(arena, saved, &connection, err)
                                ? connection_open(arena, &connection, &settings, SOURCE, err)
                                : NULL;
    source_close(source);
    return source || error_advise(err, "nothing was saved");
}

static bool add(struct arena *arena, const struct connections_settings *settings, const char *type,
                struct buffer *out, struct error *err)
{
    (void)out;
    const char *path = connection_path(arena, settings->name, err);
    const struct json *saved = path ? saved_form(arena, settings, type, err) : NULL;
    if (!saved || !can_connect(arena, saved, err))
        return false;
    struct buffer text = {0};
    json_write(&text, saved, JSON_COMPACT);
    if (!store_write(path, FILE_PRIVATE, slice_of(arena_take_text(arena, &text)), err))
        return false;
    log_line(LOG_INFO, "Success! Config output written to %s", path);
    return true;
}

static bool list(struct arena *arena, const struct connections_settings *settings,
                 const char *operand, struct buffer *out, struct error *err)
{
    (void)settings;
    (void)operand;
    struct strings names = {0};
    bool ok = connection_names(&names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        const struct json *saved = connection_read(arena, names.items[i], err);
        if (!saved) {
            log_line(LOG_WARNING, "%s", err->text);
            continue;
        }
        buffer_add_text(out, "Connection Name: ");
        text_add_printable(out, slice_of(names.items[i]));
        buffer_add_text(out, "\nSource Type:     ");
        text_add_printable(out, slice_of(json_text(saved, "source_type")));
        buffer_add_text(out, "\n\n");
    }
    strings_free(&names);
    return ok;
}

static bool describe(struct arena *arena, const struct connections_settings *settings,
                     const char *operand, struct buffer *out, struct error *err)
{
    (void)operand;
    if (!text_is_one_of(settings->format, "yaml json"))
        return error_set(err, ERROR_USAGE, "--format takes yaml or json, not '%s'",
                         settings->format);
    struct json *saved = connection_read(arena, settings->name, err);
    if (!saved)
        return false;
    connection_hide_secrets(arena, saved);
    if (text_equal(settings->format, "yaml"))
        yaml_write(out, saved, false);
    else
        json_write(out, saved, JSON_COMPACT);
    buffer_add_char(out, '\n');
    return true;
}

static bool delete_saved(struct arena *arena, const struct connections_settings *settings,
                         const char *operand, struct buffer *out, struct error *err)
{
    (void)operand;
    (void)out;
    const char *path = connection_path(arena, settings->name, err);
    if (!path || !store_delete(path, err))
        return false;
    log_line(LOG_INFO, "Successfully deleted: %s", path);
    return true;
}

typedef bool action(struct arena *arena, const struct connections_settings *settings,
                    const char *operand, struct buffer *out, struct error *err);

static int perform(action *act, const struct connections_settings *settings,
                   const struct strings *operands, struct error *err)
{
    struct arena arena = {0};
    struct buffer out = {0};
    bool ok = log_configure(&settings->log, err) &&
              (settings->name || act == list ||
               error_set(err, ERROR_USAGE, "name the connection: --connection-name NAME")) &&
              act(&arena, settings, operands->count ? operands->items[0] : NULL, &out, err) &&
              print_text(&out, err);
    buffer_free(&out);
    arena_free(&arena);
    return ok ? EXIT_PASSED : EXIT_NOT_RUN;
}

static int connections_add(void *settings, const struct strings *operands, struct error *err)
{
    return perform(add, settings, operands, err);
}

static int connections_list(void *settings, const struct strings *operands, struct error *err)
{
    return perform(list, settings, operands, err);
}

static int connections_describe(void *settings, const struct strings *operands, struct error *err)
{
    return perform(describe, settings, operands, err);
}

static int connections_delete(void *settings, const struct strings *operands, struct error *err)
{
    return perform(delete_saved, settings, operands, err);
}

#define GROUPS(...)                                                                                \
    (const struct option_group[])                                                                  \
    {                                                                                              \
        __VA_ARGS__{"Logging", log_options, SETTING(log)}, {0},                                    \
    }

const struct command connections_add_command = {
    .name = "connections add",
    .operands = "TYPE",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "save a connection, in DVT's format",
    .description =
        "Connects, and then saves the connection in $PSO_DV_CONN_HOME, a folder here or at gs://. "
        "TYPE is Postgres, MySQL, Oracle, BigQuery, FileSystem or Raw. For any other engine, "
        "install its ODBC driver and use the type ODBC.\n",
    .examples =
        "cutover connections add -c shop Postgres --host db1 --user reader --database shop\n"
        "cutover connections add -c bq BigQuery --project-id my-project\n"
        "cutover connections add -c erp ODBC --connection-string DSN=erp",
    .groups = GROUPS({"Connection", name_options, 0},
                     {"Fields, and the types that have them", field_options, 0},
                     {"Others", add_options, 0}, ),
    .settings_size = sizeof(struct connections_settings),
    .run = connections_add,
};

const struct command connections_list_command = {
    .name = "connections list",
    .summary = "list the saved connections",
    .groups = GROUPS(),
    .settings_size = sizeof(struct connections_settings),
    .run = connections_list,
};

const struct command connections_describe_command = {
    .name = "connections describe",
    .summary = "print a saved connection, without its password",
    .groups = GROUPS({"Connection", name_options, 0}, {"Printing", describe_options, 0}, ),
    .settings_size = sizeof(struct connections_settings),
    .run = connections_describe,
};

const struct command connections_delete_command = {
    .name = "connections delete",
    .summary = "delete a saved connection",
    .groups = GROUPS({"Connection", name_options, 0}, ),
    .settings_size = sizeof(struct connections_settings),
    .run = connections_delete,
};
