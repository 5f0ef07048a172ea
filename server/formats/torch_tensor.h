/* Reads one tensor out of a torch pickle. Only for this folder. */
#pragma once

#include "server/formats/torch.h"

struct found_tensor {
    struct tensor tensor; /* without a name; its shape and strides point into this struct */
    uint64_t shape[TENSOR_MAX_RANK];
    uint64_t strides[TENSOR_MAX_RANK];
    bool outside_storage;
};

/* False if the value is not a tensor. */
bool torch_read_tensor(struct torch_file *file, const struct value *value, struct found_tensor *out);
