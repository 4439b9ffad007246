#include "engine/bigquery/avro.h"

#include <stdlib.h>

enum { LARGEST_SCALE = 38 };

struct avro_pairing {
    struct arena *arena;
    const struct json **records; /* a later field may give one's name as its type */
    size_t record_count;
};

static const struct {
    const char *type, *logical_type;
} encodings[] = {
    [FIELD_UNKNOWN] = {"", ""},
    [FIELD_STRING] = {"string", ""},
    [FIELD_BYTES] = {"bytes", ""},
    [FIELD_INT64] = {"long", ""},
    [FIELD_FLOAT64] = {"double", ""},
    [FIELD_NUMERIC] = {"bytes", "decimal"},
    [FIELD_BIGNUMERIC] = {"bytes", "decimal"},
    [FIELD_BOOL] = {"boolean", ""},
    [FIELD_TIMESTAMP] = {"long", "timestamp-micros"},
    [FIELD_DATE] = {"int", "date"},
    [FIELD_TIME] = {"long", "time-micros"},
    [FIELD_DATETIME] = {"string", "datetime"},
    [FIELD_INTERVAL] = {"record", ""},
    [FIELD_JSON] = {"string", ""},
    [FIELD_GEOGRAPHY] = {"string", ""},
    [FIELD_RANGE] = {"record", ""},
    [FIELD_STRUCT] = {"record", ""},
};

static const char *type_name(const struct json *type)
{
    return json_is(type, JSON_STRING) ? json_slice(type).data : json_text(type, "type");
}

static bool has_encoding(const struct json *type, enum field_type wanted)
{
    return wanted != FIELD_UNKNOWN && strcmp(type_name(type), encodings[wanted].type) == 0 &&
           strcmp(json_text(type, "logicalType"), encodings[wanted].logical_type) == 0;
}

/* The other branch of a union with null; any other type stays as it is. */
static const struct json *without_null(const struct json *type, int *null_branch)
{
    *null_branch = -1;
    if (!json_is(type, JSON_ARRAY) || json_count(type) != 2)
        return type;
    const struct json *branches[] = {json_first(type), json_first(type)->next};
    *null_branch = strcmp(type_name(branches[0]), "null") != 0;
    return strcmp(type_name(branches[*null_branch]), "null") == 0 ? branches[!*null_branch] : NULL;
}

static const struct json *resolve(struct avro_pairing *pairing, const struct json *type)
{
    if (json_is(type, JSON_OBJECT) && json_get(type, "fields"))
        *ARRAY_PUSH(pairing->records, pairing->record_count) = type;
    const char *dot = json_is(type, JSON_STRING) ? strrchr(type_name(type), '.') : NULL;
    for (size_t i = 0; dot && i < pairing->record_count; i++) {
        const char *name = json_text(pairing->records[i], "name");
        if (strcmp(name, dot + 1) == 0 || strcmp(name, type_name(type)) == 0)
            return pairing->records[i];
    }
    return type;
}

static bool pair_field(struct avro_pairing *pairing, const struct json *type,
                       const struct bigquery_field *field, struct avro_field *result);

/* An Avro name has only ASCII letters, digits and underscores. */
static const char *member_name(const struct json *member)
{
    return json_text(member, json_get(member, "displayName") ? "displayName" : "name");
}

static const struct bigquery_field *find_member(const struct bigquery_field *parent,
                                                const char *name, size_t index, bool is_row)
{
    if (parent->type == FIELD_RANGE)
        return strcmp(name, index ? "end" : "start") == 0 ? parent->members : NULL;
    for (size_t i = 0; i < parent->member_count; i++) {
        if ((is_row || i == index) && strcmp(parent->members[i].name, name) == 0)
            return &parent->members[i];
    }
    return NULL;
}

static bool pair_members(struct avro_pairing *pairing, const struct json *record,
                         struct avro_field *result, bool is_row)
{
    const struct json *members = json_get(record, "fields");
    result->members =
        arena_alloc(pairing->arena, (json_count(members) + 1) * sizeof *result->members);
    JSON_EACH (member, members) {
        size_t index = result->member_count++;
        const struct bigquery_field *field =
            find_member(result->field, member_name(member), index, is_row);
        if (!field ||
            !pair_field(pairing, json_get(member, "type"), field, &result->members[index]))
            return false;
    }
    return true;
}

/* Google's manual leaves this type out. The service sends google.sqlType.INTERVAL. */
static bool is_interval(const struct json *record)
{
    static const char *const names[] = {"months", "days", "microseconds"};
    size_t count = 0;
    JSON_EACH (member, json_get(record, "fields")) {
        const char *type = type_name(json_get(member, "type"));
        if (count == COUNT_OF(names) || strcmp(member_name(member), names[count++]) != 0 ||
            (strcmp(type, "int") != 0 && strcmp(type, "long") != 0))
            return false;
    }
    return count == COUNT_OF(names);
}

static bool is_time(enum field_type type)
{
    return type == FIELD_DATE || type == FIELD_DATETIME || type == FIELD_TIMESTAMP;
}

static bool pair_field(struct avro_pairing *pairing, const struct json *type,
                       const struct bigquery_field *field, struct avro_field *result)
{
    *result = (struct avro_field){.field = field};
    type = without_null(type, &result->null_branch);
    if (field->is_repeated) {
        if (strcmp(type_name(type), "array") != 0)
            return false;
        type = without_null(json_get(type, "items"), &result->item_null_branch);
    }
    type = resolve(pairing, type);
    result->is_micros = field->type == FIELD_DATETIME && has_encoding(type, FIELD_TIMESTAMP);
    if (!result->is_micros && !has_encoding(type, field->type))
        return false;
    int64_t scale = json_integer(type, "scale");
    if (scale < 0 || scale > LARGEST_SCALE)
        return false;
    result->scale = (int32_t)scale;
    switch (field->type) {
    case FIELD_INTERVAL:
        return is_interval(type);
    case FIELD_RANGE:
        return is_time(field->members->type) && pair_members(pairing, type, result, false) &&
               result->member_count == 2;
    case FIELD_STRUCT:
        return pair_members(pairing, type, result, false) &&
               result->member_count == field->member_count;
    default:
        return true;
    }
}

bool avro_field_of_schema(struct slice schema, const struct bigquery_field *row,
                          struct avro_field *result, struct arena *arena)
{
    struct arena tree = {0};
    struct avro_pairing pairing = {.arena = arena};
    const struct json *record = json_parse_once(schema, &tree);
    *result = (struct avro_field){.field = row};
    bool ok = has_encoding(record, FIELD_STRUCT) && pair_members(&pairing, record, result, true);
    free(pairing.records);
    arena_free(&tree);
    return ok && result->member_count;
}
