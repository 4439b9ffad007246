#include "diff/table_choice.h"

#include <stdlib.h>

#include "base/text.h"
#include "diff/schema_pairs.h"
#include "diff/settings.h"
#include "diff/table_names.h"
#include "engine/dialect.h"

/* One --table. */
struct typed_table {
    const char *text;
    char *names[2];
    struct sql_name parsed[2];
    const char *schemas[2]; /* NULL where the name has none */
    enum schema_lookup lookups[2];
};

static bool is_wildcard(const struct sql_name *name, size_t from_end)
{
    size_t part = name->count - 1 - from_end;
    return name->count > from_end && strcmp(name->parts[part], "*") == 0 && !name->quoted[part];
}

static bool has_two_databases(const struct pairing *pairing, const struct diff_settings *settings)
{
    return pairing_takes_names(pairing, settings, SOURCE) &&
           pairing_takes_names(pairing, settings, TARGET);
}

/* The caller frees the names. Gives whether the target's is written out. */
static bool split_typed(const char *text, char *names[2])
{
    size_t length = 0;
    for (bool is_quoted = false; text[length] && (is_quoted || text[length] != '='); length++)
        is_quoted ^= text[length] == '"' || text[length] == '`';
    names[SOURCE] = mem_substring(text, length);
    names[TARGET] = mem_string(text[length] ? text + length + 1 : text);
    return text[length];
}

static bool parse_typed(struct typed_table *table, struct pairing *pairing, struct error *err)
{
    bool names_target = split_typed(table->text, table->names);
    EACH_SIDE (side) {
        struct sql_name *name = &table->parsed[side];
        if (!sql_name_parse(name, table->names[side], err))
            return false;
        table->schemas[side] = name->count > 1 ? name->parts[name->count - 2] : NULL;
    }
    /* Beside a query too, the other side's schema stands for a side's own. */
    bool has_file = pairing->sources[SOURCE]->ops->is_single_table ||
                    pairing->sources[TARGET]->ops->is_single_table;
    if (names_target || !table->schemas[SOURCE] || has_file)
        return true;
    if (!pairing_load_schemas(pairing, err))
        return false;
    EACH_SIDE (side)
        table->lookups[side] = schema_lookup_for(pairing, side, table->schemas[side]);
    return true;
}

/* The tables of the schema in which a side's name was looked for. */
static void list_beside(struct pairing *pairing, const struct typed_table *table, enum side side,
                        struct table_list *list)
{
    enum schema_lookup lookup = table->lookups[side];
    bool is_own_first = lookup == LOOKUP_OWN || lookup == LOOKUP_OWN_THEN_TYPED;
    bool has_second = lookup == LOOKUP_OWN_THEN_TYPED || lookup == LOOKUP_TYPED_THEN_OWN;
    struct error ignored; /* the table then stays absent */
    pairing_list_tables(pairing, side, is_own_first ? NULL : table->schemas[side], list, &ignored);
    if (!list->count && has_second)
        pairing_list_tables(pairing, side, is_own_first ? table->schemas[side] : NULL, list,
                            &ignored);
}

/* Gives a pair that lacks a table the one whose name is alike, as a wildcard would. */
static bool find_alike(struct pairing *pairing, const struct typed_table *table,
                       struct table_pair *pair)
{
    const char *typed = table->parsed[SOURCE].parts[table->parsed[SOURCE].count - 1];
    struct table_list lists[2] = {0};
    EACH_SIDE (side)
        list_beside(pairing, table, side, &lists[side]);
    size_t *partners = mem_alloc(lists[SOURCE].count + 1, sizeof *partners), matches = 0;
    bool *is_taken = mem_alloc(lists[TARGET].count + 1, sizeof *is_taken);
    table_names_match(&lists[SOURCE], &lists[TARGET], partners, is_taken);
    for (size_t i = 0; i < lists[SOURCE].count; i++)
        partners[i] = partners[i] ? SIZE_MAX : 0;
    table_names_match_alike(&lists[SOURCE], &lists[TARGET], partners, is_taken);
    const struct listed_table *found[2] = {0};
    for (size_t i = 0; i < lists[SOURCE].count; i++) {
        if (!partners[i] || partners[i] == SIZE_MAX)
            continue;
        const struct listed_table *from = &lists[SOURCE].items[i],
                                  *to = &lists[TARGET].items[partners[i] - 1];
        if (text_equal_folded(from->name, typed) || text_equal_folded(to->name, typed)) {
            found[SOURCE] = from;
            found[TARGET] = to;
            matches++;
        }
    }
    EACH_SIDE (side) {
        if (matches == 1) {
            free(pair->requests[side]);
            pair->requests[side] = mem_string(found[side]->sql);
        }
        table_list_free(&lists[side]);
    }
    free(partners);
    free(is_taken);
    return matches == 1;
}

static bool add_named(struct pairing *pairing, const struct diff_settings *settings,
                      const struct typed_table *table, struct error *err)
{
    const struct sql_name *name = &table->parsed[SOURCE];
    struct buffer bare = {0};
    if (name->quoted[name->count - 1])
        sql_add_name(&bare, name->parts[name->count - 1]);
    else
        buffer_add_text(&bare, name->parts[name->count - 1]);
    const char *own = buffer_text(&bare), *requests[2], *fallbacks[2];
    EACH_SIDE (side) {
        enum schema_lookup lookup = table->lookups[side];
        const char *typed = table->names[side];
        requests[side] = lookup == LOOKUP_OWN || lookup == LOOKUP_OWN_THEN_TYPED ? own : typed;
        fallbacks[side] = lookup == LOOKUP_TYPED_THEN_OWN   ? own
                          : lookup == LOOKUP_OWN_THEN_TYPED ? typed
                                                            : NULL;
    }
    struct table_pair *pair = pairing_add(pairing, settings, table->names[SOURCE], requests);
    bool ok = pairing_describe(pairing, pair, fallbacks, err);
    bool is_written_out = strcmp(table->text, table->names[SOURCE]) != 0;
    if (ok && pair->lacks_table && !is_written_out && has_two_databases(pairing, settings) &&
        find_alike(pairing, table, pair)) {
        free(pair->reason);
        pair->reason = NULL;
        pair->lacks_table = false;
        ok = pairing_describe(pairing, pair, NULL, err);
    }
    if (ok && pair->lacks_table) {
        enum side side = pair->lacking_side;
        const struct sql_name *asked = &table->parsed[side];
        bool has_schema = asked->count > 1 && table->lookups[side] != LOOKUP_OWN;
        ok = pairing_load_schemas(pairing, err);
        pair->needed_grant =
            schema_needed_grant(pairing, side, has_schema ? asked->parts[asked->count - 2] : NULL);
    }
    pair->origin = PAIR_NAMED;
    pairing_limit_memory(pairing, pair);
    buffer_free(&bare);
    return ok;
}

static bool add_parsed(struct pairing *pairing, const struct diff_settings *settings,
                       const struct typed_table *table, struct error *err)
{
    size_t any_table = 0, any_schema = 0;
    EACH_SIDE (side) {
        any_table += is_wildcard(&table->parsed[side], 0);
        any_schema += is_wildcard(&table->parsed[side], 1);
    }
    if (!any_table)
        return add_named(pairing, settings, table, err);
    if (any_table == 1 || any_schema == 1 || !has_two_databases(pairing, settings))
        return error_set(err, ERROR_USAGE,
                         "--table %s needs a schema of a database on each side, as in "
                         "'app.*=copy.*'",
                         table->text);
    if (any_schema)
        return schema_pairs_add_all(pairing, settings, err);
    size_t first = pairing->pairs.count;
    bool ok = schema_pairs_add(pairing, settings, table->schemas, table->lookups, table->text, err);
    for (size_t i = first; i < pairing->pairs.count; i++)
        pairing->pairs.items[i].origin = PAIR_OF_SCHEMA;
    return ok;
}

static bool add_typed(struct pairing *pairing, const struct diff_settings *settings,
                      const char *text, struct error *err)
{
    struct typed_table table = {.text = text};
    bool ok = parse_typed(&table, pairing, err) && add_parsed(pairing, settings, &table, err);
    EACH_SIDE (side) {
        sql_name_free(&table.parsed[side]);
        free(table.names[side]);
    }
    return ok;
}

static bool add_by_default(struct pairing *pairing, const struct diff_settings *settings,
                           struct error *err)
{
    if (has_two_databases(pairing, settings))
        return schema_pairs_add_all(pairing, settings, err);
    EACH_SIDE (side) {
        if (pairing_takes_names(pairing, settings, side))
            return schema_pairs_add_only_table(pairing, settings, side, err);
    }
    pairing_add(pairing, settings, NULL, (const char *[2]){0});
    return true;
}

void table_choice_expect(struct pairing *pairing, const struct diff_settings *settings)
{
    for (size_t i = 0; i < settings->choice.tables.count; i++) {
        char *names[2];
        split_typed(settings->choice.tables.items[i], names);
        EACH_SIDE (side) {
            lookahead_add(&pairing->lookaheads[side], names[side],
                          sided(&settings->choice.where, side));
            free(names[side]);
        }
    }
}

bool table_choice_add_pairs(struct pairing *pairing, const struct diff_settings *settings,
                            struct error *err)
{
    const struct strings *tables = &settings->choice.tables;
    if (!tables->count)
        return add_by_default(pairing, settings, err);
    if (!has_two_databases(pairing, settings) && tables->count > 1)
        return error_set(err, ERROR_USAGE, "a file or a query is one table; give one --table");
    for (size_t i = 0; i < tables->count; i++) {
        if (!add_typed(pairing, settings, tables->items[i], err))
            return false;
    }
    return true;
}

struct column_check {
    struct buffer flags; /* in folded case */
    struct table **tables;
    size_t count;
};

/* Keeps the names that the check can need: all, or those of the columns that the flags mention. */
static void keep_names(struct column_check *check, const struct table *table, bool keeps_all)
{
    struct table *kept = mem_alloc(1, sizeof *kept);
    struct buffer name = {0};
    kept->name = mem_string(table->name);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        name.length = 0;
        text_fold(&name, slice_of(column->name), FOLD_CASE);
        if (keeps_all || strstr(buffer_text(&check->flags), buffer_text(&name)))
            table_add_column(kept, column->name, NULL)->is_annotation = column->is_annotation;
    }
    buffer_free(&name);
    if (kept->column_count)
        *ARRAY_PUSH(check->tables, check->count) = kept;
    else
        table_free(kept);
}

/* It describes pairs only until every name has been found. */
bool table_choice_check_columns(struct pairing *pairing, const struct diff_settings *settings,
                                size_t first, struct error *err)
{
    struct column_check check = {0};
    for (size_t i = 0; i < settings->flags.count; i++)
        text_fold(&check.flags, slice_of(settings->flags.items[i]), FOLD_CASE);
    bool is_found = compare_check_names(&settings->compare, NULL, 0, err), ok = true;
    if (!is_found)
        pairing_expect(pairing, first);
    struct table_pairs next;
    for (size_t at = first; ok && !is_found && at < pairing->pairs.count; at += next.count) {
        ok = pairing_describe_next(pairing, at, &next, err);
        for (size_t i = 0; ok && i < next.count; i++) {
            struct table_pair *pair = &next.items[i];
            /* A table that could not be read might have had the column. */
            is_found |= pair->reason != NULL;
            EACH_SIDE (side) {
                if (!pair->reason)
                    keep_names(&check, pair->tables[side], at == first);
            }
            if (at > 0)
                pairing_limit_memory(pairing, pair);
        }
        if (ok && !is_found)
            is_found = compare_check_names(&settings->compare, check.tables, check.count, err);
    }
    for (size_t i = 0; i < check.count; i++)
        table_free(check.tables[i]);
    free(check.tables);
    buffer_free(&check.flags);
    return ok && is_found;
}
