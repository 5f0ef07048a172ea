-- Stored bytes: which key holds which digest, and who may name it.

CREATE TABLE registry (
    only_row      bool PRIMARY KEY DEFAULT true CHECK (only_row),
    id            text NOT NULL,
    marked        bool NOT NULL DEFAULT false,
    home          text NOT NULL,
    generation    int8 NOT NULL DEFAULT 0,
    gc_off_reason text,
    created_at    timestamptz NOT NULL DEFAULT now()
);
COMMENT ON COLUMN registry.id IS 'Also in the store''s marker.';
COMMENT ON COLUMN registry.marked IS 'The marker has been written. From then on a missing one is an error.';
COMMENT ON COLUMN registry.home IS 'database_home() when the registry was made or last adopted.';
COMMENT ON COLUMN registry.generation IS 'Raised here, then in the store: a store that is ahead shows an old database.';
COMMENT ON COLUMN registry.gc_off_reason IS 'Set once this database is seen to be a copy; cleared by ckptd adopt.';

-- Changes with a restore from a dump, a copy made from a template, a recovery to a point in time and a failover.
CREATE FUNCTION database_home() RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws('/', (SELECT system_identifier FROM pg_control_system()),
                     (SELECT oid FROM pg_database WHERE datname = current_database()),
                     'registry'::text::regclass::oid, left(pg_walfile_name(pg_current_wal_lsn()), 8))
$$;

CREATE TABLE blobs (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sha256     bytea NOT NULL UNIQUE CHECK (length(sha256) = 32),
    size       int8 NOT NULL CHECK (size >= 0),
    key        text COLLATE "C" NOT NULL UNIQUE,
    format     int2 NOT NULL,
    report     json,
    damaged_at timestamptz,
    damage     text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX blobs_damaged ON blobs (id) WHERE damaged_at IS NOT NULL;
COMMENT ON COLUMN blobs.key IS 'Where the store keeps this copy. Never reused; healing gives the row a new one.';
COMMENT ON COLUMN blobs.format IS 'How the bytes and their block checksums are laid out.';
COMMENT ON COLUMN blobs.report IS 'What was found inside; NULL if nobody has looked.';
COMMENT ON COLUMN blobs.damage IS 'What was wrong when damaged_at was set.';

CREATE TABLE block_sums (
    key  text COLLATE "C" NOT NULL,
    page int4 NOT NULL,
    sums bytea NOT NULL,
    PRIMARY KEY (key, page)
);
ALTER TABLE block_sums ALTER COLUMN sums SET STORAGE EXTERNAL;
COMMENT ON TABLE block_sums IS
    'Format 1: a big-endian XXH3-64 for each 256 KiB, 4096 to a page. They go when their key leaves loose_keys for good.';

CREATE TABLE blob_owners (
    owner       text COLLATE "C" NOT NULL,
    blob_id     int8 NOT NULL REFERENCES blobs,
    touched_at  timestamptz NOT NULL DEFAULT now(),
    promised_at timestamptz,
    PRIMARY KEY (owner, blob_id)
);
CREATE INDEX blob_owners_blob ON blob_owners (blob_id);
COMMENT ON TABLE blob_owners IS 'The projects and mirrored repos that have supplied all bytes of a blob.';
COMMENT ON COLUMN blob_owners.touched_at IS 'Last uploaded or looked up: safe for the draft TTL, unless space is short.';
COMMENT ON COLUMN blob_owners.promised_at IS
    'Reported stored and not used since: safe for the draft TTL even when space is short.';

-- Each migration that adds a table of references replaces this view to include it.
CREATE VIEW blob_references AS SELECT NULL::text COLLATE "C" AS owner, NULL::int8 AS blob_id WHERE false;

CREATE TABLE writer_leases (
    id             int8 PRIMARY KEY,
    node           text NOT NULL,
    expires_at     timestamptz NOT NULL,
    pauses_removal bool NOT NULL DEFAULT false
);
COMMENT ON TABLE writer_leases IS 'One for each running process. It lasts until it is deleted, which GC does once it expires.';
COMMENT ON COLUMN writer_leases.pauses_removal IS 'Nothing leaves the store while this process copies it.';

CREATE TABLE loose_keys (
    key      text COLLATE "C" PRIMARY KEY,
    lease_id int8 REFERENCES writer_leases ON DELETE SET NULL,
    size     int8
);
CREATE INDEX loose_keys_by_lease ON loose_keys (lease_id);
COMMENT ON TABLE loose_keys IS 'Our keys that no blob has: not yet, or no longer. The only ones that GC removes.';
COMMENT ON COLUMN loose_keys.lease_id IS 'Who may still publish the key. NULL: it is dead, and stays so.';
COMMENT ON COLUMN loose_keys.size IS 'Set if a blob had the key; NULL if its writer may have left staged parts.';

CREATE TABLE blob_holds (
    hold     int8 NOT NULL,
    blob_id  int8 NOT NULL,
    lease_id int8 NOT NULL,
    PRIMARY KEY (hold, blob_id)
);
CREATE INDEX blob_holds_blob ON blob_holds (blob_id);
COMMENT ON TABLE blob_holds IS 'Blobs that a running request is gathering. GC drops the holds of a lease that is gone.';

CREATE TABLE chores (
    name        text PRIMARY KEY,
    cursor      int8 NOT NULL DEFAULT 0,
    progress    json,
    lease_id    int8,
    report      json,
    finished_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO chores (name) VALUES ('gc'), ('scrub');
COMMENT ON TABLE chores IS 'The last report of GC and of scrub, and how far a running pass has come on which lease.';
