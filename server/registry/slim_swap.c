#include "server/registry/slim_swap.h"

#include <inttypes.h>

#include "common/failpoint.h"
#include "server/db/checkpoint_writes.h"
#include "server/db/checkpoints.h"
#include "server/db/projects.h"
#include "server/db/slimming.h"
#include "server/db/trash.h"
#include "server/registry/checkpoints.h"
#include "server/registry/curves.h"
#include "server/registry/draft.h"
#include "server/registry/events.h"
#include "server/registry/file_set.h"
#include "server/registry/projects.h"
#include "server/registry/protection.h"
#include "server/registry/purge.h"
#include "server/registry/quota.h"
#include "server/registry/runs.h"
#include "server/registry/slim_record.h"
#include "server/registry/tag_history.h"
#include "server/registry/trash.h"

static enum rc gather_files(struct call *call, const struct run *run, const struct slim_swap *swap, struct files *out,
                            struct err *err)
{
    struct arena *arena = call->sql.arena;
    /* The quota is judged once the whole one has had its chance to go. */
    struct project project = run->project;
    project.quota_bytes = -1;
    if (staged_record(call, &project, swap->new_files, err))
        return err->code;
    *out = (struct files){ 0 };
    for (size_t i = 0; i < swap->plan->kept.count; i++)
        file_set_add(arena, out, swap->plan->kept.items[i]);
    for (size_t i = 0; i < swap->new_files.count; i++)
        file_set_add(arena, out, swap->new_files.items[i].file);
    return RC_OK;
}

static enum rc is_over_quota(struct call *call, const struct project *project, uint64_t before, bool *out,
                             struct err *err)
{
    uint64_t used = 0;
    if (project_used_bytes(call, project, &used, err))
        return err->code;
    *out = project->quota_bytes >= 0 && used > (uint64_t)project->quota_bytes && used > before;
    return RC_OK;
}

/* Under keep.full the whole one is retention's trash, so it makes way for the slim one if nothing else has. */
static enum rc fit_quota(struct call *call, const struct run *run, const struct project *project, uint64_t before,
                         const struct checkpoint *whole, struct err *err)
{
    int64_t pk = whole->pk;
    struct trash_removal removal = { 0 };
    struct released released;
    bool is_over = false;
    if (is_over_quota(call, project, before, &is_over, err) || !is_over)
        return err->code;
    if (db_run_give_way(&call->sql, run->id, &(struct trash_victims){ .pks = &pk, .count = 1 }, &removal, err) ||
        purge_settle(call, run, &removal, true, &released, err) || is_over_quota(call, project, before, &is_over, err))
        return err->code;
    return is_over ? quota_exceeded(project, 0, err) : RC_OK;
}

static enum rc tell_slimmed(struct call *call, const struct run *run, const struct checkpoint *whole,
                            const struct checkpoint *slim, struct err *err)
{
    char before[NUMBER_TEXT_SIZE];
    char after[NUMBER_TEXT_SIZE];
    const char *sentence =
        arena_printf(call->sql.arena, "Step %" PRId64 " has lost its optimizer, and went from %s to %s.", slim->step,
                     format_size(whole->size, before), format_size(slim->size, after));
    return event_record_data(call, run, "slimmed", slim, sentence,
                             json_pack("{s:s, s:I, s:I}", "replaced", whole->id, "size_before", (json_int_t)whole->size,
                                       "size", (json_int_t)slim->size),
                             err);
}

enum rc slim_swap_in(struct call *call, const struct run *run, const struct checkpoint *whole,
                     const struct slim_swap *swap, struct checkpoint *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct checkpoint former = *whole;
    struct checkpoint slim = *whole;
    struct files files;
    struct project project = run->project;
    bool is_limited = project.quota_bytes >= 0 && swap->new_files.count > 0;
    uint64_t used = 0;
    if (is_limited && (db_project_lock(&call->sql, &project, err) || project_used_bytes(call, &project, &used, err)))
        return err->code;
    former.placed = false;
    slim.pk = slim.file_count = 0;
    slim.size = 0;
    slim.expected_files = whole->file_count; /* for a retry of its save to be held to */
    if (gather_files(call, run, swap, &files, err) ||
        draft_add(call, run, &slim, &files, &(struct save_marks){ 0 }, err) ||
        db_checkpoint_hand_over(&call->sql, whole->pk, slim.pk, err) || curves_draft_inherited(call, &slim, err))
        return err->code;

    slim.id = checkpoint_new_id(arena);
    if (db_checkpoint_update_marks(&call->sql, &former, err) || db_draft_update(&call->sql, &slim, err) ||
        db_slimming_set(&call->sql, slim.pk, whole->pk, slim_record_new(arena, swap->whole_files, swap->plan), err) ||
        failpoint("slim.after_complete", err) ||
        db_checkpoints_trash(&call->sql, &whole->pk, 1, swap->by_policy ? "retention" : "superseded", err) ||
        curves_checkpoint_completed(call, run, &slim, err) || tell_slimmed(call, run, whole, &slim, err) ||
        names_follow(call, run, whole, &slim, "slimmed", err) ||
        (is_limited && fit_quota(call, run, &project, used, whole, err)))
        return err->code;
    return checkpoint_load(call, slim.pk, out, err);
}

static enum rc refuse_too_late(const struct checkpoint *slim, struct err *err)
{
    err_set(err, RC_SLIMMED, "the whole checkpoint at step %" PRId64 " has left the trash", slim->step);
    err_detail(err, "slimmed_to", json_string(slim->id));
    return err_hint(
        err, "slimming can be undone only until --trash-ttl has passed; an earlier backup has the whole checkpoint");
}

static enum rc refuse_changed(const struct checkpoint *slim, const struct checkpoint *whole, struct err *err)
{
    err_set(err, RC_CONFLICT,
            "the slim checkpoint at step %" PRId64 " has had files appended, which the whole one lacks", slim->step);
    return err_hint(err, "promote the whole one to another step or run with {\"from\": \"%s\"}", whole->id);
}

enum rc slim_swap_back(struct call *call, const struct run *run, const struct checkpoint *named, struct checkpoint *out,
                       struct err *err)
{
    struct checkpoint slim;
    struct checkpoint whole = { 0 };
    struct slim_record record;
    if (ref_follow_appends(call, named, &slim, err) ||
        (slim.slimmed_from && db_checkpoint_by_id(&call->sql, run->project.id, slim.slimmed_from, &whole, err)))
        return err->code;
    *out = slim;
    if (slim.state != STATE_COMPLETE || !slim.placed)
        return checkpoint_refuse_trashed(call, &slim, err);
    if (!slim.slim)
        return RC_OK;
    if (!whole.pk)
        return refuse_too_late(&slim, err);
    if (slim_record_load(call, &slim, &record, err))
        return err->code;
    if ((size_t)slim.file_count != record.whole.count - record.dropped.count + record.made.count)
        return refuse_changed(&slim, &whole, err);

    if (protect_checkpoint(call, run, &slim, "unslim", err) ||
        names_follow(call, run, &slim, &whole, "unslimmed", err) ||
        db_slimming_undo(&call->sql, &whole, slim.pk, err) ||
        db_checkpoint_hand_over(&call->sql, slim.pk, whole.pk, err) ||
        checkpoint_trash(call, run, &slim, TRASH_SUPERSEDED, err) || db_checkpoint_restore(&call->sql, whole.pk, err) ||
        curves_draft_inherited(call, &whole, err) || curves_checkpoint_completed(call, run, &whole, err) ||
        event_record(call, run, "restored", &whole, NULL, err))
        return err->code;
    return checkpoint_load(call, whole.pk, out, err);
}

struct undoing {
    const struct ref *ref;
    struct checkpoint *out;
};

static enum rc unslim_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct undoing *undoing = context;
    struct checkpoint named;
    if (ref_resolve_fixed(call, run, undoing->ref, &named, err))
        return err->code;
    return slim_swap_back(call, run, &named, undoing->out, err);
}

enum rc checkpoint_unslim(struct call *call, struct run_name name, const struct ref *ref, struct checkpoint *out,
                          struct err *err)
{
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, unslim_work, &(struct undoing){ ref, out }, err);
}
