/* A file's text, from its start: unpacked if it is gzip or zstd, and converted to UTF-8. One thread
 * at a time. */
#pragma once

#include "engine/source.h"

struct file_input;

/* NULL on failure. */
struct file_input *input_open(const struct source_settings *settings, struct error *err);
void input_close(struct file_input *input);

/* Borrowed. */
struct file_bytes *input_bytes(const struct file_input *input);
/* As file_bytes_version gives it. */
char *input_version(const struct file_input *input);

bool input_rewind(struct file_input *input, struct error *err);
/* Appends about `wanted` bytes. Nothing means the end, and that the file has not changed. */
bool input_read(struct file_input *input, struct buffer *out, size_t wanted, struct error *err);

/* Whether there is no text at all, once unpacked. It moves the input. */
bool input_is_empty(struct file_input *input);

/* Whether the text is a local file's own bytes. Only then can any thread use input_read_at. */
bool input_is_plain(const struct file_input *input);
bool input_read_at(const struct file_input *input, uint64_t offset, struct buffer *out,
                   size_t wanted, struct error *err);

/* The share of the file that has been read. */
double input_progress(const struct file_input *input);
/* The line, from 1, of an offset in the text. It rewinds the input. */
uint64_t input_line_at(struct file_input *input, uint64_t offset, char newline);
