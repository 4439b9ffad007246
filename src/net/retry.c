#include "net/retry.h"

#include <math.h>
#include <stdlib.h>

#include "base/threads.h"

enum { RETRY_SECONDS = 120, LONGEST_PAUSE_SECONDS = 32 };

bool http_backoff_pause(struct http_backoff *backoff, double at_least, struct error *err)
{
    if (!err->retryable)
        return false;
    const char *setting = http_variable("CUTOVER_RETRY_SECONDS");
    double now = clock_seconds();
    if (!backoff->pauses)
        backoff->deadline = now + (setting ? strtod(setting, NULL) : RETRY_SECONDS);
    if (!(now < backoff->deadline)) {
        err->retryable = false;
        err->has_given_up = true;
        return error_advise(err, "gave up after %u %s (CUTOVER_RETRY_SECONDS allows longer)",
                            backoff->pauses + 1, backoff->pauses ? "tries" : "try");
    }
    double longest = fmin(ldexp(0.25, (int)size_min(backoff->pauses++, 8)), LONGEST_PAUSE_SECONDS);
    double jitter = fmod(now * 1e4, 1);
    double left = fmin(fmax(longest * (1 + jitter) / 2, at_least), backoff->deadline - now);
    while (left > 0) {
        if (backoff->stopping && *backoff->stopping)
            return false;
        clock_sleep(fmin(left, 0.1));
        left -= 0.1;
    }
    return true;
}

bool http_backoff_has_stalled(struct http_backoff *backoff, const struct http_request *request,
                              const struct http_reply *reply, struct error *err)
{
    backoff->silent_seconds =
        reply->has_timed_out ? backoff->silent_seconds + http_silence_seconds(request) : 0;
    if (!request->stall_seconds || backoff->silent_seconds < request->stall_seconds)
        return false;
    error_suffix(err, "the read stalled, so check the network, or raise --stall-seconds");
    return true;
}
