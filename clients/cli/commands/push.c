#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/import/survey.h"
#include "clients/cli/transfer/batch.h"
#include "clients/cli/transfer/upload.h"
#include "clients/cli/ui/views.h"
#include "common/names.h"

static bool is_folder(const char *place)
{
    struct stat status;
    return stat(place, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A folder by its real name, so that "." and "out/" have one. */
static const char *named_place(struct arena *arena, const char *place)
{
    const char *name = path_base(place);
    AUTO_FREE char *real = !*name || text_equal(name, ".") || text_equal(name, "..") ? realpath(place, NULL) : NULL;
    return real ? arena_strdup(arena, real) : place;
}

static enum rc list_files(const struct cli *cli, struct local_files *files, struct err *err)
{
    size_t count = cli->operands.count - 1;
    for (size_t i = 0; i < count; i++) {
        const char *place = cli_operand(cli, i);
        const char *path = count == 1 && is_folder(place) ? "" : path_base(named_place(cli->arena, place));
        if (local_add(cli->arena, files, place, path, err))
            return err->code;
    }
    if (!files->count)
        return cli_misuse(cli, err, "there are no files in %s", cli_operand(cli, 0));
    return local_check_paths(files, err) ? err->code : local_hold(cli->arena, files, err);
}

static enum rc find_step(const struct cli *cli, struct uploader *uploader, struct local_files *files, int64_t *step,
                         struct err *err)
{
    const char *place = cli_operand(cli, 0);
    json_t *found = NULL;
    if (*step < 0 && cli->operands.count == 2 &&
        survey_step_of(uploader, cli->arena, path_base(named_place(cli->arena, place)), is_folder(place), files, step,
                       err))
        return err->code;
    if (*step < 0 && files->count == 1 && upload_look_inside(uploader, cli->arena, files->items, true, &found, err))
        return err->code;
    if (json_is_integer(json_object_get(found, "step")))
        *step = member_int(found, "step");
    return *step < 0 ? cli_misuse(cli, err, "%s does not say which step it is: add --step N", place) : RC_OK;
}

static enum rc start_manifest(const struct cli *cli, json_t **out, struct err *err)
{
    const char *attempt = cli_value(cli, "attempt");
    const char *meta_text = cli_value(cli, "meta");
    json_t *meta = json_parse_stored(cli->arena, meta_text);
    const char *kind = cli_value(cli, "kind");
    json_t *metrics = NULL;
    struct strings pairs = cli_values(cli, "metric");
    struct strings tags = cli_values(cli, "tag");
    for (size_t i = 0; i < tags.count; i++)
        if (name_check_tag(tags.items[i], err))
            return err->code;
    if (cli_metrics(cli, &pairs, &metrics, err) || (attempt && name_check_attempt(attempt, err)))
        return err->code;
    if (kind && !text_equal(kind, "regular") && !text_equal(kind, "crash") && !text_equal(kind, "extra"))
        return cli_misuse(cli, err, "--kind is regular, crash or extra, not '%s'", kind);
    if (kind && cli_flag(cli, "crash") && !text_equal(kind, "crash"))
        return cli_misuse(cli, err, "--crash is --kind crash, so it cannot go with --kind %s", kind);
    if (!kind)
        kind = cli_flag(cli, "crash") ? "crash" : "regular";
    if (meta_text && !json_is_object(meta))
        return cli_misuse(cli, err, "--meta takes a JSON object, such as '{\"seed\": 1}'");
    *out = arena_json(cli->arena, json_pack("{s:s*,s:s,s:O,s:O*,s:o}", "attempt", attempt, "kind", kind, "metrics",
                                            metrics, "meta", meta, "tags", strings_to_json(&tags)));
    return RC_OK;
}

/* The server's hint starts with the likely cause, and then speaks of its own parameters. */
static enum rc hint_at_no_check(struct err *err)
{
    const char *end = strstr(err->hint, ". ");
    int cause_length = end ? (int)(end - err->hint) + 2 : 0;
    return err_hint(err, "%.*sNo job could resume from this; to store it anyway, add --no-check", cause_length,
                    err->hint);
}

static enum rc run_push(struct cli *cli, struct err *err)
{
    struct target target = { 0 };
    struct uploader uploader = {
        .api = &cli->api, .target = &target, .jobs = JOBS_DEFAULT, .unchecked = cli_flag(cli, "no-check")
    };
    struct local_files files = { 0 };
    int64_t step = -1;
    json_t *manifest = NULL;
    json_t *checkpoint = NULL;
    if (target_parse(cli, cli_operand(cli, cli->operands.count - 1), TARGET_RUN, &target, err) ||
        cli_number(cli, "step", 0, INT64_MAX, &step, err) ||
        cli_number(cli, "jobs", 1, JOBS_MOST, &uploader.jobs, err) || start_manifest(cli, &manifest, err) ||
        list_files(cli, &files, err))
        return err->code;
    if (find_step(cli, &uploader, &files, &step, err) || upload_files(&uploader, &files, err) ||
        upload_commit(&uploader, cli->arena, &files, step, manifest, cli_flag(cli, "replace"), &checkpoint, err)) {
        if (err->code == RC_CONFLICT)
            return err_hint(err, "add --replace to take its place, or --attempt NAME if the job was restarted");
        if (err->code == RC_DAMAGED_FILE || err->code == RC_INCOMPLETE_CHECKPOINT)
            return hint_at_no_check(err);
        return err->code;
    }
    if (text_equal(member_text(checkpoint, "health"), "nan"))
        term_notice("the weights or the optimizer hold NaN, so `latest` and `best` pass over this checkpoint");
    show_doubts(checkpoint);
    const char *superseded = view_successor(cli->arena, checkpoint);
    if (superseded)
        term_line(stderr, STYLE_NOTICE, "%s", superseded);
    cli_report(cli, checkpoint, "Saved %s: %s, %s, %s sent", checkpoint_label(cli->arena, checkpoint),
               show_count(cli->arena, files.count, "file"), show_size(cli->arena, (int64_t)local_total_bytes(&files)),
               show_size(cli->arena, (int64_t)uploader.sent_bytes));
    return RC_OK;
}

const struct command push_command = {
    .name = "push",
    .operands = "PATH... PROJECT/RUN",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .summary = "Save files or a folder as one checkpoint",
    .details =
        "A single folder gives its contents; otherwise each PATH keeps its last name. Symbolic links are followed. "
        "The checkpoint appears whole or not at all, and a file that changes meanwhile fails the push.\n"
        "Bytes that the project already has are not sent, and a push that was cut goes on where it stopped when you "
        "repeat it.",
    .examples = "ckpt push model.pt tinylm/baseline --step 1000 -m val_loss=1.92\n"
                "ckpt push out/checkpoint-500 tinylm/baseline --tag candidate\n"
                "ckpt push average.pt tinylm/baseline --step 1000 --kind extra --tag average",
    .options =
        (const struct option_spec[]){
            { "step", 's', "N", "The step. Without it: the one in the name, or inside a single file" },
            { "metric", 'm', "NAME=VALUE", "A metric of this checkpoint; may be repeated" },
            { "tag", 't', "TAG", "A tag to move here; may be repeated" },
            { "attempt", 0, "NAME", "The attempt that this belongs to (default: the run's current one)" },
            { "meta", 0, "JSON", "An object to keep with the checkpoint" },
            { "kind", 0, "KIND", "regular, crash, or extra. No job resumes from an extra, so give it a --tag" },
            { "crash", 0, NULL, "Mark it as a save made while failing" },
            { "replace", 0, NULL, "Take the place of the step's checkpoint" },
            { "no-check", 0, NULL, "Store the files without looking inside them" },
            OPTION_JOBS,
            { 0 },
        },
    .patient = true,
    .run = run_push,
};
