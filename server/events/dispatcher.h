/* This server's part in making deliveries. One thread turns new events into deliveries, and starts a courier for each
 * webhook that has some due. Each courier has its own thread, so no receiver waits for another. Between those times it
 * sleeps: until an event commits, a retry is due or another server's hold runs out. */
#pragma once

#include "server/events/post.h"
#include "server/events/wakeups.h"

struct dispatcher;

/* Both arguments must outlive it. */
MUST_CHECK enum rc dispatcher_start(const struct webhook_service *service, struct wakeups *wakeups,
                                    struct dispatcher **out, struct err *err);
/* Cuts the tries that are under way. Their deliveries stay due. */
void dispatcher_stop(struct dispatcher *dispatcher);
