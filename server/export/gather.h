/* Puts a tensor's elements into row-major order when no single range of a file has them so: a strided view, or the
 * chunks of a distributed checkpoint. One tile of the result is in memory at a time. */
#pragma once

#include "server/export/concat.h"
#include "server/formats/tensor.h"

struct gather_input {
    int64_t key;
    uint64_t size;
};

/* Where a box of the tensor is: the torch archive that holds it, which is read when the box is first needed. */
struct gather_part {
    const struct gather_input *input;
    uint64_t offset;
    uint64_t length;
};

/* It is only read, so downloads can share it. */
struct gather {
    const char *name;
    const struct dtype *dtype;
    const uint64_t *shape;
    size_t rank;
    const struct gather_part *parts; /* they cover the tensor exactly */
    const uint64_t *boxes;           /* for each part, its corner and then its shape */
    size_t count;
    /* A view has these and one part, whose offset is that of its first element. */
    const uint64_t *strides;
    uint64_t zip_header; /* as in struct tensor */
};

/* Reads the tensors of one concat, in whose arena it lives. */
struct gatherer;
struct gatherer *gatherer_new(struct concat *concat);

/* Fills `out` with bytes of the tensor in row-major order, from `offset` within it. */
MUST_CHECK enum rc gather_read(struct gatherer *gatherer, const struct gather *gather, uint64_t offset, void *out,
                               size_t length, struct err *err);
/* Where a tensor's first element is, from its `zip_header` and `offset` (see struct tensor). */
MUST_CHECK enum rc gather_pass_header(struct concat *concat, int64_t key, uint64_t zip_header, uint64_t offset,
                                      uint64_t *out_offset, struct err *err);
