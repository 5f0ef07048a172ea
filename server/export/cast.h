/* Casts floats to BF16, F16 or F32 as torch's `Tensor.to` does: to the nearest, with ties to even, and an F64 by way of
 * F32. A NaN stays a NaN, though not always the same one: torch's own choice depends on the processor. */
#pragma once

#include "server/formats/dtype.h"

#define CAST_TARGETS "BF16,F16,F32"

/* False for integers, for complex and quantized values, and for what has that dtype already. */
bool cast_changes(const struct dtype *from, const struct dtype *to);
/* Whether `from` has finite values that `to` cannot hold. */
bool cast_can_overflow(const struct dtype *from, const struct dtype *to);

/* False, with that value in `out_culprit`, if a finite value would become infinite. */
MUST_CHECK bool cast_values(const struct dtype *from, const struct dtype *to, const void *bytes, size_t count,
                            void *out, double *out_culprit);
