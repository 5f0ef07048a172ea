/* What became of a run's saves, in the words that `import` and `watch` report. */
#pragma once

#include "clients/cli/import/intake.h"

struct outcome {
    const struct candidate *candidate;
    struct decision decision;
};

/* {"name", "step", "kind", "files", "size", "result", "note", "run", "counts", "doubts", "warnings"}, in the arena. */
json_t *outcome_describe(const struct pass *pass, const struct outcome *outcome);
/* The note of such a row, with the codes of its doubts. */
const char *outcome_remark(struct arena *arena, const json_t *row);
/* Has the command end by saying so, if the newest of the pass's saves is not in the run. */
void outcomes_check_newest(const struct intake *intake, const struct pass *pass, const struct outcome *outcomes,
                           size_t count);
