-- What keeps the cost of a request from growing with the age of its run or project.

-- Totals change once for each statement. A row that one transaction updates many times gets slower each time.

CREATE OR REPLACE FUNCTION count_kept_checkpoints() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    change record;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        FOR change IN SELECT run_id, sum(sign) AS count, sum(sign * size) AS bytes
            FROM (SELECT run_id, size, -1 AS sign FROM gone WHERE state = 'complete' UNION ALL
                  SELECT run_id, size, 1 FROM changed WHERE state = 'complete') c
            GROUP BY run_id HAVING (sum(sign), sum(sign * size)) <> (0, 0)
        LOOP
            UPDATE runs SET kept_count = kept_count + change.count, kept_bytes = kept_bytes + change.bytes
            WHERE id = change.run_id;
        END LOOP;
        RETURN NULL;
    END IF;
    FOR change IN SELECT run_id, count(*), sum(size) AS bytes, TG_ARGV[0]::int AS sign FROM changed
        WHERE state = 'complete' GROUP BY run_id
    LOOP
        UPDATE runs SET kept_count = kept_count + change.sign * change.count,
            kept_bytes = kept_bytes + change.sign * change.bytes WHERE id = change.run_id;
    END LOOP;
    RETURN NULL;
END $$;
DROP TRIGGER count_kept ON checkpoints;
CREATE TRIGGER count_kept AFTER UPDATE ON checkpoints REFERENCING OLD TABLE AS gone NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_kept_checkpoints();
CREATE TRIGGER count_added AFTER INSERT ON checkpoints REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_kept_checkpoints('1');
CREATE TRIGGER count_removed AFTER DELETE ON checkpoints REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_kept_checkpoints('-1');

CREATE TABLE project_bytes (
    owner text COLLATE "C" NOT NULL,
    bytes int8 NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX project_bytes_by_owner ON project_bytes (owner);
COMMENT ON TABLE project_bytes IS
    'A project''s rows add up to the size of the blobs that it owns. It has several, so that no writer waits for one.';

CREATE FUNCTION count_project_bytes() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    change record;
    free_row tid;
BEGIN
    FOR change IN SELECT owner, TG_ARGV[0]::int * sum((SELECT size FROM blobs WHERE id = blob_id)) AS bytes
        FROM changed WHERE owner LIKE 'project:%' GROUP BY owner
    LOOP
        SELECT ctid INTO free_row FROM project_bytes WHERE owner = change.owner LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE project_bytes SET bytes = bytes + change.bytes WHERE ctid = free_row;
        ELSE
            INSERT INTO project_bytes VALUES (change.owner, change.bytes);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER count_added AFTER INSERT ON blob_owners REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_project_bytes('1');
CREATE TRIGGER count_removed AFTER DELETE ON blob_owners REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_project_bytes('-1');
INSERT INTO project_bytes
SELECT owner, sum(size) FROM blob_owners JOIN blobs ON id = blob_id WHERE owner LIKE 'project:%' GROUP BY owner;

-- Retention need not look again at a checkpoint that stays whatever is saved later, such as a milestone.

ALTER TABLE runs ADD COLUMN judged_under text;
ALTER TABLE checkpoints ADD COLUMN lasts int2 NOT NULL DEFAULT 0;
COMMENT ON COLUMN runs.judged_under IS 'The settings for which checkpoints.lasts holds.';
COMMENT ON COLUMN checkpoints.lasts IS '0: retention must judge it. 1: it stays. 2: it stays, and names the job''s best.';
CREATE INDEX checkpoints_to_judge ON checkpoints (run_id) WHERE lasts = 0 AND state = 'complete';
CREATE INDEX checkpoints_lasting ON checkpoints (run_id, visitor, attempt_id, step) WHERE lasts > 0 AND kind = 'regular';
CREATE INDEX checkpoints_naming_best ON checkpoints (run_id, attempt_id, step) WHERE lasts = 2;

CREATE FUNCTION judge_again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'tags' THEN
        UPDATE checkpoints SET lasts = 0 WHERE pk = OLD.checkpoint_pk AND lasts > 0;
    ELSE
        NEW.lasts = 0;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER judge_again BEFORE UPDATE OF state, kind, placed, abandoned, restored, nan, visitor, found ON checkpoints
    FOR EACH ROW WHEN (OLD.lasts > 0) EXECUTE FUNCTION judge_again();
CREATE TRIGGER judge_again AFTER UPDATE OR DELETE ON tags FOR EACH ROW EXECUTE FUNCTION judge_again();

-- Eval workers look only at the checkpoints that lack their metric.

CREATE TABLE claim_queues (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id int8 NOT NULL,
    run_id     int8 NOT NULL,
    metric     text COLLATE "C" NOT NULL,
    asked_at   timestamptz NOT NULL DEFAULT now(),
    UNIQUE (project_id, run_id, metric)
);
COMMENT ON TABLE claim_queues IS 'What workers have asked for. `run_id` is 0 for a whole project.';
COMMENT ON COLUMN claim_queues.asked_at IS 'To within a day.';

CREATE TABLE unscored (
    queue_id      int8 NOT NULL REFERENCES claim_queues ON DELETE CASCADE,
    checkpoint_pk int8 NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    run_id        int8 NOT NULL,
    attempt_id    int8 NOT NULL,
    step          int8 NOT NULL,
    PRIMARY KEY (queue_id, checkpoint_pk)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX unscored_in_run ON unscored (queue_id, run_id, attempt_id, step);
CREATE INDEX unscored_by_checkpoint ON unscored (checkpoint_pk);
COMMENT ON TABLE unscored IS 'Every checkpoint that a queue''s workers could be given, and perhaps some more.';
DROP INDEX checkpoints_to_claim;

CREATE VIEW queue_candidates AS
SELECT q.id AS queue_id, c.pk AS checkpoint_pk, c.run_id, c.attempt_id, c.step
FROM checkpoints c JOIN claim_queues q ON q.project_id = c.project_id AND q.run_id IN (0, c.run_id)
WHERE c.state = 'complete' AND c.placed AND NOT c.abandoned AND c.kind <> 'extra'
  AND NOT EXISTS (SELECT FROM checkpoint_metrics m WHERE m.checkpoint_pk = c.pk AND m.name = q.metric OFFSET 0);

-- The lock on the project's queues makes a new queue wait for the writes that cannot have seen it.
CREATE FUNCTION queue_checkpoint(of_project int8, of_pk int8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1, of_project::int4);
    IF EXISTS (SELECT FROM claim_queues WHERE project_id = of_project) THEN
        DELETE FROM unscored WHERE checkpoint_pk = of_pk;
        INSERT INTO unscored SELECT * FROM queue_candidates WHERE checkpoint_pk = of_pk;
    END IF;
END $$;

CREATE FUNCTION claim_queue(of_project int8, of_run int8, of_metric text) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE
    queue claim_queues;
BEGIN
    SELECT * INTO queue FROM claim_queues WHERE (project_id, run_id, metric) = (of_project, of_run, of_metric);
    IF queue.asked_at > now() - interval '1 day' THEN
        RETURN queue.id;
    END IF;
    UPDATE claim_queues SET asked_at = now() WHERE id = queue.id;
    IF FOUND THEN
        RETURN queue.id;
    END IF;
    PERFORM pg_advisory_xact_lock(1, of_project::int4);
    SELECT * INTO queue FROM claim_queues WHERE (project_id, run_id, metric) = (of_project, of_run, of_metric);
    IF FOUND THEN
        RETURN queue.id;
    END IF;
    INSERT INTO claim_queues (project_id, run_id, metric) VALUES (of_project, of_run, of_metric) RETURNING * INTO queue;
    INSERT INTO unscored SELECT w.* FROM runs r JOIN queue_candidates w ON w.run_id = r.id AND w.queue_id = queue.id,
        LATERAL (SELECT FROM checkpoints WHERE pk = w.checkpoint_pk FOR KEY SHARE) still_there
    WHERE r.project_id = of_project AND of_run IN (0, r.id);
    DELETE FROM claim_queues WHERE project_id = of_project AND asked_at < now() - interval '7 days';
    RETURN queue.id;
END $$;

CREATE FUNCTION requeue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM queue_checkpoint(NEW.project_id, NEW.pk);
    RETURN NULL;
END $$;
CREATE TRIGGER requeue AFTER INSERT OR UPDATE OF state, kind, placed, abandoned ON checkpoints
    FOR EACH ROW WHEN (NEW.state <> 'draft') EXECUTE FUNCTION requeue();

-- A metric that comes may end a wait under keep.unscored.
CREATE FUNCTION metrics_came_or_went() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    owner record;
BEGIN
    FOR owner IN SELECT DISTINCT project_id, checkpoint_pk FROM changed LOOP
        UPDATE checkpoints SET lasts = 0 WHERE pk = owner.checkpoint_pk AND lasts > 0;
        PERFORM queue_checkpoint(owner.project_id, owner.checkpoint_pk);
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER came AFTER INSERT ON checkpoint_metrics REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION metrics_came_or_went();
CREATE TRIGGER went AFTER DELETE ON checkpoint_metrics REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION metrics_came_or_went();

-- A restart changes only the end of a curve, so the summary of what comes before is kept.

ALTER TABLE curves
    ADD COLUMN base_step       int8 NOT NULL DEFAULT 0,
    ADD COLUMN base_count      int8,
    ADD COLUMN base_last_step  int8,
    ADD COLUMN base_last_value float8,
    ADD COLUMN base_min_value  float8,
    ADD COLUMN base_max_value  float8;
COMMENT ON COLUMN curves.base_step IS 'The other base_ columns summarise the live points before this step, unless it is 0.';
-- A wide row updates every curve of a page at once, and an update that stays in its page touches no index.
ALTER TABLE curves SET (fillfactor = 45);

CREATE INDEX checkpoints_abandoned ON checkpoints (attempt_id, step) WHERE abandoned;
CREATE INDEX events_of_saves ON events (project, run, step) WHERE action = 'saved';

-- A row of thousands of names would rewrite a chunk for each. Its points wait here instead, to join the chunks with
-- those of many other rows. Summaries and spans count them already. All are live: whatever could change that, or reads
-- a run's chunks, first empties this.
CREATE TABLE loose_points (
    number     int8 GENERATED ALWAYS AS IDENTITY,
    run_id     int8 NOT NULL,
    attempt_id int8 NOT NULL REFERENCES attempts ON DELETE CASCADE,
    count      int4 NOT NULL,
    curve_ids  int8[] NOT NULL,
    steps      int8[] NOT NULL,
    vals       float8[] NOT NULL,
    times_us   int8[] NOT NULL,
    PRIMARY KEY (run_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);
CREATE INDEX loose_points_by_attempt ON loose_points (attempt_id);
ALTER TABLE loose_points ALTER COLUMN vals SET STORAGE EXTERNAL;
DO $$ BEGIN
    EXECUTE 'ALTER TABLE loose_points ALTER curve_ids SET COMPRESSION lz4, ALTER steps SET COMPRESSION lz4,'
        ' ALTER times_us SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
    NULL;
END $$;

CREATE OR REPLACE VIEW metric_points AS
SELECT p.name AS project, r.name AS run, v.name AS metric, a.name AS attempt, point.step, point.value,
       to_timestamp(point.time_us / 1e6::float8) AS time,
       coalesce(point.step >= k.hidden_from, false) OR point.step = ANY (k.outranked) AS replaced
FROM projects p
JOIN runs r ON r.project_id = p.id AND r.trashed_at IS NULL
JOIN curves v ON v.run_id = r.id
CROSS JOIN LATERAL (
    WITH layers AS MATERIALIZED (SELECT * FROM curve_layers WHERE curve_id = v.id)
    SELECT l.attempt_id, l.hidden_from, k.steps, k.vals, k.times_us, ARRAY(
        SELECT step FROM layers o CROSS JOIN LATERAL (
            SELECT unnest(steps) AS step FROM curve_chunks WHERE curve_id = v.id AND attempt_id = o.attempt_id
            AND first_step <= k.last_step AND last_step >= k.first_step) rival
        WHERE o.rank < l.rank AND o.first_step <= k.last_step
          AND least(o.last_step, o.hidden_from - 1) >= k.first_step AND step <= least(k.last_step, o.hidden_from - 1)
          AND step >= k.first_step) AS outranked
    FROM layers l JOIN curve_chunks k ON k.curve_id = v.id AND k.attempt_id = l.attempt_id OFFSET 0) k
JOIN attempts a ON a.id = k.attempt_id
CROSS JOIN LATERAL unnest(k.steps, k.vals, k.times_us) AS point (step, value, time_us)
UNION ALL
SELECT p.name, r.name, v.name, a.name, point.step, point.value, to_timestamp(point.time_us / 1e6::float8), false
FROM projects p
JOIN runs r ON r.project_id = p.id AND r.trashed_at IS NULL
JOIN loose_points k ON k.run_id = r.id
JOIN attempts a ON a.id = k.attempt_id
CROSS JOIN LATERAL unnest(k.curve_ids, k.steps, k.vals, k.times_us) AS point (curve_id, step, value, time_us)
JOIN curves v ON v.id = point.curve_id AND v.run_id = r.id;
