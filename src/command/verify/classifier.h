/* Classifies each key that differs as certain or inconclusive, and names the cause. */
#pragma once

#include "command/verify/selection.h"
#include "compare/observer.h"

/* All is borrowed. */
struct classifier_request {
    struct materializer *state;
    const struct selected_table *selected;
    const struct connector *connector;
    const struct database *database;
    const char *table_reason; /* if not NULL, why no difference is certain */
    const char *work_dir;
    bool is_shard;  /* the comparison takes only some of the state's rows */
    bool names_leg; /* in each sample, as there is another */
};

struct classifier;

NEVER_NULL struct classifier *classifier_new(const struct classifier_request *request);
void classifier_free(struct classifier *classifier);
NEVER_NULL struct reviewer *classifier_reviewer(struct classifier *classifier);
NEVER_NULL struct observer *classifier_observer(struct classifier *classifier);
/* Adds its causes and findings to the result of the comparison that it reviewed and observed. */
void classifier_report(const struct classifier *classifier, struct table_result *result);

const char *inconclusive_reason(enum doubt doubt);
extern const char GUESSED_MODE_REASON[], DELETED_PREFIX_REASON[], LOST_RECORDS_REASON[];
