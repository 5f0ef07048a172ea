/* Keeps writes out of the last of the embedded database's disk, and wins room back when that is short.
 *
 * Uploads stop at the reserve, and other writes at three quarters of it. What is left holds the WAL, which may take
 * half, and the writes that are never refused. */
#include "common/clock.h"
#include "common/disk_space.h"
#include "common/stats.h"
#include "server/api/api.h"
#include "server/app/features.h"
#include "server/blobs/service.h"
#include "server/db/shrink.h"
#include "server/registry/alerts.h"

enum {
    RELIEF_EVERY_MS = 2000,
    /* Tables are vacuumed for at most a tenth of the time. */
    REST_PER_VACUUM = 9,
    /* A vacuum passes over a table that is in use, so it is repeated while writes are refused. */
    VACUUM_AGAIN_MS = 15000,
};

STAT_COUNTER(refusals, "ckptd_database_no_space_total",
             "Writes refused because the embedded database's disk was full.");

static atomic_bool refused_lately;
static _Atomic int64_t gc_rests_until_ms;
/* Only the job's thread touches these. */
static int64_t deletions_seen = -1;
static int64_t checkpoint_seen;
static int64_t vacuum_rests_until_ms;

static uint64_t floor_bytes(const struct disk_space *disk)
{
    return disk->reserve_bytes / 4 * 3;
}

/* A save's route tells of its own failures. */
static void tell_of_refusal(struct app *app, struct request *req, const struct err *refusal)
{
    struct call call = registry_call(app->registry, req->arena, &req->caller);
    struct run_name name = api_run_name(req);
    if (name.run && !req->route->failed)
        alert_write_refused(&call, name, refusal);
}

/* A disk that cannot be measured, or tells no size, is left to say ENOSPC itself. */
static bool fits(const struct app *app, uint64_t bytes, struct disk_space *disk)
{
    AUTO_ERR struct err ignored = { 0 };
    return disk_space_measure(app->cluster_dir, app->settings.min_free_bytes, disk, &ignored) ||
           disk->total_bytes == 0 || disk->free_bytes >= floor_bytes(disk) + bytes;
}

/* What gives way to an upload gives way to rows too. That takes a pass of GC, so one that was in vain is not repeated
 * for each of a thousand refusals. */
static bool make_room(const struct app *app, uint64_t bytes, struct disk_space *disk)
{
    if (clock_monotonic_ms() < gc_rests_until_ms)
        return false;
    blobs_make_room(app->blobs, bytes);
    if (fits(app, bytes, disk))
        return true;
    gc_rests_until_ms = clock_monotonic_ms() + RELIEF_EVERY_MS;
    return false;
}

static enum rc check_room(void *context, struct request *req, uint64_t bytes, struct err *err)
{
    struct app *app = context;
    struct disk_space disk;
    if (fits(app, bytes, &disk) || make_room(app, bytes, &disk))
        return RC_OK;
    refused_lately = true;
    stat_add(&refusals, 1);
    char left[NUMBER_TEXT_SIZE];
    char needed[NUMBER_TEXT_SIZE];
    err_set(err, RC_NO_SPACE, "the database's disk is full: %s is free, and this write needs %s, with the reserve",
            format_size(disk.free_bytes, left), format_size(floor_bytes(&disk) + bytes, needed));
    err_hint(err, "Free some space or give the server a larger disk, then send the same request again. Reads, deletes "
                  "and GC go on, and GET /v1/admin/status shows what uses the space.");
    tell_of_refusal(app, req, err);
    return err->code;
}

/* Deleted rows leave room inside their table's file, which the disk does not see. */
static enum rc shrink_tables(struct sql *sql, const struct disk_space *disk, struct err *err)
{
    int64_t began_ms = clock_monotonic_ms();
    int64_t deletions = deletions_seen;
    if (began_ms >= vacuum_rests_until_ms && db_shrink_deletions(sql, &deletions, err))
        return err->code;
    if (deletions == deletions_seen && (began_ms < vacuum_rests_until_ms + VACUUM_AGAIN_MS || !refused_lately))
        return RC_OK;
    enum rc rc = db_shrink_tables(sql, disk->free_bytes - min_u64(disk->free_bytes, disk->reserve_bytes / 4), err);
    deletions_seen = deletions;
    vacuum_rests_until_ms = clock_monotonic_ms() + REST_PER_VACUUM * (clock_monotonic_ms() - began_ms);
    return rc;
}

static enum rc relieve(struct app *app, struct arena *arena, struct err *err)
{
    struct sql sql = db_sql(app->db, arena);
    struct disk_space disk;
    if (disk_space_measure(app->cluster_dir, app->settings.min_free_bytes, &disk, err))
        return err->code;
    /* Uploads need more than the reserve, so stopping just above it would leave them refused. */
    if (!refused_lately && disk.free_bytes >= disk.reserve_bytes + disk.reserve_bytes / 4)
        return RC_OK;
    enum rc rc = shrink_tables(&sql, &disk, err) ? err->code : db_shrink_wal(&sql, err);
    /* A new session may have to write a file before it starts. */
    if (rc == RC_OK && disk.free_bytes >= disk.reserve_bytes / 4)
        rc = db_shrink_release_wal(&sql, &checkpoint_seen, err);
    refused_lately = false;
    return rc;
}

static enum rc start(struct app *app, struct err *err)
{
    (void)err;
    if (!app->cluster_dir)
        return RC_OK;
    app->http.check_room = check_room;
    app->http.room_context = app;
    app_add_job(app, "room", RELIEF_EVERY_MS, RELIEF_EVERY_MS, relieve);
    return RC_OK;
}

const struct feature room_feature = { .name = "room", .start = start };
