/* What follows a committed write, before it is acknowledged. */
#pragma once

#include "server/registry/registry.h"

/* `run_id` is 0 for a change to the project alone. The write is already durable, so nothing here may fail it. */
void registry_written(struct call *call, int64_t run_id);
