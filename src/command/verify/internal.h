/* What classifier.c and diagnosis.c share. */
#pragma once

#include "command/verify/classifier.h"
#include "command/verify/note_index.h"

struct column_diagnosis {
    uint64_t stale, absent, defaulted; /* cells */
    bool has_asked_default;
    char *default_text; /* the literal in the catalogue, or NULL */
};

struct classifier {
    struct reviewer reviewer;
    struct observer observer;
    struct classifier_request request;
    const struct materializer_summary *summary;
    const struct layout *layout;
    struct scratch scratch;

    struct note_index notes;
    struct value annotations[ANNOTATION_COUNT];
    bool has_checked_logging;
    const char *logging_problem; /* see struct cdc_database */

    bool *is_explained;              /* for each pair */
    struct column_diagnosis *causes; /* for each of the table's columns */
    uint64_t stale_keys, extra_keys;
    int64_t *last_extra_offsets; /* for each partition; the last plus one */
    size_t partition_count;
    _Atomic uint64_t older_rows; /* up to those offsets, once the comparison has ended */
};

static inline const struct value *
annotation_of(const struct layout *layout, const struct group *group, enum annotation annotation)
{
    return &group->rows[TARGET].raw[layout->pair_count + annotation];
}

/* `capture` sends them unless it is told not to. */
static inline bool are_truncates_sent(const struct classifier *classifier)
{
    const struct connector *connector = classifier->request.connector;
    return connector->sends_truncates || (connector->leaves_truncates_open &&
                                          classifier->summary->conditions & CONDITION_HAS_IDS);
}

/* Counts the causes of a difference that is certain. */
void diagnose_difference(struct classifier *classifier, const struct group *group,
                         const struct key_note *note);
