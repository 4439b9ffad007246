/* Sending rows to the target with COPY. */
#include "engine/postgres/target.h"

enum { COPY_BYTES = 1 << 16 };

static void add_copy_text(struct buffer *out, struct slice text)
{
    char *at = buffer_reserve(out, 2 * text.length);
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (c == '\\' || c == '\t' || c == '\n' || c == '\r') {
            *at++ = '\\';
            c = c == '\t' ? 't' : c == '\n' ? 'n' : c == '\r' ? 'r' : c;
        }
        *at++ = c;
    }
    out->length = (size_t)(at - out->data);
}

static void add_copy_row(struct buffer *out, const struct value *cells, size_t width)
{
    for (size_t i = 0; i < width; i++) {
        if (cells[i].kind == VALUE_NULL || cells[i].kind == VALUE_BYTES)
            buffer_add_text(out, cells[i].kind == VALUE_NULL ? "\\N" : "\\");
        if (cells[i].kind != VALUE_BYTES && value_has_bytes(&cells[i]))
            add_copy_text(out, value_slice(&cells[i]));
        else
            value_format(out, &cells[i]);
        buffer_add_char(out, i + 1 < width ? '\t' : '\n');
    }
}

static bool send_text(PGconn *connection, struct buffer *text, struct error *err)
{
    struct slice bytes = buffer_slice(text);
    text->length = 0;
    return postgres_copy_write(connection, bytes, err);
}

/* Sends the cells of each row from `first` up to `end`. A row that `repeats` goes once for each of
 * its copies. */
static bool copy_rows(PGconn *connection, struct stage *stage, size_t first, size_t end,
                      bool repeats, struct error *err)
{
    struct buffer text = {0};
    bool is_sent = true;
    for (size_t i = 0; is_sent && i < stage->changes->row_count; i++) {
        const struct value *cells = stage_row(stage, i);
        for (int64_t n = repeats ? stage->changes->rows[i]->copies : 1; is_sent && n > 0; n--) {
            add_copy_row(&text, cells + first, end - first);
            is_sent = text.length < COPY_BYTES || send_text(connection, &text, err);
        }
    }
    is_sent = is_sent && (!text.length || send_text(connection, &text, err));
    buffer_free(&text);
    return is_sent && postgres_copy_end(connection, err) &&
           postgres_done(postgres_result(connection, err));
}

bool postgres_target_copy_stage(PGconn *connection, struct stage *stage, struct error *err)
{
    return copy_rows(connection, stage, 0, stage->width, false, err);
}

static bool may_load(const struct target_changes *changes)
{
    const struct target_traits *traits = target_traits_of(changes->table);
    if (!changes->row_count || !changes->column_count || changes->has_updates)
        return false;
    return traits->is_plain && !traits->has_refused_load && !traits->is_duplicate &&
           (!changes->key_count || relational_enforces_key(changes));
}

/* Whether each row only adds to the table, with values of its own. */
static bool only_inserts(const struct stage *stage)
{
    const struct target_changes *changes = stage->changes;
    for (size_t i = 0; i < changes->column_count; i++) {
        if (stage->keeps[i])
            return false;
    }
    for (size_t i = 0; i < changes->row_count; i++) {
        if (changes->rows[i]->action == ROW_PATCH)
            return false;
    }
    return !stage->has_deletes && !stage->has_moves;
}

static bool load(PGconn *connection, struct stage *stage, struct error *err)
{
    const struct target_changes *changes = stage->changes;
    struct buffer names = {0};
    stage_add_each(&names, stage, STAGE_ALL_VALUES, "$t", ", ");
    bool ok = postgres_done(postgres_command(connection, err,
                                             "SAVEPOINT cutover_load; COPY %s (%s) FROM STDIN",
                                             changes->table->sql, buffer_text(&names))) &&
              copy_rows(connection, stage, STAGE_VALUES, STAGE_VALUES + changes->column_count,
                        !changes->key_count, err) &&
              postgres_done(postgres_command(connection, err, "RELEASE cutover_load"));
    buffer_free(&names);
    return ok;
}

bool postgres_target_load(PGconn *connection, const struct target_changes *changes, bool *is_loaded,
                          struct error *err)
{
    *is_loaded = false;
    if (!may_load(changes))
        return true;
    struct stage stage;
    stage_init(&stage, changes, &postgres_dialect);
    bool is_tried = only_inserts(&stage);
    *is_loaded = is_tried && load(connection, &stage, err);
    stage_free(&stage);
    if (*is_loaded || !is_tried)
        return true;
    if (err->retryable || postgres_is_lost(connection))
        return false;
    /* Its next rows are likely to be there too, and each refusal goes to the server's log. */
    ((struct target_traits *)changes->table->state)->has_refused_load = true;
    return postgres_done(
        postgres_command(connection, err, "ROLLBACK TO cutover_load; RELEASE cutover_load"));
}
