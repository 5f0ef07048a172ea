#include <string.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/ui/plot.h"
#include "clients/cli/ui/views.h"

enum {
    WIDEST_PLOT = 160,
    DEFAULT_ROWS = 12,
};

static enum rc copy_out(void *context, const struct fetch_response *response, const void *bytes, size_t length,
                        struct err *err)
{
    (void)context;
    (void)response;
    return fwrite(bytes, 1, length, stdout) == length ? RC_OK : err_errno(err, "write to standard output");
}

static const char *series_path(const struct cli *cli, const char *path)
{
    static const char *const passed_on[] = { "from", "to", "attempt", "points" };
    for (size_t i = 1; i < cli->operands.count; i++)
        path = api_query(cli->arena, path, "name", cli_operand(cli, i));
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        path = api_query(cli->arena, path, passed_on[i], cli_value(cli, passed_on[i]));
    return path;
}

static enum rc list_names(const struct cli *cli, const char *path, struct err *err)
{
    json_t *names = NULL;
    if (api_list(&cli->api, cli->arena, path, 0, &names, err))
        return err->code;
    if (view_wanted(cli, names, "this run has no metrics yet"))
        view_members(cli->arena, names, "NAME,>POINTS,>LAST,>MIN,>MAX", "name,count,last,min,max");
    return RC_OK;
}

static enum rc plot_series(const struct cli *cli, const char *path, struct err *err)
{
    size_t columns = min_u64(max_u64(term_columns(stdout), 40), WIDEST_PLOT) - PLOT_MARGIN_COLUMNS - 1;
    int64_t rows = DEFAULT_ROWS;
    json_t *reply = NULL;
    if (!cli->json && !cli_flag(cli, "points"))
        path = api_query(cli->arena, path, "points", show_int(cli->arena, (int64_t)columns * 4));
    if (cli_number(cli, "height", 3, 200, &rows, err) || api_get(&cli->api, cli->arena, path, &reply, err))
        return err->code;
    if (cli_print_json(cli, reply))
        return RC_OK;
    for (size_t i = 1; i < cli->operands.count; i++) {
        const json_t *points = json_object_get(json_object_get(reply, "series"), cli_operand(cli, i));
        if (!json_array_size(points)) {
            err_set(err, RC_NOT_FOUND, "there are no points of '%s'", cli_operand(cli, i));
            return err_hint(err, "`ckpt metrics %s` lists the names", cli_operand(cli, 0));
        }
        if (i > 1)
            (void)putchar('\n');
        plot_print(cli->arena, cli_operand(cli, i), points, columns, (size_t)rows, cli_flag(cli, "log"));
    }
    return RC_OK;
}

static enum rc run_metrics(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN, &target, err))
        return err->code;
    const char *path = series_path(cli, arena_printf(cli->arena, "%s/metrics", target.path));
    bool chooses_points = cli_flag(cli, "from") || cli_flag(cli, "to") || cli_flag(cli, "points");
    if (chooses_points && cli->operands.count == 1 && !cli_flag(cli, "csv"))
        return cli_misuse(cli, err, "--from, --to and --points go with a metric's NAME, or with --csv");
    if (!cli_flag(cli, "csv"))
        return cli->operands.count > 1 ? plot_series(cli, path, err) : list_names(cli, path, err);
    struct fetch_response response = { 0 };
    struct fetch_request request = { .url = api_query(cli->arena, path, "format", "csv"), .on_body = copy_out };
    return api_exchange(&cli->api, cli->arena, request, &response, err);
}

static enum rc run_score(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    json_t *scores = NULL;
    json_t *checkpoint = NULL;
    struct strings pairs = { cli->operands.items + 1, cli->operands.count - 1 };
    if (target_parse(cli, cli_operand(cli, 0), TARGET_REF, &target, err) || cli_metrics(cli, &pairs, &scores, err) ||
        target_call(cli, &target, "POST", "/metrics", scores, &checkpoint, err))
        return err->code;
    cli_report(cli, checkpoint, "Scored %s: %s", checkpoint_label(cli->arena, checkpoint),
               show_value(cli->arena, scores));
    return RC_OK;
}

const struct command metrics_command = {
    .name = "metrics",
    .operands = "PROJECT/RUN [NAME...]",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "List a run's metrics, or plot them",
    .details =
        "Without a NAME, lists the metrics with their last, lowest and highest values. With names, draws each curve; "
        "a long one is thinned in a way that keeps its spikes.",
    .examples = "ckpt metrics tinylm/baseline\nckpt metrics tinylm/baseline loss val_loss --from 1000 --log\n"
                "ckpt metrics tinylm/baseline --csv > curves.csv",
    .options =
        (const struct option_spec[]){
            { "from", 0, "STEP", "Start at this step" },
            { "to", 0, "STEP", "End at this step" },
            { "attempt", 0, "NAME", "Only this attempt's points" },
            { "points", 0, "N", "Thin each curve to N points" },
            { "log", 0, NULL, "Use a logarithmic scale" },
            { "height", 0, "ROWS", "The height of a plot (default 12)" },
            { "csv", 0, NULL, "Print the points as CSV" },
            { 0 },
        },
    .run = run_metrics,
};

const struct command score_command = {
    .name = "score",
    .operands = "PROJECT/RUN@REF NAME=VALUE...",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .summary = "Record evaluation results for a checkpoint",
    .details = "Scores can move `best`. REF is a step, a tag or an id: `latest` may have moved since you evaluated it.",
    .examples = "ckpt score tinylm/baseline@1000 mmlu=0.41 gsm8k=0.12",
    .run = run_score,
};
