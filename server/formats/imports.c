#include "server/formats/imports.h"

#include "common/text.h"

enum {
    MAX_IMPORTS = 48,
    MAX_IMPORT_BYTES = 160,
    IMPORT_WORK = 256,
};

/* Globs for what torch allows by default, apart from the dtypes that are known here. It reads Python 2's `__builtin__`
 * as `builtins`. */
static const char *const allowed[] = {
    "torch._utils._rebuild_tensor_v[23]",
    "collections.OrderedDict",
    "collections.Counter",
    "_codecs.encode",
    "__builtin__.bytearray",
    "__builtin__.complex",
    "__builtin__.set",
    "builtins.bytearray",
    "builtins.complex",
    "builtins.set",
    "torch.[A-Z]*Storage",
    "torch.cuda.[A-Z]*Storage",
    "torch.storage.[TU]*ypedStorage",
    "torch.Tensor",
    "torch.[A-Z]*Tensor",
    "torch.cuda.[A-Z]*Tensor",
    "torch.sparse.[A-Z]*Tensor",
    "torch.cuda.sparse.[A-Z]*Tensor",
    "torch.Size",
    "torch.device",
    "torch.nn.parameter.Parameter",
    "torch.serialization._get_layout",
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
    "torch._utils._rebuild_wrapper_subclass",
    "torch.per_channel_*",
    "torch.per_tensor_*",
    "torch.bits[0-9]*",
    "torch.float4_*",
    "torch.int[1-7]",
    "torch.uint[1-7]",
    "torch.qint[0-9]*",
    "torch.quint[0-9]*",
};

static bool is_allowed(const char *global)
{
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (text_glob(allowed[i], global))
            return true;
    return strchr(global, '.') == strrchr(global, '.') && dtype_from_torch(global);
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
    if (!reading->scan || !reading_spend(reading, IMPORT_WORK))
        return;
    AUTO_JSON json_t *name = json_from_bytes(global, strnlen(global, MAX_IMPORT_BYTES));
    add_once(reading->report, "imports", name);
    if (!is_allowed(global))
        add_once(reading->report, "unsafe_imports", name);
}
