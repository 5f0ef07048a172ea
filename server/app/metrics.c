/* The routes for curves. */
#include "server/api/metrics.h"
#include "server/app/features.h"

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    app_add_routes(app, (struct route_table){ .routes = api_metrics_routes, .context = app->registry });
    return RC_OK;
}

const struct feature metrics_feature = { .name = "metrics", .start = start };
