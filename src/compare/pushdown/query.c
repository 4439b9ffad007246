#include "compare/pushdown/query.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/arena_text.h"
#include "engine/engine.h"

struct query_writer {
    const struct row_spelling *spelling;
    enum side side;
    const struct table *table;
    const struct pushdown_sql *sql;
    uint64_t period; /* of a key's number, after which the buckets repeat */
    struct arena arena;
};

static struct query_writer writer_of(const struct row_spelling *spelling, enum side side)
{
    const struct table *table = spelling->layout->plan->tables[side];
    return (struct query_writer){.spelling = spelling,
                                 .side = side,
                                 .table = table,
                                 .sql = table->source->engine->pushdown,
                                 .period = (uint64_t)spelling->bucket_count * KEYS_IN_RUN};
}

/* Whether the rule changes the column's values in no way that the patterns lack. */
static bool reads_plainly(const struct rule *rule, const struct type *type, enum spelling_form form)
{
    if (type->is_dynamic || rule->is_array != type->is_array)
        return false;
    if (form == FORM_AS_READ)
        return true;
    if (rule->notation || (rule->zone && !type->is_zoned) || rule->other_zone ||
        rule->float_bits != type->float_bits)
        return false;
    return rule->family == type->family || form == FORM_OF_UUID ||
           (rule->family == FAMILY_BOOLEAN && type->family == FAMILY_NUMBER);
}

const char *pushdown_pattern(const struct row_spelling *spelling, enum side side, size_t pair)
{
    const struct table *table = spelling->layout->plan->tables[side];
    const struct pushdown_sql *sql = table->source->engine->pushdown;
    const struct column *column = spelling->layout->pairs[pair].columns[side];
    enum spelling_form form = spelling->forms[pair];
    if (!sql || !reads_plainly(&spelling->layout->pairs[pair].rules[side], &column->type, form))
        return NULL;
    return sql->spelling(table, column, form);
}

static bool holds_integers(const struct row_spelling *spelling, enum side side, size_t index)
{
    const struct pair *pair = &spelling->layout->pairs[index];
    const struct type *type = &pair->columns[side]->type;
    bool is_whole = type->integer_bits || (type->has_scale && type->precision && !type->scale);
    return pair->rules[side].family == FAMILY_NUMBER && is_whole &&
           !pair->columns[side]->no_pushdown && pushdown_pattern(spelling, side, index);
}

bool pushdown_has_integer_key(const struct row_spelling *spelling, enum side side)
{
    for (size_t i = 0; i < spelling->layout->key_count; i++) {
        if (!holds_integers(spelling, side, i))
            return false;
    }
    return spelling->layout->key_count;
}

/* A selection's filter lets through the keys that it cannot place. add_unplaced must know them. */
bool pushdown_can_select(const struct row_spelling *spelling, enum side side)
{
    const struct layout *layout = spelling->layout;
    const struct shard *shard = &layout->selection.shard;
    char *of_shard = shard->count > 1 ? shard_condition(shard, layout, side) : NULL;
    char *of_sample = sampling_condition(layout, &layout->sampling, side);
    bool can = (shard->count <= 1 || of_shard) && (!layout->sampling.ceiling || of_sample);
    free(of_shard);
    free(of_sample);
    for (size_t i = 0; layout->selection.filters[side] && i < layout->key_count; i++)
        can &= spelling->forms[i] != FORM_OF_NUMBER || holds_integers(spelling, side, i);
    return can;
}

static const char *fill(struct query_writer *writer, const char *pattern, const char *operand)
{
    struct buffer sql = {0};
    sql_add_pattern(&sql, pattern, operand);
    return arena_take_text(&writer->arena, &sql);
}

static const char *column_name(struct query_writer *writer, size_t pair)
{
    struct buffer name = {0};
    writer->table->source->dialect->add_name(
        &name, writer->spelling->layout->pairs[pair].columns[writer->side]->name);
    return arena_take_text(&writer->arena, &name);
}

static const char *field(struct query_writer *writer, size_t pair)
{
    const struct row_spelling *spelling = writer->spelling;
    const struct rule *rule = &spelling->layout->pairs[pair].rules[writer->side];
    enum spelling_form form = spelling->forms[pair];
    const char *name = column_name(writer, pair);
    const char *value = fill(writer, pushdown_pattern(spelling, writer->side, pair), name);
    bool trims = form == FORM_OF_TEXT && rule->trims_padding;
    bool empty_is_null = (form == FORM_OF_TEXT || form == FORM_OF_BYTES) && rule->empty_is_null;
    if (trims)
        value = fill(writer, writer->sql->trimmed, value);
    struct buffer sql = {0};
    buffer_addf(&sql, "CASE WHEN %s THEN '%s'", fill(writer, writer->sql->is_null, name),
                spelling->null_mark);
    /* To some engines, empty text is NULL. */
    if (trims || empty_is_null)
        buffer_addf(&sql, " WHEN %s THEN '%s'", fill(writer, writer->sql->is_empty, value),
                    empty_is_null ? spelling->null_mark : "");
    buffer_addf(&sql, " ELSE COALESCE(%s, '%s') END", value, spelling->unspelled[writer->side]);
    return arena_take_text(&writer->arena, &sql);
}

static const char *join(struct query_writer *writer, const char *const *texts, size_t count)
{
    const char *separator = arena_format(&writer->arena, "'%s'", writer->spelling->separator);
    struct buffer sql = {0};
    for (size_t i = 0; i < count; i++) {
        sql_add_pattern(&sql, i ? writer->sql->join_between : writer->sql->join_start, separator);
        buffer_add_text(&sql, texts[i]);
    }
    sql_add_pattern(&sql, writer->sql->join_end, separator);
    return arena_take_text(&writer->arena, &sql);
}

static const char *digest_of_fields(struct query_writer *writer, size_t fields)
{
    size_t count = fields + 1, longest = writer->sql->longest_join;
    const char **texts = arena_array(&writer->arena, count, sizeof *texts);
    texts[0] = "''";
    for (size_t i = 0; i < fields; i++)
        texts[i + 1] = field(writer, i);
    while (longest && count > longest) {
        count -= longest - 1;
        texts[count - 1] = join(writer, &texts[count - 1], longest);
    }
    const char *row = join(writer, texts, count);
    if (writer->sql->utf8)
        row = fill(writer, writer->sql->utf8(writer->table), row);
    return fill(writer, writer->sql->digest, row);
}

/* A NULL would drop out of a sum. In its place goes a number that differs between the sides. */
static const char *word_of(struct query_writer *writer, size_t index, const char *digest)
{
    return arena_format(&writer->arena, "COALESCE(%s, %d)",
                        fill(writer, writer->sql->words[index], digest), writer->side + 1);
}

static const char *remainder_of(struct query_writer *writer, const char *number)
{
    return arena_format(&writer->arena, "ABS(MOD(%s, %" PRIu64 "))", number, writer->period);
}

/* Equal for equal keys. If `is_distinctive`, it is seldom equal for others. */
static const char *key_number(struct query_writer *writer, bool is_distinctive)
{
    const struct layout *layout = writer->spelling->layout;
    if (writer->spelling->basis != BUCKET_BY_INTEGERS)
        return word_of(
            writer, 0,
            digest_of_fields(writer, layout->key_count ? layout->key_count : layout->pair_count));
    const char *number = fill(writer, "COALESCE(@, 0)", column_name(writer, 0));
    if (is_distinctive)
        return number;
    number = remainder_of(writer, number);
    for (size_t i = 1; i < layout->key_count; i++) {
        const char *part = fill(writer, "COALESCE(@, 0)", column_name(writer, i));
        number = arena_format(&writer->arena, "MOD(%s * %" PRIu64 " + %s, %" PRIu64 ")", number,
                              KEY_MULTIPLIER, remainder_of(writer, part), writer->period);
    }
    return number;
}

static const char *bucket_of(struct query_writer *writer, const char *number)
{
    return fill(writer, writer->sql->run, remainder_of(writer, number));
}

static void add_unplaced(struct buffer *out, struct query_writer *writer)
{
    const struct layout *layout = writer->spelling->layout;
    for (size_t i = 0; i < layout->key_count; i++) {
        buffer_add_text(out, i ? " OR " : "");
        sql_add_pattern(out, "@ IS NULL", column_name(writer, i));
    }
    if (layout->selection.shard.is_by_range && writer->spelling->forms[0] == FORM_OF_NUMBER)
        sql_add_pattern(out, " OR @ = 0 OR @ >= 9223372036854775807 OR @ <= -9223372036854775807",
                        column_name(writer, 0));
}

static void add_digests(struct buffer *out, struct query_writer *writer, bool counts_keys)
{
    const struct layout *layout = writer->spelling->layout;
    buffer_addf(out, "SELECT %s AS row_digest", digest_of_fields(writer, layout->pair_count));
    if (layout->key_count)
        buffer_addf(out, ", %s AS key_number", key_number(writer, counts_keys));
    const char *filter = layout->selection.filters[writer->side];
    if (filter) {
        buffer_add_text(out, ", CASE WHEN ");
        add_unplaced(out, writer);
        buffer_add_text(out, " THEN 1 END AS is_unplaced");
    }
    buffer_addf(out, " FROM %s%s", table_only(writer->table), writer->table->sql);
    if (writer->sql->add_snapshot)
        writer->sql->add_snapshot(out, writer->table);
    sql_add_where(out, writer->table->where, filter);
    if (writer->sql->unmerged)
        buffer_addf(out, " %s", writer->sql->unmerged);
}

char *pushdown_sums_query(const struct row_spelling *spelling, enum side side, bool counts_keys)
{
    struct query_writer writer = writer_of(spelling, side);
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT bucket, COUNT(*) AS row_count");
    for (size_t i = 0; i < 2; i++)
        buffer_addf(&sql, ", %s AS sum_%zu",
                    fill(&writer, writer.sql->sum, word_of(&writer, i, "row_digest")), i);
    if (counts_keys)
        buffer_add_text(&sql, ", COUNT(DISTINCT key_number) AS key_count");
    bool selects = spelling->layout->selection.filters[side];
    if (selects)
        buffer_add_text(&sql, ", COUNT(is_unplaced) AS unplaced_count");
    const char *number =
        spelling->layout->key_count ? "key_number" : word_of(&writer, 0, "row_digest");
    buffer_addf(&sql, " FROM (SELECT %s AS bucket, row_digest%s%s FROM (",
                bucket_of(&writer, number), counts_keys ? ", key_number" : "",
                selects ? ", is_unplaced" : "");
    add_digests(&sql, &writer, counts_keys);
    buffer_add_text(&sql, ") digests) placed GROUP BY bucket");
    arena_free(&writer.arena);
    return buffer_take(&sql);
}

char *pushdown_filter(const struct row_spelling *spelling, enum side side, const bool *is_chosen)
{
    struct query_writer writer = writer_of(spelling, side);
    const char *bucket = bucket_of(&writer, key_number(&writer, false));
    size_t longest = writer.sql->longest_list ? writer.sql->longest_list : SIZE_MAX, listed = 0;
    struct buffer sql = {0};
    if (spelling->layout->selection.filters[side])
        buffer_addf(&sql, "%s AND ", spelling->layout->selection.filters[side]);
    for (uint32_t i = 0; i < spelling->bucket_count; i++) {
        if (!is_chosen[i])
            continue;
        if (listed % longest)
            buffer_add_char(&sql, ',');
        else
            buffer_addf(&sql, "%s%s IN (", listed ? ") OR " : "(", bucket);
        buffer_addf(&sql, "%" PRIu32, i);
        listed++;
    }
    buffer_add_text(&sql, "))");
    arena_free(&writer.arena);
    return buffer_take(&sql);
}
