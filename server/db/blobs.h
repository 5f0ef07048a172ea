/* Blob rows, their owners and their block checksums. */
#pragma once

#include "common/digest.h"
#include "server/db/db.h"

/* For the query files. A hold is the owner of its blobs until a project is: GC takes any blob that has no owner. */
#define HOLD_OWNER(hold) "'hold:' || " hold

struct blob_row {
    int64_t id; /* 0: there is none */
    struct digest digest;
    uint64_t size;
    const char *key;
    int64_t format;
    const char *report;
    bool damaged;
    const char *damage; /* what the mark says; only db_blob_get sets it */
};

struct sums_page {
    int64_t number;
    const void *bytes; /* NULL: there is no such page */
    size_t size;
};

/* The row, without its report, and one page of its checksums as of the same moment. Set `page->number` first. */
MUST_CHECK enum rc db_blob_get(struct sql *sql, int64_t id, struct blob_row *out, struct sums_page *page,
                               struct err *err);
/* The id of the undamaged blob with this digest, whoever owns it, or 0. */
MUST_CHECK enum rc db_blob_twin(struct sql *sql, const struct digest *digest, int64_t *out_id, struct err *err);
/* The owner's undamaged blobs. `out[i]` answers `digests[i]`. */
MUST_CHECK enum rc db_blobs_lookup(struct sql *sql, const char *owner, const struct digest *digests, size_t count,
                                   struct blob_row *out, struct err *err);
/* The same, but touches and locks them, and makes or ends their promise. */
MUST_CHECK enum rc db_blobs_touch(struct sql *sql, const char *owner, const struct digest *digests, size_t count,
                                  bool promise, struct blob_row *out, struct err *err);
MUST_CHECK enum rc db_blob_is_owned(struct sql *sql, const char *owner, const struct digest *digest, bool *out,
                                    struct err *err);
MUST_CHECK enum rc db_blobs_usage(struct sql *sql, const char *owner, int64_t *out_bytes, struct err *err);
MUST_CHECK enum rc db_blobs_count_damaged(struct sql *sql, int64_t *out, struct err *err);
/* `*out` is NULL if it has none. */
MUST_CHECK enum rc db_blob_report(struct sql *sql, int64_t id, const char **out, struct err *err);
MUST_CHECK enum rc db_blob_set_report(struct sql *sql, int64_t id, const char *report, struct err *err);
/* Sets the mark, or clears it if `damage` is NULL, unless the row has another key by now. */
MUST_CHECK enum rc db_blob_set_damage(struct sql *sql, int64_t id, const char *key, const char *damage,
                                      bool *out_changed, struct err *err);

/* Inserts the row, or locks the one that has its digest. Either way `out` is the row as it now stands. */
MUST_CHECK enum rc db_blob_upsert(struct sql *sql, const struct blob_row *row, struct blob_row *out, bool *out_inserted,
                                  struct err *err);
/* Gives a locked row a new copy, clears its mark and leaves its old key to GC. */
MUST_CHECK enum rc db_blob_heal(struct sql *sql, const struct blob_row *old, const char *key, int64_t format,
                                struct err *err);
/* Passes over the ids whose rows are gone. */
MUST_CHECK enum rc db_blobs_add_owner(struct sql *sql, const char *owner, const int64_t *ids, size_t count,
                                      bool promise, struct err *err);
/* Adds a locked row to a hold. `*out_is_new` is whether neither the hold nor the owner had it before. */
MUST_CHECK enum rc db_blob_hold(struct sql *sql, int64_t id, int64_t hold, int64_t lease, const char *owner,
                                bool *out_is_new, struct err *err);
