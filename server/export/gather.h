/* Puts a tensor's elements into row-major order when no single range of a file has them so: a strided view, or the
 * chunks of a distributed checkpoint. One tile of the result is in memory at a time. */
#pragma once

#include "server/export/concat.h"
#include "server/formats/tensor.h"

/* A box of the tensor, and the input that has it. */
struct gather_part {
    int64_t input;
    uint64_t input_size;
    const uint64_t *corner; /* NULL: all zero */
    const uint64_t *shape;
    /* With `strides`, where its first element is. Without, the torch archive that holds it, read when first needed. */
    uint64_t offset;
    uint64_t length;
    uint64_t zip_header; /* as in struct tensor */
    const uint64_t *strides;
};

/* Shared by the tensors of one concat, in whose arena it lives. */
struct gatherer;
struct gatherer *gatherer_new(struct concat *concat);

struct gather {
    struct gatherer *gatherer;
    const char *name;
    const struct dtype *dtype;
    const uint64_t *shape;
    size_t rank;
    struct gather_part *parts; /* they cover the tensor exactly */
    size_t count;
};

/* A concat_generate_fn whose piece is a `struct gather_part` that is the whole tensor, row-major. */
enum rc gather_plain(struct concat *concat, void *piece, uint64_t offset, void *out, size_t length, struct err *err);
/* A concat_generate_fn whose piece is a `struct gather`. */
enum rc gather_generate(struct concat *concat, void *piece, uint64_t offset, void *out, size_t length, struct err *err);
