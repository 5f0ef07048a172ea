/* TensorBoard event files. No mutation gets past a checksum, so the input is also read as payloads, each after a byte
 * of length, which are given their checksums here. */
#include "server/metrics/tfevents.h"
#include "server/metrics/crc32c.h"
#include "tests/fuzz/batch.h"

static void add_number(struct buf *file, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buf_putc(file, (char)(number >> 8 * i));
}

static void add_checksum(struct buf *file, size_t of_last_bytes)
{
    uint32_t crc = crc32c_update(0, file->data + file->length - of_last_bytes, of_last_bytes);
    add_number(file, (crc >> 15 | crc << 17) + 0xA282EAD8U, 4);
}

static bool read_in_pieces(struct arena *arena, const uint8_t *data, size_t size, size_t piece, struct point_batch *out)
{
    AUTO_ERR struct err err = { 0 };
    struct tfevents *reader = tfevents_begin(arena, &DEFAULT_LOG_OPTIONS);
    for (size_t at = 0; at < size; at += piece)
        if (tfevents_write(reader, data + at, min_u64(piece, size - at), &err))
            return false;
    return tfevents_finish(reader, out, &err) == RC_OK;
}

static void check(const uint8_t *data, size_t size)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct point_batch whole = { 0 };
    struct point_batch split = { 0 };
    REQUIRE(read_in_pieces(arena, data, size, size, &whole) == read_in_pieces(arena, data, size, 1 + size % 7, &split));
    require_sound_batch(arena, &whole);
    require_texts(arena, &whole.ignored);
    REQUIRE(whole.count == split.count && whole.notices.count == split.notices.count);
    REQUIRE(whole.count == 0 || memcmp(whole.points, split.points, whole.count * sizeof *whole.points) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf file = { 0 };
    for (size_t at = 0; at < size;) {
        size_t length = min_u64(data[at], size - at - 1);
        add_number(&file, length, 8);
        add_checksum(&file, 8);
        buf_add(&file, data + at + 1, length);
        add_checksum(&file, length);
        at += 1 + length;
    }
    check(data, size);
    check((const uint8_t *)buf_text(&file), file.length);
    return 0;
}
