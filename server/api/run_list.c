#include "server/api/run_list.h"

#include "server/api/api.h"
#include "server/api/metrics.h"
#include "server/api/paging.h"
#include "server/api/run_filter.h"
#include "server/api/views.h"
#include "server/registry/ranking.h"
#include "server/registry/runs.h"

struct run_page {
    struct run_summary *runs;
    size_t count;
    json_t *next; /* the arena owns it */
};

static enum rc read_order(const char *sort, struct run_listing *listing, struct err *err)
{
    const char *key = sort + listing->descending;
    if (text_equal(key, "created_at") || text_equal(key, "created"))
        listing->order = RUNS_BY_CREATION;
    else if (text_equal(key, "updated_at") || text_equal(key, "updated"))
        listing->order = RUNS_BY_UPDATE;
    else if (text_equal(key, "name"))
        listing->order = RUNS_BY_NAME;
    else {
        err_set(err, RC_BAD_REQUEST, "runs cannot be sorted by '%s'", sort);
        return err_hint(err, "use name, created_at, updated_at or m.METRIC, with - in front for the highest first");
    }
    return RC_OK;
}

static enum rc find_in_order(struct request *req, const char *sort, struct run_listing listing, struct run_page *out,
                             struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    if (read_order(sort, &listing, err) || api_page(req, "its", &page, err))
        return err->code;
    listing.limit = page.limit + 1;
    listing.after_id = page_int(&page, 0);
    listing.after_updated_us = page_int(&page, 1);
    listing.after_name = page_text(&page, 2);
    if (runs_list(&call, &listing, &out->runs, &out->count, err))
        return err->code;
    if (page_cut(&page, &out->count)) {
        const struct run *last = &out->runs[out->count - 1].run;
        out->next = arena_json(req->arena,
                               json_pack("[I, I, s]", (json_int_t)last->id, (json_int_t)last->updated_us, last->name));
    }
    return RC_OK;
}

static enum rc find_by_rank(struct request *req, const char *metric, struct run_listing listing, struct run_page *out,
                            struct err *err)
{
    struct call call = api_call(req);
    struct page page;
    struct ranks ranks;
    if (api_page(req, "if", &page, err))
        return err->code;
    listing.limit = page.limit + 1;
    listing.after_id = page_int(&page, 0);
    if (runs_rank(&call, &listing, metric, page_double(&page, 1), &ranks, err))
        return err->code;
    if (page_cut(&page, &ranks.count)) {
        size_t last = ranks.count - 1;
        out->next = arena_json(
            req->arena, json_pack("[I, o]", (json_int_t)ranks.run_ids[last], json_from_double(ranks.values[last])));
    }
    return runs_summarise(&call, ranks.run_ids, ranks.count, &out->runs, &out->count, err);
}

static json_t *listed_run_to_json(const struct caller *viewer, const struct run_summary *run,
                                  const struct run_progress *progress)
{
    json_t *metrics = json_object();
    for (size_t i = 0; i < progress->curves.count; i++) {
        const struct curve *curve = &progress->curves.items[i];
        json_object_set_new(metrics, curve->name, json_add_summary(json_object(), &curve->summary));
    }
    json_t *object = run_to_json(viewer, run);
    json_object_set_new(object, "last_step", json_from_step(progress->last_step));
    json_object_set_new(object, "metrics", metrics);
    return object;
}

enum rc api_list_runs(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *sort = request_query(req, "sort");
    const char *project = request_query(req, "project");
    const char *state = "active";
    struct run_listing listing = { .project = project && *project ? project : NULL, .search = request_query(req, "q") };
    struct strings conditions = request_query_all(req, "where");
    if (api_query_choice(req, "state", "active, trashed", &state, err) ||
        run_filter_parse(req->arena, &conditions, &listing.filter, err))
        return err->code;
    sort = sort && *sort ? sort : "-created_at";
    listing.trashed = text_equal(state, "trashed");
    listing.descending = sort[0] == '-';

    const char *ranked_by = text_starts(sort + listing.descending, "m.") ? sort + listing.descending + 2 : NULL;
    struct strings names = request_query_all(req, "metric");
    if (ranked_by)
        strings_add(req->arena, &names, ranked_by);
    run_filter_add_metrics(req->arena, &listing.filter, &names);
    struct run_page page = { 0 };
    struct run_progress *progress = NULL;
    if ((ranked_by ? find_by_rank(req, ranked_by, listing, &page, err)
                   : find_in_order(req, sort, listing, &page, err)) ||
        runs_progress(&call, page.runs, page.count, &names, &progress, err))
        return err->code;

    json_t *items = json_array();
    for (size_t i = 0; i < page.count; i++)
        json_array_append_new(items,
                              json_add_expiry(&call, listed_run_to_json(call.caller, &page.runs[i], &progress[i]),
                                              page.runs[i].run.trashed_us));
    return reply_json(req, 200, page_to_json(items, json_incref(page.next)));
}
