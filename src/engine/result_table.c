#include "engine/result_table.h"

#include "base/random.h"
#include "value/value.h"

const char *const result_field_names[] = {
    "validation_name",
    "validation_type",
    "aggregation_type",
    "source_table_name",
    "source_column_name",
    "source_agg_value",
    "target_table_name",
    "target_column_name",
    "target_agg_value",
    "group_by_columns",
    "primary_keys",
    "num_random_rows",
    "difference",
    "pct_difference",
    "pct_threshold",
    "validation_status",
    "run_id",
    "labels",
    "start_time",
    "end_time",
};

void result_new_id(char id[37])
{
    unsigned char bytes[16];
    random_bytes(bytes, sizeof bytes);
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    struct buffer text = {0};
    value_format_uuid(&text, (struct slice){(const char *)bytes, sizeof bytes});
    memcpy(id, buffer_text(&text), 37);
    buffer_free(&text);
}

void result_add_label(struct arena *arena, struct json *labels, struct slice key,
                      struct slice value)
{
    struct json *label = json_add(arena, labels, NULL, JSON_ARRAY);
    json_add_slice(arena, label, NULL, key);
    json_add_slice(arena, label, NULL, value);
}

const struct json *result_labels(const struct json *run_labels, const struct result *result,
                                 struct arena *arena)
{
    struct json *labels = json_add(arena, NULL, NULL, JSON_ARRAY);
    JSON_EACH (label, run_labels)
        result_add_label(arena, labels, json_slice(label->first), json_slice(label->last));
    if (result->fields[RESULT_NOTE].data)
        result_add_label(arena, labels, result->fields[RESULT_NOTE_NAME],
                         result->fields[RESULT_NOTE]);
    return labels;
}
