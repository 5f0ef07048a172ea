/* The trash as a whole: list it, and empty it. */
#include "common/clock.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"
#include "server/api/views.h"
#include "server/registry/purge.h"
#include "server/registry/trash_listing.h"

static json_t *item_to_json(const struct registry *registry, const struct trash_item *item)
{
    json_t *object = json_pack("{s:s, s:s, s:s, s:s?, s:o, s:s?, s:s, s:s?}", "type", item->id ? "checkpoint" : "run",
                               "project", item->project, "run", item->run, "id", item->id, "step",
                               item->id ? json_integer(item->step) : json_null(), "attempt", item->attempt, "cause",
                               item->cause, "in_use", item->in_use);
    json_object_set_new(object, "checkpoints", json_integer(item->checkpoints));
    json_object_set_new(object, "size", json_integer((json_int_t)item->size));
    json_object_set_new(object, "frees_bytes", json_integer((json_int_t)item->frees.store_bytes));
    json_object_set_new(object, "frees_quota_bytes", json_integer((json_int_t)item->frees.quota_bytes));
    json_object_set_new(object, "trashed_at", json_from_time(item->trashed_us));
    json_object_set_new(object, "expires_at", json_from_time(trash_expiry_us(registry, item->trashed_us)));
    return object;
}

static json_t *items_to_json(const struct registry *registry, const struct trash_items *items)
{
    json_t *array = json_array();
    for (size_t i = 0; i < items->count; i++)
        json_array_append_new(array, item_to_json(registry, &items->items[i]));
    return array;
}

static enum rc list_trash(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *project = request_query(req, "project");
    const struct trash_selection selection = { .project = project && *project ? project : NULL,
                                               .run = request_query(req, "run") };
    struct page page;
    struct trash_items list;
    call.sql.project = selection.project;
    if (api_page(req, "ti", &page, err) ||
        trash_list(&call, selection, &(struct trash_page){ page.limit + 1, page_int(&page, 0), page_int(&page, 1) },
                   &list, err))
        return err->code;
    json_t *next = NULL;
    if (page_cut(&page, &list.count)) {
        const struct trash_item *last = &list.items[list.count - 1];
        next = json_pack("[I, I]", (json_int_t)last->trashed_us, (json_int_t)last->key);
    }
    return reply_json(req, 200, page_to_json(items_to_json(call.registry, &list), next));
}

static enum rc read_before(const char *text, struct purge_request *request, struct err *err)
{
    request->before_us = INT64_MAX;
    if (text && (clock_parse(text, &request->before_us) || (request->dry_run && text_equal(text, "now"))))
        return RC_OK;
    if (!text || text_equal(text, "now"))
        err_set(err, RC_BAD_REQUEST, "a purge needs a fixed time as before=, so that a retry takes no more");
    else
        err_set(err, RC_BAD_REQUEST, "before must be a time such as 2026-01-31T12:00:00Z, not '%.100s'", text);
    return err_hint(err, "preview it with before=now&dry_run=1, and pass on the \"before\" of that reply");
}

static enum rc post_purge(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct purge_request request = { .where = { request_query(req, "project"), request_query(req, "run") } };
    struct purged purged;
    call.sql.project = request.where.project;
    if (purge_permit(&call, request.where.project, err) || request_query_bool(req, "dry_run", &request.dry_run, err) ||
        read_before(request_query(req, "before"), &request, err) || trash_purge(&call, &request, &purged, err))
        return err->code;
    json_t *body = json_pack("{s:b, s:o}", "dry_run", request.dry_run, "before", json_from_time(purged.before_us));
    json_object_set_new(body, "runs", json_integer(purged.runs));
    json_object_set_new(body, "checkpoints", json_integer(purged.checkpoints));
    json_object_set_new(body, "freed_bytes", json_integer((json_int_t)purged.freed.store_bytes));
    json_object_set_new(body, "freed_quota_bytes", json_integer((json_int_t)purged.freed.quota_bytes));
    json_object_set_new(body, "newer_count", json_integer(purged.newer_count));
    json_object_set_new(body, "kept_count", json_integer(purged.kept_count));
    json_object_set_new(body, "kept", items_to_json(call.registry, &purged.kept));
    json_object_set_new(body, "warnings", strings_to_json(&purged.warnings));
    if (request.dry_run)
        json_object_set_new(body, "items", items_to_json(call.registry, &purged.going));
    return reply_json(req, 200, body);
}

const struct route api_trash_routes[] = {
    { .method = "GET",
      .path = "/v1/trash",
      .scope = SCOPE_READ,
      .query = "project run " PAGE_QUERY,
      .handle = list_trash,
      .summary = "List the trash, oldest first, with what each item would free",
      .returns = "200:TrashList" },
    { .method = "POST",
      .path = "/v1/admin/purge",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .query = "project run before dry_run",
      .when_full = true,
      .handle = post_purge,
      .summary = "Remove for good what went to the trash before a time, and free its bytes",
      .returns = "200:PurgeReport" },
    { 0 },
};
