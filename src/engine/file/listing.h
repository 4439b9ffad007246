/* The files of a folder or a glob, on this machine or in a bucket. */
#pragma once

#include "engine/source.h"

struct file_parts {
    struct file_part {
        char *path;
        size_t root_length; /* the folders in the rest of the path may name columns */
        long long bytes;
        char *state;   /* differs after any write; as a `snapshot`, it opens an object as listed */
        bool is_empty; /* once unpacked; describing the parts sets it */
    } *items;          /* in the order of their paths */
    size_t count;
    struct strings hidden; /* passed over, and not known to be markers */
    struct strings logs;   /* the table logs that a bucket's listing showed; see table_log.h */
    unsigned stall_seconds;
};

/* `*parts` is NULL on failure, and if the endpoint names one file. */
bool parts_find(const struct source_settings *settings, struct file_parts **parts,
                struct error *err);
void parts_free(struct file_parts *parts); /* accepts NULL */
/* One text for the state of all the parts. The caller frees it. */
char *parts_version(const struct file_parts *parts);
bool parts_check_unchanged(const struct file_parts *parts, const char *endpoint, struct error *err);
