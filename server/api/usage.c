/* Where the bytes go. */
#include "server/registry/usage.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"

static json_t *with_figures(json_t *object, const struct usage_figures *figures)
{
    const struct {
        const char *name;
        int64_t bytes;
    } members[] = {
        { "stored", figures->stored },
        { "weights", figures->weights },
        { "optimizer", figures->optimizer },
        { "other", figures->other },
        { "trash", figures->trash },
        { "mirror", figures->mirror },
        { "unreferenced", figures->unreferenced },
        { "shared_between_runs", figures->shared_between_runs },
        { "shared_between_projects", figures->shared_between_projects },
        { "slimming_saves", figures->slimming_saves },
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set_new(object, members[i].name, json_integer(members[i].bytes));
    return object;
}

static enum rc get_usage(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct run_name where;
    struct page page;
    struct usage usage;
    if (api_query_subject(req, &where, err) || api_page(req, "ii", &page, err) ||
        usage_measure(&call, where, (struct usage_page){ page.limit + 1, page_int(&page, 0), page_int(&page, 1) },
                      &usage, err))
        return err->code;

    json_t *projects = json_array();
    for (const struct project_usage *item = usage.projects; item < usage.projects + usage.project_count; item++)
        json_array_append_new(projects, with_figures(json_pack("{s:s}", "project", item->project), &item->figures));
    json_t *next = NULL;
    if (page_cut(&page, &usage.run_count)) {
        const struct run_usage *last = &usage.runs[usage.run_count - 1];
        next = json_pack("[I, I]", (json_int_t)last->figures.stored, (json_int_t)last->id);
    }
    json_t *runs = json_array();
    for (const struct run_usage *item = usage.runs; item < usage.runs + usage.run_count; item++) {
        json_t *names = json_pack("{s:s, s:s, s:b}", "project", item->name.project, "run", item->name.run, "trashed",
                                  item->trashed);
        json_array_append_new(runs, with_figures(names, &item->figures));
    }
    json_t *body = with_figures(json_object(), &usage.total);
    json_object_set_new(body, "uncounted", json_integer(usage.uncounted));
    json_object_set_new(body, "projects", projects);
    json_object_update_new(body, page_to_json(runs, next));
    return reply_json(req, 200, body);
}

const struct route api_usage_routes[] = {
    { .method = "GET",
      .path = "/v1/usage",
      .scope = SCOPE_READ,
      .query = "project run " PAGE_QUERY,
      .handle = get_usage,
      .summary = "Show where the bytes go, by project and run",
      .returns = "200:Usage" },
    { 0 },
};
