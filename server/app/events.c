/* The event log's followers, webhooks and claims: all that waits for the database's notifications. */
#include "server/api/events.h"

#include <string.h>

#include "common/log.h"
#include "server/api/claims.h"
#include "server/api/webhooks.h"
#include "server/app/features.h"
#include "server/events/dispatcher.h"
#include "server/events/outbox.h"

enum {
    TIDY_EVERY_MS = 10 * 60 * 1000,
    /* Three routes wait, so together they leave two fifths of the pool to others. */
    POOL_PER_TURN = 5,
};

static struct events_context context;
static struct webhook_service service;
static struct dispatcher *dispatcher;

static const struct flag flags[] = {
    { .name = "webhook-hosts",
      .type = FLAG_LIST,
      .target = &service.hosts,
      .value = "HOSTS",
      .help = "The hosts that webhooks may be sent to, each a name, an address or a glob, with or without :PORT. A "
              "name does not cover its subdomains." },
    { 0 },
};

static enum rc configure(struct app *app, struct err *err)
{
    (void)app;
    for (size_t i = 0; i < service.hosts.count; i++) {
        if (!strpbrk(service.hosts.items[i], "/@ "))
            continue;
        /* The value is left out, since it may be a whole URL, which is a secret. */
        err_set(err, RC_BAD_REQUEST, "--webhook-hosts takes hosts, with no scheme or path");
        return err_hint(err, "For example: --webhook-hosts hooks.slack.com,alerts.example.com:8443");
    }
    return RC_OK;
}

static enum rc tidy(struct app *app, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(app->db, arena);
    return outbox_tidy(&sql, err);
}

static void stop(struct app *app)
{
    (void)app;
    if (dispatcher)
        dispatcher_stop(TAKE(dispatcher));
    if (context.wakeups)
        wakeups_stop(TAKE(context.wakeups));
}

static enum rc start(struct app *app, struct err *err)
{
    context.registry = app->registry;
    service.db = app->db;
    service.public_url = app->http.public_url;
    app->http.waiter_turns = db_pool_size(app->db) / POOL_PER_TURN;
    if (wakeups_start(app->db, &context.wakeups, err) ||
        dispatcher_start(&service, context.wakeups, &dispatcher, err)) {
        stop(app);
        return err->code;
    }
    app_add_job(app, "tidy deliveries", 0, TIDY_EVERY_MS, tidy);
    app_add_routes(app, (struct route_table){ .routes = api_claims_routes, .context = &context });
    app_add_routes(app, (struct route_table){ .routes = api_event_routes, .context = &context });
    app_add_routes(app, (struct route_table){ .routes = api_webhook_routes, .context = &service });
    return RC_OK;
}

static void measure(struct app *app)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sql sql = db_sql(app->db, arena);
    if (outbox_measure(&sql, &err))
        log_debug("cannot count the webhook deliveries: %s", err.message);
}

const struct feature events_feature = {
    .name = "events",
    .title = "Webhooks",
    .flags = flags,
    .configure = configure,
    .start = start,
    .stop = stop,
    .measure = measure,
};
