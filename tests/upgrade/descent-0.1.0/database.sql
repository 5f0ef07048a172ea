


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



CREATE FUNCTION public.count_kept_checkpoints() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP <> 'INSERT' AND OLD.state = 'complete' THEN
        UPDATE runs SET kept_count = kept_count - 1, kept_bytes = kept_bytes - OLD.size WHERE id = OLD.run_id;
    END IF;
    IF TG_OP <> 'DELETE' AND NEW.state = 'complete' THEN
        UPDATE runs SET kept_count = kept_count + 1, kept_bytes = kept_bytes + NEW.size WHERE id = NEW.run_id;
    END IF;
    RETURN NULL;
END $$;



CREATE FUNCTION public.database_home() RETURNS text
    LANGUAGE sql
    AS $$
    SELECT concat_ws('/', (SELECT system_identifier FROM pg_control_system()),
                     (SELECT oid FROM pg_database WHERE datname = current_database()),
                     'registry'::text::regclass::oid, left(pg_walfile_name(pg_current_wal_lsn()), 8))
$$;



CREATE FUNCTION public.keep_run_text() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'INSERT' OR NEW.notes IS DISTINCT FROM OLD.notes THEN
        INSERT INTO run_texts VALUES (NEW.id, run_text(NEW)) ON CONFLICT (run_id) DO UPDATE SET folded = excluded.folded;
    END IF;
    RETURN NULL;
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



CREATE FUNCTION public.run_changed() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM mark_manifest_stale('run', p.name || '/' || coalesce(NEW.name, OLD.name))
    FROM projects p WHERE p.id = coalesce(NEW.project_id, OLD.project_id);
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
    trashed_at timestamp with time zone
);



COMMENT ON COLUMN public.runs.keep IS 'NULL, here and in the other settings, means the project''s value.';



COMMENT ON COLUMN public.runs.kept_count IS 'Its complete checkpoints, and their size in kept_bytes; kept by a trigger.';



CREATE FUNCTION public.run_text(run public.runs) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT lower(concat(name, '/', run.name, E'\n', run.notes) COLLATE "default") FROM projects WHERE id = run.project_id
$$;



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
    opened_at timestamp with time zone DEFAULT now() NOT NULL
);



COMMENT ON COLUMN public.attempts.id IS 'Drawn when the attempt''s first request began, so it orders the run''s attempts.';



COMMENT ON COLUMN public.attempts.declared IS 'Opened by PUT, not by a first write: its resume point is settled.';



COMMENT ON COLUMN public.attempts.resume_ref IS 'The `from` that it was opened with, if any.';



COMMENT ON COLUMN public.attempts.resume_step IS 'Older attempts'' checkpoints past this step, or after resume_attempt_id, are abandoned; -1 for a fresh start.';



COMMENT ON COLUMN public.attempts.saved IS 'It has completed a checkpoint.';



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



CREATE VIEW public.blob_references AS
 SELECT files.owner,
    files.blob_id
   FROM public.files
UNION ALL
 SELECT mirror_files.owner,
    mirror_files.blob_id
   FROM public.mirror_files;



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
    CONSTRAINT checkpoints_check CHECK (((id IS NULL) = (state = 'draft'::text))),
    CONSTRAINT checkpoints_check1 CHECK (((trashed_at IS NOT NULL) = (state = 'trashed'::text))),
    CONSTRAINT checkpoints_check2 CHECK (((trash_cause IS NOT NULL) = (state = 'trashed'::text))),
    CONSTRAINT checkpoints_id_check CHECK ((id ~ '^[0-9a-f]{40}$'::text)),
    CONSTRAINT checkpoints_kind_check CHECK ((kind = ANY (ARRAY['regular'::text, 'crash'::text]))),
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



CREATE TABLE public.curve_spans (
    attempt_id bigint NOT NULL,
    run_id bigint NOT NULL,
    first_step bigint NOT NULL,
    last_step bigint NOT NULL,
    hidden_from bigint
)
WITH (fillfactor='80');



COMMENT ON TABLE public.curve_spans IS 'The steps at which an attempt has had points or scores, of any metric.';



COMMENT ON COLUMN public.curve_spans.hidden_from IS 'The lowest first_step of the run''s later attempts, which replace this one.';



CREATE TABLE public.curves (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    project_id bigint NOT NULL,
    count bigint DEFAULT 0 NOT NULL,
    last_step bigint,
    last_value double precision,
    min_value double precision,
    max_value double precision,
    name text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='80');



COMMENT ON TABLE public.curves IS 'One metric of one run, summarised over the points that no later attempt has replaced.';



COMMENT ON COLUMN public.curves.min_value IS 'Of the finite values, like max_value; NULL if there is none.';



ALTER TABLE public.curves ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.curves_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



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
    detail text
);



COMMENT ON TABLE public.events IS 'Who saved, tagged and deleted what. It outlives the things it names.';



ALTER TABLE public.events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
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



CREATE TABLE public.lost_drafts (
    attempt_id bigint NOT NULL,
    step bigint NOT NULL
);



COMMENT ON TABLE public.lost_drafts IS 'A draft here expired or was deleted, so a commit must say which files it expects.';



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
    CONSTRAINT projects_quota_bytes_check CHECK ((quota_bytes >= 0))
);



COMMENT ON TABLE public.projects IS 'Never deleted: a name that has been local is never asked of the Hub.';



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
    COALESCE((point.step >= s.hidden_from), false) AS replaced
   FROM ((((((public.projects p
     JOIN public.runs r ON (((r.project_id = p.id) AND (r.trashed_at IS NULL))))
     JOIN public.curves v ON ((v.run_id = r.id)))
     JOIN public.curve_chunks k ON ((k.curve_id = v.id)))
     JOIN public.curve_spans s ON ((s.attempt_id = k.attempt_id)))
     JOIN public.attempts a ON ((a.id = k.attempt_id)))
     CROSS JOIN LATERAL UNNEST(k.steps, k.vals, k.times_us) point(step, value, time_us));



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
    CONSTRAINT mirror_commits_sha_check CHECK ((sha ~ '^[0-9a-f]{40}$'::text))
);



COMMENT ON COLUMN public.mirror_commits.listed IS 'Every file has its entry, so a path without one does not exist.';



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



CREATE TABLE public.mirror_pin_files (
    pin_id bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    repo_id bigint NOT NULL,
    etag text NOT NULL COLLATE pg_catalog."C",
    size bigint NOT NULL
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



ALTER TABLE public.projects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.projects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);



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



CREATE TABLE public.run_texts (
    run_id bigint NOT NULL,
    folded text NOT NULL COLLATE pg_catalog."C"
);



COMMENT ON COLUMN public.run_texts.folded IS '"project/run", a line end and the notes, in lower case; kept by a trigger.';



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
    token_id text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT sessions_secret_sha256_check CHECK ((length(secret_sha256) = 32))
);



COMMENT ON TABLE public.sessions IS 'A session may do what its token may, and ends with it.';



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
    CONSTRAINT tokens_projects_check CHECK ((cardinality(projects) > 0)),
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['read'::text, 'eval'::text, 'write'::text, 'admin'::text]))),
    CONSTRAINT tokens_secret_sha256_check CHECK ((length(secret_sha256) = 32))
);



COMMENT ON COLUMN public.tokens.number IS 'The order of creation, for lists.';



COMMENT ON COLUMN public.tokens.projects IS 'Globs; {*} is every project.';



COMMENT ON COLUMN public.tokens.is_first IS 'The token written to admin-token. Made once, by one node, and not again if revoked.';



COMMENT ON COLUMN public.tokens.last_used_at IS 'To within some minutes, so that reading costs no write.';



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



CREATE TABLE public.writer_leases (
    id bigint NOT NULL,
    node text NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    pauses_removal boolean DEFAULT false NOT NULL
);



COMMENT ON TABLE public.writer_leases IS 'One for each running process. It lasts until it is deleted, which GC does once it expires.';



COMMENT ON COLUMN public.writer_leases.pauses_removal IS 'Nothing leaves the store while this process copies it.';



INSERT INTO public.attempts VALUES (1, 1, 'a', true, NULL, NULL, NULL, -1, true, '2026-12-30 06:04:16.657364+00');
INSERT INTO public.attempts VALUES (2, 2, 'a', true, NULL, NULL, NULL, -1, true, '2026-12-30 06:04:17.196969+00');
INSERT INTO public.attempts VALUES (3, 3, 'a', true, NULL, NULL, NULL, -1, true, '2026-12-30 06:04:17.263847+00');
INSERT INTO public.attempts VALUES (4, 4, 'a', true, NULL, NULL, NULL, -1, true, '2026-12-30 06:04:17.31009+00');
INSERT INTO public.attempts VALUES (5, 1, 'eval', false, NULL, NULL, NULL, NULL, false, '2026-12-30 06:04:17.349901+00');
INSERT INTO public.attempts VALUES (6, 2, 'b', true, NULL, 'ec9194c426262eac82d52fe1aa25bdec2071d8b8', 2, 30, false, '2026-12-30 06:04:17.357626+00');
INSERT INTO public.attempts VALUES (7, 3, 'b', true, '10', '0d53aa4caa7cfec9c21435f038c22d49b742c7da', 3, 10, true, '2026-12-30 06:04:17.373583+00');
INSERT INTO public.attempts VALUES (8, 3, 'c', true, 'cdc5d9def5980c9f4b075ad33d870ac12297cf2e', 'cdc5d9def5980c9f4b075ad33d870ac12297cf2e', 3, 30, false, '2026-12-30 06:04:17.394296+00');
INSERT INTO public.attempts VALUES (9, 4, 'notebook', true, NULL, '40d5914954fcb28b1b39f27a0798cb2d7f1a746a', 4, 30, false, '2026-12-30 06:04:17.400075+00');






INSERT INTO public.blob_owners VALUES ('project:old', 1, '2026-12-30 06:04:17.322934+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 2, '2026-12-30 06:04:17.332743+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 3, '2026-12-30 06:04:17.342247+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 13, '2026-12-30 06:04:17.384619+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 14, '2026-12-30 06:04:17.410143+00', NULL);



INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (1, '\x706d693bc8df0e62bda1c7e2f518178db05e3e1d95725f2a8a83a82c7806f17f', 7, 'v1/48/48f424da56c4eb4eedf006b00288b9bf', 1, '{"version":1,"checked":"none"}', NULL, NULL, '2026-12-30 06:04:16.914174+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (2, '\x850fe046a9cc81ea3d368774b156aa7ebcb59b6988dcaec242b8a05071194718', 7, 'v1/82/828ef6290cbbff02f1c54196ea44d014', 1, '{"version":1,"checked":"none"}', NULL, NULL, '2026-12-30 06:04:17.147874+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (3, '\x8daa2297b1588d3afbef96a9707bd062108971ab409f08c9b779afb2fcb55133', 7, 'v1/3e/3e0f9706c506b3a73fb95a82f409f29c', 1, '{"version":1,"checked":"none"}', NULL, NULL, '2026-12-30 06:04:17.182781+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (13, '\x5a5df0e084e04cf083df4064da3d8fbba96b934fcb55bc31f8b33b42f3dd5fe1', 7, 'v1/cb/cba2257fe9794eab1c81070e365d1b2e', 1, '{"version":1,"checked":"none"}', NULL, NULL, '2026-12-30 06:04:17.384619+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (14, '\x35e385776f85dd0d3a5b302c1ff50f520931d5ecdc04ccb977f1b5e1ab36ce5f', 7, 'v1/fc/fca98be0060103ca1336df043913e60d', 1, '{"version":1,"checked":"none"}', NULL, NULL, '2026-12-30 06:04:17.410143+00');



INSERT INTO public.block_sums VALUES ('v1/48/48f424da56c4eb4eedf006b00288b9bf', 0, '\xfd6782cd5f2a2eb5');
INSERT INTO public.block_sums VALUES ('v1/82/828ef6290cbbff02f1c54196ea44d014', 0, '\x01d5d0c5eab1f47e');
INSERT INTO public.block_sums VALUES ('v1/3e/3e0f9706c506b3a73fb95a82f409f29c', 0, '\x5a83a4c16f10893c');
INSERT INTO public.block_sums VALUES ('v1/cb/cba2257fe9794eab1c81070e365d1b2e', 0, '\xf6e6f335f0c09f45');
INSERT INTO public.block_sums VALUES ('v1/fc/fca98be0060103ca1336df043913e60d', 0, '\xe9487b72be93d241');



INSERT INTO public.checkpoint_metrics VALUES (1, 'loss', 1, 1, 1, 1, 1, 10);
INSERT INTO public.checkpoint_metrics VALUES (2, 'loss', 1, 1, 1, 1, 1, 20);
INSERT INTO public.checkpoint_metrics VALUES (3, 'loss', 1, 1, 1, 1, 1, 30);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss', 1, 1, 1, 2, 2, 10);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss', 1, 1, 1, 2, 2, 20);
INSERT INTO public.checkpoint_metrics VALUES (6, 'loss', 1, 1, 1, 2, 2, 30);
INSERT INTO public.checkpoint_metrics VALUES (7, 'loss', 1, 1, 1, 3, 3, 10);
INSERT INTO public.checkpoint_metrics VALUES (8, 'loss', 1, 1, 1, 3, 3, 20);
INSERT INTO public.checkpoint_metrics VALUES (9, 'loss', 1, 1, 1, 3, 3, 30);
INSERT INTO public.checkpoint_metrics VALUES (10, 'loss', 1, 1, 1, 4, 4, 10);
INSERT INTO public.checkpoint_metrics VALUES (11, 'loss', 1, 1, 1, 4, 4, 20);
INSERT INTO public.checkpoint_metrics VALUES (12, 'loss', 1, 1, 1, 4, 4, 30);
INSERT INTO public.checkpoint_metrics VALUES (13, 'loss', 0.5, 1, 1, 3, 7, 15);
INSERT INTO public.checkpoint_metrics VALUES (14, 'loss', 1, 1, 1, 4, 4, 40);



INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (1, '0a09cad820bc628dc5e71997e56aa5ac8234514e', 1, 1, 1, 10, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:16.914174+00', '2026-12-30 06:04:16.914174+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (2, '2386a963936bf491a8a568c3019afdf9dc54efc5', 1, 1, 1, 20, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.147874+00', '2026-12-30 06:04:17.147874+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (3, 'ab9d15b422a8ffd1d0c886241776454c9272341b', 1, 1, 1, 30, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.182781+00', '2026-12-30 06:04:17.182781+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (4, 'fc17f30990c0808aad793cd28ddb083d4da9e986', 1, 2, 2, 10, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.219764+00', '2026-12-30 06:04:17.219764+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (5, 'ba81d0b6fcb53fa0c4fd986ed79a1b04c43079b7', 1, 2, 2, 20, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.237667+00', '2026-12-30 06:04:17.237667+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (6, 'ec9194c426262eac82d52fe1aa25bdec2071d8b8', 1, 2, 2, 30, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.252146+00', '2026-12-30 06:04:17.252146+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (7, '0d53aa4caa7cfec9c21435f038c22d49b742c7da', 1, 3, 3, 10, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.277346+00', '2026-12-30 06:04:17.277346+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (10, 'f1095f37a65dc1855623195fcd950109f5aef407', 1, 4, 4, 10, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.322934+00', '2026-12-30 06:04:17.322934+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (11, 'c64325290acf3418daea4e033eb8c55df08818b8', 1, 4, 4, 20, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.332743+00', '2026-12-30 06:04:17.332743+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (12, '40d5914954fcb28b1b39f27a0798cb2d7f1a746a', 1, 4, 4, 30, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.342247+00', '2026-12-30 06:04:17.342247+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (8, '3c9d7e9d46f7be497175d172b8281aa263ce184d', 1, 3, 3, 20, 'complete', 'regular', true, true, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.292481+00', '2026-12-30 06:04:17.292481+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (13, 'f6522600ec712ee20991d3f94939bad9da5e733f', 1, 3, 7, 15, 'complete', 'regular', true, true, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.384619+00', '2026-12-30 06:04:17.384619+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (9, 'cdc5d9def5980c9f4b075ad33d870ac12297cf2e', 1, 3, 3, 30, 'complete', 'regular', true, false, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.302618+00', '2026-12-30 06:04:17.302618+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (14, 'b324db7dac55851011800e66ea88ea217e1d4078', 1, 4, 4, 40, 'complete', 'regular', true, true, false, false, 7, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 06:04:17.410143+00', '2026-12-30 06:04:17.410143+00', NULL, NULL, NULL);



INSERT INTO public.chores VALUES ('gc', 0, NULL, NULL, NULL, '2026-12-30 06:04:16.516513+00');
INSERT INTO public.chores VALUES ('scrub', 0, NULL, NULL, NULL, '2026-12-30 06:04:16.516513+00');



INSERT INTO public.curve_chunks VALUES (1, 1, 1, 1, 30, 1, 1, 1, 1, 1, NULL, NULL, 30, '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30}', '{1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}', '{1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190,1798610656710190}');
INSERT INTO public.curve_chunks VALUES (2, 2, 1, 1, 30, 1, 1, 1, 1, 1, NULL, NULL, 30, '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30}', '{1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}', '{1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634,1798610657209634}');
INSERT INTO public.curve_chunks VALUES (3, 3, 1, 1, 30, 1, 1, 1, 1, 1, NULL, NULL, 30, '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30}', '{1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}', '{1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912,1798610657270912}');
INSERT INTO public.curve_chunks VALUES (5, 5, 5, 0.5, 5, 0.5, 5, 0.5, 5, 0.5, NULL, NULL, 1, '{5}', '{0.5}', '{1798610657351180}');
INSERT INTO public.curve_chunks VALUES (2, 6, 31, 2, 31, 2, 31, 2, 31, 2, NULL, NULL, 1, '{31}', '{2}', '{1798610657363391}');
INSERT INTO public.curve_chunks VALUES (6, 6, 5, 0.5, 5, 0.5, 5, 0.5, 5, 0.5, NULL, NULL, 1, '{5}', '{0.5}', '{1798610657368200}');
INSERT INTO public.curve_chunks VALUES (3, 7, 11, 0.5, 15, 0.5, 11, 0.5, 11, 0.5, NULL, NULL, 5, '{11,12,13,14,15}', '{0.5,0.5,0.5,0.5,0.5}', '{1798610657378622,1798610657378622,1798610657378622,1798610657378622,1798610657378622}');
INSERT INTO public.curve_chunks VALUES (4, 4, 1, 1, 40, 1, 1, 1, 1, 1, NULL, NULL, 40, '{1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,34,35,36,37,38,39,40}', '{1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}', '{1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657317014,1798610657405276,1798610657405276,1798610657405276,1798610657405276,1798610657405276,1798610657405276,1798610657405276,1798610657405276,1798610657405276,1798610657405276}');






INSERT INTO public.curve_spans VALUES (5, 1, 5, 5, NULL);
INSERT INTO public.curve_spans VALUES (1, 1, 1, 30, 5);
INSERT INTO public.curve_spans VALUES (6, 2, 5, 31, NULL);
INSERT INTO public.curve_spans VALUES (2, 2, 1, 30, 5);
INSERT INTO public.curve_spans VALUES (7, 3, 11, 15, NULL);
INSERT INTO public.curve_spans VALUES (3, 3, 1, 30, 11);
INSERT INTO public.curve_spans VALUES (4, 4, 1, 40, NULL);



INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, 4, 4, 1, 1, 1, 'loss');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (5, 1, 1, 1, 5, 0.5, 0.5, 0.5, 'mmlu');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (2, 2, 1, 5, 31, 2, 1, 2, 'loss');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (6, 2, 1, 1, 5, 0.5, 0.5, 0.5, 'mmlu');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (3, 3, 1, 15, 15, 0.5, 0.5, 1, 'loss');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (4, 4, 1, 40, 40, 1, 1, 1, 'loss');






INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-30 06:04:16.657364+00', 'old', 'side', 'admin', 'opened', NULL, NULL, 'a');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-30 06:04:16.914174+00', 'old', 'side', 'admin', 'saved', '0a09cad820bc628dc5e71997e56aa5ac8234514e', 10, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-30 06:04:17.147874+00', 'old', 'side', 'admin', 'saved', '2386a963936bf491a8a568c3019afdf9dc54efc5', 20, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-30 06:04:17.182781+00', 'old', 'side', 'admin', 'saved', 'ab9d15b422a8ffd1d0c886241776454c9272341b', 30, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-30 06:04:17.196969+00', 'old', 'late', 'admin', 'opened', NULL, NULL, 'a');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-30 06:04:17.219764+00', 'old', 'late', 'admin', 'saved', 'fc17f30990c0808aad793cd28ddb083d4da9e986', 10, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-30 06:04:17.237667+00', 'old', 'late', 'admin', 'saved', 'ba81d0b6fcb53fa0c4fd986ed79a1b04c43079b7', 20, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-30 06:04:17.252146+00', 'old', 'late', 'admin', 'saved', 'ec9194c426262eac82d52fe1aa25bdec2071d8b8', 30, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-30 06:04:17.263847+00', 'old', 'undone', 'admin', 'opened', NULL, NULL, 'a');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-30 06:04:17.277346+00', 'old', 'undone', 'admin', 'saved', '0d53aa4caa7cfec9c21435f038c22d49b742c7da', 10, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-30 06:04:17.292481+00', 'old', 'undone', 'admin', 'saved', '3c9d7e9d46f7be497175d172b8281aa263ce184d', 20, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-30 06:04:17.302618+00', 'old', 'undone', 'admin', 'saved', 'cdc5d9def5980c9f4b075ad33d870ac12297cf2e', 30, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-30 06:04:17.31009+00', 'old', 'look', 'admin', 'opened', NULL, NULL, 'a');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-30 06:04:17.322934+00', 'old', 'look', 'admin', 'saved', 'f1095f37a65dc1855623195fcd950109f5aef407', 10, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-30 06:04:17.332743+00', 'old', 'look', 'admin', 'saved', 'c64325290acf3418daea4e033eb8c55df08818b8', 20, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-30 06:04:17.342247+00', 'old', 'look', 'admin', 'saved', '40d5914954fcb28b1b39f27a0798cb2d7f1a746a', 30, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-30 06:04:17.357626+00', 'old', 'late', 'admin', 'opened', 'ec9194c426262eac82d52fe1aa25bdec2071d8b8', 30, 'b');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (18, '2026-12-30 06:04:17.373583+00', 'old', 'undone', 'admin', 'opened', '0d53aa4caa7cfec9c21435f038c22d49b742c7da', 10, 'b');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (19, '2026-12-30 06:04:17.384619+00', 'old', 'undone', 'admin', 'saved', 'f6522600ec712ee20991d3f94939bad9da5e733f', 15, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (20, '2026-12-30 06:04:17.394296+00', 'old', 'undone', 'admin', 'opened', 'cdc5d9def5980c9f4b075ad33d870ac12297cf2e', 30, 'c');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (21, '2026-12-30 06:04:17.400075+00', 'old', 'look', 'admin', 'opened', '40d5914954fcb28b1b39f27a0798cb2d7f1a746a', 30, 'notebook');
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (22, '2026-12-30 06:04:17.410143+00', 'old', 'look', 'admin', 'saved', 'b324db7dac55851011800e66ea88ea217e1d4078', 40, NULL);



INSERT INTO public.files VALUES (1, 'model.bin', 'project:old', 1, true);
INSERT INTO public.files VALUES (2, 'model.bin', 'project:old', 2, true);
INSERT INTO public.files VALUES (3, 'model.bin', 'project:old', 3, true);
INSERT INTO public.files VALUES (4, 'model.bin', 'project:old', 1, true);
INSERT INTO public.files VALUES (5, 'model.bin', 'project:old', 2, true);
INSERT INTO public.files VALUES (6, 'model.bin', 'project:old', 3, true);
INSERT INTO public.files VALUES (7, 'model.bin', 'project:old', 1, true);
INSERT INTO public.files VALUES (8, 'model.bin', 'project:old', 2, true);
INSERT INTO public.files VALUES (9, 'model.bin', 'project:old', 3, true);
INSERT INTO public.files VALUES (10, 'model.bin', 'project:old', 1, true);
INSERT INTO public.files VALUES (11, 'model.bin', 'project:old', 2, true);
INSERT INTO public.files VALUES (12, 'model.bin', 'project:old', 3, true);
INSERT INTO public.files VALUES (13, 'model.bin', 'project:old', 13, true);
INSERT INTO public.files VALUES (14, 'model.bin', 'project:old', 14, true);










































INSERT INTO public.projects OVERRIDING SYSTEM VALUE VALUES (1, 'old', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-30 06:04:16.657364+00');



INSERT INTO public.registry VALUES (true, 'e7576a2c7dd80d95bcbc72fcad5cb19f', true, '7724973945252364086/16384/16393/00000001', 2, NULL, '2026-12-30 06:04:16.624185+00');



INSERT INTO public.run_texts VALUES (1, 'old/side
');
INSERT INTO public.run_texts VALUES (2, 'old/late
');
INSERT INTO public.run_texts VALUES (3, 'old/undone
');
INSERT INTO public.run_texts VALUES (4, 'old/look
');



INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, 1, 'side', NULL, NULL, NULL, NULL, NULL, NULL, 3, 21, '2026-12-30 06:04:16.657364+00', '2026-12-30 06:04:17.349901+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (2, 1, 'late', NULL, NULL, NULL, NULL, NULL, NULL, 3, 21, '2026-12-30 06:04:17.196969+00', '2026-12-30 06:04:17.367274+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (3, 1, 'undone', NULL, NULL, NULL, NULL, NULL, NULL, 4, 28, '2026-12-30 06:04:17.263847+00', '2026-12-30 06:04:17.394296+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (4, 1, 'look', NULL, NULL, NULL, NULL, NULL, NULL, 4, 28, '2026-12-30 06:04:17.31009+00', '2026-12-30 06:04:17.410143+00', NULL);



INSERT INTO public.schema_migrations VALUES (1, '0001_blobs.sql', '\x61ee10acf7bd6fc056cfdd53b715f156f2c01de8968d4acc1d6132744407ccc9', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (2, '0002_registry.sql', '\x09551567a8b758090389f71209b3c86d9d67a2251c33f9cdb910f0fa08d5c692', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (3, '0003_metrics.sql', '\x5eaac7840fc0e9ec1c8e5a820a88513ee7d496c27a535925e6022bc6663ed945', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (4, '0004_access.sql', '\x907b8f80f74e9fefd91b9a7567b644d20247c146f8b2dd09b7987266e68d76eb', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (5, '0005_mirror.sql', '\x7e174e2f76e29759098ff0bae7ca440fbf740531ecbe4c13ec148454e27a9d4a', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (6, '0006_manifests.sql', '\x5ba1e79c959613a7bde1fec1a421bff8825753154d770a2c4414f01a77542b39', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (7, '0007_run_search.sql', '\x81a15c50b43ba5071f76ef2856ea7e0b74a0021baa514a6a669f275492facd8b', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (8, '0008_chunk_compression.sql', '\x2f5bf32223215e3a6dce10211433bfa096658ed46c1c103f69d8dfde9731ef32', '2026-12-30 06:04:16.516513+00');
INSERT INTO public.schema_migrations VALUES (9, '0009_unfinished_rebuild.sql', '\x6783f8b38176ba9dc5a74c639aacc077a6424ce5c2fb5c4917e2eba08edb6758', '2026-12-30 06:04:16.516513+00');












INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES ('3d53ab6cf9a96230', 1, '\xc3183fb5fcbda33c8a048b762466e1324fb04a467426412294e845481b7e30c6', 'admin', 'admin', '{*}', true, true, 'local', '2026-12-30 06:04:16.632316+00', NULL, '2026-12-30 06:04:16.657025+00', NULL);









SELECT pg_catalog.setval('public.attempts_id_seq', 9, true);



SELECT pg_catalog.setval('public.blobs_id_seq', 14, true);



SELECT pg_catalog.setval('public.checkpoints_pk_seq', 14, true);



SELECT pg_catalog.setval('public.curves_id_seq', 6, true);



SELECT pg_catalog.setval('public.events_id_seq', 22, true);



SELECT pg_catalog.setval('public.mirror_commits_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_exposures_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_pins_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_repos_id_seq', 1, false);



SELECT pg_catalog.setval('public.projects_id_seq', 1, true);



SELECT pg_catalog.setval('public.runs_id_seq', 4, true);



SELECT pg_catalog.setval('public.tokens_number_seq', 1, true);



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



ALTER TABLE ONLY public.checkpoint_metrics
    ADD CONSTRAINT checkpoint_metrics_pkey PRIMARY KEY (checkpoint_pk, name);



ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_id_key UNIQUE (id);



ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (pk);



ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (name);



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



ALTER TABLE ONLY public.draft_ranks
    ADD CONSTRAINT draft_ranks_pkey PRIMARY KEY (checkpoint_pk, rank);



ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (checkpoint_pk, path);



ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (checkpoint_pk, metric);



ALTER TABLE ONLY public.loose_keys
    ADD CONSTRAINT loose_keys_pkey PRIMARY KEY (key);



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



ALTER TABLE ONLY public.mirror_pin_files
    ADD CONSTRAINT mirror_pin_files_pkey PRIMARY KEY (pin_id, path);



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



ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_name_key UNIQUE (name);



ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.registry
    ADD CONSTRAINT registry_pkey PRIMARY KEY (only_row);



ALTER TABLE ONLY public.run_texts
    ADD CONSTRAINT run_texts_pkey PRIMARY KEY (run_id);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_project_id_name_key UNIQUE (project_id, name);



ALTER TABLE ONLY public.schema_migrations
    ADD CONSTRAINT schema_migrations_pkey PRIMARY KEY (version);



ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (secret_sha256);



ALTER TABLE ONLY public.stale_manifests
    ADD CONSTRAINT stale_manifests_pkey PRIMARY KEY (kind, name);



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



ALTER TABLE ONLY public.writer_leases
    ADD CONSTRAINT writer_leases_pkey PRIMARY KEY (id);



CREATE INDEX attempts_in_order ON public.attempts USING btree (run_id, id);



CREATE INDEX blob_holds_blob ON public.blob_holds USING btree (blob_id);



CREATE INDEX blob_owners_blob ON public.blob_owners USING btree (blob_id);



CREATE INDEX blobs_damaged ON public.blobs USING btree (id) WHERE (damaged_at IS NOT NULL);



CREATE INDEX checkpoint_metrics_highest ON public.checkpoint_metrics USING btree (project_id, name, value, checkpoint_pk);



CREATE INDEX checkpoint_metrics_highest_in_run ON public.checkpoint_metrics USING btree (run_id, name, value, at_attempt_id, at_step);



CREATE INDEX checkpoint_metrics_lowest ON public.checkpoint_metrics USING btree (project_id, name, value, checkpoint_pk DESC);



CREATE INDEX checkpoint_metrics_lowest_in_run ON public.checkpoint_metrics USING btree (run_id, name, value, at_attempt_id DESC, at_step DESC);



CREATE INDEX checkpoints_by_attempt ON public.checkpoints USING btree (attempt_id, step);



CREATE INDEX checkpoints_by_step ON public.checkpoints USING btree (run_id, step, attempt_id);



CREATE UNIQUE INDEX checkpoints_draft ON public.checkpoints USING btree (attempt_id, step) WHERE ((state = 'draft'::text) AND (root_pk IS NULL));



CREATE INDEX checkpoints_in_order ON public.checkpoints USING btree (run_id, state, attempt_id, step, pk);



CREATE UNIQUE INDEX checkpoints_place ON public.checkpoints USING btree (run_id, attempt_id, step) WHERE ((state = 'complete'::text) AND placed);



CREATE INDEX checkpoints_to_claim ON public.checkpoints USING btree (project_id, pk) WHERE ((state = 'complete'::text) AND placed AND (NOT abandoned));



CREATE INDEX checkpoints_trashed ON public.checkpoints USING btree (trashed_at) WHERE (state = 'trashed'::text);



CREATE INDEX curve_spans_in_order ON public.curve_spans USING btree (run_id, attempt_id);



CREATE INDEX curves_highest ON public.curves USING btree (name, max_value, run_id);



CREATE INDEX curves_highest_in_project ON public.curves USING btree (project_id, name, max_value, run_id);



CREATE INDEX curves_lowest ON public.curves USING btree (name, min_value, run_id);



CREATE INDEX curves_lowest_in_project ON public.curves USING btree (project_id, name, min_value, run_id);



CREATE INDEX events_by_project ON public.events USING btree (project, id);



CREATE INDEX events_by_run ON public.events USING btree (project, run, id);



CREATE INDEX files_by_blob ON public.files USING btree (blob_id, owner, checkpoint_pk);



CREATE INDEX leases_by_worker ON public.leases USING btree (worker, metric);



CREATE INDEX loose_keys_by_lease ON public.loose_keys USING btree (lease_id);



CREATE INDEX mirror_exposures_by_etag ON public.mirror_exposures USING btree (etag);



CREATE INDEX mirror_files_by_blob ON public.mirror_files USING btree (blob_id, owner);



CREATE INDEX mirror_names_by_namespace ON public.mirror_names USING btree (split_part(regexp_replace(name, '^datasets/'::text, ''::text), '/'::text, 1));



CREATE INDEX mirror_names_by_repo ON public.mirror_names USING btree (repo_id);



CREATE INDEX mirror_pin_files_by_file ON public.mirror_pin_files USING btree (repo_id, etag);



CREATE INDEX runs_by_name ON public.runs USING btree (name, id);



CREATE INDEX runs_by_project ON public.runs USING btree (project_id, id);



CREATE INDEX runs_by_project_update ON public.runs USING btree (project_id, updated_at, id) INCLUDE (kept_count, kept_bytes, trashed_at);



CREATE INDEX runs_by_update ON public.runs USING btree (updated_at, id);



CREATE INDEX runs_trashed ON public.runs USING btree (trashed_at) WHERE (trashed_at IS NOT NULL);



CREATE INDEX sessions_by_expiry ON public.sessions USING btree (expires_at);



CREATE INDEX stale_manifests_awaited ON public.stale_manifests USING btree (awaited_by) WHERE (awaited_by IS NOT NULL);



CREATE INDEX stale_manifests_due ON public.stale_manifests USING btree (due_at);



CREATE INDEX tags_by_checkpoint ON public.tags USING btree (checkpoint_pk);



CREATE UNIQUE INDEX tokens_one_first ON public.tokens USING btree (is_first) WHERE is_first;



CREATE TRIGGER count_kept AFTER INSERT OR DELETE OR UPDATE OF state, size ON public.checkpoints FOR EACH ROW EXECUTE FUNCTION public.count_kept_checkpoints();



CREATE TRIGGER keep_text AFTER INSERT OR UPDATE OF notes ON public.runs FOR EACH ROW EXECUTE FUNCTION public.keep_run_text();



CREATE TRIGGER manifest AFTER INSERT OR UPDATE ON public.attempts FOR EACH ROW EXECUTE FUNCTION public.attempt_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE ON public.checkpoint_metrics FOR EACH ROW EXECUTE FUNCTION public.checkpoint_detail_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE OF id, state, kind, placed, abandoned, restored, nan, sent_tags, meta, found, trashed_at, trash_cause ON public.checkpoints FOR EACH ROW EXECUTE FUNCTION public.checkpoint_changed();



CREATE TRIGGER manifest AFTER INSERT OR UPDATE OF config, notes, status, best, keep, allow_nan, quota_bytes ON public.projects FOR EACH ROW EXECUTE FUNCTION public.project_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE OF config, notes, status, best, keep, allow_nan, trashed_at ON public.runs FOR EACH ROW EXECUTE FUNCTION public.run_changed();



CREATE TRIGGER manifest AFTER INSERT OR DELETE OR UPDATE ON public.tags FOR EACH ROW EXECUTE FUNCTION public.checkpoint_detail_changed();



CREATE TRIGGER place BEFORE INSERT ON public.checkpoint_metrics FOR EACH ROW EXECUTE FUNCTION public.place_checkpoint_metric();



ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.blob_owners
    ADD CONSTRAINT blob_owners_blob_id_fkey FOREIGN KEY (blob_id) REFERENCES public.blobs(id);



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



ALTER TABLE ONLY public.draft_ranks
    ADD CONSTRAINT draft_ranks_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_owner_blob_id_fkey FOREIGN KEY (owner, blob_id) REFERENCES public.blob_owners(owner, blob_id);



ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.loose_keys
    ADD CONSTRAINT loose_keys_lease_id_fkey FOREIGN KEY (lease_id) REFERENCES public.writer_leases(id) ON DELETE SET NULL;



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



ALTER TABLE ONLY public.mirror_pins
    ADD CONSTRAINT mirror_pins_commit_id_fkey FOREIGN KEY (commit_id) REFERENCES public.mirror_commits(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_refs
    ADD CONSTRAINT mirror_refs_commit_id_fkey FOREIGN KEY (commit_id) REFERENCES public.mirror_commits(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.mirror_refs
    ADD CONSTRAINT mirror_refs_repo_id_fkey FOREIGN KEY (repo_id) REFERENCES public.mirror_repos(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.run_texts
    ADD CONSTRAINT run_texts_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_project_id_fkey FOREIGN KEY (project_id) REFERENCES public.projects(id);



ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES public.tokens(id) ON DELETE CASCADE;



ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_checkpoint_pk_fkey FOREIGN KEY (checkpoint_pk) REFERENCES public.checkpoints(pk) ON DELETE CASCADE;



ALTER TABLE ONLY public.tags
    ADD CONSTRAINT tags_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;




