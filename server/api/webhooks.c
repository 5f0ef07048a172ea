#include "server/api/webhooks.h"

#include "server/api/api.h"
#include "server/api/paging.h"
#include "server/api/views.h"
#include "server/events/webhooks.h"

static struct webhook_call call_of(struct request *req)
{
    const struct webhook_service *service = req->context;
    return (struct webhook_call){ .service = service, .sql = db_sql(service->db, req->arena), .admin = &req->caller };
}

static json_t *webhook_to_json(const struct webhook *webhook, bool with_secret)
{
    return json_pack("{s:s, s:s*, s:o, s:o, s:o, s:s, s:o, s:o, s:s?}", "id", webhook->id, "secret",
                     with_secret ? webhook->secret : NULL, "host", json_from_text(webhook->host), "projects",
                     strings_to_json(&webhook->projects), "actions", strings_to_json(&webhook->actions), "format",
                     webhook->format, "created_by", json_from_text(webhook->created_by), "created_at",
                     json_from_time(webhook->created_us), "disabled", webhook->disabled);
}

static json_t *number_or_null(int64_t number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *delivery_to_json(const struct delivery *delivery)
{
    return json_pack("{s:s, s:o, s:s, s:s, s:I, s:o, s:o, s:o, s:o, s:o}", "id", delivery->id, "seq",
                     number_or_null(delivery->event_seq), "action", delivery->action, "state", delivery->state, "tries",
                     (json_int_t)delivery->tries, "status", number_or_null(delivery->last_status), "error",
                     json_from_text(delivery->last_error), "created_at", json_from_time(delivery->created_us),
                     "tried_at", json_from_time(delivery->tried_us), "next_try_at", json_from_time(delivery->due_us));
}

static bool is_given(const json_t *body, const char *name)
{
    const json_t *member = json_object_get(body, name);
    return member && !json_is_null(member);
}

static enum rc post_webhook(struct request *req, struct err *err)
{
    struct webhook_call call = call_of(req);
    struct webhook_order order = { .base_url = req->base_url };
    struct strings projects = { 0 };
    struct strings actions = { 0 };
    const struct field fields[] = {
        { .name = "url", .type = FIELD_TEXT, .target = &order.url, .required = true },
        { .name = "projects", .type = FIELD_STRINGS, .target = &projects },
        { .name = "actions", .type = FIELD_STRINGS, .target = &actions },
        { .name = "format", .type = FIELD_TEXT, .target = &order.format },
        { 0 },
    };
    json_t *body = NULL;
    if (request_json(req, &body, err) || fields_read(req->arena, body, "the body", fields, err))
        return err->code;
    order.projects = is_given(body, "projects") ? &projects : NULL;
    order.actions = is_given(body, "actions") ? &actions : NULL;

    struct webhook webhook;
    if (webhook_create(&call, &order, &webhook, err))
        return err->code;
    reply_header(req, "Cache-Control", "no-store");
    return reply_json(req, 201, webhook_to_json(&webhook, true));
}

static enum rc list_webhooks(struct request *req, struct err *err)
{
    struct webhook_call call = call_of(req);
    struct page page;
    struct webhooks webhooks;
    if (api_page(req, "i", &page, err) || webhooks_list(&call, page_int(&page, 0), &webhooks, err))
        return err->code;
    bool more = page_cut(&page, &webhooks.count);
    json_t *items = json_array();
    for (size_t i = 0; i < webhooks.count; i++)
        json_array_append_new(items, webhook_to_json(&webhooks.items[i], false));
    json_t *next = more ? json_pack("[I]", (json_int_t)webhooks.items[webhooks.count - 1].number) : NULL;
    return reply_json(req, 200, page_to_json(items, next));
}

static enum rc get_webhook(struct request *req, struct err *err)
{
    struct webhook_call call = call_of(req);
    struct webhook webhook;
    if (webhook_get(&call, request_param(req, "id"), &webhook, err))
        return err->code;
    return reply_json(req, 200, webhook_to_json(&webhook, false));
}

static enum rc delete_webhook(struct request *req, struct err *err)
{
    struct webhook_call call = call_of(req);
    if (webhook_delete(&call, request_param(req, "id"), err))
        return err->code;
    return reply_empty(req, 204);
}

static enum rc test_webhook(struct request *req, struct err *err)
{
    struct webhook_call call = call_of(req);
    struct delivery delivery;
    if (request_fields(req, (const struct field[]){ { 0 } }, err) ||
        webhook_test(&call, request_param(req, "id"), &delivery, err))
        return err->code;
    return reply_json(req, 200, delivery_to_json(&delivery));
}

static enum rc list_deliveries(struct request *req, struct err *err)
{
    struct webhook_call call = call_of(req);
    struct page page;
    const char *state = NULL;
    struct deliveries deliveries;
    if (api_page(req, "i", &page, err) || api_query_choice(req, "state", "pending,delivered,failed", &state, err) ||
        webhook_deliveries(&call, request_param(req, "id"), state, page_int(&page, 0), page.limit + 1, &deliveries,
                           err))
        return err->code;
    bool more = page_cut(&page, &deliveries.count);
    json_t *items = json_array();
    for (size_t i = 0; i < deliveries.count; i++)
        json_array_append_new(items, delivery_to_json(&deliveries.items[i]));
    json_t *next = more ? json_pack("[I]", (json_int_t)deliveries.items[deliveries.count - 1].number) : NULL;
    return reply_json(req, 200, page_to_json(items, next));
}

const struct route api_webhook_routes[] = {
    { .method = "POST",
      .path = "/v1/webhooks",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .body = BODY_BUFFERED,
      .max_body_bytes = 64 * KIB,
      .handle = post_webhook,
      .summary = "Make a webhook; its secret is shown only here",
      .takes = "WebhookOrder",
      .returns = "201:NewWebhook" },
    { .method = "GET",
      .path = "/v1/webhooks",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .query = PAGE_QUERY,
      .handle = list_webhooks,
      .summary = "List the webhooks, oldest first",
      .returns = "200:WebhookList" },
    { .method = "GET",
      .path = "/v1/webhooks/{id}",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .handle = get_webhook,
      .summary = "Get a webhook",
      .returns = "200:Webhook" },
    { .method = "DELETE",
      .path = "/v1/webhooks/{id}",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .handle = delete_webhook,
      .summary = "Delete a webhook, with the deliveries that wait",
      .returns = "204" },
    { .method = "POST",
      .path = "/v1/webhooks/{id}/test",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .body = BODY_BUFFERED,
      .max_body_bytes = KIB,
      .handle = test_webhook,
      .summary = "Send a test message now, and say how that went",
      .returns = "200:Delivery" },
    { .method = "GET",
      .path = "/v1/webhooks/{id}/deliveries",
      .scope = SCOPE_ADMIN,
      .checks_projects = true,
      .query = "state " PAGE_QUERY,
      .handle = list_deliveries,
      .summary = "List a webhook's deliveries, newest first",
      .returns = "200:DeliveryList" },
    { 0 },
};
