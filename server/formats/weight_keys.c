#include "server/formats/weight_keys.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "server/formats/tensor_roles.h"
#include "server/formats/words.h"

enum {
    MAX_KEYS = 32
};

static const char weight_keys[] = "model model_state state_dict model_state_dict module net network weights";
/* Words that mark training state. */
static const char side_words[] = "optim optimizer optimizers optimiser opt scheduler schedulers scaler rng random "
                                 "dataloader dataset sampler callbacks loops metrics";

bool name_marks_training_state(const char *text, size_t length)
{
    return words_occur(side_words, text, length);
}

/* The length of the path of containers, without its final dot. */
static size_t holder_length(const struct tensor *tensor)
{
    return tensor->own_name_at > 0 ? tensor->own_name_at - 1U : 0;
}

/* A layer may be called anything, so it is mostly the names of containers that count. */
static bool is_training_state(const struct tensor *tensor)
{
    const char *name = tensor->name;
    const char *dot = strrchr(name, '.');
    const char *last = dot ? dot + 1 : name;
    if (tensor->of_module) /* whatever is in a module's state dict is the model's */
        return name_marks_training_state(name, tensor->own_name_at);
    if (name_marks_training_state(name, tensor->own_name_at) || name_is_moment(last))
        return true;
    if (tensor->own_name_at > 0)
        return text_starts(name, "state.") && isdigit((unsigned char)name[6]);
    return text_starts(name, "optim.") || text_starts(name, "optimizer.") ||
           (!dot && (strstr(name, "rng_") || text_ends(name, "_rng")));
}

/* The path up to the first container with a weights' name, and any such that follow it. 0 if there is none. */
static size_t known_key_length(const struct tensor *tensor, unsigned *out_depth)
{
    size_t found = 0;
    size_t end = holder_length(tensor);
    *out_depth = 0;
    for (size_t at = 0, length; at < end; at += length + 1) {
        length = strcspn(tensor->name + at, ".");
        if (words_include(weight_keys, tensor->name + at, length))
            found = at + length;
        else if (found)
            break;
        else
            ++*out_depth;
    }
    return found;
}

static void add_key(struct arena *arena, struct strings *keys, const char *name, size_t length)
{
    for (size_t i = 0; i < keys->count; i++)
        if (strlen(keys->items[i]) == length && strncmp(keys->items[i], name, length) == 0)
            return;
    if (keys->count < MAX_KEYS)
        strings_add(arena, keys, arena_strndup(arena, name, length));
}

struct model_keys model_find_keys(struct arena *arena, const struct tensor *tensors)
{
    enum {
        STRAY,
        OTHER_KEY,
        TOP,
        KNOWN_KEY = TENSOR_MAX_NAME_BYTES
    };
    struct model_keys keys = { 0 };
    unsigned best = OTHER_KEY;
    for (const struct tensor *tensor = tensors; tensor; tensor = tensor->next) {
        if (tensor->is_part || tensor->is_attribute || is_training_state(tensor))
            continue;
        unsigned depth;
        size_t length = known_key_length(tensor, &depth);
        unsigned likelihood = KNOWN_KEY - depth;
        if (length == 0) {
            length = holder_length(tensor);
            likelihood = length == 0 ? TOP : OTHER_KEY;
            if (tensor->rank == 0) /* a loss or a counter */
                likelihood = STRAY;
        }
        add_key(arena, &keys.all, tensor->name, length);
        if (likelihood > best)
            keys.likeliest = (struct strings){ 0 };
        best = likelihood > best ? likelihood : best;
        if (likelihood == best)
            add_key(arena, &keys.likeliest, tensor->name, length);
    }
    return keys;
}

const char *model_weight_name(const struct tensor *tensor, const char *key)
{
    size_t length = strlen(key);
    if (tensor->is_part || tensor->is_attribute)
        return NULL;
    if (length == 0)
        return tensor->own_name_at == 0 && !is_training_state(tensor) ? tensor->name : NULL;
    if (strncmp(tensor->name, key, length) != 0 || tensor->name[length] != '.')
        return NULL;
    const char *name = tensor->name + length + 1;
    bool in_optimizer = length + 1 < tensor->own_name_at && text_starts(name, "optim");
    return in_optimizer ? NULL : name;
}
