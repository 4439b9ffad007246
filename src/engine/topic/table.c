/* A materializer's rows as a source. */
#include <stdlib.h>

#include "engine/engine.h"
#include "engine/topic/key_file.h"

struct topic_source {
    struct source source;
    struct materializer *materializer;
};

struct topic_scan_cursor {
    struct buffer block;
    size_t position;
    uint64_t copies_given; /* of the row at `position` */
    struct value *cells;
    bool is_stored; /* the block is one of the store's, and these say which of its items are rows */
    size_t item;
    uint8_t kept[KEY_BLOCK_ITEMS / 8];
};

struct topic_scan {
    struct scan scan;
    const struct materializer *materializer;
    const struct scan_request *request;
    _Atomic size_t next_block;
    struct topic_scan_cursor *cursors;
};

static struct source *topic_open(const struct source_settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return mem_alloc(1, sizeof(struct topic_source));
}

static void topic_close(struct source *source)
{
    free(source);
}

static void add_annotation(struct table *table, const char *name, enum family family)
{
    struct buffer own = {0};
    buffer_add_text(&own, name);
    while (table_find_column(table, buffer_text(&own)) < table->column_count)
        buffer_add_char(&own, '_');
    struct column *column = table_add_column(table, buffer_text(&own), "");
    column->type.family = family;
    column->is_annotation = true;
    buffer_free(&own);
}

static bool topic_describe(struct source *source, const struct table_request *request,
                           struct table *table, struct error *err)
{
    (void)err;
    const struct materializer *materializer = ((struct topic_source *)source)->materializer;
    table->name = mem_string(request->name);
    table->estimated_rows = materializer->summary.rows;
    for (size_t i = 0; i < materializer->column_count; i++) {
        const struct column *original = &materializer->request->table->columns[i];
        struct column *column = table_add_column(table, original->name, original->type_name);
        column->type = original->type;
        column->skip_reason = mem_string(original->skip_reason);
    }
    for (size_t i = 0; i < materializer->request->key_count; i++)
        *ARRAY_PUSH(table->key, table->key_count) = materializer->request->key[i];
    add_annotation(table, "partition", FAMILY_NUMBER);
    add_annotation(table, "offset", FAMILY_NUMBER);
    add_annotation(table, "operation", FAMILY_TEXT);
    return true;
}

static struct scan *topic_scan_open(struct table *table, const struct scan_request *request,
                                    struct error *err)
{
    (void)err;
    struct topic_scan *scan = mem_alloc(1, sizeof *scan);
    scan->scan.table = table;
    scan->scan.workers = request->workers;
    scan->materializer = ((struct topic_source *)table->source)->materializer;
    scan->request = request;
    scan->cursors = mem_alloc(request->workers, sizeof *scan->cursors);
    for (unsigned i = 0; i < request->workers; i++)
        scan->cursors[i].cells = mem_alloc(table->column_count, sizeof(struct value));
    return &scan->scan;
}

static bool give_row(const struct topic_scan *scan, struct topic_scan_cursor *cursor,
                     struct batch *batch, struct error *err)
{
    const struct materializer *materializer = scan->materializer;
    const char *start = cursor->block.data + cursor->position;
    const char *packed = start + sizeof(struct row_head);
    struct row_head head;
    if (cursor->is_stored)
        packed = stored_key_row(key_item_at(start), &head);
    else
        memcpy(&head, start, sizeof head);
    size_t length =
        (size_t)(cells_unpack(packed, cursor->cells, materializer->column_count) - start);
    if (scan->request->row_limit && length > scan->request->row_limit)
        return source_row_too_large(scan->request->row_limit, err);
    if (head.has_marks &&
        !materializer_resolve_marks(materializer, cursor->cells, &batch->arena, err))
        return false;
    struct value *annotations = cursor->cells + materializer->column_count;
    annotations[ANNOTATION_PARTITION] = value_integer(head.partition);
    annotations[ANNOTATION_OFFSET] = value_integer(head.offset);
    annotations[ANNOTATION_OPERATION] = value_text(slice_of(operation_name(head.operation)));
    struct value *cells = batch_add_row(batch, 0);
    for (size_t i = 0; i < batch->columns; i++)
        cells[i] = cursor->cells[scan->request->columns[i]];
    if (++cursor->copies_given == head.copies) {
        cursor->copies_given = 0;
        cursor->position += length;
        cursor->item++;
    }
    return true;
}

static void pass_replaced_items(struct topic_scan_cursor *cursor)
{
    while (cursor->is_stored && cursor->position < cursor->block.length &&
           !(cursor->kept[cursor->item / 8] >> cursor->item % 8 & 1)) {
        cursor->position += key_item_at(cursor->block.data + cursor->position).length;
        cursor->item++;
    }
}

/* The store's blocks come first. Each has a row. After the last, the block is empty. */
static bool read_next_block(struct topic_scan *scan, struct topic_scan_cursor *cursor,
                            struct error *err)
{
    const struct kept_rows *kept = scan->materializer->kept;
    const struct block_file *rows = &scan->materializer->rows;
    size_t index = scan->next_block++;
    cursor->position = cursor->item = cursor->block.length = 0;
    cursor->is_stored = index < kept->block_count;
    if (cursor->is_stored)
        return key_range_read(kept->blocks[index].place, &cursor->block, err) &&
               spill_read(kept->bitmaps, kept->blocks[index].bitmap, cursor->kept,
                          sizeof cursor->kept, err);
    index -= kept->block_count;
    return index >= rows->block_count || block_file_read(rows, index, &cursor->block, err);
}

static bool topic_scan_next(struct scan *base, unsigned worker, struct batch *batch,
                            struct error *err)
{
    struct topic_scan *scan = (struct topic_scan *)base;
    struct topic_scan_cursor *cursor = &scan->cursors[worker];
    if (cursor->position == cursor->block.length && !read_next_block(scan, cursor, err))
        return false;
    pass_replaced_items(cursor);
    while (cursor->position < cursor->block.length && !batch_is_full(batch)) {
        if (!give_row(scan, cursor, batch, err))
            return false;
        pass_replaced_items(cursor);
    }
    if (!batch->rows)
        return true;
    batch->progress = (double)batch->rows / (double)scan->materializer->summary.rows;
    return true;
}

static void topic_scan_close(struct scan *base)
{
    struct topic_scan *scan = (struct topic_scan *)base;
    for (unsigned i = 0; i < base->workers; i++) {
        buffer_free(&scan->cursors[i].block);
        free(scan->cursors[i].cells);
    }
    free(scan->cursors);
    free(scan);
}

struct table *materializer_table(struct materializer *materializer)
{
    static const struct source_ops ops = {.is_single_table = true,
                                          .open = topic_open,
                                          .close = topic_close,
                                          .describe = topic_describe,
                                          .scan_open = topic_scan_open,
                                          .scan_next = topic_scan_next,
                                          .scan_close = topic_scan_close};
    static const struct engine engine = {.name = "topic", .source = &ops};
    if (materializer->table)
        return materializer->table;
    const struct topic_stream *stream =
        &materializer->request->streams[materializer->request->stream_count - 1];
    while (stream->lob_column != NO_COLUMN)
        stream--;
    struct error none;
    materializer->source =
        source_open_with(&engine, &(struct source_settings){.endpoint = stream->topic}, &none);
    ((struct topic_source *)materializer->source)->materializer = materializer;
    /* Not through source_describe, whose limit on columns does not allow for the annotations. */
    materializer->table = mem_alloc(1, sizeof *materializer->table);
    materializer->table->source = materializer->source;
    topic_describe(materializer->source, &(struct table_request){.name = stream->topic},
                   materializer->table, &none);
    return materializer->table;
}
