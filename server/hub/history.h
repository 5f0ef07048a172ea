/* A run's checkpoints as the Hub's list of commits. */
#pragma once

#include "server/registry/registry.h"

/* The checkpoint and those that it follows, newest first. The arena owns the array. */
MUST_CHECK enum rc hub_history(struct call *call, const struct run *run, const struct checkpoint *newest, json_t **out,
                               struct err *err);
