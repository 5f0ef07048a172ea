/* What upstream has said about organizations. */
#include "server/db/mirror.h"
#include "server/db/query.h"

enum rc db_mirror_organization(struct sql *sql, const char *name, int64_t ttl_ms, json_t **out, bool *out_fresh,
                               struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT checked_at > now() - $2::int8 * interval '1 ms', overview FROM mirror_organizations"
                  " WHERE name = lower($1 COLLATE \"C\")",
                  ARGS(name, ttl_ms), &rows, err))
        return err->code;
    *out_fresh = rows_next(&rows) && row_bool(&rows);
    *out = rows.count > 0 ? row_json(&rows) : NULL;
    return RC_OK;
}

enum rc db_mirror_organization_put(struct sql *sql, const char *name, const json_t *overview, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO mirror_organizations (name, overview) VALUES (lower($1 COLLATE \"C\"), $2)"
                   " ON CONFLICT (name) DO UPDATE SET overview = excluded.overview, checked_at = now()",
                   ARGS(name, overview), err);
}

enum rc db_mirror_organization_delete(struct sql *sql, const char *name, struct err *err)
{
    return sql_run(sql, "DELETE FROM mirror_organizations WHERE name = lower($1 COLLATE \"C\")", ARGS(name), err);
}
