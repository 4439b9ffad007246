/* Text with backslash escapes, as PostgreSQL's COPY and MySQL's OUTFILE and --batch write it. */
#pragma once

#include "engine/file/fields.h"

static inline bool syntax_has_escapes(struct syntax syntax)
{
    return syntax.format == FORMAT_COPY_TEXT || syntax.format == FORMAT_OUTFILE;
}

size_t escaped_rows_length(struct syntax syntax, struct slice text, bool first_only);
/* The same as splitter_take. It undoes escapes in place, and gives NULL as text with no data. */
enum field_end escaped_take(struct splitter *splitter, struct csv_field *field);
/* Finds out from the first rows which of MySQL's forms they have. */
void escaped_find_form(struct syntax *syntax, struct slice text, bool has_header);

enum text_mark {
    TEXT_HAS_ESCAPE = 1,
    TEXT_HAS_PLAIN_BACKSLASH = 2, /* one that no export writes */
    TEXT_HAS_QUOTED_FIELD = 4,    /* between tabs, where an export would leave a quote as text */
};

/* What the backslashes and quotes of whole rows show. \N counts for nothing if `skips_null`. */
unsigned escapes_detect(struct slice rows, char delimiter, bool skips_null);
/* The same for JSON, in which COPY leaves no backslash but doubled ones. */
unsigned escapes_detect_doubled(struct slice rows);
