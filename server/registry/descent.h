/* Descent as a pure function: from a run's attempts to what is live of each. Checkpoints and curves both go by it.
 *
 * The line of descent leads from the newest attempt that counts, back through the resume points. Each attempt on it is
 * live up to the step at which the next one left it. One that nobody opened has no resume point, and follows the one
 * before. An attempt that wrote from the side shares the fate of the one that it wrote beside. */
#pragma once

#include "server/model/curves.h"
#include "server/model/registry.h"

/* The attempts are all of one run, oldest first. Results live in the arena, in the same order. */
struct reaches descent_of_checkpoints(struct arena *arena, struct attempts attempts);
struct showing *descent_of_curves(struct arena *arena, struct attempts attempts);

/* Whether the attempt is on the line that the curves show. One that a fresh start has replaced whole is not. */
static inline bool descent_is_live(struct showing showing)
{
    return showing.tier == TIER_DESCENT && showing.hidden_from != 0;
}
