/* Compares the catalog with the tracked tables' facts, to find what the log does not carry. */
#include <stdlib.h>

#include "base/log.h"
#include "base/threads.h"
#include "engine/postgres/replication/internal.h"

/* A look that finds nothing new is to take a hundredth of the time, within these limits. */
static const double SHORTEST_PAUSE = 1, LONGEST_PAUSE = 5, PAUSE_PER_LOOK = 100;

struct catalog_look {
    struct postgres_reader *reader;
    enum look_purpose purpose;
    struct wal_catalog catalog;
    struct catalog_facts facts;
    struct catalog_version version;
    struct tracked_table **matches; /* for each of the catalog's tables, the one of its name */
    bool *has_unexplained_file;     /* likewise */
    bool *is_altered_lately;        /* likewise, for one from a state of format 1 */
};

void wal_mark_due(struct postgres_reader *reader, struct tracked_table *table, const char *reason)
{
    table->is_new = false;
    table->doubt_lsn = 0;
    table->is_held_back &= reason != NULL;
    if (table->is_due)
        return;
    table->is_held_back = reason && reader->settings.snapshot == SNAPSHOT_NEVER;
    if (reason)
        log_line(LOG_INFO, "%s.%s %s, so it %s a snapshot", table->schema, table->name, reason,
                 table->is_held_back ? "needs" : "gets");
    table->is_due = reader->base.is_in_snapshot = reader->watch.has_news = true;
    table->is_announced = false;
}

static const char *describe_change(char kind)
{
    switch (kind) {
    case FACT_COLUMN:
        return "has had a column filled, dropped, renamed or retyped";
    case FACT_KEY:
        return "has another key";
    case FACT_PARTITION:
        return "has had a partition attached, detached or dropped";
    case FACT_TYPE:
        return "has an enum or composite type that has changed";
    default:
        return "has had its place in the publication changed";
    }
}

static bool has_fact(const struct table_facts *facts, const struct table_fact *fact)
{
    return facts->count &&
           bsearch(fact, facts->items, facts->count, sizeof *fact, table_fact_compare);
}

static const struct table_file *file_before_change(const struct table_facts *old,
                                                   const struct table_file *file)
{
    const struct table_file *before = table_facts_find_file(old, file->oid);
    return before && before->filenode != file->filenode ? before : NULL;
}

/* NULL if the rows that were sent are still right, but for what `find_unexplained_file` finds. */
static const char *compare_facts(const struct table_facts *old, const struct table_facts *now,
                                 bool *has_new_columns)
{
    for (size_t i = 0; i < old->count; i++) {
        if (!has_fact(now, &old->items[i]))
            return describe_change(old->items[i].kind);
    }
    bool has_new_file = false;
    for (size_t i = 0; i < now->file_count; i++)
        has_new_file |= file_before_change(old, &now->files[i]) != NULL;
    for (size_t i = 0; i < now->count; i++) {
        const struct table_fact *fact = &now->items[i];
        if (has_fact(old, fact))
            continue;
        bool is_column = fact->kind == FACT_COLUMN;
        /* A rewrite stores a default in the rows, and leaves no sign of it. */
        if (!fact->is_harmless ||
            (is_column && (has_new_file || fact->column_number <= old->last_column_number)))
            return describe_change(fact->kind);
        *has_new_columns |= is_column;
    }
    return NULL;
}

/* Whether the new file is only that of a truncate that the stream has shown. A partition that is
 * truncated again in the same transaction leaves no sign of it. */
static bool is_from_truncate(const struct catalog_look *look, size_t index,
                             const struct table_file *file, bool *is_so, struct error *err)
{
    const struct tracked_table *table = look->matches[index];
    *is_so = file->altered_by == table->truncated_by &&
             look->facts.tables[index].column_versions == table->facts.column_versions &&
             (file->oid == table->oid || !look->reader->capture->connector->sends_truncates);
    bool is_rewritten = false;
    if (*is_so && !wal_facts_find_rewritten_row(look->reader->connection, file, &is_rewritten, err))
        return false;
    *is_so &= !is_rewritten;
    return true;
}

/* A new file is harmless after VACUUM FULL, CLUSTER, SET TABLESPACE, or a TRUNCATE that is in the
 * stream. These keep the TOAST table's oid, and a rewrite by ALTER TABLE does not. */
static bool find_unexplained_file(struct catalog_look *look, size_t index, struct error *err)
{
    const struct tracked_table *table = look->matches[index];
    const struct table_facts *now = &look->facts.tables[index];
    for (size_t i = 0; i < now->file_count && !look->has_unexplained_file[index]; i++) {
        const struct table_file *file = &now->files[i],
                                *before = file_before_change(&table->facts, file);
        if (!before)
            continue;
        bool is_explained = false, has_same_toast = file->toast == before->toast;
        if (has_same_toast && file->toast && file->oid == table->oid)
            is_explained = look->catalog.publishes_truncates;
        if (has_same_toast && !is_explained &&
            !is_from_truncate(look, index, file, &is_explained, err))
            return false;
        if (!is_explained &&
            !wal_facts_find_older_row(look->reader->connection, file, look->reader->tables.horizon,
                                      &is_explained, err))
            return false;
        look->has_unexplained_file[index] = !is_explained;
    }
    return true;
}

static struct tracked_table *find_match(const struct tracked_tables *tables,
                                        const struct wal_relation *relation)
{
    struct tracked_table *table = tracked_find(tables, relation->oid);
    if (table && (!*table->name || (strcmp(table->name, relation->name) == 0 &&
                                    strcmp(table->schema, relation->schema) == 0)))
        return table;
    return tracked_find_name(tables, relation->schema, relation->name);
}

/* Changes nothing of the reader's, so that a look that fails can be made again. */
static bool read_catalog(struct catalog_look *look, struct error *err)
{
    struct postgres_reader *reader = look->reader;
    struct wal_catalog *catalog = &look->catalog;
    if (!wal_facts_read_version(reader->connection, &look->version, err) ||
        !wal_catalog_read(catalog, reader->connection, reader->capture, &reader->settings, err) ||
        !wal_facts_read(&look->facts, catalog, reader->connection, reader->capture->connector,
                        &reader->settings, reader->tables.horizon, err))
        return false;
    look->matches = mem_alloc(catalog->table_count + 1, sizeof(void *));
    look->has_unexplained_file = mem_alloc(catalog->table_count + 1, sizeof(bool));
    look->is_altered_lately = mem_alloc(catalog->table_count + 1, sizeof(bool));
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct catalog_table *listed = &catalog->tables[i];
        /* The rows of a partition, or else of a partitioned table, come under another name. */
        if (!listed->is_captured ||
            (listed->is_logged && !listed->is_publishable && !listed->is_published))
            continue;
        const struct tracked_table *table = look->matches[i] =
            find_match(&reader->tables, &listed->relation);
        if (table && !table->is_due && !find_unexplained_file(look, i, err))
            return false;
        if (table && !*table->name &&
            !wal_facts_is_altered_lately(reader->connection, table->oid, reader->settings.slot,
                                         &look->is_altered_lately[i], err))
            return false;
    }
    return true;
}

/* Why the table's changes do not reach the stream, for the caller to free; NULL if they do. */
static char *find_obstacle(const struct catalog_look *look, size_t index)
{
    const struct catalog_table *listed = &look->catalog.tables[index];
    const char *publication = look->catalog.publication_sql;
    const char *partition = look->facts.tables[index].unlogged_partition;
    if (!listed->is_logged || partition)
        return mem_format("%s is not logged, so its changes are not captured; ALTER TABLE %s SET "
                          "LOGGED, or leave %s out with table.exclude.list",
                          partition ? partition : listed->sql, partition ? partition : listed->sql,
                          listed->sql);
    if (!listed->is_published)
        return mem_format("%s is not in the publication, so its changes are not captured; %sALTER "
                          "PUBLICATION %s ADD TABLE %s, or leave it out with table.exclude.list",
                          listed->sql,
                          listed->has_identity ? "" : "give it a replica identity and ",
                          publication, listed->sql);
    char lost = wal_catalog_lost_operation(&look->catalog, look->reader->capture->connector);
    if (lost)
        return mem_format("the publication leaves out inserts, updates or deletes; ALTER "
                          "PUBLICATION %s SET (publish = 'insert, update, delete, truncate'), "
                          "or add %c to skipped.operations",
                          publication, lost);
    return NULL;
}

static void take_facts(struct tracked_table *table, struct table_facts *facts)
{
    table_facts_free(&table->facts);
    table->facts = *facts;
    *facts = (struct table_facts){0};
    table->doubt_lsn = 0;
}

/* Whether all its rows are yet to come in the stream, which has been shown every table's. */
static bool is_streamed_from_creation(const struct catalog_look *look, size_t index)
{
    const struct catalog_table *listed = &look->catalog.tables[index];
    const struct table_facts *facts = &look->facts.tables[index];
    const struct tracked_tables *tables = &look->reader->tables;
    for (size_t i = 0; i < facts->count; i++) {
        if (facts->items[i].kind == FACT_TYPE && !facts->items[i].is_harmless)
            return false;
    }
    return look->purpose == LOOK_FOR_CHANGES && look->catalog.publishes_all_tables &&
           look->facts.publication == tables->publication && facts->is_as_created &&
           listed->relation.oid > tables->newest_oid && !listed->is_partitioned;
}

static struct tracked_table *add_table(struct catalog_look *look, size_t index)
{
    struct postgres_reader *reader = look->reader;
    const struct wal_relation *relation = &look->catalog.tables[index].relation;
    struct tracked_table *table =
        tracked_add(&reader->tables, relation->oid, relation->schema, relation->name);
    /* Generation 0 would not count after an earlier table of this name that had a snapshot. */
    bool goes_without =
        reader->settings.snapshot == SNAPSHOT_NEVER && !reader->snapshots.last_generation;
    if (look->purpose == LOOK_WITHOUT_SNAPSHOTS)
        return table;
    bool is_new = is_streamed_from_creation(look, index);
    if (!goes_without)
        wal_mark_due(reader, table, NULL);
    else if (!is_new)
        wal_mark_due(reader, table, "may have had rows before it was captured");
    table->is_new = is_new && table->is_due;
    return table;
}

/* Why a table from a state of format 1, which has no facts, needs a snapshot; else NULL. */
static const char *judge_upgraded(const struct catalog_look *look, size_t index)
{
    const struct table_facts *now = &look->facts.tables[index];
    if (look->reader->settings.snapshot == SNAPSHOT_NEVER)
        return NULL;
    if (look->is_altered_lately[index])
        return "has had a column added or altered";
    /* A delete's 1.50 would not match the 1.5 in the copy. */
    if (now->has_unscaled_number && !now->primary_key &&
        look->reader->capture->connector->encoding.decimals == DECIMALS_PRECISE)
        return "has no key, and numbers that were sent without their trailing zeros";
    return NULL;
}

static void compare_table(struct catalog_look *look, size_t index)
{
    struct postgres_reader *reader = look->reader;
    struct tracked_table *table = look->matches[index];
    struct table_facts *now = &look->facts.tables[index];
    const struct wal_relation *relation = &look->catalog.tables[index].relation;
    const char *reason = NULL;
    if (!*table->name) {
        free(table->schema);
        free(table->name);
        table->schema = mem_string(relation->schema);
        table->name = mem_string(relation->name);
        reason = judge_upgraded(look, index);
    } else if (table->oid != relation->oid) {
        reason = "is another table than it was";
    } else if (table->facts.count && !now->count) {
        reason = "is no longer published";
    } else if (table->facts.count) {
        reason = compare_facts(&table->facts, now, &table->has_new_columns);
    }
    table->oid = relation->oid;
    if (now->count)
        tracked_set_root(table, now->root_schema, now->root_name);
    if (!reason && look->has_unexplained_file[index]) {
        if (!table->doubt_lsn || reader->progress.lsn < table->doubt_lsn) {
            table->doubt_lsn = table->doubt_lsn ? table->doubt_lsn : reader->goal_lsn;
            /* The old facts stay, but the stream is checked against the present columns. */
            uint64_t *columns = table->facts.columns;
            table->facts.columns = now->columns;
            table->facts.column_count = now->column_count;
            table->facts.primary_key = now->primary_key;
            now->columns = columns;
            return;
        }
        reason = "has been rewritten, or has had a partition truncated";
    }
    if (reason)
        wal_mark_due(reader, table, reason);
    take_facts(table, now);
}

static void take_table(struct catalog_look *look, size_t index)
{
    const struct catalog_table *listed = &look->catalog.tables[index];
    struct tracked_table *table = look->matches[index];
    if (!listed->is_captured || (!table && !listed->is_published))
        return;
    if (!table)
        table = look->matches[index] = add_table(look, index);
    compare_table(look, index);
    char *obstacle = find_obstacle(look, index);
    if (obstacle && !table->obstacle) {
        log_line(LOG_WARNING, "warning: %s", obstacle);
        table->obstacle_since = clock_seconds();
    }
    free(table->obstacle);
    table->obstacle = obstacle;
    table->is_gone = false;
}

static bool has_table(const struct wal_catalog *catalog, const char *schema, const char *name)
{
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct wal_relation *relation = &catalog->tables[i].relation;
        if (strcmp(relation->name, name) == 0 && strcmp(relation->schema, schema) == 0)
            return true;
    }
    return false;
}

/* No captured table has its name any more. Returns false if there is nothing to tell of it. */
static bool mark_gone(struct catalog_look *look, struct tracked_table *table)
{
    const struct wal_relation *relation = NULL;
    for (size_t i = 0; !relation && i < look->catalog.table_count; i++) {
        if (look->catalog.tables[i].relation.oid == table->oid)
            relation = &look->catalog.tables[i].relation;
    }
    struct captured_table name = {look->reader->settings.database, table->schema, table->name};
    bool is_of_interest =
        *table->name && connector_captures(look->reader->capture->connector, &name);
    if (relation && !table->new_name &&
        (strcmp(relation->schema, table->schema) != 0 ||
         strcmp(relation->name, table->name) != 0)) {
        table->new_schema = mem_string(relation->schema);
        table->new_name = mem_string(relation->name);
    }
    /* The copy of a table that went with all its partitions stays whole. */
    bool has_left = !relation || table->new_name;
    if (has_left && table->root_name &&
        has_table(&look->catalog, table->root_schema, table->root_name))
        tracked_set_root(table, NULL, NULL);
    table->oid = 0;
    table->doubt_lsn = 0;
    table->is_gone = table->is_due = true;
    return is_of_interest || table->snapshot;
}

static void find_gone_tables(struct catalog_look *look)
{
    struct tracked_tables *tables = &look->reader->tables;
    for (size_t i = 0; i < tables->count; i++)
        tables->items[i]->is_gone = true;
    for (size_t i = 0; i < look->catalog.table_count; i++) {
        if (look->matches[i])
            look->matches[i]->is_gone = false;
    }
    for (size_t i = tables->count; i--;) {
        if (tables->items[i]->is_gone && !mark_gone(look, tables->items[i]))
            tracked_remove(tables, i);
    }
}

static bool is_busy(const struct error *err)
{
    return error_has_sqlstate(err, "55P03");
}

/* Under publication.autocreate.mode=filtered, as a start would. A table that someone has just
 * taken out of the publication is left to them. */
static bool publish_new_table(struct catalog_look *look, size_t index, struct error *err)
{
    struct postgres_reader *reader = look->reader;
    const struct catalog_table *listed = &look->catalog.tables[index];
    const struct tracked_table *table = look->matches[index];
    if (!listed->is_captured || !listed->is_publishable || listed->is_published ||
        (table && table->oid == listed->relation.oid))
        return true;
    if (reader->settings.publishing == PUBLISH_FILTERED && listed->has_identity) {
        char *statement =
            mem_format("ALTER PUBLICATION %s ADD TABLE %s%s;", look->catalog.publication_sql,
                       listed->is_partitioned ? "" : "ONLY ", listed->sql);
        log_line(LOG_INFO, "%s", statement);
        bool is_added = postgres_done(postgres_command(
            reader->connection, err, "SET LOCAL lock_timeout = 500; %s", statement));
        free(statement);
        reader->watch.is_outdated |= is_added || is_busy(err);
        if (is_added || is_busy(err) || postgres_is_lost(reader->connection))
            return !postgres_is_lost(reader->connection);
        log_line(LOG_WARNING, "warning: %s", err->text);
    }
    if (!table && listed->relation.oid > reader->tables.newest_oid && reader->watch.version) {
        char *obstacle = find_obstacle(look, index);
        log_line(LOG_WARNING, "warning: %s", obstacle);
        free(obstacle);
    }
    return true;
}

static bool take_look(struct catalog_look *look, struct error *err)
{
    struct postgres_reader *reader = look->reader;
    struct tracked_tables *tables = &reader->tables;
    bool has_unexplained_file = false, has_doubts = false;
    reader->watch.is_outdated = false;
    for (size_t i = 0; i < look->catalog.table_count; i++) {
        has_unexplained_file |= look->has_unexplained_file[i] && !look->matches[i]->doubt_lsn;
        if (!publish_new_table(look, i, err))
            return false;
    }
    if (has_unexplained_file && !wal_read_goal(reader, err))
        return false;
    find_gone_tables(look);
    uint32_t newest = tables->newest_oid;
    for (size_t i = 0; i < look->catalog.table_count; i++) {
        const struct catalog_table *listed = &look->catalog.tables[i];
        struct tracked_table *table = look->matches[i];
        bool is_replaced = table && table->oid != listed->relation.oid;
        take_table(look, i);
        if (is_replaced && !listed->is_published)
            table->oid = 0;
        has_doubts |= table && table->doubt_lsn;
        newest = listed->relation.oid > newest ? listed->relation.oid : newest;
    }
    tracked_sort(tables);
    tables->newest_oid = newest;
    tables->publication = look->facts.publication;
    /* Rows that were rewritten must not come to look old. */
    tables->horizon = has_doubts ? tables->horizon : look->version.horizon;
    reader->watch.version = look->version.hash;
    reader->watch.has_doubts = has_doubts;
    reader->watch.has_news = true;
    return true;
}

/* DDL that is under way can lock a table, or drop it between two queries. Once the stream runs it
 * does not wait for that, and the look is made again later. */
static bool look_closely(struct postgres_reader *reader, enum look_purpose purpose,
                         struct error *err)
{
    struct catalog_look look = {.reader = reader, .purpose = purpose};
    struct error ignored;
    bool may_put_off = reader->stream.is_started;
    bool ok = postgres_done(postgres_command(
                  reader->connection, err,
                  "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL lock_timeout = %d",
                  may_put_off ? 500 : 0)) &&
              read_catalog(&look, err);
    postgres_done(postgres_command(reader->connection, &ignored, "ROLLBACK"));
    if (ok) {
        ok = take_look(&look, err);
    } else if (is_busy(err) || error_has_sqlstate(err, "42P01") ||
               error_has_sqlstate(err, "3F000") || error_has_sqlstate(err, "40P01") ||
               error_has_sqlstate(err, "XX000")) {
        ok = may_put_off && !error_has_sqlstate(err, "XX000");
        reader->watch.is_outdated = err->retryable = true;
        err->kind = ERROR_READ;
    }
    for (size_t i = 0; look.facts.tables && i < look.catalog.table_count; i++)
        table_facts_free(&look.facts.tables[i]);
    free(look.matches);
    free(look.has_unexplained_file);
    free(look.is_altered_lately);
    arena_free(&look.catalog.arena);
    return ok;
}

bool wal_watch_look(struct postgres_reader *reader, enum look_purpose purpose, struct error *err)
{
    struct wal_watch *watch = &reader->watch;
    struct catalog_version version;
    double start = clock_seconds();
    if (!wal_facts_read_version(reader->connection, &version, err))
        return false;
    double pause = (clock_seconds() - start) * PAUSE_PER_LOOK;
    bool ok = true;
    if (version.hash != watch->version || watch->is_outdated || watch->has_doubts)
        ok = look_closely(reader, purpose, err);
    else
        reader->tables.horizon = version.horizon;
    pause = pause < SHORTEST_PAUSE || watch->is_outdated ? SHORTEST_PAUSE : pause;
    watch->next_look = clock_seconds() + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
    return ok;
}

bool wal_watch_step(struct postgres_reader *reader, struct error *err)
{
    const struct wal_watch *watch = &reader->watch;
    bool is_time = clock_seconds() >= watch->next_look, is_due = is_time;
    if (watch->has_doubts && !watch->is_outdated)
        is_due = reader->progress.lsn >= reader->goal_lsn;
    else if (reader->capture->until_caught_up)
        is_due = is_time && watch->is_outdated;
    return !is_due || wal_watch_look(reader, LOOK_FOR_CHANGES, err);
}

/* The stream may be behind the catalog, and so lack the columns that were added last. */
static bool matches_facts(const struct postgres_reader *reader, const struct tracked_table *table,
                          const struct wal_relation *sent)
{
    struct captured_table name = {reader->settings.database, table->schema, table->name};
    size_t count = 0;
    uint64_t key = 0;
    for (size_t i = 0; i < sent->column_count; i++) {
        if (!connector_selects(reader->capture->connector, &name, sent->columns[i].name))
            continue;
        uint64_t hash = wal_facts_column_hash(&sent->columns[i]);
        if (count == table->facts.column_count || table->facts.columns[count++] != hash)
            return false;
        key += sent->columns[i].is_identity ? hash : 0;
    }
    return (sent->identity != 'd' || key == table->facts.primary_key) &&
           strcmp(sent->name, table->name) == 0 && strcmp(sent->schema, table->schema) == 0;
}

/* Whether a snapshot that is still to come includes the stream's open transaction. */
static bool awaits_snapshot(const struct postgres_reader *reader, const struct tracked_table *table)
{
    return table->is_due || (table->snapshot && reader->stream.commit_lsn < reader->snapshot.lsn);
}

static bool look_now(struct postgres_reader *reader, struct error *err)
{
    return wal_watch_look(reader, LOOK_FOR_CHANGES, err) && wal_announce(reader, err);
}

/* Under REPLICA IDENTITY FULL the stream does not say when the key came, so rows that it shows may
 * have repeated it. */
static bool check_key_came_first(struct postgres_reader *reader, struct tracked_table *table,
                                 struct error *err)
{
    bool is_late;
    if (!wal_facts_is_keyed_since(reader->connection, table->oid,
                                  (uint32_t)reader->stream.metadata.transaction, &is_late, err))
        return false;
    if (is_late)
        wal_mark_due(reader, table, "may have had rows before its key");
    return true;
}

/* Within the transaction that created it, a partition is truncated in place, with no sign. */
static bool check_partition_came_first(struct postgres_reader *reader, struct tracked_table *root,
                                       uint32_t partition, struct error *err)
{
    bool is_new;
    if (!wal_facts_is_created_since(reader->connection, partition,
                                    (uint32_t)reader->stream.metadata.transaction, &is_new, err))
        return false;
    if (is_new)
        wal_mark_due(reader, root, "had a partition created and filled in one transaction");
    return true;
}

bool wal_watch_relation(struct postgres_reader *reader, const struct wal_relation *sent,
                        struct error *err)
{
    struct tracked_table *table = tracked_find(&reader->tables, sent->oid);
    bool is_news = table ? !awaits_snapshot(reader, table) && !matches_facts(reader, table, sent)
                         : sent->oid > reader->tables.newest_oid;
    if (is_news && !look_now(reader, err))
        return false;
    table = tracked_find(&reader->tables, sent->oid);
    if (table && !awaits_snapshot(reader, table) && !matches_facts(reader, table, sent))
        wal_mark_due(reader, table, "had another name, key or columns for a while");
    struct tracked_table *namesake =
        table ? NULL : tracked_find_name(&reader->tables, sent->schema, sent->name);
    if (namesake && !awaits_snapshot(reader, namesake))
        wal_mark_due(reader, namesake, "was another table for a while");
    return !table || sent->identity != 'f' || awaits_snapshot(reader, table) ||
           check_key_came_first(reader, table, err);
}

bool wal_watch_partition(struct postgres_reader *reader, uint32_t root, uint32_t partition,
                         struct error *err)
{
    struct tracked_table *detached = tracked_find(&reader->tables, partition);
    if (detached && !awaits_snapshot(reader, detached))
        wal_mark_due(reader, detached, "was a partition for a while");
    for (bool has_looked = false;; has_looked = true) {
        struct tracked_table *table = tracked_find(&reader->tables, root);
        if (!table || awaits_snapshot(reader, table))
            return true;
        if (table_facts_find_file(&table->facts, partition))
            return check_partition_came_first(reader, table, partition, err);
        if (has_looked)
            wal_mark_due(reader, table, "had another partition for a while");
        if (has_looked || !look_now(reader, err))
            return has_looked;
    }
}
