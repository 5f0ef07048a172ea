/* `ckpt tag`: a run's tags, and where each has been. */
#include "clients/cli/commands/commands.h"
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
