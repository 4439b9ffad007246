/* The spill file holds blocks: a length, and then whole rows of packed values. */
#include "engine/spooled_table.h"

#include <stdlib.h>

#include "base/spill.h"
#include "base/threads.h"

enum { BLOCK_BYTES = 1 << 17 };

struct spool {
    struct source source;
    struct source_ops ops;
    struct table table;
    struct spill *spill;
    size_t *columns, column_count; /* those of the table that it holds */
};

struct spool_writer {
    struct spool *spool;
    struct buffer block;
    int64_t rate, rows;
    double began;
    bool has_failed;
    struct error *err;
};

struct spool_scan {
    struct scan scan;
    const struct scan_request *request;
    struct value *cells; /* one for each of the table's columns */
    struct buffer block;
    size_t position;
    uint64_t next_block;
};

static bool write_block(struct spool_writer *writer)
{
    struct slice rows = buffer_slice(&writer->block);
    uint64_t length = rows.length;
    struct spill *spill = writer->spool->spill;
    writer->block.length = 0;
    return !length ||
           (spill_append(spill, (struct slice){(char *)&length, sizeof length}, writer->err) &&
            spill_append(spill, rows, writer->err));
}

static bool write_row(void *context, const struct value *cells)
{
    struct spool_writer *writer = context;
    for (size_t i = 0; i < writer->spool->column_count; i++)
        value_pack(&writer->block, &cells[i]);
    if (writer->rate) {
        double due = writer->began + (double)++writer->rows / (double)writer->rate;
        double early = due - clock_seconds();
        if (early > 0)
            clock_sleep(early);
    }
    writer->has_failed = writer->block.length >= BLOCK_BYTES && !write_block(writer);
    return !writer->has_failed;
}

static struct scan *spool_scan_open(struct table *table, const struct scan_request *request,
                                    struct error *err)
{
    (void)err;
    struct spool_scan *scan = mem_alloc(1, sizeof *scan);
    *scan = (struct spool_scan){.scan = {.table = table, .workers = 1},
                                .request = request,
                                .cells = mem_alloc(table->column_count + 1, sizeof(struct value))};
    return &scan->scan;
}

static bool read_block(struct spool_scan *scan, struct spill *spill, struct error *err)
{
    uint64_t length;
    scan->position = scan->block.length = 0;
    if (scan->next_block == spill_size(spill))
        return true;
    if (!spill_read(spill, scan->next_block, &length, sizeof length, err) ||
        !spill_read(spill, scan->next_block + sizeof length, buffer_reserve(&scan->block, length),
                    length, err))
        return false;
    scan->block.length = length;
    scan->next_block += sizeof length + length;
    return true;
}

static bool spool_scan_next(struct scan *base, unsigned worker, struct batch *batch,
                            struct error *err)
{
    (void)worker;
    struct spool_scan *scan = (struct spool_scan *)base;
    const struct spool *spool = (const struct spool *)base->table->source;
    if (scan->position == scan->block.length && !read_block(scan, spool->spill, err))
        return false;
    while (scan->position < scan->block.length && !batch_is_full(batch)) {
        const char *at = scan->block.data + scan->position;
        for (size_t i = 0; i < spool->column_count; i++)
            at = value_unpack(at, &scan->cells[spool->columns[i]]);
        scan->position = (size_t)(at - scan->block.data);
        struct value *cells = batch_add_row(batch, 0);
        for (size_t i = 0; i < batch->columns; i++)
            cells[i] = scan->cells[scan->request->columns[i]];
    }
    return true;
}

static void spool_scan_close(struct scan *base)
{
    struct spool_scan *scan = (struct spool_scan *)base;
    buffer_free(&scan->block);
    free(scan->cells);
    free(scan);
}

struct table *spooled_table_new(struct table *table, const struct spool_settings *settings,
                                struct error *err)
{
    struct spool *spool = mem_alloc(1, sizeof *spool);
    *spool = (struct spool){.source = *table->source,
                            .ops = {.is_untyped_text = table->source->ops->is_untyped_text,
                                    .scan_open = spool_scan_open,
                                    .scan_next = spool_scan_next,
                                    .scan_close = spool_scan_close},
                            .table = *table,
                            .spill = spill_new(settings->work_dir)};
    spool->source.ops = &spool->ops;
    spool->table.source = &spool->source;
    spool->table.has_locators = false;
    spool->table.is_read_ahead = true;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].skip_reason)
            *ARRAY_PUSH(spool->columns, spool->column_count) = i;
    }
    struct spool_writer writer = {.spool = spool,
                                  .rate = settings->max_rows_per_second,
                                  .began = clock_seconds(),
                                  .err = err};
    struct scan_request request = {.columns = spool->columns,
                                   .column_count = spool->column_count,
                                   .row_limit = settings->row_limit};
    bool ok = table_visit(table, &request, write_row, &writer, err) && !writer.has_failed &&
              write_block(&writer);
    buffer_free(&writer.block);
    if (ok)
        return &spool->table;
    spooled_table_free(&spool->table);
    return NULL;
}

void spooled_table_free(struct table *spooled)
{
    if (!spooled)
        return;
    struct spool *spool = (struct spool *)spooled->source;
    spill_free(spool->spill);
    free(spool->columns);
    free(spool);
}
