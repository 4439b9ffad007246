/* Reading what `apply` keeps in a target's cutover_state: how far each topic has been applied. */
#pragma once

#include "engine/source.h"

enum { TARGET_STATE_FORMAT = 2 };

/* The topic as its row names it. The caller frees it. */
NEVER_NULL char *target_state_key(const char *topic);
/* {"format": N, "partitions": [...], "tables": [...]}, in the arena. NULL if the text is damaged or
 * of a later format. */
const struct json *target_state_parse(const char *text, const char *topic, struct arena *arena,
                                      struct error *err);
/* A row_visitor for a row of that table. It copies the state's text to a `char *`, and stops. */
bool target_state_keep(void *context, const struct value *cells);
/* In the source's snapshot, and so of one instant with its rows. `schema` may be NULL. `*state` is
 * NULL if `apply` has written none there. */
bool target_state_read(struct source *source, const char *schema, const char *topic,
                       struct arena *arena, const struct json **state, struct error *err);
