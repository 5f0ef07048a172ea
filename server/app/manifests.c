/* Keeps the store's manifests up to date in the background. */
#include "server/registry/manifests.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/stats.h"
#include "server/app/features.h"
#include "server/db/rebuild.h"

enum {
    POLL_MS = 500,
    PAUSE_AFTER_FAILURE_MS = 3000,
    LAST_WRITES_MS = 5000,
};

STAT_GAUGE(stale, "ckptd_manifests_stale", "Manifests whose latest change has not reached the store yet.");

static int64_t resume_at_ms;

static enum rc write_due(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    for (bool found = clock_monotonic_ms() >= resume_at_ms; found && !app->stopping;) {
        if (manifests_write_next(app->blobs, app->db, &found, err)) {
            resume_at_ms = clock_monotonic_ms() + PAUSE_AFTER_FAILURE_MS;
            return err->code;
        }
    }
    return RC_OK;
}

static enum rc start(struct app *app, struct err *err)
{
    struct sql sql = db_sql(app->db, app->arena);
    bool unfinished = false;
    if (db_rebuild_is_unfinished(&sql, &unfinished, err))
        return err->code;
    if (unfinished) {
        err_set(err, RC_CONFLICT, "a rebuild of this database has not finished, so some checkpoints may be missing");
        return err_hint(err, "Wait for `ckptd rebuild`, or run it again: it goes on where it was.");
    }
    app_add_job(app, "manifests", POLL_MS, POLL_MS, write_due);
    return RC_OK;
}

/* A server that is stopped in good order leaves the store up to date, unless that would take long. */
static void stop(struct app *app)
{
    AUTO_ERR struct err err = { 0 };
    int64_t until_ms = clock_monotonic_ms() + LAST_WRITES_MS;
    for (bool found = clock_monotonic_ms() >= resume_at_ms; found && clock_monotonic_ms() < until_ms;) {
        if (manifests_write_next(app->blobs, app->db, &found, &err)) {
            log_warn("any manifests that are out of date wait for the next start: %s", err.message);
            return;
        }
    }
}

static void measure(struct app *app)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sql sql = db_sql(app->db, arena);
    int64_t count = 0;
    if (db_manifests_count_stale(&sql, &count, &err) == RC_OK)
        stat_set(&stale, count);
}

const struct feature manifests_feature = { .name = "manifests", .start = start, .stop = stop, .measure = measure };
