#include "engine/oracle/logminer/settings.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/secret.h"
#include "engine/odbc/dialect.h"
#include "engine/oracle/logminer/records/losses.h"

#define DRIVER_PROPERTY "cutover.odbc.driver"
#define USE_AN_ALIAS "describe the connection in tnsnames.ora, and give its alias as the address"

static const struct property_rule confluent_rules[] = {
    {.name = DRIVER_PROPERTY},
    {.name = LOSSY_COLUMNS_PROPERTY},
    {POLICIES_PROPERTY, "check|none", NULL},
    {.name = "oracle.server"},
    {.name = "oracle.port"},
    {.name = "oracle.sid"},
    {.name = "oracle.service.name"},
    {.name = "oracle.pdb.name"},
    {.name = "oracle.username"},
    {.name = "oracle.password"},
    {"oracle.ssl.truststore.file", "", "for TLS, " USE_AN_ALIAS},
    {"oracle.kerberos.cache.file", "", "for Kerberos, " USE_AN_ALIAS},
    {"ldap.url", "", USE_AN_ALIAS},
    {.name = "start.from"},
    {.name = "table.inclusion.regex"},
    {.name = "table.exclusion.regex"},
    {.name = "table.topic.name.template"},
    {.name = "lob.topic.name.template"},
    {.name = "redo.log.topic.name"},
    {.name = "redo.log.consumer.bootstrap.servers"},
    {.name = "redo.log.consumer.security.*"},
    {.name = "redo.log.consumer.sasl.*"},
    {.name = "redo.log.consumer.ssl.*"},
    {.name = "confluent.topic.bootstrap.servers"},
    {.name = "confluent.topic.security.*"},
    {.name = "confluent.topic.sasl.*"},
    {.name = "confluent.topic.ssl.*"},
    {.name = "heartbeat.interval.ms"},
    {.name = "heartbeat.topic.name"},
    {.name = "numeric.default.scale"},
    {.name = "field.name.adjustment.mode"},
    {.name = "output.*.field"},
    {.name = "output.op.type.*.value"},
    {"emit.tombstone.on.delete", "true|false", NULL},
    {"key.template", "${primaryKeyStructOrValue}|${primaryKeyStruct}|${primaryKey}", NULL},
    {"numeric.mapping",
     "none|precision_only|best_fit|best_fit_or_decimal|best_fit_or_double|best_fit_or_string",
     NULL},
    {"oracle.date.mapping", "date|timestamp", NULL},
    {"oracle.dictionary.mode", "auto|online|redo_log", NULL},
    {"behavior.on.dictionary.mismatch", "fail|log", NULL},
    {"behavior.on.unparsable.statement", "fail|log", NULL},
    {"db.timezone*", "UTC|GMT|Etc/UTC", "values with no zone are written as if in UTC"},
    {"redo.log.row.poll.username.exclude", "", "every user's changes are captured"},
    {"redo.log.row.poll.username.include", "", "every user's changes are captured"},
    {"log.mining.transaction.threshold.breached.action", "warn",
     "a transaction is never discarded for its age"},
    {0},
};

static const struct property_rule debezium_rules[] = {
    {.name = DRIVER_PROPERTY},
    {.name = LOSSY_COLUMNS_PROPERTY},
    {POLICIES_PROPERTY, "check|none", NULL},
    {.name = "database.hostname"},
    {.name = "database.port"},
    {.name = "database.url"},
    {.name = "database.dbname"},
    {.name = "database.pdb.name"},
    {.name = "database.user"},
    {.name = "database.password"},
    {"database.connection.adapter", "logminer|logminer_unbuffered", "cutover reads with LogMiner"},
    {"snapshot.mode", "initial|no_data|schema_only", NULL},
    {"snapshot.include.collection.list", "", "a snapshot reads every captured table"},
    {"snapshot.select.statement.overrides", "", "a snapshot reads whole tables"},
    {"log.mining.strategy", "online_catalog|redo_log_catalog|hybrid", NULL},
    {"log.mining.archive.log.only.mode", "true|false", NULL},
    {"log.mining.username.*", "", "every user's changes are captured"},
    {"log.mining.clientid.*", "", "every client's changes are captured"},
    {"log.mining.transaction.retention.*", "0", "a transaction is never discarded for its age"},
    {"log.mining.buffer.transaction.events.threshold", "0",
     "a transaction is never discarded for its size"},
    {"log.mining.include.redo.sql", "true|false", NULL},
    {"event.processing.failure.handling.mode", "fail|warn|skip", NULL},
    {"lob.enabled", "true|false", NULL},
    {"legacy.decimal.handling.strategy", "false", NULL},
    {"rac.nodes", "", "RAC is not supported"},
    {0},
};

const struct property_rule *miner_rules(const struct connector *connector)
{
    return connector->kind == CONNECTOR_CONFLUENT ? confluent_rules : debezium_rules;
}

static const char *setting(const struct capture *capture, const char *name)
{
    return properties_get(&capture->connector->properties, name, "");
}

static bool is_set_to(const struct capture *capture, const char *name, const char *pattern)
{
    return odbc_matches(pattern, setting(capture, name));
}

static void add_escaped(struct buffer *out, const char *before, const char *text)
{
    buffer_add_text(out, *text ? before : "");
    for (; *text; text++) {
        bool is_plain = isalnum((unsigned char)*text) || strchr("._-", *text);
        buffer_addf(out, is_plain ? "%c" : "%%%02X", (unsigned char)*text);
    }
}

/* Each of these three appends HOST:PORT/SERVICE or the like, up to and with the "?". */

static bool add_host(struct buffer *out, const char *host, const char *port, const char *service,
                     const char *sid)
{
    buffer_addf(out, strchr(host, ':') && *host != '[' ? "[%s]" : "%s", host);
    if (*service || *sid)
        buffer_addf(out, ":%s", *port ? port : "1521");
    add_escaped(out, "/", service);
    buffer_add_char(out, '?');
    add_escaped(out, "sid=", *service ? "" : sid);
    buffer_add_text(out, *sid && !*service ? "&" : "");
    return *host;
}

static bool add_jdbc_address(struct buffer *out, const char *url, struct error *err)
{
    const char *address = strrchr(url, '@');
    if (!address || strpbrk(address, "(?,") || strstr(address, "://") || address[-1] != ':')
        return error_set(err, ERROR_USAGE,
                         "database.url must end in :@HOST:PORT/SERVICE, :@HOST:PORT:SID or "
                         ":@ALIAS; " USE_AN_ALIAS);
    address += 1 + strspn(address + 1, "/");
    const char *first = strchr(address, ':'), *last = strrchr(address, ':');
    if (first != last && !strchr(address, '/'))
        buffer_addf(out, "%.*s?sid=%s&", (int)(last - address), address, last + 1);
    else
        buffer_addf(out, "%s?", address);
    return true;
}

static bool add_address(struct buffer *out, const struct capture *capture, struct error *err)
{
    if (capture->connector->kind == CONNECTOR_CONFLUENT)
        return add_host(out, setting(capture, "oracle.server"), setting(capture, "oracle.port"),
                        setting(capture, "oracle.service.name"), setting(capture, "oracle.sid")) ||
               error_set(err, ERROR_USAGE, "the configuration has no oracle.server");
    if (*setting(capture, "database.url"))
        return add_jdbc_address(out, setting(capture, "database.url"), err);
    return add_host(out, setting(capture, "database.hostname"), setting(capture, "database.port"),
                    setting(capture, "database.dbname"), "") ||
           error_set(err, ERROR_USAGE, "the configuration has no database.hostname");
}

/* LogMiner's state ends with its session, so the driver must not reconnect that session silently.
 */
static bool read_endpoints(struct miner_settings *settings, const struct capture *capture,
                           struct error *err)
{
    bool is_confluent = capture->connector->kind == CONNECTOR_CONFLUENT;
    const char *user = setting(capture, is_confluent ? "oracle.username" : "database.user");
    const char *password = setting(capture, is_confluent ? "oracle.password" : "database.password");
    settings->password = capture->password ? capture->password : *password ? password : NULL;
    settings->container = connector_setting(capture->connector, SETTING_DATABASE, "");
    secret_register(settings->password);
    struct buffer url = {0};
    buffer_add_text(&url, "oracle://");
    add_escaped(&url, "", user);
    buffer_add_text(&url, *user ? "@" : "");
    bool ok = add_address(&url, capture, err);
    add_escaped(&url, "driver=", setting(capture, DRIVER_PROPERTY));
    buffer_add_text(&url, *setting(capture, DRIVER_PROPERTY) ? "&" : "");
    settings->root_endpoint = mem_format("%sretries=0", buffer_text(&url));
    buffer_add_text(&url, "retries=3");
    settings->table_endpoint = mem_string(buffer_text(&url));
    add_escaped(&url, "&container=", settings->container);
    settings->container_endpoint = buffer_take(&url);
    return ok;
}

static bool read_start(struct miner_settings *settings, const char *text, struct error *err)
{
    static const char *const forms[] = {
        [START_SNAPSHOT] = "?(snapshot)",
        [START_CURRENT] = "current",
        [START_FORCE_CURRENT] = "force_current",
        [START_SCN] = "[1-9]*([0-9])",
        [START_TIME] = "+([0-9])-+([0-9])-+([0-9]) +([0-9]):+([0-9]):+([0-9])",
    };
    settings->start_text = text;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        settings->start = (enum start_point)i;
        if (strlen(text) <= strlen("2026-01-31 23:59:59") && odbc_matches(forms[i], text))
            return true;
    }
    return error_set(err, ERROR_USAGE,
                     "start.from cannot be '%s'; it is snapshot, current, force_current, an SCN, "
                     "or a time such as 2026-01-31 23:59:59",
                     text);
}

static bool read_confluent(struct miner_settings *settings, const struct capture *capture,
                           struct error *err)
{
    const struct properties *properties = &capture->connector->properties;
    if (is_set_to(capture, "oracle.dictionary.mode", "online"))
        settings->dictionary = DICTIONARY_ONLINE;
    else if (is_set_to(capture, "oracle.dictionary.mode", "redo_log"))
        settings->dictionary = DICTIONARY_REDO_LOG;
    settings->builds_dictionary = settings->dictionary != DICTIONARY_ONLINE;
    settings->is_archived_only = settings->dictionary == DICTIONARY_REDO_LOG;
    settings->skips_mismatches = is_set_to(capture, "behavior.on.dictionary.mismatch", "log");
    settings->skips_unreadable = is_set_to(capture, "behavior.on.unparsable.statement", "log");
    settings->writes_tables = *properties_get(properties, "table.topic.name.template", "default");
    settings->writes_redo_topic =
        !settings->writes_tables || *setting(capture, "redo.log.topic.name");
    settings->publishes_undo = *setting(capture, "output.undo.field");
    settings->publishes_sql = settings->writes_redo_topic || settings->publishes_undo ||
                              *setting(capture, "output.redo.field");
    if (!*setting(capture, "table.inclusion.regex"))
        return error_set(err, ERROR_USAGE,
                         "the configuration has no table.inclusion.regex; give one that matches "
                         "DATABASE.SCHEMA.TABLE, such as PDB1[.]SHOP[.].*");
    return read_start(settings, setting(capture, "start.from"), err);
}

/* Each of Debezium's strategies gives the same records where it works at all. */
static void read_debezium(struct miner_settings *settings, const struct capture *capture)
{
    settings->is_archived_only = is_set_to(capture, "log.mining.archive.log.only.mode", "true");
    settings->builds_dictionary =
        is_set_to(capture, "log.mining.strategy", "@(redo_log_catalog|hybrid)");
    if (is_set_to(capture, "log.mining.strategy", "online_catalog"))
        settings->dictionary = DICTIONARY_ONLINE;
    if (is_set_to(capture, "snapshot.mode", "@(no_data|schema_only)"))
        settings->start = START_CURRENT;
    settings->skips_mismatches = settings->skips_unreadable =
        is_set_to(capture, "event.processing.failure.handling.mode", "@(warn|skip)");
    settings->writes_tables = true;
    settings->publishes_sql = is_set_to(capture, "log.mining.include.redo.sql", "true");
}

bool miner_settings_read(struct miner_settings *settings, const struct capture *capture,
                         struct error *err)
{
    *settings = (struct miner_settings){.assumes_no_policies =
                                            is_set_to(capture, POLICIES_PROPERTY, "none")};
    if (!read_endpoints(settings, capture, err))
        return false;
    if (capture->connector->kind == CONNECTOR_CONFLUENT)
        return read_confluent(settings, capture, err);
    read_debezium(settings, capture);
    return true;
}

void miner_settings_free(struct miner_settings *settings)
{
    free(settings->root_endpoint);
    free(settings->table_endpoint);
    free(settings->container_endpoint);
}
