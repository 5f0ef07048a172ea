#include "server/registry/runs.h"

#include "common/failpoint.h"
#include "common/lines.h"
#include "common/names.h"
#include "server/db/projects.h"
#include "server/db/runs.h"
#include "server/registry/projects.h"
#include "server/registry/written.h"

enum {
    WRITER_PATIENCE_MS = 60 * 1000
};

enum rc run_check_name(struct run_name name, struct err *err)
{
    if (name_check_project(name.project, err))
        return err->code;
    return name_check_run(name.run, err);
}

const char *run_path(struct arena *arena, const struct run *run)
{
    return arena_printf(arena, "/v1/runs/%s/%s", run->project.name, run->name);
}

static enum rc refuse_trashed(struct call *call, const struct run *run, struct err *err)
{
    if (!run->trashed_us)
        return RC_OK;
    if (project_check_alive(&run->project, err))
        return err->code;
    err_set(err, RC_RUN_TRASHED, "run %s/%s is in the trash", run->project.name, run->name);
    return err_hint(err, "bring it back with POST %s/restore, or use another name", run_path(call->sql.arena, run));
}

enum rc run_absent(struct run_name name, struct err *err)
{
    err_set(err, RC_NO_RUN, "there is no run %s/%s", name.project, name.run);
    return err_hint(err, "names are case-sensitive; GET /v1/runs?project=%s lists the runs", name.project);
}

enum rc run_check_present_name(const struct run *run, struct err *err)
{
    if (!run->asked_as)
        return RC_OK;
    err_set(err, RC_RUN_RENAMED, "run %s/%s has been renamed to %s/%s", run->project.name, run->asked_as,
            run->project.name, run->name);
    err_detail(err, "renamed_to", json_string(run->name));
    return err_hint(err,
                    "use the name %s/%s; the old name works only for reading, and for attempts that were already open",
                    run->project.name, run->name);
}

enum rc run_check_trains(const struct run *run, struct err *err)
{
    if (!run->versioned)
        return RC_OK;
    err_set(err, RC_RUN_VERSIONED, "run %s/%s is versioned: it holds releases, and no job saves or logs there",
            run->project.name, run->name);
    return err_hint(err, "save into another run, and then: ckpt release PROJECT/RUN@REF %s/%s", run->project.name,
                    run->name);
}

enum rc run_present_name(struct call *call, const char *project, const char **name, struct err *err)
{
    const struct permit *permit = NULL;
    struct run run;
    if (!*name)
        return RC_OK;
    if (project_permit(call, project, SCOPE_READ, &permit, err) || name_check_run(*name, err) ||
        db_run_find(&call->sql, permit, *name, &run, err))
        return err->code;
    *name = run.name;
    return RC_OK;
}

enum rc run_find(struct call *call, struct run_name name, enum scope role, struct run *out, struct err *err)
{
    const struct permit *permit = NULL;
    if (project_permit(call, name.project, role, &permit, err) || name_check_run(name.run, err) ||
        db_run_find(&call->sql, permit, name.run, out, err) ||
        (role > SCOPE_READ && project_check_alive(&out->project, err)))
        return err->code;
    return refuse_trashed(call, out, err);
}

enum rc run_get(struct call *call, struct run_name name, enum scope role, struct run *out, struct err *err)
{
    if (run_find(call, name, role, out, err))
        return err->code;
    return out->id ? RC_OK : run_absent(name, err);
}

struct write {
    struct call *call;
    struct run_name name;
    const struct permit *permit;
    enum run_access access;
    run_work_fn *work;
    void *context;
    struct run run;
};

static enum rc lock_and_work(struct sql *sql, void *context, struct err *err)
{
    struct write *write = context;
    struct run_name name = write->name;
    struct run *run = &write->run;
    if (db_run_lock(sql, write->permit, name.run, run, err))
        return err->code;
    if (!run->id && write->access == RUN_CREATE) {
        struct project project;
        if (project_ensure(write->call, write->permit, &project, err) ||
            db_run_create(sql, project.id, name.run, err) || db_run_lock(sql, write->permit, name.run, run, err) ||
            project_check_alive(&run->project, err))
            return err->code;
    }
    if (!run->id)
        return run_absent(name, err);
    if (write->access != RUN_EVEN_TRASHED && refuse_trashed(write->call, run, err))
        return err->code;
    if (write->work(write->call, run, write->context, err))
        return err->code;
    return failpoint("write.before_commit", err);
}

enum rc run_write(struct call *call, struct run_name name, enum scope role, enum run_access access, run_work_fn *work,
                  void *context, struct err *err)
{
    struct write write = { .call = call, .name = name, .access = access, .work = work, .context = context };
    if (project_permit(call, name.project, role, &write.permit, err) || name_check_run(name.run, err))
        return err->code;
    const char *key = arena_printf(call->sql.arena, "%s/%s", name.project, name.run);
    struct line *turn = lines_enter(call->registry->writers, key, WRITER_PATIENCE_MS);
    if (!turn) {
        err_set(err, RC_BUSY, "another write to %s has taken over %d s", key, WRITER_PATIENCE_MS / 1000);
        return err_hint(err, "Send the request again.");
    }
    enum rc rc = db_transact(&call->sql, lock_and_work, &write, err);
    line_leave(turn);
    /* Dying after the commit leaves a write that was never acknowledged: its retry is a repeat. */
    if (rc != RC_OK || failpoint("write.after_commit", err))
        return err->code;
    registry_written(call, write.run.id);
    return RC_OK;
}

enum rc runs_write_each(struct registry *registry, struct run_names names, run_work_fn *work, void *context,
                        struct err *err)
{
    static const struct caller server = { .name = "ckptd", .role = SCOPE_ADMIN, .all_projects = true };
    for (size_t i = 0; i < names.count; i++) {
        AUTO_ARENA struct arena *arena = arena_new();
        struct call call = registry_call(registry, arena, &server);
        enum rc rc = run_write(&call, names.items[i], SCOPE_ADMIN, RUN_EVEN_TRASHED, work, context, err);
        if (rc != RC_OK && rc != RC_NO_RUN)
            return rc;
        err_clear(err);
    }
    return RC_OK;
}

enum rc run_touch(struct call *call, const struct run *run, struct err *err)
{
    return db_run_touch(&call->sql, run->id, err);
}

enum rc runs_narrow(struct call *call, struct run_listing *listing, struct err *err)
{
    const char *project = listing->project;
    listing->all_projects = !project && caller_may_everywhere(call->caller, SCOPE_READ);
    if (listing->all_projects)
        return RC_OK;

    struct project *projects = ARENA_NEW(call->sql.arena, struct project, 1);
    size_t count = 1;
    if (project ? project_find(call, project, SCOPE_READ, projects, err)
                : db_project_names(&call->sql, &projects, &count, err))
        return err->code;

    int64_t *ids = ARENA_NEW(call->sql.arena, int64_t, count);
    listing->project_ids = ids;
    listing->project_count = 0;
    for (size_t i = 0; i < count; i++)
        if (projects[i].id && caller_may(call->caller, SCOPE_READ, projects[i].name))
            ids[listing->project_count++] = projects[i].id;
    return RC_OK;
}

enum rc runs_list(struct call *call, const struct run_listing *listing, struct run_summary **out, size_t *out_count,
                  struct err *err)
{
    struct run_listing visible = *listing;
    if (runs_narrow(call, &visible, err))
        return err->code;
    return db_runs_page(&call->sql, &visible, out, out_count, err);
}

enum rc runs_summarise(struct call *call, const int64_t *ids, size_t count, struct run_summary **out, size_t *out_count,
                       struct err *err)
{
    struct run_summary *found = NULL;
    if (db_runs_by_id(&call->sql, ids, count, &found, &count, err))
        return err->code;
    *out = found;
    *out_count = 0;
    for (size_t i = 0; i < count; i++)
        if (caller_may(call->caller, SCOPE_READ, found[i].run.project.name))
            found[(*out_count)++] = found[i];
    return RC_OK;
}
