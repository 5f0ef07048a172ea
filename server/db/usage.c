#include "server/db/usage.h"

#include "server/db/query.h"

/* Logical bytes count a blob once for each reference, stored bytes once. */
#define BY_OWNER                                                                                                       \
    "WITH uses AS MATERIALIZED ("                                                                                      \
    "  SELECT o.owner, o.blob_id, b.size, coalesce(r.count, 0) AS count FROM blob_owners o"                            \
    "  JOIN blobs b ON b.id = o.blob_id"                                                                               \
    "  LEFT JOIN (SELECT owner, blob_id, count(*) FROM blob_references GROUP BY 1, 2) r USING (owner, blob_id)"        \
    "), owners AS ("                                                                                                   \
    "  SELECT owner, sum(size * count)::int8 AS logical, sum(size)::int8 AS stored FROM uses GROUP BY owner"           \
    ")"

#define STORAGE                                                                                                        \
    "SELECT json_build_object('blobs', b.count, 'stored_bytes', b.stored, 'logical_bytes', u.logical,"                 \
    "  'saved_bytes', u.logical - u.used, 'unreferenced_bytes', b.stored - u.used)"                                    \
    " FROM (SELECT count(*), coalesce(sum(size), 0)::int8 AS stored FROM blobs) b,"                                    \
    " (SELECT coalesce(sum(size * count), 0)::int8 AS logical, coalesce(sum(size), 0)::int8 AS used"                   \
    "  FROM (SELECT size, sum(count) AS count FROM uses WHERE count > 0 GROUP BY blob_id, size) x) u"

#define STATES                                                                                                         \
    ", states AS MATERIALIZED ("                                                                                       \
    "  SELECT c.project_id, c.size,"                                                                                   \
    "  CASE WHEN r.trashed_at IS NULL THEN c.state ELSE 'trashed' END AS state"                                        \
    "  FROM checkpoints c JOIN runs r ON r.id = c.run_id"                                                              \
    ")"

#define PROJECTS                                                                                                       \
    "SELECT coalesce(json_agg(x ORDER BY stored_bytes DESC, name), '[]') FROM ("                                       \
    "  SELECT p.name, coalesce(c.complete, 0) AS checkpoints, coalesce(o.logical, 0) AS logical_bytes,"                \
    "  coalesce(o.stored, 0) AS stored_bytes, coalesce(c.trash, 0) AS trash_bytes, p.quota_bytes FROM projects p"      \
    "  LEFT JOIN owners o ON o.owner = 'project:' || p.name"                                                           \
    "  LEFT JOIN (SELECT project_id, count(*) FILTER (WHERE state = 'complete') AS complete,"                          \
    "             (sum(size) FILTER (WHERE state = 'trashed'))::int8 AS trash FROM states GROUP BY 1) c"               \
    "  ON c.project_id = p.id ORDER BY stored_bytes DESC, name LIMIT 1000) x"

#define MIRROR                                                                                                         \
    "SELECT json_build_object('repos', (SELECT count(*) FROM owners WHERE owner LIKE 'mirror:%'),"                     \
    "  'logical_bytes', coalesce(sum(size * count), 0)::int8, 'stored_bytes', coalesce(sum(size), 0)::int8)"           \
    " FROM (SELECT size, sum(count) AS count FROM uses WHERE owner LIKE 'mirror:%' GROUP BY blob_id, size) x"

#define TRASH                                                                                                          \
    "SELECT json_build_object('checkpoints', count(*), 'logical_bytes', coalesce(sum(size), 0)::int8,"                 \
    "  'runs', (SELECT count(*) FROM runs WHERE trashed_at IS NOT NULL)) FROM states WHERE state = 'trashed'"

#define DAMAGED                                                                                                        \
    "SELECT json_build_object('count', (SELECT count(*) FROM blobs WHERE damaged_at IS NOT NULL),"                     \
    "  'items', coalesce(json_agg(x), '[]')) FROM ("                                                                   \
    "  SELECT encode(b.sha256, 'hex') AS sha256, b.size, b.key, b.damage,"                                             \
    "  to_char(b.damaged_at AT TIME ZONE 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS.MS\"Z\"') AS damaged_at,"                   \
    "  (SELECT coalesce(json_agg(f), '[]') FROM ("                                                                     \
    "    SELECT p.name AS project, r.name AS run, c.step, c.id, f.path FROM files f"                                   \
    "    JOIN checkpoints c ON c.pk = f.checkpoint_pk JOIN runs r ON r.id = c.run_id"                                  \
    "    JOIN projects p ON p.id = r.project_id WHERE f.blob_id = b.id ORDER BY c.pk DESC LIMIT 10) f) AS files"       \
    "  FROM blobs b WHERE b.damaged_at IS NOT NULL ORDER BY b.id DESC LIMIT 100) x"

enum rc db_usage(struct sql *sql, json_t **out, struct err *err)
{
    struct rows rows;
    if (sql_query_once(sql,
                       BY_OWNER STATES " SELECT json_build_object('storage', (" STORAGE "), 'projects', (" PROJECTS
                                       "), 'mirror', (" MIRROR "), 'trash', (" TRASH "), 'damaged', (" DAMAGED "))",
                       NO_ARGS, &rows, err))
        return err->code;
    if (!rows_next(&rows))
        return err_set(err, RC_INTERNAL, "the usage query returned no row");
    *out = row_json(&rows);
    return RC_OK;
}
