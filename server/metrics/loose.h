/* Wide rows, such as statistics of each layer. Their points are stored as they came, and join the chunks later, many
 * rows at a time. Everything here needs the run's lock.
 *
 * Loose points are always live, so loose_gather comes before whatever reads chunks or changes what is live. */
#pragma once

#include "server/db/loose_points.h"
#include "server/metrics/curve_writer.h"

/* Whether the change can be stored loose beside what is there, and gains by it. `span` has been widened for it. */
bool loose_suits(const struct curve_change *change, const struct widened *span, const struct loose_total *total);
MUST_CHECK enum rc loose_write(struct sql *sql, const struct curve_change *change, struct err *err);
/* Moves the run's loose points into its chunks. */
MUST_CHECK enum rc loose_gather(struct sql *sql, int64_t run_id, const struct loose_total *total, struct err *err);
