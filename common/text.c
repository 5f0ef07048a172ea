/* Lists of strings, and tests on strings. */
#include "common/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void strings_add(struct arena *arena, struct strings *list, const char *item)
{
    list->items = arena_grow(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = item;
}

bool strings_contain(const struct strings *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], item))
            return true;
    return false;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(struct strings *list)
{
    if (list->count)
        qsort((void *)list->items, list->count, sizeof *list->items, by_text);
}

bool strings_sorted_contain(const struct strings *list, const char *item)
{
    return list->count &&
           bsearch((const void *)&item, (const void *)list->items, list->count, sizeof *list->items, by_text) != NULL;
}

const char *strings_join(struct arena *arena, const struct strings *list, const char *separator)
{
    AUTO_BUF struct buf text = { 0 };
    for (size_t i = 0; i < list->count; i++)
        buf_printf(&text, "%s%s", i ? separator : "", list->items[i]);
    return arena_strdup(arena, text.length ? text.data : "");
}

struct strings strings_split(struct arena *arena, const char *text, char separator)
{
    struct strings list = { 0 };
    while (text && *text) {
        const char *next = strchrnul(text, separator);
        const char *end = next;
        while (text < end && isspace((unsigned char)*text))
            text++;
        while (text < end && isspace((unsigned char)end[-1]))
            end--;
        if (text < end)
            strings_add(arena, &list, arena_strndup(arena, text, (size_t)(end - text)));
        text = *next ? next + 1 : next;
    }
    return list;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_digits(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

bool text_is_hex(const char *text, size_t length)
{
    return strspn(text, "0123456789abcdefABCDEF") == length && !text[length];
}

bool text_is_lower_hex(const char *text, size_t length)
{
    return strspn(text, "0123456789abcdef") == length && !text[length];
}

size_t text_bom_length(const char *text)
{
    return text_starts(text, "\xEF\xBB\xBF") ? 3 : 0;
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

size_t utf8_char_length(const char *text, size_t length)
{
    static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    size_t count = 2 + (size_t)(lead >= 0xE0) + (size_t)(lead >= 0xF0);
    if (lead < 0xC0 || lead > 0xF4 || count > length)
        return 0;

    uint32_t point = lead & (0x7FU >> count);
    for (size_t i = 1; i < count; i++) {
        if (!is_continuation(text[i]))
            return 0;
        point = point << 6 | ((unsigned char)text[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < least[count] || point > 0x10FFFF || surrogate ? 0 : count;
}

size_t utf8_cut(const char *text, size_t most)
{
    size_t length = most;
    while (length > 0 && most - length < 3 && is_continuation(text[length]))
        length--;
    return length;
}

bool text_is_utf8(const char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        size_t step = (unsigned char)text[at] < 0x80 ? 1 : utf8_char_length(text + at, length - at);
        if (!step)
            return false;
        at += step;
    }
    return true;
}

bool text_has_control(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t i = 0; i < length; i++) {
        bool c1_control = bytes[i] == 0xC2 && i + 1 < length && bytes[i + 1] >= 0x80 && bytes[i + 1] <= 0x9F;
        if (bytes[i] < 0x20 || bytes[i] == 0x7F || c1_control)
            return true;
    }
    return false;
}

bool text_glob(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

/* Looks at the start of each word only, so that a huge one costs nothing. Case is ignored. */
static size_t edit_distance(const char *a, const char *b)
{
    enum {
        COMPARED_BYTES = 128
    };
    size_t a_length = strnlen(a, COMPARED_BYTES);
    size_t b_length = strnlen(b, COMPARED_BYTES);
    size_t row[COMPARED_BYTES + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t swap = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = min_u64(swap, min_u64(row[j], diagonal) + 1);
        }
    }
    return row[b_length];
}

const char *text_nearest(const char *word, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, candidates[i]);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}
