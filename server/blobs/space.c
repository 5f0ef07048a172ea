#include "server/blobs/space.h"

#include <sys/statvfs.h>

#include "common/log.h"
#include "common/stats.h"
#include "server/blobs/gc.h"

STAT_COUNTER(refusals, "ckptd_no_space_total", "Uploads refused because the disk was full.");

enum rc space_measure(const struct blobs *blobs, struct disk_space *out, struct err *err)
{
    struct statvfs disk;
    if (statvfs(blobs->config.spool_dir, &disk) != 0)
        return err_errno(err, "measure %s", blobs->config.spool_dir);
    out->total_bytes = (uint64_t)disk.f_blocks * disk.f_frsize;
    out->free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    out->reserve_bytes = min_u64(blobs->config.min_free_bytes, out->total_bytes / 4);
    return RC_OK;
}

/* How many bytes are missing. A file system that tells no size is left to say ENOSPC itself. */
static uint64_t shortfall(const struct blobs *blobs, uint64_t bytes, struct disk_space *disk)
{
    AUTO_ERR struct err ignored = { 0 };
    if (space_measure(blobs, disk, &ignored) || disk->total_bytes == 0)
        return 0;
    uint64_t needed = bytes + disk->reserve_bytes + blobs->booked_bytes;
    return needed > disk->free_bytes ? needed - disk->free_bytes : 0;
}

/* The cheapest losses come first: local copies, then plain garbage, then what the sweepers may let go early. */
static uint64_t make_room(struct blobs *blobs, uint64_t bytes, struct disk_space *disk)
{
    uint64_t missing = shortfall(blobs, bytes, disk);
    if (missing == 0 || bytes > disk->total_bytes - disk->reserve_bytes)
        return missing;
    store_shed_cache(blobs->config.store, missing);
    for (int round = 0; round < 2; round++) {
        missing = shortfall(blobs, bytes, disk);
        if (missing == 0)
            return 0;
        AUTO_ERR struct err err = { 0 };
        if (gc_make_room(blobs, round == 0 ? 0 : missing, &err))
            log_warn("cannot make room: %s", err.message);
    }
    return shortfall(blobs, bytes, disk);
}

enum rc space_require(struct blobs *blobs, uint64_t bytes, struct err *err)
{
    struct disk_space disk = { 0 };
    if (make_room(blobs, bytes, &disk) == 0)
        return RC_OK;
    char needed[NUMBER_TEXT_SIZE];
    char left[NUMBER_TEXT_SIZE];
    char reserve[NUMBER_TEXT_SIZE];
    stat_add(&refusals, 1);
    err_set(err, RC_NO_SPACE,
            "the server's disk is full: %s more is needed, and of the %s that is free, %s is reserved",
            format_size(bytes, needed), format_size(disk.free_bytes, left), format_size(disk.reserve_bytes, reserve));
    return err_hint(err, "Free some space or set a `keep` policy on the run, then send the same request again. "
                         "GET /v1/admin/status shows what uses the space.");
}
