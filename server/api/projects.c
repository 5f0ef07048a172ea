/* Projects: list, settings, deletion and leaderboard. */
#include "server/registry/projects.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"
#include "server/api/views.h"
#include "server/registry/checkpoints.h"
#include "server/registry/project_removal.h"
#include "server/registry/settings.h"

static json_t *project_to_json(const struct project *project, const struct project_totals *totals)
{
    json_t *object = json_pack("{s:s, s:s}", "project", project->name, "name", project->name);
    settings_show_project(object, project);
    json_object_set_new(object, "runs", json_integer(totals->runs));
    json_object_set_new(object, "checkpoints", json_integer(totals->checkpoints));
    json_object_set_new(object, "size", json_integer((json_int_t)totals->size));
    json_object_set_new(object, "created_at", json_from_time(project->created_us));
    json_object_set_new(object, "updated_at",
                        json_from_time(totals->updated_us ? totals->updated_us : project->created_us));
    return object;
}

static enum rc list_projects(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct project *projects = NULL;
    size_t count = 0;
    if (api_page(req, "s", &page, err) ||
        projects_list(&call, page_text(&page, 0), (size_t)page.limit + 1, &projects, &count, err))
        return err->code;
    bool more = page_cut(&page, &count);
    struct project_totals *totals = ARENA_NEW(req->arena, struct project_totals, count);
    if (projects_total(&call, projects, count, totals, err))
        return err->code;

    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, project_to_json(&projects[i], &totals[i]));
    return reply_json(req, 200, page_to_json(items, more ? json_pack("[s]", projects[count - 1].name) : NULL));
}

static enum rc get_project(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct project project;
    struct project_totals totals;
    uint64_t used = 0;
    if (project_get(&call, request_param(req, "project"), SCOPE_READ, &project, err) ||
        project_load_texts(&call, &project, err) || projects_total(&call, &project, 1, &totals, err) ||
        project_used_bytes(&call, &project, &used, err))
        return err->code;
    json_t *body = project_to_json(&project, &totals);
    json_object_set_new(body, "used_bytes", json_integer((json_int_t)used));
    return reply_json(req, 200, body);
}

static enum rc patch_project(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    json_t *changes = NULL;
    if (request_json(req, &changes, err) || project_patch(&call, request_param(req, "project"), changes, err))
        return err->code;
    return get_project(req, err);
}

static enum rc delete_project(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *name = request_param(req, "project");
    struct project_removal removal = { 0 };
    int64_t trashed = 0;
    if (request_query_bool(req, "force", &removal.force, err) ||
        request_query_bool(req, "release_name", &removal.release_name, err) ||
        project_delete(&call, name, removal, &trashed, err))
        return err->code;
    return reply_json(req, 200,
                      json_pack("{s:s, s:s, s:I}", "project", name, "state",
                                removal.release_name ? "released" : "deleted", "trashed_runs", (json_int_t)trashed));
}

static enum rc restore_project(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    if (request_fields(req, &(struct field){ 0 }, err) || project_restore(&call, request_param(req, "project"), err))
        return err->code;
    return get_project(req, err);
}

static enum rc list_best(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct project project;
    struct best_rule rule;
    struct checkpoints best;
    if (api_page(req, "fis", &page, err) ||
        project_get(&call, request_param(req, "project"), SCOPE_READ, &project, err) ||
        settings_best(req->arena, &project.settings, request_query(req, "metric"), request_query(req, "mode"), &rule,
                      err))
        return err->code;
    /* The first page chose among the default metrics; the others stay with its choice. */
    if (!rule.metric)
        rule.metric = page_text(&page, 2);
    if (project_best(&call, &project, &rule, page_double(&page, 0), page_int(&page, 1), page.limit + 1, &best, err))
        return err->code;

    json_t *next = NULL;
    double value = 0;
    if (page_cut(&page, &best.count) && checkpoint_metric(&best.items[best.count - 1], rule.metric, &value))
        next = json_pack("[o, I, s]", json_from_double(value), (json_int_t)best.items[best.count - 1].pk, rule.metric);
    json_t *items = json_array();
    for (size_t i = 0; i < best.count; i++)
        json_array_append_new(items, checkpoint_to_json(&req->caller, &best.items[i], NULL));
    json_t *body = page_to_json(items, next);
    json_object_set_new(body, "metric", json_string(rule.metric));
    json_object_set_new(body, "mode", json_string(rule.highest ? "max" : "min"));
    return reply_json(req, 200, body);
}

const struct route api_project_routes[] = {
    { .method = "GET",
      .path = "/v1/projects",
      .scope = SCOPE_READ,
      .query = PAGE_QUERY,
      .handle = list_projects,
      .summary = "List the projects, by name",
      .returns = "200:ProjectList" },
    { .method = "GET",
      .path = "/v1/projects/{project}",
      .scope = SCOPE_READ,
      .handle = get_project,
      .summary = "Get a project",
      .returns = "200:Project" },
    { .method = "PATCH",
      .path = "/v1/projects/{project}",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .handle = patch_project,
      .summary = "Set a project's defaults, creating it if need be",
      .takes = "ProjectSettings",
      .returns = "200:Project" },
    { .method = "DELETE",
      .path = "/v1/projects/{project}",
      .scope = SCOPE_ADMIN,
      .query = "force release_name",
      .handle = delete_project,
      .summary = "Delete a project, or free the name of a deleted one",
      .returns = "200:DeletedProject" },
    { .method = "POST",
      .path = "/v1/projects/{project}/restore",
      .scope = SCOPE_ADMIN,
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = restore_project,
      .summary = "Bring a deleted project back",
      .returns = "200:Project" },
    { .method = "GET",
      .path = "/v1/projects/{project}/best",
      .scope = SCOPE_READ,
      .query = "metric mode " PAGE_QUERY,
      .handle = list_best,
      .summary = "List a project's checkpoints, best first",
      .returns = "200:Leaderboard" },
    { 0 },
};
