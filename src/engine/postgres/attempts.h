/* Statements about many tables in one round trip, through libpq's pipeline mode. An attempt is a
 * few statements that fail together and alone. It waits for no lock, and releases those that it
 * took. A failure is not explained: the caller then does that work by itself, to learn why.
 *
 * Add every attempt, then read every attempt in the same order, then end. */
#pragma once

#include "engine/postgres/client.h"

#define POSTGRES_NO_LOCK_WAIT "SET LOCAL lock_timeout = '5ms'"

/* The connection must be at a source's savepoint. */
void postgres_attempts_begin(PGconn *connection);
/* One statement, whose rows come in binary. The parameters end with NULL, or are NULL. */
void postgres_attempt_add(PGconn *connection, const char *sql, const char *const *parameters);
/* Follows an attempt's last statement. */
void postgres_attempt_close(PGconn *connection);
/* Comes between adding and reading. */
void postgres_attempts_send(PGconn *connection);

/* The next statement's whole result, or NULL if it failed. */
PGresult *postgres_attempt_result(PGconn *connection);
/* Instead, gives the next statement's rows as they come; false if it failed. */
typedef void postgres_row_taker(void *context, const PGresult *rows);
bool postgres_attempt_rows(PGconn *connection, postgres_row_taker *take, void *context);
/* Follows the reading of each of an attempt's statements, whether they failed or not. */
void postgres_attempt_finish(PGconn *connection);
/* Leaves the connection at its savepoint, or lost. */
void postgres_attempts_end(PGconn *connection);
