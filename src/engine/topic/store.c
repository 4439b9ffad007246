/* Opening a store, and deciding whether its rows are of use. */
#include "engine/topic/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "engine/topic/offsets.h"

enum { MANIFEST_LIMIT = 64 << 20 };

static void add_word(struct buffer *out, const char *word)
{
    buffer_addf(out, "%zu:%s", word ? strlen(word) : 0, word ? word : "");
}

/* Only what decides how a record is read: a new password or table list leaves the rows valid. */
static void add_connector(struct buffer *out, const struct connector *connector)
{
    const struct encoding *encoding = &connector->encoding;
    const struct confluent_fields *fields = &connector->confluent;
    const char *const words[] = {connector->profile->name,
                                 connector->field_prefix,
                                 connector->header_prefix,
                                 encoding->placeholders[0],
                                 encoding->placeholders[1],
                                 fields->table,
                                 fields->scn,
                                 fields->commit_scn,
                                 fields->operation,
                                 fields->before,
                                 fields->read,
                                 fields->insert,
                                 fields->update,
                                 fields->delete,
                                 fields->truncate};
    const int64_t numbers[] = {connector->kind,
                               connector->format,
                               connector->field_names,
                               connector->has_text_keys,
                               encoding->decimals,
                               encoding->assumes_decimals,
                               encoding->string_types,
                               encoding->temporal,
                               encoding->binary,
                               encoding->money_scale,
                               encoding->has_no_negative_scale,
                               encoding->fits_doubles,
                               encoding->dates_are_days,
                               encoding->default_scale};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        add_word(out, words[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_addf(out, " %" PRId64, numbers[i]);
}

/* Frees the buffer. */
static char *take_hash(struct buffer *text)
{
    char *hash = mem_format("%016" PRIx64, hash_64(buffer_slice(text)));
    buffer_free(text);
    return hash;
}

char *store_fingerprint(const struct materializer_request *request)
{
    struct buffer text = {0};
    add_word(&text, request->name.database);
    for (size_t i = 0; i < request->key_count; i++)
        add_word(&text, request->table->columns[request->key[i]].name);
    for (size_t i = 0; i < request->stream_count; i++) {
        add_word(&text, request->streams[i].topic);
        add_connector(&text, request->streams[i].connector);
        buffer_addf(&text, " %d", request->streams[i].is_settled);
    }
    return take_hash(&text);
}

int64_t store_column_kind(const struct column *column)
{
    return column->type.family * 4 + column->type.is_array * 2 + column->type.is_padded;
}

char *store_path(const struct topic_store *store, enum store_level level, int64_t number)
{
    return mem_format("%s.%s-%d", store->stem, level == STORE_BASE ? "base" : "recent",
                      number != 0);
}

void store_discard(struct topic_store *store, const char *table, const char *why)
{
    log_line(LOG_WARNING, "the stored rows of %s are discarded, as %s", table, why);
    store->manifest = NULL;
}

static bool read_manifest(struct topic_store *store, const char *path, const char *table,
                          struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, MANIFEST_LIMIT, &text, err);
    const struct json *root = ok ? json_parse_once(buffer_slice(&text), &store->arena) : NULL;
    int64_t format = json_integer(root, "format");
    store->manifest = json_get(root, "store");
    text.length = 0;
    if (store->manifest)
        json_write(&text, store->manifest, JSON_COMPACT);
    char *checksum = take_hash(&text);
    if (format > STORE_FORMAT)
        ok = error_set(err, ERROR_SETUP,
                       "%s has format %" PRId64 " and this version reads format %d; run the "
                       "version of cutover that wrote it",
                       path, format, STORE_FORMAT);
    else if (ok && (format != STORE_FORMAT || strcmp(checksum, json_text(root, "checksum")) != 0))
        store_discard(store, table, "their description is damaged");
    free(checksum);
    return ok;
}

static bool open_level(struct topic_store *store, enum store_level level, const struct json *noted,
                       const char *table, struct error *err)
{
    struct store_file *file = &store->levels[level];
    file->number = json_integer(noted, "number");
    file->keys = json_integer(noted, "keys");
    if (!file->keys)
        return true;
    char *path = store_path(store, level, file->number);
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = file->descriptor >= 0 || errno == ENOENT ||
              error_set(err, ERROR_SETUP, "cannot open %s: %s", path, strerror(errno));
    if (ok && file->descriptor < 0)
        store_discard(store, table, "one of their files is gone");
    free(path);
    const struct json *end = json_first(json_get(noted, "ends"));
    for (size_t i = 0; end && i < SHARD_LIMIT; i++, end = end->next) {
        file->shards[i] = (struct key_range){file->descriptor, (uint64_t)json_integer(noted, "id"),
                                             i ? file->shards[i - 1].end : 0, 0};
        position_number(json_slice(end), &file->shards[i].end);
    }
    return ok;
}

struct topic_store *store_open(const struct materializer_request *request, struct error *err)
{
    struct topic_store *store = mem_alloc(1, sizeof *store);
    struct buffer name = {0};
    add_word(&name, request->name.schema);
    add_word(&name, request->name.name);
    add_word(&name, request->streams[0].topic);
    char *hash = take_hash(&name);
    store->stem = mem_format("%s/table-%s", request->state_dir, hash);
    free(hash);
    store->levels[STORE_BASE].descriptor = store->levels[STORE_RECENT].descriptor = -1;
    bool ok = true;
    for (size_t i = 0; i < SHARD_LIMIT; i++) {
        store->changed[i].descriptor = ok ? spill_descriptor(request->work_dir, err) : -1;
        ok = store->changed[i].descriptor >= 0;
    }
    char *path = mem_format("%s.json", store->stem);
    if (ok && (access(path, F_OK) == 0 || errno != ENOENT))
        ok = read_manifest(store, path, request->table->name, err);
    free(path);
    const struct json *noted = json_first(json_get(store->manifest, "files"));
    for (enum store_level level = 0; ok && noted && level < STORE_LEVELS;
         level++, noted = noted->next)
        ok = open_level(store, level, noted, request->table->name, err);
    if (ok)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct topic_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < STORE_LEVELS; i++) {
        if (store->levels[i].descriptor >= 0)
            close(store->levels[i].descriptor);
    }
    for (size_t i = 0; i < SHARD_LIMIT; i++) {
        if (store->changed[i].descriptor >= 0)
            close(store->changed[i].descriptor);
    }
    arena_free(&store->arena);
    free(store->columns);
    free(store->stem);
    free(store);
}

static bool is_true(const struct json *object, const char *name)
{
    return json_is(json_get(object, name), JSON_TRUE);
}

/* Columns may come and go. But the hash of a row with no key is of all its values. */
static bool match_columns(struct topic_store *store, const struct materializer_request *request,
                          size_t *places)
{
    const struct table *table = request->table;
    size_t place = 0;
    for (size_t i = 0; i < table->column_count; i++)
        places[i] = NO_COLUMN;
    JSON_EACH (stored, json_get(store->manifest, "columns")) {
        size_t i = place < table->column_count ? place : 0, tried = 0;
        while (tried < table->column_count &&
               strcmp(table->columns[i].name, json_text(stored, "name")) != 0) {
            i = (i + 1) % table->column_count;
            tried++;
        }
        bool was_read = is_true(stored, "is_read");
        bool is_read = tried < table->column_count && !table->columns[i].skip_reason;
        if (is_read &&
            (!was_read || store_column_kind(&table->columns[i]) != json_integer(stored, "kind")))
            return false;
        if (was_read && !is_read && !request->key_count)
            return false;
        if (tried < table->column_count)
            places[i] = place;
        place++;
    }
    store->column_count = place;
    return true;
}

/* NULL if they are of use. */
static const char *why_unfit(struct topic_store *store, const struct materializer_request *request,
                             size_t *places)
{
    const struct json *manifest = store->manifest;
    char *fingerprint = store_fingerprint(request);
    bool is_same = strcmp(fingerprint, json_text(manifest, "fingerprint")) == 0;
    free(fingerprint);
    if (!is_same || request->widens_keys)
        return "the table's key or the connector's settings have changed";
    if (!match_columns(store, request, places))
        return "a column has changed, or is no longer left out";
    if (request->point->place < (uint64_t)json_integer(manifest, "place"))
        return "they are later than the check point";
    return NULL;
}

static struct change_order order_in(const struct json *manifest, const char *name)
{
    const struct json *order = json_get(manifest, name);
    return (struct change_order){(uint64_t)json_integer(order, "major"),
                                 (uint64_t)json_integer(order, "minor")};
}

static void resume_streams(const struct json *manifest, struct materializer *leader)
{
    struct stream_facts *facts = leader->streams;
    JSON_EACH (stream, json_get(manifest, "streams")) {
        facts->has_envelopes = is_true(stream, "has_envelopes");
        facts->was_compacted = is_true(stream, "may_be_compacted");
        int32_t id = 0;
        JSON_EACH (partition, json_get(stream, "partitions")) {
            struct partition_offsets *offsets = offsets_add(facts, id++);
            offsets->stored = json_integer(partition, "next");
            offsets->of_store =
                (struct known_record){json_integer(partition, "known_offset"),
                                      (uint64_t)json_integer(partition, "known_hash")};
        }
        facts++;
    }
}

static void resume_summary(const struct json *manifest, struct materializer *leader)
{
    struct materializer_summary *summary = &leader->summary;
    summary->is_resumed = true;
    summary->is_store_verified = is_true(manifest, "is_verified");
    summary->stored_at = json_integer(manifest, "stored_at");
    summary->conditions |= (unsigned)json_integer(manifest, "conditions");
    for (enum topic_counter counter = 0; counter < COUNTERS; counter++)
        summary->counters[counter] =
            (uint64_t)json_integer(json_get(manifest, "records"), counter_name(counter));
    JSON_EACH (name, json_get(manifest, "unknown_fields"))
        unknown_fields_add(&summary->unknown_fields, json_slice(name).data);
    JSON_EACH (stored, json_get(manifest, "columns")) {
        size_t i = table_find_column(leader->request->table, json_text(stored, "name"));
        if (i < leader->column_count)
            summary->traits[i] =
                (struct field_traits){(unsigned)json_integer(stored, "traits"),
                                      (int32_t)json_integer(stored, "rounded_scale")};
    }
    leader->last_truncate = leader->stored_truncate = order_in(manifest, "last_truncate");
    leader->last_change = order_in(manifest, "last_change");
    leader->last_snapshot = order_in(manifest, "last_snapshot");
    leader->forgotten = order_in(manifest, "forgotten");
}

void store_resume(struct topic_store *store, struct materializer *leader)
{
    const struct materializer_request *request = leader->request;
    const struct json *manifest = store->manifest;
    if (!manifest || (uint64_t)json_integer(manifest, "generation") != request->generation.number)
        return;
    size_t *places = mem_alloc(leader->column_count + 1, sizeof *places);
    const char *why = why_unfit(store, request, places);
    bool is_same = store->column_count == leader->column_count;
    for (size_t i = 0; i < leader->column_count; i++)
        is_same &= places[i] == i;
    if (why || is_same)
        free(places);
    else
        store->columns = places;
    if (why) {
        log_line(LOG_WARNING, "the stored rows of %s are not used, as %s", request->table->name,
                 why);
        return;
    }
    resume_streams(manifest, leader);
    resume_summary(manifest, leader);
}
