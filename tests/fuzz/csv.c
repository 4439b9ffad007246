/* A byte of settings, then a file. What is read must come back when it is written with quotes and
 * read again, and row by row from its locators. If the byte is a small letter, 0xff parts two files
 * and diff runs whole; a file never differs from its copy. */
#include "base/text.h"
#include "command/commands.h"
#include "file_reading.h"

static void read_file(const char *path, unsigned choice)
{
    static const char *const formats[] = {NULL, "jsonl", "pg-text", "mysql"};
    struct source_settings settings = {.endpoint = path,
                                       .side = "source",
                                       .memory = 1 << 20,
                                       .file = {.delimiter = choice & 1 ? ";" : NULL,
                                                .encoding = choice & 2 ? "utf-16le" : NULL,
                                                .header_line = choice / 4 % 4}};
    struct table *table = open_table(&settings, formats[choice / 64]);
    struct reading first = {0};
    if (table && table->column_count && read_table(table, 0, NULL, &first)) {
        if (table->has_locators && first.rows)
            require_same(table, 0, &first, true);
        struct source_settings plain = {.endpoint = fuzz_file("c.csv", buffer_slice(&first.text)),
                                        .side = "source",
                                        .memory = 1 << 20,
                                        .file = {.delimiter = ",", .header_line = 1}};
        bool fits = table->column_count < COLUMN_LIMIT && text_is_utf8(buffer_slice(&first.text));
        struct table *copy = fits ? open_table(&plain, "csv") : NULL;
        if (fits)
            require_same(copy, table->column_count, &first, false);
        close_table(copy);
    }
    reading_free(&first);
    close_table(table);
}

static void compare_files(unsigned choice)
{
    static char *const flags[][2] = {{"--no-key", "--parity"},
                                     {"--key=id", "--parity"},
                                     {"--key=id", "--tolerance=n=0.01"},
                                     {"--key=id", "--target-zone=+09:00"},
                                     {"--money=n", "--by-day=at"}};
    char *const *chosen = flags[choice % COUNT_OF(flags)];
    commands_run((char *[]){"diff", "a.csv", "b.csv", "--jobs=1", "--memory=64M", "--show-values",
                            chosen[0], chosen[1], NULL});

    FILE *terminal = stdout;
    char *printed;
    size_t length;
    REQUIRE(stdout = open_memstream(&printed, &length));
    commands_run((char *[]){"diff", "a.csv", "c.csv", "--jobs=1", "--memory=64M", "--json", NULL});
    fclose(stdout);
    stdout = terminal;
    REQUIRE(!strstr(printed, "\"result\": \"FAIL\""));
    free(printed);
}

static void fuzz(struct slice input)
{
    unsigned choice = fuzz_byte(&input);
    if (choice < 'a' || choice > 'z') {
        read_file(fuzz_file("a.csv", input), choice);
        return;
    }
    struct slice first = fuzz_piece(&input, '\xff');
    fuzz_file("a.csv", first);
    fuzz_file("c.csv", first);
    fuzz_file("b.csv", input);
    compare_files(choice - 'a');
}
