#include <stdlib.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/import/importer.h"
#include "clients/cli/ui/table.h"

struct outcome {
    const struct candidate *candidate;
    struct decision decision;
};

struct report {
    struct outcome *outcomes;
    size_t count;
    size_t by_verdict[VERDICT_UNREADABLE + 1];
};

static int compare_outcomes(const void *left, const void *right)
{
    const struct candidate *a = ((const struct outcome *)left)->candidate;
    const struct candidate *b = ((const struct outcome *)right)->candidate;
    if (a->step != b->step)
        return (uint64_t)a->step < (uint64_t)b->step ? -1 : 1;
    return (a > b) - (a < b);
}

static void print_table(const struct importer *importer, const struct report *report)
{
    struct arena *arena = importer->cli->arena;
    struct table *table = table_new(arena, ">STEP,SOURCE,KIND,>FILES,>SIZE,RESULT,");
    for (size_t i = 0; i < report->count; i++) {
        const struct outcome *outcome = &report->outcomes[i];
        const json_t *row = importer_describe(importer, arena, outcome->candidate, &outcome->decision);
        enum verdict verdict = outcome->decision.verdict;
        enum style style = verdict >= VERDICT_DIFFERS ? STYLE_BAD : STYLE_DIM;
        table_cell(table, show_member(arena, row, "step"));
        table_cell(table, member_text(row, "name"));
        table_cell(table, member_text(row, "kind"));
        table_cell(table, show_member(arena, row, "files"));
        table_cell(table, show_size(arena, member_int(row, "size")));
        table_styled(table, verdict <= VERDICT_REWIND ? STYLE_GOOD : style, member_text(row, "result"));
        table_cell(table, member_text(row, "note"));
    }
    table_print(table);
}

/* A `latest` file is rewritten in place, by any rank, and may name a torn save. It decides nothing. */
static void check_latest_hint(const struct importer *importer, const struct survey *survey)
{
    int64_t hinted = -1;
    int64_t last = importer->ledger.tip.step;
    if (!survey->latest_hint || last < 0)
        return;
    if (!parse_i64(survey->latest_hint, &hinted))
        hinted =
            survey_named_step(importer->cli->arena,
                              arena_printf(importer->cli->arena, "%s/%s", importer->folder, survey->latest_hint), true);
    if (hinted != last)
        term_notice("the file `latest` says '%s', but the last whole checkpoint is step %lld", survey->latest_hint,
                    (long long)last);
}

static void print_report(const struct importer *importer, const struct survey *survey, const struct report *report)
{
    const struct cli *cli = importer->cli;
    json_t *items = json_array();
    json_t *summary = arena_json(cli->arena, json_pack("{s:b,s:o,s:o}", "dry_run", importer->dry_run, "items", items,
                                                       "ignored", strings_to_json(&survey->ignored)));
    for (size_t i = 0; i < report->count; i++) {
        const struct outcome *outcome = &report->outcomes[i];
        json_array_append(items, importer_describe(importer, cli->arena, outcome->candidate, &outcome->decision));
        if (outcome->decision.verdict >= VERDICT_DIFFERS && (cli->quiet || cli->json))
            term_line(stderr, STYLE_NOTICE, "skipped %s: %s", outcome->candidate->name, outcome->decision.note);
    }
    if (!cli->json && !cli->quiet && report->count)
        print_table(importer, report);
    size_t saved = report->by_verdict[VERDICT_SAVE] + report->by_verdict[VERDICT_REPLACE];
    cli_report(cli, summary, "%s %s into %s", importer->dry_run ? "Would import" : "Imported",
               show_count(cli->arena, saved, "checkpoint"), importer->target.name);
    if (survey->ignored.count && !cli->json)
        term_notice("not checkpoints, so left out: %s", show_member(cli->arena, summary, "ignored"));
    if (report->by_verdict[VERDICT_TORN])
        term_notice("if what looks torn is whole, say after a restart on fewer ranks, give --ranks N or --force");
    check_latest_hint(importer, survey);
}

static enum rc judge_report(const struct cli *cli, const struct report *report, struct err *err)
{
    const size_t *counts = report->by_verdict;
    size_t skipped = counts[VERDICT_TORN] + counts[VERDICT_BUSY] + counts[VERDICT_NO_STEP];
    if (counts[VERDICT_UNREADABLE])
        return err_set(err, RC_IO, "%s could not be imported",
                       show_count(cli->arena, counts[VERDICT_UNREADABLE], "save"));
    if (counts[VERDICT_DIFFERS]) {
        err_set(err, RC_CONFLICT, "the run has other files at %s",
                show_count(cli->arena, counts[VERDICT_DIFFERS], "step"));
        return err_hint(err, "import into another run, or add --replace to put these in their place");
    }
    if (skipped == report->count || (skipped && cli_flag(cli, "strict")))
        return err_set(err, RC_INCOMPLETE_CHECKPOINT, "%zu of %s had to be skipped", skipped,
                       show_count(cli->arena, report->count, "save"));
    return RC_OK;
}

static enum rc run_import(struct cli *cli, struct err *err)
{
    struct importer importer;
    struct pass pass = { .arena = cli->arena };
    if (survey_folder(cli->arena, cli_operand(cli, 0), &pass.survey, err) || importer_start(&importer, cli, err))
        return err->code;
    if (!pass.survey.count) {
        err_set(err, RC_NOT_FOUND, "found no checkpoints in %s", importer.folder);
        return err_hint(err, "name the folder that holds the saves; for a single one, use `ckpt push %s %s --step N`",
                        shell_quote(cli->arena, importer.folder), importer.target.name);
    }
    struct report report = { .outcomes = ARENA_NEW(cli->arena, struct outcome, pass.survey.count) };
    enum rc rc = RC_OK;
    for (; report.count < pass.survey.count; report.count++) {
        struct outcome *outcome = &report.outcomes[report.count];
        outcome->candidate = &pass.survey.items[report.count];
        rc = importer_take(&importer, &pass, report.count, false, &outcome->decision, err);
        if (rc != RC_OK)
            break;
        report.by_verdict[outcome->decision.verdict]++;
    }
    qsort(report.outcomes, report.count, sizeof *report.outcomes, compare_outcomes);
    if (report.count)
        print_report(&importer, &pass.survey, &report);
    return rc ? rc : judge_report(cli, &report, err);
}

const struct command import_command = {
    .name = "import",
    .operands = "DIR PROJECT/RUN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Turn a training job's save folder into checkpoints",
    .details =
        "Makes one checkpoint per step, with its metrics, history and crash mark. It knows files such as "
        "step_5.pt, best.pt, last.pt.prev and checkpoint3.pt, and folders such as checkpoint-5, checkpoint_5 and "
        "0000000005. Copies of a step make no extra checkpoint, and a `latest` file is only a hint.\n"
        "A torn save, such as a folder with fewer ranks than its neighbours, is reported and skipped. A second "
        "import changes nothing, and does not bring back what was pruned or deleted. DIR is only read.",
    .examples = "ckpt import out/ tinylm/baseline --dry-run\nckpt import out/ tinylm/baseline",
    .options =
        (const struct option_spec[]){
            { "dry-run", 'n', NULL, "Show the plan and store nothing" },
            { "replace", 0, NULL, "Where the run has other files at a step, put these in their place" },
            { "strict", 0, NULL, "Fail if any save had to be skipped" },
            OPTIONS_OF_IMPORTER,
            { 0 },
        },
    .patient = true,
    .run = run_import,
};
