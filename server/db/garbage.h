/* What GC asks and removes. server/blobs/gc.c says why these steps cannot race an upload. */
#pragma once

#include "common/text.h"
#include "server/db/db.h"

struct garbage_rule {
    int64_t ttl_ms;
    bool space_short; /* only promises protect */
};

/* One batch of a walk in order of blob id. Start from zero, and repeat until `done`. */
struct garbage_batch {
    int64_t after_id;
    int64_t removed; /* by this batch */
    bool done;
};

struct dead_key {
    const char *key;
    uint64_t size;
    bool published; /* a blob had it, so nothing is staged under it */
};

/* Removes owners that nothing references, promises or holds. */
MUST_CHECK enum rc db_garbage_drop_owners(struct sql *sql, const struct garbage_rule *rule, struct garbage_batch *batch,
                                          struct err *err);
/* Removes blobs without an owner, and leaves their keys dead. */
MUST_CHECK enum rc db_garbage_drop_blobs(struct sql *sql, struct garbage_batch *batch, struct err *err);

struct garbage_release {
    const char *owner;
    const int64_t *blob_ids;
    size_t blob_count;
    int64_t ttl_ms; /* of a promise */

    /* Results. */
    uint64_t owned_bytes;
    uint64_t stored_bytes;
    struct strings keys;
};

/* Inside a transaction: both of those drops, for some blobs of one owner, as when space is short. */
MUST_CHECK enum rc db_garbage_release(struct sql *sql, struct garbage_release *release, struct err *err);

MUST_CHECK enum rc db_garbage_is_paused(struct sql *sql, bool *out, struct err *err);
/* The next dead keys after `after`, in order, among `only` unless that is NULL; none while removal is paused. */
MUST_CHECK enum rc db_garbage_dead_keys(struct sql *sql, const struct strings *only, const char *after,
                                        struct dead_key **out, size_t *out_count, struct err *err);
/* Likewise the keys that have been watched for `age_ms`. One that an older release's rebuild gave to a blob is left
 * out. */
MUST_CHECK enum rc db_garbage_watched_keys(struct sql *sql, int64_t age_ms, const char *after, struct strings *out,
                                           struct err *err);

struct garbage_counts {
    int64_t owners;
    int64_t blobs;
    int64_t keys;
    int64_t bytes;
};

/* What the steps above would remove now. */
MUST_CHECK enum rc db_garbage_preview(struct sql *sql, const struct garbage_rule *rule, struct garbage_counts *out,
                                      struct err *err);
/* The indexes in `keys`, from 0, of those that this database has no record of. */
MUST_CHECK enum rc db_garbage_unknown(struct sql *sql, const struct strings *keys, const int64_t **out_places,
                                      size_t *out_count, struct err *err);
