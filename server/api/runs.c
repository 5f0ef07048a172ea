/* Runs. */
#include "server/registry/runs.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"
#include "server/api/run_list.h"
#include "server/api/views.h"
#include "server/registry/attempts.h"
#include "server/registry/descent.h"
#include "server/registry/run_changes.h"
#include "server/registry/trash.h"

static enum rc reply_run(struct request *req, struct call *call, int64_t id, struct err *err)
{
    struct run_summary *summary = NULL;
    struct attempts attempts;
    struct attempt_start *starts = NULL;
    size_t count = 0;
    if (runs_summarise(call, &id, 1, &summary, &count, err))
        return err->code;
    if (!count)
        return run_absent(api_run_name(req), err);
    if (attempts_list(call, &summary->run, &attempts, err) || attempts_starts(call, attempts, &starts, err))
        return err->code;

    json_t *body = json_add_expiry(call, run_to_json(call->caller, summary), summary->run.trashed_us);
    const struct showing *showings = descent_of_curves(req->arena, attempts);
    json_t *list = json_array();
    for (size_t i = 0; i < attempts.count; i++)
        json_array_append_new(
            list, attempt_to_json(call->caller, &attempts.items[i], &starts[i], descent_is_live(showings[i])));
    json_object_set_new(body, "attempts", list);
    return reply_json(req, 200, body);
}

static enum rc get_run(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct run run;
    if (run_get(&call, api_run_name(req), SCOPE_READ, &run, err))
        return err->code;
    return reply_run(req, &call, run.id, err);
}

static enum rc patch_run(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    json_t *changes = NULL;
    bool prunes = false;
    if (request_query_bool(req, "prune", &prunes, err) || request_json(req, &changes, err) ||
        run_patch(&call, api_run_name(req), changes, prunes, err))
        return err->code;
    return get_run(req, err);
}

static enum rc rename_run(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    const char *to = NULL;
    const struct field fields[] = { { .name = "to", .type = FIELD_NAME, .target = &to, .required = true }, { 0 } };
    if (request_fields(req, fields, err) || run_rename(&call, api_run_name(req), to, err))
        return err->code;
    return get_run(req, err);
}

static enum rc delete_run(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct consent consent;
    int64_t id = 0;
    if (api_consent(req, &consent, err) || run_delete(&call, api_run_name(req), consent, &id, err))
        return err->code;
    return reply_run(req, &call, id, err);
}

static enum rc restore_run(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    int64_t id = 0;
    if (request_fields(req, &(struct field){ 0 }, err) || run_restore(&call, api_run_name(req), &id, err))
        return err->code;
    return reply_run(req, &call, id, err);
}

const struct route api_run_routes[] = {
    { .method = "GET",
      .path = "/v1/runs",
      .scope = SCOPE_READ,
      .query = "project q where+ sort state metric+ " PAGE_QUERY,
      .handle = api_list_runs,
      .summary = "List, search, filter or rank runs",
      .returns = "200:RunList" },
    { .method = "GET",
      .path = RUN_PATH,
      .scope = SCOPE_READ,
      .handle = get_run,
      .summary = "Get a run, with its attempts",
      .returns = "200:Run" },
    { .method = "PATCH",
      .path = RUN_PATH,
      .scope = SCOPE_WRITE,
      .query = "prune",
      .body = BODY_BUFFERED,
      .handle = patch_run,
      .summary = "Set a run's config, notes, status and rules, creating it if need be",
      .takes = "RunSettings",
      .returns = "200:Run" },
    { .method = "POST",
      .path = RUN_PATH "/rename",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .handle = rename_run,
      .summary = "Rename a run within its project",
      .takes = "RenameRequest",
      .returns = "200:Run" },
    { .method = "DELETE",
      .path = RUN_PATH,
      .scope = SCOPE_WRITE,
      .query = "force tags checkpoints",
      .handle = delete_run,
      .summary = "Move a run to the trash",
      .returns = "200:Run" },
    { .method = "POST",
      .path = RUN_PATH "/restore",
      .scope = SCOPE_WRITE,
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = restore_run,
      .summary = "Bring a run back from the trash",
      .returns = "200:Run" },
    { 0 },
};
