/* What happens when the process ends early. */
#pragma once

#include <stdbool.h>

/* Makes SIGINT, SIGTERM and SIGHUP remove unfinished outputs and end the process, and makes a
 * closed pipe or a file-size limit an ordinary write error. May be called again after a library
 * has installed handlers of its own. */
void process_guard(void);

/* Names a file to remove if the process ends early. The path must live until it is forgotten.
 * False when too many are watched. Any thread. */
bool process_watch_file(const char *path);
void process_forget_file(const char *path);

/* Removes the watched files, and exits at once. */
_Noreturn void process_quit(int code);
/* Removes the watched files, prints the message and exits with code 2. */
_Noreturn void process_abandon(const char *message);
