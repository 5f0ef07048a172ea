/* Queries on eval workers' leases. Those that write need the run's lock. */
#pragma once

#include "server/db/db.h"

enum {
    LEASE_MOST_EXPIRIES = 3
};

/* Where a worker looks for work. */
struct lease_search {
    int64_t project_id;
    int64_t run_id; /* 0: every run of the project that is not in the trash */
    const char *metric;
    const char *worker;
    int64_t queue_id;
};

/* Sets `queue_id`. The first search for a metric lists the checkpoints that lack it, and triggers keep that list. */
MUST_CHECK enum rc db_lease_open_queue(struct sql *sql, struct lease_search *search, struct err *err);

struct lease_target {
    int64_t checkpoint_pk; /* 0: there is none */
    const char *run;
};

/* What the worker holds now, or else the newest checkpoint that is waiting for the metric. */
MUST_CHECK enum rc db_lease_find_target(struct sql *sql, const struct lease_search *search, struct lease_target *out,
                                        struct err *err);
/* How soon a lease runs out and so frees a checkpoint for this search: at least 1, or 0 if none will. */
MUST_CHECK enum rc db_lease_next_expiry(struct sql *sql, const struct lease_search *search, int64_t *out_in_ms,
                                        struct err *err);
/* Takes or renews the lease, counting the expiry of the one before it. */
MUST_CHECK enum rc db_lease_take(struct sql *sql, int64_t checkpoint_pk, const struct lease_search *search,
                                 double duration_s, int64_t *out_expires_us, struct err *err);
/* `worker` NULL is whoever holds it. */
MUST_CHECK enum rc db_lease_release(struct sql *sql, int64_t checkpoint_pk, const char *metric, const char *worker,
                                    struct err *err);

struct lease {
    int64_t checkpoint_pk;
    const char *checkpoint_id;
    int64_t step;
    const char *metric;
    const char *worker;
    int64_t expires_us;
    bool is_live;
    int64_t expiries; /* this lease's own included */
};

/* By checkpoint and then metric, after (`after_pk`, `after_metric`); 0 is from the start. */
MUST_CHECK enum rc db_leases_page(struct sql *sql, int64_t run_id, int64_t after_pk, const char *after_metric,
                                  int64_t limit, struct lease **out, size_t *out_count, struct err *err);
