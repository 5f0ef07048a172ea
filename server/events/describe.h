/* An event as the API and webhooks show it. Its `message`, and the `data` of actions that store none, are worked out
 * here, so events of older releases have them too. */
#pragma once

#include "common/caller.h"
#include "server/model/events.h"

/* `base_url` is the server's address, for the link. Other projects are named only if the viewer may read them. The
 * caller owns the results. */
json_t *event_to_json(struct arena *arena, const struct caller *viewer, const struct event *event,
                      const char *base_url);
/* The body for one of Slack's incoming webhooks. */
json_t *event_to_slack(struct arena *arena, const struct event *event, const char *base_url);
