/* Names, paths, digests and checksum lists. */
#include "tests/c/check.h"

#include "common/names.h"
#include "common/sha256sums.h"
#include "common/text.h"

#define HEX "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

TEST(only_route_words_are_reserved)
{
    AUTO_ERR struct err err = { 0 };
    static const char *const ordinary[] = { "main", "test", "baseline", "best", "eval", "run", "admin", "_a.b-1", "7" };
    for (size_t i = 0; i < COUNT_OF(ordinary); i++)
        assert_ok(name_check_project(ordinary[i], &err) || name_check_run(ordinary[i], &err), err);
    assert_int_equal(name_check_project("api", &err), RC_BAD_NAME);
    assert_int_equal(name_check_run("resolve", &err), RC_BAD_NAME);
    assert_ok(name_check_project("resolve", &err) || name_check_run("api", &err), err);
    static const char *const refs[] = { "latest", "best", "main", "0100", "ba7816bf8f01cfea414140de5dae2223b00361A3" };
    for (size_t i = 0; i < COUNT_OF(refs); i++)
        assert_int_equal(name_check_tag(refs[i], &err), RC_BAD_NAME);
    static const char *const unfit[] = { "", "-a", "a.", "a--b", "a..b", "a.git", "a b", "a/b", "č" };
    for (size_t i = 0; i < COUNT_OF(unfit); i++)
        assert_false(name_fits_hub(unfit[i]));
}

TEST(every_suggested_name_is_accepted)
{
    static enum rc (*const checks[])(const char *, struct err *) = { name_check_project, name_check_run,
                                                                     name_check_tag };
    static const char *const pieces[] = { "-", ".", " ", "/", "_", "1", "api", "tree", "best", ".git", "模", HEX };
    for (int round = 0; round < 20000; round++) {
        AUTO_ERR struct err err = { 0 };
        AUTO_BUF struct buf name = { 0 };
        for (size_t count = pick_below(5); count > 0; count--)
            buf_puts(&name, PICK_FROM(pieces));
        size_t check = pick_below(COUNT_OF(checks));
        if (checks[check](buf_text(&name), &err) == RC_OK)
            continue;
        const char *quoted = strchr(err.hint, '"') + 1;
        AUTO_FREE char *suggestion = xasprintf("%.*s", (int)strcspn(quoted, "\""), quoted);
        assert_ok(checks[check](suggestion, &err), err);
    }
}

TEST(paths_stay_inside_the_checkpoint)
{
    AUTO_ERR struct err err = { 0 };
    static const char *const good[] = { "模型 č+1%.pt", ".metadata", "a/.../b", "..a/b..", " " };
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_ok(path_check(good[i], 100, &err), err);
    static const char *const bad[] = { "",     "/a",   "a/",   "a//b", ".",     "..",       "./a",
                                       "a/..", "a\\b", "a\nb", "\x7F", "a\xFF", "a\xC2\x85" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(path_check(bad[i], 100, &err), RC_BAD_PATH);
    assert_ok(path_check("abc", 3, &err), err);
    assert_int_equal(path_check("abcd", 3, &err), RC_TOO_LARGE);
    assert_string_equal(path_strip_dot("././/.a/./b"), ".a/./b");
}

TEST(digests_come_in_the_forms_that_tools_print)
{
    AUTO_ERR struct err err = { 0 };
    struct digest digest;
    static const char *const good[] = { HEX,
                                        "SHA256:" HEX,
                                        HEX "  -",
                                        HEX "++model.pt",
                                        "\\" HEX "  a\\\\b",
                                        HEX "\n",
                                        "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD" };
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_ok(digest_parse(good[i], &digest, &err), err);
        assert_string_equal(DIGEST_HEX(&digest), HEX);
    }
    static const char *const bad[] = { "", "sha256:", &HEX[1], HEX "0", "md5:" HEX, HEX "-" };
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(digest_parse(bad[i], &digest, &err), RC_BAD_DIGEST);
}

TEST(checksum_lists_come_in_every_form)
{
    const char *text = "\xEF\xBB\xBF" HEX "  ./a b\r\n\n# note\n" HEX " *b\n\\" HEX "  c\\nd\\\\\n"
                       "SHA256 (./e (1)) = " HEX "\nSHA2-256(f)= " HEX "\n" HEX "  *g";
    static const char *const paths[] = { "a b", "b", "c\nd\\", "e (1)", "f", "*g" };
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sums sums;
    assert_ok(sha256sums_parse(arena, text, strlen(text), &sums, &err), err);
    assert_int_equal(sums.count, COUNT_OF(paths));
    for (size_t i = 0; i < sums.count; i++) {
        assert_string_equal(sums.items[i].path, paths[i]);
        assert_string_equal(DIGEST_HEX(&sums.items[i].digest), HEX);
    }
    assert_int_equal(sums.items[1].line, 4);
}

TEST(a_bad_line_of_a_checksum_list_is_named)
{
    static const char *const bad[] = { HEX,
                                       HEX "  ",
                                       HEX "0  a",
                                       "abc  a",
                                       "\\" HEX "  a\\",
                                       "\\" HEX "  a\\x",
                                       "MD5 (a) = " HEX,
                                       "SHA256 (a) = " HEX "0",
                                       "SHA256 (a" };
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sums sums;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        const char *text = arena_printf(arena, HEX "  a\n\n%s\n", bad[i]);
        assert_int_equal(sha256sums_parse(arena, text, strlen(text), &sums, &err), RC_BAD_CONTENT);
        assert_contains(err.message, "line 3 ");
    }
    static const char with_nul[] = HEX "  a\0" HEX "  b";
    assert_int_equal(sha256sums_parse(arena, with_nul, sizeof with_nul - 1, &sums, &err), RC_BAD_CONTENT);
}

TEST(written_checksum_lists_read_back)
{
    static const char *const pieces[] = { "a", " ", "*", "\\", "\n", "\r", "n", "-", "#", "模", ") = " };
    for (int round = 0; round < 5000; round++) {
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_ERR struct err err = { 0 };
        AUTO_BUF struct buf path = { 0 };
        AUTO_BUF struct buf text = { 0 };
        for (size_t count = 1 + pick_below(4); count > 0; count--)
            buf_puts(&path, PICK_FROM(pieces));
        struct digest digest;
        pick_bytes(&digest, sizeof digest);
        sha256sums_write(&text, &digest, path.data);

        struct sums sums;
        assert_ok(sha256sums_parse(arena, text.data, text.length, &sums, &err), err);
        assert_true(sums.count == 1 && digest_equal(&sums.items[0].digest, &digest));
        assert_string_equal(sums.items[0].path, path.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_route_words_are_reserved),
        cmocka_unit_test(every_suggested_name_is_accepted),
        cmocka_unit_test(paths_stay_inside_the_checkpoint),
        cmocka_unit_test(digests_come_in_the_forms_that_tools_print),
        cmocka_unit_test(checksum_lists_come_in_every_form),
        cmocka_unit_test(a_bad_line_of_a_checksum_list_is_named),
        cmocka_unit_test(written_checksum_lists_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
