#include "server/http/range.h"

#include <string.h>
#include <strings.h>

#define SPACES " \t"

/* Reads digits, if there are any. A number past 64 bits is past the end of any content, so it saturates. */
static bool take_number(const char **cursor, uint64_t *out)
{
    const char *start = *cursor;
    uint64_t value = 0;
    for (; **cursor >= '0' && **cursor <= '9'; ++*cursor) {
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, **cursor - '0', &value))
            value = UINT64_MAX;
    }
    if (*cursor == start)
        return false;
    *out = value;
    return true;
}

struct range range_parse(const char *header, uint64_t size)
{
    static const char unit[] = "bytes=";
    const struct range whole = { .kind = RANGE_WHOLE, .length = size };
    const struct range malformed = { .kind = RANGE_MALFORMED };
    if (!header || strncasecmp(header, unit, strlen(unit)) != 0 || strchr(header, ','))
        return whole;

    const char *cursor = header + strlen(unit);
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    cursor += strspn(cursor, SPACES);
    bool has_first = take_number(&cursor, &first);
    if (*cursor++ != '-')
        return malformed;
    bool has_last = take_number(&cursor, &last);
    if (cursor[strspn(cursor, SPACES)] || (!has_first && !has_last) || last < first)
        return malformed;

    if (!has_first) {
        first = size - min_u64(last, size);
        last = UINT64_MAX;
    }
    /* No 206 can describe an empty file, and a client that starts at 0 wants it all. */
    if (size == 0 && first == 0)
        return whole;
    if (first >= size)
        return (struct range){ .kind = RANGE_UNSATISFIABLE, .first = first };
    return (struct range){ .kind = RANGE_PART, .first = first, .length = min_u64(last, size - 1) - first + 1 };
}

bool etag_listed(const char *list, const char *etag, bool allow_weak)
{
    for (list += strspn(list, SPACES ","); *list; list += strspn(list, SPACES ",")) {
        bool weak = strncmp(list, "W/", 2) == 0;
        list += weak ? 2 : 0;
        /* Shells eat quotes, so a bare tag counts too. */
        bool quoted = *list == '"';
        list += quoted;
        size_t length = strcspn(list, quoted ? "\"" : SPACES ",");
        if ((allow_weak || !weak) && length == strlen(etag) && memcmp(list, etag, length) == 0)
            return true;
        list += length;
        list += quoted && *list == '"';
    }
    return false;
}
