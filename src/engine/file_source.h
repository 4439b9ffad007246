/* What only a file, or a folder of files, has. A function that takes a source accepts any. */
#pragma once

#include "engine/source.h"

/* How text that was read as CSV, with no format named, may really be written. */
struct file_hints {
    bool has_escapes; /* it has backslashes, and each starts an escape */
    bool is_bare_tsv; /* tabs, and no backslash or quoting that rules a database's export out */
    bool has_quoted_fields;   /* if it is bare TSV */
    bool may_be_copied_json;  /* JSON whose backslashes COPY may have doubled */
    bool has_doubtful_quotes; /* MySQL's, which may enclose a field or be part of it */
    bool has_null_marker;     /* so that empty text is the empty string */
    bool has_null_word; /* the named format is one in which NULL may be that word, or the text */
};

/* Adds the path or, if it names a folder or a glob, the paths of its parts. */
void file_add_paths(const char *path, struct strings *paths);

bool source_is_file(const struct source *source);
/* Comes before describe. NULL leaves the format to be found. */
bool file_source_set_format(struct source *source, const char *format, struct error *err);
/* Of all that has been read so far. */
struct file_hints file_source_hints(const struct source *source);
/* Adds "parts" to the object, if the source is a folder or a glob. */
void file_source_list_parts(const struct source *source, struct arena *arena, struct json *object);
/* Whether the table's rows name their own columns, so that one which none names is all NULL. The
 * caller may then add columns to it. */
bool file_table_is_sparse(const struct table *table);
/* Their decimal mark is a point, whatever the file's strings hold. */
bool file_column_has_json_numbers(const struct table *table, const struct column *column);
