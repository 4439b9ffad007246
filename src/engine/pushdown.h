/* What --pushdown needs of an engine: SQL that spells a value as compare/pushdown/spelling.c does,
 * and that hashes and sums the text. All patterns have @ for their operand.
 *
 * A pattern must never give one text for two values that a scan tells apart. If it cannot spell a
 * value it gives NULL, and that row is streamed. */
#pragma once

#include "engine/dialect.h"

enum spelling_form {
    FORM_OF_TEXT,   /* its UTF-8 */
    FORM_OF_NUMBER, /* -0.5, 100, NaN, Infinity: no exponent or spare zero. A boolean is 0 or 1 */
    FORM_OF_FLOAT,  /* the 64 bits of the double, in lower-case hex; one zero and one NaN */
    FORM_OF_TIMESTAMP, /* 2025-04-07 10:00:00.5, in UTC; 0044-03-15 00:00:00 BC; -infinity */
    FORM_OF_TIME,      /* 10:00:00.5, -838:00:00 */
    FORM_OF_BYTES,     /* lower-case hex */
    FORM_OF_UUID,      /* the same, of its 16 bytes */
    FORM_AS_READ,      /* the text that a scan gives, for JSON, arrays and the like */
};

/* 2 to the 60th: a word is 15 hex digits of a digest, and sums are taken modulo this. */
#define PUSHDOWN_WORD_END "1152921504606846976"
/* This many consecutive integer keys share a bucket, as changes often come in runs. */
#define PUSHDOWN_RUN "16"
enum { KEYS_IN_RUN = 16 };

/* A regular expression for the usual spelling. */
#define PUSHDOWN_UUID_PATTERN "^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"

struct pushdown_sql {
    /* The pattern for a value that is not NULL; NULL if the column has no spelling in that form. */
    const char *(*spelling)(const struct table *table, const struct column *column,
                            enum spelling_form form);
    const char *is_null;  /* of a column */
    const char *is_empty; /* of a spelling */
    const char *trimmed;  /* a spelling without its trailing spaces */
    /* Texts, none of them NULL, joined by the separator @. It is NULL or fails if it is too long.
     */
    const char *join_start, *join_between, *join_end;
    const char *digest;   /* the SHA-256 of a text, in any form that the words take */
    const char *words[2]; /* its first and second 15 hex digits, as integers */
    const char *sum;      /* of words, exactly, modulo PUSHDOWN_WORD_END */
    const char *run;      /* a small whole number divided by PUSHDOWN_RUN, rounded down */

    /* All of these are optional. */
    /* The pattern that turns a text into its UTF-8, if the digest takes bytes. */
    const char *(*utf8)(const struct table *table);
    const char *unmerged; /* ends a subquery whose columns must be computed only once */
    size_t longest_join;  /* more texts are joined in nested steps, so a join must never be NULL */
    size_t longest_list;  /* for IN */
    bool enforces_keys;   /* a table's declared key never repeats */
    /* Appends what follows a table's name so that a query reads it in the source's snapshot. */
    void (*add_snapshot)(struct buffer *out, const struct table *table);
};
