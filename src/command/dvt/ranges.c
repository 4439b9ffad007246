#include "command/dvt/ranges.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/arena_text.h"
#include "base/log.h"
#include "base/text.h"
#include "command/dvt/validation/sql.h"
#include "value/calendar.h"
#include "value/number.h"

enum { UUID_LEADING_DIGITS = 8 };
/* UTF-16 orders every character as UTF-8 does against one that starts with this byte or less. */
enum { HIGHEST_BELOW_SURROGATES = 0xED };

/* A key column that both sides order alike. */
struct partition_column {
    enum family family;
    const struct column *columns[2];
    const char *names[2], *ordered[2]; /* in SQL: the column, and what is compared */
    const char *read;                  /* what the source is asked for */
    bool is_whole;                     /* one side holds only days, or only whole numbers */
};

/* The first key of a range. It may be shorter than the key, and then sorts before every key with
 * that prefix.
 */
struct partition_bound {
    struct value *values;
    size_t count;
};

struct partitioner {
    struct arena *arena;
    const struct table *tables[2];
    struct partition_column *key_columns;
    size_t key_count;
    unsigned char highest_byte; /* of UTF-8 in a bound, for both sides to order text alike */
    struct partition_bound *bounds;
    size_t bound_count;
    int64_t rows;
    struct scratch scratch;
};

static bool choose_side(struct partitioner *partitioner, struct partition_column *key_column,
                        struct term *term, enum side side)
{
    struct arena *arena = partitioner->arena;
    const struct table *table = partitioner->tables[side];
    const struct sql_functions *functions = dvt_sql_functions(table->source);
    const struct type *type = &term->type;
    if (term->kind != TERM_COLUMN || type->is_array || type->float_bits || type->is_money ||
        (key_column->family != FAMILY_UUID && type->family != key_column->family))
        return false;
    key_column->columns[side] = &table->columns[term->column];
    const char *sql = key_column->names[side] = dvt_sql_term(arena, table, term);
    if (key_column->family == FAMILY_UUID)
        sql = dvt_sql_term(arena, table, term_wrap(arena, TERM_UUID, term));
    if (side == SOURCE)
        key_column->read = sql;
    if (key_column->family == FAMILY_UUID || key_column->family == FAMILY_TEXT)
        sql = dvt_sql_fill(arena, functions->by_code_point, sql);
    else if (key_column->family == FAMILY_TIMESTAMP)
        key_column->is_whole |= type->is_date;
    else if (key_column->family == FAMILY_NUMBER)
        key_column->is_whole |= type->integer_bits || (type->has_scale && type->scale <= 0);
    else if (key_column->family != FAMILY_BYTES)
        return false;
    key_column->ordered[side] = sql;
    return sql != NULL;
}

/* Any of the key's columns will do, since equal keys agree in all of them. */
static void choose_key_columns(struct partitioner *partitioner,
                               const struct validation_fields *keys)
{
    partitioner->key_columns =
        arena_array(partitioner->arena, keys->count, sizeof *partitioner->key_columns);
    for (size_t i = 0; i < keys->count; i++) {
        struct term *terms[2];
        EACH_SIDE (side) {
            struct term *term = keys->items[i].terms[side];
            terms[side] =
                term->kind == TERM_TEXT || term->kind == TERM_UUID ? term->arguments[0] : term;
        }
        struct partition_column key_column = {.family = terms[TARGET]->type.family == FAMILY_UUID
                                                            ? FAMILY_UUID
                                                            : terms[SOURCE]->type.family};
        if (choose_side(partitioner, &key_column, terms[SOURCE], SOURCE) &&
            choose_side(partitioner, &key_column, terms[TARGET], TARGET))
            partitioner->key_columns[partitioner->key_count++] = key_column;
    }
}

/* Text up to its first control character, less trailing spaces. Each space in it is then followed
 * by something greater, so padding cannot move a key across the bound. */
static struct slice plain_prefix(const struct partitioner *partitioner,
                                 const struct partition_column *key_column, struct slice text)
{
    size_t length = 0, most = key_column->family == FAMILY_UUID ? UUID_LEADING_DIGITS : text.length;
    for (; length < size_min(most, text.length); length++) {
        unsigned char byte = (unsigned char)text.data[length];
        if (byte < ' ' || byte > partitioner->highest_byte)
            break;
    }
    length = text_valid_length((struct slice){text.data, length});
    while (length && text.data[length - 1] == ' ')
        length--;
    return (struct slice){text.data, length};
}

/* Rounds a canonical value down to one that is an exact literal on both sides; NULL if there is
 * none. */
static struct value round_down(const struct partitioner *partitioner,
                               const struct partition_column *key_column, struct value value)
{
    if (key_column->family == FAMILY_TEXT || key_column->family == FAMILY_UUID) {
        struct slice prefix = plain_prefix(partitioner, key_column, value_slice(&value));
        return prefix.length ? value_text(prefix) : value_null();
    }
    if (key_column->family == FAMILY_TIMESTAMP) {
        int64_t unit = key_column->is_whole ? SECONDS_PER_DAY : 1;
        return timestamp_is_finite(&value)
                   ? value_timestamp(floor_divide(value.integer, unit) * unit, 0, true)
                   : value_null();
    }
    if (value.kind == VALUE_DECIMAL && value.scale && key_column->is_whole)
        return value.scale > SMALL_DECIMAL_DIGITS
                   ? value_null()
                   : value_integer(floor_divide(value.integer, powers_of_ten[value.scale]));
    bool is_usable =
        value.kind == VALUE_DECIMAL || (value.kind == VALUE_BYTES && value.length) ||
        (value.kind == VALUE_WIDE_DECIMAL && !memmem(value.data, value.length, "e-", 2));
    return is_usable ? value : value_null();
}

static bool add_bound(void *context, const struct value *cells)
{
    struct partitioner *partitioner = context;
    struct partition_bound bound = {
        arena_array(partitioner->arena, partitioner->key_count, sizeof(struct value)), 0};
    for (bool is_exact = true; is_exact && bound.count < partitioner->key_count;) {
        const struct partition_column *key_column = &partitioner->key_columns[bound.count];
        struct rule rule = {.family = key_column->family == FAMILY_UUID ? FAMILY_TEXT
                                                                        : key_column->family};
        struct value canonical = rule_read(&rule, &cells[bound.count], &partitioner->scratch);
        struct value value = canonical.kind == VALUE_NULL
                                 ? canonical
                                 : round_down(partitioner, key_column, canonical);
        if (value.kind == VALUE_NULL)
            break;
        is_exact = value_identical(&value, &canonical);
        if (value_has_bytes(&value))
            value.data = arena_copy(partitioner->arena, value_slice(&value)).data;
        bound.values[bound.count++] = value;
    }
    if (bound.count)
        *ARRAY_PUSH(partitioner->bounds, partitioner->bound_count) = bound;
    return true;
}

static int order_bounds(const void *first, const void *second)
{
    const struct partition_bound *a = first, *b = second;
    for (size_t i = 0; i < size_min(a->count, b->count); i++) {
        int order = value_order(&a->values[i], &b->values[i]);
        if (order)
            return order;
    }
    return (a->count > b->count) - (a->count < b->count);
}

static bool read_count(void *context, const struct value *cells)
{
    struct partitioner *partitioner = context;
    partitioner->rows =
        rule_read(&(struct rule){.family = FAMILY_NUMBER}, cells, &partitioner->scratch).integer;
    return true;
}

/* Joins a pattern, in which @ is a column, over all the key columns. */
static const char *for_each_key_column(const struct partitioner *partitioner, enum side side,
                                       const char *pattern, const char *separator)
{
    struct buffer sql = {0};
    for (size_t i = 0; i < partitioner->key_count; i++)
        buffer_addf(
            &sql, "%s%s", i ? separator : "",
            dvt_sql_fill(partitioner->arena, pattern, partitioner->key_columns[i].names[side]));
    return arena_take_text(partitioner->arena, &sql);
}

/* The database computes the bounds, so no other rows are fetched. */
static bool read_bounds(struct partitioner *partitioner, int64_t wanted, struct error *err)
{
    struct arena *arena = partitioner->arena;
    struct source *source = partitioner->tables[SOURCE]->source;
    const char *from =
        dvt_sql_from(arena, partitioner->tables[SOURCE],
                     for_each_key_column(partitioner, SOURCE, "@ IS NOT NULL", " AND "));
    if (!source_query(source, arena_format(arena, "SELECT COUNT(*) AS total %s", from), read_count,
                      partitioner, err))
        return false;
    if (partitioner->rows < 2)
        return true;
    struct buffer outer = {0}, inner = {0}, order = {0};
    for (size_t i = 0; i < partitioner->key_count; i++) {
        buffer_addf(&outer, "%sk%zu", i ? ", " : "", i);
        buffer_addf(&inner, "%s AS k%zu, ", partitioner->key_columns[i].read, i);
        buffer_addf(&order, "%s%s", i ? ", " : "", partitioner->key_columns[i].ordered[SOURCE]);
    }
    const char *remainder = dvt_sql_fill(
        arena, dvt_sql_functions(source)->modulo,
        arena_format(arena, "(place - 1) * %" PRId64 ", %" PRId64, wanted, partitioner->rows));
    const char *query = arena_format(
        arena,
        "SELECT %s FROM (SELECT %sROW_NUMBER() OVER (ORDER BY %s) AS place %s) numbered "
        "WHERE place > 1 AND %s < %" PRId64,
        arena_take_text(arena, &outer), arena_take_text(arena, &inner),
        arena_take_text(arena, &order), from, remainder, wanted);
    return source_query(source, query, add_bound, partitioner, err);
}

/* A number is written bare: as text, it would have to fit the column's type. */
static const char *literal(struct partitioner *partitioner,
                           const struct partition_column *key_column, enum side side,
                           const struct value *value)
{
    struct decimal number = {0};
    if (key_column->family == FAMILY_NUMBER && decimal_set(&number, value) && number.scale <= 0) {
        struct buffer digits = {0};
        decimal_format(&digits, &number);
        decimal_free(&number);
        if (digits.length <= SMALL_DECIMAL_DIGITS + 1)
            return arena_take_text(partitioner->arena, &digits);
        buffer_free(&digits);
    }
    decimal_free(&number);
    const struct column text = {.name = "", .type_name = "", .type.family = FAMILY_TEXT};
    const struct column *column =
        key_column->family == FAMILY_UUID ? &text : key_column->columns[side];
    struct value written = rule_write(&(struct rule){.family = column->type.family}, &column->type,
                                      value, &partitioner->scratch);
    return dvt_sql_literal(partitioner->arena, partitioner->tables[side]->source, column, &written);
}

/* "a < 1 OR a = 1 AND (b < 5)", or its opposite. */
static const char *condition(struct partitioner *partitioner, const struct partition_bound *bound,
                             enum side side, bool is_upper)
{
    const char *sql = NULL;
    for (size_t i = bound->count; i--;) {
        const char *key = partitioner->key_columns[i].ordered[side];
        const char *value =
            literal(partitioner, &partitioner->key_columns[i], side, &bound->values[i]);
        sql = sql ? arena_format(partitioner->arena, "(%s %s %s OR %s = %s AND %s)", key,
                                 is_upper ? "<" : ">", value, key, value, sql)
                  : arena_format(partitioner->arena, "%s %s %s", key, is_upper ? "<" : ">=", value);
    }
    return sql;
}

/* The first range also holds every key with a NULL in it. */
static const char *range_sql(struct partitioner *partitioner, const struct partition_bound *lower,
                             const struct partition_bound *upper, enum side side)
{
    struct arena *arena = partitioner->arena;
    if (!lower)
        return upper ? arena_format(arena, "%s OR %s", condition(partitioner, upper, side, true),
                                    for_each_key_column(partitioner, side, "@ IS NULL", " OR "))
                     : "1 = 1";
    const char *sql = condition(partitioner, lower, side, false);
    if (upper)
        sql = arena_format(arena, "%s AND %s", sql, condition(partitioner, upper, side, true));
    return partitioner->key_count == 1
               ? sql
               : arena_format(arena, "%s AND %s", sql,
                              for_each_key_column(partitioner, side, "@ IS NOT NULL", " AND "));
}

static void add_filter(struct arena *arena, struct json *filters, const char *const conditions[2])
{
    struct json *filter = json_add(arena, filters, NULL, JSON_OBJECT);
    json_add_text(arena, filter, "type", "custom");
    EACH_SIDE (side)
        json_add_text(arena, filter, side_name(side), conditions[side]);
}

/* As many as DVT makes, so that a job keeps its number of tasks; the last may be empty. */
static struct json *make_filters(struct partitioner *partitioner, int64_t wanted, const char *title)
{
    struct json *filters = json_add(partitioner->arena, NULL, NULL, JSON_ARRAY);
    if (partitioner->bound_count)
        qsort(partitioner->bounds, partitioner->bound_count, sizeof *partitioner->bounds,
              order_bounds);
    const struct partition_bound *lower = NULL;
    for (size_t i = 0; i <= partitioner->bound_count; i++) {
        const struct partition_bound *upper =
            i < partitioner->bound_count ? &partitioner->bounds[i] : NULL;
        if (lower && upper && order_bounds(lower, upper) == 0)
            continue;
        add_filter(partitioner->arena, filters,
                   (const char *[]){range_sql(partitioner, lower, upper, SOURCE),
                                    range_sql(partitioner, lower, upper, TARGET)});
        lower = upper;
    }
    int64_t count = (int64_t)json_count(filters);
    if (count < wanted)
        log_line(LOG_WARNING, "The keys of %s fill only %" PRId64 " partitions, not %" PRId64,
                 title, count, wanted);
    for (; count < wanted && count < partitioner->rows; count++)
        add_filter(partitioner->arena, filters, (const char *[]){"1 = 0", "1 = 0"});
    return filters;
}

static void limit_bytes(struct partitioner *partitioner, unsigned char highest)
{
    if (highest < partitioner->highest_byte)
        partitioner->highest_byte = highest;
}

static bool read_encoding(void *context, const struct value *cells)
{
    struct partitioner *partitioner = context;
    struct slice encoding = cells->kind == VALUE_TEXT ? value_slice(cells) : slice_of("");
    if (!slice_is_word(encoding, "UTF8"))
        limit_bytes(partitioner, slice_is_word(encoding, "UTF16") ? HIGHEST_BELOW_SURROGATES : '~');
    return true;
}

static bool check_side(struct partitioner *partitioner, struct source *source, struct error *err)
{
    const struct sql_dialect *dialect = source->dialect;
    if (!dialect)
        return error_set(err, ERROR_USAGE, "%s is a file, which takes no filter", source->name);
    if (dialect->encoding_query)
        return source_query(source, dialect->encoding_query, read_encoding, partitioner, err);
    if (!dialect->orders_text_as_utf8)
        limit_bytes(partitioner, '~');
    return true;
}

struct json *ranges_make_filters(const struct validation *validation, int64_t wanted,
                                 struct error *err)
{
    struct partitioner partitioner = {
        .arena = validation->arena,
        .highest_byte = UCHAR_MAX,
        .tables = {validation->tables[SOURCE], validation->tables[TARGET]}};
    EACH_SIDE (side) {
        if (!check_side(&partitioner, partitioner.tables[side]->source, err))
            return NULL;
    }
    choose_key_columns(&partitioner, &validation->keys);
    bool ok = partitioner.key_count ? read_bounds(&partitioner, wanted, err)
                                    : error_set(err, ERROR_USAGE,
                                                "no column of the key has an order that both sides "
                                                "share; cast it in a pair of queries");
    struct json *filters = ok ? make_filters(&partitioner, wanted, validation->title) : NULL;
    free(partitioner.bounds);
    scratch_free(&partitioner.scratch);
    return filters;
}
