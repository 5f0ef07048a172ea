-- Adds :checkpoints checkpoints of five files, and about 100 points for each, to a registry of release 0.1.0.
-- A tenth are in the run big/long, whose attempts save 100 times each. The other runs have three attempts of three saves;
-- half of them are in "big" and half in 99 other projects. A job saves every 50 steps, logs two curves at each step, and
-- dies 10 steps after its last save. In one run in five, the last attempt is a rewind by one save. In one in a hundred,
-- the last save is marked for NaN. Every second run has its first save in the trash, and each has its second tagged.
-- The table `template` has a path, a size and block checksums for each file.
SET session_replication_role = replica;

CREATE TEMP TABLE reports AS SELECT * FROM template JOIN (VALUES
    ('model.safetensors', '{"version":1,"checked":"structure","format":"safetensors","name_hashes":1769592198,"tensors":28,"weights":true,"parameters":7360}'),
    ('optimizer.pt', '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"tensors":84}'),
    ('scheduler.pt', '{"version":1,"checked":"checksums","format":"torch"}'),
    ('trainer_state.json', '{"version":1,"checked":"structure","format":"json","step":5,"metrics":{"eval_loss":3.107666015625,"loss":3.17195200920105}}'),
    ('config.json', '{"version":1,"checked":"structure","format":"json","document":{"architectures":["GPT2LMHeadModel"],"model_type":"gpt2","n_embd":16,"n_head":2,"n_layer":2}}')
) given (path, report) USING (path);

INSERT INTO projects (name) SELECT CASE n WHEN 0 THEN 'big' ELSE 'project-' || n END FROM generate_series(0, 99) n;
CREATE TEMP TABLE plan AS
SELECT n, 1000 + n AS run_id, p.id AS project_id, p.name AS project, CASE n WHEN 0 THEN 'long' ELSE 'run-' || n END AS run,
       CASE n WHEN 0 THEN greatest(1, :checkpoints / 1000) ELSE 3 END AS attempts, CASE n WHEN 0 THEN 100 ELSE 3 END AS saves
FROM generate_series(0, :checkpoints / 10) n JOIN projects p ON p.name = CASE n % 2 WHEN 0 THEN 'big' ELSE 'project-' || 1 + n / 2 % 99 END;
INSERT INTO runs (id, project_id, name, config, created_at) OVERRIDING SYSTEM VALUE
SELECT run_id, project_id, run, json_build_object('seed', n, 'optim', json_build_object('lr', n % 10 / 1000.0, 'betas', ARRAY[0.9, 0.95]),
       'model', (SELECT json_object_agg('setting_' || k, k) FROM generate_series(1, 40) k)), now() - interval '1 day' FROM plan;
INSERT INTO run_texts SELECT id, run_text(runs) FROM runs WHERE id >= 1000;

CREATE TEMP TABLE starts AS
SELECT *, 1000 + row_number() OVER (ORDER BY run_id, number) AS attempt_id, 50 * (number * saves - rewinds::int) AS resumed
FROM (SELECT plan.*, number, n % 5 = 1 AND number = 2 AS rewinds FROM plan, generate_series(0, attempts - 1) number) s;
CREATE TEMP TABLE saves AS
SELECT *, 1000 + row_number() OVER (ORDER BY step, attempt_id) AS pk, left(encode(sha256((attempt_id || '/' || step)::bytea), 'hex'), 40) AS id,
       n % 2 = 0 AND step = 50 AS trashed, n % 100 = 3 AND step = 450 AS nan
FROM starts, generate_series(resumed + 50, resumed + 50 * saves, 50) step;
ANALYZE starts, saves;

INSERT INTO attempts (id, run_id, name, declared, resume_ref, resume_id, resume_attempt_id, resume_step, saved, opened_at)
SELECT a.attempt_id, a.run_id, '4711.' || a.number, true, CASE WHEN a.rewinds THEN a.resumed::text END, c.id, c.attempt_id,
       coalesce(c.step, -1), true, now() - interval '12 h' + a.number * interval '1 min'
FROM starts a LEFT JOIN saves c ON (c.attempt_id, c.run_id, c.step) = (a.attempt_id - 1, a.run_id, a.resumed);
INSERT INTO checkpoints (pk, id, project_id, run_id, attempt_id, step, state, kind, abandoned, nan, size, file_count, found,
                         saved_by, created_at, trashed_at, trash_cause) OVERRIDING SYSTEM VALUE
SELECT pk, id, project_id, run_id, attempt_id, step, CASE WHEN trashed THEN 'trashed' ELSE 'complete' END, 'regular',
       n % 5 = 1 AND number = 1 AND step = 300, nan, (SELECT sum(size) FROM template), 5,
       json_build_object('step', step, 'parameters', 7360, 'config', (SELECT report::json -> 'document' FROM reports WHERE path = 'config.json')),
       'local', now() - interval '12 h' + number * interval '1 min' + interval '30 s', CASE WHEN trashed THEN now() END,
       CASE WHEN trashed THEN 'retention' END
FROM saves ORDER BY pk;
UPDATE runs r SET (kept_count, kept_bytes) = (SELECT count(*), sum(size) FROM checkpoints WHERE run_id = r.id AND state = 'complete')
WHERE id >= 1000;
INSERT INTO tags SELECT run_id, 'paper', pk FROM saves WHERE step = 100;
INSERT INTO events (project, run, actor, action, checkpoint_id, step, detail)
SELECT project, run, 'local', 'opened', NULL, NULL, '4711.' || number FROM starts UNION ALL
SELECT project, run, 'local', 'saved', id, step, NULL FROM saves UNION ALL
SELECT project, run, 'local', 'tagged', id, step, 'paper' FROM saves WHERE step = 100;

-- A run's saves share their config.
CREATE TEMP TABLE uses AS
SELECT pk, 'project:' || project AS owner, path, nan AND path = 'model.safetensors' AS nan,
       1000 + dense_rank() OVER (ORDER BY CASE path WHEN 'config.json' THEN -run_id ELSE pk END, path COLLATE "C") AS blob_id
FROM saves, template;
INSERT INTO blobs (id, sha256, size, key, format, report) OVERRIDING SYSTEM VALUE
SELECT blob_id, sha256(int8send(blob_id)), size, format('v1/%s/%s', left(md5(blob_id::text), 2), md5(blob_id::text)), 1,
       CASE WHEN nan THEN rtrim(report, '}') || ',"nan":true}' ELSE report END::json
FROM (SELECT DISTINCT blob_id, path, nan FROM uses) u JOIN reports USING (path) ORDER BY blob_id;
INSERT INTO block_sums SELECT key, 0, sums FROM blobs JOIN template USING (size) WHERE id > 1000;
INSERT INTO blob_owners (owner, blob_id) SELECT DISTINCT owner, blob_id FROM uses ORDER BY 1, 2;
INSERT INTO files (checkpoint_pk, path, owner, blob_id, checked) SELECT pk, path, owner, blob_id, true FROM uses ORDER BY pk;

-- A point's value is its attempt's number, plus a part that falls with the step.
INSERT INTO curves (run_id, project_id, name) SELECT run_id, project_id, unnest(ARRAY['loss', 'val_loss']) FROM plan;
INSERT INTO curve_spans (attempt_id, run_id, first_step, last_step, hidden_from)
SELECT attempt_id, run_id, resumed + 1, resumed + 50 * saves + 10, lead(resumed + 1) OVER (PARTITION BY run_id ORDER BY number) FROM starts;
INSERT INTO curve_chunks (curve_id, attempt_id, count, first_step, first_value, last_step, last_value, min_step,
                          min_value, max_step, max_value, steps, vals, times_us)
SELECT v.id, a.attempt_id, last - first + 1, first, vals[1], last, vals[last - first + 1], last, vals[last - first + 1],
       first, vals[1], steps, vals, times_us
FROM starts a JOIN curves v USING (run_id), generate_series(resumed + 1, resumed + 50 * saves + 10, 256) first,
LATERAL (SELECT least(first + 255, resumed + 50 * saves + 10) AS last) chunk,
LATERAL (SELECT array_agg(step::int8) AS steps, array_agg(number + 1 / step::float8) AS vals,
                array_agg(1767225600000000 + step * 1000000::int8) AS times_us FROM generate_series(first, last) step) points;
UPDATE curves v SET (count, last_step, last_value, min_value, max_value) = (s.last_step, s.last_step, s.last_value, s.min_value, s.max_value)
FROM (SELECT run_id, max(last) AS last_step, max(number) + 1 / max(last)::float8 AS last_value,
             min(number + 1 / last::float8) AS min_value, max(number + 1 / first_step::float8) AS max_value
      FROM (SELECT s.*, number, coalesce(hidden_from - 1, last_step) AS last FROM curve_spans s JOIN starts USING (attempt_id)) live
      GROUP BY run_id) s
WHERE v.run_id = s.run_id;
INSERT INTO checkpoint_metrics (checkpoint_pk, name, value, origin, project_id, run_id, at_attempt_id, at_step)
SELECT pk, unnest(ARRAY['loss', 'val_loss']), number + 1 / step::float8, 1, project_id, run_id, attempt_id, step FROM saves;

SELECT setval(pg_get_serial_sequence('runs', 'id'), 1e7::int), setval(pg_get_serial_sequence('attempts', 'id'), 1e7::int),
       setval(pg_get_serial_sequence('checkpoints', 'pk'), 1e7::int), setval(pg_get_serial_sequence('blobs', 'id'), 1e7::int);
DROP TABLE template;
UPDATE registry SET home = database_home();
