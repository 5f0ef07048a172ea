#include "server/formats/tensor_roles.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/text.h"
#include "server/formats/words.h"

enum {
    MAX_COMPARISONS = 4 << 20
};

static const char optimizer_words[] = "optim optimizer optimizers optimiser opt adam adamw";
static const char moment_names[] = "exp_avg exp_avg_sq max_exp_avg_sq momentum_buffer square_avg exp_inf acc_delta "
                                   "grad_avg exp_avg_sq_row exp_avg_sq_col";
static const char record_words[] =
    "loss losses history histories metric metrics meter meters stats statistics logs curve curves score scores acc "
    "accuracy fitness ppl perplexity reward rewards returns grad norms lrs val valid eval preds predictions results "
    "scheduler schedulers scaler rng random dataloader dataset sampler callbacks loops hparams config args";
static const char model_words[] = "model models module net network weights params parameters ema adapter lora embeds";
static const char parameter_words[] = "weight weights bias kernel embedding embed gamma beta";
/* What the classes of torchmetrics call their state. */
static const char tally_names[] = "mean_value sum_value max_value min_value value total correct count sum tp fp tn fn "
                                  "preds target confmat";
/* The observers of quantization-aware training start these at infinity. */
static const char bound_names[] = "min_val max_val min_vals max_vals";

bool name_is_moment(const char *name)
{
    return words_include(moment_names, name, strlen(name));
}

/* GANs have an optimizerD and an optG. "opt-" starts the names of a family of models. */
static bool names_optimizer(const char *name, size_t length)
{
    size_t lower = 0;
    while (lower < length && islower((unsigned char)name[lower]))
        lower++;
    return strncasecmp(name, "opt-", 4) != 0 &&
           (words_include(optimizer_words, name, lower) || words_occur(optimizer_words, name, length));
}

static bool ends_with(const char *name, size_t length, const char *ending)
{
    return length >= strlen(ending) && memcmp(name + length - strlen(ending), ending, strlen(ending)) == 0;
}

enum tensor_role name_role(const char *name, size_t length)
{
    if (names_optimizer(name, length))
        return TENSOR_OPTIMIZER;
    if (ends_with(name, length, "hyper_parameters"))
        return TENSOR_RECORD;
    if (!words_occur(record_words, name, length)) {
        if (words_occur(model_words, name, length) || ends_with(name, length, "state_dict"))
            return TENSOR_WEIGHT;
        return words_occur("best", name, length) ? TENSOR_RECORD : TENSOR_UNCLEAR;
    }
    /* "reward_model" holds weights, and "model_score" does not. */
    size_t last = length;
    while (last > 0 && isalnum((unsigned char)name[last - 1]))
        last--;
    return words_include(model_words, name + last, length - last) ? TENSOR_WEIGHT : TENSOR_RECORD;
}

/* The outermost container that tells decides, since a layer may be called anything. Only an optimizer is also looked
 * for inside a model, where some wrappers keep it. Torch's have their tensors under state.0, state.1 and so on. */
static enum tensor_role holder_role(const struct tensor *tensor)
{
    enum tensor_role role = TENSOR_UNCLEAR;
    for (size_t at = 0, length; at < tensor->own_name_at; at += length + 1) {
        const char *key = tensor->name + at;
        length = strcspn(key, ".");
        bool is_optimizer = text_starts(key, "state.") && isdigit((unsigned char)key[6]);
        enum tensor_role inner = is_optimizer ? TENSOR_OPTIMIZER : name_role(key, length);
        if (role == TENSOR_UNCLEAR || (role == TENSOR_WEIGHT && inner == TENSOR_OPTIMIZER))
            role = inner;
    }
    return role;
}

/* A model's state dict may also hold the state of its metrics, and a history that it keeps in a buffer. */
static bool is_record_in_model(const char *name, const char *leaf)
{
    return words_occur("history losses", leaf, strlen(leaf)) || words_occur("metric metrics", name, strlen(name)) ||
           (words_include(tally_names, leaf, strlen(leaf)) && words_occur(record_words, name, strlen(name)));
}

static enum tensor_role find_role(const struct tensor *tensor)
{
    const char *own = tensor->name + tensor->own_name_at;
    const char *dot = strrchr(own, '.');
    const char *leaf = dot ? dot + 1 : own;
    size_t leaf_length = strlen(leaf);
    if (name_is_moment(leaf))
        return TENSOR_OPTIMIZER;
    if (tensor->is_parameter)
        return TENSOR_WEIGHT;
    if (tensor->is_attribute || words_include(bound_names, leaf, leaf_length))
        return TENSOR_RECORD;

    enum tensor_role holder = tensor->of_module ? TENSOR_WEIGHT : holder_role(tensor);
    bool like_parameter = words_occur(parameter_words, leaf, leaf_length);
    if (holder == TENSOR_WEIGHT)
        return !like_parameter && is_record_in_model(tensor->name, leaf) ? TENSOR_RECORD : TENSOR_WEIGHT;
    /* A learned loss, or a copy of the best weights, is kept under a record's name. */
    if (holder == TENSOR_RECORD && like_parameter && (dot || words_include(parameter_words, leaf, leaf_length)))
        return TENSOR_WEIGHT;
    if (holder != TENSOR_UNCLEAR)
        return holder;

    enum tensor_role first = name_role(own, strcspn(own, "."));
    if (first == TENSOR_OPTIMIZER)
        return first;
    if (like_parameter)
        return TENSOR_WEIGHT;
    /* In a flat state dict, "history_encoder" is a layer like any other. */
    return first == TENSOR_RECORD && dot && !is_record_in_model(own, leaf) ? TENSOR_UNCLEAR : first;
}

bool tensor_lies_among_weights(struct reading *reading, const struct tensor *tensor)
{
    for (const struct tensor *other = reading->tensors; other; other = other->next) {
        if (reading->comparisons++ > MAX_COMPARISONS)
            return true;
        if (other->own_name_at == tensor->own_name_at && memcmp(other->name, tensor->name, tensor->own_name_at) == 0 &&
            other->role == TENSOR_WEIGHT)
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

static void mark_packed(struct reading *reading)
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

void tensors_find_roles(struct reading *reading)
{
    mark_packed(reading);
    for (struct tensor *tensor = reading->tensors; tensor && reading->scan; tensor = tensor->next)
        tensor->role = (uint8_t)find_role(tensor);
}
