/* `ckpt log`: what has happened, and with --follow what happens next. */
#include "clients/cli/commands/commands.h"
#include "clients/cli/config.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

#define FOLLOW_PATH "/v1/events?limit=1000"
/* Well below the minute of silence after which we, and many proxies, give a connection up. */
#define WAIT_S "30"

enum {
    EVENTS_BEFORE_FOLLOWING = 10,
    FOLLOW_RETRY_MS = 24 * 60 * 60 * 1000,
};

static enum rc list_events(struct cli *cli, const struct target *target, struct err *err)
{
    json_t *events = NULL;
    if (view_fetch_list(cli, arena_printf(cli->arena, "%s/events", target->path), &events, err))
        return err->code;
    if (!view_wanted(cli, events, "nothing has happened yet"))
        return RC_OK;
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        json_object_set_new(event, "id", json_sprintf("%.8s", show_member(cli->arena, event, "id")));
    }
    view_members(cli->arena, events, "WHEN,RUN,WHO,WHAT,>STEP,ID,DETAIL", "at,run,actor,action,step,id,detail");
    return RC_OK;
}

/* The place just before the target's last few events. */
static enum rc find_start(struct cli *cli, const struct target *target, const char **out, struct err *err)
{
    int64_t shown = EVENTS_BEFORE_FOLLOWING;
    json_t *events = NULL;
    if (cli_flag(cli, "limit") && (cli_flag(cli, "after") || !target->project))
        return cli_misuse(cli, err, "with --follow, --limit needs a project, and does not go with --after");
    *out = cli_flag(cli, "after") ? cli_value(cli, "after") : "now";
    if (cli_flag(cli, "after") || !target->project)
        return RC_OK;
    if (cli_number(cli, "limit", 0, INT32_MAX, &shown, err) ||
        api_list(&cli->api, cli->arena, arena_printf(cli->arena, "%s/events", target->path), (size_t)shown + 1, &events,
                 err))
        return err->code;
    *out = show_int(cli->arena, member_int(json_array_get(events, (size_t)shown), "seq"));
    return RC_OK;
}

static void print_event(const struct cli *cli, struct arena *arena, const json_t *event)
{
    if (cli->json) {
        term_json(event, 0);
        return;
    }
    /* Not as an age, which would be wrong a moment later. */
    const char *line = arena_printf(arena, "%.19sZ  %-14s  %s", member_text(event, "at"), member_text(event, "action"),
                                    member_text(event, "message"));
    if (json_object_get(json_object_get(event, "data"), "restart"))
        term_line(stdout, STYLE_NOTICE, "%s %s", line, member_text(event, "url"));
    else
        term_line(stdout, STYLE_PLAIN, "%s", line);
}

/* Prints one page, and moves `after` past it. */
static enum rc follow_once(const struct cli *cli, const char *path, struct buf *after, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    json_t *page = NULL;
    if (api_get(&cli->api, arena, api_query(arena, path, "after", buf_text(after)), &page, err))
        return err->code;
    const json_t *events = json_object_get(page, "items");
    if (!json_is_array(events) || !json_member_text(page, "next"))
        return err_set(err, RC_INTERNAL, "%s did not answer with events", cli->api.url);
    for (size_t i = 0; i < json_array_size(events); i++)
        print_event(cli, arena, json_array_get(events, i));
    buf_truncate(after, 0);
    buf_puts(after, member_text(page, "next"));
    return fflush(stdout) ? err_errno(err, "write to standard output") : RC_OK;
}

static enum rc follow(struct cli *cli, const struct target *target, struct err *err)
{
    struct arena *arena = cli->arena;
    const char *path = api_query(arena, api_query(arena, FOLLOW_PATH, "project", target->project), "run", target->run);
    struct strings actions = cli_values(cli, "action");
    for (size_t i = 0; i < actions.count; i++)
        path = api_query(arena, path, "action", actions.items[i]);
    const char *start = NULL;
    if (find_start(cli, target, &start, err))
        return err->code;
    AUTO_BUF struct buf after = { 0 };
    buf_puts(&after, start);

    /* The first request does not wait: `now` must become a place before a lost connection could move it. */
    if (follow_once(cli, path, &after, err))
        return err->code;
    term_notice("following %s; press Ctrl-C to stop", target->project ? target->name : "every project");
    if (!cli_flag(cli, "retry-for") && !config_variable("CKPT_RETRY_FOR"))
        cli->api.retry_for_ms = FOLLOW_RETRY_MS;
    path = api_query(arena, path, "wait_s", WAIT_S);
    while (follow_once(cli, path, &after, err) == RC_OK)
        continue;
    if (!cli->json)
        strings_add(arena, &cli->last_lines,
                    arena_printf(arena, "to go on from here, add --after %s", buf_text(&after)));
    return err->code;
}

static enum rc run_log(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    const char *operand = cli_operand(cli, 0);
    if (operand && target_parse(cli, operand, TARGET_PROJECT | TARGET_RUN, &target, err))
        return err->code;
    if (cli_flag(cli, "follow"))
        return follow(cli, &target, err);
    if (cli_flag(cli, "action") || cli_flag(cli, "after"))
        return cli_misuse(cli, err, "--action and --after go with --follow");
    return operand ? list_events(cli, &target, err) : cli_misuse(cli, err, "name a project or a run, or add --follow");
}

const struct command log_command = {
    .name = "log",
    .operands = "[PROJECT[/RUN]]",
    .most_operands = 1,
    .summary = "Show who saved, tagged, pruned and deleted what, newest first; or follow it",
    .details = "With --follow it prints the last 10 events, oldest first, and then each new one until it is stopped. "
               "Without a project it follows all that the token may read, from now on. With --json each event is one "
               "line.\n"
               "If the server goes away, it keeps trying for a day, or for --retry-for, and misses nothing.",
    .examples = "ckpt log tinylm/baseline -n 20\nckpt log tinylm --follow\nckpt log --follow --action alerts --json",
    .options =
        (const struct option_spec[]){
            { "limit", 'n', "N", "Show at most N; with --follow, start N events back" },
            { "follow", 'f', NULL, "Wait for new events and print them" },
            { "action", 0, "ACTION", "With --follow: only this action, or `alerts`; may be repeated" },
            { "after", 0, "SEQ", "With --follow: start after the event with this seq; 0 is the very start" },
            { 0 },
        },
    .run = run_log,
};
