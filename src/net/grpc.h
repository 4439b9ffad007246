/* gRPC calls to Google's APIs, on libcurl's HTTP/2: one request, and replies as bytes.
 * https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
 *
 * Nothing is read from the network except in grpc_receive, so a slow caller slows the server. */
#pragma once

#include "net/google_auth.h"

enum { GRPC_PREFIX_BYTES = 5 };

/* Everything is borrowed. */
struct grpc_settings {
    struct google_auth *auth;
    const char *service_url;     /* https://HOST/PACKAGE.SERVICE */
    unsigned stall_seconds;      /* as in http_request */
    const atomic_bool *stopping; /* likewise; may be NULL */
};

struct grpc; /* one call at a time, one thread at a time */

NEVER_NULL struct grpc *grpc_new(const struct grpc_settings *settings);
void grpc_free(struct grpc *grpc); /* accepts NULL */

/* Abandons any earlier call. Google routes by `route_name`=`route_value`, a field of the message.
 * A failure is reported by grpc_receive. */
void grpc_start(struct grpc *grpc, const char *method, const char *route_name,
                const char *route_value, struct slice message);

enum grpc_progress {
    GRPC_RECEIVED,
    GRPC_ENDED, /* with the status OK */
    /* ERROR_SETUP. Its reason is the status, such as "NOT_FOUND", or "" if none came. */
    GRPC_FAILED,
};

/* Waits for more of the replies, and appends up to a few megabytes, prefixes included. */
enum grpc_progress grpc_receive(struct grpc *grpc, struct buffer *replies, struct error *err);
/* After a failure, pauses and says whether to start the call again. */
bool grpc_pause_to_retry(struct grpc *grpc, struct error *err);
/* Earlier failures no longer count against the time for retries. */
void grpc_forget_failures(struct grpc *grpc);

/* The length of the message that follows GRPC_PREFIX_BYTES. False if it is compressed, which we
 * never allow. */
bool grpc_read_prefix(const char *prefix, uint64_t *length);
