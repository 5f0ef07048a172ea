/* What the choice to share lanes goes by: how many streams there are, and whether the cores can keep up with them. */
#pragma once

#include "common/base.h"

/* Counts the calling thread as a stream, and returns how many have come lately. Calls must not overlap. */
size_t demand_count_streams(void);
/* Whether the calling thread has lately spent more time queueing for a core than running on one. A thread that waits
 * for a slow client, or that has a core to itself, has not. False where the kernel does not tell. */
bool demand_exceeds_cores(void);
/* Makes that false for the calling thread until it is measured again. */
void demand_has_eased(void);
