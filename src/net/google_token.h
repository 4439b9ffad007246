/* Turning each type of Google credentials into an access token. For google_*.c alone. */
#pragma once

#include "base/json.h"
#include "net/http.h"

enum { GOOGLE_METADATA_SECONDS = 5 };

struct google_token {
    char *text;      /* owned, and registered as a secret */
    double lifetime; /* seconds from when it was asked for */
};

/* Checks, without sending anything, that a credentials file has what its type needs. */
bool google_credentials_check(const struct json *credentials, struct error *err);
/* One try. NULL credentials mean the metadata server. */
bool google_token_fetch(const struct json *credentials, struct google_token *token,
                        struct error *err);

/* The subject token of an external_account on AWS. The caller frees it; NULL on failure. */
char *google_aws_subject(const struct json *credentials, struct error *err);

/* One try at a small request without a token. True for a 2xx status. */
bool google_token_request(struct http_request request, struct http_reply *reply, struct error *err);
/* Google's words for a refusal, with its reason if it gave one. Always false. */
bool google_refused(const struct http_request *request, const struct http_reply *reply,
                    char reason[64], struct error *err);
