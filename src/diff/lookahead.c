#include "diff/lookahead.h"

#include <stdlib.h>

#include "engine/recovery.h"

enum { MOST_TABLES = 250 };

void lookahead_add(struct lookahead *lookahead, const char *name, const char *where)
{
    *ARRAY_PUSH(lookahead->requests, lookahead->count) =
        (struct table_request){.name = mem_string(name), .where = where};
}

static size_t find(const struct lookahead *lookahead, const struct table_request *request)
{
    size_t i = lookahead->next;
    while (i < lookahead->count && (lookahead->requests[i].where != request->where ||
                                    strcmp(lookahead->requests[i].name, request->name) != 0))
        i++;
    return i;
}

static void drop_tables(struct lookahead *lookahead)
{
    for (size_t i = 0; i < lookahead->end - lookahead->first; i++)
        table_free(lookahead->tables[i]);
    free(lookahead->tables);
}

static struct table *take(struct lookahead *lookahead, struct source *source, size_t index)
{
    if (index >= lookahead->end) {
        drop_tables(lookahead);
        size_t count = size_min(lookahead->count - index, MOST_TABLES);
        lookahead->tables = mem_alloc(count, sizeof(struct table *));
        lookahead->first = index;
        lookahead->end = index + source_describe_many(source, &lookahead->requests[index], count,
                                                      lookahead->tables);
    }
    struct table *table = lookahead->tables[index - lookahead->first];
    lookahead->tables[index - lookahead->first] = NULL;
    lookahead->next = index + 1;
    return table;
}

struct table *lookahead_describe(struct lookahead *lookahead, struct source *source,
                                 const struct table_request *request, struct error *err)
{
    if (!source_recover(source, err))
        return NULL;
    bool may_batch = source->ops->describe_many && lookahead->count >= LEAST_BATCHED_TABLES &&
                     request->name && !request->query;
    size_t index = may_batch ? find(lookahead, request) : lookahead->count;
    struct table *table = index < lookahead->count ? take(lookahead, source, index) : NULL;
    /* The batch may have lost the connection. */
    return table || !source_recover(source, err) ? table : source_describe(source, request, err);
}

void lookahead_free(struct lookahead *lookahead)
{
    drop_tables(lookahead);
    for (size_t i = 0; i < lookahead->count; i++)
        free((void *)lookahead->requests[i].name);
    free(lookahead->requests);
    *lookahead = (struct lookahead){0};
}
