/* What the files of this folder share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/text.h"
#include "server/blobs/service.h"
#include "server/blobs/sweep.h"

enum {
    BLOB_FORMAT = 1,
    REGISTRY_ID_DIGITS = 32,
    MAX_SWEEPERS = 8,
};

struct sweeper {
    sweeper_fn *run;
    void *context;
};

enum store_place {
    STORE_REMOTE,
    STORE_ON_SPOOL_DISK,
    STORE_ON_OWN_DISK,
};

struct blobs {
    struct blobs_config config;
    char registry_id[REGISTRY_ID_DIGITS + 1];
    bool told_gc_off;    /* identity_watch's own */
    struct spool *spool; /* NULL until started */
    enum store_place store_place;
    struct lease *lease;
    struct reviews *reviews;
    struct sweeper sweepers[MAX_SWEEPERS];
    size_t sweeper_count;
    pthread_mutex_t gc_lock; /* one pass at a time on this server */
    int64_t room_pass_us[2]; /* under it: when the last pass for room began, without and with the sweepers' help */
    _Atomic int64_t marker_seen_ms; /* when the marker was last read and found to be ours; 0 if it was not */
    _Atomic uint64_t booked_bytes;  /* disk space that running uploads are about to use */
    _Atomic bool published;         /* since the generation last advanced */
    _Atomic bool gc_requested;
    _Atomic bool interrupted;
};

static inline struct sql blobs_sql(const struct blobs *blobs, struct arena *arena)
{
    return db_sql(blobs->config.db, arena);
}
