#include "server/events/actions.h"

static const struct action ACTIONS[] = {
    { .name = "opened", .deed = "{actor} opened attempt {detail}", .detail_member = "attempt" },
    { .name = "saved", .deed = "{actor} saved {checkpoint}", .detail_member = "replaced" },
    { .name = "appended", .deed = "{actor} added files, which made {checkpoint}", .detail_member = "replaced" },
    { .name = "tagged", .deed = "{actor} put the tag {detail} on {checkpoint}", .detail_member = "tag" },
    { .name = "untagged", .deed = "{actor} took the tag {detail} off {checkpoint}", .detail_member = "tag" },
    { .name = "branched", .deed = "{actor} made the branch {detail}", .detail_member = "branch" },
    { .name = "deleted_branch", .deed = "{actor} deleted the branch {detail}", .detail_member = "branch" },
    { .name = "deleted", .deed = "{actor} moved {checkpoint} to the trash" },
    { .name = "pruned", .deed = "retention moved {checkpoint} to the trash" },
    { .name = "superseded", .deed = "{checkpoint} was replaced, and went to the trash" },
    { .name = "restored", .deed = "{actor} brought {checkpoint} back from the trash" },
    { .name = "deleted_draft",
      .deed = "{actor} deleted the draft of step {step} in attempt {detail}",
      .detail_member = "attempt" },
    { .name = "deleted_run", .deed = "{actor} moved the run to the trash" },
    { .name = "restored_run", .deed = "{actor} brought the run back from the trash" },
    { .name = "purged_run", .deed = "{actor} removed the run from the trash for good" },
    { .name = "deleted_project", .deed = "{actor} deleted the project" },
    { .name = "restored_project", .deed = "{actor} brought the project back" },
    { .name = "released_name", .deed = "{actor} freed the name of the deleted project" },
    { .name = "purged" },
    { .name = "set_keep", .deed = "{actor} set the retention policy to {detail}", .detail_member = "keep" },

    { .name = "unhealthy", .is_alert = true },
    { .name = "doubted", .is_alert = true },
    { .name = "refused", .is_alert = true },
    { .name = "unfinished_push", .is_alert = true },
    { .name = "damaged", .is_alert = true },
    { .name = "retention_held", .is_alert = true },
    { .name = "lost", .is_alert = true },
    { .name = "stalled", .is_alert = true },
    { .name = "ended", .is_alert = true },
    { .name = "taken_over", .is_alert = true },
    { .name = "gc_off",
      .is_alert = true,
      .deed = "GC is off, since {detail}. The store only grows until somebody runs `ckptd adopt`",
      .detail_member = "reason" },

    { .name = "new_best" },
    { .name = "scored" },
    { .name = "promoted" },
    { .name = "changed" },
    { .name = "slimmed" },
    { .name = "renamed" },
    { .name = "dismissed" },
};

const struct action *action_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if (text_equal(ACTIONS[i].name, name))
            return &ACTIONS[i];
    return NULL;
}

enum rc actions_check(const struct strings *words, struct err *err)
{
    const char *known[COUNT_OF(ACTIONS) + 2] = { ACTIONS_ALERTS, ACTIONS_ALL };
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        known[i + 2] = ACTIONS[i].name;
    for (size_t i = 0; i < words->count; i++) {
        if (strings_contain(&(struct strings){ known, COUNT_OF(known) }, words->items[i]))
            continue;
        err_set(err, RC_BAD_REQUEST, "'%.100s' is not an action", words->items[i]);
        return err_hint(err,
                        "Did you mean %s? '" ACTIONS_ALERTS "' stands for every alert, and '" ACTIONS_ALL
                        "' for every action.",
                        text_nearest(words->items[i], known, COUNT_OF(known)));
    }
    return RC_OK;
}

struct strings actions_expand(struct arena *arena, const struct strings *words)
{
    struct strings names = { 0 };
    if (strings_contain(words, ACTIONS_ALL))
        return names;
    bool alerts = strings_contain(words, ACTIONS_ALERTS);
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if ((alerts && ACTIONS[i].is_alert) || strings_contain(words, ACTIONS[i].name))
            strings_add(arena, &names, ACTIONS[i].name);
    return names;
}
