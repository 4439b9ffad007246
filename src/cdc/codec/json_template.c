#include "cdc/codec/json_template.h"

#include <endian.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    TEMPLATE_COUNT = 6,
    TEMPLATE_BYTES = 1 << 18, /* a larger text or tree is not kept */
    WORD = sizeof(uint64_t),
    /* A text that fits earns 1. When the credit is spent, templates rest for some texts. */
    MISS_COST = 3,
    FULL_CREDIT = 60,
    RESTING_TEXTS = 1000,
};

/* In a line of `kcat -J`, a record with its schema is a string that starts and goes on so. */
static const char SCHEMA_START[] = "{\\\"schema\\\":", PAYLOAD_START[] = ",\\\"payload\\\":";

struct template_leaf {
    struct slice before; /* the text since the leaf before: names and punctuation */
    struct json *node;
    /* The schema that its string last started with: as spelled, and without the escapes. */
    struct buffer spelled_start, start;
};

struct json_template {
    struct arena arena;
    struct json *root;
    struct template_leaf *leaves;
    size_t leaf_count;
    struct slice rest; /* the text after the last leaf; data is NULL unless this is a template */
};

struct json_templates {
    struct json_parser *parser;
    struct json_template all[TEMPLATE_COUNT]; /* the last used is first */
    struct buffer scalars;
    int credit, resting;
};

/* Where a text is read, and where its scalars are copied to. `out` has WORD bytes to spare. */
struct scalar_copy {
    const char *at, *end;
    char *out;
};

struct json_templates *json_templates_new(void)
{
    struct json_templates *templates = mem_alloc(1, sizeof *templates);
    templates->parser = json_parser_new();
    templates->credit = FULL_CREDIT;
    return templates;
}

static void forget(struct json_template *template)
{
    for (size_t i = 0; i < template->leaf_count; i++) {
        buffer_free(&template->leaves[i].spelled_start);
        buffer_free(&template->leaves[i].start);
    }
    free(template->leaves);
    arena_reset(&template->arena);
    *template = (struct json_template){.arena = template->arena};
}

void json_templates_free(struct json_templates *templates)
{
    if (!templates)
        return;
    for (size_t i = 0; i < TEMPLATE_COUNT; i++) {
        forget(&templates->all[i]);
        arena_free(&templates->all[i].arena);
    }
    json_parser_free(templates->parser);
    buffer_free(&templates->scalars);
    free(templates);
}

/* Making a template of a valid text. */

static void add_leaves(struct json_template *template, struct json *node)
{
    if (node->kind != JSON_OBJECT && node->kind != JSON_ARRAY)
        ARRAY_PUSH(template->leaves, template->leaf_count)->node = node;
    for (struct json *child = node->first; child; child = child->next)
        add_leaves(template, child);
}

/* Of a name or a scalar. */
static const char *end_of_token(const char *at)
{
    if (*at != '"')
        return at + strcspn(at, ",]} \t\r\n");
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

static void learn(struct json_template *template, struct slice given)
{
    struct slice text = arena_copy(&template->arena, given);
    const char *at = text.data;
    add_leaves(template, template->root);
    for (size_t i = 0; i < template->leaf_count; i++) {
        const char *before = at, *token;
        do {
            token = at + strspn(at, "{}[],: \t\r\n");
            at = end_of_token(token);
        } while (at[strspn(at, " \t\r\n")] == ':');
        template->leaves[i].before = (struct slice){before, (size_t)(token - before)};
    }
    template->rest = slice_from(text, (size_t)(at - text.data));
}

/* Filling one in. Whatever is unusual, such as a \u escape, does not fit, and goes to the parser.
 */

static inline bool have_same_ends(const char *a, const char *b, size_t length, size_t size)
{
    return memcmp(a, b, size) == 0 && memcmp(a + length - size, b + length - size, size) == 0;
}

/* Most pieces are short, and a memcmp of a constant size needs no call. */
static inline bool starts_with(const char *text, struct slice wanted)
{
    if (wanted.length < 4 || wanted.length > 32)
        return memcmp(text, wanted.data, wanted.length) == 0;
    if (wanted.length >= 16)
        return have_same_ends(text, wanted.data, wanted.length, 16);
    return wanted.length >= 8 ? have_same_ends(text, wanted.data, wanted.length, 8)
                              : have_same_ends(text, wanted.data, wanted.length, 4);
}

static inline bool skip_exactly(struct scalar_copy *copy, struct slice wanted)
{
    if ((size_t)(copy->end - copy->at) < wanted.length || !starts_with(copy->at, wanted))
        return false;
    copy->at += wanted.length;
    return true;
}

/* The first byte of the next eight is the lowest. Zeros follow the end. */
static inline uint64_t load_word(const char *at, const char *end)
{
    uint64_t word = 0;
    if (end - at >= WORD) {
        memcpy(&word, at, WORD);
        return le64toh(word);
    }
    while (end > at)
        word = word << 8 | (uint8_t) * --end;
    return word;
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The lowest bit that is set is in the first byte that is below the limit. */
static inline uint64_t bytes_below(uint64_t word, unsigned limit)
{
    return (word - EACH_BYTE(limit)) & ~word & EACH_BYTE(0x80);
}

/* Copies the word's bytes before the first that `stops` has a bit in, and counts them. */
static inline size_t copy_word(struct scalar_copy *copy, uint64_t word, uint64_t stops)
{
    size_t count = stops ? (size_t)__builtin_ctzll(stops) / 8 : WORD;
    memcpy(copy->out, &(uint64_t){htole64(word)}, WORD);
    copy->at += count;
    copy->out += count;
    return count;
}

/* A string with an escape is likely to be JSON, with many more. Their places repeat from text to
 * text, so a branch for each byte is predicted, and costs less than a search for each. */
static bool copy_escaped(struct scalar_copy *copy, uint64_t *seen)
{
    static const char unescaped[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    const uint8_t *at = (const uint8_t *)copy->at, *end = (const uint8_t *)copy->end;
    char *out = copy->out;
    unsigned bits = 0;
    for (; at < end; at++) {
        unsigned byte = *at;
        if (byte == '\\') {
            if (++at == end || !unescaped[*at])
                return false;
            byte = (uint8_t)unescaped[*at];
        } else if (byte <= '"' && byte != ' ' && byte != '!') {
            break;
        }
        bits |= byte;
        *out++ = (char)byte;
    }
    *seen |= bits;
    copy->at = (const char *)at;
    copy->out = out;
    return true;
}

/* Copies up to a string's closing quote, or the end. */
static inline bool copy_characters(struct scalar_copy *copy)
{
    const char *start = copy->out;
    uint64_t seen = 0;
    for (size_t plain = WORD; plain == WORD;) {
        uint64_t word = load_word(copy->at, copy->end);
        uint64_t stops = bytes_below(word ^ EACH_BYTE('"'), 1) |
                         bytes_below(word ^ EACH_BYTE('\\'), 1) | bytes_below(word, ' ');
        seen |= word;
        plain = copy_word(copy, word, stops);
    }
    if (copy->at < copy->end && *copy->at == '\\' && !copy_escaped(copy, &seen))
        return false;
    if (copy->at < copy->end && *copy->at != '"')
        return false;
    return !(seen & EACH_BYTE(0x80)) ||
           text_is_utf8((struct slice){start, (size_t)(copy->out - start)});
}

static inline void end_text(struct json *node, enum json_kind kind, const char *start,
                            struct scalar_copy *copy)
{
    node->kind = kind;
    node->text = start;
    node->text_length = (uint32_t)(copy->out - start);
    *copy->out++ = '\0';
}

static void remember_schema(struct template_leaf *leaf, struct slice spelled)
{
    const char *mark = memmem(spelled.data, spelled.length, PAYLOAD_START, strlen(PAYLOAD_START));
    if (!mark)
        return;
    spelled.length = (size_t)(mark - spelled.data) + strlen(PAYLOAD_START);
    leaf->spelled_start.length = leaf->start.length = 0;
    buffer_add_slice(&leaf->spelled_start, spelled);
    struct scalar_copy copy = {spelled.data, spelled.data + spelled.length,
                               buffer_reserve(&leaf->start, spelled.length + WORD)};
    copy_characters(&copy);
    leaf->start.length = (size_t)(copy.out - leaf->start.data);
}

/* The rest of a string that starts with the leaf's schema is put after the leaf's copy of that. */
static bool fill_after_schema(struct template_leaf *leaf, struct scalar_copy *copy)
{
    size_t most = (size_t)(copy->end - copy->at);
    struct scalar_copy rest = {copy->at, copy->end, buffer_reserve(&leaf->start, most + WORD)};
    if (!copy_characters(&rest) || rest.at == rest.end)
        return false;
    end_text(leaf->node, JSON_STRING, leaf->start.data, &rest);
    copy->at = rest.at + 1;
    return true;
}

static inline bool fill_string(struct template_leaf *leaf, struct scalar_copy *copy)
{
    const char *spelled = ++copy->at, *start = copy->out;
    if (leaf->start.length && skip_exactly(copy, buffer_slice(&leaf->spelled_start)))
        return fill_after_schema(leaf, copy);
    if (!copy_characters(copy) || copy->at == copy->end)
        return false;
    end_text(leaf->node, JSON_STRING, start, copy);
    struct slice whole = {spelled, (size_t)(copy->at++ - spelled)};
    if (*start == '{' && slice_starts_with(whole, SCHEMA_START))
        remember_schema(leaf, whole);
    return true;
}

static inline bool copy_digits(struct scalar_copy *copy)
{
    const char *start = copy->at;
    for (size_t count = WORD; count == WORD;) {
        uint64_t word = load_word(copy->at, copy->end), values = word ^ EACH_BYTE('0');
        uint64_t stops = ((values + EACH_BYTE(0x80 - 10)) | values) & EACH_BYTE(0x80);
        count = copy_word(copy, word, stops);
    }
    return copy->at > start;
}

static inline bool copy_char(struct scalar_copy *copy, char wanted)
{
    if (copy->at == copy->end || *copy->at != wanted)
        return false;
    *copy->out++ = *copy->at++;
    return true;
}

static inline bool fill_number(struct json *node, struct scalar_copy *copy)
{
    const char *start = copy->out;
    copy_char(copy, '-');
    if (!copy_char(copy, '0') && !copy_digits(copy))
        return false;
    if (copy_char(copy, '.') && !copy_digits(copy))
        return false;
    if (copy_char(copy, 'e') || copy_char(copy, 'E')) {
        if (!copy_char(copy, '-'))
            copy_char(copy, '+');
        if (!copy_digits(copy))
            return false;
    }
    end_text(node, JSON_NUMBER, start, copy);
    return true;
}

static inline bool fill_word(struct json *node, enum json_kind kind, struct slice word,
                             struct scalar_copy *copy)
{
    node->kind = kind;
    node->text = NULL;
    node->text_length = 0;
    return skip_exactly(copy, word);
}

static inline bool fill_leaf(struct template_leaf *leaf, struct scalar_copy *copy)
{
    if (!skip_exactly(copy, leaf->before) || copy->at == copy->end)
        return false;
    switch (*copy->at) {
    case '"':
        return fill_string(leaf, copy);
    case 'n':
        return fill_word(leaf->node, JSON_NULL, slice_of("null"), copy);
    case 't':
        return fill_word(leaf->node, JSON_TRUE, slice_of("true"), copy);
    case 'f':
        return fill_word(leaf->node, JSON_FALSE, slice_of("false"), copy);
    default:
        return fill_number(leaf->node, copy);
    }
}

static bool fill(struct json_template *template, struct slice text, struct buffer *scalars)
{
    if (!template->rest.data)
        return false;
    /* A scalar's NUL takes the place of the punctuation after it. */
    struct scalar_copy copy = {text.data, text.data + text.length,
                               buffer_reserve(scalars, text.length + 1 + WORD)};
    for (size_t i = 0; i < template->leaf_count; i++) {
        if (!fill_leaf(&template->leaves[i], &copy))
            return false;
    }
    return skip_exactly(&copy, template->rest) && copy.at == copy.end;
}

static const struct json *move_to_front(struct json_templates *templates, size_t index)
{
    if (index) {
        struct json_template used = templates->all[index];
        memmove(templates->all + 1, templates->all, index * sizeof used);
        templates->all[0] = used;
    }
    return templates->all[0].root;
}

const struct json *json_templates_parse(struct json_templates *templates, struct slice text)
{
    bool is_tried = !templates->resting && text.length && text.length <= TEMPLATE_BYTES;
    templates->resting -= templates->resting > 0;
    for (size_t i = 0; is_tried && i < TEMPLATE_COUNT; i++) {
        if (fill(&templates->all[i], text, &templates->scalars)) {
            templates->credit += templates->credit < FULL_CREDIT;
            return move_to_front(templates, i);
        }
    }
    templates->credit -= is_tried ? MISS_COST : 0;
    if (templates->credit <= 0) {
        templates->credit = FULL_CREDIT;
        templates->resting = RESTING_TEXTS;
    }
    struct json_template *oldest = &templates->all[TEMPLATE_COUNT - 1];
    forget(oldest);
    json_parse(templates->parser, text, &oldest->arena, &oldest->root);
    if (!oldest->root || !is_tried || oldest->arena.used > TEMPLATE_BYTES)
        return oldest->root;
    learn(oldest, text);
    return move_to_front(templates, TEMPLATE_COUNT - 1);
}
