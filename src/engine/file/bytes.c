#include "engine/file/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "engine/stall.h"
#include "net/bucket.h"

enum { COPY_BYTES = 1 << 16, SMALLEST_RANGE = 1 << 18, LARGEST_RANGE = 16 << 20 };

/* Ranges grow while the reads follow each other. */
struct remote_bytes {
    pthread_mutex_t lock; /* over all the rest */
    struct bucket_reader reader;
    bool is_listed;      /* so the listing shows at the end whether it has changed */
    struct buffer range; /* the latest */
    uint64_t range_start;
    size_t range_length, range_limit; /* of the latest request, and of any */
    struct error failure;             /* it lasts, as the retries have been made */
};

struct file_bytes {
    struct remote_bytes *remote; /* NULL for a local file, which has the next three */
    int descriptor;
    struct stat as_opened;
    bool is_pipe;
    struct spill *replacement; /* may be NULL */
};

static bool copy_to_spill(struct file_bytes *file, const char *folder, struct error *err)
{
    int copy = spill_descriptor(folder, err);
    if (copy < 0)
        return false;
    char bytes[COPY_BYTES];
    ssize_t length;
    bool ok = true;
    while (ok && (length = read(file->descriptor, bytes, sizeof bytes)) != 0) {
        ok = length > 0 || error_set(err, ERROR_SETUP, "cannot be read: %s", strerror(errno));
        for (ssize_t done = 0, wrote; ok && done < length; done += wrote) {
            wrote = write(copy, bytes + done, (size_t)(length - done));
            ok = wrote > 0 || spill_failed(folder, err);
        }
    }
    close(file->descriptor);
    file->descriptor = copy;
    return ok && (fstat(copy, &file->as_opened) == 0 || spill_failed(folder, err));
}

static bool open_local(struct file_bytes *file, const struct source_settings *settings,
                       struct error *err)
{
    const char *path = settings->endpoint;
    file->descriptor = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    if (file->descriptor < 0 || fstat(file->descriptor, &file->as_opened) != 0)
        return error_set(err, ERROR_SETUP, "cannot be opened: %s", strerror(errno));
    file->is_pipe = !S_ISREG(file->as_opened.st_mode);
    return !file->is_pipe || copy_to_spill(file, settings->work_dir, err);
}

static bool open_remote(struct file_bytes *file, const struct source_settings *settings,
                        struct error *err)
{
    struct remote_bytes *remote = file->remote = mem_alloc(1, sizeof *remote);
    struct bucket_reader *reader = &remote->reader;
    pthread_mutex_init(&remote->lock, NULL);
    *reader = (struct bucket_reader){.path = settings->endpoint,
                                     .work_dir = settings->work_dir,
                                     .stall_seconds = stall_seconds(settings->stall_seconds)};
    remote->range_limit = size_clamp(settings->memory / 8, SMALLEST_RANGE, LARGEST_RANGE);
    remote->is_listed =
        settings->snapshot && bucket_object_read(settings->snapshot, &reader->object);
    if (remote->is_listed || bucket_stat(reader->path, reader->stall_seconds, &reader->object, err))
        return true;
    err->kind = err->kind == ERROR_NO_TABLE ? ERROR_SETUP : err->kind;
    return error_wrap(err, "cannot be opened");
}

struct file_bytes *file_bytes_open(const struct source_settings *settings, struct error *err)
{
    struct file_bytes *file = mem_alloc(1, sizeof *file);
    file->descriptor = -1;
    if ((bucket_is_url(settings->endpoint) ? open_remote : open_local)(file, settings, err))
        return file;
    file_bytes_close(file);
    return NULL;
}

void file_bytes_close(struct file_bytes *file)
{
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->remote) {
        pthread_mutex_destroy(&file->remote->lock);
        bucket_reader_free(&file->remote->reader);
        buffer_free(&file->remote->range);
    }
    spill_free(file->replacement);
    free(file->remote);
    free(file);
}

void file_bytes_replace(struct file_bytes *file, struct spill *contents)
{
    file->replacement = contents;
}

uint64_t file_bytes_size(const struct file_bytes *file)
{
    if (file->replacement)
        return spill_size(file->replacement);
    return file->remote ? file->remote->reader.object.size : (uint64_t)file->as_opened.st_size;
}

char *file_bytes_version(const struct file_bytes *file)
{
    if (file->remote) {
        const struct bucket_object *object = &file->remote->reader.object;
        return mem_format("%llu bytes, version %s", (unsigned long long)object->size,
                          object->version);
    }
    const struct stat *then = &file->as_opened;
    struct tm utc;
    char second[32];
    if (file->is_pipe || !gmtime_r(&then->st_mtim.tv_sec, &utc) ||
        !strftime(second, sizeof second, "%FT%T", &utc))
        return NULL;
    return mem_format("%lld bytes, modified %s.%09ldZ", (long long)then->st_size, second,
                      then->st_mtim.tv_nsec);
}

bool file_bytes_is_remote(const struct file_bytes *file)
{
    return file->remote && !file->replacement;
}

static bool has_changed(struct error *err)
{
    return error_set(err, ERROR_READ, "the file changed while it was read; wait until it is whole");
}

static void fetch_range(struct remote_bytes *remote, uint64_t offset, size_t wanted)
{
    uint64_t size = remote->reader.object.size;
    bool is_next = offset == remote->range_start + remote->range.length;
    remote->range_length = size_clamp(size_max(wanted, is_next ? 4 * remote->range_length : 0),
                                      SMALLEST_RANGE, remote->range_limit);
    remote->range_start = offset;
    struct error err;
    if (offset >= size)
        error_fill(&remote->failure, ERROR_READ, "the object ends too soon; export it again");
    else if (!bucket_read(&remote->reader, offset, size_min(remote->range_length, size - offset),
                          &remote->range, &err))
        remote->failure = err;
}

static bool read_remote(struct remote_bytes *remote, uint64_t offset, char *out, size_t length,
                        struct error *err)
{
    pthread_mutex_lock(&remote->lock);
    for (size_t done = 0; done < length && !remote->failure.kind;) {
        uint64_t at = offset + done, skipped = at - remote->range_start;
        if (at < remote->range_start || skipped >= remote->range.length) {
            fetch_range(remote, at, length - done);
            continue;
        }
        size_t count = size_min(length - done, remote->range.length - skipped);
        memcpy(out + done, remote->range.data + skipped, count);
        done += count;
    }
    bool ok = !remote->failure.kind;
    if (!ok)
        *err = remote->failure;
    pthread_mutex_unlock(&remote->lock);
    return ok;
}

bool file_bytes_read(struct file_bytes *file, uint64_t offset, void *out, size_t length,
                     struct error *err)
{
    if (file->replacement)
        return spill_read(file->replacement, offset, out, length, err);
    if (file->remote)
        return read_remote(file->remote, offset, out, length, err);
    for (size_t done = 0; done < length;) {
        ssize_t got =
            pread(file->descriptor, (char *)out + done, length - done, (off_t)(offset + done));
        if (got < 0)
            return error_set(err, ERROR_READ, "the file cannot be read: %s", strerror(errno));
        if (!got)
            return has_changed(err);
        done += (size_t)got;
    }
    return true;
}

bool file_bytes_check_unchanged(struct file_bytes *file, struct error *err)
{
    if (file->remote)
        return file->remote->is_listed || bucket_check_unchanged(&file->remote->reader, err);
    struct stat now;
    const struct stat *then = &file->as_opened;
    if (fstat(file->descriptor, &now) == 0 && now.st_size == then->st_size &&
        now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return true;
    return has_changed(err);
}
