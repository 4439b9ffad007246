#include "base/threads.h"
#include "compare/plan.h"

#define AT(field) .offset = offsetof(struct compare_settings, field)

const struct option column_options[] = {
    {"--key", .kind = OPTION_TEXT, .argument = "A,B", AT(key),
     .help = "the columns that identify a row; by default the primary key"},
    {"--no-key", .kind = OPTION_SWITCH, AT(no_key),
     .help = "count copies of whole rows, even if there is a key"},
    {"--ignore-column", .kind = OPTION_LIST, .argument = "COL", AT(ignored_columns),
     .help = "leave a column out; COL may be TABLE.COLUMN wherever it appears"},
    {"--only-column", .kind = OPTION_LIST, .argument = "COL", AT(only_columns),
     .help = "compare only the key and these columns"},
    {"--map-column", .kind = OPTION_LIST, .argument = "COL=TARGET_COL", AT(mapped_columns),
     .help = "pair two columns whose names differ"},
    {"--type", .kind = OPTION_LIST, .argument = "COL=FAMILY", AT(types),
     .help = "compare as text, number, boolean, timestamp, time, interval, uuid, json or bytes; "
             "hex and base64 are bytes spelled that way; unix-seconds, unix-millis, unix-micros, "
             "unix-nanos and julian-day are times kept as numbers"},
    {"--tolerance", .kind = OPTION_LIST, .argument = "COL=AMOUNT", AT(tolerances),
     .help = "accept a difference up to an amount (0.01), basis points (5bps) or a duration (1ms)"},
    {"--accept", .kind = OPTION_LIST, .argument = "COL=CAUSE[:PARAMETER]", AT(accepted),
     .help = "accept only the changes that this cause explains, such as email=case_changed or "
             "name=truncated:32"},
    {"--source-expr", .kind = OPTION_LIST, .argument = "COL=SQL", AT(expressions[SOURCE]),
     .help = "compare this expression in place of the source's column: 'total=total / 100.0'"},
    {"--target-expr", .kind = OPTION_LIST, .argument = "COL=SQL", AT(expressions[TARGET]),
     .help = "the same for the target"},
    {"--empty-is-null", .kind = OPTION_SWITCH, AT(empty_is_null), .help = "treat '' as NULL"},
    {"--source-zone", .kind = OPTION_TEXT, .argument = "ZONE", AT(zones[SOURCE]),
     .help =
         "the zone of the source's timestamps that have none: Asia/Seoul, +09:00; UTC if unset"},
    {"--target-zone", .kind = OPTION_TEXT, .argument = "ZONE", AT(zones[TARGET]),
     .help = "the same for the target"},
    {"--date-order", .kind = OPTION_TEXT, .argument = "dmy|mdy|ymd", AT(date_order.both),
     .help = "how a file's 03/04/2025 is read, if the file does not show it"},
    {"--source-date-order", .kind = OPTION_TEXT, .argument = "dmy|mdy|ymd",
     AT(date_order.side[SOURCE]), .help = "the same for the source alone"},
    {"--target-date-order", .kind = OPTION_TEXT, .argument = "dmy|mdy|ymd",
     AT(date_order.side[TARGET]), .help = "the same for the target alone"},
    {"--century-start", .kind = OPTION_INTEGER, .argument = "YEAR", AT(century_start), .min = 100,
     .max = 9900, .help = "the first year that two digits can mean in a file, such as 1950"},
    {"--decimal-mark", .kind = OPTION_TEXT, .argument = "point|comma", AT(decimal_mark.both),
     .help = "how a file's 1,234 is read, if the file does not show it"},
    {"--source-decimal-mark", .kind = OPTION_TEXT, .argument = "point|comma",
     AT(decimal_mark.side[SOURCE]), .help = "the same for the source alone"},
    {"--target-decimal-mark", .kind = OPTION_TEXT, .argument = "point|comma",
     AT(decimal_mark.side[TARGET]), .help = "the same for the target alone"},
    {"--strict-schema", .kind = OPTION_SWITCH, AT(strict_schema),
     .help = "fail on a narrower type, or a lost NOT NULL or key, even if no data is lost yet"},
    {"--sample", .kind = OPTION_TEXT, .argument = "FRACTION", AT(sample),
     .help = "compare only this share of the keys, such as 0.01 or 1%: the same on both sides"},
    {"--seed", .kind = OPTION_TEXT, .argument = "TEXT", AT(seed), .help = "chooses another sample"},
    {0},
};

const struct option diagnosis_options[] = {
    {"--samples", .kind = OPTION_INTEGER, .argument = "N", AT(samples), .fallback = "100",
     .max = 10000, .help = "how many differing keys the evidence lists for each table"},
    {"--show-values", .kind = OPTION_SWITCH, AT(show_values),
     .help = "put cell values in the outputs, which otherwise hold only keys"},
    {"--parity", .kind = OPTION_SWITCH, AT(parity),
     .help = "also compare each column's sum, min, max, null_count, distinct_count and max_length"},
    {"--money", .kind = OPTION_TEXT, .argument = "COL", AT(money),
     .help = "total what this amount gained or lost, over the keys that both sides have once"},
    {"--by-day", .kind = OPTION_TEXT, .argument = "COL", AT(by_day),
     .help = "compare daily totals, of --money or else of rows, by this timestamp"},
    {0},
};

const struct option shard_options[] = {
    {"--shard", .kind = OPTION_TEXT, .argument = "I/N", AT(shard),
     .help = "compare only part I, from 0, of N; auto or auto/N takes I from the scheduler. "
             "`evidence merge` joins the parts"},
    {"--shard-by", .kind = OPTION_TEXT, .argument = "range|hash", AT(shard_by),
     .help = "by default range for an indexed number, which reads only its part; hash is even "
             "whatever the keys"},
    {0},
};

const struct option resource_options[] = {
    {"--memory", .kind = OPTION_SIZE, .argument = "SIZE", AT(memory), .fallback = "256M",
     .min = 1 << 16, .max = INT64_C(1) << 42, .help = "the most memory to use; the rest spills"},
    {"--work-dir", .kind = OPTION_TEXT, .argument = "DIR", AT(work_dir),
     .help = "where spill files go; by default $TMPDIR, else /tmp"},
    {"--jobs", .kind = OPTION_INTEGER, .argument = "N", AT(jobs), .min = 1, .max = 256,
     .help = "threads that read each side; by default one for each core, up to 16"},
    {"--max-connections", .kind = OPTION_INTEGER, .argument = "N", AT(max_connections),
     .fallback = "4", .min = 1, .max = 256, .help = "the most connections to each side"},
    {"--stall-seconds", .kind = OPTION_INTEGER, .argument = "N", AT(stall_seconds),
     .fallback = "120", .min = 1, .max = 604800,
     .help = "give a table up after this long with no data and no sign that the server is working"},
    {"--max-rows-per-second", .kind = OPTION_INTEGER, .argument = "N", AT(max_rows_per_second),
     .min = 1, .max = 1000000000, .help = "read the source no faster than this"},
    {0},
};

size_t compare_data_memory(const struct compare_settings *settings)
{
    const size_t program = 32 << 20, memory = (size_t)settings->memory;
    return size_max(memory > program ? memory - program : 0, memory / 4);
}

unsigned compare_workers(const struct compare_settings *settings)
{
    enum { MEMORY_FOR_EACH_JOB = 14 << 20, MOST_BY_DEFAULT = 16, ALWAYS_ALLOWED = 4 };
    size_t affordable = compare_data_memory(settings) / MEMORY_FOR_EACH_JOB;
    if (settings->jobs)
        return (unsigned)size_min((size_t)settings->jobs, size_max(affordable, ALWAYS_ALLOWED));
    return (unsigned)size_min(threads_available(), size_clamp(affordable, 1, MOST_BY_DEFAULT));
}

size_t compare_row_limit(const struct compare_settings *settings)
{
    size_t memory = (size_t)(settings->whole_memory ? settings->whole_memory : settings->memory);
    return size_clamp(memory / 16, 1 << 20, (size_t)1 << 30);
}

struct source_settings compare_source_settings(const struct compare_settings *settings,
                                               enum side side, const char *endpoint)
{
    return (struct source_settings){
        .endpoint = endpoint,
        .side = side_name(side),
        .work_dir = settings->work_dir,
        .max_connections = (unsigned)size_max((size_t)settings->max_connections, 1),
        .stall_seconds = (unsigned)settings->stall_seconds,
        .memory = size_max(compare_data_memory(settings) / 16, 1 << 20)};
}
