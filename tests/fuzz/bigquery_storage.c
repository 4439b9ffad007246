/* A table's schema on a line, a ReadSession, then replies of ReadRows. They must decode alike
 * wherever the network cuts them, and every cell must have a meaning that can be printed. */
#include "engine/bigquery/storage_replies.h"
#include "fuzz.h"
#include "net/grpc.h"
#include "value/rule.h"

enum { MOST_COLUMNS = 32 };

static void print_rows(struct buffer *out, const struct table *table, const struct batch *batch)
{
    struct scratch scratch = {0};
    for (size_t i = 0; i < batch->rows * table->column_count; i++) {
        struct rule rule = {.family = table->columns[i % table->column_count].type.family};
        struct value canonical = rule_read(&rule, &batch->cells[i], &scratch);
        rule_format(out, &rule, &canonical);
        buffer_add_char(out, '\n');
    }
    scratch_free(&scratch);
}

/* Gives the replies `step` bytes at a time. True if they are whole and valid. */
static bool decode(struct buffer *out, const struct table *table,
                   const struct read_session *session, struct slice replies, size_t step,
                   size_t row_limit)
{
    struct rows_parser parser = {.avro.row_limit = row_limit};
    struct batch batch;
    batch_init(&batch, table->column_count);
    struct slice input = {replies.data, 0};
    enum rows_outcome outcome;
    size_t added;
    do {
        added = size_min(step, replies.length);
        replies = slice_from(replies, added);
        input.length += added;
        batch_clear(&batch);
        outcome = rows_parse(&parser, session, &input, &batch);
        print_rows(out, table, &batch);
    } while (outcome == ROWS_SO_FAR && (added || batch.rows));
    bool is_whole = outcome == ROWS_SO_FAR && !input.length && !parser.place.is_in_message;
    batch_free(&batch);
    rows_parser_free(&parser);
    return is_whole;
}

static struct slice take_message(struct slice *input)
{
    uint64_t length = 0;
    if (input->length >= GRPC_PREFIX_BYTES)
        grpc_read_prefix(input->data, &length);
    struct slice message = {input->data, size_min(GRPC_PREFIX_BYTES + length, input->length)};
    *input = slice_from(*input, message.length);
    return message;
}

static void fuzz(struct slice input)
{
    size_t step = 1 + fuzz_byte(&input), row_limit = (size_t)16 << fuzz_byte(&input) % 12;
    struct arena arena = {0};
    struct bigquery_field row =
        field_of_schema(json_parse_once(fuzz_piece(&input, '\n'), &arena), &arena);
    struct table *table = fuzz_table("t");
    const struct bigquery_field *wanted[MOST_COLUMNS];
    for (size_t i = 0; i < size_min(row.member_count, MOST_COLUMNS); i++) {
        wanted[i] = &row.members[i];
        field_add_column(table, wanted[i]);
    }
    struct read_session session = {0};
    if (read_session_parse(&session, take_message(&input), &row, wanted, table->column_count)) {
        struct buffer at_once = {0}, in_steps = {0};
        bool is_whole = decode(&at_once, table, &session, input, SIZE_MAX, row_limit);
        REQUIRE(decode(&in_steps, table, &session, input, step, row_limit) == is_whole);
        REQUIRE(!is_whole || slice_equal(buffer_slice(&at_once), buffer_slice(&in_steps)));
        buffer_free(&at_once);
        buffer_free(&in_steps);
    }
    read_session_free(&session);
    table_free(table);
    arena_free(&arena);
}
