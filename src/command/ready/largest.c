/* The largest value of each column that a sequence numbers. One statement asks for many tables. */
#include <stdlib.h>

#include "command/ready/ready.h"
#include "engine/dialect.h"
#include "engine/recovery.h"

enum { MOST_IN_A_STATEMENT = 100 };

void largest_expect(struct ready *ready, enum side side, size_t pair,
                    const struct db_object *sequence)
{
    *ARRAY_PUSH(ready->numbered.items, ready->numbered.count) =
        (struct numbered_column){.side = side,
                                 .pair = pair,
                                 .name = arena_format(&ready->scope.arena, "%s", sequence->columns),
                                 .sign = *sequence->step == '-' ? -1 : 1};
}

static void add_select(struct buffer *sql, const struct table *table, const char *column, int sign)
{
    buffer_addf(sql, "SELECT %s(", sign > 0 ? "MAX" : "MIN");
    table->source->dialect->add_name(sql, column);
    buffer_addf(sql, ") AS largest FROM %s", table->sql);
}

/* After a failure each column is asked for by itself, so that only its table gets the reason. */
static void ask_together(struct ready *ready, enum side side, struct numbered_column **columns,
                         size_t count)
{
    struct buffer sql = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&sql, i ? ", (" : "SELECT (");
        add_select(&sql, ready->pairing->pairs.items[columns[i]->pair].tables[side],
                   columns[i]->name, columns[i]->sign);
        buffer_addf(&sql, ") AS c%zu", i);
    }
    struct strings cells = {0};
    struct error ignored;
    if (source_query_texts(ready->pairing->sources[side], buffer_text(&sql), &cells, &ignored)) {
        for (size_t i = 0; i < size_min(count, cells.count); i++)
            columns[i]->largest = arena_format(&ready->scope.arena, "%s", cells.items[i]);
    }
    strings_free(&cells);
    buffer_free(&sql);
}

static const struct column *find_column(const struct ready *ready,
                                        const struct numbered_column *numbered)
{
    const struct table *table = ready->pairing->pairs.items[numbered->pair].tables[numbered->side];
    if (!table || table->is_query || !table->source->ops->describe_many)
        return NULL;
    size_t index = table_find_column(table, numbered->name);
    bool is_number =
        index < table->column_count && table->columns[index].type.family == FAMILY_NUMBER;
    return is_number ? &table->columns[index] : NULL;
}

void largest_read_ahead(struct ready *ready, size_t first_pair, size_t pair_count)
{
    EACH_SIDE (side) {
        struct numbered_column *waiting[MOST_IN_A_STATEMENT];
        size_t count = 0;
        for (size_t i = 0; i < ready->numbered.count; i++) {
            struct numbered_column *numbered = &ready->numbered.items[i];
            if (numbered->side != side)
                continue;
            bool is_next = numbered->pair >= first_pair && numbered->pair < first_pair + pair_count;
            numbered->column = is_next ? find_column(ready, numbered) : NULL;
            if (numbered->column)
                waiting[count++] = numbered;
            if (count == MOST_IN_A_STATEMENT) {
                ask_together(ready, side, waiting, count);
                count = 0;
            }
        }
        if (count > 1)
            ask_together(ready, side, waiting, count);
    }
}

const char *largest_read(struct ready *ready, const struct table *table,
                         const struct column *column, int sign, struct error *err)
{
    for (size_t i = 0; i < ready->numbered.count; i++) {
        const struct numbered_column *numbered = &ready->numbered.items[i];
        if (numbered->column == column && numbered->sign == sign && numbered->largest)
            return numbered->largest;
    }
    struct buffer sql = {0};
    struct strings cells = {0};
    add_select(&sql, table, column->name, sign);
    bool ok = source_recover(table->source, err) &&
              source_query_texts(table->source, buffer_text(&sql), &cells, err);
    const char *largest = arena_format(&ready->arena, "%s", cells.count ? cells.items[0] : "");
    strings_free(&cells);
    buffer_free(&sql);
    return ok ? largest : NULL;
}
