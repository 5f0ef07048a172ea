#include "server/registry/written.h"

#include "common/log.h"
#include "common/stats.h"
#include "server/registry/manifests.h"

STAT_COUNTER(writes, "ckptd_registry_writes_total", "Committed writes to projects and runs.");

void registry_written(struct call *call, int64_t run_id)
{
    stat_add(&writes, 1);
    AUTO_ERR struct err err = { 0 };
    if (run_id && manifests_write_new(call->registry->blobs, &call->sql, run_id, &err))
        log_warn("left for later: %s", err.message);
}
