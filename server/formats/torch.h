/* What a torch pickle means, in either container. */
#pragma once

#include "server/formats/pickle.h"

/* The persistent id ("storage", class, key, device, count). */
struct storage {
    const char *key;
    const struct dtype *dtype; /* NULL if not known */
    uint64_t count;
    uint64_t bytes; /* 0 if the dtype is not known */
};

bool torch_storage(const struct value *id, struct storage *out);

/* The `fold` hook for a torch pickle (pickle.h). It folds dense tensors, and needs no context. */
enum fold torch_fold(void *context, const struct value *object, struct folded *out);
/* The name that stands for a folded tensor where it is not wanted as one, as in a config. */
const char *torch_folded_callee(const struct value *value);

struct torch_file {
    struct reading *reading;
    /* Where a storage's bytes start, or 0 if they cannot be read in place. All of them must lie inside the file. */
    uint64_t (*locate)(struct torch_file *file, const struct storage *storage);
    bool big_endian;
    bool locates_headers; /* `locate` gives the place of the zip header before the bytes */
};

/* Adds every tensor under `root` to the reading. False if one does not fit its storage, or the budget ran out. */
bool torch_list_tensors(struct torch_file *file, const struct value *root);
/* The value of a numpy scalar, or of a tensor with one element. */
bool torch_scalar(struct torch_file *file, const struct value *value, struct value *out);

/* Reads on from a pickle that was a legacy file's magic number. */
void read_torch_legacy(struct reading *reading);
