#include "server/registry/usage.h"

#include <stdlib.h>
#include <string.h>

#include "common/failpoint.h"
#include "common/log.h"
#include "common/names.h"
#include "server/db/projects.h"
#include "server/db/runs.h"
#include "server/db/tally_sums.h"
#include "server/registry/projects.h"
#include "server/registry/runs.h"
#include "server/registry/tally.h"

struct measuring {
    struct usage_view view;
    struct strings names; /* of the view's projects */
    struct run_sums_query query;
    struct usage *out;
};

static void add_sum(struct usage_figures *figures, const struct owner_sum *sum, bool between_projects)
{
    figures->stored += sum->size;
    figures->weights += sum->weights;
    figures->optimizer += sum->optimizer;
    figures->trash += sum->hold == HOLD_TRASHED ? sum->size : 0;
    figures->unreferenced += sum->hold == HOLD_UNREFERENCED ? sum->size : 0;
    figures->shared_between_runs += sum->between_runs ? sum->size : 0;
    figures->shared_between_projects += between_projects ? sum->size : 0;
    figures->slimming_saves += sum->saving;
}

/* `sums` are those of all the owners of the same blobs. The total takes the first, whose hold is the firmest. Returns
 * whether the blobs are shared between projects, of which the mirror counts as one. */
static bool add_sharers(struct usage *usage, const struct owner_sum *sums, size_t count)
{
    struct owner_sum once = sums[0];
    bool shared = false;
    for (size_t i = 1; i < count; i++) {
        shared |= sums[i].project != once.project;
        once.between_runs |= sums[i].between_runs;
        if (sums[i].hold == HOLD_IN_USE && !sums[i].saving)
            once.saving = 0;
    }
    for (size_t i = 0; i < count; i++)
        if (sums[i].project < usage->project_count)
            add_sum(&usage->projects[sums[i].project].figures, &sums[i], shared);
    if (once.project < usage->project_count) {
        add_sum(&usage->total, &once, shared);
    } else {
        usage->total.stored += once.size;
        usage->total.mirror += once.size;
    }
    return shared;
}

static void cap(int64_t *figure, int64_t most)
{
    *figure = *figure < most ? *figure : most;
}

/* Makes the parts add up to `stored`, though counting may lag: what it has not seen come is `other`. */
static void settle(struct usage_figures *figures, int64_t stored)
{
    int64_t *const parts[] = { &figures->mirror, &figures->weights, &figures->optimizer, &figures->trash };
    figures->stored = figures->other = stored;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        cap(parts[i], figures->other);
        figures->other -= *parts[i];
    }
    cap(&figures->unreferenced, figures->other);
    cap(&figures->shared_between_runs, stored);
    cap(&figures->shared_between_projects, stored);
    cap(&figures->slimming_saves, stored);
}

static void settle_all(struct usage *usage, const int64_t *used_bytes)
{
    int64_t stored = usage->total.stored;
    int64_t least = 0;
    for (size_t i = 0; i < usage->project_count; i++) {
        stored += used_bytes[i] - usage->projects[i].figures.stored;
        least = used_bytes[i] > least ? used_bytes[i] : least;
        settle(&usage->projects[i].figures, used_bytes[i]);
    }
    least += usage->total.mirror;
    settle(&usage->total, stored > least ? stored : least);
}

static enum rc read_figures(struct sql *sql, void *context, struct err *err)
{
    const struct measuring *measuring = context;
    struct usage *usage = measuring->out;
    struct owner_sums sums;
    const int64_t *used_bytes = NULL;
    *usage = (struct usage){ .projects = ARENA_NEW(sql->arena, struct project_usage, measuring->names.count),
                             .project_count = measuring->names.count };
    for (size_t i = 0; i < usage->project_count; i++)
        usage->projects[i].project = measuring->names.items[i];
    if (db_tally_owners(sql, &measuring->view, &sums, err) ||
        db_tally_used_bytes(sql, &measuring->view, &used_bytes, err) ||
        db_tally_backlog(sql, &measuring->view, &usage->uncounted, err))
        return err->code;

    struct run_sums_query query = measuring->query;
    struct digest *shared = ARENA_NEW(sql->arena, struct digest, sums.count);
    for (size_t first = 0, end = 0; first < sums.count; first = end) {
        while (end < sums.count && digest_equal(&sums.items[end].sharing, &sums.items[first].sharing))
            end++;
        if (add_sharers(usage, &sums.items[first], end - first))
            shared[query.shared_count++] = sums.items[first].sharing;
    }
    query.shared = shared;
    settle_all(usage, used_bytes);
    return db_tally_runs(sql, &query, &usage->runs, &usage->run_count, err);
}

/* Sets `out->id` to 0 unless a run is asked about. */
static enum rc find_subject(struct call *call, struct run_name where, struct run *out, struct err *err)
{
    const struct permit *permit = NULL;
    *out = (struct run){ 0 };
    if (!where.project)
        return caller_require(call->caller, SCOPE_READ, NULL, err);
    if (!where.run)
        return project_get_even_deleted(call, where.project, SCOPE_READ, &out->project, err);
    if (project_permit(call, where.project, SCOPE_READ, &permit, err) || name_check_run(where.run, err) ||
        db_run_find(&call->sql, permit, where.run, out, err))
        return err->code;
    return out->id ? RC_OK : run_absent(where, err);
}

static enum rc find_view(struct call *call, struct measuring *measuring, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct project *projects = NULL;
    size_t count = 0;
    if (db_project_names(&call->sql, &projects, &count, err))
        return err->code;
    measuring->view.gated = call->caller->gated;
    for (size_t i = 0; i < count; i++) {
        if (!caller_may(call->caller, SCOPE_READ, projects[i].name))
            continue;
        strings_add(arena, &measuring->names, projects[i].name);
        strings_add(arena, &measuring->view.projects, project_owner(arena, &projects[i]));
    }
    return RC_OK;
}

static int largest_first(const void *one, const void *other)
{
    const struct project_usage *a = one;
    const struct project_usage *b = other;
    if (a->figures.stored != b->figures.stored)
        return a->figures.stored > b->figures.stored ? -1 : 1;
    return strcmp(a->project, b->project);
}

static void narrow(struct arena *arena, struct usage *usage, struct run_name where, const struct run *run)
{
    while (!text_equal(usage->projects->project, where.project))
        usage->projects++;
    usage->project_count = 1;
    if (run->id && !usage->run_count) {
        usage->runs = ARENA_NEW(arena, struct run_usage, 1);
        usage->runs[usage->run_count++] =
            (struct run_usage){ .id = run->id, .name = { where.project, run->name }, .trashed = run->trashed_us };
    }
    usage->total = run->id ? usage->runs->figures : usage->projects->figures;
}

enum rc usage_measure(struct call *call, struct run_name where, struct usage_page page, struct usage *out,
                      struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct measuring measuring = { .out = out };
    struct run run;
    if (find_subject(call, where, &run, err) || failpoint("usage.after_subject", err) ||
        find_view(call, &measuring, err))
        return err->code;
    /* Its name may have been freed in between. */
    if (where.project && !strings_contain(&measuring.names, where.project))
        return project_refuse_absent(where.project, err);
    measuring.query.run_id = run.id;
    measuring.query.page = run.id ? (struct usage_page){ .limit = 1 } : page;
    if (where.project)
        strings_add(arena, &measuring.query.owners, project_owner(arena, &run.project));
    else
        measuring.query.owners = measuring.view.projects;

    /* This is asked most when the disk is full, and the reply says what was left uncounted. */
    AUTO_ERR struct err failure = { 0 };
    if (tally_catch_up(call, &measuring.view, &failure))
        log_warn("the latest changes could not be counted: %s", failure.message);
    if (db_snapshot(&call->sql, read_figures, &measuring, err))
        return err->code;
    if (where.project)
        narrow(arena, out, where, &run);
    else if (out->project_count)
        qsort(out->projects, out->project_count, sizeof *out->projects, largest_first);
    return RC_OK;
}
