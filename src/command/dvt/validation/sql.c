#include "command/dvt/validation/sql.h"

#include <strings.h>

#include "base/arena_text.h"

const struct sql_functions *dvt_sql_functions(const struct source *source)
{
    return source->dialect ? &source->dialect->functions : NULL;
}

const struct sql_dvt_rules *dvt_rules(const struct source *source)
{
    static const struct sql_dvt_rules none;
    return source->dialect ? &source->dialect->dvt : &none;
}

const char *dvt_sql_fill(struct arena *arena, const char *pattern, const char *operand)
{
    if (!pattern || !operand)
        return NULL;
    struct buffer sql = {0};
    sql_add_pattern(&sql, pattern, operand);
    return arena_take_text(arena, &sql);
}

const char *dvt_sql_name(struct arena *arena, const struct source *source, const char *name)
{
    struct buffer sql = {0};
    source->dialect->add_name(&sql, name);
    return arena_take_text(arena, &sql);
}

const char *dvt_sql_column(struct arena *arena, const struct table *table,
                           const struct column *column)
{
    struct buffer sql = {0};
    sql_add_column(&sql, table, column);
    return arena_take_text(arena, &sql);
}

/* Places and ranges are compared as text, but take none of its functions. */
static bool is_text_in_sql(const struct table *table, const struct term *term)
{
    if (term->kind != TERM_COLUMN || !table->columns[term->column].no_pushdown)
        return true;
    struct slice type = slice_of(table->columns[term->column].type_name);
    return !slice_starts_with(type, "GEOGRAPHY") && !slice_starts_with(type, "RANGE<");
}

const char *dvt_sql_literal(struct arena *arena, const struct source *source,
                            const struct column *column, const struct value *value)
{
    struct buffer sql = {0};
    source->dialect->add_literal(&sql, column, value);
    return arena_take_text(arena, &sql);
}

static const char *pattern_of(const struct sql_functions *functions, const struct table *table,
                              const struct term *term)
{
    const struct term *argument = term->arguments[0];
    enum family family = argument->type.is_array ? FAMILY_JSON : argument->type.family;
    bool is_blob = argument->kind == TERM_COLUMN && functions->blob_length &&
                   strcasestr(table->columns[argument->column].type_name, "blob");
    switch (term->kind) {
    case TERM_SAME:
        return "@";
    case TERM_UUID:
        return family == FAMILY_BYTES ? functions->uuid_of_bytes : functions->uuid_of_text;
    case TERM_LENGTH:
        return family == FAMILY_TEXT && is_text_in_sql(table, argument) ? functions->length : NULL;
    case TERM_BYTE_LENGTH:
        return family != FAMILY_BYTES ? NULL
               : is_blob              ? functions->blob_length
                                      : functions->byte_length;
    case TERM_EPOCH:
        return functions->epoch;
    case TERM_WHOLE_EPOCH:
        return functions->whole_epoch;
    case TERM_DAY:
        return argument->type.is_date ? "@" : functions->day;
    default:
        return NULL;
    }
}

const char *dvt_sql_term(struct arena *arena, const struct table *table, const struct term *term)
{
    const struct sql_functions *functions = dvt_sql_functions(table->source);
    if (!functions || (term->kind != TERM_COLUMN && term->count != 1))
        return NULL;
    if (term->kind == TERM_COLUMN) {
        const char *name = dvt_sql_column(arena, table, &table->columns[term->column]);
        return term->type.is_money ? dvt_sql_fill(arena, "CAST(@ AS numeric)", name) : name;
    }
    const struct term *argument = term->arguments[0];
    const char *sql = dvt_sql_term(arena, table, argument);
    if (term->kind >= TERM_EPOCH && argument->type.is_zoned)
        sql = dvt_sql_fill(arena, functions->utc, sql);
    if (term->trims)
        sql = dvt_sql_fill(arena, "RTRIM(@)", sql);
    return dvt_sql_fill(arena, pattern_of(functions, table, term), sql);
}

const char *dvt_sql_from(struct arena *arena, const struct table *table, const char *condition)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "FROM %s", table->sql);
    sql_add_where(&sql, table->where, condition);
    return arena_take_text(arena, &sql);
}
