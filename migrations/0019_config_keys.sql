-- What `where=config.KEY…` looks through. Each config is flattened into dotted keys, which are dealt out to 16 parts. A
-- condition then reads one short row for each run, however large the configs are, and parses no JSON.

CREATE TABLE run_config_parts (
    run_id     int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    project_id int8 NOT NULL,
    part       int4 NOT NULL,
    members    jsonb NOT NULL,
    PRIMARY KEY (run_id, part)
) WITH (toast_tuple_target = 8160);
CREATE INDEX run_config_parts_by_part ON run_config_parts (part, project_id);
COMMENT ON TABLE run_config_parts IS 'config_parts() of each run''s own config; kept by a trigger.';

CREATE TABLE project_config_parts (
    project_id int8 NOT NULL REFERENCES projects ON DELETE CASCADE,
    part       int4 NOT NULL,
    members    jsonb NOT NULL,
    PRIMARY KEY (project_id, part)
) WITH (toast_tuple_target = 8160);
COMMENT ON TABLE project_config_parts IS 'config_parts() of each project''s config; kept by a trigger.';

CREATE FUNCTION config_part(key text) RETURNS int4 LANGUAGE sql IMMUTABLE AS $$
    SELECT get_byte(sha256(convert_to(key, 'UTF8')), 0) % 16
$$;

-- A condition has at most 1,024 bytes, so the start of a longer string compares as the whole does. An object, and a list
-- or number that is too long to be asked for, become {}, which is present but equals nothing.
CREATE FUNCTION config_value(value json) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN json_typeof(value) = 'object' THEN '{}'
                WHEN octet_length(value::text) <= 4096 THEN value::jsonb
                WHEN json_typeof(value) = 'string' THEN to_jsonb(left(value #>> '{}', 1024))
                ELSE '{}' END
$$;

-- The walk goes level by level, and its limits bound the work that one config can cause. Where two members spell the same
-- key, the first that the walk meets is aggregated last, and so counts.
CREATE FUNCTION config_parts(config json) RETURNS TABLE (part int4, members jsonb) LANGUAGE sql STABLE AS $$
    WITH RECURSIVE walk (key, value, depth) AS (
        SELECT key, value, 1 FROM json_each(config) WHERE json_typeof(config) = 'object' AND octet_length(key) <= 256
        UNION ALL
        SELECT w.key || '.' || m.key, m.value, w.depth + 1 FROM walk w, json_each(w.value) m
        WHERE json_typeof(w.value) = 'object' AND w.depth < 16 AND octet_length(w.key) + octet_length(m.key) < 256)
    SELECT config_part(key), jsonb_object_agg(key, value ORDER BY place DESC)
    FROM (SELECT key, config_value(value) AS value, row_number() OVER () AS place FROM walk LIMIT 100000) flat GROUP BY 1
$$;

CREATE FUNCTION keep_config_parts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'runs' THEN
        DELETE FROM run_config_parts WHERE run_id = NEW.id;
        INSERT INTO run_config_parts SELECT NEW.id, NEW.project_id, * FROM config_parts(NEW.config);
    ELSE
        DELETE FROM project_config_parts WHERE project_id = NEW.id;
        INSERT INTO project_config_parts SELECT NEW.id, * FROM config_parts(NEW.config);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER config_came AFTER INSERT ON runs
    FOR EACH ROW WHEN (NEW.config IS NOT NULL) EXECUTE FUNCTION keep_config_parts();
CREATE TRIGGER config_changed AFTER UPDATE OF config, project_id ON runs
    FOR EACH ROW WHEN (NEW.config::text IS DISTINCT FROM OLD.config::text OR NEW.project_id <> OLD.project_id)
    EXECUTE FUNCTION keep_config_parts();
CREATE TRIGGER config_came AFTER INSERT ON projects
    FOR EACH ROW WHEN (NEW.config IS NOT NULL) EXECUTE FUNCTION keep_config_parts();
CREATE TRIGGER config_changed AFTER UPDATE OF config ON projects
    FOR EACH ROW WHEN (NEW.config::text IS DISTINCT FROM OLD.config::text) EXECUTE FUNCTION keep_config_parts();

INSERT INTO run_config_parts SELECT r.id, r.project_id, c.* FROM runs r, config_parts(r.config) c;
INSERT INTO project_config_parts SELECT p.id, c.* FROM projects p, config_parts(p.config) c;
