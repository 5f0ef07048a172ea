#include "server/blobs/space.h"

#include <sys/stat.h>

#include "common/log.h"
#include "common/stats.h"
#include "server/blobs/gc.h"
#include "server/blobs/spool.h"

#define MIN_BOOKING_BYTES (64 * KIB)
#define MAX_BOOKING_BYTES (4 * MIB)

/* When space is short, a cut upload that nobody has continued for this long gives way. */
enum {
    SHORT_PARTIAL_IDLE_MS = 60 * 60 * 1000
};

STAT_COUNTER(refusals, "ckptd_no_space_total", "Uploads refused because the disk was full.");

struct need {
    struct blobs *blobs;
    uint64_t bytes;
    bool in_spool;
    bool in_store;
    struct disk_space disk; /* as last measured */
};

void space_survey(struct blobs *blobs)
{
    struct stat store;
    struct stat spool;
    if (stat(store_address(blobs->config.store), &store) != 0 || stat(blobs->config.spool_dir, &spool) != 0)
        blobs->store_place = STORE_REMOTE;
    else
        blobs->store_place = store.st_dev == spool.st_dev ? STORE_ON_SPOOL_DISK : STORE_ON_OWN_DISK;
}

enum rc space_measure(const struct blobs *blobs, struct disk_space *out, struct err *err)
{
    return disk_space_measure(blobs->config.spool_dir, blobs->config.min_free_bytes, out, err);
}

/* How many bytes are missing. A file system that tells no size is left to say ENOSPC itself. */
static uint64_t shortfall(struct need *need)
{
    const struct blobs *blobs = need->blobs;
    const char *folder = need->in_spool ? blobs->config.spool_dir : store_address(blobs->config.store);
    AUTO_ERR struct err ignored = { 0 };
    if (disk_space_measure(folder, blobs->config.min_free_bytes, &need->disk, &ignored) || need->disk.total_bytes == 0)
        return 0;
    uint64_t needed = need->bytes + need->disk.reserve_bytes + (need->in_spool ? blobs->booked_bytes : 0);
    return needed > need->disk.free_bytes ? needed - need->disk.free_bytes : 0;
}

static void collect(struct need *need, uint64_t short_bytes)
{
    AUTO_ERR struct err err = { 0 };
    if (gc_make_room(need->blobs, short_bytes, &err))
        log_warn("cannot make room: %s", err.message);
}

/* The cheapest losses come first, and nothing goes that is not on the disk that is short. */
static bool make_room(struct need *need)
{
    struct blobs *blobs = need->blobs;
    uint64_t missing = shortfall(need);
    if (missing == 0 || need->bytes > need->disk.total_bytes - need->disk.reserve_bytes)
        return missing == 0;
    if (need->in_spool)
        store_shed_cache(blobs->config.store, missing);
    if (need->in_store && shortfall(need) > 0)
        collect(need, 0);
    if (need->in_spool && shortfall(need) > 0)
        spool_sweep(blobs->spool, (int64_t)min_u64(SHORT_PARTIAL_IDLE_MS, (uint64_t)blobs->config.draft_ttl_ms), true);
    missing = shortfall(need);
    if (need->in_store && missing > 0)
        collect(need, missing);
    return shortfall(need) == 0;
}

static enum rc make_room_or_refuse(struct need need, struct err *err)
{
    if (make_room(&need))
        return RC_OK;
    char needed[NUMBER_TEXT_SIZE];
    char left[NUMBER_TEXT_SIZE];
    char reserve[NUMBER_TEXT_SIZE];
    stat_add(&refusals, 1);
    err_set(err, RC_NO_SPACE, "the server's disk is full: %s more is needed, and %s is free, with a reserve of %s",
            format_size(need.bytes, needed), format_size(need.disk.free_bytes, left),
            format_size(need.disk.reserve_bytes, reserve));
    if (!need.in_store)
        return err_hint(err, "Every upload passes through the disk of --data. Retry once others have ended, send the "
                             "checkpoint in smaller files, or give the server a larger disk.");
    return err_hint(err, "Free some space or set a `keep` policy on the run, then send the same request again. "
                         "GET /v1/admin/status shows what uses the space.");
}

enum rc space_make_room(struct blobs *blobs, uint64_t bytes, struct err *err)
{
    bool shared = blobs->store_place == STORE_ON_SPOOL_DISK;
    return make_room_or_refuse((struct need){ .blobs = blobs, .bytes = bytes, .in_spool = true, .in_store = shared },
                               err);
}

void blobs_make_room(struct blobs *blobs, uint64_t bytes)
{
    bool shared = blobs->store_place == STORE_ON_SPOOL_DISK;
    make_room(&(struct need){ .blobs = blobs, .bytes = bytes, .in_spool = true, .in_store = shared });
}

enum rc space_make_room_in_store(struct blobs *blobs, uint64_t bytes, struct err *err)
{
    if (blobs->store_place != STORE_ON_OWN_DISK)
        return RC_OK;
    return make_room_or_refuse((struct need){ .blobs = blobs, .bytes = bytes, .in_store = true }, err);
}

void space_unbook(struct blobs *blobs, uint64_t *booked, uint64_t bytes)
{
    *booked -= bytes;
    blobs->booked_bytes -= bytes;
}

enum rc space_book(struct blobs *blobs, uint64_t *booked, uint64_t filled, uint64_t size, size_t length,
                   struct err *err)
{
    if (length <= *booked)
        return RC_OK;
    space_unbook(blobs, booked, *booked);
    uint64_t step = min_u64(max_u64(filled, MIN_BOOKING_BYTES), MAX_BOOKING_BYTES);
    step = max_u64(min_u64(step, size - filled), length);
    if (space_make_room(blobs, step, err))
        return err->code;
    *booked = step;
    blobs->booked_bytes += step;
    return RC_OK;
}
