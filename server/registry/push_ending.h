/* How a push ends: it closes and becomes a checkpoint, or it goes quiet and is parked on a branch of its own.
 *
 * Parking loses nothing and stops nothing. A client that was only slow, or that resumes, can still close the push, and
 * its branch then goes. */
#pragma once

#include "server/model/pushes.h"
#include "server/registry/save.h"

/* How long a silent push lasts. Even with no time for drafts, it may pause for its quiet time. */
int64_t push_lifetime_ms(const struct registry *registry);
/* RC_PRECONDITION_FAILED if the push was made for another head. */
MUST_CHECK enum rc push_check_parent(const struct push *push, const struct checkpoint *head, struct err *err);
/* Inside run_write: lays its changes over its branch's head, and judges the result like any checkpoint. If they change
 * nothing, that is a repeat, and `out` has the head. */
MUST_CHECK enum rc push_close(struct call *call, const struct run *run, const struct push *push, struct saved *out,
                              struct err *err);

/* Closes, parks or forgets one push, as its state and its silence ask. `is_over`: no further preupload will come. */
MUST_CHECK enum rc push_settle(struct registry *registry, int64_t id, bool is_over, struct err *err);
/* The same for all that are due. */
MUST_CHECK enum rc pushes_watch(struct registry *registry, struct arena *arena, struct err *err);
