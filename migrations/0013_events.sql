ALTER TABLE events ADD COLUMN data json;
