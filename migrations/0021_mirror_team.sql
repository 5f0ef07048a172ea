-- The mirror for a whole team.

ALTER TABLE mirror_commits ADD COLUMN was_public bool NOT NULL DEFAULT false;
COMMENT ON COLUMN mirror_commits.was_public IS
    'While the repo had this commit, a file that gating would close answered an anonymous request. Only then may the '
    'server''s token fetch its files for everyone.';
