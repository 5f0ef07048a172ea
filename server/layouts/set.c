#include "server/layouts/set.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/names.h"

enum {
    MAX_DOUBTS_OF_A_CODE = 3,
    MAX_MESSAGE_BYTES = 1400,
};

char *layouts_path_beside(const char *from, const char *name)
{
    return xasprintf("%.*s%s", (int)(path_base(from) - from), from, path_strip_dot(name));
}

/* The first file whose path, cut to `length` bytes, is not below `text`; or with `past`, is above it. */
static struct member *bound(const struct set *set, const char *text, size_t length, bool past)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(set->members[middle].path, text, length) < (int)past)
            low = middle + 1;
        else
            high = middle;
    }
    return set->members + low;
}

struct member *set_find(const struct set *set, const char *folder, size_t folder_length, const char *name)
{
    AUTO_FREE char *path = xasprintf("%.*s%s", (int)folder_length, folder, name);
    struct member *member = bound(set, path, strlen(path), false);
    return member < set->members + set->count && text_equal(member->path, path) ? member : NULL;
}

struct member *set_below(const struct set *set, const char *folder, size_t folder_length, struct member **out_end)
{
    *out_end = bound(set, folder, folder_length, true);
    return bound(set, folder, folder_length, false);
}

PRINTF_LIKE(1, 0) static json_t *message(const char *format, va_list args)
{
    char text[MAX_MESSAGE_BYTES];
    (void)vsnprintf(text, sizeof(text), format, args);
    return json_from_text(text);
}

void set_refuse(struct set *set, json_t *missing, const char *hint, const char *format, ...)
{
    AUTO_JSON json_t *owned = missing;
    if (set->refusal->code != RC_OK)
        return;
    va_list args;
    va_start(args, format);
    AUTO_JSON json_t *text = message(format, args);
    va_end(args);
    err_set(set->refusal, RC_INCOMPLETE_CHECKPOINT, "%s", json_string_value(text));
    err_hint(set->refusal, "%s", hint);
    if (owned)
        err_detail(set->refusal, "missing", TAKE(owned));
}

void set_note_flaw(struct set *set, const char *kind, const char *format, ...)
{
    json_t *flaws = json_object_get(set->shape, "flaws");
    if (json_object_get(flaws, kind))
        return;
    va_list args;
    va_start(args, format);
    json_object_set_new(flaws, kind, message(format, args));
    va_end(args);
}

size_t doubts_count(const json_t *doubts, const char *code)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(doubts); i++)
        count += text_equal(json_member_text(json_array_get(doubts, i), "code"), code);
    return count;
}

bool doubts_have(const json_t *doubts, const char *code)
{
    return doubts_count(doubts, code) > 0;
}

void doubts_add(json_t *doubts, const char *code, const char *format, ...)
{
    if (doubts_count(doubts, code) == MAX_DOUBTS_OF_A_CODE)
        return;
    va_list args;
    va_start(args, format);
    json_array_append_new(doubts, json_pack("{s:s, s:o}", "code", code, "message", message(format, args)));
    va_end(args);
}
