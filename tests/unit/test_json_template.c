/* A template must give what the parser gives, for valid and for damaged texts. */
#include <stdlib.h>

#include "cdc/codec/json_template.h"
#include "check.h"

/* Each "@" is a scalar. */
static const char *const shapes[] = {
    "{\"before\":@,\"after\":{\"id\":@,\"a\\\"b\":@,\"\":[@,@]},\"op\":@}",
    " { \"id\" : @ ,\t\"id\":[[],{},@] }\r\n",
    "{\"key\":@,\"payload\":@}",
    "{\"key\":@,\"payload\":@,\"more\":@}",
    "[@,@]",
    "@",
    "{}"};
static const char *const scalars[] = {
    "null",
    "true",
    "false",
    "0",
    "-0",
    "7",
    "12345678",
    "-1798230585934158090",
    "0.5",
    "1e5",
    "1.25E-300",
    "2e+12345678901234567890",
    "\"\"",
    "\"1234567\"",
    "\"12345678\"",
    "\"a:b\"",
    "\"[null,\\\"1\\\"]\\\\\"",
    "\"\\b\\f\\n\\r\\t\\/\"",
    "\"\u00e9\u20ac and \U0001F600\"",
    "\"{\\\"schema\\\":{\\\"\u00e9\\\":1},\\\"payload\\\":\"",
    "\"{\\\"schema\\\":{\\\"\u00e9\\\":1},\\\"payload\\\":{\\\"a\\\":\\\"\u20ac\\\"}}\"",
    "\"{\\\"schema\\\":null,\\\"payload\\\":2}\"",
    "\"{\\\"schema\\\":\""};
static const char *const damage[] = {
    "",     "\"",   "\\",   ",",    ":",       " ",       "\t",      "0",  "9",    "/",
    "-",    "+",    ".",    "e",    "n",       "}",       "]",       "[",  "\x1f", "\x7f",
    "\x80", "\xb5", "\xc3", "\xff", "\\u0000", "\\ud83d", "\\u00e9", "\\x"};

static void assert_same(const struct json *a, const struct json *b)
{
    for (; a && b; a = a->next, b = b->next) {
        assert_int_equal(a->kind, b->kind);
        assert_true(slice_equal(json_name(a), json_name(b)));
        assert_int_equal(!a->text, !b->text);
        assert_int_equal(a->text_length, b->text_length);
        if (a->text && b->text)
            assert_memory_equal(a->text, b->text, a->text_length + 1);
        assert_same(a->first, b->first);
    }
    assert_true(!a && !b);
}

static void add_text(struct buffer *out, const char *shape, uint64_t *seed)
{
    for (; *shape; shape++) {
        if (*shape == '@')
            buffer_add_text(out, scalars[next_random(seed) % COUNT_OF(scalars)]);
        else
            buffer_add_char(out, *shape);
    }
}

/* Replaces a byte, inserts some, or cuts the text short. */
static void add_damaged(struct buffer *out, struct slice text, uint64_t *seed)
{
    size_t place = next_random(seed) % text.length, kind = next_random(seed) % 5;
    const char *bytes = damage[next_random(seed) % COUNT_OF(damage)];
    buffer_add(out, text.data, place);
    buffer_add(out, bytes, strlen(bytes) + (next_random(seed) % 50 == 0));
    if (kind)
        buffer_add_slice(out, slice_from(text, place + kind % 2));
}

static bool check(struct json_templates *templates, struct json_parser *parser, struct slice text)
{
    /* With no byte to spare, so that the sanitizer sees a read past the end. */
    char *exact = memcpy(mem_resize(NULL, text.length + !text.length), text.data, text.length);
    struct arena arena = {0};
    struct json *wanted;
    json_parse(parser, text, &arena, &wanted);
    const struct json *found = json_templates_parse(templates, (struct slice){exact, text.length});
    free(exact);
    assert_same(found, wanted);
    arena_free(&arena);
    return wanted != NULL;
}

TEST(agrees_with_the_parser)
{
    uint64_t seed = 1;
    struct json_parser *parser = json_parser_new();
    struct buffer text = {0}, damaged = {0};
    size_t refused = 0;
    /* Rounds are short, as much damage makes the templates rest. */
    for (int round = 0; round < 1500; round++) {
        struct json_templates *templates = json_templates_new();
        for (int i = 0; i < 20; i++) {
            text.length = damaged.length = 0;
            add_text(&text, shapes[(round + next_random(&seed) % 2) % COUNT_OF(shapes)], &seed);
            assert_true(check(templates, parser, buffer_slice(&text)));
            add_damaged(&damaged, buffer_slice(&text), &seed);
            refused += !check(templates, parser, buffer_slice(&damaged));
        }
        json_templates_free(templates);
    }
    assert_true(refused > 10000);
    buffer_free(&text);
    buffer_free(&damaged);
    json_parser_free(parser);
}

TEST(reuses_a_tree_only_for_the_same_names)
{
    struct json_templates *templates = json_templates_new();
    const struct json *first = json_templates_parse(templates, slice_of("{\"a\":1}"));
    assert_ptr_not_equal(json_templates_parse(templates, slice_of("{\"b\":1}")), first);
    assert_ptr_equal(json_templates_parse(templates, slice_of("{\"a\":\"x\"}")), first);
    assert_string_equal(json_text(first, "a"), "x");
    json_templates_free(templates);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_the_parser),
                                       cmocka_unit_test(reuses_a_tree_only_for_the_same_names)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
