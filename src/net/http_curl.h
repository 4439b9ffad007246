/* What net's own users of libcurl share. */
#pragma once

#include <curl/curl.h>

#include "net/http.h"

NEVER_NULL CURL *http_curl_new(void);
/* Sets the URL, the timeouts, the proxy and TLS. */
void http_curl_set_connection(CURL *curl, const struct http_request *request);
/* False if a header holds a line break. Free the list even then. */
bool http_curl_list_headers(const struct http_request *request, struct curl_slist **list);
/* Whether the connection failed, stalled or broke. */
bool http_curl_is_transient(CURLcode code);
