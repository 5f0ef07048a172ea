/* The record of who saved, tagged and deleted what. */
#pragma once

#include "server/registry/registry.h"

/* Inside the transaction that makes the change. `checkpoint` and `detail` may be NULL. */
MUST_CHECK enum rc event_record(struct call *call, const struct run *run, const char *action,
                                const struct checkpoint *checkpoint, const char *detail, struct err *err);
/* The same with the event's `data`, an object that it takes over. */
MUST_CHECK enum rc event_record_data(struct call *call, const struct run *run, const char *action,
                                     const struct checkpoint *checkpoint, const char *detail, json_t *data,
                                     struct err *err);
