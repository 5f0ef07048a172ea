-- Versioned runs, lineage, protected tags and their history, former names, and deleted projects.
--
-- A link names an ancestor: {relation, project, run, id, step, saved_by, created_at} for a checkpoint, or
-- {relation, repo, revision, commit} for a repo of the Hub. Links are copies, so they outlive what they name.

ALTER TABLE projects
    ADD COLUMN protected_tags text[] NOT NULL DEFAULT '{}',
    ADD COLUMN deleted_at     timestamptz;
COMMENT ON TABLE projects IS 'A name that has a row here, deleted or not, is never asked of the Hub.';
COMMENT ON COLUMN projects.deleted_at IS 'While it is set, every run of the project is in the trash.';

ALTER TABLE runs
    ADD COLUMN last_version  int8,
    ADD COLUMN versions_from int8,
    ADD COLUMN parent        json,
    ADD COLUMN ancestors     json,
    ADD COLUMN renamed_at    timestamptz,
    ADD CHECK ((last_version IS NULL) = (versions_from IS NULL));
COMMENT ON COLUMN runs.last_version IS 'The highest that was ever given out. NULL: the run trains.';
COMMENT ON COLUMN runs.versions_from IS 'Its highest step when it became versioned.';
COMMENT ON COLUMN runs.ancestors IS 'The links that come after `parent`, nearest first.';

ALTER TABLE checkpoints
    ADD COLUMN source    json,
    ADD COLUMN ancestors json;
COMMENT ON COLUMN checkpoints.source IS 'The link to what it was promoted or released from.';
COMMENT ON COLUMN checkpoints.ancestors IS 'The links that come after `source`, nearest first.';

-- Both hold JSON, but as text: a trigger compares whole rows of this table, and json cannot be compared.
ALTER TABLE attempts
    ADD COLUMN init    text,
    ADD COLUMN init_id text COLLATE "C" GENERATED ALWAYS AS (init::json ->> 'id') STORED,
    ADD COLUMN context text;
CREATE INDEX attempts_by_init ON attempts (init_id) WHERE init_id IS NOT NULL;
COMMENT ON COLUMN attempts.init IS 'The link to what it starts from, with the locator that was sent as `asked`.';

CREATE TABLE former_names (
    project_id int8 NOT NULL,
    name       text COLLATE "C" NOT NULL,
    run_id     int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (project_id, name)
);
CREATE INDEX former_names_by_run ON former_names (run_id);

CREATE TABLE tag_moves (
    run_id    int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    tag       text COLLATE "C" NOT NULL,
    number    int8 GENERATED ALWAYS AS IDENTITY,
    at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor     text NOT NULL,
    cause     text NOT NULL,
    from_id   text COLLATE "C",
    from_step int8,
    to_id     text COLLATE "C",
    to_step   int8,
    PRIMARY KEY (run_id, tag, number)
);

INSERT INTO tag_moves (run_id, tag, at, actor, cause, from_id, from_step, to_id, to_step)
SELECT run_id, tag, at, actor, action, CASE WHEN puts THEN lag(to_id) OVER moves ELSE checkpoint_id END,
    CASE WHEN puts THEN lag(to_step) OVER moves ELSE step END, to_id, to_step
FROM (SELECT e.*, r.id AS run_id, e.detail AS tag, e.action = 'tagged' AS puts,
          CASE e.action WHEN 'tagged' THEN e.checkpoint_id END AS to_id,
          CASE e.action WHEN 'tagged' THEN e.step END AS to_step
      FROM events e JOIN projects p ON p.name = e.project JOIN runs r ON r.project_id = p.id AND r.name = e.run
      WHERE e.action IN ('tagged', 'untagged') AND e.at >= r.created_at) e
WINDOW moves AS (PARTITION BY run_id, tag ORDER BY id) ORDER BY id;

CREATE TRIGGER manifest_marks AFTER UPDATE OF protected_tags, deleted_at ON projects
    FOR EACH ROW EXECUTE FUNCTION project_changed();
CREATE TRIGGER manifest_marks AFTER UPDATE OF last_version, parent ON runs FOR EACH ROW EXECUTE FUNCTION run_changed();

CREATE FUNCTION project_removed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mark_manifest_stale('project', OLD.name);
    RETURN NULL;
END $$;
CREATE TRIGGER manifest_gone AFTER DELETE ON projects FOR EACH ROW EXECUTE FUNCTION project_removed();

CREATE TRIGGER usage_versioned AFTER UPDATE OF versions_from ON runs
    FOR EACH ROW WHEN (OLD.versions_from IS DISTINCT FROM NEW.versions_from) EXECUTE FUNCTION note_policy_usage();

-- Whatever knows a run by its name follows a rename. The reply waits for the run's own manifest, by which a rebuild
-- finds the checkpoints whose manifests still have the old name.
CREATE FUNCTION run_renamed() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    owner text := (SELECT name FROM projects WHERE id = NEW.project_id);
BEGIN
    DELETE FROM former_names WHERE project_id = NEW.project_id AND name = NEW.name;
    INSERT INTO former_names VALUES (NEW.project_id, OLD.name, NEW.id);
    UPDATE run_texts SET folded = run_text(NEW) WHERE run_id = NEW.id;
    UPDATE events SET run = NEW.name WHERE project = owner AND run = OLD.name AND at >= NEW.created_at;
    DELETE FROM alerts WHERE project = owner AND run = NEW.name;
    UPDATE alerts SET run = NEW.name WHERE project = owner AND run = OLD.name;
    PERFORM mark_manifest_stale('run', owner || '/' || NEW.name, NEW.id);
    PERFORM mark_manifest_stale('run', owner || '/' || OLD.name);
    PERFORM mark_manifest_stale('checkpoint', id) FROM checkpoints WHERE run_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER renamed AFTER UPDATE OF name ON runs
    FOR EACH ROW WHEN (OLD.name <> NEW.name) EXECUTE FUNCTION run_renamed();
