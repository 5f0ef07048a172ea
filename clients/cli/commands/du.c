#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/table.h"

static const char *show_bytes(struct arena *arena, const json_t *figures, const char *name)
{
    return member_int(figures, name) ? show_size(arena, member_int(figures, name)) : "-";
}

/* `shared` names the member that says how much of this row is in another row too. */
static void add_row(struct arena *arena, struct table *table, enum style style, const char *name, const json_t *figures,
                    const char *shared)
{
    const char *members[] = { "stored", "weights", "optimizer", "other", "trash", shared, "slimming_saves" };
    table_styled(table, style, name);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        table_styled(table, style, show_bytes(arena, figures, members[i]));
}

static void print_note(const json_t *usage, const char *member, const char *words, struct arena *arena)
{
    if (member_int(usage, member))
        term_line(stdout, STYLE_PLAIN, "%s %s", show_bytes(arena, usage, member), words);
}

static void print_usage(struct arena *arena, const struct target *target, const json_t *usage)
{
    const char *shared = target->project ? "shared_between_runs" : "shared_between_projects";
    const json_t *rows = json_object_get(usage, target->project ? "items" : "projects");
    struct table *table =
        table_new(arena, arena_printf(arena, "%s,>STORED,>WEIGHTS,>OPTIMIZER,>OTHER,>TRASH,>SHARED,>SLIMMING SAVES",
                                      target->project ? "RUN" : "PROJECT"));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *name = member_text(row, target->project ? "run" : "project");
        bool trashed = json_is_true(json_object_get(row, "trashed"));
        add_row(arena, table, trashed ? STYLE_DIM : STYLE_PLAIN,
                trashed ? arena_printf(arena, "%s (trashed)", name) : name, row, shared);
    }
    if (member_int(usage, "mirror")) {
        AUTO_JSON json_t *mirror = json_pack("{s:O}", "stored", json_object_get(usage, "mirror"));
        add_row(arena, table, STYLE_PLAIN, "(mirror)", mirror, shared);
    }
    if (!target->run)
        add_row(arena, table, STYLE_BOLD, "(total)", usage, shared);
    table_print(table);

    if (!target->run)
        print_note(usage, shared, "is shared between rows, and counts once in the total.", arena);
    else
        print_note(usage, shared, "is shared with other runs of the project.", arena);
    if (target->project)
        print_note(usage, "shared_between_projects", "is shared with other projects or the mirror.", arena);
    print_note(usage, "unreferenced", "of OTHER is in no checkpoint, and waits for a save or for GC.", arena);
}

/* The first page, with the runs of all. */
static enum rc fetch_usage(const struct cli *cli, const struct target *target, json_t **out, struct err *err)
{
    struct arena *arena = cli->arena;
    bool needs_runs = target->project || cli->json;
    const char *path =
        api_query(arena, needs_runs ? "/v1/usage?limit=1000" : "/v1/usage?limit=1", "project", target->project);
    path = api_query(arena, path, "run", target->run);
    if (api_get(&cli->api, arena, path, out, err))
        return err->code;
    for (json_t *page = *out; needs_runs && json_member_text(page, "next");) {
        if (api_get(&cli->api, arena, api_query(arena, path, "cursor", json_member_text(page, "next")), &page, err))
            return err->code;
        json_array_extend(json_object_get(*out, "items"), json_object_get(page, "items"));
    }
    json_object_del(*out, "next");
    return RC_OK;
}

static enum rc run_du(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *usage = NULL;
    const char *operand = cli_operand(cli, 0);
    if ((operand && target_parse(cli, operand, TARGET_PROJECT | TARGET_RUN, &target, err)) ||
        fetch_usage(cli, &target, &usage, err))
        return err->code;
    if (cli_print_json(cli, usage))
        return RC_OK;
    print_usage(cli->arena, &target, usage);
    if (member_int(usage, "uncounted"))
        term_notice("The server is still counting %s, so these figures lag. Ask again soon.",
                    show_count(cli->arena, (size_t)member_int(usage, "uncounted"), "change"));
    return RC_OK;
}

const struct command du_command = {
    .name = "du",
    .operands = "[PROJECT[/RUN]]",
    .most_operands = 1,
    .summary = "Show where the bytes go, and what slimming would save",
    .details = "Lists the projects, or a project's runs, the largest first. Equal files count once in each row. SHARED "
               "is the part of a row that another project has too, or in a list of runs another run.\n"
               "SLIMMING SAVES is an estimate. It assumes that all but the last 2 checkpoints of a run are slimmed, or "
               "all but as many as its policy keeps whole. Tagged checkpoints, crash saves and extras stay whole.",
    .examples = "ckpt du\n"
                "ckpt du tinylm",
    .run = run_du,
};
