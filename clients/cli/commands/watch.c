#include <errno.h>
#include <signal.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/import/importer.h"
#include "clients/cli/ui/table.h"
#include "common/clock.h"

enum {
    DEFAULT_INTERVAL_MS = 2000,
    DEFAULT_SETTLE_MS = 10000,
    TICK_MS = 50,
    /* What was skipped is tried again after 2, 4, 8 … intervals, up to this many doublings. */
    MOST_DOUBLINGS = 10,
};

struct watch {
    struct importer importer;
    int64_t interval_ms;
    int64_t settle_ms;
    int64_t pid;
    /* By signature, for what the last survey found: {"live", "due_ms", "tries", "done", "reported"}. A save that
     * changes gets a new signature, and so waits anew. */
    json_t *seen;
    size_t unsettled;
};

static volatile sig_atomic_t asked_to_stop;

static void ask_to_stop(int signal_number)
{
    (void)signal_number;
    asked_to_stop = 1;
}

static bool should_stop(const struct watch *watch)
{
    return asked_to_stop || (watch->pid && kill((pid_t)watch->pid, 0) && errno == ESRCH);
}

static void announce(const struct watch *watch, struct arena *arena, const struct candidate *candidate,
                     const struct decision *decision)
{
    const struct cli *cli = watch->importer.cli;
    const json_t *row = importer_describe(&watch->importer, arena, candidate, decision);
    const char *note = member_text(row, "note");
    if (cli->json)
        term_json(row, 0);
    else if (decision->verdict >= VERDICT_DIFFERS)
        term_line(stderr, STYLE_NOTICE, "skipped %s for now (%s): %s", candidate->name, member_text(row, "result"),
                  note);
    else if (decision->verdict <= VERDICT_REWIND && !cli->quiet)
        term_line(stdout, STYLE_PLAIN, "%s step %lld from %s (%s, %s)%s%s", member_text(row, "result"),
                  (long long)candidate->step, candidate->name, show_count(arena, candidate->files.count, "file"),
                  show_size(arena, member_int(row, "size")), *note ? ": " : "", note);
    (void)fflush(stdout);
}

static enum rc offer(struct watch *watch, struct pass *pass, size_t index, json_t *state, struct err *err)
{
    struct decision decision = { 0 };
    if (importer_take(&watch->importer, pass, index, json_is_true(json_object_get(state, "live")), &decision, err))
        return err->code;
    if (member_int(state, "reported") != (int64_t)decision.verdict)
        announce(watch, pass->arena, &pass->survey.items[index], &decision);
    json_object_set_new(state, "reported", json_integer(decision.verdict));

    /* A writer may close a file without changing it, a neighbour may change, and a disk may recover. What the server
     * refused stays refused until its bytes change. */
    bool torn_here = decision.verdict == VERDICT_TORN && pass->torn[index];
    bool may_change = torn_here || decision.verdict == VERDICT_BUSY || decision.verdict == VERDICT_UNREADABLE;
    uint64_t doublings =
        decision.verdict == VERDICT_BUSY ? 0 : min_u64((uint64_t)member_int(state, "tries") + 1, MOST_DOUBLINGS);
    json_object_set_new(state, "done", json_boolean(!may_change));
    json_object_set_new(state, "tries", json_integer(member_int(state, "tries") + 1));
    json_object_set_new(state, "due_ms", json_integer(clock_monotonic_ms() + (watch->interval_ms << doublings)));
    return RC_OK;
}

/* Keeps what is known of the saves that are still there, and starts the clock for new ones. */
static void note_candidates(struct watch *watch, const struct survey *survey, int64_t now_ms)
{
    json_t *seen = json_object();
    for (size_t i = 0; i < survey->count; i++) {
        json_t *state = json_incref(json_object_get(watch->seen, survey->items[i].signature));
        if (!state)
            state = json_pack("{s:b,s:I,s:i}", "live", watch->seen != NULL, "due_ms",
                              (json_int_t)now_ms + watch->settle_ms, "reported", -1);
        json_object_set_new(seen, survey->items[i].signature, state);
    }
    json_decref(watch->seen);
    watch->seen = seen;
}

/* A folder that is absent is one that the job has yet to make. */
static enum rc survey_if_there(const struct watch *watch, struct arena *arena, struct survey *out, struct err *err)
{
    enum rc rc = survey_folder(arena, watch->importer.folder, out, err);
    return rc == RC_NOT_FOUND ? RC_OK : rc;
}

static enum rc look(struct watch *watch, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct pass pass = { .arena = arena };
    int64_t now_ms = clock_monotonic_ms();
    if (survey_if_there(watch, arena, &pass.survey, err))
        return err->code;
    note_candidates(watch, &pass.survey, now_ms);
    watch->unsettled = 0;
    for (size_t i = 0; i < pass.survey.count; i++) {
        json_t *state = json_object_get(watch->seen, pass.survey.items[i].signature);
        if (json_is_true(json_object_get(state, "done")))
            continue;
        if (now_ms < member_int(state, "due_ms"))
            watch->unsettled += !member_int(state, "tries");
        else if (offer(watch, &pass, i, state, err))
            return err->code;
    }
    return RC_OK;
}

/* The job goes on through an outage or a full store, and so does its watcher. */
static bool outlasts(const struct err *err)
{
    return rc_status(err->code) >= 500 && err->code != RC_UNSUPPORTED;
}

static void pause_watching(const struct watch *watch, int64_t duration_ms)
{
    for (int64_t until_ms = clock_monotonic_ms() + duration_ms; clock_monotonic_ms() < until_ms && !should_stop(watch);)
        clock_sleep_ms((int64_t)min_u64(TICK_MS, (uint64_t)duration_ms));
}

static enum rc watch_until_stopped(struct watch *watch, struct err *err)
{
    unsigned failures = 0;
    do {
        if (look(watch, err) == RC_OK) {
            failures = 0;
        } else if (!outlasts(err) && !err->passing) {
            return err->code;
        } else if (failures++ == 0) {
            term_line(stderr, STYLE_NOTICE, "%s; still watching", err->message);
        }
        pause_watching(watch, watch->interval_ms << min_u64(failures, 6));
    } while (!should_stop(watch));

    /* A job's last save is often its most wanted one. */
    if (look(watch, err))
        return err->code;
    if (!watch->unsettled)
        return RC_OK;
    term_notice("stopping once the last save has settled");
    clock_sleep_ms(watch->settle_ms + 1);
    return look(watch, err);
}

static enum rc run_watch(struct cli *cli, struct err *err)
{
    struct watch watch = { .interval_ms = DEFAULT_INTERVAL_MS, .settle_ms = DEFAULT_SETTLE_MS };
    if (cli_duration(cli, "interval", &watch.interval_ms, err) || cli_duration(cli, "settle", &watch.settle_ms, err) ||
        cli_number(cli, "pid", 1, INT32_MAX, &watch.pid, err))
        return err->code;
    if (watch.interval_ms < 1 || watch.interval_ms > INT32_MAX || watch.settle_ms > INT32_MAX)
        return cli_misuse(cli, err, "--interval must be above 0, and neither it nor --settle more than 24d");
    const struct sigaction once = { .sa_handler = ask_to_stop, .sa_flags = (int)SA_RESETHAND | SA_RESTART };
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    while (importer_start(&watch.importer, cli, err)) {
        if (!outlasts(err) || should_stop(&watch))
            return err->code;
        pause_watching(&watch, watch.interval_ms);
    }
    /* What is there now is the job's past: only later saves can show that it went back. */
    struct survey past = { 0 };
    if (survey_if_there(&watch, cli->arena, &past, err))
        return err->code;
    note_candidates(&watch, &past, clock_monotonic_ms());
    term_notice("watching %s for %s", watch.importer.folder, watch.importer.target.name);
    enum rc rc = watch_until_stopped(&watch, err);
    json_decref(watch.seen);
    return rc;
}

const struct command watch_command = {
    .name = "watch",
    .operands = "DIR PROJECT/RUN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Import a running job's saves as they appear",
    .details =
        "Does what `ckpt import` does, again and again, so an unchanged training script gets a registry. A save is "
        "taken once it has not changed for --settle, no process has it open for writing, and it is whole. If the "
        "job goes back to an earlier step, a new attempt starts there.\n"
        "On SIGINT or SIGTERM, or when --pid ends, it takes what is left and exits. A second signal ends it at once.",
    .examples = "python train.py --out out/ & ckpt watch out/ tinylm/baseline --pid $!",
    .options =
        (const struct option_spec[]){
            { "settle", 0, "DURATION", "How long a save must stay unchanged (default 10s)" },
            { "interval", 0, "DURATION", "How often to look (default 2s)" },
            { "pid", 0, "PID", "Finish when this process has ended" },
            OPTIONS_OF_IMPORTER,
            { 0 },
        },
    .patient = true,
    .run = run_watch,
};
