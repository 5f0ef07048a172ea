/* File patterns against libc, which is right as long as the text is ASCII. */
#include <fnmatch.h>

#include "common/patterns.h"
#include "tests/c/check.h"

enum {
    ROUNDS = 200000
};

static void pick_text(struct buf *out, const char *const *pieces, size_t piece_count)
{
    for (uint64_t left = 1 + pick_below(5); left > 0; left--)
        buf_puts(out, pieces[pick_below(piece_count)]);
}

static bool libc_selects(const char *pattern, const char *path)
{
    AUTO_FREE char *inside = xasprintf("%s%s*", pattern, text_ends(pattern, "/") ? "" : "/");
    return fnmatch(pattern, path, 0) == 0 || fnmatch(inside, path, 0) == 0;
}

TEST(ascii_is_matched_as_libc_matches_it)
{
    static const char *const in_patterns[] = {
        "a",    "b",     "/",     "*",    "*",    "?",     "[ab]",        "[!a]",
        "[^b]", "[a-c]", "[c-a]", "[]a]", "[a-]", "[\\]]", "[[:digit:]]", "\\*"
    };
    static const char *const in_paths[] = { "a", "a", "b", "b", "c", "/", "1", "*", "]", "-" };
    size_t selected = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf pattern = { 0 };
        AUTO_BUF struct buf path = { 0 };
        pick_text(&pattern, in_patterns, COUNT_OF(in_patterns));
        pick_text(&path, in_paths, COUNT_OF(in_paths));
        bool selects = pattern_selects(pattern.data, path.data);
        if (selects != libc_selects(pattern.data, path.data))
            fail_msg("\"%s\" on \"%s\" gives %d", pattern.data, path.data, selects);
        selected += selects;
    }
    assert_true(selected > ROUNDS / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(ascii_is_matched_as_libc_matches_it) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
