#include "base/sorter_feed.h"
#include "check.h"

enum { WRITERS = 3 };

/* Prefixes repeat, and include the largest, which the merge also uses for a run that has ended. */
static struct sorter *fill(size_t count, size_t memory, uint64_t *sum)
{
    struct sorter *sorter = sorter_new(memory, WRITERS, NULL);
    uint64_t seed = count;
    struct error err;
    for (size_t i = 0; i < count; i++) {
        uint64_t words[] = {next_random(&seed), next_random(&seed)};
        uint64_t prefix = i % 5 ? words[1] % 1000 << 54 : UINT64_MAX;
        *sum += words[0];
        assert_true(sorter_add(sorter, i % WRITERS, prefix,
                               (struct slice){(const char *)words, sizeof words}, &err));
    }
    return sorter;
}

static void check_order(size_t count, size_t memory, bool uses_thread)
{
    uint64_t sum = 0, last[3] = {0};
    struct sorter *sorter = fill(count, memory, &sum);
    struct sorter_feed *feed = sorter_feed_new(sorter, uses_thread);
    struct sorted_record record;
    struct error err;
    for (size_t i = 0; i < count; i++) {
        assert_true(sorter_feed_next(feed, &record, &err));
        assert_int_equal(record.bytes.length, 16);
        assert_true(record.prefix > last[0] ||
                    (record.prefix == last[0] && memcmp(record.bytes.data, &last[1], 16) > 0));
        last[0] = record.prefix;
        memcpy(&last[1], record.bytes.data, 16);
        sum -= last[1];
    }
    for (int i = 0; i < 2; i++) {
        assert_true(sorter_feed_next(feed, &record, &err));
        assert_null(record.bytes.data);
    }
    assert_int_equal(sum, 0);
    sorter_feed_free(feed);
    sorter_free(sorter);
}

TEST(every_record_comes_back_in_order)
{
    static const size_t counts[] = {0, 1, 2, 4096 /* one whole block */, 4097, 30000};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        check_order(counts[i / 2], 1 << 16, i % 2);
        check_order(counts[i / 2], 1 << 20, i % 2);
        check_order(counts[i / 2], 1 << 24, i % 2);
    }
}

TEST(a_feed_may_be_left_early)
{
    uint64_t sum = 0;
    struct sorter *sorter = fill(30000, 1 << 24, &sum);
    struct sorter_feed *feed = sorter_feed_new(sorter, true);
    struct sorted_record record;
    struct error err;
    assert_true(sorter_feed_next(feed, &record, &err));
    assert_non_null(record.bytes.data);
    sorter_feed_free(feed);
    sorter_free(sorter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_record_comes_back_in_order),
        cmocka_unit_test(a_feed_may_be_left_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
