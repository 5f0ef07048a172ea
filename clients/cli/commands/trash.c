/* Listing and emptying the trash. */
#include "clients/cli/commands/trash.h"

#include <strings.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/ui/views.h"
#include "common/clock.h"

static const char *within(struct arena *arena, const char *path, const struct target *target)
{
    return api_query(arena, api_query(arena, path, "project", target->project), "run", target->run);
}

static void print_items(struct arena *arena, const json_t *items)
{
    struct table *table = table_new(arena, "RUN,>STEP,ID,CAUSE,>SIZE,>FREES,TRASHED,EXPIRES,");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const char *id = json_member_text(item, "id");
        const char *in_use = json_member_text(item, "in_use");
        table_cell(table, arena_printf(arena, "%s/%s", member_text(item, "project"), member_text(item, "run")));
        table_cell(table, id ? show_member(arena, item, "step") : "all");
        table_styled(table, STYLE_DIM, arena_printf(arena, "%.8s", id ? id : "-"));
        table_cell(table, member_text(item, "cause"));
        table_cell(table, show_size(arena, member_int(item, "size")));
        table_cell(table, show_size(arena, member_int(item, "frees_bytes")));
        table_cell(table, show_time(arena, json_member_text(item, "trashed_at")));
        table_cell(table, show_time(arena, json_member_text(item, "expires_at")));
        table_styled(table, STYLE_NOTICE, in_use ? arena_printf(arena, "in use: %s", in_use) : "");
    }
    table_print(table);
}

/* The server takes a name that it does not know for one with an empty trash. Here it is more likely a typo. */
static enum rc check_exists(const struct cli *cli, const struct target *target, struct err *err)
{
    enum rc rc = target->project ? api_get(&cli->api, cli->arena, target->path, NULL, err) : RC_OK;
    if (rc != RC_RUN_TRASHED)
        return rc;
    err_clear(err);
    return RC_OK;
}

enum rc trash_show(const struct cli *cli, const struct target *target, struct err *err)
{
    json_t *items = NULL;
    if (view_fetch_list(cli, within(cli->arena, "/v1/trash", target), &items, err) ||
        (!json_array_size(items) && check_exists(cli, target, err)))
        return err->code;
    if (view_wanted(cli, items, "the trash is empty"))
        print_items(cli->arena, items);
    return RC_OK;
}

void trash_tell_expiry(const struct cli *cli, const struct target *target, const json_t *reply)
{
    const char *expires_at = json_member_text(reply, "expires_at");
    if (expires_at && !cli->json)
        term_notice("Its bytes are freed when it expires (%s), or at once by `ckpt purge %s`",
                    show_time(cli->arena, expires_at), target->name);
}

static enum rc ask_purge(const struct cli *cli, const struct target *target, const char *before, bool dry_run,
                         json_t **out, struct err *err)
{
    const char *path = api_query(cli->arena, within(cli->arena, "/v1/admin/purge", target), "before", before);
    return api_call(&cli->api, cli->arena, "POST", api_query(cli->arena, path, "dry_run", dry_run ? "1" : NULL), NULL,
                    out, err);
}

/* Times come from the server's clock, so that of this machine does not matter. */
static enum rc preview(const struct cli *cli, const struct target *target, int64_t age_ms, json_t **out,
                       struct err *err)
{
    const char *before = cli_value(cli, "before");
    int64_t now_us = 0;
    if (ask_purge(cli, target, before ? before : "now", true, out, err))
        return err->code;
    if (!clock_parse(member_text(*out, "before"), &now_us) || now_us < 0)
        return err_set(err, RC_INTERNAL, "%s did not answer with a preview", cli->api.url);
    if (!age_ms)
        return RC_OK;
    char then[TIME_TEXT_SIZE];
    clock_format(age_ms < now_us / 1000 ? now_us - age_ms * 1000 : 0, then);
    return ask_purge(cli, target, then, true, out, err);
}

static bool is_nothing(const json_t *report)
{
    return !member_int(report, "runs") && !member_int(report, "checkpoints") &&
           !member_int(report, "freed_quota_bytes");
}

static const char *summary(struct arena *arena, const json_t *report)
{
    bool dry_run = json_is_true(json_object_get(report, "dry_run"));
    size_t runs = (size_t)member_int(report, "runs");
    int64_t freed = member_int(report, "freed_bytes");
    int64_t shared = member_int(report, "freed_quota_bytes") - freed;
    if (is_nothing(report))
        return "There is nothing to purge";
    return arena_printf(arena, "%s %s%s for good%s %s%s", dry_run ? "Would remove" : "Removed",
                        runs ? arena_printf(arena, "%s and ", show_count(arena, runs, "run")) : "",
                        show_count(arena, (size_t)member_int(report, "checkpoints"), "checkpoint"),
                        dry_run ? ", and free" : ", and freed", show_size(arena, freed),
                        shared > 0 ? arena_printf(arena, ", plus %s of quota for files that are also stored for others",
                                                  show_size(arena, shared))
                                   : "");
}

static void tell_what_stays(struct arena *arena, const json_t *report)
{
    const json_t *kept = json_object_get(report, "kept");
    const json_t *warnings = json_object_get(report, "warnings");
    int64_t unlisted = member_int(report, "kept_count") - (int64_t)json_array_size(kept);
    for (size_t i = 0; i < json_array_size(kept); i++)
        term_notice("%s stays, since it is in use: %s", checkpoint_label(arena, json_array_get(kept, i)),
                    member_text(json_array_get(kept, i), "in_use"));
    if (unlisted > 0)
        term_notice("Also in use: %s", show_count(arena, (size_t)unlisted, "more checkpoint"));
    if (member_int(report, "newer_count"))
        term_notice("Not old enough: %s", show_count(arena, (size_t)member_int(report, "newer_count"), "item"));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        term_line(stderr, STYLE_NOTICE, "%s", show_value(arena, json_array_get(warnings, i)));
}

static void print_report(const struct cli *cli, const json_t *report)
{
    const json_t *items = json_object_get(report, "items");
    if (!cli->json && !cli->quiet && json_array_size(items))
        print_items(cli->arena, items);
    cli_report(cli, report, "%s", summary(cli->arena, report));
    if (!cli->json)
        tell_what_stays(cli->arena, report);
}

static enum rc confirm(const struct cli *cli, const json_t *report, bool *out_agreed, struct err *err)
{
    if (!cli->json && !cli->quiet)
        print_report(cli, report);
    const char *answer = cli_ask(cli, "This cannot be undone. Go on? [y/N]");
    if (!answer) {
        err_set(err, RC_BAD_REQUEST, "nothing was removed: a purge cannot be undone, so it must be confirmed");
        return err_hint(err, "add --yes");
    }
    *out_agreed = strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
    return RC_OK;
}

static enum rc read_options(const struct cli *cli, struct target *out_target, int64_t *out_age_ms, struct err *err)
{
    int64_t before_us = 0;
    if (cli_flag(cli, "all") == (cli->operands.count > 0))
        return cli_misuse(cli, err, "name a project or a run, or else give --all for every project");
    if (cli_flag(cli, "before") && cli_flag(cli, "older-than"))
        return cli_misuse(cli, err, "give --before or --older-than, but not both");
    if (cli_flag(cli, "before") && !clock_parse(cli_value(cli, "before"), &before_us))
        return cli_misuse(cli, err, "--before takes a time such as 2026-01-31T12:00:00Z");
    if (cli->operands.count && target_parse(cli, cli_operand(cli, 0), TARGET_PROJECT | TARGET_RUN, out_target, err))
        return err->code;
    return cli_duration(cli, "older-than", out_age_ms, err);
}

static enum rc run_purge(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    int64_t age_ms = 0;
    json_t *report = NULL;
    if (read_options(cli, &target, &age_ms, err) || preview(cli, &target, age_ms, &report, err))
        return err->code;
    bool agreed = cli_flag(cli, "yes");
    if (cli_flag(cli, "dry-run") || (is_nothing(report) && !agreed)) {
        print_report(cli, report);
        return RC_OK;
    }
    if (!agreed && confirm(cli, report, &agreed, err))
        return err->code;
    if (!agreed) {
        term_notice("Nothing was removed");
        return RC_OK;
    }
    if (ask_purge(cli, &target, member_text(report, "before"), false, &report, err))
        return err->code;
    print_report(cli, report);
    return RC_OK;
}

const struct command purge_command = {
    .name = "purge",
    .operands = "[PROJECT[/RUN]]",
    .most_operands = 1,
    .summary = "Empty the trash for good, and free its bytes now",
    .details = "It shows what would go, and asks. What is deleted after that preview stays, and so does a pruned "
               "checkpoint that an eval worker or a restarting job still needs. It takes an admin of the project.",
    .examples = "ckpt purge tinylm\nckpt purge tinylm/scratch --yes\nckpt purge --all --older-than 2h --dry-run",
    .options =
        (const struct option_spec[]){
            { "all", 0, NULL, "The trash of every project" },
            { "older-than", 0, "DURATION", "Only what has been in the trash for this long" },
            { "before", 0, "TIME", "Only what went there before this time, such as 2026-01-31T12:00:00Z" },
            { "dry-run", 'n', NULL, "Only show it" },
            { "yes", 'y', NULL, "Do not ask" },
            { 0 },
        },
    .run = run_purge,
};
