/* A partitioned table whose rows arrive twice: as its own snapshot, and as its partitions'. */
#include "base/log.h"
#include "command/apply/record_job.h"
#include "engine/cdc_database.h"

/* Whether the target's table has partitions, and all of them are applied from their own records. */
static bool find_partitions(struct target_table *table, bool *has_partitions, struct error *err)
{
    const struct apply_context *context = table->columns.context;
    const struct cdc_database *catalog = cdc_database_of(context->connector->profile);
    *has_partitions = false;
    if (!table->columns.table || !catalog->child_tables ||
        !context->target->ops->takes_source_schemas)
        return true;
    struct source *source = source_open(&context->target->reading, err);
    if (!source)
        return false;
    struct strings cells = {0};
    catalog->child_tables(source, context->connector, table->columns.table->sql, &cells);
    source_close(source);
    *has_partitions = cells.count > 0;
    for (size_t i = 0; i < cells.count; i += CHILD_CELLS) {
        char **child = &cells.items[i];
        struct captured_table name = {context->connector->database, child[CHILD_SCHEMA],
                                      child[CHILD_NAME]};
        *has_partitions &= *child[CHILD_IS_PARTITION] == 't' && routes_want(context->routes, &name);
    }
    strings_free(&cells);
    return true;
}

static bool publishes_roots(const struct connector *connector)
{
    return properties_truth(&connector->properties, "publish.via.partition.root", false);
}

/* Whether the target's table is a partition of one that is applied from its own records. */
static bool find_root(struct target_table *table, bool *has_root, struct error *err)
{
    const struct apply_context *context = table->columns.context;
    const struct cdc_database *catalog = cdc_database_of(context->connector->profile);
    *has_root = false;
    if (!table->columns.table || !catalog->root_query ||
        !context->target->ops->takes_source_schemas || !publishes_roots(context->connector))
        return true;
    struct source *source = source_open(&context->target->reading, err);
    if (!source)
        return false;
    struct strings cells = {0};
    cdc_try_query(source, &cells, catalog->root_query, table->columns.table->sql, NULL);
    source_close(source);
    if (cells.count) {
        struct captured_table root = {context->connector->database,
                                      context->settings->schema ? table->schema : cells.items[0],
                                      cells.items[1]};
        *has_root = routes_want(context->routes, &root);
    }
    strings_free(&cells);
    return true;
}

static bool judge_snapshot(struct target_table *table, struct error *err)
{
    if (!find_root(table, &table->skips_snapshot, err))
        return false;
    const char *reason = "whose rows come with its partitioned table's";
    if (!table->skips_snapshot) {
        reason = "whose partitions have their own";
        if (!find_partitions(table, &table->skips_snapshot, err))
            return false;
    }
    if (table->skips_snapshot)
        log_line(LOG_INFO, "skipping the snapshot of %s, %s", table->name, reason);
    return true;
}

/* The table that the topic is named for, if it has had a snapshot and no change. */
static const struct target_table *possible_parent(const struct record_job *job)
{
    const struct topic_applier *applier = job->applier;
    for (size_t i = 0; i < applier->table_count; i++) {
        const struct target_table *table = applier->tables[i];
        if (table != job->table && table->has_rows && !table->has_changes &&
            strcmp(table->name, applier->route.table) == 0)
            return table;
    }
    return NULL;
}

bool parents_judge(struct record_job *job, bool *is_redundant, struct error *err)
{
    struct target_table *table = job->table;
    *is_redundant = false;
    if (job->change.has_id || job->change.position.kind != POSITION_WAL)
        return true;
    if (job->change.operation == OPERATION_READ) {
        if (!table->has_sought_partitions && !table->has_changes && !judge_snapshot(table, err))
            return false;
        table->has_sought_partitions = true;
        *is_redundant = table->skips_snapshot;
        return true;
    }
    if (table->skips_snapshot && publishes_roots(table->columns.context->connector))
        return error_set(err, ERROR_SETUP,
                         "%s has changes of its own, so the publication is not by partition root; "
                         "remove publish.via.partition.root, and start its table again",
                         table->name);
    if (table->skips_snapshot)
        return error_set(err, ERROR_SETUP,
                         "%s has changes of its own, though its snapshot was skipped for its "
                         "partitions'; start it again, with --table %s and not its partitions",
                         table->name, table->name);
    table->has_changes = true;
    const struct target_table *parent = possible_parent(job);
    return !parent || table->columns.context->routes->mapping_count ||
           error_set(err, ERROR_SETUP,
                     "%s may be a partition of %s, which would then stay at its snapshot; create "
                     "the partitioned table in the target and start again, or list the tables to "
                     "apply with --table",
                     table->name, parent->name);
}

void parents_note(struct record_job *job)
{
    struct target_table *table = job->table;
    if (table && table->is_wanted && !table->skips_snapshot && !job->change.has_id &&
        job->change.position.kind == POSITION_WAL &&
        job->record->offset >= job->partition->rewound_from)
        snapshot_sample_add(&table->sample, table->columns.context->connector, &job->change);
}

/* The tables whose snapshots may be parts of one table's. */
struct partition_search {
    const struct target_table *parent;
    const struct target_table *stale; /* one that shows a copy to be left at its snapshot */
    uint64_t rows;
    unsigned shared; /* see snapshot_sample_is_part */
    size_t count;
    bool has_twin, has_namesake; /* one has its whole sample; one is named after it */
};

static bool is_sampled(const struct target_table *table)
{
    const struct apply_context *context = table->columns.context;
    return table->sample.columns &&
           routes_want(context->routes, &(struct captured_table){context->connector->database,
                                                                 table->schema, table->name});
}

static void consider(struct partition_search *search, const struct target_table *table)
{
    const struct target_table *parent = search->parent;
    unsigned shared;
    if (table == parent || !snapshot_sample_is_part(&table->sample, &parent->sample, &shared) ||
        !is_sampled(table))
        return;
    bool is_namesake = slice_starts_with(slice_of(table->name), parent->name) &&
                       strcmp(table->name, parent->name) != 0;
    if (table->sample.rows == parent->sample.rows && !is_namesake)
        return;
    search->rows += table->sample.rows;
    search->count += table->sample.rows > 0;
    search->shared |= shared;
    search->has_twin |= shared == (1U << parent->sample.count) - 1;
    search->has_namesake |= is_namesake && shared;
    bool is_evidence = table->sample.rows || is_namesake;
    if (is_evidence && table->has_changes != parent->has_changes && !search->stale)
        search->stale = table;
}

/* One table that has nearly all the rows of another may as well be its backup. */
static bool has_found_partitions(const struct partition_search *search)
{
    const struct snapshot_sample *whole = &search->parent->sample;
    return search->shared == (1U << whole->count) - 1 && search->rows >= whole->rows &&
           (search->has_namesake || !search->has_twin ||
            (search->count > 1 && search->rows == whole->rows));
}

static bool check_parent(struct topic_applier *const *appliers, size_t count,
                         const struct target_table *parent, struct error *err)
{
    const struct apply_context *context = parent->columns.context;
    if (!parent->sample.rows || context->routes->mapping_count ||
        parent->has_changes != publishes_roots(context->connector))
        return true;
    struct partition_search search = {.parent = parent};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < appliers[i]->table_count; j++)
            consider(&search, appliers[i]->tables[j]);
    }
    if (!search.stale || !has_found_partitions(&search) || !is_sampled(parent))
        return true;
    const char *stale = parent->has_changes ? search.stale->name : parent->name;
    return error_set(err, ERROR_SETUP,
                     "by their snapshots, %s is a partition of %s, and the copy of %s gets no "
                     "changes; create the partitioned table in the target and start again, or "
                     "leave %s out with the connector's table.exclude.list, or list the tables to "
                     "apply with --table",
                     search.stale->name, parent->name, stale, stale);
}

bool parents_check(struct topic_applier *const *appliers, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < appliers[i]->table_count; j++) {
            if (!check_parent(appliers, count, appliers[i]->tables[j], err))
                return false;
        }
    }
    return true;
}
