#include "cdc/log/options.h"
#include "command/verify/verify.h"
#include "report/evidence.h"

#define AT(field) .offset = offsetof(struct verify_settings, field)

static const struct option pipeline_options[] = {
    {"--input", .kind = OPTION_TEXT, .argument = "FILE", AT(input),
     .help =
         "the connector's configuration, as JSON or properties: Debezium's, OSO's or Confluent's"},
    {"--table", .kind = OPTION_LIST, .argument = "OWNER.TABLE[=TOPIC]", AT(tables),
     .help = "a table to verify; by default every table that the connector captures"},
    {"--key", .kind = OPTION_TEXT, .argument = "A,B", AT(compare.key),
     .help = "the columns that identify a row; by default the connector's key"},
    {"--ignore-column", .kind = OPTION_LIST, .argument = "OWNER.TABLE.COLUMN",
     AT(compare.ignored_columns), .help = "leave a column out"},
    {"--accept", .kind = OPTION_LIST, .argument = "OWNER.TABLE.COLUMN=CAUSE[:PARAMETER]",
     AT(compare.accepted), .help = "accept only the changes that this cause explains"},
    {"--check-evidence", .kind = OPTION_TEXT, .argument = "FILE", AT(check_evidence),
     .help = "only check the seal of evidence that cutover or verify_cutover.py wrote"},
    {"--verbose", "-v", .kind = OPTION_SWITCH, AT(is_verbose),
     .help = "report each step, and Kafka's own log, on stderr"},
    {0},
};

static const struct option database_options[] = {
    {"--db-dsn", .kind = OPTION_TEXT, .argument = "DSN", AT(dsn),
     .help = "Oracle's host:port/service, any endpoint, or a saved connection's name"},
    {"--db-user", .kind = OPTION_TEXT, .argument = "USER", AT(user),
     .help = "the user, if the DSN names none"},
    {"--db-password-env", .kind = OPTION_TEXT, .argument = "VARIABLE", AT(password_variable),
     .help = "the variable that holds the password"},
    {"--db-password-file", .kind = OPTION_TEXT, .argument = "FILE", AT(password_file),
     .help = "the file whose first line is the password"},
    {"--check-scn", .kind = OPTION_TEXT, .argument = "SCN", AT(check_scn),
     .help = "Oracle: the check point"},
    {"--db-snapshot", .kind = OPTION_TEXT, .argument = "ID", AT(snapshot),
     .help = "PostgreSQL: the check point, as another session's pg_export_snapshot() named it"},
    {"--safety-margin-seconds", .kind = OPTION_INTEGER, .argument = "N", AT(safety_margin),
     .fallback = "30", .max = 86400,
     .help = "Oracle: without --check-scn, how long ago the check point is"},
    {"--batch-rows", .kind = OPTION_INTEGER, .argument = "N", AT(batch_rows), .fallback = "50000",
     .min = 1, .max = 100000000, .help = "Oracle: the rows that one query reads"},
    {"--pushdown", .kind = OPTION_TEXT, .argument = "source", AT(compare.pushdown),
     .help = "for a slow link: the database hashes its rows, and sends only those that may differ"},
    {0},
};

static const struct option topic_options[] = {LOG_OPTIONS(struct verify_settings), {0}};

static const struct option delivery_options[] = {
    {"--connect-url", .kind = OPTION_TEXT, .argument = "URL", AT(connect_url),
     .help = "Kafka Connect's REST API, to prove delivery up to the check point"},
    {"--connector", .kind = OPTION_TEXT, .argument = "NAME", AT(connector),
     .help = "the connector; by default the name in --input"},
    {"--connect-auth-env", .kind = OPTION_TEXT, .argument = "VARIABLE", AT(connect_auth_variable),
     .help = "the variable that holds Connect's user:password"},
    {"--wait-seconds", .kind = OPTION_INTEGER, .argument = "N", AT(wait_seconds), .fallback = "300",
     .max = 86400,
     .help = "how long to wait for the connector, and for a broker that has gone silent"},
    {"--no-position-check", .kind = OPTION_SWITCH, AT(skips_position_check),
     .help = "take it that the connector has caught up"},
    {0},
};

static const struct option connector_options[] = {
    {"--topic-prefix", .kind = OPTION_TEXT, .argument = "PREFIX", AT(topic_prefix),
     .help = "the start of the topics' names"},
    {"--topic-template", .kind = OPTION_TEXT, .argument = "TEMPLATE", AT(topic_template),
     .help =
         "of ${prefix}, ${pdb}, ${schema} and ${table}; by default ${prefix}.${schema}.${table}"},
    {"--pdb", .kind = OPTION_TEXT, .argument = "NAME", AT(pdb),
     .help = "Oracle: the PDB; by default the connection's"},
    {"--decimal-mode", .kind = OPTION_TEXT, .argument = "precise|string|double", AT(decimal_mode),
     .help = "how decimals are written"},
    {"--temporal-mode", .kind = OPTION_TEXT, .argument = "MODE", AT(temporal_mode),
     .help = "adaptive, adaptive_time_microseconds, microseconds, nanoseconds, connect, iso_string "
             "or structured"},
    {"--unavailable-placeholder", .kind = OPTION_TEXT, .argument = "TEXT", AT(placeholder),
     .help = "what stands for a large value that did not change"},
    {"--lob-columns", .kind = OPTION_TEXT, .argument = "compare|skip", AT(lob_columns),
     .help = "Oracle: whether the records carry LOBs"},
    {"--record-format", .kind = OPTION_TEXT, .argument = "envelope|flattened|confluent",
     AT(record_format), .help = "for flat rows that do not show what they are"},
    {"--connector-property", .kind = OPTION_LIST, .argument = "NAME=VALUE", AT(properties),
     .help = "any other setting, as the connector spells it"},
    {0},
};

static const struct option takeover_options[] = {
    {"--confluent-topic", .kind = OPTION_LIST, .argument = "[OWNER.TABLE=]TOPIC",
     AT(confluent_topics),
     .help = "a topic that Confluent's connector wrote, to read before the table's own"},
    {"--confluent-input", .kind = OPTION_TEXT, .argument = "FILE", AT(confluent_input),
     .help = "that connector's configuration, if it did not keep the defaults"},
    {"--confluent-baseline-connector", .kind = OPTION_TEXT, .argument = "NAME",
     AT(baseline_connector), .help = "that connector, stopped at or before the check point"},
    {0},
};

static bool check_flags(const struct verify_settings *settings, struct error *err)
{
    if (!settings->dsn)
        return error_set(err, ERROR_USAGE, "give --db-dsn, the database that the connector reads");
    if (settings->records && settings->bootstrap_servers)
        return error_set(err, ERROR_USAGE, "give --bootstrap-servers or --records, not both");
    if (!settings->records && !settings->bootstrap_servers && !settings->kafka_config &&
        !settings->input)
        return error_set(err, ERROR_USAGE, "give --bootstrap-servers, or --records");
    if (settings->check_scn && settings->snapshot)
        return error_set(err, ERROR_USAGE, "give --check-scn or --db-snapshot, not both");
    if (settings->baseline_connector && !settings->connect_url)
        return error_set(err, ERROR_USAGE, "--confluent-baseline-connector needs --connect-url");
    if (settings->report.repair)
        return error_set(err, ERROR_USAGE,
                         "SQL cannot repair a topic; list the keys with --differences, and have "
                         "the connector send them again");
    return true;
}

static int run(void *context, const struct strings *operands, struct error *err)
{
    (void)operands;
    struct verify_settings *settings = context;
    if (settings->check_evidence)
        return evidence_check(settings->check_evidence, NULL, err);
    if (!settings->report.output)
        settings->report.output = "cutover-evidence.json";
    return check_flags(settings, err) ? verify_run(settings, err) : EXIT_NOT_RUN;
}

static const struct option_group groups[] = {
    {"What to verify", pipeline_options, 0},
    {"The database", database_options, 0},
    {"The topics", topic_options, 0},
    {"Proof of delivery", delivery_options, 0},
    {"The connector, without or over --input", connector_options, 0},
    {"After a takeover", takeover_options, 0},
    {"Diagnosis", diagnosis_options, offsetof(struct verify_settings, compare)},
    {"Shards", shard_options, offsetof(struct verify_settings, compare)},
    {"Outputs", report_options, offsetof(struct verify_settings, report)},
    {"DVT's results table", handler_options, offsetof(struct verify_settings, handler)},
    {"Resources", resource_options, offsetof(struct verify_settings, compare)},
    {0},
};

const struct command verify_command = {
    .name = "verify",
    .operands = "",
    .summary = "prove that change topics add up to their tables",
    .description =
        "Reads each table as of a check point, replays its Kafka topic up to the same point, and "
        "compares the two, while the application goes on writing. It takes no lock, writes to "
        "neither, "
        "and commits no offset.\n"
        "The evidence goes to cutover-evidence.json unless --output names another file.\n",
    .examples =
        "cutover verify --input connector.json --db-dsn postgresql://app@db/shop "
        "--bootstrap-servers kafka:9092 --connect-url http://connect:8083\n"
        "cutover verify --input oracle.json --table APP.ORDERS --db-dsn db:1521/PDB1 --db-user "
        "audit --db-password-env PASSWORD --records orders.jsonl\n",
    .groups = groups,
    .settings_size = sizeof(struct verify_settings),
    .run = run,
};
