/* A replayed table's key notes, looked up by the key of a comparison. */
#pragma once

#include "base/spill.h"
#include "compare/observer.h"
#include "engine/topic/disk_hash.h"
#include "engine/topic/materializer.h"

/* The caller sets the first four, and zeroes the rest. It is filled at the first look-up. */
struct note_index {
    struct materializer *state;
    const struct record_field *fields; /* by which it is projected */
    enum side side;                    /* that the replayed table is on */
    const char *work_dir;

    enum doubt unmatched; /* of a note that cannot be looked up by that key */
    const struct layout *layout;
    struct disk_hash *places;
    struct spill *notes;
    struct buffer unwritten, packed;
    struct scratch scratch;
};

/* A key with no note gets a zeroed one. */
bool note_index_find(struct note_index *index, const struct layout *layout,
                     const struct group *group, struct key_note *note, struct error *err);
void note_index_free(struct note_index *index);

/* A replayed cell as the comparison reads it, for that pair. New bytes go in the scratch. */
struct value note_index_project(const struct note_index *index, const struct layout *layout,
                                size_t pair, const struct value *cells, struct scratch *scratch);
/* For a key that has no row, since its last record is a delete. */
void note_annotate(const struct key_note *note, struct value annotations[ANNOTATION_COUNT]);

/* Whichever side the replayed table is on, it has the columns of the source's. */
static inline size_t column_of_pair(const struct layout *layout, size_t pair)
{
    return layout->scanned[SOURCE][pair];
}

static inline size_t key_width(const struct layout *layout)
{
    return layout->key_count ? layout->key_count : layout->pair_count;
}
