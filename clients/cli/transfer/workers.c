#include "clients/cli/transfer/workers.h"

#include <stdatomic.h>

struct crew {
    const struct batch *batch;
    struct progress progress;
    atomic_size_t next;
    atomic_bool failed;
    struct err *first_failure;
};

static void *work_until_done(void *argument)
{
    struct crew *crew = argument;
    while (!atomic_load(&crew->failed)) {
        size_t index = atomic_fetch_add(&crew->next, 1);
        if (index >= crew->batch->count)
            break;
        AUTO_ARENA struct arena *arena = arena_new();
        AUTO_ERR struct err err = { 0 };
        struct task task = { crew->batch->context, index, arena, { .progress = &crew->progress } };
        if (crew->batch->work(&task, &err) && !atomic_exchange(&crew->failed, true))
            err_copy(crew->first_failure, &err);
    }
    return NULL;
}

enum rc workers_run(struct batch *batch, struct err *err)
{
    struct crew crew = { .batch = batch, .first_failure = err };
    progress_start(&crew.progress, batch->label, batch->total_bytes);
    pthread_t helpers[WORKERS_MOST];
    size_t wanted = min_u64(min_u64((uint64_t)batch->jobs, batch->count), WORKERS_MOST);
    size_t started = 0;
    /* This thread is one of the workers, so the batch is done even if no other can start. */
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, work_until_done, &crew) == 0)
        started++;
    work_until_done(&crew);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    batch->moved_bytes = crew.progress.moved_bytes;
    progress_finish(&crew.progress);
    return crew.failed ? err->code : RC_OK;
}
