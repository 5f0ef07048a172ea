/* Tells a model's weights from the rest of a checkpoint: which files hold them, and under which key in a file. */
#pragma once

#include "common/text.h"
#include "server/formats/tensor.h"

/* The key "" is the top of a file. */
struct model_keys {
    struct strings likeliest; /* one if the choice is clear; none if the file holds no weights */
    struct strings all;       /* every key that has tensors, the optimizer's aside */
};

/* Both lists are bounded. */
struct model_keys model_find_keys(struct arena *arena, const struct tensor *tensors);
/* The tensor's name below `key`, or NULL if it is not a weight under that key. */
const char *model_weight_name(const struct tensor *tensor, const char *key);

/* Files that belong together: the numbered parts of one model, or one file alone. */
struct model_family {
    const char *pattern; /* a glob for them; the path itself if there is one */
    size_t *members;     /* indexes into `paths` */
    size_t count;
};

struct model_families {
    struct model_family *items; /* the likeliest first; bounded */
    size_t count;
    size_t likeliest; /* how many are equally likely: 1 if the choice is clear */
};

/* `paths` are the files that hold weights by their content; NULL entries are passed over. */
struct model_families model_find_families(struct arena *arena, const char *const *paths, size_t count);
/* True if its name says that it is an optimizer's, a scheduler's or the like. */
bool model_is_side_file(const char *path);
