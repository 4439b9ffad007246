/* Parses one line of what `kcat -J` prints. */
#pragma once

#include "cdc/codec/json_template.h"
#include "cdc/log/log.h"

/* Starts zeroed. One thread at a time. */
struct line_reader {
    struct json_templates *templates;
    struct arena arena;
    struct buffer widened;
    const struct json *root;
    int32_t partition;
    int64_t offset;
    bool is_widened;
};

/* Parses the line that is at byte `start` of the file. `*topic` is NULL if the line is blank. */
bool line_open(struct line_reader *reader, struct slice line, const char *path, uint64_t start,
               const char **topic, struct error *err);
/* The open line's record, which lives until the next is opened. */
struct log_record line_record(struct line_reader *reader);
void line_reader_free(struct line_reader *reader);
