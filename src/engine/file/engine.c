/* Files of text or Parquet. This engine has no probe, so it reads any file that no other format
 * claims. */
#include "engine/engine.h"
#include "base/arena_text.h"
#include "engine/connection_type.h"
#include "engine/file/internal.h"
#include "engine/file/parquet/parquet.h"
#include "net/bucket.h"

static bool add_endpoint(struct buffer *url, const struct json *fields, struct error *err)
{
    const char *path = json_text(fields, "file_path");
    if (!text_is_one_of(json_text(fields, "file_type"), "csv json parquet") || !*path ||
        (strstr(path, "://") && !bucket_is_url(path)))
        return error_set(
            err, ERROR_USAGE,
            "a FileSystem connection must have --file-type csv, json or parquet, and a "
            "--file-path that is local, or at gs:// or s3://; convert or download the "
            "file");
    buffer_addf(url, "%s%s", source_has_scheme(path) ? "./" : "", path);
    return true;
}

static const struct connection_type connection = {
    .name = "FileSystem",
    .fields = "table_name file_path file_type file_format",
    .add_endpoint = add_endpoint,
};

const struct engine csv_engine = {
    .name = "csv",
    .init = parquet_init,
    .connection = &connection,
    .source = &file_ops,
};
