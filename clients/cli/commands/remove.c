/* `ckpt rm` and `ckpt restore`: to the trash and back. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/trash.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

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
