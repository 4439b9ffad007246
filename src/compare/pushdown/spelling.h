/* The one spelling of a row that servers and our own code both hash.
 *
 * Each field is a separator and then its value in the pair's form (see engine/pushdown.h), the mark
 * of NULL, or the mark of a value that has no spelling. That last mark names its side, so such a
 * row never agrees with the other side. The separator and the marks hold the salt, which is drawn
 * after the snapshots were taken: no value can imitate them, and no data can be chosen to collide.
 */
#pragma once

#include "compare/reader.h"
#include "engine/pushdown.h"

enum { SALT_LENGTH = 12, WORD_BITS = 60 };
#define KEY_MULTIPLIER UINT64_C(2654435761)

/* What a row's bucket is computed from. Rows with equal keys always share one. */
enum bucket_basis {
    BUCKET_BY_INTEGERS, /* arithmetic on the key, which costs a server little */
    BUCKET_BY_KEY,      /* the first word of the key's digest */
    BUCKET_BY_ROW,      /* the same of the row's, where there is no key */
};

struct row_spelling {
    const struct layout *layout;
    enum spelling_form *forms; /* for each pair */
    enum bucket_basis basis;
    uint32_t bucket_count; /* a prime */
    char salt[SALT_LENGTH + 1];
    char separator[SALT_LENGTH + 2], null_mark[SALT_LENGTH + 2], unspelled[2][SALT_LENGTH + 3];
};

/* False if the pair's values have no spelling. */
bool spelling_choose_form(const struct layout *layout, size_t pair, enum spelling_form *form);
bool spelling_draw_salt(struct row_spelling *spelling, struct error *err);

struct row_hash {
    uint32_t bucket;
    uint64_t words[2];
};

/* `text` is room to work in. */
struct row_hash spelling_hash_row(const struct row_spelling *spelling, const struct rows *rows,
                                  size_t row, struct buffer *text);
