/* HDF5, as Keras writes it. Only the superblock is read, which says how long the file is. */
#include <inttypes.h>

#include "server/formats/readers.h"

enum {
    SIGNATURE_BYTES = 8,
    FIRST_USER_BLOCK_BYTES = 512,
    MAX_USER_BLOCK_BYTES = 8192,
    OPEN_FOR_WRITING = 1,
};

struct superblock {
    uint64_t flags;
    uint64_t base;
    uint64_t end;
    bool one_file; /* not a member of a family of files, whose `end` is the family's */
};

/* Reads on from the signature. False if the file ends first. */
static bool read_superblock(struct reading *reading, uint64_t version, struct superblock *out)
{
    uint64_t width;
    uint64_t unused;
    bool is_old = version < 2;
    if (!cursor_skip(reading, is_old ? 4 : 0) || !cursor_number(reading, 1, &width) ||
        !cursor_skip(reading, is_old ? 6 : 1) || !cursor_number(reading, is_old ? 4 : 1, &out->flags) ||
        !cursor_skip(reading, version == 1 ? 4 : 0))
        return false;
    if (width != 2 && width != 4 && width != 8)
        return true;
    uint64_t undefined = UINT64_MAX >> (64 - 8 * width);
    uint64_t driver = undefined;
    if (!cursor_number(reading, width, &out->base) || !cursor_number(reading, width, &unused) ||
        !cursor_number(reading, width, &out->end) || (is_old && !cursor_number(reading, width, &driver)))
        return false;
    out->one_file = driver == undefined && out->end != undefined;
    return true;
}

static bool read_at(struct reading *reading, uint64_t start)
{
    uint64_t size = reading->source->size;
    uint64_t version = 0;
    struct superblock block = { 0 };
    cursor_open(reading, start, min_u64(size, start + 128));
    const uint8_t *signature = cursor_take(reading, SIGNATURE_BYTES);
    if (!signature || memcmp(signature, "\x89HDF\r\n\x1a\n", SIGNATURE_BYTES) != 0)
        return false;
    bool whole = cursor_number(reading, 1, &version) && (version > 3 || read_superblock(reading, version, &block));
    if (block.base != start) /* it is a file inside another, such as a tar */
        return false;

    reading_set(reading, "format", "hdf5");
    if (!whole)
        reading_suspect(reading, "hdf5", "it is cut short at byte %" PRIu64 ", inside its superblock", size);
    else if (!block.one_file)
        reading_limit(reading, "its superblock is of a kind that is not known here");
    else if (size < block.end)
        reading_suspect(reading, "hdf5", "it is cut short at byte %" PRIu64 "; its superblock says it has %" PRIu64,
                        size, block.end);
    else if (block.flags & OPEN_FOR_WRITING)
        reading_limit(reading, "its writer had not closed it");
    else
        reading_set(reading, "checked", "structure");
    return true;
}

bool read_hdf5(struct reading *reading)
{
    for (uint64_t start = 0; start <= MAX_USER_BLOCK_BYTES; start = start ? 2 * start : FIRST_USER_BLOCK_BYTES)
        if (read_at(reading, start))
            return true;
    return false;
}
