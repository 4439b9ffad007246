#include "engine/target.h"

#include <stdlib.h>

#include "engine/engine.h"
#include "engine/target_state.h"

const struct target_ops *target_find(const char *endpoint, struct error *err)
{
    const struct engine *found = source_has_scheme(endpoint) ? engine_for_endpoint(endpoint) : NULL;
    if (found && found->target)
        return found->target;
    struct buffer known = {0};
    for (const struct engine *const *engine = engines; *engine; engine++) {
        if ((*engine)->target)
            buffer_addf(&known, "%s%s", known.length ? ", " : "", (*engine)->schemes[0]);
    }
    error_fill(err, ERROR_USAGE, "this build cannot write to that target; it can write to %s",
               known.length ? buffer_text(&known) : "none");
    buffer_free(&known);
    return NULL;
}

void target_init(struct target *target, const struct target_ops *ops,
                 const struct target_settings *settings)
{
    *target = (struct target){.ops = ops,
                              .settings = settings,
                              .reading = settings->connection,
                              .state_table = target_sql_name(ops, settings->schema, STATE_TABLE)};
}

void target_close_catalog(struct target *target)
{
    source_close(target->catalog);
    target->catalog = NULL;
}

void target_close(struct target *target)
{
    if (!target)
        return;
    target_close_catalog(target);
    char *state_table = target->state_table;
    target->ops->close(target);
    free(state_table);
}

char *target_sql_name(const struct target_ops *ops, const char *schema, const char *name)
{
    struct buffer out = {0};
    if (schema && ops->has_schemas) {
        ops->dialect->add_name(&out, schema);
        buffer_add_char(&out, '.');
    }
    ops->dialect->add_name(&out, name);
    return buffer_take(&out);
}

/* Only a name without quotes is found in another letter case. */
static void add_loose_name(struct buffer *out, const char *name)
{
    if (strpbrk(name, ".\"` \t"))
        sql_add_name(out, name);
    else
        buffer_add_text(out, name);
}

static bool failed_to_read(const struct target *target, struct error *err)
{
    if (target->ops->note_outage)
        target->ops->note_outage(err);
    err->kind = err->kind == ERROR_NO_TABLE ? ERROR_NO_TABLE : ERROR_SETUP;
    return false;
}

/* Tables that inherit from it have topics of their own. A hypertable's chunks have none. */
static void exclude_children(struct table *table)
{
    const struct table_list *children = &table->children;
    table->excludes_children =
        children->count && !slice_starts_with(slice_of(children->items[0].schema), "_timescaledb");
}

static void free_traits(struct table *table)
{
    struct target_traits *traits = table->state;
    strings_free(&traits->identities);
    free(traits->is_duplicate);
    free(traits->columns_owner);
    free(traits);
}

static struct table *describe(struct target *target, const char *schema, const char *name,
                              bool is_exact, struct error *err)
{
    struct buffer typed = {0};
    if (schema && target->ops->has_schemas) {
        add_loose_name(&typed, schema);
        buffer_add_char(&typed, '.');
    }
    (is_exact ? sql_add_name : add_loose_name)(&typed, name);
    if (!target->catalog)
        target->catalog = source_open(&target->reading, err);
    struct source *source = target->catalog;
    struct table *table =
        source ? source_describe(source, &(struct table_request){.name = buffer_text(&typed)}, err)
               : NULL;
    if (table) {
        /* The table outlives the source, which would hold its snapshot. */
        if (table->free_state)
            table->free_state(table);
        table->free_state = free_traits;
        table->source = NULL;
        table->state = mem_alloc(1, sizeof(struct target_traits));
        exclude_children(table);
    } else {
        failed_to_read(target, err);
    }
    if (!target->ops->keeps_catalog_open || (!table && err->kind != ERROR_NO_TABLE))
        target_close_catalog(target);
    buffer_free(&typed);
    if (!table || target->ops->inspect(target, schema, table, table->state, err))
        return table;
    table_free(table);
    return NULL;
}

struct table *target_describe(struct target *target, const char *schema, const char *name,
                              struct error *err)
{
    return describe(target, schema, name, false, err);
}

struct table *target_describe_exactly(struct target *target, const char *schema, const char *name,
                                      struct error *err)
{
    return describe(target, schema, name, true, err);
}

bool target_select(struct target *target, const char *name, const char *condition,
                   row_visitor *visit, void *context, struct error *err)
{
    struct source *source = source_open(&target->reading, err);
    struct table *table =
        source ? source_describe(source, &(struct table_request){.name = name, .where = condition},
                                 err)
               : NULL;
    if (table)
        exclude_children(table);
    bool ok = table && table_visit_all(table, target->reading.memory, visit, context, err);
    table_free(table);
    source_close(source);
    return ok || failed_to_read(target, err);
}

bool target_take_topic(struct target *target, const char *topic, char **state, struct error *err)
{
    *state = NULL;
    if (!target->ops->claim(target, topic, err))
        return false;
    if (target->ops->read_state)
        return target->ops->read_state(target, topic, state, err);
    char *condition = mem_format("topic = '%s'", topic);
    bool ok = target_select(target, target->state_table, condition, target_state_keep, state, err);
    free(condition);
    return ok;
}

bool target_run(struct target *target, char *sql, struct error *err)
{
    target_close_catalog(target);
    bool ok = target->ops->run(target, sql, NULL, NULL, err);
    free(sql);
    return ok;
}

static void note_row(void *context, int64_t first, int64_t second)
{
    (void)first, (void)second;
    *(bool *)context = true;
}

bool target_has_row(struct target *target, const struct table *table, const char *condition,
                    bool *has_row, struct error *err)
{
    char *sql = mem_format("SELECT 1 AS a, 1 AS b FROM %s%s AS t_ WHERE %s LIMIT 1",
                           table_only(table), table->sql, condition ? condition : "TRUE");
    *has_row = false;
    bool ok = target->ops->run(target, sql, note_row, has_row, err);
    free(sql);
    return ok;
}

bool target_is_conflict(const struct error *err)
{
    return error_has_sqlstate(err, "23505") || error_has_sqlstate(err, "23P01");
}

char *target_type_name(const struct target_ops *ops, const struct column *column)
{
    struct buffer name = {0};
    ops->dialect->add_type(&name, column);
    return buffer_take(&name);
}

static void add_definition(struct buffer *out, const struct target_ops *ops,
                           const struct column *column)
{
    ops->dialect->add_name(out, column->name);
    buffer_addf(out, " %s", column->type_name);
}

void target_add_key(struct buffer *out, const struct target_ops *ops, const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++) {
        buffer_add_text(out, i ? ", " : "");
        ops->dialect->add_name(out, table->columns[table->key[i]].name);
    }
}

bool target_have_same_key(const struct table *a, const struct table *b)
{
    bool is_same = a->key_count == b->key_count;
    for (size_t i = 0; is_same && i < a->key_count; i++)
        is_same = strcmp(a->columns[a->key[i]].name, b->columns[b->key[i]].name) == 0;
    return is_same;
}

bool target_can_match(const struct table *table, const struct table *stage)
{
    for (size_t i = 0; i < stage->key_count; i++) {
        const struct column *column = &stage->columns[stage->key[i]];
        size_t own = table_find_column(table, column->name);
        if (own == table->column_count || strcmp(table->columns[own].name, column->name) != 0 ||
            strcmp(table->columns[own].type_name, column->type_name) != 0)
            return false;
    }
    return stage->key_count > 0;
}

bool target_keeps_columns(const struct table *table, const struct table *stage)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].is_generated &&
            table_find_column(stage, table->columns[i].name) == stage->column_count)
            return target_can_match(table, stage);
    }
    return false;
}

void target_add_key_match(struct buffer *out, const struct target_ops *ops,
                          const struct table *stage)
{
    for (size_t i = 0; i < stage->key_count; i++) {
        buffer_add_text(out, i ? " AND s_." : "s_.");
        ops->dialect->add_name(out, stage->columns[stage->key[i]].name);
        buffer_add_text(out, " = t_.");
        ops->dialect->add_name(out, stage->columns[stage->key[i]].name);
    }
}

char *target_create_sql(const struct target_ops *ops, const struct table *table)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "CREATE TABLE %s (/* " TARGET_OWN_TABLE_MARK " */ ", table->sql);
    for (size_t i = 0; i < table->column_count; i++) {
        buffer_add_text(&sql, i ? ", " : "");
        add_definition(&sql, ops, &table->columns[i]);
    }
    buffer_add_text(&sql, table->key_count ? ", PRIMARY KEY (" : "");
    target_add_key(&sql, ops, table);
    buffer_add_text(&sql, table->key_count ? "))" : ")");
    return buffer_take(&sql);
}

const char *target_verb_option(const struct target_ops *ops)
{
    const struct sql_repair *repair = ops->dialect->repair;
    return repair && repair->verb_option ? repair->verb_option : "";
}

void target_add_copy(struct buffer *out, const struct target_ops *ops, const struct table *table,
                     const struct table *shape, const char *from)
{
    struct buffer names = {0};
    for (size_t i = 0; i < shape->column_count; i++) {
        size_t own = table_find_column(table, shape->columns[i].name);
        if (own < table->column_count && table->columns[own].is_generated)
            continue;
        buffer_add_text(&names, names.length ? ", " : "");
        ops->dialect->add_name(&names, shape->columns[i].name);
    }
    const char *option = ops->dialect->insert_option;
    buffer_addf(out, "INSERT%s INTO %s (%s) %s SELECT %s FROM %s", target_verb_option(ops),
                table->sql, buffer_text(&names), option ? option : "", buffer_text(&names), from);
    buffer_free(&names);
}

char *target_retype_sql(const struct target_ops *ops, const struct table *table, const char *column,
                        const char *type_name)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "ALTER TABLE %s ALTER COLUMN ", table->sql);
    ops->dialect->add_name(&sql, column);
    buffer_addf(&sql, " %s %s", ops->retype_words, type_name);
    return buffer_take(&sql);
}

char *target_add_column_sql(const struct target_ops *ops, const struct table *table,
                            const struct column *column)
{
    struct buffer sql = {0};
    const char *owner = target_traits_of(table)->columns_owner;
    buffer_addf(&sql, "ALTER TABLE %s ADD COLUMN %s", owner ? owner : table->sql,
                owner ? "IF NOT EXISTS " : "");
    add_definition(&sql, ops, column);
    return buffer_take(&sql);
}

bool target_is_taken(const char *topic, struct error *err)
{
    return error_set(err, ERROR_SETUP,
                     "another `cutover apply` is applying %s to this target; stop one of the two, "
                     "or give each its own tables with --table",
                     topic);
}

bool target_lacks_origin(struct error *err)
{
    return error_set(err, ERROR_READ,
                     "it has a placeholder for a large value, and the target has no earlier row to "
                     "take that from; have the connector send a snapshot of the table, or give "
                     "--allow-gaps to write NULL");
}
