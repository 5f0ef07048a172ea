/* What each tag has named, and who moved it. */
#pragma once

#include "server/registry/registry.h"

/* Inside run_write, for whatever changes the id that these tags name. `from` or `to` is NULL for nothing. */
MUST_CHECK enum rc tags_note_move(struct call *call, const struct run *run, struct strings tags,
                                  const struct checkpoint *from, const struct checkpoint *to, const char *cause,
                                  struct err *err);
/* For a checkpoint that gets a new id: notes that its tags go along, and moves its branches. */
MUST_CHECK enum rc names_follow(struct call *call, const struct run *run, const struct checkpoint *from,
                                const struct checkpoint *to, const char *cause, struct err *err);

struct tag_history {
    struct tag_moves moves; /* newest first */
    const char *on;         /* the id that it names now, or NULL */
    const char *back;       /* today's id of what it named before somebody last moved it, or NULL */
};

/* `before` is the number of a move, or 0 to start with the newest. RC_NO_REF for a tag that the run never had. */
MUST_CHECK enum rc tag_history(struct call *call, struct run_name name, const char *tag, int64_t before, int64_t limit,
                               struct tag_history *out, struct err *err);
