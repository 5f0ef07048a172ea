/* Releases, and the lineage of a checkpoint. */
#include "server/registry/releases.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"

static enum rc post_release(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct release_request request = { .name = api_run_name(req) };
    const struct field fields[] = {
        { .name = "from", .type = FIELD_TEXT, .target = &request.from, .required = true },
        { .name = "after", .type = FIELD_NAME, .target = &request.after },
        { .name = "tags", .type = FIELD_STRINGS, .target = &request.tags },
        { .name = "note", .type = FIELD_TEXT, .target = &request.note },
        { 0 },
    };
    struct saved saved;
    if (request_query_bool(req, "force", &request.force, err) || request_fields(req, fields, err) ||
        release_make(&call, &request, &saved, err))
        return err->code;
    return api_reply_saved(req, &call, 0, &saved, err);
}

static enum rc get_lineage(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct resolved resolved;
    json_t *items = NULL;
    if (api_resolve(req, &call, &resolved, err) || lineage_list(&call, &resolved.checkpoint, &items, err))
        return err->code;
    return reply_json(req, 200, page_to_json(json_incref(items), NULL));
}

const struct route api_release_routes[] = {
    { .method = "POST",
      .path = RUN_PATH "/releases",
      .scope = SCOPE_WRITE,
      .query = "force",
      .body = BODY_BUFFERED,
      .handle = post_release,
      .failed = api_save_failed,
      .summary = "Make the next version from a checkpoint of any project",
      .takes = "ReleaseRequest",
      .returns = "201:Checkpoint 200:Checkpoint" },
    { .method = "GET",
      .path = CHECKPOINT_PATH "/lineage",
      .scope = SCOPE_READ,
      .query = REF_QUERY,
      .handle = get_lineage,
      .summary = "List a checkpoint and its ancestors",
      .returns = "200:Lineage" },
    { 0 },
};
