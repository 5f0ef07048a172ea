ALTER TABLE projects ADD COLUMN quota_ceiling_bytes int8 CHECK (quota_ceiling_bytes >= 0);
COMMENT ON COLUMN projects.quota_ceiling_bytes IS
    'The quota that an admin of all projects last set. An admin of only some may set none higher.';

-- Nothing says who set the quotas that exist, so each gets the protection.
UPDATE projects SET quota_ceiling_bytes = quota_bytes;
-- Every project's manifest gains the column.
SELECT mark_manifest_stale('project', name) FROM projects;
