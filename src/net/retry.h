/* When to send a request again. */
#pragma once

#include "net/http.h"

/* Jittered pauses that double, until $CUTOVER_RETRY_SECONDS after the first failure. Starts zeroed.
 */
struct http_backoff {
    unsigned pauses;
    double deadline;
    unsigned silent_seconds;     /* of the latest tries, if they all timed out */
    const atomic_bool *stopping; /* optional */
};

/* A host that has never answered is more likely mistyped than down. */
enum { HTTP_RETRIES_FOR_NEW_HOST = 2 };

/* If the error is retryable and time is left, pauses for `at_least` seconds or more and returns
 * true. When time has run out, the error says so and is retryable no longer. */
bool http_backoff_pause(struct http_backoff *backoff, double at_least, struct error *err);
/* Call it after each try. If the request's stall_seconds are over, the error says so. */
bool http_backoff_has_stalled(struct http_backoff *backoff, const struct http_request *request,
                              const struct http_reply *reply, struct error *err);
