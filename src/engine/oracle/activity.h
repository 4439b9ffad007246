/* Telling a slow statement from a silent link, by asking the server in another session. */
#pragma once

#include "engine/oracle/driver.h"

/* Limits every later wait of this login: see engine/stall.h. */
bool oracle_watch_session(struct oracle_source *source, struct error *err);
/* Switches a new connection to the source's container, if it has one. */
bool oracle_enter_container(const struct oracle_source *source, struct odbc_client *link,
                            struct error *err);
