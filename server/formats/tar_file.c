/* A plain tar, such as a .nemo file. Its headers say how long it is; what its members hold is not read. */
#include <inttypes.h>
#include <stdlib.h>

#include "server/formats/readers.h"

enum {
    BLOCK_BYTES = 512,
    SIZE_AT = 124,
    SIZE_BYTES = 12,
    KIND_AT = 156,
    MAGIC_AT = 257,
    MAX_MEMBERS = 100000,
};

static bool is_header(const uint8_t block[BLOCK_BYTES])
{
    return memcmp(block + MAGIC_AT, "ustar", 5) == 0;
}

/* Octal text, or big-endian binary after a set top bit. */
static uint64_t member_size(const uint8_t header[BLOCK_BYTES])
{
    char digits[SIZE_BYTES + 1] = { 0 };
    if (header[SIZE_AT] & 0x80)
        return __builtin_bswap64(little_endian(header + SIZE_AT + 4, 8));
    return strtoull(memcpy(digits, header + SIZE_AT, SIZE_BYTES), NULL, 8);
}

/* Python gives the size of a member of 8 GiB or more only in the extended header before it. 0 if that has none. */
static uint64_t extended_size(struct reading *reading, uint64_t at, uint64_t length)
{
    char records[4096] = { 0 };
    const char *size =
        reading_fetch(reading, at, records, min_u64(length, sizeof(records) - 1)) ? strstr(records, " size=") : NULL;
    return size ? strtoull(size + strlen(" size="), NULL, 10) : 0;
}

bool read_tar_file(struct reading *reading)
{
    uint8_t header[BLOCK_BYTES];
    uint64_t size = reading->source->size;
    uint64_t at = 0;
    uint64_t stated = 0;
    if (!reading_fetch(reading, 0, header, sizeof(header)) || !is_header(header))
        return false;
    reading_set(reading, "format", "tar");
    for (size_t count = 0; count < MAX_MEMBERS && reading->scan && is_header(header); count++) {
        uint64_t length = stated ? stated : member_size(header);
        stated = header[KIND_AT] == 'x' ? extended_size(reading, at + BLOCK_BYTES, length) : 0;
        at += BLOCK_BYTES + (min_u64(length, size) + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
        if (!reading_fetch(reading, at, header, sizeof(header))) {
            reading_suspect(reading, "tar", "it is cut short at byte %" PRIu64 ", before the end of the tar", size);
            break;
        }
    }
    return true;
}
