/* Slimming one checkpoint, and undoing that. */
#include "server/registry/slimming.h"

#include "server/api/api.h"
#include "server/api/routes.h"
#include "server/api/views.h"
#include "server/registry/slim_swap.h"

static enum rc post_slim(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    bool dry_run = false;
    struct ref ref;
    struct slim_outcome outcome;
    json_t *body = NULL;
    if (request_query_bool(req, "dry_run", &dry_run, err) || request_fields(req, &(struct field){ 0 }, err) ||
        api_ref(req, &ref, err) || checkpoint_slim(&call, api_run_name(req), &ref, dry_run, &outcome, err) ||
        checkpoint_to_full_json(&call, &outcome.checkpoint, &body, err))
        return err->code;
    json_object_set_new(body, "dry_run", json_boolean(dry_run));
    json_object_set_new(body, "why_whole", json_from_text(outcome.why_whole));
    json_object_set_new(body, "dropped_files", strings_to_json(&outcome.dropped));
    json_object_set_new(body, "new_files", strings_to_json(&outcome.made));
    json_object_set_new(body, "saved_bytes", json_integer((json_int_t)outcome.saving));
    return reply_json(req, 200, body);
}

static enum rc post_unslim(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct ref ref;
    struct checkpoint whole;
    if (request_fields(req, &(struct field){ 0 }, err) || api_ref(req, &ref, err) ||
        checkpoint_unslim(&call, api_run_name(req), &ref, &whole, err))
        return err->code;
    return api_reply_checkpoint(req, &call, 200, &whole, err);
}

const struct route api_slimming_routes[] = {
    { .method = "POST",
      .path = CHECKPOINT_PATH "/slim",
      .scope = SCOPE_WRITE,
      .query = "attempt dry_run",
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = post_slim,
      .summary = "Drop a checkpoint's optimizer, and keep its weights",
      .returns = "200:Checkpoint" },
    { .method = "POST",
      .path = CHECKPOINT_PATH "/unslim",
      .scope = SCOPE_WRITE,
      .query = "attempt",
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = post_unslim,
      .summary = "Make a slim checkpoint whole again, from the trash",
      .returns = "200:Checkpoint" },
    { 0 },
};
