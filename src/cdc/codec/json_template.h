/* Parses JSON texts that mostly differ only in their scalars, as a topic's records do. The tree of
 * a recent text is kept as a template, and a text that fits it only fills in the leaves. The result
 * is always the one that json_parse would give. */
#pragma once

#include "base/json.h"

struct json_templates; /* one thread at a time */

NEVER_NULL struct json_templates *json_templates_new(void);
void json_templates_free(struct json_templates *templates); /* accepts NULL */
/* NULL unless the text is valid. The tree lives until the next call. */
const struct json *json_templates_parse(struct json_templates *templates, struct slice text);
