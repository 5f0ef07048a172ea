/* The memory that all request bodies may take together: their bytes, their parsed form, and what is built from that.
 * Threads: a budget is shared, and a share has one user. */
#pragma once

#include "common/arena.h"
#include "common/err.h"

struct budget;

/* One request's part of the budget. Starts as zeros. */
struct share {
    uint64_t bytes;
    int64_t waited_ms;
};

struct budget *budget_new(struct arena *arena, uint64_t total_bytes);
/* Raises the share to `bytes`, before that memory is taken. RC_TOO_LARGE if it could never fit, and RC_BUSY if others
 * do not make room within a moment. */
MUST_CHECK enum rc budget_raise(struct budget *budget, struct share *share, uint64_t bytes, struct err *err);
/* Lowers it to `bytes`, after the rest has been freed. */
void budget_lower(struct budget *budget, struct share *share, uint64_t bytes);
