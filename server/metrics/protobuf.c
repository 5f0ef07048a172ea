#include "server/metrics/protobuf.h"

#include <string.h>

enum {
    VARINT_CONTINUES = 0x80,
    VARINT_MOST_BYTES = 10,
};

uint64_t proto_little_endian(const uint8_t *bytes, size_t length)
{
    uint64_t value = 0;
    for (size_t i = 0; i < length; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

bool proto_only_varint(const uint8_t *bytes, size_t length, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < min_u64(length, VARINT_MOST_BYTES); i++) {
        *out |= (uint64_t)(bytes[i] % VARINT_CONTINUES) << 7 * i;
        if (bytes[i] < VARINT_CONTINUES)
            return i + 1 == length;
    }
    return false;
}

void proto_begin(struct proto_walker *walker, const struct proto_schema *schema, void *context, uint64_t length)
{
    *walker = (struct proto_walker){ .schema = schema, .context = context, .open[0].end = length };
}

static uint64_t room_left(const struct proto_walker *walker)
{
    return walker->open[walker->depth].end - walker->position;
}

static void expect_key(struct proto_walker *walker)
{
    walker->state = PROTO_AT_KEY;
    for (; walker->depth > 0 && room_left(walker) == 0; walker->depth--)
        walker->schema->on_end(walker->context, walker->open[walker->depth].message);
}

static void end_field(struct proto_walker *walker)
{
    struct proto_field *field = &walker->field;
    if (field->wire == WIRE_FIXED32 || field->wire == WIRE_FIXED64)
        field->value = proto_little_endian(field->bytes, field->value);
    walker->schema->on_field(walker->context, field);
    expect_key(walker);
}

static void expect_bytes(struct proto_walker *walker, uint64_t length)
{
    walker->field.value = length;
    walker->taken_bytes = 0;
    walker->state = length <= room_left(walker) ? PROTO_AT_BYTES : PROTO_MALFORMED;
    if (length == 0)
        end_field(walker);
}

static void take_key(struct proto_walker *walker, uint64_t key)
{
    struct proto_field *field = &walker->field;
    field->message = walker->open[walker->depth].message;
    field->number = key >> 3;
    field->wire = (enum proto_wire)(key & 7);
    if (field->wire == WIRE_FIXED32 || field->wire == WIRE_FIXED64)
        expect_bytes(walker, field->wire == WIRE_FIXED32 ? 4 : 8);
    else
        walker->state = field->wire == WIRE_VARINT || field->wire == WIRE_BYTES ? PROTO_AT_NUMBER : PROTO_MALFORMED;
}

static void take_length(struct proto_walker *walker, uint64_t length)
{
    const struct proto_schema *schema = walker->schema;
    for (size_t i = 0; i < schema->nesting_count && length <= room_left(walker); i++) {
        const struct proto_nesting *nesting = &schema->nestings[i];
        if (nesting->parent != walker->field.message || nesting->number != walker->field.number)
            continue;
        walker->depth++;
        walker->open[walker->depth].message = nesting->child;
        walker->open[walker->depth].end = walker->position + length;
        expect_key(walker);
        return;
    }
    expect_bytes(walker, length);
}

static void take_varint_byte(struct proto_walker *walker, uint8_t byte)
{
    if (room_left(walker) == 0 || walker->varint_bits == 7 * VARINT_MOST_BYTES) {
        walker->state = PROTO_MALFORMED;
        return;
    }
    walker->position++;
    walker->varint |= (uint64_t)(byte % VARINT_CONTINUES) << walker->varint_bits;
    walker->varint_bits += 7;
    if (byte >= VARINT_CONTINUES)
        return;

    uint64_t value = walker->varint;
    walker->varint = 0;
    walker->varint_bits = 0;
    if (walker->state == PROTO_AT_KEY) {
        take_key(walker, value);
    } else if (walker->field.wire == WIRE_BYTES) {
        take_length(walker, value);
    } else {
        walker->field.value = value;
        end_field(walker);
    }
}

static size_t take_bytes(struct proto_walker *walker, const uint8_t *bytes, size_t length)
{
    size_t taken = min_u64(length, walker->field.value - walker->taken_bytes);
    if (walker->taken_bytes < PROTO_KEPT_BYTES)
        memcpy(walker->field.bytes + walker->taken_bytes, bytes,
               min_u64(taken, PROTO_KEPT_BYTES - walker->taken_bytes));
    walker->taken_bytes += taken;
    walker->position += taken;
    if (walker->taken_bytes == walker->field.value)
        end_field(walker);
    return taken;
}

void proto_write(struct proto_walker *walker, const uint8_t *bytes, size_t length)
{
    for (size_t at = 0; at < length && walker->state != PROTO_MALFORMED;) {
        if (walker->state == PROTO_AT_BYTES)
            at += take_bytes(walker, bytes + at, length - at);
        else
            take_varint_byte(walker, bytes[at++]);
    }
}

bool proto_is_whole(const struct proto_walker *walker)
{
    return walker->state == PROTO_AT_KEY && walker->varint_bits == 0 && walker->depth == 0 && room_left(walker) == 0;
}
