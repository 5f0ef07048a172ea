#include "server/registry/push_ending.h"

#include <string.h>
#include <strings.h>

#include "common/failpoint.h"
#include "server/db/lineage.h"
#include "server/db/pushes.h"
#include "server/db/slimming.h"
#include "server/layouts/pushed_step.h"
#include "server/registry/alerts.h"
#include "server/registry/branches.h"
#include "server/registry/checkpoints.h"
#include "server/registry/draft.h"
#include "server/registry/file_set.h"
#include "server/registry/runs.h"
#include "server/registry/versions.h"

int64_t push_lifetime_ms(const struct registry *registry)
{
    return registry->draft_ttl_ms > registry->push_quiet_ms ? registry->draft_ttl_ms : registry->push_quiet_ms;
}

enum rc push_check_parent(const struct push *push, const struct checkpoint *head, struct err *err)
{
    const char *parent = push->header.parent;
    if (!parent || strncasecmp(head->id, parent, strlen(parent)) == 0)
        return RC_OK;
    err_set(err, RC_PRECONDITION_FAILED, "%s is on commit %s, not on %s", push->line.branch, head->id, parent);
    return err_hint(err, "Look at what was pushed meanwhile, and push again with that as parent_commit.");
}

static const char *parking_branch(struct arena *arena, const struct push *push)
{
    return arena_printf(arena, "unfinished-%.8s", push->commit_id);
}

/* The result of laying changes over a base. */
struct tree {
    struct files files;
    struct files brought; /* those that are new, or have other bytes */
    struct files removed;
};

static void lay_over(struct arena *arena, const struct files *base, const struct files *changes, struct tree *out)
{
    *out = (struct tree){ 0 };
    for (const struct file *old = base->items; old < base->items + base->count; old++) {
        const struct file *change = file_set_find(changes, old->path);
        if (!change || !change->blob_id)
            file_set_add(arena, change ? &out->removed : &out->files, *old);
    }
    for (const struct file *change = changes->items; change < changes->items + changes->count; change++) {
        const struct file *old = file_set_find(base, change->path);
        if (change->blob_id)
            file_set_add(arena, &out->files, *change);
        if (change->blob_id && (!old || old->blob_id != change->blob_id))
            file_set_add(arena, &out->brought, *change);
    }
}

/* Only what the files say of themselves matters here, so a part of a set will do. */
static struct layout_set look_at(struct arena *arena, const struct files *files)
{
    AUTO_ERR struct err ignored = { 0 };
    struct layout_set set;
    (void)!judge_files(arena, files, &set, &ignored);
    return set;
}

/* The head's files may hold an older step than the new weights, as the Trainer's last-checkpoint/ does. */
static const json_t *progress_of(struct arena *arena, const struct push *push, const struct tree *tree,
                                 const json_t *found, const json_t *unchanged)
{
    int64_t step = -1;
    for (size_t i = 0; i < tree->brought.count && step < 0; i++)
        step = layouts_step_of_path(tree->brought.items[i].path);
    step = step < 0 ? layouts_step_of_summary(push->header.summary) : step;
    if (json_object_get(found, "step") || (step < 0 && !unchanged))
        return found ? found : json_null();
    if (step < 0)
        return unchanged;
    json_t *progress = arena_json(arena, found ? json_deep_copy(found) : json_object());
    json_object_set_new(progress, "step", json_integer(step));
    return progress;
}

static json_t *meta_of(struct arena *arena, const struct push *push, const char *branch,
                       const struct checkpoint *parent)
{
    const char *description = push->header.description;
    return arena_json(arena, json_pack("{s:s, s:s*, s:s*, s:s*}", "note", push->header.summary, "description",
                                       description && *description ? description : NULL, "branch", branch,
                                       "parent_commit", parent ? parent->id : NULL));
}

/* A model card or a tokenizer on top leaves the model what it was. If no file is known to hold weights, the largest is
 * taken to. */
static bool keeps_model(struct arena *arena, const struct files *base, const struct tree *tree,
                        const struct layout_set *brought)
{
    const struct file *largest = NULL;
    if (layouts_has_weights(brought->shape) || layouts_has_weights(look_at(arena, &tree->removed).shape))
        return false;
    if (layouts_has_weights(look_at(arena, base).shape))
        return true;
    for (const struct file *file = base->items; file < base->items + base->count; file++)
        if (!largest || file->size > largest->size)
            largest = file;
    return largest && !file_set_find(&tree->brought, largest->path) && !file_set_find(&tree->removed, largest->path);
}

/* The files alone show neither that they are slim, nor what was doubted in the run that they were released from. */
static enum rc inherit(struct call *call, const struct checkpoint *head, struct checkpoint *draft, struct err *err)
{
    draft->slim = head->slim;
    draft->doubts = head->source ? head->doubts : NULL;
    if (head->slim && db_slimming_copy(&call->sql, head->pk, draft->pk, err))
        return err->code;
    return db_checkpoint_copy_source(&call->sql, head->pk, draft->pk, err);
}

static enum rc add_commit(struct call *call, const struct run *run, const struct push *push,
                          const struct checkpoint *head, const struct files *base, struct tree *tree, struct saved *out,
                          struct err *err)
{
    struct arena *arena = call->sql.arena;
    const char *branch = text_equal(push->line.branch, MAIN_BRANCH) ? NULL : push->line.branch;
    const struct layout_set brought = look_at(arena, &tree->brought);
    bool same_model = keeps_model(arena, base, tree, &brought);
    const struct save_marks marks = { .meta = meta_of(arena, push, branch, branch && head->pk ? head : NULL) };
    if (same_model && head->source)
        json_object_set_new(marks.meta, "pushed_onto", json_string(head->id));
    const struct circumstances known = {
        .progress = progress_of(arena, push, tree, brought.found, same_model ? head->found : NULL),
    };
    struct checkpoint draft;
    if (file_set_check_count(call->registry, tree->files.count, err) || file_set_settle(arena, &tree->files, err) ||
        (branch ? versions_side_draft(call, run, head->step, &draft, err)
                : versions_next_draft(call, run, &draft, err)) ||
        draft_add(call, run, &draft, &tree->files, &marks, err) || (same_model && inherit(call, head, &draft, err)))
        return err->code;
    draft.id = push->commit_id;
    return draft_complete_push(call, run, &draft, &known, out, err);
}

enum rc push_close(struct call *call, const struct run *run, const struct push *push, struct saved *out,
                   struct err *err)
{
    const char *branch = push->line.branch;
    struct checkpoint head;
    struct files base = { 0 };
    struct files changes;
    struct tree tree;
    if (branch_head(call, run, branch, &head, err) || (head.pk && checkpoint_files(call, &head, true, &base, err)) ||
        db_push_changes(&call->sql, push->id, &changes, err))
        return err->code;
    lay_over(call->sql.arena, &base, &changes, &tree);
    *out = (struct saved){ .checkpoint = head, .repeat = true };
    if ((tree.brought.count || tree.removed.count) &&
        (push_check_parent(push, &head, err) || add_commit(call, run, push, &head, &base, &tree, out, err)))
        return err->code;
    if ((!text_equal(branch, MAIN_BRANCH) && branch_move(call, run, branch, &out->checkpoint, err)) ||
        branch_remove(call, run, parking_branch(call->sql.arena, push), NULL, err) ||
        db_pushes_overtake(&call->sql, push, err) || db_push_remove(&call->sql, push->id, err))
        return err->code;
    return failpoint("push.after_close", err);
}

/* The branch gets the push's own files alone. Over the head's, they could pass for a whole model. */
static enum rc park(struct call *call, const struct run *run, const struct push *push, struct err *err)
{
    struct arena *arena = call->sql.arena;
    const char *branch = parking_branch(arena, push);
    const struct save_marks marks = { .meta = meta_of(arena, push, branch, NULL) };
    const struct circumstances known = { .unfinished = "it is a part of a push that never finished" };
    struct files changes;
    struct tree tree;
    struct checkpoint draft;
    struct saved kept = { 0 };
    if (db_push_changes(&call->sql, push->id, &changes, err) || branch_remove(call, run, branch, NULL, err))
        return err->code;
    lay_over(arena, &(struct files){ 0 }, &changes, &tree);
    if (tree.files.count &&
        (versions_side_draft(call, run, 0, &draft, err) || draft_add(call, run, &draft, &tree.files, &marks, err) ||
         draft_complete_push(call, run, &draft, &known, &kept, err) ||
         branch_move(call, run, branch, &kept.checkpoint, err)))
        return err->code;
    if (db_push_mark_parked(&call->sql, push->id, err))
        return err->code;
    return alert_push_unfinished(call, run, push, &kept.checkpoint, err);
}

struct settling {
    int64_t id;
    bool is_over;
    bool was_refused;
    struct saved saved;
};

/* Its client may have gone on since it was found to be due, so that is asked again under the lock. */
static enum rc settle_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    struct settling *work = context;
    struct push push;
    work->saved = (struct saved){ .repeat = true };
    if (db_push_find(&call->sql, work->id, &push, err) || !push.id)
        return err->code;
    bool is_quiet = push.quiet_ms >= call->registry->push_quiet_ms;
    bool is_dead = !push.line.pusher || push.quiet_ms >= push_lifetime_ms(call->registry);
    bool has_news = push.header.summary && !push.parked;
    if (!is_quiet && !is_dead && !work->is_over)
        return RC_OK;
    if (has_news && push.line.pusher && !work->was_refused) {
        if (db_pushes_merge(&call->sql, push.line, &push.id, 1, &push.id, err) ||
            db_push_find(&call->sql, push.id, &push, err))
            return err->code;
        if (!push.pending)
            return branch_check_writable(call, run, push.line.branch, &push.line.branch, err)
                       ? err->code
                       : push_close(call, run, &push, &work->saved, err);
    }
    if (has_news && park(call, run, &push, err))
        return err->code;
    return is_dead ? db_push_remove(&call->sql, push.id, err) : RC_OK;
}

/* Its commits have passed the checks of its token, so it is closed in its pusher's name without that. Its branch may
 * have been protected since, though. */
enum rc push_settle(struct registry *registry, int64_t id, bool is_over, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct caller pusher = { .role = SCOPE_ADMIN, .all_projects = true };
    struct call call = registry_call(registry, arena, &pusher);
    struct settling work = { .id = id, .is_over = is_over };
    struct push push;
    if (db_push_find(&call.sql, id, &push, err) || !push.id)
        return err->code;
    pusher.name = push.actor;
    pusher.role = push.by_admin ? SCOPE_ADMIN : SCOPE_WRITE;
    enum rc rc = run_write(&call, push.name, SCOPE_WRITE, RUN_EXISTING, settle_work, &work, err);
    if (rc == RC_OK)
        saved_count(&work.saved);
    if (rc == RC_OK || rc_status(rc) >= rc_status(RC_INTERNAL))
        return rc;
    alert_push_refused(&call, push.name, err);
    err_clear(err);
    work.was_refused = true;
    return run_write(&call, push.name, SCOPE_WRITE, RUN_EXISTING, settle_work, &work, err);
}

enum rc pushes_watch(struct registry *registry, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(registry->db, arena);
    const int64_t *ids = NULL;
    size_t count = 0;
    if (db_pushes_due(&sql, registry->push_quiet_ms, push_lifetime_ms(registry), &ids, &count, err))
        return err->code;
    /* One that fails must not hold up those after it. */
    for (size_t i = 0; i < count; i++) {
        AUTO_ERR struct err failure = { 0 };
        if (push_settle(registry, ids[i], false, &failure))
            err_copy(err, &failure);
    }
    return err->code;
}
