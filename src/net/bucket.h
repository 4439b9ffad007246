/* Objects at gs://BUCKET/KEY and s3://BUCKET/KEY. The key is as it is stored, with no escapes.
 * Every call retries, and gives up after `stall_seconds` of silence unless that is 0. Any thread.
 */
#pragma once

#include "base/spill.h"

struct bucket_object {
    uint64_t size;     /* as stored */
    bool is_gzip;      /* by its Content-Encoding */
    char version[128]; /* the generation, or the ETag */
};

/* As one text, which the caller frees, and back. */
NEVER_NULL char *bucket_object_write(const struct bucket_object *object);
bool bucket_object_read(const char *text, struct bucket_object *object);

bool bucket_is_url(const char *path);
/* Whether it also has nothing like a user part or a query, and so holds no secret. */
bool bucket_is_bare_url(const char *path);

/* Fails as ERROR_NO_TABLE if there is no such object. */
bool bucket_stat(const char *path, unsigned stall_seconds, struct bucket_object *object,
                 struct error *err);

struct bucket_listing {
    const char *prefix; /* a path, which may end within a name */
    bool is_shallow;    /* nothing with a "/" after the prefix */
    unsigned stall_seconds;
    /* In any order. False, with the error, ends the listing. */
    bool (*visit)(void *context, const char *path, const struct bucket_object *object,
                  struct error *err);
    void *context;
};

bool bucket_list(const struct bucket_listing *listing, struct error *err);

/* One version of one object. One thread at a time; release it with bucket_reader_free. */
struct bucket_reader {
    const char *path, *work_dir;
    unsigned stall_seconds;
    struct bucket_object object;
    struct spill *copy; /* of the whole object, once its server has ignored a range */
};

/* Replaces `out` with the stored bytes from `offset` on: at least one, and at most `length`. All of
 * those must lie within the object. */
bool bucket_read(struct bucket_reader *reader, uint64_t offset, size_t length, struct buffer *out,
                 struct error *err);
/* Whether the version that is read is still the current one. */
bool bucket_check_unchanged(const struct bucket_reader *reader, struct error *err);
void bucket_reader_free(struct bucket_reader *reader);
