#include "server/formats/spare_state.h"

#include <string.h>

#include "common/text.h"
#include "server/formats/words.h"

#define STATE_WORDS "state states dict "

bool spare_holds_optimizer(const struct value *dict)
{
    return value_field(dict, "state") && value_is(value_field(dict, "param_groups"), VALUE_LIST);
}

bool spare_is_optimizer_member(const char *key, size_t length)
{
    return words_include("state param_groups", key, length);
}

bool spare_is_optimizer_object(const struct value *value)
{
    return value_call(value) && text_starts(value_call(value)->callee, "torch.optim.") && spare_holds_optimizer(value);
}

bool spare_is_scheduler(const struct value *value)
{
    return value_field(value, "last_epoch") && (value_field(value, "base_lrs") || value_field(value, "_last_lr"));
}

static bool has_only_words(const char *list, const char *key, size_t length)
{
    for (size_t at = 0, word; at < length; at += word + 1) {
        const char *end = memchr(key + at, '_', length - at);
        word = end ? (size_t)(end - key) - at : length - at;
        if (!words_include(list, key + at, word))
            return false;
    }
    return true;
}

bool spare_names_rng(const char *key, size_t length)
{
    return (words_occur("rng", key, length) ||
            (words_occur("random", key, length) && words_occur("state states", key, length))) &&
           has_only_words(STATE_WORDS "rng random torch cuda cpu gpu numpy np python py all", key, length);
}

bool spare_names_scheduler_or_loader(const char *key, size_t length)
{
    return words_occur("scheduler schedulers dataloader loader sampler", key, length) &&
           has_only_words(STATE_WORDS "lr scheduler schedulers data train dataloader loader sampler", key, length);
}

bool spare_names_settings(const char *key, size_t length)
{
    return words_occur("config cfg conf args hparams hyper options settings", key, length);
}
