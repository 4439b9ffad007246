#include "command/verify/blame.h"

#include "command/verify/classifier.h"
#include "compare/cause/acceptance.h"

const char *blame_name(enum blame blame)
{
    static const char *const names[BLAMES] = {"never_captured", "never_applied",
                                              "altered_in_target", "never_applied_or_altered"};
    return names[blame];
}

/* The target's row, against each earlier version of its key. */
struct version_search {
    struct blamer *blamer;
    const struct layout *layout;
    const struct group *group;
    bool is_allowed, is_earlier;
    bool may_be_allowed; /* by a version with a cell that cannot be judged */
};

enum match { MATCH_NO, MATCH_UNKNOWN, MATCH_YES };

static enum match match_cell(const struct version_search *search, size_t index,
                             const struct value *cells)
{
    const struct layout *layout = search->layout;
    const struct pair *pair = &layout->pairs[index];
    struct scratch *scratch = &search->blamer->scratch;
    const struct compared_row *held = &search->group->rows[TARGET];
    struct value raw[] = {note_index_project(&search->blamer->notes, layout, index, cells, scratch),
                          held->raw[index]};
    struct value canonical[] = {rule_read(&pair->rules[SOURCE], &raw[SOURCE], scratch),
                                held->canonical[index]};
    if (raw[SOURCE].kind == VALUE_ABSENT || value_identical(&canonical[SOURCE], &canonical[TARGET]))
        return MATCH_YES;
    EACH_SIDE (side) {
        if (rule_is_in_doubt(&pair->rules[side], &canonical[side], &canonical[!side]))
            return MATCH_UNKNOWN;
    }
    if (rule_second_reading(pair->rules, raw, canonical, scratch) ||
        tolerance_allows(&pair->tolerance, &canonical[SOURCE], &canonical[TARGET]) ||
        acceptances_find(layout, index, canonical, &search->blamer->work) <
            layout->acceptance_count)
        return MATCH_YES;
    return MATCH_NO;
}

static bool match_version(void *context, const struct value *cells, bool is_allowed)
{
    struct version_search *search = context;
    if (search->is_earlier && !is_allowed)
        return true;
    enum match match = MATCH_YES;
    arena_reset(&search->blamer->scratch.arena);
    for (size_t i = search->layout->key_count; match && i < search->layout->pair_count; i++) {
        enum match of_cell = match_cell(search, i, cells);
        match = of_cell < match ? of_cell : match;
    }
    search->is_earlier |= match == MATCH_YES;
    search->is_allowed = is_allowed && match == MATCH_YES;
    search->may_be_allowed |= is_allowed && match == MATCH_UNKNOWN;
    return !search->is_allowed;
}

/* The sink can have nothing for a field that the record lacks. The first leg reports those. */
static bool differs_only_where_absent(const struct layout *layout, const struct group *group)
{
    for (size_t i = layout->key_count; group->differs && i < layout->pair_count; i++) {
        if (group->differs[i] && group->rows[SOURCE].raw[i].kind != VALUE_ABSENT)
            return false;
    }
    return group->differs != NULL;
}

static bool is_count_allowed(const struct layout *layout, const struct group *group,
                             const struct key_versions *versions)
{
    const uint64_t *counts = group->counts;
    if (layout->key_count && (versions->fewer_copies | versions->more_copies) == 0)
        return !counts[TARGET] && versions->may_be_absent;
    return counts[TARGET] + versions->fewer_copies >= counts[SOURCE] &&
           counts[TARGET] <= counts[SOURCE] + versions->more_copies;
}

static const char *reason_for_doubt(const struct blamer *blamer, const struct layout *layout,
                                    const struct group *group, const struct key_note *note)
{
    const struct materializer_summary *summary = materializer_summary(blamer->notes.state);
    if (note->doubt || blamer->notes.unmatched)
        return inconclusive_reason(note->doubt ? note->doubt : blamer->notes.unmatched);
    if (summary->conditions & CONDITION_TRUNCATE_IN_WINDOW)
        return "the sink may or may not have applied a truncate; run again once it has committed "
               "an offset past it";
    if (summary->conditions & CONDITION_LOST_RECORDS)
        return LOST_RECORDS_REASON;
    bool could_be_prefix = group->difference != DIFFERENCE_CHANGED;
    if (summary->conditions & CONDITION_DELETED_PREFIX && could_be_prefix)
        return DELETED_PREFIX_REASON;
    for (size_t i = 0; i < layout->pair_count; i++) {
        bool is_concerned = group->differs ? group->differs[i] : i < key_width(layout);
        if (is_concerned && summary->traits[column_of_pair(layout, i)].seen & FIELD_MODE_GUESSED)
            return GUESSED_MODE_REASON;
    }
    return NULL;
}

/* A row is taken to be unapplied if the target holds what the key had before, and altered if it
 * holds what the key never had, or if an earlier run saw the right row there. */
static enum blame blame_of(const struct blamer *blamer, const struct version_search *search,
                           const struct key_note *note)
{
    const struct materializer *view = blamer->notes.state;
    const struct materializer_summary *summary = materializer_summary(view);
    const struct layout *layout = search->layout;
    const struct group *group = search->group;
    const struct value *origin =
        group->counts[SOURCE] ? group->rows[SOURCE].raw + layout->pair_count : blamer->annotations;
    bool is_stored = (group->counts[SOURCE] || note->is_deleted) &&
                     materializer_is_stored(view, (int32_t)origin[ANNOTATION_PARTITION].integer,
                                            origin[ANNOTATION_OFFSET].integer);
    if (group->difference == DIFFERENCE_DUPLICATED || (is_stored && summary->is_store_verified))
        return BLAME_ALTERED;
    const struct key_versions *versions = &note->versions;
    bool is_earlier =
        search->is_earlier || (note->is_deleted && !is_stored) || versions->lost_copies;
    if (group->difference == DIFFERENCE_MISSING)
        is_earlier = !is_stored && (versions->was_absent || versions->start == versions->end);
    if (is_earlier)
        return BLAME_NEVER_APPLIED;
    unsigned gaps = CONDITION_COMPACTED | CONDITION_DELETED_PREFIX | CONDITION_TRUNCATED;
    bool knows_history =
        !(summary->conditions & gaps) && (!summary->is_resumed || summary->is_store_verified);
    return knows_history ? BLAME_ALTERED : BLAME_TARGET;
}

static bool review_group(struct reviewer *reviewer, const struct layout *layout,
                         const struct group *group, struct review *review, struct error *err)
{
    struct blamer *blamer = (struct blamer *)reviewer;
    review->is_allowed = differs_only_where_absent(layout, group);
    review->doubt = review->is_allowed ? NULL : blamer->table_reason;
    if (review->is_allowed || review->doubt)
        return true;
    struct key_note note;
    struct version_search search = {.blamer = blamer, .layout = layout, .group = group};
    if (!note_index_find(&blamer->notes, layout, group, &note, err))
        return false;
    if (layout->key_count && group->counts[TARGET] == 1 &&
        !materializer_visit_versions(blamer->notes.state, &note, match_version, &search, err))
        return false;
    review->is_allowed =
        search.is_allowed || (!group->differs && is_count_allowed(layout, group, &note.versions));
    if (review->is_allowed)
        return true;
    note_annotate(&note, blamer->annotations);
    review->annotations = note.is_deleted ? blamer->annotations : NULL;
    review->doubt = search.may_be_allowed ? inconclusive_reason(DOUBT_WINDOW)
                                          : reason_for_doubt(blamer, layout, group, &note);
    if (review->doubt)
        return true;
    enum blame blame = blame_of(blamer, &search, &note);
    const uint64_t *counts = group->counts;
    review->blame = blame_name(blame);
    blamer->counts[blame] += layout->key_count ? 1
                                               : size_max(counts[SOURCE], counts[TARGET]) -
                                                     size_min(counts[SOURCE], counts[TARGET]);
    return true;
}

void blamer_init(struct blamer *blamer, struct materializer *view,
                 const struct record_field *fields, const char *table_reason, const char *work_dir)
{
    *blamer = (struct blamer){
        .reviewer.review = review_group,
        .notes = {.state = view, .fields = fields, .side = SOURCE, .work_dir = work_dir},
        .table_reason = table_reason};
}

void blamer_free(struct blamer *blamer)
{
    note_index_free(&blamer->notes);
    scratch_free(&blamer->scratch);
    workspace_free(&blamer->work);
}
