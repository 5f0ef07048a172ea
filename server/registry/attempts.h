/* Attempts: each is one start of a training job, until it stops. */
#pragma once

#include "server/registry/refs.h"

/* The attempt that a write belongs to, settled when the write began: a slow upload from a dead job must not join, or
 * come after, an attempt that opened while it was on its way. */
struct attempt_ticket {
    const char *name;
    int64_t id; /* the attempt's, or the one it gets if this write opens it */
    bool exists;
};

/* `name` NULL is the job's. `run` need not exist yet. Creates nothing. */
MUST_CHECK enum rc attempt_ticket(struct call *call, const struct run *run, const char *name,
                                  struct attempt_ticket *out, struct err *err);
/* Inside run_write: finds the ticket's attempt, or opens it without abandoning anything. */
MUST_CHECK enum rc attempt_redeem(struct call *call, const struct run *run, const struct attempt_ticket *ticket,
                                  struct attempt *out, struct err *err);
/* Both at once, for a write that has no slow part. */
MUST_CHECK enum rc attempt_join(struct call *call, const struct run *run, const char *name, struct attempt *out,
                                struct err *err);
/* For versions, which no job writes. The run has no attempt of that name, which may be NULL. */
MUST_CHECK enum rc attempt_create(struct call *call, const struct run *run, const char *name, struct attempt *out,
                                  struct err *err);

/* `name` NULL is the job's. `out->id` is 0 if there is none. */
MUST_CHECK enum rc attempt_find(struct call *call, const struct run *run, const char *name, struct attempt *out,
                                struct err *err);
/* Oldest first. */
MUST_CHECK enum rc attempts_list(struct call *call, const struct run *run, struct attempts *out, struct err *err);
/* `(*out)[i]` is for `attempts.items[i]`. */
MUST_CHECK enum rc attempts_starts(struct call *call, struct attempts attempts, struct attempt_start **out,
                                   struct err *err);
