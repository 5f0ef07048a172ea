-- Whether an attempt went back is decided when it is opened, since what it left behind may be pruned later.

ALTER TABLE attempts ADD COLUMN rewind bool NOT NULL DEFAULT false;
COMMENT ON COLUMN attempts.rewind IS
    'Its `from` went back from what a plain restart would have loaded, or took back what was abandoned.';

-- For attempts that exist, the evidence is a healthy save of the job that came after the resume point and is still there.
UPDATE attempts a SET rewind = true WHERE a.resume_ref IS NOT NULL AND EXISTS (
    SELECT FROM checkpoints c WHERE c.run_id = a.run_id AND c.attempt_id < a.id AND c.created_at < a.opened_at
    AND (c.attempt_id, c.step) > (a.resume_attempt_id, a.resume_step)
    AND c.state <> 'draft' AND c.kind <> 'extra' AND NOT c.visitor AND NOT c.nan);
