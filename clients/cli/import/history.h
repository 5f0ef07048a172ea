/* The curves and settings that a checkpoint's files hold. */
#pragma once

#include "clients/cli/import/survey.h"
#include "clients/cli/transfer/upload.h"

struct history {
    json_t *rows;    /* for the run's curves: {"step": N, name: value, …} */
    json_t *metrics; /* those at the checkpoint's own step */
};

/* From a Trainer's log, leaving out rows up to `after_step`; for a single uploaded file, from what the server found. */
MUST_CHECK enum rc history_read(struct uploader *uploader, struct arena *arena, struct candidate *candidate,
                                int64_t after_step, struct history *out, struct err *err);
MUST_CHECK enum rc history_send(const struct uploader *uploader, struct arena *arena, const struct history *history,
                                const char *attempt, struct err *err);
/* The job's settings, or NULL. */
json_t *history_config(struct arena *arena, const struct candidate *candidate, const json_t *checkpoint);
