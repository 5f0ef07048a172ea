/* Comparing a checkpoint with another, which may be in any project that the caller can read. */
#pragma once

#include "common/memory_grant.h"
#include "server/export/tensor_diff.h"
#include "server/registry/locator.h"

struct diff_sides {
    struct resolved ours;
    struct resolved theirs;
};

/* Checks the caller's role in both projects before it looks anything up. */
MUST_CHECK enum rc diff_resolve(struct call *call, const struct locator *ours, const char *against,
                                struct diff_sides *out, struct err *err);
/* The locator `against` with this id as its ref. */
const char *diff_against_id(struct arena *arena, const char *against, const char *id);

/* The files, configs and metrics that differ, as a new object. Reads no stored bytes. `grant` is asked for the memory
 * of the two configs. */
MUST_CHECK enum rc diff_summarise(struct call *call, const struct diff_sides *sides, const struct memory_grant *grant,
                                  json_t **out, struct err *err);

struct diff_choices {
    struct weights_choice ours;
    struct weights_choice theirs;
};

/* export_tensor_diff on the weights of the two, which it pins. Waits for a turn (diff_turns.h). */
MUST_CHECK enum rc diff_tensors(struct call *call, const struct diff_sides *sides, struct diff_choices choices,
                                const struct tensor_diff_page *page, json_t *items, bool *out_more, struct err *err);
