/* Looking after the mirror's cache: what it holds, pins and eviction. Gated repos show only to callers who may read
 * them. */
#pragma once

#include "server/blobs/sweep.h"
#include "server/mirror/mirror.h"

struct fill_progress {
    const char *repo;
    const char *commit;
    const char *path;
    uint64_t size;
    uint64_t received;
    unsigned clients;
    int64_t started_us;
};

struct mirror_overview {
    struct mirror_summary totals;
    struct mirror_summary *repos;
    size_t repo_count;
    struct fill_progress *fills; /* of this server */
    size_t fill_count;
};

/* Up to `limit` repos by name, after `after`. `call->name` is not used. */
MUST_CHECK enum rc mirror_overview(struct mirror_call *call, const char *after, int64_t limit,
                                   struct mirror_overview *out, struct err *err);
/* Forgets the repo, and sets `name`, `size` and `files`. RC_CONFLICT if it has pins, unless forced. */
MUST_CHECK enum rc mirror_evict_repo(struct mirror_call *call, bool force, struct mirror_summary *out, struct err *err);
/* A sweeper: brings the cache within its size, as far as pins allow. */
MUST_CHECK enum rc mirror_sweep(void *mirror, struct sweep *sweep, struct err *err);
/* Counters and times of use gather in memory; this writes them down. */
MUST_CHECK enum rc mirror_flush_usage(struct mirror *mirror, struct sql *sql, struct err *err);
/* A new project would stand in for the mirrored repos under its name, so only an admin may make that one. This holds
 * with the mirror off too. */
MUST_CHECK enum rc mirror_check_new_project(struct sql *sql, const struct caller *caller, const char *name,
                                            struct err *err);

/* Pins the files of the revision's present commit that match a glob (all, with none), and starts to fetch them. */
MUST_CHECK enum rc mirror_pin(struct mirror_call *call, const char *revision, const struct strings *include,
                              struct mirror_pin *out, struct err *err);
/* RC_NOT_FOUND if there is none. In these three, `call->name` is not used. */
MUST_CHECK enum rc mirror_pin_get(struct mirror_call *call, int64_t id, struct mirror_pin *out, struct err *err);
MUST_CHECK enum rc mirror_pin_list(struct mirror_call *call, int64_t first_id, int64_t limit, struct mirror_pins *out,
                                   struct err *err);
/* Ends the caller's holds, and the pin with its last. RC_FORBIDDEN if the caller shares no project with a holder. */
MUST_CHECK enum rc mirror_unpin(struct mirror_call *call, int64_t id, struct err *err);
/* Starts to fetch whatever a pin still lacks: after a restart, a failure, or damage. */
MUST_CHECK enum rc mirror_resume_pins(struct mirror *mirror, struct sql *sql, struct err *err);
