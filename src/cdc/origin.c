#include "cdc/origin.h"

#include <stdio.h>

#include "base/hash.h"

#define NAME(text) {text, sizeof text - 1}

static const struct slice field_names[ORIGIN_FIELD_COUNT] = {
    [ORIGIN_SNAPSHOT] = NAME("snapshot"),
    [ORIGIN_DB] = NAME("db"),
    [ORIGIN_PDB] = NAME("pdb"),
    [ORIGIN_SCHEMA] = NAME("schema"),
    [ORIGIN_TABLE] = NAME("table"),
    [ORIGIN_TRANSACTION] = NAME("txId"),
    [ORIGIN_LSN] = NAME("lsn"),
    [ORIGIN_SCN] = NAME("scn"),
    [ORIGIN_COMMIT_SCN] = NAME("commit_scn"),
    [ORIGIN_REDO_ADDRESS] = NAME("rs_id"),
    [ORIGIN_REDO_ROW] = NAME("ssn"),
    [ORIGIN_EVENT_INDEX] = NAME("event_index"),
    [ORIGIN_FILE] = NAME("file"),
    [ORIGIN_POS] = NAME("pos"),
    [ORIGIN_ROW] = NAME("row"),
    [ORIGIN_VERSION] = NAME("version"),
    [ORIGIN_CONNECTOR] = NAME("connector"),
    [ORIGIN_SEQUENCE] = NAME("sequence"),
    [ORIGIN_TIME] = NAME("ts_ms"),
};

void origin_set(struct origin *origin, struct slice name, struct slice text)
{
    if (!text.length)
        return;
        /* Unrolled, so that each name is compared as a constant. */
#pragma GCC unroll 32
    for (size_t i = 0; i < ORIGIN_FIELD_COUNT; i++) {
        if (slice_equal(field_names[i], name)) {
            origin->fields[i] = text;
            return;
        }
    }
}

uint64_t origin_hash(const struct origin *origin, enum origin_field first, enum origin_field last)
{
    uint64_t identity = 0;
    for (enum origin_field field = first; field <= last; field++)
        identity =
            identity * 31 + (origin->fields[field].length ? hash_64(origin->fields[field]) : 0);
    return identity | 1;
}

/* Whether tables lie directly in a database, as MySQL's do. */
static bool has_no_schemas(const struct connector *connector, const struct change *change)
{
    enum position_kind kind = change->position.kind;
    if (kind == POSITION_NONE)
        kind = connector->profile->position_kind;
    return kind == POSITION_BINLOG || kind == POSITION_NONE;
}

void origin_apply(const struct origin *origin, const struct connector *connector,
                  struct change *change)
{
    const struct slice *fields = origin->fields;
    /* The fields decide whose position it is: `verify` may have no connector configuration. */
    change->position = (struct position){0};
    for (const struct cdc_profile *const *profile = connector->profiles; *profile; profile++) {
        if ((*profile)->read_position(origin, change))
            break;
    }
    position_number(fields[ORIGIN_TIME], &change->position.time);
    change->table = fields[ORIGIN_TABLE];
    change->position.run = origin->run_id.length ? hash_64(origin->run_id) | 1 : 0;
    bool is_in_database = !fields[ORIGIN_SCHEMA].length && has_no_schemas(connector, change);
    change->schema = fields[is_in_database ? ORIGIN_DB : ORIGIN_SCHEMA];
    if (fields[ORIGIN_SCHEMA].length)
        change->database = fields[fields[ORIGIN_PDB].length ? ORIGIN_PDB : ORIGIN_DB];
    change->may_change_key |= fields[ORIGIN_EVENT_INDEX].length > 0;
    if (change->operation == OPERATION_READ) {
        change->is_incremental = slice_starts_with(fields[ORIGIN_SNAPSHOT], "incremental");
        change->starts_snapshot = slice_starts_with(fields[ORIGIN_SNAPSHOT], "first");
        change->ends_snapshot = slice_starts_with(fields[ORIGIN_SNAPSHOT], "last");
    }
}
