/* `cutover verify`: a table against its change topic, at one consistent point. */
#pragma once

#include "command/verify/settings.h"
#include "command/verify/watch.h"

extern const struct command verify_command;

/* Each returns the exit code. */
int verify_run(const struct verify_settings *settings, struct error *err);
/* Verifies every table once, and writes the outputs. `number` counts from 1. */
int verify_round(const struct verify_settings *settings, struct watchlist *tables, int64_t number,
                 struct error *err);
/* After a round that did not complete: replaces the outputs, with every table INCONCLUSIVE. */
bool verify_report_failure(const struct verify_settings *settings, const struct watchlist *tables,
                           const struct error *failure, struct error *err);
