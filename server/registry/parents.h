/* A run's parent: the checkpoint or the Hub repo that its training started from. */
#pragma once

#include "server/model/links.h"
#include "server/registry/registry.h"

/* From the value that a PATCH has: a locator, "hub:OWNER/NAME@REVISION" or null. It may ask the Hub, so it is not for
 * use in a transaction. */
MUST_CHECK enum rc parent_find(struct call *call, const json_t *value, struct ancestry *out, struct err *err);
/* Whether the run's parent is what this link names. Either may be none. */
bool parent_is(struct arena *arena, const struct run *run, const json_t *link);

/* These two are for use inside run_write. */
MUST_CHECK enum rc parent_set(struct call *call, const struct run *run, struct ancestry parent, struct err *err);
/* Gives a run that has no parent the base model of an adapter among these files, which need their reports. */
MUST_CHECK enum rc parent_from_adapter(struct call *call, const struct run *run, const struct files *files,
                                       struct err *err);
