#include "cdc/generation.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cdc/codec/writer.h"
#include "cdc/position.h"

enum { FORMAT = 1, TOPIC_NAME_LIMIT = 249 };
static const char TOPIC_START[] = "__cutover.";
static const char *const event_names[] = {[TABLE_SNAPSHOT_BEGIN] = "snapshot_begin",
                                          [TABLE_SNAPSHOT_END] = "snapshot_end",
                                          [TABLE_COLUMNS_ADDED] = "columns_added",
                                          [TABLE_DROPPED] = "dropped",
                                          [TABLE_RENAMED] = "renamed",
                                          [TABLE_PARTITION_OF] = "partition_of"};

int record_id_compare(const struct record_id *a, const struct record_id *b)
{
    int order = order_compare((struct change_order){a->generation, a->commit},
                              (struct change_order){b->generation, b->commit});
    return order ? order
                 : order_compare((struct change_order){a->index, a->part},
                                 (struct change_order){b->index, b->part});
}

void record_id_write(struct buffer *out, const struct record_id *id)
{
    const uint64_t numbers[] = {id->generation, id->commit, id->index, id->part};
    add_integer_text(out, FORMAT);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        buffer_add_char(out, ':');
        if (numbers[i] > INT64_MAX)
            buffer_addf(out, "%" PRIu64, numbers[i]);
        else
            add_integer_text(out, (int64_t)numbers[i]);
    }
    buffer_add_text(out, id->is_superseded ? ":s" : "");
}

static bool take_number(struct slice *rest, uint64_t *number)
{
    const char *colon = memchr(rest->data, ':', rest->length);
    struct slice digits = {rest->data, colon ? (size_t)(colon - rest->data) : rest->length};
    *rest = slice_from(*rest, digits.length + (colon != NULL));
    return digits.length && position_number(digits, number);
}

static bool report_unreadable(const char *what, const struct log_record *record, struct error *err)
{
    return error_set(err, ERROR_READ,
                     "the %s at offset %" PRId64 " of partition %d is damaged, or of a later "
                     "format; run the version of cutover that wrote it",
                     what, record->offset, record->partition);
}

bool record_id_read(const struct log_record *record, struct record_id *id, bool *is_present,
                    struct error *err)
{
    struct slice rest = log_header(record, RECORD_ID_HEADER);
    *id = (struct record_id){0};
    *is_present = rest.data != NULL;
    if (!rest.data)
        return true;
    uint64_t format = 0;
    uint64_t *numbers[] = {&format, &id->generation, &id->commit, &id->index, &id->part};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(numbers); i++)
        ok = take_number(&rest, numbers[i]);
    id->is_superseded = slice_equal(rest, slice_of("s"));
    return (ok && format == FORMAT && (!rest.length || id->is_superseded)) ||
           report_unreadable("header " RECORD_ID_HEADER, record, err);
}

char *table_events_topic(const struct connector *connector)
{
    const struct properties *properties = &connector->properties;
    const char *name = properties_get(properties, "name", "cutover");
    if (connector->kind != CONNECTOR_CONFLUENT)
        name = connector_setting(connector, SETTING_TOPIC_PREFIX,
                                 properties_get(properties, "database.server.name", name));
    char *topic =
        mem_format("%s%.*s", TOPIC_START, TOPIC_NAME_LIMIT - (int)strlen(TOPIC_START), name);
    for (char *at = topic; *at; at++) {
        if (!isalnum((unsigned char)*at) && *at != '.' && *at != '-')
            *at = '_';
    }
    return topic;
}

bool is_table_events_topic(const char *topic)
{
    return slice_starts_with(slice_of(topic), TOPIC_START);
}

static void write_name(struct arena *arena, struct json *object, const struct captured_table *name)
{
    json_add_text(arena, object, "database", name->database);
    json_add_text(arena, object, "schema", name->schema);
    json_add_text(arena, object, "table", name->name);
}

void table_event_write(struct buffer *key, struct buffer *value, const struct table_event *event)
{
    struct arena arena = {0};
    struct json *root = json_add(&arena, NULL, NULL, JSON_OBJECT);
    json_add_text(&arena, root, "event", event_names[event->kind]);
    write_name(&arena, root, &event->table);
    json_write(key, root, JSON_COMPACT);
    json_add_integer(&arena, root, "format", FORMAT);
    json_add_text(&arena, root, "topic", event->topic);
    json_addf(&arena, root, "generation", "%" PRIu64, event->generation);
    if (event->new_name.name)
        write_name(&arena, json_add(&arena, root, "to", JSON_OBJECT), &event->new_name);
    if (event->kind == TABLE_SNAPSHOT_END) {
        json_add_integer(&arena, root, "rows", (int64_t)event->rows);
        struct json *ends = json_add(&arena, root, "ends", JSON_ARRAY);
        for (size_t i = 0; i < event->end_count; i++) {
            struct json *end = json_add(&arena, ends, NULL, JSON_OBJECT);
            json_add_integer(&arena, end, "partition", event->ends[i].id);
            json_add_integer(&arena, end, "offset", event->ends[i].end);
        }
    }
    if (event->key_schema)
        json_add_copy(&arena, root, "key_schema", event->key_schema);
    if (event->value_schema)
        json_add_copy(&arena, root, "value_schema", event->value_schema);
    if (event->types)
        json_add_copy(&arena, root, "types", event->types);
    json_write(value, root, JSON_COMPACT);
    arena_free(&arena);
}

static const char *text_or_null(const struct json *object, const char *name)
{
    return json_is(json_get(object, name), JSON_STRING) ? json_text(object, name) : NULL;
}

static struct captured_table read_name(const struct json *object)
{
    return (struct captured_table){text_or_null(object, "database"), text_or_null(object, "schema"),
                                   text_or_null(object, "table")};
}

bool table_event_read(const struct log_record *record, struct arena *arena,
                      struct table_event *event, struct error *err)
{
    const struct json *root = record->value.data ? json_parse_once(record->value, arena) : NULL;
    const struct json *ends = json_get(root, "ends");
    size_t kind = 0;
    while (kind < COUNT_OF(event_names) && strcmp(event_names[kind], json_text(root, "event")) != 0)
        kind++;
    *event =
        (struct table_event){.kind = (enum table_event_kind)kind,
                             .table = read_name(root),
                             .topic = text_or_null(root, "topic"),
                             .new_name = read_name(json_get(root, "to")),
                             .key_schema = json_get(root, "key_schema"),
                             .value_schema = json_get(root, "value_schema"),
                             .types = json_get(root, "types"),
                             .ends = arena_alloc(arena, json_count(ends) * sizeof *event->ends),
                             .rows = (uint64_t)json_integer(root, "rows")};
    JSON_EACH (end, ends)
        event->ends[event->end_count++] = (struct log_partition){
            .id = (int32_t)json_integer(end, "partition"), .end = json_integer(end, "offset")};
    bool is_known = json_integer(root, "format") == FORMAT && kind < COUNT_OF(event_names);
    return (is_known && event->table.name && event->topic &&
            position_number(json_slice(json_get(root, "generation")), &event->generation)) ||
           report_unreadable("table event", record, err);
}
