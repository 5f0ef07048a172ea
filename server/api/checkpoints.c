/* Checkpoints as records: list, look up, score, delete and restore. */
#include "server/registry/checkpoints.h"

#include <string.h>

#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"
#include "server/api/views.h"
#include "server/registry/runs.h"
#include "server/registry/scores.h"
#include "server/registry/trash.h"

static enum rc list_checkpoints(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *state = "complete";
    const char *order = "asc";
    struct page page;
    struct run run;
    if (api_query_choice(req, "state", "complete, draft, trashed, all", &state, err) ||
        api_query_choice(req, "order", "asc, desc", &order, err) || api_page(req, "iii", &page, err) ||
        run_get(&call, api_run_name(req), SCOPE_READ, &run, err))
        return err->code;
    const struct checkpoint_listing listing = {
        .state = text_equal(state, "all") ? NULL : state,
        .descending = text_equal(order, "desc"),
        .limit = page.limit + 1,
        .after_attempt_id = page_int(&page, 0),
        .after_step = page_int(&page, 1),
        .after_pk = page_int(&page, 2),
    };
    struct checkpoints list;
    if (checkpoints_list(&call, &run, &listing, &list, err))
        return err->code;

    bool more = page_cut(&page, &list.count);
    AUTO_JSON json_t *items = json_array();
    for (size_t i = 0; i < list.count; i++) {
        json_array_append_new(items, checkpoint_to_json(&req->caller, &list.items[i], NULL));
        json_add_expiry(&call, json_array_get(items, i), list.items[i].trashed_us);
        if (json_add_missing_ranks(&call, json_array_get(items, i), &list.items[i], err))
            return err->code;
    }
    json_t *next = NULL;
    if (more) {
        const struct checkpoint *last = &list.items[list.count - 1];
        next = json_pack("[I, I, I]", (json_int_t)last->attempt_id, (json_int_t)last->step, (json_int_t)last->pk);
    }
    return reply_json(req, 200, page_to_json(TAKE(items), next));
}

static enum rc get_draft(struct request *req, struct call *call, struct err *err)
{
    struct ref ref;
    struct run run;
    struct checkpoint draft;
    if (api_ref(req, &ref, err) || run_get(call, api_run_name(req), SCOPE_READ, &run, err) ||
        ref_find_draft(call, &run, &ref, &draft, err))
        return err->code;
    if (draft.pk)
        return api_reply_checkpoint(req, call, 200, &draft, err);
    err_set(err, RC_NO_REF, "there is no draft at step %s", ref.text);
    return err_hint(err, "it may be complete by now: ask without state=draft");
}

static enum rc get_checkpoint(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *draft = NULL;
    if (api_query_choice(req, "state", "draft", &draft, err))
        return err->code;
    if (draft)
        return get_draft(req, &call, err);

    struct resolved resolved;
    json_t *body = NULL;
    if (api_resolve(req, &call, &resolved, err) || checkpoint_to_full_json(&call, &resolved.checkpoint, &body, err))
        return err->code;
    json_add_skipped(&req->caller, body, &resolved.skipped);
    api_checkpoint_headers(req, &resolved);
    return reply_json(req, 200, body);
}

static enum rc get_id(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct resolved resolved;
    if (api_resolve(req, &call, &resolved, err))
        return err->code;
    const char *line = arena_printf(req->arena, "%s\n", resolved.checkpoint.id);
    api_checkpoint_headers(req, &resolved);
    return reply_bytes(req, 200, "text/plain; charset=utf-8", line, strlen(line));
}

static enum rc post_scores(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct ref ref;
    json_t *body = NULL;
    struct metrics scores;
    struct checkpoint checkpoint;
    if (api_ref(req, &ref, err) || request_json(req, &body, err) ||
        scores_from_json(req->arena, body, true, &scores, err) ||
        scores_post(&call, api_run_name(req), &ref, &scores, &checkpoint, err))
        return err->code;
    return api_reply_checkpoint(req, &call, 200, &checkpoint, err);
}

static enum rc delete_checkpoint(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *draft = NULL;
    struct consent consent;
    struct ref ref;
    if (api_query_choice(req, "state", "draft", &draft, err) || api_consent(req, &consent, err) ||
        api_ref(req, &ref, err))
        return err->code;
    if (draft)
        return draft_delete(&call, api_run_name(req), &ref, err) ? err->code : reply_empty(req, 204);

    struct checkpoint checkpoint;
    if (checkpoint_delete(&call, api_run_name(req), &ref, consent, &checkpoint, err))
        return err->code;
    return api_reply_checkpoint(req, &call, 200, &checkpoint, err);
}

static enum rc restore_checkpoint(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct ref ref;
    struct checkpoint checkpoint;
    if (request_fields(req, &(struct field){ 0 }, err) || api_ref(req, &ref, err) ||
        checkpoint_restore(&call, api_run_name(req), &ref, &checkpoint, err))
        return err->code;
    return api_reply_checkpoint(req, &call, 200, &checkpoint, err);
}

const struct route api_checkpoint_routes[] = {
    { .method = "GET",
      .path = RUN_PATH "/checkpoints",
      .scope = SCOPE_READ,
      .query = "state order " PAGE_QUERY,
      .handle = list_checkpoints,
      .summary = "List a run's checkpoints, by attempt and step",
      .returns = "200:CheckpointList" },
    { .method = "GET",
      .path = CHECKPOINT_PATH,
      .scope = SCOPE_READ,
      .query = "state " REF_QUERY,
      .handle = get_checkpoint,
      .summary = "Get a checkpoint, with its files",
      .returns = "200:Checkpoint" },
    { .method = "GET",
      .path = CHECKPOINT_PATH "/id",
      .scope = SCOPE_READ,
      .query = REF_QUERY,
      .handle = get_id,
      .summary = "Get a checkpoint's id as a line of text",
      .returns = "200:text" },
    { .method = "POST",
      .path = CHECKPOINT_PATH "/metrics",
      .scope = SCOPE_EVAL,
      .query = "attempt",
      .body = BODY_BUFFERED,
      .handle = post_scores,
      .summary = "Score a checkpoint",
      .takes = "Scores",
      .returns = "200:Checkpoint" },
    { .method = "DELETE",
      .path = CHECKPOINT_PATH,
      .scope = SCOPE_WRITE,
      .query = "force tags attempt state",
      .handle = delete_checkpoint,
      .summary = "Move a checkpoint to the trash, or drop a draft",
      .returns = "200:Checkpoint 204" },
    { .method = "POST",
      .path = CHECKPOINT_PATH "/restore",
      .scope = SCOPE_WRITE,
      .query = "attempt",
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = restore_checkpoint,
      .summary = "Bring a checkpoint back from the trash",
      .returns = "200:Checkpoint" },
    { 0 },
};
