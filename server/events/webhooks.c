#include "server/events/webhooks.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/random.h"
#include "server/db/deliveries.h"
#include "server/db/webhooks.h"
#include "server/events/actions.h"

enum {
    ID_DIGITS = 16,
    /* Each may have a thread of its own. */
    MOST_WEBHOOKS = 500,
    MOST_ACTIONS = 100,
};

static const char *new_id(struct arena *arena)
{
    return random_hex(ARENA_NEW(arena, char, ID_DIGITS + 1), ID_DIGITS);
}

static struct strings list_of(struct arena *arena, const char *item)
{
    struct strings list = { 0 };
    strings_add(arena, &list, item);
    return list;
}

/* People read Slack, and would stop reading if every save were there. Programs can choose for themselves. */
static struct webhook draw_up(const struct webhook_call *call, const struct webhook_order *order)
{
    struct arena *arena = call->sql.arena;
    const struct caller *admin = call->admin;
    const char *format = order->format ? order->format : "json";
    struct strings own_projects = admin->all_projects ? list_of(arena, "*") : admin->projects;
    struct strings usual_actions = list_of(arena, text_equal(format, "slack") ? ACTIONS_ALERTS : ACTIONS_ALL);
    return (struct webhook){
        .id = new_id(arena),
        .url = order->url,
        .secret = post_new_secret(arena),
        .projects = order->projects ? *order->projects : own_projects,
        .actions = order->actions ? *order->actions : usual_actions,
        .format = format,
        .base_url = order->base_url,
        .token_id = admin->token_id,
        .person_id = admin->person_id,
        .person_endings = admin->person_endings,
        .created_by = admin->name,
    };
}

static enum rc check_choices(const struct caller *admin, const struct webhook *webhook, struct err *err)
{
    if (!text_equal(webhook->format, "json") && !text_equal(webhook->format, "slack")) {
        err_set(err, RC_BAD_REQUEST, "'%.20s' is not a format", webhook->format);
        return err_hint(err, "Choose json or slack.");
    }
    if (webhook->actions.count == 0 || webhook->actions.count > MOST_ACTIONS) {
        err_set(err, RC_BAD_REQUEST, "a webhook takes 1 to %d actions, not %zu", MOST_ACTIONS, webhook->actions.count);
        return err_hint(err,
                        "Write [\"" ACTIONS_ALERTS "\"] for every alert, or [\"" ACTIONS_ALL "\"] for everything.");
    }
    if (actions_check(&webhook->actions, err) || project_globs_check(&webhook->projects, "webhook", err))
        return err->code;
    if (caller_covers(admin, SCOPE_ADMIN, &webhook->projects))
        return RC_OK;
    err_set(err, RC_FORBIDDEN, "the webhook would cover more projects than your token");
    return err_hint(err, "Keep `projects` within what GET /v1/whoami shows, or leave it out.");
}

static enum rc check_room(struct sql *sql, struct err *err)
{
    struct webhooks all;
    if (db_webhooks_all(sql, &all, err))
        return err->code;
    if (all.count < MOST_WEBHOOKS)
        return RC_OK;
    err_set(err, RC_CONFLICT, "the registry has its limit of %d webhooks", MOST_WEBHOOKS);
    return err_hint(err, "Delete one that is not needed. One webhook can cover many projects.");
}

static void log_change(const char *what, const struct caller *admin, const struct webhook *webhook)
{
    log_event(LOG_LEVEL_INFO, what,
              json_pack("{s:s, s:o, s:o}", "webhook", webhook->id, "host", json_from_text(webhook->host), "caller",
                        json_from_text(admin->name)));
}

enum rc webhook_create(struct webhook_call *call, const struct webhook_order *order, struct webhook *out,
                       struct err *err)
{
    struct webhook webhook = draw_up(call, order);
    struct url url = { 0 };
    if (caller_require(call->admin, SCOPE_ADMIN, NULL, err) || check_choices(call->admin, &webhook, err) ||
        post_check_url(call->service, call->sql.arena, order->url, &url, err) || check_room(&call->sql, err))
        return err->code;
    webhook.host = url.host;
    if (db_webhook_insert(&call->sql, &webhook, err))
        return err->code;
    log_change("webhook created", call->admin, &webhook);
    *out = webhook;
    return RC_OK;
}

enum rc webhooks_list(struct webhook_call *call, int64_t after_number, struct webhooks *out, struct err *err)
{
    struct webhooks all;
    if (caller_require(call->admin, SCOPE_ADMIN, NULL, err) || db_webhooks_all(&call->sql, &all, err))
        return err->code;
    *out = (struct webhooks){ .items = all.items };
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].number > after_number && caller_covers(call->admin, SCOPE_ADMIN, &all.items[i].projects))
            out->items[out->count++] = all.items[i];
    return RC_OK;
}

static enum rc find(struct webhook_call *call, const char *id, bool even_deleted, struct webhook *out, struct err *err)
{
    *out = (struct webhook){ 0 };
    if (caller_require(call->admin, SCOPE_ADMIN, NULL, err) ||
        (text_is_hex(id, ID_DIGITS) && db_webhook_find(&call->sql, id, out, err)))
        return err->code;
    if (out->id && (out->url || even_deleted) && caller_covers(call->admin, SCOPE_ADMIN, &out->projects))
        return RC_OK;
    /* The message leaves the id out, since it may be a secret given by mistake. */
    err_set(err, RC_NOT_FOUND, "no webhook within your projects has that id");
    return err_hint(err, "Ids are %d hex digits; GET /v1/webhooks and `ckpt webhook ls` show them.", ID_DIGITS);
}

enum rc webhook_get(struct webhook_call *call, const char *id, struct webhook *out, struct err *err)
{
    return find(call, id, false, out, err);
}

enum rc webhook_delete(struct webhook_call *call, const char *id, struct err *err)
{
    struct webhook webhook;
    if (find(call, id, true, &webhook, err) || db_webhook_delete(&call->sql, id, err))
        return err->code;
    log_change("webhook deleted", call->admin, &webhook);
    return RC_OK;
}

enum rc webhook_test(struct webhook_call *call, const char *id, struct delivery *out, struct err *err)
{
    struct arena *arena = call->sql.arena;
    struct webhook webhook;
    if (webhook_get(call, id, &webhook, err))
        return err->code;
    if (webhook.disabled) {
        err_set(err, RC_CONFLICT, "the webhook is disabled (%s)", webhook.disabled);
        return err_hint(err, "Delete it, and create it again.");
    }
    const struct event event = {
        .at_us = clock_unix_us(),
        .actor = call->admin->name,
        .action = "test",
        .step = -1,
        .detail = arena_printf(arena, "%s is testing webhook %s", call->admin->name, webhook.id),
    };
    const struct post post = { .webhook = &webhook,
                               .delivery_id = arena_printf(arena, "msg_test_%s", new_id(arena)),
                               .event = &event };
    struct receipt receipt = post_send(call->service, arena, &post);
    return db_delivery_record_test(&call->sql, webhook.id, post.delivery_id, &receipt, out, err);
}

enum rc webhook_deliveries(struct webhook_call *call, const char *id, const char *state, int64_t before_number,
                           int64_t limit, struct deliveries *out, struct err *err)
{
    struct webhook webhook;
    if (webhook_get(call, id, &webhook, err))
        return err->code;
    return db_deliveries_page(&call->sql, webhook.id, state, before_number, limit, out, err);
}
