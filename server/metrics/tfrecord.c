#include "server/metrics/tfrecord.h"

#include <string.h>

#include "server/metrics/crc32c.h"
#include "server/metrics/protobuf.h"

#define CHECKSUM_MASK 0xA282EAD8U

enum {
    LENGTH_BYTES = 8,
    CHECKSUM_BYTES = 4,
};

static bool checksum_matches(uint32_t crc, const uint8_t *stored)
{
    return (uint32_t)((crc >> 15 | crc << 17) + CHECKSUM_MASK) == proto_little_endian(stored, CHECKSUM_BYTES);
}

/* A protobuf message is under 4 GiB. Testing that first spares a search through damage nearly all of its checksums. */
static bool header_is_sound(const uint8_t *header)
{
    return proto_little_endian(header, LENGTH_BYTES) <= UINT32_MAX &&
           checksum_matches(crc32c_update(0, header, LENGTH_BYTES), header + LENGTH_BYTES);
}

bool tfrecord_recognise(const uint8_t *start, size_t length)
{
    if (length >= TFRECORD_HEADER_BYTES && header_is_sound(start))
        return true;
    /* The header is cut or damaged. A first record is short, and no text has such a row of zeros. */
    return length >= 4 && proto_little_endian(start, min_u64(length, LENGTH_BYTES)) <= UINT16_MAX;
}

static struct byte_span take(struct tfrecord_reader *reader, struct byte_span *input, uint64_t most)
{
    struct byte_span taken = { input->bytes, min_u64(input->length, most) };
    input->bytes += taken.length;
    input->length -= taken.length;
    reader->offset += taken.length;
    return taken;
}

/* Returns true once `wanted` bytes are held. */
static bool hold(struct tfrecord_reader *reader, struct byte_span *input, size_t wanted)
{
    struct byte_span taken = take(reader, input, wanted - reader->held_count);
    memcpy(reader->held + reader->held_count, taken.bytes, taken.length);
    reader->held_count += taken.length;
    return reader->held_count == wanted;
}

static enum tfrecord_news find_header(struct tfrecord_reader *reader, struct byte_span *input)
{
    while (hold(reader, input, TFRECORD_HEADER_BYTES)) {
        reader->record_offset = reader->offset - TFRECORD_HEADER_BYTES;
        if (header_is_sound(reader->held)) {
            reader->payload_left = proto_little_endian(reader->held, LENGTH_BYTES);
            reader->in_record = true;
            reader->is_lost = false;
            reader->crc = 0;
            reader->held_count = 0;
            return TFRECORD_BEGINS;
        }
        memmove(reader->held, reader->held + 1, --reader->held_count);
        if (!reader->is_lost) {
            reader->is_lost = true;
            return TFRECORD_DAMAGED;
        }
    }
    return TFRECORD_WANTS_INPUT;
}

enum tfrecord_news tfrecord_next(struct tfrecord_reader *reader, struct byte_span *input)
{
    if (input->length == 0)
        return TFRECORD_WANTS_INPUT;
    if (!reader->in_record)
        return find_header(reader, input);
    if (reader->payload_left) {
        reader->piece = take(reader, input, reader->payload_left);
        reader->payload_left -= reader->piece.length;
        reader->crc = crc32c_update(reader->crc, reader->piece.bytes, reader->piece.length);
        return TFRECORD_PAYLOAD;
    }
    if (!hold(reader, input, CHECKSUM_BYTES))
        return TFRECORD_WANTS_INPUT;
    reader->in_record = false;
    reader->held_count = 0;
    return checksum_matches(reader->crc, reader->held) ? TFRECORD_SOUND : TFRECORD_DAMAGED;
}

uint64_t tfrecord_unfinished_bytes(const struct tfrecord_reader *reader)
{
    if (reader->in_record)
        return reader->offset - reader->record_offset;
    return reader->is_lost ? 0 : reader->held_count;
}
