/* One Parquet file. A row's locator is its number. */
#pragma once

#include "engine/file/bytes.h"

struct parquet_file;

/* Call it once, before any thread starts. It loads nothing. */
void parquet_init(void);

/* Whether the file's name or its first and last bytes say that it is Parquet. */
bool parquet_detect(struct file_bytes *bytes, const char *path, bool *is_parquet,
                    struct error *err);

/* For the pages and arrays of all the files that a source has open. */
size_t parquet_memory(const struct source_settings *settings);
/* Reads the footer, and adds the table's columns. NULL on failure. */
struct parquet_file *parquet_open(struct file_bytes *bytes, const struct source_settings *settings,
                                  size_t memory, struct table *table, struct error *err);
void parquet_close(struct parquet_file *file); /* accepts NULL */
/* About what a scan of every column takes, if it is not to spill. */
size_t parquet_memory_wanted(const struct parquet_file *file);

struct scan *parquet_scan_open(struct parquet_file *file, struct table *table,
                               const struct scan_request *request, struct error *err);
bool parquet_scan_next(struct scan *base, unsigned index, struct batch *batch, struct error *err);
void parquet_scan_close(struct scan *base);
