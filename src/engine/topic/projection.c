/* Wraps a source, and reduces one table's values to the precision that records keep. */
#include <stdatomic.h>
#include <stdlib.h>

#include "cdc/codec/field.h"
#include "engine/source.h"

struct projection {
    struct source source;
    struct source_ops ops;
    struct table table, *inner;
    const struct record_field *fields;
    struct field_traits *traits;
    size_t count;
    atomic_bool met_zero_date;
};

struct projected_scan {
    struct scan scan, *inner;
    const struct scan_request *request;
    struct scratch *scratches; /* for each worker */
};

static bool is_projected(const struct record_field *field, struct field_traits traits)
{
    return !field->column->skip_reason && (traits.seen & FIELD_LOSES_PRECISION ||
                                           (field->form && field->form != FORM_DATE_WITH_TIME &&
                                            field->form != FORM_DECIMAL_FLOAT));
}

static void add_elements(struct buffer *out, const struct json *array,
                         const struct record_field *field, struct field_traits traits,
                         struct scratch *scratch)
{
    struct buffer text = {0};
    buffer_add_char(out, '[');
    JSON_EACH (element, array) {
        if (element->kind == JSON_ARRAY) {
            add_elements(out, element, field, traits, scratch);
        } else if (element->text) {
            struct value value =
                field_project(field, traits, value_text(json_slice(element)), scratch);
            text.length = 0;
            value_format(&text, &value);
            json_write_string(out, buffer_slice(&text));
        } else {
            json_write(out, element, JSON_COMPACT);
        }
        buffer_add_text(out, element->next ? "," : "");
    }
    buffer_add_char(out, ']');
    buffer_free(&text);
}

static struct value project_array(const struct record_field *field, struct field_traits traits,
                                  struct value raw, struct scratch *scratch)
{
    struct value canonical = rule_read(&field->rule, &raw, scratch);
    const struct json *array = canonical.kind == VALUE_DOCUMENT
                                   ? json_parse_once(value_slice(&canonical), &scratch->arena)
                                   : NULL;
    if (!array)
        return raw;
    struct buffer out = {0};
    add_elements(&out, array, field, traits, scratch);
    raw = value_text(arena_copy(&scratch->arena, buffer_slice(&out)));
    buffer_free(&out);
    return raw;
}

static bool is_zero_date(const struct value *raw)
{
    return raw->kind == VALUE_TEXT && raw->length >= 10 &&
           (!memcmp(raw->data + 4, "-00-", 4) || !memcmp(raw->data + 7, "-00", 3));
}

static struct value project(struct projection *projection, size_t column, struct value raw,
                            struct scratch *scratch)
{
    const struct record_field *field = &projection->fields[column];
    if (field->form == FORM_ZERO_DATE && is_zero_date(&raw)) {
        projection->met_zero_date = true;
        return field->column->not_null ? value_timestamp(0, 0, field->column->type.is_zoned)
                                       : value_null();
    }
    return (field->column->type.is_array ? project_array : field_project)(
        field, projection->traits[column], raw, scratch);
}

static struct scan *projected_open(struct table *table, const struct scan_request *request,
                                   struct error *err)
{
    const struct projection *projection = (struct projection *)table->source;
    struct table *inner = projection->inner;
    struct scan *opened = inner->source->ops->scan_open(inner, request, err);
    if (!opened)
        return NULL;
    struct projected_scan *scan = mem_alloc(1, sizeof *scan);
    *scan =
        (struct projected_scan){.scan = {.table = table, .workers = opened->workers},
                                .inner = opened,
                                .request = request,
                                .scratches = mem_alloc(opened->workers, sizeof(struct scratch))};
    return &scan->scan;
}

static bool projected_next(struct scan *base, unsigned worker, struct batch *batch,
                           struct error *err)
{
    struct projected_scan *scan = (struct projected_scan *)base;
    struct projection *projection = (struct projection *)base->table->source;
    struct scratch *scratch = &scan->scratches[worker];
    if (!projection->inner->source->ops->scan_next(scan->inner, worker, batch, err))
        return false;
    base->blank_rows = scan->inner->blank_rows;
    arena_reset(&scratch->arena);
    for (size_t i = 0; i < batch->columns; i++) {
        size_t column = scan->request->columns[i];
        if (column >= projection->count ||
            !is_projected(&projection->fields[column], projection->traits[column]))
            continue;
        for (size_t row = 0; row < batch->rows; row++) {
            struct value *cell = &batch->cells[row * batch->columns + i];
            *cell = project(projection, column, *cell, scratch);
        }
    }
    return true;
}

static void projected_close(struct scan *base)
{
    struct projected_scan *scan = (struct projected_scan *)base;
    const struct projection *projection = (struct projection *)base->table->source;
    projection->inner->source->ops->scan_close(scan->inner);
    for (unsigned i = 0; i < base->workers; i++)
        scratch_free(&scan->scratches[i]);
    free(scan->scratches);
    free(scan);
}

struct table *projection_new(struct table *table, bool is_database,
                             const struct record_field *fields, const struct field_traits *traits,
                             size_t count)
{
    bool is_needed = false;
    for (size_t i = 0; i < count; i++)
        is_needed |= is_projected(&fields[i], traits[i]);
    if (!is_needed)
        return NULL;
    struct projection *projection = mem_alloc(1, sizeof *projection);
    *projection =
        (struct projection){.source = *table->source,
                            .ops = {.is_untyped_text = table->source->ops->is_untyped_text,
                                    .scan_open = projected_open,
                                    .scan_next = projected_next,
                                    .scan_close = projected_close},
                            .table = *table,
                            .inner = table,
                            .fields = fields,
                            .traits = mem_alloc(count, sizeof *traits),
                            .count = count};
    projection->source.ops = &projection->ops;
    projection->table.source = &projection->source;
    struct column *columns = projection->table.columns =
        mem_alloc(table->column_count, sizeof *columns);
    memcpy(columns, table->columns, table->column_count * sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        projection->traits[i] = traits[i];
        projection->traits[i].seen &= is_database ? ~0U : ~(unsigned)FIELD_TRUNCATED;
        /* The database would filter on the unprojected values. */
        columns[i].no_pushdown |= is_projected(&fields[i], projection->traits[i]);
        if (traits[i].seen & LOSES_TO_DOUBLE)
            columns[i].type.float_bits = 64;
        if (fields[i].form == FORM_HSTORE)
            columns[i].type.family = FAMILY_JSON;
    }
    return &projection->table;
}

void projection_free(struct table *projected)
{
    if (!projected)
        return;
    struct projection *projection = (struct projection *)projected->source;
    free(projected->columns);
    free(projection->traits);
    free(projection);
}

void projection_describe(const struct table *projected, struct strings *sentences)
{
    static const struct {
        unsigned trait;
        enum field_form form;
        const char *how;
    } reductions[] = {
        {LOSES_TO_DOUBLE, FORM_PLAIN, "as doubles, good to about 15 digits"},
        {LOSES_TO_SCALE, FORM_PLAIN, "rounded to numeric.default.scale"},
        {LOSES_TO_DAYS, FORM_PLAIN, "to the day, with no time of day"},
        {LOSES_TO_MILLISECONDS, FORM_PLAIN, "to the millisecond"},
        {LOSES_TO_MICROSECONDS, FORM_PLAIN, "to the microsecond"},
        {LOSES_TO_DURATION, FORM_PLAIN, "as microseconds, a month being 30.4375 days"},
        {FIELD_PACKED_BITS, FORM_VARYING_BITS, "without leading zeros"},
    };
    const struct projection *projection = (const struct projection *)projected->source;
    for (size_t kind = 0; kind < COUNT_OF(reductions); kind++) {
        struct buffer names = {0};
        for (size_t i = 0; i < projection->count; i++) {
            const struct record_field *field = &projection->fields[i];
            bool applies = projection->traits[i].seen & reductions[kind].trait &&
                           (!reductions[kind].form || field->form == reductions[kind].form);
            if (applies && !field->column->skip_reason)
                buffer_addf(&names, "%s%s", names.length ? ", " : "", field->column->name);
        }
        if (names.length)
            strings_addf(sentences, "the records lose precision: %s compared %s",
                         buffer_text(&names), reductions[kind].how);
        buffer_free(&names);
    }
    if (projection->met_zero_date)
        strings_add(sentences, "the records lose precision: zero dates compared as NULL, or as "
                               "1970 in a NOT NULL column");
}
