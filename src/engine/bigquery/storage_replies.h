/* The replies of the Storage Read API, by the numbers in Google's stream.proto, storage.proto and
 * avro.proto (google/cloud/bigquery/storage/v1). Nothing here touches the network. */
#pragma once

#include "engine/batch.h"
#include "engine/bigquery/avro.h"

/* A ReadSession. Starts zeroed. */
struct read_session {
    struct strings streams;
    uint64_t estimated_bytes;
    struct avro_field row;
    size_t *positions; /* among the row's members, of a batch's cells */
    struct arena arena;
};

/* `reply` has its gRPC prefix. `wanted` are members of `row`, one for each cell of a batch. False
 * unless it is a session that gives them exactly. Free it even then. */
bool read_session_parse(struct read_session *session, struct slice reply,
                        const struct bigquery_field *row,
                        const struct bigquery_field *const *wanted, size_t wanted_count);
void read_session_free(struct read_session *session);

/* A stream of ReadRowsResponse. One may hold 128 MB, so rows are taken as their bytes come, and the
 * count that it claims is checked at its end. Starts zeroed, but for `avro.row_limit`. */
struct rows_parser {
    struct avro_reader avro;
    struct value *values;
    struct rows_place {
        bool is_in_message;
        /* Bytes left of the message, its AvroRows, their rows, and a field that is ignored. Each
         * leaves out those of the next. */
        uint64_t message_left, block_left, rows_left, ignored_left;
        uint64_t rows, claimed_rows; /* of the message */
        size_t awaited;              /* bytes worth having before a cut row is tried again */
    } place;
};

enum rows_outcome {
    ROWS_SO_FAR, /* the batch is full, or more input is needed */
    ROWS_TOO_LARGE,
    ROWS_MALFORMED,
    ROWS_MISCOUNTED,
};

/* Takes what it can from the front of `input`. Cells borrow from it. */
enum rows_outcome rows_parse(struct rows_parser *parser, const struct read_session *session,
                             struct slice *input, struct batch *batch);
void rows_parser_free(struct rows_parser *parser);
