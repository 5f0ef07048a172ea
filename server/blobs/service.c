#include "server/blobs/service.h"

#include <stdlib.h>

#include "common/log.h"
#include "server/blobs/identity.h"
#include "server/blobs/lease.h"
#include "server/blobs/review.h"
#include "server/blobs/space.h"
#include "server/blobs/spool.h"
#include "server/db/keys.h"

struct blobs *blobs_new(const struct blobs_config *config)
{
    struct blobs *blobs = xcalloc(1, sizeof *blobs);
    blobs->config = *config;
    blobs->lease = lease_new(blobs);
    blobs->reviews = reviews_new();
    pthread_mutex_init(&blobs->gc_lock, NULL);
    return blobs;
}

enum rc blobs_start(struct blobs *blobs, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    const char *reason = NULL;
    if (spool_open(blobs->config.spool_dir, &blobs->spool, err) || identity_advance(blobs, arena, &reason, err) ||
        identity_watch(blobs, arena, err))
        return err->code;
    space_survey(blobs);
    /* The lease is also how others know that this server is up, so it begins now and not at the first upload. */
    int64_t lease_id = 0;
    if (lease_start(blobs->lease, spool_id(blobs->spool), err))
        return err->code;
    return lease_current(blobs->lease, &lease_id, err);
}

enum rc blobs_note_writes(struct blobs *blobs, struct err *err)
{
    if (!atomic_exchange(&blobs->published, false))
        return RC_OK;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *reason = NULL;
    enum rc rc = identity_advance(blobs, arena, &reason, err);
    if (rc != RC_OK)
        blobs->published = true;
    return rc;
}

void blobs_interrupt(struct blobs *blobs)
{
    blobs->interrupted = true;
}

void blobs_free(struct blobs *blobs)
{
    if (!blobs)
        return;
    AUTO_ERR struct err err = { 0 };
    if (blobs_note_writes(blobs, &err))
        log_warn("cannot raise the registry's generation: %s", err.message);
    reviews_free(blobs->reviews);
    lease_free(blobs->lease);
    spool_free(blobs->spool);
    pthread_mutex_destroy(&blobs->gc_lock);
    free(blobs);
}

enum rc blobs_pause_removal(struct blobs *blobs, struct err *err)
{
    AUTO_ARENA struct arena *arena = arena_new();
    struct sql sql = blobs_sql(blobs, arena);
    int64_t lease_id = 0;
    if (lease_current(blobs->lease, &lease_id, err))
        return err->code;
    return db_writer_pause_removal(&sql, lease_id, err);
}
