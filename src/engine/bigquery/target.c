/* BigQuery has no locks. A session writes its name into a topic's state, and each transaction fails
 * unless the name is still there: of two processes, the later one goes on.
 *
 * Two transactions that change one table cancel each other, so each topic's state has a table of
 * its own. The topic's row in cutover_state names that table, and deleting the row starts the topic
 * again. A row that holds the state itself, as those of version 0.1.0 do, is moved when claimed. */
#include "engine/bigquery/target.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "engine/target_state.h"
#include "value/calendar.h"
#include "value/number.h"

enum {
    CLUSTER_COLUMNS = 4,
    KEY_COLUMNS = 16,
    LONGEST_STATE_IN_SQL = 100000, /* a query is limited to a megabyte */
};

extern const struct target_ops bigquery_target;

static const char *range_error(const struct column *column, const struct value *canonical)
{
    const struct type *type = &column->type;
    if (type->is_array || (type->family == FAMILY_JSON && strcmp(column->type_name, "JSON") != 0) ||
        (type->family == FAMILY_TEXT && !slice_starts_with(slice_of(column->type_name), "STRING")))
        return "cutover writes arrays and structs as JSON, and ranges and places as STRING";
    if (value_is_float(canonical) && !type->float_bits)
        return "it is not a finite number";
    if (canonical->kind == VALUE_TIME && canonical->integer >= SECONDS_PER_DAY * NANOS_PER_SECOND)
        return "BigQuery's times end before 24:00";
    int64_t first = date_to_days((struct date){1, 1, 1}),
            end = date_to_days((struct date){10000, 1, 1});
    bool is_beyond =
        canonical->kind == VALUE_INSTANT && (canonical->integer < first * SECONDS_PER_DAY ||
                                             canonical->integer >= end * SECONDS_PER_DAY);
    return is_beyond ? "BigQuery's years run from 1 to 9999" : NULL;
}

static void add_match(struct buffer *out, const struct column *column, const struct value *value)
{
    if (column->no_pushdown) { /* it is named like its table */
        bigquery_dialect.add_name(out, column->name);
        buffer_add_char(out, '.');
    }
    bigquery_dialect.add_name(out, column->name);
    buffer_add_text(out, value->kind == VALUE_NULL ? " IS NULL" : " = ");
    if (value->kind == VALUE_NULL)
        return;
    struct buffer text = {0}, literal = {0};
    bigquery_target_spell(&text, column, value);
    bigquery_add_quoted(&literal, buffer_slice(&text), '\'');
    bigquery_target_add_cast(out, column, buffer_text(&literal));
    buffer_free(&text);
    buffer_free(&literal);
}

/* Clustering by the key lets a MERGE skip most of a large table. */
static struct strings clustering_key(const struct table *table)
{
    struct strings key = {0};
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *column = &table->columns[table->key[i]];
        enum family family = column->type.family;
        if (column->type.float_bits || column->type.is_array || family == FAMILY_TIME ||
            family == FAMILY_INTERVAL || family >= FAMILY_BYTES)
            break;
        strings_add(&key, column->name);
    }
    return key;
}

static void add_key(struct json *resource, const struct table *table, struct arena *arena)
{
    struct strings key = clustering_key(table);
    if (key.count && key.count == table->key_count && key.count <= KEY_COLUMNS)
        json_add_strings(arena,
                         json_add(arena, json_add(arena, resource, "tableConstraints", JSON_OBJECT),
                                  "primaryKey", JSON_OBJECT),
                         "columns", &key);
    if (key.count)
        json_add_strings(arena, json_add(arena, resource, "clustering", JSON_OBJECT), "fields",
                         &(struct strings){key.items, size_min(key.count, CLUSTER_COLUMNS)});
    strings_free(&key);
}

static bool create_table(struct target *target, const char *schema, const struct table *table,
                         struct error *err)
{
    struct bigquery_target *own = bigquery_target_of(target);
    struct arena arena = {0};
    struct json *resource = json_add(&arena, NULL, NULL, JSON_OBJECT);
    for (size_t i = 0; i < table->column_count; i++)
        bigquery_target_add_field(resource, table->columns[i].name, table->columns[i].type_name,
                                  &arena);
    add_key(resource, table, &arena);
    json_add_text(&arena, resource, "description", TARGET_OWN_TABLE_MARK);
    bool ok = bigquery_target_insert_table(own, schema ? schema : own->dataset, table->name,
                                           resource, &arena, err);
    arena_free(&arena);
    return ok;
}

/* No record is to blame if it fails. */
static bool run(struct target *target, const char *sql, pair_visitor *visit, void *context,
                struct error *err)
{
    bool ok = bigquery_target_run(bigquery_target_of(target), sql, visit, context, err);
    if (!ok)
        err->kind = ERROR_SETUP;
    return ok;
}

static bool inspect(struct target *target, const char *schema, const struct table *table,
                    struct target_traits *traits, struct error *err)
{
    struct bigquery_target *own = bigquery_target_of(target);
    const char *dot = strrchr(table->name, '.');
    const struct json *resource = bigquery_call(
        own->client, "GET",
        bigquery_url(own->client, "projects/%s/datasets/%s/tables/%s", own->client->project,
                     schema ? schema : own->dataset, dot ? dot + 1 : table->name),
        NULL, err);
    traits->is_own =
        slice_starts_with(slice_of(json_text(resource, "description")), TARGET_OWN_TABLE_MARK);
    return resource || bigquery_target_failed(own, "", err);
}

/* A transaction takes no DDL. This is atomic, and is done again if the state is not committed. */
static bool recreate(struct target *target, const struct table *table, const struct table *stage,
                     struct error *err)
{
    struct buffer sql = {0};
    struct strings key = clustering_key(stage);
    buffer_addf(&sql, "CREATE OR REPLACE TABLE %s", table->sql);
    for (size_t i = 0; i < size_min(key.count, CLUSTER_COLUMNS); i++) {
        buffer_add_text(&sql, i ? ", " : " CLUSTER BY ");
        bigquery_dialect.add_name(&sql, key.items[i]);
    }
    buffer_addf(&sql, " OPTIONS (description = '" TARGET_OWN_TABLE_MARK "') AS SELECT * FROM %s",
                stage->sql);
    strings_free(&key);
    return target_run(target, buffer_take(&sql), err);
}

/* Appends the staging table's columns, each after the prefix, and with `sets` as "c = s_.c". */
static void add_staged_columns(struct buffer *out, const struct target_ops *ops,
                               const struct table *stage, const char *prefix, bool sets)
{
    for (size_t i = 0; i < stage->column_count; i++) {
        buffer_add_text(out, i ? ", " : "");
        if (sets)
            ops->dialect->add_name(out, stage->columns[i].name);
        buffer_addf(out, "%s%s", sets ? " = " : "", prefix);
        ops->dialect->add_name(out, stage->columns[i].name);
    }
}

/* It leaves the table's other columns as they are. */
static void add_merge_of_stage(struct buffer *out, const struct target_ops *ops,
                               const struct table *table, const struct table *stage)
{
    buffer_addf(out, "MERGE INTO %s AS t_ USING %s AS s_ ON ", table->sql, stage->sql);
    target_add_key_match(out, ops, stage);
    buffer_add_text(out, " WHEN MATCHED THEN UPDATE SET ");
    add_staged_columns(out, ops, stage, "s_.", true);
    buffer_add_text(out, " WHEN NOT MATCHED THEN INSERT (");
    add_staged_columns(out, ops, stage, "", false);
    buffer_add_text(out, ") VALUES (");
    add_staged_columns(out, ops, stage, "s_.", false);
    buffer_add_text(out, ") WHEN NOT MATCHED BY SOURCE THEN DELETE;\n");
}

static bool replace(struct target *target, const struct table *table, const struct table *stage,
                    bool reshapes, struct error *err)
{
    struct bigquery_target *own = bigquery_target_of(target);
    strings_addf(&own->replaced, "DROP TABLE IF EXISTS %s", stage->sql);
    if (reshapes)
        return recreate(target, table, stage, err);
    if (target_keeps_columns(table, stage)) {
        add_merge_of_stage(&own->script, target->ops, table, stage);
        return true;
    }
    buffer_addf(&own->script, "DELETE FROM %s WHERE TRUE;\n", table->sql);
    target_add_copy(&own->script, target->ops, table, stage, stage->sql);
    buffer_add_text(&own->script, ";\n");
    return true;
}

static bool make_state_table(struct bigquery_target *own, const char *name, struct error *err)
{
    static const char *const columns[] = {"topic", "state", "owner"};
    struct arena arena = {0};
    struct json *resource = json_add(&arena, NULL, NULL, JSON_OBJECT);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        bigquery_target_add_field(resource, columns[i], "STRING", &arena);
    bool ok = bigquery_target_insert_table(own, own->dataset, name, resource, &arena, err);
    arena_free(&arena);
    return ok;
}

/* The caller frees it. */
static char *topic_table_name(const char *topic)
{
    return mem_format(STATE_TABLE "_%016" PRIx64, hash_64(slice_of(topic)));
}

/* The caller frees it. */
static char *topic_table_sql(const struct bigquery_target *own, const char *topic)
{
    char *name = topic_table_name(topic);
    struct buffer sql = {0};
    bigquery_target_add_name(&sql, own, name);
    free(name);
    return buffer_take(&sql);
}

static void note_row(void *context, int64_t first, int64_t second)
{
    (void)first, (void)second;
    *(bool *)context = true;
}

/* If the topic's table was lost, its name becomes the state, which is refused as damaged. */
static char *claim_sql(const struct bigquery_target *own, const char *topic, const char *name,
                       bool is_moved)
{
    const char *shared = own->target.state_table;
    char *table = topic_table_sql(own, topic);
    struct buffer sql = {0};
    buffer_addf(&sql,
                "%sMERGE INTO %s AS t USING (SELECT '%s' AS topic, '%s' AS owner, (SELECT "
                "MAX(state) FROM %s WHERE topic = '%s') AS state) AS s ON t.topic = s.topic WHEN "
                "MATCHED THEN UPDATE SET owner = s.owner, state = IF(s.state = '%s', t.state, "
                "s.state) WHEN NOT MATCHED THEN INSERT (topic, state, owner) VALUES (s.topic, "
                "s.state, s.owner)",
                is_moved ? "" : "BEGIN TRANSACTION;\n", table, topic, own->owner, shared, topic,
                name);
    if (!is_moved)
        buffer_addf(&sql,
                    ";\nDELETE FROM %s WHERE topic = '%s';\nINSERT INTO %s (topic, state, owner) "
                    "VALUES ('%s', '%s', '');\nCOMMIT TRANSACTION;",
                    shared, topic, shared, topic, name);
    free(table);
    return buffer_take(&sql);
}

static bool claim(struct target *target, const char *topic, struct error *err)
{
    struct bigquery_target *own = bigquery_target_of(target);
    char *name = topic_table_name(topic);
    char *sql = mem_format("SELECT 1 AS a, 1 AS b FROM %s WHERE topic = '%s' AND state = '%s'",
                           target->state_table, topic, name);
    bool is_moved = false;
    bool ok = make_state_table(own, name, err) && run(target, sql, note_row, &is_moved, err) &&
              target_run(target, claim_sql(own, topic, name, is_moved), err);
    free(sql);
    free(name);
    return ok;
}

static bool read_state(struct target *target, const char *topic, char **state, struct error *err)
{
    char *table = topic_table_sql(bigquery_target_of(target), topic);
    char *condition = mem_format("topic = '%s'", topic);
    bool ok = target_select(target, table, condition, target_state_keep, state, err);
    free(condition);
    free(table);
    return ok;
}

static bool begin(struct target *target, struct error *err)
{
    (void)err;
    struct buffer *script = &bigquery_target_of(target)->script;
    script->length = 0;
    buffer_add_text(script, "BEGIN TRANSACTION;\n");
    return true;
}

static bool add_state(struct bigquery_target *own, const char *state, struct error *err)
{
    if (strlen(state) <= LONGEST_STATE_IN_SQL) {
        bigquery_add_quoted(&own->script, slice_of(state), '\'');
        return true;
    }
    struct arena arena = {0};
    struct buffer line = {0};
    struct json *resource = json_add(&arena, NULL, NULL, JSON_OBJECT);
    bigquery_target_add_field(resource, "text", "STRING", &arena);
    buffer_add_text(&line, "{\"text\":");
    json_write_string(&line, slice_of(state));
    buffer_add_text(&line, "}\n");
    buffer_add_text(&own->script, "(SELECT text FROM ");
    bool ok = bigquery_target_stage(own, resource, &arena, &own->script, err) &&
              bigquery_target_load(own, buffer_slice(&line), err);
    buffer_add_char(&own->script, ')');
    buffer_free(&line);
    arena_free(&arena);
    return ok;
}

static bool commit(struct target *target, const char *topic, const char *state, struct error *err)
{
    struct bigquery_target *own = bigquery_target_of(target);
    char *table = topic_table_sql(own, topic);
    buffer_addf(&own->script, "UPDATE %s SET state = ", table);
    free(table);
    if (!add_state(own, state, err))
        return false;
    buffer_addf(
        &own->script,
        ", owner = IF(owner = '%s', owner, ERROR('%s')) WHERE topic = '%s';\nCOMMIT TRANSACTION;",
        own->owner, BIGQUERY_TOPIC_TAKEN, topic);
    if (!bigquery_target_run(own, buffer_text(&own->script), NULL, NULL, err))
        return bigquery_parse_cause(err->text) == BIGQUERY_CAUSE_TOPIC_TAKEN &&
               target_is_taken(topic, err);
    bigquery_target_drop_staged(own);
    struct error ignored;
    for (size_t i = 0; i < own->replaced.count; i++)
        run(target, own->replaced.items[i], NULL, NULL, &ignored);
    strings_free(&own->replaced);
    return true;
}

static void abandon(struct target *target)
{
    bigquery_target_drop_staged(bigquery_target_of(target));
    strings_free(&bigquery_target_of(target)->replaced);
}

static void close_target(struct target *target)
{
    struct bigquery_target *own = bigquery_target_of(target);
    bigquery_client_close(own->client);
    buffer_free(&own->script);
    free(own->reading_endpoint);
    free(own->owner);
    free(own);
}

static struct target *open_target(const struct target_settings *settings, struct error *err)
{
    const char *endpoint = settings->connection.endpoint;
    struct bigquery_client *client = bigquery_client_open(endpoint, err);
    if (!client)
        return NULL;
    struct bigquery_target *own = mem_alloc(1, sizeof *own);
    target_init(&own->target, &bigquery_target, settings);
    own->client = client;
    own->dataset = settings->schema ? settings->schema : client->dataset;
    own->owner = bigquery_unique_name();
    own->target.reading.endpoint = own->reading_endpoint =
        mem_format("%s%ctime_travel=false", endpoint, strchr(endpoint, '?') ? '&' : '?');
    if (!own->dataset) {
        error_fill(err, ERROR_USAGE, "name a dataset, as in bigquery://%s/DATASET",
                   client->project);
    } else if (make_state_table(own, STATE_TABLE, err)) {
        struct buffer name = {0};
        bigquery_target_add_name(&name, own, STATE_TABLE);
        free(own->target.state_table);
        own->target.state_table = buffer_take(&name);
        return &own->target;
    }
    target_close(&own->target);
    return NULL;
}

const struct target_ops bigquery_target = {
    .dialect = &bigquery_dialect,
    .has_schemas = true,
    .has_costly_queries = true,
    .batch_seconds = 60,
    .open = open_target,
    .close = close_target,
    .claim = claim,
    .read_state = read_state,
    .create_table = create_table,
    .run = run,
    .inspect = inspect,
    .retype_words = "SET DATA TYPE",
    .range_error = range_error,
    .add_match = add_match,
    .note_outage = bigquery_target_note_outage,
    .begin = begin,
    .write = bigquery_target_write,
    .replace = replace,
    .commit = commit,
    .abandon = abandon,
};
