/* fnmatch is not used, because its answer for text that is not ASCII depends on the locale. Even in a UTF-8 one, glibc
 * falls back on comparing bytes, so that `??` matches "é" and `[é]*` matches "è". */
#include "common/patterns.h"

#include <string.h>
#include <wctype.h>

enum {
    ASCII_END = 0x80,
    CLASS_NAME_SIZE = 16,
};

/* One character as its UTF-8 bytes, packed. These numbers are in the same order as the code points. */
static uint32_t take_character(const char **text)
{
    const uint8_t *at = (const uint8_t *)*text;
    uint32_t packed = *at++;
    while (packed >= ASCII_END && (*at & 0xC0) == 0x80)
        packed = packed << 8 | *at++;
    *text = (const char *)at;
    return packed;
}

/* The same from a pattern, where a backslash takes away the meaning of what follows it. */
static uint32_t take_literal(const char **pattern)
{
    *pattern += (*pattern)[0] == '\\' && (*pattern)[1];
    return take_character(pattern);
}

/* Takes a class such as `[:digit:]`, a range or a single character, and says whether it holds `character`. */
static bool take_member(const char **pattern, uint32_t character)
{
    size_t length = text_starts(*pattern, "[:") ? strspn(*pattern + 2, "abcdefghijklmnopqrstuvwxyz") : 0;
    if (length && text_starts(*pattern + 2 + length, ":]")) {
        char name[CLASS_NAME_SIZE] = "";
        memcpy(name, *pattern + 2, min_u64(length, sizeof name - 1));
        *pattern += length + strlen("[::]");
        return character < ASCII_END && wctype(name) && iswctype(character, wctype(name));
    }
    uint32_t first = take_literal(pattern);
    if ((*pattern)[0] != '-' || !(*pattern)[1] || (*pattern)[1] == ']')
        return character == first;
    ++*pattern;
    uint32_t last = take_literal(pattern);
    return character >= first && character <= last;
}

/* Takes what stands for one character, and says whether that may be `character`. */
static bool take_one(const char **pattern, uint32_t character)
{
    if (**pattern == '?') {
        ++*pattern;
        return true;
    }
    if (**pattern != '[')
        return take_literal(pattern) == character;

    const char *at = ++*pattern;
    bool negated = *at == '!' || *at == '^';
    bool found = false;
    at += negated;
    for (const char *first = at; *at && (*at != ']' || at == first);)
        found |= take_member(&at, character);
    if (!*at) /* a set that is never closed is a plain bracket */
        return character == '[';
    *pattern = at + 1;
    return found != negated;
}

bool pattern_selects(const char *pattern, const char *path)
{
    bool names_folder = text_ends(pattern, "/");
    /* Only the last star ever needs to take more. */
    const char *after_star = NULL;
    const char *star_end = NULL;
    for (;;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = path;
        } else if (!*pattern && (names_folder || !*path || *path == '/')) {
            return true;
        } else if (!*pattern || !*path || !take_one(&pattern, take_character(&path))) {
            if (!after_star || !*star_end)
                return false;
            take_character(&star_end);
            pattern = after_star;
            path = star_end;
        }
    }
}

struct strings patterns_given(struct arena *arena, const struct strings *patterns)
{
    struct strings given = { 0 };
    for (size_t i = 0; i < patterns->count; i++)
        if (*patterns->items[i])
            strings_add(arena, &given, patterns->items[i]);
    return given;
}

struct file_filter file_filter_new(struct arena *arena, struct strings include, struct strings exclude)
{
    return (struct file_filter){ patterns_given(arena, &include), patterns_given(arena, &exclude) };
}

static bool any_selects(const struct strings *patterns, const char *path)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (pattern_selects(patterns->items[i], path))
            return true;
    return false;
}

bool file_filter_passes(const struct file_filter *filter, const char *path)
{
    return (!filter->include.count || any_selects(&filter->include, path)) && !any_selects(&filter->exclude, path);
}
