/* Whether the values in a checkpoint's tensors let a job go on. */
#include "server/layouts/set.h"

/* Where the tensor's name does not tell what a value is in, the file's may. It counts as weights unless those are
 * plainly elsewhere, and stays unclear if nothing says more. */
static enum fault_place settle_place(const struct member *member, enum fault_place place, bool weights_are_plain)
{
    if (place != FAULT_NOWHERE && member->named_role == ROLE_OPTIMIZER)
        return FAULT_IN_STATE;
    if (place != FAULT_IN_UNCLEAR || member->plain_weights || text_ends(member->path, ".distcp"))
        return place;
    if (member->named_role != ROLE_NONE)
        return member->named_role == ROLE_WEIGHTS ? FAULT_IN_STATE : FAULT_IN_RECORD;
    enum tensor_role by_name = file_name_role(member->path);
    if (weights_are_plain && by_name == TENSOR_RECORD)
        return FAULT_IN_RECORD;
    bool like_weights = text_ends(member->path, ".safetensors") || member->per_rank || by_name == TENSOR_WEIGHT;
    return !weights_are_plain || like_weights ? FAULT_IN_STATE : FAULT_IN_UNCLEAR;
}

/* `tensors` is the member of the report that names them. */
static void doubt_values(struct set *set, const struct member *member, const char *what, const char *tensors,
                         const char *remark)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const json_t *names = json_object_get(json_parse_stored(arena, member->report), tensors);
    const char *name = text_ends(member->path, ".distcp") ? NULL : json_string_value(json_array_get(names, 0));
    doubts_add(set->doubts, "diverged", "%s holds %s%s%s%s", member->path, what, name && *name ? " in " : "",
               name ? name : "", remark);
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
        enum fault_place place = settle_place(member, member->nan, weights_are_plain);
        nan |= place == FAULT_IN_STATE;
        if (place == FAULT_IN_UNCLEAR)
            doubt_values(set, member, "NaN", "nan_tensors", ", and its name does not tell whether that is a weight");
        if (settle_place(member, member->infinity, weights_are_plain) == FAULT_IN_STATE)
            doubt_values(set, member, "+Inf", "inf_tensors", "");
        /* A rank's file may rightly be empty where other ranks, or the optimizer's files, hold the values. */
        if (member->hollow && !(member->per_rank && has_tensors))
            doubts_add(set->doubts, "no_weights",
                       "the weights in %s are empty, as when a sharded model is saved without being gathered",
                       member->path);
    }
    return nan;
}
