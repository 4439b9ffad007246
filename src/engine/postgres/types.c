#include "engine/postgres/postgres.h"

enum modifier { MODIFIER_NONE, MODIFIER_LENGTH, MODIFIER_BITS, MODIFIER_DIGITS, MODIFIER_SECONDS };

/* A type that is not here is compared by its text. */
static const struct known_type {
    Oid oid;
    enum wire wire;
    struct type type;
    enum modifier modifier;
} known_types[] = {
    {16, WIRE_BOOLEAN, {.family = FAMILY_BOOLEAN}, MODIFIER_NONE},
    {17, WIRE_BYTES, {.family = FAMILY_BYTES, .notation = NOTATION_ESCAPED_BYTES}, MODIFIER_NONE},
    {20, WIRE_INTEGER, {.family = FAMILY_NUMBER, .integer_bits = 64}, MODIFIER_NONE},
    {21, WIRE_INTEGER, {.family = FAMILY_NUMBER, .integer_bits = 16}, MODIFIER_NONE},
    {23, WIRE_INTEGER, {.family = FAMILY_NUMBER, .integer_bits = 32}, MODIFIER_NONE},
    {25, WIRE_TEXT, {.family = FAMILY_TEXT}, MODIFIER_NONE},
    {26 /* oid */,
     WIRE_PRINTED_INDEXED,
     {.family = FAMILY_NUMBER,
      .integer_bits = 32,
      .is_unsigned = true,
      .may_name_large_object = true},
     MODIFIER_NONE},
    {114, WIRE_TEXT, {.family = FAMILY_JSON}, MODIFIER_NONE},
    {700, WIRE_FLOAT, {.family = FAMILY_NUMBER, .float_bits = 32}, MODIFIER_NONE},
    {701, WIRE_FLOAT, {.family = FAMILY_NUMBER, .float_bits = 64}, MODIFIER_NONE},
    {790,
     WIRE_NUMERIC,
     {.family = FAMILY_NUMBER, .is_money = true, .has_scale = true, .precision = 19, .scale = 2},
     MODIFIER_NONE},
    {1042, WIRE_TEXT, {.family = FAMILY_TEXT, .is_padded = true}, MODIFIER_LENGTH},
    {1043, WIRE_TEXT, {.family = FAMILY_TEXT}, MODIFIER_LENGTH},
    {1082, WIRE_DATE, {.family = FAMILY_TIMESTAMP, .is_date = true}, MODIFIER_NONE},
    {1083, WIRE_TIME, {.family = FAMILY_TIME}, MODIFIER_SECONDS},
    {1114, WIRE_TIMESTAMP, {.family = FAMILY_TIMESTAMP}, MODIFIER_SECONDS},
    {1184, WIRE_INSTANT, {.family = FAMILY_TIMESTAMP, .is_zoned = true}, MODIFIER_SECONDS},
    {1186, WIRE_PRINTED_INDEXED, {.family = FAMILY_INTERVAL}, MODIFIER_SECONDS},
    {1266, WIRE_PRINTED_INDEXED, {.family = FAMILY_TIME, .is_zoned = true}, MODIFIER_SECONDS},
    {1560, WIRE_PRINTED_INDEXED, {.family = FAMILY_TEXT, .is_bits = true}, MODIFIER_BITS},
    {1562, WIRE_PRINTED_INDEXED, {.family = FAMILY_TEXT, .is_bits = true}, MODIFIER_BITS},
    {1700, WIRE_NUMERIC, {.family = FAMILY_NUMBER}, MODIFIER_DIGITS},
    {2950, WIRE_BYTES, {.family = FAMILY_UUID}, MODIFIER_NONE},
    {3802, WIRE_JSONB, {.family = FAMILY_JSON}, MODIFIER_NONE},
};

static const struct {
    Oid oid;
    enum notation notation;
} notations[] = {
    {142, NOTATION_XML},
    {600, NOTATION_POINT},
    {602, NOTATION_PATH},
    {3908, NOTATION_TIMESTAMP_RANGE},
    {3910, NOTATION_INSTANT_RANGE},
    {3912, NOTATION_DATE_RANGE},
    {4533, NOTATION_TIMESTAMP_RANGE}, /* the multiranges */
    {4534, NOTATION_INSTANT_RANGE},
    {4535, NOTATION_DATE_RANGE},
};

static void apply_modifier(struct type *type, enum modifier kind, int modifier)
{
    enum { HEADER = 4, SCALE_SIGN = 1024 };
    if (kind == MODIFIER_SECONDS) {
        type->has_scale = true;
        type->scale = (modifier & 0xffff) < 6 ? modifier & 0xffff : 6;
    } else if (kind == MODIFIER_LENGTH && modifier >= HEADER) {
        type->length = modifier - HEADER;
    } else if (kind == MODIFIER_BITS && modifier > 0) {
        type->length = modifier;
    } else if (kind == MODIFIER_DIGITS && modifier >= HEADER) {
        type->has_scale = true;
        type->precision = (modifier - HEADER) >> 16;
        type->scale = (((modifier - HEADER) & 0x7ff) ^ SCALE_SIGN) - SCALE_SIGN;
    }
}

void postgres_classify(struct column *column, Oid type, int modifier, bool is_array,
                       bool is_indexed)
{
    column->type = (struct type){.family = FAMILY_TEXT};
    column->code = is_indexed ? WIRE_PRINTED_INDEXED : WIRE_PRINTED;
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        if (known_types[i].oid != type)
            continue;
        column->type = known_types[i].type;
        column->code = known_types[i].wire;
        /* An oid has no arithmetic, and takes a negative number for a large one. */
        column->no_pushdown = column->type.is_unsigned;
        apply_modifier(&column->type, known_types[i].modifier, modifier);
    }
    for (size_t i = 0; i < COUNT_OF(notations); i++) {
        if (notations[i].oid == type)
            column->type.notation = notations[i].notation;
    }
    column->no_pushdown |= column->type.notation == NOTATION_XML;
    column->type.is_array = is_array;
    if (is_array)
        column->code = WIRE_PRINTED;
}

/* A cast to text is not always what the type prints, and IS NULL is true of a row of NULLs. A
 * database's own function of the same name would be chosen if it took the column's very type. */
void postgres_add_selected(struct buffer *out, const struct column *column)
{
    /* xml prints itself without its declaration, which is part of the stored value. */
    if (column->type.notation == NOTATION_XML && !column->type.is_array) {
        sql_add_name(out, column->name);
        buffer_add_text(out, "::text");
        return;
    }
    bool is_printed = column->code <= WIRE_PRINTED_INDEXED;
    if (is_printed) {
        buffer_add_text(out, "CASE WHEN pg_catalog.num_nulls(");
        sql_add_name(out, column->name);
        buffer_add_text(out, ") = 0 THEN pg_catalog.format('%s', ");
    }
    sql_add_name(out, column->name);
    if (column->type.is_money)
        buffer_add_text(out, column->type.is_array ? "::numeric[]" : "::numeric");
    if (is_printed)
        buffer_add_text(out, ") END");
}
