/* Tells a model's weights from the other tensors of one file, by the key that they are under. */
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
/* Whether a word among the first `length` bytes, such as "optimizer" or "rng", marks what is not weights. */
bool name_marks_training_state(const char *text, size_t length);
