#include "diff/sides.h"

#include <stdlib.h>

#include "base/process.h"
#include "base/secret.h"
#include "engine/engine.h"
#include "engine/file_source.h"

bool sides_resolve(struct sides *sides, const struct diff_settings *settings,
                   const struct strings *operands, struct strings *files, struct error *err)
{
    sides->settings = settings;
    if (operands->count != 2)
        return error_set(err, ERROR_USAGE, "diff needs SOURCE TARGET; see --help");
    EACH_SIDE (side) {
        struct connection *connection = &sides->connections[side];
        if (!connection_of_operand(&sides->arena, operands->items[side], connection, err))
            return false;
        if (source_file(connection->endpoint))
            file_add_paths(source_file(connection->endpoint), files);
        if (settings->password_files[side])
            strings_add(files, settings->password_files[side]);
    }
    return true;
}

static struct source_settings choose_settings(const struct sides *sides, enum side side)
{
    const struct diff_settings *settings = sides->settings;
    const struct connection *connection = &sides->connections[side];
    struct source_settings chosen =
        compare_source_settings(&settings->compare, side, connection->endpoint);
    chosen.password = sides->passwords[side] ? sides->passwords[side] : connection->password;
    const struct engine *engine = engine_for_endpoint(connection->endpoint);
    bool takes_scn = engine && engine->source && engine->source->takes_scn;
    chosen.snapshot = takes_scn ? settings->check_scn : settings->snapshots[side];
    chosen.batch_rows = settings->batch_rows;
    chosen.max_bytes_billed = settings->max_bytes_billed;
    chosen.file = (struct file_settings){
        .delimiter = sided(&settings->delimiter, side),
        .encoding = sided(&settings->encoding, side),
        .null_markers = settings->side_null_markers[side].count ? &settings->side_null_markers[side]
                                                                : &settings->null_markers,
        .header_line = settings->side_header_line[side] ? settings->side_header_line[side]
                                                        : settings->header_line,
        .has_no_header = settings->no_header || settings->side_no_header[side]};
    return chosen;
}

static bool set_format(const struct sides *sides, enum side side, struct source *source,
                       struct error *err)
{
    const char *format = sided(&sides->settings->file_format, side);
    return file_source_set_format(source, format ? format : sides->connections[side].file_format,
                                  err);
}

bool sides_open(struct sides *sides, struct run *run, struct error *err)
{
    const struct diff_settings *settings = sides->settings;
    EACH_SIDE (side) {
        if (!secret_read(settings->password_variables[side], settings->password_files[side],
                         &sides->passwords[side], err))
            return error_wrap(err, "%s", side_name(side));
        struct source_settings *chosen = &sides->opened_with[side];
        *chosen = sides->reopened_with[side] = choose_settings(sides, side);
        /* One connection is kept for the rounds of --settle. */
        sides->reopened_with[side].max_connections = 1;
        chosen->max_connections -= settings->settle != NULL;
        sides->sources[side] = source_open(chosen, err);
        process_guard();
        if (!sides->sources[side] || !set_format(sides, side, sides->sources[side], err))
            return error_wrap(err, "%s", side_name(side));
        if (settings->snapshots[side] && !sides->sources[side]->ops->takes_snapshot)
            return error_set(err, ERROR_USAGE, "--%s-snapshot is for PostgreSQL and BigQuery",
                             side_name(side));
        run_note_source(run, side, sides->sources[side]);
    }
    return true;
}

static bool reopen(void *context, struct table *tables[2], struct error *err)
{
    struct sides *sides = context;
    EACH_SIDE (side) {
        sides->reopened[side] = source_open(&sides->reopened_with[side], err);
        if (!sides->reopened[side] || !set_format(sides, side, sides->reopened[side], err))
            return error_wrap(err, "%s", side_name(side));
    }
    EACH_SIDE (side) {
        if (!(tables[side] =
                  table_pair_open_side(sides->settled_pair, side, sides->reopened[side], err)))
            return error_wrap(err, "%s", side_name(side));
    }
    return table_pair_name_file_columns(sides->settled_pair, tables, err);
}

static void close_reopened(void *context, struct table *tables[2])
{
    struct sides *sides = context;
    EACH_SIDE (side) {
        table_free(tables[side]);
        source_close(sides->reopened[side]);
        sides->reopened[side] = NULL;
    }
}

struct settling sides_settling(struct sides *sides, const struct table_pair *pair, double seconds)
{
    sides->settled_pair = pair;
    return (struct settling){seconds, reopen, close_reopened, sides};
}

void sides_close(struct sides *sides)
{
    EACH_SIDE (side) {
        source_close(sides->sources[side]);
        free(sides->passwords[side]);
    }
    arena_free(&sides->arena);
}
