#include "command/verify/generations.h"

#include <stdlib.h>

#include "base/text.h"

struct event_search {
    const struct verify_selection *selection;
    struct table_generations *tables;
    struct arena arena;
};

static bool is_of_table(const struct table_event *event, const struct selected_table *selected)
{
    if (strcmp(event->topic, selected->topic) != 0 ||
        !text_equal_folded(event->table.name, selected->table))
        return false;
    return !event->table.schema || !selected->schema ||
           text_equal_folded(event->table.schema, selected->schema);
}

static void note_end(struct table_generations *table, const struct table_event *event)
{
    if (event->generation <= table->previous.number || event->generation == table->latest.number)
        return;
    struct topic_generation ended = {.number = event->generation, .rows = event->rows};
    for (size_t i = 0; i < event->end_count; i++)
        *ARRAY_PUSH(ended.ends, ended.end_count) = event->ends[i];
    free(table->previous.ends);
    bool is_latest = ended.number > table->latest.number;
    table->previous = is_latest ? table->latest : ended;
    if (is_latest)
        table->latest = ended;
}

static bool note_event(void *context, unsigned worker, const struct log_record *record,
                       struct error *err)
{
    (void)worker;
    struct event_search *search = context;
    struct table_event event;
    arena_reset(&search->arena);
    if (!table_event_read(record, &search->arena, &event, err))
        return false;
    for (size_t i = 0; i < search->selection->count; i++) {
        struct table_generations *table = &search->tables[i];
        if (!is_of_table(&event, &search->selection->items[i]))
            continue;
        if (event.kind == TABLE_SNAPSHOT_END) {
            note_end(table, &event);
        } else if (event.kind == TABLE_SNAPSHOT_BEGIN && event.generation > table->begun) {
            table->begun = event.generation;
        } else if (event.kind == TABLE_COLUMNS_ADDED && event.generation >= table->added_to) {
            table->has_added_columns = true;
            table->added_to = event.generation;
        }
    }
    return true;
}

struct table_generations *generations_read(struct log *log, const struct connector *connector,
                                           const struct verify_selection *selection)
{
    struct event_search search = {.selection = selection,
                                  .tables = mem_alloc(selection->count, sizeof *search.tables)};
    char *topic = table_events_topic(connector);
    struct log_extent extent = {0};
    struct error ignored;
    if (!log_scan_topic(log,
                        &(struct log_scan){.topic = topic,
                                           .workers = 1,
                                           .record_limit = log->settings->memory,
                                           .visit = note_event,
                                           .context = &search},
                        &extent, &ignored)) {
        generations_free(search.tables, selection->count);
        search.tables = mem_alloc(selection->count, sizeof *search.tables);
    }
    free(extent.partitions);
    free(topic);
    arena_free(&search.arena);
    return search.tables;
}

void generations_free(struct table_generations *generations, size_t count)
{
    for (size_t i = 0; generations && i < count; i++) {
        free(generations[i].latest.ends);
        free(generations[i].previous.ends);
    }
    free(generations);
}
