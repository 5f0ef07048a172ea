-- Gives large_registry.sql a past: every run has had a job, and of each :every runs, one has each kind of trouble.
SET session_replication_role = replica;

INSERT INTO heartbeats SELECT id, run_id, now(), now() + interval '1 day', 299, now(), 'ended' FROM attempts
ON CONFLICT DO NOTHING;
UPDATE attempts SET ended = CASE run_id % :every WHEN 0 THEN 'failed' WHEN 1 THEN NULL ELSE 'finished' END;
UPDATE heartbeats SET noted = 'lost', lost_at = now() WHERE run_id % :every = 1;
UPDATE curves SET last_value = 'NaN', diverged_at = now() WHERE name = 'loss' AND run_id % :every = 2;
UPDATE checkpoints SET nan = true WHERE step >= 240 AND run_id % :every = 2;
UPDATE checkpoints SET doubts = '[{"code": "unchecked", "message": "it was not checked"}]', doubt_level = 1
WHERE run_id % :every = 3;
INSERT INTO alerts (project, run, topic, subject)
SELECT p.name, r.name, topic, '' FROM runs r JOIN projects p ON p.id = r.project_id,
    unnest(ARRAY['new_best', 'refused over_quota']) topic WHERE topic = 'new_best' OR r.id % :every = 4
ON CONFLICT DO NOTHING;
UPDATE runs SET best = '{"metric": "acc", "mode": "max"}';
