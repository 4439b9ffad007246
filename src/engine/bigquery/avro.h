/* Rows as the Storage Read API sends them: Avro's binary encoding, with nothing between rows.
 * https://cloud.google.com/bigquery/docs/reference/storage#avro_schema_details
 * A cell has the value that field_decode gives for the same one. */
#pragma once

#include "engine/bigquery/types.h"

/* How a field is encoded. */
struct avro_field {
    const struct bigquery_field *field;
    /* Which branch of its union is null, or -1 if it is no union; the same for an array's items. */
    int null_branch, item_null_branch;
    int32_t scale;
    bool is_micros; /* a DATETIME as emulators send it */
    struct avro_field *members;
    size_t member_count;
};

/* Pairs an Avro schema with the fields of `row` by name; it may lack some. False if it has anything
 * that is not known to be exact. The result is in the arena. */
bool avro_field_of_schema(struct slice schema, const struct bigquery_field *row,
                          struct avro_field *result, struct arena *arena);

enum avro_outcome { AVRO_WHOLE, AVRO_SHORT, AVRO_TOO_LARGE, AVRO_MALFORMED };

/* Starts zeroed, but for the limit. One thread at a time. */
struct avro_reader {
    size_t row_limit;
    struct buffer document, text;
};

/* Takes a row from the front of `input`, if it is AVRO_WHOLE, and gives a value for each member.
 * Their bytes are the input's, or go in the arena. */
enum avro_outcome avro_take_row(struct avro_reader *reader, const struct avro_field *row,
                                struct slice *input, struct value *values, struct arena *arena);
void avro_reader_free(struct avro_reader *reader);
