/* Queries on the record of who did what. */
#pragma once

#include "common/caller.h"
#include "server/db/db.h"
#include "server/model/registry.h"

MUST_CHECK enum rc db_event_add(struct sql *sql, const struct event *event, struct err *err);
MUST_CHECK enum rc db_events_page(struct sql *sql, const struct permit *permit, const struct event_listing *listing,
                                  struct event **out, size_t *out_count, struct err *err);
