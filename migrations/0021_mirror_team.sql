-- The mirror for a whole team.

ALTER TABLE mirror_commits ADD COLUMN was_public bool NOT NULL DEFAULT false;
COMMENT ON COLUMN mirror_commits.was_public IS
    'While the repo had this commit, a file that gating would close answered an anonymous request. Only then may the '
    'server''s token fetch its files for everyone.';

DROP INDEX mirror_names_by_namespace;
CREATE INDEX mirror_names_by_namespace
    ON mirror_names (split_part(regexp_replace(name, '^(datasets|kernels)/', ''), '/', 1));

CREATE TABLE mirror_organizations (
    name       text COLLATE "C" PRIMARY KEY,
    overview   json NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON COLUMN mirror_organizations.name IS 'In lower case, as the Hub ignores case.';

CREATE TABLE mirror_pin_holders (
    id       int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pin_id   int8 NOT NULL REFERENCES mirror_pins ON DELETE CASCADE,
    name     text NOT NULL,
    projects text[] NOT NULL,
    released bool NOT NULL DEFAULT false
);
CREATE INDEX mirror_pin_holders_by_pin ON mirror_pin_holders (pin_id);
COMMENT ON TABLE mirror_pin_holders IS 'Who has asked for a pin. It lasts until every one of them is released.';
COMMENT ON COLUMN mirror_pin_holders.projects IS
    'The globs of the token that asked. None: the pin is older than this table, and anybody may release it.';
COMMENT ON COLUMN mirror_pin_holders.released IS 'The row stays, so that a repeated unpin takes nobody else''s hold.';
INSERT INTO mirror_pin_holders (pin_id, name, projects) SELECT id, created_by, '{}' FROM mirror_pins ORDER BY id;
