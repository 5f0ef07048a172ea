/* Commands that only look. */
#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/commands/trash.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

enum {
    LONGEST_META_BYTES = 200
};

static enum rc list_projects(const struct cli *cli, struct err *err)
{
    json_t *projects = NULL;
    if (view_fetch_list(cli, "/v1/projects", &projects, err))
        return err->code;
    if (view_wanted(cli, projects, "there are no projects yet; the first `ckpt push` makes one"))
        view_members(cli->arena, projects, "PROJECT,>RUNS,>SIZE,CREATED", "project,runs,size,created_at");
    return RC_OK;
}

static enum rc list_runs(const struct cli *cli, const struct target *target, struct err *err)
{
    struct arena *arena = cli->arena;
    const char *path = api_query(arena, "/v1/runs", "project", target->project);
    path = api_query(arena, path, "sort", cli_value(cli, "sort"));
    path = api_query(arena, path, "q", cli_value(cli, "search"));
    path = api_query(arena, path, "state", cli_flag(cli, "trash") ? "trashed" : NULL);
    struct strings conditions = cli_values(cli, "where");
    for (size_t i = 0; i < conditions.count; i++)
        path = api_query(arena, path, "where", conditions.items[i]);
    json_t *runs = NULL;
    if ((target->project && api_get(&cli->api, arena, target->path, NULL, err)) ||
        view_fetch_list(cli, path, &runs, err))
        return err->code;
    if (!view_wanted(cli, runs, "there are no such runs"))
        return RC_OK;
    struct table *table = table_new(arena, "RUN,STATUS,>CHECKPOINTS,>SIZE,>LATEST,ACTIVITY,UPDATED");
    const char *sort = cli_value(cli, "sort");
    bool highest = sort && *sort == '-';
    const char *metric = sort && text_starts(sort + highest, "m.") ? sort + highest + strlen("m.") : NULL;
    if (metric)
        table_add_column(table, arena_printf(arena, "%s %s", highest ? "MAX" : "MIN", metric), true);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        table_cell(table, arena_printf(arena, "%s/%s", member_text(run, "project"), member_text(run, "run")));
        table_cell(table, show_member(arena, run, "status"));
        table_cell(table, show_member(arena, run, "checkpoints"));
        table_cell(table, show_size(arena, member_int(run, "size")));
        table_cell(table, show_member(arena, json_object_get(run, "latest"), "step"));
        table_styled(table, view_activity_style(member_text(run, "activity")), show_member(arena, run, "activity"));
        table_cell(table, show_time(arena, json_member_text(run, "updated_at")));
        if (metric)
            table_cell(table, show_member(arena, json_object_get(json_object_get(run, "metrics"), metric),
                                          highest ? "max" : "min"));
    }
    table_print(table);
    return RC_OK;
}

/* {id: ["latest", "best"]}. A ref that names nothing is no error here. */
static json_t *moving_refs(const struct cli *cli, const struct target *target)
{
    static const char *const refs[] = { "latest", "best" };
    json_t *marks = arena_json(cli->arena, json_object());
    for (size_t i = 0; i < COUNT_OF(refs); i++) {
        AUTO_ERR struct err err = { 0 };
        struct fetch_response response = { 0 };
        struct fetch_request request = { .url = target_checkpoint_path(cli->arena, target, refs[i], "/id") };
        if (api_exchange(&cli->api, cli->arena, request, &response, &err))
            continue;
        const char *id = arena_strndup(cli->arena, response.body, strcspn(response.body, "\n"));
        if (!json_object_get(marks, id))
            json_object_set_new(marks, id, json_array());
        json_array_append_new(json_object_get(marks, id), json_string(refs[i]));
    }
    return marks;
}

static enum rc list_checkpoints(const struct cli *cli, const struct target *target, struct err *err)
{
    const char *state = cli_flag(cli, "drafts") ? "draft" : "complete";
    const char *path = arena_printf(cli->arena, "%s/checkpoints?order=desc&state=%s", target->path,
                                    cli_flag(cli, "trash") ? "trashed" : state);
    json_t *checkpoints = NULL;
    if (view_fetch_list(cli, path, &checkpoints, err))
        return err->code;
    if (view_wanted(cli, checkpoints, "there are no such checkpoints"))
        view_checkpoints(cli->arena, checkpoints, moving_refs(cli, target));
    return RC_OK;
}

static enum rc run_ls(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *checkpoint = NULL;
    if (cli->operands.count &&
        target_parse(cli, cli_operand(cli, 0), TARGET_PROJECT | TARGET_RUN | TARGET_REF, &target, err))
        return err->code;
    if (cli_flag(cli, "where"))
        return target.run ? cli_misuse(cli, err, "--where chooses among runs, so it takes a project and not a run")
                          : list_runs(cli, &target, err);
    bool chooses_runs = cli_flag(cli, "sort") || cli_flag(cli, "search");
    if (!cli->operands.count && !chooses_runs)
        return cli_flag(cli, "trash") ? trash_show(cli, &target, err) : list_projects(cli, err);
    /* Scripts, and the options that choose among runs, get the trashed runs or checkpoints themselves. */
    if (cli_flag(cli, "trash") && !target.ref && !cli->json && !chooses_runs)
        return trash_show(cli, &target, err);
    if (!target.run)
        return list_runs(cli, &target, err);
    if (!target.ref)
        return list_checkpoints(cli, &target, err);
    if (target_resolve(cli, &target, &checkpoint, err))
        return err->code;
    warn_of_doubts(checkpoint);
    tell_of_slimming(cli->arena, checkpoint);
    if (!cli_print_json(cli, json_object_get(checkpoint, "files")))
        view_files(cli->arena, json_object_get(checkpoint, "files"));
    return RC_OK;
}

static const char *abridged(struct arena *arena, const json_t *value)
{
    const char *text = show_value(arena, value);
    if (strlen(text) <= LONGEST_META_BYTES)
        return text;
    return arena_printf(arena, "%.*s... (--json has all)", (int)utf8_cut(text, LONGEST_META_BYTES), text);
}

static void add_origin(struct arena *arena, struct table *table, const json_t *run, const json_t *checkpoint)
{
    const json_t *source = json_object_get(checkpoint, "source");
    const json_t *parent = json_object_get(run, "parent");
    if (member_flag(run, "versioned"))
        view_field(table, "versioned", "the run's steps are versions, which `ckpt release` adds");
    if (json_is_object(source))
        view_field(table, "source", member_flag(source, "hidden") ? VIEW_HIDDEN : checkpoint_label(arena, source));
    if (parent && !json_is_null(parent))
        view_field(table, "parent", member_flag(parent, "hidden") ? VIEW_HIDDEN : show_value(arena, parent));
}

static void add_meta(struct arena *arena, struct table *table, json_t *meta, bool is_version)
{
    static const char *const found_keys[] = { "parameters", "config", "warnings" };
    const json_t *found = json_object_get(meta, "found");
    for (size_t i = 0; i < COUNT_OF(found_keys); i++)
        if (json_object_get(found, found_keys[i]))
            view_field(table, found_keys[i], abridged(arena, json_object_get(found, found_keys[i])));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (meta, key, value) {
        if (text_equal(key, "imported"))
            view_field(table, "imported from", show_member(arena, value, "source"));
        else if (is_version && text_equal(key, "note"))
            view_field(table, "note", show_value(arena, value));
        else if (value != found)
            view_field(table, arena_printf(arena, "meta.%s", key), abridged(arena, value));
    }
}

static enum rc run_show(struct cli *cli, struct err *err)
{
    static const char *const plain[] = { "id", "step", "attempt", "state", "health", "kind", "tags", "metrics" };
    struct arena *arena = cli->arena;
    struct target target = { 0 };
    json_t *checkpoint = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &target, err) ||
        target_resolve(cli, &target, &checkpoint, err))
        return err->code;
    if (cli_print_json(cli, checkpoint))
        return RC_OK;
    json_t *run = NULL;
    if (api_get(&cli->api, arena, target.path, &run, err))
        return err->code;
    struct table *table = table_new(arena, ",");
    view_field(table, "run", arena_printf(arena, "%s/%s", target.project, member_text(checkpoint, "run")));
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        view_field(table, plain[i], show_member(arena, checkpoint, plain[i]));
    if (json_is_true(json_object_get(checkpoint, "visitor")))
        view_field(table, "visitor", "it was saved beside the running job, so `latest` passes over it");
    view_slim_fields(arena, table, checkpoint);
    view_doubt_fields(arena, table, checkpoint);
    view_field(table, "size", show_size(arena, member_int(checkpoint, "size")));
    view_field(table, "saved",
               arena_printf(arena, "%s by %s", show_time(arena, json_member_text(checkpoint, "created_at")),
                            show_member(arena, checkpoint, "saved_by")));
    add_origin(arena, table, run, checkpoint);
    add_meta(arena, table, json_object_get(checkpoint, "meta"), member_flag(run, "versioned"));
    table_print(table);
    (void)putchar('\n');
    view_files(arena, json_object_get(checkpoint, "files"));
    return RC_OK;
}

static enum rc run_tensors(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *checkpoint = NULL;
    json_t *tensors = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &target, err) ||
        target_resolve(cli, &target, &checkpoint, err) ||
        view_fetch_list(cli, target_checkpoint_path(cli->arena, &target, member_text(checkpoint, "id"), "/tensors"),
                        &tensors, err))
        return err->code;
    if (!view_wanted(cli, tensors, "the server found no tensors in this checkpoint"))
        return RC_OK;
    struct table *table = table_new(cli->arena, "FILE,NAME,DTYPE,SHAPE,");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i);
        table_cell(table, member_text(tensor, "file"));
        table_cell(table, member_text(tensor, "name"));
        table_cell(table, member_text(tensor, "dtype"));
        table_cell(table,
                   json_object_get(tensor, "shape") ? json_text(cli->arena, json_object_get(tensor, "shape")) : "-");
        table_styled(table, STYLE_BAD, json_is_true(json_object_get(tensor, "nan")) ? "NaN" : "");
    }
    table_print(table);
    return RC_OK;
}

const struct command ls_command = {
    .name = "ls",
    .operands = "[PROJECT[/RUN[@REF]]]",
    .most_operands = 1,
    .summary = "List projects, a project's runs, a run's checkpoints or a checkpoint's files",
    .details =
        "Without a project, --where, --search and --sort list the runs of every project that you may read.\n"
        "A run must meet every --where condition. Put each in quotes, or the shell takes < and > for redirections.\n"
        "--trash --json prints the items of the trash, or with a project or a run the trashed runs or checkpoints "
        "themselves.",
    .examples =
        "ckpt ls tinylm --sort m.val_loss\nckpt ls tinylm --where 'config.optim.lr>0.001' --where 'm.val_loss<2'\n"
        "ckpt ls tinylm/baseline --trash\nckpt ls tinylm/baseline@best",
    .options =
        (const struct option_spec[]){
            OPTION_LIMIT,
            { "sort", 0, "KEY", "Order runs: m.val_loss by their lowest value, -m.acc by their highest" },
            { "search", 0, "TEXT", "Only the runs that match" },
            { "where", 0, "CONDITION", "Only the runs with config.KEY=VALUE, m.val_loss<2 or the like; may repeat" },
            { "trash", 0, NULL, "What is in the trash, when it expires and what that frees" },
            { "drafts", 0, NULL, "The checkpoints that are not complete yet" },
            { 0 },
        },
    .run = run_ls,
};

const struct command show_command = {
    .name = "show",
    .operands = "PROJECT/RUN[@REF]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show a checkpoint: its id, health, metrics, origin and files",
    .examples = "ckpt show tinylm/baseline\nckpt show tinylm/baseline@best --by mmlu --mode max --json",
    .options = (const struct option_spec[]){ OPTION_BY, OPTION_MODE, { 0 } },
    .run = run_show,
};

const struct command tensors_command = {
    .name = "tensors",
    .operands = "PROJECT/RUN[@REF]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "List a checkpoint's tensors without downloading it",
    .examples = "ckpt tensors tinylm/baseline@1000",
    .options = (const struct option_spec[]){ OPTION_LIMIT, OPTION_BY, OPTION_MODE, { 0 } },
    .run = run_tensors,
};
