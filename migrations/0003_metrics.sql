-- Curves. Points are kept in chunks of a few hundred, each with its extremes, so that a chart of a million points
-- reads a few thousand short rows and no arrays. Every write holds the run's lock.

CREATE TABLE curves (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id     int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    project_id int8 NOT NULL,
    count      int8 NOT NULL DEFAULT 0,
    last_step  int8,
    last_value float8,
    min_value  float8,
    max_value  float8,
    name       text COLLATE "C" NOT NULL,
    UNIQUE (run_id, name)
) WITH (fillfactor = 80);
CREATE INDEX curves_lowest ON curves (name, min_value, run_id);
CREATE INDEX curves_highest ON curves (name, max_value, run_id);
CREATE INDEX curves_lowest_in_project ON curves (project_id, name, min_value, run_id);
CREATE INDEX curves_highest_in_project ON curves (project_id, name, max_value, run_id);
COMMENT ON TABLE curves IS 'One metric of one run, summarised over the points that no later attempt has replaced.';
COMMENT ON COLUMN curves.min_value IS 'Of the finite values, like max_value; NULL if there is none.';

CREATE TABLE curve_spans (
    attempt_id  int8 PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    run_id      int8 NOT NULL,
    first_step  int8 NOT NULL,
    last_step   int8 NOT NULL,
    hidden_from int8
) WITH (fillfactor = 80);
CREATE INDEX curve_spans_in_order ON curve_spans (run_id, attempt_id);
COMMENT ON TABLE curve_spans IS 'The steps at which an attempt has had points or scores, of any metric.';
COMMENT ON COLUMN curve_spans.hidden_from IS 'The lowest first_step of the run''s later attempts, which replace this one.';

CREATE TABLE curve_chunks (
    curve_id    int8 NOT NULL REFERENCES curves ON DELETE CASCADE,
    attempt_id  int8 NOT NULL,
    first_step  int8 NOT NULL,
    first_value float8 NOT NULL,
    last_step   int8 NOT NULL,
    last_value  float8 NOT NULL,
    min_step    int8,
    min_value   float8,
    max_step    int8,
    max_value   float8,
    odd_step    int8,
    odd_value   float8,
    count       int4 NOT NULL CHECK (count > 0),
    steps       int8[] NOT NULL,
    vals        float8[] NOT NULL,
    times_us    int8[] NOT NULL,
    PRIMARY KEY (curve_id, attempt_id, first_step)
) WITH (fillfactor = 85);
-- Measured values do not compress.
ALTER TABLE curve_chunks ALTER COLUMN vals SET STORAGE EXTERNAL;
COMMENT ON TABLE curve_chunks IS 'Points by ascending step. The chunks of one curve and attempt never overlap.';
COMMENT ON COLUMN curve_chunks.odd_step IS 'The first point that is NaN or infinite, if any.';
COMMENT ON COLUMN curve_chunks.times_us IS 'Unix time in microseconds.';

CREATE TABLE curve_scores (
    attempt_id     int8 NOT NULL REFERENCES attempts ON DELETE CASCADE,
    step           int8 NOT NULL,
    curve_id       int8 NOT NULL,
    origin         int2 NOT NULL,
    hidden_value   float8,
    hidden_time_us int8,
    PRIMARY KEY (attempt_id, step, curve_id)
);
COMMENT ON TABLE curve_scores IS 'The points in curve_chunks that are a checkpoint''s own, so no other may inherit them.';
COMMENT ON COLUMN curve_scores.origin IS 'As in checkpoint_metrics.';
COMMENT ON COLUMN curve_scores.hidden_value IS 'What the run logged at this point, if anything.';

CREATE INDEX checkpoints_to_claim ON checkpoints (project_id, pk) WHERE state = 'complete' AND placed AND NOT abandoned;

-- The two views are part of the API: later migrations may add columns, but never change these.

CREATE VIEW metric_points AS
SELECT p.name AS project, r.name AS run, v.name AS metric, a.name AS attempt, point.step, point.value,
       to_timestamp(point.time_us / 1e6::float8) AS time, coalesce(point.step >= s.hidden_from, false) AS replaced
FROM projects p
JOIN runs r ON r.project_id = p.id AND r.trashed_at IS NULL
JOIN curves v ON v.run_id = r.id
JOIN curve_chunks k ON k.curve_id = v.id
JOIN curve_spans s ON s.attempt_id = k.attempt_id
JOIN attempts a ON a.id = k.attempt_id
CROSS JOIN LATERAL unnest(k.steps, k.vals, k.times_us) AS point (step, value, time_us);
COMMENT ON VIEW metric_points IS 'A row for each point. A run''s curve is the rows that are NOT replaced.';

CREATE VIEW metric_summaries AS
SELECT p.name AS project, r.name AS run, v.name AS metric, v.count, v.last_step, v.last_value AS last,
       v.min_value AS min, v.max_value AS max
FROM projects p
JOIN runs r ON r.project_id = p.id AND r.trashed_at IS NULL
JOIN curves v ON v.run_id = r.id AND v.count > 0;
COMMENT ON VIEW metric_summaries IS 'A row for each curve. min and max leave out NaN and infinities.';
