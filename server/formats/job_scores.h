/* What frameworks record in a file about the score that they rank saves by. The report gets:
 *   best         {"metric", "mode"}, the job's own rule; "mode" is absent if the file does not say
 *   callbacks    for each of Lightning's that monitors a metric: {"metric", "score", "names", "best_name"}, where
 *                "names" are those of the saves that it lists with that score
 *   best_record  from a Trainer's state: {"metric", "mode", "step"}, or those of them that its log bears out */
#pragma once

#include "server/formats/json_stream.h"
#include "server/formats/torch.h"

/* Also adds to `metrics`, and sets the report's `epoch` where only the scores can tell it. */
void job_scores_note(struct reading *reading, const struct value *root, struct torch_file *torch, json_t *metrics);
/* `state` has the small members of a trainer_state.json, and its `log_history` starts at `log_at`, past the bracket. */
void trainer_best_note(struct json_stream *json, const struct value *state, uint64_t log_at);
