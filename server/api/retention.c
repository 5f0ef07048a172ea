/* Retention: what stays and why, and pruning on demand. */
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/routes.h"
#include "server/api/views.h"
#include "server/registry/slimming.h"

static const char *why_it_goes(const struct retention_item *item)
{
    if (!item->standing.current)
        return "it was abandoned, and the run has passed it";
    if (!item->standing.healthy)
        return "it holds NaN, and the run has passed it";
    return item->crash ? "later crash saves fill keep.crash" : "no rule keeps it";
}

static json_t *verdict_to_json(const struct caller *viewer, const struct checkpoint *checkpoint,
                               const struct retention_item *item, const struct slim_outcome *outcome)
{
    AUTO_BUF struct buf why = { 0 };
    json_t *reasons = json_array();
    for (enum keep_reason reason = 0; reason < KEEP_REASON_COUNT; reason++) {
        if (!(item->reasons & (1U << reason)))
            continue;
        json_array_append_new(reasons, json_string(keep_reason_name(reason)));
        buf_printf(&why, "%s%s", why.length ? "; " : "", keep_reason_text(reason));
    }
    if (outcome->why_whole)
        buf_printf(&why, "; it stays whole: %s", outcome->why_whole);
    json_t *object = checkpoint_to_json(
        viewer,
        outcome->checkpoint.slim && outcome->checkpoint.state == STATE_COMPLETE ? &outcome->checkpoint : checkpoint,
        NULL);
    json_object_set_new(object, "to_slim", json_boolean(item->to_slim && !outcome->why_whole));
    json_object_set_new(object, "why_whole", json_from_text(outcome->why_whole));
    json_object_set_new(object, "keep", json_boolean(item->reasons));
    json_object_set_new(object, "reasons", reasons);
    json_object_set_new(object, "why", json_from_text(item->reasons ? buf_text(&why) : why_it_goes(item)));
    return object;
}

static enum rc reply_verdicts(struct request *req, const struct verdicts *verdicts, bool dry_run, bool wait,
                              struct err *err)
{
    struct call call = api_call(req);
    struct slim_outcome *outcomes = NULL;
    if (slimming_follow_verdicts(&call, verdicts, wait, &outcomes, err))
        return err->code;
    int64_t slimmed = 0;
    uint64_t slimmed_bytes = 0;
    json_t *items = json_array();
    int64_t going = 0;
    uint64_t going_bytes = 0;
    for (size_t i = 0; i < verdicts->checkpoints.count; i++) {
        json_array_append_new(
            items, verdict_to_json(call.caller, &verdicts->checkpoints.items[i], &verdicts->items[i], &outcomes[i]));
        slimmed += verdicts->items[i].to_slim && !outcomes[i].why_whole;
        slimmed_bytes += outcomes[i].saving;
        if (!verdicts->items[i].reasons) {
            going++;
            going_bytes += verdicts->checkpoints.items[i].size;
        }
    }
    json_t *body = page_to_json(items, NULL);
    json_object_set_new(body, "dry_run", json_boolean(dry_run));
    json_object_set_new(body, "pruned", json_integer(going));
    json_object_set_new(body, "pruned_bytes", json_integer((json_int_t)going_bytes));
    json_object_set_new(body, "slimmed", json_integer(slimmed));
    json_object_set_new(body, "slimmed_bytes", json_integer((json_int_t)slimmed_bytes));
    return reply_json(req, 200, body);
}

static enum rc get_retention(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    struct verdicts verdicts;
    if (prune_preview(&call, api_run_name(req), NULL, &verdicts, err))
        return err->code;
    return reply_verdicts(req, &verdicts, true, false, err);
}

static enum rc post_prune(struct request *req, struct err *err)
{
    struct call call = api_call(req);
    bool dry_run = false;
    bool wait = false;
    json_t *trial = NULL;
    if (request_query_bool(req, "wait", &wait, err) || request_query_bool(req, "dry_run", &dry_run, err) ||
        request_json(req, &trial, err))
        return err->code;
    if (!dry_run && (!json_is_object(trial) || json_object_size(trial))) {
        err_set(err, RC_BAD_REQUEST, "a body holds settings to try out, so it needs dry_run=1");
        return err_hint(err, "add dry_run=1 to the URL; to use a policy, PATCH the run with it and prune with no body");
    }
    struct verdicts verdicts;
    if (dry_run ? prune_preview(&call, api_run_name(req), trial, &verdicts, err)
                : prune_now(&call, api_run_name(req), &verdicts, err))
        return err->code;
    return reply_verdicts(req, &verdicts, dry_run, wait && !dry_run, err);
}

const struct route api_retention_routes[] = {
    { .method = "GET",
      .path = RUN_PATH "/retention",
      .scope = SCOPE_READ,
      .handle = get_retention,
      .summary = "Say why each checkpoint stays or would go",
      .returns = "200:Verdicts" },
    { .method = "POST",
      .path = RUN_PATH "/prune",
      .scope = SCOPE_WRITE,
      .query = "dry_run wait",
      .body = BODY_BUFFERED,
      .when_full = true,
      .handle = post_prune,
      .summary = "Apply retention now, or try a policy out",
      .takes = "RunSettings",
      .returns = "200:Verdicts" },
    { 0 },
};
