#include "server/db/tags.h"

#include "server/db/query.h"

enum rc db_tags_all(struct sql *sql, int64_t run_id, struct tag **out, size_t *out_count, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT t.name, c.id, c.step FROM tags t JOIN checkpoints c ON c.pk = t.checkpoint_pk"
                  " WHERE t.run_id = $1 AND c.state = 'complete' ORDER BY t.name",
                  ARGS(run_id), &rows, err))
        return err->code;
    *out = ARENA_NEW(sql->arena, struct tag, rows.count);
    *out_count = rows.count;
    for (struct tag *tag = *out; rows_next(&rows); tag++) {
        tag->name = row_text(&rows);
        tag->id = row_text(&rows);
        tag->step = row_int(&rows);
    }
    return RC_OK;
}

enum rc db_tag_set(struct sql *sql, int64_t run_id, const char *name, int64_t pk, struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO tags (run_id, name, checkpoint_pk) VALUES ($1, $2, $3)"
                   " ON CONFLICT (run_id, name) DO UPDATE SET checkpoint_pk = excluded.checkpoint_pk",
                   ARGS(run_id, name, pk), err);
}

enum rc db_tag_remove(struct sql *sql, int64_t run_id, const char *name, struct err *err)
{
    return sql_run(sql, "DELETE FROM tags WHERE run_id = $1 AND name = $2", ARGS(run_id, name), err);
}
