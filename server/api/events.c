/* Events: following the whole log, and the lists of a project and a run. */
#include "server/api/events.h"

#include "common/clock.h"
#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/events/actions.h"
#include "server/events/describe.h"
#include "server/events/feed.h"
#include "server/registry/projects.h"
#include "server/registry/runs.h"

struct call events_call(struct request *req)
{
    const struct events_context *context = req->context;
    return registry_call(context->registry, req->arena, &req->caller);
}

static json_t *events_to_json(struct request *req, const struct events *events)
{
    json_t *items = json_array();
    for (size_t i = 0; i < events->count; i++)
        json_array_append_new(items, event_to_json(req->arena, &req->caller, &events->items[i], req->base_url));
    return items;
}

/* The words of every `action`, which may hold commas. */
static struct strings action_words(struct request *req)
{
    struct strings given = request_query_all(req, "action");
    struct strings words = { 0 };
    for (size_t i = 0; i < given.count; i++) {
        struct strings parts = strings_split(req->arena, given.items[i], ',');
        for (size_t j = 0; j < parts.count; j++)
            strings_add(req->arena, &words, parts.items[j]);
    }
    return words;
}

/* Unlike a follower's, a word that is no action is not refused here: release 0.1.0 let it match nothing. */
static struct strings listed_actions(struct request *req)
{
    struct strings words = action_words(req);
    bool has_group = strings_contain(&words, ACTIONS_ALERTS) || strings_contain(&words, ACTIONS_ALL);
    return has_group ? actions_expand(req->arena, &words) : words;
}

static enum rc list_events(struct request *req, struct err *err)
{
    struct call call = events_call(req);
    struct page page;
    if (api_page(req, "i", &page, err))
        return err->code;
    const struct event_listing listing = {
        .run = request_param(req, "run"),
        .actions = listed_actions(req),
        .before_id = page_int(&page, 0),
        .limit = page.limit + 1,
    };
    struct events events = { 0 };
    if (project_events(&call, request_param(req, "project"), &listing, &events.items, &events.count, err))
        return err->code;
    json_t *next =
        page_cut(&page, &events.count) ? json_pack("[I]", (json_int_t)events.items[events.count - 1].id) : NULL;
    return reply_json(req, 200, page_to_json(events_to_json(req, &events), next));
}

struct following {
    struct event_filter filter;
    int64_t after_seq;
    int64_t limit;
    int64_t wait_ms;
};

static enum rc read_after(const char *text, int64_t *out, struct err *err)
{
    if (text_equal(text, "now"))
        *out = FEED_NOW;
    else if (text && *text && !(text_is_digits(text) && parse_i64(text, out))) {
        err_set(err, RC_BAD_REQUEST, "after is not a position in the event log");
        return err_hint(err, "Pass the \"next\" of the last reply, the seq of an event, or now.");
    }
    return RC_OK;
}

static enum rc read_wait(const char *text, int64_t *out_ms, struct err *err)
{
    double wait_s = 0;
    if (text && !(parse_double(text, &wait_s) && wait_s >= 0 && wait_s <= LONGEST_WAIT_S)) {
        err_set(err, RC_BAD_REQUEST, "wait_s must be a number from 0 to %d, not '%.100s'", LONGEST_WAIT_S, text);
        return err_hint(err, "Write, for example, wait_s=60.");
    }
    *out_ms = (int64_t)(wait_s * 1000);
    return RC_OK;
}

static enum rc read_actions(struct request *req, struct strings *out, struct err *err)
{
    struct strings words = action_words(req);
    *out = actions_expand(req->arena, &words);
    return actions_check(&words, err);
}

static enum rc read_following(struct request *req, struct following *out, struct err *err)
{
    *out = (struct following){ .filter = { request_query(req, "project"), request_query(req, "run") } };
    struct page page;
    struct call call = events_call(req);
    if (feed_check(&req->caller, &out->filter, err) ||
        run_present_name(&call, out->filter.project, &out->filter.run, err) ||
        read_actions(req, &out->filter.actions, err) || read_after(request_query(req, "after"), &out->after_seq, err) ||
        read_wait(request_query(req, "wait_s"), &out->wait_ms, err) || api_page(req, "", &page, err))
        return err->code;
    out->limit = page.limit;
    return RC_OK;
}

/* Moves `following` on, and adds what it passed to `items`. Each look has its own arena, since a wait may take many. */
static enum rc look(struct request *req, struct following *following, json_t *items, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = db_sql(events_call(req).sql.db, arena);
    struct feed_page page;
    if (feed_read(&sql, &req->caller, &following->filter, following->after_seq, following->limit, &page, err))
        return err->code;
    following->after_seq = page.next_seq;
    AUTO_JSON json_t *found = events_to_json(req, &page.events);
    json_array_extend(items, found);
    return RC_OK;
}

static enum rc await_events(struct request *req, struct following *following, json_t *items, struct err *err)
{
    const struct events_context *context = req->context;
    const struct event_filter *filter = &following->filter;
    const struct interest interest = { CHANNEL_EVENTS, filter->project, filter->run, filter->actions, &req->caller };
    int64_t deadline_ms = clock_monotonic_ms() + following->wait_ms;
    struct waiter *waiter = NULL;
    if (waiter_new(context->wakeups, req->arena, &interest, &waiter, err) || look(req, following, items, err))
        return err->code;
    for (int64_t left_ms = following->wait_ms; left_ms > 0 && !json_array_size(items);
         left_ms = deadline_ms - clock_monotonic_ms()) {
        bool go_on = false;
        if (request_wait(req, waiter_fd(waiter), left_ms, &go_on, err))
            return err->code;
        if (!go_on)
            break;
        waiter_reset(waiter);
        /* The token is checked after the look, so that nothing which followed its end can slip in between. */
        if (look(req, following, items, err) || request_check_caller(req, err))
            return err->code;
    }
    return RC_OK;
}

static enum rc follow_events(struct request *req, struct err *err)
{
    struct following following;
    AUTO_JSON json_t *items = json_array();
    if (read_following(req, &following, err) ||
        (following.wait_ms ? await_events(req, &following, items, err) : look(req, &following, items, err)))
        return err->code;
    char next[NUMBER_TEXT_SIZE];
    return reply_json(req, 200, json_pack("{s:O, s:s}", "items", items, "next", format_i64(following.after_seq, next)));
}

const struct route api_event_routes[] = {
    { .method = "GET",
      .path = "/v1/events",
      .scope = SCOPE_READ,
      .waits = true,
      .query = "after project run action+ wait_s limit",
      .handle = follow_events,
      .summary = "Follow the events that the token may see, in commit order",
      .returns = "200:EventFeed" },
    { .method = "GET",
      .path = "/v1/projects/{project}/events",
      .scope = SCOPE_READ,
      .query = "action+ " PAGE_QUERY,
      .handle = list_events,
      .summary = "List who did what in a project, newest first",
      .returns = "200:EventList" },
    { .method = "GET",
      .path = RUN_PATH "/events",
      .scope = SCOPE_READ,
      .query = "action+ " PAGE_QUERY,
      .handle = list_events,
      .summary = "List who did what in a run, newest first",
      .returns = "200:EventList" },
    { 0 },
};
