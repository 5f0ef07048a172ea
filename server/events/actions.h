/* The actions that events have, and how each is put into words. */
#pragma once

#include "common/err.h"
#include "common/json.h"
#include "server/model/events.h"

#define ACTIONS_ALL "*"
#define ACTIONS_ALERTS "alerts"

struct action {
    const char *name;
    bool is_alert;    /* something that the run's owner should hear of */
    const char *when; /* for the manual, like `data`: when it is recorded */
    const char *data; /* the members of its `data`, or NULL */
    /* For an action whose `detail` is a bare value: what happened, with {actor}, {checkpoint}, {step} and {detail}.
     * NULL where `detail` is a sentence already. */
    const char *deed;
    const char *detail_member; /* the member of `data` that repeats such a `detail`, or NULL */
};

/* NULL for one that this release does not know. */
const struct action *action_find(const char *name);
/* A new list of every action, as the manual describes it. */
json_t *actions_to_json(void);
/* Each word is an action, ACTIONS_ALERTS or ACTIONS_ALL. */
MUST_CHECK enum rc actions_check(const struct strings *words, struct err *err);
/* The actions that the words stand for; empty if that is all. */
struct strings actions_expand(struct arena *arena, const struct strings *words);
