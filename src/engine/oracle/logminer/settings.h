/* What Confluent's or Debezium's configuration asks of the reader. */
#pragma once

#include "cdc/reader.h"

/* "none" lets a snapshot go on although the user cannot see the security policies. */
#define POLICIES_PROPERTY "cutover.security.policies"

enum start_point {
    START_SNAPSHOT,
    START_CURRENT,
    START_FORCE_CURRENT,
    START_SCN,
    START_TIME,
};

static inline bool start_is_in_past(enum start_point start)
{
    return start == START_SCN || start == START_TIME;
}

enum dictionary_mode { DICTIONARY_AUTO, DICTIONARY_ONLINE, DICTIONARY_REDO_LOG };

/* Borrows from the connector, but for the endpoints. */
struct miner_settings {
    char *root_endpoint;      /* where LogMiner runs */
    char *table_endpoint;     /* the same, for a session that may reconnect */
    char *container_endpoint; /* that, moved to the pluggable database */
    const char *password, *container;
    enum start_point start;
    const char *start_text;
    enum dictionary_mode dictionary;
    bool builds_dictionary, is_archived_only;
    bool skips_mismatches, skips_unreadable;
    bool assumes_no_policies;
    bool writes_tables, writes_redo_topic;
    bool publishes_sql; /* so it keeps its ROWID terms and semicolons */
    bool publishes_undo;
};

/* Free the settings even on failure. */
bool miner_settings_read(struct miner_settings *settings, const struct capture *capture,
                         struct error *err);
void miner_settings_free(struct miner_settings *settings);
const struct property_rule *miner_rules(const struct connector *connector);
