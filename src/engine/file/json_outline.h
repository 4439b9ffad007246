/* A line of JSON Lines with its nested values left out, since a tree of them takes many times their
 * size. NaN and Infinity, which Python and DuckDB write, become strings. */
#pragma once

#include "value/canonical_json.h"

/* Starts zeroed, and is reused from line to line. */
struct json_outline {
    struct buffer text;               /* with [] for each nested value */
    struct buffer nested;             /* a slice of the line for each, in order */
    size_t commas;                    /* between the members */
    struct buffer canonical, members; /* working space */
    struct arena numbers;
};

/* The line starts with a brace. Its text is valid if the outline and the nested values are. */
void json_outline_make(struct json_outline *outline, struct slice line);
enum json_status json_outline_check_nested(struct json_outline *outline);
struct slice json_outline_nested(const struct json_outline *outline, size_t index);
/* Leaves it zeroed. */
void json_outline_free(struct json_outline *outline);
