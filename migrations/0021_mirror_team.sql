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
