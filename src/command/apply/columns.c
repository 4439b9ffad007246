/* Finding, creating and widening the table. */
#include "command/apply/columns.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"

void columns_init(struct target_columns *columns, struct apply_context *context,
                  const struct captured_table *source)
{
    *columns = (struct target_columns){.context = context,
                                       .source = *source,
                                       .row = {.ops = &columns_row_ops,
                                               .context = columns,
                                               .connector = context->connector,
                                               .values = &context->cells.fields}};
    routes_columns(&context->settings->keys, source, &columns->given_key);
    routes_columns(&context->settings->nclobs, source, &columns->given_nclobs);
}

static void choose_name(struct target_columns *columns)
{
    if (columns->name)
        return;
    const struct apply_context *context = columns->context;
    const struct target_ops *ops = context->target->ops;
    const struct sql_name *given = routes_target(context->routes, &columns->source);
    const char *schema = context->settings->schema;
    if (given && given->count > 1)
        schema = given->parts[given->count - 2];
    else if (!schema && ops->takes_source_schemas && context->connector->profile->has_schemas)
        schema = columns->source.schema;
    columns->schema = ops->has_schemas ? mem_string(schema) : NULL;
    columns->name = given ? mem_string(given->parts[given->count - 1])
                          : plan_spelling(context, slice_of(columns->source.name));
    columns->stage_name = mem_format("cutover_stage_%016" PRIx64, hash_64(slice_of(columns->name)));
}

static const char *written_name(const struct target_columns *columns)
{
    return columns->is_staged ? columns->stage_name : columns->name;
}

bool columns_take_name(struct target_columns *columns, const char *sql, const char *shown,
                       struct error *err)
{
    struct strings *taken = &columns->context->taken;
    const struct captured_table *source = &columns->source;
    char *own = mem_format("%s%s%s", source->schema ? source->schema : "",
                           source->schema ? "." : "", source->name);
    size_t i = 0;
    while (i < taken->count && strcmp(taken->items[i], sql) != 0)
        i += 2;
    if (i == taken->count) {
        strings_add(taken, sql);
        strings_add(taken, own);
    }
    bool ok = strcmp(taken->items[i + 1], own) == 0 ||
              error_set(err, ERROR_USAGE,
                        "%s and %s would both go to %s; list the tables with --table, and name one "
                        "as in --table %s=OTHER_NAME",
                        taken->items[i + 1], own, shown, own);
    free(own);
    return ok;
}

/* SQLite enforces no size, but a record with no schema is read by the one that is declared. */
static void read_declared_size(struct column *column)
{
    struct type *type = &column->type;
    const char *bracket = strchr(column->type_name, '('), *comma = strchr(column->type_name, ',');
    bool is_number = type->family == FAMILY_NUMBER && !type->float_bits;
    if (type->has_scale || !bracket ||
        !(is_number || type->family == FAMILY_TIMESTAMP || type->family == FAMILY_TIME))
        return;
    type->has_scale = true;
    type->scale =
        is_number && !comma ? 0 : (int16_t)strtol((comma ? comma : bracket) + 1, NULL, 10);
}

/* A table of another letter case that `apply` made is the copy of another table. */
static struct table *find_table(const struct target_columns *columns, const char *name,
                                struct error *err)
{
    const struct apply_context *context = columns->context;
    struct target *target = context->target;
    struct table *table = target_describe(target, columns->schema, name, err);
    if (!target->ops->has_schemas || (!table && err->kind != ERROR_NO_TABLE && err->retryable))
        return table;
    char *own = target_sql_name(target->ops, NULL, name);
    size_t length = strlen(own), found = table ? strlen(table->sql) : 0;
    bool is_exact = table && found >= length && strcmp(table->sql + found - length, own) == 0;
    free(own);
    if (is_exact || (!table && err->kind == ERROR_NO_TABLE))
        return table;
    struct error unfound;
    struct table *exact = target_describe_exactly(target, columns->schema, name, &unfound);
    bool is_anothers = table && target_traits_of(table)->is_own &&
                       !routes_target(context->routes, &columns->source);
    if (!exact && !is_anothers && unfound.kind == ERROR_NO_TABLE)
        return table;
    table_free(table);
    if (!exact)
        *err = unfound;
    return exact;
}

/* Columns keep their places, as rows that are waiting refer to them. */
static bool describe(struct target_columns *columns, struct error *err)
{
    struct table *old = columns->table, *table = find_table(columns, written_name(columns), err);
    if (!table)
        return false;
    size_t known = old ? old->column_count : 0, count = table->column_count;
    bool is_same = count >= known;
    for (size_t i = 0; is_same && i < known; i++)
        is_same = strcmp(old->columns[i].name, table->columns[i].name) == 0;
    if (!is_same) {
        error_fill(err, ERROR_SETUP, "the schema of %s changed during apply", table->name);
        err->retryable = true;
        table_free(table);
        return false;
    }
    table_free(old);
    columns->table = table;
    columns->fields = mem_resize(columns->fields, count * sizeof *columns->fields);
    columns->traits = mem_resize(columns->traits, count * sizeof *columns->traits);
    const struct encoding *encoding = &columns->context->connector->encoding;
    for (size_t i = 0; i < count; i++) {
        read_declared_size(&table->columns[i]);
        columns->fields[i] = field_of(&table->columns[i], encoding);
        if (i >= known)
            columns->traits[i] = (struct field_traits){0};
    }
    const struct sql_naming *naming = columns->context->target->ops->dialect->naming;
    columns->row.stands_for = naming ? naming->stands_for : NULL;
    cdc_row_set_columns(&columns->row, columns->fields, count);
    return columns->is_staged || columns_take_name(columns, table->sql, table->name, err);
}

bool columns_probe(struct target_columns *columns, bool *is_found, struct error *err)
{
    struct target *target = columns->context->target;
    choose_name(columns);
    *is_found = false;
    return !target->ops->probe ||
           target->ops->probe(target, columns->schema, columns->name, is_found, err);
}

bool columns_follow_root(struct target_columns *columns, const char *schema, const char *name,
                         struct error *err)
{
    const struct apply_context *context = columns->context;
    struct target *target = context->target;
    if (!target->ops->follow_root || routes_target(context->routes, &columns->source))
        return true;
    choose_name(columns);
    const char *root_schema = context->settings->schema ? context->settings->schema : schema;
    return target->ops->follow_root(target, columns->schema, columns->name, root_schema, name, err);
}

bool columns_drop_stage(struct target_columns *columns, struct error *err)
{
    struct target *target = columns->context->target;
    struct table *stage = target_describe(target, columns->schema, columns->stage_name, err);
    bool ok = stage ? target_run(target, mem_format("DROP TABLE %s", stage->sql), err)
                    : err->kind == ERROR_NO_TABLE;
    table_free(stage);
    return ok;
}

static bool seek_replaced(struct target_columns *columns, struct error *err)
{
    table_free(columns->replaced);
    columns->replaced = find_table(columns, columns->name, err);
    if (!columns->replaced)
        return err->kind == ERROR_NO_TABLE &&
               error_advise(err, "a new snapshot was to replace its rows, so create it again");
    return columns_take_name(columns, columns->replaced->sql, columns->replaced->name, err);
}

/* The user may have altered the table since its staging table was made. */
static bool copy_model_types(struct target_columns *columns, struct error *err)
{
    struct target *target = columns->context->target;
    const struct table *model = columns_model(columns), *stage = columns->table;
    bool has_changed = false;
    for (size_t i = 0; model && target->ops->retype_words && i < stage->column_count; i++) {
        const struct column *column = &stage->columns[i];
        size_t own = table_find_column(model, column->name);
        if (own == model->column_count ||
            strcmp(model->columns[own].type_name, column->type_name) == 0)
            continue;
        if (!target_run(
                target,
                target_retype_sql(target->ops, stage, column->name, model->columns[own].type_name),
                err))
            return error_wrap(err, "giving the staging table %s the types of %s", stage->name,
                              model->name);
        has_changed = true;
    }
    return !has_changed || describe(columns, err);
}

bool columns_seek(struct target_columns *columns, struct error *err)
{
    if (columns->was_sought)
        return true;
    choose_name(columns);
    if (columns->is_staged && !seek_replaced(columns, err))
        return false;
    if (columns->is_staged && columns->drops_stage)
        columns->was_sought = columns_drop_stage(columns, err);
    else if (describe(columns, err))
        columns->was_sought = copy_model_types(columns, err);
    else
        columns->was_sought = err->kind == ERROR_NO_TABLE;
    return columns->was_sought;
}

void columns_reset(struct target_columns *columns)
{
    struct target_columns old = *columns;
    columns_free(columns);
    columns_init(columns, old.context, &old.source);
}

static bool describe_after_change(struct target_columns *columns, struct error *err)
{
    if (describe(columns, err))
        return true;
    return err->kind == ERROR_NO_TABLE
               ? error_advise(err, "give it a shorter or plainer name with --table")
               : false;
}

static bool create_table(struct target_columns *columns, const struct table *plan,
                         struct error *err)
{
    struct target *target = columns->context->target;
    if (!target->ops->create_table(target, columns->schema, plan, err))
        return error_wrap(err, "creating %s%s", plan->name,
                          columns->is_staged ? ", a staging table for a new snapshot" : "");
    if (!describe_after_change(columns, err))
        return false;
    if (columns->is_staged)
        return true;
    log_line(LOG_INFO, "created %s with %zu column%s%s", columns->table->name, plan->column_count,
             text_plural(plan->column_count), plan->key_count ? "" : " and no key");
    return true;
}

bool columns_create(struct target_columns *columns, const struct change *change, struct error *err)
{
    struct document image = change->after.root ? change->after : change->before;
    if (columns->table || !image.root)
        return true;
    struct table *plan = mem_alloc(1, sizeof *plan);
    plan->name = mem_string(written_name(columns));
    plan->sql = target_sql_name(columns->context->target->ops, columns->schema, plan->name);
    bool ok = plan_table(columns, plan, change, image, err) && create_table(columns, plan, err);
    table_free(plan);
    return ok;
}

static bool add_column(struct target_columns *columns, const struct column *column,
                       struct error *err)
{
    struct target *target = columns->context->target;
    if (!target_run(target, target_add_column_sql(target->ops, columns->table, column), err))
        return error_wrap(err, "adding %s to %s", column->name, columns->table->name);
    if (!describe_after_change(columns, err))
        return false;
    if (cdc_row_find_column(&columns->row, column->name) == NO_COLUMN)
        return error_set(err, ERROR_SETUP, "%s cannot have a column called %s",
                         columns->table->name, column->name);
    log_line(LOG_INFO, "added %s to %s; it is NULL in rows that no later record carries",
             column->name, columns->table->name);
    return true;
}

bool columns_add(struct target_columns *columns, struct slice name, struct document field,
                 struct error *err)
{
    size_t known = columns->table->column_count;
    if (!describe(columns, err))
        return false;
    if (columns->table->column_count > known)
        return true;
    struct table *plan = mem_alloc(1, sizeof *plan);
    bool ok =
        plan_column(columns, plan, name, field, err) && add_column(columns, plan->columns, err);
    table_free(plan);
    return ok;
}

bool columns_add_all(struct target_columns *columns, const struct change *change, struct error *err)
{
    return cdc_row_bind(&columns->row, &columns->row.after_layout, change->after, change->format,
                        err);
}

static bool holds_all_numbers(const struct type *wide, const struct type *narrow)
{
    if (wide->float_bits || narrow->float_bits)
        return narrow->float_bits && wide->float_bits >= narrow->float_bits;
    return !type_narrowing(narrow, wide);
}

/* A type for both what the column holds and what was sent. False if the values would change. */
static bool find_wider_type(const struct type *held, struct type *sent)
{
    if (held->family != sent->family || held->is_array != sent->is_array)
        return false;
    if (held->family == FAMILY_TIMESTAMP)
        return held->is_date && !sent->is_zoned && sent->scale <= 6;
    if (held->family != FAMILY_NUMBER)
        return false;
    if (holds_all_numbers(sent, held))
        return true;
    bool is_exact = !held->float_bits && !sent->float_bits;
    if (is_exact)
        *sent = (struct type){.family = FAMILY_NUMBER, .is_array = held->is_array};
    return is_exact;
}

bool columns_widen(struct target_columns *columns, size_t index, struct column sent,
                   struct error *err)
{
    struct target *target = columns->context->target;
    const struct column *held = &columns->table->columns[index];
    const struct table *model = columns_model(columns), *table = model ? model : columns->table;
    if (!target->ops->retype_words)
        return false;
    bool is_wider = find_wider_type(&held->type, &sent.type);
    char *type_name = target_type_name(target->ops, &sent);
    char *sql = target_retype_sql(target->ops, table, held->name, type_name);
    bool ok = strcmp(type_name, held->type_name) != 0;
    if (ok && !(is_wider && target_traits_of(table)->is_own)) {
        ok = error_advise(err, "%s", sql);
    } else if (ok) {
        ok = target_run(target, mem_string(sql), err) || error_wrap(err, "%s", sql);
        if (ok)
            log_line(LOG_INFO, "widened %s of %s to %s", held->name, table->name, type_name);
        ok = ok && describe(columns, err);
    }
    free(type_name);
    free(sql);
    return ok;
}

void columns_free(struct target_columns *columns)
{
    cdc_row_free(&columns->row);
    strings_free(&columns->given_key);
    strings_free(&columns->given_nclobs);
    table_free(columns->table);
    free(columns->schema);
    free(columns->name);
    free(columns->stage_name);
    table_free(columns->replaced);
    free(columns->fields);
    free(columns->traits);
}
