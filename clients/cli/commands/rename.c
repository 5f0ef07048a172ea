/* `ckpt rename`: another name for a run, within its project. */
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

static enum rc run_rename(struct cli *cli, struct err *err)
{
    struct target from = { 0 };
    struct target to = { 0 };
    const char *name = cli_operand(cli, 1);
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN, &from, err))
        return err->code;
    if (!strchr(name, '/'))
        name = arena_printf(cli->arena, "%s/%s", from.project, name);
    if (target_parse(cli, name, TARGET_RUN, &to, err))
        return err->code;
    if (!text_equal(from.project, to.project)) {
        err_set(err, RC_BAD_REQUEST, "a run stays in its project");
        return err_hint(err, "`ckpt release %s@REF %s` takes a checkpoint to another", from.name, to.name);
    }
    AUTO_JSON json_t *body = json_pack("{s:s}", "to", to.run);
    json_t *run = NULL;
    if (target_call(cli, &from, "POST", "/rename", body, &run, err))
        return err->code;
    cli_report(cli, run, "Renamed %s to %s", from.name, to.name);
    const char *activity = member_text(run, "activity");
    if (text_equal(activity, "running") || text_equal(activity, "stalled"))
        term_notice("its job goes on saving, but a restart of that job must use the new name");
    return RC_OK;
}

const struct command rename_command = {
    .name = "rename",
    .operands = "PROJECT/RUN NEW",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Give a run another name within its project",
    .details =
        "NEW is a name, or PROJECT/NAME. The old name goes on answering reads, and a running job goes on saving. "
        "A job that starts under the old name is refused, and told the new one.",
    .examples = "ckpt rename tinylm/basline baseline",
    .run = run_rename,
};
