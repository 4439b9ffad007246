/* The flags of `cutover verify`, as users gave them. */
#pragma once

#include "report/results/publish.h"
#include "report/run.h"

struct verify_settings {
    const char *input;
    struct strings tables;
    const char *check_evidence;
    bool is_verbose;

    const char *dsn, *user, *password_variable, *password_file;
    const char *check_scn, *snapshot;
    int64_t safety_margin, batch_rows;

    const char *bootstrap_servers, *kafka_config, *records;
    const char *registry_url, *registry_auth_variable;

    const char *topic_prefix, *topic_template, *pdb;
    const char *decimal_mode, *temporal_mode, *placeholder, *lob_columns, *record_format;
    struct strings properties;

    struct strings confluent_topics;
    const char *confluent_input, *baseline_connector;

    const char *connect_url, *connector, *connect_auth_variable;
    int64_t wait_seconds;
    bool skips_position_check;

    const char *target, *target_password_variable, *target_password_file;
    const char *target_schema, *target_where, *target_format, *consumer_group;
    struct strings target_tables, target_null_markers;
    int64_t max_bytes_billed;

    const char *every, *state, *listen, *evidence_dir;
    int64_t rounds;

    struct compare_settings compare;
    struct report_settings report;
    struct handler_settings handler;
};

/* A topic has its table's own columns, so the flags that map or loosen them are for the target. */
static inline struct compare_settings first_leg_settings(const struct verify_settings *settings)
{
    struct compare_settings own = settings->compare;
    own.only_columns = own.mapped_columns = own.types = own.tolerances = (struct strings){0};
    own.expressions[TARGET] = (struct strings){0};
    own.zones[SOURCE] = own.zones[TARGET] = NULL;
    own.date_order = own.decimal_mark = (struct sided_text){0};
    own.empty_is_null = own.strict_schema = false;
    if (own.pushdown && strcmp(own.pushdown, "target") == 0)
        own.pushdown = NULL;
    else if (own.pushdown && strcmp(own.pushdown, "both") == 0)
        own.pushdown = "source";
    return own;
}
