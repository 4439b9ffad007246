#include "command/verify/leg_columns.h"

#include <stdlib.h>

#include "compare/layout.h"

struct value_search {
    const struct sink_position *window; /* rows that come after these offsets do not count */
    size_t stream;
    bool is_found;
};

static bool stop_at_value(void *context, const struct value *cells)
{
    struct value_search *search = context;
    if (cells[0].kind == VALUE_NULL || cells[0].kind == VALUE_ABSENT)
        return true;
    search->is_found =
        !search->window ||
        cells[2].integer < sink_offset(search->window, search->stream, (int32_t)cells[1].integer);
    return !search->is_found;
}

static bool find_value(struct table *replayed, size_t column, struct value_search *search,
                       struct error *err)
{
    size_t annotations = replayed->column_count - ANNOTATION_COUNT;
    const size_t columns[] = {column, annotations + ANNOTATION_PARTITION,
                              annotations + ANNOTATION_OFFSET};
    return replayed->columns[column].skip_reason ||
           table_visit(
               replayed,
               &(struct scan_request){.columns = columns, .column_count = COUNT_OF(columns)},
               stop_at_value, search, err);
}

bool leg_column_has_value(struct table *replayed, size_t column, bool *has_value, struct error *err)
{
    struct value_search search = {0};
    bool ok = find_value(replayed, column, &search, err);
    *has_value = search.is_found;
    return ok;
}

static bool find_unsent(struct leg_columns *columns, const struct layout *layout, struct error *err)
{
    struct table *table = layout->plan->tables[SOURCE];
    bool ok = true;
    for (size_t i = 0; ok && i < layout->absent_columns.count; i++) {
        size_t column = table_find_column(table, layout->absent_columns.items[i]);
        struct value_search search = {.window = columns->window, .stream = columns->stream};
        ok = find_value(table, column, &search, err);
        if (!search.is_found)
            strings_add(&columns->unsent, table->columns[column].name);
    }
    return ok;
}

static bool is_spelled_anew(enum field_form form)
{
    return form == FORM_BITS || form == FORM_VARYING_BITS || form == FORM_HSTORE ||
           form == FORM_POINT || form == FORM_ZONED_RANGE;
}

/* A projection gives such types one spelling, which the target's text must get too. Where the
 * target has bits as a number or a boolean, the rules read them as they are. */
static void pair_forms(struct leg_columns *columns, const struct layout *layout,
                       const struct field_traits *traits)
{
    for (size_t i = 0; i < layout->pair_count; i++) {
        size_t from = layout->scanned[SOURCE][i], to = layout->scanned[TARGET][i];
        struct record_field *field = &columns->fields[SOURCE][from];
        enum family family = layout->pairs[i].columns[TARGET]->type.family;
        if (is_spelled_anew(field->form) && (family == FAMILY_TEXT || family == FAMILY_UNTYPED)) {
            columns->fields[TARGET][to] = *field;
            columns->target_traits[to].seen = traits[from].seen & FIELD_PACKED_BITS;
        } else if (field->form == FORM_BITS || field->form == FORM_VARYING_BITS) {
            field->form = FORM_PLAIN;
        }
    }
}

bool leg_columns_prepare(struct leg_columns *columns, struct plan *plan,
                         const struct materializer_summary *summary, struct error *err)
{
    struct table *replayed = plan->tables[SOURCE], *target = plan->tables[TARGET];
    size_t count = replayed->column_count - ANNOTATION_COUNT;
    columns->fields[SOURCE] = mem_alloc(count + 1, sizeof(struct record_field));
    memcpy(columns->fields[SOURCE], summary->fields, count * sizeof(struct record_field));
    columns->fields[TARGET] = mem_alloc(target->column_count + 1, sizeof(struct record_field));
    columns->target_traits = mem_alloc(target->column_count + 1, sizeof(struct field_traits));
    for (size_t i = 0; i < target->column_count; i++)
        columns->fields[TARGET][i].column = &target->columns[i];
    struct arena arena = {0};
    struct layout layout;
    bool ok = layout_resolve(&layout, plan, &arena, LOOK_NO_ROWS, err) &&
              find_unsent(columns, &layout, err);
    if (ok)
        pair_forms(columns, &layout, summary->traits);
    layout_free(&layout);
    arena_free(&arena);
    columns->projected[SOURCE] =
        projection_new(replayed, false, columns->fields[SOURCE], summary->traits, count);
    columns->projected[TARGET] = projection_new(target, false, columns->fields[TARGET],
                                                columns->target_traits, target->column_count);
    EACH_SIDE (side)
        plan->tables[side] =
            columns->projected[side] ? columns->projected[side] : plan->tables[side];
    return ok;
}

void leg_columns_free(struct leg_columns *columns)
{
    EACH_SIDE (side) {
        projection_free(columns->projected[side]);
        free(columns->fields[side]);
    }
    free(columns->target_traits);
    strings_free(&columns->unsent);
}
