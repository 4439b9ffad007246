#include "cdc/table_snapshot.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "cdc/held_records.h"
#include "cdc/topic_keys.h"

/* More than a step of a stream publishes, so that the held changes run out. */
enum { RECORDS_PER_STEP = 2048 };

enum table_snapshot_stage {
    STAGE_EARLIER_CHANGES,
    STAGE_READ_BACK,
    STAGE_OLD_KEYS,
    STAGE_ROWS,
    STAGE_STALE_KEYS,
    STAGE_LATER_CHANGES,
    STAGE_DONE,
};

struct table_snapshot {
    struct snapshot_context *context;
    struct publisher *publisher;
    enum table_snapshot_stage stage;
    uint64_t generation, first_commit, rows, removals;
    struct table_version *version;
    const char *topic;
    struct held_records held;
    struct topic_keys *keys; /* NULL if the topic was empty */
    struct topic_summary summary;
};

uint64_t snapshot_next_generation(struct snapshot_context *context, uint64_t log_position)
{
    if (++context->last_generation < log_position)
        context->last_generation = log_position;
    return context->last_generation;
}

static const struct json *schema_tree(const struct schema *schema, struct arena *arena)
{
    if (!schema)
        return NULL;
    struct buffer text = {0};
    schema_write_connect(&text, schema);
    const struct json *tree = json_parse_once(buffer_slice(&text), arena);
    buffer_free(&text);
    return tree;
}

/* A bare key does not name its column, which is needed to create an empty table. */
static const struct schema *named_key(const struct connector *connector, const struct table *table,
                                      const struct schema *key, struct arena *arena)
{
    if (!key || key->kind == SCHEMA_STRUCT || table->key_count != 1)
        return key;
    struct schema *named = schema_new(arena, SCHEMA_STRUCT, false);
    char *name = connector_field_name(connector, table->columns[*table->key].name);
    schema_add_field(arena, named, name, key);
    free(name);
    return named;
}

static const struct json *column_types(const struct connector *connector,
                                       const struct table_version *version, struct arena *arena)
{
    struct json *types = json_add(arena, NULL, NULL, JSON_OBJECT);
    for (size_t i = 0; i < version->table->column_count; i++) {
        const struct column *column = &version->table->columns[i];
        if (connector_selects(connector, &version->name, column->name))
            json_addf(arena, types, column->name, "%.*s", (int)strcspn(column->type_name, "("),
                      column->type_name);
    }
    return types;
}

bool snapshot_announce(struct snapshot_context *context, struct table_event event,
                       struct table_version *version, struct error *err)
{
    struct arena arena = {0};
    if (version) {
        struct publisher_route *route = context->encoder->route(context->encoder, version, err);
        if (!route)
            return false;
        const struct schema *key =
            named_key(context->capture->connector, version->table, route_key_schema(route), &arena);
        event.key_schema = schema_tree(key, &arena);
        event.value_schema = schema_tree(route_value_schema(route), &arena);
        event.types = column_types(context->capture->connector, version, &arena);
    }
    char *topic = connector_topic(context->capture->connector, &event.table, err);
    event.topic = topic;
    bool ok = topic && publisher_send_event(context->capture->publisher, &event, err);
    free(topic);
    arena_free(&arena);
    return ok;
}

struct table_snapshot *table_snapshot_new(struct snapshot_context *context, uint64_t generation)
{
    if (!context->snapshot_count++)
        context->held = spill_new(context->capture->work_dir);
    struct table_snapshot *snapshot = mem_alloc(1, sizeof *snapshot);
    *snapshot = (struct table_snapshot){.context = context,
                                        .publisher = context->capture->publisher,
                                        .generation = generation,
                                        .held.spill = context->held};
    return snapshot;
}

void table_snapshot_free(struct table_snapshot *snapshot)
{
    if (!snapshot)
        return;
    struct snapshot_context *context = snapshot->context;
    publisher_label(snapshot->publisher, NULL);
    topic_keys_free(snapshot->keys);
    held_records_free(&snapshot->held);
    free(snapshot);
    if (--context->snapshot_count)
        return;
    spill_free(context->held);
    log_close(context->log);
    context->held = NULL;
    context->log = NULL;
}

static bool hold_record(void *context, const struct labelled_record *record, struct error *err)
{
    struct table_snapshot *snapshot = context;
    return held_records_add(&snapshot->held, record, err);
}

void table_snapshot_hold(struct table_snapshot *snapshot, uint64_t commit, uint64_t index)
{
    publisher_label(snapshot->publisher,
                    &(struct record_label){.id = {.commit = commit, .index = index},
                                           .divert = hold_record,
                                           .context = snapshot});
}

bool table_snapshot_start(struct table_snapshot *snapshot, struct table_version *version,
                          uint64_t first_commit, struct error *err)
{
    struct encoder *encoder = snapshot->context->encoder;
    struct publisher_route *route = encoder->route(encoder, version, err);
    snapshot->version = version;
    snapshot->first_commit = first_commit;
    snapshot->topic = route ? route_topic(route)->name : NULL;
    return route != NULL;
}

/* Sends some of the held changes that were committed below the limit. */
static bool send_held(struct table_snapshot *snapshot, uint64_t commit_limit, bool *has_more,
                      struct error *err)
{
    *has_more = snapshot->held.count > 0;
    for (int i = 0; *has_more && i < RECORDS_PER_STEP; i++) {
        struct labelled_record record;
        if (!held_records_take(&snapshot->held, commit_limit, &record, has_more, err))
            return false;
        if (!*has_more)
            break;
        record.id.is_superseded = record.id.commit < snapshot->first_commit;
        record.id.generation = record.id.is_superseded ? 0 : snapshot->generation;
        if (!publisher_send(snapshot->publisher, &record, err))
            return false;
        *has_more = snapshot->held.count > 0;
    }
    return true;
}

static bool start_read_back(struct table_snapshot *snapshot, struct error *err)
{
    struct snapshot_context *context = snapshot->context;
    struct log_extent extent = {0};
    bool ok = publisher_topic_extent(snapshot->publisher, snapshot->topic, &extent, err);
    bool is_empty = true;
    for (size_t i = 0; i < extent.partition_count; i++)
        is_empty &= extent.partitions[i].start >= extent.partitions[i].end;
    if (ok && !is_empty && !context->log) {
        context->log = publisher_open_log(snapshot->publisher, err);
        ok = context->log != NULL;
    }
    if (ok && !is_empty)
        snapshot->keys = topic_keys_new(snapshot->publisher, context->log, snapshot->topic, &extent,
                                        &snapshot->version->name, context->capture->work_dir);
    free(extent.partitions);
    snapshot->stage = is_empty ? STAGE_ROWS : STAGE_READ_BACK;
    return ok;
}

/* A delete of the key, or a truncate if its data is NULL. */
static bool send_removal(struct table_snapshot *snapshot, struct slice key, struct error *err)
{
    struct snapshot_context *context = snapshot->context;
    struct record_id id = {.index = ++snapshot->removals, .is_superseded = true};
    publisher_label(snapshot->publisher, &(struct record_label){.id = id, .key = key});
    struct row_change change = {.operation = key.data ? OPERATION_DELETE : OPERATION_TRUNCATE,
                                .version = snapshot->version};
    bool ok = context->send(context->reader, &change, err);
    publisher_label(snapshot->publisher, NULL);
    return ok;
}

static bool read_back(struct table_snapshot *snapshot, struct error *err)
{
    struct snapshot_context *context = snapshot->context;
    const struct topic_summary *summary = &snapshot->summary;
    const struct captured_table *name = &snapshot->version->name;
    if (!topic_keys_read(snapshot->keys, &snapshot->summary, err))
        return error_wrap(err, "reading %s back, to find its stale keys", snapshot->topic);
    if (!summary->is_read)
        return true;
    snapshot->stage = STAGE_OLD_KEYS;
    /* The state was lost, and the database's log is now at a lower position than it was. */
    if (summary->highest_generation >= snapshot->generation)
        snapshot->generation = snapshot_next_generation(context, summary->highest_generation + 1);
    if (summary->has_keyless_rows && !context->capture->connector->sends_truncates)
        log_line(LOG_WARNING,
                 "warning: %s.%s has no key and truncates are skipped, so consumers other than "
                 "apply and verify will see its rows twice",
                 name->schema, name->name);
    return !summary->has_keyless_rows || send_removal(snapshot, (struct slice){0}, err);
}

/* A key of another schema is stale whatever the snapshot holds. It may name the same row as a new
 * key, so it is deleted before the rows are sent. */
static bool sort_old_keys(struct table_snapshot *snapshot, struct error *err)
{
    struct encoder *encoder = snapshot->context->encoder;
    for (int i = 0; i < RECORDS_PER_STEP; i++) {
        struct slice key;
        struct publisher_route *route = encoder->route(encoder, snapshot->version, err);
        if (!route || !topic_keys_next_live(snapshot->keys, &key, err))
            return false;
        if (!key.data) {
            snapshot->stage = STAGE_ROWS;
            return publisher_flush(snapshot->publisher, err);
        }
        if (!(route_could_write_key(route, key) ? topic_keys_note(snapshot->keys, key, false, err)
                                                : send_removal(snapshot, key, err)))
            return false;
    }
    return true;
}

static bool delete_stale_keys(struct table_snapshot *snapshot, struct error *err)
{
    for (int i = 0; snapshot->keys && i < RECORDS_PER_STEP; i++) {
        struct slice key;
        bool is_stale;
        if (!topic_keys_next_noted(snapshot->keys, &key, &is_stale, err) ||
            (is_stale && !send_removal(snapshot, key, err)))
            return false;
        if (!key.data) {
            topic_keys_free(snapshot->keys);
            snapshot->keys = NULL;
        }
    }
    if (!snapshot->keys)
        snapshot->stage = STAGE_LATER_CHANGES;
    return true;
}

static bool send_end(struct table_snapshot *snapshot, struct error *err)
{
    const struct captured_table *name = &snapshot->version->name;
    struct log_extent extent = {0};
    bool ok = publisher_topic_extent(snapshot->publisher, snapshot->topic, &extent, err);
    struct table_event event = {.kind = TABLE_SNAPSHOT_END,
                                .table = *name,
                                .generation = snapshot->generation,
                                .ends = extent.partitions,
                                .end_count = extent.partition_count,
                                .rows = snapshot->rows};
    ok = ok && snapshot_announce(snapshot->context, event, snapshot->version, err);
    free(extent.partitions);
    if (!ok)
        return false;
    snapshot->stage = STAGE_DONE;
    log_line(LOG_INFO, "%s.%s: %s row%s", name->schema, name->name, text_count(snapshot->rows).text,
             text_plural(snapshot->rows));
    return true;
}

bool table_snapshot_step(struct table_snapshot *snapshot, struct error *err)
{
    bool has_more;
    switch (snapshot->stage) {
    case STAGE_EARLIER_CHANGES:
        return send_held(snapshot, snapshot->first_commit, &has_more, err) &&
               (has_more || start_read_back(snapshot, err));
    case STAGE_READ_BACK:
        return read_back(snapshot, err);
    case STAGE_OLD_KEYS:
        return sort_old_keys(snapshot, err);
    case STAGE_STALE_KEYS:
        return delete_stale_keys(snapshot, err);
    case STAGE_LATER_CHANGES:
        return send_held(snapshot, UINT64_MAX, &has_more, err) &&
               (has_more || send_end(snapshot, err));
    default:
        return true;
    }
}

enum snapshot_phase table_snapshot_phase(const struct table_snapshot *snapshot)
{
    if (snapshot->stage <= STAGE_ROWS)
        return snapshot->stage == STAGE_ROWS ? SNAPSHOT_WANTS_ROWS : SNAPSHOT_PREPARING;
    return snapshot->stage == STAGE_DONE ? SNAPSHOT_DONE : SNAPSHOT_FINISHING;
}

static bool note_and_send_row(void *context, const struct labelled_record *record,
                              struct error *err)
{
    struct table_snapshot *snapshot = context;
    bool is_row_key = record->content.key.data && record->topic->name == snapshot->topic;
    return (!is_row_key || topic_keys_note(snapshot->keys, record->content.key, true, err)) &&
           publisher_send(snapshot->publisher, record, err);
}

void table_snapshot_label_row(struct table_snapshot *snapshot)
{
    struct record_id id = {.generation = snapshot->generation, .index = ++snapshot->rows};
    publisher_label(snapshot->publisher,
                    &(struct record_label){.id = id,
                                           .divert = snapshot->keys ? note_and_send_row : NULL,
                                           .context = snapshot});
}

void table_snapshot_end_rows(struct table_snapshot *snapshot)
{
    publisher_label(snapshot->publisher, NULL);
    snapshot->stage = STAGE_STALE_KEYS;
}

uint64_t table_snapshot_generation(const struct table_snapshot *snapshot)
{
    return snapshot->generation;
}
