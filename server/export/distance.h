/* How far a tensor `a` is from a tensor `b`, summed up as their elements pass. They may differ in dtype.
 * Start from zero, call distance_add for each piece, and then read the figures. */
#pragma once

#include "server/formats/dtype.h"

/* A long double holds the square of any F64, and any 64-bit integer exactly. */
struct distance {
    long double a_squares;
    long double b_squares;
    long double gap_squares;
    long double widest_gap_squared;
    bool differs; /* some pair is neither equal nor two NaNs */
};

/* Neither dtype is opaque (numbers.h). */
void distance_add(struct distance *distance, const struct dtype *a_dtype, const void *a, const struct dtype *b_dtype,
                  const void *b, size_t count);

/* ‖a‖, ‖a−b‖/‖b‖ and max|a−b|. The last two are 0 unless the tensors differ; NaN and infinity otherwise spread as
 * they do in torch. */
double distance_norm(const struct distance *distance);
double distance_change(const struct distance *distance);
double distance_max_change(const struct distance *distance);
