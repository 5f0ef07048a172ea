/* The database feature: an existing PostgreSQL server or the embedded cluster, the pool, and migrations. */
#include "common/clock.h"
#include "common/log.h"
#include "server/app/features.h"
#include "server/app/signals.h"
#include "server/cluster/cluster.h"
#include "server/db/db.h"

static const char *url;
static uint64_t pool_size;
static int64_t wait_ms;
static struct cluster_options embedded;
static struct cluster *cluster;

static const struct flag FLAGS[] = {
    { .name = "database",
      .type = FLAG_TEXT,
      .target = &url,
      .value = "URL",
      .secret = true,
      .help = "Your own PostgreSQL database, as postgresql://USER@HOST/NAME or any other libpq address. Without it, "
              "the embedded database runs in DATA/postgres." },
    { .name = "database-pool",
      .type = FLAG_COUNT,
      .target = &pool_size,
      .initial = "16",
      .min = 2,
      .max = 1000,
      .help = "The most connections that this process opens for queries; a server opens one more, to listen. A request "
              "waits up to 15s for one, and then gets 503. One run uses at most a quarter of them, and one project "
              "three quarters." },
    { .name = "database-wait",
      .type = FLAG_DURATION,
      .target = &wait_ms,
      .initial = "0s",
      .help = "How long to keep trying if --database does not answer at the start." },
    { .name = "postgres-bin",
      .type = FLAG_TEXT,
      .target = &embedded.programs_dir,
      .value = "DIR",
      .help = "The folder of PostgreSQL's programs, for the embedded database and for backups. By default they are "
              "looked for in /usr/lib/postgresql and on PATH." },
    { .name = "postgres-user",
      .type = FLAG_TEXT,
      .target = &embedded.account,
      .value = "NAME",
      .help = "When ckptd is started as root, the account that a new embedded database runs as. By default postgres, "
              "or else nobody." },
    { 0 },
};

static enum rc open_existing(struct app *app, struct err *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + wait_ms;
    for (unsigned tries = 1; db_open(url, (unsigned)pool_size, &app->db, err); tries++) {
        if (err->code != RC_DATABASE || err->hint[0])
            return err->code;
        if (clock_monotonic_ms() >= deadline_ms)
            return err_hint(err, "Check --database and that PostgreSQL runs; --database-wait 1m waits for it.");
        if (tries == 1)
            log_info("waiting for the %s", err->message);
        err_clear(err);
        if (signals_wait_for_stop(clock_backoff_ms(tries, 50, 1000)))
            return err_set(err, RC_DATABASE, "stopped while waiting for the database");
    }
    return RC_OK;
}

static enum rc open_embedded(struct app *app, struct err *err)
{
    embedded.data_dir = app->settings.data_dir;
    embedded.min_free_bytes = app->settings.min_free_bytes;
    embedded.may_create = !app->no_init;
    if (cluster_open(&embedded, &cluster, err))
        return err->code;
    app->cluster_dir = cluster_folder(cluster);
    return db_open(cluster_url(cluster), (unsigned)pool_size, &app->db, err);
}

static enum rc require_registry(struct app *app, struct err *err)
{
    bool is_empty = false;
    if (db_is_empty(app->db, &is_empty, err))
        return err->code;
    if (!is_empty)
        return RC_OK;
    err_set(err, RC_NOT_FOUND, "there is no registry in this database");
    return err_hint(err, "Check --database. `ckptd serve` without --no-init makes a new registry.");
}

static void stop(struct app *app)
{
    db_close(TAKE(app->db));
    cluster_close(TAKE(cluster));
}

static enum rc start(struct app *app, struct err *err)
{
    app->postgres_dir = embedded.programs_dir;
    if ((url && url[0] ? open_existing(app, err) : open_embedded(app, err)) ||
        (app->no_init && require_registry(app, err)) || (!app->no_schema && db_migrate(app->db, err))) {
        stop(app);
        return err->code;
    }
    return RC_OK;
}

static enum rc ready(struct app *app, struct err *err)
{
    return db_ping(app->db, err);
}

const struct feature database_feature = {
    .name = "database",
    .title = "Database",
    .flags = FLAGS,
    .start = start,
    .stop = stop,
    .ready = ready,
};
