-- Adds :checkpoints checkpoints of five files to a registry whose only checkpoint, a Trainer's, lends them its reports.
-- A tenth are in the run big/long, and the rest in runs of nine, half of them in "big" and half in 99 other projects.
-- Each has weights, an optimizer and a state of its own, its run's config, and the tokenizer that all have. But one run
-- in twenty repeats a run of its project, and one in twenty a run of another. One checkpoint in twenty is in the trash.
SET session_replication_role = replica;

CREATE TEMP TABLE template AS SELECT path, size, report FROM files JOIN blobs ON id = blob_id;
INSERT INTO projects (name) SELECT CASE n WHEN 0 THEN 'big' ELSE 'project-' || n END FROM generate_series(0, 99) n;

CREATE TEMP TABLE plan AS
SELECT 1000 + n AS run_id, p.id AS project_id, 'project:' || p.name AS owner, CASE n WHEN 0 THEN 'long' ELSE 'run-' || n END AS name,
       CASE n WHEN 0 THEN :checkpoints / 10 ELSE 9 END AS saves, CASE n % 20 WHEN 4 THEN n - 2 WHEN 7 THEN n - 1 ELSE n END AS origin
FROM generate_series(0, :checkpoints / 10) n JOIN projects p ON p.name = CASE n % 2 WHEN 0 THEN 'big' ELSE 'project-' || 1 + n / 2 % 99 END;
INSERT INTO runs (id, project_id, name) OVERRIDING SYSTEM VALUE SELECT run_id, project_id, name FROM plan;
INSERT INTO attempts (id, run_id, name, saved) SELECT run_id, run_id, 'first', true FROM plan;

CREATE TEMP TABLE saves AS
SELECT 1000 + row_number() OVER (ORDER BY step, run_id) AS pk, plan.*, step, (run_id + step) % 20 = 0 AS trashed
FROM plan, generate_series(1, saves) step;
INSERT INTO checkpoints (pk, id, project_id, run_id, attempt_id, step, state, kind, size, file_count, saved_by, trashed_at,
                         trash_cause) OVERRIDING SYSTEM VALUE
SELECT pk, lpad(to_hex(pk), 40, '0'), project_id, run_id, run_id, step, CASE WHEN trashed THEN 'trashed' ELSE 'complete' END,
       'regular', (SELECT sum(size) FROM template), 5, 'local', CASE WHEN trashed THEN now() END,
       CASE WHEN trashed THEN 'deleted' END
FROM saves;

CREATE TEMP TABLE uses AS
SELECT pk, owner, path, 1000 + dense_rank() OVER (ORDER BY CASE path WHEN 'tokenizer.json' THEN -1 ELSE origin END,
       CASE WHEN path IN ('tokenizer.json', 'config.json') THEN 0 ELSE step END, path COLLATE "C") AS blob_id
FROM saves, template;
INSERT INTO blobs (id, sha256, size, key, format, report) OVERRIDING SYSTEM VALUE
SELECT blob_id, sha256(int8send(blob_id)), size, 'v1/' || blob_id, 1, report
FROM (SELECT DISTINCT blob_id, path FROM uses) u JOIN template USING (path) ORDER BY blob_id;
INSERT INTO blob_owners (owner, blob_id) SELECT DISTINCT owner, blob_id FROM uses ORDER BY 1, 2;
INSERT INTO files (checkpoint_pk, path, owner, blob_id, checked) SELECT pk, path, owner, blob_id, true FROM uses ORDER BY pk;
INSERT INTO project_bytes SELECT owner, sum(size) FROM blob_owners JOIN blobs ON id = blob_id WHERE id > 1000 GROUP BY owner;

SELECT setval(pg_get_serial_sequence('runs', 'id'), 1e7::int), setval(pg_get_serial_sequence('attempts', 'id'), 1e7::int),
       setval(pg_get_serial_sequence('checkpoints', 'pk'), 1e7::int), setval(pg_get_serial_sequence('blobs', 'id'), 1e7::int);
ANALYZE;

-- As an upgrade leaves them: still to be counted.
INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files) SELECT * FROM usage_subjects ORDER BY run_id, pk;
