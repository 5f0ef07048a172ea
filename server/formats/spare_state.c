#include "server/formats/spare_state.h"

#include <string.h>

#include "common/text.h"
#include "server/formats/words.h"

#define STATE_WORDS "state states dict "

bool spare_holds_optimizer(const struct value *dict)
{
    const struct value *state = value_field(dict, "state");
    const struct value *groups = value_field(dict, "param_groups");
    if (!state || state->kind < VALUE_DICT || !value_is(groups, VALUE_LIST) ||
        !value_get(value_at(groups, 0), "params"))
        return false;
    for (struct items items = { .of = state }; items_next(&items);)
        if (items.value->kind < VALUE_DICT)
            return false;
    return true;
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
    if (value_call(value) && text_starts(value_call(value)->callee, "torch.optim.lr_scheduler."))
        return true;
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

bool spare_may_be_rng(const struct tensor *tensor)
{
    return tensor->dtype && text_equal(tensor->dtype->name, "U8");
}

bool spare_names_scheduler(const char *key, size_t length)
{
    return words_occur("scheduler schedulers", key, length) &&
           has_only_words(STATE_WORDS "lr scheduler schedulers", key, length);
}

bool spare_names_loader(const char *key, size_t length)
{
    return words_occur("dataloader loader", key, length) &&
           has_only_words(STATE_WORDS "data train dataloader loader", key, length);
}

bool spare_names_settings(const char *key, size_t length)
{
    return words_occur("config cfg conf args hparams hyper options settings", key, length);
}

bool spare_path_names(bool (*names)(const char *key, size_t length), const char *path)
{
    size_t first = strcspn(path, ".");
    const char *second = path[first] ? path + first + 1 : "";
    return names(path, first) || (!spare_names_settings(path, first) && names(second, strcspn(second, ".")));
}
