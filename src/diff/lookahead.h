/* The tables that one source will soon be asked to describe. An engine that can describes many of
 * them at once, when the first is asked for. */
#pragma once

#include "engine/source.h"

/* With fewer tables than this, each is described and read by itself. */
enum { LEAST_BATCHED_TABLES = 16 };

/* Starts zeroed. */
struct lookahead {
    struct table_request *requests; /* their names are owned */
    size_t count;
    size_t next;           /* those before it were taken or passed over */
    size_t first, end;     /* the requests that `tables` is for */
    struct table **tables; /* NULL where taken, or left to source_describe */
};

/* `where` is borrowed. */
void lookahead_add(struct lookahead *lookahead, const char *name, const char *where);
/* source_recover and source_describe. Requests should come in the order in which they were added.
 */
struct table *lookahead_describe(struct lookahead *lookahead, struct source *source,
                                 const struct table_request *request, struct error *err);
/* Leaves it zeroed. */
void lookahead_free(struct lookahead *lookahead);
