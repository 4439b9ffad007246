#pragma once

#include "engine/file/parquet/arrow_types.h"
#include "engine/file/parquet/parquet.h"
#include "engine/file/parquet/plugin.h"

struct parquet_file {
    const struct parquet_plugin *plugin;
    struct parquet_reader *reader;
    struct file_bytes *bytes;
    const struct source_settings *settings;
    size_t memory, memory_wanted, footer_memory;
    uint64_t rows;
    struct arena arena;
    struct arrow_field row;    /* a struct of the columns */
    struct error read_failure; /* has a kind once a read of the bytes has failed */
};

/* Reports the failure of a call to the plug-in. Always false. */
bool parquet_failed(struct parquet_file *file, int code, const char *message, struct error *err);
