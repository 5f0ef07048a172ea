#include "server/formats/imports.h"

#include "common/text.h"

enum {
    MAX_IMPORTS = 48,
    MAX_IMPORT_BYTES = 160,
};

/* What torch allows by default, apart from dtypes and storages. It reads Python 2's `__builtin__` as `builtins`. */
static const char *const allowed[] = {
    "_codecs.encode",
    "__builtin__.bytearray",
    "__builtin__.complex",
    "__builtin__.set",
    "builtins.bytearray",
    "builtins.complex",
    "builtins.set",
    "collections.Counter",
    "collections.OrderedDict",
    "torch.QInt32Storage",
    "torch.QInt8Storage",
    "torch.QUInt2x4Storage",
    "torch.QUInt4x2Storage",
    "torch.QUInt8Storage",
    "torch.Size",
    "torch.Tensor",
    "torch._tensor._rebuild_from_type_v2",
    "torch._utils._rebuild_device_tensor_from_cpu_tensor",
    "torch._utils._rebuild_device_tensor_from_numpy",
    "torch._utils._rebuild_meta_tensor_no_storage",
    "torch._utils._rebuild_nested_tensor",
    "torch._utils._rebuild_parameter",
    "torch._utils._rebuild_parameter_with_state",
    "torch._utils._rebuild_qtensor",
    "torch._utils._rebuild_sparse_tensor",
    "torch._utils._rebuild_tensor",
    "torch._utils._rebuild_tensor_v2",
    "torch._utils._rebuild_tensor_v3",
    "torch._utils._rebuild_wrapper_subclass",
    "torch.device",
    "torch.float4_e2m1fn_x2",
    "torch.nn.parameter.Parameter",
    "torch.per_channel_affine",
    "torch.per_channel_affine_float_qparams",
    "torch.per_channel_symmetric",
    "torch.per_tensor_affine",
    "torch.per_tensor_symmetric",
    "torch.qint32",
    "torch.qint8",
    "torch.quint2x4",
    "torch.quint4x2",
    "torch.quint8",
    "torch.serialization._get_layout",
    "torch.storage.TypedStorage",
    "torch.storage.UntypedStorage",
};

static bool is_allowed(const char *global)
{
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (text_equal(allowed[i], global))
            return true;
    const char *name = strrchr(global, '.');
    bool in_torch_itself = name == strchr(global, '.') || text_starts(global, "torch.cuda.");
    return in_torch_itself && (dtype_from_torch(global) || dtype_from_storage(global));
}

static void add_once(json_t *report, const char *member, json_t *name)
{
    if (!json_object_get(report, member))
        json_object_set_new(report, member, json_array());
    json_t *list = json_object_get(report, member);
    if (json_array_size(list) == MAX_IMPORTS)
        return;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), name))
            return;
    json_array_append(list, name);
}

void imports_note(struct reading *reading, const char *global)
{
    if (!reading->scan)
        return;
    AUTO_JSON json_t *name = json_from_bytes(global, strnlen(global, MAX_IMPORT_BYTES));
    add_once(reading->report, "imports", name);
    if (!is_allowed(global))
        add_once(reading->report, "unsafe_imports", name);
}
