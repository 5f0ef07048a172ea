-- A doubt is a reason, short of proof, to think that a job could not resume from a checkpoint. Retention keeps the last
-- and the best checkpoint that have none. What is stored already has no doubts, and no shape.

ALTER TABLE checkpoints
    ADD COLUMN doubts      json,
    ADD COLUMN doubt_level int2 NOT NULL DEFAULT 0,
    ADD COLUMN shape       json;
COMMENT ON COLUMN checkpoints.doubts IS
    '[{code, message}] about its files; NULL if there are none. A loss that is not finite is told from its metrics.';
COMMENT ON COLUMN checkpoints.doubt_level IS
    'The gravest: 0 none, 1 too little is known, 3 it diverged or has a new doubt, 4 it has less than an earlier one.';
COMMENT ON COLUMN checkpoints.shape IS
    'Its size, ranks and roles, which the next save is compared with. NULL if a release without doubts judged it.';

CREATE INDEX checkpoints_least_doubted ON checkpoints (run_id, doubt_level, attempt_id DESC, step DESC)
    WHERE state = 'complete';
CREATE INDEX checkpoints_nan_to_recheck ON checkpoints (pk) WHERE nan AND shape IS NULL;

DROP TRIGGER manifest ON checkpoints;
CREATE TRIGGER manifest AFTER INSERT OR DELETE
    OR UPDATE OF id, state, kind, placed, abandoned, restored, nan, sent_tags, meta, found, trashed_at, trash_cause,
        doubts, doubt_level, shape
    ON checkpoints FOR EACH ROW EXECUTE FUNCTION checkpoint_changed();
