#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "clients/cli/commands/commands.h"
#include "clients/cli/target.h"
#include "clients/cli/transfer/batch.h"
#include "clients/cli/transfer/download.h"
#include "clients/cli/ui/views.h"
#include "common/names.h"
#include "common/patterns.h"

/* The server's hints speak of routes. */
static enum rc hint_in_commands(struct arena *arena, const struct target *target, struct err *err)
{
    if (err->code == RC_CAST_OVERFLOW)
        return err_hint(err, "choose a --dtype with a wider range or none, or leave the tensor out with --drop %s",
                        shell_quote(arena, member_text(err->detail, "tensor")));
    if (err->code != RC_SLIMMED)
        return err->code;
    return err_hint(err, "`ckpt pull %s@%s` gets all that is left, and --weights the weights under either id",
                    target->name, member_text(err->detail, "slimmed_to"));
}

/* An old id still lists the files that it has lost. Asking for one fails before the others are fetched. */
static enum rc check_survivors(struct arena *arena, const struct file_filter *filter, const json_t *checkpoint,
                               struct err *err)
{
    const char *slim_id = json_member_text(checkpoint, "slimmed_to");
    json_t *lost = arena_json(arena, json_array());
    size_t index = 0;
    json_t *path = NULL;
    json_array_foreach (json_object_get(checkpoint, "dropped_files"), index, path)
        if (json_is_string(path) && file_filter_passes(filter, json_string_value(path)))
            json_array_append(lost, path);
    if (!slim_id || !json_array_size(lost))
        return RC_OK;
    err_set(err, RC_SLIMMED, "%s was slimmed to %s, and has lost %s", checkpoint_label(arena, checkpoint), slim_id,
            view_paths(arena, lost));
    err_detail(err, "slimmed_to", json_from_text(slim_id));
    return err->code;
}

/* A job that finds an optimizer beside the weights loads it, whichever step it is of. */
static void warn_of_leftovers(struct arena *arena, const json_t *checkpoint, const char *folder)
{
    json_t *found = arena_json(arena, json_array());
    size_t index = 0;
    json_t *path = NULL;
    json_array_foreach (json_object_get(checkpoint, "dropped_files"), index, path)
        if (json_is_string(path) && access(arena_printf(arena, "%s/%s", folder, json_string_value(path)), F_OK) == 0)
            json_array_append(found, path);
    if (json_array_size(found))
        term_line(stderr, STYLE_NOTICE, "%s had %s already, which may be of another checkpoint", folder,
                  view_paths(arena, found));
}

static enum rc choose_files(const struct cli *cli, const char *route, const json_t *checkpoint, struct downloads *out,
                            struct err *err)
{
    const struct file_filter filter =
        file_filter_new(cli->arena, cli_values(cli, "include"), cli_values(cli, "exclude"));
    const json_t *files = json_object_get(checkpoint, "files");
    if (check_survivors(cli->arena, &filter, checkpoint, err))
        return err->code;
    out->items = ARENA_NEW(cli->arena, struct download, json_array_size(files));
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        const char *path = member_text(file, "path");
        if (!file_filter_passes(&filter, path))
            continue;
        struct download *download = &out->items[out->count++];
        download->path = path;
        download->route = arena_printf(cli->arena, "%s/files/%s", route, percent_encode(cli->arena, path, true));
        download->size = (uint64_t)member_int(file, "size");
        if (download->size > INT64_MAX || digest_parse(member_text(file, "sha256"), &download->digest, err))
            return err_set(err, RC_BAD_CONTENT, "the server lists '%s' without a valid size and digest", path);
    }
    if (out->count)
        return RC_OK;
    err_set(err, RC_NO_FILE, "no file of %s is chosen", checkpoint_label(cli->arena, checkpoint));
    return err_hint(err, "`ckpt ls %s/%s@%s` lists them", member_text(checkpoint, "project"),
                    member_text(checkpoint, "run"), member_text(checkpoint, "id"));
}

/* In capitals, as safetensors spells it; NULL for none. */
static const char *chosen_dtype(const struct cli *cli)
{
    char *dtype = arena_strdup(cli->arena, cli_value(cli, "dtype"));
    for (char *letter = dtype; letter && *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return dtype;
}

/* A DEST that ends in .safetensors names the file itself. */
static struct download *choose_weights(const struct cli *cli, const char *route, const char **folder)
{
    struct download *download = ARENA_NEW(cli->arena, struct download, 1);
    *download = (struct download){ .path = "model.safetensors", .size = SIZE_UNKNOWN };
    download->route = arena_printf(cli->arena, "%s/weights.safetensors", route);
    download->route = api_query(cli->arena, download->route, "file", cli_value(cli, "file"));
    download->route = api_query(cli->arena, download->route, "key", cli_value(cli, "key"));
    download->route = api_query(cli->arena, download->route, "dtype", chosen_dtype(cli));
    struct strings drops = cli_values(cli, "drop");
    for (size_t i = 0; i < drops.count; i++)
        download->route = api_query(cli->arena, download->route, "drop", drops.items[i]);
    if (text_ends(*folder, ".safetensors")) {
        download->path = path_base(*folder);
        *folder =
            download->path == *folder ? "." : arena_strndup(cli->arena, *folder, (size_t)(download->path - *folder));
    }
    return download;
}

static enum rc check_options(const struct cli *cli, struct err *err)
{
    bool weights = cli_flag(cli, "weights");
    if (weights && (cli_flag(cli, "include") || cli_flag(cli, "exclude")))
        return cli_misuse(cli, err,
                          "--include and --exclude choose files; with --weights, use --file, --key or --drop");
    if (!weights && (cli_flag(cli, "file") || cli_flag(cli, "key") || cli_flag(cli, "drop")))
        return cli_misuse(cli, err, "--file, --key and --drop go with --weights");
    if (!weights && cli_flag(cli, "dtype"))
        return cli_misuse(cli, err, "--dtype goes with --weights");
    return text_equal(cli_operand(cli, 1), "") ? cli_misuse(cli, err, "DEST is empty") : RC_OK;
}

static enum rc run_pull(struct cli *cli, struct err *err)
{
    const char *place = cli->operands.count > 1 ? cli_operand(cli, 1) : ".";
    const char *folder = place;
    struct target target = { 0 };
    struct downloads downloads = { 0 };
    int64_t jobs = JOBS_DEFAULT;
    json_t *checkpoint = NULL;
    if (target_parse(cli, cli_operand(cli, 0), TARGET_RUN | TARGET_REF, &target, err) || check_options(cli, err) ||
        cli_number(cli, "jobs", 1, JOBS_MOST, &jobs, err) || target_resolve(cli, &target, &checkpoint, err))
        return err->code;
    const char *route = target_checkpoint_path(cli->arena, &target, member_text(checkpoint, "id"), "");
    bool weights = cli_flag(cli, "weights");
    if (weights)
        downloads = (struct downloads){ .items = choose_weights(cli, route, &folder), .count = 1 };
    if ((!weights && choose_files(cli, route, checkpoint, &downloads, err)) ||
        download_all(&cli->api, &downloads, folder, jobs, err))
        return hint_in_commands(cli->arena, &target, err);

    warn_of_doubts(checkpoint);
    if (!weights) {
        tell_of_slimming(cli->arena, checkpoint);
        warn_of_leftovers(cli->arena, checkpoint, folder);
    }
    size_t kept = 0;
    for (size_t i = 0; i < downloads.count; i++)
        kept += downloads.items[i].up_to_date;
    cli_report(cli, checkpoint, "Pulled %s to %s: %s, %s received%s", checkpoint_label(cli->arena, checkpoint), place,
               downloads.count == 1 ? downloads.items[0].path : show_count(cli->arena, downloads.count, "file"),
               show_size(cli->arena, (int64_t)downloads.received_bytes),
               kept ? arena_printf(cli->arena, ", %zu already there", kept) : "");
    return RC_OK;
}

const struct command pull_command = {
    .name = "pull",
    .operands = "PROJECT/RUN[@REF] [DEST]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "Download a checkpoint into a folder",
    .details =
        "DEST defaults to the current folder. Files gather in DEST/.ckpt-partial, and none is put in place until all "
        "have arrived and match their SHA-256. Files that are already right are not fetched, and a pull that was cut "
        "goes on where it stopped when you repeat it. After a kill, always repeat it before you load anything. Until "
        "the end, the disk holds both the old files and the new.\n"
        "Other files in DEST are left alone. So if the set of files can shrink, as with fewer ranks or a slim "
        "checkpoint, pull into an empty folder. A symbolic link in a file's place is replaced, and one in a folder's "
        "place is an error. Pulls into one folder take turns, where the file system can lock it.\n"
        "The server makes the file of --weights on request, from bytes that it verifies. That file has no recorded "
        "SHA-256, so only its length is checked here, and a repeated command starts it afresh.\n"
        "Exit status 3 means that nothing has been saved yet. It is the only one on which a job may start afresh.",
    .examples = "ckpt pull tinylm/baseline resume/\nckpt pull tinylm/baseline@best --weights best.safetensors\n"
                "ckpt pull tinylm/baseline@best --weights --dtype BF16 eval/\n"
                "ckpt pull tinylm/baseline@1000 eval/ --exclude 'optimizer*'",
    .options =
        (const struct option_spec[]){
            { "include", 0, "GLOB", "Only the files and folders that match; may be repeated" },
            { "exclude", 0, "GLOB", "Not the files and folders that match; may be repeated" },
            { "weights", 'w', NULL,
              "Only the model's weights, as DEST/model.safetensors, or as DEST if that ends in .safetensors" },
            { "file", 0, "PATH", "With --weights: the file to take them from" },
            { "key", 0, "KEY", "With --weights: the entry of that file that holds them" },
            { "drop", 0, "GLOB", "With --weights: leave out the tensors that match; may be repeated" },
            { "dtype", 0, "BF16|F16|F32", "With --weights: cast the floats on the server, as torch would" },
            OPTION_BY,
            OPTION_MODE,
            OPTION_JOBS,
            { 0 },
        },
    .patient = true,
    .run = run_pull,
};
