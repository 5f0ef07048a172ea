/* One MessagePack map, as Flax writes it. Every value states its length, so stepping over them finds the file's end. */
#include <ctype.h>
#include <inttypes.h>

#include "server/formats/readers.h"

enum {
    FIRST_TYPE = 0xc0,
    UNUSED_TYPE = 0xc1,
    TEXT_8 = 0xd9,
    MAP_16 = 0xde,
    MAX_VALUES = 16 << 20,
};

/* The types from 0xc0 to 0xdf. A count of `width` bytes is followed by `fixed` bytes, and then by that many bytes, or
 * by `values` times that many values. */
static const struct {
    uint8_t width, fixed, values;
} types[32] = {
    [4] = { 1, 0, 0 }, { 2, 0, 0 }, { 4, 0, 0 }, { 1, 1, 0 }, { 2, 1, 0 }, { 4, 1, 0 }, { 0, 4, 0 },
    { 0, 8, 0 },       { 0, 1, 0 }, { 0, 2, 0 }, { 0, 4, 0 }, { 0, 8, 0 }, { 0, 1, 0 }, { 0, 2, 0 },
    { 0, 4, 0 },       { 0, 8, 0 }, { 0, 2, 0 }, { 0, 3, 0 }, { 0, 5, 0 }, { 0, 9, 0 }, { 0, 17, 0 },
    { 1, 0, 0 },       { 2, 0, 0 }, { 4, 0, 0 }, { 2, 0, 1 }, { 4, 0, 1 }, { 2, 0, 2 }, { 4, 0, 2 },
};

/* Steps over one value's own bytes, and adds the values inside it to `pending`. False if the file ends first. */
static bool step_over(struct reading *reading, uint64_t type, uint64_t *pending)
{
    if (type < 0x80 || type >= 0xe0)
        return true;
    if (type < 0xa0) {
        *pending += (type & 0x0f) * (type < 0x90 ? 2 : 1);
        return true;
    }
    if (type < FIRST_TYPE)
        return cursor_skip(reading, type & 0x1f);
    uint64_t count = 0;
    unsigned width = types[type - FIRST_TYPE].width;
    unsigned values = types[type - FIRST_TYPE].values;
    if (width && !cursor_number(reading, width, &count))
        return false;
    count = width ? __builtin_bswap64(count) >> (64 - 8 * width) : 0;
    *pending += count * values;
    return cursor_skip(reading, types[type - FIRST_TYPE].fixed + (values ? 0 : count));
}

/* The format has no signature. A map whose first key is a word is the nearest thing to one. */
static bool starts_with_named_map(struct reading *reading)
{
    uint8_t head[6];
    if (!reading_fetch(reading, 0, head, sizeof(head)) || (head[0] != MAP_16 && (head[0] <= 0x80 || head[0] >= 0x90)))
        return false;
    const uint8_t *key = head + (head[0] == MAP_16 ? 3 : 1);
    const uint8_t *word = key + (key[0] == TEXT_8 ? 2 : 1);
    return ((key[0] > 0xa0 && key[0] < FIRST_TYPE) || key[0] == TEXT_8) && (isalnum(*word) || *word == '_');
}

bool read_msgpack(struct reading *reading)
{
    if (!reading->scan || !starts_with_named_map(reading))
        return false;
    uint64_t size = reading->source->size;
    uint64_t pending = 1;
    cursor_open(reading, 0, size);
    for (size_t count = 0; pending > 0 && count < MAX_VALUES; count++, pending--) {
        uint64_t type;
        if (!cursor_number(reading, 1, &type) || !step_over(reading, type, &pending))
            return reading_suspect(reading, "msgpack", "it is cut short at byte %" PRIu64, size);
        if (type == UNUSED_TYPE)
            return false;
    }
    if (pending > 0 || reading->at != size)
        return false;
    reading_set(reading, "format", "msgpack");
    reading_set(reading, "checked", "structure");
    return true;
}
