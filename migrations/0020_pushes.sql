-- Uploads through the Hub's API: branches, pushes that are still open, and the tickets by which their bytes arrive.

CREATE TABLE branches (
    run_id  int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    name    text COLLATE "C" NOT NULL,
    head_id text COLLATE "C",
    PRIMARY KEY (run_id, name)
);
COMMENT ON TABLE branches IS 'Of a versioned run, apart from main. Their own commits are extras.';
COMMENT ON COLUMN branches.head_id IS 'A checkpoint of the run; NULL for the empty first commit.';

-- The reply waits for the run's manifest, as it does for that of a new checkpoint.
CREATE FUNCTION branch_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mark_manifest_stale('run', p.name || '/' || r.name, r.id)
    FROM runs r JOIN projects p ON p.id = r.project_id WHERE r.id = coalesce(NEW.run_id, OLD.run_id);
    RETURN NULL;
END $$;
CREATE TRIGGER manifest AFTER INSERT OR UPDATE OR DELETE ON branches FOR EACH ROW EXECUTE FUNCTION branch_changed();

CREATE TABLE pushes (
    id          int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id      int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    branch      text COLLATE "C" NOT NULL,
    pusher      text COLLATE "C",
    actor       text NOT NULL,
    by_admin    bool NOT NULL,
    commit_id   text COLLATE "C" NOT NULL,
    last_id     int8,
    awaits_more bool NOT NULL,
    sealed      bool NOT NULL DEFAULT false,
    parked      bool NOT NULL DEFAULT false,
    summary     text,
    description text,
    parent      text,
    touched_at  timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX pushes_by_pusher ON pushes (run_id, pusher);
COMMENT ON TABLE pushes IS 'Each preupload makes a row, and commits merge the rows that they show to be one push.';
COMMENT ON COLUMN pushes.pusher IS 'The token that alone can go on with it; NULL once a later push has overtaken it.';
COMMENT ON COLUMN pushes.by_admin IS 'Its pusher is an admin of the project, whom protected tags do not bind.';
COMMENT ON COLUMN pushes.commit_id IS 'The id that its checkpoint will have, which the replies to its commits give.';
COMMENT ON COLUMN pushes.last_id IS 'The newest row that was merged into it.';
COMMENT ON COLUMN pushes.awaits_more IS 'Its last preupload was a full one, so another may follow.';
COMMENT ON COLUMN pushes.sealed IS 'The pusher has since called create_repo, with which a new upload begins.';
COMMENT ON COLUMN pushes.parked IS 'All that it has is on a branch of its own.';
COMMENT ON COLUMN pushes.summary IS 'Of its first commit; NULL while it has none.';

CREATE TABLE push_paths (
    push_id   int8 NOT NULL REFERENCES pushes ON DELETE CASCADE,
    path      text COLLATE "C" NOT NULL,
    committed bool NOT NULL DEFAULT false,
    owner     text COLLATE "C",
    blob_id   int8,
    PRIMARY KEY (push_id, path),
    FOREIGN KEY (owner, blob_id) REFERENCES blob_owners
);
CREATE INDEX push_paths_by_path ON push_paths (path);
CREATE INDEX push_paths_by_blob ON push_paths (blob_id, owner) WHERE blob_id IS NOT NULL;
COMMENT ON COLUMN push_paths.committed IS 'False while it is only announced. True with no blob: it is to be deleted.';

CREATE OR REPLACE VIEW blob_references AS
    SELECT owner, blob_id FROM files
    UNION ALL
    SELECT owner, blob_id FROM mirror_files
    UNION ALL
    SELECT owner, blob_id FROM push_paths WHERE blob_id IS NOT NULL;

CREATE TABLE push_tickets (
    secret     bytea PRIMARY KEY,
    run_id     int8 NOT NULL REFERENCES runs ON DELETE CASCADE,
    token_id   text COLLATE "C",
    expires_at timestamptz NOT NULL
);
CREATE INDEX push_tickets_by_run ON push_tickets (run_id);
CREATE INDEX push_tickets_by_expiry ON push_tickets (expires_at);
COMMENT ON TABLE push_tickets IS 'Clients send files without their token. A ticket stands for it, for that alone.';
COMMENT ON COLUMN push_tickets.secret IS 'Its SHA-256.';
