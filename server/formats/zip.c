#include "server/formats/zip.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/formats/scan.h"

enum {
    CENTRAL_BYTES = 46,
    END_BYTES = 22,
    END64_BYTES = 56,
    ENTRY_COST_BYTES = 400, /* of a region, with the tensor that it holds */
    LOCATOR_BYTES = 20,
    MAX_DESCRIPTOR_BYTES = 24,
    MAX_NAME_BYTES = 2048,
};

PRINTF_LIKE(2, 3) static bool problem(struct zip *zip, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(zip->problem, sizeof(zip->problem), format, args);
    va_end(args);
    return false;
}

/* The end record is last, but for a comment whose length it gives. */
static bool find_end_record(struct reading *reading, uint64_t end, uint8_t record[END_BYTES], uint64_t *out_offset)
{
    const size_t reaches[] = { END_BYTES, min_u64(end, CURSOR_WINDOW_BYTES) };
    for (size_t i = 0; i < COUNT_OF(reaches) && end >= END_BYTES; i++) {
        cursor_open(reading, end - reaches[i], end);
        const uint8_t *tail = cursor_take(reading, reaches[i]);
        for (size_t comment = 0; tail && comment + END_BYTES <= reaches[i]; comment++) {
            const uint8_t *at = tail + reaches[i] - END_BYTES - comment;
            if (memcmp(at, "PK\5\6", 4) == 0 && little_endian(at + 20, 2) == comment) {
                memcpy(record, at, END_BYTES);
                *out_offset = end - END_BYTES - comment;
                return true;
            }
        }
    }
    return false;
}

bool zip_find(struct reading *reading, uint64_t end, struct zip *out)
{
    *out = (struct zip){ 0 };
    uint8_t record[END_BYTES];
    uint64_t records_at;
    if (!find_end_record(reading, end, record, &records_at))
        return problem(out, "no zip end record comes before byte %" PRIu64 ": it was cut short or overwritten", end);
    out->count = little_endian(record + 10, 2);
    out->directory_size = little_endian(record + 12, 4);
    uint64_t relative = little_endian(record + 16, 4);

    uint8_t wide[END64_BYTES + LOCATOR_BYTES];
    if (records_at >= sizeof(wide) && reading_fetch(reading, records_at - sizeof(wide), wide, sizeof(wide)) &&
        memcmp(wide, "PK\6\6", 4) == 0 && memcmp(wide + END64_BYTES, "PK\6\7", 4) == 0) {
        records_at -= sizeof(wide);
        bool agree = relative == UINT32_MAX || relative == (little_endian(wide + 48, 8) & UINT32_MAX);
        out->count = little_endian(wide + 32, 8);
        out->directory_size = little_endian(wide + 40, 8);
        relative = little_endian(wide + 48, 8);
        if (!agree || little_endian(wide + END64_BYTES + 8, 8) != relative + out->directory_size)
            return problem(out, "the zip end records at byte %" PRIu64 " disagree", records_at);
    }
    if (out->directory_size > records_at || relative > records_at - out->directory_size ||
        out->count > out->directory_size / CENTRAL_BYTES)
        return problem(out, "the zip end record at byte %" PRIu64 " describes more than comes before it", records_at);
    out->directory_offset = records_at - out->directory_size;
    out->start = out->directory_offset - relative;
    return true;
}

/* The zip64 field holds only those of the three numbers that did not fit. */
static void widen(const uint8_t *extra, size_t length, uint64_t numbers[3])
{
    for (size_t at = 0; at + 4 <= length; at += 4 + little_endian(extra + at + 2, 2)) {
        if (little_endian(extra + at, 2) != 1)
            continue;
        size_t end = min_u64(length, at + 4 + little_endian(extra + at + 2, 2));
        at += 4;
        for (size_t i = 0; i < 3 && at + 8 <= end; i++) {
            if (numbers[i] == UINT32_MAX) {
                numbers[i] = little_endian(extra + at, 8);
                at += 8;
            }
        }
        return;
    }
}

static bool read_entry(struct reading *reading, struct zip *zip, struct zip_entry *entry)
{
    uint64_t at = reading->at;
    const uint8_t *bytes = cursor_take(reading, CENTRAL_BYTES);
    if (!bytes || memcmp(bytes, "PK\1\2", 4) != 0)
        return problem(zip, "the zip directory is broken at byte %" PRIu64, at);
    entry->encrypted = bytes[8] & 1;
    entry->method = (uint16_t)little_endian(bytes + 10, 2);
    entry->crc = (uint32_t)little_endian(bytes + 16, 4);
    uint64_t numbers[] = { little_endian(bytes + 24, 4), little_endian(bytes + 20, 4), little_endian(bytes + 42, 4) };
    size_t name_length = little_endian(bytes + 28, 2);
    size_t extra_length = little_endian(bytes + 30, 2);
    size_t comment_length = little_endian(bytes + 32, 2);

    const uint8_t *name = cursor_take(reading, name_length);
    entry->name = name ? region_text(reading->region, name, name_length) : "";
    if (!entry->name)
        return false;
    const uint8_t *extra = name ? cursor_take(reading, extra_length) : NULL;
    if (!extra || !cursor_skip(reading, comment_length))
        return problem(zip, "the zip directory is broken at byte %" PRIu64, at);
    widen(extra, extra_length, numbers);
    if (numbers[2] >= zip->directory_offset - zip->start ||
        (entry->method == 0 && !entry->encrypted && numbers[0] != numbers[1]))
        return problem(zip, "the zip directory gives %.120s an impossible place or size", entry->name);
    entry->size = numbers[1];
    entry->header_offset = zip->start + numbers[2];
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct zip_entry *)a)->name, ((const struct zip_entry *)b)->name);
}

bool zip_read_directory(struct reading *reading, struct zip *zip)
{
    region_foresee(reading->region, zip->count * ENTRY_COST_BYTES);
    zip->entries = REGION_NEW(reading->region, struct zip_entry, zip->count);
    if (!zip->entries)
        return false;
    cursor_open(reading, zip->directory_offset, zip->directory_offset + zip->directory_size);
    for (uint64_t i = 0; i < zip->count; i++)
        if (!read_entry(reading, zip, &zip->entries[i]))
            return false;
    if (reading->at != reading->end)
        return problem(zip, "the zip directory has bytes left over at byte %" PRIu64, reading->at);
    qsort(zip->entries, zip->count, sizeof(*zip->entries), by_name);
    return true;
}

struct zip_entry *zip_lookup(const struct zip *zip, const char *folder, const char *name)
{
    char path[MAX_NAME_BYTES];
    if ((size_t)snprintf(path, sizeof(path), "%s%s", folder, name) >= sizeof(path))
        return NULL;
    return bsearch(&(struct zip_entry){ .name = path }, zip->entries, zip->count, sizeof(*zip->entries), by_name);
}

bool zip_locate(struct reading *reading, struct zip *zip, struct zip_entry *entry)
{
    if (entry->data_offset)
        return true;
    uint8_t header[ZIP_HEADER_BYTES + MAX_NAME_BYTES];
    size_t compared = strnlen(entry->name, MAX_NAME_BYTES);
    if (!reading_fetch(reading, entry->header_offset, header, ZIP_HEADER_BYTES + compared) ||
        memcmp(header, "PK\3\4", 4) != 0 || little_endian(header + 8, 2) != entry->method ||
        (header[6] & 1) != entry->encrypted || memcmp(header + ZIP_HEADER_BYTES, entry->name, compared) != 0)
        return problem(zip, "the header of %.120s at byte %" PRIu64 " does not match the zip directory", entry->name,
                       entry->header_offset);
    uint64_t data = entry->header_offset + zip_header_length(header);
    if (data > zip->directory_offset || entry->size > zip->directory_offset - data)
        return problem(zip, "%.120s at byte %" PRIu64 " runs into the zip directory", entry->name, data);
    entry->data_offset = data;
    return true;
}

static bool check_crc(struct reading *reading, struct zip *zip, const struct zip_entry *entry)
{
    if (entry->method != 0 || entry->encrypted)
        return true;
    uint32_t actual = scan_crc32(reading, entry->data_offset, entry->size);
    if (actual == entry->crc)
        return true;
    if (entry->crc == 0 && strstr(entry->name, "/data/"))
        return problem(zip, "%.120s is a placeholder, as torch.serialization.skip_data() writes", entry->name);
    return problem(zip, "%.120s (bytes %" PRIu64 " to %" PRIu64 ") has CRC-32 %08x, but was written with %08x",
                   entry->name, entry->data_offset, entry->data_offset + entry->size, actual, entry->crc);
}

static int by_place(const void *a, const void *b)
{
    uint64_t left = ((const struct zip_entry *)a)->header_offset;
    uint64_t right = ((const struct zip_entry *)b)->header_offset;
    return (left > right) - (left < right);
}

static bool verify_in_order(struct reading *reading, struct zip *zip, bool without_gaps, bool with_crcs)
{
    uint64_t end = zip->start;
    for (uint64_t i = 0; i <= zip->count; i++) {
        uint64_t next = i < zip->count ? zip->entries[i].header_offset : zip->directory_offset;
        if (next < end || (without_gaps && next - end > (i ? MAX_DESCRIPTOR_BYTES : 0)))
            return problem(zip, "the zip entries %s at byte %" PRIu64, next < end ? "overlap" : "leave a gap", end);
        if (i == zip->count)
            break;
        struct zip_entry *entry = &zip->entries[i];
        if (!zip_locate(reading, zip, entry) || (with_crcs && !check_crc(reading, zip, entry)))
            return false;
        end = entry->data_offset + entry->size;
    }
    return true;
}

bool zip_verify(struct reading *reading, struct zip *zip, bool without_gaps, bool with_crcs)
{
    qsort(zip->entries, zip->count, sizeof(*zip->entries), by_place);
    bool sound = verify_in_order(reading, zip, without_gaps, with_crcs);
    qsort(zip->entries, zip->count, sizeof(*zip->entries), by_name);
    return sound;
}
