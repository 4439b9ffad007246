/* Decides which differences are inconclusive. */
#include <stdlib.h>

#include "command/verify/internal.h"
#include "value/calendar.h"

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
        [DOUBT_COPIES] =
            "the table has no key, and a replay or a snapshot may have sent a row twice; "
            "give the table a key, or snapshot it into a new topic",
    };
    return texts[doubt];
}

static size_t key_width(const struct layout *layout)
{
    return layout->key_count ? layout->key_count : layout->pair_count;
}

/* A note, as the value of an entry in the hash table on disk. */
union stored_note {
    struct disk_hash_value value;
    struct {
        int64_t offset;
        int32_t partition;
        uint16_t doubt;
        bool is_stale, is_deleted;
    };
};
_Static_assert(sizeof(union stored_note) == sizeof(struct disk_hash_value),
               "a note must fit a value");

static bool index_note(void *context, const struct key_note *note, const struct value *cells,
                       struct error *err)
{
    struct classifier *classifier = context;
    const struct layout *layout = classifier->layout;
    const struct materializer_summary *summary = classifier->summary;
    classifier->packed.length = 0;
    arena_reset(&classifier->scratch.arena);
    for (size_t i = 0; i < key_width(layout); i++) {
        size_t column = column_of_pair(layout, i);
        struct field_traits traits = summary->traits[column];
        bool is_identifying =
            !(summary->conditions & CONDITION_KEYED) || traits.seen & FIELD_IN_KEY;
        if (note->doubt && (!is_identifying || cells[column].kind == VALUE_UNKNOWN))
            classifier->unmatched_reason = inconclusive_reason(note->doubt);
        traits.seen &= ~(unsigned)FIELD_TRUNCATED;
        struct value raw =
            field_project(&summary->fields[column], traits, cells[column], &classifier->scratch);
        struct value canonical =
            rule_read(&layout->pairs[i].rules[TARGET], &raw, &classifier->scratch);
        value_pack(&classifier->packed, &canonical);
    }
    union stored_note kept = {.offset = note->offset,
                              .partition = note->partition,
                              .doubt = (uint16_t)note->doubt,
                              .is_stale = note->is_stale,
                              .is_deleted = note->is_deleted};
    if (!disk_hash_add(classifier->notes, hash_128(buffer_slice(&classifier->packed)), &kept.value,
                       err))
        return false;
    /* An earlier note with the same key was kept instead. */
    if (note->doubt && kept.doubt == DOUBT_NONE)
        classifier->unmatched_reason = inconclusive_reason(note->doubt);
    return true;
}

static bool find_note(struct classifier *classifier, const struct group *group,
                      struct key_note *note, struct error *err)
{
    struct materializer *state = classifier->request.state;
    *note = (struct key_note){0};
    if (!materializer_note_count(state))
        return true;
    if (!classifier->notes) {
        classifier->notes =
            disk_hash_new(materializer_note_count(state), classifier->request.work_dir);
        if (!materializer_visit_notes(state, index_note, classifier, err))
            return false;
    }
    classifier->packed.length = 0;
    for (size_t i = 0; i < key_width(classifier->layout); i++)
        value_pack(&classifier->packed,
                   &group->rows[group->counts[SOURCE] ? SOURCE : TARGET].canonical[i]);
    union stored_note stored;
    bool is_found;
    if (!disk_hash_find(classifier->notes, hash_128(buffer_slice(&classifier->packed)),
                        &stored.value, &is_found, err))
        return false;
    if (is_found)
        *note = (struct key_note){.doubt = stored.doubt,
                                  .is_stale = stored.is_stale,
                                  .is_deleted = stored.is_deleted,
                                  .partition = stored.partition,
                                  .offset = stored.offset};
    return true;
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

static const char GUESSED_MODE[] =
    "with no schema, a decimal such as \"1234\" may be base64 or digits; "
    "give --input or --decimal-mode";

static const char *reason_for_cell(struct classifier *classifier, const struct group *group,
                                   size_t pair)
{
    const struct layout *layout = classifier->layout;
    unsigned traits = classifier->summary->traits[column_of_pair(layout, pair)].seen;
    const struct value *source = &group->rows[SOURCE].canonical[pair],
                       *target = &group->rows[TARGET].canonical[pair];
    if (traits & FIELD_MODE_GUESSED)
        return GUESSED_MODE;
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
    for (size_t i = layout->key_count; group->differs && i < layout->pair_count; i++) {
        if (group->differs[i] && !(reason = reason_for_cell(classifier, group, i)))
            return NULL;
    }
    for (size_t i = 0; !group->differs && i < key_width(layout); i++) {
        if (classifier->summary->traits[column_of_pair(layout, i)].seen & FIELD_MODE_GUESSED)
            return GUESSED_MODE;
    }
    /* The deleted records may also have held a truncate, a LOB, or changes to an earlier topic's
     * rows. */
    bool could_be_prefix =
        group->difference == DIFFERENCE_MISSING || !layout->key_count ||
        classifier->request.selected->stream_count > 1 ||
        (group->difference == DIFFERENCE_EXTRA && are_truncates_sent(classifier));
    if (classifier->summary->conditions & CONDITION_DELETED_PREFIX && could_be_prefix)
        return "the topic's oldest records have been deleted, and no whole snapshot follows; take "
               "a new snapshot, and keep records with retention.ms=-1 or cleanup.policy=compact";
    return reason;
}

static bool review_group(struct reviewer *reviewer, const struct layout *layout,
                         const struct group *group, struct review *review, struct error *err)
{
    struct classifier *classifier = (struct classifier *)reviewer;
    struct key_note note;
    classifier->layout = layout;
    if (!find_note(classifier, group, &note, err))
        return false;
    if (note.is_deleted && !group->counts[TARGET]) {
        classifier->annotations[ANNOTATION_PARTITION] = value_integer(note.partition);
        classifier->annotations[ANNOTATION_OFFSET] = value_integer(note.offset);
        classifier->annotations[ANNOTATION_OPERATION] =
            value_text(slice_of(operation_name(OPERATION_DELETE)));
        review->annotations = classifier->annotations;
    }
    review->doubt = classifier->request.table_reason ? classifier->request.table_reason
                    : note.doubt                     ? inconclusive_reason(note.doubt)
                    : classifier->unmatched_reason   ? classifier->unmatched_reason
                                                     : reason_for_group(classifier, group);
    if (!review->doubt) {
        diagnose_difference(classifier, group, &note);
        review->is_explained = classifier->is_explained;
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
    buffer_free(&classifier->packed);
    disk_hash_free(classifier->notes);
    free(classifier->is_explained);
    free(classifier->causes);
    free(classifier->last_extra_offsets);
    free(classifier);
}

struct reviewer *classifier_reviewer(struct classifier *classifier)
{
    return &classifier->reviewer;
}
