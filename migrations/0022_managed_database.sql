-- A managed service may refuse the control and WAL functions, or raise an error from them. What it withholds becomes a
-- question mark. Where nothing is withheld the text is as before, so no registry seems to have moved.
CREATE OR REPLACE FUNCTION database_home() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    cluster_id text := '?';
    timeline   text := '?';
BEGIN
    BEGIN
        cluster_id := (SELECT system_identifier FROM pg_control_system());
    EXCEPTION WHEN OTHERS THEN NULL;
    END;
    BEGIN
        timeline := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    EXCEPTION WHEN OTHERS THEN
        BEGIN
            -- The same number, but after a promotion it changes only with the next checkpoint.
            timeline := (SELECT lpad(upper(to_hex(timeline_id)), 8, '0') FROM pg_control_checkpoint());
        EXCEPTION WHEN OTHERS THEN NULL;
        END;
    END;
    RETURN concat_ws('/', cluster_id, (SELECT oid FROM pg_database WHERE datname = current_database()),
                     'registry'::text::regclass::oid, timeline);
END $$;

COMMENT ON COLUMN events.project IS 'Empty for an event of the whole registry.';
