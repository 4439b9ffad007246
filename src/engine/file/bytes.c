#include "engine/file/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/spill.h"

enum { COPY_BYTES = 1 << 16 };

struct file_bytes {
    int descriptor;
    struct stat as_opened;
    bool is_pipe;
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

struct file_bytes *file_bytes_open(const struct source_settings *settings, struct error *err)
{
    struct file_bytes *file = mem_alloc(1, sizeof *file);
    if (open_local(file, settings, err))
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
    free(file);
}

uint64_t file_bytes_size(const struct file_bytes *file)
{
    return (uint64_t)file->as_opened.st_size;
}

char *file_bytes_version(const struct file_bytes *file)
{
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
    return file->descriptor < 0;
}

static bool has_changed(struct error *err)
{
    return error_set(err, ERROR_READ, "the file changed while it was read; wait until it is whole");
}

bool file_bytes_read(struct file_bytes *file, uint64_t offset, void *out, size_t length,
                     struct error *err)
{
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
    struct stat now;
    const struct stat *then = &file->as_opened;
    if (fstat(file->descriptor, &now) == 0 && now.st_size == then->st_size &&
        now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return true;
    return has_changed(err);
}
