#include "server/registry/restart.h"

#include <inttypes.h>

#include "server/db/attempts.h"
#include "server/db/checkpoints.h"
#include "server/model/standing.h"
#include "server/registry/checkpoints.h"
#include "server/registry/descent.h"
#include "server/registry/runs.h"
#include "server/registry/second_look.h"

enum {
    MOST_UNHEALTHY = 100
};

static enum rc check_loadable(struct call *call, const struct checkpoint *checkpoint, struct err *err)
{
    if (checkpoint->state == STATE_TRASHED)
        return checkpoint_refuse_trashed(call, checkpoint, err);
    if (checkpoint->extra) {
        err_set(err, RC_CONFLICT, "checkpoint %s at step %" PRId64 " is an extra, which no job resumes from",
                checkpoint->id, checkpoint->step);
        return err_hint(
            err, "to train on from it, save it as a regular one first: PUT checkpoints/STEP with {\"from\": \"%s\"}",
            checkpoint->id);
    }
    if (!checkpoint->damaged)
        return RC_OK;
    err_set(err, RC_DAMAGED_BLOB, "checkpoint %s at step %" PRId64 " is damaged", checkpoint->id, checkpoint->step);
    return err_hint(err, "upload the same bytes again to heal it, or leave out \"from\" to resume from latest");
}

/* A rewind that has not saved yet holds, also where it chose what `latest` would not, such as a replaced checkpoint. */
static enum rc find_inherited(struct call *call, const struct run *run, struct attempts attempts,
                              struct resolved *resolved, struct err *err)
{
    struct checkpoint *out = &resolved->checkpoint;
    const struct attempt *last = NULL;
    for (size_t i = attempts.count; i-- > 0 && !last;)
        if (attempts.items[i].leads || attempts.items[i].resume_ref)
            last = &attempts.items[i];
    *out = (struct checkpoint){ 0 };
    if (!last || last->leads || !last->resume_id)
        return RC_OK;
    if (db_checkpoint_by_id(&call->sql, run->project.id, last->resume_id, out, err) ||
        (out->pk && ref_follow_appends(call, out, out, err)) || checkpoint_look_again(call, out, err))
        return err->code;
    if (out->state != STATE_COMPLETE || !checkpoint_standing(out, &run->settings).healthy ||
        (out->slim && !last->weights_only))
        *out = (struct checkpoint){ 0 };
    resolved->weights_only = out->pk && last->weights_only;
    return RC_OK;
}

static enum rc choose_named(struct call *call, const struct run *run, const char *from, struct resolved *out,
                            struct err *err)
{
    struct ref ref;
    if (ref_parse(call->sql.arena, from, &ref, err))
        return err->code;
    enum rc rc = ref_resolve_in(call, run, &ref, out, err);
    if (rc == RC_NO_CHECKPOINT && (ref.kind == REF_LATEST || ref.kind == REF_BEST)) {
        err_clear(err);
        *out = (struct resolved){ .run = *run };
        return RC_OK;
    }
    if (rc || checkpoint_look_again(call, &out->checkpoint, err))
        return err->code;
    return check_loadable(call, &out->checkpoint, err);
}

enum rc restart_choose(struct call *call, const struct run *run, const char *from, struct resolved *out,
                       struct err *err)
{
    struct attempts attempts = { 0 };
    *out = (struct resolved){ .run = *run };
    if (run_check_trains(run, err))
        return err->code;
    if (!from &&
        (db_attempts_after(&call->sql, run->id, 0, &attempts, err) || find_inherited(call, run, attempts, out, err)))
        return err->code;
    return out->checkpoint.pk ? RC_OK : choose_named(call, run, from ? from : "latest", out, err);
}

/* What `latest` would be once these looks had given back. Leaves `out->checkpoint.pk` 0 if that is nothing healthy. */
static enum rc choose_past_looks(struct call *call, const struct run *run, const int64_t *looks, size_t look_count,
                                 struct resolved *out, struct err *err)
{
    struct attempts attempts;
    struct checkpoints current;
    if (db_attempts_after(&call->sql, run->id, 0, &attempts, err) || find_inherited(call, run, attempts, out, err))
        return err->code;
    if (out->checkpoint.pk)
        return RC_OK;
    for (size_t i = 0, next = 0; i < attempts.count && next < look_count; i++) {
        attempts.items[i].gave_back |= attempts.items[i].id == looks[next];
        next += attempts.items[i].id == looks[next];
    }
    if (db_checkpoints_within(&call->sql, run->id, descent_of_checkpoints(call->sql.arena, attempts), MOST_UNHEALTHY,
                              &current, err))
        return err->code;
    for (size_t i = 0; i < current.count && current.items[i].visitor == current.items[0].visitor; i++) {
        if (checkpoint_look_again(call, &current.items[i], err))
            return err->code;
        if (checkpoint_standing(&current.items[i], &run->settings).healthy) {
            out->checkpoint = current.items[i];
            out->skipped = (struct checkpoints){ current.items, i };
            break;
        }
    }
    return RC_OK;
}

enum rc restart_foresee(struct call *call, const struct run *run, struct restart *out, struct err *err)
{
    const int64_t *looks = NULL;
    size_t count = 0;
    *out = (struct restart){ .resume.run = *run };
    if (!run->id)
        return RC_OK;
    if (db_attempts_find_looks(&call->sql, run->id, true, &looks, &count, err) ||
        (count && choose_past_looks(call, run, looks, count, &out->resume, err)))
        return err->code;
    if (out->resume.checkpoint.pk || restart_choose(call, run, NULL, &out->resume, err) == RC_OK)
        return RC_OK;
    if (rc_status(err->code) != rc_status(RC_CONFLICT))
        return err->code;
    struct err *refusal = ARENA_NEW(call->sql.arena, struct err, 1);
    err_set(refusal, err->code, "%s", err->message);
    err_hint(refusal, "%s", err->hint);
    out->refusal = refusal;
    err_clear(err);
    return RC_OK;
}
