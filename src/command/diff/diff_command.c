#include "command/commands.h"
#include "diff/settings.h"

static int run_diff(void *settings, const struct strings *operands, struct error *err)
{
    return diff_run(&diff_command, NULL, settings, operands, err);
}

const struct command diff_command = {
    .name = "diff",
    .operands = "SOURCE TARGET",
    .most_operands = 2,
    .summary = "compare two copies of a table, or of many",
    .description =
        "Each side is a file (a.csv, a.csv.gz, a.jsonl, a.parquet, or - for standard input), a "
        "folder or glob of files, gs://BUCKET/KEY, s3://BUCKET/KEY, sqlite:FILE, "
        "postgresql://, mysql://, oracle://, bigquery://PROJECT, odbc:CONNECTION_STRING "
        "or the name of a saved connection.\n"
        "PASS means that every row was read and every compared value is equal; FAIL, that a "
        "difference is certain. Anything else is INCONCLUSIVE, with the reason.\n",
    .examples =
        "cutover diff old.csv new.csv --key id\n"
        "cutover diff postgresql://old/shop postgresql://new/shop --table 'app.*' --output "
        "evidence.json\n"
        "cutover diff postgresql://old/shop export.csv.gz --table orders --money total "
        "--report orders.html\n"
        "cutover diff postgresql://old/shop sqlite:copy.db --table orders --repair fix.sql\n",
    .groups = (const struct option_group[]){DIFF_OPTION_GROUPS, {0}},
    .keeps_flags = true,
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
