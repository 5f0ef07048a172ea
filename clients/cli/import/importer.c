#include "clients/cli/import/importer.h"

#include <string.h>

#include "clients/cli/import/adopt.h"
#include "clients/cli/import/glance.h"
#include "clients/cli/ui/views.h"
#include "common/names.h"

enum {
    /* A smaller file is as quickly sent whole, and judged then. */
    LEAST_GLANCED_BYTES = 8 << 20
};

enum rc importer_start(struct importer *importer, const struct cli *cli, const struct scout *scout, const char *name,
                       struct err *err)
{
    *importer = (struct importer){
        .scout = scout,
        .uploader = { .api = &cli->api, .target = &importer->target, .jobs = JOBS_DEFAULT },
        .ledger = { .arena = cli->arena, .attempt = cli_value(cli, "attempt") },
        .presence = { cli->arena, &cli->api, &importer->target },
        .attempt = cli_value(cli, "attempt"),
        .dry_run = cli_flag(cli, "dry-run"),
        .replace = cli_flag(cli, "replace"),
        .force = cli_flag(cli, "force"),
    };
    logs_start(&importer->logs, cli->arena, scout, &importer->target);
    if (target_parse(cli, name, TARGET_RUN, &importer->target, err) ||
        cli_number(cli, "jobs", 1, JOBS_MOST, &importer->uploader.jobs, err))
        return err->code;
    return ledger_load(&importer->ledger, &cli->api, &importer->target, err);
}

enum rc importer_send_heartbeats(struct importer *importer, struct heartbeats *heartbeats, struct err *err)
{
    const struct entry *tip = &importer->ledger.tip;
    importer->presence.heartbeats = heartbeats;
    if (importer->presence.attempt || !importer->ledger.had_heartbeats || !tip->source ||
        (importer->attempt && !text_equal(importer->attempt, tip->attempt)))
        return RC_OK;
    return presence_enter(&importer->presence, tip->attempt, err);
}

bool importer_has_new_attempt(const struct importer *importer)
{
    const struct ledger *ledger = &importer->ledger;
    if (!importer->attempt || importer->replace)
        return false;
    for (size_t i = ledger->count; i-- > 0;)
        if (text_equal(ledger->entries[i].attempt, importer->attempt))
            return false;
    return ledger->count > 0;
}

struct pass importer_pass(struct importer *importer, struct arena *arena, const json_t *surveyed_run)
{
    struct pass pass = { arena, importer, .survey = survey_gather(arena, importer->scout, surveyed_run) };
    numbering_start(&importer->numbering, &importer->ledger, &pass.survey);
    return pass;
}

static json_t *manifest_of(struct arena *arena, const struct candidate *candidate, const char *attempt)
{
    return arena_json(arena, json_pack("{s:s*,s:s,s:o}", "attempt", attempt, "kind",
                                       candidate->crash ? "crash" : "regular", "meta", ledger_meta(arena, candidate)));
}

/* Enters the candidate as if it were saved, so that its copies are seen for what they are. */
static enum rc pretend_to_save(struct importer *importer, struct arena *arena, struct candidate *candidate, bool rewind,
                               struct err *err)
{
    if ((!importer->attempt && presence_announce(&importer->presence, err)) ||
        (candidate->files.count == 1 && local_hash(&candidate->files, 1, err)))
        return err->code;
    json_t *checkpoint =
        manifest_of(arena, candidate, importer->attempt ? importer->attempt : importer->ledger.tip.attempt);
    json_object_set_new(checkpoint, "step", json_integer(candidate->step));
    ledger_add(&importer->ledger, checkpoint, rewind);
    return RC_OK;
}

static enum rc send_logs(const struct pass *pass, const char *attempt, struct err *err)
{
    struct importer *importer = pass->importer;
    const struct log_delivery delivery = { attempt, importer->numbering.unit, importer->ledger.tip.step,
                                           importer->ledger.logs, importer->job_is_running };
    return logs_send(&importer->logs, &pass->survey, &delivery, err);
}

enum rc importer_send_logs(struct pass *pass, struct err *err)
{
    const struct importer *importer = pass->importer;
    return importer->dry_run || !importer->has_taken ? RC_OK : send_logs(pass, importer->attempt, err);
}

/* Retention acts on every save, so the rule for `best` has to be there before a second checkpoint is. An early save may
 * not show it yet, but the newest does. */
static enum rc seek_best(struct pass *pass, struct arena *arena, struct err *err)
{
    struct importer *importer = pass->importer;
    struct ledger *ledger = &importer->ledger;
    if (pass->sought_best || !ledger->count)
        return RC_OK;
    pass->sought_best = true;
    if (adopt_best(ledger, &importer->uploader, ledger->job_best, &importer->adopted_best, err))
        return err->code;
    for (size_t i = pass->survey.count, tries = 0; i-- > 0 && tries < 3 && !ledger->has_best;) {
        const struct local_file *record = candidate_file(&pass->survey.items[i], "record");
        tries += record != NULL;
        if (record && adopt_best(ledger, &importer->uploader, glance_for_best(&importer->uploader, arena, record),
                                 &importer->adopted_best, err))
            return err->code;
    }
    return RC_OK;
}

/* What a log says of this very save, and what a single file says of itself, count before any curve's points. */
static enum rc find_scores(struct importer *importer, struct arena *arena, struct candidate *candidate,
                           json_t *manifest, struct err *err)
{
    json_t *inside = NULL;
    if (candidate->files.count == 1 &&
        upload_look_inside(&importer->uploader, arena, candidate->files.items, true, &inside, err))
        return err->code;
    json_t *scores = json_object();
    json_object_set_new(manifest, "metrics", scores);
    json_object_update(scores, json_object_get(candidate->surveyed, "metrics"));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(inside, "metrics"), name, value) {
        AUTO_ERR struct err refusal = { 0 };
        if (!text_equal(name, "step") && !text_equal(name, "time") && name_check_metric(name, &refusal) == RC_OK)
            json_object_set(scores, name, value);
    }
    return RC_OK;
}

/* A warning about the run comes with every save, and is shown once. */
static void note_reply(struct pass *pass, json_t *checkpoint, struct decision *decision)
{
    json_t *warnings = json_array();
    json_t *new_warnings = json_array();
    decision->doubts = arena_json(pass->arena, json_incref(json_object_get(checkpoint, "doubts")));
    decision->warnings = arena_json(pass->arena, warnings);
    json_array_extend(warnings, json_object_get(checkpoint, "warnings"));
    const char *superseded = view_successor(pass->arena, checkpoint);
    if (superseded)
        json_array_append_new(warnings, json_from_text(superseded));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        if (logs_is_news(&pass->importer->logs, json_string_value(json_array_get(warnings, i))))
            json_array_append(new_warnings, json_array_get(warnings, i));
    json_array_extend(warnings, json_object_get(ledger_found(checkpoint), "warnings"));
    json_object_set_new(checkpoint, "warnings", new_warnings);
    show_doubts(checkpoint);
}

/* A job that went back has a new attempt: the one that it has opened itself, if it did so, or else one of ours. */
static enum rc name_new_attempt(struct importer *importer, const struct candidate *candidate, const char **out,
                                struct err *err)
{
    struct running_job job;
    if (presence_find_job(&importer->presence, &job, err))
        return err->code;
    bool has_opened = job.opened && !importer->attempt && !text_equal(job.attempt, importer->ledger.tip.attempt);
    *out = has_opened
               ? job.attempt
               : arena_printf(importer->ledger.arena, "watch-%lld", (long long)candidate->first_written_ns / 1000000);
    return RC_OK;
}

/* A name that the run had before a rename opens no attempt, and a watcher must last as long as its job. Call this only
 * after presence_leave, since the thread of heartbeats reads the target until then. */
static enum rc follow_rename(struct importer *importer, struct arena *arena, struct err *err)
{
    struct target *target = &importer->target;
    json_t *run = NULL;
    if (!importer->presence.heartbeats)
        return RC_OK;
    if (api_get(importer->uploader.api, arena, target->path, &run, err))
        return rc_status(err->code) == 404 ? RC_OK : err->code;
    const char *name = member_text(run, "run");
    if (text_equal(name, target->run))
        return RC_OK;
    term_notice("%s was renamed, so the saves go to %s/%s", target->name, target->project, name);
    return target_set_run(importer->ledger.arena, target, name, err);
}

/* The logs go before the checkpoint, so that retention knows its score, and because a second import skips a step that
 * exists, and would never add its history. */
static enum rc save(struct pass *pass, struct arena *arena, struct candidate *candidate, struct decision *decision,
                    struct err *err)
{
    struct importer *importer = pass->importer;
    struct ledger *ledger = &importer->ledger;
    bool rewind = decision->verdict == VERDICT_REWIND;
    const char *attempt = decision->attempt ? decision->attempt : importer->attempt;
    if ((rewind && !importer_has_new_attempt(importer) && name_new_attempt(importer, candidate, &attempt, err)) ||
        (!attempt && presence_announce(&importer->presence, err)) ||
        upload_files(&importer->uploader, &candidate->files, err))
        return err->code;
    if (rewind) {
        presence_leave(&importer->presence);
        logs_start_over(&importer->logs);
        if (follow_rename(importer, arena, err))
            return err->code;
    }
    numbering_note(&importer->numbering, candidate);
    int64_t history_from =
        rewind ? 0 : (int64_t)min_u64((uint64_t)importer->history_sent_to, (uint64_t)candidate->step);
    json_t *manifest = manifest_of(arena, candidate, attempt);
    json_t *checkpoint = NULL;
    if (seek_best(pass, arena, err) || send_logs(pass, rewind ? attempt : importer->attempt, err) ||
        logs_send_history(&importer->logs, candidate, attempt, history_from, err) ||
        find_scores(importer, arena, candidate, manifest, err))
        return err->code;
    json_object_set_new(json_object_get(json_object_get(manifest, "meta"), "imported"), "logs",
                        logs_signatures(&importer->logs));
    if (upload_commit(&importer->uploader, arena, &candidate->files, candidate->step, manifest,
                      decision->verdict == VERDICT_REPLACE, &checkpoint, err))
        return err->code;
    ledger_add(ledger, checkpoint, rewind);
    importer->history_sent_to = candidate->step;
    if (rewind && importer->attempt)
        importer->attempt = attempt;

    const json_t *found = ledger_found(checkpoint);
    const json_t *rule_before = importer->adopted_best;
    if (adopt_best(ledger, &importer->uploader, json_object_get(found, "best"), &importer->adopted_best, err))
        return err->code;
    bool is_visitor = json_is_true(json_object_get(checkpoint, "visitor"));
    if (importer->adopted_best != rule_before && !is_visitor) /* they were about the rule that the run no longer has */
        json_object_del(checkpoint, "warnings");
    note_reply(pass, checkpoint, decision);
    if (!is_visitor && !decision->attempt &&
        presence_enter(&importer->presence, member_text(checkpoint, "attempt"), err))
        return err->code;
    return adopt_config(ledger, &importer->uploader, json_object_get(found, "config"), err);
}

static enum rc decide_and_save(struct pass *pass, const struct deciding *deciding, struct decision *out,
                               struct err *err)
{
    struct importer *importer = pass->importer;
    struct local_files *files = &deciding->candidate->files;
    if (local_hold(deciding->arena, files, err) ||
        (!importer->force &&
         glance_for_damage(&importer->uploader, files, importer->dry_run ? 0 : LEAST_GLANCED_BYTES, err)) ||
        decide(deciding, out, err))
        return err->code;
    if (out->verdict > VERDICT_REWIND)
        return RC_OK;
    if (importer->dry_run)
        return pretend_to_save(importer, deciding->arena, deciding->candidate, out->verdict == VERDICT_REWIND, err);
    return save(pass, deciding->arena, deciding->candidate, out, err);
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
static bool settle_early(struct pass *pass, struct candidate *candidate, bool live, struct decision *out)
{
    const struct importer *importer = pass->importer;
    const struct entry *entry = ledger_same(&importer->ledger, candidate, NULL);
    if (entry && !(live && decide_is_reached_again(&importer->ledger, candidate, entry))) {
        *out = decide_same(pass->arena, candidate, entry);
        return true;
    }
    if (!pass->writers)
        pass->writers = writers_find(pass->arena, importer->scout->folder);
    const struct local_file *open = writers_hold(pass->writers, &candidate->files);
    const char *torn = importer->force ? NULL : candidate->torn;
    if (candidate->unreadable)
        *out = (struct decision){ .verdict = VERDICT_UNREADABLE, .note = candidate->unreadable };
    else if (open)
        *out = (struct decision){ .verdict = VERDICT_BUSY,
                                  .note = arena_printf(pass->arena, "%s is open for writing", open->path) };
    else
        *out = (struct decision){ .verdict = VERDICT_TORN, .note = candidate->files.count ? torn : "it is empty" };
    return out->note != NULL;
}

static enum rc settle(struct pass *pass, struct candidate *candidate, bool live, struct decision *out, struct err *err)
{
    struct importer *importer = pass->importer;
    AUTO_ARENA struct arena *arena = arena_new();
    const struct deciding deciding = {
        .arena = arena,
        .ledger = &importer->ledger,
        .numbering = &importer->numbering,
        .uploader = &importer->uploader,
        .candidate = candidate,
        .live = live,
        .opens_attempt = importer_has_new_attempt(importer),
        .dry_run = importer->dry_run,
        .replace = importer->replace,
    };
    if (decide_and_save(pass, &deciding, out, err)) {
        if (!blame_candidate(err, &out->verdict))
            return err->code;
        out->note = err->message;
    }
    out->note = arena_strdup(pass->arena, out->note);
    return RC_OK;
}

enum rc importer_take(struct pass *pass, struct candidate *candidate, bool live, struct decision *out, struct err *err)
{
    struct importer *importer = pass->importer;
    if (!settle_early(pass, candidate, live, out) && settle(pass, candidate, live, out, err))
        return err->code;
    if (out->verdict < VERDICT_DIFFERS) {
        importer->has_taken = true;
        numbering_note(&importer->numbering, candidate);
    }
    /* The logs are then another attempt's, and would give their scores to this one's checkpoints. */
    if (out->verdict == VERDICT_DIFFERS && importer->ledger.tip.step < INT64_MAX)
        importer->logs.from = importer->ledger.tip.step + 1;
    return RC_OK;
}
