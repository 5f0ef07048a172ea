CREATE TABLE watched_keys (
    key        text COLLATE "C" PRIMARY KEY,
    removed_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE watched_keys IS
    'Dead keys that were removed while a write may still have been on its way to the store. GC removes each once more.';
