#include "base/process.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static _Atomic(const char *) watched[64];

/* Async-signal-safe. */
static void clean_up(const char *message)
{
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        const char *path = watched[i];
        if (path)
            unlink(path);
    }
    ssize_t ignored = write(STDERR_FILENO, message, strlen(message));
    (void)ignored;
}

static void on_signal(int number)
{
    clean_up("\ncutover: interrupted: there is no verdict, and no output file was written\n");
    raise(number);
    _exit(128 + number); /* process 1 of a container outlives the signal */
}

void process_guard(void)
{
    struct sigaction action = {.sa_handler = on_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)};
    struct sigaction hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static bool replace_watched(const char *old, const char *replacement)
{
    for (size_t i = 0; i < COUNT_OF(watched); i++) {
        const char *expected = old;
        if (atomic_compare_exchange_strong(&watched[i], &expected, replacement))
            return true;
    }
    return false;
}

bool process_watch_file(const char *path)
{
    return replace_watched(NULL, path);
}

void process_forget_file(const char *path)
{
    replace_watched(path, NULL);
}

void process_quit(int code)
{
    clean_up("");
    _exit(code);
}

void process_abandon(const char *message)
{
    clean_up(message);
    _exit(2);
}
