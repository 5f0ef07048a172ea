/* Element types, under the names that each format gives them. */
#pragma once

#include "common/base.h"

enum nan_kind {
    NAN_NEVER,
    NAN_F64,
    NAN_F32,
    NAN_F16,
    NAN_BF16,
    NAN_E5M2,
    NAN_E4M3, /* this and the rest have no infinity */
    NAN_FNUZ,
    NAN_E8M0,
};

struct dtype {
    const char *name; /* as safetensors or GGUF spells it */
    const char *torch_name;
    const char *torch_storage;
    int gguf_id; /* -1: none */
    unsigned block_elements;
    unsigned block_bytes;
    enum nan_kind nan;
    bool in_safetensors;
};

/* Each gives NULL for a type that is not known, and for NULL. */
const struct dtype *dtype_from_safetensors(const char *name); /* "BF16" */
const struct dtype *dtype_from_torch(const char *global);     /* "torch.bfloat16" */
const struct dtype *dtype_from_storage(const char *global);   /* "torch.BFloat16Storage" */
const struct dtype *dtype_from_gguf(uint32_t id);

/* False if the elements are not whole blocks, or the size overflows. */
bool dtype_bytes(const struct dtype *dtype, uint64_t elements, uint64_t *out_bytes);
