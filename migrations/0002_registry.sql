-- project -> run -> attempt -> checkpoint -> file.
-- Every write below a run first locks that run's row, so the rules of one run never race each other.

CREATE TABLE projects (
    id          int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text COLLATE "C" NOT NULL UNIQUE,
    config      json,
    notes       text,
    status      text,
    best        json,
    keep        json,
    allow_nan   bool,
    quota_bytes int8 CHECK (quota_bytes >= 0),
    created_at  timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE projects IS 'Never deleted: a name that has been local is never asked of the Hub.';

CREATE TABLE runs (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id int8 NOT NULL REFERENCES projects,
    name       text COLLATE "C" NOT NULL,
    config     json,
    notes      text,
    status     text,
    best       json,
    keep       json,
    allow_nan  bool,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    trashed_at timestamptz,
    UNIQUE (project_id, name)
);
CREATE INDEX runs_by_project ON runs (project_id, id);
CREATE INDEX runs_by_name ON runs (name, id);
CREATE INDEX runs_by_update ON runs (updated_at, id);
CREATE INDEX runs_by_project_update ON runs (project_id, updated_at, id);
CREATE INDEX runs_trashed ON runs (trashed_at) WHERE trashed_at IS NOT NULL;
COMMENT ON COLUMN runs.keep IS 'NULL, here and in the other settings, means the project''s value.';

CREATE TABLE attempts (
    id          int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id      int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    name        text COLLATE "C" NOT NULL,
    declared    bool NOT NULL DEFAULT false,
    resume_id   text COLLATE "C",
    resume_step int8,
    saved       bool NOT NULL DEFAULT false,
    opened_at   timestamptz NOT NULL DEFAULT now(),
    UNIQUE (run_id, name)
);
CREATE INDEX attempts_in_order ON attempts (run_id, id);
COMMENT ON COLUMN attempts.id IS 'Taken under the run''s lock, so it orders the run''s attempts.';
COMMENT ON COLUMN attempts.declared IS 'Opened by PUT, not by a first write: its resume point is settled.';
COMMENT ON COLUMN attempts.resume_step IS 'Older attempts'' checkpoints past this step are abandoned; -1 for a fresh start.';

CREATE TABLE checkpoints (
    pk             int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id             text COLLATE "C" UNIQUE CHECK (id ~ '^[0-9a-f]{40}$'),
    project_id     int8 NOT NULL,
    run_id         int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    attempt_id     int8 NOT NULL REFERENCES attempts ON DELETE CASCADE,
    step           int8 NOT NULL CHECK (step >= 0),
    state          text NOT NULL CHECK (state IN ('draft', 'complete', 'trashed')),
    kind           text NOT NULL CHECK (kind IN ('regular', 'crash')),
    placed         bool NOT NULL DEFAULT true,
    abandoned      bool NOT NULL DEFAULT false,
    restored       bool NOT NULL DEFAULT false,
    nan            bool NOT NULL DEFAULT false,
    size           int8 NOT NULL DEFAULT 0,
    file_count     int8 NOT NULL DEFAULT 0,
    expected_files int8,
    world_size     int8,
    replaces       bool NOT NULL DEFAULT false,
    pending_tags   text[] NOT NULL DEFAULT '{}',
    meta           json,
    found          json,
    saved_by       text NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT now(),
    touched_at     timestamptz NOT NULL DEFAULT now(),
    trashed_at     timestamptz,
    trash_cause    text CHECK (trash_cause IN ('deleted', 'retention', 'superseded')),
    CHECK ((id IS NULL) = (state = 'draft')),
    CHECK ((trashed_at IS NOT NULL) = (state = 'trashed')),
    CHECK ((trash_cause IS NOT NULL) = (state = 'trashed'))
);
CREATE UNIQUE INDEX checkpoints_place ON checkpoints (run_id, attempt_id, step) WHERE state = 'complete' AND placed;
CREATE UNIQUE INDEX checkpoints_draft ON checkpoints (attempt_id, step) WHERE state = 'draft';
CREATE INDEX checkpoints_in_order ON checkpoints (run_id, state, attempt_id, step, pk);
CREATE INDEX checkpoints_by_step ON checkpoints (run_id, step);
CREATE INDEX checkpoints_by_attempt ON checkpoints (attempt_id, step);
CREATE INDEX checkpoints_trashed ON checkpoints (trashed_at) WHERE state = 'trashed';
COMMENT ON COLUMN checkpoints.id IS 'Names these exact files for good.';
COMMENT ON COLUMN checkpoints.placed IS 'False once replaced or appended to: it answers only to its id and its tags.';
COMMENT ON COLUMN checkpoints.restored IS 'Brought back from the trash, and so exempt from retention.';
COMMENT ON COLUMN checkpoints.expected_files IS 'A draft completes with this many files; NULL: by commit.';
COMMENT ON COLUMN checkpoints.replaces IS 'This draft takes the place of its step''s checkpoint when it completes.';
COMMENT ON COLUMN checkpoints.touched_at IS 'A draft''s last write; a trashed checkpoint''s last read.';

CREATE TABLE files (
    checkpoint_pk int8 NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    path          text COLLATE "C" NOT NULL,
    owner         text COLLATE "C" NOT NULL,
    blob_id       int8 NOT NULL,
    checked       bool NOT NULL,
    PRIMARY KEY (checkpoint_pk, path),
    FOREIGN KEY (owner, blob_id) REFERENCES blob_owners
);
CREATE INDEX files_by_blob ON files (blob_id, owner, checkpoint_pk);
COMMENT ON COLUMN files.checked IS 'False if sent with check=0: the blob''s report does not count here.';

CREATE OR REPLACE VIEW blob_references AS SELECT owner, blob_id FROM files;

CREATE TABLE draft_ranks (
    checkpoint_pk int8 NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    rank          int8 NOT NULL,
    PRIMARY KEY (checkpoint_pk, rank)
);
COMMENT ON TABLE draft_ranks IS 'The ranks that have reported all their files.';

CREATE TABLE tags (
    run_id        int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    name          text COLLATE "C" NOT NULL,
    checkpoint_pk int8 NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    PRIMARY KEY (run_id, name)
);
CREATE INDEX tags_by_checkpoint ON tags (checkpoint_pk);

CREATE TABLE checkpoint_metrics (
    checkpoint_pk int8 NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    name          text COLLATE "C" NOT NULL,
    value         float8 NOT NULL,
    origin        int2 NOT NULL CHECK (origin BETWEEN 0 AND 2),
    project_id    int8 NOT NULL,
    run_id        int8 NOT NULL,
    PRIMARY KEY (checkpoint_pk, name)
);
CREATE INDEX checkpoint_metrics_by_run ON checkpoint_metrics (run_id, name, value);
CREATE INDEX checkpoint_metrics_lowest ON checkpoint_metrics (project_id, name, value, checkpoint_pk DESC);
CREATE INDEX checkpoint_metrics_highest ON checkpoint_metrics (project_id, name, value, checkpoint_pk);
COMMENT ON COLUMN checkpoint_metrics.origin IS
    '0 found in a file, 1 a point of the run at this step and attempt, 2 a score. A lower never overwrites a higher.';

CREATE TABLE leases (
    checkpoint_pk int8 NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    metric        text COLLATE "C" NOT NULL,
    worker        text NOT NULL,
    expires_at    timestamptz NOT NULL,
    expiries      int4 NOT NULL DEFAULT 0,
    PRIMARY KEY (checkpoint_pk, metric)
);
CREATE INDEX leases_by_worker ON leases (worker, metric);

CREATE TABLE events (
    id            int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at            timestamptz NOT NULL DEFAULT now(),
    project       text COLLATE "C" NOT NULL,
    run           text COLLATE "C",
    actor         text NOT NULL,
    action        text NOT NULL,
    checkpoint_id text COLLATE "C",
    step          int8,
    detail        text
);
CREATE INDEX events_by_project ON events (project, id);
CREATE INDEX events_by_run ON events (project, run, id);
COMMENT ON TABLE events IS 'Who saved, tagged and deleted what. It outlives the things it names.';
