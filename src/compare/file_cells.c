#include "compare/file_cells.h"

#include <stdlib.h>

#include "engine/file_source.h"
#include "value/cursor.h"

/* A cell of a file, in a row that differs. */
struct file_cell {
    const struct rule *rule;
    const struct value *raw, *canonical;
    const struct value *other, *other_canonical; /* NULL if the row has no counterpart */
};

static struct slice text_of(const struct value *value)
{
    return value && value->kind == VALUE_TEXT ? value_slice(value) : slice_of("");
}

static size_t count_backslashes(const struct value *value)
{
    struct slice text = text_of(value);
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.data[i] == '\\';
    return count;
}

static bool is_null_word(const struct value *value)
{
    return slice_equal(text_of(value), slice_of("NULL"));
}

static bool may_be_escaped(const struct layout *layout, struct file_hints hints,
                           const struct file_cell *cell)
{
    bool is_empty = cell->raw->kind == VALUE_NULL && cell->rule->family == FAMILY_TEXT;
    if (hints.has_escapes &&
        (hints.is_bare_tsv || count_backslashes(cell->raw) > count_backslashes(cell->other)))
        return true;
    if (!hints.has_escapes && !hints.is_bare_tsv)
        return false;
    if (!cell->other)
        return is_null_word(cell->raw) || (is_empty && (hints.has_escapes || !layout->key_count));
    if (is_null_word(cell->raw))
        return cell->other->kind == VALUE_NULL;
    if (is_empty && cell->other->kind == VALUE_TEXT && !cell->other->length)
        return true;
    return hints.is_bare_tsv && slice_starts_with(text_of(cell->other), "\"");
}

static bool confuses_null(const struct file_cell *cell)
{
    if (!cell->other)
        return is_null_word(cell->raw);
    return (is_null_word(cell->raw) && cell->other->kind == VALUE_NULL) ||
           (is_null_word(cell->other) && cell->raw->kind == VALUE_NULL);
}

static bool has_currency_sign(const struct file_cell *cell)
{
    static const char *const signs[] = {"$", "€", "£", "¥", "₹", "₩"};
    struct slice text = text_of(cell->raw);
    if (cell->rule->family != FAMILY_NUMBER || cell->canonical->kind != VALUE_UNPARSED)
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (memmem(text.data, text.length, signs[i], strlen(signs[i])))
            return true;
    }
    return false;
}

/* Spreadsheets count days from 1900, or from 1904. */
static bool is_day_number(const struct file_cell *cell)
{
    enum { DAY_OF_1970 = 25569, DAYS_TO_1904 = 1462, DAY_SECONDS = 86400 };
    struct slice text = text_of(cell->raw), digits = take_digits(&text);
    if (take_char(&text, '.') || take_char(&text, ','))
        take_digits(&text);
    if (text.length || digits.length != 5)
        return false;
    if (!cell->other)
        return cell->rule->family == FAMILY_TIMESTAMP && cell->canonical->kind == VALUE_UNPARSED;
    struct value time = cell->other_canonical->kind == VALUE_TEXT
                            ? read_timestamp(text_of(cell->other), &cell->rule->spelling)
                            : *cell->other_canonical;
    if (time.kind != VALUE_TIMESTAMP && time.kind != VALUE_INSTANT)
        return false;
    int64_t day = 0;
    for (size_t i = 0; i < digits.length; i++)
        day = day * 10 + (digits.data[i] - '0');
    int64_t apart = time.integer / DAY_SECONDS + DAY_OF_1970 - day;
    return llabs(apart) <= 1 || llabs(apart - DAYS_TO_1904) <= 1;
}

static bool check_cell(const struct layout *layout, enum side side, const char *column,
                       const struct file_cell *cell, struct error *err)
{
    const struct table *table = layout->plan->tables[side];
    struct file_hints hints = file_source_hints(table->source);
    const char *name = side_name(side);
    if (may_be_escaped(layout, hints, cell))
        return error_set(err, ERROR_READ,
                         "%s differs when it is read as CSV, but may be a database's export with "
                         "escapes; give --%s-file-format pg-text, mysql or csv",
                         table->name, name);
    if (hints.has_null_word && confuses_null(cell))
        return error_set(err, ERROR_READ,
                         "the %s's %s holds NULL, which mysql --batch writes for both NULL and "
                         "that text; give --%s-null NULL, or export with INTO OUTFILE",
                         name, column, name);
    if (cell->raw->kind == VALUE_BYTES && cell->rule->family != FAMILY_BYTES)
        return error_set(err, ERROR_READ,
                         "the %s's %s is not UTF-8; give --%s-encoding, or --type %s=bytes", name,
                         column, name, column);
    if (has_currency_sign(cell))
        return error_set(err, ERROR_READ,
                         "the %s's %s has currency signs; save it as plain numbers", name, column);
    if (is_day_number(cell))
        return error_set(err, ERROR_READ,
                         "the %s's %s holds a spreadsheet's date serials; format it as dates, and "
                         "save it again",
                         name, column);
    return true;
}

bool file_cells_check(const struct layout *layout, const struct group *group, struct error *err)
{
    if (group->difference > DIFFERENCE_CHANGED)
        return true;
    EACH_SIDE (side) {
        const struct source *source = layout->plan->tables[side]->source;
        if (!group->counts[side] || !source_is_file(source) || !source->ops->is_untyped_text)
            continue;
        const struct compared_row *row = &group->rows[side], *other = &group->rows[!side];
        for (size_t i = 0; i < layout->pair_count; i++) {
            if (group->differs && (i < layout->key_count || !group->differs[i]))
                continue;
            struct file_cell cell = {&layout->pairs[i].rules[side], &row->raw[i],
                                     &row->canonical[i], group->differs ? &other->raw[i] : NULL,
                                     group->differs ? &other->canonical[i] : NULL};
            if (!check_cell(layout, side, layout->pairs[i].name, &cell, err))
                return false;
        }
    }
    return true;
}
