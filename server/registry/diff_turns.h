/* Bounds the comparisons of tensors that a server works on. Each caller has one at work at a time, so however many one
 * caller sends, another waits behind at most one of them. Any thread may call. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

struct diff_turns;

struct diff_turns *diff_turns_new(size_t most_at_once);
void diff_turns_free(struct diff_turns *turns);

/* Waits for a turn, which lasts until `holder` is freed. RC_BUSY if the caller has many waiting already, or if the
 * line does not move. */
MUST_CHECK enum rc diff_turn_take(struct diff_turns *turns, const char *caller, struct arena *holder, struct err *err);
