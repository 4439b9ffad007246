/* The tables that are due, one after another, in the snapshot that a slot exported. */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/dialect.h"
#include "engine/postgres/queries.h"
#include "engine/postgres/replication/internal.h"

enum { ROWS_PER_STEP = 1024, LOCK_MILLISECONDS = 5000, SMALL_TABLE_BYTES = 1 << 18 };

/* This transaction commits after the snapshot, so a reader that sees its id sees the snapshot. */
static const char STAMP[] = "SELECT (extract(epoch FROM now()) * 1000000)::bigint, "
                            "CASE WHEN NOT pg_is_in_recovery() THEN txid_current() END";

static const char REWRITTEN[] = "SELECT oid::regclass " POSTGRES_FROM_REWRITTEN;

struct catalog_table *wal_find_listed(const struct wal_catalog *catalog,
                                      const struct tracked_table *table)
{
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct catalog_table *listed = &catalog->tables[i];
        if (listed->relation.oid == table->oid && listed->is_published &&
            strcmp(listed->relation.name, table->name) == 0 &&
            strcmp(listed->relation.schema, table->schema) == 0)
            return listed;
    }
    return NULL;
}

static bool is_ready(const struct tracked_table *table)
{
    return table->is_due && !table->is_gone && !table->obstacle && !table->is_held_back;
}

static int compare_names(const void *a, const void *b)
{
    const struct snapshot_table *left = a, *right = b;
    int order = strcmp(left->tracked->schema, right->tracked->schema);
    return order ? order : strcmp(left->tracked->name, right->tracked->name);
}

void wal_snapshot_enrol(struct postgres_reader *reader)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    uint64_t generation = 0;
    for (size_t i = 0; i < reader->tables.count; i++) {
        struct tracked_table *table = reader->tables.items[i];
        if (!is_ready(table))
            continue;
        if (!generation)
            generation = snapshot_next_generation(&reader->snapshots, reader->goal_lsn);
        table->snapshot = table_snapshot_new(&reader->snapshots, generation);
        table->is_due = table->has_new_columns = false;
        ARRAY_PUSH(snapshot->tables, snapshot->table_count)->tracked = table;
    }
    if (generation)
        qsort(snapshot->tables, snapshot->table_count, sizeof *snapshot->tables, compare_names);
}

static bool report_altered(const char *table, struct error *err)
{
    error_fill(err, ERROR_READ, "%s was truncated or altered as the snapshot began", table);
    err->retryable = true;
    return false;
}

static char *select_rows(const struct catalog_table *table, const struct known_table *relation)
{
    struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT ");
    for (size_t i = 0; i < table->relation.column_count; i++) {
        buffer_add_text(&sql, i ? ", " : "");
        if (relation->columns[i].is_needed)
            sql_add_name(&sql, table->relation.columns[i].name);
        else
            buffer_add_text(&sql, "NULL");
    }
    buffer_addf(&sql, " FROM %s%s", table->is_partitioned ? "" : "ONLY ", table->sql);
    sql_add_where(&sql, *table->row_filter ? table->row_filter : NULL, NULL);
    return buffer_take(&sql);
}

/* Reading a row takes the lock, and needs no more privilege than the copy. */
static bool lock_table(PGconn *connection, const struct catalog_table *table,
                       struct snapshot_table *own, struct error *err)
{
    char *select = select_rows(table, &own->relation);
    char *probe =
        mem_format("SELECT EXISTS (%s), $1::regclass::oid, pg_table_size($1::regclass)", select);
    own->copy = mem_format("COPY (%s) TO STDOUT", select);
    PGresult *found = postgres_query(connection, probe, (const char *[]){table->sql, NULL}, err);
    free(select);
    free(probe);
    if (!found && error_has_sqlstate(err, "42501"))
        return error_advise(err, "a snapshot needs GRANT SELECT ON %s", table->sql);
    if (!found)
        return (postgres_is_undefined_object(err) || error_has_sqlstate(err, "55P03") ||
                error_has_sqlstate(err, "40P01")) &&
               report_altered(table->sql, err);
    own->is_empty = !postgres_bool(found, 0, 0);
    own->is_large = table->is_partitioned || postgres_number(found, 0, 2) > SMALL_TABLE_BYTES;
    bool is_same = postgres_number(found, 0, 1) == table->relation.oid;
    PQclear(found);
    return is_same || report_altered(table->sql, err);
}

static bool check_key_is_logged(const struct catalog_table *table,
                                const struct known_table *relation, struct error *err)
{
    return relation_logs_key(relation) ||
           error_set(err, ERROR_SETUP,
                     "the replica identity of %s does not cover the records' key; ALTER TABLE %s "
                     "REPLICA IDENTITY FULL",
                     table->sql, table->sql);
}

static bool prepare_table(struct postgres_reader *reader, struct wal_catalog *catalog,
                          struct snapshot_table *own, struct error *err)
{
    PGconn *connection = reader->snapshot.connection;
    struct catalog_table *table = wal_find_listed(catalog, own->tracked);
    if (!table)
        return report_altered(own->tracked->name, err);
    return wal_catalog_read_columns(catalog, table, connection, err) &&
           relation_describe(&own->relation, &table->relation, connection,
                             reader->capture->connector, err) &&
           relation_check_types(&own->relation, err) &&
           check_key_is_logged(table, &own->relation, err) &&
           lock_table(connection, table, own, err);
}

static bool prepare_tables(struct postgres_reader *reader, struct error *err)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    struct wal_catalog catalog = {0};
    bool ok =
        wal_catalog_read(&catalog, snapshot->connection, reader->capture, &reader->settings, err);
    if (!ok && (error_has_sqlstate(err, "55P03") || postgres_is_undefined_object(err)))
        report_altered("a table", err);
    for (size_t i = 0; ok && i < snapshot->table_count; i++)
        ok = prepare_table(reader, &catalog, &snapshot->tables[i], err);
    arena_free(&catalog.arena);
    PGresult *rewritten = ok ? postgres_query(snapshot->connection, REWRITTEN, NULL, err) : NULL;
    ok = rewritten && (!PQntuples(rewritten) || report_altered(PQgetvalue(rewritten, 0, 0), err));
    PQclear(rewritten);
    if (ok)
        log_line(LOG_INFO, "taking a snapshot of %zu table%s at %s", snapshot->table_count,
                 text_plural(snapshot->table_count), lsn_text(snapshot->lsn).text);
    return ok;
}

bool wal_snapshot_join(struct postgres_reader *reader, const PGresult *slot, struct error *err)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    PGresult *stamp = postgres_query(reader->connection, STAMP, NULL, err);
    if (!stamp)
        return false;
    snapshot->lsn = postgres_number(slot, 0, 1);
    snapshot->metadata = (struct wal_metadata){.micros = (int64_t)postgres_number(stamp, 0, 0),
                                               .transaction = postgres_number(stamp, 0, 1)};
    PQclear(stamp);
    snapshot->connection = wal_connect(reader->capture, POSTGRES_CAPTURE, err);
    return snapshot->connection &&
           postgres_done(postgres_command(
               snapshot->connection, err,
               "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '%s'; "
               "SET LOCAL lock_timeout = %d",
               PQgetvalue(slot, 0, 2), snapshot->pauses_stream ? 0 : LOCK_MILLISECONDS)) &&
           prepare_tables(reader, err);
}

/* A temporary slot only exports a snapshot and gives its LSN. Its creation waits for open
 * transactions, so the stream does not wait for it. */
static bool request_slot(struct postgres_reader *reader, struct error *err)
{
    PGconn *connection = wal_connect(reader->capture, POSTGRES_REPLICATION, err);
    reader->snapshot.slot_connection = connection;
    if (!connection)
        return false;
    char *command = mem_format(
        "CREATE_REPLICATION_SLOT cutover_snapshot_%d TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
        PQbackendPID(connection));
    log_line(LOG_INFO, "creating the slot cutover_snapshot_%d, which waits for open transactions",
             PQbackendPID(connection));
    bool ok = postgres_send(connection, command, err);
    free(command);
    return ok;
}

static bool await_slot(struct postgres_reader *reader, struct error *err)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    if (PQconsumeInput(snapshot->slot_connection) && PQisBusy(snapshot->slot_connection))
        return true;
    PGresult *made = postgres_result(snapshot->slot_connection, err);
    bool ok = made && wal_snapshot_join(reader, made, err);
    PQclear(made);
    PQfinish(snapshot->slot_connection);
    snapshot->slot_connection = NULL;
    return ok;
}

/* A backlog is streamed first, so that it need not be held. */
static bool begin_if_due(struct postgres_reader *reader, struct error *err)
{
    if (!reader->base.is_in_snapshot || reader->progress.lsn < reader->goal_lsn ||
        reader->watch.is_outdated)
        return true;
    bool has_any = false;
    for (size_t i = 0; i < reader->tables.count; i++)
        has_any |= is_ready(reader->tables.items[i]);
    if (!has_any)
        return true;
    if (!wal_watch_look(reader, LOOK_FOR_CHANGES, err) || !wal_announce(reader, err))
        return false;
    wal_snapshot_enrol(reader);
    return !reader->snapshot.table_count ||
           (capture_checkpoint(reader->capture, err) && request_slot(reader, err));
}

static const char *snapshot_marker(const struct wal_snapshot *snapshot, bool is_first, bool is_last)
{
    if (!is_last)
        return !is_first ? "true" : snapshot->has_sent_rows ? "first_in_data_collection" : "first";
    for (size_t i = snapshot->next_table + 1; i < snapshot->table_count; i++) {
        if (!snapshot->tables[i].is_empty)
            return "last_in_data_collection";
    }
    return "last";
}

static bool send_held(struct postgres_reader *reader, const struct snapshot_table *table,
                      bool is_last, struct error *err)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    struct snapshot_copy *copy = &snapshot->copy;
    if (!copy->line)
        return true;
    const char *mark = snapshot_marker(snapshot, !copy->rows++, is_last);
    struct row_change change = {
        .operation = OPERATION_READ, .version = table->relation.version, .after = copy->values};
    snapshot->has_sent_rows = true;
    table_snapshot_label_row(table->tracked->snapshot);
    bool ok = copy_decode(copy->line, copy->length, copy->values,
                          change.version->table->column_count, err) &&
              wal_source_publish(reader, &change, &snapshot->metadata, snapshot->lsn, mark, err);
    publisher_label(reader->capture->publisher, NULL);
    return ok;
}

static bool copy_rows(struct postgres_reader *reader, const struct snapshot_table *table,
                      struct error *err)
{
    PGconn *connection = reader->snapshot.connection;
    struct snapshot_copy *copy = &reader->snapshot.copy;
    bool is_whole = table->is_empty;
    if (!is_whole && !copy->is_reading) {
        copy->is_reading = true;
        copy->values =
            mem_alloc(table->relation.version->table->column_count + 1, sizeof(struct value));
        /* A crash during a large table is not to cost those that are finished. */
        if ((table->is_large && !capture_checkpoint(reader->capture, err)) ||
            !postgres_done(postgres_query(connection, table->copy, NULL, err)))
            return false;
    }
    for (int i = 0; !is_whole && i < ROWS_PER_STEP; i++) {
        char *line = NULL;
        int length = postgres_copy_read(connection, &line, POSTGRES_NO_TIMEOUT, err);
        if (!length || length == POSTGRES_COPY_FAILED)
            return !length;
        is_whole = length == POSTGRES_COPY_ENDED;
        bool ok = send_held(reader, table, is_whole, err);
        PQfreemem(copy->line);
        copy->line = line;
        copy->length = (size_t)length;
        if (!ok || !capture_tick(reader->capture, err))
            return false;
    }
    if (is_whole)
        table_snapshot_end_rows(table->tracked->snapshot);
    return true;
}

bool wal_snapshot_send_removal(void *context, const struct row_change *change, struct error *err)
{
    struct postgres_reader *reader = context;
    const struct wal_snapshot *snapshot = &reader->snapshot;
    return wal_source_publish(reader, change, &snapshot->metadata, snapshot->lsn, "false", err);
}

static void finish_table(struct postgres_reader *reader, struct tracked_table *table)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    table->generation = table_snapshot_generation(table->snapshot);
    table_snapshot_free(table->snapshot);
    table->snapshot = NULL;
    free(snapshot->copy.values);
    snapshot->copy = (struct snapshot_copy){0};
    snapshot->next_table++;
}

static bool finish(struct postgres_reader *reader, struct error *err)
{
    if (reader->snapshot.pauses_stream)
        reader->progress.last_commit = reader->snapshot.lsn;
    wal_snapshot_close(&reader->snapshot);
    reader->watch.has_news = true;
    if (!wal_announce(reader, err) || !capture_checkpoint(reader->capture, err))
        return false;
    if (reader->stream.is_started && !reader->base.is_in_snapshot)
        log_line(LOG_INFO, "streaming from %s", lsn_text(reader->progress.lsn).text);
    return true;
}

bool wal_snapshot_step(struct postgres_reader *reader, struct error *err)
{
    struct wal_snapshot *snapshot = &reader->snapshot;
    if (!snapshot->table_count)
        return begin_if_due(reader, err);
    if (snapshot->slot_connection)
        return await_slot(reader, err);
    if (reader->progress.lsn < snapshot->lsn)
        return true;
    if (snapshot->pauses_stream)
        reader->base.behind_since = snapshot->metadata.micros / 1000;
    const struct snapshot_table *table = &snapshot->tables[snapshot->next_table];
    struct table_snapshot *progress = table->tracked->snapshot;
    if (!snapshot->copy.is_begun &&
        !table_snapshot_start(progress, table->relation.version, snapshot->lsn, err))
        return false;
    snapshot->copy.is_begun = true;
    if (table_snapshot_phase(progress) == SNAPSHOT_WANTS_ROWS)
        return copy_rows(reader, table, err);
    if (!table_snapshot_step(progress, err))
        return false;
    if (table_snapshot_phase(progress) == SNAPSHOT_DONE)
        finish_table(reader, table->tracked);
    return snapshot->next_table < snapshot->table_count || finish(reader, err);
}

void wal_snapshot_close(struct wal_snapshot *snapshot)
{
    if (snapshot->slot_connection)
        postgres_cancel(snapshot->slot_connection);
    PQfinish(snapshot->slot_connection);
    PQfinish(snapshot->connection);
    for (size_t i = 0; i < snapshot->table_count; i++) {
        struct snapshot_table *table = &snapshot->tables[i];
        if (i >= snapshot->next_table) {
            table_snapshot_free(table->tracked->snapshot);
            table->tracked->snapshot = NULL;
        }
        table_version_free(table->relation.version);
        free(table->copy);
    }
    PQfreemem(snapshot->copy.line);
    free(snapshot->copy.values);
    free(snapshot->tables);
    *snapshot = (struct wal_snapshot){0};
}
