#include "server/db/branches.h"

#include "server/db/query.h"

/* Like a tag, a branch names nothing while its head is in the trash. */
static enum rc query_branches(struct sql *sql, int64_t run_id, const char *name, struct branches *out, struct err *err)
{
    struct rows rows;
    if (sql_query(
            sql,
            "SELECT name, head_id FROM branches WHERE run_id = $1 AND name = coalesce($2, name) AND (head_id IS NULL"
            " OR EXISTS (SELECT FROM checkpoints c WHERE c.id = head_id AND c.state = 'complete')) ORDER BY name",
            ARGS(run_id, name), &rows, err))
        return err->code;
    *out = (struct branches){ ARENA_NEW(sql->arena, struct branch, rows.count), rows.count };
    for (struct branch *branch = out->items; rows_next(&rows); branch++) {
        branch->name = row_text(&rows);
        branch->head_id = row_text(&rows);
    }
    return RC_OK;
}

enum rc db_branches_all(struct sql *sql, int64_t run_id, struct branches *out, struct err *err)
{
    return query_branches(sql, run_id, NULL, out, err);
}

enum rc db_branch_find(struct sql *sql, int64_t run_id, const char *name, struct branch *out, struct err *err)
{
    struct branches found = { 0 };
    enum rc rc = query_branches(sql, run_id, name, &found, err);
    *out = found.count ? found.items[0] : (struct branch){ 0 };
    return rc;
}

enum rc db_branch_set(struct sql *sql, int64_t run_id, struct branch branch, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO branches VALUES ($1, $2, $3) ON CONFLICT (run_id, name) DO UPDATE SET head_id = $3",
                   ARGS(run_id, branch.name, branch.head_id), err);
}

enum rc db_branch_remove(struct sql *sql, int64_t run_id, const char *name, struct err *err)
{
    return sql_run(sql, "DELETE FROM branches WHERE run_id = $1 AND name = $2", ARGS(run_id, name), err);
}

enum rc db_branches_move(struct sql *sql, int64_t run_id, const char *from_id, const char *to_id, struct err *err)
{
    return sql_run(sql, "UPDATE branches SET head_id = $3 WHERE run_id = $1 AND head_id = $2",
                   ARGS(run_id, from_id, to_id), err);
}

enum rc db_branches_on(struct sql *sql, int64_t run_id, const char *id, struct strings *out, struct err *err)
{
    return sql_texts(sql, "SELECT name FROM branches WHERE run_id = $1 AND head_id = $2 ORDER BY name",
                     ARGS(run_id, id), out, err);
}
