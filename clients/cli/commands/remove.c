/* `ckpt rm` and `ckpt restore`: to the trash and back. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/trash.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

/* One forgotten word turns the removal of a run into that of its project, so -r and --force do not suffice. */
static enum rc confirm_project(const struct cli *cli, const struct target *target, struct err *err)
{
    if (!cli_flag(cli, "recursive")) {
        err_set(err, RC_BAD_REQUEST, "%s is a whole project", target->name);
        return err_hint(err, "name a checkpoint as PROJECT/RUN@STEP, or add -r to delete the project");
    }
    if (cli_flag(cli, "yes"))
        return RC_OK;
    const char *answer =
        cli_ask(cli, arena_printf(cli->arena, "This deletes the project %s%s%s. Type its name to go on:", target->name,
                                  cli_flag(cli, "force") ? " with all its runs" : "",
                                  cli_flag(cli, "release-name") ? ", for good" : ""));
    if (text_equal(answer, target->name))
        return RC_OK;
    err_set(err, RC_BAD_REQUEST, "nothing was deleted: %s is a whole project, so that must be confirmed", target->name);
    return err_hint(err, "%s, or name a run as %s/RUN", answer ? "type the project's name" : "add --yes", target->name);
}

static enum rc remove_project(const struct cli *cli, const struct target *target, struct err *err)
{
    struct arena *arena = cli->arena;
    const char *path = api_query(arena, target->path, "force", cli_flag(cli, "force") ? "1" : NULL);
    path = api_query(arena, path, "release_name", cli_flag(cli, "release-name") ? "1" : NULL);
    json_t *reply = NULL;
    if (confirm_project(cli, target, err))
        return err->code;
    if (api_call(&cli->api, arena, "DELETE", path, NULL, &reply, err)) {
        if (err->code != RC_CONFLICT)
            return err->code;
        if (cli_flag(cli, "release-name"))
            return err_hint(err, "first run `ckpt rm -r --force %s` and `ckpt purge %s`", target->name, target->name);
        return err_hint(err, "add --force to move its runs to the trash");
    }
    size_t runs = (size_t)member_int(reply, "trashed_runs");
    if (text_equal(member_text(reply, "state"), "released"))
        cli_report(cli, reply, "Deleted the project %s for good, and its name is free again", target->name);
    else
        cli_report(cli, reply, "Deleted the project %s%s; `ckpt restore %s` reopens it", target->name,
                   runs ? arena_printf(arena, ", and moved %s to the trash", show_count(arena, runs, "run")) : "",
                   target->name);
    return RC_OK;
}

static enum rc run_rm(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *reply = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_PROJECT | TARGET_RUN | TARGET_REF, &target, err))
        return err->code;
    if (!target.run)
        return remove_project(cli, &target, err);
    if (cli_flag(cli, "release-name"))
        return cli_misuse(cli, err, "--release-name is for a project");
    if (!target.ref && !cli_flag(cli, "recursive")) {
        err_set(err, RC_BAD_REQUEST, "%s is a whole run", target.name);
        return err_hint(err, "add -r to delete it with all its checkpoints, or name one: %s@STEP", target.name);
    }
    if (target_call(cli, &target, "DELETE", cli_flag(cli, "force") ? "?force=1" : "", NULL, &reply, err)) {
        if (err->code == RC_TAGGED)
            return err_hint(err, "remove the tag with `ckpt tag -d`, or add --force");
        return err->code == RC_AWAITED ? err_hint(err, "wait for that job's first save, or add --force") : err->code;
    }
    cli_report(cli, reply, "Moved %s to the trash; `ckpt restore %s%s%.8s` brings it back",
               target.ref ? checkpoint_label(cli->arena, reply) : target.name, target.name, target.ref ? "@" : "",
               target.ref ? member_text(reply, "id") : "");
    trash_tell_expiry(cli, &target, reply);
    return RC_OK;
}

/* The project has been restored whatever becomes of this request. */
static void tell_of_trashed_runs(const struct cli *cli, const struct target *target)
{
    AUTO_ERR struct err err = { 0 };
    const char *path = api_query(cli->arena, "/v1/runs?state=trashed", "project", target->project);
    json_t *runs = NULL;
    (void)fflush(stdout);
    if (api_list(&cli->api, cli->arena, path, 1, &runs, &err) == RC_OK && json_array_size(runs))
        term_notice("Its runs stay in the trash, which `ckpt ls %s --trash` lists. Restore each, as in `ckpt restore "
                    "%s/%s`",
                    target->name, target->name, member_text(json_array_get(runs, 0), "run"));
}

static enum rc run_restore(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *reply = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_PROJECT | TARGET_RUN | TARGET_REF, &target, err) ||
        target_call(cli, &target, "POST", "/restore", NULL, &reply, err))
        return err->code;
    cli_report(cli, reply, "Restored %s", target.ref ? checkpoint_label(cli->arena, reply) : target.name);
    if (!target.run && !cli->json)
        tell_of_trashed_runs(cli, &target);
    return RC_OK;
}

const struct command rm_command = {
    .name = "rm",
    .operands = "PROJECT[/RUN[@REF]]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Move a checkpoint or a run to the trash, or delete a project",
    .details =
        "REF is a step, a tag or an id, never `latest` or `best`. The trash keeps things for the server's "
        "--trash-ttl.\n"
        "Deleting a project takes an admin, who must type its name or give --yes. The name then stays closed to "
        "writes, so that no forgotten job makes the project anew. --release-name frees it, once the project has no "
        "runs and an empty trash.",
    .examples = "ckpt rm tinylm/baseline@1000\nckpt rm -r tinylm/scratch\nckpt rm -r tinlym --force",
    .options =
        (const struct option_spec[]){
            { "recursive", 'r', NULL, "Delete a whole run or project" },
            { "force", 'f', NULL, "Even if it is tagged, a fine-tune is starting from it, or the project has runs" },
            { "release-name", 0, NULL, "Let a project's name be used again; this cannot be undone" },
            { "yes", 'y', NULL, "Do not ask before deleting a project" },
            { 0 },
        },
    .run = run_rm,
};

const struct command restore_command = {
    .name = "restore",
    .operands = "PROJECT[/RUN[@REF]]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Bring back a deleted checkpoint, run or project",
    .details = "Without @REF it restores the run. A project comes back without its runs, which are restored one by "
               "one. A restored checkpoint is exempt from retention. `ckpt ls --trash` "
               "shows what is there.",
    .examples = "ckpt restore tinylm/baseline@1000\nckpt restore tinylm",
    .run = run_restore,
};
