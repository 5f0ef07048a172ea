/* GGUF versions 2 and 3, little-endian: key-value pairs, tensor records, padding, data. */
#include <inttypes.h>

#include "common/text.h"
#include "server/formats/readers.h"

enum {
    TYPE_U32 = 4,
    TYPE_F32 = 6,
    TYPE_BOOL = 7,
    TYPE_STRING = 8,
    TYPE_ARRAY = 9,
    TYPE_F64 = 12,
    MAX_NESTING = 8,
    MAX_TEXT_BYTES = 256,
    MAX_CONFIG_PAIRS = 64,
};

static const uint8_t type_bytes[] = { 1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8 };

struct gguf {
    struct reading *reading;
    uint64_t alignment;
    json_t *config;
    uint64_t data_bytes; /* to the end of the last tensor whose size is known */
    bool sizes_known;
};

static bool cut(struct reading *reading)
{
    return reading_damage(reading, "it is cut short inside its header, which goes on from byte %" PRIu64, reading->at);
}

static bool number(struct reading *reading, size_t width, uint64_t *out)
{
    return cursor_number(reading, width, out) || cut(reading);
}

/* Keeps the start of a string. */
static bool string(struct reading *reading, char out[MAX_TEXT_BYTES], uint64_t *out_length)
{
    if (!number(reading, 8, out_length))
        return false;
    size_t kept = min_u64(*out_length, MAX_TEXT_BYTES - 1);
    const uint8_t *bytes = cursor_take(reading, kept);
    if (!bytes)
        return cut(reading);
    memcpy(out, bytes, kept);
    out[kept] = '\0';
    return cursor_skip(reading, *out_length - kept) || cut(reading);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool skip_values(struct reading *reading, uint64_t type, uint64_t count, unsigned depth)
{
    if (type >= COUNT_OF(type_bytes) || depth > MAX_NESTING)
        return reading_limit(reading, "the value at byte %" PRIu64 " is of a type that is not known here", reading->at);
    uint64_t length;
    if (type_bytes[type])
        return (!__builtin_mul_overflow(count, type_bytes[type], &length) && cursor_skip(reading, length)) ||
               cut(reading);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t inner = 0; /* a string is an array of bytes */
        if ((type == TYPE_ARRAY && !number(reading, 4, &inner)) || !number(reading, 8, &length) ||
            !skip_values(reading, inner, length, depth + 1))
            return false;
    }
    return true;
}

static json_t *scalar_to_json(uint64_t type, uint64_t bits)
{
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof(narrow));
    memcpy(&wide, &bits, sizeof(wide));
    if (type == TYPE_F32 || type == TYPE_F64)
        return json_from_double(type == TYPE_F32 ? narrow : wide);
    if (type == TYPE_BOOL)
        return json_boolean(bits);
    unsigned spare = 64 - 8U * type_bytes[type];
    bool is_signed = type % 2 == 1;
    return json_integer(is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)min_u64(bits, INT64_MAX));
}

static bool read_pair(struct gguf *gguf)
{
    struct reading *reading = gguf->reading;
    char key[MAX_TEXT_BYTES];
    char text[MAX_TEXT_BYTES];
    uint64_t length;
    uint64_t type;
    if (!string(reading, key, &length) || !number(reading, 4, &type))
        return false;
    if (length == 0)
        return reading_damage(reading, "the header has an empty key before byte %" PRIu64, reading->at);

    AUTO_JSON json_t *value = NULL;
    if (type == TYPE_STRING) {
        if (!string(reading, text, &length))
            return false;
        value = length < MAX_TEXT_BYTES ? json_from_text(text) : NULL;
    } else if (type < COUNT_OF(type_bytes) && type_bytes[type]) {
        uint64_t bits;
        if (!number(reading, type_bytes[type], &bits))
            return false;
        if (type == TYPE_U32 && bits > 0 && text_equal(key, "general.alignment"))
            gguf->alignment = bits;
        value = scalar_to_json(type, bits);
    } else if (!skip_values(reading, type, 1, 0)) {
        return false;
    }
    if (value && json_object_size(gguf->config) < MAX_CONFIG_PAIRS)
        json_object_set(gguf->config, key, value);
    return true;
}

static bool read_tensor(struct gguf *gguf)
{
    struct reading *reading = gguf->reading;
    char name[MAX_TEXT_BYTES];
    uint64_t shape[TENSOR_MAX_RANK];
    struct tensor tensor = { .name = name, .shape = shape };
    uint64_t length;
    uint64_t rank;
    uint64_t type;
    if (!string(reading, name, &length) || !number(reading, 4, &rank))
        return false;
    if (length == 0 || rank > TENSOR_MAX_RANK)
        return reading_damage(reading, "the tensor record before byte %" PRIu64 " is broken", reading->at);
    tensor.rank = (uint8_t)rank;
    for (size_t i = rank; i-- > 0;) /* stored fastest first */
        if (!number(reading, 8, &shape[i]))
            return false;
    if (!number(reading, 4, &type) || !number(reading, 8, &tensor.offset))
        return false;

    tensor.dtype = dtype_from_gguf((uint32_t)type);
    uint64_t bytes = 0;
    if (!shape_elements(shape, rank, &tensor.elements) ||
        (tensor.dtype && !dtype_bytes(tensor.dtype, tensor.elements, &bytes)) ||
        __builtin_add_overflow(tensor.offset, bytes, &bytes) || bytes > INT64_MAX)
        return reading_damage(reading, "the tensor \"%s\" has an impossible shape or place", name);
    gguf->data_bytes = max_u64(gguf->data_bytes, bytes);
    gguf->sizes_known &= tensor.dtype != NULL;
    if (!tensor.dtype)
        reading_limit(reading, "the size of tensor type %" PRIu64 " is not known here", type);
    tensor.obstacle = "is in a GGUF file";
    return reading_add_tensor(reading, &tensor) != NULL;
}

static uint64_t aligned(const struct gguf *gguf, uint64_t offset)
{
    return (offset + gguf->alignment - 1) / gguf->alignment * gguf->alignment;
}

/* Readers ignore what follows the data, so that is damage only if it is the start of a second copy. */
static bool check_end(const struct gguf *gguf, uint64_t end)
{
    struct reading *reading = gguf->reading;
    uint64_t size = reading->source->size;
    if (reading->tensor_count > 0 && end > size)
        return reading_damage(reading, "it is cut short at byte %" PRIu64 "; its tensors reach to %" PRIu64, size, end);
    const uint64_t seams[] = { end, aligned(gguf, end) };
    for (size_t i = 0; i < COUNT_OF(seams) && gguf->sizes_known; i++) {
        uint8_t head[SNIFF_BYTES];
        if (reading_fetch(reading, seams[i], head, sizeof(head)) && formats_sniff(head, sizeof(head)) == FAMILY_GGUF)
            return reading_damage(reading, "a second GGUF file starts at byte %" PRIu64, seams[i]);
    }
    return true;
}

void read_gguf(struct reading *reading)
{
    AUTO_JSON json_t *config = json_object();
    struct gguf gguf = { .reading = reading, .alignment = 32, .config = config, .sizes_known = true };
    reading_set(reading, "format", "gguf");
    cursor_open(reading, 8, reading->source->size);
    uint64_t tensors;
    uint64_t pairs;
    if (!number(reading, 8, &tensors) || !number(reading, 8, &pairs))
        return;
    for (uint64_t i = 0; i < pairs; i++)
        if (!read_pair(&gguf))
            return;
    for (uint64_t i = 0; i < tensors; i++)
        if (!read_tensor(&gguf))
            return;

    uint64_t data_offset = aligned(&gguf, reading->at);
    if (!check_end(&gguf, data_offset + gguf.data_bytes))
        return;
    for (struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next) {
        tensor->offset += data_offset;
        tensor->placed = tensor->dtype != NULL;
    }
    reading_set(reading, "checked", "structure");
    if (json_object_size(config) > 0)
        json_object_set(reading->report, "config", config);
}
