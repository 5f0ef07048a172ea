#include <stdio.h>

#include "server/http/range.h"
#include "tests/c/check.h"

TEST(examples)
{
    static const struct {
        const char *header;
        uint64_t size;
        struct range expected;
    } cases[] = {
        { NULL, 10, { RANGE_WHOLE, 0, 10 } },
        { "lines=1-2", 10, { RANGE_WHOLE, 0, 10 } },
        { "bytes=0-1,4-5", 10, { RANGE_WHOLE, 0, 10 } },
        { "bytes=0-", 0, { RANGE_WHOLE, 0, 0 } },
        { "Bytes= 2-4 ", 10, { RANGE_PART, 2, 3 } },
        { "bytes=9-99999999999999999999999", 10, { RANGE_PART, 9, 1 } },
        { "bytes=-4", 10, { RANGE_PART, 6, 4 } },
        { "bytes=-40", 10, { RANGE_PART, 0, 10 } },
        { "bytes=6000000000-", 6000000001, { RANGE_PART, 6000000000, 1 } },
        { "bytes=10-", 10, { RANGE_UNSATISFIABLE, 10, 0 } },
        { "bytes=-0", 10, { RANGE_UNSATISFIABLE, 10, 0 } },
        { "bytes=18446744073709551617-", 10, { RANGE_UNSATISFIABLE, UINT64_MAX, 0 } },
        { "bytes=", 10, { RANGE_MALFORMED, 0, 0 } },
        { "bytes=-", 10, { RANGE_MALFORMED, 0, 0 } },
        { "bytes=5", 10, { RANGE_MALFORMED, 0, 0 } },
        { "bytes=5-4", 10, { RANGE_MALFORMED, 0, 0 } },
        { "bytes=1-2-3", 10, { RANGE_MALFORMED, 0, 0 } },
        { "bytes=+1-2", 10, { RANGE_MALFORMED, 0, 0 } },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct range range = range_parse(cases[i].header, cases[i].size);
        if (range.kind != cases[i].expected.kind || range.first != cases[i].expected.first ||
            range.length != cases[i].expected.length)
            fail_msg("%s gives kind %d, first %llu, length %llu", cases[i].header, range.kind,
                     (unsigned long long)range.first, (unsigned long long)range.length);
    }
}

TEST(a_part_always_lies_inside_the_content)
{
    static const char *const words[] = { "-", "-", "0", "1", "7", "18446744073709551615", " ", "x", "" };
    static const uint64_t sizes[] = { 0, 1, 7, 71, UINT64_MAX - 1 };
    unsigned parts = 0;
    for (unsigned round = 0; round < 20000; round++) {
        char header[128];
        uint64_t size = PICK_FROM(sizes);
        snprintf(header, sizeof header, "bytes=%s%s%s%s", PICK_FROM(words), PICK_FROM(words), PICK_FROM(words),
                 PICK_FROM(words));
        struct range range = range_parse(header, size);
        if (range.kind == RANGE_PART) {
            parts++;
            assert_true(range.first < size && range.length > 0 && range.length <= size - range.first);
        }
    }
    assert_true(parts > 1000);
}

TEST(entity_tags)
{
    assert_true(etag_listed("\"ab\"", "ab", false));
    assert_true(etag_listed("\"x,y\" , ab", "ab", false));
    assert_true(etag_listed("\"x\",W/\"ab\"", "ab", true));
    assert_false(etag_listed("W/\"ab\"", "ab", false));
    assert_false(etag_listed("\"abc\", \"a\", \"x,ab\"", "ab", true));
    assert_false(etag_listed("W/ \"", "ab", true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(examples),
        cmocka_unit_test(a_part_always_lies_inside_the_content),
        cmocka_unit_test(entity_tags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
