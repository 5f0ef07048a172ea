#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

static enum rc read_schedules(const struct cli *cli, json_t *keep, struct err *err)
{
    struct strings rules = cli_values(cli, "every");
    if (rules.count)
        json_object_set_new(keep, "every", json_array());
    for (size_t i = 0; i < rules.count; i++) {
        const char *rule = rules.items[i];
        const char *colon = strchr(rule, ':');
        int64_t steps = 0;
        int64_t last = 0;
        if (!parse_i64(arena_strndup(cli->arena, rule, strcspn(rule, ":")), &steps) ||
            (colon && !parse_i64(colon + 1, &last)))
            return cli_misuse(cli, err, "--every takes STEPS or STEPS:COUNT, such as 1000:5, not '%s'", rule);
        json_array_append_new(json_object_get(keep, "every"), json_pack("{s:I,s:o*}", "steps", (json_int_t)steps,
                                                                        "last", colon ? json_integer(last) : NULL));
    }
    return RC_OK;
}

static enum rc read_rules(const struct cli *cli, json_t *keep, struct err *err)
{
    static const char *const counts[] = { "last", "best", "crash", "full" };
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        int64_t count = 0;
        if (cli_number(cli, counts[i], 1, INT32_MAX, &count, err))
            return err->code;
        if (count)
            json_object_set_new(keep, counts[i], json_integer(count));
    }
    struct strings unscored = cli_values(cli, "unscored");
    if (unscored.count)
        json_object_set_new(keep, "unscored", strings_to_json(&unscored));
    if (cli_flag(cli, "off-schedule"))
        json_object_set_new(keep, "off_schedule", json_true());
    return read_schedules(cli, keep, err);
}

/* `full` says how checkpoints are kept, and not which. */
static bool chooses_checkpoints(const json_t *keep)
{
    return json_object_size(keep) > (json_object_get(keep, "full") ? 1U : 0U);
}

/* The body of a PATCH; empty if the command only asks. */
static enum rc read_changes(const struct cli *cli, json_t *changes, struct err *err)
{
    json_t *keep = arena_json(cli->arena, json_object());
    if (read_rules(cli, keep, err))
        return err->code;
    if ((cli_flag(cli, "all") && chooses_checkpoints(keep)) ||
        (cli_flag(cli, "inherit") && (json_object_size(keep) || cli_flag(cli, "all"))))
        return cli_misuse(cli, err, "give rules, --all or --inherit, but only one of them");
    if (json_object_size(keep) || cli_flag(cli, "all"))
        json_object_set(changes, "keep", keep);
    if (cli_flag(cli, "inherit"))
        json_object_set_new(changes, "keep", json_null());
    if (cli_flag(cli, "mode") && !cli_flag(cli, "by"))
        return cli_misuse(cli, err, "--mode goes with --by METRIC");
    if (cli_flag(cli, "by"))
        json_object_set_new(changes, "best",
                            json_pack("{s:o,s:o}", "metric", json_from_text(cli_value(cli, "by")), "mode",
                                      json_from_text(cli_flag(cli, "mode") ? cli_value(cli, "mode") : "min")));
    return RC_OK;
}

static void print_policy(struct arena *arena, const json_t *settings)
{
    const json_t *keep = json_object_get(settings, "keep");
    const json_t *best = json_object_get(settings, "best");
    const json_t *every = json_object_get(keep, "every");
    struct table *table = table_new(arena, ",");
    view_field(
        table, "best is",
        arena_printf(arena, "the %s %s", text_equal(member_text(best, "mode"), "max") ? "highest" : "lowest",
                     json_member_text(best, "metric") ? member_text(best, "metric") : "val_loss, else eval_loss"));
    if (!chooses_checkpoints(keep))
        view_field(table, "keep", "everything");
    static const char *const counts[][2] = { { "last", "the last" },
                                             { "best", "the best" },
                                             { "crash", "crash saves: the last" } };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (member_int(keep, counts[i][0]))
            view_field(table, "keep",
                       arena_printf(arena, "%s %s", counts[i][1], show_member(arena, keep, counts[i][0])));
    for (size_t i = 0; i < json_array_size(every); i++) {
        const json_t *rule = json_array_get(every, i);
        view_field(table, "keep",
                   arena_printf(arena, "multiples of %s: %s%s", show_member(arena, rule, "steps"),
                                member_int(rule, "last") ? "the last " : "all",
                                member_int(rule, "last") ? show_member(arena, rule, "last") : ""));
    }
    if (json_is_true(json_object_get(keep, "off_schedule")))
        view_field(table, "keep", "steps on no schedule");
    if (json_array_size(json_object_get(keep, "unscored")))
        view_field(table, "keep", arena_printf(arena, "until scored: %s", show_member(arena, keep, "unscored")));
    if (member_int(keep, "full"))
        view_field(table, "slim", arena_printf(arena, "all but the last %s", show_member(arena, keep, "full")));
    table_print(table);
}

static void add_verdict(struct table *table, const json_t *item)
{
    if (!member_flag(item, "keep"))
        table_styled(table, STYLE_BAD, "goes");
    else if (member_flag(item, "to_slim"))
        table_styled(table, STYLE_NOTICE, member_flag(item, "slim") ? "slimmed" : "to slim");
    else
        table_styled(table, STYLE_GOOD, member_flag(item, "slim") ? "stays slim" : "stays");
}

/* The end of the summary; empty if there is nothing to slim. */
static const char *slimming_summary(const struct cli *cli, const json_t *reply)
{
    struct arena *arena = cli->arena;
    if (!member_int(reply, "slimmed"))
        return "";
    const char *verb = cli_flag(cli, "dry-run") ? "slim" : cli_flag(cli, "wait") ? "slimmed" : "began to slim";
    return arena_printf(arena, ", and %s %s, saving %s", verb,
                        show_count(arena, (size_t)member_int(reply, "slimmed"), "checkpoint"),
                        show_size(arena, member_int(reply, "slimmed_bytes")));
}

static enum rc prune(struct cli *cli, const struct target *target, const json_t *changes, struct err *err)
{
    struct arena *arena = cli->arena;
    bool dry_run = cli_flag(cli, "dry-run");
    json_t *reply = NULL;
    const char *query = dry_run ? "?dry_run=1" : cli_flag(cli, "wait") ? "?wait=1" : "";
    cli->api.awaits_work = true;
    if (api_call(&cli->api, arena, "POST", arena_printf(arena, "%s/prune%s", target->path, query), changes, &reply,
                 err))
        return err->code;
    const json_t *items = json_object_get(reply, "items");
    struct table *table = table_new(arena, ">STEP,ID,>SIZE,VERDICT,WHY");
    size_t going = 0;
    int64_t going_bytes = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        bool stays = json_is_true(json_object_get(item, "keep"));
        going += !stays;
        going_bytes += stays ? 0 : member_int(item, "size");
        table_cell(table, show_member(arena, item, "step"));
        table_styled(table, STYLE_DIM, arena_printf(arena, "%.8s", member_text(item, "id")));
        table_cell(table, show_size(arena, member_int(item, "size")));
        add_verdict(table, item);
        const char *doubts = view_doubt_codes(arena, item);
        table_cell(table, *doubts ? arena_printf(arena, "%s (doubt: %s)", member_text(item, "why"), doubts)
                                  : member_text(item, "why"));
    }
    if (!cli->json && !cli->quiet && json_array_size(items))
        table_print(table);
    cli_report(cli, reply, "%s %s (%s) to the trash%s", dry_run ? "Would move" : "Moved",
               show_count(arena, going, "checkpoint"), show_size(arena, going_bytes), slimming_summary(cli, reply));
    return RC_OK;
}

static enum rc run_keep(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *changes = arena_json(cli->arena, json_object());
    json_t *settings = NULL;
    bool dry_run = cli_flag(cli, "dry-run");
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | (dry_run ? 0 : TARGET_PROJECT), &target, err) ||
        read_changes(cli, changes, err))
        return err->code;
    if (dry_run)
        return prune(cli, &target, changes, err);
    bool changing = json_object_size(changes) > 0;
    if (api_call(&cli->api, cli->arena, changing ? "PATCH" : "GET", target.path, changing ? changes : NULL, &settings,
                 err))
        return err->code;
    AUTO_JSON json_t *policy =
        json_pack("{s:O?,s:O?}", "best", json_object_get(settings, "best"), "keep", json_object_get(settings, "keep"));
    if (!cli_print_json(cli, policy) && !(changing && cli->quiet))
        print_policy(cli->arena, policy);
    if (json_object_get(changes, "keep") && !cli->json)
        term_notice("The rules apply from the next save. `ckpt prune %s/%s` applies them now.", target.project,
                    target.run ? target.run : "RUN");
    return RC_OK;
}

static enum rc run_prune(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    return target_parse(cli, cli_operand(cli, 0), TARGET_RUN, &target, err) ? err->code
                                                                            : prune(cli, &target, NULL, err);
}

const struct command keep_command = {
    .name = "keep",
    .operands = "PROJECT[/RUN]",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show or set what retention keeps, and what `best` means",
    .details =
        "The rules given replace all earlier ones, and a checkpoint stays if any rule keeps it. They apply from "
        "the next save or `ckpt prune`. A project's rules are the default of its runs. `latest`, `best` and tagged "
        "checkpoints always stay.\n"
        "--full removes no checkpoint. It slims the older ones that stay, as `ckpt slim` does.",
    .examples = "ckpt keep tinylm/baseline --last 3 --best 1 --every 1000:5 --every 10000 --dry-run\n"
                "ckpt keep tinylm/baseline --last 3 --every 1000 --full 2\n"
                "ckpt keep tinylm --by accuracy --mode max",
    .options =
        (const struct option_spec[]){
            { "last", 0, "N", "Keep the last N" },
            { "best", 0, "N", "Keep the best N" },
            { "crash", 0, "N", "Keep the last N crash saves (default 1)" },
            { "every", 0, "STEPS[:N]", "Keep the multiples of STEPS, or the last N of them; may be repeated" },
            { "off-schedule", 0, NULL, "Keep the steps that match no --every" },
            { "unscored", 0, "METRIC", "Keep those that still lack this score; may be repeated" },
            { "full", 0, "N", "Keep the optimizer only in the last N, and slim the others" },
            { "all", 0, NULL, "Keep everything" },
            { "inherit", 0, NULL, "Drop the run's own rules and follow the project's" },
            { "by", 0, "METRIC", "The metric that decides `best`" },
            { "mode", 0, "min|max", "Whether its lowest (the default) or highest value wins" },
            { "dry-run", 'n', NULL, "Show what these rules would do to the run, and change nothing" },
            { 0 },
        },
    .run = run_keep,
};

const struct command prune_command = {
    .name = "prune",
    .operands = "PROJECT/RUN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Apply retention now, and say why each checkpoint stays or goes",
    .details = "With `ckpt keep --full`, it also shows which are slimmed, and why one of those stays whole. Slimming "
               "goes on in the background, unless you --wait.",
    .examples = "ckpt prune tinylm/baseline --dry-run\nckpt prune tinylm/baseline --wait",
    .options =
        (const struct option_spec[]){
            { "dry-run", 'n', NULL, "Only show it" },
            { "wait", 0, NULL, "Return when slimming is done, however long that takes" },
            { 0 },
        },
    .run = run_prune,
};
