-- The store holds a manifest for each project, run and checkpoint, from which a lost database can be rebuilt.
-- A row here says that one of them may be out of date. Triggers make it in the transaction that makes the change.

CREATE TABLE stale_manifests (
    kind       text COLLATE "C" NOT NULL CHECK (kind IN ('project', 'run', 'checkpoint')),
    name       text COLLATE "C" NOT NULL,
    awaited_by int8,
    changed    bool NOT NULL DEFAULT true,
    due_at     timestamptz NOT NULL DEFAULT now(),
    claim      int8,
    claimed_at timestamptz,
    doubted_at timestamptz,
    PRIMARY KEY (kind, name)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX stale_manifests_due ON stale_manifests (due_at);
CREATE INDEX stale_manifests_awaited ON stale_manifests (awaited_by) WHERE awaited_by IS NOT NULL;
COMMENT ON COLUMN stale_manifests.name IS 'A project''s name, project/run, or a checkpoint''s id. It may be gone.';
COMMENT ON COLUMN stale_manifests.awaited_by IS 'For a new checkpoint: the run whose reply waits for this manifest.';
COMMENT ON COLUMN stale_manifests.changed IS 'Since the claim was taken, or since it was last written.';
COMMENT ON COLUMN stale_manifests.claim IS 'Names the one writer. An old claim may be taken over.';
COMMENT ON COLUMN stale_manifests.doubted_at IS
    'A write failed or was taken over, and may yet land on top of a later one: it is written once more, some time after.';

-- A rebuild copies from the store, and sets ckptd.rebuilding so as not to write it all back.
CREATE FUNCTION mark_manifest_stale(of_kind text, of_name text, new_in_run int8 DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF of_name IS NULL OR current_setting('ckptd.rebuilding', true) = 'on' THEN
        RETURN;
    END IF;
    -- Even when it changes nothing this locks the row, so nobody claims it before the caller commits.
    INSERT INTO stale_manifests AS s (kind, name, awaited_by) VALUES (of_kind, of_name, new_in_run)
    ON CONFLICT (kind, name) DO UPDATE
        SET changed = true, due_at = least(s.due_at, now()), awaited_by = coalesce(new_in_run, s.awaited_by)
        WHERE NOT s.changed OR new_in_run IS NOT NULL;
END $$;

CREATE FUNCTION project_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mark_manifest_stale('project', NEW.name);
    RETURN NULL;
END $$;
CREATE TRIGGER manifest AFTER INSERT OR UPDATE OF config, notes, status, best, keep, allow_nan, quota_bytes ON projects
    FOR EACH ROW EXECUTE FUNCTION project_changed();

CREATE FUNCTION run_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mark_manifest_stale('run', p.name || '/' || coalesce(NEW.name, OLD.name))
    FROM projects p WHERE p.id = coalesce(NEW.project_id, OLD.project_id);
    RETURN NULL;
END $$;
CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE OF config, notes, status, best, keep, allow_nan, trashed_at
    ON runs FOR EACH ROW EXECUTE FUNCTION run_changed();

CREATE FUNCTION attempt_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW IS DISTINCT FROM OLD THEN
        PERFORM mark_manifest_stale('run', p.name || '/' || r.name)
        FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id = NEW.run_id;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER manifest AFTER INSERT OR UPDATE ON attempts FOR EACH ROW EXECUTE FUNCTION attempt_changed();

CREATE FUNCTION checkpoint_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mark_manifest_stale('checkpoint', coalesce(NEW.id, OLD.id), CASE WHEN OLD.id IS NULL THEN NEW.run_id END);
    RETURN NULL;
END $$;
CREATE TRIGGER manifest AFTER INSERT OR DELETE
    OR UPDATE OF id, state, kind, placed, abandoned, restored, nan, sent_tags, meta, found, trashed_at, trash_cause
    ON checkpoints FOR EACH ROW EXECUTE FUNCTION checkpoint_changed();

CREATE FUNCTION checkpoint_detail_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW IS DISTINCT FROM OLD THEN
        PERFORM mark_manifest_stale('checkpoint', id) FROM checkpoints WHERE pk IN (NEW.checkpoint_pk, OLD.checkpoint_pk);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER manifest AFTER INSERT OR UPDATE OR DELETE ON tags
    FOR EACH ROW EXECUTE FUNCTION checkpoint_detail_changed();
CREATE TRIGGER manifest AFTER INSERT OR UPDATE OR DELETE ON checkpoint_metrics
    FOR EACH ROW EXECUTE FUNCTION checkpoint_detail_changed();

CREATE VIEW manifest_subjects AS
    SELECT 'project' AS kind, name FROM projects
    UNION ALL
    SELECT 'run', p.name || '/' || r.name FROM runs r JOIN projects p ON p.id = r.project_id
    UNION ALL
    SELECT 'checkpoint', id FROM checkpoints WHERE id IS NOT NULL;
COMMENT ON VIEW manifest_subjects IS 'Everything that has a manifest.';

INSERT INTO stale_manifests (kind, name) SELECT kind, name FROM manifest_subjects;
