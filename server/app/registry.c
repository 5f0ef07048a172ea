/* The registry: its limits, its routes, and its part in GC. */
#include "server/registry/registry.h"
#include "common/lines.h"
#include "server/api/routes.h"
#include "server/app/features.h"
#include "server/blobs/sweep.h"
#include "server/registry/recheck.h"
#include "server/registry/trash.h"
#include "server/registry/trash_listing.h"

enum {
    RECHECK_EVERY_MS = 60 * 60 * 1000
};

static struct registry registry;

static const struct flag flags[] = {
    { .name = "require-digest",
      .type = FLAG_BOOL,
      .target = &registry.require_digest,
      .help = "Refuse uploads that do not say what their SHA-256 must be." },
    { .name = "max-files",
      .type = FLAG_COUNT,
      .target = &registry.max_files,
      .initial = "100000",
      .help = "The most files in one checkpoint.",
      .min = 1 },
    /* A longer path would not fit in an index entry. */
    { .name = "max-path-bytes",
      .type = FLAG_COUNT,
      .target = &registry.max_path_bytes,
      .initial = "1024",
      .help = "The longest path of a file.",
      .min = 1,
      .max = 2048 },
    { 0 },
};

static enum rc report_trash(struct sweep *sweep, struct err *err)
{
    static const struct caller collector = { .name = "gc", .role = SCOPE_READ, .all_projects = true };
    struct call call = registry_call(&registry, sweep->sql.arena, &collector);
    struct trash_totals left;
    if (trash_total(&call, (struct trash_selection){ 0 }, &left, err))
        return err->code;
    json_object_set_new(sweep->report, "trash",
                        json_pack("{s:I, s:I, s:I, s:o, s:o}", "runs", (json_int_t)left.runs, "checkpoints",
                                  (json_int_t)left.checkpoints, "frees_bytes", (json_int_t)left.frees.store_bytes,
                                  "first_expires_at", json_from_time(trash_expiry_us(&registry, left.first_trashed_us)),
                                  "last_expires_at", json_from_time(trash_expiry_us(&registry, left.last_trashed_us))));
    return RC_OK;
}

static enum rc sweep_trash(void *context, struct sweep *sweep, struct err *err)
{
    struct expired expired;
    if (trash_expire(context, sweep->short_bytes > 0, sweep->dry_run, &expired, err))
        return err->code;
    sweep_count(sweep, "runs", expired.runs);
    sweep_count(sweep, "checkpoints", expired.checkpoints);
    sweep_count(sweep, "drafts", expired.drafts);
    return sweep->short_bytes ? RC_OK : report_trash(sweep, err);
}

static enum rc recheck(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    return recheck_old_nan(app->registry, &app->stopping, err);
}

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    registry.db = app->db;
    registry.blobs = app->blobs;
    registry.writers = lines_new(1, 0);
    registry.trash_ttl_ms = app->settings.trash_ttl_ms;
    registry.draft_ttl_ms = app->settings.draft_ttl_ms;
    app->registry = &registry;
    if (!app->serving)
        return RC_OK;

    blobs_add_sweeper(app->blobs, sweep_trash, &registry);
    app_add_job(app, "recheck", 0, RECHECK_EVERY_MS, recheck);
    const struct route *const tables[] = {
        api_download_routes, api_upload_routes, api_checkpoint_routes, api_save_routes,    api_run_routes,
        api_project_routes,  api_tag_routes,    api_retention_routes,  api_weights_routes, api_framework_routes,
        api_client_routes,   api_survey_routes, api_trash_routes,      api_release_routes,
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        app_add_routes(app, (struct route_table){ .routes = tables[i], .context = &registry });
    return RC_OK;
}

static void stop(struct app *app)
{
    (void)app;
    lines_free(TAKE(registry.writers));
}

const struct feature registry_feature = {
    .name = "registry", .title = "Checkpoints", .flags = flags, .start = start, .stop = stop
};
