#include "clients/cli/transfer/batch.h"

#include "common/parallel.h"

struct crew {
    const struct batch *batch;
    struct progress progress;
};

static enum rc run_task(void *context, size_t index, struct err *err)
{
    struct crew *crew = context;
    AUTO_ARENA struct arena *arena = arena_new();
    struct task task = { crew->batch->context, index, arena, { .progress = &crew->progress } };
    return crew->batch->work(&task, err);
}

enum rc batch_run(struct batch *batch, struct err *err)
{
    struct crew crew = { .batch = batch };
    progress_start(&crew.progress, batch->label, batch->total_bytes);
    enum rc rc = parallel_for(batch->count, min_u64((uint64_t)batch->jobs, JOBS_MOST), run_task, &crew, err);
    batch->moved_bytes = crew.progress.moved_bytes;
    progress_finish(&crew.progress);
    return rc;
}
