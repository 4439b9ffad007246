/* Arrow's types, and the columns that they become. */
#pragma once

#include "base/arena.h"
#include "engine/file/parquet/arrow_abi.h"
#include "value/table.h"

enum arrow_kind {
    ARROW_UNKNOWN,
    ARROW_NULL,
    ARROW_BOOLEAN,
    ARROW_SIGNED, /* with a scale, if it is a decimal */
    ARROW_UNSIGNED,
    ARROW_FLOAT,
    ARROW_DECIMAL, /* big-endian two's complement, of any length */
    ARROW_TEXT,
    ARROW_JSON,
    ARROW_BYTES,
    ARROW_UUID,
    ARROW_DATE,
    ARROW_TIME,
    ARROW_TIMESTAMP,
    ARROW_INT96, /* nanoseconds of the day, then the Julian day */
    ARROW_DURATION,
    ARROW_INTERVAL, /* months, days and milliseconds */
    ARROW_LIST,
    ARROW_STRUCT,
    ARROW_MAP,
};

struct arrow_field {
    const char *name, *type_name;
    const char *unknown; /* the name of a type in it that cannot be read, or NULL */
    enum arrow_kind kind;
    size_t width; /* of a value; 0 if offsets give it */
    int64_t per_second;
    struct type type;
    struct arrow_field *children;
    size_t child_count;
};

/* All that it points to is in the arena. */
struct arrow_field arrow_field_of(const struct ArrowSchema *schema, struct arena *arena);

/* Widens a column of one file to hold another file's too. False if their values are of two kinds.
 */
bool arrow_column_merge(struct column *column, const struct column *other);
