#include "engine/topic/key_file.h"

#include <errno.h>
#include <unistd.h>

enum { BLOCK_HEAD = 12 };

static bool is_damaged(struct error *err)
{
    return error_set(err, ERROR_READ, "a file of the stored rows is damaged");
}

bool key_range_read(struct key_range range, struct buffer *out, struct error *err)
{
    size_t length = range.end - range.start;
    out->length = 0;
    buffer_reserve(out, length);
    while (out->length < length) {
        ssize_t count = pread(range.descriptor, out->data + out->length, length - out->length,
                              (off_t)(range.start + out->length));
        if (!count)
            return is_damaged(err);
        if (count < 0 && errno != EINTR)
            return error_set(err, ERROR_READ, "the stored rows cannot be read: %s",
                             strerror(errno));
        out->length += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static uint64_t checksum_of(struct slice items, uint64_t id)
{
    return htole64(XXH3_64bits_withSeed(items.data, items.length, id));
}

static bool read_block(struct key_cursor *cursor, struct error *err)
{
    struct key_range *place = &cursor->block_place;
    *place = cursor->unread;
    place->end = place->start + BLOCK_HEAD;
    if (!key_range_read(*place, &cursor->block, err))
        return false;
    uint64_t checksum;
    memcpy(&checksum, cursor->block.data + sizeof(uint32_t), sizeof checksum);
    place->start = place->end;
    place->end += key_item_at(cursor->block.data).length;
    if (place->end > cursor->unread.end || place->end < place->start + KEY_ITEM_HEAD)
        return is_damaged(err);
    cursor->unread.start = place->end;
    return key_range_read(*place, &cursor->block, err) &&
           (checksum == checksum_of(buffer_slice(&cursor->block), place->id) || is_damaged(err));
}

bool key_cursor_next(struct key_cursor *cursor, struct error *err)
{
    const char *at = cursor->item.data ? cursor->item.data + cursor->item.length : NULL;
    cursor->item.data = NULL;
    cursor->index++;
    if (!at || at == cursor->block.data + cursor->block.length) {
        if (cursor->unread.start >= cursor->unread.end)
            return true;
        if (!read_block(cursor, err))
            return false;
        at = cursor->block.data;
        cursor->index = 0;
    }
    uint64_t halves[2];
    memcpy(halves, at + sizeof(uint32_t), sizeof halves);
    cursor->hash = (uint128)le64toh(halves[1]) << 64 | le64toh(halves[0]);
    cursor->item = key_item_at(at);
    return true;
}

void key_item_begin(struct buffer *item, uint128 hash, enum key_kind kind)
{
    uint64_t halves[] = {htole64((uint64_t)hash), htole64((uint64_t)(hash >> 64))};
    item->length = 0;
    buffer_add_repeated(item, 0, sizeof(uint32_t));
    buffer_add(item, halves, sizeof halves);
    buffer_add_char(item, (char)kind);
}

static void put_length(char *at, size_t length)
{
    uint32_t stored = htole32((uint32_t)length);
    memcpy(at, &stored, sizeof stored);
}

struct slice key_item_end(struct buffer *item)
{
    put_length(item->data, item->length);
    return buffer_slice(item);
}

bool key_writer_flush(struct key_writer *writer, struct error *err)
{
    struct slice rest = buffer_slice(&writer->block);
    if (!rest.length)
        return true;
    uint64_t checksum = checksum_of(slice_from(rest, BLOCK_HEAD), writer->written.id);
    put_length(writer->block.data, rest.length - BLOCK_HEAD);
    memcpy(writer->block.data + sizeof(uint32_t), &checksum, sizeof checksum);
    writer->block.length = writer->block_items = 0;
    while (rest.length) {
        ssize_t count =
            pwrite(writer->written.descriptor, rest.data, rest.length, (off_t)writer->written.end);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_set(err, ERROR_SETUP,
                             "the replayed rows cannot be stored: %s; make room under --state and "
                             "--work-dir",
                             strerror(errno));
        writer->written.end += (uint64_t)count;
        rest = slice_from(rest, (size_t)count);
    }
    return true;
}

bool key_writer_add(struct key_writer *writer, struct slice item, struct error *err)
{
    if (!writer->block.length)
        buffer_add_repeated(&writer->block, 0, BLOCK_HEAD);
    buffer_add_slice(&writer->block, item);
    writer->items++;
    return (++writer->block_items < KEY_BLOCK_ITEMS && writer->block.length < FILE_BLOCK_BYTES) ||
           key_writer_flush(writer, err);
}
