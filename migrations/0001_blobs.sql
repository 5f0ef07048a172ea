-- Stored bytes: which key holds which digest, and who may name it.

CREATE TABLE blobs (
    id         int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sha256     bytea NOT NULL UNIQUE CHECK (length(sha256) = 32),
    size       int8 NOT NULL CHECK (size >= 0),
    key        text NOT NULL UNIQUE,
    format     int2 NOT NULL,
    report     json,
    damaged_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX blobs_damaged ON blobs (id) WHERE damaged_at IS NOT NULL;
COMMENT ON COLUMN blobs.key IS 'Where the store keeps this copy. Never reused; healing gives the row a new one.';
COMMENT ON COLUMN blobs.format IS 'How the bytes and their block checksums are laid out.';
COMMENT ON COLUMN blobs.report IS 'What was found inside; NULL if nobody has looked.';

CREATE TABLE blob_owners (
    owner   text COLLATE "C" NOT NULL,
    blob_id int8 NOT NULL REFERENCES blobs,
    PRIMARY KEY (owner, blob_id)
);
CREATE INDEX blob_owners_blob ON blob_owners (blob_id);
COMMENT ON TABLE blob_owners IS 'The projects and mirrored repos that have supplied all bytes of a blob.';

-- Each migration that adds a table of references replaces this view to include it.
CREATE VIEW blob_references AS SELECT NULL::text COLLATE "C" AS owner, NULL::int8 AS blob_id WHERE false;
