/* Where the bytes go: its route, and the job that counts. */
#include "common/disk_space.h"
#include "server/api/routes.h"
#include "server/app/features.h"
#include "server/registry/tally.h"

enum {
    COUNT_EVERY_MS = 3000
};

/* Counting makes rows, so it leaves the embedded database's reserve alone. */
static bool must_pause(void *context)
{
    const struct app *app = context;
    AUTO_ERR struct err ignored = { 0 };
    struct disk_space disk;
    if (app->stopping)
        return true;
    return app->cluster_dir &&
           disk_space_measure(app->cluster_dir, app->settings.min_free_bytes, &disk, &ignored) == RC_OK &&
           disk.free_bytes < disk.reserve_bytes;
}

static enum rc count(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    return tally_work(app->registry, must_pause, app, err);
}

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    if (!app->serving)
        return RC_OK;
    app_add_job(app, "usage", COUNT_EVERY_MS, COUNT_EVERY_MS, count);
    app_add_routes(app, (struct route_table){ .routes = api_usage_routes, .context = app->registry });
    return RC_OK;
}

const struct feature usage_feature = { .name = "usage", .start = start };
