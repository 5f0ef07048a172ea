/* Watches the order of a text's rows, to find logs whose steps do not tell their rows apart. Storing such a log would
 * let most of its values overwrite each other. Start from a zeroed struct. */
#pragma once

#include "server/metrics/metric_batch.h"

/* What a row says about where it belongs. */
struct row_place {
    int64_t step;
    const char *step_name;
    bool step_is_epoch;
    double epoch;    /* beside a step of its own; otherwise NaN */
    const char *run; /* the id of the run that it comes from, or NULL */
};

struct row_order {
    size_t turns; /* groups of neighbouring rows that share a step */
    int64_t step;
    bool steps_are_epochs;
    bool has_epoch;
    double epoch; /* of the last row that had one */
    int64_t step_in_epoch;
    const char *restarting_name; /* of a step that fell while the epoch rose */
    const char *runs[2];         /* the first two */
};

void row_order_note(struct row_order *order, struct arena *arena, const struct row_place *place);
/* After the last row. Refuses the log, or adds a notice if it loses only a few values. */
MUST_CHECK enum rc row_order_check(const struct row_order *order, struct batch_builder *builder, struct err *err);
