#include "net/store.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena_text.h"
#include "net/bucket_call.h"

bool store_is_remote(const char *path)
{
    return slice_starts_with(slice_of(path), gcs_cloud.scheme);
}

const char *store_join(struct arena *arena, const char *folder, const char *name)
{
    return arena_format(arena, "%s%s%s", folder,
                        !*folder || file_has_extension(folder, "/") ? "" : "/", name);
}

const char *store_service_url(struct arena *arena, const char *variable, const char *standard)
{
    const char *given = getenv(variable);
    if (!given || !*given)
        return standard;
    int length = (int)strlen(given) - file_has_extension(given, "/");
    return arena_format(arena, "%s%.*s", strstr(given, "://") ? "" : "http://", length, given);
}

/* Appends the reply's body to `out`, if that is not NULL. */
static bool call_on_object(const char *method, const char *path, const char *query,
                           struct buffer *out, struct error *err)
{
    struct bucket_call call;
    struct http_request request = {.method = method, .url = query, .reply_limit = STORE_FILE_LIMIT};
    bool ok = bucket_call_begin(&call, path, 0, err) && gcs_send(&call, NULL, request, false, err);
    if (ok && out)
        buffer_add_slice(out, buffer_slice(&call.reply.http.body));
    return bucket_call_end(&call, ok, err) || error_wrap(err, "%s", path);
}

const char *store_read(struct arena *arena, const char *path, struct error *err)
{
    struct buffer contents = {0};
    bool is_remote = store_is_remote(path);
    bool ok = is_remote ? call_on_object("GET", path, "?alt=media", &contents, err)
                        : file_read(path, STORE_FILE_LIMIT, &contents, err);
    if (!ok && !is_remote && access(path, F_OK) != 0 && errno == ENOENT)
        err->kind = ERROR_NO_TABLE;
    if (ok && strlen(buffer_text(&contents)) != contents.length)
        ok = error_set(err, ERROR_USAGE, "%s holds a NUL byte; save it as UTF-8 text", path);
    const char *text = arena_take_text(arena, &contents);
    return !ok ? NULL : slice_starts_with(slice_of(text), "\xef\xbb\xbf") ? text + 3 : text;
}

/* A failure shows when the file is written. */
static void make_folders(const char *path)
{
    char *copy = mem_string(path);
    for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
}

bool store_write(const char *path, enum file_privacy privacy, struct slice text, struct error *err)
{
    if (!store_is_remote(path)) {
        make_folders(path);
        return file_write(path, privacy, text, err);
    }
    struct bucket_call call;
    bool ok = bucket_call_begin(&call, path, 0, err);
    if (ok) {
        struct buffer query = {0};
        buffer_add_text(&query, "?uploadType=media");
        http_add_field(&query, "name", call.key);
        struct http_request request = {.url = arena_take_text(&call.arena, &query),
                                       .content_type = "text/plain",
                                       .body = text};
        ok = gcs_send(&call, "/upload", request, true, err);
    }
    return bucket_call_end(&call, ok, err) || error_wrap(err, "%s", path);
}

bool store_delete(const char *path, struct error *err)
{
    if (store_is_remote(path))
        return call_on_object("DELETE", path, "", NULL, err);
    return unlink(path) == 0 || error_set(err, errno == ENOENT ? ERROR_NO_TABLE : ERROR_SETUP,
                                          "cannot delete %s: %s", path, strerror(errno));
}

static void add_if_wanted(struct strings *names, const char *name, const char *suffix)
{
    size_t length = strlen(name), wanted = strlen(suffix);
    if (length > wanted && strcmp(name + length - wanted, suffix) == 0)
        strings_add(names, name);
}

struct wanted_names {
    const char *suffix;
    struct strings *names;
};

static bool add_object(void *context, const char *path, const struct bucket_object *object,
                       struct error *err)
{
    (void)object, (void)err;
    const struct wanted_names *wanted = context;
    add_if_wanted(wanted->names, strrchr(path, '/') + 1, wanted->suffix);
    return true;
}

static bool list_remote(const char *folder, const char *suffix, struct strings *names,
                        struct error *err)
{
    struct arena arena = {0};
    struct bucket_listing listing = {.prefix = store_join(&arena, folder, ""),
                                     .is_shallow = true,
                                     .visit = add_object,
                                     .context = &(struct wanted_names){suffix, names}};
    bool ok = bucket_list(&listing, err) || error_wrap(err, "%s", folder);
    arena_free(&arena);
    return ok;
}

static bool list_local(const char *folder, const char *suffix, struct strings *names,
                       struct error *err)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ||
               error_set(err, ERROR_SETUP, "cannot list %s: %s", folder, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(listing));)
        add_if_wanted(names, entry->d_name, suffix);
    closedir(listing);
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool store_list(const char *folder, const char *suffix, struct strings *names, struct error *err)
{
    bool ok = (store_is_remote(folder) ? list_remote : list_local)(folder, suffix, names, err);
    if (names->count)
        qsort(names->items, names->count, sizeof *names->items, by_name);
    return ok;
}
