#include "engine/bigquery/types.h"

#include <inttypes.h>

#define MICROSECONDS .has_scale = true, .scale = 6

static const struct {
    const char *name, *old_name;
    struct type type;
} types[] = {
    [FIELD_UNKNOWN] = {"", NULL, {.family = FAMILY_TEXT}},
    [FIELD_STRING] = {"STRING", NULL, {.family = FAMILY_TEXT}},
    [FIELD_BYTES] = {"BYTES", NULL, {.family = FAMILY_BYTES}},
    [FIELD_INT64] = {"INT64", "INTEGER", {.family = FAMILY_NUMBER, .integer_bits = 64}},
    [FIELD_FLOAT64] = {"FLOAT64", "FLOAT", {.family = FAMILY_NUMBER, .float_bits = 64}},
    [FIELD_NUMERIC] = {"NUMERIC",
                       "DECIMAL",
                       {.family = FAMILY_NUMBER, .has_scale = true, .precision = 38, .scale = 9}},
    [FIELD_BIGNUMERIC] = {"BIGNUMERIC",
                          "BIGDECIMAL",
                          {.family = FAMILY_NUMBER,
                           .has_scale = true,
                           .has_partial_digit = true,
                           .precision = 76,
                           .scale = 38}},
    [FIELD_BOOL] = {"BOOL", "BOOLEAN", {.family = FAMILY_BOOLEAN}},
    [FIELD_TIMESTAMP] = {"TIMESTAMP",
                         NULL,
                         {.family = FAMILY_TIMESTAMP, .is_zoned = true, MICROSECONDS}},
    [FIELD_DATE] = {"DATE", NULL, {.family = FAMILY_TIMESTAMP, .is_date = true}},
    [FIELD_TIME] = {"TIME", NULL, {.family = FAMILY_TIME, MICROSECONDS}},
    [FIELD_DATETIME] = {"DATETIME", NULL, {.family = FAMILY_TIMESTAMP, MICROSECONDS}},
    [FIELD_INTERVAL] = {"INTERVAL", NULL, {.family = FAMILY_INTERVAL, MICROSECONDS}},
    [FIELD_JSON] = {"JSON", NULL, {.family = FAMILY_JSON}},
    [FIELD_GEOGRAPHY] = {"GEOGRAPHY", NULL, {.family = FAMILY_TEXT}},
    [FIELD_RANGE] = {"RANGE", NULL, {.family = FAMILY_TEXT}},
    [FIELD_STRUCT] = {"STRUCT", "RECORD", {.family = FAMILY_JSON}},
};

static enum field_type type_named(struct slice word)
{
    for (size_t i = 1; i < COUNT_OF(types); i++) {
        if (slice_is_word(word, types[i].name) ||
            (types[i].old_name && slice_is_word(word, types[i].old_name)))
            return (enum field_type)i;
    }
    return FIELD_UNKNOWN;
}

static bool has_policy(const struct json *description)
{
    return json_count(json_get(json_get(description, "policyTags"), "names")) ||
           json_count(json_get(description, "dataPolicies")) ||
           json_count(json_get(description, "dataPolicyList")) ||
           json_count(json_get(description, "dataGovernanceTagsInfo"));
}

static struct bigquery_field read_field(const struct json *description, struct arena *arena)
{
    struct slice word = json_slice(json_get(description, "type"));
    struct slice mode = json_slice(json_get(description, "mode"));
    struct bigquery_field field = {
        .name = arena_copy(arena, json_slice(json_get(description, "name"))).data,
        .type_word = arena_copy(arena, word).data,
        .type = type_named(word),
        .is_repeated = slice_is_word(mode, "REPEATED"),
        .is_required = slice_is_word(mode, "REQUIRED"),
        .is_collated = *json_text(description, "collation") != '\0',
        .has_picoseconds = json_integer(description, "timestampPrecision") > 6,
        .has_policy = has_policy(description),
        .length = json_integer(description, "maxLength"),
        .precision = json_integer(description, "precision"),
        .scale = json_integer(description, "scale"),
    };
    const struct json *members = json_get(description, "fields");
    field.members = arena_alloc(arena, (json_count(members) + 1) * sizeof *field.members);
    if (field.type == FIELD_RANGE) {
        field.members[field.member_count++] =
            read_field(json_get(description, "rangeElementType"), arena);
        return field;
    }
    JSON_EACH (member, members)
        field.members[field.member_count++] = read_field(member, arena);
    return field;
}

struct bigquery_field field_of_schema(const struct json *schema, struct arena *arena)
{
    struct bigquery_field row = read_field(schema, arena);
    row.type = FIELD_STRUCT;
    return row;
}

static void add_type(struct buffer *out, const struct bigquery_field *field, bool as_array,
                     bool with_parameters)
{
    buffer_addf(out, "%s%s", as_array ? "ARRAY<" : "",
                field->type ? types[field->type].name : field->type_word);
    if (with_parameters && field->length)
        buffer_addf(out, "(%" PRId64 ")", field->length);
    if (with_parameters && field->precision)
        buffer_addf(out, "(%" PRId64 ", %" PRId64 ")", field->precision, field->scale);
    for (size_t i = 0; i < field->member_count; i++) {
        const struct bigquery_field *member = &field->members[i];
        buffer_add_text(out, i ? ", " : "<");
        if (field->type == FIELD_STRUCT) {
            bigquery_add_quoted(out, slice_of(member->name), '`');
            buffer_add_char(out, ' ');
        }
        add_type(out, member, member->is_repeated, with_parameters);
    }
    buffer_add_repeated(out, '>', (field->member_count > 0) + as_array);
}

void field_add_type(struct buffer *out, const struct bigquery_field *field, bool of_elements)
{
    add_type(out, field, field->is_repeated && !of_elements, false);
}

/* NULL if every part of it can be read exactly. The caller frees it. */
static char *why_left_out(const struct bigquery_field *field)
{
    if (field->type == FIELD_UNKNOWN)
        return mem_format("cutover does not know BigQuery's type %s; cast it to STRING in a query",
                          field->type_word);
    if (field->has_picoseconds)
        return mem_string("its timestamps have picoseconds; cast them to STRING in a query");
    char *reason = NULL;
    for (size_t i = 0; !reason && i < field->member_count; i++)
        reason = why_left_out(&field->members[i]);
    return reason;
}

void field_add_column(struct table *table, const struct bigquery_field *field)
{
    struct buffer type_name = {0};
    add_type(&type_name, field, field->is_repeated, true);
    struct column *column = table_add_column(table, field->name, buffer_text(&type_name));
    buffer_free(&type_name);
    column->type = types[field->type].type;
    column->type.is_array = field->is_repeated;
    column->type.length = field->length;
    if (field->precision) {
        column->type.has_partial_digit = false;
        column->type.precision = (int32_t)field->precision;
        column->type.scale = (int32_t)field->scale;
    }
    column->not_null = field->is_required || field->is_repeated;
    column->no_pushdown =
        field->is_shadowed || field->type == FIELD_GEOGRAPHY || field->type == FIELD_RANGE;
    column->skip_reason = why_left_out(field);
    column->code = (intptr_t)field;
}
