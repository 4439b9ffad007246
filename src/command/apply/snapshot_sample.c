#include "command/apply/snapshot_sample.h"

#include "cdc/row.h"

static void add_hash(struct snapshot_sample *sample, uint64_t hash)
{
    size_t place = sample->count;
    while (place && sample->hashes[place - 1] > hash)
        place--;
    if (place == SNAPSHOT_SAMPLE_SIZE || (place && sample->hashes[place - 1] == hash))
        return;
    sample->count += sample->count < SNAPSHOT_SAMPLE_SIZE;
    memmove(&sample->hashes[place + 1], &sample->hashes[place],
            (sample->count - place - 1) * sizeof hash);
    sample->hashes[place] = hash;
}

void snapshot_sample_add(struct snapshot_sample *sample, const struct connector *connector,
                         const struct change *change)
{
    bool is_row = change->operation == OPERATION_READ && !change->is_incremental;
    uint64_t position = change->position.order.major;
    if (is_row ? position < sample->position : sample->columns != 0)
        return;
    if (is_row && position > sample->position)
        *sample = (struct snapshot_sample){.position = position};
    uint64_t columns = 0, row = 0;
    JSON_EACH (member, change->after.root) {
        if (field_is_metadata(connector, change->format, json_name(member)))
            continue;
        uint64_t name = hash_64(json_name(member));
        columns += name;
        row += XXH3_64bits_withSeed(json_slice(member).data, json_slice(member).length, name);
    }
    sample->columns = columns;
    if (!is_row)
        return;
    sample->rows++;
    add_hash(sample, row);
}

bool snapshot_sample_is_part(const struct snapshot_sample *part,
                             const struct snapshot_sample *whole, unsigned *shared)
{
    *shared = 0;
    if (part->columns != whole->columns || part->rows > whole->rows ||
        (part->rows && part->position != whole->position))
        return false;
    size_t place = 0;
    for (size_t i = 0; i < part->count; i++) {
        while (place < whole->count && whole->hashes[place] < part->hashes[i])
            place++;
        if (place == whole->count)
            return whole->count == SNAPSHOT_SAMPLE_SIZE;
        if (whole->hashes[place] != part->hashes[i])
            return false;
        *shared |= 1U << place;
    }
    return true;
}

void snapshot_sample_save(const struct snapshot_sample *sample, struct arena *arena,
                          struct json *table)
{
    if (!sample->columns)
        return;
    struct json *item = json_add(arena, table, "sample", JSON_OBJECT);
    json_add_integer(arena, item, "position", (int64_t)sample->position);
    json_add_integer(arena, item, "rows", (int64_t)sample->rows);
    json_add_integer(arena, item, "columns", (int64_t)sample->columns);
    struct json *hashes = json_add(arena, item, "hashes", JSON_ARRAY);
    for (size_t i = 0; i < sample->count; i++)
        json_add_integer(arena, json_add(arena, hashes, NULL, JSON_OBJECT), "hash",
                         (int64_t)sample->hashes[i]);
}

void snapshot_sample_load(struct snapshot_sample *sample, const struct json *table)
{
    const struct json *item = json_get(table, "sample");
    *sample = (struct snapshot_sample){.position = (uint64_t)json_integer(item, "position"),
                                       .rows = (uint64_t)json_integer(item, "rows"),
                                       .columns = (uint64_t)json_integer(item, "columns")};
    JSON_EACH (entry, json_get(item, "hashes"))
        add_hash(sample, (uint64_t)json_integer(entry, "hash"));
}
