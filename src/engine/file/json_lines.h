/* JSON Lines: an object on each line, whose members are the row's columns. No error shows a value.
 */
#pragma once

#include "engine/file/input.h"
#include "engine/file/json_outline.h"

/* One thread's working space, for one table. Starts zeroed. */
struct json_lines {
    struct json_parser *parser;
    struct json_outline outline;
    struct json_member *members; /* one for each column */
    size_t member_count;
    uint64_t row;
};

/* Whether the file's name or its first bytes say that it is JSON. */
bool json_lines_detect(struct file_input *input, const char *path, bool *is_json,
                       struct error *err);
/* Reads the whole file, since any row may bring a new member, and adds the columns that the table
 * lacks. A column's `code` is the set of the kinds of value that it holds. */
bool json_lines_add_columns(struct file_input *input, const struct source_settings *settings,
                            const char *name, struct table *table, struct error *err);
/* Whether the table is one row of nothing but nested values, in a file whose name does not promise
 * lines. pandas writes a whole table that way. */
bool json_lines_look_like_document(const struct table *table, const char *path);
/* Takes a line from `rows` and adds its row, unless it is blank. They are whole lines, which
 * FIELD_BLOCK readable bytes follow. `cell_of_column` is negative for an unwanted column. */
bool json_lines_take_row(struct json_lines *lines, const struct table *table,
                         const int *cell_of_column, struct slice *rows, uint64_t locator,
                         struct batch *batch, struct error *err);
void json_lines_free(struct json_lines *lines);
