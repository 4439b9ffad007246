#include "engine/bigquery/storage_replies.h"

#include <stdlib.h>

#include "net/grpc.h"
#include "net/protobuf.h"

enum { SESSION_AVRO_SCHEMA = 4, SESSION_STREAMS = 10, SESSION_ESTIMATED_BYTES = 12 };
enum { RESPONSE_AVRO_ROWS = 3, RESPONSE_ROW_COUNT = 6, AVRO_ROWS_BYTES = 1 };

/* A stream's name, or a schema's text. */
static bool read_first_field(struct slice message, struct slice *text)
{
    struct protobuf_field field;
    *text = slice_of("");
    while (message.length) {
        if (!protobuf_take(&message, &field))
            return false;
        if (field.number == 1)
            *text = field.bytes;
    }
    return text->length > 0;
}

static bool read_session_fields(struct read_session *session, struct slice message,
                                struct slice *schema)
{
    while (message.length) {
        struct protobuf_field field;
        struct slice name;
        if (!protobuf_take(&message, &field))
            return false;
        if (field.number == SESSION_AVRO_SCHEMA && !read_first_field(field.bytes, schema))
            return false;
        if (field.number == SESSION_ESTIMATED_BYTES)
            session->estimated_bytes = field.integer;
        if (field.number != SESSION_STREAMS)
            continue;
        if (!read_first_field(field.bytes, &name))
            return false;
        *ARRAY_PUSH(session->streams.items, session->streams.count) =
            mem_substring(name.data, name.length);
    }
    return true;
}

bool read_session_parse(struct read_session *session, struct slice reply,
                        const struct bigquery_field *row,
                        const struct bigquery_field *const *wanted, size_t wanted_count)
{
    uint64_t length;
    if (reply.length < GRPC_PREFIX_BYTES || !grpc_read_prefix(reply.data, &length) ||
        length != reply.length - GRPC_PREFIX_BYTES)
        return false;
    struct slice schema = slice_of("");
    if (!read_session_fields(session, slice_from(reply, GRPC_PREFIX_BYTES), &schema) ||
        !avro_field_of_schema(schema, row, &session->row, &session->arena))
        return false;
    session->positions = arena_alloc(&session->arena, (wanted_count + 1) * sizeof(size_t));
    for (size_t i = 0; i < wanted_count; i++) {
        size_t position = 0;
        while (session->row.members[position].field != wanted[i]) {
            if (++position == session->row.member_count)
                return false;
        }
        session->positions[i] = position;
    }
    return true;
}

void read_session_free(struct read_session *session)
{
    strings_free(&session->streams);
    arena_free(&session->arena);
}

/* Stops at the end of the message's rows, of the input, or of the batch. */
static enum rows_outcome take_rows(struct rows_parser *parser, const struct read_session *session,
                                   struct slice *input, struct batch *batch)
{
    struct rows_place *place = &parser->place;
    struct slice rest = {input->data, size_min(input->length, place->rows_left)};
    if (rest.length < place->awaited)
        return ROWS_SO_FAR;
    if (!parser->values)
        parser->values = mem_alloc(session->row.member_count, sizeof *parser->values);
    enum avro_outcome outcome = AVRO_WHOLE;
    while (rest.length && !batch_is_full(batch)) {
        const char *start = rest.data;
        outcome = avro_take_row(&parser->avro, &session->row, &rest, parser->values, &batch->arena);
        if (outcome == AVRO_WHOLE && rest.data == start)
            outcome = AVRO_MALFORMED;
        if (outcome != AVRO_WHOLE)
            break;
        struct value *cells = batch_add_row(batch, 0);
        for (size_t i = 0; i < batch->columns; i++)
            cells[i] = parser->values[session->positions[i]];
        place->rows++;
    }
    size_t taken = (size_t)(rest.data - input->data);
    *input = slice_from(*input, taken);
    batch->borrowed += taken;
    place->rows_left -= taken;
    place->awaited = 0;
    if (outcome == AVRO_SHORT && rest.length < place->rows_left) {
        place->awaited =
            size_min(2 * rest.length, size_min(place->rows_left, parser->avro.row_limit));
        return ROWS_SO_FAR;
    }
    return outcome == AVRO_WHOLE       ? ROWS_SO_FAR
           : outcome == AVRO_TOO_LARGE ? ROWS_TOO_LARGE
                                       : ROWS_MALFORMED;
}

/* The input has all of the head, if it is a valid one. */
static bool take_head(struct rows_place *place, struct slice *input)
{
    bool is_in_block = place->block_left > 0;
    uint64_t *left = is_in_block ? &place->block_left : &place->message_left;
    struct slice rest = {input->data, size_min(input->length, *left)};
    struct protobuf_field field;
    if (!protobuf_take_head(&rest, &field))
        return false;
    size_t head = (size_t)(rest.data - input->data);
    if (field.length > *left - head)
        return false;
    *input = slice_from(*input, head);
    *left -= head + field.length;
    if (is_in_block && field.number == AVRO_ROWS_BYTES)
        place->rows_left = field.length;
    else if (!is_in_block && field.number == RESPONSE_AVRO_ROWS)
        place->block_left = field.length;
    else
        place->ignored_left = field.length;
    if (!is_in_block && field.number == RESPONSE_ROW_COUNT)
        place->claimed_rows = field.integer;
    return true;
}

static bool take_ignored(struct rows_place *place, struct slice *input)
{
    size_t length = size_min(place->ignored_left, input->length);
    *input = slice_from(*input, length);
    place->ignored_left -= length;
    return !place->ignored_left;
}

enum rows_outcome rows_parse(struct rows_parser *parser, const struct read_session *session,
                             struct slice *input, struct batch *batch)
{
    struct rows_place *place = &parser->place;
    while (take_ignored(place, input)) {
        uint64_t left = place->block_left ? place->block_left : place->message_left;
        if (place->rows_left) {
            enum rows_outcome outcome = take_rows(parser, session, input, batch);
            if (place->rows_left)
                return outcome;
        } else if (left) {
            if (input->length < size_min(left, PROTOBUF_LONGEST_HEAD))
                break;
            if (!take_head(place, input))
                return ROWS_MALFORMED;
        } else if (place->is_in_message) {
            if (place->rows != place->claimed_rows)
                return ROWS_MISCOUNTED;
            *place = (struct rows_place){0};
        } else {
            if (input->length < GRPC_PREFIX_BYTES)
                break;
            if (!grpc_read_prefix(input->data, &place->message_left))
                return ROWS_MALFORMED;
            *input = slice_from(*input, GRPC_PREFIX_BYTES);
            place->is_in_message = true;
        }
    }
    return ROWS_SO_FAR;
}

void rows_parser_free(struct rows_parser *parser)
{
    avro_reader_free(&parser->avro);
    free(parser->values);
    parser->values = NULL;
}
