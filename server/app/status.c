/* Routes about the server itself: whether it is alive and ready, its statistics, and the description of its API. */
#include <string.h>

#include "common/stats.h"
#include "server/api/openapi.h"
#include "server/app/features.h"
#include "server/app/process.h"
#include "server/http/reply.h"

static bool open_metrics;

static const struct flag flags[] = {
    { .name = "open-metrics",
      .type = FLAG_BOOL,
      .target = &open_metrics,
      .help = "Serve /metrics without a token, and so also while the database is away." },
    { 0 },
};

static enum rc get_health(struct request *req, struct err *err)
{
    (void)err;
    return reply_json(req, 200, json_pack("{s:s, s:s}", "status", "ok", "version", ckptd_version));
}

static enum rc get_readiness(struct request *req, struct err *err)
{
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        if (!(*feature)->ready || (*feature)->ready(req->context, err) == RC_OK)
            continue;
        /* A load balancer knows only 503. */
        if (rc_status(err->code) != 503)
            err->code = RC_IO;
        return err->code;
    }
    return get_health(req, err);
}

static enum rc get_metrics(struct request *req, struct err *err)
{
    (void)err;
    for (const struct feature *const *feature = all_features; *feature; feature++) {
        if ((*feature)->measure)
            (*feature)->measure(req->context);
    }
    AUTO_BUF struct buf text = { 0 };
    process_write_stats(&text);
    stats_write(&text);
    http_write_traffic(req, &text);
    return reply_bytes(req, 200, "text/plain; version=0.0.4; charset=utf-8", text.data, text.length);
}

static enum rc get_openapi(struct request *req, struct err *err)
{
    const struct app *app = req->context;
    json_t *document = NULL;
    if (openapi_build(req->arena, app->http.tables, app->http.table_count, req->base_url, &document, err))
        return err->code;
    return reply_json(req, 200, document);
}

static enum rc status_start(struct app *app, struct err *err)
{
    (void)err;
    const struct route rows[] = {
        { .method = "GET",
          .path = "/healthz",
          .scope = SCOPE_PUBLIC,
          .when_busy = true,
          .handle = get_health,
          .summary = "Whether the process is alive",
          .returns = "200:Health" },
        { .method = "GET",
          .path = "/readyz",
          .scope = SCOPE_PUBLIC,
          .handle = get_readiness,
          .summary = "Whether the database and the store answer",
          .returns = "200:Health" },
        { .method = "GET",
          .path = "/metrics",
          .scope = open_metrics ? SCOPE_PUBLIC : SCOPE_READ,
          .when_busy = true,
          .handle = get_metrics,
          .summary = "This server's statistics, for Prometheus",
          .returns = "200:text" },
        { .method = "GET",
          .path = "/openapi.json",
          .scope = SCOPE_PUBLIC,
          .handle = get_openapi,
          .summary = "This description of the API",
          .returns = "200:OpenApi" },
        { 0 },
    };
    struct route *routes = memcpy(ARENA_NEW(app->arena, struct route, COUNT_OF(rows)), rows, sizeof rows);
    app_add_routes(app, (struct route_table){ .routes = routes, .context = app });
    return RC_OK;
}

const struct feature status_feature = {
    .name = "status",
    .title = "Monitoring",
    .flags = flags,
    .start = status_start,
};
