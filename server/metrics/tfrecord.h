/* The framing of a TensorBoard event file. A record is a length of 8 bytes, its checksum, the payload and its checksum.
 *
 * The reader holds no payload. Start from a zeroed one, and call tfrecord_next until it wants more input. Past a header
 * that is damaged, it looks for the next one that is sound. */
#pragma once

#include "common/base.h"

enum {
    TFRECORD_HEADER_BYTES = 12
};

struct byte_span {
    const uint8_t *bytes;
    size_t length;
};

enum tfrecord_news {
    TFRECORD_WANTS_INPUT,
    TFRECORD_BEGINS,  /* `payload_left` is its length */
    TFRECORD_PAYLOAD, /* `piece` is the next part, which no checksum has confirmed yet */
    TFRECORD_SOUND,
    TFRECORD_DAMAGED, /* the header or the payload of the record at `record_offset` */
};

struct tfrecord_reader {
    uint64_t offset;
    uint64_t record_offset; /* where the newest record starts */
    uint64_t payload_left;
    struct byte_span piece;

    bool in_record;
    bool is_lost; /* it is looking for a sound header */
    uint32_t crc;
    uint8_t held[TFRECORD_HEADER_BYTES];
    size_t held_count;
};

/* Whether a body that starts with these bytes is made of records. Give it a header's worth, unless the body is shorter.
 */
bool tfrecord_recognise(const uint8_t *start, size_t length);
/* Takes bytes from the front of `input`. */
enum tfrecord_news tfrecord_next(struct tfrecord_reader *reader, struct byte_span *input);
/* How many of the last bytes belong to a record that has not ended. */
uint64_t tfrecord_unfinished_bytes(const struct tfrecord_reader *reader);
