/* Tables that are outside the snapshot, and views over them. ODBC's dialect shares this. */
#pragma once

#include "engine/source.h"

/* Adds a note if the storage engine has no snapshots. `name` is of a table that `table` reads. */
void my_note_engine(struct table *table, const char *name, const char *engine);
/* The same for every table under the view, at any depth. */
bool my_note_view(struct table *view, const char *schema, const char *name, struct error *err);
