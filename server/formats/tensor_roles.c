#include "server/formats/tensor_roles.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/text.h"
#include "server/formats/words.h"

enum {
    MAX_COMPARISONS = 4 << 20
};

static const char optimizer_words[] = "optim optimizer optimizers optimiser opt adam adamw";
static const char moment_names[] = "exp_avg exp_avg_sq max_exp_avg_sq momentum_buffer";
static const char record_words[] =
    "loss losses history histories metric metrics meter meters stats statistics logs curve curves score scores acc "
    "accuracy preds predictions results best scheduler schedulers scaler rng random dataloader dataset sampler "
    "callbacks loops";
static const char model_words[] = "model models module net network weights params parameters ema adapter lora";
static const char parameter_words[] = "weight weights bias kernel embedding embed gamma beta";
/* The observers of quantization-aware training start these at infinity. */
static const char bound_names[] = "min_val max_val min_vals max_vals";

static bool is_state_dict(const char *key, size_t length)
{
    return words_include("state_dict", key, length);
}

bool name_is_moment(const char *name)
{
    return words_include(moment_names, name, strlen(name));
}

enum tensor_role name_role(const char *name, size_t length)
{
    bool names_model = words_occur(model_words, name, length) || is_state_dict(name, length);
    /* "opt" is also a family of models. */
    if (words_occur(optimizer_words, name, length) && strncasecmp(name, "opt-", 4) != 0)
        return TENSOR_OPTIMIZER;
    if (!words_occur(record_words, name, length))
        return names_model ? TENSOR_WEIGHT : TENSOR_UNCLEAR;
    /* "best_model" holds weights, and "best_model_score" does not. */
    size_t last = length;
    while (last > 0 && isalnum((unsigned char)name[last - 1]))
        last--;
    bool ends_as_model = words_include(model_words, name + last, length - last) ||
                         (length >= 10 && is_state_dict(name + length - 10, 10) && words_occur("best", name, length));
    return ends_as_model ? TENSOR_WEIGHT : TENSOR_RECORD;
}

/* The outermost container that tells decides, since a layer may be called anything. Only an optimizer is also looked
 * for inside a model, where some wrappers keep it. */
static enum tensor_role holder_role(const struct tensor *tensor)
{
    enum tensor_role role = TENSOR_UNCLEAR;
    for (size_t at = 0, length; at < tensor->own_name_at; at += length + 1) {
        length = strcspn(tensor->name + at, ".");
        enum tensor_role inner = name_role(tensor->name + at, length);
        if (role == TENSOR_UNCLEAR || (role == TENSOR_WEIGHT && inner == TENSOR_OPTIMIZER))
            role = inner;
    }
    if (role == TENSOR_UNCLEAR && text_starts(tensor->name, "state.") && isdigit((unsigned char)tensor->name[6]))
        return TENSOR_OPTIMIZER;
    return role;
}

enum tensor_role tensor_role(const struct tensor *tensor)
{
    const char *own = tensor->name + tensor->own_name_at;
    const char *dot = strrchr(own, '.');
    const char *leaf = dot ? dot + 1 : own;
    size_t leaf_length = strlen(leaf);
    if (tensor->is_attribute || words_include(bound_names, leaf, leaf_length))
        return TENSOR_RECORD;
    if (name_is_moment(leaf))
        return TENSOR_OPTIMIZER;

    enum tensor_role holder = holder_role(tensor);
    bool is_parameter = words_occur(parameter_words, leaf, leaf_length);
    if (holder == TENSOR_WEIGHT)
        return !is_parameter && words_occur("metric metrics history", tensor->name, strlen(tensor->name))
                   ? TENSOR_RECORD
                   : TENSOR_WEIGHT;
    /* A learned loss, or a copy of the best weights, is kept under a record's name. */
    if (holder == TENSOR_RECORD && is_parameter && dot)
        return TENSOR_WEIGHT;
    if (holder != TENSOR_UNCLEAR)
        return holder;

    enum tensor_role first = name_role(own, strcspn(own, "."));
    return is_parameter && first != TENSOR_OPTIMIZER ? TENSOR_WEIGHT : first;
}

bool tensor_lies_among_weights(struct reading *reading, const struct tensor *tensor)
{
    for (const struct tensor *other = reading->tensors; other; other = other->next) {
        if (reading->comparisons++ > MAX_COMPARISONS)
            return true;
        if (other->own_name_at == tensor->own_name_at && memcmp(other->name, tensor->name, tensor->own_name_at) == 0 &&
            tensor_role(other) == TENSOR_WEIGHT)
            return true;
    }
    return false;
}

/* The start of a tensor's name. */
struct stem {
    const char *text;
    size_t length;
};

static int by_stem(const void *left, const void *right)
{
    const struct stem *a = left;
    const struct stem *b = right;
    return a->length == b->length ? memcmp(a->text, b->text, a->length) : a->length < b->length ? -1 : 1;
}

/* bitsandbytes stores the scales and settings of a packed tensor X as X.absmax and X.quant_state.bitsandbytes__nf4.
 * Returns the length of X, or 0 for any other name. */
static size_t packed_stem_length(const char *name)
{
    const char *state = strstr(name, ".quant_state.bitsandbytes__");
    if (state)
        return (size_t)(state - name);
    return text_ends(name, ".absmax") ? strlen(name) - strlen(".absmax") : 0;
}

void tensors_mark_packed(struct reading *reading)
{
    size_t count = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next)
        count += packed_stem_length(tensor->name) > 0;
    if (count == 0)
        return;
    AUTO_FREE struct stem *stems = xcalloc(count, sizeof(*stems));
    count = 0;
    for (const struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next)
        if (packed_stem_length(tensor->name) > 0)
            stems[count++] = (struct stem){ tensor->name, packed_stem_length(tensor->name) };
    qsort(stems, count, sizeof(*stems), by_stem);

    /* The scales of the last tensor in a shard may be in the next, so the single column is taken as a sign too. */
    for (struct tensor *tensor = reading->tensors; tensor; tensor = tensor->next)
        tensor->packed = (tensor->rank == 2 && tensor->shape[1] == 1 && text_ends(tensor->name, ".weight")) ||
                         bsearch(&(struct stem){ tensor->name, strlen(tensor->name) }, stems, count, sizeof(*stems),
                                 by_stem) != NULL;
}
