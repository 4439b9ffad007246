/* Text that does not arrive as it is stored, so that unequal values could look equal. */
#include "base/arena_text.h"
#include "engine/oracle/driver.h"

static const char REPLACEMENT_CHARACTER[] = "\uFFFD";

static bool answers(struct oracle_source *source, const char *sql, const char *expected,
                    bool *does_answer, struct error *err)
{
    struct odbc_client *link = &source->base.link;
    struct odbc_answer answer = {0};
    bool ok = odbc_collect(link, odbc_execute(link, sql, NULL, err), &answer, err);
    *does_answer = ok && answer.rows && text_equal(answer.cells.items[0], expected);
    strings_free(&answer.cells);
    return ok;
}

/* A client may pass NCHAR text through the database's character set. Other text is then whole. */
bool oracle_learn_charset(struct oracle_source *source, struct error *err)
{
    if (!answers(source,
                 "SELECT VALUE FROM NLS_DATABASE_PARAMETERS WHERE PARAMETER = 'NLS_CHARACTERSET'",
                 "AL32UTF8", &source->stores_utf8, err) ||
        !answers(source, "SELECT UNISTR('\\00E9\\D83D\\DE00') FROM DUAL", UNICODE_SAMPLE,
                 &source->delivers_national_text, err))
        return false;
    bool is_utf8 = source->delivers_national_text;
    if (!is_utf8 && !source->stores_utf8 &&
        !answers(source,
                 "SELECT CLIENT_CHARSET FROM V$SESSION_CONNECT_INFO "
                 "WHERE SID = SYS_CONTEXT('USERENV', 'SID')",
                 "AL32UTF8", &is_utf8, err))
        return false;
    return is_utf8 ||
           error_set(err, ERROR_SETUP,
                     "the ODBC driver does not deliver text as UTF-8, so unequal text could look "
                     "equal; set its character set to UTF-8, or use another build of it");
}

static bool is_national(const struct column *column)
{
    return column->type.family == FAMILY_TEXT && *column->type_name == 'N';
}

bool oracle_check_national_text(const struct table *table, const struct scan_request *request,
                                struct error *err)
{
    const struct oracle_source *source = (const struct oracle_source *)table->source;
    for (size_t i = 0; !source->delivers_national_text && i < request->column_count; i++) {
        const struct column *column = &table->columns[request->columns[i]];
        if (is_national(column))
            return error_set(err, ERROR_READ,
                             "the driver passes %s through the database's character set, which "
                             "loses characters; leave the column out, or select its ASCIISTR",
                             column->name);
    }
    return true;
}

/* The conversion to UTF-8 gives U+FFFD for every byte that the character set does not define. */
bool oracle_check_value(const struct oracle_source *source, const struct column *column,
                        struct slice text, struct error *err)
{
    if (source->stores_utf8 || column->type.family != FAMILY_TEXT || is_national(column) ||
        !text.data ||
        !memmem(text.data, text.length, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER)))
        return true;
    return error_set(err, ERROR_READ,
                     "%s holds bytes that the database's character set does not define, and they "
                     "all arrive as U+FFFD; correct them, leave the column out, or select its "
                     "UTL_RAW.CAST_TO_RAW",
                     column->name);
}

bool oracle_check_text(const struct oracle_source *source, const struct table *table,
                       const struct scan_request *request, const struct slice *row,
                       struct error *err)
{
    for (size_t i = 0; !source->stores_utf8 && i < request->column_count; i++) {
        if (!oracle_check_value(source, &table->columns[request->columns[i]], row[i], err))
            return false;
    }
    return true;
}
