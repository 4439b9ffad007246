/* The fields that a table's records have had, and their kinds of type. A change in them may mean
 * that the source's rows changed with no record, or that the target's column would alter values. */
#pragma once

#include "command/apply/columns.h"

/* Starts zeroed. */
struct field_history {
    struct known_field {
        uint64_t name;  /* a hash */
        uint64_t kinds; /* a bit for each kind of type that it has had */
        bool is_left;   /* the last snapshot lacked it, and the target's column kept its values */
    } *fields;
    size_t count;
    size_t width;  /* the number of fields in the last record */
    uint64_t last; /* a hash of the last record's fields; it is not saved */
};

/* Before columns_read, in a table that exists. */
bool field_history_check(struct field_history *history, struct target_columns *columns,
                         const struct change *change, bool has_rows, struct error *err);
/* The same for the "types" in an event's schemas, which tell apart types that records do not, such
 * as json and jsonb. After columns_seek. */
bool field_history_check_declared(struct field_history *history, struct target_columns *columns,
                                  const char *schemas, struct error *err);
/* Before a snapshot's rows replace the table's. */
void field_history_note_snapshot(struct field_history *history, const struct table *table,
                                 const struct table *stage);
/* Before an event's schemas add columns. Fails if one is left from a column of the same name. */
bool field_history_check_new(struct field_history *history, const struct target_columns *columns,
                             const char *schemas, struct error *err);
void field_history_save(const struct field_history *history, struct arena *arena,
                        struct json *table);
void field_history_load(struct field_history *history, const struct json *table);
void field_history_free(struct field_history *history);
