/* What the files of this folder share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "server/mirror/allowance.h"
#include "server/mirror/upkeep.h"

enum {
    /* Hub clients give up after 10 s of silence, so a request that has nothing to serve says so a little sooner. */
    SILENCE_LIMIT_MS = 8000,
    SILENCE_LIMIT_WHEN_SLOW_MS = 5000,    /* the request may have had a brief wait already */
    CLIENT_RATE_LIMIT_PATIENCE_MS = 5000, /* the longest pause that is waited out while a client has nothing yet */
    COMMIT_LENGTH = 40,
};

struct mirror {
    struct mirror_config config;
    struct db *db;
    struct blobs *blobs;

    atomic_bool stopping;
    atomic_bool upstream_is_slow; /* a request has given up on it, and it has not answered since */
    struct allowances allowances;

    pthread_mutex_t flush_lock;
    pthread_mutex_t lock; /* guards the rest, and errands */
    pthread_cond_t changed;
    unsigned threads;
    bool has_ended_thread;
    pthread_t ended_thread;
    struct errand *errands;
    struct fill *fills;
    json_t *usage;
};

/* One file of one commit. */
struct mirror_file {
    struct mirror_repo repo;
    const char *commit;
    struct mirror_entry entry;
};

static inline int64_t silence_limit_ms(const struct mirror *mirror)
{
    return mirror->upstream_is_slow ? SILENCE_LIMIT_WHEN_SLOW_MS : SILENCE_LIMIT_MS;
}

/* Runs `work` on a thread that mirror_free waits for. RC_BUSY if there are too many. Call it with the lock held. */
MUST_CHECK enum rc mirror_spawn(struct mirror *mirror, void (*work)(void *), void *argument, struct err *err);
/* False if the mirror is stopping. */
bool mirror_sleep(struct mirror *mirror, int64_t duration_ms);
void condition_wait_ms(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t duration_ms);

/* policy.c */

/* Whether a repo of this name may be asked of upstream, and served. */
MUST_CHECK enum rc policy_admit_name(struct mirror *mirror, struct sql *sql, const char *name, struct err *err);
MUST_CHECK enum rc policy_admit_organization(struct mirror *mirror, struct sql *sql, const char *name, struct err *err);
const char *policy_namespace(struct arena *arena, const char *name);
MUST_CHECK enum rc policy_refuse_gated(const char *name, struct err *err);
bool is_commit_sha(const char *text);

/* holders.c */

/* In the transaction of db_mirror_pin_put. */
MUST_CHECK enum rc holders_add(struct sql *sql, int64_t pin_id, const struct caller *caller, struct err *err);

/* upkeep.c */

void usage_add(struct mirror *mirror, int64_t repo_id, const char *etag, struct mirror_counters counters);
/* Like mirror_sweep, but keeps the file that has just arrived. */
MUST_CHECK enum rc cache_make_room(struct mirror *mirror, struct sql *sql, const char *spared_etag, struct err *err);
