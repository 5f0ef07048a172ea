/* Slimming one checkpoint, and undoing that. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

/* The server's hints speak of routes. */
static enum rc hint_in_commands(const struct target *target, struct err *err)
{
    if (err->code == RC_MOVING_REF)
        return err_hint(err, "name it by its step or id, which `ckpt show %s@%s` gives", target->name, target->ref);
    if (err->code == RC_CANNOT_SLIM)
        return err_hint(err, "`ckpt prune %s --dry-run` says what each checkpoint is kept for", target->name);
    return err->code;
}

static enum rc post(struct cli *cli, const char *rest, json_t **out, struct err *err)
{
    struct target target = { 0 };
    cli->api.awaits_work = true;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_REF, &target, err))
        return err->code;
    return target_call(cli, &target, "POST", rest, NULL, out, err) ? hint_in_commands(&target, err) : RC_OK;
}

static void print_changes(struct arena *arena, const json_t *reply)
{
    static const char *const lists[][2] = { { "dropped_files", "dropped" }, { "new_files", "new" } };
    struct table *table = table_new(arena, ",");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (json_array_size(json_object_get(reply, lists[i][0])))
            view_field(table, lists[i][1], view_paths(arena, json_object_get(reply, lists[i][0])));
    table_print(table);
}

static enum rc run_slim(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    bool dry_run = cli_flag(cli, "dry-run");
    json_t *reply = NULL;
    if (post(cli, dry_run ? "/slim?dry_run=1" : "/slim", &reply, err))
        return err->code;
    const char *label = checkpoint_label(arena, reply);
    const char *saved = show_size(arena, member_int(reply, "saved_bytes"));
    const char *size = show_size(arena, member_int(reply, "size"));
    if (json_member_text(reply, "why_whole")) {
        cli_report(cli, reply, "%s would stay whole: %s", label, member_text(reply, "why_whole"));
        return RC_OK;
    }
    if (!cli->json && !cli->quiet && json_array_size(json_object_get(reply, "dropped_files")))
        print_changes(arena, reply);
    if (member_flag(reply, "slim"))
        cli_report(cli, reply, "%s is slim%s: %s, which saves %s", label, dry_run ? " already" : "", size, saved);
    else
        cli_report(cli, reply, "Would slim %s, which saves %s of %s", label, saved, size);
    return RC_OK;
}

static enum rc run_unslim(struct cli *cli, struct err *err)
{
    json_t *reply = NULL;
    if (post(cli, "/unslim", &reply, err))
        return err->code;
    cli_report(cli, reply, "%s is whole: %s", checkpoint_label(cli->arena, reply),
               show_size(cli->arena, member_int(reply, "size")));
    return RC_OK;
}

const struct command slim_command = {
    .name = "slim",
    .operands = "PROJECT/RUN@REF",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Drop a checkpoint's optimizer, and keep its weights",
    .details =
        "It loses only what is known to be the state of an optimizer, a scheduler, a random generator or a data "
        "loader. It gets a new id, and the old one goes on serving the weights. The whole checkpoint goes to the "
        "trash, so the space is free once it has left that. `ckpt keep --full` slims a run's checkpoints as they "
        "age.\n"
        "REF is a step, a tag or an id. The command returns when it is done, however long that takes, and may be "
        "repeated. The exit status is 6 if the checkpoint must stay whole; with --dry-run it is 0, and --json has "
        "`why_whole`.",
    .examples = "ckpt slim tinylm/baseline@1000 --dry-run",
    .options =
        (const struct option_spec[]){ { "dry-run", 'n', NULL, "Show what it would drop, or why it would stay whole" },
                                      { 0 } },
    .run = run_slim,
};

const struct command unslim_command = {
    .name = "unslim",
    .operands = "PROJECT/RUN@REF",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Make a slim checkpoint whole again, from the trash",
    .details = "It gets its old id back. This works for as long as the whole one is in the trash, which is the "
               "server's --trash-ttl at most.",
    .examples = "ckpt unslim tinylm/baseline@1000",
    .run = run_unslim,
};
