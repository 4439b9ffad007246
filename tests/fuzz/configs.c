/* The first line says whose configuration the rest is: "connector", "diff", "dvt" or "aws".
 * YAML must come back when it is written and read again, and so must properties when they are
 * written as JSON. DVT's validations run, on a SQLite file of our own and with no result handler.
 */
#include <sqlite3.h>
#include <unistd.h>

#include "cdc/connector/connector.h"
#include "command/commands.h"
#include "command/dvt/validation/session.h"
#include "config/yaml.h"
#include "diff/config.h"
#include "engine/engine.h"
#include "fuzz.h"
#include "net/aws.h"
#include "net/aws_profile.h"

static void require_same_as_json(const struct properties *properties)
{
    struct buffer text = {0};
    struct properties again = {0};
    struct error err;
    json_write(&text, properties->members, JSON_COMPACT);
    REQUIRE(properties_parse(&again, buffer_slice(&text), PROPERTIES_JAVA, &err));
    REQUIRE(json_equal(properties->members, again.members));
    properties_free(&again);
    buffer_free(&text);
}

static void ask_connector(const struct connector *connector)
{
    const struct captured_table name = {"PDB", "app", "orders"};
    struct table *table = fuzz_table("app.orders");
    const struct column *column = table_add_column(table, "née 1", "CLOB");
    struct strings key = {0};
    struct error err;
    connector_captures(connector, &name);
    connector_omits(connector, &name, column);
    connector_key(connector, &name, table, &key);
    free(connector_topic(connector, &name, &err));
    free(connector_lob_topic(connector, &name, column->name));
    free(connector_field_name(connector, column->name));
    strings_free(&key);
    table_free(table);
}

static void read_connector(const char *path)
{
    struct connector connector = {0};
    struct error err;
    if (properties_read(&connector.properties, path, &err) && connector.properties.members) {
        require_same_as_json(&connector.properties);
        if (connector_identify(&connector, cdc_profiles, engine_named("oracle")->cdc, &err) &&
            connector_resolve(&connector, &err))
            ask_connector(&connector);
    }
    connector_free(&connector);
}

static void read_diff_config(const char *path)
{
    struct config config = {0};
    struct error err;
    config_load(&config, &diff_command, &(struct diff_settings){.config = path},
                &(struct strings){0}, &err);
    config_free(&config);
}

static void make_database(void)
{
    sqlite3 *database;
    REQUIRE(sqlite3_open("shop.db", &database) == SQLITE_OK);
    REQUIRE(sqlite3_exec(database,
                         "CREATE TABLE a (id INTEGER PRIMARY KEY, n DECIMAL(9,2), note TEXT, at "
                         "TIMESTAMP); INSERT INTO a VALUES (1, 2.5, 'x ', '2025-01-01 10:00:00'), "
                         "(2, NULL, 'Y', NULL); CREATE TABLE b AS SELECT * FROM a WHERE id = 1",
                         NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(database);
}

static void run_validations(struct json *config)
{
    if (access("shop.db", F_OK) != 0)
        make_database();
    const struct compare_settings settings = {.memory = 64 << 20, .jobs = 1, .max_connections = 1};
    const struct report_settings report = {0};
    const struct source_settings side =
        compare_source_settings(&settings, SOURCE, "sqlite:shop.db");
    struct error err;
    struct dvt_session session = {.settings = &settings};
    struct dvt_endpoints endpoints = {
        .names = {"a", "b"}, .sources = {source_open(&side, &err), source_open(&side, &err)}};
    REQUIRE(endpoints.sources[SOURCE] && endpoints.sources[TARGET]);
    REQUIRE(run_begin(&session.run, "configs run", &report, &settings, NULL, &err));
    json_remove(config, "result_handler");
    session_run(&session, &endpoints, config, &err);
    run_free(&session.run);
    dvt_endpoints_close(&endpoints);
}

static void read_dvt_config(const char *path)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct error err;
    struct json *config = yaml_read(&arena, path, &err);
    if (config) {
        json_write(&text, config, JSON_COMPACT); /* as the evidence records it */
        REQUIRE(json_equal(config, json_parse_once(buffer_slice(&text), &arena)));
        text.length = 0;
        yaml_write(&text, config, false);
        const char *copy = fuzz_file("copy.yaml", buffer_slice(&text));
        REQUIRE(json_equal(config, yaml_read(&arena, copy, &err)));
    }
    if (json_is(config, JSON_OBJECT))
        run_validations(config);
    buffer_free(&text);
    arena_free(&arena);
}

/* The text is read as both of AWS's files. */
static void read_aws_profiles(const char *path)
{
    struct arena arena = {0};
    struct aws_profiles profiles;
    struct error err;
    setenv("AWS_CONFIG_FILE", path, 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", path, 1);
    if (aws_profiles_load(&arena, &profiles, &err)) {
        REQUIRE(aws_is_region(profiles.region));
        REQUIRE(!profiles.s3_endpoint || !strpbrk(profiles.s3_endpoint, "@?#"));
        JSON_EACH (section, profiles.sections) {
            JSON_EACH (setting, section)
                REQUIRE(!strpbrk(setting->text, "\r\n"));
        }
    }
    arena_free(&arena);
}

static void fuzz(struct slice input)
{
    struct slice kind = fuzz_piece(&input, '\n');
    const char *path = fuzz_file("config.yaml", input);
    if (slice_is_word(kind, "dvt"))
        read_dvt_config(path);
    else if (slice_is_word(kind, "aws"))
        read_aws_profiles(path);
    else if (slice_is_word(kind, "diff"))
        read_diff_config(path);
    else
        read_connector(path);
}
