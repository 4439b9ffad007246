#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "net/bucket_call.h"
#include "net/xml.h"

static void a_bucket_is_in_the_host_where_it_can_be(void **state)
{
    (void)state;
    struct arena arena = {0};
    assert_string_equal(s3_bucket_url(&arena, NULL, "eu-west-1", "my-1"),
                        "https://my-1.s3.eu-west-1.amazonaws.com");
    assert_string_equal(s3_bucket_url(&arena, NULL, "cn-north-1", "a.b"),
                        "https://s3.cn-north-1.amazonaws.com.cn/a.b");
    assert_string_equal(s3_bucket_url(&arena, "http://localhost:9", "x", "b"),
                        "http://localhost:9/b");
    arena_free(&arena);
}

static void xml_is_read_whole_or_not_at_all(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct buffer text = {0};
    json_write(&text, xml_parse(slice_of("<a x='1'> <b>&lt;1</b><b/><c><d>2</d></c></a>"), &arena),
               JSON_COMPACT);
    assert_string_equal(buffer_text(&text),
                        "{\"a\":{\"b\":\"<1\",\"b\":\"\",\"c\":{\"d\":\"2\"}}}");
    assert_null(xml_parse(slice_of("<a><b>1</b>"), &arena));
    text.length = 0;
    for (int i = 0; i < 200; i++)
        buffer_add_text(&text, i < 100 ? "<a>" : "</a>");
    assert_null(xml_parse(buffer_slice(&text), &arena));
    buffer_free(&text);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_is_in_the_host_where_it_can_be),
        cmocka_unit_test(xml_is_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
