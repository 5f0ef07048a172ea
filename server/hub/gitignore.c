#include "server/hub/gitignore.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct strings gitignore_parse(struct arena *arena, const char *text)
{
    struct strings rules = { 0 };
    for (text += text_bom_length(text); *text; text += strspn(text, "\r\n")) {
        size_t whole = strcspn(text, "\r\n");
        size_t length = whole;
        while (length && text[length - 1] == ' ' && (length < 2 || text[length - 2] != '\\'))
            length--;
        if (length && *text != '#')
            strings_add(arena, &rules, arena_strndup(arena, text, length));
        text += whole;
    }
    return rules;
}

static const char *next_part(const char *text)
{
    text += strcspn(text, "/");
    return text + (*text == '/');
}

static bool part_matches(const char *pattern, const char *name)
{
    AUTO_FREE char *glob = strndup(pattern, strcspn(pattern, "/"));
    AUTO_FREE char *text = strndup(name, strcspn(name, "/"));
    return glob && text && fnmatch(glob, text, 0) == 0;
}

static bool is_any_folders(const char *pattern)
{
    return text_starts(pattern, "**") && (pattern[2] == '/' || !pattern[2]);
}

/* Part by part, going back only to the last double star. That stands for any number of parts, and at the end of a
 * pattern for one or more. */
static bool path_matches(const char *pattern, const char *path)
{
    const char *after_stars = NULL;
    const char *retry = NULL;
    while (*path) {
        if (is_any_folders(pattern)) {
            pattern = after_stars = next_part(pattern);
            retry = path;
        } else if (*pattern && part_matches(pattern, path)) {
            pattern = next_part(pattern);
            path = next_part(path);
        } else if (after_stars) {
            pattern = after_stars;
            path = retry = next_part(retry);
        } else {
            return false;
        }
    }
    return !*pattern;
}

/* The last rule that matches decides. */
static bool is_excluded(const struct strings *rules, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/');
    for (size_t i = rules->count; i-- > 0;) {
        bool includes = rules->items[i][0] == '!';
        const char *pattern = rules->items[i] + includes;
        const char *first_slash = strchr(pattern, '/');
        bool is_anchored = first_slash && first_slash[1];
        if ((is_folder || !text_ends(pattern, "/")) &&
            path_matches(pattern + (*pattern == '/'), is_anchored || !slash ? path : slash + 1))
            return !includes;
    }
    return false;
}

/* Nothing below an excluded folder can be included again. */
bool gitignore_matches(const struct strings *rules, const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    for (char *slash = strchr(folder, '/'); slash && rules->count; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (is_excluded(rules, folder, true))
            return true;
        *slash = '/';
    }
    return is_excluded(rules, path, false);
}
