/* Replacing a store with what the store's view has made of it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "engine/topic/store.h"

enum {
    RECENT_SHARE = 16,        /* of the base's keys; with more, the base is written again */
    REFRESH_SECONDS = 3600,   /* so that `stored_at` says when the sink last had the rows */
    DELETED_KEY_SPAN = 10000, /* offsets, for which a deleted key is kept */
};

struct store_save {
    const struct materializer *leader, *view;
    struct topic_store *store;
    enum store_level level; /* that is written */
    struct store_file files[STORE_LEVELS];
    struct key_writer writer;
    struct buffer spare;
    struct change_order forgotten;
};

/* Once the base is written again, nothing lies under a key. */
static bool is_dropped(struct store_save *save, struct slice item)
{
    enum key_kind kind = key_item_kind(item);
    if (save->level != STORE_BASE || kind != KEY_DELETED)
        return save->level == STORE_BASE && kind == KEY_VOID;
    struct row_head head;
    size_t stream;
    stored_key_row(item, &head);
    struct change_order order = stored_key_order(item, &stream);
    if (offsets_of(&save->leader->streams[stream], head.partition)->to_store - head.offset <
        DELETED_KEY_SPAN)
        return false;
    order_keep_later(&save->forgotten, order);
    return true;
}

static bool write_shard(struct store_save *save, size_t shard, struct error *err)
{
    struct key_cursor changed = {.unread = save->store->changed[shard]}, base = {0};
    if (save->level == STORE_BASE && save->leader->summary.is_resumed)
        base.unread = save->store->levels[STORE_BASE].shards[shard];
    bool ok = key_cursor_next(&changed, err) && key_cursor_next(&base, err);
    while (ok && (changed.item.data || base.item.data)) {
        bool takes_changed = changed.item.data && (!base.item.data || changed.hash <= base.hash);
        bool passes_base = base.item.data && (!takes_changed || base.hash == changed.hash);
        struct slice item = takes_changed ? changed.item : base.item;
        if (!is_dropped(save, item))
            ok = stored_key_resolve(save->leader, &item, &save->spare, err) &&
                 key_writer_add(&save->writer, item, err);
        ok = ok && (!takes_changed || key_cursor_next(&changed, err));
        ok = ok && (!passes_base || key_cursor_next(&base, err));
    }
    buffer_free(&changed.block);
    buffer_free(&base.block);
    return ok && key_writer_flush(&save->writer, err);
}

static bool cannot_write(const char *path, struct error *err)
{
    return error_set(err, ERROR_SETUP, "cannot write %s: %s; choose another --state or make room",
                     path, strerror(errno));
}

static bool write_file(struct store_save *save, struct error *err)
{
    struct store_file *file = &save->files[save->level];
    struct key_range *written = &save->writer.written;
    file->number = !file->number;
    char *path = store_path(save->store, save->level, file->number);
    written->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_PRIVATE);
    written->id = (uint32_t)random_number();
    bool ok = written->descriptor >= 0 || cannot_write(path, err);
    for (size_t shard = 0; ok && shard < SHARD_LIMIT; shard++) {
        ok = write_shard(save, shard, err);
        file->shards[shard] = *written;
    }
    file->keys = (int64_t)save->writer.items;
    ok = ok && (fsync(written->descriptor) == 0 || cannot_write(path, err));
    if (written->descriptor >= 0)
        close(written->descriptor);
    if (!ok)
        unlink(path);
    free(path);
    return ok;
}

static void note_order(struct arena *arena, struct json *manifest, const char *name,
                       struct change_order order)
{
    struct json *noted = json_add(arena, manifest, name, JSON_OBJECT);
    json_add_integer(arena, noted, "major", (int64_t)order.major);
    json_add_integer(arena, noted, "minor", (int64_t)order.minor);
}

static void note_streams(struct arena *arena, struct json *list, const struct materializer *leader)
{
    for (size_t i = 0; i < leader->request->stream_count; i++) {
        const struct stream_facts *facts = &leader->streams[i];
        struct json *stream = json_add(arena, list, NULL, JSON_OBJECT);
        json_add_text(arena, stream, "topic", leader->request->streams[i].topic);
        json_add_bool(arena, stream, "has_envelopes", facts->has_envelopes);
        json_add_bool(arena, stream, "may_be_compacted", facts->extent.may_be_compacted);
        struct json *partitions = json_add(arena, stream, "partitions", JSON_ARRAY);
        for (size_t id = 0; id < facts->offset_count; id++) {
            const struct partition_offsets *offsets = &facts->offsets[id];
            struct json *partition = json_add(arena, partitions, NULL, JSON_OBJECT);
            json_add_integer(arena, partition, "next", offsets->to_store);
            json_add_integer(arena, partition, "known_offset", offsets->last.offset);
            json_add_integer(arena, partition, "known_hash", (int64_t)offsets->last.hash);
        }
    }
}

static void note_columns(struct arena *arena, struct json *list, const struct materializer *leader)
{
    for (size_t i = 0; i < leader->column_count; i++) {
        const struct column *column = &leader->request->table->columns[i];
        struct json *noted = json_add(arena, list, NULL, JSON_OBJECT);
        json_add_text(arena, noted, "name", column->name);
        json_add_integer(arena, noted, "kind", store_column_kind(column));
        json_add_bool(arena, noted, "is_read", !column->skip_reason);
        json_add_integer(arena, noted, "traits", leader->summary.traits[i].seen);
        json_add_integer(arena, noted, "rounded_scale", leader->summary.traits[i].rounded_scale);
    }
}

static void note_files(struct arena *arena, struct json *list, const struct store_file *files)
{
    for (const struct store_file *file = files; file < files + STORE_LEVELS; file++) {
        struct json *noted = json_add(arena, list, NULL, JSON_OBJECT);
        json_add_integer(arena, noted, "number", file->number);
        json_add_integer(arena, noted, "id", (int64_t)file->shards[0].id);
        json_add_integer(arena, noted, "keys", file->keys);
        struct json *ends = json_add(arena, noted, "ends", JSON_ARRAY);
        for (size_t i = 0; i < SHARD_LIMIT; i++)
            json_add_integer(arena, ends, NULL, (int64_t)file->shards[i].end);
    }
}

/* Those counters that say what the stored rows were made from. */
static void note_records(struct arena *arena, struct json *records, const struct store_save *save)
{
    static const enum topic_counter lasting[] = {COUNT_APPLIED, COUNT_SNAPSHOT_ROWS,
                                                 COUNT_NO_POSITION};
    const struct json *before =
        save->leader->summary.is_resumed ? json_get(save->store->manifest, "records") : NULL;
    for (size_t i = 0; i < COUNT_OF(lasting); i++) {
        const char *name = counter_name(lasting[i]);
        json_add_integer(arena, records, name,
                         json_integer(before, name) +
                             (int64_t)save->view->summary.counters[lasting[i]]);
    }
}

static struct json *describe(const struct store_save *save, bool is_verified, struct arena *arena)
{
    const struct materializer *leader = save->leader;
    const struct materializer_request *request = leader->request;
    struct json *manifest = json_add(arena, NULL, NULL, JSON_OBJECT);
    char *fingerprint = store_fingerprint(request);
    json_add_text(arena, manifest, "table", request->table->name);
    json_add_text(arena, manifest, "fingerprint", fingerprint);
    free(fingerprint);
    json_add_integer(arena, manifest, "stored_at", time(NULL));
    json_add_integer(arena, manifest, "generation", (int64_t)request->generation.number);
    json_add_integer(arena, manifest, "place", (int64_t)request->point->place);
    json_add_bool(arena, manifest, "is_verified", is_verified);
    json_add_integer(arena, manifest, "conditions",
                     leader->summary.conditions & LASTING_CONDITIONS);
    note_order(arena, manifest, "last_truncate", save->view->last_truncate);
    note_order(arena, manifest, "last_change", leader->last_change);
    note_order(arena, manifest, "last_snapshot", leader->last_snapshot);
    note_order(arena, manifest, "forgotten", save->forgotten);
    note_records(arena, json_add(arena, manifest, "records", JSON_OBJECT), save);
    json_add_strings(arena, manifest, "unknown_fields", &leader->summary.unknown_fields);
    note_columns(arena, json_add(arena, manifest, "columns", JSON_ARRAY), leader);
    note_streams(arena, json_add(arena, manifest, "streams", JSON_ARRAY), leader);
    note_files(arena, json_add(arena, manifest, "files", JSON_ARRAY), save->files);
    return manifest;
}

static bool write_manifest(const struct store_save *save, bool is_verified, struct error *err)
{
    struct arena arena = {0};
    struct buffer manifest = {0}, text = {0};
    json_write(&manifest, describe(save, is_verified, &arena), JSON_COMPACT);
    buffer_addf(&text, "{\"format\":%d,\"checksum\":\"%016" PRIx64 "\",\"store\":%s}\n",
                STORE_FORMAT, hash_64(buffer_slice(&manifest)), buffer_text(&manifest));
    char *path = mem_format("%s.json", save->store->stem);
    bool ok = file_write_locked(path, FILE_PRIVATE, buffer_slice(&text), err);
    free(path);
    buffer_free(&manifest);
    buffer_free(&text);
    arena_free(&arena);
    return ok;
}

static void remove_old_files(const struct store_save *save)
{
    for (enum store_level level = 0; level < STORE_LEVELS; level++) {
        for (int64_t number = 0; number < 2; number++) {
            char *path = store_path(save->store, level, number);
            if (number != save->files[level].number || !save->files[level].keys)
                unlink(path);
            free(path);
        }
    }
}

static bool has_moved(const struct materializer *leader)
{
    for (size_t i = 0; i < leader->request->stream_count; i++) {
        const struct stream_facts *facts = &leader->streams[i];
        for (size_t id = 0; id < facts->offset_count; id++) {
            if (facts->offsets[id].to_store > facts->offsets[id].stored)
                return true;
        }
    }
    return false;
}

static bool is_worth_saving(const struct materializer *leader, bool is_verified)
{
    const struct materializer_request *request = leader->request;
    const struct materializer *view = leader->views[VIEW_STORE];
    const struct materializer_summary *summary = &leader->summary;
    const struct json *old = leader->store->manifest;
    if (request->widens_keys || summary->sink_problem || view->splits_changes ||
        (view->first_new_half.major &&
         order_compare(view->first_new_half, view->last_old_half) <= 0))
        return false;
    if (summary->is_resumed)
        return has_moved(leader) || leader->store->columns ||
               (is_verified &&
                (!summary->is_store_verified || time(NULL) - summary->stored_at > REFRESH_SECONDS));
    /* Rows that were of no use to this run may be all that is left of the topic's start. */
    bool is_newer = request->generation.number > (uint64_t)json_integer(old, "generation");
    return has_moved(leader) &&
           (!old || is_newer || !(summary->conditions & CONDITION_DELETED_PREFIX));
}

bool materializer_save(struct materializer *leader, bool is_verified, struct error *err)
{
    struct topic_store *store = leader->store;
    if (!store || !is_worth_saving(leader, is_verified))
        return true;
    struct store_save save = {.leader = leader,
                              .view = leader->views[VIEW_STORE],
                              .store = store,
                              .files = {store->levels[STORE_BASE], store->levels[STORE_RECENT]},
                              .forgotten = leader->forgotten};
    /* Every key has changed after a truncate, or with other columns. */
    bool is_small = save.view->stored_keys <= (uint64_t)save.files[STORE_BASE].keys / RECENT_SHARE;
    save.level = leader->summary.is_resumed && is_small ? STORE_RECENT : STORE_BASE;
    if (save.level == STORE_BASE)
        save.files[STORE_RECENT] = (struct store_file){.number = save.files[STORE_RECENT].number};
    bool ok = write_file(&save, err) && write_manifest(&save, is_verified, err);
    if (ok)
        remove_old_files(&save);
    buffer_free(&save.writer.block);
    buffer_free(&save.spare);
    return ok;
}
