/* Sending one webhook what is due, a delivery at a time, under a hold that keeps other servers from doing the same. */
#pragma once

#include <stdatomic.h>

#include "server/events/post.h"

enum {
    /* A hold lasts this long past its last renewal. Then another server takes up what a dead one left. */
    COURIER_HOLD_MS = 10000
};

/* For a webhook that `holder` has just taken. Returns, having let go of it, once nothing is due or `stopping` is set.
 */
void courier_run(const struct webhook_service *service, const char *webhook_id, const char *holder,
                 const atomic_bool *stopping);
