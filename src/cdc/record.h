/* One change record, whichever connector and converter wrote it. */
#pragma once

#include "cdc/codec/converter.h"
#include "cdc/connector/connector.h"
#include "cdc/generation.h"
#include "cdc/position.h"

enum operation {
    OPERATION_READ, /* a snapshot's row */
    OPERATION_CREATE,
    OPERATION_UPDATE, /* also a flat row that names no operation */
    OPERATION_DELETE,
    OPERATION_TOMBSTONE,
    OPERATION_TRUNCATE,
    OPERATION_MESSAGE, /* concerns no row */
};

const char *operation_name(enum operation operation);

static inline bool operation_has_new_row(enum operation operation)
{
    return operation == OPERATION_READ || operation == OPERATION_CREATE ||
           operation == OPERATION_UPDATE;
}

static inline bool operation_removes_row(enum operation operation)
{
    return operation == OPERATION_DELETE || operation == OPERATION_TOMBSTONE;
}

/* Whether the row existed before; the record may still lack its image. */
static inline bool operation_has_old_row(enum operation operation)
{
    return operation == OPERATION_UPDATE || operation_removes_row(operation);
}

/* Whether it carries an image of a row. */
static inline bool operation_has_image(enum operation operation)
{
    return operation_has_new_row(operation) || operation == OPERATION_DELETE;
}

/* Debezium's router adds this field to the keys of tables that share a topic. By default its value
 * is the table's own topic, PREFIX.SCHEMA.TABLE. */
#define TABLE_IDENTIFIER "__dbz__physicalTableIdentifier"

/* `capture` adds this header if a real value is spelled like the placeholder. */
#define LITERAL_HEADER "__cutover.literal"
/* And this one to an insert whose key is deferrable, so that another row may still have it. */
#define DEFERRABLE_HEADER "__cutover.deferrable"
/* Debezium's form drops the trailing zeros of a number that has no declared scale. This header
 * gives such values as text: {"before": {...}, "after": {"price": "1.50"}}. */
#define ZEROS_HEADER "__cutover.zeros"

/* It borrows from its reader and its log record. A slice that the record does not give is empty. */
struct change {
    enum operation operation;
    enum record_format format;
    struct position position;
    struct record_id id; /* zero unless it `has_id` */
    bool has_id;
    struct change_order source_order; /* by its source fields, even if its position is exact */
    struct document key, before, after;
    struct slice text_key; /* instead of `key`, if it is not JSON or Avro */
    struct slice database, schema, table;
    bool key_names_table; /* by TABLE_IDENTIFIER, so that its tombstone does too */
    bool is_incremental, starts_snapshot, ends_snapshot;
    bool has_no_placeholders; /* so a value that looks like one is real */
    bool has_deferrable_key;
    bool names_other_key; /* a header marks it as half of a key change */
    bool may_change_key;  /* it may be the delete or the create of a key change */
};

/* How its values are encoded. */
const struct encoding *change_encoding(const struct connector *connector,
                                       const struct change *change);

/* Whether a flat row's field is the connector's and not the table's. */
bool field_is_metadata(const struct connector *connector, enum record_format format,
                       struct slice name);

/* One thread at a time. */
struct change_reader {
    const struct connector *connector;
    struct converter *keys, *values;
    struct arena arena;
};

/* The connector and the registry, which may be NULL, are borrowed. */
void change_reader_init(struct change_reader *reader, const struct connector *connector,
                        struct registry *registry);
void change_reader_free(struct change_reader *reader);
/* The change lives until the next call. Errors are as converter_read's. */
bool change_read(struct change_reader *reader, const struct log_record *record,
                 struct change *change, struct error *err);
/* A record of a LOB topic: `after` is the LOB itself, and `key` its row's. */
bool change_read_lob(struct change_reader *reader, const struct log_record *record,
                     struct change *change, struct error *err);
