/* One numpy array. Its header gives the size of an element and the shape, and so the length of the file. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/formats/readers.h"

/* False for objects, text and records, whose size is not simply the number in their type. */
static bool count_bytes(const char *header, uint64_t *out)
{
    const char *type = strstr(header, "'descr': '");
    const char *shape = strstr(header, "'shape': (");
    if (!type || !shape || !type[10] || !type[11] || !strchr("biufcV", type[11]))
        return false;
    *out = strtoull(type + 12, NULL, 10);
    char *end;
    for (const char *at = strchr(shape, '(') + 1; *at >= '0' && *at <= '9'; at = end + strspn(end, "L, "))
        if (__builtin_mul_overflow(*out, strtoull(at, &end, 10), out))
            return false;
    return true;
}

bool read_npy(struct reading *reading)
{
    char header[1024] = { 0 };
    uint64_t size = reading->source->size;
    if (!reading_fetch(reading, 0, header, min_u64(size, sizeof(header) - 1)) || memcmp(header, "\x93NUMPY", 6) != 0)
        return false;
    size_t width = header[6] == 1 ? 2 : 4;
    uint64_t start = 8 + width + little_endian((const uint8_t *)header + 8, width);
    uint64_t bytes = 0;
    bool known = count_bytes(header + 8 + width, &bytes);
    reading_set(reading, "format", "npy");
    if (size < start || (known && size - start < bytes))
        reading_suspect(reading, "npy", "it is cut short at byte %" PRIu64, size);
    else if (known)
        reading_set(reading, "checked", "structure");
    return true;
}
