/* A column is a run of blocks: a length, then packed values. */
#include "engine/file/parquet/column_spill.h"

#include <stdlib.h>

#include "base/spill.h"

enum { ALL_BLOCKS_BYTES = 4 << 20 };

struct column_spill {
    struct spill *file;
    size_t block_bytes;
    struct buffer written;
    size_t column_count, ended_count;
    struct spilled_column {
        uint64_t offset; /* of its next block */
        struct buffer block;
        size_t used;
    } *columns;
};

struct column_spill *column_spill_new(const char *folder, size_t columns)
{
    struct column_spill *spill = mem_alloc(1, sizeof *spill);
    spill->file = spill_new(folder);
    spill->block_bytes = size_min(ALL_BLOCKS_BYTES / columns, 1 << 15);
    spill->column_count = columns;
    spill->columns = mem_alloc(columns + 1, sizeof *spill->columns);
    return spill;
}

void column_spill_free(struct column_spill *spill)
{
    if (!spill)
        return;
    for (size_t i = 0; i < spill->column_count; i++)
        buffer_free(&spill->columns[i].block);
    spill_free(spill->file);
    buffer_free(&spill->written);
    free(spill->columns);
    free(spill);
}

static bool write_block(struct column_spill *spill, struct error *err)
{
    size_t length = spill->written.length;
    bool ok = spill_append(spill->file, (struct slice){(char *)&length, sizeof length}, err) &&
              spill_append(spill->file, buffer_slice(&spill->written), err);
    buffer_reset(&spill->written);
    return ok;
}

bool column_spill_add(struct column_spill *spill, const struct value *cells, size_t count,
                      struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        value_pack(&spill->written, &cells[i]);
        if (spill->written.length >= spill->block_bytes && !write_block(spill, err))
            return false;
    }
    return true;
}

bool column_spill_end_column(struct column_spill *spill, struct error *err)
{
    if (spill->written.length && !write_block(spill, err))
        return false;
    spill->columns[++spill->ended_count].offset = spill_size(spill->file);
    return true;
}

static bool read_block(struct spill *file, struct spilled_column *column, struct error *err)
{
    size_t length;
    if (!spill_read(file, column->offset, &length, sizeof length, err))
        return false;
    char *bytes = buffer_reserve(&column->block, length);
    column->block.length = length;
    column->offset += sizeof length + length;
    return spill_read(file, column->offset - length, bytes, length, err);
}

bool column_spill_take(struct column_spill *spill, struct value *cells, struct arena *arena,
                       size_t row_limit, struct error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < spill->column_count; i++) {
        struct spilled_column *column = &spill->columns[i];
        if (!column->block.length && !read_block(spill->file, column, err))
            return false;
        struct value cell;
        const char *start = column->block.data + column->used;
        size_t length = (size_t)(value_unpack(start, &cell) - start);
        bytes += length;
        if (bytes > row_limit)
            return source_row_too_large(row_limit, err);
        if (arena)
            cells[i] = value_has_bytes(&cell)
                           ? value_of_slice(cell.kind, arena_copy(arena, value_slice(&cell)))
                           : cell;
        column->used += length;
        if (column->used < column->block.length)
            continue;
        column->used = column->block.length = 0;
        if (column->block.capacity > 4 * spill->block_bytes)
            buffer_free(&column->block);
    }
    return true;
}
