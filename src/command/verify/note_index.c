#include "command/verify/note_index.h"

enum { WRITE_BYTES = 1 << 16 };

struct value note_index_project(const struct note_index *index, const struct layout *layout,
                                size_t pair, const struct value *cells, struct scratch *scratch)
{
    const struct materializer_summary *summary = materializer_summary(index->state);
    size_t column = column_of_pair(layout, pair);
    struct field_traits traits = summary->traits[column];
    traits.seen &= ~(unsigned)FIELD_TRUNCATED;
    return field_project(&index->fields[column], traits, cells[column], scratch);
}

static bool write_notes(struct note_index *index, struct error *err)
{
    struct slice notes = buffer_slice(&index->unwritten);
    index->unwritten.length = 0;
    return !notes.length || spill_append(index->notes, notes, err);
}

static bool add_note(void *context, const struct key_note *note, const struct value *cells,
                     struct error *err)
{
    struct note_index *index = context;
    const struct layout *layout = index->layout;
    const struct materializer_summary *summary = materializer_summary(index->state);
    index->packed.length = 0;
    arena_reset(&index->scratch.arena);
    for (size_t i = 0; i < key_width(layout); i++) {
        size_t column = column_of_pair(layout, i);
        bool is_identifying =
            !(summary->conditions & CONDITION_KEYED) || summary->traits[column].seen & FIELD_IN_KEY;
        if (note->doubt && (!is_identifying || cells[column].kind == VALUE_UNKNOWN))
            index->unmatched = note->doubt;
        if (!is_identifying && note_allows_others(note))
            index->unmatched = DOUBT_WINDOW;
        struct value raw = note_index_project(index, layout, i, cells, &index->scratch);
        struct value canonical =
            rule_read(&layout->pairs[i].rules[index->side], &raw, &index->scratch);
        value_pack(&index->packed, &canonical);
    }
    uint64_t place = spill_size(index->notes) + index->unwritten.length;
    struct disk_hash_value kept = {place, note->doubt};
    buffer_add(&index->unwritten, note, sizeof *note);
    if (!disk_hash_add(index->places, hash_128(buffer_slice(&index->packed)), &kept, err))
        return false;
    /* An earlier note with the same key was kept instead. */
    if (note->doubt && kept.second == DOUBT_NONE)
        index->unmatched = note->doubt;
    else if (kept.first != place && note_allows_others(note))
        index->unmatched = DOUBT_WINDOW;
    return index->unwritten.length < WRITE_BYTES || write_notes(index, err);
}

bool note_index_find(struct note_index *index, const struct layout *layout,
                     const struct group *group, struct key_note *note, struct error *err)
{
    uint64_t count = materializer_note_count(index->state);
    *note = (struct key_note){0};
    if (!count)
        return true;
    if (!index->places) {
        index->layout = layout;
        index->places = disk_hash_new(count, index->work_dir);
        index->notes = spill_new(index->work_dir);
        if (!materializer_visit_notes(index->state, add_note, index, err) ||
            !write_notes(index, err))
            return false;
    }
    index->packed.length = 0;
    for (size_t i = 0; i < key_width(layout); i++)
        value_pack(&index->packed,
                   &group->rows[group->counts[SOURCE] ? SOURCE : TARGET].canonical[i]);
    struct disk_hash_value place;
    bool is_found;
    return disk_hash_find(index->places, hash_128(buffer_slice(&index->packed)), &place, &is_found,
                          err) &&
           (!is_found || spill_read(index->notes, place.first, note, sizeof *note, err));
}

void note_index_free(struct note_index *index)
{
    disk_hash_free(index->places);
    spill_free(index->notes);
    buffer_free(&index->unwritten);
    buffer_free(&index->packed);
    scratch_free(&index->scratch);
}

void note_annotate(const struct key_note *note, struct value annotations[ANNOTATION_COUNT])
{
    annotations[ANNOTATION_PARTITION] = value_integer(note->partition);
    annotations[ANNOTATION_OFFSET] = value_integer(note->offset);
    annotations[ANNOTATION_OPERATION] = value_text(slice_of(operation_name(OPERATION_DELETE)));
}
