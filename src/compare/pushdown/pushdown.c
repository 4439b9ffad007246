#include "compare/pushdown/pushdown.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/threads.h"
#include "compare/pushdown/choice.h"
#include "compare/pushdown/query.h"
#include "engine/recovery.h"

enum {
    CHECKED_BUCKETS = 3,
    QUICKLY_FILTERED_ROWS = 4000000,
    MOST_WARNINGS = 20,
};

/* Readers add to these from their threads. The sums count modulo 2 to the WORD_BITS. */
struct bucket {
    _Atomic uint64_t rows, words[2];
};

struct pushdown {
    struct pushdown_choice choice;
    struct bucket *given[2], *streamed[2];
    /* For each bucket. A server's sums are inexact if some of its rows may be of another shard. */
    bool *may_repeat, *is_inexact[2], *is_chosen;
    uint32_t differing, chosen;
    atomic_bool has_misplaced_row[2]; /* the server put it in another bucket than we do */
    struct buffer *texts;             /* for each of the reader's workers */
    struct reading *caller;
};

static void pushdown_free(struct pushdown *pushdown)
{
    for (unsigned i = 0; pushdown->texts && i < reader_workers(pushdown->choice.spelling.layout);
         i++)
        buffer_free(&pushdown->texts[i]);
    free(pushdown->texts);
    EACH_SIDE (side) {
        free(pushdown->given[side]);
        free(pushdown->streamed[side]);
        free(pushdown->is_inexact[side]);
    }
    free(pushdown->may_repeat);
    free(pushdown->is_chosen);
    pushdown_choice_free(&pushdown->choice);
}

static void bucket_add(struct bucket *bucket, uint64_t rows, const uint64_t words[2])
{
    atomic_fetch_add_explicit(&bucket->rows, rows, memory_order_relaxed);
    for (size_t i = 0; i < 2; i++)
        atomic_fetch_add_explicit(&bucket->words[i], words[i], memory_order_relaxed);
}

/* Each sum goes in the high bits of a half, so that totals of these add up too. */
static struct totals bucket_totals(const struct bucket *bucket)
{
    uint64_t high = bucket->words[0] << (64 - WORD_BITS),
             low = bucket->words[1] << (64 - WORD_BITS);
    return (struct totals){bucket->rows, (uint128)high << 64 | low};
}

static bool buckets_equal(const struct bucket *a, const struct bucket *b)
{
    return totals_equal(bucket_totals(a), bucket_totals(b));
}

/* Engines give a whole number in various kinds. */
static bool read_whole(const struct value *cell, uint64_t *number)
{
    struct decimal decimal = {0};
    bool is_number = cell->kind == VALUE_TEXT ? decimal_parse(&decimal, value_slice(cell))
                                              : decimal_set(&decimal, cell);
    if (is_number)
        decimal_reduce(&decimal);
    int128 whole = decimal.small;
    for (; decimal.scale < 0 && !(whole >> WORD_BITS); decimal.scale++)
        whole *= 10;
    *number = (uint64_t)whole;
    bool is_whole = is_number && !decimal.big && !decimal.scale && !(whole >> WORD_BITS);
    decimal_free(&decimal);
    return is_whole;
}

struct server_sums {
    struct pushdown *pushdown;
    enum side side;
    bool is_malformed;
};

static bool take_bucket(void *context, const struct value *cells)
{
    struct server_sums *sums = context;
    struct pushdown *pushdown = sums->pushdown;
    bool counts_keys = pushdown->choice.counts_keys[sums->side];
    bool selects = pushdown->choice.spelling.layout->selection.filters[sums->side];
    uint64_t numbers[SUMS_OPTIONAL + 2] = {0};
    for (size_t i = 0; i < (size_t)SUMS_OPTIONAL + counts_keys + selects; i++)
        sums->is_malformed |= !read_whole(&cells[i], &numbers[i]);
    uint64_t bucket = numbers[SUMS_BUCKET];
    sums->is_malformed |= bucket >= pushdown->choice.spelling.bucket_count;
    if (sums->is_malformed)
        return false;
    bucket_add(&pushdown->given[sums->side][bucket], numbers[SUMS_ROWS], &numbers[SUMS_WORDS]);
    if (counts_keys && numbers[SUMS_OPTIONAL] != numbers[SUMS_ROWS])
        pushdown->may_repeat[bucket] = true;
    pushdown->is_inexact[sums->side][bucket] |= numbers[SUMS_OPTIONAL + counts_keys] > 0;
    return true;
}

static bool add_given_rows(void *context, const struct rows *rows, struct error *err)
{
    (void)err;
    struct pushdown *pushdown = context;
    struct buffer text = pushdown->texts[rows->worker];
    for (size_t row = 0; row < rows->batch->rows; row++) {
        struct row_hash hash = spelling_hash_row(&pushdown->choice.spelling, rows, row, &text);
        bucket_add(&pushdown->given[rows->side][hash.bucket], 1, hash.words);
    }
    buffer_reset(&text);
    pushdown->texts[rows->worker] = text;
    return true;
}

static bool sum_side(struct parallel *parallel, unsigned side, struct error *err)
{
    struct pushdown *pushdown = parallel->context;
    const struct layout *layout = pushdown->choice.spelling.layout;
    if (!pushdown->choice.is_hashed[side]) {
        struct reading reading = {
            .layout = layout, .stage = "hashing", .consume = add_given_rows, .context = pushdown};
        reading.skips[!side] = true;
        bool ok = reader_run(&reading, err);
        pushdown->caller->skipped_blanks[side] = reading.skipped_blanks[side];
        return ok;
    }
    struct server_sums sums = {.pushdown = pushdown, .side = side};
    char *query =
        pushdown_sums_query(&pushdown->choice.spelling, side, pushdown->choice.counts_keys[side]);
    bool ok = source_query(layout->plan->tables[side]->source, query, take_bucket, &sums, err);
    free(query);
    if (ok && sums.is_malformed)
        ok = error_set(err, ERROR_READ, "the server's sums are not whole numbers");
    return ok || error_wrap(err, "%s", side_name(side));
}

/* The buckets that are only checked start from one that the salt picks. */
static void choose_buckets(struct pushdown *pushdown)
{
    uint32_t count = pushdown->choice.spelling.bucket_count;
    for (uint32_t i = 0; i < count; i++) {
        pushdown->is_chosen[i] =
            pushdown->may_repeat[i] || pushdown->is_inexact[SOURCE][i] ||
            pushdown->is_inexact[TARGET][i] ||
            !buckets_equal(&pushdown->given[SOURCE][i], &pushdown->given[TARGET][i]);
        pushdown->differing += pushdown->is_chosen[i];
    }
    uint64_t random = hash_64(slice_of(pushdown->choice.spelling.salt));
    uint64_t at = (uint32_t)random, step = 1 + (random >> 32) % (FEWEST_BUCKETS - 1);
    pushdown->chosen = pushdown->differing;
    for (uint32_t i = 0; i < count && pushdown->chosen < pushdown->differing + CHECKED_BUCKETS;
         i++) {
        at = (at + step) % count;
        if (pushdown->is_chosen[at] || !pushdown->given[SOURCE][at].rows)
            continue;
        pushdown->is_chosen[at] = true;
        pushdown->chosen++;
    }
    /* Even an empty table is scanned, as a scan makes sure that nothing hides its rows. */
    if (!pushdown->chosen) {
        pushdown->is_chosen[0] = true;
        pushdown->chosen++;
    }
}

static bool pass_row_on(const struct reading *caller, const struct rows *rows, size_t row,
                        struct error *err)
{
    size_t width = rows->batch->columns;
    struct batch batch = {.columns = width,
                          .rows = 1,
                          .cells = &rows->batch->cells[row * width],
                          .locators = &rows->batch->locators[row]};
    struct rows one = *rows;
    one.batch = &batch;
    one.canonicals += row * width;
    one.digests += row;
    return caller->consume(caller->context, &one, err);
}

static bool add_streamed_rows(void *context, const struct rows *rows, struct error *err)
{
    struct pushdown *pushdown = context;
    struct buffer text = pushdown->texts[rows->worker];
    bool ok = true;
    for (size_t row = 0; ok && row < rows->batch->rows; row++) {
        struct row_hash hash = spelling_hash_row(&pushdown->choice.spelling, rows, row, &text);
        if (!pushdown->is_chosen[hash.bucket]) {
            if (pushdown->choice.is_hashed[rows->side])
                pushdown->has_misplaced_row[rows->side] = true;
            continue;
        }
        buffer_reset(&text);
        bucket_add(&pushdown->streamed[rows->side][hash.bucket], 1, hash.words);
        ok = !pushdown->differing || pass_row_on(pushdown->caller, rows, row, err);
    }
    buffer_reset(&text);
    pushdown->texts[rows->worker] = text;
    return ok;
}

/* A side whose rows we hashed needs no check, so it is read again only for differences. */
static bool is_read_again(const struct pushdown *pushdown, enum side side)
{
    return pushdown->choice.is_hashed[side] || pushdown->differing;
}

/* Whether the scan is over sooner than more connections could be opened. */
static bool is_quick_to_filter(const struct pushdown *pushdown)
{
    const struct layout *layout = pushdown->choice.spelling.layout;
    bool is_quick = pushdown->choice.spelling.basis == BUCKET_BY_INTEGERS;
    EACH_SIDE (side) {
        bool is_filtered = layout->selection.filters[side] &&
                           layout->plan->tables[side]->estimated_rows < QUICKLY_FILTERED_ROWS;
        is_quick &= is_filtered || !is_read_again(pushdown, side);
    }
    return is_quick;
}

static bool stream_buckets(struct pushdown *pushdown, struct layout *layout,
                           uint64_t restored_blanks[2], struct error *err)
{
    const struct row_spelling *spelling = &pushdown->choice.spelling;
    struct reading reading = {
        .layout = layout, .stage = "reading", .consume = add_streamed_rows, .context = pushdown};
    struct selection own = layout->selection;
    EACH_SIDE (side) {
        reading.skips[side] = !is_read_again(pushdown, side);
        if (pushdown->choice.is_hashed[side] ||
            (spelling->basis == BUCKET_BY_INTEGERS && pushdown_has_integer_key(spelling, side)))
            layout->selection.filters[side] = pushdown_filter(spelling, side, pushdown->is_chosen);
    }
    const struct plan *whole = layout->plan;
    struct compare_settings settings = *whole->settings;
    struct plan plan = *whole;
    plan.settings = &settings;
    settings.jobs = is_quick_to_filter(pushdown) ? 1 : settings.jobs;
    layout->plan = &plan;
    bool ok = reader_run(&reading, err);
    layout->plan = whole;
    EACH_SIDE (side) {
        if (layout->selection.filters[side] != own.filters[side])
            free(layout->selection.filters[side]);
        layout->selection.filters[side] = own.filters[side];
        uint64_t *skipped = &pushdown->caller->skipped_blanks[side];
        restored_blanks[side] = reading.skips[side] ? 0 : *skipped - reading.skipped_blanks[side];
        *skipped -= restored_blanks[side];
    }
    return ok;
}

/* A file's blank rows may have become rows of NULLs since it was summed. */
static bool check_side(struct pushdown *pushdown, enum side side, uint64_t restored_blanks)
{
    struct totals *totals = &pushdown->caller->totals[side];
    uint32_t wrong = 0;
    uint64_t surplus = 0;
    for (uint32_t i = 0; i < pushdown->choice.spelling.bucket_count; i++) {
        const struct bucket *given = &pushdown->given[side][i], *bucket = given;
        if (pushdown->is_chosen[i] && is_read_again(pushdown, side))
            bucket = &pushdown->streamed[side][i];
        if (!pushdown->is_inexact[side][i]) {
            wrong += !buckets_equal(bucket, given);
            surplus += bucket->rows - given->rows;
        }
        struct totals part = bucket_totals(bucket);
        totals->rows += part.rows;
        totals->hash =
            ((totals->hash >> 64) + (part.hash >> 64)) << 64 | (uint64_t)(totals->hash + part.hash);
    }
    if (wrong == (restored_blanks > 0) && surplus == restored_blanks &&
        !pushdown->has_misplaced_row[side])
        return true;
    pushdown_add_reason(&pushdown->choice, "the %s's rows do not add up to the sums that it gave",
                        side_name(side));
    return false;
}

/* After a failed read. If the fault is not in our SQL, the scan of the whole table meets it too. */
static bool stream_instead(struct pushdown *pushdown, const char *step, struct error *err)
{
    struct table *const *tables = pushdown->choice.spelling.layout->plan->tables;
    if (source_is_broken(tables[SOURCE]->source) || source_is_broken(tables[TARGET]->source)) {
        err->kind = ERROR_READ;
        return false;
    }
    error_drop_advice(err);
    pushdown_add_reason(&pushdown->choice, "%s failed: %s", step, err->text);
    return true;
}

static bool compare_buckets(struct pushdown *pushdown, struct layout *layout, bool *is_done,
                            struct error *err)
{
    uint32_t count = pushdown->choice.spelling.bucket_count;
    EACH_SIDE (side) {
        pushdown->given[side] = mem_alloc(count, sizeof(struct bucket));
        pushdown->streamed[side] = mem_alloc(count, sizeof(struct bucket));
        pushdown->is_inexact[side] = mem_alloc(count, sizeof(bool));
    }
    pushdown->may_repeat = mem_alloc(count, sizeof(bool));
    pushdown->is_chosen = mem_alloc(count, sizeof(bool));
    pushdown->texts = mem_alloc(reader_workers(layout), sizeof(struct buffer));
    if (layout->plan->progress)
        layout->plan->progress->stage = "hashing";
    if (!spelling_draw_salt(&pushdown->choice.spelling, err))
        return false;
    if (!parallel_run(&(struct parallel){.work = sum_side, .context = pushdown}, 2, err))
        return stream_instead(pushdown, "hashing", err);
    choose_buckets(pushdown);
    if (pushdown->differing > count / 2) {
        pushdown_add_reason(&pushdown->choice, "most buckets differ");
        return true;
    }
    uint64_t restored_blanks[2];
    if (!stream_buckets(pushdown, layout, restored_blanks, err))
        return stream_instead(pushdown, "reading the chosen buckets", err);
    *is_done = check_side(pushdown, SOURCE, restored_blanks[SOURCE]) &&
               check_side(pushdown, TARGET, restored_blanks[TARGET]);
    return true;
}

static void report(struct pushdown *pushdown, const struct layout *layout, bool is_done)
{
    struct arena *arena = layout->result->arena;
    struct json *figures = json_add(arena, layout->result->detail, "pushdown", JSON_OBJECT);
    struct json *sides = json_add(arena, figures, "hashed_by_server", JSON_ARRAY);
    EACH_SIDE (side) {
        if (is_done && pushdown->choice.is_hashed[side])
            json_add_text(arena, sides, NULL, side_name(side));
    }
    if (is_done) {
        json_add_text(arena, figures, "salt", pushdown->choice.spelling.salt);
        json_add_integer(arena, figures, "buckets", pushdown->choice.spelling.bucket_count);
        json_add_integer(arena, figures, "differing_buckets", pushdown->differing);
        json_add_integer(arena, figures, "checked_buckets", pushdown->chosen);
    }
    if (!pushdown->choice.reasons.length)
        return;
    const char *reasons = buffer_text(&pushdown->choice.reasons);
    json_add_text(arena, figures, "streamed_because", reasons);
    static atomic_uint warnings;
    struct table *const *tables = layout->plan->tables;
    if (tables[SOURCE]->is_read_ahead || tables[TARGET]->is_read_ahead)
        return; /* that was the faster way */
    unsigned number = ++warnings;
    if (number <= MOST_WARNINGS)
        log_line(LOG_WARNING, "%s: --pushdown %s, as %s%s", layout->name,
                 is_done ? "was used on one side only" : "was not used", reasons,
                 number == MOST_WARNINGS ? "; the evidence has any further such tables" : "");
}

bool pushdown_read(struct layout *layout, struct reading *reading, bool *is_done, struct error *err)
{
    struct pushdown pushdown = {.caller = reading};
    *is_done = false;
    bool ok = !pushdown_choose(&pushdown.choice, layout) ||
              compare_buckets(&pushdown, layout, is_done, err);
    if (ok)
        report(&pushdown, layout, *is_done);
    pushdown_free(&pushdown);
    return ok;
}
