/* `ckpt protect`: the tags of a project that only an admin may move. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

enum {
    MOST_TRIES = 20
};

static struct strings globs_of(struct arena *arena, const json_t *project)
{
    const json_t *listed = json_object_get(project, "protected_tags");
    struct strings globs = { 0 };
    for (size_t i = 0; i < json_array_size(listed); i++)
        strings_add(arena, &globs, show_value(arena, json_array_get(listed, i)));
    return globs;
}

/* The server takes the whole list, so this makes it from the present one and the operands. */
static enum rc change_globs(const struct cli *cli, const struct target *target, const struct strings *present,
                            struct strings *out, struct err *err)
{
    const struct strings given = { cli->operands.items + 1, cli->operands.count - 1 };
    bool deleting = cli_flag(cli, "delete");
    struct strings globs = { 0 };
    for (size_t i = 0; i < present->count; i++)
        if (!deleting || !strings_contain(&given, present->items[i]))
            strings_add(cli->arena, &globs, present->items[i]);
    for (size_t i = 0; i < given.count; i++) {
        if (deleting && !strings_contain(present, given.items[i])) {
            err_set(err, RC_NOT_FOUND, "'%s' is not on the list of protected tags of %s", given.items[i], target->name);
            return err_hint(err, "`ckpt protect %s` shows the list", target->name);
        }
        if (!deleting && !strings_contain(&globs, given.items[i]))
            strings_add(cli->arena, &globs, given.items[i]);
    }
    *out = globs;
    return RC_OK;
}

/* `*project` goes in as it was read, and comes out as it is now. Where somebody was quicker, the refusal has their
 * list. */
static enum rc patch_globs(struct cli *cli, const struct target *target, json_t **project, struct err *err)
{
    struct arena *arena = cli->arena;
    struct strings present = globs_of(arena, *project);
    for (unsigned tries = 1;; tries++) {
        struct strings globs = { 0 };
        if (change_globs(cli, target, &present, &globs, err))
            return err->code;
        AUTO_JSON json_t *body = json_pack("{s:o, s:{s:o}}", "protected_tags", strings_to_json(&globs), "if",
                                           "protected_tags", strings_to_json(&present));
        enum rc rc = api_call(&cli->api, arena, "PATCH", target->path, body, project, err);
        if (rc != RC_PRECONDITION_FAILED || tries == MOST_TRIES)
            return rc;
        present = globs_of(arena, arena_json(arena, json_incref(json_object_get(err->detail, "current"))));
        err_clear(err);
    }
}

static enum rc run_protect(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    struct target target = { 0 };
    json_t *project = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_PROJECT | TARGET_RUN | TARGET_REF, &target, err))
        return err->code;
    if (target.run)
        return cli_misuse(cli, err, "tags are protected in all runs of a project: write only %s", target.project);
    if (cli_flag(cli, "delete") && cli->operands.count == 1)
        return cli_misuse(cli, err, "which tag? Name it after the project");
    if (api_get(&cli->api, arena, target.path, &project, err))
        return err->code;
    struct strings globs = globs_of(arena, project);
    if (cli->operands.count == 1) {
        if (view_wanted(cli, arena_json(arena, strings_to_json(&globs)), "this project protects no tags"))
            for (size_t i = 0; i < globs.count; i++)
                term_line(stdout, STYLE_PLAIN, "%s", globs.items[i]);
        return RC_OK;
    }
    if (patch_globs(cli, &target, &project, err))
        return err->code;
    globs = globs_of(arena, project);
    cli_report(cli, arena_json(arena, strings_to_json(&globs)), "%s now protects %s", target.name,
               globs.count ? strings_join(arena, &globs, ", ") : "no tags");
    return RC_OK;
}

const struct command protect_command = {
    .name = "protect",
    .operands = "PROJECT [GLOB...]",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "List, add or remove the tags that only an admin may move",
    .details =
        "In every run of the project, only an admin may then set, move or remove a tag that matches, or delete or "
        "change the checkpoint that it is on. `main` stands for the newest version of each versioned run. "
        "Without GLOB, lists what is protected.",
    .examples = "ckpt protect zoo prod 'v*'\nckpt protect -d zoo 'v*'",
    .options = (const struct option_spec[]){ { "delete", 'd', NULL, "Take these globs off the list" }, { 0 } },
    .run = run_protect,
};
