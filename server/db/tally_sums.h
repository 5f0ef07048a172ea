/* Queries that read what tally.h has counted. Run them on one snapshot. */
#pragma once

#include "server/db/db.h"
#include "server/model/usage.h"

/* One owner's sums of the blobs that are shared in one way. */
struct owner_sum {
    struct digest sharing; /* the same for every owner of these blobs */
    size_t project;        /* an index into the view's projects, or their number for a mirrored repo */
    enum hold hold;
    bool between_runs;
    int64_t size;
    int64_t weights;
    int64_t optimizer;
    int64_t saving;
};

struct owner_sums {
    struct owner_sum *items;
    size_t count;
};

/* Sorted by `sharing`, then the firmest hold first, then those who know what the bytes are, and the mirror last. */
MUST_CHECK enum rc db_tally_owners(struct sql *sql, const struct usage_view *view, struct owner_sums *out,
                                   struct err *err);
/* The `used_bytes` of each of the view's projects, which never lags. */
MUST_CHECK enum rc db_tally_used_bytes(struct sql *sql, const struct usage_view *view, const int64_t **out,
                                       struct err *err);
/* The changes and readings that wait. */
MUST_CHECK enum rc db_tally_backlog(struct sql *sql, const struct usage_view *view, int64_t *out, struct err *err);

struct run_sums_query {
    struct strings owners;
    int64_t run_id;              /* 0: all of theirs that have bytes */
    const struct digest *shared; /* the sharings that count as between projects */
    size_t shared_count;
    struct usage_page page;
};

MUST_CHECK enum rc db_tally_runs(struct sql *sql, const struct run_sums_query *query, struct run_usage **out,
                                 size_t *out_count, struct err *err);
