/* What a restart loads. */
#pragma once

#include "server/registry/refs.h"

/* The resume point that `from` names, or without it the one that the run stands at, once its looks have given back.
 * `out->checkpoint.pk` is 0 for a fresh start. */
MUST_CHECK enum rc restart_choose(struct call *call, const struct run *run, const char *from, struct resolved *out,
                                  struct err *err);

struct restart {
    struct resolved resume;
    const struct err *refusal; /* why an attempt could not be opened; or NULL */
};

/* What an attempt without `from` would be told now. Changes nothing. */
MUST_CHECK enum rc restart_foresee(struct call *call, const struct run *run, struct restart *out, struct err *err);
