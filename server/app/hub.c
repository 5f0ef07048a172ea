/* The Hugging Face routes, and the pushes that they take. */
#include "server/hub/hub.h"

#include "common/names.h"
#include "server/app/features.h"
#include "server/registry/push_ending.h"

enum {
    LOOK_EVERY_MS = 1000,
};

static struct hub hub;
static int64_t quiet_ms;

static const struct flag flags[] = {
    { "hub-default-project", FLAG_TEXT, &hub.default_project, .value = "PROJECT",
      .help = "Where a push goes whose name has no project. Without it, such a push is refused." },
    { "hub-push-quiet", FLAG_DURATION, &quiet_ms, "60s",
      .help = "How long an open push may be silent before it is closed, or kept on a branch if it lacks files." },
    { 0 },
};

static enum rc configure(struct app *app, struct err *err)
{
    (void)app;
    if (hub.default_project && name_check_project(hub.default_project, err))
        return err_prefix(err, "--hub-default-project");
    return RC_OK;
}

static enum rc watch(struct app *app, struct arena *arena, struct err *err)
{
    hub_sweep_xorbs(&hub);
    return pushes_watch(app->registry, arena, err);
}

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    hub.registry = app->registry;
    hub.mirror = app->mirror;
    app->registry->push_quiet_ms = quiet_ms;
    app_add_routes(app, hub_write_table(&hub));
    app_add_routes(app, hub_route_table(&hub));
    app_add_job(app, "pushes", LOOK_EVERY_MS, LOOK_EVERY_MS, watch);
    return RC_OK;
}

const struct feature hub_feature = {
    .name = "hub", .title = "Pushes through the Hub's API", .flags = flags, .configure = configure, .start = start
};
