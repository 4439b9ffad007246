#include "engine/postgres/attempts.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "engine/postgres/postgres.h"

static const char *const opening[] = {POSTGRES_NO_LOCK_WAIT, "SAVEPOINT attempt"};

void postgres_attempt_add(PGconn *connection, const char *sql, const char *const *parameters)
{
    enum { BINARY = 1 };
    int count = 0;
    while (parameters && parameters[count])
        count++;
    postgres_pipeline_check(connection, PQsendQueryParams(connection, sql, count, NULL, parameters,
                                                          NULL, NULL, BINARY));
}

/* libpq writes at each sync, which would make a packet of each attempt. */
static void fill_packets(PGconn *connection, int is_on)
{
    setsockopt(PQsocket(connection), IPPROTO_TCP, TCP_CORK, &is_on, sizeof is_on);
}

void postgres_attempts_begin(PGconn *connection)
{
    fill_packets(connection, true);
    postgres_pipeline_check(connection, PQenterPipelineMode(connection));
    for (size_t i = 0; i < COUNT_OF(opening); i++)
        postgres_attempt_add(connection, opening[i], NULL);
}

/* After an error, the server skips all statements up to the next sync. */
void postgres_attempt_close(PGconn *connection)
{
    postgres_pipeline_check(connection, PQpipelineSync(connection));
    postgres_attempt_add(connection, "ROLLBACK TO attempt", NULL);
}

void postgres_attempts_send(PGconn *connection)
{
    postgres_attempt_add(connection, "ROLLBACK TO begun", NULL);
    postgres_pipeline_check(connection, PQpipelineSync(connection));
    fill_packets(connection, false);
    for (size_t i = 0; i < COUNT_OF(opening); i++)
        PQclear(postgres_attempt_result(connection));
}

PGresult *postgres_attempt_result(PGconn *connection)
{
    PGresult *result = postgres_pipeline_result(connection);
    PQclear(postgres_pipeline_result(connection)); /* the NULL that ends a statement */
    if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK)
        return result;
    PQclear(result);
    return NULL;
}

bool postgres_attempt_rows(PGconn *connection, postgres_row_taker *take, void *context)
{
    PQsetSingleRowMode(connection);
    bool is_complete = false;
    for (PGresult *rows; (rows = postgres_pipeline_result(connection));) {
        is_complete = PQresultStatus(rows) == PGRES_TUPLES_OK;
        if (is_complete || PQresultStatus(rows) == PGRES_SINGLE_TUPLE)
            take(context, rows);
        PQclear(rows);
    }
    return is_complete && !postgres_is_lost(connection);
}

static void read_sync(PGconn *connection)
{
    PGresult *result = postgres_pipeline_result(connection);
    postgres_pipeline_check(connection, PQresultStatus(result) == PGRES_PIPELINE_SYNC);
    PQclear(result);
}

void postgres_attempt_finish(PGconn *connection)
{
    read_sync(connection);
    PQclear(postgres_attempt_result(connection));
}

void postgres_attempts_end(PGconn *connection)
{
    bool is_reset = postgres_done(postgres_attempt_result(connection));
    read_sync(connection);
    postgres_pipeline_check(connection, PQexitPipelineMode(connection));
    if (!is_reset) /* a cancel may have met one of the last statements */
        postgres_reset(connection);
}
