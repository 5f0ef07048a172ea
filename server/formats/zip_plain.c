/* A zip that torch did not write: .keras, .npz and the like. */
#include "common/text.h"
#include "server/formats/zip.h"

enum {
    END_BYTES = 22,
    NEWEST_VERSION = 63,
    HIGHEST_METHOD = 99,
    MAX_FIRST_NAME_BYTES = 512,
    MAX_END_RECORDS_TRIED = 16,
};

/* Four bytes of signature prove little, so the whole header has to make sense. */
static bool starts_with_entry(struct reading *reading)
{
    uint8_t header[ZIP_HEADER_BYTES + MAX_FIRST_NAME_BYTES] = { 0 };
    size_t length = min_u64(reading->source->size, sizeof(header));
    if (length < 10 || !reading_fetch(reading, 0, header, length) || memcmp(header, "PK\3\4", 4) != 0)
        return false;
    size_t name_length = min_u64(little_endian(header + 26, 2), length - min_u64(length, ZIP_HEADER_BYTES));
    return header[4] <= NEWEST_VERSION && little_endian(header + 8, 2) <= HIGHEST_METHOD &&
           !text_has_control((const char *)header + ZIP_HEADER_BYTES, name_length);
}

/* Python opens an archive that has up to 64 KiB of other bytes after it. */
static bool is_whole_before_other_bytes(struct reading *reading)
{
    uint64_t size = reading->source->size;
    uint64_t start = size - min_u64(size, CURSOR_WINDOW_BYTES);
    for (size_t tried = 0; tried < MAX_END_RECORDS_TRIED; tried++) {
        size_t length;
        cursor_open(reading, start, size);
        const uint8_t *tail = cursor_piece(reading, &length);
        const uint8_t *record = tail ? memmem(tail, length, "PK\5\6", 4) : NULL;
        if (!record || (size_t)(tail + length - record) < END_BYTES)
            return false;
        start += (uint64_t)(record - tail) + END_BYTES;
        uint64_t end = start + little_endian(record + 20, 2);
        struct zip zip;
        if (end < size && zip_find(reading, end, &zip) && zip.start == 0)
            return true;
    }
    return true;
}

void zip_judge_without_directory(struct reading *reading, const struct zip *zip)
{
    if (!starts_with_entry(reading))
        return;
    if (zip->problem[0] && !is_whole_before_other_bytes(reading)) {
        reading_suspect(reading, "zip", "%s", zip->problem);
        return;
    }
    reading_set(reading, "format", "zip");
    if (zip->problem[0])
        reading_limit(reading, "other bytes follow the archive");
    else
        reading_over_budget(reading);
}
