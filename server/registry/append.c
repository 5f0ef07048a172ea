#include "server/registry/append.h"

#include <inttypes.h>

#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/registry/checkpoints.h"
#include "server/registry/draft.h"
#include "server/registry/file_set.h"
#include "server/registry/protection.h"

enum rc append_begin(struct call *call, struct save *save, struct err *err)
{
    struct ref ref = save->request.ref;
    struct resolved resolved;
    if (ref.kind == REF_STEP)
        ref.attempt = save->request.attempt;
    if (ref_resolve_in(call, &save->run, &ref, &resolved, err))
        return err->code;
    save->base = resolved.checkpoint;
    return RC_OK;
}

/* Other appends may have landed since the beginning, and what they replaced may have left the trash already: this
 * one goes on top of them. */
static enum rc find_base(struct call *call, const struct save *save, struct checkpoint *out, struct err *err)
{
    if (db_checkpoint_by_pk(&call->sql, save->base.pk, out, err))
        return err->code;
    if (out->pk)
        return ref_follow_appends(call, out, out, err);
    struct checkpoint gone = save->base;
    gone.state = STATE_TRASHED;
    gone.placed = false;
    return ref_follow_appends(call, &gone, out, err) ? err->code : checkpoint_load(call, out->pk, out, err);
}

static enum rc plan_append(struct call *call, const struct save *save, const struct files *files, bool digests_known,
                           struct checkpoint *base, struct file_difference *difference, struct err *err)
{
    if (find_base(call, save, base, err))
        return err->code;
    /* What slimming has dropped is new to it. */
    struct checkpoint as_it_is = *base;
    as_it_is.slim = false;
    if (file_set_compare(call, &as_it_is, files, digests_known, difference, err))
        return err->code;
    if (difference->changed) {
        err_set(err, RC_CONFLICT, "the checkpoint at step %" PRId64 " already has other bytes for '%s'", base->step,
                difference->changed);
        return err_hint(err, "append it under another name, or save all the files again with replace=1");
    }
    if (base->state == STATE_TRASHED && difference->added.count)
        return checkpoint_refuse_trashed(call, base, err);
    return file_set_check_fit(call, base, &difference->added, err);
}

enum rc append_check(struct call *call, const struct save *save, const struct files *files, bool digests_known,
                     struct err *err)
{
    struct checkpoint base;
    struct file_difference difference = { 0 };
    if (plan_append(call, save, files, digests_known, &base, &difference, err))
        return err->code;
    return difference.none ? RC_OK : protect_checkpoint(call, &save->run, &base, "append to", err);
}

enum rc append_files(struct call *call, const struct run *run, const struct save *save, const struct files *files,
                     struct saved *out, struct err *err)
{
    const struct save_marks *marks = &save->request.marks;
    struct checkpoint base;
    struct file_difference difference = { 0 };
    if (plan_append(call, save, files, true, &base, &difference, err))
        return err->code;
    if (difference.none)
        return save_repeat(call, run, &base, marks, out, err);

    struct checkpoint heir = base;
    heir.pk = 0;
    heir.expected_files = 0;
    if (draft_add(call, run, &heir, &difference.added, marks, err) ||
        db_checkpoint_end_leases(&call->sql, base.pk, &marks->metrics, err))
        return err->code;
    return draft_complete_append(call, run, &heir, &base, out, err);
}
