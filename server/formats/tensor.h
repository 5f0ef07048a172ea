/* Where a tensor's elements lie in a file. */
#pragma once

#include "server/formats/dtype.h"

enum {
    TENSOR_MAX_RANK = 16,
    TENSOR_MAX_NAME_BYTES = 1024,
};

/* A box of a DCP tensor, kept as one torch archive inside a shard. */
struct chunk {
    const uint64_t *corner;
    const uint64_t *shape;
    const char *path; /* relative to the metadata; NULL if it does not say */
    uint64_t offset;
    uint64_t length;
};

/* What a tensor is for, as far as its file tells. */
enum tensor_role {
    TENSOR_WEIGHT,
    TENSOR_OPTIMIZER,
    TENSOR_RECORD,  /* a loss history, a metric's state, a cache */
    TENSOR_UNCLEAR, /* the rest of the file, or of the checkpoint, has to tell */
};

struct tensor {
    struct tensor *next;
    const char *name;          /* the keys that lead to it, joined with dots */
    const struct dtype *dtype; /* NULL if not known */
    const char *dtype_name;
    const uint64_t *shape;
    const uint64_t *strides; /* in elements; NULL for row-major */
    uint64_t elements;
    uint64_t offset; /* in the file, of the first element */
    /* If not 0, `offset` is still short by the length of the zip entry header here. See `trusted` in reading.h. */
    uint64_t zip_header;
    const char *obstacle; /* why its values cannot be copied as they lie: "is sparse". NULL if they can */
    struct chunk *chunks; /* DCP only, in place of `offset` and `strides` */
    uint32_t chunk_count;
    uint16_t own_name_at; /* where the last key starts in `name`; that key may have dots of its own */
    uint8_t rank;
    bool is_part;        /* of a sparse tensor or a subclass, which is listed before it */
    uint8_t role;        /* an enum tensor_role, once tensors_find_roles has run */
    bool is_parameter;   /* it was saved as an nn.Parameter */
    bool of_module;      /* it is inside a pickled nn.Module */
    bool is_attribute;   /* ... but not in its state dict */
    bool without_values; /* it was saved from the meta device */
    bool packed;         /* its dtype is only a container for smaller values */
    bool placed; /* its elements are known to lie inside the file, little-endian, as `offset` and `strides` say */
};

/* False on overflow. */
bool shape_elements(const uint64_t *shape, size_t rank, uint64_t *out_elements);
void shape_row_major(const uint64_t *shape, size_t rank, uint64_t *out_strides);
bool tensor_is_row_major(const struct tensor *tensor);
/* The elements from its first to its last, gaps included. False on overflow. */
bool tensor_span(const struct tensor *tensor, uint64_t *out_elements);

/* Visits a box of elements in the order in which they lie in the file, in the longest runs that are contiguous both
 * there and in a destination. Every size must be above 0. */
struct runs {
    uint64_t length; /* of each run, in elements */
    uint64_t from;   /* the current run's first element, in the file's tensor */
    uint64_t to;     /* ... and in the destination */
    size_t rank;
    struct axis {
        uint64_t size, from_stride, to_stride, at;
    } axes[TENSOR_MAX_RANK];
};

void runs_start(struct runs *runs, size_t rank, const uint64_t *sizes, const uint64_t *from_strides,
                const uint64_t *to_strides);
/* False after the last run. */
bool runs_advance(struct runs *runs);
