#include "server/formats/dtype.h"

#include <string.h>

#include "common/text.h"

static const struct dtype dtypes[] = {
    { "F32", "float32", "FloatStorage", 0, 1, 4, NAN_F32, true },
    { "BF16", "bfloat16", "BFloat16Storage", 30, 1, 2, NAN_BF16, true },
    { "F16", "float16", "HalfStorage", 1, 1, 2, NAN_F16, true },
    { "F64", "float64", "DoubleStorage", 28, 1, 8, NAN_F64, true },
    { "I64", "int64", "LongStorage", 27, 1, 8, NAN_NEVER, true },
    { "I32", "int32", "IntStorage", 26, 1, 4, NAN_NEVER, true },
    { "I16", "int16", "ShortStorage", 25, 1, 2, NAN_NEVER, true },
    { "I8", "int8", "CharStorage", 24, 1, 1, NAN_NEVER, true },
    { "U8", "uint8", "ByteStorage", -1, 1, 1, NAN_NEVER, true },
    { "U16", "uint16", NULL, -1, 1, 2, NAN_NEVER, true },
    { "U32", "uint32", NULL, -1, 1, 4, NAN_NEVER, true },
    { "U64", "uint64", NULL, -1, 1, 8, NAN_NEVER, true },
    { "BOOL", "bool", "BoolStorage", -1, 1, 1, NAN_NEVER, true },
    { "C32", "complex32", NULL, -1, 1, 4, NAN_F16, false },
    { "C64", "complex64", "ComplexFloatStorage", -1, 1, 8, NAN_F32, true },
    { "C128", "complex128", "ComplexDoubleStorage", -1, 1, 16, NAN_F64, false },
    { "F8_E4M3", "float8_e4m3fn", NULL, -1, 1, 1, NAN_E4M3, true },
    { "F8_E5M2", "float8_e5m2", NULL, -1, 1, 1, NAN_E5M2, true },
    { "F8_E4M3FNUZ", "float8_e4m3fnuz", NULL, -1, 1, 1, NAN_FNUZ, true },
    { "F8_E5M2FNUZ", "float8_e5m2fnuz", NULL, -1, 1, 1, NAN_FNUZ, true },
    { "F8_E8M0", "float8_e8m0fnu", NULL, -1, 1, 1, NAN_E8M0, true },
    { "F4", NULL, NULL, -1, 2, 1, NAN_NEVER, true },
    { "F6_E2M3", NULL, NULL, -1, 4, 3, NAN_NEVER, true },
    { "F6_E3M2", NULL, NULL, -1, 4, 3, NAN_NEVER, true },
    { "Q4_0", NULL, NULL, 2, 32, 18, NAN_NEVER, false },
    { "Q4_1", NULL, NULL, 3, 32, 20, NAN_NEVER, false },
    { "Q5_0", NULL, NULL, 6, 32, 22, NAN_NEVER, false },
    { "Q5_1", NULL, NULL, 7, 32, 24, NAN_NEVER, false },
    { "Q8_0", NULL, NULL, 8, 32, 34, NAN_NEVER, false },
    { "Q2_K", NULL, NULL, 10, 256, 84, NAN_NEVER, false },
    { "Q3_K", NULL, NULL, 11, 256, 110, NAN_NEVER, false },
    { "Q4_K", NULL, NULL, 12, 256, 144, NAN_NEVER, false },
    { "Q5_K", NULL, NULL, 13, 256, 176, NAN_NEVER, false },
    { "Q6_K", NULL, NULL, 14, 256, 210, NAN_NEVER, false },
    { "Q8_1", NULL, NULL, 9, 32, 36, NAN_NEVER, false },
    { "Q8_K", NULL, NULL, 15, 256, 292, NAN_NEVER, false },
    { "IQ2_XXS", NULL, NULL, 16, 256, 66, NAN_NEVER, false },
    { "IQ2_XS", NULL, NULL, 17, 256, 74, NAN_NEVER, false },
    { "IQ3_XXS", NULL, NULL, 18, 256, 98, NAN_NEVER, false },
    { "IQ1_S", NULL, NULL, 19, 256, 50, NAN_NEVER, false },
    { "IQ4_NL", NULL, NULL, 20, 32, 18, NAN_NEVER, false },
    { "IQ3_S", NULL, NULL, 21, 256, 110, NAN_NEVER, false },
    { "IQ2_S", NULL, NULL, 22, 256, 82, NAN_NEVER, false },
    { "IQ4_XS", NULL, NULL, 23, 256, 136, NAN_NEVER, false },
    { "IQ1_M", NULL, NULL, 29, 256, 56, NAN_NEVER, false },
    { "TQ1_0", NULL, NULL, 34, 256, 54, NAN_NEVER, false },
    { "TQ2_0", NULL, NULL, 35, 256, 66, NAN_NEVER, false },
    { "MXFP4", NULL, NULL, 39, 32, 17, NAN_NEVER, false },
    { "NVFP4", NULL, NULL, 40, 64, 36, NAN_NEVER, false },
    { "Q1_0", NULL, NULL, 41, 128, 18, NAN_NEVER, false },
    { "Q2_0", NULL, NULL, 42, 64, 18, NAN_NEVER, false },
};

const struct dtype *dtype_from_safetensors(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].in_safetensors && text_equal(dtypes[i].name, name))
            return &dtypes[i];
    return NULL;
}

static const struct dtype *find_in_torch(const char *global, bool as_storage)
{
    if (!global || !text_starts(global, "torch."))
        return NULL;
    const char *name = strrchr(global, '.') + 1;
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (text_equal(as_storage ? dtypes[i].torch_storage : dtypes[i].torch_name, name))
            return &dtypes[i];
    return NULL;
}

const struct dtype *dtype_from_torch(const char *global)
{
    return find_in_torch(global, false);
}

const struct dtype *dtype_from_storage(const char *global)
{
    return find_in_torch(text_equal(global, "torch.storage.UntypedStorage") ? "torch.ByteStorage" : global, true);
}

const struct dtype *dtype_from_gguf(uint32_t id)
{
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].gguf_id == (int64_t)id)
            return &dtypes[i];
    return NULL;
}

bool dtype_bytes(const struct dtype *dtype, uint64_t elements, uint64_t *out_bytes)
{
    return elements % dtype->block_elements == 0 &&
           !__builtin_mul_overflow(elements / dtype->block_elements, dtype->block_bytes, out_bytes);
}
