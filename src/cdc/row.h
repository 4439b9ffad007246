/* From a change record to the cells of a table's row, for `apply` and `verify` alike: which field
 * is which column, which are metadata or unknown, and what the key is. */
#pragma once

#include "base/hash.h"
#include "cdc/cell_mark.h"
#include "cdc/codec/field.h"
#include "cdc/record.h"

#define NO_COLUMN SIZE_MAX
enum { UNKNOWN_FIELD_LIMIT = 100 };

struct cdc_row;

/* The caller converts values: `apply` to what its target can hold, `verify` for comparing. */
struct cdc_row_ops {
    /* The row is to be written. Metadata and generated columns are then not read, and a key that is
     * sent as text is taken apart. */
    bool writes;
    /* A placeholder gives MARK_PLACEHOLDER. The cell may be left as it is. */
    bool (*read_field)(void *context, size_t column, struct document field, bool is_key,
                       struct value *cell, struct error *err);
    /* From text or bytes that are decoded already. */
    bool (*read_value)(void *context, size_t column, struct value raw, struct value *cell,
                       struct error *err);
    /* Calls cdc_row_add_key_column for each column of the table's own key, or the user's. */
    bool (*declare_key)(void *context, struct error *err);
    /* Optional: gives an unknown field a column, and calls cdc_row_set_columns. */
    bool (*add_column)(void *context, struct slice name, struct document field, struct error *err);
};

/* The columns of one list of fields, which most records share with the one before. */
struct cdc_row_layout {
    struct cdc_row_binding {
        struct slice name; /* owned */
        size_t column;     /* or NO_COLUMN */
        bool is_unknown;   /* it has no column, and is not metadata */
    } *bindings;
    size_t count;
    enum record_format format;
    uint64_t hash;          /* of the columns, in any order */
    bool has_unknown_field; /* that has yet to be noted */
};

/* The caller sets the first five, and zeroes the rest. One thread at a time. */
struct cdc_row {
    const struct cdc_row_ops *ops;
    void *context;
    const struct connector *connector;
    struct field_reader *values; /* cells live until its arena is reset */
    /* Optional: whether a column stands for a field whose name the table could not have. */
    bool (*stands_for)(const char *column, const char *field);

    const struct record_field *fields;
    char **field_names; /* what the connector calls each column */
    size_t column_count;
    struct cdc_row_layout key_layout, before_layout, after_layout;

    /* Of the last record, by column. A cell that it did not give is MARK_ABSENT. */
    struct value *before, *after;
    struct value *key_cells; /* as the record's own key gives them */
    size_t *key, key_count;  /* ascending columns */
    uint128 opaque_key;      /* a hash of the parts of the key that are in no cell, as a ROWID */
    bool has_before;         /* the old row was needed, and is in `before` */
    uint64_t layout;         /* a hash of the columns that its last image had */
};

/* The value of a LOB topic's record. An NCLOB is sent as UTF-16, and nothing in its record says so.
 */
struct cdc_lob {
    size_t column;
    bool is_nclob;
};

/* `fields` is borrowed. Columns keep their places, and may only be added. */
void cdc_row_set_columns(struct cdc_row *row, const struct record_field *fields, size_t count);
void cdc_row_free(struct cdc_row *row);
/* Reads a change of a row, but not a tombstone with no key. `lob` is NULL in a topic of rows. */
bool cdc_row_read(struct cdc_row *row, const struct change *change, const struct cdc_lob *lob,
                  struct error *err);
void cdc_row_add_key_column(struct cdc_row *row, size_t column);
/* By its own name or the connector's, or else in any letter case, or as `stands_for` says;
 * NO_COLUMN if there is none. */
size_t cdc_row_find_column(const struct cdc_row *row, const char *name);
/* Adds the fields of the last `after` that are neither columns nor metadata. */
void cdc_row_note_unknown_fields(struct cdc_row *row, struct strings *names);
/* Keeps the list sorted, distinct and within UNKNOWN_FIELD_LIMIT, whatever the order of calls. */
void unknown_fields_add(struct strings *names, const char *name);

/* A hash of a change's position, operation and images, which its duplicates share. The time at
 * which a flat row was sent is left out. */
uint128 change_hash(const struct connector *connector, const struct change *change, uint64_t salt,
                    struct buffer *scratch);

/* A hash of `before` or `after`, as the connector spelled it. */
uint64_t change_image_hash(const struct connector *connector, const struct change *change,
                           struct document image);

/* Unlike document_member, a null keeps its schema, from which a column may be made. */
static inline struct document member_with_schema(struct document parent, const struct json *member,
                                                 size_t index)
{
    return (struct document){member->kind == JSON_NULL ? NULL : member,
                             schema_find_field(parent.schema, json_name(member), index)};
}

/* row_key.c */

enum key_form {
    KEY_FORM_NONE,
    KEY_FORM_STRUCT,      /* a field for each column */
    KEY_FORM_TEXT_STRUCT, /* "Struct{a=1,b=2}", from a StringConverter */
    KEY_FORM_BARE,        /* one value, or several joined as text */
};

enum key_form change_key_form(const struct change *change);
/* Whether a field of the key only repeats the table that the envelope names. In a flat row it tells
 * apart the rows of tables that share a topic, and so is part of the key. */
bool key_field_is_redundant(const struct change *change, const char *name);
/* Splits a KEY_FORM_TEXT_STRUCT into an object of texts. A value may itself contain ",name=", so
 * the row's image decides where it ends; with no image, the columns in `row->key` do. */
bool cdc_row_split_key(struct cdc_row *row, const struct change *change, struct document *key,
                       struct error *err);
/* Within this module. */
bool cdc_row_read_key(struct cdc_row *row, const struct change *change, struct error *err);
bool cdc_row_bind(struct cdc_row *row, struct cdc_row_layout *layout, struct document object,
                  enum record_format format, struct error *err);
