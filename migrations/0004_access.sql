-- Tokens, and the browser sessions that stand in for them.
-- Secrets are long and random, so a plain SHA-256 is enough to keep them from whoever reads this database.

CREATE TABLE tokens (
    id            text COLLATE "C" PRIMARY KEY,
    number        int8 GENERATED ALWAYS AS IDENTITY UNIQUE,
    secret_sha256 bytea NOT NULL UNIQUE CHECK (length(secret_sha256) = 32),
    name          text NOT NULL,
    role          text NOT NULL CHECK (role IN ('read', 'eval', 'write', 'admin')),
    projects      text[] NOT NULL CHECK (cardinality(projects) > 0),
    gated         bool NOT NULL,
    is_first      bool NOT NULL,
    created_by    text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    expires_at    timestamptz,
    last_used_at  timestamptz,
    revoked_at    timestamptz
);
CREATE UNIQUE INDEX tokens_one_first ON tokens (is_first) WHERE is_first;
COMMENT ON COLUMN tokens.number IS 'The order of creation, for lists.';
COMMENT ON COLUMN tokens.projects IS 'Globs; {*} is every project.';
COMMENT ON COLUMN tokens.is_first IS 'The token written to admin-token. Made once, by one node, and not again if revoked.';
COMMENT ON COLUMN tokens.last_used_at IS 'To within some minutes, so that reading costs no write.';

CREATE TABLE sessions (
    secret_sha256 bytea PRIMARY KEY CHECK (length(secret_sha256) = 32),
    token_id      text COLLATE "C" NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires_at    timestamptz NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
COMMENT ON TABLE sessions IS 'A session may do what its token may, and ends with it.';
