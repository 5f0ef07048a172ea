#include "server/registry/run_changes.h"

#include <string.h>

#include "common/names.h"
#include "server/db/runs.h"
#include "server/registry/events.h"
#include "server/registry/news.h"
#include "server/registry/parents.h"
#include "server/registry/preconditions.h"
#include "server/registry/projects.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"
#include "server/registry/settings.h"
#include "server/registry/versions.h"

struct patch {
    json_t *settings;
    const json_t *versioned; /* each of these two is NULL if it was not sent */
    const json_t *parent;
    struct ancestry ancestry;
    struct preconditions conditions;
    bool prunes;
};

static enum rc change_settings(struct call *call, const struct run *run, const struct patch *patch, bool *out_changed,
                               struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct strings also = { 0 };
    if (patch->versioned && json_is_true(patch->versioned) != run->versioned) {
        strings_add(arena, &also, "versioned");
        if (versions_convert(call, run, !run->versioned, err))
            return err->code;
    }
    if (patch->parent && !parent_is(arena, run, patch->ancestry.link))
        strings_add(arena, &also, "parent");
    if (patch->parent && parent_set(call, run, patch->ancestry, err))
        return err->code;

    struct run_settings before = run->own;
    if (settings_change_texts(patch->settings) && db_run_own_settings(&call->sql, run->id, &before, err))
        return err->code;
    struct run_settings own = before;
    if (settings_apply(arena, patch->settings, &own, NULL, err) || db_run_update(&call->sql, run->id, &own, err))
        return err->code;
    struct strings changed = settings_changed(arena, &before, &own);
    for (size_t i = 0; i < also.count; i++)
        strings_add(arena, &changed, also.items[i]);
    *out_changed = changed.count > 0;
    return news_settings(call, run, &own, changed, err);
}

static enum rc show_settings(struct call *call, const struct run *run, const json_t *wanted, json_t *out,
                             struct err *err)
{
    struct run whole = *run;
    if (settings_change_texts(wanted) &&
        (db_run_own_settings(&call->sql, run->id, &whole.own, err) || project_load_texts(call, &whole.project, err)))
        return err->code;
    whole.settings = run_effective_settings(&whole);
    settings_show_run(out, call->caller, &whole);
    return RC_OK;
}

/* The change is made first, which shows whether it is one. A precondition that fails undoes it. */
static enum rc patch_work(struct call *call, const struct run *run, void *context, struct err *err)
{
    const struct patch *patch = context;
    const struct preconditions *conditions = &patch->conditions;
    AUTO_JSON json_t *shown = json_object();
    bool changed = false;
    if (show_settings(call, run, conditions->settings, shown, err) || change_settings(call, run, patch, &changed, err))
        return err->code;

    struct run now = *run;
    struct verdicts verdicts = { 0 };
    if ((patch->prunes || conditions->prunes || conditions->slims) &&
        (run_get(call, (struct run_name){ run->project.name, run->name }, SCOPE_WRITE, &now, err) ||
         prune_judge(call, &now, &verdicts, err)))
        return err->code;
    preconditions_spare(conditions, &verdicts);
    bool is_repeat = !changed;
    if ((is_repeat && patch->prunes &&
         preconditions_are_met_already(call, &now, conditions, &verdicts, &is_repeat, err)) ||
        is_repeat || preconditions_check(call->sql.arena, conditions, shown, &verdicts, err))
        return err->code;
    return patch->prunes ? prune_carry_out(call, &now, &verdicts, err) : RC_OK;
}

enum rc run_patch(struct call *call, struct run_name name, json_t *changes, bool prunes, struct err *err)
{
    struct patch patch = {
        .settings = settings_without(call->sql.arena, changes, (const char *[]){ "versioned", "parent", "if", NULL }),
        .versioned = json_object_get(changes, "versioned"),
        .parent = json_object_get(changes, "parent"),
        .prunes = prunes,
    };
    const struct permit *permit = NULL;
    if (project_permit(call, name.project, SCOPE_WRITE, &permit, err))
        return err->code;
    if (patch.versioned && !json_is_boolean(patch.versioned)) {
        err_set(err, RC_BAD_REQUEST, "versioned must be true or false");
        return err_hint(err,
                        "send {\"versioned\": true} to turn a run that was filled by promoting into one for releases");
    }
    if (preconditions_read(call->sql.arena, json_object_get(changes, "if"), true, &patch.conditions, err) ||
        (patch.parent && parent_find(call, patch.parent, &patch.ancestry, err)) ||
        preconditions_preview(call, name, patch.settings, &patch.conditions, err))
        return err->code;
    return run_write(call, name, SCOPE_WRITE, RUN_CREATE, patch_work, &patch, err);
}

static enum rc check_name_is_free(struct call *call, const struct run *run, const char *name, struct err *err)
{
    const struct permit *permit = NULL;
    struct run holder;
    if (project_permit(call, run->project.name, SCOPE_WRITE, &permit, err) ||
        db_run_find(&call->sql, permit, name, &holder, err))
        return err->code;
    if (!holder.id || holder.id == run->id)
        return RC_OK;
    if (holder.asked_as)
        err_set(err, RC_CONFLICT, "%s is a former name of run %s/%s, and still refers to it", name, run->project.name,
                holder.name);
    else
        err_set(err, RC_CONFLICT, "there is a run %s/%s already%s", run->project.name, name,
                holder.trashed_us ? ", in the trash" : "");
    return err_hint(err, "choose another name; a run's names are free again once it has left the trash");
}

static enum rc rename_work(struct call *call, const struct run *run, void *to, struct err *err)
{
    if (text_equal(run->name, to))
        return RC_OK;
    struct run renamed = *run;
    renamed.name = to;
    if (run_check_present_name(run, err) || protect_run(call, run, "rename", err) ||
        check_name_is_free(call, run, to, err) || db_run_rename(&call->sql, run->id, to, err))
        return err->code;
    return event_record_data(
        call, &renamed, "renamed", NULL,
        arena_printf(call->sql.arena, "%s renamed the run from %s to %s.", call->caller->name, run->name, renamed.name),
        json_pack("{s:s, s:s}", "from", run->name, "to", renamed.name), err);
}

enum rc run_rename(struct call *call, struct run_name name, const char *to, struct err *err)
{
    if (strchr(to, '/')) {
        err_set(err, RC_BAD_NAME, "a run is renamed within its project, so its new name has no '/'");
        return err_hint(err, "send the run's name alone; to take a checkpoint to another project, release it");
    }
    if (name_check_run(to, err))
        return err->code;
    return run_write(call, name, SCOPE_WRITE, RUN_EXISTING, rename_work, (void *)to, err);
}
