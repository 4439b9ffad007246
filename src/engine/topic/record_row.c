#include "engine/topic/record_row.h"

#include <stdlib.h>

/* A value that cannot be read stays VALUE_UNKNOWN, and the comparison reports it. */
static bool read_field(void *context, size_t column, struct document document, bool is_key,
                       struct value *cell, struct error *err)
{
    (void)err;
    struct topic_row *reader = context;
    const struct record_field *field = &reader->row.fields[column];
    if (!is_key && field->column->skip_reason)
        return true;
    if (!is_key && field_is_placeholder(&reader->values, field, document))
        *cell = mark_value(MARK_PLACEHOLDER);
    else
        *cell = field_read(&reader->values, field, document, &reader->traits[column]);
    return true;
}

static bool read_value(void *context, size_t column, struct value raw, struct value *cell,
                       struct error *err)
{
    (void)err;
    const struct topic_row *reader = context;
    bool is_binary = reader->row.fields[column].column->type.family == FAMILY_BYTES;
    *cell = raw.kind == VALUE_BYTES && !is_binary ? value_text(value_slice(&raw)) : raw;
    return true;
}

static bool declare_key(void *context, struct error *err)
{
    (void)err;
    struct topic_row *reader = context;
    const struct materializer_request *request = reader->materializer->request;
    for (size_t i = 0; i < request->key_count; i++)
        cdc_row_add_key_column(&reader->row, request->key[i]);
    return true;
}

void topic_row_init(struct topic_row *reader, const struct materializer *materializer,
                    const struct connector *connector)
{
    static const struct cdc_row_ops ops = {
        .read_field = read_field, .read_value = read_value, .declare_key = declare_key};
    size_t count = materializer->column_count;
    *reader = (struct topic_row){
        .materializer = materializer,
        .row = {.ops = &ops, .context = reader, .connector = connector, .values = &reader->values},
        .traits = mem_alloc(count, sizeof(struct field_traits))};
    cdc_row_set_columns(&reader->row, materializer->summary.fields, count);
}

void topic_row_free(struct topic_row *reader)
{
    cdc_row_free(&reader->row);
    free(reader->traits);
    field_reader_free(&reader->values);
    buffer_free(&reader->packed);
}

bool topic_row_read(struct topic_row *reader, const struct change *change, size_t lob_column,
                    struct error *err)
{
    reader->values.encoding = change_encoding(reader->row.connector, change);
    arena_reset(&reader->values.scratch.arena);
    if (lob_column == NO_COLUMN)
        return cdc_row_read(&reader->row, change, NULL, err);
    const char *type_name = reader->row.fields[lob_column].column->type_name;
    struct cdc_lob lob = {lob_column, strcasestr(type_name, "nclob") != NULL};
    return cdc_row_read(&reader->row, change, &lob, err);
}

unsigned topic_row_complete(const struct topic_row *reader, struct value *image)
{
    const struct cdc_row *row = &reader->row;
    unsigned flags = 0;
    for (size_t i = 0; i < row->column_count; i++) {
        enum cell_mark mark = mark_of(&image[i]);
        if (mark == MARK_PLACEHOLDER)
            flags |= ENTRY_HAS_MARKS | ENTRY_HAS_PLACEHOLDERS;
        else if (mark != MARK_ABSENT)
            continue;
        else if (!mark_of(&row->key_cells[i]))
            image[i] = row->key_cells[i];
        else if (row->fields[i].column->skip_reason ||
                 reader->materializer->request->absent_is_null)
            image[i] = value_null();
        else
            flags |= ENTRY_HAS_MARKS;
    }
    return flags;
}

/* Hashes of cells are summed, so the order of a key's fields does not matter. They are stored, and
 * do not change when the table gains a column or loses another. */
static uint128 cell_hash(struct topic_row *reader, size_t column, const struct value *cell)
{
    struct value canonical = value_null();
    if (mark_of(cell) != MARK_ABSENT)
        canonical = rule_read(&reader->row.fields[column].rule, cell, &reader->values.scratch);
    reader->packed.length = 0;
    buffer_add(&reader->packed, &reader->materializer->name_hashes[column], sizeof(uint64_t));
    value_pack(&reader->packed, &canonical);
    return hash_128(buffer_slice(&reader->packed));
}

uint128 topic_row_key_hash(struct topic_row *reader, const struct value *cells)
{
    const struct cdc_row *row = &reader->row;
    uint128 hash = row->opaque_key;
    for (size_t i = 0; i < row->key_count; i++) {
        size_t column = row->key[i];
        if (row->opaque_key && mark_of(&cells[column]))
            continue;
        hash += cell_hash(reader, column, &cells[column]);
        reader->traits[column].seen |= FIELD_IN_KEY;
    }
    return hash;
}

uint128 topic_row_hash(struct topic_row *reader, const struct value *cells)
{
    uint128 hash = 1; /* so that it differs from that of a key with all the columns */
    for (size_t i = 0; i < reader->row.column_count; i++) {
        if (cells[i].kind != VALUE_NULL && mark_of(&cells[i]) != MARK_ABSENT)
            hash += cell_hash(reader, i, &cells[i]);
    }
    return hash;
}
