/* Decides which differences are inconclusive. */
#include <stdlib.h>

#include "command/verify/blame.h"
#include "command/verify/internal.h"
#include "value/calendar.h"

const char GUESSED_MODE_REASON[] =
    "with no schema, a decimal such as \"1234\" may be base64 or digits; "
    "give --input or --decimal-mode";
const char DELETED_PREFIX_REASON[] =
    "the topic's oldest records have been deleted, and no whole snapshot follows; take "
    "a new snapshot, and keep records with retention.ms=-1 or cleanup.policy=compact";
const char LOST_RECORDS_REASON[] =
    "Kafka has deleted records before they were read into --state, or applied; take a new snapshot";

const char *inconclusive_reason(enum doubt doubt)
{
    static const char *const texts[DOUBT_COUNT] = {
        [DOUBT_COMPACTED] =
            "the topic is compacted, and a key that differs has a later record, so its "
            "version at the check point may be gone; run again, or with a later point",
        [DOUBT_NO_COMMIT_POSITION] =
            "the records carry no commit position, so they cannot be placed against the check "
            "point; verify while the table is quiet and without --check-scn, name a stopped "
            "connector with --confluent-baseline-connector, or have the connector write the commit "
            "SCN or txId",
        [DOUBT_BARE_TOMBSTONE] =
            "a key that differs ends with a tombstone whose delete is gone, so its "
            "position is unknown; write the row again, or take a new snapshot",
        [DOUBT_INCREMENTAL_SNAPSHOT] =
            "a row of an incremental snapshot may be newer than its position; "
            "run again once the snapshot has ended",
        [DOUBT_ORDER] =
            "nothing says in which order a key's records, in several partitions or around a "
            "truncate, were written; take a new snapshot",
        [DOUBT_LOB_UNAPPLIED] = "the sink may or may not have applied a row's LOB; run again once "
                                "it has caught up",
        [DOUBT_COPIES] =
            "the table has no key, and a replay or a snapshot may have sent a row twice; "
            "give the table a key, or snapshot it into a new topic",
        [DOUBT_REPLAY] =
            "the connector is sending old records again, and --state no longer has the "
            "key's newest; run again once it has caught up",
        [DOUBT_WINDOW] =
            "a key that differs has versions which the sink may rightly hold, and they "
            "cannot be matched with the row; leave --key out, or run again while the "
            "table is quiet",
    };
    return texts[doubt];
}

static bool as_decimal(struct decimal *number, const struct value *canonical)
{
    if (!timestamp_is_finite(canonical))
        return !value_is_float(canonical) && decimal_set(number, canonical);
    decimal_set_scaled(number, (int128)canonical->integer * NANOS_PER_SECOND + canonical->nanos, 0);
    return true;
}

/* As they would be if the column's scale or precision was altered after the record was written. */
static bool differ_only_in_scale(const struct value *source, const struct value *target)
{
    struct decimal numbers[2] = {0};
    bool are_alike = as_decimal(&numbers[0], source) && as_decimal(&numbers[1], target);
    for (int i = 0; are_alike && i < 2; i++) {
        decimal_reduce(&numbers[i]);
        numbers[i].scale = 0;
    }
    are_alike = are_alike && decimal_compare(&numbers[0], &numbers[1]) == 0;
    decimal_free(&numbers[0]);
    decimal_free(&numbers[1]);
    return are_alike;
}

static const char *logging_problem(struct classifier *classifier)
{
    const struct database *database = classifier->request.database;
    const struct selected_table *selected = classifier->request.selected;
    if (!classifier->has_checked_logging && database->ops->logging_problem)
        classifier->logging_problem =
            database->ops->logging_problem(database->source, selected->schema, selected->table);
    classifier->has_checked_logging = true;
    return classifier->logging_problem;
}

static const char *reason_for_cell(struct classifier *classifier, const struct group *group,
                                   size_t pair)
{
    const struct layout *layout = classifier->layout;
    unsigned traits = classifier->summary->traits[column_of_pair(layout, pair)].seen;
    const struct value *source = &group->rows[SOURCE].canonical[pair],
                       *target = &group->rows[TARGET].canonical[pair];
    if (traits & FIELD_MODE_GUESSED)
        return GUESSED_MODE_REASON;
    if (traits & FIELD_SCALE_INFERRED && differ_only_in_scale(source, target))
        return "values differ by a power of ten, and records with no schema do not say which scale "
               "or unit their column had when they were written; check the modes, or take a new "
               "snapshot";
    bool is_update =
        slice_is_word(value_slice(annotation_of(layout, group, ANNOTATION_OPERATION)), "update");
    return is_update && target->kind == VALUE_NULL ? logging_problem(classifier) : NULL;
}

static const char *reason_for_group(struct classifier *classifier, const struct group *group)
{
    const struct layout *layout = classifier->layout;
    const char *reason = NULL;
    if (classifier->summary->conditions & CONDITION_LOST_RECORDS)
        return LOST_RECORDS_REASON;
    for (size_t i = layout->key_count; group->differs && i < layout->pair_count; i++) {
        if (group->differs[i] && !(reason = reason_for_cell(classifier, group, i)))
            return NULL;
    }
    for (size_t i = 0; !group->differs && i < key_width(layout); i++) {
        if (classifier->summary->traits[column_of_pair(layout, i)].seen & FIELD_MODE_GUESSED)
            return GUESSED_MODE_REASON;
    }
    /* The deleted records may also have held a truncate, a LOB, or changes to an earlier topic's
     * rows. */
    bool could_be_prefix =
        group->difference == DIFFERENCE_MISSING || !layout->key_count ||
        classifier->request.selected->stream_count > 1 ||
        (group->difference == DIFFERENCE_EXTRA && are_truncates_sent(classifier));
    if (classifier->summary->conditions & CONDITION_DELETED_PREFIX && could_be_prefix)
        return DELETED_PREFIX_REASON;
    return reason;
}

static bool review_group(struct reviewer *reviewer, const struct layout *layout,
                         const struct group *group, struct review *review, struct error *err)
{
    struct classifier *classifier = (struct classifier *)reviewer;
    struct key_note note;
    classifier->layout = layout;
    if (!note_index_find(&classifier->notes, layout, group, &note, err))
        return false;
    if (note.is_deleted && !group->counts[TARGET]) {
        note_annotate(&note, classifier->annotations);
        review->annotations = classifier->annotations;
    }
    review->doubt = classifier->request.table_reason ? classifier->request.table_reason
                    : note.doubt                     ? inconclusive_reason(note.doubt)
                    : classifier->notes.unmatched ? inconclusive_reason(classifier->notes.unmatched)
                                                  : reason_for_group(classifier, group);
    if (!review->doubt) {
        diagnose_difference(classifier, group, &note);
        review->is_explained = classifier->is_explained;
        review->blame = classifier->request.names_leg ? blame_name(BLAME_NEVER_CAPTURED) : NULL;
    }
    return true;
}

struct classifier *classifier_new(const struct classifier_request *request)
{
    size_t columns = materializer_table(request->state)->column_count;
    struct classifier *classifier = mem_alloc(1, sizeof *classifier);
    *classifier =
        (struct classifier){.reviewer.review = review_group,
                            .request = *request,
                            .notes = {.state = request->state,
                                      .fields = materializer_summary(request->state)->fields,
                                      .side = TARGET,
                                      .work_dir = request->work_dir},
                            .summary = materializer_summary(request->state),
                            .is_explained = mem_alloc(columns, sizeof(bool)),
                            .causes = mem_alloc(columns, sizeof(struct column_diagnosis))};
    return classifier;
}

void classifier_free(struct classifier *classifier)
{
    for (size_t i = 0; i < materializer_table(classifier->request.state)->column_count; i++)
        free(classifier->causes[i].default_text);
    scratch_free(&classifier->scratch);
    note_index_free(&classifier->notes);
    free(classifier->is_explained);
    free(classifier->causes);
    free(classifier->last_extra_offsets);
    free(classifier);
}

struct reviewer *classifier_reviewer(struct classifier *classifier)
{
    return &classifier->reviewer;
}
