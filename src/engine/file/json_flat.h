/* The quick way through a line of JSON Lines: one flat object of known members, with no escapes.
 * Any other line, valid or not, is declined, and left to the full parser. UTF-8 is not checked. */
#pragma once

#include "value/value.h"

struct json_member {
    struct slice name; /* owned */
    /* `"name":`, padded with zeros, and a bit for each of its first bytes. */
    char *key;
    uint32_t key_length, key_mask;
    uint32_t kinds; /* a bit for each enum json_kind that it has held */
    int cell;       /* negative if it is not wanted */
    bool is_document;
    uint64_t first_offset, last_row;
};

struct json_member json_member_named(const char *name);
void json_member_free(struct json_member *member);

/* Each takes one line from `rows`, or gives false. They are whole lines, which FIELD_BLOCK readable
 * bytes follow. `row` is new for each call, and `cells` start as NULLs. */
bool json_flat_note_kinds(struct json_member *members, size_t count, struct slice *rows);
bool json_flat_fill_row(struct json_member *members, size_t count, struct slice *rows, uint64_t row,
                        struct value *cells);

/* Notes the kinds in all the lines, and counts them, if they have only known members, no nested
 * value and no escape. It checks no syntax, which is left to the reading of the rows. */
bool json_flat_skim(struct json_member *members, size_t count, struct slice rows, uint64_t *lines);
