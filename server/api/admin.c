#include "server/api/admin.h"

#include "server/api/paging.h"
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

static json_t *damaged_file_to_json(const struct damaged_file *file)
{
    return json_pack("{s:s, s:s, s:I, s:s?, s:s, s:s, s:s, s:I, s:o, s:o}", "project", file->project, "run", file->run,
                     "step", (json_int_t)file->step, "id", file->id, "state", file->state, "path", file->path, "sha256",
                     DIGEST_HEX(&file->digest), "size", (json_int_t)file->size, "damage", json_from_text(file->damage),
                     "damaged_at", json_from_time(file->damaged_us));
}

static enum rc list_damage(struct request *req, struct err *err)
{
    struct page page;
    struct damaged_files files;
    if (api_page(req, "is", &page, err))
        return err->code;
    const struct damaged_file after = { .checkpoint_pk = page_int(&page, 0), .path = page_text(&page, 1) };
    if (blobs_list_damage(req->context, req->arena, &after, page.limit + 1, &files, err))
        return err->code;
    json_t *next = NULL;
    if (page_cut(&page, &files.count)) {
        const struct damaged_file *last = &files.items[files.count - 1];
        next = json_pack("[I, s]", (json_int_t)last->checkpoint_pk, last->path);
    }
    json_t *items = json_array();
    for (size_t i = 0; i < files.count; i++)
        json_array_append_new(items, damaged_file_to_json(&files.items[i]));
    json_t *body = page_to_json(items, next);
    json_object_set_new(body, "count", json_integer(files.total));
    return reply_json(req, 200, body);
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
    { .method = "GET",
      .path = "/v1/admin/damage",
      .scope = SCOPE_ADMIN,
      .query = PAGE_QUERY,
      .handle = list_damage,
      .summary = "List every damaged file of every checkpoint",
      .returns = "200:DamageList" },
    { 0 },
};
