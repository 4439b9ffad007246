#include "service/monitor.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "service/service.h"

enum { BACKLOG = 64, CONNECTION_LIMIT = 64, IDLE_SECONDS = 30, LAST_PORT = 65535 };

struct metric {
    const char *name, *help;
    double value;
};

struct monitor {
    struct MHD_Daemon *server;
    char *name, *type, *worker;
    pthread_mutex_t lock; /* over what follows */
    char *trace;          /* NULL while all is well */
    struct buffer offsets, list;
    struct metric *metrics;
    size_t metric_count;
};

void metric_list_add(struct metric_list *list, const char *name, const char *help,
                     const char *const *labels, double value)
{
    struct buffer *out = &list->text;
    const char *last_word = strrchr(name, '_');
    if (!list->name || strcmp(list->name, name) != 0)
        buffer_addf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                    last_word && strcmp(last_word, "_total") == 0 ? "counter" : "gauge");
    list->name = name;
    buffer_add_text(out, name);
    for (size_t i = 0; labels[i]; i += 2) {
        buffer_addf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
        for (const char *c = labels[i + 1]; *c; c++) {
            if (strchr("\"\\\n", *c))
                buffer_add_char(out, '\\');
            buffer_add(out, *c == '\n' ? "n" : c, 1);
        }
        buffer_add_text(out, labels[i + 2] ? "\"" : "\"}");
    }
    buffer_addf(out, " %.15g\n", value);
}

static void add_metrics(struct buffer *out, const struct monitor *monitor)
{
    struct metric_list own = {0};
    for (size_t i = 0; i < monitor->metric_count; i++) {
        const struct metric *metric = &monitor->metrics[i];
        metric_list_add(&own, metric->name, metric->help,
                        (const char *[]){"connector", monitor->name, NULL}, metric->value);
    }
    buffer_add_slice(out, buffer_slice(&own.text));
    buffer_add_slice(out, buffer_slice(&monitor->list));
    buffer_free(&own.text);
}

static void add_status(struct buffer *out, const struct monitor *monitor)
{
    struct arena arena = {0};
    struct json *status = json_add(&arena, NULL, NULL, JSON_OBJECT);
    json_add_text(&arena, status, "name", monitor->name);
    struct json *connector = json_add(&arena, status, "connector", JSON_OBJECT);
    json_add_text(&arena, connector, "state", "RUNNING");
    json_add_text(&arena, connector, "worker_id", monitor->worker);
    struct json *task =
        json_add(&arena, json_add(&arena, status, "tasks", JSON_ARRAY), NULL, JSON_OBJECT);
    json_add_integer(&arena, task, "id", 0);
    json_add_text(&arena, task, "state", monitor->trace ? "RESTARTING" : "RUNNING");
    json_add_text(&arena, task, "worker_id", monitor->worker);
    if (monitor->trace)
        json_add_text(&arena, task, "trace", monitor->trace);
    json_add_text(&arena, status, "type", monitor->type);
    json_write(out, status, JSON_COMPACT);
    arena_free(&arena);
}

static bool is_connector_path(const struct monitor *monitor, const char *path, const char *part)
{
    char *expected = mem_format("/connectors/%s/%s", monitor->name, part);
    bool is_same = strcmp(path, expected) == 0;
    free(expected);
    return is_same;
}

static unsigned add_refusal(struct buffer *out, const struct monitor *monitor, unsigned status)
{
    char *message = !monitor->type
                        ? mem_string("this server answers GET for /metrics")
                        : mem_format("this server answers GET for /metrics, /connectors, "
                                     "/connectors/%s/status and /connectors/%s/offsets",
                                     monitor->name, monitor->name);
    buffer_addf(out, "{\"error_code\":%u,\"message\":", status);
    json_write_string(out, slice_of(message));
    buffer_add_char(out, '}');
    free(message);
    return status;
}

static unsigned add_answer(struct buffer *out, const struct monitor *monitor, const char *method,
                           const char *path, const char **type)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return add_refusal(out, monitor, MHD_HTTP_METHOD_NOT_ALLOWED);
    if (strcmp(path, "/metrics") == 0) {
        *type = "text/plain; version=0.0.4; charset=utf-8";
        add_metrics(out, monitor);
        return MHD_HTTP_OK;
    }
    if (!monitor->type)
        return add_refusal(out, monitor, MHD_HTTP_NOT_FOUND);
    if (strcmp(path, "/connectors") == 0 || strcmp(path, "/connectors/") == 0) {
        buffer_add_char(out, '[');
        json_write_string(out, slice_of(monitor->name));
        buffer_add_char(out, ']');
    } else if (is_connector_path(monitor, path, "status")) {
        add_status(out, monitor);
    } else if (is_connector_path(monitor, path, "offsets")) {
        buffer_add_text(out, "{\"offsets\":");
        buffer_add_slice(out, buffer_slice(&monitor->offsets));
        buffer_add_char(out, '}');
    } else {
        return add_refusal(out, monitor, MHD_HTTP_NOT_FOUND);
    }
    return MHD_HTTP_OK;
}

/* On the server's thread. */
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version, (void)upload, (void)request;
    *upload_size = 0;
    struct monitor *monitor = context;
    struct buffer body = {0};
    const char *type = "application/json";
    pthread_mutex_lock(&monitor->lock);
    unsigned status = add_answer(&body, monitor, method, path, &type);
    pthread_mutex_unlock(&monitor->lock);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_MUST_COPY);
    buffer_free(&body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* The caller frees the list. NULL on failure. */
static struct addrinfo *resolve(const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    if (!*port || port[strspn(port, "0123456789")] || strtoul(port, NULL, 10) > LAST_PORT) {
        error_fill(err, ERROR_USAGE, "--listen takes PORT or HOST:PORT, not '%s'", address);
        return NULL;
    }
    size_t length = colon ? (size_t)(colon - address) : 0;
    size_t bracket = length >= 2 && address[0] == '[' && address[length - 1] == ']';
    char *host =
        length ? mem_substring(address + bracket, length - 2 * bracket) : mem_string("127.0.0.1");
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    int cause = getaddrinfo(host, port, &hints, &found);
    free(host);
    if (cause)
        error_fill(err, ERROR_USAGE, "--listen %s: %s", address, gai_strerror(cause));
    return cause ? NULL : found;
}

/* A listening socket, or -1. Sets `worker` to where it listens. */
static int listen_on(struct monitor *monitor, const char *address, struct error *err)
{
    struct addrinfo *found = resolve(address, err);
    if (!found)
        return -1;
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, BACKLOG) == 0 &&
        getsockname(listener, found->ai_addr, &found->ai_addrlen) == 0 &&
        getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) == 0) {
        monitor->worker = mem_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    } else {
        error_fill(err, ERROR_SETUP, "cannot listen on %s: %s; choose another --listen", address,
                   strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    freeaddrinfo(found);
    return listener;
}

bool monitor_open(struct monitor **opened, const char *address, const char *name, const char *type,
                  struct error *err)
{
    *opened = NULL;
    if (!address)
        return true;
    struct monitor *monitor = mem_alloc(1, sizeof *monitor);
    monitor->name = mem_string(name);
    monitor->type = mem_string(type);
    pthread_mutex_init(&monitor->lock, NULL);
    buffer_add_text(&monitor->offsets, "[]");
    monitor_set_failure(monitor, NULL);
    int listener = listen_on(monitor, address, err);
    if (listener >= 0) {
        monitor->server = MHD_start_daemon(
            MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, monitor, MHD_OPTION_LISTEN_SOCKET,
            listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTION_LIMIT,
            MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
        if (!monitor->server)
            error_fill(err, ERROR_SETUP, "cannot start the server for --listen %s", address);
    }
    if (!monitor->server) {
        monitor_close(monitor);
        return false;
    }
    log_line(LOG_INFO, "listening on http://%s", monitor->worker);
    *opened = monitor;
    return true;
}

void monitor_close(struct monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->server)
        MHD_stop_daemon(monitor->server);
    pthread_mutex_destroy(&monitor->lock);
    buffer_free(&monitor->offsets);
    buffer_free(&monitor->list);
    free(monitor->metrics);
    free(monitor->trace);
    free(monitor->worker);
    free(monitor->type);
    free(monitor->name);
    free(monitor);
}

void monitor_set_failure(struct monitor *monitor, const struct error *failure)
{
    if (!monitor)
        return;
    pthread_mutex_lock(&monitor->lock);
    free(monitor->trace);
    monitor->trace = failure ? mem_string(failure->text) : NULL;
    pthread_mutex_unlock(&monitor->lock);
    monitor_set_metric(monitor, "cutover_up", "1 while working, 0 while retrying after a failure.",
                       !failure);
}

void monitor_set_offsets(struct monitor *monitor, const struct json *offsets)
{
    if (!monitor)
        return;
    pthread_mutex_lock(&monitor->lock);
    monitor->offsets.length = 0;
    json_write(&monitor->offsets, offsets, JSON_COMPACT);
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_set_metric(struct monitor *monitor, const char *name, const char *help, double value)
{
    if (!monitor)
        return;
    pthread_mutex_lock(&monitor->lock);
    size_t i = 0;
    while (i < monitor->metric_count && strcmp(monitor->metrics[i].name, name) != 0)
        i++;
    struct metric *metric = i < monitor->metric_count
                                ? &monitor->metrics[i]
                                : ARRAY_PUSH(monitor->metrics, monitor->metric_count);
    *metric = (struct metric){name, help, value};
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_set_list(struct monitor *monitor, struct metric_list *list)
{
    if (monitor) {
        pthread_mutex_lock(&monitor->lock);
        struct buffer last = monitor->list;
        monitor->list = list->text;
        list->text = last;
        pthread_mutex_unlock(&monitor->lock);
    }
    buffer_free(&list->text);
    list->name = NULL;
}
