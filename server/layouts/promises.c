#include "server/layouts/promises.h"

#include <string.h>

#include "server/formats/words.h"
#include "server/layouts/pattern.h"

#define TORCH "torch torch_legacy torchscript"

static const struct promise promises[] = {
    { "*.pt *.pth *.pt.prev *.pt.tmp *.pth.tar", TORCH, true },
    /* Many frameworks use this ending. */
    { "*.ckpt", TORCH " pickle hdf5 zip safetensors msgpack", true },
    /* Any other .bin may be raw tokens. */
    { "*pytorch_model*.bin adapter_model.bin optimizer.bin scheduler.bin training_args.bin", TORCH, true },
    { "*.safetensors", "safetensors", true },
    { "*.gguf", "gguf", true },
    /* A shard with one item reads as a torch file. */
    { "*.distcp", "distcp distcp_mixed torch safetensors", true },
    { "*.keras", "zip hdf5", true },
    { "*.npz", "zip", true },
    { "*.h5 *.hdf5", "hdf5", true },
    { "*.msgpack", "msgpack", true },
    { "*.nemo", "tar", true },
    { "*.npy", "npy", true },
    { "*.onnx *.pdparams *.tflite saved_model.pb *.data-{n}-of-{n}", NULL, true },
    { "*.index.json", "shard_index json", false },
    { "trainer_state.json", "json", false },
};

const struct promise *promise_of(const char *path)
{
    for (size_t i = 0; path && i < COUNT_OF(promises); i++)
        if (pattern_match(promises[i].names, path, NULL))
            return &promises[i];
    return NULL;
}

bool promise_allows(const struct promise *promise, const char *format)
{
    return promise && promise->formats && format && words_include(promise->formats, format, strlen(format));
}

bool name_suggests_tensors(const char *path)
{
    const struct promise *promise = promise_of(path);
    return promise ? promise->of_tensors : text_ends(path, ".bin");
}

bool name_is_temporary(const char *name)
{
    return pattern_match(
        "tmp-* tmp_* tmp.* temp-* temp_* temp.* .tmp* .temp* *.tmp *.tmp.* *-tmp *-tmp.* *_tmp *_tmp.* "
        "*.temp *.temp.* *-temp *-temp.* *_temp *_temp.* *.part *.partial *.incomplete *~",
        name, NULL);
}
