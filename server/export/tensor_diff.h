/* Compares two sets of weights tensor by tensor, as their bytes pass through fixed buffers. */
#pragma once

#include "server/export/weights.h"

struct tensor_diff_page {
    const char *after; /* the last name of the page before; NULL on the first page */
    size_t limit;
    bool (*is_wanted)(void *context); /* asked before each read */
    void *context;
};

/* RC_BUSY unless `is_wanted` says yes. */
MUST_CHECK enum rc tensor_diff_check_wanted(const struct tensor_diff_page *page, struct err *err);

/* Both weights are `listed`. Appends to `items`, and sets `out_more` if names are left. A page ends early once it has
 * read some gigabytes. What both sides take from the same stored bytes is not read. */
MUST_CHECK enum rc export_tensor_diff(const struct weights *ours, const struct weights *theirs,
                                      const struct tensor_diff_page *page, json_t *items, bool *out_more,
                                      struct err *err);
