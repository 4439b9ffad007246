/* `cutover apply`: keeps a database's tables equal to a connector's topics. */
#pragma once

#include "base/options.h"

/* The flags, as users gave them. */
struct apply_settings {
    const char *input, *record_format;
    struct strings tables, topics, keys, nclobs, properties;

    const char *schema, *password_variable, *password_file;
    bool guesses_types;

    const char *bootstrap_servers, *kafka_config, *records;
    const char *registry_url, *registry_auth_variable;

    struct strings skips;
    bool allows_gaps;
    const char *equal_rows; /* "keep", "skip" or NULL */
    const char *other_rows; /* "keep", "delete" or NULL */

    bool is_until_caught_up, is_verbose;
    const char *listen;
    int64_t batch_seconds, retry_seconds, stall_seconds, memory;
};

extern const struct command apply_command;

bool apply_run(const struct apply_settings *settings, const char *endpoint, struct error *err);
