#include "engine/target_state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "engine/target.h"
#include "net/http.h"

char *target_state_key(const char *topic)
{
    struct buffer key = {0};
    http_add_escaped(&key, topic);
    return buffer_take(&key);
}

const struct json *target_state_parse(const char *text, const char *topic, struct arena *arena,
                                      struct error *err)
{
    const struct json *state = json_parse_once(slice_of(text), arena);
    int64_t format = json_integer(state, "format");
    /* Format 1 only lacks members. */
    if (format > TARGET_STATE_FORMAT)
        error_fill(err, ERROR_SETUP,
                   "the state of %s has format %" PRId64
                   " and this version reads format %d; run the version of cutover that wrote it",
                   topic, format, TARGET_STATE_FORMAT);
    else if (format < 1 || !json_is(json_get(state, "partitions"), JSON_ARRAY))
        error_fill(err, ERROR_SETUP,
                   "the state of %s in " STATE_TABLE
                   " is damaged; restore it, or empty the topic's tables and delete it",
                   topic);
    else
        return state;
    return NULL;
}

bool target_state_keep(void *context, const struct value *cells)
{
    if (cells[1].kind == VALUE_TEXT)
        *(char **)context = mem_substring(cells[1].data, cells[1].length);
    return false;
}

static bool read_text(struct source *source, const char *schema, const char *name,
                      const char *topic, char **text, struct error *err)
{
    char *key = target_state_key(topic), *condition = mem_format("topic = '%s'", key);
    char *sql = target_sql_name(source->engine->target, schema, name);
    struct table *table =
        source_describe(source, &(struct table_request){.name = sql, .where = condition}, err);
    *text = NULL;
    bool ok = table ? table->column_count < 2 ||
                          table_visit_all(table, QUERY_ROW_LIMIT, target_state_keep, text, err)
                    : err->kind == ERROR_NO_TABLE;
    table_free(table);
    free(sql);
    free(condition);
    free(key);
    return ok || error_wrap(err, "%s", name);
}

bool target_state_read(struct source *source, const char *schema, const char *topic,
                       struct arena *arena, const struct json **state, struct error *err)
{
    char *text = NULL, *own_table = NULL;
    *state = NULL;
    bool ok = !source->engine->target || read_text(source, schema, STATE_TABLE, topic, &text, err);
    /* Where writers of one table would conflict, the row names a table of the topic's own. */
    if (text && slice_starts_with(slice_of(text), STATE_TABLE "_")) {
        own_table = text;
        ok = read_text(source, schema, own_table, topic, &text, err);
    }
    if (ok && text)
        ok = (*state = target_state_parse(text, topic, arena, err)) != NULL;
    free(own_table);
    free(text);
    return ok;
}
