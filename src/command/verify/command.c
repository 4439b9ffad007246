#include "base/arena_text.h"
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
    {"--pushdown", .kind = OPTION_TEXT, .argument = "source|target|both", AT(compare.pushdown),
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
     .help = "how long to wait for the connector and for a silent broker, and how far a sink that "
             "is not moving may be behind"},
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

static const struct option target_options[] = {
    {"--target", .kind = OPTION_TEXT, .argument = "ENDPOINT", AT(target),
     .help = "also compare the topics with this copy: any endpoint, or a saved connection's name"},
    {0},
};

#define TEXT(flag, what, field) flag, .kind = OPTION_TEXT, .argument = what, AT(field)
#define LIST(flag, what, field) flag, .kind = OPTION_LIST, .argument = what, AT(field)

/* Each needs --target. */
static const struct option sink_options[] = {
    {TEXT("--consumer-group", "NAME", consumer_group),
     .help = "that of the sink which fills it, if that is not `cutover apply`: connect-NAME"},
    {TEXT("--target-schema", "NAME", target_schema),
     .help = "the schema or dataset of all its tables, as `apply --schema` names it"},
    {LIST("--target-table", "OWNER.TABLE=NAME", target_tables),
     .help = "a table that has another name there"},
    {TEXT("--target-password-env", "VARIABLE", target_password_variable),
     .help = "the variable that holds its password"},
    {TEXT("--target-password-file", "FILE", target_password_file),
     .help = "the file whose first line is its password"},
    {TEXT("--target-where", "SQL", target_where),
     .help = "only its rows that meet this, for a sink that marks deleted rows"},
    {LIST("--map-column", "COL=TARGET_COL", compare.mapped_columns),
     .help = "a column that has another name there"},
    {LIST("--only-column", "COL", compare.only_columns),
     .help = "compare only its key and these columns"},
    {LIST("--type", "COL=FAMILY", compare.types), .help = "compare a column of it as `diff` would"},
    {LIST("--tolerance", "COL=AMOUNT", compare.tolerances),
     .help = "accept a difference there up to an amount, basis points or a duration"},
    {LIST("--target-expr", "COL=SQL", compare.expressions[TARGET]),
     .help = "compare this expression in place of its column"},
    {"--empty-is-null", .kind = OPTION_SWITCH, AT(compare.empty_is_null),
     .help = "treat '' as NULL there"},
    {TEXT("--source-zone", "ZONE", compare.zones[SOURCE]),
     .help = "against it, the zone of the source's timestamps that have none; UTC if unset"},
    {TEXT("--target-zone", "ZONE", compare.zones[TARGET]), .help = "the same for its own"},
    {"--strict-schema", .kind = OPTION_SWITCH, AT(compare.strict_schema),
     .help = "fail if it has a narrower type, or has lost a NOT NULL or the key"},
    {TEXT("--target-file-format", "FORMAT", target_format), .help = "a file: as for `diff`"},
    {LIST("--target-null", "TEXT", target_null_markers),
     .help = "a file: an unquoted field that means NULL"},
    {TEXT("--target-date-order", "dmy|mdy|ymd", compare.date_order.side[TARGET]),
     .help = "a file: how 03/04/2025 is read"},
    {TEXT("--target-decimal-mark", "point|comma", compare.decimal_mark.side[TARGET]),
     .help = "a file: how 1,234 is read"},
    {"--max-bytes-billed", .kind = OPTION_SIZE, .argument = "SIZE", AT(max_bytes_billed), .min = 1,
     .max = INT64_MAX, .help = "BigQuery: refuse a query that would bill more"},
    {0},
};

static const struct option round_options[] = {
    {TEXT("--every", "DURATION", every),
     .help = "begin a round this often, such as 5m, until a signal stops it"},
    {"--rounds", .kind = OPTION_INTEGER, .argument = "N", AT(rounds), .min = 1, .max = 1000000000,
     .help = "end after this many, and exit 0 only if all passed"},
    {TEXT("--state", "DIR", state),
     .help = "keep each replayed table there, so that a round reads only new records"},
    {TEXT("--listen", "[HOST:]PORT", listen),
     .help = "serve Prometheus's /metrics, on loopback unless a host is given"},
    {TEXT("--evidence-dir", "DIR", evidence_dir), .help = "keep each round's evidence there"},
    {0},
};

static bool check_target_flags(const struct verify_settings *settings, struct error *err)
{
    struct arena arena = {0};
    struct json *given = json_add(&arena, NULL, NULL, JSON_OBJECT);
    options_note(&arena, given, sink_options, settings);
    bool ok = settings->target || !given->first ||
              error_set(err, ERROR_USAGE, "--%s needs --target", given->first->name);
    arena_free(&arena);
    if (ok && settings->target && settings->compare.shard)
        return error_set(err, ERROR_USAGE,
                         "--target takes no --shard; divide the work by tables, with --table");
    if (ok && !settings->target && text_equal(settings->compare.pushdown, "target"))
        return error_set(err, ERROR_USAGE, "--pushdown target needs --target");
    if (ok && settings->consumer_group && settings->records)
        return error_set(err, ERROR_USAGE, "--consumer-group needs a broker, not --records");
    return ok;
}

static bool check_round_flags(const struct verify_settings *settings, struct error *err)
{
    if (!settings->every && (settings->listen || settings->rounds))
        return error_set(err, ERROR_USAGE, "%s needs --every",
                         settings->listen ? "--listen" : "--rounds");
    if (settings->every && (settings->check_scn || settings->snapshot))
        return error_set(err, ERROR_USAGE,
                         "--every takes a new check point for each round; leave %s out",
                         settings->snapshot ? "--db-snapshot" : "--check-scn");
    if (settings->state && settings->snapshot)
        return error_set(
            err, ERROR_USAGE,
            "the rows in --state may be later than --db-snapshot; give one of the two");
    return true;
}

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
    return check_target_flags(settings, err) && check_round_flags(settings, err);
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
    {"The whole pipeline", target_options, 0},
    {"The target", sink_options, 0},
    {"Rounds", round_options, 0},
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
        "With --target, it also compares the copy with the topic, up to where the sink has come, "
        "and says on which leg each difference arose. With --every, it keeps doing so.\n"
        "The evidence goes to cutover-evidence.json unless --output names another file.\n",
    .examples =
        "cutover verify --input connector.json --db-dsn postgresql://app@db/shop "
        "--bootstrap-servers kafka:9092 --connect-url http://connect:8083\n"
        "cutover verify --input connector.json --db-dsn postgresql://app@db/shop "
        "--bootstrap-servers kafka:9092 --connect-url http://connect:8083 "
        "--target postgresql://app@copy/shop --every 5m --state verify-state --listen 9400\n"
        "cutover verify --input oracle.json --table APP.ORDERS --db-dsn db:1521/PDB1 --db-user "
        "audit --db-password-env PASSWORD --records orders.jsonl\n",
    .groups = groups,
    .settings_size = sizeof(struct verify_settings),
    .run = run,
};
