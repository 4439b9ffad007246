/* What describing and scanning many files share. */
#pragma once

#include "engine/file/internal.h"
#include "engine/file/listing.h"

/* A row's locator is its part's index, and then this many bits of the part's own locator. */
enum { PART_LOCATOR_BITS = 30 };

struct open_part {
    struct source_settings settings;
    struct file_source *file;
    struct table *table;
    struct strings names, values; /* of its column=value folders */
};

/* Close the part even on failure. Its table has no columns yet. */
bool part_open(struct open_part *part, const struct file_source *whole,
               const struct file_part *listed, struct error *err);
void part_close(struct open_part *part);
/* The index of the column=value folder with that name, or else their count. */
size_t part_find_folder(const struct open_part *part, const char *name);
/* The part's index of the table's column, or else the part's column_count. */
size_t part_find_column(const struct open_part *part, const struct table *table, size_t index);
/* Makes the error one that leaves the table INCONCLUSIVE, and does not stop the run. False. */
bool part_failed(struct error *err);
