/* The routes of the event log, and what they share with those of claims, which wait in the same way. */
#pragma once

#include "server/events/wakeups.h"
#include "server/http/request.h"
#include "server/registry/registry.h"

enum {
    LONGEST_WAIT_S = 3600
};

/* The context of both tables. */
struct events_context {
    struct registry *registry;
    struct wakeups *wakeups;
};

/* As api_call, for that context. */
struct call events_call(struct request *req);

extern const struct route api_event_routes[];
