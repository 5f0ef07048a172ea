/* The number in a TensorProto that has one element. Start from a zeroed struct, and show it each field. */
#pragma once

#include "server/metrics/protobuf.h"

struct small_tensor {
    uint64_t dtype;
    bool is_no_number; /* its shape or its lists say that it is something else */
    uint64_t field;    /* the one that gave `bits`, or 0 */
    uint64_t bits;
    uint64_t content_bytes;
};

void small_tensor_take(struct small_tensor *tensor, const struct proto_field *field);
/* False if it is not one real number. */
bool small_tensor_number(const struct small_tensor *tensor, double *out);

double number_from_float_bits(uint64_t bits);
double number_from_double_bits(uint64_t bits);
