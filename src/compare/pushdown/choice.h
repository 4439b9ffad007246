/* Which servers hash their rows, in which forms and buckets, and why the others do not. */
#pragma once

#include "compare/pushdown/spelling.h"

enum { FEWEST_BUCKETS = 251 };

struct pushdown_choice {
    struct row_spelling spelling;
    bool is_hashed[2];     /* by its server */
    bool counts_keys[2];   /* to find keys that repeat alike on both sides */
    struct buffer reasons; /* why a side that the flag names is streamed */
};

/* Refuses a value of the flag that is not one. */
bool pushdown_check_flag(const struct compare_settings *settings, struct error *err);

/* False if no server is to hash its rows. It draws no salt. Free the choice either way. */
bool pushdown_choose(struct pushdown_choice *choice, const struct layout *layout);
void pushdown_choice_free(struct pushdown_choice *choice);
PRINTF_LIKE(2) void pushdown_add_reason(struct pushdown_choice *choice, const char *format, ...);

/* The query that the side's server would hash its rows with, or NULL. The caller frees it. */
char *pushdown_explain(const struct layout *layout, enum side side);
/* Whether the side's server could hash its rows, whatever the flag says. */
bool pushdown_is_possible(const struct layout *layout, enum side side);
