#include "engine/file/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/text.h"
#include "engine/file/table_log.h"
#include "engine/stall.h"
#include "net/bucket.h"

enum { PART_LIMIT = 100000 };
#define WILDCARDS "*?["

static bool is_marker(const char *name)
{
    static const char *const patterns[] = {"_SUCCESS",  "_started_*",       "_committed_*",
                                           "_metadata", "_common_metadata", ".*.crc",
                                           ".DS_Store", "*_$folder$"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static bool is_hidden(const char *name)
{
    return *name == '.' || (*name == '_' && !strchr(name, '='));
}

/* Takes the part's texts. */
static bool add_part(struct file_parts *parts, struct file_part part, struct error *err)
{
    *ARRAY_PUSH(parts->items, parts->count) = part;
    return parts->count <= PART_LIMIT ||
           error_set(err, ERROR_SETUP, "it has more than %s files, the limit; merge them",
                     text_count(PART_LIMIT).text);
}

/* Of the folders before the first wildcard. */
static size_t root_length_of(const char *pattern)
{
    size_t length = strcspn(pattern, WILDCARDS);
    while (length && pattern[length - 1] != '/')
        length--;
    return length;
}

/* Whether the glob names the path, or a folder that it is in. A name that starts with "**" may be
 * at any depth. */
static bool glob_matches(const char *pattern, const char *path)
{
    const char *pattern_end = strchrnul(pattern, '/'), *path_end = strchrnul(path, '/');
    if (!*pattern)
        return true;
    if (slice_starts_with(slice_of(pattern), "**")) {
        if (*path_end && glob_matches(pattern, path_end + 1))
            return true;
        if (pattern[2] == '/')
            return glob_matches(pattern + 3, path);
    }
    char *wanted = mem_substring(pattern, (size_t)(pattern_end - pattern));
    char *name = mem_substring(path, (size_t)(path_end - path));
    bool is_match = fnmatch(wanted, name, 0) == 0;
    free(wanted);
    free(name);
    return is_match &&
           (!*pattern_end || (*path_end && glob_matches(pattern_end + 1, path_end + 1)));
}

static bool cannot_list(const char *path, struct error *err)
{
    return error_set(err, ERROR_READ, "%s cannot be read: %s", path, strerror(errno));
}

static bool add_entry(struct file_parts *parts, const char *path, size_t root_length,
                      struct error *err);

static bool add_folder(struct file_parts *parts, const char *path, size_t root_length,
                       struct error *err)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return cannot_list(path, err);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *inner = mem_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", name);
        if (ok && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            ok = add_entry(parts, inner, root_length, err);
        free(inner);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool add_entry(struct file_parts *parts, const char *path, size_t root_length,
                      struct error *err)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (is_marker(name))
        return true;
    if (is_hidden(name)) {
        strings_add(&parts->hidden, path);
        return true;
    }
    struct stat file;
    bool is_found = stat(path, &file) == 0;
    if (is_found && S_ISDIR(file.st_mode))
        return add_folder(parts, path, root_length, err);
    /* A part that is no regular file has no size, and makes the table INCONCLUSIVE. */
    if (!is_found || !S_ISREG(file.st_mode))
        file = (struct stat){.st_size = -1};
    char *state = mem_format("%llu %lld.%ld", (unsigned long long)file.st_ino,
                             (long long)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    return add_part(
        parts,
        (struct file_part){mem_string(path), root_length, (long long)file.st_size, state, false},
        err);
}

/* A wildcard passes over the folders that reading their parent would. */
static bool add_match(struct file_parts *parts, char *path, size_t root_length, struct error *err)
{
    char *name = path + size_min(root_length, strlen(path));
    for (char *end; (end = strchr(name, '/')); name = end + 1) {
        *end = '\0';
        if (is_hidden(name))
            break;
        *end = '/';
    }
    const struct strings *hidden = &parts->hidden;
    return (hidden->count && strcmp(hidden->items[hidden->count - 1], path) == 0) ||
           add_entry(parts, path, root_length, err);
}

static int stops_glob(const char *path, int code)
{
    (void)path;
    return code != ENOENT && code != ENOTDIR;
}

static void free_part(struct file_part *part)
{
    free(part->path);
    free(part->state);
}

static void keep_matches(struct file_parts *parts, const char *pattern, size_t root_length)
{
    size_t kept = 0;
    for (size_t i = 0; i < parts->count; i++) {
        if (glob_matches(pattern + root_length, parts->items[i].path + root_length))
            parts->items[kept++] = parts->items[i];
        else
            free_part(&parts->items[i]);
    }
    parts->count = kept;
}

static bool add_matches(struct file_parts *parts, const char *pattern, struct error *err)
{
    size_t root_length = root_length_of(pattern);
    bool is_deep = strstr(pattern, "**");
    /* glob() reads "**" as "*", so it is asked only for what the root holds. */
    char *shallow = is_deep ? mem_format("%.*s*", (int)root_length, pattern) : mem_string(pattern);
    glob_t found = {0};
    int code = glob(shallow, 0, stops_glob, &found);
    bool ok = !code || code == GLOB_NOMATCH || cannot_list(pattern, err);
    for (size_t i = 0; ok && i < found.gl_pathc; i++)
        ok = add_match(parts, found.gl_pathv[i], root_length, err);
    globfree(&found);
    free(shallow);
    if (is_deep)
        keep_matches(parts, pattern, root_length);
    return ok;
}

struct object_search {
    struct file_parts *parts;
    const char *pattern; /* of what follows the root */
    size_t root_length;
};

static bool add_object(void *context, const char *path, const struct bucket_object *object,
                       struct error *err)
{
    const struct object_search *search = context;
    struct strings *hidden = &search->parts->hidden;
    const char *rest = path + search->root_length;
    table_log_note(search->parts, path);
    /* Consoles make a folder as an object whose name ends with "/". */
    bool is_folder = file_has_extension(path, "/");
    if ((is_folder && !object->size) || !glob_matches(search->pattern, rest))
        return true;
    char *names = mem_string(rest), *next = names, *name;
    do
        name = strsep(&next, "/");
    while (next && !is_hidden(name));
    bool is_known = is_marker(name), is_passed_over = is_folder || is_hidden(name);
    char *shown = mem_substring(path, search->root_length + (size_t)(name - names) + strlen(name));
    bool is_new = !hidden->count || strcmp(hidden->items[hidden->count - 1], shown) != 0;
    if (is_passed_over && !is_known && is_new && hidden->count < PART_LIMIT)
        strings_add(hidden, shown);
    free(shown);
    free(names);
    return is_known || is_passed_over ||
           add_part(search->parts,
                    (struct file_part){mem_string(path), search->root_length,
                                       (long long)object->size, bucket_object_write(object), false},
                    err);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct file_part *)a)->path, ((const struct file_part *)b)->path);
}

static bool add_objects_under(struct file_parts *parts, const char *prefix, size_t root_length,
                              const char *pattern, struct error *err)
{
    struct bucket_listing listing = {.prefix = prefix,
                                     .stall_seconds = parts->stall_seconds,
                                     .visit = add_object,
                                     .context =
                                         &(struct object_search){parts, pattern, root_length}};
    if (!bucket_list(&listing, err)) {
        err->kind = err->kind == ERROR_NO_TABLE ? ERROR_SETUP : err->kind;
        return error_wrap(err, "cannot be listed");
    }
    if (parts->count)
        qsort(parts->items, parts->count, sizeof *parts->items, by_path);
    for (size_t i = 1; i < parts->count; i++) {
        if (by_path(&parts->items[i - 1], &parts->items[i]) == 0)
            return error_set(err, ERROR_SETUP, "the server listed %s twice; try again",
                             parts->items[i].path);
    }
    return true;
}

/* As with a local folder, a name that is there is no glob. */
static bool add_objects(struct file_parts *parts, const char *endpoint, struct error *err)
{
    char *prefix = mem_format("%s%s", endpoint, file_has_extension(endpoint, "/") ? "" : "/");
    bool ok = add_objects_under(parts, prefix, strlen(prefix), "", err);
    if (ok && !parts->count && strpbrk(endpoint, WILDCARDS)) {
        size_t root_length = root_length_of(endpoint);
        prefix[root_length + strcspn(endpoint + root_length, WILDCARDS "\\")] = '\0';
        ok = add_objects_under(parts, prefix, root_length, endpoint + root_length, err);
    }
    free(prefix);
    return ok;
}

/* NULL on failure. */
static struct file_parts *list_parts(const char *endpoint, unsigned stall, struct error *err)
{
    struct file_parts *parts = mem_alloc(1, sizeof *parts);
    parts->stall_seconds = stall;
    struct stat folder;
    if (bucket_is_url(endpoint)        ? add_objects(parts, endpoint, err)
        : stat(endpoint, &folder) == 0 ? add_folder(parts, endpoint, strlen(endpoint), err)
                                       : add_matches(parts, endpoint, err))
        return parts;
    parts_free(parts);
    return NULL;
}

/* What is not an object may be a folder. An empty object may be its marker, and S3 denies a look at
 * an absent key to one who may list only some folders. */
static bool find_objects(const char *endpoint, unsigned stall, struct file_parts **parts,
                         struct error *err)
{
    if (file_has_extension(endpoint, "/"))
        return (*parts = list_parts(endpoint, stall, err));
    struct bucket_object object;
    bool is_object = bucket_stat(endpoint, stall, &object, err);
    if (is_object && object.size)
        return true;
    if (!is_object && err->kind == ERROR_NO_TABLE)
        return (*parts = list_parts(endpoint, stall, err));
    if (!is_object && strcmp(err->reason, "AccessDenied") != 0)
        return error_wrap(err, "cannot be opened");
    struct error ignored;
    *parts = list_parts(endpoint, stall, &ignored);
    if (*parts && (*parts)->count)
        return true;
    parts_free(*parts);
    *parts = NULL;
    return is_object || error_wrap(err, "cannot be opened");
}

bool parts_find(const struct source_settings *settings, struct file_parts **parts,
                struct error *err)
{
    const char *endpoint = settings->endpoint;
    struct stat file;
    *parts = NULL;
    if (bucket_is_url(endpoint))
        return settings->snapshot ||
               find_objects(endpoint, stall_seconds(settings->stall_seconds), parts, err);
    if (strcmp(endpoint, "-") == 0 ||
        (stat(endpoint, &file) == 0 ? !S_ISDIR(file.st_mode) : !strpbrk(endpoint, WILDCARDS)))
        return true;
    return (*parts = list_parts(endpoint, 0, err));
}

void parts_free(struct file_parts *parts)
{
    if (!parts)
        return;
    for (size_t i = 0; i < parts->count; i++)
        free_part(&parts->items[i]);
    strings_free(&parts->hidden);
    strings_free(&parts->logs);
    free(parts->items);
    free(parts);
}

char *parts_version(const struct file_parts *parts)
{
    long long bytes = 0;
    for (size_t i = 0; i < parts->count; i++)
        bytes += parts->items[i].bytes > 0 ? parts->items[i].bytes : 0;
    return mem_format("%zu part%s, %lld bytes", parts->count, text_plural(parts->count), bytes);
}

static bool is_same_part(const struct file_part *a, const struct file_part *b)
{
    return strcmp(a->path, b->path) == 0 && a->bytes == b->bytes && strcmp(a->state, b->state) == 0;
}

bool parts_check_unchanged(const struct file_parts *parts, const char *endpoint, struct error *err)
{
    struct file_parts *now = list_parts(endpoint, parts->stall_seconds, err);
    if (!now)
        return false;
    size_t same = 0;
    while (same < size_min(parts->count, now->count) &&
           is_same_part(&parts->items[same], &now->items[same]))
        same++;
    const struct file_parts *longer = now->count > parts->count ? now : parts;
    bool ok = same == longer->count ||
              error_set(err, ERROR_READ,
                        "%s appeared, changed or was removed during the run; wait until the export "
                        "is whole",
                        longer->items[same].path);
    parts_free(now);
    return ok;
}
