/* The two transactions of slimming: the slim checkpoint takes the whole one's place, or gives it back. */
#pragma once

#include "server/export/slim_plan.h"
#include "server/registry/refs.h"
#include "server/registry/staged.h"

struct slim_swap {
    const struct files *whole_files;
    const struct slim_plan *plan;
    struct staged_files new_files; /* held, and read back */
    bool by_policy;
};

/* Inside run_write, once it is settled that `whole` may be slimmed. */
MUST_CHECK enum rc slim_swap_in(struct call *call, const struct run *run, const struct checkpoint *whole,
                                const struct slim_swap *swap, struct checkpoint *out, struct err *err);

/* Inside run_write. `named` is the slim checkpoint, or the whole one in the trash. */
MUST_CHECK enum rc slim_swap_back(struct call *call, const struct run *run, const struct checkpoint *named,
                                  struct checkpoint *out, struct err *err);
MUST_CHECK enum rc checkpoint_unslim(struct call *call, struct run_name name, const struct ref *ref,
                                     struct checkpoint *out, struct err *err);
