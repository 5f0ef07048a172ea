#include "server/registry/inits.h"

#include <inttypes.h>

#include "server/db/checkpoint_writes.h"
#include "server/registry/attempts.h"
#include "server/registry/checkpoints.h"
#include "server/registry/lineage.h"
#include "server/registry/locator.h"
#include "server/registry/parents.h"
#include "server/registry/projects.h"
#include "server/registry/second_look.h"

enum rc init_permit(struct call *call, const char *locator, struct err *err)
{
    struct locator parsed;
    const struct permit *permit = NULL;
    if (locator_parse(call->sql.arena, locator, "init", &parsed, err))
        return err->code;
    return project_permit(call, parsed.name.project, SCOPE_READ, &permit, err);
}

/* An id in a job's script keeps working after slimming, which leaves the weights as they were. */
static enum rc find_loadable(struct call *call, const char *locator, bool follows, struct checkpoint *out,
                             struct err *err)
{
    struct resolved resolved;
    if (locator_resolve(call, locator, "init", &resolved, err))
        return err_prefix(err, "init");
    *out = resolved.checkpoint;
    if (((out->remnant || (follows && out->slimmed_to)) && ref_follow_appends(call, out, out, err)) ||
        checkpoint_look_again(call, out, err) || !out->damaged)
        return err->code;
    err_set(err, RC_DAMAGED_BLOB, "init: checkpoint %s at step %" PRId64 " is damaged", out->id, out->step);
    return err_hint(err, "upload the same bytes again to heal it, or start from another");
}

enum rc init_choose(struct call *call, const struct run *run, const char *locator, struct init *out, struct err *err)
{
    struct ancestry parent;
    if (find_loadable(call, locator, true, &out->checkpoint, err))
        return err->code;
    if (out->checkpoint.state == STATE_TRASHED)
        return checkpoint_refuse_trashed(call, &out->checkpoint, err);
    /* Its run is not locked. If retention takes it before this commits, the read keeps it in the trash meanwhile. */
    if (db_checkpoint_note_read(&call->sql, out->checkpoint.pk, err) ||
        lineage_copy(call, "parent", &out->checkpoint, &parent, err) || parent_set(call, run, parent, err))
        return err->code;
    out->link = arena_json(call->sql.arena, json_copy(parent.link));
    json_object_set_new(out->link, "asked", json_string(locator));
    return RC_OK;
}

enum rc init_recall(struct call *call, const struct attempt *attempt, const char *locator, struct init *out,
                    struct err *err)
{
    struct attempt one = *attempt;
    struct attempt_start *start = NULL;
    struct checkpoint asked = { 0 };
    if (attempts_starts(call, (struct attempts){ &one, 1 }, &start, err))
        return err->code;
    *out = (struct init){ .link = start->init };
    if (locator && !text_equal(locator, json_member_text(out->link, "asked"))) {
        if (find_loadable(call, locator, true, &asked, err))
            return err->code;
        if (!text_equal(asked.id, json_member_text(out->link, "id"))) {
            err_set(err, RC_CONFLICT, "attempt '%s' is already open, and does not start from '%s'", attempt->name,
                    locator);
            return err_hint(err, "send the same \"init\" from every rank, or open an attempt with a new name");
        }
    }
    if (!out->link || link_is_hidden(call->caller, out->link))
        return RC_OK;
    return find_loadable(call, link_locator(call->sql.arena, out->link), false, &out->checkpoint, err);
}
