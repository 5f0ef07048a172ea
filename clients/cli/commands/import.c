#include <stdlib.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/import/outcome.h"
#include "clients/cli/import/topics.h"
#include "clients/cli/ui/table.h"

#define OUT_OF_ORDER_NS (INT64_C(60) * 1000 * 1000 * 1000)

/* What became of one run's saves. */
struct report {
    struct pass *pass;
    struct outcome *outcomes;
    size_t count;
};

struct totals {
    size_t count;
    size_t by_verdict[VERDICT_UNREADABLE + 1];
};

static uint64_t shown_step(const struct outcome *outcome)
{
    const struct candidate *candidate = outcome->candidate;
    bool by_name = candidate->step < 0 && outcome->decision.verdict != VERDICT_NO_STEP;
    return (uint64_t)(by_name ? candidate->number : candidate->step); /* an unknown step is then the highest */
}

static int compare_outcomes(const void *left, const void *right)
{
    const struct outcome *a = left;
    const struct outcome *b = right;
    if (shown_step(a) != shown_step(b))
        return shown_step(a) < shown_step(b) ? -1 : 1;
    return (a->candidate > b->candidate) - (a->candidate < b->candidate);
}

static void print_table(const struct report *report)
{
    struct arena *arena = report->pass->arena;
    struct table *table = table_new(arena, ">STEP,SOURCE,KIND,>FILES,>SIZE,RESULT,");
    for (size_t i = 0; i < report->count; i++) {
        const json_t *row = outcome_describe(report->pass, &report->outcomes[i]);
        enum verdict verdict = report->outcomes[i].decision.verdict;
        enum style style = verdict >= VERDICT_DIFFERS ? STYLE_BAD : STYLE_DIM;
        table_cell(table, show_member(arena, row, "step"));
        table_cell(table, member_text(row, "name"));
        table_cell(table, member_text(row, "kind"));
        table_cell(table, show_member(arena, row, "files"));
        table_cell(table, show_size(arena, member_int(row, "size")));
        table_styled(table, verdict <= VERDICT_REWIND ? STYLE_GOOD : style, member_text(row, "result"));
        table_cell(table, outcome_remark(arena, row));
    }
    table_print(table);
}

/* A `latest` file is rewritten in place, by any rank, and may name a torn save. It decides nothing. */
static void check_latest_hint(const struct pass *pass)
{
    const json_t *hint = json_object_get(pass->survey.surveyed, "latest");
    const json_t *hinted = json_object_get(hint, "step");
    int64_t last = pass->importer->ledger.tip.step;
    if (json_is_object(hint) && last >= 0 && (!json_is_integer(hinted) || json_integer_value(hinted) != last) &&
        !text_equal(member_text(hint, "text"), pass->importer->ledger.tip.source))
        term_notice("the file `%s` says '%s', but the last whole checkpoint is step %lld", member_text(hint, "file"),
                    member_text(hint, "text"), (long long)last);
}

/* Times prove nothing, since copying a folder gives it new ones in any order. */
static void check_order_of_writing(const struct report *report)
{
    const struct entry *tip = &report->pass->importer->ledger.tip;
    const struct candidate *youngest = NULL;
    for (const struct outcome *outcome = report->outcomes; outcome < report->outcomes + report->count; outcome++) {
        const struct candidate *candidate = outcome->candidate;
        if (outcome->decision.verdict == VERDICT_SAVE && candidate->step_is_named && !candidate->alias &&
            candidate->step < tip->step && (!youngest || candidate->first_written_ns > youngest->first_written_ns))
            youngest = candidate;
    }
    if (youngest && tip->written_ns && youngest->first_written_ns - tip->written_ns > OUT_OF_ORDER_NS)
        term_line(stderr, STYLE_NOTICE,
                  "%s was written after %s, which is `latest`; if the job went back, the steps past %lld are from "
                  "before that",
                  youngest->name, tip->source, (long long)youngest->step);
}

static void print_summary(const struct report *report, const json_t *logs)
{
    struct arena *arena = report->pass->arena;
    const struct importer *importer = report->pass->importer;
    size_t saved = 0;
    struct strings sent = { 0 };
    for (size_t i = 0; i < report->count; i++)
        saved += report->outcomes[i].decision.verdict <= VERDICT_REWIND;
    for (size_t i = 0; i < json_array_size(logs); i++)
        if (text_equal(member_text(json_array_get(logs, i), "result"), importer->dry_run ? "would_send" : "sent"))
            strings_add(arena, &sent, member_text(json_array_get(logs, i), "name"));
    term_line(stdout, STYLE_PLAIN, "%s %s into %s%s%s", importer->dry_run ? "Would import" : "Imported",
              show_count(arena, saved, "checkpoint"), importer->target.name, sent.count ? ", with curves from " : "",
              show_some(arena, &sent));
    (void)fflush(stdout);
}

static void report_run(const struct cli *cli, const struct report *report, json_t *summary)
{
    const struct pass *pass = report->pass;
    const struct importer *importer = pass->importer;
    json_t *logs =
        logs_describe(&importer->logs, cli->arena, &pass->survey, importer->dry_run ? "would_send" : "unsent");
    for (size_t i = 0; i < report->count; i++) {
        const struct outcome *outcome = &report->outcomes[i];
        json_array_append(json_object_get(summary, "items"), outcome_describe(pass, outcome));
        if (outcome->decision.verdict >= VERDICT_DIFFERS && (cli->quiet || cli->json))
            term_line(stderr, STYLE_NOTICE, "skipped %s: %s", outcome->candidate->name, outcome->decision.note);
    }
    json_array_append_new(json_object_get(summary, "runs"),
                          json_pack("{s:s, s:s, s:O?, s:O}", "run", importer->target.name, "folder", importer->home,
                                    "best", importer->adopted_best, "logs", logs));
    if (!cli->json && !cli->quiet) {
        print_table(report);
        print_summary(report, logs);
    }
    enum unit unit = importer->numbering.unit;
    if (!cli->json && (unit == UNIT_EPOCH || unit == UNIT_COUNTER))
        term_notice("the saves record no step, so the steps of %s count %s", importer->target.name,
                    unit == UNIT_EPOCH ? "epochs" : "saves");
    check_latest_hint(pass);
    check_order_of_writing(report);
}

static enum rc import_run(const struct intake *intake, struct pass *pass, json_t *summary, struct totals *totals,
                          struct err *err)
{
    struct report report = { pass, ARENA_NEW(pass->arena, struct outcome, pass->survey.count), 0 };
    bool started_again = importer_has_new_attempt(pass->importer);
    enum rc rc = RC_OK;
    for (; report.count < pass->survey.count; report.count++) {
        struct outcome *outcome = &report.outcomes[report.count];
        outcome->candidate = &pass->survey.items[report.count];
        rc = importer_take(pass, &pass->survey.items[report.count], started_again, &outcome->decision, err);
        if (rc != RC_OK)
            break;
        totals->by_verdict[outcome->decision.verdict]++;
    }
    totals->count += report.count;
    if (rc != RC_OK && report.count)
        intake_say_last(intake, pass->survey.items[pass->survey.count - 1].name, "the import stopped before it");
    if (rc == RC_OK) {
        outcomes_check_newest(intake, pass, report.outcomes, report.count);
        rc = importer_send_logs(pass, err);
    }
    qsort(report.outcomes, report.count, sizeof *report.outcomes, compare_outcomes);
    if (report.count)
        report_run(intake->cli, &report, summary);
    return rc;
}

static struct strings strings_of(struct arena *arena, const json_t *list)
{
    struct strings strings = { 0 };
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            strings_add(arena, &strings, json_string_value(json_array_get(list, i)));
    return strings;
}

static void report_folder(const struct cli *cli, const struct view *view, const struct totals *totals, json_t *summary)
{
    struct strings ignored = strings_of(cli->arena, json_object_get(view->answer, "ignored"));
    for (size_t i = 0; i < view->count; i++)
        for (size_t j = 0; j < view->passes[i].survey.vanished.count; j++)
            strings_add(cli->arena, &ignored, view->passes[i].survey.vanished.items[j]);
    json_object_set_new(summary, "ignored", strings_to_json(&ignored));
    json_object_set(summary, "unsearched", json_object_get(view->answer, "unsearched"));
    json_object_set_new(summary, "other_runs", strings_to_json(&view->other_runs));
    if (!cli_print_json(cli, summary) && ignored.count)
        term_notice("not checkpoints, so left out: %s", show_some(cli->arena, &ignored));
    if (totals->by_verdict[VERDICT_TORN])
        term_notice("if what looks torn is whole, say after a restart on fewer ranks, give --ranks N or --force");
    if (view->other_runs.count)
        term_line(stderr, STYLE_NOTICE, "other runs, so left out (--each-run imports them too): %s",
                  show_some(cli->arena, &view->other_runs));
}

static enum rc judge_totals(const struct cli *cli, const struct totals *totals, struct err *err)
{
    const size_t *counts = totals->by_verdict;
    size_t skipped = counts[VERDICT_TORN] + counts[VERDICT_BUSY] + counts[VERDICT_NO_STEP];
    if (counts[VERDICT_UNREADABLE])
        return err_set(err, RC_IO, "%s could not be imported",
                       show_count(cli->arena, counts[VERDICT_UNREADABLE], "save"));
    if (counts[VERDICT_DIFFERS]) {
        err_set(err, RC_CONFLICT, "the run has other files at %s",
                show_count(cli->arena, counts[VERDICT_DIFFERS], "step"));
        return err_hint(err,
                        "if the job has started again, name a new attempt with --attempt; else import into another "
                        "run, or add --replace to put these in their place");
    }
    if (skipped == totals->count || (skipped && cli_flag(cli, "strict")))
        return err_set(err, RC_INCOMPLETE_CHECKPOINT, "%zu of %s had to be skipped", skipped,
                       show_count(cli->arena, totals->count, "save"));
    return RC_OK;
}

static enum rc run_import(struct cli *cli, struct err *err)
{
    struct intake *intake = ARENA_NEW(cli->arena, struct intake, 1);
    struct view view;
    if (intake_start(intake, cli, err) || intake_look(intake, cli->arena, &view, err))
        return err->code;
    struct strings unsearched = strings_of(cli->arena, json_object_get(view.answer, "unsearched"));
    if (unsearched.count)
        term_notice("too large or unreadable, so not searched for saves: %s", show_some(cli->arena, &unsearched));
    json_t *summary =
        arena_json(cli->arena, json_pack("{s:b, s:[], s:[]}", "dry_run", cli_flag(cli, "dry-run"), "items", "runs"));
    struct totals totals = { 0 };
    enum rc rc = RC_OK;
    for (size_t i = 0; i < view.count && rc == RC_OK; i++)
        rc = import_run(intake, &view.passes[i], summary, &totals, err);
    if (!totals.count)
        return rc ? rc : intake_refuse(intake, &view, err);
    report_folder(cli, &view, &totals, summary);
    return rc ? rc : judge_totals(cli, &totals, err);
}

const struct command import_command = {
    .name = "import",
    .operands = "DIR PROJECT/RUN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Turn a training job's save folder into checkpoints",
    .details =
        "Makes a checkpoint of each save in DIR, and curves from the logs beside them. DIR is only read. A second "
        "import changes nothing, and does not bring back what was pruned or deleted. It keeps nothing on this host: "
        "each checkpoint records its origin under meta.imported. For a single save, use `ckpt push`.\n"
        "A run that has no config or no rule for `best` takes the job's, if its files record them. Retention rules "
        "are never set.\n"
        "--dry-run needs a token that may write. It sends only the two ends of most files, so damage deeper inside "
        "shows only in the real import.",
    .examples = "ckpt import out/ tinylm/baseline --dry-run\nckpt import out/ tinylm/baseline\n"
                "ckpt import lightning_logs/ tinylm/sweep --each-run",
    .options =
        (const struct option_spec[]){
            { "dry-run", 'n', NULL, "Show the plan and store nothing" },
            { "replace", 0, NULL, "Where the run has other files at a step, put these in their place" },
            { "strict", 0, NULL, "Fail if any save had to be skipped" },
            OPTIONS_OF_IMPORTER,
            { 0 },
        },
    .topics = import_topics,
    .patient = true,
    .run = run_import,
};
