/* Who is running: the routes of attempts, and the watch for lost jobs and damaged checkpoints. */
#include "server/registry/activity.h"
#include "common/clock.h"
#include "common/stats.h"
#include "server/api/routes.h"
#include "server/app/features.h"
#include "server/registry/alerts.h"
#include "server/registry/succession.h"

enum {
    LONGEST_WATCH_PAUSE_MS = 2000
};

#define RUNS_HELP "Runs outside the trash that have sent a heartbeat, by activity."
STAT_GAUGE(running, "ckptd_runs{activity=\"running\"}", RUNS_HELP);
STAT_GAUGE(stalled, "ckptd_runs{activity=\"stalled\"}", RUNS_HELP);
STAT_GAUGE(lost, "ckptd_runs{activity=\"lost\"}", RUNS_HELP);
STAT_GAUGE(ended, "ckptd_runs{activity=\"ended\"}", RUNS_HELP);

static int64_t lost_after_ms;
static int64_t pause_ms;
/* Only the job's thread touches these, once it has started. */
static int64_t last_watch_ms;
static int64_t damage_mark;

static const struct flag flags[] = {
    { .name = "lost-after",
      .type = FLAG_DURATION,
      .target = &lost_after_ms,
      .initial = "2m",
      .help = "How long a job may send no heartbeat before it counts as lost.",
      .min = 100 },
    { 0 },
};

/* While this server could not reach the database, was frozen or found the disk full, it could take no heartbeat. */
static enum rc watch(struct app *app, struct arena *arena, struct err *err)
{
    if (db_ping(app->db, err))
        return err->code;
    bool was_away = clock_monotonic_ms() - last_watch_ms > pause_ms + (int64_t)max_u64(lost_after_ms / 4, 1000);
    bool was_full = atomic_exchange(&app->registry->heartbeat_found_no_space, false);
    if ((was_away || was_full) && activity_excuse(app->registry, arena, err)) {
        app->registry->heartbeat_found_no_space |= was_full;
        return err->code;
    }
    if (activity_watch(app->registry, arena, err) || alerts_watch_damage(app->registry, arena, &damage_mark, err))
        return err->code;
    last_watch_ms = clock_monotonic_ms();
    return RC_OK;
}

static enum rc start(struct app *app, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    app->registry->lost_after_ms = lost_after_ms;
    if (!app->serving)
        return RC_OK;
    if (succession_settle_stored(app->registry, err) || activity_excuse(app->registry, arena, err))
        return err->code;
    last_watch_ms = clock_monotonic_ms();
    pause_ms = (int64_t)min_u64(lost_after_ms / 4, LONGEST_WATCH_PAUSE_MS);
    app_add_job(app, "activity", pause_ms, pause_ms, watch);
    app_add_routes(app, (struct route_table){ .routes = api_attempt_routes, .context = app->registry });
    app_add_routes(app, (struct route_table){ .routes = api_attention_routes, .context = app->registry });
    return RC_OK;
}

static void measure(struct app *app)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    const char *names[] = { "running", "stalled", "lost", "ended" };
    struct stat_value *const gauges[] = { &running, &stalled, &lost, &ended };
    const int64_t *counts = NULL;
    if (activity_count(app->registry, arena, &(struct strings){ names, COUNT_OF(names) }, &counts, &err))
        return;
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        stat_set(gauges[i], counts[i]);
}

const struct feature activity_feature = {
    .name = "activity", .title = "Running jobs", .flags = flags, .start = start, .measure = measure
};
