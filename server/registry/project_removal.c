#include "server/registry/project_removal.h"

#include "server/db/projects.h"
#include "server/registry/events.h"
#include "server/registry/projects.h"
#include "server/registry/trash.h"
#include "server/registry/written.h"

/* A round is repeated only if somebody made or restored a run meanwhile. */
enum {
    MOST_ROUNDS = 10
};

struct work {
    struct call *call;
    struct run subject; /* the project, with no run */
    bool release_name;
    bool is_done;
};

static enum rc check_has_no_trash(struct call *call, const struct project *project, struct err *err)
{
    struct strings trashed;
    if (db_project_runs(&call->sql, project->id, true, &trashed, err) || !trashed.count)
        return err->code;
    err_set(err, RC_CONFLICT, "the trash of project %s still has %zu run%s, such as %s, so its name cannot be freed",
            project->name, trashed.count, plural(trashed.count), trashed.items[0]);
    return err_hint(err, "wait until they expire, or remove them for good with `ckpt purge %s`", project->name);
}

static enum rc delete_work(struct sql *sql, void *context, struct err *err)
{
    struct work *work = context;
    struct call *call = work->call;
    struct project *project = &work->subject.project;
    if (db_project_lock(sql, project, err) || db_project_delete(sql, project->id, &work->is_done, err) ||
        !work->is_done)
        return err->code;
    if (!project->deleted_us && event_record(call, &work->subject, "deleted_project", NULL, NULL, err))
        return err->code;
    if (work->release_name && (check_has_no_trash(call, project, err) ||
                               db_project_remove(sql, project->id, project_owner(sql->arena, project), err) ||
                               event_record(call, &work->subject, "released_name", NULL, NULL, err)))
        return err->code;
    return RC_OK;
}

static enum rc refuse_not_empty(const struct project *project, struct project_removal removal, struct strings runs,
                                struct err *err)
{
    err_set(err, RC_CONFLICT, "project %s still has %zu run%s, such as %s", project->name, runs.count,
            plural(runs.count), runs.items[0]);
    if (removal.release_name)
        return err_hint(err, "a name is freed last: delete the project with force=1, purge its trash, and ask again");
    return err_hint(err, "delete its runs first, or add force=1 to move them all to the trash");
}

static enum rc trash_runs(struct call *call, const struct project *project, struct strings runs, struct err *err)
{
    for (size_t i = 0; i < runs.count; i++) {
        AUTO_ARENA struct arena *scratch = arena_new();
        struct call step = *call;
        int64_t id = 0;
        step.sql.arena = scratch;
        enum rc rc = run_delete(&step, (struct run_name){ project->name, runs.items[i] },
                                (struct consent){ .force = true }, &id, err);
        if (rc != RC_OK && rc != RC_NO_RUN && rc != RC_RUN_RENAMED)
            return rc;
        err_clear(err);
    }
    return RC_OK;
}

/* The runs go first, so a crash leaves a project that is not deleted, and a repeat goes on from there. */
enum rc project_delete(struct call *call, const char *name, struct project_removal removal, int64_t *out_trashed_runs,
                       struct err *err)
{
    struct work work = { .call = call, .release_name = removal.release_name };
    struct project *project = &work.subject.project;
    *out_trashed_runs = 0;
    /* A retry finds nothing left of a name that was freed. */
    if (removal.release_name ? project_find(call, name, SCOPE_ADMIN, project, err)
                             : project_get_even_deleted(call, name, SCOPE_ADMIN, project, err))
        return err->code;
    for (int round = 0; project->id && !work.is_done; round++) {
        struct strings runs;
        if (round == MOST_ROUNDS) {
            err_set(err, RC_BUSY, "new runs kept appearing in project %s", name);
            return err_hint(err, "Stop the jobs that write to it, and send the request again.");
        }
        if (db_project_runs(&call->sql, project->id, false, &runs, err))
            return err->code;
        if (runs.count && (!removal.force || removal.release_name))
            return refuse_not_empty(project, removal, runs, err);
        if (trash_runs(call, project, runs, err) || db_transact(&call->sql, delete_work, &work, err))
            return err->code;
        *out_trashed_runs += (int64_t)runs.count;
    }
    registry_written(call, 0);
    return RC_OK;
}

static enum rc restore_work(struct sql *sql, void *context, struct err *err)
{
    struct work *work = context;
    struct project *project = &work->subject.project;
    if (db_project_lock(sql, project, err) || !project->deleted_us || db_project_restore(sql, project->id, err))
        return err->code;
    return event_record(work->call, &work->subject, "restored_project", NULL, NULL, err);
}

enum rc project_restore(struct call *call, const char *name, struct err *err)
{
    struct work work = { .call = call };
    if (project_get_even_deleted(call, name, SCOPE_ADMIN, &work.subject.project, err) ||
        db_transact(&call->sql, restore_work, &work, err))
        return err->code;
    registry_written(call, 0);
    return RC_OK;
}
