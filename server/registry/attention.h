/* The runs that need a person now. Nothing is stored but what was dismissed: the rest follows from each run's activity,
 * alerts, curves and checkpoints, so a reason leaves with its cause. */
#pragma once

#include "server/model/attention.h"
#include "server/registry/registry.h"

struct attention {
    struct troubled_run *runs; /* the newest trouble first, and then the highest id */
    size_t count;
};

/* `where.project` NULL is all that the caller may read, and `where.run` NULL all of the project's. */
MUST_CHECK enum rc attention_list(struct call *call, struct run_name where, struct attention *out, struct err *err);
/* One sentence, for a person. */
const char *trouble_sentence(struct arena *arena, const struct trouble *trouble);

/* Text that stands for just these reasons. */
const char *attention_seq(struct arena *arena, struct troubles reasons);
/* Hides those of the run's present reasons that `seq` stands for. `out` gets their codes. */
MUST_CHECK enum rc attention_dismiss(struct call *call, struct run_name name, const char *seq, struct strings *out,
                                     struct err *err);
