#include "cdc/codec/converter.h"

#include <stdlib.h>

#include "cdc/codec/json_template.h"

enum {
    CACHED_SCHEMAS = 4,
    SHORT_ID_SIZE = 4,
    LONG_ID_SIZE = 8,
    GUID_SIZE = 16,
    TREE_BYTES_PER_BYTE = 128
};
static const char SCHEMA_START[] = "{\"schema\":", PAYLOAD_START[] = ",\"payload\":";

/* A schema is most of a JSON record and seldom changes, so it is cached by its bytes. */
struct cached_schema {
    struct slice start; /* of a record up to its payload, or the bytes that name an Avro schema */
    const struct schema *schema;
    struct arena arena;
};

/* A header that names the schema of a record whose bytes do not. */
struct id_header {
    const char *name;
    enum registry_id_kind kind;
    size_t length;
};

enum { ID_HEADER_COUNT = 3 };
static const struct id_header id_headers[2][ID_HEADER_COUNT] = {
    {{"__value_schema_id", REGISTRY_GUID, 1 + GUID_SIZE},
     {"apicurio.value.globalId", REGISTRY_GLOBAL_ID, LONG_ID_SIZE},
     {"apicurio.value.contentId", REGISTRY_CONTENT_ID, LONG_ID_SIZE}},
    {{"__key_schema_id", REGISTRY_GUID, 1 + GUID_SIZE},
     {"apicurio.key.globalId", REGISTRY_GLOBAL_ID, LONG_ID_SIZE},
     {"apicurio.key.contentId", REGISTRY_CONTENT_ID, LONG_ID_SIZE}},
};

struct converter {
    struct registry *registry;
    const struct id_header *id_headers;
    struct json_templates *templates;
    struct arena arena;
    struct cached_schema schemas[CACHED_SCHEMAS];
    size_t replaced;
};

struct converter *converter_new(struct registry *registry, bool reads_keys)
{
    struct converter *converter = mem_alloc(1, sizeof *converter);
    converter->registry = registry;
    converter->id_headers = id_headers[reads_keys];
    converter->templates = json_templates_new();
    return converter;
}

void converter_free(struct converter *converter)
{
    for (size_t i = 0; i < CACHED_SCHEMAS; i++)
        arena_free(&converter->schemas[i].arena);
    arena_free(&converter->arena);
    json_templates_free(converter->templates);
    free(converter);
}

static const struct cached_schema *cache_find(const struct converter *converter, struct slice bytes)
{
    for (size_t i = 0; i < CACHED_SCHEMAS; i++) {
        const struct cached_schema *known = &converter->schemas[i];
        if (known->schema && bytes.length >= known->start.length &&
            memcmp(bytes.data, known->start.data, known->start.length) == 0)
            return known;
    }
    return NULL;
}

/* The caller sets the schema. */
static struct cached_schema *cache_add(struct converter *converter, struct slice start)
{
    struct cached_schema *known = &converter->schemas[converter->replaced++ % CACHED_SCHEMAS];
    arena_reset(&known->arena);
    known->start = arena_copy(&known->arena, start);
    known->schema = NULL;
    return known;
}

static const struct cached_schema *cache_json_schema(struct converter *converter,
                                                     struct slice bytes)
{
    const char *end = memmem(bytes.data, bytes.length, PAYLOAD_START, strlen(PAYLOAD_START));
    if (!end)
        return NULL;
    size_t length = (size_t)(end - bytes.data);
    struct cached_schema *known =
        cache_add(converter, (struct slice){bytes.data, length + strlen(PAYLOAD_START)});
    const struct json *tree = json_parse_once(
        slice_from((struct slice){bytes.data, length}, strlen(SCHEMA_START)), &known->arena);
    known->schema = schema_read_connect(tree, &known->arena);
    return known->schema ? known : NULL;
}

static bool read_known_json(struct converter *converter, struct slice bytes,
                            struct document *document)
{
    if (!slice_starts_with(bytes, SCHEMA_START) || bytes.data[bytes.length - 1] != '}')
        return false;
    const struct cached_schema *known = cache_find(converter, bytes);
    if (!known && !(known = cache_json_schema(converter, bytes)))
        return false;
    bytes.length--;
    const struct json *root =
        json_templates_parse(converter->templates, slice_from(bytes, known->start.length));
    *document = (struct document){root, known->schema};
    return root != NULL;
}

static bool read_json(struct converter *converter, struct slice bytes, struct document *document,
                      struct error *err)
{
    if (read_known_json(converter, bytes, document))
        return true;
    const struct json *root = json_templates_parse(converter->templates, bytes);
    if (!root)
        return error_set(err, ERROR_READ, "it is neither JSON nor Avro from a schema registry");
    *document = (struct document){root, NULL};
    if (root->kind != JSON_OBJECT || !root->first || root->first->next != root->last)
        return true;
    const struct json *tree = json_get(root, "schema"), *payload = json_get(root, "payload");
    if (!payload || (!json_is(tree, JSON_NULL) && !json_get(tree, "type")))
        return true;
    *document = (struct document){payload, schema_read_connect(tree, &converter->arena)};
    return document->schema || tree->kind == JSON_NULL ||
           error_set(err, ERROR_READ, "its schema is not one that the JSON converter writes");
}

static const struct schema *avro_schema(struct converter *converter, struct registry_id id,
                                        struct error *err)
{
    /* With its kind and length, no id starts another, or a JSON schema. */
    char bytes[2 + GUID_SIZE] = {(char)id.kind, (char)id.bytes.length};
    memcpy(bytes + 2, id.bytes.data, id.bytes.length);
    struct slice name = {bytes, 2 + id.bytes.length};
    const struct cached_schema *known = cache_find(converter, name);
    if (known)
        return known->schema;
    if (!converter->registry) {
        error_fill(err, ERROR_READ, "it seems to be Avro, which needs --schema-registry-url");
        return NULL;
    }
    const struct schema *schema = registry_schema(converter->registry, id, err);
    return cache_add(converter, name)->schema = schema;
}

static bool read_avro(struct converter *converter, struct registry_id id, struct slice bytes,
                      struct document *document, struct error *err)
{
    const struct schema *schema = avro_schema(converter, id, err);
    if (!schema)
        return false;
    size_t limit = (bytes.length + 1024) * TREE_BYTES_PER_BYTE;
    *document = (struct document){avro_decode(schema, bytes, limit, &converter->arena),
                                  schema_non_null(schema)};
    return document->root || error_set(err, ERROR_READ, "its bytes do not fit its Avro schema");
}

/* Takes any framing off the bytes: a 0, and an id of 4 bytes or, from Apicurio, of 8. No schema has
 * the id 0, so four zeros start a long one. False if the record is not Avro. */
static bool take_schema_id(const struct converter *converter, const struct log_record *record,
                           struct slice *bytes, struct registry_id *id)
{
    for (size_t i = 0; record->header_count && i < ID_HEADER_COUNT; i++) {
        const struct id_header *header = &converter->id_headers[i];
        struct slice value = log_header(record, header->name);
        bool is_guid = header->kind == REGISTRY_GUID;
        if (value.length == header->length && (!is_guid || *value.data == 1)) {
            *id = (struct registry_id){header->kind, slice_from(value, is_guid)};
            return true;
        }
    }
    if (bytes->length <= SHORT_ID_SIZE || *bytes->data)
        return false;
    bool is_long =
        bytes->length > LONG_ID_SIZE && !memcmp(bytes->data + 1, "\0\0\0", SHORT_ID_SIZE);
    *id = (struct registry_id){REGISTRY_FRAMED_ID,
                               {bytes->data + 1, is_long ? LONG_ID_SIZE : SHORT_ID_SIZE}};
    *bytes = slice_from(*bytes, 1 + id->bytes.length);
    return true;
}

bool converter_read(struct converter *converter, const struct log_record *record,
                    struct slice bytes, struct document *document, struct error *err)
{
    *document = (struct document){0};
    if (!bytes.data)
        return true;
    arena_reset(&converter->arena);
    struct registry_id id;
    bool ok = take_schema_id(converter, record, &bytes, &id)
                  ? read_avro(converter, id, bytes, document, err)
                  : read_json(converter, bytes, document, err);
    if (json_is(document->root, JSON_NULL))
        document->root = NULL;
    return ok;
}
