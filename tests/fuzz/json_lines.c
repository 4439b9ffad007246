/* JSON Lines. A tab before each line sends it to the full parser, which must agree with the quick
 * one: on whether the file is valid, on its columns and on its rows. */
#include "file_reading.h"

static bool read_lines(const char *name, struct slice text, struct reading *reading)
{
    struct source_settings settings = {
        .endpoint = fuzz_file(name, text), .side = "source", .memory = 1 << 20};
    struct table *table = open_table(&settings, "jsonl");
    bool ok = table && table->column_count && read_table(table, 0, NULL, reading);
    if (ok && table->has_locators && reading->rows)
        require_same(table, 0, reading, true);
    for (size_t i = 0; ok && i < table->column_count; i++)
        buffer_addf(&reading->text, "%s %s\n", table->columns[i].name, table->columns[i].type_name);
    close_table(table);
    return ok;
}

static void fuzz(struct slice input)
{
    /* A tab would hide a byte order mark, and the first bytes of gzip or zstd. */
    if (!slice_starts_with(input, "{") || memmem(input.data, input.length, "\n\xef", 2))
        return;
    struct buffer indented = {0};
    for (struct slice rest = input; rest.length;) {
        buffer_add_char(&indented, '\t');
        buffer_add_slice(&indented, fuzz_piece(&rest, '\n'));
        buffer_add_char(&indented, '\n');
    }
    struct reading quick = {0}, full = {0};
    bool ok = read_lines("a.jsonl", input, &quick);
    REQUIRE(ok == read_lines("b.jsonl", buffer_slice(&indented), &full));
    REQUIRE(!ok || slice_equal(buffer_slice(&quick.text), buffer_slice(&full.text)));
    reading_free(&quick);
    reading_free(&full);
    buffer_free(&indented);
}
