/* What GC and scrub last reported, and how far the background scrub has come. */
#pragma once

#include "common/json.h"
#include "server/db/blobs.h"

#define CHORE_GC "gc"
#define CHORE_SCRUB "scrub"

MUST_CHECK enum rc db_chore_report(struct sql *sql, const char *name, const json_t *report, struct err *err);
/* `*out_report` is NULL if there has been none; `*out_progress`, unless a background pass has begun. */
MUST_CHECK enum rc db_chore_get(struct sql *sql, const char *name, json_t **out_report, json_t **out_progress,
                                struct err *err);

struct scrub_turn {
    bool granted;
    int64_t cursor; /* the last blob id that was checked */
    json_t *progress;
};

/* Gives this lease the background scrub, if no live one has it and a pass has begun or the last is `interval_ms` old.
 */
MUST_CHECK enum rc db_scrub_claim(struct sql *sql, int64_t lease, int64_t interval_ms, struct scrub_turn *out,
                                  struct err *err);
/* NULL `progress` ends the pass. `*out_ours` is false, and nothing changes, if another lease has it by now. */
MUST_CHECK enum rc db_scrub_save(struct sql *sql, int64_t lease, int64_t cursor, const json_t *progress, bool *out_ours,
                                 struct err *err);
/* Makes a background pass due now. */
MUST_CHECK enum rc db_scrub_request(struct sql *sql, struct err *err);
/* The next blobs in order of id: only `id`, `digest` and `size` are set. */
MUST_CHECK enum rc db_scrub_next(struct sql *sql, int64_t after_id, struct blob_row **out, size_t *out_count,
                                 struct err *err);
