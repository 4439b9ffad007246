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

TEST(plain_rows_are_split_as_any_other)
{
    uint64_t seed = 6;
    size_t taken = 0;
    struct batch batch;
    batch_init(&batch, 2);
    for (int i = 0; i < 200000; i++) {
        char text[16 + FIELD_BLOCK] = {0};
        fill_with_syntax(text, 16, &seed);
        struct syntax syntax = {.delimiter = ',', .newline = i % 4 ? '\n' : '\r'};
        const char *end = text + whole_rows_length(syntax, (struct slice){text, 16});
        struct splitter quick = splitter_at(syntax, text), usual = quick;
        batch_clear(&batch);
        splitter_take_plain_rows(&quick, &(struct plain_rows){(const int[]){0, 1}, text, end, 0},
                                 &batch);
        for (size_t cell = 0; cell < batch.rows * 2; cell++) {
            struct csv_field field;
            assert_true(cell % 2 || batch.locators[cell / 2] == (uint64_t)(usual.at - text));
            assert_int_equal(splitter_take(&usual, &field), cell % 2 ? FIELD_LAST : FIELD_NEXT);
            struct value expected =
                field.is_quoted || field.text.length ? value_text(field.text) : value_null();
            assert_memory_equal(&batch.cells[cell], &expected, sizeof expected);
        }
        assert_ptr_equal(quick.at, usual.at);
        taken += batch.rows;
    }
    assert_true(taken > 5000);
    batch_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vector_scan_agrees_with_the_portable_one),
        cmocka_unit_test(the_splitter_ends_rows_where_the_chunker_does),
        cmocka_unit_test(counting_quotes_finds_the_rows_that_reading_them_does),
        cmocka_unit_test(plain_rows_are_split_as_any_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
