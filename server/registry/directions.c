#include "server/registry/directions.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/names.h"
#include "server/db/metric_names.h"
#include "server/registry/runs.h"
#include "server/registry/settings.h"

/* `make docs` lists them in the manual. */
static const char *const LOWER_IS_BETTER[] = {
    "loss", "losses",  "logloss",      "err",  "error",   "errors", "perplexity", "ppl",      "nll",        "ce",
    "xent", "entropy", "crossentropy", "bpb",  "bpc",     "bpd",    "wer",        "cer",      "eer",        "mse",
    "rmse", "mae",     "mape",         "fid",  "fvd",     "lpips",  "kl",         "kld",      "divergence", "distance",
    "ece",  "brier",   "regret",       "cost", "latency", "time",   "runtime",    "duration",
};

/* `at` follows a letter. valLoss and MSELoss have two words each. */
static bool ends_word(const unsigned char *at)
{
    return !isalpha(at[0]) || (isupper(at[0]) && (islower(at[-1]) || islower(at[1])));
}

static bool name_says_lower(const char *name)
{
    for (const char *word = name; *word;) {
        size_t length = 1;
        while (isalpha((unsigned char)*word) && !ends_word((const unsigned char *)word + length))
            length++;
        for (size_t i = 0; i < COUNT_OF(LOWER_IS_BETTER); i++)
            if (strlen(LOWER_IS_BETTER[i]) == length && strncasecmp(LOWER_IS_BETTER[i], word, length) == 0)
                return true;
        word += length;
    }
    return false;
}

static enum rc page_of_named(struct arena *arena, struct strings named, const char *after, int64_t limit,
                             struct strings *out, struct err *err)
{
    strings_sort(&named);
    for (size_t i = 0; i < named.count; i++) {
        if (name_check_metric(named.items[i], err))
            return err->code;
        if ((int64_t)out->count < limit && (!after || strcmp(named.items[i], after) > 0)) {
            after = named.items[i];
            strings_add(arena, out, after);
        }
    }
    return RC_OK;
}

enum rc directions_list(struct call *call, const struct run_listing *listing, struct strings named, const char *after,
                        struct directions *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct run_listing visible = *listing;
    struct strings names = { 0 };
    struct naming_rule *rules = NULL;
    if (runs_narrow(call, &visible, err) ||
        (named.count ? page_of_named(arena, named, after, listing->limit, &names, err)
                     : db_metric_names(&call->sql, &visible, after, &names, err)) ||
        db_metric_rules(&call->sql, &visible, &names, &rules, err))
        return err->code;
    *out = (struct directions){ ARENA_NEW(arena, struct direction, names.count), names.count };
    for (size_t i = 0; i < names.count; i++) {
        struct best_rule rule = { .highest = !name_says_lower(names.items[i]) };
        if (rules[i].best &&
            settings_best(arena, &(struct run_settings){ .best = rules[i].best }, NULL, NULL, &rule, err))
            return err->code;
        const char *setter = rules[i].of_project ? "project" : "run";
        out->items[i] = (struct direction){ names.items[i], rule.highest, rules[i].best ? setter : "name" };
    }
    return RC_OK;
}
