-- The default compression is ten times slower on runs of steps. LZ4 needs PostgreSQL 14 or later, built with it.
DO $$ BEGIN
    EXECUTE 'ALTER TABLE curve_chunks ALTER steps SET COMPRESSION lz4, ALTER times_us SET COMPRESSION lz4';
EXCEPTION WHEN syntax_error OR feature_not_supported THEN
    NULL;
END $$;
