#include "server/api/admin.h"

#include "server/blobs/gc.h"
#include "server/blobs/scrub.h"
#include "server/blobs/status.h"
#include "server/http/reply.h"

static enum rc reply_started(struct request *req)
{
    return reply_json(req, 202, json_pack("{s:b, s:s}", "started", true, "status", "/v1/admin/status"));
}

static enum rc post_gc(struct request *req, struct err *err)
{
    struct gc_options options = { .list_store = true };
    bool wait = false;
    if (request_query_bool(req, "wait", &wait, err) || request_query_bool(req, "dry_run", &options.dry_run, err))
        return err->code;
    if (!wait && !options.dry_run) {
        gc_request(req->context);
        return reply_started(req);
    }
    json_t *report = NULL;
    return gc_run(req->context, req->arena, &options, &report, err) ? err->code
                                                                    : reply_json(req, 200, json_incref(report));
}

static enum rc post_scrub(struct request *req, struct err *err)
{
    bool wait = false;
    if (request_query_bool(req, "wait", &wait, err))
        return err->code;
    if (!wait)
        return scrub_request(req->context, req->arena, err) ? err->code : reply_started(req);
    json_t *report = NULL;
    return scrub_now(req->context, req->arena, &report, err) ? err->code : reply_json(req, 200, json_incref(report));
}

static enum rc get_status(struct request *req, struct err *err)
{
    json_t *status = NULL;
    if (blobs_status(req->context, req->arena, &status, err))
        return err->code;
    return reply_json(req, 200, json_incref(status));
}

const struct route api_admin_routes[] = {
    { .method = "POST",
      .path = "/v1/admin/gc",
      .scope = SCOPE_ADMIN,
      .query = "wait dry_run",
      .when_full = true,
      .handle = post_gc,
      .summary = "Collect garbage now",
      .returns = "200:GcReport 202:Started" },
    { .method = "POST",
      .path = "/v1/admin/scrub",
      .scope = SCOPE_ADMIN,
      .query = "wait",
      .when_full = true,
      .handle = post_scrub,
      .summary = "Read and check every stored byte",
      .returns = "200:ScrubReport 202:Started" },
    { .method = "GET",
      .path = "/v1/admin/status",
      .scope = SCOPE_ADMIN,
      .handle = get_status,
      .summary = "What uses the store, what is damaged, and the last GC and scrub",
      .returns = "200:Status" },
    { 0 },
};
