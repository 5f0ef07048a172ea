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

enum rc db_tag_moves_add(struct sql *sql, int64_t run_id, const struct strings *tags, const struct tag_move *move,
                         struct err *err)
{
    return sql_run(sql,
                   "INSERT INTO tag_moves (run_id, tag, actor, cause, from_id, from_step, to_id, to_step)"
                   " SELECT $1, unnest($2::text[]), $3, $4, $5, $6, $7, $8",
                   ARGS(run_id, arg_texts(tags->items, tags->count), move->actor, move->cause, move->from_id,
                        move->from_step, move->to_id, move->to_step),
                   err);
}

enum rc db_tag_moves_page(struct sql *sql, int64_t run_id, const char *tag, bool by_hand, int64_t before, int64_t limit,
                          struct tag_moves *out, struct err *err)
{
    struct rows rows;
    if (sql_query(sql,
                  "SELECT number, at, actor, cause, from_id, from_step, to_id, to_step FROM tag_moves"
                  " WHERE run_id = $1 AND tag = $2 AND (NOT $3 OR cause IN ('tagged', 'untagged')) AND number < $4"
                  " ORDER BY number DESC LIMIT $5",
                  ARGS(run_id, tag, by_hand, before ? before : INT64_MAX, limit), &rows, err))
        return err->code;
    *out = (struct tag_moves){ ARENA_NEW(sql->arena, struct tag_move, rows.count), rows.count };
    for (struct tag_move *move = out->items; rows_next(&rows); move++) {
        move->number = row_int(&rows);
        move->at_us = row_time_us(&rows);
        move->actor = row_text(&rows);
        move->cause = row_text(&rows);
        move->from_id = row_text(&rows);
        move->from_step = row_int(&rows);
        move->to_id = row_text(&rows);
        move->to_step = row_int(&rows);
    }
    return RC_OK;
}
