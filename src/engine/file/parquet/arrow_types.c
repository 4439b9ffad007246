#include "engine/file/parquet/arrow_types.h"

#include <stdlib.h>

#include "base/arena_text.h"
#include "base/text.h"
#include "value/cursor.h"
#include "value/number.h"

enum { DIGIT_LIMIT = 1000 };

#define SIGNED(bits)                                                                               \
    "int" #bits, ARROW_SIGNED, (bits) / 8,                                                         \
    {                                                                                              \
        FAMILY_NUMBER, .integer_bits = (bits)                                                      \
    }
#define UNSIGNED(bits)                                                                             \
    "uint" #bits, ARROW_UNSIGNED, (bits) / 8,                                                      \
    {                                                                                              \
        FAMILY_NUMBER, .integer_bits = (bits), .is_unsigned = true                                 \
    }

/* A format of a time goes on with its unit, and "w:" with its width. */
static const struct {
    const char *format, *name;
    enum arrow_kind kind;
    size_t width;
    struct type type;
} formats[] = {
    {"n", "null", ARROW_NULL, 0, {.family = FAMILY_UNTYPED}},
    {"b", "boolean", ARROW_BOOLEAN, 0, {.family = FAMILY_BOOLEAN}},
    {"c", SIGNED(8)},
    {"s", SIGNED(16)},
    {"i", SIGNED(32)},
    {"l", SIGNED(64)},
    {"C", UNSIGNED(8)},
    {"S", UNSIGNED(16)},
    {"I", UNSIGNED(32)},
    {"L", UNSIGNED(64)},
    {"e", "float16", ARROW_FLOAT, 2, {FAMILY_NUMBER, .float_bits = 32}},
    {"f", "float32", ARROW_FLOAT, 4, {FAMILY_NUMBER, .float_bits = 32}},
    {"g", "float64", ARROW_FLOAT, 8, {FAMILY_NUMBER, .float_bits = 64}},
    {"u", "string", ARROW_TEXT, 0, {.family = FAMILY_TEXT}},
    {"z", "binary", ARROW_BYTES, 0, {.family = FAMILY_BYTES}},
    {"w:", "binary", ARROW_BYTES, 0, {.family = FAMILY_BYTES}},
    {"tdD", "date", ARROW_DATE, 4, {FAMILY_TIMESTAMP, .is_date = true}},
    {"tt", "time", ARROW_TIME, 8, {FAMILY_TIME, .has_scale = true}},
    {"ts", "timestamp", ARROW_TIMESTAMP, 8, {FAMILY_TIMESTAMP, .has_scale = true}},
    {"tD", "duration", ARROW_DURATION, 8, {FAMILY_INTERVAL, .has_scale = true}},
    {"+l", "list", ARROW_LIST, 0, {.family = FAMILY_JSON}},
    {"+s", "struct", ARROW_STRUCT, 0, {.family = FAMILY_JSON}},
    {"+m", "map", ARROW_MAP, 0, {.family = FAMILY_JSON}},
};

static const struct {
    const char *extension, *name;
    enum arrow_kind stored_as, kind;
    size_t width;
    struct type type;
} extensions[] = {
    {"arrow.json", "json", ARROW_TEXT, ARROW_JSON, 0, {.family = FAMILY_JSON}},
    {"arrow.uuid", "uuid", ARROW_BYTES, ARROW_UUID, 16, {.family = FAMILY_UUID}},
    {"parquet.int96",
     "int96",
     ARROW_BYTES,
     ARROW_INT96,
     12,
     {FAMILY_TIMESTAMP, .has_scale = true, .scale = 9}},
    {"parquet.interval",
     "interval",
     ARROW_BYTES,
     ARROW_INTERVAL,
     12,
     {FAMILY_INTERVAL, .has_scale = true, .scale = 3}},
};

static void read_unit(struct arrow_field *field, struct slice rest, struct arena *arena)
{
    static const char *const names[] = {"s", "ms", "us", "ns"};
    char letter = take_one_of(&rest, "smun");
    int unit = letter == 'm' ? 1 : letter == 'u' ? 2 : letter == 'n' ? 3 : 0;
    field->type.scale = 3 * unit;
    field->per_second = powers_of_ten[field->type.scale];
    field->type.is_zoned = take_char(&rest, ':') && rest.length;
    field->width = field->kind == ARROW_TIME && unit < 2 ? 4 : 8;
    field->type_name = arena_format(arena, "%s[%s%s]", field->type_name, names[unit],
                                    field->type.is_zoned ? ", UTC" : "");
}

static void read_format(struct arrow_field *field, const char *format, struct arena *arena)
{
    for (size_t i = 0; i < COUNT_OF(formats) && !field->kind; i++) {
        if (!slice_starts_with(slice_of(format), formats[i].format))
            continue;
        struct slice rest = slice_of(format + strlen(formats[i].format));
        field->kind = formats[i].kind;
        field->type_name = formats[i].name;
        field->width = formats[i].width;
        field->type = formats[i].type;
        if (field->type.has_scale)
            read_unit(field, rest, arena);
        else if (*format == 'w')
            field->width = strtoul(rest.data, NULL, 10);
    }
}

static struct slice take_counted(const char **at)
{
    int32_t length;
    memcpy(&length, *at, sizeof length);
    *at += sizeof length + (size_t)length;
    return (struct slice){*at - length, (size_t)length};
}

static struct slice extension_name(const char *metadata)
{
    int32_t count = 0;
    if (metadata) {
        memcpy(&count, metadata, sizeof count);
        metadata += sizeof count;
    }
    while (count-- > 0) {
        struct slice key = take_counted(&metadata), value = take_counted(&metadata);
        if (slice_equal(key, slice_of("ARROW:extension:name")))
            return value;
    }
    return slice_of("");
}

static bool read_decimal(struct arrow_field *field, struct slice name, struct arena *arena)
{
    int64_t precision, scale;
    bool is_decimal = take_text(&name, "parquet.decimal(") &&
                      take_integer(&name, 1, 9, &precision) && take_char(&name, ',') &&
                      take_integer(&name, 1, 9, &scale);
    if (!is_decimal || precision > DIGIT_LIMIT || scale > precision ||
        (field->kind != ARROW_SIGNED && field->kind != ARROW_BYTES))
        return false;
    field->kind = field->kind == ARROW_BYTES ? ARROW_DECIMAL : ARROW_SIGNED;
    field->type = (struct type){FAMILY_NUMBER, .has_scale = true, .precision = (int32_t)precision,
                                .scale = (int32_t)scale};
    field->type_name = arena_format(arena, "decimal(%d,%d)", (int)precision, (int)scale);
    return true;
}

static void read_extension(struct arrow_field *field, struct slice name, struct arena *arena)
{
    if (!name.length || read_decimal(field, name, arena))
        return;
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        if (slice_equal(name, slice_of(extensions[i].extension)) &&
            field->kind == extensions[i].stored_as && field->width == extensions[i].width) {
            field->kind = extensions[i].kind;
            field->type_name = extensions[i].name;
            field->type = extensions[i].type;
            return;
        }
    }
    struct buffer shown = {0};
    text_add_printable(&shown, text_prefix_bytes(name, 100));
    field->kind = ARROW_UNKNOWN;
    field->type_name = arena_copy(arena, buffer_slice(&shown)).data;
    buffer_free(&shown);
}

static void read_children(struct arrow_field *field, const struct ArrowSchema *schema,
                          struct arena *arena)
{
    field->child_count = (size_t)schema->n_children;
    field->children = arena_array(arena, field->child_count, sizeof *field->children);
    for (size_t i = 0; i < field->child_count; i++) {
        field->children[i] = arrow_field_of(schema->children[i], arena);
        field->unknown = field->unknown ? field->unknown : field->children[i].unknown;
    }
    if (field->kind == ARROW_LIST) {
        field->type = field->children->type;
        field->type.family = field->type.family ? field->type.family : FAMILY_TEXT;
        field->type.is_array = true;
        field->type_name = arena_format(arena, "list<%s>", field->children->type_name);
    }
}

struct arrow_field arrow_field_of(const struct ArrowSchema *schema, struct arena *arena)
{
    struct arrow_field field = {
        .name = arena_copy(arena, slice_of(schema->name ? schema->name : "")).data,
        .type_name = arena_copy(arena, slice_of(schema->format)).data};
    if (!schema->dictionary)
        read_format(&field, schema->format, arena);
    read_extension(&field, extension_name(schema->metadata), arena);
    if (field.kind >= ARROW_LIST)
        read_children(&field, schema, arena);
    if (!field.kind) {
        field.unknown = field.type_name;
        field.type = (struct type){.family = FAMILY_BYTES};
    }
    return field;
}

static bool holds_only_nulls(const struct column *column)
{
    return text_is_one_of(column->type_name, "null list<null>");
}

bool arrow_column_merge(struct column *column, const struct column *other)
{
    const struct type *own = &column->type, *more = &other->type;
    if (holds_only_nulls(other) && (!more->is_array || own->is_array))
        return true;
    bool takes_other = holds_only_nulls(column) && (!own->is_array || more->is_array);
    /* Floats are compared at the narrowest width, so a mixed column would hide differences. */
    if (!takes_other && (own->family != more->family || own->is_array != more->is_array ||
                         own->float_bits != more->float_bits || own->is_zoned != more->is_zoned))
        return false;
    if (takes_other || !type_narrowing(own, more)) {
        column->type = *more;
        free(column->type_name);
        column->type_name = mem_string(other->type_name);
    } else if (type_narrowing(more, own)) {
        column->type = (struct type){more->family, .is_array = more->is_array};
        free(column->type_name);
        column->type_name = mem_string(family_name(more->family));
    }
    return true;
}
