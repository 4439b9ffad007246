/* What all requests to AWS share: Signature Version 4, hosts and refusals. */
#pragma once

#include "base/json.h"
#include "net/http.h"

struct aws_keys {
    const char *key_id; /* NULL if there are no credentials */
    const char *secret;
    const char *session_token; /* may be NULL */
};

struct aws_signing {
    const char *method;
    const char *url; /* escaped as by http_add_escaped, with its query in the order of the names */
    const char *region, *service;
    const char *body;                     /* may be NULL */
    const char *extra_name, *extra_value; /* optional; in lower case, and after "x-amz-" */
};

/* An object of the headers to send. */
NEVER_NULL const struct json *aws_sign(struct arena *arena, const struct aws_keys *keys,
                                       const struct aws_signing *signing);
/* The same, and then `others`, as an http_request has them. Without keys, only the others. */
NEVER_NULL const char **aws_headers(struct arena *arena, const struct aws_keys *keys,
                                    const struct aws_signing *signing, const char *const *others);

/* Whether the name is safe to put in a host's. */
bool aws_is_region(const char *name);
NEVER_NULL const char *aws_host(struct arena *arena, const char *service, const char *region);

/* Reports AWS's code, which is also the error's `reason`, and its message. Always false. */
bool aws_refused(const struct http_request *request, const struct http_reply *reply,
                 struct error *err);
