#include "server/formats/torch_tensor.h"

#include "common/text.h"

enum {
    MAX_WRAPPERS = 4
};

/* A dense tensor of a known dtype, as the pickle machine keeps it. */
struct folded_tensor {
    const struct dtype *dtype;
    const struct dtype *storage_dtype;
    uint64_t storage_bytes;
    uint64_t first; /* in elements of the storage */
    uint8_t rank;
    bool is_parameter;
    bool has_flags;
    uint64_t rest[]; /* the shape, the strides, and then the storage's key as text */
};

bool torch_storage(const struct value *id, struct storage *out)
{
    if (!value_is(id, VALUE_PERSISTENT) || !text_equal(value_text(value_at(id, 0)), "storage"))
        return false;
    *out = (struct storage){
        .key = value_text(value_at(id, 2)),
        .dtype = dtype_from_storage(value_global(value_at(id, 1))),
    };
    if (!out->key || !value_count(value_at(id, 4), &out->count))
        return false;
    if (out->dtype && !dtype_bytes(out->dtype, out->count, &out->bytes))
        out->bytes = UINT64_MAX;
    return true;
}

static bool rebuilds(const struct call *call, const char *what)
{
    static const char prefix[] = "torch._utils._rebuild_";
    return text_starts(call->callee, prefix) && text_equal(call->callee + strlen(prefix), what);
}

/* Looks through a Parameter, and through a tensor that carries attributes or is of a plain subclass. It finds either
 * a call, or a tensor that was folded. */
static bool unwrap(const struct value *value, struct call *out_call, const struct folded_tensor **out_folded)
{
    for (unsigned depth = 0; depth < MAX_WRAPPERS; depth++) {
        const struct call *call = value_call(value);
        *out_folded = value_record(value);
        if (*out_folded || !call)
            return *out_folded != NULL;
        const struct value *first = value_at(&call->arguments, 0);
        const struct value *third = value_at(&call->arguments, 2);
        if (text_starts(call->callee, "torch._tensor._rebuild_from_type") && value_global(first) && third) {
            *out_call = (struct call){ .callee = first->text, .arguments = *third };
            return true;
        }
        if (!rebuilds(call, "parameter") && !rebuilds(call, "parameter_with_state") &&
            !text_equal(call->callee, "torch.nn.parameter.Parameter")) {
            *out_call = *call;
            return true;
        }
        value = first;
    }
    return false;
}

static bool read_shape(const struct value *shape, struct found_tensor *out)
{
    size_t rank;
    if (!value_counts(shape, TENSOR_MAX_RANK, out->shape, &rank))
        return false;
    out->tensor.rank = (uint8_t)rank;
    return shape_elements(out->shape, rank, &out->tensor.elements);
}

static void place(struct torch_file *file, const struct storage *storage, uint64_t first, struct found_tensor *out)
{
    struct tensor *tensor = &out->tensor;
    uint64_t span;
    uint64_t room = storage->bytes / tensor->dtype->block_bytes;
    out->outside_storage = tensor->elements > 0 && (!tensor_span(tensor, &span) || first > room || span > room - first);
    uint64_t start = out->outside_storage ? 0 : file->locate(file, storage);
    tensor->placed = start != 0 && !file->big_endian;
    tensor->zip_header = file->locates_headers ? start : 0;
    if (tensor->placed)
        tensor->offset = start + (tensor->elements > 0 ? first * tensor->dtype->block_bytes : 0);
    else
        tensor->obstacle = file->big_endian ? "is big-endian" : "is not stored as plain bytes";
}

/* A dense tensor that has not been looked for in the file yet. */
struct dense {
    struct storage storage;
    uint64_t first;
    bool has_flags;
};

/* The arguments are (storage, offset, shape, strides, requires_grad, hooks, [dtype,] [flags]). */
static bool read_dense(const struct call *call, struct dense *dense, struct found_tensor *out)
{
    const struct value *arguments = &call->arguments;
    bool names_dtype = rebuilds(call, "tensor_v3");
    size_t rank;
    if ((!names_dtype && !rebuilds(call, "tensor_v2") && !rebuilds(call, "tensor")) ||
        !torch_storage(value_at(arguments, 0), &dense->storage) ||
        !value_count(value_at(arguments, 1), &dense->first) || !read_shape(value_at(arguments, 2), out) ||
        !value_counts(value_at(arguments, 3), TENSOR_MAX_RANK, out->strides, &rank) || rank != out->tensor.rank)
        return false;

    struct tensor *tensor = &out->tensor;
    tensor->dtype_name = value_global(names_dtype ? value_at(arguments, 6) : value_at(value_at(arguments, 0), 1));
    tensor->dtype = names_dtype ? dtype_from_torch(tensor->dtype_name) : dense->storage.dtype;
    struct items flags = { .of = value_at(arguments, names_dtype ? 7 : 6) };
    dense->has_flags = items_next(&flags);
    return true;
}

static bool unfold(const struct folded_tensor *folded, struct dense *dense, struct found_tensor *out)
{
    size_t rank = folded->rank;
    *dense = (struct dense){
        .storage = { .key = (const char *)(folded->rest + 2 * rank),
                     .dtype = folded->storage_dtype,
                     .bytes = folded->storage_bytes },
        .first = folded->first,
        .has_flags = folded->has_flags,
    };
    memcpy(out->shape, folded->rest, rank * sizeof(uint64_t));
    memcpy(out->strides, folded->rest + rank, rank * sizeof(uint64_t));
    out->tensor.rank = folded->rank;
    out->tensor.dtype = folded->dtype;
    out->tensor.is_parameter |= folded->is_parameter;
    return shape_elements(out->shape, rank, &out->tensor.elements);
}

/* Tensors that are listed but have no plain bytes, with where their dtype and shape are among the arguments. */
static bool read_special(const struct call *call, struct found_tensor *out)
{
    const struct value *arguments = &call->arguments;
    const struct value *dtype = value_at(arguments, 0);
    const struct value *shape = value_at(arguments, 1);
    if (rebuilds(call, "qtensor")) {
        out->tensor.obstacle = "is quantized";
        dtype = value_at(value_at(arguments, 0), 1);
        shape = value_at(arguments, 2);
    } else if (rebuilds(call, "sparse_tensor")) {
        out->tensor.obstacle = "is sparse";
        const struct value *parts = value_at(arguments, 1);
        const struct value *third = value_at(parts, 2);
        shape = value_at(parts, (value_call(third) || value_record(third)) && !read_shape(third, out) ? 3 : 2);
    } else if (rebuilds(call, "wrapper_subclass")) {
        out->tensor.obstacle = "is a tensor subclass";
        dtype = value_at(arguments, 1);
        shape = value_at(arguments, 2);
    } else if (rebuilds(call, "meta_tensor_no_storage")) {
        out->tensor.obstacle = "was saved from the meta device, without values";
        out->tensor.without_values = true;
    } else {
        return false;
    }
    out->tensor.dtype_name = value_global(dtype);
    out->tensor.dtype = dtype_from_torch(out->tensor.dtype_name);
    return read_shape(shape, out);
}

enum form {
    FORM_NONE,
    FORM_DENSE,
    FORM_SPECIAL,
};

static enum form describe(const struct value *value, struct dense *dense, struct found_tensor *out)
{
    struct call call;
    const struct folded_tensor *folded;
    if (!unwrap(value, &call, &folded))
        return FORM_NONE;
    out->tensor = (struct tensor){
        .shape = out->shape,
        .is_parameter = value_call(value) && strcasestr(value_call(value)->callee, "parameter"),
    };
    out->outside_storage = false;
    if (folded ? unfold(folded, dense, out) : read_dense(&call, dense, out))
        return FORM_DENSE;
    return !folded && read_special(&call, out) ? FORM_SPECIAL : FORM_NONE;
}

bool torch_read_tensor(struct torch_file *file, const struct value *value, struct found_tensor *out)
{
    struct dense dense;
    enum form form = describe(value, &dense, out);
    if (form != FORM_DENSE)
        return form == FORM_SPECIAL;
    struct tensor *tensor = &out->tensor;
    tensor->strides = out->strides;
    if (dense.has_flags)
        tensor->obstacle = "has a pending conjugation or negation";
    if (tensor->dtype && dense.storage.dtype)
        place(file, &dense.storage, dense.first, out);
    else
        tensor->obstacle = "has a dtype that is not known here";
    return true;
}

/* A state dict has the version of every module as its `_metadata`, which takes more room than its tensors do. */
static bool has_only_versions(const struct call *call)
{
    return text_equal(call->callee, "collections.OrderedDict") && value_is(&call->state, VALUE_DICT) &&
           call->state.container->count == 2 && value_field(&call->state, "_metadata");
}

enum fold torch_fold(void *context, const struct value *object, struct folded *out)
{
    (void)context;
    if (has_only_versions(value_call(object)))
        return FOLD_STATE_AWAY;
    struct dense dense;
    struct found_tensor found;
    if (!text_starts(value_call(object)->callee, "torch.") || describe(object, &dense, &found) != FORM_DENSE ||
        !found.tensor.dtype || !dense.storage.dtype)
        return FOLD_NOTHING;

    const struct folded_tensor head = {
        .dtype = found.tensor.dtype,
        .storage_dtype = dense.storage.dtype,
        .storage_bytes = dense.storage.bytes,
        .first = dense.first,
        .rank = found.tensor.rank,
        .is_parameter = found.tensor.is_parameter,
        .has_flags = dense.has_flags,
    };
    size_t shape_bytes = head.rank * sizeof(uint64_t);
    return folded_start(out, &head, sizeof(head)) && folded_add(out, found.shape, shape_bytes) &&
                   folded_add(out, found.strides, shape_bytes) &&
                   folded_add(out, dense.storage.key, strlen(dense.storage.key) + 1)
               ? FOLD_DONE
               : FOLD_NOTHING;
}

const char *torch_folded_callee(const struct value *value)
{
    const struct folded_tensor *folded = value_record(value);
    return folded->is_parameter ? "torch._utils._rebuild_parameter" : "torch._utils._rebuild_tensor_v2";
}
