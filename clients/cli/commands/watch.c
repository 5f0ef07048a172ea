#include <errno.h>
#include <signal.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/import/outcome.h"
#include "clients/cli/import/topics.h"
#include "clients/cli/ui/table.h"
#include "common/clock.h"

enum {
    DEFAULT_INTERVAL_MS = 2000,
    DEFAULT_SETTLE_MS = 10000,
    TICK_MS = 50,
    /* What was skipped is tried again after 2, 4, 8 … intervals, up to this many doublings. */
    MOST_DOUBLINGS = 10,
    /* Listing a huge folder, or sending a long log, takes at most about one part in this many of the time. */
    REST_FACTOR = 10,
};

struct watch {
    struct intake intake;
    struct heartbeats *heartbeats;
    int64_t interval_ms;
    int64_t settle_ms;
    int64_t pid;
    /* By run and signature, for what the last survey found: {"live", "due_ms", "tries", "done", "reported", "note",
     * "step"}. A save that changes gets a new signature, and so waits anew. */
    json_t *seen;
    json_t *other_runs; /* from the folder of each run that is not imported to whether it appeared while we watched */
    size_t unsettled;
    int64_t listing_ms; /* how long the last survey took */
    int64_t logs_due_ms;
    bool stopping;
    bool was_cut_short; /* by a signal, when it was to wait for --pid */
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

static void announce(const struct watch *watch, const struct pass *pass, const struct outcome *outcome)
{
    const struct cli *cli = watch->intake.cli;
    const struct candidate *candidate = outcome->candidate;
    struct arena *arena = pass->arena;
    const json_t *row = outcome_describe(pass, outcome);
    const char *remark = outcome_remark(arena, row);
    const char *of_run = watch->intake.each_run ? arena_printf(arena, " of %s", pass->importer->target.name) : "";
    if (cli->json)
        term_json(row, 0);
    else if (outcome->decision.verdict >= VERDICT_DIFFERS)
        term_line(stderr, STYLE_NOTICE, "skipped %s for now (%s): %s", candidate->name, member_text(row, "result"),
                  remark);
    else if (outcome->decision.verdict <= VERDICT_REWIND && !cli->quiet)
        term_line(stdout, STYLE_PLAIN, "%s step %lld%s from %s (%s, %s)%s%s", member_text(row, "result"),
                  (long long)candidate->step, of_run, candidate->name,
                  show_count(arena, candidate->files.count, "file"), show_size(arena, member_int(row, "size")),
                  *remark ? ": " : "", remark);
    (void)fflush(stdout);
}

static enum rc offer(struct watch *watch, struct pass *pass, struct candidate *candidate, json_t *state,
                     struct err *err)
{
    struct outcome outcome = { .candidate = candidate };
    if (importer_take(pass, candidate, json_is_true(json_object_get(state, "live")), &outcome.decision, err))
        return err->code;
    enum verdict verdict = outcome.decision.verdict;
    if (member_int(state, "reported") != (int64_t)verdict)
        announce(watch, pass, &outcome);
    json_object_set_new(state, "reported", json_integer(verdict));
    json_object_set_new(state, "note", json_from_text(outcome.decision.note));
    json_object_set_new(state, "step", json_integer(candidate->step));

    /* A writer may close a file without changing it, a neighbour may change, and a disk may recover. What the server
     * refused stays refused until its bytes change. */
    bool torn_by_names = verdict == VERDICT_TORN && candidate->torn && !pass->importer->force;
    bool may_change = torn_by_names || verdict == VERDICT_BUSY || verdict == VERDICT_UNREADABLE;
    uint64_t doublings =
        verdict == VERDICT_BUSY ? 0 : min_u64((uint64_t)member_int(state, "tries") + 1, MOST_DOUBLINGS);
    json_object_set_new(state, "done", json_boolean(!may_change));
    json_object_set_new(state, "tries", json_integer(member_int(state, "tries") + 1));
    json_object_set_new(state, "due_ms", json_integer(clock_monotonic_ms() + (watch->interval_ms << doublings)));
    return RC_OK;
}

static const char *key_of(const struct pass *pass, const struct candidate *candidate)
{
    return arena_printf(pass->arena, "%s %s", candidate->signature, pass->importer->home);
}

/* Keeps what is known of the saves that are still there, and starts the clock for new ones. */
static void note_candidates(struct watch *watch, const struct view *view, int64_t now_ms)
{
    json_t *seen = json_object();
    for (const struct pass *pass = view->passes; pass && pass < view->passes + view->count; pass++) {
        for (size_t i = 0; i < pass->survey.count; i++) {
            const char *key = key_of(pass, &pass->survey.items[i]);
            json_t *state = json_incref(json_object_get(watch->seen, key));
            if (!state)
                state = json_pack("{s:b,s:I,s:i}", "live", watch->seen != NULL, "due_ms",
                                  (json_int_t)now_ms + watch->settle_ms, "reported", -1);
            json_object_set_new(seen, key, state);
        }
    }
    for (size_t i = 0; i < view->other_runs.count; i++) {
        const char *folder = view->other_runs.items[i];
        if (json_object_get(watch->other_runs, folder))
            continue;
        json_object_set_new(watch->other_runs, folder, json_boolean(watch->seen != NULL));
        term_line(stderr, STYLE_NOTICE, "%s is another run, so it is left out; --each-run imports it too", folder);
    }
    json_decref(watch->seen);
    watch->seen = seen;
}

/* A folder that is absent is one that the job has yet to make. */
static enum rc survey_if_there(struct watch *watch, struct arena *arena, struct view *out, struct err *err)
{
    int64_t start_ms = clock_monotonic_ms();
    enum rc rc = intake_look(&watch->intake, arena, out, err);
    watch->listing_ms = rc == RC_OK ? clock_monotonic_ms() - start_ms : 0;
    return rc == RC_NOT_FOUND ? RC_OK : rc;
}

static enum rc look_at_run(struct watch *watch, struct pass *pass, int64_t now_ms, struct err *err)
{
    pass->importer->job_is_running = !watch->stopping;
    if (importer_send_heartbeats(pass->importer, watch->heartbeats, err))
        return err->code;
    for (struct candidate *candidate = pass->survey.items; candidate < pass->survey.items + pass->survey.count;
         candidate++) {
        json_t *state = json_object_get(watch->seen, key_of(pass, candidate));
        bool is_mended = member_int(state, "reported") == VERDICT_TORN && !candidate->torn;
        if (json_is_true(json_object_get(state, "done")))
            continue;
        if (now_ms < member_int(state, "due_ms") && !is_mended && !(watch->stopping && member_int(state, "tries")))
            watch->unsettled += !member_int(state, "tries");
        else if (offer(watch, pass, candidate, state, err))
            return err->code;
    }
    return RC_OK;
}

/* A save that has yet to settle may open a new attempt, and the logs then belong to that. It sends them itself. */
static enum rc send_logs_if_due(struct watch *watch, const struct view *view, struct err *err)
{
    int64_t start_ms = clock_monotonic_ms();
    if (watch->unsettled || (start_ms < watch->logs_due_ms && !watch->stopping))
        return RC_OK;
    for (size_t i = 0; i < view->count; i++)
        if (importer_send_logs(&view->passes[i], err))
            return err->code;
    watch->logs_due_ms = start_ms + REST_FACTOR * (clock_monotonic_ms() - start_ms);
    return RC_OK;
}

static void check_newest(const struct watch *watch, const struct view *view)
{
    for (const struct pass *pass = view->passes; pass && pass < view->passes + view->count; pass++) {
        struct outcome *outcomes = ARENA_NEW(pass->arena, struct outcome, pass->survey.count);
        for (size_t i = 0; i < pass->survey.count; i++) {
            struct candidate *candidate = &pass->survey.items[i];
            const json_t *state = json_object_get(watch->seen, key_of(pass, candidate));
            outcomes[i] = (struct outcome){ candidate, { VERDICT_BUSY, .note = "it had not settled" } };
            if (!member_int(state, "tries"))
                continue;
            candidate->step = member_int(state, "step");
            outcomes[i].decision.verdict = (enum verdict)member_int(state, "reported");
            outcomes[i].decision.note = member_text(state, "note");
        }
        outcomes_check_newest(&watch->intake, pass, outcomes, pass->survey.count);
    }
    for (size_t i = 0; i < view->other_runs.count; i++)
        if (json_is_true(json_object_get(watch->other_runs, view->other_runs.items[i])))
            intake_say_last(&watch->intake, arena_printf(watch->intake.cli->arena, "in %s", view->other_runs.items[i]),
                            "that is another run, which `ckpt import --each-run` takes");
}

static enum rc look(struct watch *watch, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct view view = { 0 };
    if (survey_if_there(watch, arena, &view, err))
        return err->code;
    int64_t now_ms = clock_monotonic_ms();
    note_candidates(watch, &view, now_ms);
    watch->unsettled = 0;
    enum rc rc = RC_OK;
    for (size_t i = 0; i < view.count && rc == RC_OK; i++)
        rc = look_at_run(watch, &view.passes[i], now_ms, err);
    if (watch->stopping) {
        watch->intake.cli->last_lines = (struct strings){ 0 };
        check_newest(watch, &view);
    }
    return rc ? rc : send_logs_if_due(watch, &view, err);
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
        pause_watching(watch, (int64_t)max_u64((uint64_t)watch->interval_ms << min_u64(failures, 6),
                                               (uint64_t)watch->listing_ms * REST_FACTOR));
    } while (!should_stop(watch));

    /* A job's last save is often its most wanted one. */
    watch->stopping = true;
    watch->was_cut_short = watch->pid && asked_to_stop;
    if (look(watch, err))
        return err->code;
    if (!watch->unsettled)
        return RC_OK;
    term_notice("stopping once the last save has settled");
    clock_sleep_ms(watch->settle_ms + 1);
    return look(watch, err);
}

/* What is there now is the job's past: only later saves can show that it went back. */
static enum rc take_first_look(struct watch *watch, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct view past = { 0 };
    while (intake_check_server(&watch->intake, err) || survey_if_there(watch, arena, &past, err)) {
        if (!outlasts(err) || should_stop(watch))
            return err->code;
        pause_watching(watch, watch->interval_ms);
    }
    if (!past.count && past.other_runs.count)
        return intake_refuse(&watch->intake, &past, err);
    note_candidates(watch, &past, clock_monotonic_ms());
    return RC_OK;
}

static enum rc run_watch(struct cli *cli, struct err *err)
{
    struct watch *watch = ARENA_NEW(cli->arena, struct watch, 1);
    *watch = (struct watch){ .interval_ms = DEFAULT_INTERVAL_MS,
                             .settle_ms = DEFAULT_SETTLE_MS,
                             .other_runs = arena_json(cli->arena, json_object()) };
    if (cli_duration(cli, "interval", &watch->interval_ms, err) ||
        cli_duration(cli, "settle", &watch->settle_ms, err) || cli_number(cli, "pid", 1, INT32_MAX, &watch->pid, err))
        return err->code;
    if (watch->interval_ms < 1 || watch->interval_ms > INT32_MAX || watch->settle_ms > INT32_MAX)
        return cli_misuse(cli, err, "--interval must be above 0, and neither it nor --settle more than 24d");
    const struct sigaction once = { .sa_handler = ask_to_stop, .sa_flags = (int)SA_RESETHAND | SA_RESTART };
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    if (intake_start(&watch->intake, cli, err) || take_first_look(watch, err) ||
        heartbeats_start(&cli->api, &watch->heartbeats, err))
        return err->code;
    term_notice("watching %s for %s", watch->intake.scout.folder, watch->intake.target.name);
    enum rc rc = watch_until_stopped(watch, err);
    heartbeats_finish(watch->heartbeats, rc || watch->was_cut_short ? "failed" : "finished");
    json_decref(watch->seen);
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
        "taken once it has not changed for --settle, no process has it open for writing, and it is not torn. Logs are "
        "sent as they grow, from the first save on. It outlasts an outage of the server. Without --each-run it stays "
        "with one run, and names any other that appears.\n"
        "On SIGINT or SIGTERM, or when --pid ends, it takes what is left and exits. A second signal ends it at once. "
        "With --json it prints one line for each save.",
    .examples = "python train.py --out out/ & ckpt watch out/ tinylm/baseline --pid $!",
    .options =
        (const struct option_spec[]){
            { "settle", 0, "DURATION", "How long a save must stay unchanged (default 10s)" },
            { "interval", 0, "DURATION", "How often to look (default 2s)" },
            { "pid", 0, "PID", "Finish when this process has ended" },
            OPTIONS_OF_IMPORTER,
            { 0 },
        },
    .topics = watch_topics,
    .patient = true,
    .run = run_watch,
};
