#include "compare/expressions.h"

#include <stdlib.h>

#include "compare/flags.h"
#include "engine/dialect.h"

struct slice expression_column(const char *flag)
{
    return slice_trim((struct slice){flag, strcspn(flag, "=")});
}

const char *expression_sql(const char *flag)
{
    const char *mark = strchr(flag, '=');
    return mark && slice_trim(slice_of(mark + 1)).length ? mark + 1 : NULL;
}

static struct table *describe_select(const struct table *base, const char *list, const char *where,
                                     struct error *err)
{
    struct buffer sql = {0};
    buffer_addf(&sql, "SELECT %s FROM %s%s", list, table_only(base), base->sql);
    sql_add_where(&sql, where, NULL);
    struct table *query =
        source_describe(base->source, &(struct table_request){.query = buffer_text(&sql)}, err);
    buffer_free(&sql);
    return query;
}

/* An aggregate or a set would change the rows, and not only a column. No engine takes those in a
 * condition. */
static bool check_is_of_one_row(const struct table *base, const char *expression, struct error *err)
{
    char *condition = mem_format("(%s\n) IS NULL", expression);
    struct table *probe = describe_select(base, "1 AS probe", condition, err);
    bool ok = probe;
    table_free(probe);
    free(condition);
    return ok;
}

static struct table *describe_transformed(const struct table *base, const char *const *expressions,
                                          struct error *err)
{
    const struct sql_dialect *dialect = base->source->dialect;
    struct buffer list = {0};
    for (size_t i = 0; i < base->column_count; i++) {
        buffer_add_text(&list, i ? ", " : "");
        if (expressions[i]) /* the line feed ends any comment */
            buffer_addf(&list, "(%s\n) AS ", expressions[i]);
        else if (base->columns[i].skip_reason)
            buffer_add_text(&list, "NULL AS ");
        if (expressions[i] || base->columns[i].skip_reason)
            dialect->add_name(&list, base->columns[i].name);
        else
            sql_add_column(&list, base, &base->columns[i]);
    }
    struct table *query = describe_select(base, buffer_text(&list), base->where, err);
    buffer_free(&list);
    if (!query || query->column_count == base->column_count)
        return query;
    table_free(query);
    error_fill(err, ERROR_USAGE, "an expression must give one column");
    return NULL;
}

static void adopt(struct table *query, struct table *base, const char *const *expressions)
{
    for (size_t i = 0; i < base->column_count; i++) {
        struct column *column = &query->columns[i];
        free(column->name);
        column->name = mem_string(base->columns[i].name);
        column->expression = mem_string(expressions[i]);
        if (!expressions[i] && base->columns[i].skip_reason) {
            free(column->skip_reason);
            column->skip_reason = mem_string(base->columns[i].skip_reason);
        }
    }
    free(query->name);
    query->name = mem_string(base->name);
    query->base = base;
    query->is_small = false; /* the base cannot move to a part of the source */
    query->estimated_rows = base->estimated_rows;
    for (size_t i = 0; i < base->notes.count; i++)
        strings_add(&query->notes, base->notes.items[i]);
    query->children = base->children;
    base->children = (struct table_list){0};
}

bool expressions_apply(struct table **table, const struct compare_settings *settings,
                       enum side side, struct error *err)
{
    const struct strings *flags = &settings->expressions[side];
    struct table *base = *table;
    if (!flags->count)
        return true;
    if (!base->source->dialect)
        return error_set(err, ERROR_USAGE,
                         "--%s-expr is SQL, and the %s is a file; transform the other side, or "
                         "give --accept",
                         side_name(side), side_name(side));
    const char **expressions = mem_alloc(base->column_count + 1, sizeof *expressions);
    bool ok = true, has_any = false;
    for (size_t i = 0; ok && i < flags->count; i++) {
        const char *flag = flags->items[i], *sql = expression_sql(flag);
        size_t column = flag_column(base, expression_column(flag));
        if (!sql || column == base->column_count)
            continue;
        has_any = true;
        expressions[column] = sql;
        ok = check_is_of_one_row(base, sql, err) ||
             error_wrap(err, "%s: --%s-expr %s", base->name, side_name(side), flag);
    }
    struct table *query = ok && has_any ? describe_transformed(base, expressions, err) : NULL;
    if (query) {
        adopt(query, base, expressions);
        *table = query;
    } else if (ok && has_any) {
        ok = error_wrap(err, "%s: --%s-expr", base->name, side_name(side));
    }
    free(expressions);
    return ok;
}

bool expressions_check_used(const struct plan *plan, struct error *err)
{
    EACH_SIDE (side) {
        const struct strings *flags = &plan->settings->expressions[side];
        const struct table *table = plan->tables[side];
        for (size_t i = 0; i < flags->count && !plan->has_sibling_tables; i++) {
            if (flag_column(table, expression_column(flags->items[i])) == table->column_count)
                return error_set(err, ERROR_USAGE, "--%s-expr %s must name a column of the %s",
                                 side_name(side), flags->items[i], side_name(side));
        }
    }
    return true;
}
