/* The `.index` of a TensorFlow checkpoint: a sorted table from each variable's name to its place in a data file. */
#include <inttypes.h>
#include <stdio.h>

#include "server/formats/dcp.h"
#include "server/formats/readers.h"

#define TABLE_MAGIC UINT64_C(0xdb4775248b80fb57)

enum {
    FOOTER_BYTES = 48,
    /* Protobuf's wire types, and the fields of the header and of an entry. */
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
    FIELD_SHARD_COUNT = 1,
    FIELD_SHARD = 3,
    FIELD_OFFSET = 4,
    FIELD_SIZE = 5,
    FIELD_COUNT,
};

static bool varint(struct reading *reading, uint64_t *out)
{
    *out = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *byte = cursor_take(reading, 1);
        if (!byte)
            return false;
        *out |= (uint64_t)(*byte & 0x7f) << shift;
        if (*byte < 0x80)
            return true;
    }
    return false;
}

/* Keeps the numbers of the message that the cursor is on. */
static bool read_fields(struct reading *reading, uint64_t end, uint64_t fields[FIELD_COUNT])
{
    while (reading->at < end) {
        uint64_t tag;
        uint64_t value = 4;
        if (!varint(reading, &tag) || ((tag & 7) != WIRE_FIXED32 && !varint(reading, &value)))
            return false;
        if ((tag & 7) == WIRE_VARINT && tag >> 3 < FIELD_COUNT)
            fields[tag >> 3] = value;
        else if ((tag & 7) != WIRE_VARINT &&
                 (((tag & 7) != WIRE_BYTES && (tag & 7) != WIRE_FIXED32) || !cursor_skip(reading, value)))
            return false;
    }
    return reading->at == end;
}

struct table {
    struct reading *reading;
    uint64_t shard_count; /* 0 until the header, which is the first entry, is read */
};

/* Each reads the value of one entry, which lies from the cursor to `end`. */
typedef bool entry_fn(struct table *table, uint64_t end);

static bool read_variable(struct table *table, uint64_t end)
{
    uint64_t fields[FIELD_COUNT] = { 0 };
    if (!read_fields(table->reading, end, fields))
        return false;
    if (table->shard_count == 0) {
        table->shard_count = fields[FIELD_SHARD_COUNT];
        return table->shard_count > 0;
    }
    char ending[64];
    int length =
        snprintf(ending, sizeof(ending), ".data-%05" PRIu64 "-of-%05" PRIu64, fields[FIELD_SHARD], table->shard_count);
    return fields[FIELD_OFFSET] <= INT32_MAX * GIB && fields[FIELD_SIZE] <= INT32_MAX * GIB &&
           shards_note_size(table->reading, ending, (size_t)length, fields[FIELD_OFFSET] + fields[FIELD_SIZE]);
}

/* The cursor is on a block's handle. The block ends with the places of some entries and their count, and is followed by
 * a byte that says whether it is compressed. */
static bool read_block(struct table *table, entry_fn *read_entry)
{
    struct reading *reading = table->reading;
    uint64_t start;
    uint64_t length;
    uint8_t tail[5];
    if (!varint(reading, &start) || !varint(reading, &length) || start > reading->source->size ||
        length > reading->source->size || length < 4 || !reading_spend(reading, length + CURSOR_WINDOW_BYTES) ||
        !reading_fetch(reading, start + length - 4, tail, sizeof(tail)) || tail[4] != 0 ||
        little_endian(tail, 4) >= length / 4)
        return false;
    uint64_t end = start + length - 4 * (little_endian(tail, 4) + 1);
    for (uint64_t at = start; at < end;) {
        uint64_t shared;
        uint64_t key_length;
        uint64_t value_length;
        cursor_open(reading, at, end);
        if (!varint(reading, &shared) || !varint(reading, &key_length) || !varint(reading, &value_length) ||
            !cursor_skip(reading, key_length) || value_length > end - reading->at)
            return false;
        at = reading->at + value_length;
        if (!read_entry(table, at))
            return false;
    }
    return true;
}

static bool read_data_block(struct table *table, uint64_t end)
{
    (void)end;
    return read_block(table, read_variable);
}

bool read_tf_index(struct reading *reading)
{
    uint64_t size = reading->source->size;
    uint64_t magic;
    if (size < FOOTER_BYTES || !reading_fetch(reading, size - sizeof(magic), &magic, sizeof(magic)) ||
        magic != TABLE_MAGIC)
        return false;
    reading_set(reading, "format", "tf_index");
    cursor_open(reading, size - FOOTER_BYTES, size);
    uint64_t unused[2]; /* the handle of a block that TensorFlow leaves empty */
    if (varint(reading, &unused[0]) && varint(reading, &unused[1]) &&
        read_block(&(struct table){ .reading = reading }, read_data_block)) {
        reading_set(reading, "checked", "structure");
    } else {
        json_object_del(reading->report, "shards");
        reading_limit(reading, "its table is compressed or broken");
    }
    return true;
}
