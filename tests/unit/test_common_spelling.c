#include "check.h"
#include "value/common_spelling.h"
#include "value/pack_row.h"

static void pick_characters(char *text, size_t length, const char *alphabet, uint64_t *seed)
{
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[next_random(seed) % strlen(alphabet)];
}

static bool read_number_plainly(const char *text, bool allows_point, struct value *number)
{
    const char *digits = text + (*text == '-');
    size_t whole = strspn(digits, "0123456789");
    const char *fraction = digits + whole + (digits[whole] == '.' && allows_point);
    size_t scale = strspn(fraction, "0123456789");
    if (!whole || (whole > 1 && *digits == '0') || fraction[scale])
        return false;
    int64_t coefficient = 0;
    for (const char *at = digits; *at; at++)
        coefficient = *at == '.' ? coefficient : coefficient * 10 + (*at - '0');
    *number = number_of_decimal(*text == '-' ? -coefficient : coefficient, (int32_t)scale, NULL);
    return true;
}

TEST(a_number_is_read_as_digit_by_digit)
{
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int i = 0; i < 300000; i++) {
        char text[12] = {0};
        size_t length = next_random(&seed) % sizeof text;
        pick_characters(text, length, i % 4 ? "000001234567899..-" : "01.9/:\xae\xb9\xff ", &seed);
        struct value found = {0}, expected = {0};
        bool is_number = read_number_plainly(text, i % 7, &expected);
        assert_int_equal(read_common_number(slice_of(text), i % 7, &found), is_number);
        assert_true(!is_number || value_identical(&found, &expected));
        accepted += is_number;
    }
    assert_true(accepted > 30000);
}

TEST(a_timestamp_is_read_only_if_it_prints_the_same)
{
    uint64_t seed = 2;
    struct buffer text = {0}, printed = {0};
    size_t refused = 0;
    for (int i = 0; i < 100000; i++) {
        struct value found = {0},
                     original =
                         value_timestamp((int64_t)(next_random(&seed) % 200000000000), 0, false);
        text.length = printed.length = 0;
        timestamp_format(&text, &original);
        assert_true(read_common_timestamp(buffer_slice(&text), &found));
        assert_true(value_identical(&found, &original));
        pick_characters(&text.data[1 + next_random(&seed) % 18], 1, "01236789,-/:;8 \xb1\xff",
                        &seed);
        if (!read_common_timestamp(buffer_slice(&text), &found)) {
            refused++;
            continue;
        }
        timestamp_format(&printed, &found);
        assert_string_equal(buffer_text(&printed), buffer_text(&text));
    }
    assert_true(refused > 30000);
    buffer_free(&text);
    buffer_free(&printed);
}

TEST(a_row_is_packed_as_its_values_are)
{
    struct value values[VALUE_ABSENT + 2];
    struct buffer each = {0}, all = {0};
    static const char text[100 + PACK_PADDING] = "some text";
    for (size_t length = 0; length <= 100; length++) {
        each.length = all.length = 0;
        for (unsigned kind = 0; kind < COUNT_OF(values); kind++) {
            values[kind] = kind > VALUE_ABSENT ? value_text((struct slice){0})
                                               : value_of_slice(kind, (struct slice){text, length});
            value_pack(&each, &values[kind]);
        }
        value_pack_row(&all, values, COUNT_OF(values), (struct slice){text, length % 3 * 50});
        assert_true(slice_equal(buffer_slice(&all), buffer_slice(&each)));
    }
    buffer_free(&each);
    buffer_free(&all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_is_read_as_digit_by_digit),
        cmocka_unit_test(a_timestamp_is_read_only_if_it_prints_the_same),
        cmocka_unit_test(a_row_is_packed_as_its_values_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
