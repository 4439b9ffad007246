/* The aggregates of validate column, under DVT's names for them. */
#include "base/arena_text.h"
#include "command/dvt/build.h"
#include "command/dvt/validation/sql.h"
#include "command/dvt/validation/type_name.h"

/* Adds a calculated field over the columns, and replaces their names with its alias. */
static void calculate(struct config_builder *builder, const char *columns[2], const char *type,
                      const char *cast, int64_t depth, size_t position)
{
    const char *prefix = cast ? arena_format(builder->arena, "%s_%s", type, cast) : type;
    const char *alias = build_calculated_alias(builder, prefix, columns[SOURCE], position);
    bool is_new = true;
    JSON_EACH (field, json_get(builder->validation, "calculated_fields"))
        is_new &= !text_equal(json_text(field, "field_alias"), alias);
    struct json *field = is_new ? build_calculated(builder, type, alias, columns, depth) : NULL;
    if (field && cast)
        json_add_text(builder->arena, field, "default_cast", cast);
    columns[SOURCE] = columns[TARGET] = alias;
}

static enum family family_of(const struct column_pair *pair)
{
    if (pair->types[SOURCE].is_array || pair->types[TARGET].is_array)
        return FAMILY_UNTYPED;
    if (build_either_is(pair, FAMILY_UUID))
        return FAMILY_UUID;
    enum family family = pair->types[SOURCE].family;
    return family == pair->types[TARGET].family ? family : FAMILY_UNTYPED;
}

static bool is_possible(enum aggregate_function function, const struct column_pair *pair)
{
    enum family family = family_of(pair);
    if (function == FUNCTION_COUNT || family == FAMILY_UUID)
        return function == FUNCTION_COUNT || function_picks(function);
    EACH_SIDE (side) {
        const struct type *type = &pair->types[side];
        if (function == FUNCTION_BIT_XOR && family == FAMILY_NUMBER &&
            (type->float_bits || type->scale > 0))
            return false;
    }
    return family == FAMILY_NUMBER || family == FAMILY_TEXT || family == FAMILY_TIMESTAMP ||
           family == FAMILY_BYTES;
}

/* DVT goes on without such a column, so its users' lists have them. */
static bool is_skipped_by_dvt(const struct column_pair *pair)
{
    return build_either_is(pair, FAMILY_BOOLEAN) || build_either_is(pair, FAMILY_TIME) ||
           build_either_is(pair, FAMILY_INTERVAL) || build_either_is(pair, FAMILY_JSON) ||
           build_either_is(pair, FAMILY_UUID) || pair->types[SOURCE].is_array ||
           pair->types[TARGET].is_array;
}

static bool is_under_star(const struct dvt_flags *flags, enum aggregate_function function,
                          enum family family)
{
    return function == FUNCTION_COUNT || family == FAMILY_NUMBER || family == FAMILY_UUID ||
           (family == FAMILY_TEXT && flags->star_has_strings) ||
           (family == FAMILY_TIMESTAMP && flags->star_has_times);
}

static void add_aggregate(struct config_builder *builder, enum aggregate_function function,
                          const struct column_pair *pair)
{
    const char *columns[] = {pair->names[SOURCE], pair->names[TARGET]}, *cast = NULL;
    size_t position = pair->indexes[SOURCE];
    enum family family = family_of(pair);
    bool counts = function == FUNCTION_COUNT;
    if (family == FAMILY_UUID) {
        calculate(builder, columns, "cast", "uuid_string", 0, position);
    } else if ((family == FAMILY_TEXT || family == FAMILY_BYTES) && !counts) {
        calculate(builder, columns, family == FAMILY_TEXT ? "length" : "byte_length", NULL, 0,
                  position);
    } else if (family == FAMILY_TIMESTAMP && !counts && !function_picks(function)) {
        bool needs_cast = dvt_rules(builder->tables[SOURCE]->source)->casts_before_epoch ||
                          dvt_rules(builder->tables[TARGET]->source)->casts_before_epoch;
        if (needs_cast)
            calculate(builder, columns, "cast", "timestamp", 0, position);
        calculate(builder, columns, "epoch_seconds", NULL, needs_cast, position);
        cast = function == FUNCTION_SUM ? "string" : NULL;
    } else if (builder->flags->widens_integers && family == FAMILY_NUMBER &&
               pair->types[SOURCE].integer_bits == 32 && !pair->types[TARGET].float_bits &&
               pair->types[TARGET].scale <= 0) {
        calculate(builder, columns, "cast", "int64", 0, position);
    } else if (build_is_wide(pair, function == FUNCTION_SUM ? 2 : 0)) {
        cast = function == FUNCTION_AVG || function == FUNCTION_STD ? "float64" : "string";
    }
    const char *operand = columns[SOURCE] == pair->names[SOURCE] ? pair->folded : columns[SOURCE];
    struct json *field =
        build_field(builder, "aggregates",
                    build_alias(builder, function_name(function), operand, position), columns);
    json_add_text(builder->arena, field, "type", function_name(function));
    if (cast)
        json_add_text(builder->arena, field, "cast", cast);
}

static bool add_function(struct config_builder *builder, enum aggregate_function function,
                         struct type *const types[2], struct error *err)
{
    const struct dvt_flags *flags = builder->flags;
    const char *list = flags->aggregates[function];
    bool is_star = text_equal(list, "*");
    for (size_t i = 0; list && i < builder->tables[SOURCE]->column_count; i++) {
        struct column_pair pair = build_pair(builder, i);
        if (!build_chooses(builder, list, &pair))
            continue;
        /* A file's column is read as the other side's type; between two files, as its inferred
         * type. */
        const struct type declared[] = {pair.types[SOURCE], pair.types[TARGET]};
        EACH_SIDE (side) {
            bool is_there = pair.indexes[side] < builder->tables[side]->column_count;
            if (!declared[side].family)
                pair.types[side] = declared[!side].family ? declared[!side]
                                   : is_there             ? types[side][pair.indexes[side]]
                                                          : types[SOURCE][i];
        }
        if (is_possible(function, &pair)) {
            if (!is_star || is_under_star(flags, function, family_of(&pair)))
                add_aggregate(builder, function, &pair);
        } else if (!is_star && !flags->inverts_lists && is_skipped_by_dvt(&pair)) {
            log_line(LOG_WARNING,
                     "--%s leaves out %s, whose type does not allow it; validate row compares it",
                     function_name(function), pair.folded);
        } else if (!is_star && !flags->inverts_lists) {
            return error_set(err, ERROR_USAGE,
                             "--%s cannot be taken of %s, because of its type on one side or "
                             "both; use --count, or validate row",
                             function_name(function), pair.folded);
        } else if (pair.types[SOURCE].family != pair.types[TARGET].family) {
            log_line(LOG_WARNING, "--%s leaves out %s, whose two types are of different kinds",
                     function_name(function), pair.folded);
        }
    }
    return true;
}

bool build_columns(struct config_builder *builder, struct error *err)
{
    static const enum aggregate_function order[] = {FUNCTION_COUNT, FUNCTION_SUM, FUNCTION_AVG,
                                                    FUNCTION_MIN,   FUNCTION_MAX, FUNCTION_BIT_XOR,
                                                    FUNCTION_STD};
    struct type *types[2];
    EACH_SIDE (side) {
        if (!(types[side] = column_types(builder->arena, builder->tables[side], err)))
            return false;
    }
    json_add_text(builder->arena,
                  build_field(builder, "aggregates", "count", (const char *[2]){NULL}), "type",
                  "count");
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (!add_function(builder, order[i], types, err))
            return false;
    }
    if (!build_keys(builder, "grouped_columns",
                    json_list_of_text(builder->arena, builder->flags->groups), err))
        return false;
    json_add_copy(builder->arena, builder->validations, NULL, builder->validation);
    return true;
}
