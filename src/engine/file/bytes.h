/* The stored bytes of one file or object, at one version. Any thread may read them. */
#pragma once

#include "base/spill.h"
#include "engine/source.h"

struct file_bytes;

/* Opens the settings' endpoint; they are borrowed. A pipe is first copied to a spill file, so that
 * it can be read again. NULL on failure. */
struct file_bytes *file_bytes_open(const struct source_settings *settings, struct error *err);
void file_bytes_close(struct file_bytes *file); /* accepts NULL */

/* From now on these are its bytes, and it owns them. Its version stays. At most once. */
void file_bytes_replace(struct file_bytes *file, struct spill *contents);

uint64_t file_bytes_size(const struct file_bytes *file);
/* For the evidence; NULL for a pipe. The caller frees it. */
char *file_bytes_version(const struct file_bytes *file);
/* Whether a read may cost a request to a server, so that a few large ones are best. */
bool file_bytes_is_remote(const struct file_bytes *file);

/* Fills `out` with exactly `length` bytes, which must lie within the size. Fails as ERROR_READ. */
bool file_bytes_read(struct file_bytes *file, uint64_t offset, void *out, size_t length,
                     struct error *err);
/* Call it at the end of each scan: what was read counts only if this holds. */
bool file_bytes_check_unchanged(struct file_bytes *file, struct error *err);
