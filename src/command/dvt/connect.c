#include "command/dvt/connect.h"

#include "base/arena_text.h"
#include "base/process.h"
#include "engine/file_source.h"

struct source *connection_open(struct arena *arena, const struct connection *connection,
                               const struct compare_settings *settings, enum side side,
                               struct error *err)
{
    struct source_settings *kept = arena_array(arena, 1, sizeof *kept);
    *kept = compare_source_settings(settings, side, connection->endpoint);
    kept->password = connection->password;
    struct source *source = source_open(kept, err);
    process_guard();
    if (!source || file_source_set_format(source, connection->file_format, err))
        return source;
    source_close(source);
    return NULL;
}
