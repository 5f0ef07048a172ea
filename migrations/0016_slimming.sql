-- A slim checkpoint has lost its optimizer. It is a new row with a new id, and the whole one goes to the trash.

ALTER TABLE checkpoints
    ADD COLUMN slimming     json,
    ADD COLUMN slimmed_from text COLLATE "C";
COMMENT ON COLUMN checkpoints.slimming IS
    'NULL unless it is slim: {at, dropped, made, weights_key, weights_etag}, and the whole one''s `files`.';
COMMENT ON COLUMN checkpoints.slimmed_from IS 'The whole one''s id, which this row answers for once that is gone.';
CREATE INDEX checkpoints_slimmed_from ON checkpoints (slimmed_from) WHERE slimmed_from IS NOT NULL;

COMMENT ON COLUMN checkpoints.lasts IS
    '0: retention must judge it. 1: it stays. 2: it also names the job''s best. 3: it waits for sound saves, to be slimmed.';
CREATE INDEX checkpoints_held_whole ON checkpoints (run_id, attempt_id, step) WHERE lasts = 3;

ALTER TABLE attempts ADD COLUMN weights_only bool NOT NULL DEFAULT false;
COMMENT ON COLUMN attempts.weights_only IS 'It starts from its resume point''s weights, with a new optimizer.';

CREATE TABLE slim_tasks (
    checkpoint_pk int8 PRIMARY KEY REFERENCES checkpoints ON DELETE CASCADE,
    due_at        timestamptz,
    refusal       text,
    lease_id      int8,
    claimed_at    timestamptz
);
CREATE INDEX slim_tasks_due ON slim_tasks (due_at) WHERE due_at IS NOT NULL;
COMMENT ON COLUMN slim_tasks.due_at IS 'When the background job is to slim it; NULL if it is not to.';
COMMENT ON COLUMN slim_tasks.refusal IS 'Why it stays whole, so that retention does not ask again.';
COMMENT ON COLUMN slim_tasks.lease_id IS 'The writer lease of the node that is at work on it.';

CREATE UNLOGGED TABLE running_downloads (
    id            int8 PRIMARY KEY,
    checkpoint_pk int8 NOT NULL,
    lease_id      int8 NOT NULL,
    began_at      timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX running_downloads_by_checkpoint ON running_downloads (checkpoint_pk);
COMMENT ON TABLE running_downloads IS 'What these read stays in the trash until they end, or their node''s lease does.';
