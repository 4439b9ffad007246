/* Opening a file: the plug-in, the footer and the columns. */
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/file/parquet/internal.h"

enum { MAGIC_BYTES = 4, LEAST_BYTES = 12, FOOTER_SHARE = 10 };
/* Once Arrow has read it, a footer takes about this many times its size. */
enum { FOOTER_GROWTH = 16 };

struct parquet_tail {
    uint32_t footer_length;
    char magic[MAGIC_BYTES];
};

static const struct parquet_plugin *plugin;
static struct error load_failure;

/* Arrow's default allocator, mimalloc, can crash once the thread that loaded it has ended. */
void parquet_init(void)
{
    setenv("ARROW_DEFAULT_MEMORY_POOL", "system", 1);
}

/* The plug-in is beside the program where it was built, and in ../lib/cutover once installed. */
static void load_plugin(void)
{
    static const char *const folders[] = {"", "/../lib/cutover"};
    error_fill(
        &load_failure, ERROR_SETUP,
        "this build cannot read Parquet; install Apache Arrow's libparquet-dev, or "
        "python3-pip for the build to download it, and build with -DCUTOVER_WITH_PARQUET=ON");
    char *program = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; program && !plugin && i < COUNT_OF(folders); i++) {
        char *path = mem_format("%.*s%s/cutover-parquet.so", (int)(strrchr(program, '/') - program),
                                program, folders[i]);
        if (access(path, F_OK) == 0) {
            void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
            plugin = library ? dlsym(library, PARQUET_PLUGIN_SYMBOL) : NULL;
            if (!plugin)
                error_fill(&load_failure, ERROR_SETUP,
                           "the Parquet plug-in cannot be loaded: %s; if pip installed cutover, "
                           "install it again with the extra [parquet]; otherwise install the "
                           "Apache Arrow that it was built with",
                           dlerror());
        }
        free(path);
    }
    free(program);
}

static bool is_magic(const char *bytes)
{
    return memcmp(bytes, "PAR1", MAGIC_BYTES) == 0 || memcmp(bytes, "PARE", MAGIC_BYTES) == 0;
}

static bool read_tail(struct file_bytes *bytes, struct parquet_tail *tail, struct error *err)
{
    uint64_t size = file_bytes_size(bytes);
    *tail = (struct parquet_tail){0};
    bool ok =
        size < LEAST_BYTES || file_bytes_read(bytes, size - sizeof *tail, tail, sizeof *tail, err);
    tail->footer_length = le32toh(tail->footer_length);
    return ok;
}

bool parquet_detect(struct file_bytes *bytes, const char *path, bool *is_parquet, struct error *err)
{
    enum { PAGE_HEADER_START = 0x15 }; /* so that a file that is cut short is known too */
    const char *extension = strrchr(path, '.');
    *is_parquet = extension && strcasecmp(extension, ".parquet") == 0;
    char head[MAGIC_BYTES + 1];
    struct parquet_tail tail;
    if (*is_parquet || file_bytes_size(bytes) < LEAST_BYTES)
        return true;
    if (!file_bytes_read(bytes, 0, head, sizeof head, err))
        return false;
    if (!is_magic(head))
        return true;
    if (!read_tail(bytes, &tail, err))
        return false;
    *is_parquet = head[MAGIC_BYTES] == PAGE_HEADER_START ||
                  (is_magic(tail.magic) && tail.footer_length < file_bytes_size(bytes));
    return true;
}

size_t parquet_memory(const struct source_settings *settings)
{
    return size_max(3 * settings->memory, 8 << 20);
}

bool parquet_failed(struct parquet_file *file, int code, const char *message, struct error *err)
{
    if (file->read_failure.kind) {
        *err = file->read_failure;
        file->read_failure.kind = 0;
        return false;
    }
    if (!file_bytes_check_unchanged(file->bytes, err))
        return false;
    if (code == ENOTSUP)
        return error_set(err, ERROR_READ, "the Parquet file is encrypted; export it unencrypted");
    struct buffer shown = {0};
    text_add_printable(&shown, slice_trim((struct slice){message, strcspn(message, "\n")}));
    error_fill(err, ERROR_READ, "the Parquet file is damaged (%.300s); copy or export it again",
               buffer_text(&shown));
    buffer_free(&shown);
    return false;
}

static bool read_bytes(void *context, uint64_t offset, void *out, size_t length)
{
    struct parquet_file *file = context;
    struct error err;
    if (file_bytes_read(file->bytes, offset, out, length, &err))
        return true;
    file->read_failure = err;
    return false;
}

static bool check_tail(struct parquet_file *file, struct error *err)
{
    struct parquet_tail tail;
    if (!read_tail(file->bytes, &tail, err))
        return false;
    if (!is_magic(tail.magic) || tail.footer_length > file_bytes_size(file->bytes))
        return error_set(err, ERROR_READ,
                         "the file does not end as Parquet does; if it is cut short, copy or "
                         "export it again, and if it is packed, unpack it");
    if (tail.magic[3] == 'E')
        return parquet_failed(file, ENOTSUP, "", err);
    file->footer_memory = FOOTER_GROWTH * (size_t)tail.footer_length;
    size_t limit = parquet_memory(file->settings) / FOOTER_SHARE;
    return tail.footer_length <= limit ||
           error_set(err, ERROR_READ, "the Parquet footer is larger than %s bytes; raise --memory",
                     text_count(limit).text);
}

static bool read_footer(struct parquet_file *file, struct error *err)
{
    struct parquet_input input = {.context = file,
                                  .read = read_bytes,
                                  .size = file_bytes_size(file->bytes),
                                  .memory = file->memory,
                                  .read_size =
                                      file_bytes_is_remote(file->bytes) ? 8 << 20 : 1 << 14};
    struct ArrowSchema schema;
    char message[PARQUET_MESSAGE_SIZE];
    int code = plugin->open(&input, &file->reader, &schema, message);
    if (code)
        return parquet_failed(file, code, message, err);
    file->row = arrow_field_of(&schema, &file->arena);
    schema.release(&schema);
    struct parquet_group group;
    for (size_t i = 0; plugin->group(file->reader, i, &group); i++) {
        file->rows += group.rows;
        file->memory_wanted = size_max(file->memory_wanted, group.memory);
    }
    return true;
}

static bool add_columns(const struct parquet_file *file, struct table *table, struct error *err)
{
    if (file->row.child_count > COLUMN_LIMIT)
        return error_set(err, ERROR_READ, "the file has more than %d columns, the limit",
                         COLUMN_LIMIT);
    for (size_t i = 0; i < file->row.child_count; i++) {
        const struct arrow_field *field = &file->row.children[i];
        if (!text_is_utf8(slice_of(field->name)))
            return error_set(err, ERROR_READ, "a column's name is not UTF-8; rename it");
        table_add_column(table, field->name, field->type_name)->type = field->type;
    }
    table->estimated_rows = file->rows;
    table->has_locators = file->rows < LOCATOR_LIMIT;
    return true;
}

struct parquet_file *parquet_open(struct file_bytes *bytes, const struct source_settings *settings,
                                  size_t memory, struct table *table, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_plugin);
    struct parquet_file *file = mem_alloc(1, sizeof *file);
    *file = (struct parquet_file){
        .plugin = plugin, .bytes = bytes, .settings = settings, .memory = memory};
    if (!plugin)
        *err = load_failure;
    else if (check_tail(file, err) && read_footer(file, err) && add_columns(file, table, err))
        return file;
    error_prefix(err, "%s", table->name);
    parquet_close(file);
    return NULL;
}

void parquet_close(struct parquet_file *file)
{
    if (!file)
        return;
    if (file->reader)
        file->plugin->close(file->reader);
    arena_free(&file->arena);
    free(file);
}

size_t parquet_memory_wanted(const struct parquet_file *file)
{
    return file->memory_wanted + file->footer_memory + (2 << 20);
}
