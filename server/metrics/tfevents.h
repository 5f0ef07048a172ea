/* The scalars of TensorBoard event files, read as the bytes arrive. The files may be joined end to end.
 *
 * Order: tfevents_begin, tfevents_write as often as needed, tfevents_finish. The reader and its result live in the
 * arena. Its memory grows with the scalars, and not with what lies between them. */
#pragma once

#include "server/metrics/metric_rows.h"

struct tfevents;

struct tfevents *tfevents_begin(struct arena *arena, const struct log_options *options);
MUST_CHECK enum rc tfevents_write(struct tfevents *reader, const void *bytes, size_t length, struct err *err);
/* Claims the memory that the reader holds; call it after each write. */
MUST_CHECK enum rc tfevents_claim(struct tfevents *reader, struct err *err);
/* What was skipped is among the batch's notices. Damage is refused only if it leaves no scalar. */
MUST_CHECK enum rc tfevents_finish(struct tfevents *reader, struct point_batch *out, struct err *err);
