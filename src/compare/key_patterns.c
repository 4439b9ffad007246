#include "compare/key_patterns.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/sorter.h"
#include "base/text.h"
#include "compare/samples.h"
#include "engine/dialect.h"
#include "value/cursor.h"

enum { MOST_EXTRA_KEYS = 4096 };

struct key_patterns {
    const struct layout *layout;
    uint64_t counts[2];              /* missing, extra */
    struct kept_key lowest, highest; /* of the missing */
    uint64_t extra_hashes[MOST_EXTRA_KEYS];
    struct sorter *loose_keys; /* [the key, loosely spelled][side][the key][its length: 4 bytes] */
    struct kept_key key;
    struct buffer text, folded, record;
};

struct key_patterns *key_patterns_new(const struct layout *layout, size_t memory)
{
    struct key_patterns *patterns = mem_alloc(1, sizeof *patterns);
    patterns->layout = layout;
    patterns->loose_keys = sorter_new(memory, 1, layout->plan->settings->work_dir);
    return patterns;
}

void key_patterns_free(struct key_patterns *patterns)
{
    struct buffer *buffers[] = {&patterns->lowest.packed, &patterns->highest.packed,
                                &patterns->key.packed,    &patterns->text,
                                &patterns->folded,        &patterns->record};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    sorter_free(patterns->loose_keys);
    free(patterns);
}

/* Without its letter case, Unicode form, white space, inner dashes and leading zeros. */
static void add_loosely(struct key_patterns *patterns, const struct rule *rule,
                        const struct value *canonical)
{
    struct buffer *out = &patterns->record;
    patterns->text.length = patterns->folded.length = 0;
    rule_format(&patterns->text, rule, canonical);
    text_fold(&patterns->folded, buffer_slice(&patterns->text), FOLD_CASE | FOLD_COMPATIBILITY);
    size_t start = out->length;
    for (struct slice rest = buffer_slice(&patterns->folded); rest.length;) {
        char c = *take_length(&rest, 1).data;
        bool is_first = out->length == start;
        if ((unsigned char)c > ' ' && (is_first ? c != '0' : c != '-'))
            buffer_add_char(out, c);
    }
    buffer_add_char(out, '\0');
}

bool key_patterns_add(struct key_patterns *patterns, const struct group *group, struct error *err)
{
    const struct layout *layout = patterns->layout;
    enum side side = group->counts[SOURCE] ? SOURCE : TARGET;
    const struct value *canonicals = group->rows[side].canonical;
    uint64_t earlier = patterns->counts[side]++;
    key_keep(&patterns->key, layout, canonicals);
    struct slice key = buffer_slice(&patterns->key.packed);
    if (side == TARGET && earlier < MOST_EXTRA_KEYS)
        patterns->extra_hashes[earlier] = hash_64(key);
    if (side == SOURCE && (!earlier || key_order(&patterns->lowest, layout, canonicals) > 0))
        key_keep(&patterns->lowest, layout, canonicals);
    if (side == SOURCE && (!earlier || key_order(&patterns->highest, layout, canonicals) < 0))
        key_keep(&patterns->highest, layout, canonicals);

    struct buffer *record = &patterns->record;
    record->length = 0;
    for (size_t i = 0; i < layout->key_count; i++)
        add_loosely(patterns, &layout->pairs[i].rules[SOURCE], &canonicals[i]);
    uint64_t prefix = hash_64(buffer_slice(record));
    uint32_t length = (uint32_t)key.length;
    buffer_add_char(record, (char)side);
    buffer_add_slice(record, key);
    buffer_add(record, &length, sizeof length);
    return sorter_add(patterns->loose_keys, 0, prefix, buffer_slice(record), err);
}

static void describe_packed(struct buffer *out, const struct layout *layout, struct slice packed)
{
    struct kept_key key = {{(char *)packed.data, packed.length, packed.length}};
    buffer_add_char(out, '\'');
    key_describe(out, &key, layout);
    buffer_add_char(out, '\'');
}

static bool find_respelled(struct key_patterns *patterns, struct arena *arena, struct json *entry,
                           uint64_t *respelled, struct error *err)
{
    struct buffer *loose = &patterns->folded, *missing = &patterns->key.packed, example = {0};
    uint64_t waiting = 0;
    struct sorted_record record;
    bool ok;
    while ((ok = sorter_next(patterns->loose_keys, &record, err)) && record.bytes.data) {
        uint32_t length;
        struct slice rest = record.bytes;
        memcpy(&length, rest.data + rest.length - sizeof length, sizeof length);
        struct slice spelling = take_length(&rest, rest.length - sizeof length - length - 1);
        struct slice key = {rest.data + 1, length};
        waiting = slice_equal(spelling, buffer_slice(loose)) ? waiting : 0;
        if (rest.data[0] == SOURCE) {
            waiting++;
            loose->length = missing->length = 0;
            buffer_add_slice(loose, spelling);
            buffer_add_slice(missing, key);
        } else if (waiting) {
            waiting--;
            if ((*respelled)++)
                continue;
            describe_packed(&example, patterns->layout, buffer_slice(missing));
            buffer_add_text(&example, " as ");
            describe_packed(&example, patterns->layout, key);
        }
    }
    if (*respelled) {
        char *detail = mem_format("%s missing key%s respelled in the target, such as %s",
                                  text_count(*respelled).text, *respelled == 1 ? " is" : "s are",
                                  buffer_text(&example));
        json_add_integer(arena, entry_add_finding(arena, entry, "keys_respelled", detail), "rows",
                         (int64_t)*respelled);
        free(detail);
    }
    buffer_free(&example);
    return ok;
}

/* Counts the keys that both sides have by their place relative to the range of missing keys. */
struct key_statistics {
    struct key_patterns *patterns;
    struct value *canonicals;
    struct scratch scratch;
    bool has_below, has_inside, has_above;
    const bool *sought; /* the one of those that ends the scan */
};

static int compare_hashes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static bool place_key(void *context, const struct value *cells)
{
    struct key_statistics *statistics = context;
    struct key_patterns *patterns = statistics->patterns;
    const struct layout *layout = patterns->layout;
    arena_reset(&statistics->scratch.arena);
    for (size_t i = 0; i < layout->key_count; i++)
        statistics->canonicals[i] =
            rule_read(&layout->pairs[i].rules[TARGET], &cells[i], &statistics->scratch);
    bool *place = key_order(&patterns->lowest, layout, statistics->canonicals) > 0
                      ? &statistics->has_below
                  : key_order(&patterns->highest, layout, statistics->canonicals) < 0
                      ? &statistics->has_above
                      : &statistics->has_inside;
    if (!*place) {
        key_keep(&patterns->key, layout, statistics->canonicals);
        uint64_t hash = hash_64(buffer_slice(&patterns->key.packed));
        *place = !bsearch(&hash, patterns->extra_hashes, patterns->counts[TARGET], sizeof hash,
                          compare_hashes);
    }
    return !*statistics->sought;
}

/* Scans the keys that meet the filter, which it frees, unless the answer is known. */
static bool seek_key(struct key_statistics *statistics, const bool *sought, char *filter)
{
    const struct layout *layout = statistics->patterns->layout;
    struct scan_request request = layout_scan(layout, TARGET);
    request.column_count = layout->key_count;
    request.filter = filter;
    statistics->sought = sought;
    struct error ignored; /* the verdict stands without this finding */
    bool ok = statistics->has_inside || *sought ||
              table_visit(layout->plan->tables[TARGET], &request, place_key, statistics, &ignored);
    free(filter);
    return ok;
}

static bool is_integer(const struct kept_key *key, int64_t *integer)
{
    struct value value;
    value_unpack(key->packed.data, &value);
    *integer = value.integer;
    return value.kind == VALUE_DECIMAL && !value.scale;
}

/* Over a slow link, the keys near the range are asked for first: they usually settle it. */
static bool place_keys(struct key_statistics *statistics)
{
    enum { NEAR = 1000 };
    const struct key_patterns *patterns = statistics->patterns;
    const struct layout *layout = patterns->layout;
    const struct sql_dialect *dialect = layout->plan->tables[TARGET]->source->dialect;
    const struct column *column = layout->pairs[0].columns[TARGET];
    int64_t lowest, highest;
    if (!layout->plan->settings->pushdown || !dialect || layout->key_count > 1 ||
        column->type.family != FAMILY_NUMBER || column->type.is_money || column->type.is_dynamic ||
        column->no_pushdown || layout->pairs[0].rules[TARGET].family != FAMILY_NUMBER ||
        !is_integer(&patterns->lowest, &lowest) || !is_integer(&patterns->highest, &highest))
        return seek_key(statistics, &statistics->has_inside, NULL);
    struct buffer quoted = {0};
    dialect->add_name(&quoted, column->name);
    const char *name = buffer_text(&quoted);
    bool ok =
        seek_key(statistics, &statistics->has_inside,
                 mem_format("(%s IS NULL OR %s BETWEEN %" PRId64 " AND %" PRId64 ")", name, name,
                            lowest - NEAR, highest + NEAR)) &&
        seek_key(statistics, &statistics->has_below, mem_format("%s < %" PRId64, name, lowest)) &&
        seek_key(statistics, &statistics->has_above, mem_format("%s > %" PRId64, name, highest));
    buffer_free(&quoted);
    return ok;
}

static void find_range(struct key_patterns *patterns, struct arena *arena, struct json *entry)
{
    const struct layout *layout = patterns->layout;
    qsort(patterns->extra_hashes, patterns->counts[TARGET], sizeof(uint64_t), compare_hashes);
    struct key_statistics statistics = {
        .patterns = patterns, .canonicals = mem_alloc(layout->key_count, sizeof(struct value))};
    if (place_keys(&statistics) && !statistics.has_inside &&
        (statistics.has_below || statistics.has_above)) {
        struct buffer detail = {0};
        buffer_addf(&detail, "the %s missing keys are one range, from ",
                    text_count(patterns->counts[SOURCE]).text);
        key_describe(&detail, &patterns->lowest, layout);
        buffer_add_text(&detail, " to ");
        key_describe(&detail, &patterns->highest, layout);
        buffer_add_text(&detail, !statistics.has_above   ? ": a lost tail"
                                 : !statistics.has_below ? ": a lost first batch"
                                                         : ": a lost batch");
        struct json *finding =
            entry_add_finding(arena, entry, "missing_range", buffer_text(&detail));
        json_add_integer(arena, finding, "rows", (int64_t)patterns->counts[SOURCE]);
        json_add_key(arena, finding, "first", &patterns->lowest, layout);
        json_add_key(arena, finding, "last", &patterns->highest, layout);
        buffer_free(&detail);
    }
    scratch_free(&statistics.scratch);
    free(statistics.canonicals);
}

bool key_patterns_report(struct key_patterns *patterns, struct arena *arena, struct json *entry,
                         struct error *err)
{
    uint64_t respelled = 0;
    if (patterns->counts[SOURCE] && patterns->counts[TARGET] &&
        !find_respelled(patterns, arena, entry, &respelled, err))
        return false;
    if (patterns->counts[SOURCE] > 1 && patterns->counts[TARGET] <= MOST_EXTRA_KEYS && !respelled &&
        !selection_is_partial(patterns->layout))
        find_range(patterns, arena, entry);
    return true;
}
