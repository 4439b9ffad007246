#include "check.h"
#include "engine/file/fields.h"

static const struct syntax COMMAS = {.delimiter = ',', .newline = '\n'};

static void fill_with_syntax(char *text, size_t length, uint64_t *seed)
{
    static const char alphabet[] = ",,\"\"\n\rab\xe9";
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[next_random(seed) % sizeof alphabet];
}

TEST(the_vector_scan_agrees_with_the_portable_one)
{
    uint64_t seed = 3;
    char block[FIELD_BLOCK];
    for (int i = 0; i < 1000; i++) {
        fill_with_syntax(block, sizeof block, &seed);
        assert_int_equal(find_marks(COMMAS, block), find_marks_portably(COMMAS, block));
    }
}

/* The splitter checks no bounds: it relies on this. */
TEST(the_splitter_ends_rows_where_the_chunker_does)
{
    uint64_t seed = 4;
    for (int i = 0; i < 50000; i++) {
        char text[100 + FIELD_BLOCK] = {0};
        size_t length = next_random(&seed) % 100;
        fill_with_syntax(text, length, &seed);
        const char *whole_end = text + whole_rows_length(COMMAS, (struct slice){text, length});
        struct splitter splitter = splitter_at(COMMAS, text);
        for (enum field_end end = FIELD_LAST; end == FIELD_LAST && splitter.at < whole_end;) {
            struct slice rest = {splitter.at, (size_t)(whole_end - splitter.at)};
            const char *row_end = rest.data + first_row_length(COMMAS, rest);
            struct csv_field field;
            while ((end = splitter_take(&splitter, &field)) == FIELD_NEXT)
                continue;
            assert_true(end == FIELD_BROKEN ? splitter.at < row_end : splitter.at == row_end);
        }
    }
}

TEST(counting_quotes_finds_the_rows_that_reading_them_does)
{
    static const char *const fields[] = {"", "ab", "\"\"", "\"a,\n\"", "\"\"\"\n\"\"\"", "a\"b"};
    uint64_t seed = 5;
    struct buffer text = {0};
    for (int i = 0; i < 5000; i++) {
        text.length = 0;
        while (text.length < 400) {
            bool may_stray = i % 4 == 0 && text.length % 8 == 0;
            buffer_add_text(&text, fields[next_random(&seed) % (COUNT_OF(fields) - !may_stray)]);
            buffer_add_char(&text, next_random(&seed) % 4 ? ',' : '\n');
        }
        struct slice cut = {text.data, next_random(&seed) % 400};
        size_t whole = 0;
        for (size_t row; (row = first_row_length(COMMAS, slice_from(cut, whole)));)
            whole += row;
        assert_int_equal(whole_rows_length(COMMAS, cut), whole);
    }
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vector_scan_agrees_with_the_portable_one),
        cmocka_unit_test(the_splitter_ends_rows_where_the_chunker_does),
        cmocka_unit_test(counting_quotes_finds_the_rows_that_reading_them_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
