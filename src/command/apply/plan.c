/* The table or column that a record calls for. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "command/apply/columns.h"

/* Oracle's names are in capitals only because they were not quoted. */
static char *fold_name(const struct apply_context *context, struct slice name)
{
    char *text = mem_substring(name.data, name.length);
    bool is_folded = context->target->ops->prefers_lower_case &&
                     context->connector->profile->folds_names_to_upper &&
                     !strpbrk(text, "abcdefghijklmnopqrstuvwxyz");
    for (char *at = text; is_folded && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

static const struct sql_naming *naming_of(const struct apply_context *context)
{
    return context->target->ops->dialect->naming;
}

static char *spell(const struct apply_context *context, struct slice name, bool is_table)
{
    const struct sql_naming *naming = naming_of(context);
    char *folded = fold_name(context, name);
    if (!naming)
        return folded;
    char *allowed = (is_table ? naming->table_name : naming->column_name)(folded);
    free(folded);
    return allowed;
}

char *plan_spelling(const struct apply_context *context, struct slice name)
{
    return spell(context, name, true);
}

/* With no schema, base64 may be a decimal and a number a date, unless the connector spells them. */
static bool check_type_is_known(const struct apply_context *context, struct slice name,
                                struct document field, struct error *err)
{
    const struct encoding *encoding = context->cells.fields.encoding;
    bool spells_all = encoding->decimals == DECIMALS_STRING &&
                      encoding->temporal == TEMPORAL_SELF_DESCRIBING &&
                      encoding->binary != BINARY_BYTES;
    return field.schema || spells_all || context->settings->guesses_types ||
           error_set(err, ERROR_READ,
                     "it has no schema, and the target has no column to say what type %.*s is; "
                     "create the table and its columns yourself, or set the converter's "
                     "schemas.enable=true, or "
                     "give --guess-types if no field is a decimal, a date or bytes",
                     (int)name.length, name.data);
}

static const struct column *find_model_column(const struct table *model, const char *name,
                                              const struct apply_context *context)
{
    if (!model)
        return NULL;
    size_t found = table_find_column(model, name);
    for (size_t i = 0; found == model->column_count && i < model->column_count; i++) {
        char *field = connector_field_name(context->connector, model->columns[i].name);
        found = text_equal_folded(field, name) ? i : found;
        free(field);
    }
    const struct sql_naming *naming = naming_of(context);
    for (size_t i = 0; naming && found == model->column_count && i < model->column_count; i++)
        found = naming->stands_for(model->columns[i].name, name) ? i : found;
    return found < model->column_count ? &model->columns[found] : NULL;
}

/* Another field has the column already, or it would not be planned. */
static bool check_name_is_free(const struct target_columns *columns, const struct table *plan,
                               struct slice field, const char *name, struct error *err)
{
    const struct table *table = columns->table;
    bool is_taken = table_find_column(plan, name) < plan->column_count ||
                    (table && table_find_column(table, name) < table->column_count);
    return !naming_of(columns->context) || !is_taken ||
           error_set(err, ERROR_SETUP,
                     "the field %.*s and another would both go to the column %s, as the target "
                     "cannot tell their names apart; rename or exclude one in the connector",
                     (int)field.length, field.data, name);
}

bool plan_column(struct target_columns *columns, struct table *plan, struct slice name,
                 struct document field, struct error *err)
{
    const struct apply_context *context = columns->context;
    if (plan->column_count == COLUMN_LIMIT)
        return error_set(err, ERROR_READ, "it has more than %d fields", COLUMN_LIMIT);
    char *spelled = spell(context, name, false);
    const struct column *given = find_model_column(columns_model(columns), spelled, context);
    bool ok = (given || check_type_is_known(context, name, field, err)) &&
              check_name_is_free(columns, plan, name, given ? given->name : spelled, err);
    if (ok && given) {
        table_add_column(plan, given->name, given->type_name)->type = given->type;
    } else if (ok) {
        struct column sent = field_column(field, &context->connector->encoding);
        char *type_name = target_type_name(context->target->ops, &sent);
        table_add_column(plan, spelled, type_name)->type = sent.type;
        free(type_name);
    }
    free(spelled);
    return ok;
}

static bool plan_key_column(struct target_columns *columns, struct table *plan, const char *name,
                            struct document field, struct error *err)
{
    const struct column *known = find_model_column(plan, name, columns->context);
    size_t column = known ? (size_t)(known - plan->columns) : plan->column_count;
    *ARRAY_PUSH(plan->key, plan->key_count) = column;
    if (column < plan->column_count)
        return true;
    return field.schema || field.root
               ? plan_column(columns, plan, slice_of(name), field, err)
               : error_set(err, ERROR_USAGE, "%s has no column %s; correct --key",
                           columns->source.name, name);
}

static bool spells_key(struct cell_reader *reader, const struct change *change,
                       struct document field)
{
    if (change->key.root || !field.root)
        return field.root &&
               (field.root->text ? slice_equal(json_slice(field.root), json_slice(change->key.root))
                                 : json_equal(json_get(field.root, "value"),
                                              json_get(change->key.root, "value")));
    struct column sent = field_column(field, reader->fields.encoding);
    struct value value = field_read(&reader->fields, &(struct record_field){.column = &sent}, field,
                                    &(struct field_traits){0});
    value =
        value.kind == VALUE_TEXT && sent.type.family == FAMILY_NUMBER
            ? read_number(value_slice(&value), &(struct spelling){0}, &reader->fields.scratch.arena)
            : value;
    reader->text.length = 0;
    value_format(&reader->text, &value);
    return slice_equal(buffer_slice(&reader->text), change->text_key);
}

/* A bare key is taken for the first column that has its value; each later record checks that. */
static bool plan_bare_key(struct target_columns *columns, struct table *plan,
                          const struct change *change, struct document image, struct error *err)
{
    size_t index = 0;
    JSON_EACH (member, image.root) {
        struct document field = member_with_schema(image, member, index++);
        if (!field_is_metadata(columns->context->connector, change->format, json_name(member)) &&
            spells_key(&columns->context->cells, change, field))
            return plan_key_column(columns, plan, member->name, field, err);
    }
    return error_set(err, ERROR_READ, "its key names no columns; name them as in --key %s=A,B",
                     columns->source.name);
}

static bool plan_key_fields(struct target_columns *columns, struct table *plan,
                            const struct change *change, struct document key, struct error *err)
{
    size_t index = 0;
    JSON_EACH (member, key.root) {
        struct document field = member_with_schema(key, member, index++);
        /* A record that names its table goes to a table of its own. */
        bool is_redundant = key_field_is_redundant(change, member->name) ||
                            (change->table.length && strcmp(member->name, TABLE_IDENTIFIER) == 0);
        if (!is_redundant && !plan_key_column(columns, plan, member->name, field, err))
            return false;
    }
    return true;
}

bool plan_is_keyless(const struct change *change)
{
    return change->has_id && change->position.kind == POSITION_WAL &&
           change->format == FORMAT_ENVELOPE && change_key_form(change) == KEY_FORM_NONE;
}

static bool plan_key(struct target_columns *columns, struct table *plan,
                     const struct change *change, struct document image, struct error *err)
{
    enum key_form form = change_key_form(change);
    if (form == KEY_FORM_STRUCT)
        return plan_key_fields(columns, plan, change, change->key, err);
    const struct strings *given = &columns->given_key;
    for (size_t i = 0; i < given->count; i++) {
        if (!plan_key_column(columns, plan, given->items[i], (struct document){0}, err))
            return false;
    }
    if (given->count || plan_is_keyless(change))
        return true;
    const struct table *model = columns_model(columns);
    for (size_t i = 0; model && form != KEY_FORM_TEXT_STRUCT && i < model->key_count; i++) {
        size_t column = table_find_column(plan, model->columns[model->key[i]].name);
        if (column < plan->column_count)
            *ARRAY_PUSH(plan->key, plan->key_count) = column;
    }
    if (plan->key_count || form == KEY_FORM_NONE)
        return true;
    if (form == KEY_FORM_BARE)
        return plan_bare_key(columns, plan, change, image, err);
    struct document key;
    return cdc_row_split_key(&columns->row, change, &key, err) &&
           plan_key_fields(columns, plan, change, key, err);
}

bool plan_table(struct target_columns *columns, struct table *plan, const struct change *change,
                struct document image, struct error *err)
{
    size_t index = 0;
    JSON_EACH (member, image.root) {
        struct document field = member_with_schema(image, member, index++);
        if (field_is_metadata(columns->context->connector, change->format, json_name(member)))
            continue;
        if (!plan_column(columns, plan, json_name(member), field, err))
            return false;
    }
    if (!plan->column_count)
        return error_set(err, ERROR_READ, "its row has no fields");
    return plan_key(columns, plan, change, image, err);
}

static struct document nulls_of(const struct schema *schema, struct arena *arena)
{
    if (!schema || schema->kind != SCHEMA_STRUCT)
        return (struct document){0};
    struct json *object = json_add(arena, NULL, NULL, JSON_OBJECT);
    for (size_t i = 0; i < schema->field_count; i++)
        json_add(arena, object, schema->fields[i].name.data, JSON_NULL);
    return (struct document){object, schema};
}

bool plan_sample_change(const struct target_columns *columns, const char *schemas,
                        struct arena *arena, struct change *change, struct error *err)
{
    const struct connector *connector = columns->context->connector;
    const struct json *root = json_parse_once(slice_of(schemas), arena),
                      *key = json_get(root, "key"), *value = json_get(root, "value");
    const struct schema *row = value ? schema_read_connect(value, arena) : NULL;
    if (connector->format == FORMAT_ENVELOPE)
        row = schema_find_field(row, slice_of("after"), 1);
    *change = (struct change){.operation = OPERATION_READ,
                              .format = connector->format,
                              .table = slice_of(columns->source.name),
                              .key = nulls_of(key ? schema_read_connect(key, arena) : NULL, arena),
                              .after = nulls_of(row, arena)};
    columns->context->cells.fields.encoding = change_encoding(connector, change);
    return change->after.root || error_set(err, ERROR_SETUP,
                                           "the event about %s gives no columns; check that "
                                           "--input is the configuration that capture has",
                                           columns->source.name);
}
