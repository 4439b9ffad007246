/* Arrow's arrays as cells. A list, struct or map becomes JSON. No error shows a value. */
#pragma once

#include "base/error.h"
#include "engine/file/parquet/arrow_types.h"
#include "value/value.h"

struct arrow_rows {
    const struct arrow_field *field;
    const struct ArrowArray *array;
    size_t first, count;
};

/* About how many bytes their cells take. */
size_t arrow_rows_size(struct arrow_rows rows);
/* Each cell is `stride` after the last. They borrow from the array and the arena. */
bool arrow_rows_read(struct arrow_rows rows, struct value *cells, size_t stride,
                     struct arena *arena, struct error *err);
