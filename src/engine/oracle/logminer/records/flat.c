#include "engine/oracle/logminer/records/flat.h"

#include <stdlib.h>

#include "base/text.h"
#include "engine/oracle/logminer/records/mapping.h"
#include "engine/oracle/profile.h"
#include "value/cursor.h"

enum { OWN_HEADER_LIMIT = 8 };

static const struct {
    const char *property, *fallback;
} metadata_settings[METADATA_COUNT] = {
    [METADATA_TABLE] = {"output.table.name.field", "table"},
    [METADATA_SCN] = {"output.scn.field", "scn"},
    [METADATA_COMMIT_SCN] = {"output.commit.scn.field", ""},
    [METADATA_OPERATION] = {"output.op.type.field", "op_type"},
    [METADATA_TIME] = {"output.op.ts.field", "op_ts"},
    [METADATA_NOW] = {"output.current.ts.field", "current_ts"},
    [METADATA_ROW_ID] = {"output.row.id.field", "row_id"},
    [METADATA_USER] = {"output.username.field", "username"},
    [METADATA_REDO] = {"output.redo.field", ""},
    [METADATA_UNDO] = {"output.undo.field", ""},
    [METADATA_BEFORE] = {"output.before.state.field", ""},
};

/* A field after the columns: a metadata field, or a struct of nested ones. */
struct flat_place {
    const char *name;
    enum metadata_field metadata_field;
    struct flat_place *inner, *next;
};

enum key_style { KEY_STRUCT_OR_VALUE, KEY_STRUCT, KEY_JOINED };

struct flat {
    struct encoder encoder;
    const struct connector *connector;
    struct publisher *publisher;
    struct arena arena;
    struct flat_place *places;
    const char *header_names[METADATA_COUNT];
    enum key_style key_style;
    bool has_before, deletes_by_tombstone;
    struct buffer text;
};

struct flat_column {
    size_t index;
    struct field_encoder field_encoder;
    struct publisher_route *lob_route; /* NULL for a column of the row */
};

struct flat_columns {
    struct flat_column *items;
    size_t count;
};

enum flat_layout { LAYOUT_ROW, LAYOUT_ROW_AND_BEFORE, LAYOUT_NOTES_ONLY, LAYOUTS };

/* What a table version keeps. */
struct flat_plan {
    const char *name;
    struct flat_columns key, row, lobs;
    struct publisher_route *routes[LAYOUTS];
};

static bool add_place(struct flat *flat, enum metadata_field metadata_field, struct slice path,
                      struct error *err)
{
    struct flat_place **link = &flat->places;
    for (unsigned depth = 1; depth + 2 < WRITER_DEPTH_LIMIT; depth++) {
        struct slice name = take_length(&path, strcspn(path.data, "."));
        while (*link && !slice_equal(slice_of((*link)->name), name))
            link = &(*link)->next;
        bool is_last = !take_char(&path, '.');
        if (!name.length || (*link && (is_last || !(*link)->inner)))
            break;
        if (!*link) {
            *link = arena_alloc(&flat->arena, sizeof **link);
            **link = (struct flat_place){arena_copy(&flat->arena, name).data,
                                         is_last ? metadata_field : METADATA_COUNT, NULL, NULL};
        }
        if (is_last)
            return true;
        link = &(*link)->inner;
    }
    return error_set(err, ERROR_USAGE,
                     "%s names a field that another output.*.field has, or one that is empty or "
                     "nested too deep",
                     metadata_settings[metadata_field].property);
}

struct flat *flat_open(const struct connector *connector, struct publisher *publisher,
                       struct error *err)
{
    const struct properties *properties = &connector->properties;
    struct slice key = slice_of(properties_get(properties, "key.template", ""));
    struct flat *flat = mem_alloc(1, sizeof *flat);
    *flat = (struct flat){
        .connector = connector,
        .publisher = publisher,
        .key_style = slice_is_word(key, "${primaryKey}")         ? KEY_JOINED
                     : slice_is_word(key, "${primaryKeyStruct}") ? KEY_STRUCT
                                                                 : KEY_STRUCT_OR_VALUE,
        .has_before = *connector->confluent.before,
        .deletes_by_tombstone = properties_truth(properties, "emit.tombstone.on.delete", false)};
    bool ok = true;
    for (enum metadata_field metadata_field = 0; ok && metadata_field < METADATA_COUNT;
         metadata_field++) {
        struct slice path =
            slice_of(properties_get(properties, metadata_settings[metadata_field].property,
                                    metadata_settings[metadata_field].fallback));
        if (!take_text(&path, "header:"))
            ok = !path.length || add_place(flat, metadata_field, path, err);
        else if (metadata_field == METADATA_BEFORE)
            ok = error_set(err, ERROR_USAGE, "output.before.state.field cannot be a header");
        else
            flat->header_names[metadata_field] = path.data;
    }
    if (ok)
        return flat;
    flat_close(flat);
    return NULL;
}

void flat_close(struct flat *flat)
{
    if (!flat)
        return;
    arena_free(&flat->arena);
    buffer_free(&flat->text);
    free(flat);
}

static struct schema *struct_of(const struct flat *flat, struct table_version *version,
                                const struct flat_columns *columns, bool is_optional)
{
    struct schema *schema = schema_new(&version->arena, SCHEMA_STRUCT, is_optional);
    for (size_t i = 0; i < columns->count; i++) {
        const struct flat_column *encoded = &columns->items[i];
        char *name =
            connector_field_name(flat->connector, version->table->columns[encoded->index].name);
        schema_add_field(&version->arena, schema, name, encoded->field_encoder.schema);
        free(name);
    }
    return schema;
}

static const struct schema *key_schema(const struct flat *flat, struct table_version *version,
                                       enum key_style style)
{
    const struct flat_columns *key = &((const struct flat_plan *)version->encoding)->key;
    if (!key->count)
        return NULL;
    if (style == KEY_JOINED)
        return schema_new(&version->arena, SCHEMA_STRING, true);
    return style == KEY_STRUCT || key->count > 1 ? struct_of(flat, version, key, false)
                                                 : key->items->field_encoder.schema;
}

static struct publisher_route *lob_route(const struct flat *flat, struct table_version *version,
                                         const struct column *column, struct error *err)
{
    struct arena *arena = &version->arena;
    char *topic = connector_lob_topic(flat->connector, &version->name, column->name);
    const struct schema *row_key = key_schema(flat, version, KEY_STRUCT_OR_VALUE);
    struct publisher_route *route = NULL;
    if (!topic) {
        error_fill(err, ERROR_USAGE, "lob.topic.name.template has an unknown ${variable}");
    } else if (!row_key) {
        error_fill(err, ERROR_USAGE, "the topic of the LOB %s needs a key; add a primary key",
                   column->name);
    } else {
        struct schema *key = schema_new(arena, SCHEMA_STRUCT, false);
        schema_add_field(arena, key, "table", schema_new(arena, SCHEMA_STRING, false));
        schema_add_field(arena, key, "column", schema_new(arena, SCHEMA_STRING, false));
        schema_add_field(arena, key, "primary_key", row_key);
        route = publisher_route(flat->publisher, topic, key, schema_new(arena, SCHEMA_BYTES, false),
                                arena, err);
    }
    free(topic);
    return route;
}

static struct flat_column *add_column(const struct flat *flat, struct table_version *version,
                                      struct flat_columns *columns, size_t index)
{
    struct arena *arena = &version->arena;
    if (!columns->count)
        columns->items = arena_alloc(arena, version->table->column_count * sizeof *columns->items);
    struct flat_column *encoded = &columns->items[columns->count++];
    *encoded = (struct flat_column){.index = index};
    mapping_choose(&encoded->field_encoder, flat->connector, &version->table->columns[index],
                   arena);
    return encoded;
}

static bool make_plan(struct flat *flat, struct table_version *version, struct error *err)
{
    const struct table *table = version->table;
    struct flat_plan *plan = version->encoding = arena_alloc(&version->arena, sizeof *plan);
    flat->text.length = 0;
    buffer_addf(&flat->text, "%s.%s.%s", version->name.database, version->name.schema,
                version->name.name);
    *plan = (struct flat_plan){.name = arena_copy(&version->arena, buffer_slice(&flat->text)).data};
    for (size_t i = 0; i < table->key_count; i++)
        add_column(flat, version, &plan->key, table->key[i]);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (connector_omits(flat->connector, &version->name, column))
            continue;
        bool is_lob = oracle_is_lob(column);
        struct flat_column *encoded =
            add_column(flat, version, is_lob ? &plan->lobs : &plan->row, i);
        if (is_lob && !(encoded->lob_route = lob_route(flat, version, column, err)))
            return false;
        for (const struct flat_place *place = flat->places; !is_lob && place; place = place->next) {
            if (strcmp(place->name, column->name) == 0)
                return error_set(err, ERROR_USAGE,
                                 "the column %s has the name of an output.*.field; rename that",
                                 column->name);
        }
    }
    return true;
}

static void add_places(const struct flat *flat, struct table_version *version,
                       struct schema *parent, const struct flat_place *places,
                       enum flat_layout layout)
{
    struct arena *arena = &version->arena;
    for (const struct flat_place *place = places; place; place = place->next) {
        if (place->metadata_field == METADATA_BEFORE && layout != LAYOUT_ROW_AND_BEFORE)
            continue;
        struct schema *schema =
            place->metadata_field == METADATA_BEFORE
                ? struct_of(flat, version, &((const struct flat_plan *)version->encoding)->row,
                            true)
                : schema_new(arena, place->inner ? SCHEMA_STRUCT : SCHEMA_STRING, true);
        add_places(flat, version, schema, place->inner, layout);
        schema_add_field(arena, parent, place->name, schema);
    }
}

static struct publisher_route *route_for(const struct flat *flat, struct table_version *version,
                                         enum flat_layout layout, struct error *err)
{
    struct flat_plan *plan = version->encoding;
    if (plan->routes[layout])
        return plan->routes[layout];
    const struct flat_columns none = {0};
    struct schema *value =
        struct_of(flat, version, layout == LAYOUT_NOTES_ONLY ? &none : &plan->row, false);
    add_places(flat, version, value, flat->places, layout);
    char *topic = connector_topic(flat->connector, &version->name, err);
    if (!topic)
        return NULL;
    const struct schema *key = key_schema(flat, version, flat->key_style);
    plan->routes[layout] =
        publisher_route(flat->publisher, topic, key, value, &version->arena, err);
    if (!plan->routes[layout] && publisher_is_incompatible(err)) {
        for (size_t i = 0; i < plan->row.count; i++)
            plan->row.items[i].field_encoder.schema->is_optional = true;
        memset(plan->routes, 0, sizeof plan->routes); /* they share those schemas */
        plan->routes[layout] =
            publisher_route(flat->publisher, topic, key, value, &version->arena, err);
    }
    free(topic);
    return plan->routes[layout];
}

static struct publisher_route *find_route(struct encoder *encoder, struct table_version *version,
                                          struct error *err)
{
    struct flat *flat = (struct flat *)encoder;
    if (version->encoding || make_plan(flat, version, err))
        return route_for(flat, version, LAYOUT_ROW, err);
    version->encoding = NULL;
    error_prefix(err, "%s", version->table->name);
    return NULL;
}

struct encoder *flat_encoder(struct flat *flat)
{
    flat->encoder.route = find_route;
    return &flat->encoder;
}

static bool write_columns(const struct row_change *change, const struct flat_columns *columns,
                          const struct value *image, struct record_writer *writer,
                          struct error *err)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct flat_column *encoded = &columns->items[i];
        if (!field_encode(&encoded->field_encoder, &image[encoded->index], writer, err))
            return error_wrap(err, "%s", change->version->table->columns[encoded->index].name);
    }
    return true;
}

/* A joined key reads only one way unless two of its parts can hold the separator. */
static bool check_joined_key(const struct table *table, const struct value *image,
                             struct error *err)
{
    const struct column *with_separator = NULL;
    size_t texts = 0;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct column *column = &table->columns[table->key[i]];
        const struct value *value = &image[table->key[i]];
        if (column->type.family != FAMILY_TEXT)
            continue;
        texts++;
        if (value->kind == VALUE_TEXT &&
            memchr(value_slice(value).data, '_', value_slice(value).length))
            with_separator = column;
    }
    return !with_separator || texts < 2 ||
           error_set(err, ERROR_SETUP,
                     "a value of %s has a \"_\", with which key.template=${primaryKey} joins the "
                     "key's columns, so two rows could get one key; set "
                     "key.template=${primaryKeyStruct}, and start with --resnapshot %s",
                     with_separator->name, table->name);
}

static bool write_key(struct flat *flat, const struct row_change *change, const struct value *image,
                      enum key_style style, struct record_writer *writer, struct error *err)
{
    const struct flat_columns *key = &((const struct flat_plan *)change->version->encoding)->key;
    if (style == KEY_JOINED) {
        if (!check_joined_key(change->version->table, image, err))
            return false;
        flat->text.length = 0;
        for (size_t i = 0; i < key->count; i++) {
            buffer_add(&flat->text, "_", i > 0);
            value_format(&flat->text, &image[key->items[i].index]);
        }
        write_string(writer, buffer_slice(&flat->text));
        return true;
    }
    bool is_struct = style == KEY_STRUCT || key->count > 1;
    if (is_struct)
        write_struct(writer);
    bool ok = write_columns(change, key, image, writer, err);
    if (is_struct)
        write_end(writer);
    return ok;
}

/* One record of a change. */
struct sending {
    const struct row_change *change;
    struct value *metadata;
    enum flat_layout layout;
    struct record_writer *writer;
};

static bool write_places(const struct sending *sending, const struct flat_place *places,
                         struct error *err)
{
    const struct row_change *change = sending->change;
    const struct flat_plan *plan = change->version->encoding;
    for (const struct flat_place *place = places; place; place = place->next) {
        if (place->metadata_field < METADATA_BEFORE) {
            write_plain(sending->writer, &sending->metadata[place->metadata_field]);
        } else if (place->inner || sending->layout == LAYOUT_ROW_AND_BEFORE) {
            write_struct(sending->writer);
            if (place->inner
                    ? !write_places(sending, place->inner, err)
                    : !write_columns(change, &plan->row, change->before, sending->writer, err))
                return false;
            write_end(sending->writer);
        }
    }
    return true;
}

static bool send_with_headers(const struct flat *flat, const struct sending *sending,
                              struct publisher_route *route, struct error *err)
{
    struct log_header headers[METADATA_COUNT + OWN_HEADER_LIMIT];
    size_t count = 0;
    for (enum metadata_field metadata_field = 0; metadata_field < METADATA_COUNT;
         metadata_field++) {
        if (flat->header_names[metadata_field] &&
            sending->metadata[metadata_field].kind != VALUE_NULL)
            headers[count++] = (struct log_header){slice_of(flat->header_names[metadata_field]),
                                                   value_slice(&sending->metadata[metadata_field])};
    }
    for (size_t i = 0; i < size_min(sending->change->header_count, OWN_HEADER_LIMIT); i++)
        headers[count++] = sending->change->headers[i];
    return route_send(route, headers, count, err);
}

static const char *operation_word(const struct flat *flat, enum operation operation)
{
    const struct confluent_fields *words = &flat->connector->confluent;
    return operation == OPERATION_READ       ? words->read
           : operation == OPERATION_CREATE   ? words->insert
           : operation == OPERATION_UPDATE   ? words->update
           : operation == OPERATION_TRUNCATE ? words->truncate
                                             : words->delete;
}

static bool send_row(struct flat *flat, const struct row_change *change, struct value *metadata,
                     enum operation operation, struct error *err)
{
    const struct flat_plan *plan = change->version->encoding;
    bool has_after = operation == OPERATION_READ || operation == OPERATION_CREATE ||
                     operation == OPERATION_UPDATE;
    const struct value *image = has_after ? change->after : change->before;
    struct sending sending = {change, metadata,
                              !image ? LAYOUT_NOTES_ONLY
                              : operation == OPERATION_UPDATE && flat->has_before
                                  ? LAYOUT_ROW_AND_BEFORE
                                  : LAYOUT_ROW,
                              NULL};
    struct publisher_route *route = route_for(flat, change->version, sending.layout, err);
    metadata[METADATA_OPERATION] = value_text(slice_of(operation_word(flat, operation)));
    if (!route || (image && plan->key.count &&
                   !write_key(flat, change, image, flat->key_style, route_key(route), err)))
        return false;
    if (operation == OPERATION_TRUNCATE && !route_key_truncate(route, &change->version->name, err))
        return false;
    if (operation != OPERATION_TOMBSTONE) {
        write_struct(sending.writer = route_value(route));
        if ((image && !write_columns(change, &plan->row, image, sending.writer, err)) ||
            !write_places(&sending, flat->places, err))
            return false;
        write_end(sending.writer);
    }
    return send_with_headers(flat, &sending, route, err);
}

static struct slice as_utf16(struct buffer *out, struct slice text)
{
    for (out->length = 0; text.length;) {
        int32_t character = text_take_character(&text);
        character = character < 0 ? 0xFFFD : character;
        int32_t units[] = {0xD7C0 + (character >> 10),
                           character > 0xFFFF ? 0xDC00 + (character & 0x3FF) : character};
        for (size_t i = character <= 0xFFFF; i < 2; i++)
            buffer_add(out, (char[]){(char)(units[i] >> 8), (char)units[i]}, 2);
    }
    return buffer_slice(out);
}

/* A tombstone stands for a NULL too. A LOB that the change does not give stays as it was. */
static bool send_lobs(struct flat *flat, const struct row_change *change, bool removes,
                      struct error *err)
{
    const struct flat_plan *plan = change->version->encoding;
    const struct value *image = removes ? change->before : change->after;
    for (size_t i = 0; i < plan->lobs.count; i++) {
        const struct flat_column *lob = &plan->lobs.items[i];
        const struct column *column = &change->version->table->columns[lob->index];
        struct value value = removes ? value_null() : image[lob->index];
        if (value.kind == VALUE_UNKNOWN)
            continue;
        struct record_writer *key = route_key(lob->lob_route);
        write_struct(key);
        write_string(key, slice_of(plan->name));
        write_string(key, slice_of(column->name));
        if (!write_key(flat, change, image, KEY_STRUCT_OR_VALUE, key, err))
            return false;
        write_end(key);
        if (value.kind != VALUE_NULL)
            write_bytes(route_value(lob->lob_route),
                        strcmp(column->type_name, "NCLOB") == 0
                            ? as_utf16(&flat->text, value_slice(&value))
                            : value_slice(&value));
        if (!route_send(lob->lob_route, change->headers, change->header_count, err))
            return false;
    }
    return true;
}

/* For a stale row, of which only the encoded key is known. A LOB's key holds the same bytes, unless
 * the row's has another form. */
static bool remove_stale_lobs(struct flat *flat, const struct row_change *change, struct error *err)
{
    const struct flat_plan *plan = change->version->encoding;
    bool has_same_form = flat->key_style == KEY_STRUCT_OR_VALUE ||
                         (flat->key_style == KEY_STRUCT && plan->key.count > 1);
    struct slice row_key = route_take_stale_key(plan->routes[LAYOUT_ROW]);
    for (size_t i = 0; has_same_form && row_key.data && i < plan->lobs.count; i++) {
        const struct flat_column *lob = &plan->lobs.items[i];
        struct record_writer *key = route_key(lob->lob_route);
        write_struct(key);
        write_string(key, slice_of(plan->name));
        write_string(key, slice_of(change->version->table->columns[lob->index].name));
        write_json(key, row_key);
        write_end(key);
        if (!route_send(lob->lob_route, change->headers, change->header_count, err))
            return false;
    }
    return true;
}

static bool changes_only_lobs(const struct row_change *change)
{
    const struct flat_plan *plan = change->version->encoding;
    bool has_lob = false;
    for (size_t i = 0; change->before && i < plan->lobs.count; i++)
        has_lob |= change->after[plan->lobs.items[i].index].kind != VALUE_UNKNOWN;
    for (size_t i = 0; has_lob && i < plan->row.count; i++) {
        size_t index = plan->row.items[i].index;
        if (!value_identical(&change->before[index], &change->after[index]))
            return false;
    }
    return has_lob;
}

bool flat_publish(struct flat *flat, const struct row_change *change,
                  struct value metadata[METADATA_COUNT], struct error *err)
{
    if (!change->version->encoding && !make_plan(flat, change->version, err))
        return false;
    const struct flat_plan *plan = change->version->encoding;
    enum operation operation = change->operation;
    metadata[METADATA_TABLE] = value_text(slice_of(plan->name));
    if (operation == OPERATION_TRUNCATE)
        return !*operation_word(flat, operation) ||
               send_row(flat, change, metadata, operation, err);
    /* A tombstone with no key would not say which row is gone. */
    enum operation removal =
        flat->deletes_by_tombstone && plan->key.count ? OPERATION_TOMBSTONE : OPERATION_DELETE;
    if (operation == OPERATION_DELETE && !change->before)
        return (flat->deletes_by_tombstone || send_row(flat, change, metadata, removal, err)) &&
               send_row(flat, change, metadata, OPERATION_TOMBSTONE, err) &&
               remove_stale_lobs(flat, change, err);
    if (operation == OPERATION_DELETE)
        return send_row(flat, change, metadata, removal, err) && send_lobs(flat, change, true, err);
    if (row_change_moves_key(change))
        return send_row(flat, change, metadata, removal, err) &&
               send_row(flat, change, metadata, OPERATION_TOMBSTONE, err) &&
               send_lobs(flat, change, true, err) &&
               send_row(flat, change, metadata, OPERATION_CREATE, err) &&
               send_lobs(flat, change, false, err);
    return (changes_only_lobs(change) || send_row(flat, change, metadata, operation, err)) &&
           send_lobs(flat, change, false, err);
}
