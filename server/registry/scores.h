/* Scores: metrics that belong to one checkpoint, sent with it or at any later time. */
#pragma once

#include "server/registry/refs.h"

/* Reads `{"name": number, …}`; nested keys join with `/`, and null stands for "not measured". Any other value is
 * refused, or left out if `lenient`. `object` may be NULL. */
MUST_CHECK enum rc scores_from_json(struct arena *arena, const json_t *object, bool lenient, struct metrics *out,
                                    struct err *err);

/* Scores the checkpoint that `ref` names for good, ends the leases that waited for it, and applies retention. */
MUST_CHECK enum rc scores_post(struct call *call, struct run_name name, const struct ref *ref,
                               const struct metrics *scores, struct checkpoint *out, struct err *err);
/* Inside run_write. */
MUST_CHECK enum rc scores_store(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                                const struct metrics *scores, struct err *err);
