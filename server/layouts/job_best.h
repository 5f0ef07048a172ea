/* What a job itself ranks its saves by, from what its files record (server/formats/job_scores.h). */
#pragma once

#include "common/json.h"

struct job_best {
    json_t *rule;   /* {"metric", "mode"} from the job's settings; NULL if no file has them */
    json_t *record; /* from a Trainer's state: any of "metric", "mode" and "step" */
    json_t *step;   /* of the best save so far, from Lightning's callback */
};

/* Takes what one file records. Returns the scores that are this very save's, in the arena. */
json_t *job_best_add(struct arena *arena, struct job_best *best, const char *path, const json_t *report);
/* {"metric", "mode", "step"}, or those of them that are known; NULL if none is. The caller owns it. */
json_t *job_best_finish(const struct job_best *best);
