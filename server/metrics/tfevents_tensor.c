#include "server/metrics/tfevents_tensor.h"

#include <math.h>
#include <string.h>

/* The fields of a TensorProto. An element is either in the raw content or in the list for its dtype. */
enum {
    DTYPE = 1,
    CONTENT = 4,
    FLOATS = 5,
    DOUBLES = 6,
    INTS = 7,
    INT64S = 10,
    BOOLS = 11,
    HALVES = 13,
    UINT32S = 16,
    UINT64S = 17,
};

double number_from_float_bits(uint64_t bits)
{
    uint32_t narrow = (uint32_t)bits;
    float number = 0;
    memcpy(&number, &narrow, sizeof number);
    return number;
}

double number_from_double_bits(uint64_t bits)
{
    double number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static double from_bfloat16(uint64_t bits)
{
    return number_from_float_bits(bits << 16);
}

static double from_half(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 0x1f);
    double fraction = (double)(bits & 0x3ff);
    double size = exponent ? ldexp(0x400 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 0x1f)
        size = fraction == 0 ? INFINITY : NAN;
    return bits & 0x8000 ? -size : size;
}

static double from_signed(uint64_t bits)
{
    return (double)(int64_t)bits;
}

static double from_unsigned(uint64_t bits)
{
    return (double)bits;
}

static const struct number_type {
    uint64_t dtype; /* as TensorFlow numbers them */
    unsigned size_bytes;
    unsigned list;
    double (*read)(uint64_t bits);
} NUMBER_TYPES[] = {
    { 1, 4, FLOATS, number_from_float_bits },
    { 2, 8, DOUBLES, number_from_double_bits },
    { 19, 2, HALVES, from_half },
    { 14, 2, HALVES, from_bfloat16 },
    { 6, 1, INTS, from_signed },
    { 5, 2, INTS, from_signed },
    { 3, 4, INTS, from_signed },
    { 9, 8, INT64S, from_signed },
    { 4, 1, INTS, from_unsigned },
    { 17, 2, INTS, from_unsigned },
    { 22, 4, UINT32S, from_unsigned },
    { 23, 8, UINT64S, from_unsigned },
    { 10, 1, BOOLS, from_unsigned },
};

/* A list may be packed into bytes, or repeat its field. */
static bool read_element(const struct proto_field *field, uint64_t *out)
{
    bool is_fixed = field->number == FLOATS || field->number == DOUBLES;
    if (field->wire != WIRE_BYTES) {
        *out = field->value;
        if (!is_fixed)
            return field->wire == WIRE_VARINT && field->number != CONTENT;
        return field->wire == (field->number == FLOATS ? WIRE_FIXED32 : WIRE_FIXED64);
    }
    if (!is_fixed && field->number != CONTENT)
        return proto_only_varint(field->bytes, field->value, out);
    *out = proto_little_endian(field->bytes, min_u64(field->value, sizeof *out));
    return !is_fixed || field->value == (field->number == FLOATS ? sizeof(float) : sizeof(double));
}

void small_tensor_take(struct small_tensor *tensor, const struct proto_field *field)
{
    if (field->number == DTYPE && field->wire == WIRE_VARINT)
        tensor->dtype = field->value;
    if (field->number < CONTENT || (field->wire == WIRE_BYTES && field->value == 0))
        return;
    if (tensor->field || !read_element(field, &tensor->bits))
        tensor->is_no_number = true;
    tensor->field = field->number;
    tensor->content_bytes = field->value;
}

bool small_tensor_number(const struct small_tensor *tensor, double *out)
{
    for (const struct number_type *type = NUMBER_TYPES; type < NUMBER_TYPES + COUNT_OF(NUMBER_TYPES); type++) {
        if (type->dtype != tensor->dtype)
            continue;
        uint64_t bits = tensor->bits;
        uint64_t sign = (uint64_t)1 << (8 * type->size_bytes - 1);
        if (tensor->field == CONTENT && type->read == from_signed)
            bits = (bits ^ sign) - sign;
        *out = type->read(bits);
        /* A tensor that lists no element is filled with zeros. */
        bool fits = tensor->field == CONTENT ? tensor->content_bytes == type->size_bytes
                                             : !tensor->field || tensor->field == type->list;
        return fits && !tensor->is_no_number;
    }
    return false;
}
