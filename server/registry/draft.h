/* Drafts, from their first file until they complete, inside run_write. Every checkpoint begins as one, if only for the
 * length of a transaction. */
#pragma once

#include "server/registry/judging.h"
#include "server/registry/place.h"

/* Not stored until draft_add. */
struct checkpoint draft_new(const struct call *call, const struct run *run, const struct attempt *attempt,
                            int64_t step);
/* Follow it with draft_keep or draft_complete. */
MUST_CHECK enum rc draft_add(struct call *call, const struct run *run, struct checkpoint *draft,
                             const struct files *files, const struct save_marks *marks, struct err *err);
/* After draft_add, for a promotion or a release. */
MUST_CHECK enum rc draft_set_origin(struct call *call, struct checkpoint *draft, const struct origin *origin,
                                    struct err *err);
MUST_CHECK enum rc draft_keep(struct call *call, const struct run *run, const struct checkpoint *draft,
                              struct saved *out, struct err *err);
/* Judges the files as a set, gives the draft its id and its place, and applies retention. */
MUST_CHECK enum rc draft_complete(struct call *call, const struct run *run, struct checkpoint *draft,
                                  const struct place *place, struct saved *out, struct err *err);
/* The same for the result of an append, which takes over from `base`. */
MUST_CHECK enum rc draft_complete_append(struct call *call, const struct run *run, struct checkpoint *draft,
                                         const struct checkpoint *base, struct saved *out, struct err *err);
/* The same for what a push has made. The draft keeps any id that it has been given. */
MUST_CHECK enum rc draft_complete_push(struct call *call, const struct run *run, struct checkpoint *draft,
                                       const struct circumstances *known, struct saved *out, struct err *err);

/* Answers a save whose files are already there. A true repeat changes nothing; a metric or tag that the checkpoint was
 * never sent is added rather than lost, and such a tag brings back what retention has taken. */
MUST_CHECK enum rc save_repeat(struct call *call, const struct run *run, const struct checkpoint *checkpoint,
                               const struct save_marks *marks, struct saved *out, struct err *err);
