#include "engine/oracle/logminer/row_builder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/oracle/logminer/redo/literal.h"
#include "engine/oracle/profile.h"

enum { LARGEST_KEPT_LOB = 1 << 16 };

static struct table_version *version_of(const struct row_builder *builder, struct miner *miner)
{
    return catalog_version(&miner->catalog, builder->table, builder->width);
}

/* Terms mostly come in the columns' order, so the search starts at `hint`. */
static size_t column_named(const struct table *table, struct slice name, size_t hint)
{
    for (size_t i = 0; i < table->column_count; i++) {
        size_t column = (hint + i) % table->column_count;
        const char *own = table->columns[column].name;
        if (*own == *name.data && slice_equal(slice_of(own), name))
            return column;
    }
    return table->column_count;
}

/* Oracle's own hidden columns serve indexes, defaults, columns that were set unused, row archival
 * and blockchain tables. */
static bool is_ignored(const struct mined_table *table, struct slice name)
{
    return definition_find(&table->definition, name) ||
           slice_equal(name, slice_of("ORA_ARCHIVE_STATE")) ||
           ((slice_starts_with(name, "SYS_") || slice_starts_with(name, "ORABCTAB_")) &&
            name.data[name.length - 1] == '$');
}

static bool read_terms(struct row_builder *builder, const struct table *table,
                       const struct terms *terms, struct value *image, bool *lacks_column,
                       struct error *err)
{
    for (size_t i = 0, hint = 0; i < terms->count; i++) {
        const struct redo_term *term = &terms->items[i];
        size_t column = column_named(table, term->column, hint);
        if (column == table->column_count && is_ignored(builder->table, term->column))
            continue;
        if ((*lacks_column = column == table->column_count))
            return error_set(err, ERROR_READ,
                             "it has a column %.*s, whose type is no longer known to the database",
                             (int)size_min(term->column.length, 128), term->column.data);
        const struct column *own = &table->columns[column];
        hint = column + 1;
        if (column_is_out_of_line(own))
            continue;
        image[column] =
            literal_value(term->literal, own, odbc_type_of(table, column), &builder->space);
        if (image[column].kind == VALUE_UNKNOWN && own->code)
            return error_set(err, ERROR_READ, "its value for %s is not a %s", own->name,
                             own->type_name);
    }
    return true;
}

/* Redo may be older than the last columns of the definition. */
static size_t width_at(const struct row_builder *builder, const struct table *table, uint64_t scn)
{
    const struct value *image = builder->after ? builder->after : builder->before;
    size_t width = table->column_count;
    for (size_t i = width; image && i && image[i - 1].kind == VALUE_UNKNOWN; i--) {
        const struct column *column = &table->columns[i - 1];
        const struct defined_column *defined =
            definition_find(&builder->table->definition, slice_of(column->name));
        if (defined->since < scn || defined->key_place)
            break;
        width = column_is_out_of_line(column) ? width : i - 1;
    }
    return width;
}

static struct value *new_image(struct row_builder *builder, const struct value *copied)
{
    struct value *image = arena_alloc(&builder->space.arena, (builder->width + 1) * sizeof *image);
    for (size_t i = 0; i < builder->width; i++)
        image[i] = copied ? copied[i]
                          : value_of_slice(VALUE_UNKNOWN, slice_of("the redo does not give it"));
    return image;
}

static void clear_lobs(struct row_builder *builder)
{
    while (builder->lob_count < builder->width)
        ARRAY_PUSH(builder->lobs, builder->lob_count)->is_touched = false;
    for (struct lob *lob = builder->lobs; lob < builder->lobs + builder->lob_count; lob++) {
        if (!lob->is_touched)
            continue;
        if (lob->start.capacity > LARGEST_KEPT_LOB)
            buffer_free(&lob->start);
        *lob = (struct lob){.start = {lob->start.data, 0, lob->start.capacity}};
    }
}

bool row_builder_begin(struct row_builder *builder, struct miner *miner,
                       const struct entry_head *head, const struct redo_row *row,
                       bool *lacks_column, struct error *err)
{
    const struct redo_statement *statement = &miner->statement;
    const struct table *table = catalog_version(&miner->catalog, head->table, SIZE_MAX)->table;
    arena_reset(&builder->space.arena);
    redo_row_unpack(arena_copy(&builder->space.arena, row->packed), &builder->row);
    builder->row_id = builder->row.cells[CELL_ROW_ID].data;
    builder->table = head->table;
    builder->is_lob_only = head->is_lob_only;
    builder->width = table->column_count;
    builder->operation = statement->verb == REDO_INSERT   ? OPERATION_CREATE
                         : statement->verb == REDO_DELETE ? OPERATION_DELETE
                                                          : OPERATION_UPDATE;
    builder->before = builder->operation == OPERATION_CREATE ? NULL : new_image(builder, NULL);
    if (builder->before &&
        !read_terms(builder, table, &statement->where, builder->before, lacks_column, err))
        return false;
    builder->after =
        builder->operation == OPERATION_DELETE ? NULL : new_image(builder, builder->before);
    if (builder->after &&
        !read_terms(builder, table, &statement->set, builder->after, lacks_column, err))
        return false;
    clear_lobs(builder);
    builder->selected = builder->width = width_at(builder, table, row->scn);
    return true;
}

bool row_builder_continues(const struct row_builder *builder, const struct row_builder *next)
{
    if (builder->table != next->table || !next->is_lob_only || !builder->after || !next->before)
        return false;
    if (!row_id_is_placeholder(builder->row_id) && !row_id_is_placeholder(next->row_id))
        return strcmp(builder->row_id, next->row_id) == 0;
    for (size_t i = 0; i < size_min(builder->width, next->width); i++) {
        if (next->before[i].kind != VALUE_UNKNOWN &&
            !value_identical(&next->before[i], &builder->after[i]))
            return false;
    }
    return true;
}

bool row_builder_take_lobs(struct row_builder *builder, struct miner *miner,
                           const struct redo_row *row, struct error *err)
{
    const struct redo_statement *statement = &miner->statement;
    const struct table *table = version_of(builder, miner)->table;
    if (row_id_is_placeholder(builder->row_id))
        builder->row_id = arena_copy(&builder->space.arena, row->cells[CELL_ROW_ID]).data;
    for (size_t i = 0, hint = 0; i < statement->set.count; i++) {
        const struct redo_term *term = &statement->set.items[i];
        size_t column = column_named(table, term->column, hint);
        hint = column + 1;
        if (column == builder->width || !column_is_out_of_line(&table->columns[column]))
            continue;
        struct value value = literal_value(term->literal, &table->columns[column],
                                           odbc_type_of(table, column), &builder->space);
        lob_assign(&builder->lobs[column], &value);
    }
    if (statement->lob_column.length)
        builder->selected = column_named(table, statement->lob_column, 0);
    if (statement->verb != REDO_LOB)
        return true;
    if (builder->selected == builder->width)
        return is_ignored(builder->table, statement->lob_column) ||
               error_set(err, ERROR_READ, "it edits a LOB, and does not say which");
    const struct column *column = &table->columns[builder->selected];
    struct lob *lob = &builder->lobs[builder->selected];
    bool is_text = column->type.family == FAMILY_TEXT;
    if (row->code == CODE_XML_BEGIN || row->code == CODE_LONG_STRING_BEGIN)
        lob_apply(lob, &(struct lob_edit){.kind = LOB_ERASE}, is_text, 0);
    for (size_t i = 0; column->code && i < statement->edit_count; i++)
        lob_apply(lob, &statement->edits[i], is_text, miner_row_limit(miner));
    return true;
}

void row_builder_doubt_lobs(struct row_builder *builder)
{
    for (size_t i = 0; i < builder->width; i++)
        builder->lobs[i].is_touched = builder->lobs[i].is_lost = true;
}

bool row_builder_is_complete(const struct row_builder *builder, struct miner *miner,
                             struct error *err)
{
    const struct table_version *version = version_of(builder, miner);
    const struct value *image = builder->before ? builder->before : builder->after;
    for (size_t i = 0; i < builder->width; i++) {
        const struct column *column = &version->table->columns[i];
        if (image[i].kind == VALUE_UNKNOWN && catalog_sends(version, i) &&
            !column_is_out_of_line(column))
            return error_set(err, ERROR_READ,
                             "the redo does not give its column %s; run: ALTER TABLE %s ADD "
                             "SUPPLEMENTAL LOG DATA (ALL) COLUMNS",
                             column->name, version->table->sql);
    }
    return true;
}

static bool add_row_condition(struct buffer *sql, const struct row_builder *builder,
                              const struct table *table)
{
    for (size_t i = 0; i < table->key_count; i++) {
        buffer_add_text(sql, i ? " AND " : "");
        oracle_dialect.add_match(sql, &table->columns[table->key[i]],
                                 &builder->after[table->key[i]]);
    }
    if (table->key_count)
        return true;
    buffer_add_text(sql, "ROWID = CHARTOROWID(");
    buffer_add_quoted(sql, slice_of(builder->row_id), '\'');
    buffer_add_char(sql, ')');
    return !row_id_is_placeholder(builder->row_id);
}

/* Puts the values in the after image. `*is_gone` if the transaction went on to remove the row. */
static bool reread(struct row_builder *builder, struct miner *miner,
                   const struct scan_request *request, uint64_t scn, bool *is_gone,
                   struct error *err)
{
    const struct table *table = version_of(builder, miner)->table;
    struct odbc_client *client = server_client(table->source);
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT ");
    odbc_add_select_list(&sql, table, request->columns, request->column_count);
    buffer_addf(&sql, " FROM %s AS OF SCN %" PRIu64 " WHERE ", table->sql, scn);
    SQLHSTMT statement = NULL;
    if (add_row_condition(&sql, builder, table))
        statement = odbc_execute(client, buffer_text(&sql), NULL, err);
    else
        error_fill(err, ERROR_NO_TABLE, "the row has neither a key nor a known ROWID");
    buffer_free(&sql);
    if (!statement)
        return false;
    struct odbc_field *fields = odbc_fields(table, request->columns, request->column_count);
    struct odbc_cursor *cursor = odbc_cursor_open(client, statement, fields, request->column_count,
                                                  request->row_limit, 0, err);
    const struct slice *cells;
    bool ok = cursor && odbc_cursor_next(cursor, &cells, err);
    *is_gone = ok && !cells;
    for (size_t i = 0; ok && cells && i < request->column_count; i++) {
        size_t column = request->columns[i];
        enum value_kind kind = fields[i].c_type == SQL_C_CHAR ? VALUE_TEXT : VALUE_BYTES;
        builder->after[column] =
            cells[i].data ? batch_copy(&builder->space, kind, cells[i]) : value_null();
    }
    odbc_cursor_close(cursor);
    free(fields);
    return ok;
}

/* The undo is gone, or the table has changed since: no later attempt would do better. */
static bool is_past_rereading(const struct error *err)
{
    int code = oracle_error_code(err);
    return err->kind == ERROR_NO_TABLE || code == ORA_SNAPSHOT_TOO_OLD || code == ORA_BAD_SCN ||
           code == ORA_TABLE_CHANGED || code == ORA_NO_TABLE || code == ORA_BAD_NAME;
}

/* DROP CONSTRAINT can remove a NOT NULL without naming the column. */
static void allow_nulls(struct row_builder *builder, struct miner *miner, const struct value *image)
{
    for (size_t i = 0; image && i < builder->width; i++) {
        if (image[i].kind != VALUE_NULL)
            continue;
        const struct column *column = &version_of(builder, miner)->table->columns[i];
        if (column->not_null) {
            definition_find(&builder->table->definition, slice_of(column->name))->not_null = false;
            table_redefined(builder->table);
        }
    }
}

static bool check_text(const struct table_version *version, const struct miner *miner,
                       const struct value *image, struct error *err)
{
    const struct oracle_source *source = (const struct oracle_source *)miner->server.root;
    for (size_t i = 0; image && !source->stores_utf8 && i < version->table->column_count; i++) {
        if (image[i].kind == VALUE_TEXT && catalog_sends(version, i) &&
            !oracle_check_value(source, &version->table->columns[i], value_slice(&image[i]), err))
            return false;
    }
    return true;
}

struct row_change row_builder_change(const struct row_builder *builder, struct miner *miner)
{
    return (struct row_change){.operation = builder->operation,
                               .version = version_of(builder, miner),
                               .before = builder->before,
                               .after = builder->after};
}

bool row_builder_finish(struct row_builder *builder, struct miner *miner,
                        const struct miner_transaction *facts, uint64_t commit_scn,
                        bool *is_skipped, struct error *err)
{
    struct row_change change = row_builder_change(builder, miner);
    const struct table_version *version = change.version;
    const struct table *table = version->table;
    size_t *wanted = arena_alloc(&builder->space.arena, (builder->width + 1) * sizeof *wanted);
    struct scan_request request = {.columns = wanted, .row_limit = miner_row_limit(miner)};
    bool has_lob = false, is_gone = false, moves_key = row_change_moves_key(&change);
    for (size_t i = 0; builder->after && i < builder->width; i++) {
        const struct column *column = &table->columns[i];
        const struct lob *lob = &builder->lobs[i];
        if (!column_is_out_of_line(column) || !catalog_sends(version, i))
            continue;
        has_lob |= lob->is_touched;
        if (!facts->may_undo_lob_values && !(facts->may_undo_lob_edits && lob->is_edited))
            builder->after[i] = lob_value(lob, column->type.family == FAMILY_TEXT);
        /* A LOB may be omitted only if neither its value nor the row's key changed. */
        if (builder->after[i].kind == VALUE_UNKNOWN &&
            (lob->is_touched || moves_key || !builder->before || !oracle_is_lob(column)))
            wanted[request.column_count++] = i;
    }
    *is_skipped = builder->is_lob_only && !has_lob;
    if (!*is_skipped && request.column_count &&
        !reread(builder, miner, &request, commit_scn, &is_gone, err)) {
        if (!is_past_rereading(err))
            return error_wrap(err, "reading %s.%s again", table->name,
                              table->columns[*wanted].name);
        error_drop_advice(err);
        error_prefix(err, "%s.%s changed at SCN %" PRIu64 ", and its value is unavailable",
                     table->name, table->columns[*wanted].name, commit_scn);
        *is_skipped = true;
        return snapshot_request(miner, builder->table, commit_scn, err->text, err);
    }
    *is_skipped |= is_gone && builder->is_lob_only;
    /* The snapshot stops at such a value too, unless it has been corrected by then. */
    if (!*is_skipped && (!check_text(version, miner, builder->before, err) ||
                         !check_text(version, miner, builder->after, err))) {
        *is_skipped = true;
        return snapshot_request(miner, builder->table, commit_scn, err->text, err);
    }
    allow_nulls(builder, miner, builder->before);
    allow_nulls(builder, miner, builder->after);
    return true;
}

void row_builder_free(struct row_builder *builder)
{
    for (size_t i = 0; i < builder->lob_count; i++)
        buffer_free(&builder->lobs[i].start);
    free(builder->lobs);
    batch_free(&builder->space);
}
