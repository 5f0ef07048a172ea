-- A preupload that was repeated, or whose client was killed, leaves a push with no commit. The retry of a later push's
-- last commit must not be taken for its first.

ALTER TABLE pushes ADD COLUMN outrun bool NOT NULL DEFAULT false;
COMMENT ON COLUMN pushes.outrun IS 'Since its last commit or its preupload, a later push with one of its paths has closed.';
