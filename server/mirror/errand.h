/* Errands: work for the mirror on a thread of its own, which leaves its result in the database. Everyone who asks for
 * the same errand while it runs shares it, and it goes on when they stop waiting. */
#pragma once

#include "server/mirror/upstream.h"

struct errand;
typedef enum rc errand_fn(struct errand *errand, struct err *err);

/* Errands with equal orders are the same errand. Copied. */
struct errand_order {
    errand_fn *work;
    const char *repo;
    const char *revision;
    const char *path;
    int64_t pin_id;
};

struct errand {
    struct mirror *mirror;
    struct errand_order order;
    struct sql sql;
    _Atomic int64_t heard_ms; /* when it last made progress */
    atomic_bool is_wanted;    /* a request has waited for it */
    atomic_bool is_closed;    /* its outcome is settled, so whoever asks now gets a new one */
    uint64_t received_bytes;

    /* The rest is under the mirror's lock. */
    int64_t started_ms;
    unsigned waiters;
    bool has_paused; /* for a rate limit */
    bool done;
    struct err result;
    struct errand *next;
};

enum errand_wait {
    WAIT_NOT,
    WAIT_BRIEFLY,        /* there is an older answer to fall back on */
    WAIT_WHILE_IT_MOVES, /* there is none */
};

/* The errand's result, or RC_UPSTREAM if the wait ends first. */
MUST_CHECK enum rc errand_run(struct mirror *mirror, const struct errand_order *order, enum errand_wait wait,
                              struct err *err);
/* upstream_call, which also tells those who wait for the errand how it is getting on. */
MUST_CHECK enum rc errand_ask(struct errand *errand, struct sql *sql, struct upstream_request request,
                              struct upstream_reply *out, struct err *err);

/* refresh.c. Each reads `repo`, and what is named here. */

enum rc refresh_file(struct errand *errand, struct err *err);     /* revision, path */
enum rc refresh_info(struct errand *errand, struct err *err);     /* revision */
enum rc refresh_listing(struct errand *errand, struct err *err);  /* revision, a sha */
enum rc refresh_document(struct errand *errand, struct err *err); /* path: "refs" or "commits/SHA" */
enum rc refresh_access(struct errand *errand, struct err *err); /* revision: a known sha that it vouches for, or NULL */
/* Records that upstream refuses this file to anonymous requests. */
MUST_CHECK enum rc refresh_note_refusal(struct sql *sql, int64_t repo_id, const char *commit, const char *path,
                                        struct err *err);
