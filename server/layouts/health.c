/* Whether the values in a checkpoint's tensors let a job go on. */
#include <string.h>

#include "common/names.h"
#include "server/formats/tensor_roles.h"
#include "server/layouts/set.h"

/* Whether a value at that place in the file is in the weights or the optimizer. Where the tensor's name does not tell,
 * it is outside them only if they are plainly elsewhere. */
static bool is_in_state(const struct member *member, enum fault_place place, bool weights_are_plain)
{
    const char *name = path_base(member->path);
    if (place == FAULT_NOWHERE || member->named_role == ROLE_OPTIMIZER)
        return place != FAULT_NOWHERE;
    if (place != FAULT_IN_UNCLEAR)
        return place == FAULT_IN_STATE;
    if (member->plain_weights)
        return false;
    if (member->named_role != ROLE_NONE)
        return member->named_role == ROLE_WEIGHTS;
    const char *ending = strrchr(name, '.');
    return !weights_are_plain || text_ends(name, ".safetensors") || member->per_rank ||
           name_role(name, ending ? (size_t)(ending - name) : strlen(name)) == TENSOR_WEIGHT;
}

static void doubt_infinity(struct set *set, const struct member *member)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *names = json_object_get(json_parse_stored(arena, member->report), "inf_tensors");
    const char *name = text_ends(member->path, ".distcp") ? NULL : json_string_value(json_array_get(names, 0));
    doubts_add(set->doubts, "diverged", "%s holds +Inf%s%s", member->path, name && *name ? " in " : "",
               name ? name : "");
}

bool check_health(struct set *set)
{
    bool weights_are_plain = false;
    bool has_tensors = false;
    for (const struct member *member = set->members; member < set->members + set->count; member++) {
        weights_are_plain |= member->plain_weights;
        has_tensors |= member->has_tensors;
    }
    bool nan = false;
    for (const struct member *member = set->members; member < set->members + set->count; member++) {
        nan |= is_in_state(member, member->nan, weights_are_plain);
        if (is_in_state(member, member->infinity, weights_are_plain))
            doubt_infinity(set, member);
        /* A rank's file may rightly be empty where other ranks, or the optimizer's files, hold the values. */
        if (member->hollow && !(member->per_rank && has_tensors))
            doubts_add(set->doubts, "no_weights",
                       "the weights in %s are empty, as when a sharded model is saved without being gathered",
                       member->path);
    }
    return nan;
}
