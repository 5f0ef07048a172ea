/* A bounded pool of threads that run tasks in the order they came. Threads start when they are first needed and then
 * stay, which keeps their connections open. All calls are thread-safe. */
#pragma once

#include "common/base.h"

struct thread_pool;

/* Embed it in what the task works on. It must last until it has been withdrawn or `run` has begun. */
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

struct thread_pool *thread_pool_new(unsigned most_threads);
/* False if there is no thread to run it and none can be started. */
MUST_CHECK bool thread_pool_submit(struct thread_pool *pool, struct task *task);
/* True if the task had not begun, and now never will. */
bool thread_pool_withdraw(struct thread_pool *pool, struct task *task);
/* Runs what is still queued, then ends the threads. NULL is fine. */
void thread_pool_free(struct thread_pool *pool);
