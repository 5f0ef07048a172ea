/* Tags, promotion and the trash. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/trash.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"
#include "common/names.h"

static enum rc list_tags(const struct cli *cli, const struct target *target, struct err *err)
{
    json_t *tags = NULL;
    if (target->ref || cli_flag(cli, "delete"))
        return cli_misuse(cli, err, "which tag? Name it after the run");
    if (api_list(&cli->api, cli->arena, arena_printf(cli->arena, "%s/tags", target->path), 0, &tags, err))
        return err->code;
    if (view_wanted(cli, tags, "this run has no tags"))
        view_members(cli->arena, tags, "TAG,>STEP,ID", "tag,step,id");
    return RC_OK;
}

static enum rc run_tag(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    const char *tag = cli_operand(cli, 1);
    bool deleting = cli_flag(cli, "delete");
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | (deleting ? 0 : TARGET_REF), &target, err))
        return err->code;
    if (!tag)
        return list_tags(cli, &target, err);
    const char *path = arena_printf(cli->arena, "%s/tags/%s", target.path, tag);
    json_t *checkpoint = NULL;
    json_t *reply = NULL;
    if (deleting) {
        target.ref = tag; /* the server takes removing an absent tag for a retry; here it is more likely a typo */
        if (name_check_tag(tag, err) || target_resolve(cli, &target, &checkpoint, err) ||
            api_call(&cli->api, cli->arena, "DELETE", path, NULL, &reply, err))
            return err->code;
        cli_report(cli, reply, "Removed the tag %s from %s", tag, checkpoint_label(cli->arena, checkpoint));
        return RC_OK;
    }
    if (name_check_tag(tag, err) || target_resolve(cli, &target, &checkpoint, err))
        return err->code;
    AUTO_JSON json_t *body = json_pack("{s:s}", "ref", member_text(checkpoint, "id"));
    if (api_call(&cli->api, cli->arena, "PUT", path, body, &reply, err))
        return err->code;
    cli_report(cli, reply, "Tagged %s as %s", checkpoint_label(cli->arena, checkpoint), tag);
    return RC_OK;
}

static enum rc run_promote(struct cli *cli, struct err *err)
{
    struct target from = { 0 };
    struct target to = { 0 };
    json_t *source = NULL;
    json_t *promoted = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &from, err) ||
        target_parse(cli, cli_operand(cli, 1), TARGET_RUN, &to, err))
        return err->code;
    if (!text_equal(from.project, to.project))
        return cli_misuse(cli, err, "both runs must be in one project; between projects, pull and then push");
    if (target_resolve(cli, &from, &source, err))
        return err->code;
    int64_t step = member_int(source, "step");
    if (cli_number(cli, "step", 0, INT64_MAX, &step, err))
        return err->code;
    struct strings tags = cli_values(cli, "tag");
    AUTO_JSON json_t *body = json_pack("{s:s,s:o}", "from", member_text(source, "id"), "tags", strings_to_json(&tags));
    const char *path = target_checkpoint_path(cli->arena, &to, show_int(cli->arena, step),
                                              cli_flag(cli, "replace") ? "?replace=1" : "");
    if (api_call(&cli->api, cli->arena, "PUT", path, body, &promoted, err))
        return err->code == RC_CONFLICT ? err_hint(err, "add --replace to take its place, or choose another --step")
                                        : err->code;
    cli_report(cli, promoted, "Promoted %s to %s", checkpoint_label(cli->arena, source),
               checkpoint_label(cli->arena, promoted));
    return RC_OK;
}

static enum rc run_rm(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *reply = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &target, err))
        return err->code;
    if (!target.ref && !cli_flag(cli, "recursive")) {
        err_set(err, RC_BAD_REQUEST, "%s is a whole run", target.name);
        return err_hint(err, "add -r to delete it with all its checkpoints, or name one: %s@STEP", target.name);
    }
    if (target_call(cli, &target, "DELETE", cli_flag(cli, "force") ? "?force=1" : "", NULL, &reply, err))
        return err->code == RC_TAGGED ? err_hint(err, "remove the tag with `ckpt tag -d`, or add --force") : err->code;
    cli_report(cli, reply, "Moved %s to the trash; `ckpt restore %s%s%.8s` brings it back",
               target.ref ? checkpoint_label(cli->arena, reply) : target.name, target.name, target.ref ? "@" : "",
               target.ref ? member_text(reply, "id") : "");
    trash_tell_expiry(cli, &target, reply);
    return RC_OK;
}

static enum rc run_restore(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *reply = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &target, err) ||
        target_call(cli, &target, "POST", "/restore", NULL, &reply, err))
        return err->code;
    cli_report(cli, reply, "Restored %s", target.ref ? checkpoint_label(cli->arena, reply) : target.name);
    return RC_OK;
}

const struct command tag_command = {
    .name = "tag",
    .operands = "PROJECT/RUN[@REF] [TAG]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "List, set, move or remove tags",
    .details = "Retention never removes a tagged checkpoint. Without TAG, lists the run's tags.",
    .examples = "ckpt tag tinylm/baseline@best release\nckpt tag -d tinylm/baseline release",
    .options = (const struct option_spec[]){ { "delete", 'd', NULL, "Remove the tag" }, OPTION_BY, OPTION_MODE, { 0 } },
    .run = run_tag,
};

const struct command promote_command = {
    .name = "promote",
    .operands = "PROJECT/RUN[@REF] PROJECT/RUN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Copy a checkpoint to another run of its project, without moving bytes",
    .examples = "ckpt promote tinylm/baseline@best tinylm/release --tag v1",
    .options =
        (const struct option_spec[]){
            { "step", 's', "N", "Its step there (default: the same)" },
            { "tag", 't', "TAG", "A tag for it there; may be repeated" },
            { "replace", 0, NULL, "Take the place of that step's checkpoint" },
            OPTION_BY,
            OPTION_MODE,
            { 0 },
        },
    .run = run_promote,
};

const struct command rm_command = {
    .name = "rm",
    .operands = "PROJECT/RUN[@REF]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Move a checkpoint or a run to the trash",
    .details =
        "REF is a step, a tag or an id, never `latest` or `best`. The trash keeps things for the server's --trash-ttl.",
    .examples = "ckpt rm tinylm/baseline@1000\nckpt rm -r tinylm/scratch",
    .options =
        (const struct option_spec[]){
            { "recursive", 'r', NULL, "Delete a whole run" },
            { "force", 'f', NULL, "Even if it is tagged" },
            { 0 },
        },
    .run = run_rm,
};

const struct command restore_command = {
    .name = "restore",
    .operands = "PROJECT/RUN[@REF]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Bring a checkpoint or a run back from the trash",
    .details = "Without @REF it restores the run. A restored checkpoint is exempt from retention. `ckpt ls --trash` "
               "shows what is there.",
    .examples = "ckpt restore tinylm/baseline@1000",
    .run = run_restore,
};
