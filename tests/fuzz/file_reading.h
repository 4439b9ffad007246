/* Reading a file as a table, for the targets that parse one. */
#pragma once

#include "engine/file_source.h"
#include "fuzz.h"

struct reading {
    struct buffer text; /* the header and rows, with all but NULL in quotes */
    uint64_t *locators;
    size_t rows;
};

static inline void add_rows(struct reading *reading, const struct batch *batch)
{
    for (size_t i = 0; i < batch->rows * batch->columns; i++) {
        if (batch->cells[i].kind != VALUE_NULL)
            buffer_add_quoted(&reading->text, value_slice(&batch->cells[i]), '"');
        buffer_add_char(&reading->text, ',');
        if ((i + 1) % batch->columns)
            continue;
        buffer_add_text(&reading->text, "end\n");
        *ARRAY_PUSH(reading->locators, reading->rows) = batch->locators[i / batch->columns];
    }
}

/* Reads `width` columns, or all if it is 0: every row, or only those that `earlier` found. */
static inline bool read_table(struct table *table, size_t width, const struct reading *earlier,
                              struct reading *reading)
{
    width = width ? width : table->column_count;
    size_t *columns = mem_alloc(width, sizeof *columns);
    for (size_t i = 0; i < width; i++) {
        columns[i] = i;
        buffer_addf(&reading->text, "c%zu,", i);
    }
    buffer_add_text(&reading->text, "end\n");
    struct scan_request request = {.columns = columns,
                                   .column_count = width,
                                   .workers = 1,
                                   .row_limit = 1 << 20,
                                   .locators = earlier ? earlier->locators : NULL,
                                   .locator_count = earlier ? earlier->rows : 0};
    struct error err;
    struct batch batch;
    batch_init(&batch, width);
    struct scan *scan = table->source->ops->scan_open(table, &request, &err);
    bool ok = scan;
    while (ok && (ok = table->source->ops->scan_next(scan, 0, &batch, &err)) && batch.rows) {
        add_rows(reading, &batch);
        batch_clear(&batch);
    }
    if (scan)
        table->source->ops->scan_close(scan);
    batch_free(&batch);
    free(columns);
    return ok;
}

static inline void reading_free(struct reading *reading)
{
    buffer_free(&reading->text);
    free(reading->locators);
    *reading = (struct reading){0};
}

static inline void require_same(struct table *table, size_t width, const struct reading *first,
                                bool by_locators)
{
    struct reading again = {0};
    REQUIRE(table && read_table(table, width, by_locators ? first : NULL, &again));
    REQUIRE(slice_equal(buffer_slice(&first->text), buffer_slice(&again.text)));
    reading_free(&again);
}

static inline struct table *open_table(const struct source_settings *settings, const char *format)
{
    struct error err;
    struct source *source = source_open(settings, &err);
    REQUIRE(!source || file_source_set_format(source, format, &err));
    struct table *table = source ? source_describe(source, &(struct table_request){0}, &err) : NULL;
    if (!table)
        source_close(source);
    return table;
}

static inline void close_table(struct table *table)
{
    struct source *source = table ? table->source : NULL;
    table_free(table);
    source_close(source);
}
