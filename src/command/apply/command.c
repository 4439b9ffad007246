#include "cdc/log/options.h"
#include "command/apply/apply.h"
#include "service/monitor.h"
#include "service/service.h"

#define AT(field) .offset = offsetof(struct apply_settings, field)

static const struct option source_options[] = {
    {"--input", .kind = OPTION_TEXT, .argument = "FILE", AT(input),
     .help =
         "the connector's configuration, as JSON or properties: Debezium's, OSO's or Confluent's"},
    {"--table", .kind = OPTION_LIST, .argument = "OWNER.TABLE[=TARGET_NAME]", AT(tables),
     .help = "a table to apply; by default every table that the connector captures"},
    {"--topic", .kind = OPTION_LIST, .argument = "TOPIC", AT(topics),
     .help = "a topic to read, where the configuration does not show their names"},
    {"--key", .kind = OPTION_LIST, .argument = "TABLE=A,B", AT(keys),
     .help = "a table's key, where its records' keys name no columns"},
    {"--nclob", .kind = OPTION_LIST, .argument = "TABLE=A,B", AT(nclobs),
     .help = "columns whose LOB topics hold NCLOBs, which are sent as UTF-16"},
    {"--record-format", .kind = OPTION_TEXT, .argument = "envelope|flattened|confluent",
     AT(record_format), .help = "for flat rows that do not show what they are"},
    {"--connector-property", .kind = OPTION_LIST, .argument = "NAME=VALUE", AT(properties),
     .help = "a setting that the worker has and --input lacks, as the connector spells it"},
    {0},
};

static const struct option target_options[] = {
    {"--schema", .kind = OPTION_TEXT, .argument = "NAME", AT(schema),
     .help = "the schema or dataset for the tables, and for cutover_state"},
    {"--guess-types", .kind = OPTION_SWITCH, AT(guesses_types),
     .help = "create columns from records that have no schema, as text, numbers and JSON"},
    {"--target-password-env", .kind = OPTION_TEXT, .argument = "VARIABLE", AT(password_variable),
     .help = "the variable that holds the password"},
    {"--target-password-file", .kind = OPTION_TEXT, .argument = "FILE", AT(password_file),
     .help = "the file whose first line is the password"},
    {0},
};

static const struct option topic_options[] = {LOG_OPTIONS(struct apply_settings), {0}};

static const struct option running_options[] = {
    {"--until-caught-up", .kind = OPTION_SWITCH, AT(is_until_caught_up),
     .help = "exit once every record that was there at the start is applied"},
    MONITOR_OPTION(struct apply_settings, listen),
    {"--batch-seconds", .kind = OPTION_INTEGER, .argument = "N", AT(batch_seconds), .min = 1,
     .max = 86400, .help = "how long changes may gather; by default 1, and 60 for BigQuery"},
    {"--retry-seconds", .kind = OPTION_INTEGER, .argument = "N", AT(retry_seconds), .min = 1,
     .max = 86400,
     .help =
         "how long to retry a lost connection; by default for ever, or 30 with --until-caught-up"},
    STALL_OPTION(struct apply_settings, stall_seconds),
    {"--memory", .kind = OPTION_SIZE, .argument = "SIZE", AT(memory), .fallback = "256M",
     .min = 1 << 20, .max = INT64_C(1) << 36,
     .help = "the most memory to use; batches shrink to fit"},
    {"--verbose", "-v", .kind = OPTION_SWITCH, AT(is_verbose),
     .help = "report each batch, and Kafka's own log, on stderr"},
    {0},
};

static const struct option loss_options[] = {
    {"--skip", .kind = OPTION_LIST, .argument = "TOPIC:PARTITION:OFFSET", AT(skips),
     .help = "leave out a record that cannot be applied"},
    {"--allow-gaps", .kind = OPTION_SWITCH, AT(allows_gaps),
     .help =
         "go on where earlier records are gone; a large value that only they held becomes NULL"},
    {"--equal-rows", .kind = OPTION_TEXT, .argument = "keep|skip", AT(equal_rows),
     .help = "for equal changes of a table with no key, where they may be duplicates"},
    {"--other-rows", .kind = OPTION_TEXT, .argument = "keep|delete", AT(other_rows),
     .help = "what a snapshot or truncate does with rows that came from elsewhere"},
    {0},
};

static int run(void *context, const struct strings *operands, struct error *err)
{
    const struct apply_settings *settings = context;
    if (!settings->input)
        error_fill(err, ERROR_USAGE,
                   "give --input, the configuration of the connector that writes the topics");
    else if (settings->records && settings->bootstrap_servers)
        error_fill(err, ERROR_USAGE, "give --bootstrap-servers or --records, not both");
    else if (settings->equal_rows && strcmp(settings->equal_rows, "keep") != 0 &&
             strcmp(settings->equal_rows, "skip") != 0)
        error_fill(err, ERROR_USAGE, "--equal-rows takes keep or skip");
    else if (settings->other_rows && strcmp(settings->other_rows, "keep") != 0 &&
             strcmp(settings->other_rows, "delete") != 0)
        error_fill(err, ERROR_USAGE, "--other-rows takes keep or delete");
    else if (apply_run(settings, operands->items[0], err))
        return EXIT_PASSED;
    return EXIT_NOT_RUN;
}

static const struct option_group groups[] = {
    {"What to apply", source_options, 0},  {"The target", target_options, 0},
    {"The topics", topic_options, 0},      {"Running", running_options, 0},
    {"Accepting a loss", loss_options, 0}, {0},
};

const struct command apply_command = {
    .name = "apply",
    .operands = "TARGET",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "keep tables equal to change topics",
    .description =
        "Reads a connector's topics and applies their changes to TARGET, which is postgresql://, "
        "sqlite:FILE or bigquery://PROJECT/DATASET. It creates tables and adds columns as they "
        "appear. Offsets are kept in the target's table cutover_state, and commit with the rows.\n"
        "It runs until SIGTERM or SIGINT, and then exits 0. A record that cannot be applied stops "
        "it with exit code 2, after all before that record is in the target.\n",
    .examples = "cutover apply postgresql://loader@copy/shop --input connector.json "
                "--bootstrap-servers kafka:9092 --listen 9464\n"
                "cutover apply sqlite:copy.db --input connector.json --records shop.jsonl "
                "--until-caught-up\n",
    .groups = groups,
    .settings_size = sizeof(struct apply_settings),
    .run = run,
};
