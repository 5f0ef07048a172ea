#include "server/registry/tags.h"

#include <strings.h>

#include "common/names.h"
#include "server/db/branches.h"
#include "server/db/checkpoints.h"
#include "server/db/tags.h"
#include "server/registry/checkpoints.h"
#include "server/registry/events.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"
#include "server/registry/tag_history.h"
#include "server/registry/trash.h"

enum rc tags_list(struct call *call, const struct run *run, struct tag **out, size_t *out_count, struct err *err)
{
    return db_tags_all(&call->sql, run->id, out, out_count, err);
}

enum rc tag_move(struct call *call, const struct run *run, const char *tag, const struct checkpoint *target,
                 struct err *err)
{
    struct checkpoint before;
    if (db_checkpoint_by_tag(&call->sql, run->id, tag, &before, err))
        return err->code;
    if (before.pk == (target ? target->pk : 0))
        return RC_OK;
    struct branch namesake = { 0 };
    if (target && run->versioned && db_branch_find(&call->sql, run->id, tag, &namesake, err))
        return err->code;
    if (namesake.name) {
        err_set(err, RC_BAD_REQUEST, "'%s' is a branch of run %s/%s, so it cannot be a tag too", tag, run->project.name,
                run->name);
        return err_hint(err, "choose another name, or delete the branch first");
    }
    const struct strings one = { &tag, 1 };
    const char *action = target ? "tagged" : "untagged";
    if (protect_tags(call, run, one, err) ||
        tags_note_move(call, run, one, before.state == STATE_COMPLETE ? &before : NULL, target, action, err) ||
        (target ? db_tag_set(&call->sql, run->id, tag, target->pk, err)
                : db_tag_remove(&call->sql, run->id, tag, err)) ||
        event_record(call, run, action, target ? target : &before, tag, err))
        return err->code;
    /* A replaced checkpoint stays only for its tags. */
    if (before.state == STATE_COMPLETE && !before.placed && before.tags.count == 1)
        return checkpoint_trash(call, run, &before, TRASH_SUPERSEDED, err);
    return RC_OK;
}

struct tag_change {
    const char *tag;
    const struct ref *ref; /* NULL removes the tag */
    struct tag_condition condition;
    struct checkpoint *out;
};

/* A tag that is already where it should go passes any condition: that is what a retry finds. */
static enum rc check_condition(struct call *call, const struct run *run, const struct tag_change *change,
                               const char *target_id, struct err *err)
{
    struct checkpoint current;
    if (db_checkpoint_by_tag(&call->sql, run->id, change->tag, &current, err))
        return err->code;
    const char *id = current.state == STATE_COMPLETE ? current.id : NULL;
    const char *expected = change->condition.is_on;
    bool matches = !expected || (id && (text_equal(expected, "*") || strcasecmp(expected, id) == 0));
    if (text_equal(id, target_id) || (matches && !(change->condition.is_absent && id)))
        return RC_OK;
    err_set(err, RC_PRECONDITION_FAILED, "tag '%s' is on %s, which is not what the request expected", change->tag,
            id ? id : "no checkpoint");
    err_detail(err, "current", json_from_text(id));
    return err_hint(err, "look at where it is now, then send that id in If-Match");
}

static enum rc change_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct tag_change *change = context;
    if (!change->ref) {
        if (run_check_present_name(run, err) || check_condition(call, run, change, NULL, err))
            return err->code;
        return tag_move(call, run, change->tag, NULL, err);
    }

    struct resolved resolved;
    struct checkpoint *target = &resolved.checkpoint;
    if (ref_resolve_in(call, run, change->ref, &resolved, err))
        return err->code;
    if (target->state == STATE_TRASHED)
        return checkpoint_refuse_trashed(call, target, err);
    if (check_condition(call, run, change, target->id, err) || tag_move(call, run, change->tag, target, err))
        return err->code;
    return checkpoint_load(call, target->pk, change->out, err);
}

enum rc tag_put(struct call *call, struct run_name name, const char *tag, const struct ref *ref,
                struct tag_condition condition, struct checkpoint *out, struct err *err)
{
    struct tag_change change = { .tag = tag, .ref = ref, .condition = condition, .out = out };
    if (name_check_tag(tag, err))
        return err->code;
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, change_work, &change, err);
}

enum rc tag_delete(struct call *call, struct run_name name, const char *tag, struct tag_condition condition,
                   struct err *err)
{
    return tag_put(call, name, tag, NULL, condition, NULL, err);
}
