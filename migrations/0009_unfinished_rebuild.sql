CREATE TABLE unfinished_rebuild (only_row bool PRIMARY KEY DEFAULT true CHECK (only_row));
COMMENT ON TABLE unfinished_rebuild IS
    'While it has its row no server starts: a job would take a run that is not back yet for one that never saved.';
