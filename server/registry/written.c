#include "server/registry/written.h"

#include "common/stats.h"

STAT_COUNTER(writes, "ckptd_registry_writes_total", "Committed writes to projects and runs.");

void registry_written(struct call *call, int64_t project_id, int64_t run_id)
{
    (void)call;
    (void)project_id;
    (void)run_id;
    stat_add(&writes, 1);
}
