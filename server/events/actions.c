#include "server/events/actions.h"

static const struct action ACTIONS[] = {
    { .name = "opened",
      .when = "An attempt was opened. `id` and `step` are its resume point, if it has one.",
      .data = "`attempt`, and `init` if it starts from another run",
      .deed = "{actor} opened attempt {detail}",
      .detail_member = "attempt" },
    { .name = "saved",
      .when = "A checkpoint became complete.",
      .data = "`replaced`: the id of the one that it replaced, or null",
      .deed = "{actor} saved {checkpoint}",
      .detail_member = "replaced" },
    { .name = "appended",
      .when = "Files were added to a checkpoint, which made a new one.",
      .data = "`replaced`: the old id",
      .deed = "{actor} added files, which made {checkpoint}",
      .detail_member = "replaced" },
    { .name = "tagged",
      .when = "A tag was set or moved.",
      .data = "`tag`",
      .deed = "{actor} put the tag {detail} on {checkpoint}",
      .detail_member = "tag" },
    { .name = "untagged",
      .when = "A tag was removed.",
      .data = "`tag`",
      .deed = "{actor} took the tag {detail} off {checkpoint}",
      .detail_member = "tag" },
    { .name = "branched",
      .when = "A branch was made.",
      .data = "`branch`",
      .deed = "{actor} made the branch {detail}",
      .detail_member = "branch" },
    { .name = "deleted_branch",
      .when = "A branch was deleted.",
      .data = "`branch`",
      .deed = "{actor} deleted the branch {detail}",
      .detail_member = "branch" },
    { .name = "deleted",
      .when = "Somebody moved a checkpoint to the trash.",
      .deed = "{actor} moved {checkpoint} to the trash" },
    { .name = "pruned",
      .when = "Retention moved a checkpoint to the trash.",
      .deed = "retention moved {checkpoint} to the trash" },
    { .name = "superseded",
      .when = "A checkpoint that was replaced went to the trash.",
      .deed = "{checkpoint} was replaced, and went to the trash" },
    { .name = "restored",
      .when = "A checkpoint came back from the trash.",
      .deed = "{actor} brought {checkpoint} back from the trash" },
    { .name = "deleted_draft",
      .when = "A draft was deleted.",
      .data = "`attempt`",
      .deed = "{actor} deleted the draft of step {step} in attempt {detail}",
      .detail_member = "attempt" },
    { .name = "deleted_run", .when = "A run went to the trash.", .deed = "{actor} moved the run to the trash" },
    { .name = "restored_run",
      .when = "A run came back from the trash.",
      .deed = "{actor} brought the run back from the trash" },
    { .name = "purged_run",
      .when = "A run was removed for good.",
      .data = "As for `purged`, or none if it expired",
      .deed = "{actor} removed the run from the trash for good" },
    { .name = "deleted_project", .when = "A project was deleted.", .deed = "{actor} deleted the project" },
    { .name = "restored_project", .when = "A project came back.", .deed = "{actor} brought the project back" },
    { .name = "released_name",
      .when = "A deleted project gave up its name.",
      .deed = "{actor} freed the name of the deleted project" },
    { .name = "purged",
      .when = "Checkpoints left the trash before their time.",
      .data = "`reason`: `purge` or `quota`; `checkpoints`, up to 100 `ids`, `freed_quota_bytes`" },
    { .name = "set_keep",
      .when = "The retention policy of a run or project changed.",
      .data = "`keep`: the new policy, or null",
      .deed = "{actor} set the retention policy to {detail}",
      .detail_member = "keep" },

    { .name = "unhealthy",
      .when = "The job saved a checkpoint that holds NaN. It is told again only after a healthy save.",
      .data = "`attempt`, `health`",
      .is_alert = true },
    { .name = "doubted",
      .when = "The job saved a checkpoint that is in doubt. It is told again after a sound save, or for another "
              "doubt.",
      .data = "`attempt`, `doubts`",
      .is_alert = true },
    { .name = "refused",
      .when = "A save was refused for its content, its size, a protected tag or a quota; a push, for any cause; or "
              "any write, for a full disk. It is told again after a stored save, or for another code.",
      .data = "`code`, `message`, `hint`",
      .is_alert = true },
    { .name = "unfinished_push",
      .when = "A push fell silent or was overtaken before it was whole. It is told again if it has brought more.",
      .data = "`pushed_to`, `missing_files`, and the `branch` that has its files",
      .is_alert = true },
    { .name = "damaged",
      .when = "Stored bytes of the run were found lost or changed. It is told again when more are found.",
      .data = "`checkpoints`: how many",
      .is_alert = true },
    { .name = "retention_held",
      .when = "Retention keeps a checkpoint only for a doubt or for want of scores, or cannot slim one. It is told "
              "again after it has held none, or has slimmed one.",
      .data = "`reason`",
      .is_alert = true },
    { .name = "lost",
      .when = "The job's heartbeats have stopped.",
      .data = "`attempt`, `last_step`, `heartbeat_at`, `stepped_at`",
      .is_alert = true },
    { .name = "stalled",
      .when = "The job has reached no new step for `stall_after_s`.",
      .data = "As for `lost`",
      .is_alert = true },
    { .name = "ended",
      .when = "The job has finished or failed.",
      .data = "As for `lost`, and `status`",
      .is_alert = true },
    { .name = "taken_over",
      .when = "An attempt took over from one that had not ended.",
      .data = "`attempt`, `by`, `should_stop`",
      .is_alert = true },
    { .name = "gc_off",
      .when = "GC has turned itself off, as after a failover of the database, and waits for `ckptd adopt`. This "
              "concerns the whole registry, so only tokens and webhooks that cover all projects get it.",
      .data = "`reason`",
      .is_alert = true,
      .deed = "GC is off, since {detail}. The store only grows until somebody runs `ckptd adopt`",
      .detail_member = "reason" },

    { .name = "new_best",
      .when = "A checkpoint became the run's `best` by its score.",
      .data = "`metric`, `mode`, `value`" },
    { .name = "scored",
      .when = "A checkpoint got new scores.",
      .data = "`metrics`, with up to 100 of them, and `count`" },
    { .name = "promoted",
      .when = "A checkpoint was promoted or released from another.",
      .data = "`source`: its `project`, `run`, `id` and `step`, unless that project is hidden" },
    { .name = "changed", .when = "Settings of a run or project changed.", .data = "`settings`: their names" },
    { .name = "slimmed",
      .when = "A checkpoint lost its optimizer, which made a new one.",
      .data = "`replaced`: the old id; `size_before`, `size`" },
    { .name = "renamed", .when = "A run got another name.", .data = "`from`, `to`" },
    { .name = "dismissed",
      .when = "Somebody hid reasons for which a run needs a person.",
      .data = "`reasons`: their codes" },
};

const struct action *action_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ACTIONS); i++)
        if (text_equal(ACTIONS[i].name, name))
            return &ACTIONS[i];
    return NULL;
}

json_t *actions_to_json(void)
{
    json_t *list = json_array();
    for (const struct action *action = ACTIONS; action < ACTIONS + COUNT_OF(ACTIONS); action++)
        json_array_append_new(list, json_pack("{s:s, s:b, s:s, s:s*}", "name", action->name, "alert", action->is_alert,
                                              "when", action->when, "data", action->data));
    return list;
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
