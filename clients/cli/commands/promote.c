/* `ckpt promote`: a copy of a checkpoint within its project. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

static enum rc run_promote(struct cli *cli, struct err *err)
{
    struct target from = { 0 };
    struct target to = { 0 };
    json_t *source = NULL;
    json_t *promoted = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &from, err) ||
        target_parse(cli, cli_operand(cli, 1), TARGET_RUN, &to, err))
        return err->code;
    if (!text_equal(from.project, to.project)) {
        err_set(err, RC_BAD_REQUEST, "a promotion stays within one project");
        return err_hint(err, "to make it a version in another project, use `ckpt release %s %s`",
                        shell_quote(cli->arena, cli_operand(cli, 0)), to.name);
    }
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
    warn_of_doubts(promoted);
    show_warnings(promoted);
    cli_report(cli, promoted, "Promoted %s to %s", checkpoint_label(cli->arena, source),
               checkpoint_label(cli->arena, promoted));
    return RC_OK;
}

const struct command promote_command = {
    .name = "promote",
    .operands = "PROJECT/RUN[@REF] PROJECT/RUN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Copy a checkpoint to another run of its project, without moving bytes",
    .details = "It keeps its step. `ckpt release` numbers versions, and reaches other projects too.",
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
