-- Where the bytes go. A write only notes what it changed, in usage_changes. The other tables are derived from those
-- notes later, by one counter at a time (server/registry/tally.h).

CREATE TABLE usage_changes (
    id            int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner         text COLLATE "C" NOT NULL,
    run_id        int8,
    checkpoint_pk int8,
    files         int8 NOT NULL DEFAULT 1,
    blob_ids      int8[]
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX usage_changes_by_checkpoint ON usage_changes (checkpoint_pk) WHERE checkpoint_pk IS NOT NULL;
COMMENT ON TABLE usage_changes IS 'To be counted again: a checkpoint, a run''s policy, or blobs that an owner got or lost.';
COMMENT ON COLUMN usage_changes.files IS 'How much work that is.';

CREATE TABLE usage_checkpoints (
    pk         int8 PRIMARY KEY,
    owner      text COLLATE "C" NOT NULL,
    run_id     int8 NOT NULL,
    recent     bool NOT NULL,
    hold       int8 NOT NULL,
    blob_ids   int8[] NOT NULL,
    sizes      int8[] NOT NULL,
    weights    int8[] NOT NULL,
    optimizers int8[] NOT NULL,
    savings    int8[] NOT NULL
);
CREATE INDEX usage_checkpoints_recent ON usage_checkpoints (run_id) WHERE recent;
COMMENT ON TABLE usage_checkpoints IS 'What each checkpoint was last counted as, file by file, so that it can be taken back.';
COMMENT ON COLUMN usage_checkpoints.recent IS 'It is among the last of its run, which slimming leaves whole.';

CREATE TABLE usage_holdings (
    blob_id   int8 NOT NULL,
    run_id    int8 NOT NULL,
    hold      int8 NOT NULL,
    size      int8 NOT NULL,
    weights   int8 NOT NULL,
    optimizer int8 NOT NULL,
    saving    int8 NOT NULL,
    files     int8 NOT NULL,
    batch     int8 NOT NULL,
    owner     text COLLATE "C" NOT NULL,
    PRIMARY KEY (blob_id, run_id, hold, weights, optimizer, saving, owner)
);
COMMENT ON TABLE usage_holdings IS 'How many files of a run hold a blob in one way. Run 0: an owner that has no such file.';
COMMENT ON COLUMN usage_holdings.hold IS '0: no checkpoint refers to it. 1: from the trash. 2: in use.';
COMMENT ON COLUMN usage_holdings.batch IS 'The last change of the batch that made the row.';

CREATE TABLE usage_totals (
    run_id       int8 NOT NULL,
    hold         int8 NOT NULL,
    size         int8 NOT NULL,
    weights      int8 NOT NULL,
    optimizer    int8 NOT NULL,
    saving       int8 NOT NULL,
    between_runs bool NOT NULL,
    owner        text COLLATE "C" NOT NULL,
    sharing      bytea NOT NULL,
    PRIMARY KEY (run_id, owner, sharing, hold)
) WITH (fillfactor = 70);
COMMENT ON TABLE usage_totals IS 'Sums of distinct blobs, for each run, and as run 0 for each owner as a whole.';
COMMENT ON COLUMN usage_totals.sharing IS
    'A digest of who owns these blobs and how. Owners'' rows that have the same one are sums of the same blobs.';

CREATE TABLE usage_readings (
    owner   text COLLATE "C" NOT NULL,
    blob_id int8 NOT NULL,
    due_at  timestamptz DEFAULT now(),
    report  json,
    PRIMARY KEY (owner, blob_id),
    FOREIGN KEY (owner, blob_id) REFERENCES blob_owners ON DELETE CASCADE
);
CREATE INDEX usage_readings_due ON usage_readings (due_at) WHERE due_at IS NOT NULL;
COMMENT ON TABLE usage_readings IS
    'Blobs whose report is too old to divide them, and what their structure says. No verdict rests on these reports.';

-- Waits a moment at most, so that a request can answer without it.
CREATE FUNCTION lock_usage() RETURNS bool LANGUAGE plpgsql SET lock_timeout = '300ms' AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(504397391717);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

CREATE VIEW usage_subjects AS
SELECT 'project:' || (SELECT name FROM projects WHERE id = project_id) AS owner, run_id, pk, file_count FROM checkpoints;
COMMENT ON VIEW usage_subjects IS 'Each checkpoint as a row of usage_changes.';

CREATE FUNCTION note_checkpoint_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files)
    SELECT 'project:' || name, coalesce(NEW.run_id, OLD.run_id), coalesce(NEW.pk, OLD.pk),
           coalesce(NEW.file_count, OLD.file_count)
    FROM projects WHERE id = coalesce(NEW.project_id, OLD.project_id);
    RETURN NULL;
END $$;
CREATE TRIGGER usage_added AFTER INSERT ON checkpoints
    FOR EACH ROW WHEN (NEW.file_count > 0) EXECUTE FUNCTION note_checkpoint_usage();
CREATE TRIGGER usage_changed AFTER DELETE OR UPDATE OF state, kind, placed, abandoned, file_count ON checkpoints
    FOR EACH ROW EXECUTE FUNCTION note_checkpoint_usage();

CREATE FUNCTION note_related_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'tags' THEN
        INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files)
        SELECT * FROM usage_subjects WHERE pk IN (NEW.checkpoint_pk, OLD.checkpoint_pk);
    ELSIF TG_TABLE_NAME = 'runs' THEN
        INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files) SELECT * FROM usage_subjects WHERE run_id = NEW.id;
    ELSE
        INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files) SELECT * FROM usage_subjects
        WHERE pk = ANY (ARRAY(SELECT checkpoint_pk FROM files WHERE blob_id = NEW.id AND checked));
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER usage_changed AFTER INSERT OR UPDATE OR DELETE ON tags FOR EACH ROW EXECUTE FUNCTION note_related_usage();
CREATE TRIGGER usage_changed AFTER UPDATE OF trashed_at ON runs
    FOR EACH ROW WHEN ((OLD.trashed_at IS NULL) <> (NEW.trashed_at IS NULL)) EXECUTE FUNCTION note_related_usage();
-- A blob that a rebuild found lost gets its report when it is healed.
CREATE TRIGGER usage_changed AFTER UPDATE OF report ON blobs
    FOR EACH ROW WHEN (OLD.report IS NULL AND NEW.report IS NOT NULL) EXECUTE FUNCTION note_related_usage();

CREATE FUNCTION note_policy_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'runs' THEN
        INSERT INTO usage_changes (owner, run_id) SELECT 'project:' || name, NEW.id FROM projects WHERE id = NEW.project_id;
    ELSE
        INSERT INTO usage_changes (owner, run_id)
        SELECT 'project:' || NEW.name, id FROM runs WHERE project_id = NEW.id AND keep IS NULL;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER usage_policy AFTER UPDATE OF keep ON runs
    FOR EACH ROW WHEN (OLD.keep::text IS DISTINCT FROM NEW.keep::text) EXECUTE FUNCTION note_policy_usage();
CREATE TRIGGER usage_policy AFTER UPDATE OF keep ON projects
    FOR EACH ROW WHEN (OLD.keep::text IS DISTINCT FROM NEW.keep::text) EXECUTE FUNCTION note_policy_usage();

CREATE FUNCTION note_owner_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO usage_changes (owner, files, blob_ids) SELECT owner, count(*), array_agg(blob_id) FROM changed
    WHERE owner LIKE 'project:%' OR owner LIKE 'mirror:%' GROUP BY owner;
    RETURN NULL;
END $$;
CREATE TRIGGER usage_added AFTER INSERT ON blob_owners REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION note_owner_usage();
CREATE TRIGGER usage_removed AFTER DELETE ON blob_owners REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION note_owner_usage();

INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files) SELECT * FROM usage_subjects ORDER BY run_id, pk;
INSERT INTO usage_changes (owner, files, blob_ids) SELECT owner, count(*), array_agg(blob_id) FROM blob_owners o
WHERE (owner LIKE 'project:%' OR owner LIKE 'mirror:%')
  AND NOT EXISTS (SELECT FROM files f WHERE f.blob_id = o.blob_id AND f.owner = o.owner)
GROUP BY owner, blob_id / 1000;
