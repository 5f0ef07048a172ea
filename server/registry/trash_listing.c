#include "server/registry/trash_listing.h"

#include "server/db/runs.h"
#include "server/db/trash.h"
#include "server/db/trash_contents.h"
#include "server/registry/runs.h"

enum rc trash_narrow(struct call *call, struct trash_selection *selection, struct err *err)
{
    struct run_listing visible = { .project = selection->project };
    if (runs_narrow(call, &visible, err))
        return err->code;
    if (selection->run && !selection->project) {
        err_set(err, RC_BAD_REQUEST, "a run is named within its project");
        return err_hint(err, "add project=NAME");
    }
    selection->all_projects = visible.all_projects;
    selection->project_ids = visible.project_ids;
    selection->project_count = visible.project_count;
    return run_present_name(call, selection->project, &selection->run, err);
}

/* The difference would tell that a project which the caller may not read has the same file. */
void trash_hide_others(const struct call *call, struct freed *freed)
{
    if (!caller_may_everywhere(call->caller, SCOPE_READ))
        freed->store_bytes = freed->quota_bytes;
}

enum rc trash_list(struct call *call, struct trash_selection selection, const struct trash_page *page,
                   struct trash_items *out, struct err *err)
{
    if (trash_narrow(call, &selection, err) ||
        db_trash_page(&call->sql, &selection, call->registry->draft_ttl_ms, page, out, err))
        return err->code;
    for (size_t i = 0; i < out->count; i++)
        trash_hide_others(call, &out->items[i].frees);
    return RC_OK;
}

enum rc trash_total(struct call *call, struct trash_selection selection, struct trash_totals *out, struct err *err)
{
    if (trash_narrow(call, &selection, err) ||
        db_trash_totals(&call->sql, &selection, call->registry->draft_ttl_ms, false, out, err))
        return err->code;
    trash_hide_others(call, &out->frees);
    return RC_OK;
}

enum rc trash_quota_bytes(struct call *call, const char *project, uint64_t *out_held, uint64_t *out_purgeable,
                          struct err *err)
{
    struct trash_selection selection = { .project = project };
    int64_t ttl_ms = call->registry->draft_ttl_ms;
    struct trash_totals totals;
    int64_t in_use = 0;
    if (trash_narrow(call, &selection, err) || db_trash_totals(&call->sql, &selection, ttl_ms, false, &totals, err))
        return err->code;
    *out_held = totals.frees.quota_bytes;

    /* Adding up visits every file, so it is done again only if something is in use, which is rare. */
    selection.use = TRASH_USED;
    if (*out_held && db_trash_count(&call->sql, &selection, &in_use, err))
        return err->code;
    selection.use = TRASH_UNUSED;
    if (in_use && db_trash_totals(&call->sql, &selection, ttl_ms, false, &totals, err))
        return err->code;
    *out_purgeable = totals.frees.quota_bytes;
    return RC_OK;
}
