


SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;


CREATE FUNCTION public.attempt_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW IS DISTINCT FROM OLD THEN
        PERFORM mark_manifest_stale('run', p.name || '/' || r.name)
        FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id = NEW.run_id;
    END IF;
    RETURN NULL;
END $$;



CREATE FUNCTION public.branch_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM mark_manifest_stale('run', p.name || '/' || r.name, r.id)
    FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id = coalesce(NEW.run_id, OLD.run_id);
    RETURN NULL;
END $$;



CREATE FUNCTION public.checkpoint_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM mark_manifest_stale('checkpoint', coalesce(NEW.id, OLD.id), CASE WHEN OLD.id IS NULL THEN NEW.run_id END);
    RETURN NULL;
END $$;



CREATE FUNCTION public.checkpoint_detail_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW IS DISTINCT FROM OLD THEN
        PERFORM mark_manifest_stale('checkpoint', id) FROM checkpoints WHERE pk IN (NEW.checkpoint_pk, OLD.checkpoint_pk);
    END IF;
    RETURN NULL;
END $$;



CREATE FUNCTION public.claim_queue(of_project bigint, of_run bigint, of_metric text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    queue claim_queues;
BEGIN
    SELECT * INTO queue FROM claim_queues WHERE (project_id, run_id, metric) = (of_project, of_run, of_metric);
    IF queue.asked_at > now() - interval '1 day' THEN
        RETURN queue.id;
    END IF;
    UPDATE claim_queues SET asked_at = now() WHERE id = queue.id;
    IF FOUND THEN
        RETURN queue.id;
    END IF;
    PERFORM pg_advisory_xact_lock(1, of_project::int4);
    SELECT * INTO queue FROM claim_queues WHERE (project_id, run_id, metric) = (of_project, of_run, of_metric);
    IF FOUND THEN
        RETURN queue.id;
    END IF;
    INSERT INTO claim_queues (project_id, run_id, metric) VALUES (of_project, of_run, of_metric) RETURNING * INTO queue;
    INSERT INTO unscored SELECT w.* FROM runs r JOIN queue_candidates w ON w.run_id = r.id AND w.queue_id = queue.id,
        LATERAL (SELECT FROM checkpoints WHERE pk = w.checkpoint_pk FOR KEY SHARE) still_there
    WHERE r.project_id = of_project AND of_run IN (0, r.id);
    DELETE FROM claim_queues WHERE project_id = of_project AND asked_at < now() - interval '7 days';
    RETURN queue.id;
END $$;



CREATE FUNCTION public.config_part(key text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT get_byte(sha256(convert_to(key, 'UTF8')), 0) % 16
$$;



CREATE FUNCTION public.config_parts(config json) RETURNS TABLE(part integer, members jsonb)
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE walk (key, value, depth) AS (
        SELECT key, value, 1 FROM json_each(config) WHERE json_typeof(config) = 'object' AND octet_length(key) <= 256
        UNION ALL
        SELECT w.key || '.' || m.key, m.value, w.depth + 1 FROM walk w, json_each(w.value) m
        WHERE json_typeof(w.value) = 'object' AND w.depth < 16 AND octet_length(w.key) + octet_length(m.key) < 256)
    SELECT config_part(key), jsonb_object_agg(key, value ORDER BY place DESC)
    FROM (SELECT key, config_value(value) AS value, row_number() OVER () AS place FROM walk LIMIT 100000) flat GROUP BY 1
$$;



CREATE FUNCTION public.config_value(value json) RETURNS jsonb
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN json_typeof(value) = 'object' THEN '{}'
                WHEN octet_length(value::text) <= 4096 THEN value::jsonb
                WHEN json_typeof(value) = 'string' THEN to_jsonb(left(value #>> '{}', 1024))
                ELSE '{}' END
$$;



CREATE FUNCTION public.count_kept_checkpoints() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    change record;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        FOR change IN SELECT run_id, sum(sign) AS count, sum(sign * size) AS bytes
            FROM (SELECT run_id, size, -1 AS sign FROM gone WHERE state = 'complete' UNION ALL
                  SELECT run_id, size, 1 FROM changed WHERE state = 'complete') c
            GROUP BY run_id HAVING (sum(sign), sum(sign * size)) <> (0, 0)
        LOOP
            UPDATE runs SET kept_count = kept_count + change.count, kept_bytes = kept_bytes + change.bytes
            WHERE id = change.run_id;
        END LOOP;
        RETURN NULL;
    END IF;
    FOR change IN SELECT run_id, count(*), sum(size) AS bytes, TG_ARGV[0]::int AS sign FROM changed
        WHERE state = 'complete' GROUP BY run_id
    LOOP
        UPDATE runs SET kept_count = kept_count + change.sign * change.count,
            kept_bytes = kept_bytes + change.sign * change.bytes WHERE id = change.run_id;
    END LOOP;
    RETURN NULL;
END $$;



CREATE FUNCTION public.count_project_bytes() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    change record;
    free_row tid;
BEGIN
    FOR change IN SELECT owner, TG_ARGV[0]::int * sum((SELECT size FROM blobs WHERE id = blob_id)) AS bytes
        FROM changed WHERE owner LIKE 'project:%' GROUP BY owner
    LOOP
        SELECT ctid INTO free_row FROM project_bytes WHERE owner = change.owner LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE project_bytes SET bytes = bytes + change.bytes WHERE ctid = free_row;
        ELSE
            INSERT INTO project_bytes VALUES (change.owner, change.bytes);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;



CREATE FUNCTION public.database_home() RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    cluster_id text := '?';
    timeline   text := '?';
BEGIN
    BEGIN
        cluster_id := (SELECT system_identifier FROM pg_control_system());
    EXCEPTION WHEN OTHERS THEN NULL;
    END;
    BEGIN
        timeline := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    EXCEPTION WHEN OTHERS THEN
        BEGIN
            -- The same number, but after a promotion it changes only with the next checkpoint.
            timeline := (SELECT lpad(upper(to_hex(timeline_id)), 8, '0') FROM pg_control_checkpoint());
        EXCEPTION WHEN OTHERS THEN NULL;
        END;
    END;
    RETURN concat_ws('/', cluster_id, (SELECT oid FROM pg_database WHERE datname = current_database()),
                     'registry'::text::regclass::oid, timeline);
END $$;



CREATE FUNCTION public.event_clock() RETURNS bigint
    LANGUAGE sql
    AS $$
    SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8
$$;



CREATE FUNCTION public.judge_again() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_TABLE_NAME = 'tags' THEN
        UPDATE checkpoints SET lasts = 0 WHERE pk = OLD.checkpoint_pk AND lasts > 0;
    ELSE
        NEW.lasts = 0;
    END IF;
    RETURN NEW;
END $$;



CREATE FUNCTION public.keep_config_parts() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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



CREATE FUNCTION public.keep_run_text() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'INSERT' OR NEW.notes IS DISTINCT FROM OLD.notes THEN
        INSERT INTO run_texts VALUES (NEW.id, run_text(NEW)) ON CONFLICT (run_id) DO UPDATE SET folded = excluded.folded;
    END IF;
    RETURN NULL;
END $$;



CREATE FUNCTION public.lock_usage() RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '300ms'
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(504397391717);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;



CREATE FUNCTION public.mark_manifest_stale(of_kind text, of_name text, new_in_run bigint DEFAULT NULL::bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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



CREATE FUNCTION public.metrics_came_or_went() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    owner record;
BEGIN
    FOR owner IN SELECT DISTINCT project_id, checkpoint_pk FROM changed LOOP
        UPDATE checkpoints SET lasts = 0 WHERE pk = owner.checkpoint_pk AND lasts > 0;
        PERFORM queue_checkpoint(owner.project_id, owner.checkpoint_pk);
    END LOOP;
    RETURN NULL;
END $$;



CREATE FUNCTION public.note_checkpoint_usage() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO usage_changes (owner, run_id, checkpoint_pk, files)
    SELECT 'project:' || name, coalesce(NEW.run_id, OLD.run_id), coalesce(NEW.pk, OLD.pk),
           coalesce(NEW.file_count, OLD.file_count)
    FROM projects WHERE id = coalesce(NEW.project_id, OLD.project_id);
    RETURN NULL;
END $$;



CREATE FUNCTION public.note_owner_usage() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO usage_changes (owner, files, blob_ids) SELECT owner, count(*), array_agg(blob_id) FROM changed
    WHERE owner LIKE 'project:%' OR owner LIKE 'mirror:%' GROUP BY owner;
    RETURN NULL;
END $$;



CREATE FUNCTION public.note_policy_usage() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_TABLE_NAME = 'runs' THEN
        INSERT INTO usage_changes (owner, run_id) SELECT 'project:' || name, NEW.id FROM projects WHERE id = NEW.project_id;
    ELSE
        INSERT INTO usage_changes (owner, run_id)
        SELECT 'project:' || NEW.name, id FROM runs WHERE project_id = NEW.id AND keep IS NULL;
    END IF;
    RETURN NULL;
END $$;



CREATE FUNCTION public.note_related_usage() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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



CREATE FUNCTION public.number_event() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(111559182283891); -- "events" in ASCII
    UPDATE events SET id = greatest((SELECT max(id) + 1 FROM events), event_clock()) WHERE id = NEW.id;
    PERFORM pg_notify('ckptd_events', concat(NEW.project, '/', NEW.run, '/', NEW.action));
    RETURN NULL;
END $$;



CREATE FUNCTION public.place_checkpoint_metric() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    SELECT attempt_id, step INTO NEW.at_attempt_id, NEW.at_step FROM checkpoints WHERE pk = NEW.checkpoint_pk;
    RETURN NEW;
END $$;



CREATE FUNCTION public.project_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM mark_manifest_stale('project', NEW.name);
    RETURN NULL;
END $$;



CREATE FUNCTION public.project_removed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM mark_manifest_stale('project', OLD.name);
    RETURN NULL;
END $$;



CREATE FUNCTION public.queue_checkpoint(of_project bigint, of_pk bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1, of_project::int4);
    IF EXISTS (SELECT FROM claim_queues WHERE project_id = of_project) THEN
        DELETE FROM unscored WHERE checkpoint_pk = of_pk;
        INSERT INTO unscored SELECT * FROM queue_candidates WHERE checkpoint_pk = of_pk;
    END IF;
END $$;



CREATE FUNCTION public.requeue() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM queue_checkpoint(NEW.project_id, NEW.pk);
    RETURN NULL;
END $$;



CREATE FUNCTION public.run_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM mark_manifest_stale('run', p.name || '/' || coalesce(NEW.name, OLD.name))
    FROM projects p WHERE p.id = coalesce(NEW.project_id, OLD.project_id);
    RETURN NULL;
END $$;



CREATE FUNCTION public.run_renamed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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


SET default_tablespace = '';

SET default_table_access_method = heap;


CREATE TABLE public.runs (
    id bigint NOT NULL,
    project_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    config json,
    notes text,
    status text,
    best json,
    keep json,
    allow_nan boolean,
    kept_count bigint DEFAULT 0 NOT NULL,
    kept_bytes bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    trashed_at timestamp with time zone,
    stall_after_s json,
    judged_under text,
    last_version bigint,
    versions_from bigint,
    parent json,
    ancestors json,
    renamed_at timestamp with time zone,
    CONSTRAINT runs_check CHECK (((last_version IS NULL) = (versions_from IS NULL)))
);



COMMENT ON COLUMN public.runs.keep IS 'NULL, here and in the other settings, means the project''s value.';



COMMENT ON COLUMN public.runs.kept_count IS 'Its complete checkpoints, and their size in kept_bytes; kept by a trigger.';



COMMENT ON COLUMN public.runs.judged_under IS 'The settings for which checkpoints.lasts holds.';



COMMENT ON COLUMN public.runs.last_version IS 'The highest that was ever given out. NULL: the run trains.';



COMMENT ON COLUMN public.runs.versions_from IS 'Its highest step when it became versioned.';



COMMENT ON COLUMN public.runs.ancestors IS 'The links that come after `parent`, nearest first.';



CREATE FUNCTION public.run_text(run public.runs) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT lower(concat(name, '/', run.name, E'\n', run.notes) COLLATE "default") FROM projects WHERE id = run.project_id
$$;



CREATE FUNCTION public.wake_claims() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    CASE TG_TABLE_NAME
    WHEN 'checkpoints' THEN
        PERFORM wake_claims_of_run(NEW.run_id, '');
    WHEN 'runs' THEN
        PERFORM wake_claims_of_run(NEW.id, '');
    WHEN 'leases' THEN
        PERFORM wake_claims_of_run(run_id, OLD.metric) FROM checkpoints WHERE pk = OLD.checkpoint_pk;
    WHEN 'checkpoint_metrics' THEN
        PERFORM wake_claims_of_run(run_id, OLD.name) FROM checkpoints WHERE pk = OLD.checkpoint_pk;
    WHEN 'projects' THEN
        PERFORM pg_notify('ckptd_claims', NEW.name || '//');
    WHEN 'blobs' THEN
        PERFORM pg_notify('ckptd_claims', '//');
    END CASE;
    RETURN NULL;
END $$;



CREATE FUNCTION public.wake_claims_of_run(of_run bigint, of_metric text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('ckptd_claims', concat(p.name, '/', r.name, '/', of_metric))
    FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id = of_run;
END $$;



CREATE FUNCTION public.wake_couriers() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_notify('ckptd_webhooks', '//');
    RETURN NULL;
END $$;



CREATE TABLE public.heartbeats (
    attempt_id bigint NOT NULL,
    run_id bigint NOT NULL,
    beat_at timestamp with time zone NOT NULL,
    lost_at timestamp with time zone NOT NULL,
    step bigint NOT NULL,
    stepped_at timestamp with time zone NOT NULL,
    noted text NOT NULL,
    CONSTRAINT heartbeats_noted_check CHECK ((noted = ANY (ARRAY['running'::text, 'stalled'::text, 'lost'::text, 'ended'::text])))
)
WITH (fillfactor='70');



COMMENT ON TABLE public.heartbeats IS 'Attempts that have sent a heartbeat, until a later one displaces them for good.';



COMMENT ON COLUMN public.heartbeats.step IS 'The highest that it has logged or saved, or -1; stepped_at is when that rose.';



COMMENT ON COLUMN public.heartbeats.noted IS 'Its activity when it was last looked at, so that a change is reported once.';



CREATE TABLE public.projects (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    config json,
    notes text,
    status text,
    best json,
    keep json,
    allow_nan boolean,
    quota_bytes bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    quota_ceiling_bytes bigint,
    stall_after_s json,
    protected_tags text[] DEFAULT '{}'::text[] NOT NULL,
    deleted_at timestamp with time zone,
    CONSTRAINT projects_quota_bytes_check CHECK ((quota_bytes >= 0)),
    CONSTRAINT projects_quota_ceiling_bytes_check CHECK ((quota_ceiling_bytes >= 0))
);



COMMENT ON TABLE public.projects IS 'A name that has a row here, deleted or not, is never asked of the Hub.';



COMMENT ON COLUMN public.projects.quota_ceiling_bytes IS 'The quota that an admin of all projects last set. An admin of only some may set none higher.';



COMMENT ON COLUMN public.projects.deleted_at IS 'While it is set, every run of the project is in the trash.';



CREATE VIEW public.activities AS
 SELECT h.attempt_id,
    h.run_id,
    h.beat_at,
    h.lost_at,
    h.step,
    h.stepped_at,
    h.noted,
        CASE
            WHEN (h.noted = 'ended'::text) THEN 'ended'::text
            WHEN (h.lost_at < statement_timestamp()) THEN 'lost'::text
            WHEN ((h.stepped_at + ('00:00:01'::interval * ( SELECT ((COALESCE(r.stall_after_s, ( SELECT projects.stall_after_s
                       FROM public.projects
                      WHERE (projects.id = r.project_id))))::text)::double precision AS "coalesce"
               FROM public.runs r
              WHERE (r.id = h.run_id)))) < statement_timestamp()) THEN 'stalled'::text
            ELSE 'running'::text
        END AS activity,
    ((h.noted <> 'ended'::text) AND (h.lost_at >= statement_timestamp())) AS alive
   FROM public.heartbeats h;



CREATE TABLE public.alerts (
    project text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL,
    told_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);



COMMENT ON TABLE public.alerts IS 'What an event has reported and is still so. `run` is empty for what concerns a project.';



CREATE TABLE public.attempts (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    declared boolean DEFAULT false NOT NULL,
    resume_ref text,
    resume_id text COLLATE pg_catalog."C",
    resume_attempt_id bigint,
    resume_step bigint,
    saved boolean DEFAULT false NOT NULL,
    opened_at timestamp with time zone DEFAULT now() NOT NULL,
    aside boolean DEFAULT false NOT NULL,
    beside_id bigint,
    took_over boolean DEFAULT false NOT NULL,
    gave_back boolean DEFAULT false NOT NULL,
    ended text,
    job text,
    restarts bigint[],
    weights_only boolean DEFAULT false NOT NULL,
    init text,
    init_id text GENERATED ALWAYS AS (((init)::json ->> 'id'::text)) STORED COLLATE pg_catalog."C",
    context text,
    rewind boolean DEFAULT false NOT NULL,
    CONSTRAINT attempts_ended_check CHECK ((ended = ANY (ARRAY['finished'::text, 'failed'::text])))
);



COMMENT ON COLUMN public.attempts.id IS 'Drawn when the attempt''s first request began, so it orders the run''s attempts.';



COMMENT ON COLUMN public.attempts.declared IS 'Opened by PUT, not by a first write: its resume point is settled.';



COMMENT ON COLUMN public.attempts.resume_ref IS 'The `from` that it was opened with, if any.';



COMMENT ON COLUMN public.attempts.resume_step IS 'Older attempts'' checkpoints past this step, or after resume_attempt_id, are abandoned; -1 for a fresh start.';



COMMENT ON COLUMN public.attempts.saved IS 'It has completed a checkpoint.';



COMMENT ON COLUMN public.attempts.aside IS 'All that it has saved is an extra or a visitor''s.';



COMMENT ON COLUMN public.attempts.beside_id IS 'The opened attempt that was running when this one last wrote from the side.';



COMMENT ON COLUMN public.attempts.gave_back IS 'It only looked, while the attempt before it went on. It abandons nothing.';



COMMENT ON COLUMN public.attempts.job IS 'What its launcher calls the job; `restarts` are the launcher''s counts.';



COMMENT ON COLUMN public.attempts.weights_only IS 'It starts from its resume point''s weights, with a new optimizer.';



COMMENT ON COLUMN public.attempts.init IS 'The link to what it starts from, with the locator that was sent as `asked`.';



COMMENT ON COLUMN public.attempts.rewind IS 'Its `from` went back from what a plain restart would have loaded, or took back what was abandoned.';



ALTER TABLE public.attempts ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.attempts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.blob_holds (
    hold bigint NOT NULL,
    blob_id bigint NOT NULL,
    lease_id bigint NOT NULL
);



COMMENT ON TABLE public.blob_holds IS 'Blobs that a running request is gathering. GC drops the holds of a lease that is gone.';



CREATE TABLE public.blob_owners (
    owner text NOT NULL COLLATE pg_catalog."C",
    blob_id bigint NOT NULL,
    touched_at timestamp with time zone DEFAULT now() NOT NULL,
    promised_at timestamp with time zone
);



COMMENT ON TABLE public.blob_owners IS 'The projects and mirrored repos that have supplied all bytes of a blob.';



COMMENT ON COLUMN public.blob_owners.touched_at IS 'Last uploaded or looked up: safe for the draft TTL, unless space is short.';



COMMENT ON COLUMN public.blob_owners.promised_at IS 'Reported stored and not used since: safe for the draft TTL even when space is short.';



CREATE TABLE public.files (
    checkpoint_pk bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    blob_id bigint NOT NULL,
    checked boolean NOT NULL
);



COMMENT ON COLUMN public.files.checked IS 'False if sent with check=0: the blob''s report does not count here.';



CREATE TABLE public.mirror_files (
    repo_id bigint NOT NULL,
    etag text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    blob_id bigint NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);



CREATE TABLE public.push_paths (
    push_id bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    committed boolean DEFAULT false NOT NULL,
    owner text COLLATE pg_catalog."C",
    blob_id bigint
);



COMMENT ON COLUMN public.push_paths.committed IS 'False while it is only announced. True with no blob: it is to be deleted.';



CREATE VIEW public.blob_references AS
 SELECT files.owner,
    files.blob_id
   FROM public.files
UNION ALL
 SELECT mirror_files.owner,
    mirror_files.blob_id
   FROM public.mirror_files
UNION ALL
 SELECT push_paths.owner,
    push_paths.blob_id
   FROM public.push_paths
  WHERE (push_paths.blob_id IS NOT NULL);



CREATE TABLE public.blobs (
    id bigint NOT NULL,
    sha256 bytea NOT NULL,
    size bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    format smallint NOT NULL,
    report json,
    damaged_at timestamp with time zone,
    damage text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT blobs_sha256_check CHECK ((length(sha256) = 32)),
    CONSTRAINT blobs_size_check CHECK ((size >= 0))
);



COMMENT ON COLUMN public.blobs.key IS 'Where the store keeps this copy. Never reused; healing gives the row a new one.';



COMMENT ON COLUMN public.blobs.format IS 'How the bytes and their block checksums are laid out.';



COMMENT ON COLUMN public.blobs.report IS 'What was found inside; NULL if nobody has looked.';



COMMENT ON COLUMN public.blobs.damage IS 'What was wrong when damaged_at was set.';



ALTER TABLE public.blobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.blobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.block_sums (
    key text NOT NULL COLLATE pg_catalog."C",
    page integer NOT NULL,
    sums bytea NOT NULL
);
ALTER TABLE ONLY public.block_sums ALTER COLUMN sums SET STORAGE EXTERNAL;



COMMENT ON TABLE public.block_sums IS 'Format 1: a big-endian XXH3-64 for each 256 KiB, 4096 to a page. They go when their key leaves loose_keys for good.';



CREATE TABLE public.branches (
    run_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    head_id text COLLATE pg_catalog."C"
);



COMMENT ON TABLE public.branches IS 'Of a versioned run, apart from main. Their own commits are extras.';



COMMENT ON COLUMN public.branches.head_id IS 'A checkpoint of the run; NULL for the empty first commit.';



CREATE TABLE public.checkpoint_metrics (
    checkpoint_pk bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    value double precision NOT NULL,
    origin smallint NOT NULL,
    project_id bigint NOT NULL,
    run_id bigint NOT NULL,
    at_attempt_id bigint NOT NULL,
    at_step bigint NOT NULL,
    CONSTRAINT checkpoint_metrics_origin_check CHECK (((origin >= 0) AND (origin <= 2)))
);



COMMENT ON COLUMN public.checkpoint_metrics.origin IS '0 found in a file, 1 a point of the run at this step and attempt, 2 a score. A lower never overwrites a higher.';



COMMENT ON COLUMN public.checkpoint_metrics.at_step IS 'The checkpoint''s, like at_attempt_id, copied by a trigger so that the indexes can break ties for `best`.';



CREATE TABLE public.checkpoints (
    pk bigint NOT NULL,
    id text COLLATE pg_catalog."C",
    project_id bigint NOT NULL,
    run_id bigint NOT NULL,
    attempt_id bigint NOT NULL,
    step bigint NOT NULL,
    state text NOT NULL,
    kind text NOT NULL,
    placed boolean DEFAULT true NOT NULL,
    abandoned boolean DEFAULT false NOT NULL,
    restored boolean DEFAULT false NOT NULL,
    nan boolean DEFAULT false NOT NULL,
    size bigint DEFAULT 0 NOT NULL,
    file_count bigint DEFAULT 0 NOT NULL,
    expected_files bigint,
    world_size bigint,
    replaces boolean DEFAULT false NOT NULL,
    root_pk bigint,
    sent_tags text[] DEFAULT '{}'::text[] NOT NULL,
    meta json,
    found json,
    saved_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    touched_at timestamp with time zone DEFAULT now() NOT NULL,
    read_at timestamp with time zone,
    trashed_at timestamp with time zone,
    trash_cause text,
    doubts json,
    doubt_level smallint DEFAULT 0 NOT NULL,
    shape json,
    visitor boolean DEFAULT false NOT NULL,
    lasts smallint DEFAULT 0 NOT NULL,
    slimming json,
    slimmed_from text COLLATE pg_catalog."C",
    source json,
    ancestors json,
    CONSTRAINT checkpoints_check CHECK (((id IS NULL) = (state = 'draft'::text))),
    CONSTRAINT checkpoints_check1 CHECK (((trashed_at IS NOT NULL) = (state = 'trashed'::text))),
    CONSTRAINT checkpoints_check2 CHECK (((trash_cause IS NOT NULL) = (state = 'trashed'::text))),
    CONSTRAINT checkpoints_id_check CHECK ((id ~ '^[0-9a-f]{40}$'::text)),
    CONSTRAINT checkpoints_kind_check CHECK ((kind = ANY (ARRAY['regular'::text, 'crash'::text, 'extra'::text]))),
    CONSTRAINT checkpoints_state_check CHECK ((state = ANY (ARRAY['draft'::text, 'complete'::text, 'trashed'::text]))),
    CONSTRAINT checkpoints_step_check CHECK ((step >= 0)),
    CONSTRAINT checkpoints_trash_cause_check CHECK ((trash_cause = ANY (ARRAY['deleted'::text, 'retention'::text, 'superseded'::text])))
);



COMMENT ON COLUMN public.checkpoints.id IS 'Names these exact files for good.';



COMMENT ON COLUMN public.checkpoints.placed IS 'False once replaced or appended to: it answers only to its id and its tags.';



COMMENT ON COLUMN public.checkpoints.restored IS 'Brought back from the trash, and so exempt from retention.';



COMMENT ON COLUMN public.checkpoints.expected_files IS 'A draft completes with this many files; NULL: by commit.';



COMMENT ON COLUMN public.checkpoints.replaces IS 'Sent with replace=1.';



COMMENT ON COLUMN public.checkpoints.root_pk IS 'For the result of an append: the checkpoint that the first append grew from.';



COMMENT ON COLUMN public.checkpoints.sent_tags IS 'The tags that its saves asked for, so that a repeat does not move them back.';



COMMENT ON COLUMN public.checkpoints.touched_at IS 'A draft''s last write.';



COMMENT ON COLUMN public.checkpoints.read_at IS 'Its last download, to within a minute.';



COMMENT ON COLUMN public.checkpoints.doubts IS '[{code, message}] about its files; NULL if there are none. A loss that is not finite is told from its metrics.';



COMMENT ON COLUMN public.checkpoints.doubt_level IS 'The gravest: 0 none, 1 too little is known, 3 it diverged or has a new doubt, 4 it has less than an earlier one.';



COMMENT ON COLUMN public.checkpoints.shape IS 'Its size, ranks and roles, which the next save is compared with. NULL if a release without doubts judged it.';



COMMENT ON COLUMN public.checkpoints.visitor IS 'An attempt that nobody opened saved it while an opened one was running.';



COMMENT ON COLUMN public.checkpoints.lasts IS '0: retention must judge it. 1: it stays. 2: it also names the job''s best. 3: it waits for sound saves, to be slimmed.';



COMMENT ON COLUMN public.checkpoints.slimming IS 'NULL unless it is slim: {at, dropped, made, weights_key, weights_etag}, and the whole one''s `files`.';



COMMENT ON COLUMN public.checkpoints.slimmed_from IS 'The whole one''s id, which this row answers for once that is gone.';



COMMENT ON COLUMN public.checkpoints.source IS 'The link to what it was promoted or released from.';



COMMENT ON COLUMN public.checkpoints.ancestors IS 'The links that come after `source`, nearest first.';



ALTER TABLE public.checkpoints ALTER COLUMN pk ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.checkpoints_pk_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.chores (
    name text NOT NULL,
    cursor bigint DEFAULT 0 NOT NULL,
    progress json,
    lease_id bigint,
    report json,
    finished_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON TABLE public.chores IS 'The last report of GC and of scrub, and how far a running pass has come on which lease.';



CREATE TABLE public.claim_queues (
    id bigint NOT NULL,
    project_id bigint NOT NULL,
    run_id bigint NOT NULL,
    metric text NOT NULL COLLATE pg_catalog."C",
    asked_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON TABLE public.claim_queues IS 'What workers have asked for. `run_id` is 0 for a whole project.';



COMMENT ON COLUMN public.claim_queues.asked_at IS 'To within a day.';



ALTER TABLE public.claim_queues ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.claim_queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.curve_chunks (
    curve_id bigint NOT NULL,
    attempt_id bigint NOT NULL,
    first_step bigint NOT NULL,
    first_value double precision NOT NULL,
    last_step bigint NOT NULL,
    last_value double precision NOT NULL,
    min_step bigint,
    min_value double precision,
    max_step bigint,
    max_value double precision,
    odd_step bigint,
    odd_value double precision,
    count integer NOT NULL,
    steps bigint[] NOT NULL,
    vals double precision[] NOT NULL,
    times_us bigint[] NOT NULL,
    CONSTRAINT curve_chunks_count_check CHECK ((count > 0))
)
WITH (fillfactor='85');
ALTER TABLE ONLY public.curve_chunks ALTER COLUMN steps SET COMPRESSION lz4;
ALTER TABLE ONLY public.curve_chunks ALTER COLUMN vals SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.curve_chunks ALTER COLUMN times_us SET COMPRESSION lz4;



COMMENT ON TABLE public.curve_chunks IS 'Points by ascending step. The chunks of one curve and attempt never overlap.';



COMMENT ON COLUMN public.curve_chunks.odd_step IS 'The first point that is NaN or infinite, if any.';



COMMENT ON COLUMN public.curve_chunks.times_us IS 'Unix time in microseconds.';



CREATE TABLE public.curve_spans (
    attempt_id bigint NOT NULL,
    run_id bigint NOT NULL,
    first_step bigint NOT NULL,
    last_step bigint NOT NULL,
    hidden_from bigint,
    tier smallint DEFAULT 1 NOT NULL,
    takes_names boolean DEFAULT false NOT NULL,
    spare boolean DEFAULT false NOT NULL
)
WITH (fillfactor='80');



COMMENT ON TABLE public.curve_spans IS 'The steps at which an attempt has had points or scores, of any metric.';



COMMENT ON COLUMN public.curve_spans.hidden_from IS 'From this step on, none of its points is live.';



COMMENT ON COLUMN public.curve_spans.tier IS 'Who wins a step that two attempts logged: 0 a side process, the newest first; 1 the line of descent; 2 the rest.';



COMMENT ON COLUMN public.curve_spans.takes_names IS 'It replaces older attempts from first_step on, on its own curves alone.';



COMMENT ON COLUMN public.curve_spans.spare IS 'It shows only on curves that no other kind of attempt has.';



CREATE TABLE public.curves (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    project_id bigint NOT NULL,
    count bigint DEFAULT 0 NOT NULL,
    last_step bigint,
    last_value double precision,
    min_value double precision,
    max_value double precision,
    name text NOT NULL COLLATE pg_catalog."C",
    base_step bigint DEFAULT 0 NOT NULL,
    base_count bigint,
    base_last_step bigint,
    base_last_value double precision,
    base_min_value double precision,
    base_max_value double precision,
    diverged_at timestamp with time zone
)
WITH (fillfactor='45');



COMMENT ON TABLE public.curves IS 'One metric of one run, summarised over the points that no later attempt has replaced.';



COMMENT ON COLUMN public.curves.min_value IS 'Of the finite values, like max_value; NULL if there is none.';



COMMENT ON COLUMN public.curves.base_step IS 'The other base_ columns summarise the live points before this step, unless it is 0.';



COMMENT ON COLUMN public.curves.diverged_at IS 'For a loss whose last value is not finite: since when that is so.';



CREATE VIEW public.curve_layers AS
 SELECT v.run_id,
    v.id AS curve_id,
    s.attempt_id,
    lowest.first_step,
    highest.last_step,
    s.spare,
        CASE s.tier
            WHEN 0 THEN (- s.attempt_id)
            WHEN 1 THEN s.attempt_id
            ELSE (s.attempt_id + ((1)::bigint << 62))
        END AS rank,
    LEAST(s.hidden_from, min(s.first_step) FILTER (WHERE s.takes_names) OVER (curve ORDER BY s.attempt_id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), (
        CASE
            WHEN (s.spare AND bool_or((NOT s.spare)) OVER curve) THEN 0
            ELSE NULL::integer
        END)::bigint) AS hidden_from
   FROM (((public.curves v
     JOIN public.curve_spans s ON ((s.run_id = v.run_id)))
     CROSS JOIN LATERAL ( SELECT curve_chunks.first_step
           FROM public.curve_chunks
          WHERE ((curve_chunks.curve_id = v.id) AND (curve_chunks.attempt_id = s.attempt_id))
          ORDER BY curve_chunks.first_step
         LIMIT 1) lowest)
     CROSS JOIN LATERAL ( SELECT curve_chunks.last_step
           FROM public.curve_chunks
          WHERE ((curve_chunks.curve_id = v.id) AND (curve_chunks.attempt_id = s.attempt_id))
          ORDER BY curve_chunks.first_step DESC
         LIMIT 1) highest)
  WINDOW curve AS (PARTITION BY v.run_id, v.id);



COMMENT ON VIEW public.curve_layers IS 'What each attempt has of each curve. A point is live below hidden_from, unless a lower rank has a live one there.';



CREATE TABLE public.curve_scores (
    attempt_id bigint NOT NULL,
    step bigint NOT NULL,
    curve_id bigint NOT NULL,
    origin smallint NOT NULL,
    hidden_value double precision,
    hidden_time_us bigint
);



COMMENT ON TABLE public.curve_scores IS 'The points in curve_chunks that are a checkpoint''s own, so no other may inherit them.';



COMMENT ON COLUMN public.curve_scores.origin IS 'As in checkpoint_metrics.';



COMMENT ON COLUMN public.curve_scores.hidden_value IS 'What the run logged at this point, if anything.';



ALTER TABLE public.curves ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.curves_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.dismissals (
    run_id bigint NOT NULL,
    code text NOT NULL COLLATE pg_catalog."C",
    up_to timestamp with time zone NOT NULL
);



COMMENT ON TABLE public.dismissals IS 'Trouble with this code is not shown, unless it began after up_to.';



CREATE TABLE public.draft_ranks (
    checkpoint_pk bigint NOT NULL,
    rank bigint NOT NULL
);



COMMENT ON TABLE public.draft_ranks IS 'The ranks that have reported all their files.';



CREATE TABLE public.events (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    project text NOT NULL COLLATE pg_catalog."C",
    run text COLLATE pg_catalog."C",
    actor text NOT NULL,
    action text NOT NULL,
    checkpoint_id text COLLATE pg_catalog."C",
    step bigint,
    detail text,
    data json
);



COMMENT ON TABLE public.events IS 'Who saved, tagged and deleted what. It outlives the things it names.';



COMMENT ON COLUMN public.events.id IS 'Its place in commit order, shown as seq. Until the commit it is a placeholder.';



COMMENT ON COLUMN public.events.project IS 'Empty for an event of the whole registry.';



COMMENT ON COLUMN public.events.data IS 'What the other columns do not say; NULL if there is nothing.';



ALTER TABLE public.events ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.former_names (
    project_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    run_id bigint NOT NULL
);



CREATE TABLE public.leases (
    checkpoint_pk bigint NOT NULL,
    metric text NOT NULL COLLATE pg_catalog."C",
    worker text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    expiries integer DEFAULT 0 NOT NULL
);



CREATE TABLE public.loose_keys (
    key text NOT NULL COLLATE pg_catalog."C",
    lease_id bigint,
    size bigint
);



COMMENT ON TABLE public.loose_keys IS 'Our keys that no blob has: not yet, or no longer. The only ones that GC removes.';



COMMENT ON COLUMN public.loose_keys.lease_id IS 'Who may still publish the key. NULL: it is dead, and stays so.';



COMMENT ON COLUMN public.loose_keys.size IS 'Set if a blob had the key; NULL if its writer may have left staged parts.';



CREATE TABLE public.loose_points (
    number bigint NOT NULL,
    run_id bigint NOT NULL,
    attempt_id bigint NOT NULL,
    count integer NOT NULL,
    curve_ids bigint[] NOT NULL,
    steps bigint[] NOT NULL,
    vals double precision[] NOT NULL,
    times_us bigint[] NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='500');
ALTER TABLE ONLY public.loose_points ALTER COLUMN curve_ids SET COMPRESSION lz4;
ALTER TABLE ONLY public.loose_points ALTER COLUMN steps SET COMPRESSION lz4;
ALTER TABLE ONLY public.loose_points ALTER COLUMN vals SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.loose_points ALTER COLUMN times_us SET COMPRESSION lz4;



ALTER TABLE public.loose_points ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.loose_points_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.lost_drafts (
    attempt_id bigint NOT NULL,
    step bigint NOT NULL
);



COMMENT ON TABLE public.lost_drafts IS 'A draft here expired or was deleted, so a commit must say which files it expects.';



CREATE VIEW public.manifest_subjects AS
 SELECT 'project'::text AS kind,
    projects.name
   FROM public.projects
UNION ALL
 SELECT 'run'::text AS kind,
    ((p.name || '/'::text) || r.name) AS name
   FROM (public.runs r
     JOIN public.projects p ON ((p.id = r.project_id)))
UNION ALL
 SELECT 'checkpoint'::text AS kind,
    checkpoints.id AS name
   FROM public.checkpoints
  WHERE (checkpoints.id IS NOT NULL);



COMMENT ON VIEW public.manifest_subjects IS 'Everything that has a manifest.';



CREATE VIEW public.metric_points AS
 SELECT p.name AS project,
    r.name AS run,
    v.name AS metric,
    a.name AS attempt,
    point.step,
    point.value,
    to_timestamp(((point.time_us)::double precision / ('1000000'::numeric)::double precision)) AS "time",
    (COALESCE((point.step >= k.hidden_from), false) OR (point.step = ANY (k.outranked))) AS replaced
   FROM (((((public.projects p
     JOIN public.runs r ON (((r.project_id = p.id) AND (r.trashed_at IS NULL))))
     JOIN public.curves v ON ((v.run_id = r.id)))
     CROSS JOIN LATERAL ( WITH layers AS MATERIALIZED (
                 SELECT curve_layers.run_id,
                    curve_layers.curve_id,
                    curve_layers.attempt_id,
                    curve_layers.first_step,
                    curve_layers.last_step,
                    curve_layers.spare,
                    curve_layers.rank,
                    curve_layers.hidden_from
                   FROM public.curve_layers
                  WHERE (curve_layers.curve_id = v.id)
                )
         SELECT l.attempt_id,
            l.hidden_from,
            k_1.steps,
            k_1.vals,
            k_1.times_us,
            ARRAY( SELECT rival.step
                   FROM (layers o
                     CROSS JOIN LATERAL ( SELECT unnest(curve_chunks.steps) AS step
                           FROM public.curve_chunks
                          WHERE ((curve_chunks.curve_id = v.id) AND (curve_chunks.attempt_id = o.attempt_id) AND (curve_chunks.first_step <= k_1.last_step) AND (curve_chunks.last_step >= k_1.first_step))) rival)
                  WHERE ((o.rank < l.rank) AND (o.first_step <= k_1.last_step) AND (LEAST(o.last_step, (o.hidden_from - 1)) >= k_1.first_step) AND (rival.step <= LEAST(k_1.last_step, (o.hidden_from - 1))) AND (rival.step >= k_1.first_step))) AS outranked
           FROM (layers l
             JOIN public.curve_chunks k_1 ON (((k_1.curve_id = v.id) AND (k_1.attempt_id = l.attempt_id))))
         OFFSET 0) k)
     JOIN public.attempts a ON ((a.id = k.attempt_id)))
     CROSS JOIN LATERAL UNNEST(k.steps, k.vals, k.times_us) point(step, value, time_us))
UNION ALL
 SELECT p.name AS project,
    r.name AS run,
    v.name AS metric,
    a.name AS attempt,
    point.step,
    point.value,
    to_timestamp(((point.time_us)::double precision / ('1000000'::numeric)::double precision)) AS "time",
    false AS replaced
   FROM (((((public.projects p
     JOIN public.runs r ON (((r.project_id = p.id) AND (r.trashed_at IS NULL))))
     JOIN public.loose_points k ON ((k.run_id = r.id)))
     JOIN public.attempts a ON ((a.id = k.attempt_id)))
     CROSS JOIN LATERAL UNNEST(k.curve_ids, k.steps, k.vals, k.times_us) point(curve_id, step, value, time_us))
     JOIN public.curves v ON (((v.id = point.curve_id) AND (v.run_id = r.id))));



COMMENT ON VIEW public.metric_points IS 'A row for each point. A run''s curve is the rows that are NOT replaced.';



CREATE VIEW public.metric_summaries AS
 SELECT p.name AS project,
    r.name AS run,
    v.name AS metric,
    v.count,
    v.last_step,
    v.last_value AS last,
    v.min_value AS min,
    v.max_value AS max
   FROM ((public.projects p
     JOIN public.runs r ON (((r.project_id = p.id) AND (r.trashed_at IS NULL))))
     JOIN public.curves v ON (((v.run_id = r.id) AND (v.count > 0))));



COMMENT ON VIEW public.metric_summaries IS 'A row for each curve. min and max leave out NaN and infinities.';



CREATE TABLE public.mirror_commits (
    id bigint NOT NULL,
    repo_id bigint NOT NULL,
    sha text NOT NULL COLLATE pg_catalog."C",
    listed boolean DEFAULT false NOT NULL,
    was_public boolean DEFAULT false NOT NULL,
    CONSTRAINT mirror_commits_sha_check CHECK ((sha ~ '^[0-9a-f]{40}$'::text))
);



COMMENT ON COLUMN public.mirror_commits.listed IS 'Every file has its entry, so a path without one does not exist.';



COMMENT ON COLUMN public.mirror_commits.was_public IS 'While the repo had this commit, a file that gating would close answered an anonymous request. Only then may the server''s token fetch its files for everyone.';



ALTER TABLE public.mirror_commits ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mirror_commits_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.mirror_documents (
    repo_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    body json NOT NULL,
    checked_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON TABLE public.mirror_documents IS 'Answers of the Hub''s API, by route: refs, revision/SHA, commits/SHA.';



CREATE TABLE public.mirror_entries (
    commit_id bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    etag text COLLATE pg_catalog."C",
    size bigint NOT NULL,
    git_oid text,
    pointer_size bigint NOT NULL,
    CONSTRAINT mirror_entries_size_check CHECK ((size >= 0))
);



COMMENT ON COLUMN public.mirror_entries.etag IS 'The SHA-256 of a large file, or the git SHA-1 of a small one. NULL: upstream says that there is no such file.';



CREATE TABLE public.mirror_exposures (
    id bigint NOT NULL,
    etag text NOT NULL COLLATE pg_catalog."C",
    bytes bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);



COMMENT ON TABLE public.mirror_exposures IS 'Fills that streamed to a client and were not verified afterwards. Written before the first byte leaves and removed on success, so a crash leaves one too. A download of these bytes may not resume at or before `bytes`.';



ALTER TABLE public.mirror_exposures ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mirror_exposures_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.mirror_names (
    name text NOT NULL COLLATE pg_catalog."C",
    repo_id bigint NOT NULL
);



COMMENT ON TABLE public.mirror_names IS 'A repo''s own name, and each name that upstream has redirected to it.';



CREATE TABLE public.mirror_organizations (
    name text NOT NULL COLLATE pg_catalog."C",
    overview json NOT NULL,
    checked_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON COLUMN public.mirror_organizations.name IS 'In lower case, as the Hub ignores case.';



CREATE TABLE public.mirror_pin_files (
    pin_id bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    repo_id bigint NOT NULL,
    etag text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL
);



CREATE TABLE public.mirror_pin_holders (
    id bigint NOT NULL,
    pin_id bigint NOT NULL,
    name text NOT NULL,
    projects text[] NOT NULL,
    released boolean DEFAULT false NOT NULL
);



COMMENT ON TABLE public.mirror_pin_holders IS 'Who has asked for a pin. It lasts until every one of them is released.';



COMMENT ON COLUMN public.mirror_pin_holders.projects IS 'The globs of the token that asked. None: the pin is older than this table, and anybody may release it.';



COMMENT ON COLUMN public.mirror_pin_holders.released IS 'The row stays, so that a repeated unpin takes nobody else''s hold.';



ALTER TABLE public.mirror_pin_holders ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mirror_pin_holders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.mirror_pins (
    id bigint NOT NULL,
    commit_id bigint NOT NULL,
    revision text NOT NULL,
    include text[] NOT NULL,
    selection bytea NOT NULL,
    error text,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON COLUMN public.mirror_pins.selection IS 'A digest of `include`, so that a repeated request finds its pin.';



COMMENT ON COLUMN public.mirror_pins.error IS 'Why the last prefetch stopped.';



ALTER TABLE public.mirror_pins ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mirror_pins_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.mirror_refs (
    repo_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    commit_id bigint NOT NULL,
    checked_at timestamp with time zone DEFAULT now() NOT NULL
);



CREATE TABLE public.mirror_repos (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    public boolean,
    checked_at timestamp with time zone,
    probe_commit text,
    probe_path text,
    probe_weight bigint DEFAULT '-1'::integer NOT NULL,
    hits bigint DEFAULT 0 NOT NULL,
    misses bigint DEFAULT 0 NOT NULL,
    bytes_served bigint DEFAULT 0 NOT NULL,
    bytes_fetched bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    used_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON COLUMN public.mirror_repos.id IS 'The repo owns its blobs as ''mirror:'' || id, which survives a rename.';



COMMENT ON COLUMN public.mirror_repos.name IS 'As in a file''s URL: gpt2, Qwen/Qwen3-0.6B, datasets/openai/gsm8k.';



COMMENT ON COLUMN public.mirror_repos.public IS 'Whether the probe answers an anonymous request; NULL: not known yet.';



COMMENT ON COLUMN public.mirror_repos.probe_weight IS 'The probe is the heaviest file seen: 0 for a model card or licence, which gated repos leave open; else its size plus 1; highest for a file that upstream has refused.';



ALTER TABLE public.mirror_repos ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mirror_repos_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.people (
    id text NOT NULL COLLATE pg_catalog."C",
    issuer text NOT NULL,
    subject text NOT NULL,
    name text NOT NULL,
    groups text[] NOT NULL,
    rights text[] NOT NULL,
    gated boolean NOT NULL,
    signed_in_at timestamp with time zone NOT NULL,
    endings bigint DEFAULT 0 NOT NULL
);



COMMENT ON COLUMN public.people.groups IS 'As the provider gave them at the last sign-in.';



COMMENT ON COLUMN public.people.rights IS 'ROLE:GLOB items, worked out from the groups at each sign-in and each start of a node.';



COMMENT ON COLUMN public.people.endings IS 'How often an admin has ended their tokens. A request that began before that makes none.';



CREATE TABLE public.project_bytes (
    owner text NOT NULL COLLATE pg_catalog."C",
    bytes bigint NOT NULL
)
WITH (fillfactor='50');



COMMENT ON TABLE public.project_bytes IS 'A project''s rows add up to the size of the blobs that it owns. It has several, so that no writer waits for one.';



CREATE TABLE public.project_config_parts (
    project_id bigint NOT NULL,
    part integer NOT NULL,
    members jsonb NOT NULL
)
WITH (toast_tuple_target='8160');



COMMENT ON TABLE public.project_config_parts IS 'config_parts() of each project''s config; kept by a trigger.';



ALTER TABLE public.projects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.projects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.push_tickets (
    secret bytea NOT NULL,
    run_id bigint NOT NULL,
    token_id text COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL
);



COMMENT ON TABLE public.push_tickets IS 'Clients send files without their token. A ticket stands for it, for that alone.';



COMMENT ON COLUMN public.push_tickets.secret IS 'Its SHA-256.';



CREATE TABLE public.pushes (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    branch text NOT NULL COLLATE pg_catalog."C",
    pusher text COLLATE pg_catalog."C",
    actor text NOT NULL,
    by_admin boolean NOT NULL,
    commit_id text NOT NULL COLLATE pg_catalog."C",
    last_id bigint,
    awaits_more boolean NOT NULL,
    sealed boolean DEFAULT false NOT NULL,
    parked boolean DEFAULT false NOT NULL,
    summary text,
    description text,
    parent text,
    touched_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    outrun boolean DEFAULT false NOT NULL
);



COMMENT ON TABLE public.pushes IS 'Each preupload makes a row, and commits merge the rows that they show to be one push.';



COMMENT ON COLUMN public.pushes.pusher IS 'The token that alone can go on with it; NULL once a later push has overtaken it.';



COMMENT ON COLUMN public.pushes.by_admin IS 'Its pusher is an admin of the project, whom protected tags do not bind.';



COMMENT ON COLUMN public.pushes.commit_id IS 'The id that its checkpoint will have, which the replies to its commits give.';



COMMENT ON COLUMN public.pushes.last_id IS 'The newest row that was merged into it.';



COMMENT ON COLUMN public.pushes.awaits_more IS 'Its last preupload was a full one, so another may follow.';



COMMENT ON COLUMN public.pushes.sealed IS 'The pusher has since called create_repo, with which a new upload begins.';



COMMENT ON COLUMN public.pushes.parked IS 'All that it has is on a branch of its own.';



COMMENT ON COLUMN public.pushes.summary IS 'Of its first commit; NULL while it has none.';



COMMENT ON COLUMN public.pushes.outrun IS 'Since its last commit or its preupload, a later push with one of its paths has closed.';



ALTER TABLE public.pushes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.pushes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE VIEW public.queue_candidates AS
 SELECT q.id AS queue_id,
    c.pk AS checkpoint_pk,
    c.run_id,
    c.attempt_id,
    c.step
   FROM (public.checkpoints c
     JOIN public.claim_queues q ON (((q.project_id = c.project_id) AND ((q.run_id = 0) OR (q.run_id = c.run_id)))))
  WHERE ((c.state = 'complete'::text) AND c.placed AND (NOT c.abandoned) AND (c.kind <> 'extra'::text) AND (NOT (EXISTS ( SELECT
           FROM public.checkpoint_metrics m
          WHERE ((m.checkpoint_pk = c.pk) AND (m.name = q.metric))
         OFFSET 0))));



CREATE TABLE public.registry (
    only_row boolean DEFAULT true NOT NULL,
    id text NOT NULL,
    marked boolean DEFAULT false NOT NULL,
    home text NOT NULL,
    generation bigint DEFAULT 0 NOT NULL,
    gc_off_reason text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT registry_only_row_check CHECK (only_row)
);



COMMENT ON COLUMN public.registry.id IS 'Also in the store''s marker.';



COMMENT ON COLUMN public.registry.marked IS 'The marker has been written. From then on a missing one is an error.';



COMMENT ON COLUMN public.registry.home IS 'database_home() when the registry was made or last adopted.';



COMMENT ON COLUMN public.registry.generation IS 'Raised here, then in the store: a store that is ahead shows an old database.';



COMMENT ON COLUMN public.registry.gc_off_reason IS 'Set once this database is seen to be a copy; cleared by ckptd adopt.';



CREATE TABLE public.run_config_parts (
    run_id bigint NOT NULL,
    project_id bigint NOT NULL,
    part integer NOT NULL,
    members jsonb NOT NULL
)
WITH (toast_tuple_target='8160');



COMMENT ON TABLE public.run_config_parts IS 'config_parts() of each run''s own config; kept by a trigger.';



CREATE VIEW public.run_jobs AS
 SELECT DISTINCT ON (h.run_id) h.run_id,
    h.attempt_id,
    a.name,
    a.ended,
    h.activity,
    h.beat_at,
    h.step,
    h.stepped_at
   FROM (( SELECT own.attempt_id,
            own.run_id,
            own.beat_at,
            own.lost_at,
            own.step,
            own.stepped_at,
            own.noted,
            own.activity,
            own.alive,
            max(own.beat_at) OVER earlier AS earlier_beat_at,
            bool_or(own.alive) OVER earlier AS earlier_alive
           FROM public.activities own
          WHERE ((own.step >= 0) OR (NOT (EXISTS ( SELECT
                   FROM public.heartbeats later
                  WHERE ((later.run_id = own.run_id) AND (later.attempt_id > own.attempt_id) AND (later.step >= 0))
                 OFFSET 0))))
          WINDOW earlier AS (PARTITION BY own.run_id ORDER BY own.attempt_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) h
     JOIN public.attempts a ON ((a.id = h.attempt_id)))
  ORDER BY h.run_id, COALESCE(((a.aside OR (NOT a.saved)) AND (h.earlier_beat_at > a.opened_at) AND (h.earlier_alive OR (h.step < 0))), false), h.alive DESC, ((NOT (a.ended IS DISTINCT FROM 'finished'::text)) AND (h.step < 0)), h.attempt_id DESC;



COMMENT ON VIEW public.run_jobs IS 'For each run that has heartbeats, the attempt whose activity is the run''s.';



CREATE TABLE public.run_texts (
    run_id bigint NOT NULL,
    folded text NOT NULL COLLATE pg_catalog."C"
);



COMMENT ON COLUMN public.run_texts.folded IS '"project/run", a line end and the notes, in lower case; kept by a trigger.';



CREATE UNLOGGED TABLE public.running_downloads (
    id bigint NOT NULL,
    checkpoint_pk bigint NOT NULL,
    lease_id bigint NOT NULL,
    began_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON TABLE public.running_downloads IS 'What these read stays in the trash until they end, or their node''s lease does.';



ALTER TABLE public.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.schema_migrations (
    version integer NOT NULL,
    name text NOT NULL,
    sha256 bytea NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);



CREATE TABLE public.sessions (
    secret_sha256 bytea NOT NULL,
    token_id text COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    person_id text COLLATE pg_catalog."C",
    CONSTRAINT sessions_check CHECK (((token_id IS NULL) <> (person_id IS NULL))),
    CONSTRAINT sessions_secret_sha256_check CHECK ((length(secret_sha256) = 32))
);



COMMENT ON TABLE public.sessions IS 'A session may do what its token or its person may, and ends with that.';



CREATE TABLE public.slim_tasks (
    checkpoint_pk bigint NOT NULL,
    due_at timestamp with time zone,
    refusal text,
    lease_id bigint,
    claimed_at timestamp with time zone
);



COMMENT ON COLUMN public.slim_tasks.due_at IS 'When the background job is to slim it; NULL if it is not to.';



COMMENT ON COLUMN public.slim_tasks.refusal IS 'Why it stays whole, so that retention does not ask again.';



COMMENT ON COLUMN public.slim_tasks.lease_id IS 'The writer lease of the node that is at work on it.';



CREATE TABLE public.spent_sign_ons (
    state text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL
);



COMMENT ON TABLE public.spent_sign_ons IS 'Sign-ons that have opened a session, and so open no second one.';



CREATE TABLE public.stale_manifests (
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    awaited_by bigint,
    changed boolean DEFAULT true NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    claim bigint,
    claimed_at timestamp with time zone,
    doubted_at timestamp with time zone,
    CONSTRAINT stale_manifests_kind_check CHECK ((kind = ANY (ARRAY['project'::text, 'run'::text, 'checkpoint'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');



COMMENT ON COLUMN public.stale_manifests.name IS 'A project''s name, project/run, or a checkpoint''s id. It may be gone.';



COMMENT ON COLUMN public.stale_manifests.awaited_by IS 'For a new checkpoint: the run whose reply waits for this manifest.';



COMMENT ON COLUMN public.stale_manifests.changed IS 'Since the claim was taken, or since it was last written.';



COMMENT ON COLUMN public.stale_manifests.claim IS 'Names the one writer. An old claim may be taken over.';



COMMENT ON COLUMN public.stale_manifests.doubted_at IS 'A write failed or was taken over, and may yet land on top of a later one: it is written once more, some time after.';



CREATE TABLE public.tag_moves (
    run_id bigint NOT NULL,
    tag text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    cause text NOT NULL,
    from_id text COLLATE pg_catalog."C",
    from_step bigint,
    to_id text COLLATE pg_catalog."C",
    to_step bigint
);



ALTER TABLE public.tag_moves ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tag_moves_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.tags (
    run_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    checkpoint_pk bigint NOT NULL
);



COMMENT ON TABLE public.tags IS 'A tag on a trashed checkpoint names nothing until that is restored.';



CREATE TABLE public.tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    secret_sha256 bytea NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    projects text[] NOT NULL,
    gated boolean NOT NULL,
    is_first boolean NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    last_used_at timestamp with time zone,
    revoked_at timestamp with time zone,
    person_id text COLLATE pg_catalog."C",
    also_reads text[] DEFAULT '{}'::text[] NOT NULL,
    CONSTRAINT tokens_projects_check CHECK ((cardinality(projects) > 0)),
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['read'::text, 'eval'::text, 'write'::text, 'admin'::text]))),
    CONSTRAINT tokens_secret_sha256_check CHECK ((length(secret_sha256) = 32))
);



COMMENT ON COLUMN public.tokens.number IS 'The order of creation, for lists.';



COMMENT ON COLUMN public.tokens.projects IS 'Globs; {*} is every project.';



COMMENT ON COLUMN public.tokens.is_first IS 'The token written to admin-token. Made once, by one node, and not again if revoked.';



COMMENT ON COLUMN public.tokens.last_used_at IS 'To within some minutes, so that reading costs no write.';



COMMENT ON COLUMN public.tokens.person_id IS 'Such a token works only while it lies within the rights of that person.';



COMMENT ON COLUMN public.tokens.also_reads IS 'Globs of further projects, in which it has just the role read.';



ALTER TABLE public.tokens ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.tokens_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.unfinished_rebuild (
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT unfinished_rebuild_only_row_check CHECK (only_row)
);



COMMENT ON TABLE public.unfinished_rebuild IS 'While it has its row no server starts: a job would take a run that is not back yet for one that never saved.';



CREATE TABLE public.unscored (
    queue_id bigint NOT NULL,
    checkpoint_pk bigint NOT NULL,
    run_id bigint NOT NULL,
    attempt_id bigint NOT NULL,
    step bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');



COMMENT ON TABLE public.unscored IS 'Every checkpoint that a queue''s workers could be given, and perhaps some more.';



CREATE TABLE public.unsettled_runs (
    run_id bigint NOT NULL
);



COMMENT ON TABLE public.unsettled_runs IS 'Before it serves, a server works out again what is live in these runs.';



CREATE TABLE public.usage_changes (
    id bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    run_id bigint,
    checkpoint_pk bigint,
    files bigint DEFAULT 1 NOT NULL,
    blob_ids bigint[]
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');



COMMENT ON TABLE public.usage_changes IS 'To be counted again: a checkpoint, a run''s policy, or blobs that an owner got or lost.';



COMMENT ON COLUMN public.usage_changes.files IS 'How much work that is.';



ALTER TABLE public.usage_changes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.usage_changes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.usage_checkpoints (
    pk bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    run_id bigint NOT NULL,
    recent boolean NOT NULL,
    hold bigint NOT NULL,
    blob_ids bigint[] NOT NULL,
    sizes bigint[] NOT NULL,
    weights bigint[] NOT NULL,
    optimizers bigint[] NOT NULL,
    savings bigint[] NOT NULL
);



COMMENT ON TABLE public.usage_checkpoints IS 'What each checkpoint was last counted as, file by file, so that it can be taken back.';



COMMENT ON COLUMN public.usage_checkpoints.recent IS 'It is among the last of its run, which slimming leaves whole.';



CREATE TABLE public.usage_holdings (
    blob_id bigint NOT NULL,
    run_id bigint NOT NULL,
    hold bigint NOT NULL,
    size bigint NOT NULL,
    weights bigint NOT NULL,
    optimizer bigint NOT NULL,
    saving bigint NOT NULL,
    files bigint NOT NULL,
    batch bigint NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C"
);



COMMENT ON TABLE public.usage_holdings IS 'How many files of a run hold a blob in one way. Run 0: an owner that has no such file.';



COMMENT ON COLUMN public.usage_holdings.hold IS '0: no checkpoint refers to it. 1: from the trash. 2: in use.';



COMMENT ON COLUMN public.usage_holdings.batch IS 'The last change of the batch that made the row.';



CREATE TABLE public.usage_readings (
    owner text NOT NULL COLLATE pg_catalog."C",
    blob_id bigint NOT NULL,
    due_at timestamp with time zone DEFAULT now(),
    report json
);



COMMENT ON TABLE public.usage_readings IS 'Blobs whose report is too old to divide them, and what their structure says. No verdict rests on these reports.';



CREATE VIEW public.usage_subjects AS
 SELECT ('project:'::text || ( SELECT projects.name
           FROM public.projects
          WHERE (projects.id = checkpoints.project_id))) AS owner,
    checkpoints.run_id,
    checkpoints.pk,
    checkpoints.file_count
   FROM public.checkpoints;



COMMENT ON VIEW public.usage_subjects IS 'Each checkpoint as a row of usage_changes.';



CREATE TABLE public.usage_totals (
    run_id bigint NOT NULL,
    hold bigint NOT NULL,
    size bigint NOT NULL,
    weights bigint NOT NULL,
    optimizer bigint NOT NULL,
    saving bigint NOT NULL,
    between_runs boolean NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    sharing bytea NOT NULL
)
WITH (fillfactor='70');



COMMENT ON TABLE public.usage_totals IS 'Sums of distinct blobs, for each run, and as run 0 for each owner as a whole.';



COMMENT ON COLUMN public.usage_totals.sharing IS 'A digest of who owns these blobs and how. Owners'' rows that have the same one are sums of the same blobs.';



CREATE TABLE public.watched_keys (
    key text NOT NULL COLLATE pg_catalog."C",
    removed_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON TABLE public.watched_keys IS 'Dead keys that were removed while a write may still have been on its way to the store. GC removes each once more.';



CREATE TABLE public.webhook_cursor (
    only_row boolean DEFAULT true NOT NULL,
    after_seq bigint NOT NULL,
    CONSTRAINT webhook_cursor_only_row_check CHECK (only_row)
);



COMMENT ON TABLE public.webhook_cursor IS 'The events up to here have been made into deliveries.';



CREATE TABLE public.webhook_deliveries (
    number bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    webhook_id text NOT NULL COLLATE pg_catalog."C",
    event_seq bigint,
    state text DEFAULT 'pending'::text NOT NULL,
    tries integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    tried_at timestamp with time zone,
    last_status integer,
    last_error text,
    CONSTRAINT webhook_deliveries_state_check CHECK ((state = ANY (ARRAY['pending'::text, 'delivered'::text, 'failed'::text])))
);



COMMENT ON COLUMN public.webhook_deliveries.id IS 'The header webhook-id.';



COMMENT ON COLUMN public.webhook_deliveries.event_seq IS 'NULL for a test.';



ALTER TABLE public.webhook_deliveries ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.webhook_deliveries_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.webhooks (
    id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    url text,
    secret text,
    host text NOT NULL,
    projects text[] NOT NULL,
    actions text[] NOT NULL,
    format text NOT NULL,
    base_url text NOT NULL,
    since_seq bigint NOT NULL,
    token_id text COLLATE pg_catalog."C",
    created_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    gone boolean DEFAULT false NOT NULL,
    deleted_at timestamp with time zone,
    held_by text,
    held_until timestamp with time zone DEFAULT now() NOT NULL,
    person_id text COLLATE pg_catalog."C",
    person_endings bigint,
    person_rights text[],
    CONSTRAINT webhooks_actions_check CHECK ((cardinality(actions) > 0)),
    CONSTRAINT webhooks_check CHECK ((((url IS NULL) = (deleted_at IS NOT NULL)) AND ((secret IS NULL) = (url IS NULL)))),
    CONSTRAINT webhooks_format_check CHECK ((format = ANY (ARRAY['json'::text, 'slack'::text]))),
    CONSTRAINT webhooks_projects_check CHECK ((cardinality(projects) > 0))
);



COMMENT ON COLUMN public.webhooks.number IS 'The order of creation, for lists.';



COMMENT ON COLUMN public.webhooks.base_url IS 'The address by which it was created, for links where there is no --public-url.';



COMMENT ON COLUMN public.webhooks.since_seq IS 'It gets the events after this one.';



COMMENT ON COLUMN public.webhooks.token_id IS 'It ends with this token. NULL if it was made where no tokens are in use.';



COMMENT ON COLUMN public.webhooks.gone IS 'Its receiver has answered 410.';



COMMENT ON COLUMN public.webhooks.deleted_at IS 'The row stays for a while without its secrets, so that a delete can be repeated.';



COMMENT ON COLUMN public.webhooks.held_until IS 'Until then only held_by sends to it; nobody, after a Retry-After.';



COMMENT ON COLUMN public.webhooks.person_endings IS 'The person''s count when they made it. It ends when that rises.';



COMMENT ON COLUMN public.webhooks.person_rights IS 'Their rights as an admin then. It sends only while they have those.';



ALTER TABLE public.webhooks ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.webhooks_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



CREATE TABLE public.writer_leases (
    id bigint NOT NULL,
    node text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    pauses_removal boolean DEFAULT false NOT NULL
);



COMMENT ON TABLE public.writer_leases IS 'One for each running process. It lasts until it is deleted, which GC does once it expires.';



COMMENT ON COLUMN public.writer_leases.pauses_removal IS 'Nothing leaves the store while this process copies it.';



INSERT INTO public.alerts VALUES ('tinylm', 'baseline', 'new_best', '2', '2026-12-31 21:15:29.901834+00');
INSERT INTO public.alerts VALUES ('tinylm', 'baseline', 'doubted no_weights', '', '2026-12-31 21:15:30.03524+00');
INSERT INTO public.alerts VALUES ('tinylm', 'baseline', 'doubted shrunk', '', '2026-12-31 21:15:30.035404+00');
INSERT INTO public.alerts VALUES ('tinylm', 'busy', 'taken_over job', 'look', '2026-12-31 21:15:30.793152+00');
INSERT INTO public.alerts VALUES ('zoo', 'chat', 'doubted no_weights', '', '2026-12-31 21:15:32.089843+00');
INSERT INTO public.alerts VALUES ('zoo', 'chat', 'doubted shrunk', '', '2026-12-31 21:15:32.089896+00');
INSERT INTO public.alerts VALUES ('zoo', 'chat', 'new_best', '17', '2026-12-31 21:15:32.002708+00');



INSERT INTO public.attempts VALUES (1, 1, '1.0', true, NULL, NULL, NULL, -1, true, '2026-12-31 21:15:29.648383+00', false, NULL, false, false, NULL, NULL, '{}', false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (2, 1, '1.1', true, '20', 'be97fd705e49aaebd4235a6628ace0789863476f', 1, 20, true, '2026-12-31 21:15:30.219357+00', false, NULL, false, false, NULL, NULL, '{}', false, NULL, DEFAULT, NULL, true);
INSERT INTO public.attempts VALUES (4, 2, 'visitor', false, NULL, NULL, NULL, NULL, true, '2026-12-31 21:15:30.670867+00', true, 3, false, false, NULL, NULL, NULL, false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (5, 2, 'look', true, NULL, 'b759e69c115cd83b2527e7dbec0ceb12ae40d1f5', 3, 1, false, '2026-12-31 21:15:30.787362+00', false, NULL, false, true, 'finished', NULL, '{}', false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (3, 2, 'job', true, NULL, NULL, NULL, -1, true, '2026-12-31 21:15:30.543289+00', false, NULL, false, false, 'finished', '7', '{0}', false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (6, 3, 'job', false, NULL, NULL, NULL, NULL, false, '2026-12-31 21:15:30.92749+00', false, NULL, false, false, 'failed', NULL, NULL, false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (7, 4, 'a', false, NULL, NULL, NULL, NULL, true, '2026-12-31 21:15:31.099299+00', false, NULL, false, false, NULL, NULL, NULL, false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (8, 4, 'b', true, '1', '7c90e6b621093843c4bf1b67fa3874bc43cfb3bf', 7, 1, false, '2026-12-31 21:15:31.827939+00', false, NULL, false, false, NULL, NULL, '{}', true, NULL, DEFAULT, NULL, true);
INSERT INTO public.attempts VALUES (9, 5, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-31 21:15:31.920325+00', false, NULL, false, false, NULL, NULL, NULL, false, NULL, DEFAULT, NULL, false);
INSERT INTO public.attempts VALUES (10, 6, 'a', true, NULL, NULL, NULL, -1, false, '2026-12-31 21:15:32.138206+00', false, NULL, false, false, NULL, NULL, '{}', false, '{"relation":"parent","project":"zoo","run":"chat","id":"b85c8b46ba15595240c256905217021e5e147ed5","step":1,"saved_by":"admin","created_at":"2026-12-31T21:15:31.971Z","asked":"zoo/chat@1"}', DEFAULT, '{"host":"n1"}', false);
INSERT INTO public.attempts VALUES (11, 7, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-31 21:15:32.170923+00', false, NULL, false, false, NULL, NULL, NULL, false, NULL, DEFAULT, NULL, false);






INSERT INTO public.blob_owners VALUES ('project:tinylm', 1, '2026-12-31 21:15:29.692076+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 5, '2026-12-31 21:15:30.137586+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 6, '2026-12-31 21:15:30.279103+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 7, '2026-12-31 21:15:30.37295+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 8, '2026-12-31 21:15:30.490093+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 9, '2026-12-31 21:15:30.575151+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 10, '2026-12-31 21:15:30.670867+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 11, '2026-12-31 21:15:30.739457+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 12, '2026-12-31 21:15:30.825387+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 14, '2026-12-31 21:15:31.23492+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 15, '2026-12-31 21:15:31.364558+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 16, '2026-12-31 21:15:31.51046+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 17, '2026-12-31 21:15:31.51046+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 18, '2026-12-31 21:15:31.756762+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 19, '2026-12-31 21:15:31.756762+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 2, '2026-12-31 21:15:31.920325+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:zoo', 2, '2026-12-31 21:15:31.920325+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 3, '2026-12-31 21:15:32.038647+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:tinylm', 4, '2026-12-31 21:15:32.038647+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:zoo', 3, '2026-12-31 21:15:32.038647+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:zoo', 4, '2026-12-31 21:15:32.038647+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:zoo', 20, '2026-12-31 21:15:32.170923+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:zoo', 21, '2026-12-31 21:15:32.272907+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:zoo', 22, '2026-12-31 21:15:32.449204+00', NULL);
INSERT INTO public.blob_owners VALUES ('mirror:1', 23, '2026-12-31 21:15:32.607461+00', NULL);
INSERT INTO public.blob_owners VALUES ('mirror:1', 24, '2026-12-31 21:15:32.619626+00', NULL);



INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (1, '\x0fedead8d392392e76e93c4dba310b588e17ec9dadc44bd1fe90707480c8905c', 6, 'v1/74/7407d7837f79f5e14aea451b6c07c138', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:29.692076+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (2, '\x3061514dc0dd03c931cfab692ec6d405d5522078813c3ea7c564d991ab107617', 22823, 'v1/c5/c5261ab5d5249742c6a010e95ad806eb', 1, '{"version":3,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"keys":["model_state","config","step","metrics","best_val_loss","elapsed_sec","optimizer_state"],"step":10,"metrics":{"train_loss":2.969451665878296,"val_loss":2.9267196655273438},"config":{"model":{"vocab":32,"width":16,"context":16},"train":{"lr":0.01,"seed":0}},"tensors":21,"weights":true,"parameters":1360,"roles":{"hollow":false,"weight":6,"optimizer":15,"record":0,"unclear":0},"role_bytes":{"weights":7488,"optimizer":10900}}', NULL, NULL, '2026-12-31 21:15:29.80129+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (3, '\x6e890c360d37cb13e8ecea8b3f218d4df9ea21c0b33b2e5f6be242f985bec2c6', 270000, 'v1/7e/7e10630033225e53723b1d736e27ce80', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:29.962825+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (4, '\xe3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', 0, 'v1/f6/f619b74bce3b3693e675701195258110', 1, '{"version":3,"checked":"none","blank":true}', NULL, NULL, '2026-12-31 21:15:29.995348+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (5, '\x20e7f550122ee415de2b6d761a474ea5a363cbb575604f18b1fffb269e4cf48a', 9, 'v1/1a/1a49a184170711a8d0cd6ca4684e4d2e', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.137586+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (6, '\xcdb2e0d0f873ce5326e87cf7dec48de8da3043cfc950a7eba05a059150e873f5', 5, 'v1/5f/5fe3a66eb34120d93f0d1f2931c106c8', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.279103+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (7, '\x089001a35679a33ef3db0ca350db9b9a2f0136e0e327577b04b3b98127470961', 4, 'v1/36/3680acc564f7e0d92fcb7cde23331ce8', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.37295+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (8, '\x7743ce348d9284d677a185f33295b92266cc435a5b5f775029b300066d26693a', 5, 'v1/d7/d733d6df45d40928f174a753d698070e', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.490093+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (9, '\xbc6ba4cea663f963324df3c1dbe1e1154e0f008ba9bd1e88198123d387a244ea', 10, 'v1/26/26e76a05cdf851d878f2355c2896db10', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.575151+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (10, '\xf4fdfc510fbddb0f3860ea1864f6c202843686fc9cc002447642a9222534a113', 12, 'v1/50/50079bf7bf10f5a731763d0dad067ad5', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.670867+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (11, '\x008bd8dbdff9e2d623545524308144258aa419b1896df3a53b7cba2440ac7170', 10, 'v1/48/48de1d3d5fd5e6eba919223b3c386557', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.739457+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (12, '\x1beeed7930457eeb56c82625fc7adbb8132cc8b4e99a726bc8c2938b14c6499d', 10, 'v1/a2/a254d12d2221545de1ed4fb0b24a0be4', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:30.825387+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (14, '\x8c3f087eb8afa7b0ebc7f032ecc436f5b0933027d3f5c83022c396ab3345d058', 2981, 'v1/ce/ce8cba22ebd0a43ed9d758c28860fc94', 1, '{"version":3,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"keys":["model","optimizer","step"],"step":2,"tensors":4,"weights":true,"parameters":10,"roles":{"hollow":false,"weight":2,"optimizer":2,"record":0,"unclear":0},"role_bytes":{"weights":40,"optimizer":1608}}', NULL, NULL, '2026-12-31 21:15:31.218626+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (15, '\xc792ed7ab686ceee2f27fbc57ef4461354f76c64b8ba1295e13434c15a7b6807', 2981, 'v1/eb/eb76696364c0b7d48417997ebaf2bf1e', 1, '{"version":3,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"keys":["model","optimizer","step"],"step":3,"tensors":4,"weights":true,"parameters":10,"roles":{"hollow":false,"weight":2,"optimizer":2,"record":0,"unclear":0},"role_bytes":{"weights":40,"optimizer":1608}}', NULL, NULL, '2026-12-31 21:15:31.353778+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (16, '\x318ceb37a4137e6d557230f556a9862757ae659a5ae22d8b35dd6706f89e2a65', 216, 'v1/cc/cc5dd867f20397d68e0f3d8174ef14b2', 1, '{"version":3,"checked":"structure","format":"safetensors","keys":["format"],"name_hashes":2032898354,"tensors":2,"weights":true,"parameters":10,"roles":{"hollow":false,"weight":2,"optimizer":0,"record":0,"unclear":0}}', NULL, NULL, '2026-12-31 21:15:31.466485+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (17, '\x75c91d1548c55b04b58a77b4ba7bc0c226cd5734cd8c4d5bf69fefb7f9a18177', 46, 'v1/c7/c762fa0db743de69c8416a13578af0ef', 1, '{"version":3,"checked":"structure","format":"json","keys":["model","optimizer","step"],"step":1,"document":{"model":{},"optimizer":{},"step":1}}', NULL, NULL, '2026-12-31 21:15:31.492351+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (18, '\x1e83af57c7f2b778b0932defe08ae0e2b3c9dc2d12d16a647e3c1e019b90e349', 216, 'v1/11/1121b04a208302201eb6604dd55e7a8b', 1, '{"version":3,"checked":"structure","format":"safetensors","keys":["format"],"name_hashes":2032898354,"tensors":2,"weights":true,"parameters":10,"roles":{"hollow":false,"weight":2,"optimizer":0,"record":0,"unclear":0}}', NULL, NULL, '2026-12-31 21:15:31.72543+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (19, '\xf9796ed56ce4bb667fea04fe02373954a51d4964d5b0584e5164aa2731b48ca4', 46, 'v1/2b/2b1c87bd95522d892f84a5905a85fab3', 1, '{"version":3,"checked":"structure","format":"json","keys":["model","optimizer","step"],"step":2,"document":{"model":{},"optimizer":{},"step":2}}', NULL, NULL, '2026-12-31 21:15:31.738656+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (20, '\x922e4a31a1709b4535cefcfe86476bbf35956280b1a8ce814365dc656afe544f', 8, 'v1/f0/f0d42a68b65ba4313cf2c9bdefdf77e8', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:32.166295+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (21, '\xeb362d0b4f5109d654d99bc2a9d40f62f579baefd3ebcf53cf8484b721e0b285', 11, 'v1/96/9675d0cc83cfdc4a97c9b67c2b0c70d3', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:32.260937+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (22, '\x9c19636ddea25f0a13357d01c0aef27a4eb4c7f8cbaf2be35f272273572ce2e5', 4, 'v1/1b/1b6ee5e9273614a602c64bdd3190bd3f', 1, '{"version":3,"checked":"none"}', NULL, NULL, '2026-12-31 21:15:32.437082+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (23, '\x44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a', 2, 'v1/2f/2f7f467bbc2993f8bf765c68e6fb7f5b', 1, NULL, NULL, NULL, '2026-12-31 21:15:32.607461+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (24, '\xd93bcabfad59e1dacb9bc2e32938cd106ddf2a1259b3f3b1e355a7efc4a35f84', 8, 'v1/4e/4ee6b4f685413d6fecb69ba67940fd53', 1, NULL, NULL, NULL, '2026-12-31 21:15:32.619626+00');



INSERT INTO public.block_sums VALUES ('v1/74/7407d7837f79f5e14aea451b6c07c138', 0, '\x3dd8dfceeb423550');
INSERT INTO public.block_sums VALUES ('v1/c5/c5261ab5d5249742c6a010e95ad806eb', 0, '\x0fdb72b058e27466');
INSERT INTO public.block_sums VALUES ('v1/7e/7e10630033225e53723b1d736e27ce80', 0, '\xc680c2a7be49f11e54166f6870cb7e9e');
INSERT INTO public.block_sums VALUES ('v1/f6/f619b74bce3b3693e675701195258110', 0, '\x');
INSERT INTO public.block_sums VALUES ('v1/1a/1a49a184170711a8d0cd6ca4684e4d2e', 0, '\xe13350403ce400bc');
INSERT INTO public.block_sums VALUES ('v1/5f/5fe3a66eb34120d93f0d1f2931c106c8', 0, '\x9e18949be5fd343b');
INSERT INTO public.block_sums VALUES ('v1/36/3680acc564f7e0d92fcb7cde23331ce8', 0, '\x9757ae4a929f0cd1');
INSERT INTO public.block_sums VALUES ('v1/d7/d733d6df45d40928f174a753d698070e', 0, '\x1aefdd99bbf79cc5');
INSERT INTO public.block_sums VALUES ('v1/26/26e76a05cdf851d878f2355c2896db10', 0, '\xb2f99566cc59128d');
INSERT INTO public.block_sums VALUES ('v1/50/50079bf7bf10f5a731763d0dad067ad5', 0, '\x3c88df8184d2df5b');
INSERT INTO public.block_sums VALUES ('v1/48/48de1d3d5fd5e6eba919223b3c386557', 0, '\x5589a753aaaf0a88');
INSERT INTO public.block_sums VALUES ('v1/a2/a254d12d2221545de1ed4fb0b24a0be4', 0, '\x022ebf52337791e1');
INSERT INTO public.block_sums VALUES ('v1/ce/ce8cba22ebd0a43ed9d758c28860fc94', 0, '\x077ba660d6bedd19');
INSERT INTO public.block_sums VALUES ('v1/eb/eb76696364c0b7d48417997ebaf2bf1e', 0, '\xc12e5f9710e70b20');
INSERT INTO public.block_sums VALUES ('v1/cc/cc5dd867f20397d68e0f3d8174ef14b2', 0, '\x22a46b5d8b1d8366');
INSERT INTO public.block_sums VALUES ('v1/c7/c762fa0db743de69c8416a13578af0ef', 0, '\xbcf243d1d7f7eff9');
INSERT INTO public.block_sums VALUES ('v1/11/1121b04a208302201eb6604dd55e7a8b', 0, '\x46f11b0565199d75');
INSERT INTO public.block_sums VALUES ('v1/2b/2b1c87bd95522d892f84a5905a85fab3', 0, '\x7252e9bc586833f7');
INSERT INTO public.block_sums VALUES ('v1/f0/f0d42a68b65ba4313cf2c9bdefdf77e8', 0, '\xd2a2a4b0c3ff5b60');
INSERT INTO public.block_sums VALUES ('v1/96/9675d0cc83cfdc4a97c9b67c2b0c70d3', 0, '\xd1e3732a60c392e6');
INSERT INTO public.block_sums VALUES ('v1/1b/1b6ee5e9273614a602c64bdd3190bd3f', 0, '\x8481d4c476fddced');
INSERT INTO public.block_sums VALUES ('v1/2f/2f7f467bbc2993f8bf765c68e6fb7f5b', 0, '\x1349cde127705c16');
INSERT INTO public.block_sums VALUES ('v1/4e/4ee6b4f685413d6fecb69ba67940fd53', 0, '\xc285aacf99c21453');



INSERT INTO public.branches VALUES (7, 'dev', 'dc15b208e94d1a70f6ac5bb74b2f82b38fcb806d');



INSERT INTO public.checkpoint_metrics VALUES (1, 'loss', 0.6, 1, 1, 1, 1, 5);
INSERT INTO public.checkpoint_metrics VALUES (2, 'train_loss', 2.969451665878296, 0, 1, 1, 1, 10);
INSERT INTO public.checkpoint_metrics VALUES (2, 'val_loss', 2.9267196655273438, 0, 1, 1, 1, 10);
INSERT INTO public.checkpoint_metrics VALUES (2, 'loss', 0.3, 1, 1, 1, 1, 10);
INSERT INTO public.checkpoint_metrics VALUES (3, 'loss', 0.15, 1, 1, 1, 1, 20);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss', 0.1, 1, 1, 1, 1, 30);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss', 0.08, 1, 1, 1, 2, 25);
INSERT INTO public.checkpoint_metrics VALUES (6, 'loss', 0.08, 1, 1, 1, 2, 25);
INSERT INTO public.checkpoint_metrics VALUES (3, 'mmlu', 0.25, 2, 1, 1, 1, 20);
INSERT INTO public.checkpoint_metrics VALUES (17, 'loss', 0.3, 2, 2, 5, 9, 1);
INSERT INTO public.checkpoint_metrics VALUES (17, 'train_loss', 2.969451665878296, 2, 2, 5, 9, 1);
INSERT INTO public.checkpoint_metrics VALUES (17, 'val_loss', 2.9267196655273438, 2, 2, 5, 9, 1);
INSERT INTO public.checkpoint_metrics VALUES (18, 'loss', 0.15, 2, 2, 5, 9, 2);
INSERT INTO public.checkpoint_metrics VALUES (18, 'mmlu', 0.25, 2, 2, 5, 9, 2);



INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (7, NULL, 1, 1, 2, 26, 'draft', 'regular', true, false, false, false, 5, 1, 2, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.490093+00', '2026-12-31 21:15:30.490093+00', NULL, NULL, NULL, NULL, 0, NULL, false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (8, 'b759e69c115cd83b2527e7dbec0ceb12ae40d1f5', 1, 2, 3, 1, 'complete', 'regular', true, false, false, false, 10, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.603343+00', '2026-12-31 21:15:30.575151+00', NULL, NULL, NULL, NULL, 0, '{"size":10,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (9, '2086b71208db58714523a54df9a3af5b65db6a8c', 1, 2, 4, 2, 'complete', 'regular', true, false, false, false, 12, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.69093+00', '2026-12-31 21:15:30.670867+00', NULL, NULL, NULL, NULL, 0, '{"size":12,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', true, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (11, '1dcb26c44b851379bb130ad7c84fbfe66064ddae', 1, 2, 3, 3, 'complete', 'regular', true, false, false, false, 10, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.840998+00', '2026-12-31 21:15:30.825387+00', NULL, NULL, NULL, NULL, 0, '{"size":10,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (14, '973ee2890525adb99c2592b379d5b1d0512a8e65', 1, 4, 7, 3, 'complete', 'regular', true, true, false, false, 2981, 1, 1, NULL, false, NULL, '{}', NULL, '{"step":3,"parameters":10,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"checked":{"checksums":1}}', 'admin', '2026-12-31 21:15:31.388536+00', '2026-12-31 21:15:31.364558+00', NULL, NULL, NULL, NULL, 0, '{"size":2981,"files":1,"tensors":true,"unread":false,"roles":{"weights":{"file":"state.pt","ranks":1},"optimizer":{"file":"state.pt","ranks":1},"progress":{"file":"state.pt","ranks":1}},"families":{"weights":{"state.pt":true},"optimizer":{"state.pt":false}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (2, 'c81a4e51d96106c38801904b5e56d98ca1d04b0d', 1, 1, 1, 10, 'complete', 'regular', true, false, false, false, 22823, 1, 1, NULL, false, NULL, '{paper}', NULL, '{"step":10,"metrics":{"train_loss":2.969451665878296,"val_loss":2.9267196655273438},"config":{"model":{"vocab":32,"width":16,"context":16},"train":{"lr":0.01,"seed":0}},"parameters":1360,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"checked":{"checksums":1}}', 'admin', '2026-12-31 21:15:29.832034+00', '2026-12-31 21:15:29.80129+00', '2026-12-31 21:15:32.905231+00', NULL, NULL, NULL, 0, '{"size":22823,"files":1,"tensors":true,"unread":false,"roles":{"weights":{"file":"model.pt","ranks":1},"optimizer":{"file":"model.pt","ranks":1},"progress":{"file":"model.pt","ranks":1}},"families":{"weights":{"model.pt":true},"optimizer":{"model.pt":true}},"flaws":{}}', false, 1, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (10, '51876a99febcff2da7ae1c7c6c9ad6546c7e6f81', 1, 2, 3, 1, 'complete', 'extra', true, false, false, false, 10, 1, 1, NULL, false, NULL, '{average}', NULL, NULL, 'admin', '2026-12-31 21:15:30.74867+00', '2026-12-31 21:15:30.739457+00', '2026-12-31 21:15:32.943781+00', NULL, NULL, NULL, 0, '{"size":10,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 1, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (13, '3ab994892319e0900bd5d10ac9da439016c8d0b2', 1, 4, 7, 2, 'trashed', 'regular', false, true, false, false, 2981, 1, 1, NULL, false, NULL, '{}', NULL, '{"step":2,"parameters":10,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"checked":{"checksums":1}}', 'admin', '2026-12-31 21:15:31.271866+00', '2026-12-31 21:15:31.23492+00', '2026-12-31 21:15:33.046237+00', '2026-12-31 21:15:31.756762+00', 'superseded', NULL, 0, '{"size":2981,"files":1,"tensors":true,"unread":false,"roles":{"weights":{"file":"state.pt","ranks":1},"optimizer":{"file":"state.pt","ranks":1},"progress":{"file":"state.pt","ranks":1}},"families":{"weights":{"state.pt":true},"optimizer":{"state.pt":false}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (1, '74c7f8b6b2520700efc91c04809657fa3c373d7e', 1, 1, 1, 5, 'trashed', 'regular', true, false, false, false, 6, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:29.712063+00', '2026-12-31 21:15:29.692076+00', '2026-12-31 21:15:33.208176+00', '2026-12-31 21:15:29.995348+00', 'retention', NULL, 0, '{"size":6,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (3, 'be97fd705e49aaebd4235a6628ace0789863476f', 1, 1, 1, 20, 'complete', 'regular', true, false, false, false, 270000, 2, 2, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.012915+00', '2026-12-31 21:15:29.995348+00', '2026-12-31 21:15:33.225858+00', NULL, NULL, '[{"code":"no_weights","message":"it has no tensors, though step 10 has weights"},{"code":"shrunk","message":"it lacks model.pt, or any other file with the weights that step 10 has"}]', 4, '{"size":270000,"files":2,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (4, 'a728a8f91f03b91c865f3848525fe9494e099d0b', 1, 1, 1, 30, 'complete', 'regular', true, true, false, false, 9, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.163609+00', '2026-12-31 21:15:30.137586+00', '2026-12-31 21:15:33.238615+00', NULL, NULL, '[{"code":"no_weights","message":"it has no tensors, though step 10 has weights"},{"code":"shrunk","message":"it lacks model.pt, or any other file with the weights that step 10 has"}]', 4, '{"size":9,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (5, '34bede9ee528d153934d45bea42cc09fc73b393b', 1, 1, 2, 25, 'trashed', 'crash', false, false, false, false, 5, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.307205+00', '2026-12-31 21:15:30.279103+00', '2026-12-31 21:15:33.252047+00', '2026-12-31 21:15:30.37295+00', 'superseded', '[{"code":"no_weights","message":"it has no tensors, though step 10 has weights"},{"code":"shrunk","message":"it lacks model.pt, or any other file with the weights that step 10 has"}]', 4, '{"size":5,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (6, '7ea1329e261e53c69d7553196caaff1ba468e244', 1, 1, 2, 25, 'complete', 'crash', true, false, false, false, 9, 2, NULL, NULL, false, 5, '{}', NULL, NULL, 'admin', '2026-12-31 21:15:30.388598+00', '2026-12-31 21:15:30.37295+00', '2026-12-31 21:15:33.274231+00', NULL, NULL, '[{"code":"no_weights","message":"it has no tensors, though step 10 has weights"},{"code":"shrunk","message":"it lacks model.pt, or any other file with the weights that step 10 has"}]', 4, '{"size":9,"files":2,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (16, '371378c870808abb19d64b94275cb5c48dfc7549', 1, 4, 7, 2, 'complete', 'regular', true, true, false, false, 262, 2, 1, NULL, false, 13, '{}', NULL, '{"step":2,"parameters":10,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"checked":{"checksums":1}}', 'admin', '2026-12-31 21:15:31.271866+00', '2026-12-31 21:15:31.756762+00', NULL, NULL, NULL, NULL, 0, '{"size":2981,"files":1,"tensors":true,"unread":false,"roles":{"weights":{"file":"state.pt","ranks":1},"optimizer":{"file":"state.pt","ranks":1},"progress":{"file":"state.pt","ranks":1}},"families":{"weights":{"state.pt":true},"optimizer":{"state.pt":false}},"flaws":{}}', false, 0, '{"at":"2026-12-31T21:15:31.778Z","dropped":["state.pt"],"made":["model.safetensors","values.json"],"weights_key":"model","weights_etag":"7bce26c4ee6dfd3011941de33d597c3a51411ddb1ce3435920ff98559e6bd01a","files":[{"path":"state.pt","size":2981,"sha256":"8c3f087eb8afa7b0ebc7f032ecc436f5b0933027d3f5c83022c396ab3345d058"}]}', '3ab994892319e0900bd5d10ac9da439016c8d0b2', NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (17, 'b85c8b46ba15595240c256905217021e5e147ed5', 2, 5, 9, 1, 'complete', 'regular', true, false, false, false, 22823, 1, 1, NULL, false, NULL, '{prod}', '{"note":"模型"}', '{"step":10,"metrics":{"train_loss":2.969451665878296,"val_loss":2.9267196655273438},"config":{"model":{"vocab":32,"width":16,"context":16},"train":{"lr":0.01,"seed":0}},"parameters":1360,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"checked":{"checksums":1}}', 'admin', '2026-12-31 21:15:31.97112+00', '2026-12-31 21:15:31.920325+00', '2026-12-31 21:15:32.124678+00', NULL, NULL, NULL, 0, '{"size":22823,"files":1,"tensors":true,"unread":false,"roles":{"weights":{"file":"model.pt","ranks":1},"optimizer":{"file":"model.pt","ranks":1},"progress":{"file":"model.pt","ranks":1}},"families":{"weights":{"model.pt":true},"optimizer":{"model.pt":true}},"flaws":{}}', false, 0, NULL, NULL, '{"relation":"source","project":"tinylm","run":"baseline","id":"c81a4e51d96106c38801904b5e56d98ca1d04b0d","step":10,"saved_by":"admin","created_at":"2026-12-31T21:15:29.832Z"}', '[{"relation":"parent","repo":"org/base","revision":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0","commit":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0"}]');
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (15, '7c90e6b621093843c4bf1b67fa3874bc43cfb3bf', 1, 4, 7, 1, 'complete', 'regular', true, false, false, false, 262, 2, 1, NULL, false, 12, '{}', NULL, '{"step":1,"parameters":10,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"checked":{"checksums":1}}', 'admin', '2026-12-31 21:15:31.132603+00', '2026-12-31 21:15:31.51046+00', '2026-12-31 21:15:33.011158+00', NULL, NULL, NULL, 0, '{"size":2981,"files":1,"tensors":true,"unread":false,"roles":{"weights":{"file":"state.pt","ranks":1},"optimizer":{"file":"state.pt","ranks":1},"progress":{"file":"state.pt","ranks":1}},"families":{"weights":{"state.pt":true},"optimizer":{"state.pt":false}},"flaws":{}}', false, 0, '{"at":"2026-12-31T21:15:31.550Z","dropped":["state.pt"],"made":["model.safetensors","values.json"],"weights_key":"model","weights_etag":"968cd5ab3b1f59a300dc04b9bdb3826c2060879b0b080888d15cd4f03c9d1d9a","files":[{"path":"state.pt","size":2981,"sha256":"947109888cde79874803c38567f28d2b38faf69de3d204b8dad220dc92ba9433"}]}', '44b7fe38591d26a9ab218d789a8190c89432b846', NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (20, 'dc15b208e94d1a70f6ac5bb74b2f82b38fcb806d', 2, 7, 11, 1, 'complete', 'extra', true, false, false, false, 19, 2, NULL, NULL, false, NULL, '{}', '{"note":"Upload","branch":"dev","parent_commit":"af98ff93f33ae77d116660fa8b9b3a493eb42cf4"}', NULL, 'admin', '2026-12-31 21:15:32.329565+00', '2026-12-31 21:15:32.272907+00', '2026-12-31 21:15:33.193547+00', NULL, NULL, NULL, 0, '{"size":19,"files":2,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (18, '919a7e22d5befd3c459ec812dd731a35ba9d2d7e', 2, 5, 9, 2, 'complete', 'regular', true, false, false, false, 270000, 2, 2, NULL, false, NULL, '{prod}', '{"note":"模型"}', NULL, 'admin', '2026-12-31 21:15:32.06177+00', '2026-12-31 21:15:32.038647+00', NULL, NULL, NULL, '[{"code":"no_weights","message":"the checkpoint that it was made from had this doubt"},{"code":"shrunk","message":"the checkpoint that it was made from had this doubt"}]', 4, '{"size":270000,"files":2,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, '{"relation":"source","project":"tinylm","run":"baseline","id":"be97fd705e49aaebd4235a6628ace0789863476f","step":20,"saved_by":"admin","created_at":"2026-12-31T21:15:30.012Z"}', '[{"relation":"parent","repo":"org/base","revision":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0","commit":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0"}]');
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (19, 'af98ff93f33ae77d116660fa8b9b3a493eb42cf4', 2, 7, 11, 1, 'complete', 'regular', true, false, false, false, 8, 1, NULL, NULL, false, NULL, '{}', '{"note":"Upload"}', NULL, 'admin', '2026-12-31 21:15:32.204033+00', '2026-12-31 21:15:32.170923+00', '2026-12-31 21:15:33.181994+00', NULL, NULL, NULL, 0, '{"size":8,"files":1,"tensors":false,"unread":false,"roles":{},"families":{"weights":{},"optimizer":{}},"flaws":{}}', false, 0, NULL, NULL, NULL, NULL);



INSERT INTO public.chores VALUES ('gc', 0, NULL, NULL, NULL, '2026-12-31 21:15:27.111456+00');
INSERT INTO public.chores VALUES ('scrub', 0, NULL, NULL, NULL, '2026-12-31 21:15:27.111456+00');






INSERT INTO public.curve_chunks VALUES (1, 1, 1, 3, 40, 0.075, 40, 0.075, 1, 3, 7, 'NaN', 40, '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40}', '{3,1.5,1,0.75,0.6,0.5,NaN,0.375,0.3333333333333333,0.3,0.2727272727272727,0.25,0.23076923076923078,0.21428571428571427,0.2,0.1875,0.17647058823529413,0.16666666666666666,0.15789473684210525,0.15,0.14285714285714285,0.13636363636363635,0.13043478260869565,0.125,0.12,0.11538461538461539,0.1111111111111111,0.10714285714285714,0.10344827586206896,0.1,0.0967741935483871,0.09375,0.09090909090909091,0.08823529411764706,0.08571428571428572,0.08333333333333333,0.08108108108108109,0.07894736842105263,0.07692307692307693,0.075}', '{1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666,1798751729663666}');
INSERT INTO public.curve_chunks VALUES (2, 1, 10, 2.9267196655273438, 10, 2.9267196655273438, 10, 2.9267196655273438, 10, 2.9267196655273438, NULL, NULL, 1, '{10}', '{2.9267196655273438}', '{1798751729832034}');
INSERT INTO public.curve_chunks VALUES (3, 1, 10, 2.969451665878296, 10, 2.969451665878296, 10, 2.969451665878296, 10, 2.969451665878296, NULL, NULL, 1, '{10}', '{2.969451665878296}', '{1798751729832034}');
INSERT INTO public.curve_chunks VALUES (1, 2, 21, 0.09523809523809523, 25, 0.08, 25, 0.08, 21, 0.09523809523809523, NULL, NULL, 5, '{21,22,23,24,25}', '{0.09523809523809523,0.09090909090909091,0.08695652173913043,0.08333333333333333,0.08}', '{1798751730259706,1798751730259706,1798751730259706,1798751730259706,1798751730259706}');
INSERT INTO public.curve_chunks VALUES (4, 1, 20, 0.25, 20, 0.25, 20, 0.25, 20, 0.25, NULL, NULL, 1, '{20}', '{0.25}', '{1798751730012915}');
INSERT INTO public.curve_chunks VALUES (5, 6, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798751730939415}');
INSERT INTO public.curve_chunks VALUES (6, 9, 1, 2.9267196655273438, 1, 2.9267196655273438, 1, 2.9267196655273438, 1, 2.9267196655273438, NULL, NULL, 1, '{1}', '{2.9267196655273438}', '{1798751731971120}');
INSERT INTO public.curve_chunks VALUES (7, 9, 1, 2.969451665878296, 1, 2.969451665878296, 1, 2.969451665878296, 1, 2.969451665878296, NULL, NULL, 1, '{1}', '{2.969451665878296}', '{1798751731971120}');
INSERT INTO public.curve_chunks VALUES (9, 9, 2, 0.25, 2, 0.25, 2, 0.25, 2, 0.25, NULL, NULL, 1, '{2}', '{0.25}', '{1798751732061770}');
INSERT INTO public.curve_chunks VALUES (8, 9, 1, 0.3, 2, 0.15, 2, 0.15, 1, 0.3, NULL, NULL, 2, '{1,2}', '{0.3,0.15}', '{1798751731971120,1798751732061770}');



INSERT INTO public.curve_scores VALUES (1, 10, 2, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (1, 10, 3, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (1, 20, 4, 2, NULL, NULL);
INSERT INTO public.curve_scores VALUES (9, 1, 6, 2, NULL, NULL);
INSERT INTO public.curve_scores VALUES (9, 1, 7, 2, NULL, NULL);
INSERT INTO public.curve_scores VALUES (9, 1, 8, 2, NULL, NULL);
INSERT INTO public.curve_scores VALUES (9, 2, 9, 2, NULL, NULL);
INSERT INTO public.curve_scores VALUES (9, 2, 8, 2, NULL, NULL);



INSERT INTO public.curve_spans VALUES (2, 1, 21, 25, NULL, 1, false, false);
INSERT INTO public.curve_spans VALUES (1, 1, 1, 40, 21, 1, false, false);
INSERT INTO public.curve_spans VALUES (6, 3, 1, 1, NULL, 1, false, false);
INSERT INTO public.curve_spans VALUES (9, 5, 1, 2, NULL, 1, false, false);



INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (2, 1, 1, 1, 10, 2.9267196655273438, 2.9267196655273438, 2.9267196655273438, 'val_loss', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (3, 1, 1, 1, 10, 2.969451665878296, 2.969451665878296, 2.969451665878296, 'train_loss', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, 25, 25, 0.08, 0.08, 3, 'loss', 5, 4, 4, 0.75, 0.75, 3, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (4, 1, 1, 1, 20, 0.25, 0.25, 0.25, 'mmlu', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (5, 3, 1, 1, 1, 'NaN', NULL, NULL, 'loss', 0, NULL, NULL, NULL, NULL, NULL, '2026-12-31 21:15:30.949481+00');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (6, 5, 2, 1, 1, 2.9267196655273438, 2.9267196655273438, 2.9267196655273438, 'val_loss', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (7, 5, 2, 1, 1, 2.969451665878296, 2.969451665878296, 2.969451665878296, 'train_loss', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (8, 5, 2, 2, 2, 0.15, 0.15, 0.3, 'loss', 0, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (9, 5, 2, 1, 2, 0.25, 0.25, 0.25, 'mmlu', 0, NULL, NULL, NULL, NULL, NULL, NULL);



INSERT INTO public.dismissals VALUES (3, 'diverged', '2026-12-31 21:15:30.949481+00');






INSERT INTO public.events VALUES (1798751729595480, '2026-12-31 21:15:29.589914+00', 'tinylm', NULL, 'admin', 'changed', NULL, NULL, 'These settings were changed: keep, quota_bytes.', '{"settings":["keep","quota_bytes"]}');
INSERT INTO public.events VALUES (1798751729595770, '2026-12-31 21:15:29.589914+00', 'tinylm', NULL, 'admin', 'set_keep', NULL, NULL, '{"last":2}', NULL);
INSERT INTO public.events VALUES (1798751729613441, '2026-12-31 21:15:29.600248+00', 'tinylm', 'baseline', 'admin', 'changed', NULL, NULL, 'These settings were changed: config, notes, status.', '{"settings":["config","notes","status"]}');
INSERT INTO public.events VALUES (1798751729652751, '2026-12-31 21:15:29.62999+00', 'tinylm', 'baseline', 'admin', 'opened', NULL, NULL, '1.0', NULL);
INSERT INTO public.events VALUES (1798751729742073, '2026-12-31 21:15:29.692076+00', 'tinylm', 'baseline', 'admin', 'saved', '74c7f8b6b2520700efc91c04809657fa3c373d7e', 5, NULL, NULL);
INSERT INTO public.events VALUES (1798751729921104, '2026-12-31 21:15:29.80129+00', 'tinylm', 'baseline', 'admin', 'saved', 'c81a4e51d96106c38801904b5e56d98ca1d04b0d', 10, NULL, NULL);
INSERT INTO public.events VALUES (1798751729921366, '2026-12-31 21:15:29.80129+00', 'tinylm', 'baseline', 'admin', 'tagged', 'c81a4e51d96106c38801904b5e56d98ca1d04b0d', 10, 'paper', NULL);
INSERT INTO public.events VALUES (1798751729921461, '2026-12-31 21:15:29.80129+00', 'tinylm', 'baseline', 'admin', 'new_best', 'c81a4e51d96106c38801904b5e56d98ca1d04b0d', 10, 'Step 10 is the new best, with val_loss = 2.9267196655273438.', '{"metric":"val_loss","mode":"min","value":2.9267196655273438}');
INSERT INTO public.events VALUES (1798751730062652, '2026-12-31 21:15:29.995348+00', 'tinylm', 'baseline', 'admin', 'saved', 'be97fd705e49aaebd4235a6628ace0789863476f', 20, NULL, NULL);
INSERT INTO public.events VALUES (1798751730062853, '2026-12-31 21:15:29.995348+00', 'tinylm', 'baseline', 'admin', 'doubted', 'be97fd705e49aaebd4235a6628ace0789863476f', 20, 'The checkpoint at step 20 is in doubt (no_weights): it has no tensors, though step 10 has weights.', '{"attempt":"1.0","doubts":[{"code":"no_weights","message":"it has no tensors, though step 10 has weights"},{"code":"shrunk","message":"it lacks model.pt, or any other file with the weights that step 10 has"}],"restart":{"id":"be97fd705e49aaebd4235a6628ace0789863476f","step":20}}');
INSERT INTO public.events VALUES (1798751730062977, '2026-12-31 21:15:29.995348+00', 'tinylm', 'baseline', 'admin', 'pruned', '74c7f8b6b2520700efc91c04809657fa3c373d7e', 5, NULL, NULL);
INSERT INTO public.events VALUES (1798751730197680, '2026-12-31 21:15:30.137586+00', 'tinylm', 'baseline', 'admin', 'saved', 'a728a8f91f03b91c865f3848525fe9494e099d0b', 30, NULL, NULL);
INSERT INTO public.events VALUES (1798751730232619, '2026-12-31 21:15:30.211156+00', 'tinylm', 'baseline', 'admin', 'opened', 'be97fd705e49aaebd4235a6628ace0789863476f', 20, '1.1', NULL);
INSERT INTO public.events VALUES (1798751730343435, '2026-12-31 21:15:30.279103+00', 'tinylm', 'baseline', 'admin', 'saved', '34bede9ee528d153934d45bea42cc09fc73b393b', 25, NULL, NULL);
INSERT INTO public.events VALUES (1798751730417262, '2026-12-31 21:15:30.37295+00', 'tinylm', 'baseline', 'admin', 'appended', '7ea1329e261e53c69d7553196caaff1ba468e244', 25, '34bede9ee528d153934d45bea42cc09fc73b393b', NULL);
INSERT INTO public.events VALUES (1798751730417453, '2026-12-31 21:15:30.37295+00', 'tinylm', 'baseline', 'admin', 'superseded', '34bede9ee528d153934d45bea42cc09fc73b393b', 25, NULL, NULL);
INSERT INTO public.events VALUES (1798751730478826, '2026-12-31 21:15:30.432736+00', 'tinylm', 'baseline', 'admin', 'scored', 'be97fd705e49aaebd4235a6628ace0789863476f', 20, 'Step 20 scored mmlu = 0.25.', '{"metrics":{"mmlu":0.25},"count":1}');
INSERT INTO public.events VALUES (1798751730515951, '2026-12-31 21:15:30.513424+00', 'tinylm', 'busy', 'admin', 'changed', NULL, NULL, 'These settings were changed: stall_after_s.', '{"settings":["stall_after_s"]}');
INSERT INTO public.events VALUES (1798751730549822, '2026-12-31 21:15:30.527582+00', 'tinylm', 'busy', 'admin', 'opened', NULL, NULL, 'job', NULL);
INSERT INTO public.events VALUES (1798751730629943, '2026-12-31 21:15:30.575151+00', 'tinylm', 'busy', 'admin', 'saved', 'b759e69c115cd83b2527e7dbec0ceb12ae40d1f5', 1, NULL, NULL);
INSERT INTO public.events VALUES (1798751730714206, '2026-12-31 21:15:30.670867+00', 'tinylm', 'busy', 'admin', 'saved', '2086b71208db58714523a54df9a3af5b65db6a8c', 2, NULL, NULL);
INSERT INTO public.events VALUES (1798751730759851, '2026-12-31 21:15:30.739457+00', 'tinylm', 'busy', 'admin', 'saved', '51876a99febcff2da7ae1c7c6c9ad6546c7e6f81', 1, NULL, NULL);
INSERT INTO public.events VALUES (1798751730759909, '2026-12-31 21:15:30.739457+00', 'tinylm', 'busy', 'admin', 'tagged', '51876a99febcff2da7ae1c7c6c9ad6546c7e6f81', 1, 'average', NULL);
INSERT INTO public.events VALUES (1798751730801170, '2026-12-31 21:15:30.775793+00', 'tinylm', 'busy', 'admin', 'opened', 'b759e69c115cd83b2527e7dbec0ceb12ae40d1f5', 1, 'look', NULL);
INSERT INTO public.events VALUES (1798751730801267, '2026-12-31 21:15:30.775793+00', 'tinylm', 'busy', 'admin', 'taken_over', NULL, NULL, 'Attempt ''look'' has taken over from attempt ''job'', which had not ended. If the newer one ends without saving, it was only a look, and nothing is lost.', '{"attempt":"job","by":"look","should_stop":false,"restart":{"id":"b759e69c115cd83b2527e7dbec0ceb12ae40d1f5","step":1}}');
INSERT INTO public.events VALUES (1798751732092933, '2026-12-31 21:15:32.038647+00', 'zoo', 'chat', 'admin', 'saved', '919a7e22d5befd3c459ec812dd731a35ba9d2d7e', 2, NULL, NULL);
INSERT INTO public.events VALUES (1798751732093021, '2026-12-31 21:15:32.038647+00', 'zoo', 'chat', 'admin', 'promoted', '919a7e22d5befd3c459ec812dd731a35ba9d2d7e', 2, 'A checkpoint of another project was released as version 2.', '{"source":{"project":"tinylm","run":"baseline","id":"be97fd705e49aaebd4235a6628ace0789863476f","step":20}}');
INSERT INTO public.events VALUES (1798751732093044, '2026-12-31 21:15:32.038647+00', 'zoo', 'chat', 'admin', 'tagged', '919a7e22d5befd3c459ec812dd731a35ba9d2d7e', 2, 'prod', NULL);
INSERT INTO public.events VALUES (1798751732093062, '2026-12-31 21:15:32.038647+00', 'zoo', 'chat', 'admin', 'doubted', '919a7e22d5befd3c459ec812dd731a35ba9d2d7e', 2, 'The checkpoint at step 2 is in doubt (no_weights): the checkpoint that it was made from had this doubt.', '{"attempt":"default","doubts":[{"code":"no_weights","message":"the checkpoint that it was made from had this doubt"},{"code":"shrunk","message":"the checkpoint that it was made from had this doubt"}]}');
INSERT INTO public.events VALUES (1798751732110588, '2026-12-31 21:15:32.107601+00', 'zoo', 'chat', 'admin', 'renamed', NULL, NULL, 'admin renamed the run from caht to chat.', '{"from":"caht","to":"chat"}');
INSERT INTO public.events VALUES (1798751732140207, '2026-12-31 21:15:32.124678+00', 'zoo', 'tune', 'admin', 'opened', NULL, NULL, 'a', '{"init":{"project":"zoo","run":"chat","id":"b85c8b46ba15595240c256905217021e5e147ed5","step":1}}');
INSERT INTO public.events VALUES (1798751732220523, '2026-12-31 21:15:32.170923+00', 'zoo', 'pushed', 'admin', 'saved', 'af98ff93f33ae77d116660fa8b9b3a493eb42cf4', 1, NULL, NULL);
INSERT INTO public.events VALUES (1798751730884162, '2026-12-31 21:15:30.825387+00', 'tinylm', 'busy', 'admin', 'saved', '1dcb26c44b851379bb130ad7c84fbfe66064ddae', 3, NULL, NULL);
INSERT INTO public.events VALUES (1798751730918658, '2026-12-31 21:15:30.915086+00', 'tinylm', 'busy', 'admin', 'ended', NULL, NULL, 'Attempt ''job'' has finished. It had reached step 3.', '{"attempt":"job","status":"finished","last_step":3,"heartbeat_at":"2026-12-31T21:15:30.916Z","stepped_at":"2026-12-31T21:15:30.882Z","restart":{"id":"1dcb26c44b851379bb130ad7c84fbfe66064ddae","step":3}}');
INSERT INTO public.events VALUES (1798751731030453, '2026-12-31 21:15:30.992411+00', 'tinylm', 'troubled', 'admin', 'dismissed', NULL, NULL, 'admin dismissed these warnings: diverged.', '{"reasons":["diverged"]}');
INSERT INTO public.events VALUES (1798751731054208, '2026-12-31 21:15:31.039591+00', 'tinylm', 'troubled', 'admin', 'ended', NULL, NULL, 'Attempt ''job'' has failed. It had reached step 1.', '{"attempt":"job","status":"failed","last_step":1,"heartbeat_at":"2026-12-31T21:15:31.040Z","stepped_at":"2026-12-31T21:15:31.040Z","restart":{"id":null,"step":null}}');
INSERT INTO public.events VALUES (1798751731067629, '2026-12-31 21:15:31.059172+00', 'tinylm', 'slim', 'admin', 'changed', NULL, NULL, 'These settings were changed: keep.', '{"settings":["keep"]}');
INSERT INTO public.events VALUES (1798751731067701, '2026-12-31 21:15:31.059172+00', 'tinylm', 'slim', 'admin', 'set_keep', NULL, NULL, '{}', NULL);
INSERT INTO public.events VALUES (1798751731144906, '2026-12-31 21:15:31.099299+00', 'tinylm', 'slim', 'admin', 'saved', '44b7fe38591d26a9ab218d789a8190c89432b846', 1, NULL, NULL);
INSERT INTO public.events VALUES (1798751731296761, '2026-12-31 21:15:31.23492+00', 'tinylm', 'slim', 'admin', 'saved', '3ab994892319e0900bd5d10ac9da439016c8d0b2', 2, NULL, NULL);
INSERT INTO public.events VALUES (1798751731415789, '2026-12-31 21:15:31.364558+00', 'tinylm', 'slim', 'admin', 'saved', '973ee2890525adb99c2592b379d5b1d0512a8e65', 3, NULL, NULL);
INSERT INTO public.events VALUES (1798751731574615, '2026-12-31 21:15:31.51046+00', 'tinylm', 'slim', 'admin', 'slimmed', '7c90e6b621093843c4bf1b67fa3874bc43cfb3bf', 1, 'Step 1 has lost its optimizer, and went from 2.9 KiB to 262 B.', '{"replaced":"44b7fe38591d26a9ab218d789a8190c89432b846","size_before":2981,"size":262}');
INSERT INTO public.events VALUES (1798751731650717, '2026-12-31 21:15:31.61954+00', 'tinylm', 'slim', 'admin', 'purged', NULL, NULL, 'admin removed 1 checkpoint from the trash for good, which freed 2.9 KiB.', '{"reason":"purge","checkpoints":1,"ids":["44b7fe38591d26a9ab218d789a8190c89432b846"],"freed_quota_bytes":2981}');
INSERT INTO public.events VALUES (1798751731791247, '2026-12-31 21:15:31.756762+00', 'tinylm', 'slim', 'admin', 'slimmed', '371378c870808abb19d64b94275cb5c48dfc7549', 2, 'Step 2 has lost its optimizer, and went from 2.9 KiB to 262 B.', '{"replaced":"3ab994892319e0900bd5d10ac9da439016c8d0b2","size_before":2981,"size":262}');
INSERT INTO public.events VALUES (1798751731840099, '2026-12-31 21:15:31.820783+00', 'tinylm', 'slim', 'admin', 'opened', '7c90e6b621093843c4bf1b67fa3874bc43cfb3bf', 1, 'b', NULL);
INSERT INTO public.events VALUES (1798751731859592, '2026-12-31 21:15:31.852388+00', 'zoo', NULL, 'admin', 'changed', NULL, NULL, 'These settings were changed: protected_tags.', '{"settings":["protected_tags"]}');
INSERT INTO public.events VALUES (1798751731876006, '2026-12-31 21:15:31.870784+00', 'tinylm', 'baseline', 'admin', 'changed', NULL, NULL, 'These settings were changed: parent.', '{"settings":["parent"]}');
INSERT INTO public.events VALUES (1798751732003671, '2026-12-31 21:15:31.920325+00', 'zoo', 'chat', 'admin', 'saved', 'b85c8b46ba15595240c256905217021e5e147ed5', 1, NULL, NULL);
INSERT INTO public.events VALUES (1798751732003751, '2026-12-31 21:15:31.920325+00', 'zoo', 'chat', 'admin', 'promoted', 'b85c8b46ba15595240c256905217021e5e147ed5', 1, 'A checkpoint of another project was released as version 1.', '{"source":{"project":"tinylm","run":"baseline","id":"c81a4e51d96106c38801904b5e56d98ca1d04b0d","step":10}}');
INSERT INTO public.events VALUES (1798751732003780, '2026-12-31 21:15:31.920325+00', 'zoo', 'chat', 'admin', 'tagged', 'b85c8b46ba15595240c256905217021e5e147ed5', 1, 'prod', NULL);
INSERT INTO public.events VALUES (1798751732003818, '2026-12-31 21:15:31.920325+00', 'zoo', 'chat', 'admin', 'new_best', 'b85c8b46ba15595240c256905217021e5e147ed5', 1, 'Step 1 is the new best, with val_loss = 2.9267196655273438.', '{"metric":"val_loss","mode":"min","value":2.9267196655273438}');
INSERT INTO public.events VALUES (1798751732358727, '2026-12-31 21:15:32.272907+00', 'zoo', 'pushed', 'admin', 'saved', 'dc15b208e94d1a70f6ac5bb74b2f82b38fcb806d', 1, NULL, NULL);
INSERT INTO public.events VALUES (1798751732495973, '2026-12-31 21:15:32.488686+00', 'deleted', NULL, 'admin', 'deleted_project', NULL, NULL, NULL, NULL);



INSERT INTO public.files VALUES (1, 'model.bin', 'project:tinylm', 1, true);
INSERT INTO public.files VALUES (2, 'model.pt', 'project:tinylm', 2, true);
INSERT INTO public.files VALUES (3, 'two blocks', 'project:tinylm', 3, true);
INSERT INTO public.files VALUES (3, 'sub/empty', 'project:tinylm', 4, true);
INSERT INTO public.files VALUES (4, 'model.bin', 'project:tinylm', 5, true);
INSERT INTO public.files VALUES (5, 'model.bin', 'project:tinylm', 6, true);
INSERT INTO public.files VALUES (6, 'eval.json', 'project:tinylm', 7, true);
INSERT INTO public.files VALUES (6, 'model.bin', 'project:tinylm', 6, true);
INSERT INTO public.files VALUES (7, 'model.bin', 'project:tinylm', 8, true);
INSERT INTO public.files VALUES (8, 'model.bin', 'project:tinylm', 9, true);
INSERT INTO public.files VALUES (9, 'model.bin', 'project:tinylm', 10, true);
INSERT INTO public.files VALUES (10, 'model.bin', 'project:tinylm', 11, true);
INSERT INTO public.files VALUES (11, 'model.bin', 'project:tinylm', 12, true);
INSERT INTO public.files VALUES (13, 'state.pt', 'project:tinylm', 14, true);
INSERT INTO public.files VALUES (14, 'state.pt', 'project:tinylm', 15, true);
INSERT INTO public.files VALUES (15, 'model.safetensors', 'project:tinylm', 16, true);
INSERT INTO public.files VALUES (15, 'values.json', 'project:tinylm', 17, true);
INSERT INTO public.files VALUES (16, 'model.safetensors', 'project:tinylm', 18, true);
INSERT INTO public.files VALUES (16, 'values.json', 'project:tinylm', 19, true);
INSERT INTO public.files VALUES (17, 'model.pt', 'project:zoo', 2, true);
INSERT INTO public.files VALUES (18, 'sub/empty', 'project:zoo', 4, true);
INSERT INTO public.files VALUES (18, 'two blocks', 'project:zoo', 3, true);
INSERT INTO public.files VALUES (19, 'README.md', 'project:zoo', 20, true);
INSERT INTO public.files VALUES (20, 'README.md', 'project:zoo', 20, true);
INSERT INTO public.files VALUES (20, 'notes', 'project:zoo', 21, true);



INSERT INTO public.former_names VALUES (2, 'caht', 5);



INSERT INTO public.heartbeats VALUES (5, 2, '2026-12-31 21:15:30.90172+00', '2026-12-31 21:17:30.90172+00', -1, '2026-12-31 21:15:30.901729+00', 'ended');
INSERT INTO public.heartbeats VALUES (3, 2, '2026-12-31 21:15:30.916105+00', '2026-12-31 21:17:30.916105+00', 3, '2026-12-31 21:15:30.88227+00', 'ended');
INSERT INTO public.heartbeats VALUES (6, 3, '2026-12-31 21:15:31.040794+00', '2026-12-31 21:17:31.040794+00', 1, '2026-12-31 21:15:31.040806+00', 'ended');















INSERT INTO public.mirror_commits OVERRIDING SYSTEM VALUE VALUES (1, 1, 'bd11bbd7c897debc6181a2d16b016ea8c0b79aec', true, false);



INSERT INTO public.mirror_documents VALUES (1, 'revision/bd11bbd7c897debc6181a2d16b016ea8c0b79aec', '{"id":"org/model","sha":"bd11bbd7c897debc6181a2d16b016ea8c0b79aec","private":false,"gated":false,"tags":[],"siblings":[{"rfilename":"config.json"},{"rfilename":"model.bin"}]}', '2026-12-31 21:15:32.523949+00');
INSERT INTO public.mirror_documents VALUES (1, 'refs', '{"branches":[{"name":"main","ref":"refs/heads/main","targetCommit":"bd11bbd7c897debc6181a2d16b016ea8c0b79aec"}],"tags":[],"converts":[],"pullRequests":[]}', '2026-12-31 21:15:32.578161+00');



INSERT INTO public.mirror_entries VALUES (1, 'config.json', '9e26dfeeb6e641a33dae4961196235bdb965b21b', 2, '9e26dfeeb6e641a33dae4961196235bdb965b21b', 0);
INSERT INTO public.mirror_entries VALUES (1, 'model.bin', 'd93bcabfad59e1dacb9bc2e32938cd106ddf2a1259b3f3b1e355a7efc4a35f84', 8, 'bb2e548d8ecd76668f863de774aebe2215f86174', 126);






INSERT INTO public.mirror_files VALUES (1, '9e26dfeeb6e641a33dae4961196235bdb965b21b', 2, 'mirror:1', 23, '2026-12-31 21:15:32.738787+00');
INSERT INTO public.mirror_files VALUES (1, 'd93bcabfad59e1dacb9bc2e32938cd106ddf2a1259b3f3b1e355a7efc4a35f84', 8, 'mirror:1', 24, '2026-12-31 21:15:32.732787+00');



INSERT INTO public.mirror_names VALUES ('org/model', 1);






INSERT INTO public.mirror_pin_files VALUES (1, 'config.json', 1, '9e26dfeeb6e641a33dae4961196235bdb965b21b', 2);
INSERT INTO public.mirror_pin_files VALUES (1, 'model.bin', 1, 'd93bcabfad59e1dacb9bc2e32938cd106ddf2a1259b3f3b1e355a7efc4a35f84', 8);



INSERT INTO public.mirror_pin_holders OVERRIDING SYSTEM VALUE VALUES (1, 1, 'admin', '{*}', false);



INSERT INTO public.mirror_pins OVERRIDING SYSTEM VALUE VALUES (1, 1, 'main', '{}', '\x44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a', NULL, 'admin', '2026-12-31 21:15:32.582062+00');



INSERT INTO public.mirror_refs VALUES (1, 'main', 1, '2026-12-31 21:15:32.523949+00');



INSERT INTO public.mirror_repos OVERRIDING SYSTEM VALUE VALUES (1, 'org/model', true, '2026-12-31 21:15:32.551588+00', 'bd11bbd7c897debc6181a2d16b016ea8c0b79aec', 'model.bin', 9, 2, 0, 10, 10, '2026-12-31 21:15:32.523949+00', '2026-12-31 21:15:33.324787+00');



INSERT INTO public.people VALUES ('19a9ed38bface3b63082723f78b6c8a1', 'http://127.0.0.1:39763/realm', 'id-of-member', 'member@example.com', '{lab}', '{write:*}', false, '2026-12-31 21:15:29.577786+00', 0);



INSERT INTO public.project_bytes VALUES ('project:tinylm', 299380);
INSERT INTO public.project_bytes VALUES ('project:zoo', 292846);






INSERT INTO public.projects OVERRIDING SYSTEM VALUE VALUES (1, 'tinylm', NULL, NULL, NULL, NULL, '{"last":2}', NULL, 1000000000, '2026-12-31 21:15:29.589914+00', 1000000000, NULL, '{}', NULL);
INSERT INTO public.projects OVERRIDING SYSTEM VALUE VALUES (2, 'zoo', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-31 21:15:31.852388+00', NULL, NULL, '{prod}', NULL);
INSERT INTO public.projects OVERRIDING SYSTEM VALUE VALUES (3, 'deleted', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-31 21:15:32.47298+00', NULL, NULL, '{}', '2026-12-31 21:15:32.488686+00');



INSERT INTO public.push_paths VALUES (3, 'other half', false, NULL, NULL);
INSERT INTO public.push_paths VALUES (3, 'half', true, 'project:zoo', 22);






INSERT INTO public.pushes OVERRIDING SYSTEM VALUE VALUES (3, 7, 'main', 'a6a181aea67b7ccb', 'admin', true, '1fa800f4716d4a25f783b9a1a60f8b52075d7775', NULL, false, false, false, 'Upload', NULL, NULL, '2026-12-31 21:15:32.468137+00', false);



INSERT INTO public.registry VALUES (true, '6e9348635183595b8c6de6b6afeb78a3', true, '7725579835208529283/17509/16393/00000001', 4, NULL, '2026-12-31 21:15:27.185132+00');



INSERT INTO public.run_config_parts VALUES (1, 1, 8, '{"lr": 0.1}');
INSERT INTO public.run_config_parts VALUES (1, 1, 9, '{"seed": 18446744073709551615}');



INSERT INTO public.run_texts VALUES (1, 'tinylm/baseline
模型');
INSERT INTO public.run_texts VALUES (2, 'tinylm/busy
');
INSERT INTO public.run_texts VALUES (3, 'tinylm/troubled
');
INSERT INTO public.run_texts VALUES (4, 'tinylm/slim
');
INSERT INTO public.run_texts VALUES (5, 'zoo/chat
');
INSERT INTO public.run_texts VALUES (6, 'zoo/tune
');
INSERT INTO public.run_texts VALUES (7, 'zoo/pushed
');






INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (2, 1, 'busy', NULL, NULL, NULL, NULL, NULL, NULL, 4, 42, '2026-12-31 21:15:30.513424+00', '2026-12-31 21:15:30.825387+00', NULL, '3600', '{"last":2} 0 0', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (3, 1, 'troubled', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, '2026-12-31 21:15:30.92749+00', '2026-12-31 21:15:30.92749+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (4, 1, 'slim', NULL, NULL, NULL, NULL, '{}', NULL, 3, 3505, '2026-12-31 21:15:31.059172+00', '2026-12-31 21:15:31.820783+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (5, 2, 'chat', NULL, NULL, NULL, NULL, NULL, NULL, 2, 292823, '2026-12-31 21:15:31.920325+00', '2026-12-31 21:15:32.107601+00', NULL, NULL, NULL, 2, 0, NULL, NULL, '2026-12-31 21:15:32.108411+00');
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, 1, 'baseline', '{"seed":18446744073709551615,"lr":0.1}', '模型', 'running', NULL, NULL, NULL, 4, 292841, '2026-12-31 21:15:29.600248+00', '2026-12-31 21:15:31.870784+00', NULL, NULL, '{"last":2} 0 0', NULL, NULL, '{"relation":"parent","repo":"org/base","revision":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0","commit":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0"}', NULL, NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (6, 2, 'tune', NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, '2026-12-31 21:15:32.124678+00', '2026-12-31 21:15:32.124678+00', NULL, NULL, NULL, NULL, NULL, '{"relation":"parent","project":"zoo","run":"chat","id":"b85c8b46ba15595240c256905217021e5e147ed5","step":1,"saved_by":"admin","created_at":"2026-12-31T21:15:31.971Z"}', '[{"relation":"source","project":"tinylm","run":"baseline","id":"c81a4e51d96106c38801904b5e56d98ca1d04b0d","step":10,"saved_by":"admin","created_at":"2026-12-31T21:15:29.832Z"},{"relation":"parent","repo":"org/base","revision":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0","commit":"c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0"}]', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (7, 2, 'pushed', NULL, NULL, NULL, NULL, NULL, NULL, 2, 27, '2026-12-31 21:15:32.146684+00', '2026-12-31 21:15:32.272907+00', NULL, NULL, NULL, 1, 0, NULL, NULL, NULL);



INSERT INTO public.schema_migrations VALUES (1, '0001_blobs.sql', '\x61ee10acf7bd6fc056cfdd53b715f156f2c01de8968d4acc1d6132744407ccc9', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (2, '0002_registry.sql', '\x09551567a8b758090389f71209b3c86d9d67a2251c33f9cdb910f0fa08d5c692', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (3, '0003_metrics.sql', '\x5eaac7840fc0e9ec1c8e5a820a88513ee7d496c27a535925e6022bc6663ed945', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (4, '0004_access.sql', '\x907b8f80f74e9fefd91b9a7567b644d20247c146f8b2dd09b7987266e68d76eb', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (5, '0005_mirror.sql', '\x7e174e2f76e29759098ff0bae7ca440fbf740531ecbe4c13ec148454e27a9d4a', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (6, '0006_manifests.sql', '\x5ba1e79c959613a7bde1fec1a421bff8825753154d770a2c4414f01a77542b39', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (7, '0007_run_search.sql', '\x81a15c50b43ba5071f76ef2856ea7e0b74a0021baa514a6a669f275492facd8b', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (8, '0008_chunk_compression.sql', '\x2f5bf32223215e3a6dce10211433bfa096658ed46c1c103f69d8dfde9731ef32', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (9, '0009_unfinished_rebuild.sql', '\x6783f8b38176ba9dc5a74c639aacc077a6424ce5c2fb5c4917e2eba08edb6758', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (10, '0010_quota_ceiling.sql', '\xf7f340b24ec39db982892cfee7373ccf2a7ecc3e73dbf9ef78b3009b8f41ac7e', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (11, '0011_watched_keys.sql', '\x5c5c08f4a2b531a15295e1ed40b84a19bea9be52057196da9b8495c657b5a152', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (12, '0012_doubts.sql', '\x7a29ce4dbae1cc6ef9ed4eeb45d55acb13de51062f9e844c89a971bfeaf7a6e7', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (13, '0013_events.sql', '\xdf3fdafd49f3588910f8d3ba66ce1b724bee132a7be3bd55bb00848fa5cf3007', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (14, '0014_running.sql', '\x405818b5afb66affe3d606d1e113cea3cabc37fbfa3f159b9daa9ab8cfac11be', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (15, '0015_size.sql', '\x3aae91b724ebc292f0c9551144de8de47fe818cb011fddf1294c4f0f5bece482', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (16, '0016_slimming.sql', '\x1013f75bba1bf10285406ef65ea3a21de0d78ffea98552fe6c5ed2638643b9fd', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (17, '0017_usage.sql', '\xa009170c3b9f24f5706d64564d46d34dd869539da2115b96b4a5cd4df30fa4eb', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (18, '0018_releases.sql', '\xb9d34fb508f0b16f7e7f745ba6249b463e6bff1f0d281577fc87ac06c21cf476', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (19, '0019_config_keys.sql', '\x856aabdf6c18760a0004f40a130380813b820ad44f8e18e04acb232c4dff6af1', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (20, '0020_pushes.sql', '\x90b895e9b731fbc944d25275794f66c980bc1cfd6de301a2b3e863886d09e00f', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (21, '0021_mirror_team.sql', '\x35f4c969f09f6210da043bfcb0a5cfd76d3e864f8892601530f619f7abd62b3b', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (22, '0022_managed_database.sql', '\xf4b62dd6ff78225943a375cf36e8fff139c28fe45547e942e9818b0429942d58', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (23, '0023_people.sql', '\x5cfe1f661537cb896426c74e171ca5cadc1745a6e5f6ad7ed197db0cb6a23538', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (24, '0024_rewinds.sql', '\xb7cfdbabc456e257d9b938969ddb57e1268891c147fdf39ec4c59ef3668cd006', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (25, '0025_attention.sql', '\x6e691ffcdf5f866018819e3ef8f47c8680194418ca3a17966ea5995774f2483a', '2026-12-31 21:15:26.76921+00');
INSERT INTO public.schema_migrations VALUES (26, '0026_outrun_pushes.sql', '\x922241262b0a4ef27b207a0afa1e447eced5bdf079686312d97c14277a1ea639', '2026-12-31 21:15:26.76921+00');



INSERT INTO public.sessions VALUES ('\x95249e0ffac65cc3649b068ca66267d83fe9df18f33ea02d95562f2123e9d2ae', NULL, '2027-01-01 09:15:29.578387+00', '19a9ed38bface3b63082723f78b6c8a1');






INSERT INTO public.spent_sign_ons VALUES ('V44Ypv91U5Jr8C20aBU_tSEioxe47iKkI5-S2Sa2UTc', '2026-12-31 21:45:29.576701+00');






INSERT INTO public.tag_moves OVERRIDING SYSTEM VALUE VALUES (1, 'paper', 1, '2026-12-31 21:15:29.838682+00', 'admin', 'tagged', NULL, 0, 'c81a4e51d96106c38801904b5e56d98ca1d04b0d', 10);
INSERT INTO public.tag_moves OVERRIDING SYSTEM VALUE VALUES (2, 'average', 2, '2026-12-31 21:15:30.754993+00', 'admin', 'tagged', NULL, 0, '51876a99febcff2da7ae1c7c6c9ad6546c7e6f81', 1);
INSERT INTO public.tag_moves OVERRIDING SYSTEM VALUE VALUES (5, 'prod', 3, '2026-12-31 21:15:31.976972+00', 'admin', 'tagged', NULL, 0, 'b85c8b46ba15595240c256905217021e5e147ed5', 1);
INSERT INTO public.tag_moves OVERRIDING SYSTEM VALUE VALUES (5, 'prod', 4, '2026-12-31 21:15:32.072485+00', 'admin', 'tagged', 'b85c8b46ba15595240c256905217021e5e147ed5', 1, '919a7e22d5befd3c459ec812dd731a35ba9d2d7e', 2);



INSERT INTO public.tags VALUES (1, 'paper', 2);
INSERT INTO public.tags VALUES (2, 'average', 10);
INSERT INTO public.tags VALUES (5, 'prod', 18);



INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES ('68676720fe4d0b9b', 2, '\xf4e0d14123ba72e3806f0fb3eecb591b9bbdebd3f363c1a301c000ce48fa5145', 'job', 'write', '{zoo}', false, false, 'member@example.com', '2026-12-31 21:15:29.581503+00', '2126-12-07 21:15:29.581503+00', NULL, NULL, '19a9ed38bface3b63082723f78b6c8a1', '{tinylm}');
INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES ('a6a181aea67b7ccb', 1, '\xe9f518fc071f52c14d0b6eda0825e7a21d691dbc3f6c15f72925baf396173de3', 'admin', 'admin', '{*}', true, true, 'local', '2026-12-31 21:15:27.211046+00', NULL, '2026-12-31 21:15:29.586433+00', NULL, NULL, '{}');












INSERT INTO public.usage_changes OVERRIDING SYSTEM VALUE VALUES (70, 'project:tinylm', 1, 2, 1, NULL);



INSERT INTO public.usage_checkpoints VALUES (1, 'project:tinylm', 1, false, 1, '{1}', '{6}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (2, 'project:tinylm', 1, false, 2, '{2}', '{22823}', '{7488}', '{10900}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (3, 'project:tinylm', 1, true, 2, '{4,3}', '{0,270000}', '{0,0}', '{0,0}', '{0,0}');
INSERT INTO public.usage_checkpoints VALUES (11, 'project:tinylm', 2, true, 2, '{12}', '{10}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (8, 'project:tinylm', 2, false, 2, '{9}', '{10}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (19, 'project:zoo', 7, true, 2, '{20}', '{8}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (4, 'project:tinylm', 1, false, 2, '{5}', '{9}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (14, 'project:tinylm', 4, false, 2, '{15}', '{2981}', '{40}', '{1608}', '{1608}');
INSERT INTO public.usage_checkpoints VALUES (17, 'project:zoo', 5, true, 2, '{2}', '{22823}', '{7488}', '{10900}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (20, 'project:zoo', 7, false, 2, '{20,21}', '{8,11}', '{0,0}', '{0,0}', '{0,0}');
INSERT INTO public.usage_checkpoints VALUES (13, 'project:tinylm', 4, false, 1, '{14}', '{2981}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (10, 'project:tinylm', 2, false, 2, '{11}', '{10}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (9, 'project:tinylm', 2, true, 2, '{10}', '{12}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (7, 'project:tinylm', 1, false, 2, '{8}', '{5}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (5, 'project:tinylm', 1, false, 1, '{6}', '{5}', '{0}', '{0}', '{0}');
INSERT INTO public.usage_checkpoints VALUES (18, 'project:zoo', 5, true, 2, '{4,3}', '{0,270000}', '{0,0}', '{0,0}', '{0,0}');
INSERT INTO public.usage_checkpoints VALUES (16, 'project:tinylm', 4, false, 2, '{18,19}', '{216,46}', '{216,0}', '{0,0}', '{0,0}');
INSERT INTO public.usage_checkpoints VALUES (15, 'project:tinylm', 4, true, 2, '{16,17}', '{216,46}', '{216,0}', '{0,0}', '{0,0}');
INSERT INTO public.usage_checkpoints VALUES (6, 'project:tinylm', 1, false, 2, '{7,6}', '{4,5}', '{0,0}', '{0,0}', '{0,0}');



INSERT INTO public.usage_holdings VALUES (2, 1, 2, 22823, 7488, 10900, 0, 1, 12, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (3, 1, 2, 270000, 0, 0, 0, 1, 12, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (4, 1, 2, 0, 0, 0, 0, 1, 12, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (1, 1, 1, 6, 0, 0, 0, 1, 12, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (5, 1, 2, 9, 0, 0, 0, 1, 12, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (20, 7, 2, 8, 0, 0, 0, 2, 69, 'project:zoo');
INSERT INTO public.usage_holdings VALUES (19, 4, 2, 46, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (6, 1, 1, 5, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (12, 2, 2, 10, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (15, 4, 2, 2981, 40, 1608, 1608, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (7, 1, 2, 4, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (18, 4, 2, 216, 216, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (9, 2, 2, 10, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (10, 2, 2, 12, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (14, 4, 1, 2981, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (11, 2, 2, 10, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (4, 5, 2, 0, 0, 0, 0, 1, 69, 'project:zoo');
INSERT INTO public.usage_holdings VALUES (16, 4, 2, 216, 216, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (2, 5, 2, 22823, 7488, 10900, 0, 1, 69, 'project:zoo');
INSERT INTO public.usage_holdings VALUES (21, 7, 2, 11, 0, 0, 0, 1, 69, 'project:zoo');
INSERT INTO public.usage_holdings VALUES (8, 1, 2, 5, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (6, 1, 2, 5, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (17, 4, 2, 46, 0, 0, 0, 1, 69, 'project:tinylm');
INSERT INTO public.usage_holdings VALUES (3, 5, 2, 270000, 0, 0, 0, 1, 69, 'project:zoo');
INSERT INTO public.usage_holdings VALUES (24, 0, 0, 8, 0, 0, 0, 1, 69, 'mirror:1');
INSERT INTO public.usage_holdings VALUES (22, 0, 0, 4, 0, 0, 0, 1, 69, 'project:zoo');
INSERT INTO public.usage_holdings VALUES (23, 0, 0, 2, 0, 0, 0, 1, 69, 'mirror:1');






INSERT INTO public.usage_totals VALUES (1, 1, 6, 0, 0, 0, false, 'project:tinylm', '\x0a0b7d88d347d364d6db0be385fa5d124839c559a83b32c348e4413d22edd665');
INSERT INTO public.usage_totals VALUES (4, 2, 2981, 40, 1608, 1608, false, 'project:tinylm', '\x21a31c2f85cfa1aa8e40388d1150773438af37b38bd490d49ed110a6d8ee5c46');
INSERT INTO public.usage_totals VALUES (5, 2, 22823, 7488, 10900, 0, false, 'project:zoo', '\xdf7dc8f12a53057bca34024718988b511bab16523f6e95498516ff67e066f4dd');
INSERT INTO public.usage_totals VALUES (0, 0, 10, 0, 0, 0, false, 'mirror:1', '\x8c3de361b3ad50bfc9c46889354628647a78eb3513713a4cce39eadd3bcf9846');
INSERT INTO public.usage_totals VALUES (0, 2, 19, 0, 0, 0, false, 'project:zoo', '\xa89373ff433056013d171f1e5d3eefb0354fc3b7354601df48925b36e22d389f');
INSERT INTO public.usage_totals VALUES (2, 2, 42, 0, 0, 0, false, 'project:tinylm', '\x31c0bc1903ba5141d7dfe702eafe454c76a5ca98a1eb19d1fe9238eecb7f8967');
INSERT INTO public.usage_totals VALUES (0, 2, 432, 432, 0, 0, false, 'project:tinylm', '\x54567dfe503ae7c06ebb83528856eed161fdd9097974f9034b130a7a1d0a44c2');
INSERT INTO public.usage_totals VALUES (0, 2, 157, 0, 0, 0, false, 'project:tinylm', '\x31c0bc1903ba5141d7dfe702eafe454c76a5ca98a1eb19d1fe9238eecb7f8967');
INSERT INTO public.usage_totals VALUES (1, 2, 23, 0, 0, 0, false, 'project:tinylm', '\x31c0bc1903ba5141d7dfe702eafe454c76a5ca98a1eb19d1fe9238eecb7f8967');
INSERT INTO public.usage_totals VALUES (5, 2, 270000, 0, 0, 0, false, 'project:zoo', '\xa2c87553d7a5c8a514514122757ec1ad3de0ccb5c673aba7b7047a24e1020016');
INSERT INTO public.usage_totals VALUES (0, 2, 270000, 0, 0, 0, false, 'project:tinylm', '\xa2c87553d7a5c8a514514122757ec1ad3de0ccb5c673aba7b7047a24e1020016');
INSERT INTO public.usage_totals VALUES (0, 2, 2981, 40, 1608, 1608, false, 'project:tinylm', '\x21a31c2f85cfa1aa8e40388d1150773438af37b38bd490d49ed110a6d8ee5c46');
INSERT INTO public.usage_totals VALUES (0, 1, 2987, 0, 0, 0, false, 'project:tinylm', '\x0a0b7d88d347d364d6db0be385fa5d124839c559a83b32c348e4413d22edd665');
INSERT INTO public.usage_totals VALUES (0, 2, 22823, 7488, 10900, 0, false, 'project:zoo', '\xdf7dc8f12a53057bca34024718988b511bab16523f6e95498516ff67e066f4dd');
INSERT INTO public.usage_totals VALUES (0, 2, 270000, 0, 0, 0, false, 'project:zoo', '\xa2c87553d7a5c8a514514122757ec1ad3de0ccb5c673aba7b7047a24e1020016');
INSERT INTO public.usage_totals VALUES (0, 0, 4, 0, 0, 0, false, 'project:zoo', '\x41d8789716867624c6edf27562adb80bde6ebdc95534d2796cc1eb53cb66d147');
INSERT INTO public.usage_totals VALUES (4, 1, 2981, 0, 0, 0, false, 'project:tinylm', '\x0a0b7d88d347d364d6db0be385fa5d124839c559a83b32c348e4413d22edd665');
INSERT INTO public.usage_totals VALUES (1, 2, 22823, 7488, 10900, 0, false, 'project:tinylm', '\xdf7dc8f12a53057bca34024718988b511bab16523f6e95498516ff67e066f4dd');
INSERT INTO public.usage_totals VALUES (4, 2, 92, 0, 0, 0, false, 'project:tinylm', '\x31c0bc1903ba5141d7dfe702eafe454c76a5ca98a1eb19d1fe9238eecb7f8967');
INSERT INTO public.usage_totals VALUES (4, 2, 432, 432, 0, 0, false, 'project:tinylm', '\x54567dfe503ae7c06ebb83528856eed161fdd9097974f9034b130a7a1d0a44c2');
INSERT INTO public.usage_totals VALUES (1, 2, 270000, 0, 0, 0, false, 'project:tinylm', '\xa2c87553d7a5c8a514514122757ec1ad3de0ccb5c673aba7b7047a24e1020016');
INSERT INTO public.usage_totals VALUES (0, 2, 22823, 7488, 10900, 0, false, 'project:tinylm', '\xdf7dc8f12a53057bca34024718988b511bab16523f6e95498516ff67e066f4dd');
INSERT INTO public.usage_totals VALUES (7, 2, 19, 0, 0, 0, false, 'project:zoo', '\xa89373ff433056013d171f1e5d3eefb0354fc3b7354601df48925b36e22d389f');






INSERT INTO public.webhook_cursor VALUES (true, 0);












SELECT pg_catalog.setval('public.attempts_id_seq', 11, true);



SELECT pg_catalog.setval('public.blobs_id_seq', 24, true);



SELECT pg_catalog.setval('public.checkpoints_pk_seq', 20, true);



SELECT pg_catalog.setval('public.claim_queues_id_seq', 1, false);



SELECT pg_catalog.setval('public.curves_id_seq', 9, true);



SELECT pg_catalog.setval('public.events_id_seq', 53, true);



SELECT pg_catalog.setval('public.loose_points_number_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_commits_id_seq', 2, true);



SELECT pg_catalog.setval('public.mirror_exposures_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_pin_holders_id_seq', 1, true);



SELECT pg_catalog.setval('public.mirror_pins_id_seq', 1, true);



SELECT pg_catalog.setval('public.mirror_repos_id_seq', 3, true);



SELECT pg_catalog.setval('public.projects_id_seq', 3, true);



SELECT pg_catalog.setval('public.pushes_id_seq', 3, true);



SELECT pg_catalog.setval('public.runs_id_seq', 7, true);



SELECT pg_catalog.setval('public.tag_moves_number_seq', 4, true);



SELECT pg_catalog.setval('public.tokens_number_seq', 2, true);



SELECT pg_catalog.setval('public.usage_changes_id_seq', 70, true);



SELECT pg_catalog.setval('public.webhook_deliveries_number_seq', 1, false);



SELECT pg_catalog.setval('public.webhooks_number_seq', 1, false);



ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (project, run, topic);



ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_run_id_name_key UNIQUE (run_id, name);



ALTER TABLE ONLY public.blob_holds
    ADD CONSTRAINT blob_holds_pkey PRIMARY KEY (hold, blob_id);



ALTER TABLE ONLY public.blob_owners
    ADD CONSTRAINT blob_owners_pkey PRIMARY KEY (owner, blob_id);



ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_key_key UNIQUE (key);



ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_sha256_key UNIQUE (sha256);



ALTER TABLE ONLY public.block_sums
    ADD CONSTRAINT block_sums_pkey PRIMARY KEY (key, page);



ALTER TABLE ONLY public.branches
    ADD CONSTRAINT branches_pkey PRIMARY KEY (run_id, name);



ALTER TABLE ONLY public.checkpoint_metrics
    ADD CONSTRAINT checkpoint_metrics_pkey PRIMARY KEY (checkpoint_pk, name);



ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_id_key UNIQUE (id);



ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (pk);



ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (name);



ALTER TABLE ONLY public.claim_queues
    ADD CONSTRAINT claim_queues_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.claim_queues
    ADD CONSTRAINT claim_queues_project_id_run_id_metric_key UNIQUE (project_id, run_id, metric);



ALTER TABLE ONLY public.curve_chunks
    ADD CONSTRAINT curve_chunks_pkey PRIMARY KEY (curve_id, attempt_id, first_step);



ALTER TABLE ONLY public.curve_scores
    ADD CONSTRAINT curve_scores_pkey PRIMARY KEY (attempt_id, step, curve_id);



ALTER TABLE ONLY public.curve_spans
    ADD CONSTRAINT curve_spans_pkey PRIMARY KEY (attempt_id);



ALTER TABLE ONLY public.curves
    ADD CONSTRAINT curves_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.curves
    ADD CONSTRAINT curves_run_id_name_key UNIQUE (run_id, name);



ALTER TABLE ONLY public.dismissals
    ADD CONSTRAINT dismissals_pkey PRIMARY KEY (run_id, code);



ALTER TABLE ONLY public.draft_ranks
    ADD CONSTRAINT draft_ranks_pkey PRIMARY KEY (checkpoint_pk, rank);



ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (checkpoint_pk, path);



ALTER TABLE ONLY public.former_names
    ADD CONSTRAINT former_names_pkey PRIMARY KEY (project_id, name);



ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (attempt_id);



ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (checkpoint_pk, metric);



ALTER TABLE ONLY public.loose_keys
    ADD CONSTRAINT loose_keys_pkey PRIMARY KEY (key);



ALTER TABLE ONLY public.loose_points
    ADD CONSTRAINT loose_points_pkey PRIMARY KEY (run_id, number);



ALTER TABLE ONLY public.lost_drafts
    ADD CONSTRAINT lost_drafts_pkey PRIMARY KEY (attempt_id, step);



ALTER TABLE ONLY public.mirror_commits
    ADD CONSTRAINT mirror_commits_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.mirror_commits
    ADD CONSTRAINT mirror_commits_repo_id_sha_key UNIQUE (repo_id, sha);



ALTER TABLE ONLY public.mirror_documents
    ADD CONSTRAINT mirror_documents_pkey PRIMARY KEY (repo_id, name);



ALTER TABLE ONLY public.mirror_entries
    ADD CONSTRAINT mirror_entries_pkey PRIMARY KEY (commit_id, path);



ALTER TABLE ONLY public.mirror_exposures
    ADD CONSTRAINT mirror_exposures_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.mirror_files
    ADD CONSTRAINT mirror_files_pkey PRIMARY KEY (repo_id, etag);



ALTER TABLE ONLY public.mirror_names
    ADD CONSTRAINT mirror_names_pkey PRIMARY KEY (name);



ALTER TABLE ONLY public.mirror_organizations
    ADD CONSTRAINT mirror_organizations_pkey PRIMARY KEY (name);



ALTER TABLE ONLY public.mirror_pin_files
    ADD CONSTRAINT mirror_pin_files_pkey PRIMARY KEY (pin_id, path);



ALTER TABLE ONLY public.mirror_pin_holders
    ADD CONSTRAINT mirror_pin_holders_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.mirror_pins
    ADD CONSTRAINT mirror_pins_commit_id_selection_key UNIQUE (commit_id, selection);



ALTER TABLE ONLY public.mirror_pins
    ADD CONSTRAINT mirror_pins_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.mirror_refs
    ADD CONSTRAINT mirror_refs_pkey PRIMARY KEY (repo_id, name);



ALTER TABLE ONLY public.mirror_repos
    ADD CONSTRAINT mirror_repos_name_key UNIQUE (name);



ALTER TABLE ONLY public.mirror_repos
    ADD CONSTRAINT mirror_repos_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_issuer_subject_key UNIQUE (issuer, subject);



ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.project_config_parts
    ADD CONSTRAINT project_config_parts_pkey PRIMARY KEY (project_id, part);



ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_name_key UNIQUE (name);



ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.push_paths
    ADD CONSTRAINT push_paths_pkey PRIMARY KEY (push_id, path);



ALTER TABLE ONLY public.push_tickets
    ADD CONSTRAINT push_tickets_pkey PRIMARY KEY (secret);



ALTER TABLE ONLY public.pushes
    ADD CONSTRAINT pushes_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.registry
    ADD CONSTRAINT registry_pkey PRIMARY KEY (only_row);



ALTER TABLE ONLY public.run_config_parts
    ADD CONSTRAINT run_config_parts_pkey PRIMARY KEY (run_id, part);



ALTER TABLE ONLY public.run_texts
    ADD CONSTRAINT run_texts_pkey PRIMARY KEY (run_id);



ALTER TABLE ONLY public.running_downloads
    ADD CONSTRAINT running_downloads_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_project_id_name_key UNIQUE (project_id, name);



ALTER TABLE ONLY public.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);



ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (secret_sha256);



ALTER TABLE ONLY public.slim_tasks
    ADD CONSTRAINT slim_tasks_pkey PRIMARY KEY (checkpoint_pk);



ALTER TABLE ONLY public.spent_sign_ons
    ADD CONSTRAINT spent_sign_ons_pkey PRIMARY KEY (state);



ALTER TABLE ONLY public.stale_manifests
    ADD CONSTRAINT stale_manifests_pkey PRIMARY KEY (kind, name);



ALTER TABLE ONLY public.tag_moves
    ADD CONSTRAINT tag_moves_pkey PRIMARY KEY (run_id, tag, number);



ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_pkey PRIMARY KEY (run_id, name);



ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_number_key UNIQUE (number);



ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_secret_sha256_key UNIQUE (secret_sha256);



ALTER TABLE ONLY public.unfinished_rebuild
    ADD CONSTRAINT unfinished_rebuild_pkey PRIMARY KEY (only_row);



ALTER TABLE ONLY public.unscored
    ADD CONSTRAINT unscored_pkey PRIMARY KEY (queue_id, checkpoint_pk);



ALTER TABLE ONLY public.unsettled_runs
    ADD CONSTRAINT unsettled_runs_pkey PRIMARY KEY (run_id);



ALTER TABLE ONLY public.usage_changes
    ADD CONSTRAINT usage_changes_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.usage_checkpoints
    ADD CONSTRAINT usage_checkpoints_pkey PRIMARY KEY (pk);



ALTER TABLE ONLY public.usage_holdings
    ADD CONSTRAINT usage_holdings_pkey PRIMARY KEY (blob_id, run_id, hold, weights, optimizer, saving, owner);



ALTER TABLE ONLY public.usage_readings
    ADD CONSTRAINT usage_readings_pkey PRIMARY KEY (owner, blob_id);



ALTER TABLE ONLY public.usage_totals
    ADD CONSTRAINT usage_totals_pkey PRIMARY KEY (run_id, owner, sharing, hold);



ALTER TABLE ONLY public.watched_keys
    ADD CONSTRAINT watched_keys_pkey PRIMARY KEY (key);



ALTER TABLE ONLY public.webhook_cursor
    ADD CONSTRAINT webhook_cursor_pkey PRIMARY KEY (only_row);



ALTER TABLE ONLY public.webhook_deliveries
    ADD CONSTRAINT webhook_deliveries_pkey PRIMARY KEY (number);



ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_number_key UNIQUE (number);



ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.writer_leases
    ADD CONSTRAINT writer_leases_pkey PRIMARY KEY (id);



CREATE INDEX alerts_refused ON public.alerts USING btree (project, run) WHERE (topic ~~ 'refused %'::text);



CREATE INDEX attempts_by_init ON public.attempts USING btree (init_id) WHERE (init_id IS NOT NULL);



CREATE INDEX attempts_failed ON public.attempts USING btree (id) WHERE (ended = 'failed'::text);



CREATE INDEX attempts_in_order ON public.attempts USING btree (run_id, id);



CREATE INDEX blob_holds_blob ON public.blob_holds USING btree (blob_id);



CREATE INDEX blob_owners_blob ON public.blob_owners USING btree (blob_id);



CREATE INDEX blobs_damaged ON public.blobs USING btree (id) WHERE (damaged_at IS NOT NULL);



CREATE INDEX checkpoint_metrics_highest ON public.checkpoint_metrics USING btree (project_id, name, value, checkpoint_pk);



CREATE INDEX checkpoint_metrics_highest_in_run ON public.checkpoint_metrics USING btree (run_id, name, value, at_attempt_id, at_step);



CREATE INDEX checkpoint_metrics_lowest ON public.checkpoint_metrics USING btree (project_id, name, value, checkpoint_pk DESC);



CREATE INDEX checkpoint_metrics_lowest_in_run ON public.checkpoint_metrics USING btree (run_id, name, value, at_attempt_id DESC, at_step DESC);



CREATE INDEX checkpoint_metrics_not_finite ON public.checkpoint_metrics USING btree (run_id) WHERE (value = ANY (ARRAY['NaN'::double precision, 'Infinity'::double precision, '-Infinity'::double precision]));



CREATE INDEX checkpoints_abandoned ON public.checkpoints USING btree (attempt_id, step) WHERE abandoned;



CREATE INDEX checkpoints_by_attempt ON public.checkpoints USING btree (attempt_id, step);



CREATE INDEX checkpoints_by_step ON public.checkpoints USING btree (run_id, step, attempt_id);



CREATE UNIQUE INDEX checkpoints_draft ON public.checkpoints USING btree (attempt_id, step, ((kind = 'extra'::text))) WHERE ((state = 'draft'::text) AND (root_pk IS NULL));



CREATE INDEX checkpoints_held_whole ON public.checkpoints USING btree (run_id, attempt_id, step) WHERE (lasts = 3);



CREATE INDEX checkpoints_in_order ON public.checkpoints USING btree (run_id, state, attempt_id, step, pk);



CREATE INDEX checkpoints_lasting ON public.checkpoints USING btree (run_id, visitor, attempt_id, step) WHERE ((lasts > 0) AND (kind = 'regular'::text));



CREATE INDEX checkpoints_least_doubted ON public.checkpoints USING btree (run_id, doubt_level, attempt_id DESC, step DESC) WHERE (state = 'complete'::text);



CREATE INDEX checkpoints_naming_best ON public.checkpoints USING btree (run_id, attempt_id, step) WHERE (lasts = 2);



CREATE INDEX checkpoints_nan_to_recheck ON public.checkpoints USING btree (pk) WHERE (nan AND (shape IS NULL));



CREATE UNIQUE INDEX checkpoints_place ON public.checkpoints USING btree (run_id, attempt_id, step) WHERE ((state = 'complete'::text) AND placed AND (kind <> 'extra'::text));



CREATE INDEX checkpoints_slimmed_from ON public.checkpoints USING btree (slimmed_from) WHERE (slimmed_from IS NOT NULL);



CREATE INDEX checkpoints_suspect ON public.checkpoints USING btree (run_id) WHERE ((state = 'complete'::text) AND (nan OR (doubt_level > 0)));



CREATE INDEX checkpoints_to_judge ON public.checkpoints USING btree (run_id) WHERE ((lasts = 0) AND (state = 'complete'::text));



CREATE INDEX checkpoints_trashed ON public.checkpoints USING btree (trashed_at) WHERE (state = 'trashed'::text);



CREATE INDEX curve_spans_by_reach ON public.curve_spans USING btree (run_id, hidden_from);



CREATE INDEX curve_spans_in_order ON public.curve_spans USING btree (run_id, attempt_id);



CREATE INDEX curve_spans_spare ON public.curve_spans USING btree (run_id) WHERE spare;



CREATE INDEX curves_diverged ON public.curves USING btree (run_id) WHERE (diverged_at IS NOT NULL);



CREATE INDEX curves_highest ON public.curves USING btree (name, max_value, run_id);



CREATE INDEX curves_highest_in_project ON public.curves USING btree (project_id, name, max_value, run_id);



CREATE INDEX curves_lowest ON public.curves USING btree (name, min_value, run_id);



CREATE INDEX curves_lowest_in_project ON public.curves USING btree (project_id, name, min_value, run_id);



CREATE INDEX events_by_project ON public.events USING btree (project, id);



CREATE INDEX events_by_run ON public.events USING btree (project, run, id);



CREATE INDEX events_of_saves ON public.events USING btree (project, run, step) WHERE (action = 'saved'::text);



CREATE INDEX files_by_blob ON public.files USING btree (blob_id, owner, checkpoint_pk);



CREATE INDEX former_names_by_run ON public.former_names USING btree (run_id);



CREATE INDEX heartbeats_by_run ON public.heartbeats USING btree (run_id, attempt_id);



CREATE INDEX heartbeats_watched ON public.heartbeats USING btree (run_id) WHERE (noted = ANY (ARRAY['running'::text, 'stalled'::text]));



CREATE INDEX leases_by_worker ON public.leases USING btree (worker, metric);



CREATE INDEX loose_keys_by_lease ON public.loose_keys USING btree (lease_id);



CREATE INDEX loose_points_by_attempt ON public.loose_points USING btree (attempt_id);



CREATE INDEX mirror_exposures_by_etag ON public.mirror_exposures USING btree (etag);



CREATE INDEX mirror_files_by_blob ON public.mirror_files USING btree (blob_id, owner);



CREATE INDEX mirror_names_by_namespace ON public.mirror_names USING btree (split_part(regexp_replace(name, '^(datasets|kernels)/'::text, ''::text), '/'::text, 1));



CREATE INDEX mirror_names_by_repo ON public.mirror_names USING btree (repo_id);



CREATE INDEX mirror_pin_files_by_file ON public.mirror_pin_files USING btree (repo_id, etag);



CREATE INDEX mirror_pin_holders_by_pin ON public.mirror_pin_holders USING btree (pin_id);



CREATE INDEX project_bytes_by_owner ON public.project_bytes USING btree (owner);



CREATE INDEX push_paths_by_blob ON public.push_paths USING btree (blob_id, owner) WHERE (blob_id IS NOT NULL);



CREATE INDEX push_paths_by_path ON public.push_paths USING btree (path);



CREATE INDEX push_tickets_by_expiry ON public.push_tickets USING btree (expires_at);



CREATE INDEX push_tickets_by_run ON public.push_tickets USING btree (run_id);



CREATE INDEX pushes_by_pusher ON public.pushes USING btree (run_id, pusher);



CREATE INDEX run_config_parts_by_part ON public.run_config_parts USING btree (part, project_id);



CREATE INDEX running_downloads_by_checkpoint ON public.running_downloads USING btree (checkpoint_pk);



CREATE INDEX runs_by_name ON public.runs USING btree (name, id);



CREATE INDEX runs_by_project ON public.runs USING btree (project_id, id);



CREATE INDEX runs_by_project_update ON public.runs USING btree (project_id, updated_at, id) INCLUDE (kept_count, kept_bytes, trashed_at);



CREATE INDEX runs_by_update ON public.runs USING btree (updated_at, id);



CREATE INDEX runs_trashed ON public.runs USING btree (trashed_at) WHERE (trashed_at IS NOT NULL);



CREATE INDEX sessions_by_expiry ON public.sessions USING btree (expires_at);



CREATE INDEX slim_tasks_due ON public.slim_tasks USING btree (due_at) WHERE (due_at IS NOT NULL);



CREATE INDEX stale_manifests_awaited ON public.stale_manifests USING btree (awaited_by) WHERE (awaited_by IS NOT NULL);



CREATE INDEX stale_manifests_due ON public.stale_manifests USING btree (due_at);



CREATE INDEX tags_by_checkpoint ON public.tags USING btree (checkpoint_pk);



CREATE INDEX tokens_by_person ON public.tokens USING btree (person_id) WHERE (person_id IS NOT NULL);



CREATE UNIQUE INDEX tokens_one_first ON public.tokens USING btree (is_first) WHERE is_first;



CREATE INDEX unscored_by_checkpoint ON public.unscored USING btree (checkpoint_pk);



CREATE INDEX unscored_in_run ON public.unscored USING btree (queue_id, run_id, attempt_id, step);



CREATE INDEX usage_changes_by_checkpoint ON public.usage_changes USING btree (checkpoint_pk) WHERE (checkpoint_pk IS NOT NULL);



CREATE INDEX usage_checkpoints_recent ON public.usage_checkpoints USING btree (run_id) WHERE recent;



CREATE INDEX usage_readings_due ON public.usage_readings USING btree (due_at) WHERE (due_at IS NOT NULL);



CREATE INDEX webhook_deliveries_due ON public.webhook_deliveries USING btree (webhook_id, due_at, number) WHERE (state = 'pending'::text);



CREATE INDEX webhook_deliveries_in_order ON public.webhook_deliveries USING btree (webhook_id, number);



CREATE TRIGGER came AFTER INSERT ON public.checkpoint_metrics REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.metrics_came_or_went();



CREATE TRIGGER config_came AFTER INSERT ON public.projects FOR EACH ROW WHEN ((new.config IS NOT NULL)) EXECUTE FUNCTION public.keep_config_parts();



CREATE TRIGGER config_came AFTER INSERT ON public.runs FOR EACH ROW WHEN ((new.config IS NOT NULL)) EXECUTE FUNCTION public.keep_config_parts();



CREATE TRIGGER config_changed AFTER UPDATE OF config ON public.projects FOR EACH ROW WHEN (((new.config)::text IS DISTINCT FROM (old.config)::text)) EXECUTE FUNCTION public.keep_config_parts();



CREATE TRIGGER config_changed AFTER UPDATE OF config, project_id ON public.runs FOR EACH ROW WHEN ((((new.config)::text IS DISTINCT FROM (old.config)::text) OR (new.project_id <> old.project_id))) EXECUTE FUNCTION public.keep_config_parts();



CREATE TRIGGER count_added AFTER INSERT ON public.blob_owners REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_project_bytes('1');



CREATE TRIGGER count_added AFTER INSERT ON public.checkpoints REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_kept_checkpoints('1');



CREATE TRIGGER count_kept AFTER UPDATE ON public.checkpoints REFERENCING OLD TABLE AS gone NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_kept_checkpoints();



CREATE TRIGGER count_removed AFTER DELETE ON public.blob_owners REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_project_bytes('-1');



CREATE TRIGGER count_removed AFTER DELETE ON public.checkpoints REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.count_kept_checkpoints('-1');



CREATE TRIGGER judge_again BEFORE UPDATE OF state, kind, placed, abandoned, restored, nan, visitor, found ON public.checkpoints FOR EACH ROW WHEN ((old.lasts > 0)) EXECUTE FUNCTION public.judge_again();



CREATE TRIGGER judge_again AFTER DELETE OR UPDATE ON public.tags FOR EACH ROW EXECUTE FUNCTION public.judge_again();



CREATE TRIGGER keep_text AFTER INSERT OR UPDATE OF notes ON public.runs FOR EACH ROW EXECUTE FUNCTION public.keep_run_text();



CREATE TRIGGER manifest AFTER INSERT OR UPDATE ON public.attempts FOR EACH ROW EXECUTE FUNCTION public.attempt_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE ON public.branches FOR EACH ROW EXECUTE FUNCTION public.branch_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE ON public.checkpoint_metrics FOR EACH ROW EXECUTE FUNCTION public.checkpoint_detail_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE OF id, state, kind, placed, abandoned, restored, nan, sent_tags, meta, found, trashed_at, trash_cause, doubts, doubt_level, shape, visitor ON public.checkpoints FOR EACH ROW EXECUTE FUNCTION public.checkpoint_changed();



CREATE TRIGGER manifest AFTER INSERT OR UPDATE OF config, notes, status, best, keep, allow_nan, stall_after_s, quota_bytes, quota_ceiling_bytes ON public.projects FOR EACH ROW EXECUTE FUNCTION public.project_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE OF config, notes, status, best, keep, allow_nan, stall_after_s, trashed_at ON public.runs FOR EACH ROW EXECUTE FUNCTION public.run_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE ON public.tags FOR EACH ROW EXECUTE FUNCTION public.checkpoint_detail_changed();



CREATE TRIGGER manifest_gone AFTER DELETE ON public.projects FOR EACH ROW EXECUTE FUNCTION public.project_removed();



CREATE TRIGGER manifest_marks AFTER UPDATE OF protected_tags, deleted_at ON public.projects FOR EACH ROW EXECUTE FUNCTION public.project_changed();



CREATE TRIGGER manifest_marks AFTER UPDATE OF last_version, parent ON public.runs FOR EACH ROW EXECUTE FUNCTION public.run_changed();



CREATE CONSTRAINT TRIGGER number AFTER INSERT ON public.events DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION public.number_event();



CREATE TRIGGER place BEFORE INSERT ON public.checkpoint_metrics FOR EACH ROW EXECUTE FUNCTION public.place_checkpoint_metric();



CREATE TRIGGER renamed AFTER UPDATE OF name ON public.runs FOR EACH ROW WHEN ((old.name <> new.name)) EXECUTE FUNCTION public.run_renamed();



CREATE TRIGGER requeue AFTER INSERT OR UPDATE OF state, kind, placed, abandoned ON public.checkpoints FOR EACH ROW WHEN ((new.state <> 'draft'::text)) EXECUTE FUNCTION public.requeue();



CREATE TRIGGER usage_added AFTER INSERT ON public.blob_owners REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.note_owner_usage();



CREATE TRIGGER usage_added AFTER INSERT ON public.checkpoints FOR EACH ROW WHEN ((new.file_count > 0)) EXECUTE FUNCTION public.note_checkpoint_usage();



CREATE TRIGGER usage_changed AFTER UPDATE OF report ON public.blobs FOR EACH ROW WHEN (((old.report IS NULL) AND (new.report IS NOT NULL))) EXECUTE FUNCTION public.note_related_usage();



CREATE TRIGGER usage_changed AFTER DELETE OR UPDATE OF state, kind, placed, abandoned, file_count ON public.checkpoints FOR EACH ROW EXECUTE FUNCTION public.note_checkpoint_usage();



CREATE TRIGGER usage_changed AFTER UPDATE OF trashed_at ON public.runs FOR EACH ROW WHEN (((old.trashed_at IS NULL) <> (new.trashed_at IS NULL))) EXECUTE FUNCTION public.note_related_usage();



CREATE TRIGGER usage_changed AFTER INSERT OR DELETE OR UPDATE ON public.tags FOR EACH ROW EXECUTE FUNCTION public.note_related_usage();



CREATE TRIGGER usage_policy AFTER UPDATE OF keep ON public.projects FOR EACH ROW WHEN (((old.keep)::text IS DISTINCT FROM (new.keep)::text)) EXECUTE FUNCTION public.note_policy_usage();



CREATE TRIGGER usage_policy AFTER UPDATE OF keep ON public.runs FOR EACH ROW WHEN (((old.keep)::text IS DISTINCT FROM (new.keep)::text)) EXECUTE FUNCTION public.note_policy_usage();



CREATE TRIGGER usage_removed AFTER DELETE ON public.blob_owners REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.note_owner_usage();



CREATE TRIGGER usage_versioned AFTER UPDATE OF versions_from ON public.runs FOR EACH ROW WHEN ((old.versions_from IS DISTINCT FROM new.versions_from)) EXECUTE FUNCTION public.note_policy_usage();



CREATE TRIGGER wake_claims AFTER UPDATE OF damaged_at ON public.blobs FOR EACH ROW WHEN (((old.damaged_at IS NOT NULL) AND (new.damaged_at IS NULL))) EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_claims AFTER DELETE ON public.checkpoint_metrics FOR EACH ROW EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_claims AFTER INSERT OR UPDATE OF state, kind, placed, abandoned, nan ON public.checkpoints FOR EACH ROW WHEN (((new.state = 'complete'::text) AND new.placed AND (NOT new.abandoned))) EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_claims AFTER DELETE ON public.leases FOR EACH ROW EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_claims AFTER UPDATE OF allow_nan ON public.projects FOR EACH ROW WHEN ((old.allow_nan IS DISTINCT FROM new.allow_nan)) EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_claims AFTER UPDATE OF allow_nan, trashed_at ON public.runs FOR EACH ROW WHEN (((old.allow_nan IS DISTINCT FROM new.allow_nan) OR (old.trashed_at IS DISTINCT FROM new.trashed_at))) EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_claims_sooner AFTER UPDATE OF expires_at ON public.leases FOR EACH ROW WHEN ((new.expires_at < old.expires_at)) EXECUTE FUNCTION public.wake_claims();



CREATE TRIGGER wake_couriers AFTER INSERT ON public.webhooks FOR EACH ROW EXECUTE FUNCTION public.wake_couriers();



CREATE TRIGGER went AFTER DELETE ON public.checkpoint_metrics REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION public.metrics_came_or_went();



ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.blob_owners
    ADD CONSTRAINT blob_owners_blob_id_fkey FOREIGN KEY (blob_id) REFERENCES public.blobs(id);



ALTER TABLE ONLY public.branches
    ADD CONSTRAINT branches_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.checkpoint_metrics
    ADD CONSTRAINT checkpoint_metrics_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_attempt_id_fkey FOREIGN KEY (attempt_id) REFERENCES public.attempts(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.curve_chunks
    ADD CONSTRAINT curve_chunks_curve_id_fkey FOREIGN KEY (curve_id) REFERENCES public.curves(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.curve_scores
    ADD CONSTRAINT curve_scores_attempt_id_fkey FOREIGN KEY (attempt_id) REFERENCES public.attempts(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.curve_spans
    ADD CONSTRAINT curve_spans_attempt_id_fkey FOREIGN KEY (attempt_id) REFERENCES public.attempts(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.curves
    ADD CONSTRAINT curves_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.dismissals
    ADD CONSTRAINT dismissals_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.draft_ranks
    ADD CONSTRAINT draft_ranks_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_owner_blob_id_fkey FOREIGN KEY (owner, blob_id) REFERENCES public.blob_owners(owner, blob_id);



ALTER TABLE ONLY public.former_names
    ADD CONSTRAINT former_names_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_attempt_id_fkey FOREIGN KEY (attempt_id) REFERENCES public.attempts(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.loose_keys
    ADD CONSTRAINT loose_keys_lease_id_fkey FOREIGN KEY (lease_id) REFERENCES public.writer_leases(id) ON DELETE SET NULL;



ALTER TABLE ONLY public.loose_points
    ADD CONSTRAINT loose_points_attempt_id_fkey FOREIGN KEY (attempt_id) REFERENCES public.attempts(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.lost_drafts
    ADD CONSTRAINT lost_drafts_attempt_id_fkey FOREIGN KEY (attempt_id) REFERENCES public.attempts(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_commits
    ADD CONSTRAINT mirror_commits_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.mirror_repos(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_documents
    ADD CONSTRAINT mirror_documents_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.mirror_repos(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_entries
    ADD CONSTRAINT mirror_entries_commit_id_fkey FOREIGN KEY (commit_id) REFERENCES public.mirror_commits(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_files
    ADD CONSTRAINT mirror_files_owner_blob_id_fkey FOREIGN KEY (owner, blob_id) REFERENCES public.blob_owners(owner, blob_id);



ALTER TABLE ONLY public.mirror_files
    ADD CONSTRAINT mirror_files_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.mirror_repos(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_names
    ADD CONSTRAINT mirror_names_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.mirror_repos(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_pin_files
    ADD CONSTRAINT mirror_pin_files_pin_id_fkey FOREIGN KEY (pin_id) REFERENCES public.mirror_pins(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_pin_holders
    ADD CONSTRAINT mirror_pin_holders_pin_id_fkey FOREIGN KEY (pin_id) REFERENCES public.mirror_pins(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_pins
    ADD CONSTRAINT mirror_pins_commit_id_fkey FOREIGN KEY (commit_id) REFERENCES public.mirror_commits(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_refs
    ADD CONSTRAINT mirror_refs_commit_id_fkey FOREIGN KEY (commit_id) REFERENCES public.mirror_commits(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_refs
    ADD CONSTRAINT mirror_refs_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.mirror_repos(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.project_config_parts
    ADD CONSTRAINT project_config_parts_project_id_fkey FOREIGN KEY (project_id) REFERENCES public.projects(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.push_paths
    ADD CONSTRAINT push_paths_owner_blob_id_fkey FOREIGN KEY (owner, blob_id) REFERENCES public.blob_owners(owner, blob_id);



ALTER TABLE ONLY public.push_paths
    ADD CONSTRAINT push_paths_push_id_fkey FOREIGN KEY (push_id) REFERENCES public.pushes(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.push_tickets
    ADD CONSTRAINT push_tickets_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.pushes
    ADD CONSTRAINT pushes_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.run_config_parts
    ADD CONSTRAINT run_config_parts_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.run_texts
    ADD CONSTRAINT run_texts_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_project_id_fkey FOREIGN KEY (project_id) REFERENCES public.projects(id);



ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);



ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.slim_tasks
    ADD CONSTRAINT slim_tasks_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.tag_moves
    ADD CONSTRAINT tag_moves_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);



ALTER TABLE ONLY public.unscored
    ADD CONSTRAINT unscored_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.unscored
    ADD CONSTRAINT unscored_queue_id_fkey FOREIGN KEY (queue_id) REFERENCES public.claim_queues(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.unsettled_runs
    ADD CONSTRAINT unsettled_runs_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.usage_readings
    ADD CONSTRAINT usage_readings_owner_blob_id_fkey FOREIGN KEY (owner, blob_id) REFERENCES public.blob_owners(owner, blob_id) ON DELETE CASCADE;



ALTER TABLE ONLY public.webhook_deliveries
    ADD CONSTRAINT webhook_deliveries_webhook_id_fkey FOREIGN KEY (webhook_id) REFERENCES public.webhooks(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_person_id_fkey FOREIGN KEY (person_id) REFERENCES public.people(id);



ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id);




