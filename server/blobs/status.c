#include "server/blobs/status.h"

#include "common/log.h"
#include "common/stats.h"
#include "server/blobs/identity.h"
#include "server/blobs/space.h"
#include "server/blobs/spool.h"
#include "server/db/chores.h"
#include "server/db/identity.h"
#include "server/db/usage.h"

STAT_GAUGE(damaged_blobs, "ckptd_damaged_blobs", "Blobs of the whole registry that are marked damaged now.");
STAT_GAUGE(room_bytes, "ckptd_disk_room_bytes", "What uploads may still use of the data folder's disk.");

void blobs_measure(struct blobs *blobs)
{
    AUTO_ARENA struct arena *arena = arena_new();
    AUTO_ERR struct err err = { 0 };
    struct sql sql = blobs_sql(blobs, arena);
    struct disk_space disk;
    int64_t damaged = 0;
    if (space_measure(blobs, &disk, &err) == RC_OK)
        stat_set(&room_bytes, (int64_t)(disk.free_bytes - min_u64(disk.free_bytes, disk.reserve_bytes)));
    if (db_blobs_count_damaged(&sql, &damaged, &err) == RC_OK)
        stat_set(&damaged_blobs, damaged);
    if (identity_watch(blobs, arena, &err))
        log_debug("cannot tell whether GC is off: %s", err.message);
}

static json_t *store_view(struct blobs *blobs, struct arena *arena)
{
    AUTO_ERR struct err err = { 0 };
    const char *reason = NULL;
    bool readable = identity_review(blobs, arena, &reason, &err) == RC_OK;
    return json_pack("{s:o, s:b, s:o}", "address", json_from_text(store_address(blobs->config.store)), "readable",
                     readable, "error", json_from_text(readable ? NULL : err.message));
}

static json_t *disk_view(const struct blobs *blobs)
{
    AUTO_ERR struct err err = { 0 };
    struct disk_space disk;
    if (space_measure(blobs, &disk, &err))
        return json_null();
    struct spool_usage partials = spool_sweep(blobs->spool, 0, false);
    return json_pack("{s:I, s:I, s:I, s:I, s:I}", "total_bytes", (json_int_t)disk.total_bytes, "free_bytes",
                     (json_int_t)disk.free_bytes, "reserve_bytes", (json_int_t)disk.reserve_bytes, "partial_uploads",
                     (json_int_t)partials.files, "partial_bytes", (json_int_t)partials.bytes);
}

enum rc blobs_status(struct blobs *blobs, struct arena *arena, json_t **out, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    json_t *store = arena_json(arena, store_view(blobs, arena));
    struct identity_row identity;
    json_t *status = NULL;
    json_t *last_gc = NULL;
    json_t *last_scrub = NULL;
    json_t *progress = NULL;
    if (db_identity_get(&sql, &identity, err) || db_usage(&sql, &status, err) ||
        db_chore_get(&sql, CHORE_GC, &last_gc, &progress, err) ||
        db_chore_get(&sql, CHORE_SCRUB, &last_scrub, &progress, err))
        return err->code;
    json_object_update_new(status, json_pack("{s:s, s:s, s:O, s:o, s:{s:b, s:s?, s:O?}, s:{s:b, s:O?}}", "version",
                                             ckptd_version, "registry", blobs->registry_id, "store", store, "disk",
                                             disk_view(blobs), "gc", "enabled", !identity.gc_off_reason, "off_reason",
                                             identity.gc_off_reason, "last", last_gc, "scrub", "running",
                                             progress != NULL, "last", last_scrub));
    *out = status;
    return RC_OK;
}

enum rc blobs_list_damage(struct blobs *blobs, struct arena *arena, const struct damaged_file *after, int64_t limit,
                          struct damaged_files *out, struct err *err)
{
    struct sql sql = blobs_sql(blobs, arena);
    return db_damaged_files(&sql, after, limit, out, err);
}
