/* What a slim checkpoint remembers of the whole one, and the remnant that then answers for the old id.
 *
 * A remnant has the slim one's pk and the whole one's id. It lists all the files that it had, serves those that
 * survive and its weights, and is RC_SLIMMED for anything that could pass a part off as the whole. */
#pragma once

#include "server/export/slim_plan.h"
#include "server/export/weights.h"
#include "server/registry/registry.h"

struct slim_record {
    struct files whole; /* only paths, sizes and digests; empty in a promoted copy */
    struct strings dropped;
    struct strings made;
    const char *weights_key; /* these two as in struct slim_plan */
    const char *weights_etag;
    int64_t at_us;
};

/* The stored form. The arena owns it. */
json_t *slim_record_new(struct arena *arena, const struct files *whole, const struct slim_plan *plan);
/* All zero unless the checkpoint is slim or a remnant. */
MUST_CHECK enum rc slim_record_load(struct call *call, const struct checkpoint *checkpoint, struct slim_record *out,
                                    struct err *err);

/* Finds a checkpoint of the project in any state, or else the remnant of one. `out->pk` is 0 if there is neither. */
MUST_CHECK enum rc checkpoint_find_by_id(struct call *call, int64_t project_id, const char *id, struct checkpoint *out,
                                         struct err *err);
/* Sets RC_SLIMMED. `what` is gone, such as "its tar". */
enum rc remnant_refuse(struct call *call, const struct checkpoint *remnant, const char *what, struct err *err);
/* RC_SLIMMED if the path was dropped. `*out_had` is false if the whole checkpoint never had it. */
MUST_CHECK enum rc remnant_check_path(struct call *call, const struct checkpoint *remnant, const char *path,
                                      bool *out_had, struct err *err);

/* All of a checkpoint's files, or those that survive of a remnant's. */
MUST_CHECK enum rc checkpoint_surviving_files(struct call *call, const struct checkpoint *checkpoint, bool with_reports,
                                              struct files *out, struct err *err);
/* Those of these paths that its saves brought, also if slimming has dropped them since: a retry is held to these. */
MUST_CHECK enum rc checkpoint_saved_files_at(struct call *call, const struct checkpoint *checkpoint,
                                             const struct strings *paths, struct files *out, struct err *err);
/* export_weights for any checkpoint. Without a choice of files, key or drops, slimming never changes the bytes. */
MUST_CHECK enum rc checkpoint_weights(struct call *call, const struct checkpoint *checkpoint,
                                      const struct weights_choice *choice, struct weights *out, struct err *err);
