/* `ckpt lineage`: where a checkpoint came from. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

static void add_row(struct arena *arena, struct table *table, const json_t *item)
{
    const char *state = json_member_text(item, "state");
    const char *name = json_member_text(item, "id") ? checkpoint_label(arena, item) : member_text(item, "locator");
    if (json_is_null(json_object_get(item, "step")))
        name = member_text(item, "locator");
    table_cell(table, show_member(arena, item, "relation"));
    table_cell(table, member_flag(item, "hidden") ? "hidden" : name);
    table_styled(table, !state || text_equal(state, "complete") ? STYLE_PLAIN : STYLE_NOTICE, state ? state : "-");
    table_cell(table, show_time(arena, json_member_text(item, "created_at")));
    table_cell(table, show_member(arena, item, "saved_by"));
}

static enum rc run_lineage(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    struct target target = { 0 };
    json_t *checkpoint = NULL;
    json_t *reply = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &target, err) ||
        target_resolve(cli, &target, &checkpoint, err) ||
        api_get(&cli->api, arena, target_checkpoint_path(arena, &target, member_text(checkpoint, "id"), "/lineage"),
                &reply, err))
        return err->code;
    const json_t *items = json_object_get(reply, "items");
    size_t count = json_array_size(items);
    if (!count)
        return err_set(err, RC_INTERNAL, "%s did not answer with a lineage", cli->api.url);
    if (cli_print_json(cli, items))
        return RC_OK;
    struct table *table = table_new(arena, "RELATION,CHECKPOINT,STATE,SAVED,BY");
    for (size_t i = 0; i < count; i++)
        add_row(arena, table, json_array_get(items, i));
    table_print(table);
    (void)fflush(stdout);
    if (member_flag(json_array_get(items, count - 1), "hidden"))
        term_notice("the rest is in a project that this token may not read");
    return RC_OK;
}

const struct command lineage_command = {
    .name = "lineage",
    .operands = "PROJECT/RUN[@REF]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show where a checkpoint came from",
    .details =
        "Each line is an ancestor of the line above it. A source is what that was released or promoted from, and "
        "a parent is what its run started from. Ancestors that were deleted are still named.",
    .examples = "ckpt lineage zoo/chat@prod",
    .options = (const struct option_spec[]){ OPTION_BY, OPTION_MODE, { 0 } },
    .run = run_lineage,
};
