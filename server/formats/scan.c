/* While bytes arrive, the scan keeps a running CRC-32 and notes which blocks could hold NaN, in a table of bounded
 * size. A reader then reads again only headers, the edges of zip entries and the suspicious blocks. */
#include "server/formats/scan.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "server/formats/nan.h"
#include "server/formats/readers.h"

enum {
    FIRST_BLOCK_BYTES = 1024,
    MAX_BLOCKS = 16384,
    PIECE_BYTES = 16 << 10, /* stays in the first-level cache from one pass over it to the next */
};

struct block {
    uint32_t crc_before; /* of the whole file up to this block */
    struct nan_marks marks;
};

/* When the table is full, its blocks are merged in pairs. */
struct format_scan {
    uint64_t size;
    uint8_t head[SNIFF_BYTES];
    bool nonzero;
    bool wants_crc;
    bool wants_marks;
    uint32_t crc;
    uint64_t block_bytes;
    size_t count;
    size_t capacity;
    struct block *blocks;
};

struct format_scan *format_scan_new(void)
{
    struct format_scan *scan = xcalloc(1, sizeof(*scan));
    scan->wants_crc = true;
    scan->wants_marks = true;
    scan->block_bytes = FIRST_BLOCK_BYTES;
    return scan;
}

struct format_scan *scan_without_table(void)
{
    struct format_scan *scan = xcalloc(1, sizeof(*scan));
    *scan = (struct format_scan){ .nonzero = true, .block_bytes = FIRST_BLOCK_BYTES };
    return scan;
}

void format_scan_free(struct format_scan *scan)
{
    if (scan)
        free(scan->blocks);
    free(scan);
}

static void open_block(struct format_scan *scan)
{
    if (scan->count == MAX_BLOCKS) {
        scan->count /= 2;
        scan->block_bytes *= 2;
        for (size_t i = 0; i < scan->count; i++) {
            struct block merged = scan->blocks[2 * i];
            merged.marks.high |= scan->blocks[2 * i + 1].marks.high;
            merged.marks.highest |= scan->blocks[2 * i + 1].marks.highest;
            scan->blocks[i] = merged;
        }
    } else if (scan->count == scan->capacity) {
        scan->capacity = scan->capacity ? 4 * scan->capacity : 16;
        scan->blocks = xrealloc(scan->blocks, scan->capacity * sizeof(struct block));
    }
    scan->blocks[scan->count++] = (struct block){ .crc_before = scan->crc };
}

static void note_head(struct format_scan *scan, const uint8_t *bytes, size_t length)
{
    size_t taken = min_u64(length, SNIFF_BYTES - scan->size);
    memcpy(scan->head + scan->size, bytes, taken);
    if (scan->size + taken < SNIFF_BYTES)
        return;
    enum family family = formats_sniff(scan->head, SNIFF_BYTES);
    scan->wants_crc = family == FAMILY_ZIP;
    scan->wants_marks = family != FAMILY_UNKNOWN && family != FAMILY_JSON;
}

void format_scan_update(struct format_scan *scan, const void *bytes, size_t length)
{
    const uint8_t *next = bytes;
    if (length == 0)
        return;
    if (!scan->nonzero)
        scan->nonzero = next[0] != 0 || memcmp(next, next + 1, length - 1) != 0;
    if (scan->size < SNIFF_BYTES)
        note_head(scan, next, length);

    while (scan->wants_marks && length > 0) {
        if (scan->size == scan->count * scan->block_bytes)
            open_block(scan);
        size_t piece = min_u64(min_u64(length, PIECE_BYTES), scan->count * scan->block_bytes - scan->size);
        if (scan->wants_crc)
            scan->crc = libdeflate_crc32(scan->crc, next, piece);
        nan_marks_add(&scan->blocks[scan->count - 1].marks, scan->size, next, piece);
        scan->size += piece;
        next += piece;
        length -= piece;
    }
    scan->size += length;
}

bool scan_is_blank(const struct format_scan *scan)
{
    return !scan->nonzero;
}

/* Polynomials over GF(2) modulo the CRC-32 polynomial, with x^0 in the top bit. */
static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a != 0; a <<= 1) {
        if (a & 0x80000000U)
            product ^= b;
        b = (b >> 1) ^ (b & 1 ? 0xedb88320U : 0);
    }
    return product;
}

/* crc(A + B) = crc_shift(crc(A), length of B) ^ crc(B). */
static uint32_t crc_shift(uint32_t crc, uint64_t bytes)
{
    for (uint32_t power = 0x80000000U >> 8; bytes != 0; bytes >>= 1, power = multiply(power, power))
        if (bytes & 1)
            crc = multiply(crc, power);
    return crc;
}

static uint32_t read_crc(struct reading *reading, uint32_t crc, uint64_t start, uint64_t end)
{
    cursor_open(reading, start, end);
    size_t length;
    for (const uint8_t *piece; (piece = cursor_piece(reading, &length));)
        crc = libdeflate_crc32(crc, piece, length);
    return crc;
}

uint32_t scan_crc32(struct reading *reading, uint64_t offset, uint64_t length)
{
    const struct format_scan *scan = reading->scan;
    uint64_t end = offset + length;
    uint64_t first = (offset + scan->block_bytes - 1) / scan->block_bytes;
    uint64_t last = end / scan->block_bytes;
    if (last == scan->count && last > 0)
        last--;
    if (!scan->wants_crc || first >= last)
        return read_crc(reading, 0, offset, end);

    uint32_t crc = read_crc(reading, 0, offset, first * scan->block_bytes);
    crc = crc_shift(crc ^ scan->blocks[first].crc_before, (last - first) * scan->block_bytes);
    return read_crc(reading, crc ^ scan->blocks[last].crc_before, last * scan->block_bytes, end);
}

static enum float_fault read_floats(struct reading *reading, enum nan_kind kind, uint64_t start, uint64_t end)
{
    bool infinite = false;
    cursor_open(reading, start, end);
    size_t length;
    for (const uint8_t *piece; (piece = cursor_piece(reading, &length));) {
        if (nan_find(kind, piece, length))
            return FLOATS_NAN;
        infinite = infinite || nan_find_infinity(kind, piece, length);
    }
    return infinite ? FLOATS_INFINITE : FLOATS_FINITE;
}

enum float_fault scan_floats(struct reading *reading, const struct dtype *dtype, uint64_t offset, uint64_t length)
{
    const struct format_scan *scan = reading->scan;
    uint64_t end = offset + length;
    if (!scan->wants_marks)
        return read_floats(reading, dtype->nan, offset, end);

    enum float_fault worst = FLOATS_FINITE;
    for (uint64_t i = offset / scan->block_bytes; i < scan->count && i * scan->block_bytes < end; i++) {
        if (worst == FLOATS_NAN || !reading_spend(reading, 1))
            break;
        if (!nan_marks_suspect(scan->blocks[i].marks, dtype->nan, offset))
            continue;
        /* Widened to whole elements, since one may straddle the edge of the block. */
        uint64_t from = max_u64(i * scan->block_bytes, offset) - offset;
        uint64_t to = min_u64((i + 1) * scan->block_bytes, end) - offset + dtype->block_bytes - 1;
        from -= from % dtype->block_bytes;
        to -= to % dtype->block_bytes;
        if (!reading_spend(reading, to - from))
            break;
        worst = max_u64(worst, read_floats(reading, dtype->nan, offset + from, offset + to));
    }
    return worst;
}
