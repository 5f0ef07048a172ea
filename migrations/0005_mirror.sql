-- The Hub mirror: what upstream has said about each repo, and the files that we hold.
-- repo -> commit -> entry is metadata. An entry's bytes are the file with its etag, which all commits of the repo share.

CREATE TABLE mirror_repos (
    id            int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name          text COLLATE "C" NOT NULL UNIQUE,
    public        bool,
    checked_at    timestamptz,
    probe_commit  text,
    probe_path    text,
    probe_weight  int8 NOT NULL DEFAULT -1,
    hits          int8 NOT NULL DEFAULT 0,
    misses        int8 NOT NULL DEFAULT 0,
    bytes_served  int8 NOT NULL DEFAULT 0,
    bytes_fetched int8 NOT NULL DEFAULT 0,
    created_at    timestamptz NOT NULL DEFAULT now(),
    used_at       timestamptz NOT NULL DEFAULT now()
);
COMMENT ON COLUMN mirror_repos.id IS 'The repo owns its blobs as ''mirror:'' || id, which survives a rename.';
COMMENT ON COLUMN mirror_repos.name IS 'As in a file''s URL: gpt2, Qwen/Qwen3-0.6B, datasets/openai/gsm8k.';
COMMENT ON COLUMN mirror_repos.public IS 'Whether the probe answers an anonymous request; NULL: not known yet.';
COMMENT ON COLUMN mirror_repos.probe_weight IS
    'The probe is the heaviest file seen: 0 for a model card or licence, which gated repos leave open; else its size '
    'plus 1; highest for a file that upstream has refused.';

CREATE TABLE mirror_names (
    name    text COLLATE "C" PRIMARY KEY,
    repo_id int8 NOT NULL REFERENCES mirror_repos ON DELETE CASCADE
);
CREATE INDEX mirror_names_by_repo ON mirror_names (repo_id);
CREATE INDEX mirror_names_by_namespace ON mirror_names (split_part(regexp_replace(name, '^datasets/', ''), '/', 1));
COMMENT ON TABLE mirror_names IS 'A repo''s own name, and each name that upstream has redirected to it.';

CREATE TABLE mirror_commits (
    id      int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repo_id int8 NOT NULL REFERENCES mirror_repos ON DELETE CASCADE,
    sha     text COLLATE "C" NOT NULL CHECK (sha ~ '^[0-9a-f]{40}$'),
    listed  bool NOT NULL DEFAULT false,
    UNIQUE (repo_id, sha)
);
COMMENT ON COLUMN mirror_commits.listed IS 'Every file has its entry, so a path without one does not exist.';

CREATE TABLE mirror_refs (
    repo_id    int8 NOT NULL REFERENCES mirror_repos ON DELETE CASCADE,
    name       text COLLATE "C" NOT NULL,
    commit_id  int8 NOT NULL REFERENCES mirror_commits ON DELETE CASCADE,
    checked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repo_id, name)
);

CREATE TABLE mirror_entries (
    commit_id    int8 NOT NULL REFERENCES mirror_commits ON DELETE CASCADE,
    path         text COLLATE "C" NOT NULL,
    etag         text COLLATE "C",
    size         int8 NOT NULL CHECK (size >= 0),
    git_oid      text,
    pointer_size int8 NOT NULL,
    PRIMARY KEY (commit_id, path)
);
COMMENT ON COLUMN mirror_entries.etag IS
    'The SHA-256 of a large file, or the git SHA-1 of a small one. NULL: upstream says that there is no such file.';

CREATE TABLE mirror_documents (
    repo_id    int8 NOT NULL REFERENCES mirror_repos ON DELETE CASCADE,
    name       text COLLATE "C" NOT NULL,
    body       json NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repo_id, name)
);
COMMENT ON TABLE mirror_documents IS 'Answers of the Hub''s API, by route: refs, revision/SHA, commits/SHA.';

CREATE TABLE mirror_files (
    repo_id int8 NOT NULL REFERENCES mirror_repos ON DELETE CASCADE,
    etag    text COLLATE "C" NOT NULL,
    size    int8 NOT NULL,
    owner   text COLLATE "C" NOT NULL,
    blob_id int8 NOT NULL,
    used_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repo_id, etag),
    FOREIGN KEY (owner, blob_id) REFERENCES blob_owners
);
CREATE INDEX mirror_files_by_blob ON mirror_files (blob_id, owner);

CREATE OR REPLACE VIEW blob_references AS
    SELECT owner, blob_id FROM files
    UNION ALL
    SELECT owner, blob_id FROM mirror_files;

CREATE TABLE mirror_exposures (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    etag       text COLLATE "C" NOT NULL,
    bytes      int8 NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX mirror_exposures_by_etag ON mirror_exposures (etag);
COMMENT ON TABLE mirror_exposures IS
    'Fills that streamed to a client and were not verified afterwards. Written before the first byte leaves and removed '
    'on success, so a crash leaves one too. A download of these bytes may not resume at or before `bytes`.';

CREATE TABLE mirror_pins (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    commit_id  int8 NOT NULL REFERENCES mirror_commits ON DELETE CASCADE,
    revision   text NOT NULL,
    include    text[] NOT NULL,
    selection  bytea NOT NULL,
    error      text,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (commit_id, selection)
);
COMMENT ON COLUMN mirror_pins.selection IS 'A digest of `include`, so that a repeated request finds its pin.';
COMMENT ON COLUMN mirror_pins.error IS 'Why the last prefetch stopped.';

CREATE TABLE mirror_pin_files (
    pin_id  int8 NOT NULL REFERENCES mirror_pins ON DELETE CASCADE,
    path    text COLLATE "C" NOT NULL,
    repo_id int8 NOT NULL,
    etag    text COLLATE "C" NOT NULL,
    size    int8 NOT NULL,
    PRIMARY KEY (pin_id, path)
);
CREATE INDEX mirror_pin_files_by_file ON mirror_pin_files (repo_id, etag);
