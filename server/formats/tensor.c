#include "server/formats/tensor.h"

bool shape_elements(const uint64_t *shape, size_t rank, uint64_t *out_elements)
{
    uint64_t elements = 1;
    for (size_t i = 0; i < rank; i++)
        if (shape[i] == 0)
            elements = 0;
    for (size_t i = 0; i < rank; i++)
        if (shape[i] > INT64_MAX || __builtin_mul_overflow(elements, shape[i], &elements) || elements > INT64_MAX)
            return false;
    *out_elements = elements;
    return true;
}

void shape_row_major(const uint64_t *shape, size_t rank, uint64_t *out_strides)
{
    uint64_t stride = 1;
    for (size_t i = rank; i-- > 0; stride *= shape[i])
        out_strides[i] = stride;
}

bool tensor_is_row_major(const struct tensor *tensor)
{
    if (!tensor->strides || tensor->elements == 0)
        return true;
    uint64_t strides[TENSOR_MAX_RANK];
    shape_row_major(tensor->shape, tensor->rank, strides);
    for (size_t i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] > 1 && tensor->strides[i] != strides[i])
            return false;
    return true;
}

bool tensor_span(const struct tensor *tensor, uint64_t *out_elements)
{
    if (tensor_is_row_major(tensor)) {
        *out_elements = tensor->elements;
        return true;
    }
    uint64_t span = 1;
    for (size_t i = 0; i < tensor->rank; i++) {
        uint64_t reach;
        if (__builtin_mul_overflow(tensor->shape[i] - 1, tensor->strides[i], &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return false;
    }
    *out_elements = span;
    return true;
}

void runs_start(struct runs *runs, size_t rank, const uint64_t *sizes, const uint64_t *from_strides,
                const uint64_t *to_strides)
{
    *runs = (struct runs){ .length = 1 };
    for (size_t i = 0; i < rank; i++) {
        if (sizes[i] == 1)
            continue;
        size_t at = runs->rank++;
        for (; at > 0 && runs->axes[at - 1].from_stride < from_strides[i]; at--)
            runs->axes[at] = runs->axes[at - 1];
        runs->axes[at] = (struct axis){ sizes[i], from_strides[i], to_strides[i], 0 };
    }
    for (; runs->rank > 0; runs->rank--) {
        const struct axis *inner = &runs->axes[runs->rank - 1];
        if (inner->from_stride != runs->length || inner->to_stride != runs->length)
            break;
        runs->length *= inner->size;
    }
}

bool runs_advance(struct runs *runs)
{
    for (size_t i = runs->rank; i-- > 0;) {
        struct axis *axis = &runs->axes[i];
        runs->from += axis->from_stride;
        runs->to += axis->to_stride;
        if (++axis->at < axis->size)
            return true;
        runs->from -= axis->size * axis->from_stride;
        runs->to -= axis->size * axis->to_stride;
        axis->at = 0;
    }
    return false;
}
