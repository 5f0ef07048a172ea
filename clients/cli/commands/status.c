#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/views.h"

static void add_field(struct table *table, const char *name, enum style style, const char *value)
{
    table_styled(table, STYLE_BOLD, name);
    table_styled(table, style, value);
}

static const char *step_and_id(struct arena *arena, const json_t *checkpoint)
{
    return arena_printf(arena, "step %lld (%.8s)", (long long)member_int(checkpoint, "step"),
                        member_text(checkpoint, "id"));
}

/* "step 500 (9f2c41d0), crash, saved 5m ago" */
static const char *describe(struct arena *arena, const json_t *checkpoint)
{
    const char *condition = view_condition(arena, checkpoint);
    return arena_printf(arena, "%s, %ssaved %s", step_and_id(arena, checkpoint),
                        text_equal(condition, "ok") ? "" : arena_printf(arena, "%s, ", condition),
                        show_time(arena, json_member_text(checkpoint, "created_at")));
}

static void add_job(struct arena *arena, struct table *table, const json_t *status)
{
    const json_t *job = json_object_get(status, "job");
    const char *activity = json_member_text(status, "activity");
    const char *ending = json_member_text(job, "status");
    if (!activity) {
        view_field(table, "activity", "unknown: no job has sent a heartbeat");
        return;
    }
    add_field(table, "activity", text_equal(ending, "failed") ? STYLE_BAD : view_activity_style(activity),
              ending ? arena_printf(arena, "%s: %s", activity, ending) : activity);
    view_field(table, "attempt", member_text(job, "attempt"));
    view_field(table, "heartbeat", show_time(arena, json_member_text(job, "heartbeat_at")));
    const char *step = !json_is_integer(json_object_get(job, "step"))
                           ? "none yet"
                           : arena_printf(arena, "%s, reached %s", show_member(arena, job, "step"),
                                          show_time(arena, json_member_text(job, "stepped_at")));
    if (json_is_number(json_object_get(status, "stall_after_s")))
        step = arena_printf(arena, "%s (stall_after_s is %s)", step, show_member(arena, status, "stall_after_s"));
    view_field(table, "step", step);
}

static void add_restart(struct arena *arena, struct table *table, const json_t *restart)
{
    enum {
        MOST_SKIPPED = 3
    };
    const json_t *resume = json_object_get(restart, "resume");
    const json_t *error = json_object_get(restart, "error");
    const json_t *skipped = json_object_get(restart, "skipped");
    if (json_is_object(error)) {
        add_field(table, "restart", STYLE_BAD, arena_printf(arena, "is refused: %s", member_text(error, "message")));
        if (*member_text(error, "hint"))
            view_field(table, "hint", member_text(error, "hint"));
    } else {
        const char *part =
            member_flag(resume, "slim") || member_flag(restart, "weights_only") ? "only the weights of " : "";
        view_field(table, "restart",
                   json_is_object(resume) ? arena_printf(arena, "loads %s%s", part, describe(arena, resume))
                                          : "starts afresh");
    }
    for (size_t i = 0; i < min_u64(json_array_size(skipped), MOST_SKIPPED); i++)
        add_field(table, "passes over", STYLE_NOTICE, describe(arena, json_array_get(skipped, i)));
    if (json_array_size(skipped) > MOST_SKIPPED)
        add_field(table, "passes over", STYLE_NOTICE,
                  arena_printf(arena, "%zu more", json_array_size(skipped) - MOST_SKIPPED));
}

static void add_doubts(struct arena *arena, struct table *table, const json_t *status)
{
    const json_t *resume = json_object_get(json_object_get(status, "restart"), "resume");
    const json_t *sound = json_object_get(status, "last_sound");
    if (json_array_size(json_object_get(resume, "doubts"))) {
        view_doubt_fields(arena, table, resume);
        view_field(table, "last sound", json_is_object(sound) ? describe(arena, sound) : "none");
    } else if (json_is_object(resume)) {
        view_field(table, "doubt", "none");
    }
}

/* "9f2c41d07b3a on main, with uncommitted changes" */
static const char *describe_git(struct arena *arena, const json_t *git)
{
    const char *commit = json_member_text(git, "commit");
    const char *branch = json_member_text(git, "branch");
    const json_t *dirty = json_object_get(git, "dirty");
    if (!commit)
        return show_value(arena, git);
    const char *tree = json_is_true(dirty) ? ", with uncommitted changes" : json_is_false(dirty) ? ", clean" : "";
    return arena_printf(arena, "%.12s%s%s%s", commit, branch ? " on " : "", branch ? branch : "", tree);
}

/* Any client may send any members, so each gets a row. */
static void show_context(struct arena *arena, const json_t *attempts)
{
    const json_t *newest = NULL;
    for (size_t i = 0; i < json_array_size(attempts); i++)
        if (!member_flag(json_array_get(attempts, i), "side"))
            newest = json_array_get(attempts, i);
    json_t *context = json_object_get(newest, "context");
    if (!json_object_size(context))
        return;
    struct table *table = table_new(arena, ",");
    view_field(table, "started",
               arena_printf(arena, "%s, as attempt %s", show_time(arena, json_member_text(newest, "opened_at")),
                            member_text(newest, "name")));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (context, key, value) {
        view_field(table, key, text_equal(key, "git") ? describe_git(arena, value) : show_value(arena, value));
    }
    (void)putchar('\n');
    table_print(table);
}

static enum rc run_status(struct cli *cli, struct err *err)
{
    struct arena *arena = cli->arena;
    struct target target = { 0 };
    json_t *status = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN, &target, err) ||
        api_get(&cli->api, arena, arena_printf(arena, "%s/status", target.path), &status, err))
        return err->code;
    if (cli_print_json(cli, status))
        return RC_OK;
    json_t *run = NULL;
    if (api_get(&cli->api, arena, target.path, &run, err))
        return err->code;
    const json_t *last_save = json_object_get(status, "last_save");
    struct table *table = table_new(arena, ",");
    view_field(table, "run", target.name);
    add_job(arena, table, status);
    view_field(table, "last save", json_is_object(last_save) ? describe(arena, last_save) : "none");
    add_restart(arena, table, json_object_get(status, "restart"));
    add_doubts(arena, table, status);
    table_print(table);
    show_context(arena, json_object_get(run, "attempts"));
    return RC_OK;
}

const struct command status_command = {
    .name = "status",
    .operands = "PROJECT/RUN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Show whether a run's job is alive, and what a restart would load",
    .details = "Also shows when the job last saved, any doubt about what a restart would load, and how the newest "
               "attempt was started. It changes nothing, and the exit status is 0 whatever has become of the job.",
    .examples = "ckpt status tinylm/baseline\nckpt status tinylm/baseline --json | jq -r .activity",
    .run = run_status,
};
