#include "cdc/row.h"

#include <stdlib.h>

#include "base/arena_text.h"
#include "base/text.h"

void cdc_row_set_columns(struct cdc_row *row, const struct record_field *fields, size_t count)
{
    row->field_names = mem_resize(row->field_names, count * sizeof *row->field_names);
    row->before = mem_resize(row->before, count * sizeof *row->before);
    row->after = mem_resize(row->after, count * sizeof *row->after);
    row->key_cells = mem_resize(row->key_cells, count * sizeof *row->key_cells);
    row->key = mem_resize(row->key, count * sizeof *row->key);
    for (size_t i = row->column_count; i < count; i++) {
        row->field_names[i] = connector_field_name(row->connector, fields[i].column->name);
        row->before[i] = row->after[i] = row->key_cells[i] = mark_value(MARK_ABSENT);
    }
    row->fields = fields;
    row->column_count = count;
}

static void layout_free(struct cdc_row_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        free((char *)layout->bindings[i].name.data);
    free(layout->bindings);
    *layout = (struct cdc_row_layout){0};
}

void cdc_row_free(struct cdc_row *row)
{
    for (size_t i = 0; i < row->column_count; i++)
        free(row->field_names[i]);
    layout_free(&row->key_layout);
    layout_free(&row->before_layout);
    layout_free(&row->after_layout);
    free(row->field_names);
    free(row->before);
    free(row->after);
    free(row->key_cells);
    free(row->key);
}

enum column_match { MATCH_EXACT, MATCH_FOLDED, MATCH_RESPELLED };

/* `is_taken` is by column, and may be NULL. The search starts at `first`, and wraps. */
static size_t find_column(const struct cdc_row *row, const char *name, enum column_match match,
                          const bool *is_taken, size_t first)
{
    bool (*is_equal)(const char *, const char *) = match == MATCH_EXACT    ? text_equal
                                                   : match == MATCH_FOLDED ? text_equal_folded
                                                                           : row->stands_for;
    for (size_t step = 0; is_equal && step < row->column_count; step++) {
        size_t i = (first + step) % row->column_count;
        if (is_taken && is_taken[i])
            continue;
        if (is_equal(row->field_names[i], name) || is_equal(row->fields[i].column->name, name))
            return i;
    }
    return NO_COLUMN;
}

size_t cdc_row_find_column(const struct cdc_row *row, const char *name)
{
    size_t column = NO_COLUMN;
    for (enum column_match match = MATCH_EXACT; column == NO_COLUMN && match <= MATCH_RESPELLED;
         match++)
        column = find_column(row, name, match, NULL, 0);
    return column;
}

/* Each column takes one field: the one with its exact name, else one in another letter case, else a
 * respelled one. A field that is named like metadata comes last. */
static void match_columns(const struct cdc_row *row, struct cdc_row_layout *layout)
{
    static const struct {
        bool is_metadata;
        enum column_match match;
    } passes[] = {{false, MATCH_EXACT},
                  {false, MATCH_FOLDED},
                  {false, MATCH_RESPELLED},
                  {true, MATCH_EXACT},
                  {true, MATCH_FOLDED}};
    bool *is_taken = mem_alloc(row->column_count, sizeof *is_taken);
    for (size_t i = 0; i < layout->count; i++) {
        struct cdc_row_binding *binding = &layout->bindings[i];
        binding->column = NO_COLUMN;
        binding->is_unknown = !field_is_metadata(row->connector, layout->format, binding->name);
    }
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        if (passes[pass].is_metadata && row->ops->writes)
            break;
        size_t next = 0;
        for (size_t i = 0; i < layout->count; i++) {
            struct cdc_row_binding *binding = &layout->bindings[i];
            if (binding->column != NO_COLUMN || binding->is_unknown == passes[pass].is_metadata)
                continue;
            binding->column =
                find_column(row, binding->name.data, passes[pass].match, is_taken, next);
            if (binding->column == NO_COLUMN)
                continue;
            binding->is_unknown = false;
            is_taken[binding->column] = true;
            next = binding->column + 1;
        }
    }
    free(is_taken);
}

static bool layout_fits(const struct cdc_row_layout *layout, const struct json *object,
                        enum record_format format)
{
    size_t index = 0;
    JSON_EACH (member, object) {
        if (index == layout->count || !slice_equal(layout->bindings[index].name, json_name(member)))
            return false;
        index++;
    }
    return index == layout->count && format == layout->format;
}

static bool add_columns(struct cdc_row *row, struct cdc_row_layout *layout, struct document object,
                        struct error *err)
{
    const struct json *member = json_first(object.root);
    for (size_t index = 0; index < layout->count; index++, member = member->next) {
        while (layout->bindings[index].is_unknown && !text_equal(member->name, TABLE_IDENTIFIER)) {
            if (!row->ops->add_column(row->context, json_name(member),
                                      member_with_schema(object, member, index), err))
                return false;
            match_columns(row, layout);
        }
    }
    return true;
}

bool cdc_row_bind(struct cdc_row *row, struct cdc_row_layout *layout, struct document object,
                  enum record_format format, struct error *err)
{
    if (layout_fits(layout, object.root, format))
        return true;
    layout_free(layout);
    layout->format = format;
    JSON_EACH (member, object.root) {
        ARRAY_PUSH(layout->bindings, layout->count)->name =
            (struct slice){mem_substring(member->name, member->name_length), member->name_length};
    }
    match_columns(row, layout);
    if (row->ops->add_column && !add_columns(row, layout, object, err)) {
        layout_free(layout);
        return false;
    }
    for (size_t i = 0; i < layout->count; i++) {
        size_t *column = &layout->bindings[i].column;
        layout->has_unknown_field |= layout->bindings[i].is_unknown;
        if (*column != NO_COLUMN && row->ops->writes && row->fields[*column].column->is_generated)
            *column = NO_COLUMN;
        if (*column != NO_COLUMN)
            layout->hash += hash_64((struct slice){(const char *)column, sizeof *column});
    }
    return true;
}

static bool read_image(struct cdc_row *row, const struct change *change, bool is_before,
                       struct error *err)
{
    struct document image = is_before ? change->before : change->after;
    struct cdc_row_layout *layout = is_before ? &row->before_layout : &row->after_layout;
    if (!cdc_row_bind(row, layout, image, change->format, err))
        return false;
    /* Only now, as adding a column moves the cells. */
    struct value *cells = is_before ? row->before : row->after;
    size_t index = 0;
    JSON_EACH (member, image.root) {
        size_t column = layout->bindings[index].column;
        if (column != NO_COLUMN &&
            !row->ops->read_field(row->context, column, document_member(image, member, index),
                                  false, &cells[column], err))
            return false;
        index++;
    }
    row->layout = layout->hash;
    return true;
}

/* Big-endian. False if a surrogate or a byte is left over. */
static bool add_utf16(struct buffer *out, struct slice bytes)
{
    const uint8_t *at = (const uint8_t *)bytes.data, *end = at + bytes.length;
    for (; end - at >= 2; at += 2) {
        int32_t unit = at[0] << 8 | at[1];
        if (unit >> 10 == 0x36 && end - at >= 4 && at[2] >> 2 == 0x37) {
            at += 2;
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (at[0] & 3) << 8 | at[1]);
        } else if (unit >> 11 == 0x1b) {
            return false;
        }
        text_add_character(out, unit);
    }
    return at == end;
}

static bool read_lob(struct cdc_row *row, struct document field, const struct cdc_lob *lob,
                     struct error *err)
{
    if (lob->column == NO_COLUMN)
        return true;
    const struct column binary = {.type_name = "", .type.family = FAMILY_BYTES};
    struct value raw = field_read(row->values, &(struct record_field){.column = &binary}, field,
                                  &(struct field_traits){0});
    if (raw.kind == VALUE_BYTES && lob->is_nclob) {
        struct buffer text = {0};
        if (add_utf16(&text, value_slice(&raw)))
            raw = value_text(arena_copy(&row->values->scratch.arena, buffer_slice(&text)));
        else
            raw = field_unknown("an NCLOB is not UTF-16");
        buffer_free(&text);
    }
    return row->ops->read_value(row->context, lob->column, raw, &row->after[lob->column], err);
}

/* Beside a key, an old row may be made up of zeros, so it is read only where the key needs it. */
static bool needs_before(const struct cdc_row *row, const struct change *change)
{
    if (!change->before.root || !operation_has_old_row(change->operation))
        return false;
    enum key_form form = change_key_form(change);
    if (form == KEY_FORM_NONE)
        return true;
    return row->ops->writes && form != KEY_FORM_STRUCT && operation_removes_row(change->operation);
}

static bool finish_without_key(struct cdc_row *row, enum operation operation, struct error *err)
{
    bool must_have_before =
        row->key_count ? operation_removes_row(operation) : operation_has_old_row(operation);
    if (must_have_before && !row->has_before)
        return error_set(err, ERROR_READ,
                         "it has no key and no old row; give the table a key, or have the "
                         "connector send whole old rows");
    for (size_t i = 0; !row->key_count && i < row->column_count; i++) {
        if (mark_of(&row->after[i]) == MARK_PLACEHOLDER && !mark_of(&row->before[i]))
            row->after[i] = row->before[i];
    }
    return true;
}

bool cdc_row_read(struct cdc_row *row, const struct change *change, const struct cdc_lob *lob,
                  struct error *err)
{
    for (size_t i = 0; i < row->column_count; i++)
        row->before[i] = row->after[i] = row->key_cells[i] = mark_value(MARK_ABSENT);
    row->values->has_no_placeholders = change->has_no_placeholders;
    row->has_before = needs_before(row, change);
    if (row->has_before && !read_image(row, change, true, err))
        return false;
    if (lob && !read_lob(row, change->after, lob, err))
        return false;
    if (!lob && operation_has_new_row(change->operation) && !read_image(row, change, false, err))
        return false;
    if (!cdc_row_read_key(row, change, err))
        return false;
    return change_key_form(change) != KEY_FORM_NONE ||
           finish_without_key(row, change->operation, err);
}

void unknown_fields_add(struct strings *names, const char *name)
{
    size_t place = 0;
    while (place < names->count && strcmp(names->items[place], name) < 0)
        place++;
    if (place < names->count && strcmp(names->items[place], name) == 0)
        return;
    strings_add(names, name);
    char *added = names->items[names->count - 1];
    memmove(&names->items[place + 1], &names->items[place],
            (names->count - 1 - place) * sizeof added);
    names->items[place] = added;
    if (names->count > UNKNOWN_FIELD_LIMIT)
        free(names->items[--names->count]);
}

void cdc_row_note_unknown_fields(struct cdc_row *row, struct strings *names)
{
    struct cdc_row_layout *layout = &row->after_layout;
    for (size_t i = 0; layout->has_unknown_field && i < layout->count; i++) {
        if (layout->bindings[i].is_unknown)
            unknown_fields_add(names, layout->bindings[i].name.data);
    }
    layout->has_unknown_field = false;
}

/* Of the metadata, only times differ in a duplicate. The rest may be all that sets two changes
 * apart, and a column may be named like it. */
static bool is_send_time(const struct connector *connector, enum record_format format,
                         const struct json *member)
{
    if (format == FORMAT_ENVELOPE || !(strstr(member->name, "_ts") || strstr(member->name, "ts_")))
        return false;
    return field_is_metadata(connector, format, json_name(member));
}

uint128 change_hash(const struct connector *connector, const struct change *change, uint64_t salt,
                    struct buffer *scratch)
{
    const struct position *position = &change->position;
    const uint64_t parts[] = {salt, position->identity, change->source_order.major,
                              change->source_order.minor, change->operation};
    scratch->length = 0;
    buffer_add(scratch, parts, sizeof parts);
    const struct json *const images[] = {change->before.root, change->after.root};
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        JSON_EACH (member, images[i]) {
            if (!is_send_time(connector, change->format, member))
                json_write(scratch, member, JSON_COMPACT);
            buffer_add_char(scratch, ',');
        }
    }
    return hash_128(buffer_slice(scratch));
}

static uint64_t node_hash(const struct json *node)
{
    uint64_t hash = hash_64(json_slice(node)) + node->kind;
    bool has_members = node->kind == JSON_OBJECT || node->kind == JSON_ARRAY;
    JSON_EACH (member, has_members ? node : NULL)
        hash = hash * 1099511628211U + node_hash(member);
    return hash;
}

uint64_t change_image_hash(const struct connector *connector, const struct change *change,
                           struct document image)
{
    uint64_t hash = 0;
    JSON_EACH (member, image.root) {
        if (!field_is_metadata(connector, change->format, json_name(member)))
            hash = hash * 1099511628211U + node_hash(member);
    }
    return hash;
}
