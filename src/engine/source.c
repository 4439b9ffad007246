#include "engine/source.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/secret.h"
#include "base/text.h"
#include "engine/dialect.h"
#include "engine/engine.h"

struct source *source_open_with(const struct engine *engine, const struct source_settings *settings,
                                struct error *err)
{
    char *name = secret_strip_endpoint(settings->endpoint);
    struct source *source = engine->source->open(settings, err);
    if (!source) {
        error_prefix(err, "%s", name);
        free(name);
        return NULL;
    }
    source->engine = engine;
    source->ops = engine->source;
    if (engine->sql)
        source->dialect = engine->sql;
    source->name = name;
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    char *name = source->name, *snapshot = source->snapshot;
    free(source->later_snapshot);
    free(source->recovery_failure);
    source->ops->close(source);
    free(name);
    free(snapshot);
}

static bool check_columns(const struct table *table, struct error *err)
{
    if (table->column_count > COLUMN_LIMIT)
        return error_set(err, ERROR_READ,
                         "%s has more than %d columns, the limit; compare it in parts, by query",
                         table->name, COLUMN_LIMIT);
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        if (table_find_column(table, name) != i)
            return error_set(err, table->is_query ? ERROR_USAGE : ERROR_READ,
                             "%s has two columns called '%s'; %s", table->name, name,
                             table->file.header_is_guessed
                                 ? "give --no-header if its first line is a row, or else rename one"
                                 : "rename one");
    }
    return true;
}

static struct table *new_table(struct source *source, const struct table_request *request)
{
    struct table *table = mem_alloc(1, sizeof *table);
    table->source = source;
    table->free_state = source->ops->forget_table;
    table->where = mem_string(request->where);
    table->is_query = request->query != NULL;
    return table;
}

struct table *source_describe(struct source *source, const struct table_request *request,
                              struct error *err)
{
    struct table *table = new_table(source, request);
    if (source->ops->describe(source, request, table, err) && check_columns(table, err))
        return table;
    table_free(table);
    return NULL;
}

size_t source_describe_many(struct source *source, const struct table_request *requests,
                            size_t count, struct table **tables)
{
    for (size_t i = 0; i < count; i++)
        tables[i] = new_table(source, &requests[i]);
    size_t tried = source->ops->describe_many(source, requests, count, tables);
    for (size_t i = 0; i < count; i++) {
        struct error ignored;
        if (tables[i]->name && check_columns(tables[i], &ignored))
            continue;
        table_free(tables[i]);
        tables[i] = NULL;
    }
    return tried;
}

void schema_list_free(struct schema_list *list)
{
    strings_free(&list->own);
    strings_free(&list->all);
    left_outs_free(&list->left_outs);
}

char *source_file_identity(const char *path)
{
    struct stat file;
    if ((strcmp(path, "-") ? stat(path, &file) : fstat(STDIN_FILENO, &file)) != 0)
        return NULL;
    return mem_format("file %ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
}

bool source_table_rewritten(const char *name, struct error *err)
{
    return error_set(err, ERROR_READ,
                     "%s was truncated, rewritten or replaced after the snapshot; run again", name);
}

bool source_row_too_large(size_t limit, struct error *err)
{
    return error_set(err, ERROR_READ,
                     "a row is larger than %s bytes, a sixteenth of --memory; raise --memory",
                     text_count(limit).text);
}

bool table_visit(struct table *table, const struct scan_request *request, row_visitor *visit,
                 void *context, struct error *err)
{
    const struct source_ops *ops = table->source->ops;
    struct scan_request in_one_worker = *request;
    in_one_worker.workers = 1;
    struct scan *scan = ops->scan_open(table, &in_one_worker, err);
    if (!scan)
        return false;
    struct batch batch;
    batch_init(&batch, request->column_count);
    bool ok, wants_more = true;
    do {
        batch_clear(&batch);
        ok = ops->scan_next(scan, 0, &batch, err);
        for (size_t row = 0; ok && wants_more && row < batch.rows; row++)
            wants_more = visit(context, &batch.cells[row * batch.columns]);
    } while (ok && wants_more && batch.rows);
    batch_free(&batch);
    ops->scan_close(scan);
    return ok;
}

bool table_visit_all(struct table *table, size_t row_limit, row_visitor *visit, void *context,
                     struct error *err)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].skip_reason)
            return error_set(err, ERROR_USAGE, "%s cannot be read: %s", table->columns[i].name,
                             table->columns[i].skip_reason);
    }
    size_t *columns = mem_alloc(table->column_count + 1, sizeof *columns);
    for (size_t i = 0; i < table->column_count; i++)
        columns[i] = i;
    struct scan_request request = {
        .columns = columns, .column_count = table->column_count, .row_limit = row_limit};
    bool ok = table_visit(table, &request, visit, context, err);
    free(columns);
    return ok;
}

static struct table *describe_query(struct source *source, const char *query, struct error *err)
{
    log_line(LOG_DEBUG, "Asking %s: %s", source->name, query);
    return source_describe(source, &(struct table_request){.query = query}, err);
}

bool source_query(struct source *source, const char *query, row_visitor *visit, void *context,
                  struct error *err)
{
    struct table *table = describe_query(source, query, err);
    bool ok = table && table_visit_all(table, QUERY_ROW_LIMIT, visit, context, err);
    table_free(table);
    return ok;
}

struct text_collector {
    struct strings *cells;
    size_t width;
};

static bool collect_texts(void *context, const struct value *cells)
{
    const struct text_collector *collector = context;
    struct buffer text = {0};
    for (size_t i = 0; i < collector->width; i++) {
        text.length = 0;
        value_format(&text, &cells[i]);
        strings_add(collector->cells, buffer_text(&text));
    }
    buffer_free(&text);
    return true;
}

bool source_query_texts(struct source *source, const char *query, struct strings *cells,
                        struct error *err)
{
    struct table *table = describe_query(source, query, err);
    bool ok = table && table_visit_all(table, QUERY_ROW_LIMIT, collect_texts,
                                       &(struct text_collector){cells, table->column_count}, err);
    table_free(table);
    return ok;
}

bool source_list_all_schemas(struct source *source, struct strings *names, struct error *err)
{
    if (source->dialect && source->dialect->list_schemas)
        return source_query_texts(source, source->dialect->list_schemas, names, err);
    struct schema_list list = {0};
    bool ok = !source->ops->list_schemas || source->ops->list_schemas(source, &list, err);
    for (size_t i = 0; i < list.all.count; i++)
        strings_add(names, list.all.items[i]);
    schema_list_free(&list);
    return ok;
}
