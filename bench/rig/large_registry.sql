-- Fills an empty registry with :runs runs in 100 projects, half of them in "big". The run "long" has as many
-- checkpoints as there are runs; each other has 9, and three curves of 300 points.
SELECT setseed(0.5);
-- Skips triggers and foreign key checks, which would take most of the time; what the triggers keep is set here.
SET session_replication_role = replica;

INSERT INTO projects (name) SELECT CASE n WHEN 1 THEN 'big' ELSE 'project-' || n END FROM generate_series(1, 100) n;
INSERT INTO runs (project_id, name, config, updated_at)
SELECT CASE n % 2 WHEN 1 THEN 1 ELSE 2 + n / 2 % 99 END, CASE n WHEN 1 THEN 'long' ELSE 'run-' || n END,
       json_build_object('lr', random() / 100, 'layers', 12, 'seed', n), now() - random() * interval '90 days'
FROM generate_series(1, :runs) n;
INSERT INTO run_texts SELECT id, run_text(runs) FROM runs;
INSERT INTO attempts (run_id, name, saved) SELECT id, 'first', true FROM runs ORDER BY id;

-- In the order of their steps, as when runs train side by side.
INSERT INTO checkpoints (id, project_id, run_id, attempt_id, step, state, kind, size, file_count, saved_by)
SELECT left(encode(sha256((r.id || '/' || n)::bytea), 'hex'), 40), r.project_id, r.id, a.id, n * 30, 'complete',
       'regular', 1000000, 1, 'local'
FROM runs r JOIN attempts a ON a.run_id = r.id, generate_series(1, CASE r.name WHEN 'long' THEN :runs ELSE 9 END) n
ORDER BY n, r.id;
UPDATE runs r SET (kept_count, kept_bytes) = (SELECT count(*), sum(size) FROM checkpoints WHERE run_id = r.id);

INSERT INTO blobs (sha256, size, key, format) SELECT sha256(id::bytea), size, 'v1/' || id, 1 FROM checkpoints;
INSERT INTO blob_owners (owner, blob_id)
SELECT p.name, b.id FROM checkpoints c JOIN blobs b ON b.key = 'v1/' || c.id JOIN projects p ON p.id = c.project_id;
INSERT INTO files (checkpoint_pk, path, owner, blob_id, checked)
SELECT c.pk, 'model.pt', o.owner, b.id, false
FROM checkpoints c JOIN blobs b ON b.key = 'v1/' || c.id JOIN blob_owners o ON o.blob_id = b.id;

INSERT INTO checkpoint_metrics (checkpoint_pk, name, value, origin, project_id, run_id, at_attempt_id, at_step)
SELECT c.pk, m.name, CASE m.name WHEN 'tied' THEN 1 ELSE random() END, 1, c.project_id, c.run_id,
       c.attempt_id, c.step
FROM checkpoints c, unnest(ARRAY['val_loss', 'acc', 'tied']) m (name);

INSERT INTO curves (run_id, project_id, name)
SELECT r.id, r.project_id, unnest(ARRAY['loss', 'val_loss', 'acc']) FROM runs r WHERE r.name <> 'long';
INSERT INTO curve_spans (attempt_id, run_id, first_step, last_step)
SELECT a.id, r.id, 0, 299 FROM attempts a JOIN runs r ON r.id = a.run_id WHERE r.name <> 'long';

INSERT INTO curve_chunks (curve_id, attempt_id, count, first_step, first_value, last_step, last_value, min_step,
                          min_value, max_step, max_value, steps, vals, times_us)
SELECT v.id, a.id, k.count, k.steps[1], k.vals[1], k.steps[k.count], k.vals[k.count],
       k.steps[array_position(k.vals, k.low)], k.low, k.steps[array_position(k.vals, k.high)], k.high,
       k.steps, k.vals, k.times_us
FROM curves v JOIN attempts a ON a.run_id = v.run_id, (VALUES (0, 255), (256, 299)) part (first, last),
LATERAL (SELECT count(*)::int AS count, min(value) AS low, max(value) AS high, array_agg(step::int8) AS steps,
                array_agg(value) AS vals, array_agg(1767225600000000 + step * 1000000::int8) AS times_us
         FROM (SELECT step, random() + v.id % 997 / 100.0::float8 AS value
               FROM generate_series(part.first, part.last) step) point) k;

UPDATE curves v SET (count, last_step, last_value, min_value, max_value) = (
    SELECT sum(count), max(last_step), (array_agg(last_value ORDER BY last_step DESC))[1], min(min_value), max(max_value)
    FROM curve_chunks WHERE curve_id = v.id);
