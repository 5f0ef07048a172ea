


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



INSERT INTO public.attempts VALUES (1, 1, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.608706+00');
INSERT INTO public.attempts VALUES (2, 2, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.664648+00');
INSERT INTO public.attempts VALUES (3, 3, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.680297+00');
INSERT INTO public.attempts VALUES (4, 4, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.699627+00');
INSERT INTO public.attempts VALUES (5, 5, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.72152+00');
INSERT INTO public.attempts VALUES (6, 6, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.746252+00');
INSERT INTO public.attempts VALUES (7, 7, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.763168+00');
INSERT INTO public.attempts VALUES (8, 8, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.774019+00');
INSERT INTO public.attempts VALUES (9, 9, 'default', false, NULL, NULL, NULL, NULL, true, '2026-12-30 00:24:49.786668+00');






INSERT INTO public.blob_owners VALUES ('project:old', 1, '2026-12-30 00:24:49.606612+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 2, '2026-12-30 00:24:49.662856+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 3, '2026-12-30 00:24:49.662856+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 4, '2026-12-30 00:24:49.679273+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 5, '2026-12-30 00:24:49.698484+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 6, '2026-12-30 00:24:49.720478+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 7, '2026-12-30 00:24:49.720478+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 8, '2026-12-30 00:24:49.744191+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 9, '2026-12-30 00:24:49.744191+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 10, '2026-12-30 00:24:49.744191+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 11, '2026-12-30 00:24:49.762143+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 12, '2026-12-30 00:24:49.785145+00', NULL);
INSERT INTO public.blob_owners VALUES ('project:old', 14, '2026-12-30 00:24:49.785145+00', NULL);



INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (1, '\x19321061de86d2c18a7e328948eccedf3c7d21426a0b138e38da316b9de977ec', 765, 'v1/d0/d05ed8838593f77a435096a833f275d4', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"metrics":{"loss_history":"NaN"},"tensors":2,"nan":true,"nan_tensors":["loss_history"],"nan_map":"2","weights":true,"parameters":4}', NULL, NULL, '2026-12-30 00:24:49.606612+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (2, '\x096533896b65583ec7fd81e7cc2bb12c55424d0c0b24faf3d68dd5d9b952bd11', 104, 'v1/3b/3bd7674ef1ab0ac6bbcfebb6f1a1e6a2', 1, '{"version":1,"checked":"structure","format":"safetensors","name_hashes":2382349212,"tensors":1,"weights":true,"parameters":4}', NULL, NULL, '2026-12-30 00:24:49.662856+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (3, '\xd629ea508575b2aa861238e314e23e8d6dbe6dde14c8b722548471cdfc73aa47', 472, 'v1/b2/b2332c21828df6cb064d473e4f735b22', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"tensors":1,"nan":true,"nan_tensors":[""],"nan_map":"1","weights":true,"parameters":1}', NULL, NULL, '2026-12-30 00:24:49.662856+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (4, '\xafa09883cdb80c74b9a3b310324e0d6c00e82a840b3aeaa4d44f6679bcaef963', 160, 'v1/a7/a789fce3d0bba8cf0c614abc97f571ff', 1, '{"version":1,"checked":"structure","format":"safetensors","name_hashes":3955533227,"tensors":2,"nan":true,"nan_tensors":["a.weight"],"nan_map":"1","weights":true,"parameters":2}', NULL, NULL, '2026-12-30 00:24:49.679273+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (5, '\x0d03682cbdcc11a381f39f45d8e0b8ed1028a68a09bd57badc013f830692ecbb', 1969, 'v1/c2/c2dd90076139669164166ac75cc505e4', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"metrics":{"loss_0":"NaN","loss_1":"NaN","loss_2":"NaN","loss_3":"NaN","loss_4":"NaN","loss_5":"NaN"},"tensors":7,"nan":true,"nan_tensors":["loss_0","loss_1","loss_2","loss_3","loss_4"],"nan_map":"f7","weights":true,"parameters":4}', NULL, NULL, '2026-12-30 00:24:49.698484+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (6, '\x815b77c72680b5cf9be314735d5c42190864f0d96f707ac0c1b08bf61ffa2d70', 513, 'v1/10/107ddcce0a1d7546d63deae22ae80ddb', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"tensors":1,"nan":true,"nan_tensors":["state.0.exp_avg"],"nan_map":"1"}', NULL, NULL, '2026-12-30 00:24:49.720478+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (7, '\xcd3168c5ba10660cc7439a0a9bb6d8778d29411b40e2563c3f30ce5fcc106e47', 1969, 'v1/d0/d04813d577841ef94b4d797cd9ae26c4', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"metrics":{"loss_0":"NaN","loss_1":"NaN","loss_2":"NaN","loss_3":"NaN","loss_4":"NaN","loss_5":"NaN"},"tensors":7,"nan":true,"nan_tensors":["loss_0","loss_1","loss_2","loss_3","loss_4"],"nan_map":"e7","weights":true,"parameters":4}', NULL, NULL, '2026-12-30 00:24:49.720478+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (8, '\x2946d391fa2bd0f61a26a67d9bf55197b3bbc3aeadf3f7f451bdebe34e4bcee0', 3154, 'v1/43/43d2a6aa460d640c52622d8bb4925bdb', 1, '{"version":1,"checked":"checksums","format":"distcp","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"nan":true,"nan_ranges":[0,1577],"items":2,"suspect_format":"torch","suspect_damage":"it is 2 torch files, one after another"}', NULL, NULL, '2026-12-30 00:24:49.744191+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (9, '\x973eac049a484652bbdecb8eee9d1749e0e1bef40192a5e8c8ab5fc0892d18fa', 3154, 'v1/9d/9d135c06e927b7009910817fdfb8cd43', 1, '{"version":1,"checked":"checksums","format":"distcp","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"items":2,"suspect_format":"torch","suspect_damage":"it is 2 torch files, one after another"}', NULL, NULL, '2026-12-30 00:24:49.744191+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (10, '\xf3a5bed95b20cd799a0f2b56af771be133070b748573aea4a613604cfae8256a', 1288, 'v1/95/9569fa7600971fe6d370a156a40ae3a5', 1, '{"version":1,"checked":"structure","format":"dcp_metadata","imports":["torch.distributed.checkpoint.metadata.Metadata","torch.distributed.checkpoint.metadata.TensorStorageMetadata","torch.distributed.checkpoint.metadata.TensorProperties","torch.float32","torch.serialization._get_layout","torch.distributed.checkpoint.metadata._MEM_FORMAT_ENCODING","torch.Size","torch.distributed.checkpoint.metadata.ChunkStorageMetadata","torch.distributed.checkpoint.metadata.MetadataIndex","torch.distributed.checkpoint.filesystem._StorageInfo","torch.distributed.checkpoint.metadata.StorageMeta","pathlib.PosixPath"],"unsafe_imports":["torch.distributed.checkpoint.metadata.Metadata","torch.distributed.checkpoint.metadata.TensorStorageMetadata","torch.distributed.checkpoint.metadata.TensorProperties","torch.distributed.checkpoint.metadata._MEM_FORMAT_ENCODING","torch.distributed.checkpoint.metadata.ChunkStorageMetadata","torch.distributed.checkpoint.metadata.MetadataIndex","torch.distributed.checkpoint.filesystem._StorageInfo","torch.distributed.checkpoint.metadata.StorageMeta","pathlib.PosixPath"],"shards":{"__0_0.distcp":3154,"__1_0.distcp":3154},"tensors":2,"weights":true,"parameters":20}', NULL, NULL, '2026-12-30 00:24:49.744191+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (11, '\x534c9912840566deff7fc7c707ff4e204a1169b26e2c630c02e4466b2f197ad2', 129, 'v1/86/86bb24cc5bd55e5c91f7371b61604251', 1, '{"version":1,"checked":"none"}', NULL, NULL, '2026-12-30 00:24:49.762143+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (12, '\x24c45306025a5b3c871104198544a7caac362282105a2c4a037a7550c4c6bfae', 504, 'v1/34/34a05af3af0edd489f6c21abef4c5319', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"tensors":1,"weights":true,"parameters":4}', NULL, NULL, '2026-12-30 00:24:49.773192+00');
INSERT INTO public.blobs OVERRIDING SYSTEM VALUE VALUES (14, '\xa62d88c4569b4a5fb8c9065cafabea00fbd2df4925c0cc93b5d5bcc2b998c118', 504, 'v1/61/6146ec530f59d7945848f61f7c507768', 1, '{"version":1,"checked":"checksums","format":"torch","imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"tensors":1,"weights":true,"parameters":4}', NULL, NULL, '2026-12-30 00:24:49.785145+00');



INSERT INTO public.block_sums VALUES ('v1/d0/d05ed8838593f77a435096a833f275d4', 0, '\x71f8c21006a164de');
INSERT INTO public.block_sums VALUES ('v1/3b/3bd7674ef1ab0ac6bbcfebb6f1a1e6a2', 0, '\x6b3d0f5129a33e59');
INSERT INTO public.block_sums VALUES ('v1/b2/b2332c21828df6cb064d473e4f735b22', 0, '\xb6cf686ae026d059');
INSERT INTO public.block_sums VALUES ('v1/a7/a789fce3d0bba8cf0c614abc97f571ff', 0, '\xa0d941d0db622ea3');
INSERT INTO public.block_sums VALUES ('v1/c2/c2dd90076139669164166ac75cc505e4', 0, '\xb270663a2acaaf0f');
INSERT INTO public.block_sums VALUES ('v1/10/107ddcce0a1d7546d63deae22ae80ddb', 0, '\xbed1871f518fc598');
INSERT INTO public.block_sums VALUES ('v1/d0/d04813d577841ef94b4d797cd9ae26c4', 0, '\x7dc575c437f9e30f');
INSERT INTO public.block_sums VALUES ('v1/43/43d2a6aa460d640c52622d8bb4925bdb', 0, '\xb71bb3b7b9332da2');
INSERT INTO public.block_sums VALUES ('v1/9d/9d135c06e927b7009910817fdfb8cd43', 0, '\xd6c099b1f563c3f3');
INSERT INTO public.block_sums VALUES ('v1/95/9569fa7600971fe6d370a156a40ae3a5', 0, '\x5d9366dfa7e7fdc8');
INSERT INTO public.block_sums VALUES ('v1/86/86bb24cc5bd55e5c91f7371b61604251', 0, '\xed4852f981f4065c');
INSERT INTO public.block_sums VALUES ('v1/34/34a05af3af0edd489f6c21abef4c5319', 0, '\xd8f5526f024cdce7');
INSERT INTO public.block_sums VALUES ('v1/61/6146ec530f59d7945848f61f7c507768', 0, '\x3976c8f215dc1f73');



INSERT INTO public.checkpoint_metrics VALUES (1, 'loss_history', 'NaN', 0, 1, 1, 1, 1);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss_0', 'NaN', 0, 1, 4, 4, 1);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss_1', 'NaN', 0, 1, 4, 4, 1);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss_2', 'NaN', 0, 1, 4, 4, 1);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss_3', 'NaN', 0, 1, 4, 4, 1);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss_4', 'NaN', 0, 1, 4, 4, 1);
INSERT INTO public.checkpoint_metrics VALUES (4, 'loss_5', 'NaN', 0, 1, 4, 4, 1);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss_0', 'NaN', 0, 1, 5, 5, 1);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss_1', 'NaN', 0, 1, 5, 5, 1);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss_2', 'NaN', 0, 1, 5, 5, 1);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss_3', 'NaN', 0, 1, 5, 5, 1);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss_4', 'NaN', 0, 1, 5, 5, 1);
INSERT INTO public.checkpoint_metrics VALUES (5, 'loss_5', 'NaN', 0, 1, 5, 5, 1);



INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (1, 'bac4d7fd60f9e90288d43cb1765e651a3346a7d7', 1, 1, 1, 1, 'complete', 'regular', true, false, false, true, 765, 1, 1, NULL, false, NULL, '{}', NULL, '{"metrics":{"loss_history":"NaN"},"parameters":4,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"warnings":["last.pt holds NaN: loss_history"],"checked":{"checksums":1}}', 'admin', '2026-12-30 00:24:49.608706+00', '2026-12-30 00:24:49.608706+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (2, 'cb9096f40dd74a5f4976846e0c482879fd5776bf', 1, 2, 2, 1, 'complete', 'regular', true, false, false, true, 576, 2, 2, NULL, false, NULL, '{}', NULL, '{"parameters":4,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"warnings":["extra.pt holds NaN: "],"checked":{"checksums":1,"structure":1}}', 'admin', '2026-12-30 00:24:49.664648+00', '2026-12-30 00:24:49.664648+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (3, '6c63b5318d3123e1d9a0f42d4a74ee79aace1941', 1, 3, 3, 1, 'complete', 'regular', true, false, false, true, 160, 1, 1, NULL, false, NULL, '{}', NULL, '{"parameters":2,"warnings":["model.safetensors holds NaN: a.weight"],"checked":{"structure":1}}', 'admin', '2026-12-30 00:24:49.680297+00', '2026-12-30 00:24:49.680297+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (4, '721e0f87a271bea719af23515ad8829c68d7cb68', 1, 4, 4, 1, 'complete', 'regular', true, false, false, true, 1969, 1, 1, NULL, false, NULL, '{}', NULL, '{"metrics":{"loss_0":"NaN","loss_1":"NaN","loss_2":"NaN","loss_3":"NaN","loss_4":"NaN","loss_5":"NaN"},"parameters":4,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"warnings":["last.pt holds NaN: loss_0, loss_1, loss_2, loss_3, loss_4"],"checked":{"checksums":1}}', 'admin', '2026-12-30 00:24:49.699627+00', '2026-12-30 00:24:49.699627+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (5, '51dfc939278b9c042c958929061827377f2059f2', 1, 5, 5, 1, 'complete', 'regular', true, false, false, true, 2482, 2, 2, NULL, false, NULL, '{}', NULL, '{"metrics":{"loss_0":"NaN","loss_1":"NaN","loss_2":"NaN","loss_3":"NaN","loss_4":"NaN","loss_5":"NaN"},"parameters":4,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"warnings":["a.pt holds NaN: loss_0, loss_1, loss_2, loss_3, loss_4","optimizer.pt holds NaN: state.0.exp_avg"],"checked":{"checksums":2}}', 'admin', '2026-12-30 00:24:49.72152+00', '2026-12-30 00:24:49.72152+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (6, '48bc9a683380a0ed4cedd17004731aefcca3546e', 1, 6, 6, 1, 'complete', 'regular', true, false, false, true, 7596, 3, 3, NULL, false, NULL, '{}', NULL, '{"parameters":20,"imports":["torch.distributed.checkpoint.metadata.Metadata","torch.distributed.checkpoint.metadata.TensorStorageMetadata","torch.distributed.checkpoint.metadata.TensorProperties","torch.float32","torch.serialization._get_layout","torch.distributed.checkpoint.metadata._MEM_FORMAT_ENCODING","torch.Size","torch.distributed.checkpoint.metadata.ChunkStorageMetadata","torch.distributed.checkpoint.metadata.MetadataIndex","torch.distributed.checkpoint.filesystem._StorageInfo","torch.distributed.checkpoint.metadata.StorageMeta","pathlib.PosixPath","torch._utils._rebuild_tensor_v2","torch.FloatStorage","collections.OrderedDict"],"warnings":["__1_0.distcp holds NaN"],"checked":{"structure":1,"checksums":2}}', 'admin', '2026-12-30 00:24:49.746252+00', '2026-12-30 00:24:49.746252+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (7, '125e14f87558628ebd8e6d4ca051836e2785c1d1', 1, 7, 7, 1, 'complete', 'regular', true, false, false, false, 129, 1, 1, NULL, false, NULL, '{}', NULL, NULL, 'admin', '2026-12-30 00:24:49.763168+00', '2026-12-30 00:24:49.763168+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (8, 'd8a2cca15f23094863044240717bb4741e7adc22', 1, 8, 8, 1, 'complete', 'regular', true, false, false, false, 504, 1, 1, NULL, false, NULL, '{}', NULL, '{"parameters":4,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"checked":{"checksums":1}}', 'admin', '2026-12-30 00:24:49.774019+00', '2026-12-30 00:24:49.774019+00', NULL, NULL, NULL);
INSERT INTO public.checkpoints OVERRIDING SYSTEM VALUE VALUES (9, '9490f328a8974b644efeb249bfb6bfcfbe19955d', 1, 9, 9, 1, 'complete', 'regular', true, false, false, false, 1008, 2, 2, NULL, false, NULL, '{}', NULL, '{"parameters":8,"imports":["torch._utils._rebuild_tensor_v2","torch.FloatStorage"],"checked":{"checksums":2}}', 'admin', '2026-12-30 00:24:49.786668+00', '2026-12-30 00:24:49.786668+00', NULL, NULL, NULL);



INSERT INTO public.chores VALUES ('gc', 0, NULL, NULL, NULL, '2026-12-30 00:24:49.460465+00');
INSERT INTO public.chores VALUES ('scrub', 0, NULL, NULL, NULL, '2026-12-30 00:24:49.460465+00');



INSERT INTO public.curve_chunks VALUES (1, 1, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289608706}');
INSERT INTO public.curve_chunks VALUES (2, 4, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289699627}');
INSERT INTO public.curve_chunks VALUES (3, 4, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289699627}');
INSERT INTO public.curve_chunks VALUES (4, 4, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289699627}');
INSERT INTO public.curve_chunks VALUES (5, 4, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289699627}');
INSERT INTO public.curve_chunks VALUES (6, 4, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289699627}');
INSERT INTO public.curve_chunks VALUES (7, 4, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289699627}');
INSERT INTO public.curve_chunks VALUES (8, 5, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289721520}');
INSERT INTO public.curve_chunks VALUES (9, 5, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289721520}');
INSERT INTO public.curve_chunks VALUES (10, 5, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289721520}');
INSERT INTO public.curve_chunks VALUES (11, 5, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289721520}');
INSERT INTO public.curve_chunks VALUES (12, 5, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289721520}');
INSERT INTO public.curve_chunks VALUES (13, 5, 1, 'NaN', 1, 'NaN', NULL, NULL, NULL, NULL, 1, 'NaN', 1, '{1}', '{NaN}', '{1798590289721520}');



INSERT INTO public.curve_scores VALUES (1, 1, 1, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (4, 1, 2, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (4, 1, 3, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (4, 1, 4, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (4, 1, 5, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (4, 1, 6, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (4, 1, 7, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (5, 1, 8, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (5, 1, 9, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (5, 1, 10, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (5, 1, 11, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (5, 1, 12, 0, NULL, NULL);
INSERT INTO public.curve_scores VALUES (5, 1, 13, 0, NULL, NULL);



INSERT INTO public.curve_spans VALUES (1, 1, 1, 1, NULL);
INSERT INTO public.curve_spans VALUES (4, 4, 1, 1, NULL);
INSERT INTO public.curve_spans VALUES (5, 5, 1, 1, NULL);



INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, 1, 1, 'NaN', NULL, NULL, 'loss_history');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (2, 4, 1, 1, 1, 'NaN', NULL, NULL, 'loss_3');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (3, 4, 1, 1, 1, 'NaN', NULL, NULL, 'loss_0');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (4, 4, 1, 1, 1, 'NaN', NULL, NULL, 'loss_2');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (5, 4, 1, 1, 1, 'NaN', NULL, NULL, 'loss_1');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (6, 4, 1, 1, 1, 'NaN', NULL, NULL, 'loss_4');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (7, 4, 1, 1, 1, 'NaN', NULL, NULL, 'loss_5');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (8, 5, 1, 1, 1, 'NaN', NULL, NULL, 'loss_3');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (9, 5, 1, 1, 1, 'NaN', NULL, NULL, 'loss_0');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (10, 5, 1, 1, 1, 'NaN', NULL, NULL, 'loss_2');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (11, 5, 1, 1, 1, 'NaN', NULL, NULL, 'loss_1');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (12, 5, 1, 1, 1, 'NaN', NULL, NULL, 'loss_4');
INSERT INTO public.curves OVERRIDING SYSTEM VALUE VALUES (13, 5, 1, 1, 1, 'NaN', NULL, NULL, 'loss_5');






INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-30 00:24:49.608706+00', 'old', 'history', 'admin', 'saved', 'bac4d7fd60f9e90288d43cb1765e651a3346a7d7', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-30 00:24:49.664648+00', 'old', 'records', 'admin', 'saved', 'cb9096f40dd74a5f4976846e0c482879fd5776bf', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-30 00:24:49.680297+00', 'old', 'packed', 'admin', 'saved', '6c63b5318d3123e1d9a0f42d4a74ee79aace1941', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-30 00:24:49.699627+00', 'old', 'weights', 'admin', 'saved', '721e0f87a271bea719af23515ad8829c68d7cb68', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-30 00:24:49.72152+00', 'old', 'optimizer', 'admin', 'saved', '51dfc939278b9c042c958929061827377f2059f2', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-30 00:24:49.746252+00', 'old', 'shards', 'admin', 'saved', '48bc9a683380a0ed4cedd17004731aefcca3546e', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-30 00:24:49.763168+00', 'old', 'pointer', 'admin', 'saved', '125e14f87558628ebd8e6d4ca051836e2785c1d1', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-30 00:24:49.774019+00', 'old', 'torn', 'admin', 'saved', 'd8a2cca15f23094863044240717bb4741e7adc22', 1, NULL);
INSERT INTO public.events OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-30 00:24:49.786668+00', 'old', 'ranks', 'admin', 'saved', '9490f328a8974b644efeb249bfb6bfcfbe19955d', 1, NULL);



INSERT INTO public.files VALUES (1, 'last.pt', 'project:old', 1, true);
INSERT INTO public.files VALUES (2, 'extra.pt', 'project:old', 3, true);
INSERT INTO public.files VALUES (2, 'model.safetensors', 'project:old', 2, true);
INSERT INTO public.files VALUES (3, 'model.safetensors', 'project:old', 4, true);
INSERT INTO public.files VALUES (4, 'last.pt', 'project:old', 5, true);
INSERT INTO public.files VALUES (5, 'a.pt', 'project:old', 7, true);
INSERT INTO public.files VALUES (5, 'optimizer.pt', 'project:old', 6, true);
INSERT INTO public.files VALUES (6, '.metadata', 'project:old', 10, true);
INSERT INTO public.files VALUES (6, '__0_0.distcp', 'project:old', 9, true);
INSERT INTO public.files VALUES (6, '__1_0.distcp', 'project:old', 8, true);
INSERT INTO public.files VALUES (7, 'model.safetensors', 'project:old', 11, true);
INSERT INTO public.files VALUES (8, 'model_world_size_2_rank_0.pt', 'project:old', 12, true);
INSERT INTO public.files VALUES (9, 'rank0.pt', 'project:old', 14, true);
INSERT INTO public.files VALUES (9, 'rank1.pt', 'project:old', 12, true);










































INSERT INTO public.projects OVERRIDING SYSTEM VALUE VALUES (1, 'old', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2026-12-30 00:24:49.608706+00');



INSERT INTO public.registry VALUES (true, '6daae368fb479df3dc4dcf191c72deba', true, '7724886469566527701/16384/16393/00000001', 2, NULL, '2026-12-30 00:24:49.53892+00');



INSERT INTO public.run_texts VALUES (1, 'old/history
');
INSERT INTO public.run_texts VALUES (2, 'old/records
');
INSERT INTO public.run_texts VALUES (3, 'old/packed
');
INSERT INTO public.run_texts VALUES (4, 'old/weights
');
INSERT INTO public.run_texts VALUES (5, 'old/optimizer
');
INSERT INTO public.run_texts VALUES (6, 'old/shards
');
INSERT INTO public.run_texts VALUES (7, 'old/pointer
');
INSERT INTO public.run_texts VALUES (8, 'old/torn
');
INSERT INTO public.run_texts VALUES (9, 'old/ranks
');



INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (1, 1, 'history', NULL, NULL, NULL, NULL, NULL, NULL, 1, 765, '2026-12-30 00:24:49.608706+00', '2026-12-30 00:24:49.608706+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (2, 1, 'records', NULL, NULL, NULL, NULL, NULL, NULL, 1, 576, '2026-12-30 00:24:49.664648+00', '2026-12-30 00:24:49.664648+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (3, 1, 'packed', NULL, NULL, NULL, NULL, NULL, NULL, 1, 160, '2026-12-30 00:24:49.680297+00', '2026-12-30 00:24:49.680297+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (4, 1, 'weights', NULL, NULL, NULL, NULL, NULL, NULL, 1, 1969, '2026-12-30 00:24:49.699627+00', '2026-12-30 00:24:49.699627+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (5, 1, 'optimizer', NULL, NULL, NULL, NULL, NULL, NULL, 1, 2482, '2026-12-30 00:24:49.72152+00', '2026-12-30 00:24:49.72152+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (6, 1, 'shards', NULL, NULL, NULL, NULL, NULL, NULL, 1, 7596, '2026-12-30 00:24:49.746252+00', '2026-12-30 00:24:49.746252+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (7, 1, 'pointer', NULL, NULL, NULL, NULL, NULL, NULL, 1, 129, '2026-12-30 00:24:49.763168+00', '2026-12-30 00:24:49.763168+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (8, 1, 'torn', NULL, NULL, NULL, NULL, NULL, NULL, 1, 504, '2026-12-30 00:24:49.774019+00', '2026-12-30 00:24:49.774019+00', NULL);
INSERT INTO public.runs OVERRIDING SYSTEM VALUE VALUES (9, 1, 'ranks', NULL, NULL, NULL, NULL, NULL, NULL, 1, 1008, '2026-12-30 00:24:49.786668+00', '2026-12-30 00:24:49.786668+00', NULL);



INSERT INTO public.schema_migrations VALUES (1, '0001_blobs.sql', '\x61ee10acf7bd6fc056cfdd53b715f156f2c01de8968d4acc1d6132744407ccc9', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (2, '0002_registry.sql', '\x09551567a8b758090389f71209b3c86d9d67a2251c33f9cdb910f0fa08d5c692', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (3, '0003_metrics.sql', '\x5eaac7840fc0e9ec1c8e5a820a88513ee7d496c27a535925e6022bc6663ed945', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (4, '0004_access.sql', '\x907b8f80f74e9fefd91b9a7567b644d20247c146f8b2dd09b7987266e68d76eb', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (5, '0005_mirror.sql', '\x7e174e2f76e29759098ff0bae7ca440fbf740531ecbe4c13ec148454e27a9d4a', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (6, '0006_manifests.sql', '\x5ba1e79c959613a7bde1fec1a421bff8825753154d770a2c4414f01a77542b39', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (7, '0007_run_search.sql', '\x81a15c50b43ba5071f76ef2856ea7e0b74a0021baa514a6a669f275492facd8b', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (8, '0008_chunk_compression.sql', '\x2f5bf32223215e3a6dce10211433bfa096658ed46c1c103f69d8dfde9731ef32', '2026-12-30 00:24:49.460465+00');
INSERT INTO public.schema_migrations VALUES (9, '0009_unfinished_rebuild.sql', '\x6783f8b38176ba9dc5a74c639aacc077a6424ce5c2fb5c4917e2eba08edb6758', '2026-12-30 00:24:49.460465+00');












INSERT INTO public.tokens OVERRIDING SYSTEM VALUE VALUES ('72aa066ad0110eb6', 1, '\xf8ea870e4891bbf5de105325bab398bb000b3224ed1081094023d558e4c73a15', 'admin', 'admin', '{*}', true, true, 'local', '2026-12-30 00:24:49.545429+00', NULL, '2026-12-30 00:24:49.601234+00', NULL);









SELECT pg_catalog.setval('public.attempts_id_seq', 9, true);



SELECT pg_catalog.setval('public.blobs_id_seq', 14, true);



SELECT pg_catalog.setval('public.checkpoints_pk_seq', 9, true);



SELECT pg_catalog.setval('public.curves_id_seq', 13, true);



SELECT pg_catalog.setval('public.events_id_seq', 9, true);



SELECT pg_catalog.setval('public.mirror_commits_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_exposures_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_pins_id_seq', 1, false);



SELECT pg_catalog.setval('public.mirror_repos_id_seq', 1, false);



SELECT pg_catalog.setval('public.projects_id_seq', 1, true);



SELECT pg_catalog.setval('public.runs_id_seq', 9, true);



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




