/* The background jobs that features add with app_add_job. Order: start, stop. */
#pragma once

#include "server/app/app.h"

struct jobs *jobs_new(struct arena *arena);
MUST_CHECK enum rc jobs_start(struct jobs *jobs, struct err *err);
/* Waits for runs in progress. Set app->stopping first. */
void jobs_stop(struct jobs *jobs);
