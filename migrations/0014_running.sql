-- Who is running: heartbeats, saves that are not the job's, looks that give back, and curves that follow descent.

ALTER TABLE projects ADD COLUMN stall_after_s json;
ALTER TABLE runs ADD COLUMN stall_after_s json;

ALTER TABLE attempts
    ADD COLUMN aside     bool NOT NULL DEFAULT false,
    ADD COLUMN beside_id int8,
    ADD COLUMN took_over bool NOT NULL DEFAULT false,
    ADD COLUMN gave_back bool NOT NULL DEFAULT false,
    ADD COLUMN ended     text CHECK (ended IN ('finished', 'failed')),
    ADD COLUMN job       text,
    ADD COLUMN restarts  int8[];
COMMENT ON COLUMN attempts.aside IS 'All that it has saved is an extra or a visitor''s.';
COMMENT ON COLUMN attempts.beside_id IS 'The opened attempt that was running when this one last wrote from the side.';
COMMENT ON COLUMN attempts.gave_back IS 'It only looked, while the attempt before it went on. It abandons nothing.';
COMMENT ON COLUMN attempts.job IS 'What its launcher calls the job; `restarts` are the launcher''s counts.';

ALTER TABLE checkpoints
    ADD COLUMN visitor bool NOT NULL DEFAULT false,
    DROP CONSTRAINT checkpoints_kind_check,
    ADD CONSTRAINT checkpoints_kind_check CHECK (kind IN ('regular', 'crash', 'extra'));
COMMENT ON COLUMN checkpoints.visitor IS 'An attempt that nobody opened saved it while an opened one was running.';
-- Extras may share a step with a regular save and with each other.
DROP INDEX checkpoints_place, checkpoints_draft;
CREATE UNIQUE INDEX checkpoints_place ON checkpoints (run_id, attempt_id, step)
    WHERE state = 'complete' AND placed AND kind <> 'extra';
CREATE UNIQUE INDEX checkpoints_draft ON checkpoints (attempt_id, step, (kind = 'extra'))
    WHERE state = 'draft' AND root_pk IS NULL;

DROP TRIGGER manifest ON projects;
CREATE TRIGGER manifest AFTER INSERT
    OR UPDATE OF config, notes, status, best, keep, allow_nan, stall_after_s, quota_bytes, quota_ceiling_bytes
    ON projects FOR EACH ROW EXECUTE FUNCTION project_changed();
DROP TRIGGER manifest ON runs;
CREATE TRIGGER manifest AFTER INSERT OR DELETE
    OR UPDATE OF config, notes, status, best, keep, allow_nan, stall_after_s, trashed_at
    ON runs FOR EACH ROW EXECUTE FUNCTION run_changed();
DROP TRIGGER manifest ON checkpoints;
CREATE TRIGGER manifest AFTER INSERT OR DELETE
    OR UPDATE OF id, state, kind, placed, abandoned, restored, nan, sent_tags, meta, found, trashed_at, trash_cause,
        doubts, doubt_level, shape, visitor
    ON checkpoints FOR EACH ROW EXECUTE FUNCTION checkpoint_changed();

-- No index holds a column that a heartbeat changes, so a heartbeat rewrites one short row in its page.
CREATE TABLE heartbeats (
    attempt_id int8 PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    run_id     int8 NOT NULL,
    beat_at    timestamptz NOT NULL,
    lost_at    timestamptz NOT NULL,
    step       int8 NOT NULL,
    stepped_at timestamptz NOT NULL,
    noted      text NOT NULL CHECK (noted IN ('running', 'stalled', 'lost', 'ended'))
) WITH (fillfactor = 70);
CREATE INDEX heartbeats_by_run ON heartbeats (run_id, attempt_id);
CREATE INDEX heartbeats_watched ON heartbeats (run_id) WHERE noted IN ('running', 'stalled');
COMMENT ON TABLE heartbeats IS 'Attempts that have sent a heartbeat, until a later one displaces them for good.';
COMMENT ON COLUMN heartbeats.step IS 'The highest that it has logged or saved, or -1; stepped_at is when that rose.';
COMMENT ON COLUMN heartbeats.noted IS 'Its activity when it was last looked at, so that a change is reported once.';

CREATE VIEW activities AS
SELECT h.*, CASE
    WHEN h.noted = 'ended' THEN 'ended'
    WHEN h.lost_at < statement_timestamp() THEN 'lost'
    WHEN h.stepped_at + interval '1 s' * (
        SELECT coalesce(r.stall_after_s, (SELECT stall_after_s FROM projects WHERE id = r.project_id))::text::float8
        FROM runs r WHERE r.id = h.run_id) < statement_timestamp() THEN 'stalled'
    ELSE 'running' END AS activity,
    h.noted <> 'ended' AND h.lost_at >= statement_timestamp() AS alive
FROM heartbeats h;

-- A notebook sends heartbeats too. It is told from a restart by the job having lived on after it was opened.
-- One that was left open from before the job has no step, and counts for nothing once the job has one.
CREATE VIEW run_jobs AS
SELECT DISTINCT ON (h.run_id) h.run_id, h.attempt_id, a.name, a.ended, h.activity, h.beat_at, h.step, h.stepped_at
FROM (SELECT *, max(beat_at) OVER earlier AS earlier_beat_at, bool_or(alive) OVER earlier AS earlier_alive
      FROM activities own WHERE step >= 0 OR NOT EXISTS (
          SELECT FROM heartbeats later WHERE later.run_id = own.run_id AND later.attempt_id > own.attempt_id
          AND later.step >= 0 OFFSET 0)
      WINDOW earlier AS (PARTITION BY run_id ORDER BY attempt_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) h
JOIN attempts a ON a.id = h.attempt_id
ORDER BY h.run_id,
    coalesce((a.aside OR NOT a.saved) AND h.earlier_beat_at > a.opened_at AND (h.earlier_alive OR h.step < 0), false),
    h.alive DESC, a.ended IS NOT DISTINCT FROM 'finished' AND h.step < 0, h.attempt_id DESC;
COMMENT ON VIEW run_jobs IS 'For each run that has heartbeats, the attempt whose activity is the run''s.';

CREATE TABLE alerts (
    project text COLLATE "C" NOT NULL,
    run     text COLLATE "C" NOT NULL,
    topic   text COLLATE "C" NOT NULL,
    subject text NOT NULL,
    told_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (project, run, topic)
);
COMMENT ON TABLE alerts IS 'What an event has reported and is still so. `run` is empty for what concerns a project.';

ALTER TABLE curve_spans
    ADD COLUMN tier        int2 NOT NULL DEFAULT 1,
    ADD COLUMN takes_names bool NOT NULL DEFAULT false,
    ADD COLUMN spare       bool NOT NULL DEFAULT false;
CREATE INDEX curve_spans_by_reach ON curve_spans (run_id, hidden_from);
CREATE INDEX curve_spans_spare ON curve_spans (run_id) WHERE spare;
COMMENT ON COLUMN curve_spans.hidden_from IS 'From this step on, none of its points is live.';
COMMENT ON COLUMN curve_spans.tier IS
    'Who wins a step that two attempts logged: 0 a side process, the newest first; 1 the line of descent; 2 the rest.';
COMMENT ON COLUMN curve_spans.takes_names IS 'It replaces older attempts from first_step on, on its own curves alone.';
COMMENT ON COLUMN curve_spans.spare IS 'It shows only on curves that no other kind of attempt has.';

CREATE VIEW curve_layers AS
SELECT v.run_id, v.id AS curve_id, s.attempt_id, lowest.first_step, highest.last_step, s.spare,
       CASE s.tier WHEN 0 THEN -s.attempt_id WHEN 1 THEN s.attempt_id ELSE s.attempt_id + (1::int8 << 62) END AS rank,
       least(s.hidden_from,
             min(s.first_step) FILTER (WHERE s.takes_names)
                 OVER (curve ORDER BY s.attempt_id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
             CASE WHEN s.spare AND bool_or(NOT s.spare) OVER curve THEN 0 END) AS hidden_from
FROM curves v
JOIN curve_spans s ON s.run_id = v.run_id
CROSS JOIN LATERAL (SELECT first_step FROM curve_chunks WHERE curve_id = v.id AND attempt_id = s.attempt_id
                    ORDER BY first_step LIMIT 1) lowest
CROSS JOIN LATERAL (SELECT last_step FROM curve_chunks WHERE curve_id = v.id AND attempt_id = s.attempt_id
                    ORDER BY first_step DESC LIMIT 1) highest
WINDOW curve AS (PARTITION BY v.run_id, v.id);
COMMENT ON VIEW curve_layers IS
    'What each attempt has of each curve. A point is live below hidden_from, unless a lower rank has a live one there.';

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
CROSS JOIN LATERAL unnest(k.steps, k.vals, k.times_us) AS point (step, value, time_us);

CREATE TABLE unsettled_runs (run_id int8 PRIMARY KEY REFERENCES runs ON DELETE CASCADE);
COMMENT ON TABLE unsettled_runs IS 'Before it serves, a server works out again what is live in these runs.';
INSERT INTO unsettled_runs SELECT run_id FROM attempts GROUP BY run_id HAVING count(*) > 1;
