/* Gives a run the settings that the job recorded, where it has none: its config, and what `best` means. */
#pragma once

#include "clients/cli/import/ledger.h"

/* Each takes a member of a checkpoint's `meta.found`, which may be NULL. */
MUST_CHECK enum rc adopt_config(struct ledger *ledger, const struct uploader *uploader, json_t *config,
                                struct err *err);
/* `out_adopted` is set to the rule, which the ledger's arena owns, only if the run has taken it. */
MUST_CHECK enum rc adopt_best(struct ledger *ledger, const struct uploader *uploader, const json_t *best,
                              json_t **out_adopted, struct err *err);
