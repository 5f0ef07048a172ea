#include "server/registry/projects.h"

#include <inttypes.h>

#include "common/names.h"
#include "server/db/checkpoints.h"
#include "server/db/events.h"
#include "server/db/projects.h"
#include "server/registry/news.h"
#include "server/registry/preconditions.h"
#include "server/registry/protection.h"
#include "server/registry/runs.h"
#include "server/registry/settings.h"
#include "server/registry/written.h"

enum rc project_permit(struct call *call, const char *name, enum scope role, const struct permit **out, struct err *err)
{
    if (caller_permit(call->sql.arena, call->caller, role, name, out, err))
        return err->code;
    return name_check_project(name, err);
}

enum rc project_exists(struct call *call, const char *name, bool *out, struct err *err)
{
    return db_project_exists(&call->sql, name, out, err);
}

enum rc project_refuse_absent(const char *name, struct err *err)
{
    err_set(err, RC_NO_PROJECT, "there is no project %s", name);
    return err_hint(err, "names are case-sensitive; GET /v1/projects lists the projects");
}

static enum rc refuse_deleted(const struct project *project, enum rc code, struct err *err)
{
    err_set(err, code, "project %s has been deleted", project->name);
    return err_hint(err,
                    "use another name; an admin brings it back with `ckpt restore %s`, or frees its name with "
                    "`ckpt rm -r %s --release-name`",
                    project->name, project->name);
}

enum rc project_check_alive(const struct project *project, struct err *err)
{
    return project->deleted_us ? refuse_deleted(project, RC_PROJECT_DELETED, err) : RC_OK;
}

enum rc project_find(struct call *call, const char *name, enum scope role, struct project *out, struct err *err)
{
    const struct permit *permit = NULL;
    if (project_permit(call, name, role, &permit, err))
        return err->code;
    if (db_project_find(&call->sql, permit, out, err))
        return err->code;
    return role == SCOPE_EVAL || role == SCOPE_WRITE ? project_check_alive(out, err) : RC_OK;
}

enum rc project_get_even_deleted(struct call *call, const char *name, enum scope role, struct project *out,
                                 struct err *err)
{
    if (project_find(call, name, role, out, err))
        return err->code;
    return out->id ? RC_OK : project_refuse_absent(name, err);
}

enum rc project_get(struct call *call, const char *name, enum scope role, struct project *out, struct err *err)
{
    if (project_get_even_deleted(call, name, role, out, err))
        return err->code;
    return out->deleted_us ? refuse_deleted(out, RC_NO_PROJECT, err) : RC_OK;
}

enum rc project_load_texts(struct call *call, struct project *project, struct err *err)
{
    return db_project_load_texts(&call->sql, project, err);
}

enum rc project_check_new(struct call *call, const char *name, struct err *err)
{
    if (!call->registry->check_new_project)
        return RC_OK;
    return call->registry->check_new_project(&call->sql, call->caller, name, err);
}

enum rc project_ensure(struct call *call, const struct permit *permit, struct project *out, struct err *err)
{
    if (db_project_find(&call->sql, permit, out, err))
        return err->code;
    if (out->id)
        return project_check_alive(out, err);
    if (project_check_new(call, out->name, err) || db_project_create(&call->sql, permit, err))
        return err->code;
    return db_project_find(&call->sql, permit, out, err);
}

struct patch {
    struct call *call;
    const struct permit *permit;
    const json_t *changes;
    struct preconditions conditions;
    bool protects;
    struct strings protected_tags;
    struct run subject; /* the project, with no run */
};

/* For a project whose quota has just been set. Its own admins may move that only below the ceiling: if lowering it made
 * it theirs, they could lift it next. */
static enum rc settle_ceiling(const struct caller *caller, struct project *project, struct err *err)
{
    int64_t quota = project->quota_bytes;
    if (caller_may_everywhere(caller, SCOPE_ADMIN))
        project->quota_ceiling_bytes = quota;
    if (project->quota_ceiling_bytes < 0 || (quota >= 0 && quota <= project->quota_ceiling_bytes))
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "an admin of all projects has limited project %s to %" PRId64 " bytes", project->name,
            project->quota_ceiling_bytes);
    return err_hint(err, "set quota_bytes to that or less, or ask an admin whose token covers every project");
}

static enum rc patch_work(struct sql *sql, void *context, struct err *err)
{
    struct patch *patch = context;
    struct project *project = &patch->subject.project;
    if (project_ensure(patch->call, patch->permit, project, err) || db_project_lock(sql, project, err) ||
        ((settings_change_texts(patch->changes) || settings_change_texts(patch->conditions.settings)) &&
         db_project_load_texts(sql, project, err)))
        return err->code;
    const struct project before = *project;
    if (patch->protects)
        project->protected_tags = patch->protected_tags;
    if (settings_apply(sql->arena, patch->changes, &project->settings, &project->quota_bytes, err) ||
        (json_object_get(patch->changes, "quota_bytes") && settle_ceiling(patch->call->caller, project, err)) ||
        db_project_update(sql, project, err))
        return err->code;
    struct strings changed = settings_changed(sql->arena, &before.settings, &project->settings);
    if (project->quota_bytes != before.quota_bytes)
        strings_add(sql->arena, &changed, "quota_bytes");
    if (!text_equal(strings_join(sql->arena, &before.protected_tags, " "),
                    strings_join(sql->arena, &project->protected_tags, " ")))
        strings_add(sql->arena, &changed, "protected_tags");
    AUTO_JSON json_t *shown = json_object();
    settings_show_project(shown, &before);
    if ((changed.count || project->quota_ceiling_bytes != before.quota_ceiling_bytes) &&
        preconditions_check(sql->arena, &patch->conditions, shown, NULL, err))
        return err->code;
    return news_settings(patch->call, &patch->subject, &project->settings, changed, err);
}

enum rc project_patch(struct call *call, const char *name, json_t *changes, struct err *err)
{
    json_t *globs = json_object_get(changes, "protected_tags");
    struct patch patch = {
        .call = call,
        .changes = settings_without(call->sql.arena, changes, (const char *[]){ "protected_tags", "if", NULL }),
        .protects = globs != NULL,
    };
    if (project_permit(call, name, SCOPE_WRITE, &patch.permit, err) ||
        preconditions_read(call->sql.arena, json_object_get(changes, "if"), false, &patch.conditions, err) ||
        (globs && protection_read(call, name, globs, &patch.protected_tags, err)))
        return err->code;
    if (json_object_get(changes, "quota_bytes") && !caller_may(call->caller, SCOPE_ADMIN, name)) {
        err_set(err, RC_FORBIDDEN, "only an admin may change a quota");
        return err_hint(err, "leave out quota_bytes, or use an admin token");
    }
    if (db_transact(&call->sql, patch_work, &patch, err))
        return err->code;
    registry_written(call, 0);
    return RC_OK;
}

enum rc projects_list(struct call *call, const char *after, size_t limit, struct project **out, size_t *out_count,
                      struct err *err)
{
    struct project *visible = ARENA_NEW(call->sql.arena, struct project, limit);
    size_t count = 0;
    for (size_t page_count = limit; count < limit && page_count == limit;) {
        struct project *page = NULL;
        if (db_projects_page(&call->sql, after ? after : "", (int64_t)limit, &page, &page_count, err))
            return err->code;
        for (size_t i = 0; i < page_count && count < limit; i++) {
            after = page[i].name;
            if (caller_may(call->caller, SCOPE_READ, after))
                visible[count++] = page[i];
        }
    }
    *out = visible;
    *out_count = count;
    return RC_OK;
}

enum rc projects_total(struct call *call, const struct project *projects, size_t count, struct project_totals *out,
                       struct err *err)
{
    int64_t *ids = ARENA_NEW(call->sql.arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = projects[i].id;
    return db_projects_total(&call->sql, ids, count, out, err);
}

enum rc project_used_bytes(struct call *call, const struct project *project, uint64_t *out, struct err *err)
{
    return blobs_usage(&call->sql, project_owner(call->sql.arena, project), out, err);
}

enum rc project_best(struct call *call, const struct project *project, struct best_rule *rule, double after_value,
                     int64_t after_pk, int64_t limit, struct checkpoints *out, struct err *err)
{
    const struct best_rule asked = *rule;
    struct strings names = best_rule_metrics(&asked);
    *out = (struct checkpoints){ 0 };
    for (size_t i = 0; i < names.count && !out->count; i++) {
        rule->metric = names.items[i];
        if (db_checkpoints_rank(&call->sql, project->id, rule, after_value, after_pk, limit, out, err))
            return err->code;
    }
    if (!out->count)
        rule->metric = names.items[0];
    return RC_OK;
}

enum rc project_events(struct call *call, const char *name, const struct event_listing *listing, struct event **out,
                       size_t *out_count, struct err *err)
{
    const struct permit *permit = NULL;
    struct event_listing present = *listing;
    if (project_permit(call, name, SCOPE_READ, &permit, err) || run_present_name(call, name, &present.run, err))
        return err->code;
    return db_events_page(&call->sql, permit, &present, out, out_count, err);
}
