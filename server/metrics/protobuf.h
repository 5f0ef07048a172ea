/* Walks one protobuf message as its bytes arrive, in fixed memory. The packaged libraries need a whole message, or pull
 * their input, and a message here may hold gigabytes of images.
 *
 * Order: proto_begin, proto_write until the announced length is used up, proto_is_whole. */
#pragma once

#include "common/base.h"

enum {
    PROTO_KEPT_BYTES = 272,
    PROTO_MOST_DEPTH = 8,
};

enum proto_wire {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

/* Says that a field holds a message to be walked. The caller numbers the kinds of message, and the outermost is 0. */
struct proto_nesting {
    unsigned parent;
    unsigned number;
    unsigned child;
};

struct proto_field {
    unsigned message; /* the kind that holds it */
    uint64_t number;
    enum proto_wire wire;
    uint64_t value;                  /* a number's bits, or the full length of WIRE_BYTES */
    uint8_t bytes[PROTO_KEPT_BYTES]; /* the start of WIRE_BYTES */
};

struct proto_schema {
    const struct proto_nesting *nestings; /* no deeper than PROTO_MOST_DEPTH */
    size_t nesting_count;
    void (*on_field)(void *context, const struct proto_field *field);
    void (*on_end)(void *context, unsigned message); /* of a nested message */
};

struct proto_walker {
    const struct proto_schema *schema;
    void *context;
    enum {
        PROTO_AT_KEY,
        PROTO_AT_NUMBER, /* a varint, or the length of bytes */
        PROTO_AT_BYTES,
        PROTO_MALFORMED,
    } state;
    uint64_t position;
    struct {
        unsigned message;
        uint64_t end;
    } open[PROTO_MOST_DEPTH];
    size_t depth;
    uint64_t varint;
    unsigned varint_bits;
    uint64_t taken_bytes; /* of the field */
    struct proto_field field;
};

void proto_begin(struct proto_walker *walker, const struct proto_schema *schema, void *context, uint64_t length);
void proto_write(struct proto_walker *walker, const uint8_t *bytes, size_t length);
/* False if the bytes were not a message. The callbacks may have run all the same. */
bool proto_is_whole(const struct proto_walker *walker);

/* Of up to 8 bytes. */
uint64_t proto_little_endian(const uint8_t *bytes, size_t length);
/* False unless the bytes are exactly one varint, as in a packed list of one. */
bool proto_only_varint(const uint8_t *bytes, size_t length, uint64_t *out);
