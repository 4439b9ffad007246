/* Debezium's records. */
#include <stdlib.h>
#include <time.h>

#include "base/threads.h"
#include "cdc/codec/encode.h"
#include "cdc/encoder.h"

struct envelope {
    struct encoder encoder;
    const struct connector *connector;
    struct publisher *publisher;
    const struct schema *source;
    const char *prefix;
    bool sends_tombstones, skips[OPERATION_MESSAGE];
    struct record_writer other_key;
    struct log_header *headers; /* of the last change, if it needed more */
    struct buffer zeros;        /* the value of its ZEROS_HEADER */
    struct arena arena;
    struct publisher_route *heartbeats;
    double heartbeat_seconds, last_heartbeat;
};

struct encoded_column {
    size_t index;
    struct field_encoder encoder;
};

struct image {
    struct encoded_column *columns;
    size_t count;
    struct schema *schema;
};

/* What a table version keeps. */
struct envelope_plan {
    struct image key, row;
    bool *is_required; /* for each of the table's columns */
    struct publisher_route *route;
};

static const char OPERATION_LETTERS[] = {[OPERATION_READ] = 'r',
                                         [OPERATION_CREATE] = 'c',
                                         [OPERATION_UPDATE] = 'u',
                                         [OPERATION_DELETE] = 'd',
                                         [OPERATION_TRUNCATE] = 't'};

static struct schema *named_struct(const struct envelope *envelope, struct table_version *version,
                                   const char *suffix, bool is_optional)
{
    char *name = mem_format("%s.%s.%s.%s", envelope->prefix, version->name.schema,
                            version->name.name, suffix);
    const char *mode =
        properties_get(&envelope->connector->properties, "schema.name.adjustment.mode", "");
    char *adjusted = slice_is_word(slice_of(mode), "avro") ? schema_avro_name(name) : NULL;
    struct schema *schema = schema_new(&version->arena, SCHEMA_STRUCT, is_optional);
    schema->name = arena_copy(&version->arena, slice_of(adjusted ? adjusted : name)).data;
    free(adjusted);
    free(name);
    return schema;
}

static bool add_column(const struct envelope *envelope, struct table_version *version,
                       struct image *image, size_t index)
{
    const struct envelope_plan *plan = version->encoding;
    const struct column *column = &version->table->columns[index];
    struct encoded_column *encoded = &image->columns[image->count];
    encoded->index = index;
    if (!field_encoder_init(&encoded->encoder, envelope->connector, column,
                            !plan->is_required[index], &version->arena))
        return false;
    char *name = connector_field_name(envelope->connector, column->name);
    schema_add_field(&version->arena, image->schema, name, encoded->encoder.schema);
    free(name);
    image->count++;
    return true;
}

static struct image new_image(struct arena *arena, size_t capacity, struct schema *schema)
{
    return (struct image){arena_alloc(arena, capacity * sizeof(struct encoded_column)), 0, schema};
}

static bool plan_key(const struct envelope *envelope, struct table_version *version,
                     struct error *err)
{
    struct envelope_plan *plan = version->encoding;
    const struct table *table = version->table;
    plan->key = new_image(&version->arena, table->key_count,
                          table->key_count ? named_struct(envelope, version, "Key", false) : NULL);
    for (size_t i = 0; i < table->key_count; i++) {
        if (!add_column(envelope, version, &plan->key, table->key[i]))
            return error_set(
                err, ERROR_USAGE,
                "no record carries the type of the key column %s; set "
                "include.unknown.datatypes=true, or another key in message.key.columns",
                table->columns[table->key[i]].name);
    }
    return true;
}

static void plan_row(const struct envelope *envelope, struct table_version *version)
{
    struct envelope_plan *plan = version->encoding;
    const struct connector *connector = envelope->connector;
    const struct table *table = version->table;
    plan->row = new_image(&version->arena, table->column_count,
                          named_struct(envelope, version, "Value", true));
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        bool is_wanted = connector->profile->captures_omitted_types
                             ? connector_selects(connector, &version->name, column->name)
                             : !connector_omits(connector, &version->name, column);
        if (is_wanted && !column->skip_reason)
            add_column(envelope, version, &plan->row, i);
    }
}

static const struct schema *envelope_schema(const struct envelope *envelope,
                                            struct table_version *version, const struct schema *row)
{
    struct arena *arena = &version->arena;
    const struct schema *text = schema_new(arena, SCHEMA_STRING, false),
                        *count = schema_new(arena, SCHEMA_INT64, false),
                        *moment = schema_new(arena, SCHEMA_INT64, true);
    struct schema *block = schema_named(arena, SCHEMA_STRUCT, true, "event.block");
    schema_add_field(arena, block, "id", text);
    schema_add_field(arena, block, "total_order", count);
    schema_add_field(arena, block, "data_collection_order", count);
    struct schema *whole = named_struct(envelope, version, "Envelope", false);
    whole->version = 2;
    schema_add_field(arena, whole, "before", row);
    schema_add_field(arena, whole, "after", row);
    schema_add_field(arena, whole, "source", envelope->source);
    schema_add_field(arena, whole, "transaction", block);
    schema_add_field(arena, whole, "op", text);
    schema_add_field(arena, whole, "ts_ms", moment);
    schema_add_field(arena, whole, "ts_us", moment);
    schema_add_field(arena, whole, "ts_ns", moment);
    return whole;
}

static bool make_plan(const struct envelope *envelope, struct table_version *version,
                      struct error *err)
{
    struct envelope_plan *plan = version->encoding;
    if (!plan_key(envelope, version, err))
        return false;
    plan_row(envelope, version);
    char *topic = connector_topic(envelope->connector, &version->name, err);
    if (!topic)
        return false;
    const struct schema *value = envelope_schema(envelope, version, plan->row.schema);
    plan->route =
        publisher_route(envelope->publisher, topic, plan->key.schema, value, &version->arena, err);
    if (!plan->route && publisher_is_incompatible(err)) {
        for (size_t i = 0; i < plan->row.count; i++)
            plan->row.columns[i].encoder.schema->is_optional = true;
        plan->route = publisher_route(envelope->publisher, topic, plan->key.schema, value,
                                      &version->arena, err);
    }
    free(topic);
    return plan->route;
}

/* NOT NULL is as the catalogue has it now; a change may be older than the constraint. */
static void allow_nulls(struct envelope_plan *plan, const struct value *values, size_t count)
{
    for (size_t i = 0; values && i < count; i++) {
        if (values[i].kind == VALUE_NULL && plan->is_required[i]) {
            plan->is_required[i] = false;
            plan->route = NULL;
        }
    }
}

static bool prepare(const struct envelope *envelope, const struct row_change *change,
                    struct error *err)
{
    struct table_version *version = change->version;
    struct envelope_plan *plan = version->encoding;
    size_t count = version->table->column_count;
    if (!plan) {
        table_version_override_key(version, envelope->connector);
        version->encoding = plan = arena_alloc(&version->arena, sizeof *plan);
        *plan = (struct envelope_plan){.is_required = arena_alloc(&version->arena, count)};
        for (size_t i = 0; i < count; i++)
            plan->is_required[i] = version->table->columns[i].not_null;
    }
    allow_nulls(plan, change->before, count);
    allow_nulls(plan, change->after, count);
    return plan->route || make_plan(envelope, version, err);
}

static bool write_key(const struct row_change *change, const struct value *values,
                      struct record_writer *writer, struct error *err)
{
    const struct envelope_plan *plan = change->version->encoding;
    write_struct(writer);
    for (size_t i = 0; i < plan->key.count; i++) {
        const struct encoded_column *column = &plan->key.columns[i];
        const char *name = change->version->table->columns[column->index].name;
        if (values[column->index].kind == VALUE_UNKNOWN)
            return error_set(err, ERROR_READ,
                             "the log does not give the key column %s; have whole rows logged, and "
                             "for this change name a key that it does give in message.key.columns",
                             name);
        if (!field_encode(&column->encoder, &values[column->index], writer, err))
            return error_wrap(err, "%s", name);
    }
    write_end(writer);
    return true;
}

static bool write_row(const struct row_change *change, const struct value *values,
                      struct record_writer *writer, struct error *err)
{
    const struct envelope_plan *plan = change->version->encoding;
    if (!values) {
        write_null(writer);
        return true;
    }
    write_struct(writer);
    for (size_t i = 0; i < plan->row.count; i++) {
        const struct field_encoder *encoder = &plan->row.columns[i].encoder;
        size_t index = plan->row.columns[i].index;
        bool is_absent = values[index].kind == VALUE_UNKNOWN && values == change->before &&
                         (change->is_before_partial || !field_encoder_has_placeholder(encoder));
        if (is_absent && encoder->schema->is_optional)
            write_null(writer);
        else if (is_absent ? !field_encode_zero(encoder, writer, err)
                           : !field_encode(encoder, &values[index], writer, err))
            return error_wrap(err, "%s", change->version->table->columns[index].name);
    }
    write_end(writer);
    return true;
}

static int64_t nanos_since_1970(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool write_value(const struct row_change *change, struct record_writer *writer,
                        struct error *err)
{
    write_struct(writer);
    if (!write_row(change, change->before, writer, err) ||
        !write_row(change, change->after, writer, err))
        return false;
    write_struct(writer);
    for (size_t i = 0; i < change->origin_count; i++)
        write_plain(writer, &change->origin[i]);
    write_end(writer);
    write_null(writer);
    write_string(writer, (struct slice){&OPERATION_LETTERS[change->operation], 1});
    int64_t now = nanos_since_1970();
    write_integer(writer, now / 1000000);
    write_integer(writer, now / 1000);
    write_integer(writer, now);
    write_end(writer);
    return true;
}

static bool send_record(const struct row_change *change, bool has_value, struct error *err)
{
    const struct envelope_plan *plan = change->version->encoding;
    const struct value *keyed = change->after ? change->after : change->before;
    if (change->operation == OPERATION_TRUNCATE &&
        !route_key_truncate(plan->route, &change->version->name, err))
        return false;
    return (!keyed || !plan->key.count || write_key(change, keyed, route_key(plan->route), err)) &&
           (!has_value || write_value(change, route_value(plan->route), err)) &&
           route_send(plan->route, change->headers, change->header_count, err);
}

static bool send_change(const struct envelope *envelope, const struct row_change *change,
                        struct error *err)
{
    return send_record(change, true, err) &&
           (change->operation != OPERATION_DELETE || !envelope->sends_tombstones ||
            send_record(change, false, err));
}

/* The delete or the create of a key change, with the other half's key in a header. */
static bool send_half(struct envelope *envelope, const struct row_change *whole,
                      enum operation operation, struct error *err)
{
    const struct envelope_plan *plan = whole->version->encoding;
    bool is_delete = operation == OPERATION_DELETE;
    writer_start(&envelope->other_key, plan->key.schema);
    if (!write_key(whole, is_delete ? whole->after : whole->before, &envelope->other_key, err))
        return false;
    struct log_header *headers =
        arena_alloc(&envelope->other_key.arena, (whole->header_count + 1) * sizeof *headers);
    headers[0] =
        (struct log_header){slice_of(is_delete ? "__debezium.newkey" : "__debezium.oldkey"),
                            buffer_slice(&envelope->other_key.out)};
    for (size_t i = 0; i < whole->header_count; i++)
        headers[i + 1] = whole->headers[i];
    struct row_change half = *whole;
    half.operation = operation;
    *(is_delete ? &half.after : &half.before) = NULL;
    half.headers = headers;
    half.header_count++;
    return send_change(envelope, &half, err);
}

static void add_header(struct envelope *envelope, struct row_change *change, const char *name,
                       struct slice value)
{
    bool is_copied = change->headers == envelope->headers;
    envelope->headers =
        mem_resize(envelope->headers, (change->header_count + 1) * sizeof *envelope->headers);
    for (size_t i = 0; !is_copied && i < change->header_count; i++)
        envelope->headers[i] = change->headers[i];
    envelope->headers[change->header_count++] = (struct log_header){slice_of(name), value};
    change->headers = envelope->headers;
}

/* If a real value is spelled like the placeholder, `change` gets a header that says so. */
static bool mark_literals(struct envelope *envelope, struct row_change *change, struct error *err)
{
    const struct envelope_plan *plan = change->version->encoding;
    struct slice placeholder = slice_of(envelope->connector->encoding.placeholders[0]);
    bool has_literal = false, has_placeholder = false;
    for (size_t i = 0; i < plan->row.count; i++) {
        size_t index = plan->row.columns[i].index;
        const struct value *old =
            change->before && !change->is_before_partial ? &change->before[index] : NULL;
        const struct value *const values[] = {change->after ? &change->after[index] : NULL, old};
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            if (values[j] && values[j]->kind == VALUE_UNKNOWN)
                has_placeholder = true;
            else if (values[j] && value_has_bytes(values[j]))
                has_literal |= slice_equal(value_slice(values[j]), placeholder);
        }
    }
    if (!has_literal)
        return true;
    if (has_placeholder)
        return error_set(err, ERROR_SETUP,
                         "a row has both an unchanged large value and the text of the placeholder "
                         "for one; choose another with unavailable.value.placeholder");
    add_header(envelope, change, LITERAL_HEADER, slice_of("1"));
    return true;
}

/* Of a number's text, or an array's. */
static bool has_trailing_zero(struct slice text)
{
    bool is_fraction = false;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        is_fraction = c == '.' || (is_fraction && c >= '0' && c <= '9');
        if (is_fraction && c == '0' &&
            (i + 1 == text.length || text.data[i + 1] == ',' || text.data[i + 1] == '}'))
            return true;
    }
    return false;
}

static void add_zeros(struct buffer *out, const struct image *row, const char *name,
                      const struct value *values)
{
    bool has_any = false;
    for (size_t i = 0; values && i < row->count; i++) {
        const struct field_encoder *encoder = &row->columns[i].encoder;
        const struct value *value = &values[row->columns[i].index];
        if (encoder->logical == LOGICAL_ARRAY)
            encoder = encoder->inner;
        if (encoder->logical != LOGICAL_VARIABLE_DECIMAL || value->kind != VALUE_TEXT ||
            !has_trailing_zero(value_slice(value)))
            continue;
        if (!has_any)
            buffer_addf(out, "%c\"%s\":", out->length ? ',' : '{', name);
        buffer_add_char(out, has_any ? ',' : '{');
        json_write_string(out, row->schema->fields[i].name);
        buffer_add_char(out, ':');
        json_write_string(out, value_slice(value));
        has_any = true;
    }
    if (has_any)
        buffer_add_char(out, '}');
}

static void keep_zeros(struct envelope *envelope, struct row_change *change)
{
    const struct envelope_plan *plan = change->version->encoding;
    struct buffer *zeros = &envelope->zeros;
    zeros->length = 0;
    add_zeros(zeros, &plan->row, "before", change->before);
    add_zeros(zeros, &plan->row, "after", change->after);
    if (!zeros->length)
        return;
    buffer_add_char(zeros, '}');
    add_header(envelope, change, ZEROS_HEADER, buffer_slice(zeros));
}

static bool encode(struct encoder *encoder, const struct row_change *given, struct error *err)
{
    struct row_change marked = *given, *change = &marked;
    struct envelope *envelope = (struct envelope *)encoder;
    if (envelope->skips[change->operation])
        return true;
    if (change->operation == OPERATION_CREATE && change->version->has_deferrable_key)
        add_header(envelope, change, DEFERRABLE_HEADER, slice_of("1"));
    bool ok = prepare(envelope, change, err) && mark_literals(envelope, change, err);
    if (ok && envelope->connector->profile->position_kind == POSITION_WAL)
        keep_zeros(envelope, change);
    if (ok && row_change_moves_key(change))
        ok = send_half(envelope, change, OPERATION_DELETE, err) &&
             send_half(envelope, change, OPERATION_CREATE, err);
    else
        ok = ok && send_change(envelope, change, err);
    return ok || error_wrap(err, "%s.%s", change->version->name.schema, change->version->name.name);
}

static struct publisher_route *find_route(struct encoder *encoder, struct table_version *version,
                                          struct error *err)
{
    if (prepare((struct envelope *)encoder, &(struct row_change){.version = version}, err))
        return ((const struct envelope_plan *)version->encoding)->route;
    error_prefix(err, "%s.%s", version->name.schema, version->name.name);
    return NULL;
}

static struct schema *single_field(struct arena *arena, const char *name, const char *field,
                                   enum schema_kind kind)
{
    struct schema *schema = schema_named(arena, SCHEMA_STRUCT, false, name);
    schema_add_field(arena, schema, field, schema_new(arena, kind, false));
    return schema;
}

static bool open_heartbeats(struct envelope *envelope, struct error *err)
{
    const struct properties *properties = &envelope->connector->properties;
    struct arena *arena = &envelope->arena;
    const char *start =
        properties_get(properties, "heartbeat.topics.prefix", "__debezium-heartbeat");
    char *topic = mem_format("%s%s%s", properties_get(properties, "topic.heartbeat.prefix", start),
                             properties_get(properties, "topic.delimiter", "."), envelope->prefix);
    envelope->heartbeats = publisher_route(
        envelope->publisher, topic,
        single_field(arena, "io.debezium.connector.common.ServerNameKey", "serverName",
                     SCHEMA_STRING),
        single_field(arena, "io.debezium.connector.common.Heartbeat", "ts_ms", SCHEMA_INT64), arena,
        err);
    free(topic);
    return envelope->heartbeats;
}

static void write_single(struct record_writer *writer, struct value value)
{
    write_struct(writer);
    write_plain(writer, &value);
    write_end(writer);
}

static bool heartbeat(struct encoder *encoder, struct error *err)
{
    struct envelope *envelope = (struct envelope *)encoder;
    if (envelope->heartbeat_seconds <= 0 ||
        clock_seconds() - envelope->last_heartbeat < envelope->heartbeat_seconds)
        return true;
    if (!envelope->heartbeats && !open_heartbeats(envelope, err))
        return false;
    envelope->last_heartbeat = clock_seconds();
    write_single(route_key(envelope->heartbeats), value_text(slice_of(envelope->prefix)));
    write_single(route_value(envelope->heartbeats), value_integer(nanos_since_1970() / 1000000));
    return route_send(envelope->heartbeats, NULL, 0, err);
}

static void close_envelope(struct encoder *encoder)
{
    struct envelope *envelope = (struct envelope *)encoder;
    writer_free(&envelope->other_key);
    free(envelope->headers);
    buffer_free(&envelope->zeros);
    arena_free(&envelope->arena);
    free(envelope);
}

struct encoder *envelope_open(const struct connector *connector, struct publisher *publisher,
                              const struct schema *source)
{
    const struct properties *properties = &connector->properties;
    struct envelope *envelope = mem_alloc(1, sizeof *envelope);
    *envelope = (struct envelope){
        .encoder = {encode, heartbeat, close_envelope, find_route},
        .connector = connector,
        .publisher = publisher,
        .source = source,
        .other_key.has_numeric_decimals = true,
        .prefix = connector_setting(connector, SETTING_TOPIC_PREFIX,
                                    properties_get(properties, "database.server.name", "")),
        .sends_tombstones = properties_truth(properties, "tombstones.on.delete", true),
        .heartbeat_seconds =
            strtod(properties_get(properties, "heartbeat.interval.ms", "0"), NULL) / 1000};
    struct strings skipped = {0};
    strings_split(&skipped, properties_get(properties, "skipped.operations", "t"), ',');
    for (enum operation operation = OPERATION_CREATE; operation <= OPERATION_TRUNCATE;
         operation++) {
        const char letter[] = {OPERATION_LETTERS[operation], '\0'};
        for (size_t i = 0; i < skipped.count; i++)
            envelope->skips[operation] |= slice_is_word(slice_of(skipped.items[i]), letter);
    }
    strings_free(&skipped);
    return &envelope->encoder;
}
