#include "server/registry/attempts.h"

#include <inttypes.h>

#include "common/names.h"
#include "server/db/attempts.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/registry/checkpoints.h"
#include "server/registry/events.h"
#include "server/registry/runs.h"

/* The attempt of a run whose first write names none. */
#define UNNAMED_ATTEMPT "default"
#define NEW_NAME_HINT "name each life of the job differently, such as \"$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}\""

enum rc attempt_find(struct call *call, const struct run *run, const char *name, struct attempt *out, struct err *err)
{
    *out = (struct attempt){ 0 };
    if (name && name_check_attempt(name, err))
        return err->code;
    return run->id ? db_attempt_find(&call->sql, run->id, name, out, err) : RC_OK;
}

enum rc attempts_list(struct call *call, const struct run *run, struct attempt **out, size_t *out_count,
                      struct err *err)
{
    return db_attempts_all(&call->sql, run->id, out, out_count, err);
}

enum rc attempt_ticket(struct call *call, const struct run *run, const char *name, struct attempt_ticket *out,
                       struct err *err)
{
    struct attempt attempt;
    if (attempt_find(call, run, name, &attempt, err))
        return err->code;
    if (attempt.id) {
        *out = (struct attempt_ticket){ .name = attempt.name, .id = attempt.id, .exists = true };
        return RC_OK;
    }
    *out = (struct attempt_ticket){ .name = name ? name : UNNAMED_ATTEMPT };
    return db_attempt_draw_id(&call->sql, &out->id, err);
}

enum rc attempt_redeem(struct call *call, const struct run *run, const struct attempt_ticket *ticket,
                       struct attempt *out, struct err *err)
{
    if (db_attempt_find(&call->sql, run->id, ticket->name, out, err))
        return err->code;
    return out->id ? RC_OK : db_attempt_create(&call->sql, run->id, ticket->id, ticket->name, out, err);
}

enum rc attempt_join(struct call *call, const struct run *run, const char *name, struct attempt *out, struct err *err)
{
    int64_t id = 0;
    if (attempt_find(call, run, name, out, err))
        return err->code;
    if (out->id)
        return RC_OK;
    if (db_attempt_draw_id(&call->sql, &id, err))
        return err->code;
    return db_attempt_create(&call->sql, run->id, id, name ? name : UNNAMED_ATTEMPT, out, err);
}

struct opening {
    const char *attempt;
    const char *from;
    struct resolved *out;
};

static enum rc choose_resume(struct call *call, const struct run *run, const char *from, struct resolved *out,
                             struct err *err)
{
    struct ref ref;
    if (ref_parse(call->sql.arena, from ? from : "latest", &ref, err))
        return err->code;
    enum rc rc = ref_resolve_in(call, run, &ref, out, err);
    if (rc == RC_NO_CHECKPOINT && (ref.kind == REF_LATEST || ref.kind == REF_BEST)) {
        err_clear(err);
        *out = (struct resolved){ .run = *run };
        return RC_OK;
    }
    if (rc != RC_OK)
        return rc;
    if (out->checkpoint.state == STATE_TRASHED)
        return checkpoint_refuse_trashed(call, &out->checkpoint, err);
    if (out->checkpoint.damaged) {
        err_set(err, RC_DAMAGED_BLOB, "checkpoint %s at step %" PRId64 " is damaged", out->checkpoint.id,
                out->checkpoint.step);
        return err_hint(err, "upload the same bytes again to heal it, or leave out \"from\" to resume from latest");
    }
    return RC_OK;
}

/* Another rank, or a retry: the answer is the first one, or an error, and never a different checkpoint. */
static enum rc repeat_opening(struct call *call, const struct run *run, const struct attempt *attempt,
                              const struct opening *opening, struct err *err)
{
    struct resolved *out = opening->out;
    if (opening->from && !text_equal(opening->from, attempt->resume_ref)) {
        if (choose_resume(call, run, opening->from, out, err))
            return err->code;
        if (!text_equal(out->checkpoint.id, attempt->resume_id)) {
            err_set(err, RC_CONFLICT, "attempt '%s' is already open and resumes from %s, not from '%s'", attempt->name,
                    attempt->resume_id ? attempt->resume_id : "nothing", opening->from);
            return err_hint(err, "send the same \"from\" from every rank, or open an attempt with a new name");
        }
    }
    *out = (struct resolved){ .run = *run };
    if (!attempt->resume_id)
        return RC_OK;
    if (db_checkpoint_by_id(&call->sql, run->project.id, attempt->resume_id, &out->checkpoint, err))
        return err->code;
    if (out->checkpoint.pk && !out->checkpoint.damaged)
        return RC_OK;
    err_set(err, RC_CONFLICT, "attempt '%s' resumes from checkpoint %s, which has since been %s", attempt->name,
            attempt->resume_id, out->checkpoint.pk ? "damaged" : "removed");
    return err_hint(err, "open an attempt with a new name to resume from what is latest now");
}

static enum rc check_unused(struct call *call, const struct run *run, const struct attempt *attempt, struct err *err)
{
    struct attempt later;
    bool has_draft = false;
    if (db_attempt_has_draft(&call->sql, attempt->id, &has_draft, err) ||
        db_attempt_saved_after(&call->sql, run->id, attempt->id, &later, err))
        return err->code;
    /* A draft counts as a save: under the old name, a restarted job would finish it with files of its own. */
    if (attempt->saved || has_draft) {
        err_set(err, RC_ATTEMPT_REUSED, "attempt '%s' has already saved, so its name did not change at the restart",
                attempt->name);
        return err_hint(err, NEW_NAME_HINT);
    }
    if (!later.id)
        return RC_OK;
    /* Its old answer, which may be a fresh start, would pass over that work, and its saves could never be latest. */
    err_set(err, RC_ATTEMPT_REUSED, "the name '%s' was used before attempt '%s', which has saved since", attempt->name,
            later.name);
    return err_hint(err, NEW_NAME_HINT);
}

static enum rc open_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct opening *opening = context;
    struct attempt attempt;
    if (attempt_join(call, run, opening->attempt, &attempt, err) || check_unused(call, run, &attempt, err))
        return err->code;
    if (attempt.declared)
        return repeat_opening(call, run, &attempt, opening, err);

    const struct checkpoint *resume = &opening->out->checkpoint;
    if (choose_resume(call, run, opening->from, opening->out, err) ||
        db_attempt_declare(&call->sql, attempt.id, opening->from, resume, err) ||
        db_checkpoints_abandon(&call->sql, run->id, attempt.id, resume, err) || run_touch(call, run, err) ||
        event_record(call, run, "opened", resume->pk ? resume : NULL, attempt.name, err))
        return err->code;
    return resume->abandoned ? checkpoint_load(call, resume->pk, &opening->out->checkpoint, err) : RC_OK;
}

enum rc attempt_open(struct call *call, struct run_name name, const char *attempt, const char *from,
                     struct resolved *out, struct err *err)
{
    struct opening opening = { .attempt = attempt, .from = from, .out = out };
    return run_write(call, name, SCOPE_WRITE, RUN_CREATE, open_work, &opening, err);
}
