/* Tags: names that people move between a run's checkpoints. */
#pragma once

#include "server/registry/refs.h"

/* By name; those on trashed checkpoints are left out. */
MUST_CHECK enum rc tags_list(struct call *call, const struct run *run, struct tag **out, size_t *out_count,
                             struct err *err);

/* What must hold for a tag to change. */
struct tag_condition {
    const char *is_on; /* an id, "*" for any, or NULL */
    bool is_absent;
};

MUST_CHECK enum rc tag_put(struct call *call, struct run_name name, const char *tag, const struct ref *ref,
                           struct tag_condition condition, struct checkpoint *out, struct err *err);
/* An absent tag is fine. */
MUST_CHECK enum rc tag_delete(struct call *call, struct run_name name, const char *tag, struct tag_condition condition,
                              struct err *err);

/* Inside run_write: puts the tag on `target`, or removes it if that is NULL. */
MUST_CHECK enum rc tag_move(struct call *call, const struct run *run, const char *tag, const struct checkpoint *target,
                            struct err *err);
