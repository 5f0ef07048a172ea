#include "clients/cli/import/importer.h"

#include <string.h>

#include "clients/cli/import/history.h"
#include "clients/cli/import/torn.h"
#include "common/names.h"

enum rc importer_start(struct importer *importer, const struct cli *cli, struct err *err)
{
    *importer = (struct importer){
        .cli = cli,
        .folder = cli_operand(cli, 0),
        .uploader = { .api = &cli->api, .target = &importer->target, .jobs = JOBS_DEFAULT },
        .ledger.arena = cli->arena,
        .attempt = cli_value(cli, "attempt"),
        .dry_run = cli_flag(cli, "dry-run"),
        .replace = cli_flag(cli, "replace"),
        .force = cli_flag(cli, "force"),
    };
    if (target_parse(cli, cli_operand(cli, 1), TARGET_RUN, &importer->target, err) ||
        cli_number(cli, "jobs", 1, JOBS_MOST, &importer->uploader.jobs, err) ||
        cli_number(cli, "ranks", 1, INT32_MAX, &importer->ranks, err) ||
        (importer->attempt && name_check_attempt(importer->attempt, err)))
        return err->code;
    return ledger_load(&importer->ledger, &cli->api, &importer->target, err);
}

/* A crash save or a `best` may rightly hold less than the regular saves around it. */
static bool sets_the_norm(const struct candidate *candidate)
{
    return candidate->step_is_named && !candidate->alias && !candidate->crash;
}

static void find_later_shapes(const struct pass *pass, size_t index, struct neighbours *neighbours)
{
    size_t found = 0;
    for (size_t i = index + 1; i < pass->survey.count && found < COUNT_OF(neighbours->after); i++) {
        const struct candidate *later = &pass->survey.items[i];
        if (!pass->torn[i] && sets_the_norm(later) && later->is_folder == pass->survey.items[index].is_folder)
            neighbours->after[found++] = torn_shape(pass->arena, &later->files);
    }
}

static void judge_wholeness(const struct importer *importer, struct pass *pass)
{
    const struct ledger *ledger = &importer->ledger;
    const json_t *last_whole[2] = { NULL, NULL }; /* of loose files, and of folders */
    pass->torn = ARENA_NEW(pass->arena, const char *, pass->survey.count);
    for (size_t i = 0; i < pass->survey.count && !importer->force; i++)
        if (!ledger_same(ledger, &pass->survey.items[i], NULL))
            pass->torn[i] = torn_by_itself(pass->arena, &pass->survey.items[i]);
    for (size_t i = 0; i < pass->survey.count && !importer->force; i++) {
        const struct candidate *candidate = &pass->survey.items[i];
        if (pass->torn[i] || !(sets_the_norm(candidate) || candidate->is_folder))
            continue;
        struct neighbours neighbours = { .before = last_whole[candidate->is_folder], .ranks = importer->ranks };
        if (!neighbours.before && ledger->tip.step < candidate->step) /* the job may keep only its newest */
            neighbours.before = ledger->tip_shape;
        find_later_shapes(pass, i, &neighbours);
        if (!ledger_same(ledger, candidate, NULL))
            pass->torn[i] = torn_beside(pass->arena, candidate, &neighbours);
        if (!pass->torn[i] && sets_the_norm(candidate))
            last_whole[candidate->is_folder] = torn_shape(pass->arena, &candidate->files);
    }
}

static json_t *manifest_of(struct arena *arena, const struct candidate *candidate, const char *attempt)
{
    return arena_json(arena, json_pack("{s:s*,s:s,s:o}", "attempt", attempt, "kind",
                                       candidate->crash ? "crash" : "regular", "meta", ledger_meta(arena, candidate)));
}

/* Enters the candidate as if it were saved, so that its copies are seen for what they are. */
static enum rc pretend_to_save(struct importer *importer, struct arena *arena, struct candidate *candidate,
                               struct err *err)
{
    if (candidate->files.count == 1 && local_hash(&candidate->files, 1, err))
        return err->code;
    json_t *checkpoint = manifest_of(arena, candidate, importer->ledger.tip.attempt);
    json_object_set_new(checkpoint, "step", json_integer(candidate->step));
    ledger_add(&importer->ledger, checkpoint, false);
    return RC_OK;
}

static enum rc adopt_config(struct importer *importer, struct arena *arena, const struct candidate *candidate,
                            const json_t *checkpoint, struct err *err)
{
    json_t *config = importer->ledger.has_config ? NULL : history_config(arena, candidate, checkpoint);
    if (!config)
        return RC_OK;
    /* The job itself may have set one since we last looked. */
    json_t *run = NULL;
    AUTO_JSON json_t *body = json_pack("{s:O}", "config", config);
    if (api_get(importer->uploader.api, arena, importer->target.path, &run, err) ||
        (!json_object_size(json_object_get(run, "config")) &&
         api_call(importer->uploader.api, arena, "PATCH", importer->target.path, body, NULL, err)))
        return err->code;
    importer->ledger.has_config = true;
    return RC_OK;
}

/* The history goes before the checkpoint: a second import skips a step that exists, and would never add it. */
static enum rc save(struct importer *importer, struct arena *arena, struct candidate *candidate,
                    const struct decision *decision, struct err *err)
{
    bool rewind = decision->verdict == VERDICT_REWIND;
    const char *attempt = decision->attempt ? decision->attempt : importer->attempt;
    if (rewind)
        attempt = arena_printf(importer->cli->arena, "watch-%lld", (long long)candidate->first_written_ns / 1000000);
    struct history history = { 0 };
    if (upload_files(&importer->uploader, &candidate->files, err) ||
        history_read(&importer->uploader, arena, candidate, rewind ? 0 : importer->history_sent_to, &history, err) ||
        history_send(&importer->uploader, arena, &history, attempt, err))
        return err->code;

    json_t *manifest = manifest_of(arena, candidate, attempt);
    json_t *checkpoint = NULL;
    json_object_set(manifest, "metrics", history.metrics);
    if (upload_commit(&importer->uploader, arena, &candidate->files, candidate->step, manifest,
                      decision->verdict == VERDICT_REPLACE, &checkpoint, err))
        return err->code;
    ledger_add(&importer->ledger, checkpoint, rewind);
    importer->history_sent_to = candidate->step;
    if (rewind && importer->attempt)
        importer->attempt = attempt;
    return adopt_config(importer, arena, candidate, checkpoint, err);
}

static enum rc decide_and_save(struct importer *importer, const struct deciding *deciding, struct decision *out,
                               struct err *err)
{
    if (local_hold(deciding->arena, &deciding->candidate->files, err) || decide(deciding, out, err))
        return err->code;
    if (out->verdict > VERDICT_REWIND)
        return RC_OK;
    if (importer->dry_run)
        return pretend_to_save(importer, deciding->arena, deciding->candidate, err);
    return save(importer, deciding->arena, deciding->candidate, out, err);
}

/* False if the error would meet any other candidate too. */
static bool blame_candidate(const struct err *err, enum verdict *out)
{
    if (rc_status(err->code) == 422 && err->code != RC_DIGEST_MISMATCH)
        *out = VERDICT_TORN;
    else if (err->code == RC_PRECONDITION_FAILED)
        *out = VERDICT_BUSY;
    else if (err->code == RC_CONFLICT)
        *out = VERDICT_DIFFERS;
    else if (err->code == RC_IO || err->code == RC_DIGEST_MISMATCH || err->code == RC_TOO_LARGE ||
             err->code == RC_BAD_PATH)
        *out = VERDICT_UNREADABLE;
    else
        return false;
    return true;
}

/* What can be told without reading the files through. */
static bool settle_early(const struct importer *importer, struct pass *pass, size_t index, struct decision *out)
{
    struct candidate *candidate = &pass->survey.items[index];
    const struct entry *entry = ledger_same(&importer->ledger, candidate, NULL);
    if (entry) {
        *out = decide_same(pass->arena, candidate, entry);
        return true;
    }
    if (!pass->torn) {
        pass->writers = writers_find(pass->arena, importer->folder);
        judge_wholeness(importer, pass);
    }
    const struct local_file *open = writers_hold(pass->writers, &candidate->files);
    if (candidate->unreadable)
        *out = (struct decision){ .verdict = VERDICT_UNREADABLE, .note = candidate->unreadable };
    else if (open)
        *out = (struct decision){ .verdict = VERDICT_BUSY,
                                  .note = arena_printf(pass->arena, "%s is open for writing", open->path) };
    else
        *out = (struct decision){ .verdict = VERDICT_TORN,
                                  .note = candidate->files.count ? pass->torn[index] : "it is empty" };
    return out->note != NULL;
}

enum rc importer_take(struct importer *importer, struct pass *pass, size_t index, bool live, struct decision *out,
                      struct err *err)
{
    if (settle_early(importer, pass, index, out))
        return RC_OK;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct deciding deciding = {
        .arena = arena,
        .ledger = &importer->ledger,
        .uploader = &importer->uploader,
        .candidate = &pass->survey.items[index],
        .live = live,
        .dry_run = importer->dry_run,
        .replace = importer->replace,
    };
    if (decide_and_save(importer, &deciding, out, err)) {
        if (!blame_candidate(err, &out->verdict))
            return err->code;
        out->note = err->message;
    }
    out->note = arena_strdup(pass->arena, out->note);
    return RC_OK;
}

json_t *importer_describe(const struct importer *importer, struct arena *arena, const struct candidate *candidate,
                          const struct decision *decision)
{
    static const char *const results[] = {
        [VERDICT_SAVE] = "saved",      [VERDICT_REPLACE] = "replaced",  [VERDICT_REWIND] = "saved",
        [VERDICT_PRESENT] = "present", [VERDICT_COPY] = "copy",         [VERDICT_GONE] = "gone",
        [VERDICT_DIFFERS] = "differs", [VERDICT_TORN] = "torn",         [VERDICT_BUSY] = "busy",
        [VERDICT_NO_STEP] = "no_step", [VERDICT_UNREADABLE] = "failed",
    };
    const char *result = results[decision->verdict];
    if (importer->dry_run && decision->verdict <= VERDICT_REWIND)
        result = decision->verdict == VERDICT_REPLACE ? "would_replace" : "would_save";
    const char *note =
        decision->verdict == VERDICT_REWIND ? "the job went back, so a new attempt starts here" : decision->note;
    return arena_json(arena,
                      json_pack("{s:o,s:o,s:s,s:I,s:I,s:s,s:o}", "name", json_from_text(candidate->name), "step",
                                candidate->step < 0 ? json_null() : json_integer(candidate->step), "kind",
                                candidate->crash ? "crash" : "regular", "files", (json_int_t)candidate->files.count,
                                "size", (json_int_t)local_total_bytes(&candidate->files), "result", result, "note",
                                json_from_text(note)));
}
