/* `ckpt tag`: a run's tags, and where each has been. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"
#include "common/names.h"

static enum rc list_tags(const struct cli *cli, const struct target *target, struct err *err)
{
    json_t *tags = NULL;
    if (api_list(&cli->api, cli->arena, arena_printf(cli->arena, "%s/tags", target->path), 0, &tags, err))
        return err->code;
    if (view_wanted(cli, tags, "this run has no tags"))
        view_members(cli->arena, tags, "TAG,>STEP,ID", "tag,step,id");
    return RC_OK;
}

static const char *tag_path(const struct cli *cli, const struct target *target, const char *tag, const char *rest)
{
    return arena_printf(cli->arena, "%s/tags/%s%s", target->path, tag, rest);
}

static enum rc set_tag(const struct cli *cli, const struct target *target, const char *tag, struct err *err)
{
    json_t *checkpoint = NULL;
    json_t *reply = NULL;
    if (target_resolve(cli, target, &checkpoint, err))
        return err->code;
    AUTO_JSON json_t *body = json_pack("{s:s}", "ref", member_text(checkpoint, "id"));
    if (api_call(&cli->api, cli->arena, "PUT", tag_path(cli, target, tag, ""), body, &reply, err))
        return err->code;
    cli_report(cli, reply, "Tagged %s as %s", checkpoint_label(cli->arena, checkpoint), tag);
    return RC_OK;
}

static enum rc remove_tag(const struct cli *cli, const struct target *target, const char *tag, struct err *err)
{
    json_t *checkpoint = NULL;
    json_t *reply = NULL;
    /* The server takes removing an absent tag for a retry. Here it is more likely a typo. */
    struct target tagged = *target;
    tagged.ref = tag;
    if (target_resolve(cli, &tagged, &checkpoint, err) ||
        api_call(&cli->api, cli->arena, "DELETE", tag_path(cli, target, tag, ""), NULL, &reply, err))
        return err->code;
    cli_report(cli, reply, "Removed the tag %s from %s", tag, checkpoint_label(cli->arena, checkpoint));
    return RC_OK;
}

/* "3 (9f2c41d0)", or "-" where the tag was on nothing. */
static const char *show_place(struct arena *arena, const json_t *move, const char *id_key, const char *step_key)
{
    const char *id = json_member_text(move, id_key);
    return id ? arena_printf(arena, "%s (%.8s)", show_member(arena, move, step_key), id) : "-";
}

static enum rc show_history(const struct cli *cli, const struct target *target, const char *tag, struct err *err)
{
    struct arena *arena = cli->arena;
    json_t *moves = NULL;
    if (view_fetch_list(cli, tag_path(cli, target, tag, "/history"), &moves, err))
        return err->code;
    if (!view_wanted(cli, moves, "this run has never had that tag"))
        return RC_OK;
    struct table *table = table_new(arena, "WHEN,WHO,WHAT,>FROM,>TO");
    for (size_t i = 0; i < json_array_size(moves); i++) {
        const json_t *move = json_array_get(moves, i);
        table_cell(table, show_time(arena, json_member_text(move, "at")));
        table_cell(table, show_member(arena, move, "actor"));
        table_cell(table, member_text(move, "cause"));
        table_cell(table, show_place(arena, move, "from", "from_step"));
        table_cell(table, show_place(arena, move, "to", "to_step"));
    }
    table_print(table);
    return RC_OK;
}

/* The precondition keeps this from undoing a move that someone makes after the history was read. */
static enum rc move_back(const struct cli *cli, const struct target *target, const char *tag, struct err *err)
{
    struct arena *arena = cli->arena;
    json_t *history = NULL;
    json_t *reply = NULL;
    if (api_get(&cli->api, arena, tag_path(cli, target, tag, "/history?limit=1"), &history, err))
        return err->code;
    const char *on = json_member_text(history, "on");
    const char *back = json_member_text(history, "back");
    if (on && !text_is_hex(on, CHECKPOINT_ID_LENGTH))
        return err_set(err, RC_INTERNAL, "%s did not answer with a tag's history", cli->api.url);
    if (!back)
        err_set(err, RC_NO_REF, "the tag %s of %s has no earlier place to go back to", tag, target->name);
    const char *condition = on ? arena_printf(arena, "If-Match: \"%s\"", on) : "If-None-Match: *";
    AUTO_JSON json_t *body = json_pack("{s:s?}", "ref", back);
    if (!back || api_send(&cli->api, arena, "PUT", tag_path(cli, target, tag, ""), condition, body, &reply, NULL, err))
        return err->code == RC_NO_REF || err->code == RC_PRECONDITION_FAILED
                   ? err_hint(err, "`ckpt tag --history %s %s` shows where it has been", target->name, tag)
                   : err->code;
    cli_report(cli, reply, "Moved the tag %s back to %s@%s", tag, target->name, show_place(arena, reply, "id", "step"));
    return RC_OK;
}

static enum rc run_tag(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    const char *tag = cli_operand(cli, 1);
    int actions = cli_flag(cli, "delete") + cli_flag(cli, "history") + cli_flag(cli, "back");
    if (actions > 1)
        return cli_misuse(cli, err, "give only one of --delete, --history and --back");
    if (cli_flag(cli, "limit") && !cli_flag(cli, "history"))
        return cli_misuse(cli, err, "--limit goes with --history");
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | (actions ? 0 : TARGET_REF), &target, err))
        return err->code;
    if (!tag && (target.ref || actions))
        return cli_misuse(cli, err, "which tag? Name it after the run");
    if (!tag)
        return list_tags(cli, &target, err);
    if (name_check_tag(tag, err))
        return err->code;
    if (cli_flag(cli, "history"))
        return show_history(cli, &target, tag, err);
    if (cli_flag(cli, "back"))
        return move_back(cli, &target, tag, err);
    return cli_flag(cli, "delete") ? remove_tag(cli, &target, tag, err) : set_tag(cli, &target, tag, err);
}

const struct command tag_command = {
    .name = "tag",
    .operands = "PROJECT/RUN[@REF] [TAG]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "List, set, move or remove tags, or show where one has been",
    .details = "Retention never removes a tagged checkpoint. Without TAG, lists the run's tags.\n"
               "--back undoes the last move or removal. That is a move too, so a second --back undoes the first.",
    .examples = "ckpt tag tinylm/baseline@best release\nckpt tag -d tinylm/baseline release\n"
                "ckpt tag --history zoo/chat prod\nckpt tag --back zoo/chat prod",
    .options =
        (const struct option_spec[]){
            { "delete", 'd', NULL, "Remove the tag" },
            { "history", 0, NULL, "Show who moved the tag, when and where to" },
            { "back", 0, NULL, "Put the tag where it was before it was last moved" },
            OPTION_LIMIT,
            OPTION_BY,
            OPTION_MODE,
            { 0 },
        },
    .run = run_tag,
};
