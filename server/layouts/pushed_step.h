/* The training step of what the Trainer pushes to a Hub, where no file states it. Each gives -1 for none. */
#pragma once

#include "common/base.h"

/* From a path below checkpoint-N/. */
int64_t layouts_step_of_path(const char *path);
/* From a commit's summary, such as "Training in progress, step 500". */
int64_t layouts_step_of_summary(const char *summary);
