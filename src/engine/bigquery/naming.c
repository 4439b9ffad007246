/* https://cloud.google.com/bigquery/docs/schemas#column_names and /docs/tables#table_naming */
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

#include "base/text.h"
#include "engine/bigquery/types.h"

/* Letters, marks, numbers, connectors, dashes and spaces are allowed, and the given `signs`. */
static char *replace_forbidden(const char *name, const char *signs)
{
    struct buffer out = {0};
    for (struct slice rest = slice_of(name); rest.length;) {
        int32_t character = text_take_character(&rest);
        utf8proc_category_t category = utf8proc_category(character);
        bool is_allowed = (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_PD) ||
                          category == UTF8PROC_CATEGORY_ZS ||
                          (character > 0 && character < 0x80 && strchr(signs, character));
        text_add_character(&out, is_allowed ? character : '_');
    }
    return buffer_take(&out);
}

static char *table_name(const char *wanted)
{
    return replace_forbidden(wanted, "");
}

static char *column_name(const char *wanted)
{
    static const char *const reserved[] = {
        "_TABLE_",          "_FILE_",         "_PARTITION",   "_ROW_TIMESTAMP",
        "__ROOT__",         "_COLIDENTIFIER", "_CHANGE_TYPE", "_CHANGE_SEQUENCE_NUMBER",
        "_CHANGE_TIMESTAMP"};
    char *allowed = replace_forbidden(wanted, "&%=+:'<>#|");
    bool is_reserved = false;
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        is_reserved |= strncasecmp(allowed, reserved[i], strlen(reserved[i])) == 0;
    char *name = mem_format("%s%s", is_reserved ? "_" : "", allowed);
    free(allowed);
    return name;
}

/* Other loaders also replace the signs that BigQuery has allowed only of late, such as "#". */
static bool stands_for(const char *column, const char *wanted)
{
    char *name = column_name(wanted);
    bool is_ours = text_equal_folded(column, name);
    for (char *sign = name; (sign = strpbrk(sign, "&%=+:'<>#|- "));)
        *sign = '_';
    bool is_theirs = text_equal_folded(column, name);
    free(name);
    return is_ours || is_theirs;
}

const struct sql_naming bigquery_naming = {
    .table_name = table_name, .column_name = column_name, .stands_for = stands_for};
