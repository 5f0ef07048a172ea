/* Slimming: its rate, its routes and its background job. */
#include "common/lines.h"
#include "server/api/routes.h"
#include "server/app/features.h"
#include "server/registry/slim_task.h"

enum {
    LOOK_EVERY_MS = 1000,
};

static uint64_t bytes_per_s;
static atomic_bool interrupted;

static const struct flag flags[] = {
    { .name = "slim-rate",
      .type = FLAG_SIZE,
      .target = &bytes_per_s,
      .initial = "400MiB",
      .help = "Bytes a second that slimming writes and reads back on this server; 0: no limit." },
    { 0 },
};

static enum rc catch_up(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    return slimming_catch_up(app->registry, err);
}

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    app->registry->slimmers = lines_new(1, 0);
    app->registry->slim_pace.bytes_per_s = bytes_per_s;
    app->registry->slim_pace.interrupted = &interrupted;
    app_add_job(app, "slimming", 0, LOOK_EVERY_MS, catch_up);
    app_add_routes(app, (struct route_table){ .routes = api_slimming_routes, .context = app->registry });
    return RC_OK;
}

static void interrupt(struct app *app)
{
    (void)app;
    interrupted = true;
}

static void stop(struct app *app)
{
    lines_free(TAKE(app->registry->slimmers));
}

const struct feature slimming_feature = {
    .name = "slimming", .title = "Slimming", .flags = flags, .start = start, .interrupt = interrupt, .stop = stop
};
