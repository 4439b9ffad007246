#include "engine/topic/materializer.h"

#include <stdlib.h>

#include "engine/source.h"
#include "engine/topic/store.h"

const char *counter_name(enum topic_counter counter)
{
    static const char *const names[COUNTERS] = {
        [COUNT_READ] = "read",
        [COUNT_APPLIED] = "applied",
        [COUNT_AFTER_POINT] = "after_check_point",
        [COUNT_SNAPSHOT_ROWS] = "snapshot_rows",
        [COUNT_TOMBSTONES] = "tombstones",
        [COUNT_TRUNCATES] = "truncates",
        [COUNT_REPLAYED] = "replayed",
        [COUNT_OUT_OF_ORDER] = "out_of_order",
        [COUNT_PLACEHOLDERS] = "with_placeholders",
        [COUNT_OTHER_TABLES] = "other_tables",
        [COUNT_UNREADABLE] = "unreadable",
        [COUNT_NO_POSITION] = "no_position",
        [COUNT_NO_COMMIT_POSITION] = "no_commit_position",
        [COUNT_KEYS_IN_SEVERAL_PARTITIONS] = "keys_in_several_partitions",
        [COUNT_OTHER_GENERATIONS] = "other_generations",
    };
    return names[counter];
}

static void free_shards(struct materializer *materializer)
{
    for (unsigned i = 0; i < materializer->shard_count; i++)
        sorter_free(materializer->shards[i]);
    materializer->shard_count = 0;
}

struct materializer *materializer_new(const struct materializer_request *request,
                                      enum view_kind kind)
{
    size_t count = request->table->column_count;
    struct materializer *view = mem_alloc(1, sizeof *view);
    *view = (struct materializer){
        .kind = kind,
        .request = request,
        .column_count = count,
        .name_hashes = mem_alloc(count, sizeof(uint64_t)),
        .summary = {.fields = mem_alloc(count, sizeof(struct record_field)),
                    .traits = mem_alloc(count, sizeof(struct field_traits)),
                    .absent_rows = mem_alloc(count, sizeof(uint64_t))},
        .rows = {.lock = PTHREAD_MUTEX_INITIALIZER, .spill = spill_new(request->work_dir)},
        .notes = {.lock = PTHREAD_MUTEX_INITIALIZER, .spill = spill_new(request->work_dir)},
        .old_rows = spill_new(request->work_dir)};
    const struct encoding *encoding = &request->streams[0].connector->encoding;
    for (size_t i = 0; i < count; i++) {
        view->summary.fields[i] = field_of(&request->table->columns[i], encoding);
        view->name_hashes[i] = hash_64(slice_of(request->table->columns[i].name));
    }
    for (size_t i = 0; kind == VIEW_SINK && i < SHARD_LIMIT; i++)
        view->versions[i] = spill_new(request->work_dir);
    return view;
}

/* Takes the store, which may be NULL. */
static struct materializer *leader_new(const struct materializer_request *request,
                                       struct topic_store *store)
{
    struct materializer *leader = materializer_new(request, VIEW_CUTOFF);
    leader->views[VIEW_CUTOFF] = leader;
    leader->store = store;
    leader->streams = mem_alloc(request->stream_count, sizeof(struct stream_facts));
    leader->kept = mem_alloc(1, sizeof *leader->kept);
    *leader->kept = (struct kept_rows){.lock = PTHREAD_MUTEX_INITIALIZER,
                                       .bitmaps = spill_new(request->work_dir)};
    leader->shards = mem_alloc(SHARD_LIMIT, sizeof(struct sorter *));
    leader->shard_count = store ? SHARD_LIMIT : (unsigned)size_min(request->workers, SHARD_LIMIT);
    /* The other half is for the records in hand. */
    for (unsigned i = 0; i < leader->shard_count; i++)
        leader->shards[i] = sorter_new(request->memory / 2 / leader->shard_count, request->workers,
                                       request->work_dir);
    return leader;
}

/* Whether what has been read shows that the stored rows were no place to start from. */
static bool must_start_again(struct materializer *leader)
{
    const char *table = leader->request->table->name;
    if (!leader->summary.is_resumed)
        return false;
    if (leader->is_other_topic)
        store_discard(leader->store, table, "their topic has been made again");
    else if (leader->store->is_damaged)
        store_discard(leader->store, table, "one of their files is damaged");
    else if (leader->summary.may_lack_deletes && leader->request->doubts_store)
        return !leader->has_deleted_start;
    else
        return leader->summary.sink_problem == SINK_BEHIND_STORE && !leader->has_deleted_start;
    return true;
}

/* Sets `*starts_again` rather than fail, if that is so. */
static bool build(struct materializer *leader, bool *starts_again, struct error *err)
{
    if (!materializer_collect(leader, err))
        return false;
    if ((*starts_again = must_start_again(leader)))
        return true;
    materializer_add_views(leader);
    bool ok = materializer_replay(leader, err);
    free_shards(leader);
    /* Whatever was deleted came before a snapshot that is all there. */
    uint64_t rows = leader->request->generation.rows;
    for (size_t kind = 0; rows && kind < VIEW_KINDS; kind++) {
        if (leader->views[kind] && leader->summary.counters[COUNT_SNAPSHOT_ROWS] == rows)
            leader->views[kind]->summary.conditions &= ~(unsigned)CONDITION_DELETED_PREFIX;
    }
    *starts_again = !ok && must_start_again(leader);
    return ok || *starts_again;
}

struct materializer *materializer_build(const struct materializer_request *request,
                                        struct error *err)
{
    struct topic_store *store = NULL;
    if (request->state_dir && !(store = store_open(request, err)))
        return NULL;
    struct materializer *leader = leader_new(request, store);
    if (store)
        store_resume(store, leader);
    bool starts_again = false, ok = build(leader, &starts_again, err);
    if (ok && store && starts_again) {
        free(store->columns);
        store->columns = NULL;
        leader->store = NULL;
        materializer_free(leader);
        leader = leader_new(request, store);
        ok = build(leader, &starts_again, err);
    }
    if (ok)
        return leader;
    materializer_free(leader);
    return NULL;
}

static void free_block_file(struct block_file *file)
{
    spill_free(file->spill);
    free(file->blocks);
}

static void free_view(struct materializer *view)
{
    table_free(view->table);
    source_close(view->source);
    free_block_file(&view->rows);
    free_block_file(&view->notes);
    disk_hash_free(view->key_changes);
    spill_free(view->old_rows);
    for (size_t i = 0; i < SHARD_LIMIT; i++)
        spill_free(view->versions[i]);
    free(view->name_hashes);
    free(view->summary.no_topic);
    free(view->summary.first_unreadable);
    free(view->summary.fields);
    strings_free(&view->summary.unknown_fields);
    free(view->summary.traits);
    free(view->summary.absent_rows);
    free(view);
}

void materializer_free(struct materializer *materializer)
{
    if (!materializer)
        return;
    for (size_t i = 0; i < materializer->request->stream_count; i++) {
        free(materializer->streams[i].extent.partitions);
        free(materializer->streams[i].snapshot_starts);
        free(materializer->streams[i].offsets);
        free(materializer->streams[i].truncates);
    }
    free(materializer->streams);
    free_shards(materializer);
    free(materializer->shards);
    store_close(materializer->store);
    spill_free(materializer->kept->bitmaps);
    free(materializer->kept->blocks);
    free(materializer->kept);
    for (size_t kind = VIEW_CUTOFF + 1; kind < VIEW_KINDS; kind++) {
        if (materializer->views[kind])
            free_view(materializer->views[kind]);
    }
    free_view(materializer);
}

struct materializer *materializer_sink_view(struct materializer *materializer)
{
    return materializer->views[VIEW_SINK];
}

bool materializer_is_stored(const struct materializer *materializer, int32_t partition,
                            int64_t offset)
{
    bool is_stored = true;
    for (size_t i = 0; i < materializer->request->stream_count; i++) {
        if (materializer->request->streams[i].lob_column == NO_COLUMN)
            is_stored = offset < offsets_of(&materializer->streams[i], partition)->stored;
    }
    return is_stored;
}

const struct materializer_summary *materializer_summary(const struct materializer *materializer)
{
    return &materializer->summary;
}

uint64_t materializer_note_count(const struct materializer *materializer)
{
    return materializer->note_count;
}

bool materializer_visit_notes(struct materializer *materializer, key_note_visitor *visit,
                              void *context, struct error *err)
{
    struct buffer block = {0};
    struct value *cells = mem_alloc(materializer->column_count, sizeof *cells);
    bool ok = true;
    for (size_t i = 0; ok && i < materializer->notes.block_count; i++) {
        ok = block_file_read(&materializer->notes, i, &block, err);
        for (const char *at = block.data; ok && at < block.data + block.length;) {
            struct key_note note;
            memcpy(&note, at, sizeof note);
            at = cells_unpack(at + sizeof note, cells, materializer->column_count);
            ok = visit(context, &note, cells, err);
        }
    }
    free(cells);
    buffer_free(&block);
    return ok;
}
