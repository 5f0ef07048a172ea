#include "server/layouts/pattern.h"

#include <ctype.h>
#include <string.h>

enum {
    /* No path can make a pattern with several stars take more steps than this. */
    MAX_STEPS = 1 << 14,
    MAX_DIGITS = 18,
};

struct attempt_to_match {
    const char *path;
    const char *pattern_end;
    unsigned steps_left;
    struct match match;
};

/* SLOT_COUNT for one that is not remembered. */
static enum slot slot_at(const char *brace)
{
    static const char *const names[SLOT_COUNT] = { "{stem}", "{rank}", "{world}", "{step}", "{epoch}", "{any}" };
    enum slot slot = 0;
    while (slot < SLOT_COUNT && !text_starts(brace, names[slot]))
        slot++;
    return slot;
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each star in a pattern of the table
static bool match_from(struct attempt_to_match *attempt, const char *pattern, const char *text)
{
    while (pattern < attempt->pattern_end) {
        if (*pattern != '*' && *pattern != '{') {
            if (*pattern++ != *text++)
                return false;
            continue;
        }
        enum slot slot = *pattern == '{' ? slot_at(pattern) : SLOT_COUNT;
        bool is_text = *pattern == '*' || slot == SLOT_STEM;
        pattern = *pattern == '*' ? pattern + 1 : strchr(pattern, '}') + 1;
        size_t length = is_text ? 0 : strspn(text, "0123456789");
        if (!is_text && (length == 0 || (text > attempt->path && isdigit((unsigned char)text[-1]))))
            return false;
        for (; is_text && !match_from(attempt, pattern, text + length); length++)
            if (!text[length] || text[length] == '/' || attempt->steps_left == 0 || --attempt->steps_left == 0)
                return false;
        if (slot < SLOT_COUNT)
            attempt->match.slots[slot] = (struct span){ text, length };
        if (is_text)
            return true;
        text += length;
    }
    return *text == '\0';
}

/* Where as many names are left as the pattern has, or NULL if the path has too few. */
static const char *find_start(const char *pattern, const char *pattern_end, const char *path, const char *path_end)
{
    const char *slash = memrchr(path, '/', (size_t)(path_end - path));
    for (; (pattern = memchr(pattern, '/', (size_t)(pattern_end - pattern))); pattern++) {
        if (!slash)
            return NULL;
        slash = memrchr(path, '/', (size_t)(slash - path));
    }
    return slash ? slash + 1 : path;
}

bool pattern_match(const char *patterns, const char *path, struct match *out)
{
    const char *path_end = path + strlen(path);
    for (const char *end; patterns && *patterns && *path; patterns = *end ? end + 1 : end) {
        end = strchrnul(patterns, ' ');
        if (end[-1] != '*' && end[-1] != '}' && end[-1] != path_end[-1])
            continue;
        const char *start = find_start(patterns, end, path, path_end);
        struct attempt_to_match attempt = { .path = path, .pattern_end = end, .steps_left = MAX_STEPS };
        if (!start || !match_from(&attempt, patterns, start))
            continue;
        attempt.match.folder_length = (size_t)(start - path);
        if (out)
            *out = attempt.match;
        return true;
    }
    return false;
}

int64_t match_number(const struct match *match, enum slot slot)
{
    struct span span = match->slots[slot];
    int64_t number = 0;
    if (!span.text || span.length > MAX_DIGITS)
        return -1;
    for (size_t i = 0; i < span.length; i++)
        number = 10 * number + (span.text[i] - '0');
    return number;
}

char *pattern_fill(struct arena *arena, const char *pattern, const struct match *match)
{
    AUTO_BUF struct buf filled = { 0 };
    for (const char *at = pattern; *at; at++) {
        enum slot slot = *at == '{' ? slot_at(at) : SLOT_COUNT;
        if (slot == SLOT_COUNT || !match->slots[slot].text) {
            buf_putc(&filled, *at);
            continue;
        }
        buf_printf(&filled, "%.*s", (int)match->slots[slot].length, match->slots[slot].text);
        at = strchr(at, '}');
    }
    return arena_strdup(arena, buf_text(&filled));
}
