/* Queries that make and change checkpoints. All but db_checkpoint_note_read need the run's lock. */
#pragma once

#include "server/db/db.h"
#include "server/model/registry.h"

/* Makes an empty draft at `draft`'s place, and sets its pk. */
MUST_CHECK enum rc db_draft_create(struct sql *sql, struct checkpoint *draft, struct err *err);
/* Stores what a draft has gathered. With an id, that completes it. */
MUST_CHECK enum rc db_draft_update(struct sql *sql, const struct checkpoint *draft, struct err *err);
/* `lost`: its files were acknowledged and belong to no checkpoint. */
MUST_CHECK enum rc db_draft_remove(struct sql *sql, const struct checkpoint *draft, bool lost, struct err *err);
MUST_CHECK enum rc db_draft_was_lost(struct sql *sql, int64_t attempt_id, int64_t step, bool *out, struct err *err);
/* `out_count` is how many have reported now. */
MUST_CHECK enum rc db_draft_add_rank(struct sql *sql, int64_t pk, int64_t rank, int64_t *out_count, struct err *err);
MUST_CHECK enum rc db_draft_missing_ranks(struct sql *sql, const struct checkpoint *draft, const int64_t **out,
                                          size_t *out_count, struct err *err);

/* Stores `placed`, `replaces` and `sent_tags`. */
MUST_CHECK enum rc db_checkpoint_update_marks(struct sql *sql, const struct checkpoint *checkpoint, struct err *err);
/* Copies the metrics that `to_pk` lacks, and moves tags and leases. */
MUST_CHECK enum rc db_checkpoint_hand_over(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err);
/* For an append: the same, and copies the files and whether it is slim. */
MUST_CHECK enum rc db_checkpoint_inherit(struct sql *sql, int64_t from_pk, int64_t to_pk, struct err *err);
/* Abandons what lies past each attempt's reach, and takes back what does not. */
MUST_CHECK enum rc db_checkpoints_abandon(struct sql *sql, int64_t run_id, struct reaches reaches, struct err *err);
/* It is no longer a visitor's. */
MUST_CHECK enum rc db_checkpoint_adopt(struct sql *sql, int64_t pk, struct err *err);
MUST_CHECK enum rc db_checkpoint_note_read(struct sql *sql, int64_t pk, struct err *err);

/* Names are distinct. A value of a higher origin stays. */
MUST_CHECK enum rc db_checkpoint_set_metrics(struct sql *sql, const struct checkpoint *checkpoint,
                                             const struct metrics *metrics, enum metric_origin origin, struct err *err);
/* The names of its metrics that are scores. */
MUST_CHECK enum rc db_checkpoint_score_names(struct sql *sql, int64_t pk, struct strings *out, struct err *err);
MUST_CHECK enum rc db_checkpoint_end_leases(struct sql *sql, int64_t pk, const struct metrics *scored, struct err *err);
/* From retention, as a restore makes it. */
MUST_CHECK enum rc db_checkpoint_exempt(struct sql *sql, int64_t pk, struct err *err);
