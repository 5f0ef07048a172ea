#include "server/api/claims.h"

#include "common/clock.h"
#include "server/api/api.h"
#include "server/api/events.h"
#include "server/api/paging.h"
#include "server/api/views.h"
#include "server/registry/claims.h"
#include "server/registry/runs.h"

enum {
    DEFAULT_LEASE_S = 600,
    LONGEST_LEASE_S = 7 * 24 * 3600,
};

static enum rc read_claim(struct request *req, struct claim *claim, double *out_wait_s, struct err *err)
{
    *claim = (struct claim){
        .where = { request_param(req, "project"), request_param(req, "run") },
        .lease_s = DEFAULT_LEASE_S,
    };
    const struct field fields[] = {
        { .name = "metric", .type = FIELD_TEXT, .target = &claim->metric, .required = true },
        { .name = "worker", .type = FIELD_NAME, .target = &claim->worker, .required = true },
        { .name = "lease_s", .type = FIELD_NUMBER, .target = &claim->lease_s, .max = LONGEST_LEASE_S },
        { .name = "wait_s", .type = FIELD_NUMBER, .target = out_wait_s, .max = LONGEST_WAIT_S },
        { 0 },
    };
    if (request_fields(req, fields, err))
        return err->code;
    if (claim->lease_s > 0)
        return claim_check(claim, err);
    err_set(err, RC_BAD_REQUEST, "lease_s must be more than 0");
    return err_hint(err, "Give the seconds that one evaluation may take, or leave it out for %d.", DEFAULT_LEASE_S);
}

/* Replies if it gets a checkpoint. Each try has its own arena, since a wait may take thousands. */
static enum rc try_claim(struct request *req, const struct claim *claim, bool *out_taken, int64_t *out_free_in_ms,
                         struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct call call = events_call(req);
    call.sql.arena = arena;
    struct claimed claimed;
    if (claim_take(&call, claim, &claimed, err))
        return err->code;
    *out_taken = claimed.checkpoint.pk != 0;
    *out_free_in_ms = claimed.free_in_ms;
    if (!*out_taken)
        return RC_OK;

    json_t *body = NULL;
    if (checkpoint_to_full_json(&call, &claimed.checkpoint, &body, err))
        return err->code;
    json_object_set_new(body, "lease",
                        json_pack("{s:s, s:s, s:o}", "metric", claim->metric, "worker", claim->worker, "expires_at",
                                  json_from_time(claimed.expires_us)));
    return reply_json(req, 200, body);
}

static enum rc post_claim(struct request *req, struct err *err)
{
    const struct events_context *context = req->context;
    struct claim claim;
    double wait_s = 0;
    if (read_claim(req, &claim, &wait_s, err))
        return err->code;
    struct interest interest = { .channel = CHANNEL_CLAIMS, .project = claim.where.project, .run = claim.where.run };
    strings_add(req->arena, &interest.topics, claim.metric);
    struct waiter *waiter = NULL;
    struct call call = events_call(req);
    if (wait_s > 0 && (run_present_name(&call, interest.project, &interest.run, err) ||
                       waiter_new(context->wakeups, req->arena, &interest, &waiter, err)))
        return err->code;

    int64_t deadline_ms = clock_monotonic_ms() + (int64_t)(wait_s * 1000);
    for (;;) {
        bool taken = false;
        int64_t free_in_ms = 0;
        if (try_claim(req, &claim, &taken, &free_in_ms, err))
            return err->code;
        if (taken)
            return RC_OK;

        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        int64_t pause_ms = free_in_ms && free_in_ms < left_ms ? free_in_ms : left_ms;
        bool go_on = false;
        if (left_ms > 0 && request_wait(req, waiter_fd(waiter), pause_ms, &go_on, err))
            return err->code;
        if (!go_on)
            return reply_empty(req, 204);
        waiter_reset(waiter);
        if (request_check_caller(req, err))
            return err->code;
    }
}

static enum rc delete_claim(struct request *req, struct err *err)
{
    struct call call = events_call(req);
    struct ref ref;
    if (api_ref(req, &ref, err) ||
        claim_release(&call, api_run_name(req), &ref, request_param(req, "metric"), request_query(req, "worker"), err))
        return err->code;
    return reply_empty(req, 204);
}

static json_t *lease_to_json(const struct lease *lease)
{
    const char *ended = lease->expiries >= LEASE_MOST_EXPIRIES ? "given_up" : "expired";
    return json_pack("{s:s, s:I, s:s, s:s, s:s, s:o, s:I}", "id", lease->checkpoint_id, "step", (json_int_t)lease->step,
                     "metric", lease->metric, "worker", lease->worker, "state", lease->is_live ? "held" : ended,
                     "expires_at", json_from_time(lease->expires_us), "expiries", (json_int_t)lease->expiries);
}

static enum rc list_claims(struct request *req, struct err *err)
{
    struct call call = events_call(req);
    struct page page;
    struct lease *leases = NULL;
    size_t count = 0;
    if (api_page(req, "is", &page, err) || claims_list(&call, api_run_name(req), page_int(&page, 0),
                                                       page_text(&page, 1), page.limit + 1, &leases, &count, err))
        return err->code;

    bool more = page_cut(&page, &count);
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, lease_to_json(&leases[i]));
    json_t *next =
        more ? json_pack("[I, s]", (json_int_t)leases[count - 1].checkpoint_pk, leases[count - 1].metric) : NULL;
    return reply_json(req, 200, page_to_json(items, next));
}

const struct route api_claims_routes[] = {
    { .method = "POST",
      .path = RUN_PATH "/claims",
      .scope = SCOPE_EVAL,
      .waits = true,
      .body = BODY_BUFFERED,
      .handle = post_claim,
      .summary = "Lease the run's newest checkpoint that lacks a metric",
      .takes = "Claim",
      .returns = "200:Checkpoint 204" },
    { .method = "POST",
      .path = "/v1/projects/{project}/claims",
      .scope = SCOPE_EVAL,
      .waits = true,
      .body = BODY_BUFFERED,
      .handle = post_claim,
      .summary = "Lease the project's newest checkpoint that lacks a metric",
      .takes = "Claim",
      .returns = "200:Checkpoint 204" },
    { .method = "GET",
      .path = RUN_PATH "/claims",
      .scope = SCOPE_READ,
      .query = PAGE_QUERY,
      .handle = list_claims,
      .summary = "List the run's leases: held, expired and given up",
      .returns = "200:LeaseList" },
    { .method = "DELETE",
      .path = CHECKPOINT_PATH "/claims/{metric...}",
      .scope = SCOPE_EVAL,
      .query = "attempt worker",
      .handle = delete_claim,
      .summary = "End a lease without a score",
      .returns = "204" },
    { 0 },
};
