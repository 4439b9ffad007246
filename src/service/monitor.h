/* What --listen serves: Kafka Connect's view of one connector, and Prometheus metrics.
 * Any thread. Every function but the first accepts NULL, and then does nothing. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* The option, for a command's table. */
#define MONITOR_OPTION(type, member)                                                               \
    {.name = "--listen",                                                                           \
     .kind = OPTION_TEXT,                                                                          \
     .argument = "[HOST:]PORT",                                                                    \
     .offset = offsetof(type, member),                                                             \
     .help = "serve /metrics, and Kafka Connect's /connectors/NAME/status and /offsets, on "       \
             "loopback unless a host is given"}

struct monitor;

/* `address` is PORT or HOST:PORT; port 0 takes a free one, and the address is logged. `type` is
 * "source" or "sink", or NULL to serve only metrics. If `address` is NULL, so is `*monitor`. */
bool monitor_open(struct monitor **monitor, const char *address, const char *name, const char *type,
                  struct error *err);
void monitor_close(struct monitor *monitor);

/* The task is RUNNING at first and after a NULL, and RESTARTING, with a trace, after a failure
 * that is being retried. Metric cutover_up follows it. */
void monitor_set_failure(struct monitor *monitor, const struct error *failure);
/* Copies an array of {"partition": {...}, "offset": {...}}: only what has been acknowledged. */
void monitor_set_offsets(struct monitor *monitor, const struct json *offsets);

/* `name` and `help` are string constants. A name that ends in "_total" is a counter, and any other
 * a gauge. */
void monitor_set_metric(struct monitor *monitor, const char *name, const char *help, double value);

/* Metrics with labels of their own, as the text that is served. Starts zeroed. */
struct metric_list {
    struct buffer text;
    const char *name; /* of the last */
};

/* Add all series of one name in a row. `labels` has names and values in turn, and ends with NULL.
 */
void metric_list_add(struct metric_list *list, const char *name, const char *help,
                     const char *const *labels, double value);
/* Takes the list, in place of the last. */
void monitor_set_list(struct monitor *monitor, struct metric_list *list);
