#include "engine/oracle/activity.h"

static const char SESSION_ID[] =
    "SELECT SYS_CONTEXT('USERENV', 'SID'), SYS_CONTEXT('USERENV', 'SESSIONID'), "
    "SYS_CONTEXT('USERENV', 'INSTANCE') FROM DUAL";
/* One that is blocked on sending is ACTIVE too. Under RAC, we may be on another instance. */
static const char IS_WORKING[] =
    "SELECT 1 FROM V$SESSION WHERE SID = TO_NUMBER(?) AND AUDSID = TO_NUMBER(?) AND STATUS = "
    "'ACTIVE' AND NOT (STATE = 'WAITING' AND EVENT LIKE 'SQL*Net%client') UNION ALL "
    "SELECT 1 FROM DUAL WHERE SYS_CONTEXT('USERENV', 'INSTANCE') <> ?";

bool oracle_enter_container(const struct oracle_source *source, struct odbc_client *link,
                            struct error *err)
{
    if (!source->container)
        return true;
    struct buffer sql = {0};
    buffer_add_text(&sql, "ALTER SESSION SET CONTAINER=");
    sql_add_name(&sql, source->container);
    bool ok = odbc_run(link, buffer_text(&sql), err);
    buffer_free(&sql);
    return ok;
}

static bool is_unanswered(const struct odbc_client *link, const struct error *err)
{
    switch (oracle_error_code(err)) {
    case 3113:  /* end-of-file on the channel */
    case 3135:  /* lost contact */
    case 12170: /* connect timeout */
    case 12543: /* host unreachable */
        return true;
    default:
        return odbc_watchdog_stall(link->watchdog);
    }
}

/* A refusal, of a session or of the view, is a sign of life: a statement that may be working is not
 * cut. The root may not show a PDB's sessions, so the question is asked in the same container. */
static void probe(void *context, struct activity *activity)
{
    const struct oracle_source *source = context;
    unsigned brief = stall_brief_seconds(source->base.link.stall_seconds);
    struct odbc_client other = {.stall_seconds = brief, .explain = oracle_explain};
    struct odbc_answer answer = {0};
    struct error err = {0};
    bool ok = odbc_connect(&other, source->connection_string, &err);
    if (ok)
        odbc_watch(&other, (struct stall_watch){.seconds = brief});
    ok = ok && oracle_enter_container(source, &other, &err) &&
         odbc_collect(&other, odbc_execute(&other, IS_WORKING, &source->base.session.cells, &err),
                      &answer, &err);
    if (!ok && is_unanswered(&other, &err))
        activity_set(activity, ACTIVITY_UNKNOWN, "%.*s", (int)strcspn(err.text, ";"), err.text);
    else
        activity->kind = ok && !answer.rows ? ACTIVITY_IDLE : ACTIVITY_WORKING;
    strings_free(&answer.cells);
    odbc_disconnect(&other);
}

bool oracle_watch_session(struct oracle_source *source, struct error *err)
{
    struct odbc_client *link = &source->base.link;
    if (!odbc_collect(link, odbc_execute(link, SESSION_ID, NULL, err), &source->base.session, err))
        return false;
    odbc_watch(link, (struct stall_watch){stall_seconds(link->stall_seconds), probe, source});
    return true;
}
