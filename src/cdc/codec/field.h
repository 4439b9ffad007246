/* A record's fields as the values of a table's columns. */
#pragma once

#include "cdc/codec/converter.h"
#include "cdc/codec/type_map.h"
#include "value/rule.h"

struct record_field {
    const struct column *column;
    enum field_form form;
    struct rule rule; /* gives the canonical value by which keys and whole rows are matched */
};

/* The column is borrowed. */
struct record_field field_of(const struct column *column, const struct encoding *encoding);

/* What was noticed while reading a column's values. */
enum field_trait {
    LOSES_TO_DOUBLE = 1 << 0,
    LOSES_TO_SCALE = 1 << 1, /* rounded to Confluent's default scale */
    LOSES_TO_DAYS = 1 << 2,
    LOSES_TO_MILLISECONDS = 1 << 3,
    LOSES_TO_MICROSECONDS = 1 << 4,
    LOSES_TO_DURATION = 1 << 5, /* an interval's months became days */
    FIELD_LOSES_PRECISION = (1 << 6) - 1,
    FIELD_SCALE_INFERRED = 1 << 6, /* with no schema, from the column as it is now */
    FIELD_MODE_GUESSED = 1 << 7,   /* read as base64, though it was a number too */
    FIELD_IN_KEY = 1 << 8,
    FIELD_TRUNCATED = 1 << 9,    /* a duration, by Debezium's arithmetic */
    FIELD_PACKED_BITS = 1 << 10, /* a bit string came as bytes, which do not give its length */
};

struct field_traits {
    unsigned seen;
    int32_t rounded_scale;
};

/* One thread at a time. Values live until the scratch's arena is reset. Starts zeroed. */
struct field_reader {
    const struct encoding *encoding;
    struct scratch scratch;
    struct buffer text, array;
    bool has_no_placeholders; /* of the record in hand */
};

static inline struct value field_unknown(const char *reason)
{
    return value_of_slice(VALUE_UNKNOWN, slice_of(reason));
}

void field_reader_free(struct field_reader *reader);
/* A raw value, or VALUE_UNKNOWN with the reason why the field cannot be read. */
struct value field_read(struct field_reader *reader, const struct record_field *field,
                        struct document cell, struct field_traits *traits);
/* Whether the field is the connector's placeholder for an unavailable value. */
bool field_is_placeholder(struct field_reader *reader, const struct record_field *field,
                          struct document cell);

/* A column for such fields. Its `type_name` is a constant, and it has no name. With no schema its
 * type is a guess from the value. */
struct column field_column(struct document cell, const struct encoding *encoding);
/* As field_read, but for storing in a column that may differ from the captured one: the record's
 * schema decides how it is read, and text is as the database prints it. A placeholder is
 * VALUE_ABSENT. */
struct value field_read_for_storing(struct field_reader *reader, const struct record_field *field,
                                    struct document cell, struct field_traits *traits);

/* A table that gives another's values at the precision that the records keep. `fields` and `traits`
 * have one item for each of the first `count` columns; all is borrowed. NULL if nothing needs it;
 * else free it with projection_free. `is_database` is false for values that came from records. */
struct table *projection_new(struct table *table, bool is_database,
                             const struct record_field *fields, const struct field_traits *traits,
                             size_t count);
void projection_free(struct table *projected); /* accepts NULL */
/* Appends, once it has been scanned, a sentence for each way in which precision was lost. */
void projection_describe(const struct table *projected, struct strings *sentences);

/* The value at the precision that the records keep, so that both sides can be compared. Not for an
 * array. New bytes go in the scratch's arena. */
struct value field_project(const struct record_field *field, struct field_traits traits,
                           struct value raw, struct scratch *scratch);
