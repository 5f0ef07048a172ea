/* The blob layer, as two features. "blobs" only builds it, for a command that attaches in its own way; "identity"
 * checks that store and database belong together and, in a server, starts the spool, GC and scrub. */
#include <stdio.h>

#include "common/clock.h"
#include "server/api/admin.h"
#include "server/app/features.h"
#include "server/blobs/gc.h"
#include "server/blobs/review.h"
#include "server/blobs/scrub.h"
#include "server/blobs/service.h"
#include "server/blobs/status.h"

enum {
    GC_POLL_MS = 250,
    SCRUB_POLL_MS = 1000,
    SCRUB_RETRY_MS = 15000,
    REVIEW_POLL_MS = 1000,
    GAUGES_MS = 5000,
    NOTE_WRITES_MS = 5000,
    /* Listing a large bucket is slow and is billed, so a background GC does it this seldom. */
    LIST_STORE_MS = 24 * 60 * 60 * 1000,
};

static struct blobs_config config;
static bool no_init;
static int64_t gc_interval_ms;
static int64_t scrub_interval_ms;
static uint64_t scrub_bytes_per_s;
static int64_t scrub_rests_until_ms;
static int64_t last_gc_ms;
static int64_t last_listing_ms;

static const struct flag flags[] = {
    { .name = "no-init",
      .type = FLAG_BOOL,
      .target = &no_init,
      .help = "Refuse to make a new registry. Set it after the first start, so that a volume that fails to mount is "
              "not taken for an empty one. It does not hinder a restore or a rebuild." },
    { .name = "max-file-size",
      .type = FLAG_SIZE,
      .target = &config.max_file_bytes,
      .initial = "5TiB",
      .help = "The largest file that may be stored.",
      .min = 1,
      .max = 5 * TIB },
    { .name = "min-free",
      .type = FLAG_SIZE,
      .target = &config.min_free_bytes,
      .initial = "512MiB",
      .help = "The reserve: uploads leave this much of the disk free, or a quarter of the disk if that is less. The "
              "embedded database's WAL is held to half of it; if you set max_wal_size yourself, make this twice that. "
              "0 turns off both the reserve and that limit." },
    { .name = "gc-interval",
      .type = FLAG_DURATION,
      .target = &gc_interval_ms,
      .initial = "10m",
      .help = "How often garbage is collected; 0s: only on request and when space is short." },
    { .name = "scrub-interval",
      .type = FLAG_DURATION,
      .target = &scrub_interval_ms,
      .initial = "7d",
      .help = "The pause between two readings of every stored byte; 0s: only on request. On S3 each reading downloads "
              "the whole registry, which your provider may bill." },
    { .name = "scrub-rate",
      .type = FLAG_SIZE,
      .target = &scrub_bytes_per_s,
      .initial = "32MiB",
      .help = "Bytes a second that the background scrub reads; 0: no limit." },
    { .name = "review-wait",
      .type = FLAG_DURATION,
      .target = &config.review_wait_ms,
      .initial = "20s",
      .help = "How long a resume waits while a file that was marked damaged is read again. After that it gets 503, and "
              "the reading goes on." },
    { .name = "writer-lease",
      .type = FLAG_DURATION,
      .target = &config.lease_ttl_ms,
      .initial = "2m",
      .help = "How long a server may be silent before GC clears away its unfinished uploads. If it comes back, those "
              "end with 503 and can be sent again.",
      .min = 200 },
    { 0 },
};

static enum rc configure(struct app *app, struct err *err)
{
    (void)err;
    /* A restore and a rebuild start from an empty database, with the service's settings, and make no new registry. */
    app->no_init |= no_init && app->serving;
    app->settings.min_free_bytes = config.min_free_bytes;
    return RC_OK;
}

static enum rc build(struct app *app, struct err *err)
{
    (void)err;
    config.db = app->db;
    config.store = app->store;
    config.spool_dir = app_data_path(app, "spool");
    config.draft_ttl_ms = app->settings.draft_ttl_ms;
    app->blobs = blobs_new(&config);
    return RC_OK;
}

static void interrupt(struct app *app)
{
    blobs_interrupt(app->blobs);
}

static void stop(struct app *app)
{
    blobs_free(TAKE(app->blobs));
}

const struct feature blobs_feature = {
    .name = "blobs",
    .title = "Stored bytes",
    .flags = flags,
    .configure = configure,
    .start = build,
    .interrupt = interrupt,
    .stop = stop,
};

static enum rc gc_job(struct app *app, struct arena *arena, struct err *err)
{
    int64_t now_ms = clock_monotonic_ms();
    bool requested = gc_take_request(app->blobs);
    if (!requested && (gc_interval_ms == 0 || now_ms - last_gc_ms < gc_interval_ms))
        return RC_OK;
    struct gc_options options = { .list_store = requested || now_ms - last_listing_ms >= LIST_STORE_MS };
    json_t *report = NULL;
    enum rc rc = gc_run(app->blobs, arena, &options, &report, err);
    last_gc_ms = clock_monotonic_ms();
    if (options.list_store)
        last_listing_ms = last_gc_ms;
    return rc;
}

static enum rc scrub_job(struct app *app, struct arena *arena, struct err *err)
{
    if (clock_monotonic_ms() < scrub_rests_until_ms)
        return RC_OK;
    enum rc rc = scrub_if_due(app->blobs, arena, scrub_interval_ms, scrub_bytes_per_s, err);
    if (rc != RC_OK)
        scrub_rests_until_ms = clock_monotonic_ms() + SCRUB_RETRY_MS;
    return rc;
}

static enum rc review_job(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    return blobs_review_due(app->blobs, err);
}

static enum rc generation_job(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    return blobs_note_writes(app->blobs, err);
}

static enum rc gauge_job(struct app *app, struct arena *arena, struct err *err)
{
    (void)arena;
    (void)err;
    blobs_measure(app->blobs);
    return RC_OK;
}

static enum rc attach(struct app *app, struct err *err)
{
    if (blobs_attach(app->blobs, app->no_init ? ATTACH_EXISTING : ATTACH_OR_CREATE, err))
        return err->code;
    if (!app->serving)
        return RC_OK;
    if (blobs_start(app->blobs, err))
        return err->code;
    last_gc_ms = last_listing_ms = clock_monotonic_ms();
    app_add_routes(app, (struct route_table){ .routes = api_admin_routes, .context = app->blobs });
    app_add_job(app, "gc", GC_POLL_MS, GC_POLL_MS, gc_job);
    app_add_job(app, "scrub", SCRUB_POLL_MS, SCRUB_POLL_MS, scrub_job);
    app_add_job(app, "review", REVIEW_POLL_MS, REVIEW_POLL_MS, review_job);
    app_add_job(app, "generation", NOTE_WRITES_MS, NOTE_WRITES_MS, generation_job);
    /* A job, so that /metrics answers at once while the database is away. */
    app_add_job(app, "gauges", 0, GAUGES_MS, gauge_job);
    return RC_OK;
}

static enum rc ready(struct app *app, struct err *err)
{
    return blobs_check_store(app->blobs, err);
}

static enum rc adopt(struct app *app, const struct strings *arguments, struct err *err)
{
    (void)arguments;
    bool was_off = false;
    if (blobs_adopt(app->blobs, &was_off, err))
        return err->code;
    printf("%s belongs to this database. GC %s; any other copy of the database now turns its own off.\n",
           store_address(app->store), was_off ? "is on again" : "was on already");
    return RC_OK;
}

static const struct command commands[] = {
    { .name = "adopt",
      .help = "Declare that the store belongs to this database, which turns GC back on.",
      .details = "Run it after a restore, a rebuild, a failover or an upgrade of PostgreSQL, once no other copy of the "
                 "database should use the store. Servers may be running. Any other copy turns its own GC off at its "
                 "next pass.\n"
                 "If the database may lack the last saves, run `ckptd rebuild` first.",
      .needs = "database store blobs identity",
      .data = DATA_SHARED,
      .run = adopt },
    { 0 },
};

const struct feature identity_feature = { .name = "identity", .commands = commands, .start = attach, .ready = ready };
