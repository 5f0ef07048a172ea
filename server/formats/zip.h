/* The directory of a zip archive, zip64 included. An archive is found from its end, so it may start anywhere. */
#pragma once

#include "server/formats/reading.h"

enum {
    ZIP_HEADER_BYTES = 30
};

/* The whole length of an entry's header, from its start. */
static inline uint64_t zip_header_length(const uint8_t start[ZIP_HEADER_BYTES])
{
    return ZIP_HEADER_BYTES + little_endian(start + 26, 2) + little_endian(start + 28, 2);
}

struct zip_entry {
    const char *name;
    uint64_t header_offset; /* in the file */
    uint64_t data_offset;   /* in the file; 0 until zip_locate */
    uint64_t size;          /* as stored */
    uint32_t crc;
    uint16_t method; /* 0: not compressed */
    bool encrypted;
};

struct zip {
    uint64_t start;
    uint64_t directory_offset;
    uint64_t directory_size;
    uint64_t count;
    struct zip_entry *entries; /* in the reading's region, sorted by name */
    char problem[320];         /* why a call failed; empty if it ran out of memory */
};

/* Reads the end records of the archive that ends at `end`. */
bool zip_find(struct reading *reading, uint64_t end, struct zip *out);
bool zip_read_directory(struct reading *reading, struct zip *zip);
struct zip_entry *zip_lookup(const struct zip *zip, const char *folder, const char *name);
/* Reads the entry's own header, which must agree with the directory. */
bool zip_locate(struct reading *reading, struct zip *zip, struct zip_entry *entry);
/* Locates every entry, checks that they do not overlap and, if asked, that they leave no gap, and compares the CRC-32
 * of each that is not compressed. */
bool zip_verify(struct reading *reading, struct zip *zip, bool without_gaps, bool with_crcs);

/* For a file that torch did not write, after zip_find or zip_read_directory has failed on it. If it starts as a zip
 * does, the report gets a suspicion of damage, or a limit. */
void zip_judge_without_directory(struct reading *reading, const struct zip *zip);
