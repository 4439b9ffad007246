/* The PostgreSQL client of every command: connecting, statements, COPY, errors and cancelling. It
 * knows nothing of tables or snapshots. A wait ends after the stall limit (see engine/stall.h), or
 * soon after a service is told to stop.
 *
 * A connection is libpq's own, with our state attached, and PQfinish releases both. One thread at
 * a time uses it. Do not use libpq's blocking calls, such as PQexec: they have no limit. */
#pragma once

#include <libpq-fe.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* What a connection is for. It decides the session's settings and the advice in errors. */
enum postgres_use {
    POSTGRES_SOURCE,      /* reading tables in a snapshot */
    POSTGRES_CAPTURE,     /* capture's SQL */
    POSTGRES_REPLICATION, /* capture's walsender, which takes only postgres_command */
    POSTGRES_TARGET,
    POSTGRES_RESULTS,
};

struct postgres_keyword {
    const char *name, *value; /* libpq's; a NULL value is skipped */
};

/* Nothing in it need outlive postgres_connect. */
struct postgres_login {
    enum postgres_use use;
    const char *url;                         /* may be NULL */
    const struct postgres_keyword *keywords; /* may be NULL; ends with a NULL name */
    const char *password;                    /* overrides both; may be NULL */
    const char *side;                        /* names the password's flag in advice; may be NULL */
    unsigned stall_seconds;                  /* 0 for no limit */
};

/* NULL on failure, which is `retryable` unless the server refused the login for good. */
PGconn *postgres_connect(const struct postgres_login *login, struct error *err);
/* Another connection to the same host, of the several that a URL may list. */
PGconn *postgres_connect_again(PGconn *first, struct error *err);
/* Applies the session's settings, and learns which backend to probe in a stall. postgres_connect
 * does this, except for a source: that may be behind a pooler, and calls it in each transaction. */
bool postgres_prepare_session(PGconn *connection, struct error *err);

/* Runs one statement, so that a user's text cannot end the transaction. The parameters end with
 * NULL, or are NULL. NULL on failure. */
PGresult *postgres_query(PGconn *connection, const char *sql, const char *const *parameters,
                         struct error *err);
/* Runs several statements, or a replication command. Gives the last result; NULL on failure. */
PRINTF_LIKE(3)
PGresult *postgres_command(PGconn *connection, struct error *err, const char *format, ...);
/* Sends a command and does not wait for its results. */
bool postgres_send(PGconn *connection, const char *sql, struct error *err);
/* Reads a statement's results up to the last, or to the start of a COPY. NULL on failure. */
PGresult *postgres_result(PGconn *connection, struct error *err);
/* Frees a result, and says whether there was one. */
bool postgres_done(PGresult *result);
/* Asks the server to stop the statement, whose results must still be read. */
void postgres_cancel(PGconn *connection);

/* In pipeline mode, PQgetResult, which goes on sending while it waits. NULL too once the
 * connection is lost. */
PGresult *postgres_pipeline_result(PGconn *connection);
/* Gives the connection up unless a step of a pipeline worked: its results would be out of step. */
void postgres_pipeline_check(PGconn *connection, bool has_worked);

bool postgres_bool(const PGresult *result, int row, int column);
/* A number, or an LSN as PostgreSQL prints it; 0 for NULL. */
uint64_t postgres_number(const PGresult *result, int row, int column);

/* Waits for more input, for a caller that reads a COPY with PQgetlineAsync. */
bool postgres_receive(PGconn *connection, struct error *err);
/* The next message of a COPY, for PQfreemem, and its length. 0 if the service is stopping, or if
 * none came in about `milliseconds`, which is no stall: a replication stream may be idle. */
enum { POSTGRES_NO_TIMEOUT = -1, POSTGRES_COPY_ENDED = -1, POSTGRES_COPY_FAILED = -2 };
int postgres_copy_read(PGconn *connection, char **bytes, int milliseconds, struct error *err);
bool postgres_copy_write(PGconn *connection, struct slice bytes, struct error *err);
/* Ends our side of a COPY. postgres_result then says whether the server took the rows. */
bool postgres_copy_end(PGconn *connection, struct error *err);

/* Whether the server answers promptly. If not, the connection is lost. */
bool postgres_ping(PGconn *connection);
bool postgres_is_lost(const PGconn *connection);
/* Why it is lost. For a source that is not `retryable` if the server ended the session, as an
 * administrator may. */
const struct error *postgres_loss(const PGconn *connection);
