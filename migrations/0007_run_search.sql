-- What `q=` looks through. A table of its own, so that a search reads short rows that logging never rewrites.

CREATE TABLE run_texts (
    run_id int8 PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    folded text COLLATE "C" NOT NULL
);
COMMENT ON COLUMN run_texts.folded IS '"project/run", a line end and the notes, in lower case; kept by a trigger.';

CREATE FUNCTION run_text(run runs) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT lower(concat(name, '/', run.name, E'\n', run.notes) COLLATE "default") FROM projects WHERE id = run.project_id
$$;

CREATE FUNCTION keep_run_text() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' OR NEW.notes IS DISTINCT FROM OLD.notes THEN
        INSERT INTO run_texts VALUES (NEW.id, run_text(NEW)) ON CONFLICT (run_id) DO UPDATE SET folded = excluded.folded;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_text AFTER INSERT OR UPDATE OF notes ON runs FOR EACH ROW EXECUTE FUNCTION keep_run_text();

INSERT INTO run_texts SELECT id, run_text(runs) FROM runs;
