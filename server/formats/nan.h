/* Looks for NaN in raw little-endian floats, with the widest vectors that the processor has. */
#pragma once

#include "server/formats/dtype.h"

/* `length` is a whole number of elements. Infinity is not NaN. */
bool nan_find(enum nan_kind kind, const void *bytes, size_t length);

/* Finds +Inf, in bytes that hold no NaN. */
bool nan_find_infinity(enum nan_kind kind, const void *bytes, size_t length);

/* What bytes of unknown type could hold. The byte that has a float's sign and the top of its exponent gives NaN away,
 * so it is enough to know, for each file offset modulo 8, how high the low seven bits of a byte went. */
struct nan_marks {
    uint8_t high;    /* bit i: a byte at offset i modulo 8 reached 0x7c */
    uint8_t highest; /* ... reached 0x7f */
};

/* Adds bytes that lie at `offset` in their file. */
void nan_marks_add(struct nan_marks *marks, uint64_t offset, const void *bytes, size_t length);
/* False only if floats that are aligned like the one at `offset` hold no NaN or infinity whose top byte is among those
 * marked. */
bool nan_marks_suspect(struct nan_marks marks, enum nan_kind kind, uint64_t offset);
