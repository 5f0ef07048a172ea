#include "server/registry/refs.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/names.h"
#include "server/db/attempts.h"
#include "server/db/branches.h"
#include "server/db/checkpoints.h"
#include "server/model/standing.h"
#include "server/registry/attempts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/projects.h"
#include "server/registry/runs.h"
#include "server/registry/second_look.h"
#include "server/registry/settings.h"
#include "server/registry/slim_record.h"

enum {
    SKIPPED_MAX = 100
};

enum rc step_parse(const char *text, int64_t *out, struct err *err)
{
    uint64_t step = 0;
    if (!parse_u64(text, &step) || step > INT64_MAX) {
        err_set(err, RC_BAD_REQUEST, "'%s' is not a step", text);
        return err_hint(err, "a step is a whole number from 0 to %" PRId64 ", such as 1000", INT64_MAX);
    }
    *out = (int64_t)step;
    return RC_OK;
}

enum rc ref_parse(struct arena *arena, const char *text, struct ref *out, struct err *err)
{
    *out = (struct ref){ .kind = REF_TAG, .text = text };
    if (text_is_hex(text, CHECKPOINT_ID_LENGTH)) {
        char *id = arena_strdup(arena, text);
        for (char *digit = id; *digit; digit++)
            *digit = (char)tolower(*digit);
        *out = (struct ref){ .kind = REF_ID, .text = id };
    } else if (text_is_digits(text)) {
        out->kind = REF_STEP;
        return step_parse(text, &out->step, err);
    } else if (text_equal(text, "latest") || text_equal(text, "main")) {
        out->kind = REF_LATEST;
    } else if (text_equal(text, "best")) {
        out->kind = REF_BEST;
    } else if (name_check_tag(text, err)) {
        err_set(err, RC_BAD_NAME, "'%s' is not a ref", text);
        return err_hint(err, "use a step, latest, best, a tag or a checkpoint's id");
    }
    return RC_OK;
}

bool ref_moves(const struct ref *ref)
{
    return ref->kind != REF_STEP && ref->kind != REF_ID;
}

static enum rc nothing_saved(const struct run *run, struct err *err)
{
    err_set(err, RC_NO_CHECKPOINT, "run %s/%s has no checkpoint yet", run->project.name, run->name);
    return err_hint(err, "save one with: curl -T FILE SERVER/v1/runs/%s/%s/checkpoints/STEP/files/", run->project.name,
                    run->name);
}

static enum rc no_such_ref(struct call *call, const struct run *run, const struct ref *ref, struct err *err)
{
    static const char *const kinds[] = {
        [REF_STEP] = "complete checkpoint at step", [REF_TAG] = "tag", [REF_ID] = "checkpoint"
    };
    err_set(err, RC_NO_REF, "run %s/%s has no %s %s", run->project.name, run->name, kinds[ref->kind], ref->text);
    return err_hint(err, "GET %s/checkpoints?state=all lists what there is, drafts and trash included",
                    run_path(call->sql.arena, run));
}

/* No current checkpoint at all. That is a fresh start only if the run's story says so: abandoned checkpoints are
 * work that somebody may want back, unless the job had already begun from nothing when they landed. One that a
 * person restored, or holds by a tag after replacing it, is wanted in any case. */
static enum rc explain_no_current(struct call *call, const struct run *run, struct err *err)
{
    bool afresh = true;
    if (run->checkpoint_count && db_attempts_began_afresh(&call->sql, run->id, &afresh, err))
        return err->code;
    if (afresh)
        return nothing_saved(run, err);
    err_set(err, RC_NO_HEALTHY_CHECKPOINT, "run %s/%s has only slim, abandoned, replaced or extra checkpoints",
            run->project.name, run->name);
    return err_hint(
        err,
        "list them with GET %s/checkpoints, then open an attempt with {\"from\": ID}; add \"weights_only\": true if it "
        "is slim. To resume from an extra, promote it to a step first; to start afresh, delete it",
        run_path(call->sql.arena, run));
}

/* Leaves `out->checkpoint.pk` 0 if no choice is healthy; `out->skipped` then holds the unhealthy ones. */
static enum rc choose(struct call *call, const struct run *run, const char *metric, bool highest, struct resolved *out,
                      struct err *err)
{
    struct checkpoint_choice choice = {
        .run_id = run->id,
        .metric = metric,
        .highest = highest,
        .limit = 1,
    };
    struct checkpoints first;
    if (db_checkpoints_choose(&call->sql, &choice, &first, err))
        return err->code;
    if (first.count && !checkpoint_standing(first.items, &run->settings).healthy) {
        choice.limit = SKIPPED_MAX;
        if (db_checkpoints_choose(&call->sql, &choice, &out->skipped, err))
            return err->code;
        size_t unhealthy = 0;
        for (; unhealthy < out->skipped.count; unhealthy++) {
            if (checkpoint_look_again(call, &out->skipped.items[unhealthy], err))
                return err->code;
            if (checkpoint_standing(&out->skipped.items[unhealthy], &run->settings).healthy)
                break;
        }
        out->skipped.count = unhealthy;

        choice.healthy_only = true;
        choice.limit = 1;
        if (db_checkpoints_choose(&call->sql, &choice, &first, err))
            return err->code;
    }
    if (first.count)
        out->checkpoint = first.items[0];
    return RC_OK;
}

static enum rc none_healthy(struct call *call, const struct resolved *resolved, const char *which, struct err *err)
{
    const struct run *run = &resolved->run;
    const struct checkpoint *first = resolved->skipped.items;
    err_set(err, RC_NO_HEALTHY_CHECKPOINT, "run %s/%s has no healthy checkpoint%s: step %" PRId64 " %s",
            run->project.name, run->name, which, first->step, first->damaged ? "is damaged" : "holds NaN");
    if (first->damaged)
        return err_hint(err, "upload the same bytes again to heal it, or restore one from %s/checkpoints?state=trashed",
                        run_path(call->sql.arena, run));
    return err_hint(err, "if NaN is expected there, PATCH %s with {\"allow_nan\": true}; or ask for a step by number",
                    run_path(call->sql.arena, run));
}

static enum rc resolve_newest(struct call *call, const struct run *run, struct resolved *out, struct err *err)
{
    if (db_checkpoint_newest_version(&call->sql, run->id, &out->checkpoint, err) || out->checkpoint.pk)
        return err->code;
    err_set(err, RC_NO_CHECKPOINT, "run %s/%s has no version", run->project.name, run->name);
    return err_hint(err, "make one with: ckpt release PROJECT/RUN@REF %s/%s", run->project.name, run->name);
}

static enum rc resolve_latest(struct call *call, const struct run *run, struct resolved *out, struct err *err)
{
    if (run->versioned)
        return resolve_newest(call, run, out, err);
    if (choose(call, run, NULL, false, out, err))
        return err->code;
    if (out->checkpoint.pk)
        return RC_OK;
    return out->skipped.count ? none_healthy(call, out, "", err) : explain_no_current(call, run, err);
}

static enum rc resolve_best(struct call *call, const struct run *run, const struct ref *ref, struct resolved *out,
                            struct err *err)
{
    struct best_rule rule;
    if (settings_best(call->sql.arena, &run->settings, ref->metric, ref->mode, &rule, err))
        return err->code;
    struct strings names = best_rule_metrics(&rule);
    for (size_t i = 0; i < names.count && !out->checkpoint.pk; i++)
        if (choose(call, run, names.items[i], rule.highest, out, err))
            return err->code;
    if (out->checkpoint.pk)
        return RC_OK;
    if (out->skipped.count)
        return none_healthy(call, out, " with that metric", err);

    struct resolved latest = { .run = *run };
    if (resolve_latest(call, run, &latest, err))
        return err->code;
    err_set(err, RC_NO_BEST, "no regular checkpoint of run %s/%s has a finite %s", run->project.name, run->name,
            rule.metric ? rule.metric : "val_loss or eval_loss");
    return err_hint(err, "save with m.%s=VALUE, ask for best?metric=NAME&mode=min, or set the run's \"best\"",
                    names.items[0]);
}

/* Everything at the ref's step, last first; in one attempt if the ref names one. */
static enum rc load_step(struct call *call, const struct run *run, const struct ref *ref, bool extras,
                         struct checkpoints *out, struct err *err)
{
    struct attempt attempt = { 0 };
    *out = (struct checkpoints){ 0 };
    if (ref->attempt && attempt_find(call, run, ref->attempt, &attempt, err))
        return err->code;
    if (ref->attempt && !attempt.id)
        return RC_OK;
    return db_checkpoints_at_step(&call->sql, run->id, attempt.id, ref->step, extras, out, err);
}

static enum rc find_by_branch(struct call *call, const struct run *run, const char *name, struct checkpoint *out,
                              struct err *err)
{
    struct branch branch;
    if (db_branch_find(&call->sql, run->id, name, &branch, err) || !branch.name)
        return err->code;
    if (branch.head_id)
        return db_checkpoint_by_id(&call->sql, run->project.id, branch.head_id, out, err);
    err_set(err, RC_NO_CHECKPOINT, "branch '%s' of run %s/%s has no commit yet", name, run->project.name, run->name);
    return err_hint(err, "push to it with revision=\"%s\"", name);
}

static enum rc find_by_name(struct call *call, const struct run *run, const struct ref *ref, struct checkpoint *out,
                            struct err *err)
{
    if (ref->kind == REF_ID ? checkpoint_find_by_id(call, run->project.id, ref->text, out, err)
                            : db_checkpoint_by_tag(&call->sql, run->id, ref->text, out, err))
        return err->code;
    if (!out->pk && ref->kind == REF_TAG && run->versioned && find_by_branch(call, run, ref->text, out, err))
        return err->code;
    return out->run_id == run->id ? RC_OK : no_such_ref(call, run, ref, err);
}

static enum rc resolve_step(struct call *call, const struct run *run, const struct ref *ref, struct checkpoint *out,
                            struct err *err)
{
    struct checkpoints all;
    if (load_step(call, run, ref, false, &all, err))
        return err->code;
    const struct checkpoint *placed = checkpoints_find_placed(&all);
    if (!placed)
        return no_such_ref(call, run, ref, err);
    *out = *placed;
    return RC_OK;
}

static enum rc check_options(const struct ref *ref, struct err *err)
{
    if ((ref->metric || ref->mode) && ref->kind != REF_BEST) {
        err_set(err, RC_BAD_REQUEST, "metric and mode choose what is best, and mean nothing for '%s'", ref->text);
        return err_hint(err, "ask for checkpoints/best, or leave them out");
    }
    if (ref->attempt && ref->kind != REF_STEP) {
        err_set(err, RC_BAD_REQUEST, "attempt chooses among saves of one step, and means nothing for '%s'", ref->text);
        return err_hint(err, "ask for a step by number, or leave it out");
    }
    return RC_OK;
}

enum rc ref_resolve_in(struct call *call, const struct run *run, const struct ref *ref, struct resolved *out,
                       struct err *err)
{
    *out = (struct resolved){ .run = *run };
    if (check_options(ref, err))
        return err->code;
    if (!run->id && (ref->kind == REF_LATEST || ref->kind == REF_BEST))
        return project_check_alive(&run->project, err) ? err->code : nothing_saved(run, err);
    if (!run->id)
        return run_absent((struct run_name){ run->project.name, run->name }, err);

    switch (ref->kind) {
    case REF_LATEST:
        return resolve_latest(call, run, out, err);
    case REF_BEST:
        return resolve_best(call, run, ref, out, err);
    case REF_STEP:
        return resolve_step(call, run, ref, &out->checkpoint, err);
    default:
        if (find_by_name(call, run, ref, &out->checkpoint, err))
            return err->code;
        return ref->kind == REF_TAG && out->checkpoint.state == STATE_TRASHED ? no_such_ref(call, run, ref, err)
                                                                              : RC_OK;
    }
}

enum rc ref_resolve(struct call *call, struct run_name name, const struct ref *ref, struct resolved *out,
                    struct err *err)
{
    struct run run;
    if (run_find(call, name, SCOPE_READ, &run, err))
        return err->code;
    return ref_resolve_in(call, &run, ref, out, err);
}

static enum rc refuse_shared_step(struct call *call, const struct ref *ref, const struct checkpoint *later,
                                  const struct checkpoint *earlier, struct err *err)
{
    err_set(err, RC_AMBIGUOUS, "step %" PRId64 " was saved by attempt '%s' and by attempt '%s'", ref->step,
            earlier->attempt, later->attempt);
    if (later->state == STATE_DRAFT || earlier->state == STATE_DRAFT)
        return err_hint(err, "add attempt=%s to say which", percent_encode(call->sql.arena, earlier->attempt, false));
    return err_hint(err, "name the checkpoint by id: %s (attempt '%s') or %s (attempt '%s')", earlier->id,
                    earlier->attempt, later->id, later->attempt);
}

/* The last of the step's drafts, or of its other checkpoints, provided that only one attempt has any. */
static enum rc find_in_one_attempt(struct call *call, const struct ref *ref, const struct checkpoints *all, bool drafts,
                                   const struct checkpoint **out, struct err *err)
{
    *out = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const struct checkpoint *checkpoint = &all->items[i];
        if ((checkpoint->state == STATE_DRAFT) != drafts)
            continue;
        if (!*out)
            *out = checkpoint;
        else if (checkpoint->attempt_id != (*out)->attempt_id)
            return refuse_shared_step(call, ref, *out, checkpoint, err);
    }
    return RC_OK;
}

enum rc ref_resolve_fixed(struct call *call, const struct run *run, const struct ref *ref, struct checkpoint *out,
                          struct err *err)
{
    if (ref->kind == REF_LATEST || ref->kind == REF_BEST) {
        err_set(err, RC_MOVING_REF, "'%s' moves, so a retry of this request could hit another checkpoint", ref->text);
        return err_hint(err, "use the id that GET %s/checkpoints/%s/id gives", run_path(call->sql.arena, run),
                        ref->text);
    }
    if (check_options(ref, err))
        return err->code;
    if (ref->kind != REF_STEP)
        return find_by_name(call, run, ref, out, err);

    struct checkpoints all;
    const struct checkpoint *last = NULL;
    if (load_step(call, run, ref, false, &all, err) || find_in_one_attempt(call, ref, &all, false, &last, err))
        return err->code;
    if (!last)
        return no_such_ref(call, run, ref, err);
    const struct checkpoint *placed = checkpoints_find_placed(&all);
    *out = placed ? *placed : *last;
    return RC_OK;
}

enum rc ref_find_draft(struct call *call, const struct run *run, const struct ref *ref, struct checkpoint *out,
                       struct err *err)
{
    struct checkpoints all;
    const struct checkpoint *draft = NULL;
    int64_t step = 0;
    if (step_parse(ref->text, &step, err))
        return err->code;
    for (int extras = 0; extras < 2 && !draft; extras++)
        if (load_step(call, run, ref, extras, &all, err) || find_in_one_attempt(call, ref, &all, true, &draft, err))
            return err->code;
    *out = draft ? *draft : (struct checkpoint){ 0 };
    return RC_OK;
}

enum rc ref_follow_appends(struct call *call, const struct checkpoint *checkpoint, struct checkpoint *out,
                           struct err *err)
{
    const struct checkpoint start = *checkpoint;
    struct checkpoints all = { 0 };
    *out = start;
    if (start.remnant)
        return checkpoint_load(call, start.pk, out, err);
    if (start.state == STATE_COMPLETE || start.placed)
        return RC_OK;
    if (db_checkpoints_at_step(&call->sql, start.run_id, start.attempt_id, start.step, start.extra, &all, err))
        return err->code;
    for (size_t i = 0; i < all.count; i++) {
        const struct checkpoint *other = &all.items[i];
        if (other->root_pk == start.root_pk && (other->pk > start.pk || (start.slim && other->placed)) &&
            (out->pk == start.pk || (other->state == STATE_COMPLETE && out->state != STATE_COMPLETE)))
            *out = *other;
    }
    return RC_OK;
}
