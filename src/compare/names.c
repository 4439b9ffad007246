#include "compare/names.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/text.h"

struct bare_name {
    char *text;
    bool is_wanted; /* it is of `from` */
    size_t index;
};

static char *bare_text(const char *name)
{
    struct buffer folded = {0};
    text_fold(&folded, slice_of(name), FOLD_CASE);
    char *text = buffer_take(&folded), *end = text;
    for (const char *at = text; *at; at++) {
        if (*at != '_' && *at != ' ')
            *end++ = *at;
    }
    *end = '\0';
    return text;
}

/* What an engine that allows no such signs in a name would call it: SAL$ is SAL_ in BigQuery. */
static char *signless_text(const char *name)
{
    struct buffer folded = {0}, text = {0};
    text_fold(&folded, slice_of(name), FOLD_CASE);
    for (struct slice rest = buffer_slice(&folded); rest.length;) {
        int32_t character = text_take_character(&rest);
        utf8proc_category_t category = utf8proc_category(character);
        bool is_sign = category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO;
        text_add_character(&text, is_sign ? '_' : character);
    }
    buffer_free(&folded);
    return buffer_take(&text);
}

/* Of two names with the same signless_text: "a+" is not "a-". */
static bool have_other_signs(struct slice a, struct slice b)
{
    while (a.length && b.length) {
        int32_t left = text_take_character(&a), right = text_take_character(&b);
        if (left != '_' && right != '_' && utf8proc_tolower(left) != utf8proc_tolower(right))
            return true;
    }
    return false;
}

static int compare_bare_names(const void *a, const void *b)
{
    const struct bare_name *left = a, *right = b;
    int order = strcmp(left->text, right->text);
    return order ? order : right->is_wanted - left->is_wanted;
}

/* `all` has the names of `from` and then those of `to`. Each that is paired becomes NULL. */
static void pair_by(char *(*reduce)(const char *name), const char **all, size_t from_count,
                    size_t total, size_t *partners)
{
    struct bare_name *names = mem_alloc(total + 1, sizeof *names);
    size_t count = 0;
    for (size_t i = 0; i < total; i++) {
        if (all[i])
            names[count++] = (struct bare_name){reduce(all[i]), i < from_count, i};
    }
    qsort(names, count, sizeof *names, compare_bare_names);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *text = names[first].text;
        while (end < count && strcmp(names[end].text, text) == 0)
            end++;
        if (end - first != 2 || !text[strspn(text, "_")] || !names[first].is_wanted ||
            names[first + 1].is_wanted)
            continue;
        size_t from = names[first].index, to = names[first + 1].index;
        if (reduce == signless_text && have_other_signs(slice_of(all[from]), slice_of(all[to])))
            continue;
        partners[from] = to - from_count + 1;
        all[from] = all[to] = NULL;
    }
    for (size_t i = 0; i < count; i++)
        free(names[i].text);
    free(names);
}

void names_pair_alike(const char *const *from, size_t from_count, const char *const *to,
                      size_t to_count, size_t *partners)
{
    size_t total = from_count + to_count;
    const char **all = mem_alloc(total + 1, sizeof *all);
    for (size_t i = 0; i < total; i++)
        all[i] = i < from_count ? from[i] : to[i - from_count];
    pair_by(bare_text, all, from_count, total, partners);
    pair_by(signless_text, all, from_count, total, partners);
    free(all);
}
