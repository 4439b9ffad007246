/* The tables to verify, and their topics. */
#pragma once

#include "command/verify/connectors.h"
#include "engine/topic/materializer.h"

/* Every string is owned. */
struct selected_table {
    char *name;           /* as the database calls it */
    char *request;        /* the name to pass to source_describe */
    char *schema, *table; /* as the connector calls it; the schema may be NULL */
    struct topic_stream *streams;
    size_t stream_count;
    const char *topic;             /* the current connector's, among the streams */
    struct strings lob_columns;    /* of the last streams, in their order */
    struct strings custom_columns; /* of the database's own types, which Debezium leaves out */
    bool has_children; /* its rows include other tables', whose changes are sent as their own */
    bool shares_topic; /* with another selected table */
};

struct verify_selection {
    struct strings unmatched; /* the connector's patterns for tables that the user may not see */
    struct selected_table *items;
    size_t count;
};

/* Those of --table, or else those that the connector captures. Free them even on failure. */
bool verify_selection_find(struct verify_selection *selection,
                           const struct verify_settings *settings,
                           const struct connectors *connectors, const struct database *database,
                           struct error *err);
void verify_selection_free(struct verify_selection *selection);
/* Borrows from its arguments. */
struct captured_table selected_table_name(const struct selected_table *selected,
                                          const struct connectors *connectors);
/* What follows the "=" of OWNER.TABLE=SETTING, if that names the table; else NULL. An item with no
 * name is for any table. */
const char *selected_table_setting(const struct selected_table *selected, const char *item);
